#include "cli/print/triage.h"
#include "cli/log.h"
#include "cli/open.h"
#include "cli/print/frames.h"
#include "cli/print/output.h"

#define DEFAULT_FRAMES 3

enum {
	OPT_ALL,
	OPT_FRAMES,
	OPT_SOURCE,
	OPT_SOURCE_DIR,
	OPT_FORCE
};

static const struct cli_option options[] = {
	[OPT_ALL] = { "all", 'a', NULL, "list each report in the log's order, repeats too" },
	[OPT_FRAMES] = { "frames", 'n', "N", "show so many frames of each stack (3)" },
	[OPT_SOURCE] = { CLI_SOURCE_OPTION },
	[OPT_SOURCE_DIR] = { CLI_SOURCE_DIR_OPTION },
	[OPT_FORCE] = { CLI_FORCE_OPTION },
};

static void review_line(void *context, const struct ksym_decoded_line *line)
{
	(void)context;
	cli_log_review(line);
}

static int triage_log(const struct cli *cli, struct ksym_triage *triage,
		      const struct triage_view *view)
{
	struct cli_log log;
	const int status = cli_log_read(cli, ksym_triage_decoder(triage), false, &log);
	const struct ksym_reports *reports = ksym_triage_finish(triage);

	if (!reports)
		return cli_fail("%s: out of memory", log.name);
	if (!reports->count && log.is_utf16)
		return cli_fail("%s is UTF-16 data; convert it to plain text first", log.name);
	if (ksym_triage_is_reversed(triage))
		return cli_fail("%s has its newest line first; reverse it with tac", log.name);

	const struct ksym_seen_stacks stacks = ksym_triage_seen_stacks(triage);
	const struct ksym_occurrence unread = stacks.after_unknown_prefix;

	if (unread.place)
		cli_warn(
			"line %zu of %s has an unknown prefix, which may hide reports; remove it from each line",
			unread.line, unread.file ?: log.name);
	else if (!reports->count && stacks.first.place)
		cli_warn(
			"the stack at line %zu of %s has no header, such as 'BUG:' or 'WARNING:'; 'ksym decode' reads it",
			stacks.first.line, stacks.first.file ?: log.name);
	if (unread.place && !reports->count)
		return EXIT_UNUSABLE;
	if (cli_flag(cli, OPT_JSON))
		ksym_each(report, reports)
			json_report(*report, view);
	else if (reports->count)
		print_reports(reports, view);
	else if (log.is_whole && !stacks.first.place)
		puts("No oops, warning or other report.");
	fflush(stdout);
	if (log.note)
		cli_warn("%s", log.note);
	return status ?: reports->count ? EXIT_UNRESOLVED : EXIT_DONE;
}

static int run(const struct cli *cli)
{
	const struct ksym_triage_options how = {
		.decoder_flags = cli_flag(cli, OPT_FORCE) ? KSYM_DECODE_FORCE : 0U,
		.keeps_repeats = cli_flag(cli, OPT_ALL),
		.each_line = review_line,
	};
	uint64_t frame_limit = DEFAULT_FRAMES;
	struct ksym_options sources;
	struct ksym_triage *triage;
	struct ksym_error err;

	if (!cli_integer(cli, OPT_FRAMES, 1, 1000000, &frame_limit) ||
	    !cli_log_options(cli, &sources))
		return EXIT_UNUSABLE;
	if (ksym_triage_open(&sources, &how, &triage, &err)) {
		cli_log_end();
		return cli_fail("%s", err.message);
	}

	const struct triage_view view = {
		(size_t)frame_limit, cli_flag(cli, OPT_SOURCE) || cli_value(cli, OPT_SOURCE_DIR)
	};
	const int status = triage_log(cli, triage, &view);

	ksym_triage_free(triage);
	cli_log_end();
	return status;
}

const struct cli_command triage_command = {
	.name = "triage",
	.summary = "list what went wrong in a kernel log, the most serious first",
	.operands = "[LOG... | DUMP]",
	.description =
		"Finds the oopses, panics, warnings, lockups and other reports in a log, from a\n"
		"file or standard input. Repeats are counted as one entry. It needs no other\n"
		"files, but with the kernel's debug files each frame gets its line. Exits with 1\n"
		"if the log holds a report. Of a crash dump it reads the log inside, and the\n"
		"pointers that led to the fault.\n",
	.examples = "  dmesg | ksym triage\n"
		    "  journalctl -k -b -1 | ksym triage\n"
		    "  ksym triage console.log --root ./unpacked-debug-package\n"
		    "  ksym triage console.log --json\n"
		    "  ksym triage vmcore\n",
	.options = options,
	.option_count = KSYM_COUNT(options),
	.run = run,
};
