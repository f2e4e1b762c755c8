/* ksym diff: what changed between two kernels. */
#include "cli/diff/print.h"
#include "cli/open.h"
#include "cli/print/output.h"

enum {
	OPT_FOR,
	OPT_SIZES,
};

static const struct cli_option options[] = {
	[OPT_FOR] = { "for", 0, "FILE", "only what this module uses; repeatable" },
	[OPT_SIZES] = { "sizes", 0, NULL, "compare the sizes of functions and variables instead" },
};

static void print_notes(const struct ksym_diff *diff)
{
	fflush(stdout);
	for (size_t side = 0; side < KSYM_SIDES; side++)
		ksym_each(note, &diff->sides[side].notes)
			cli_warn("%s", *note);
}

/* Beside JSON they go to stderr, so that each line of the output is a change. */
static void print_verdicts(const struct ksym_diff *diff, bool json)
{
	ksym_each(importer, &diff->importers) {
		const char *text = importer->verdict ?
					   importer->verdict->verdict :
					   ksym_sprintf("%s is stopped by %s of these changes.",
							importer->name,
							importer->is_stopped ? "some" : "none");

		if (json)
			cli_warn("%s", text);
		else
			print_bold("", text);
	}
}

static int run(const struct cli *cli)
{
	KSYM_CLEANUP(ksym_diff_release) struct ksym_diff diff = { 0 };
	const bool json = cli_flag(cli, OPT_JSON), sizes = cli_flag(cli, OPT_SIZES);
	struct ksym_options shared;
	struct ksym_error err;

	if (cli->operand_count != KSYM_SIDES)
		return cli_usage_error(cli, "give two kernels or two modules, the old one first");
	if (!cli_options(cli, &shared))
		return EXIT_UNUSABLE;
	if (shared.vmlinux || shared.kallsyms)
		return cli_usage_error(cli,
				       "--%s would stand for both kernels; name each as OLD or NEW",
				       shared.vmlinux ? "vmlinux" : "kallsyms");
	if (ksym_diff_open(&diff, cli->operands, cli_values(cli, OPT_FOR), &shared, &err) ||
	    (sizes ? ksym_diff_sizes : ksym_diff_exports)(&diff, &err) ||
	    ksym_diff_judge(&diff, &err)) {
		print_notes(&diff);
		return cli_fail("%s", err.message);
	}
	if (!(sizes ? diff_print_sizes : diff_print_exports)(&diff, json))
		return cli_fail("out of memory");
	print_verdicts(&diff, json);
	print_notes(&diff);
	return ksym_first(importer, &diff.importers, importer->is_stopped) ? EXIT_UNRESOLVED :
									     EXIT_DONE;
}

const struct cli_command diff_command = {
	.name = "diff",
	.summary = "list what changed between two kernels",
	.operands = "OLD NEW",
	.description =
		"Lists the exports that were added, removed, renamed or changed, in the core\n"
		"kernel and in its installed modules. It needs no headers or debug package.\n"
		"\n"
		"Each side is an installed release, a root, a build tree, a vmlinux or boot\n"
		"image, a .ko file or a Module.symvers.\n"
		"\n"
		"Exits with 1 if a module given with --for will not load into NEW.\n",
	.examples = "  ksym diff 6.1.0-28-amd64 6.12.9-amd64\n"
		    "  ksym diff 6.1.0-28-amd64 6.12.9-amd64 --for ./mydriver.ko\n"
		    "  ksym diff --sizes vmlinux.old vmlinux\n",
	.options = options,
	.option_count = KSYM_COUNT(options),
	.run = run,
};
