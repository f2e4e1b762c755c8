/* ksym snapshot: saves a boot, so that its addresses can be resolved elsewhere. */
#include "kernel/snapshot.h"
#include "cli/draft.h"
#include "cli/open.h"
#include "cli/print/json.h"
#include "cli/print/output.h"
#include "root/archive.h"

enum {
	OPT_OUTPUT,
	OPT_FILES,
	OPT_FORCE
};

static const struct cli_option options[] = {
	[OPT_OUTPUT] = { "output", 'o', "FILE", "the archive to write; - is stdout" },
	[OPT_FILES] = { "files", 0, "WHICH", "installed files to add (loaded): none, loaded, all" },
	[OPT_FORCE] = { "force", 'f', NULL, "replace FILE if it exists" },
};

static const char *const file_choices[] = {
	[KSYM_SAVE_NONE] = "none", [KSYM_SAVE_LOADED] = "loaded", [KSYM_SAVE_ALL] = "all", NULL
};

static void show_progress(const struct ksym_snapshot *snapshot)
{
	cli_progress("saved %zu files, %.1f MiB", snapshot->files,
		     (double)snapshot->bytes / KSYM_MIB);
}

static bool write_archive(struct ksym_kernel *kernel, const char *path, bool force,
			  struct ksym_snapshot *snapshot)
{
	KSYM_CLEANUP(draft_release)
	struct draft file = { path, force, .is_private = true, .takes_dash = true };
	const bool to_stdout = strcmp(path, "-") == 0;
	const char *name = to_stdout ? "standard output" : path;
	struct ksym_error err;

	if (!(to_stdout ? make_private(STDOUT_FILENO, name) : draft_open(&file)))
		return false;
	if (ksym_snapshot_write(kernel, to_stdout ? STDOUT_FILENO : file.fd, name, snapshot, &err))
		return !cli_fail("%s", err.message);
	return to_stdout || draft_publish(&file);
}

static void print_summary(const struct ksym_kernel *kernel, const char *path,
			  const struct ksym_snapshot *snapshot, bool json)
{
	const char *release = ksym_kernel_release(kernel);

	if (!json) {
		print_format(stdout,
			     "%s: saved Linux%s%s with %zu module%s: %zu files, %.1f MiB unpacked",
			     path, *release ? " " : "", release, snapshot->modules,
			     plural(snapshot->modules), snapshot->files,
			     (double)snapshot->bytes / KSYM_MIB);
		printf("\nIt reveals the kernel's addresses%s: share it with care.\n",
		       snapshot->has_log ? " and its log" : "");
		return;
	}
	json_begin_object(NULL);
	json_string("path", path);
	json_number("format", KSYM_SNAPSHOT_FORMAT);
	json_string("release", *release ? release : NULL);
	json_number("modules", snapshot->modules);
	json_number("files", snapshot->files);
	json_number("bytes", snapshot->bytes);
	json_bool("log", snapshot->has_log);
	json_end_object();
}

static int run(const struct cli *cli)
{
	const char *path = cli_value(cli, OPT_OUTPUT);
	const bool to_stdout = path && strcmp(path, "-") == 0;
	struct ksym_snapshot snapshot = { .progress = show_progress };
	unsigned int chosen = KSYM_SAVE_LOADED;
	struct ksym_error err;

	if (cli->operand_count)
		return cli_usage_error(cli, "unexpected argument '%s'; the archive goes after -o",
				       cli->operands[0]);
	if (!path || !*path)
		return cli_usage_error(cli, "name the archive: ksym snapshot -o FILE.tar.gz");
	if (cli_flag(cli, OPT_KASLR_OFFSET))
		return cli_usage_error(
			cli,
			"a snapshot cannot hold --kaslr-offset: give it to the commands that read it");
	if (to_stdout && (isatty(STDOUT_FILENO) || cli_flag(cli, OPT_JSON)))
		return cli_usage_error(cli, "'-o -' needs a file or a pipe, and no --json");
	if (!cli_choice(cli, OPT_FILES, file_choices, &chosen) || !spares_sources(cli, path))
		return EXIT_UNUSABLE;
	snapshot.chosen = chosen;

	KSYM_CLEANUP(ksym_kernel_freep) struct ksym_kernel *kernel = cli_open_kernel(cli, NULL);

	if (!kernel)
		return EXIT_UNUSABLE;
	if (ksym_snapshot_possible(kernel, &err))
		return cli_fail("%s", err.message);
	if (!write_archive(kernel, path, cli_flag(cli, OPT_FORCE), &snapshot))
		return EXIT_UNUSABLE;
	cli_progress_end();
	if (!to_stdout)
		print_summary(kernel, path, &snapshot, cli_flag(cli, OPT_JSON));
	if (snapshot.shortfall.status)
		cli_warn("%s", snapshot.shortfall.message);
	if (snapshot.forbidden)
		cli_warn("left out %zu files that only root may read, such as section addresses",
			 snapshot.forbidden);
	if (snapshot.has_dwarf && snapshot.bytes > 256 * KSYM_MIB)
		cli_warn(
			"most of it is debug information: if the reader can install that, leave it out with '--files none'");
	return EXIT_DONE;
}

const struct cli_command snapshot_command = {
	.name = "snapshot",
	.summary = "save this boot, to resolve its addresses elsewhere",
	.operands = "-o FILE",
	.description =
		"Saves kallsyms, the module list, section addresses, build-ids and the files of\n"
		"the kernel and its loaded modules as a tar archive, which --root opens. It is\n"
		"packed with gzip, unless FILE ends in .tar, .xz or .zst. Of a crash dump\n"
		"it also saves the log, and no other memory.\n\n"
		"A snapshot reveals what KASLR hides, so only its owner may read it.\n",
	.examples = "  sudo ksym snapshot -o web1.tar.gz\n"
		    "  (umask 077; ssh web1 sudo ksym snapshot --files none -o - >web1.tar.gz)\n"
		    "  ksym snapshot --vmcore vmcore -o crash.tar.gz\n"
		    "  ksym lookup --root web1.tar.gz 0xffffffffc08ea6f3\n",
	.options = options,
	.option_count = KSYM_COUNT(options),
	.run = run,
};
