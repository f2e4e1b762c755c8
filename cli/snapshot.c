/* ksym snapshot: saves a boot, so that its addresses can be resolved elsewhere. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>

#include "cli/open.h"
#include "cli/print/json.h"
#include "cli/print/output.h"
#include "kernel/snapshot.h"
#include "root/archive.h"

#define OWN_FILES "/proc/self/fd"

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

static int fail_exists(const char *path)
{
	return cli_fail("%s: exists already; --force replaces it", path);
}

/* NFS cannot rename without replacing, and FAT cannot link. */
static bool publish(const char *draft, const char *path, bool force)
{
	return renameat2(AT_FDCWD, draft, AT_FDCWD, path, force ? 0 : RENAME_NOREPLACE) == 0 ||
	       (errno == EINVAL && link(draft, path) == 0);
}

static bool give_name(int fd, const char *name)
{
	return !linkat(AT_FDCWD, ksym_sprintf(OWN_FILES "/%d", fd), AT_FDCWD, name,
		       AT_SYMLINK_FOLLOW);
}

/* Some file systems, such as FAT, accept a mode and ignore it. */
static int write_privately(struct ksym_kernel *kernel, int fd, const char *name,
			   struct ksym_snapshot *snapshot)
{
	struct ksym_error err;
	struct stat status;

	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
	    (fchmod(fd, 0600) || fstat(fd, &status) || status.st_mode & (S_IRWXG | S_IRWXO)))
		return cli_fail("%s: cannot be given mode 0600, so others could read it", name);
	if (ksym_snapshot_write(kernel, fd, name, snapshot, &err))
		return cli_fail("%s", err.message);
	return EXIT_DONE;
}

/* If the file system allows, the file has no name until it is whole, so a kill leaves none. */
static int write_file(struct ksym_kernel *kernel, const char *path, bool force,
		      struct ksym_snapshot *snapshot)
{
	const char *folder = dirname(ksym_sprintf("%s", path));
	const char *draft =
		ksym_sprintf("%s/.ksym-%d-%lld", folder, getpid(), (long long)time(NULL));
	struct stat status;
	const bool exists = lstat(path, &status) == 0;

	/* Not even a link is replaced: it may be /dev/stdout. */
	if (exists && !S_ISREG(status.st_mode))
		return cli_fail("%s: is not a regular file; '-o -' writes to standard output",
				path);
	if (exists && !force)
		return fail_exists(path);

	KSYM_CLOSED int fd =
		access(OWN_FILES, F_OK) ? -1 : open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	const bool has_name = fd < 0;

	if (has_name && (fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0)
		return cli_fail("%s: %m", path);

	int rc = write_privately(kernel, fd, path, snapshot);

	if (!rc &&
	    (fsync(fd) || (!has_name && !give_name(fd, draft)) || !publish(draft, path, force)))
		rc = errno == EEXIST ? fail_exists(path) : cli_fail("%s: %m", path);
	unlink(draft);
	return rc;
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
		puts("\nIt reveals the kernel's addresses: share it with care.");
		return;
	}
	json_begin_object(NULL);
	json_string("path", path);
	json_number("format", KSYM_SNAPSHOT_FORMAT);
	json_string("release", *release ? release : NULL);
	json_number("modules", snapshot->modules);
	json_number("files", snapshot->files);
	json_number("bytes", snapshot->bytes);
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
	if (!cli_choice(cli, OPT_FILES, file_choices, &chosen))
		return EXIT_UNUSABLE;
	snapshot.chosen = chosen;

	KSYM_CLEANUP(ksym_kernel_freep) struct ksym_kernel *kernel = cli_open_kernel(cli, NULL);

	if (!kernel)
		return EXIT_UNUSABLE;
	if (ksym_snapshot_possible(kernel, &err))
		return cli_fail("%s", err.message);
	if (to_stdout ? write_privately(kernel, STDOUT_FILENO, "standard output", &snapshot) :
			write_file(kernel, path, cli_flag(cli, OPT_FORCE), &snapshot))
		return EXIT_UNUSABLE;
	cli_progress_end();
	if (!to_stdout)
		print_summary(kernel, path, &snapshot, cli_flag(cli, OPT_JSON));
	if (snapshot.forbidden)
		cli_warn("left out %zu files that only root may read, such as section addresses",
			 snapshot.forbidden);
	if (snapshot.has_dwarf && snapshot.bytes > 256 * KSYM_MIB)
		cli_warn(
			"most of it is debug information, which each command unpacks anew: unpack it once with 'tar -xf', or leave it out with '--files none'");
	return EXIT_DONE;
}

const struct cli_command snapshot_command = {
	.name = "snapshot",
	.summary = "save this boot, to resolve its addresses elsewhere",
	.operands = "-o FILE",
	.description =
		"Saves kallsyms, the module list, section addresses, build-ids and the files of\n"
		"the kernel and its loaded modules as a tar archive, which --root opens. It is\n"
		"packed with gzip, unless FILE ends in .tar, .xz or .zst.\n\n"
		"A snapshot reveals what KASLR hides, so only its owner may read it.\n",
	.examples = "  sudo ksym snapshot -o web1.tar.gz\n"
		    "  (umask 077; ssh web1 sudo ksym snapshot --files none -o - >web1.tar.gz)\n"
		    "  ksym lookup --root web1.tar.gz 0xffffffffc08ea6f3\n",
	.options = options,
	.option_count = KSYM_COUNT(options),
	.run = run,
};
