#include "cli/log.h"
#include "cli/open.h"
#include "cli/print/frames.h"
#include "cli/print/output.h"

enum {
	OPT_ADDRESSES,
	OPT_SOURCE,
	OPT_SOURCE_DIR,
	OPT_FORCE
};

static const struct cli_option options[] = {
	[OPT_ADDRESSES] = { "addresses", 0, NULL, "just add <symbol+0xoffset> to each address" },
	[OPT_SOURCE] = { CLI_SOURCE_OPTION },
	[OPT_SOURCE_DIR] = { CLI_SOURCE_DIR_OPTION },
	[OPT_FORCE] = { CLI_FORCE_OPTION },
};

struct job {
	struct log_view view;
	bool json, found_anything, out_of_memory;
};

/* The log is copied even if its kernel cannot be opened. */
static void print_line(void *context, const struct ksym_decoded_line *line)
{
	struct job *job = context;

	job->found_anything |= line->frame_count || line->has_code || line->error;
	cli_log_review(line);
	if (job->json)
		json_log_line(line, job->view.shows_source);
	else if (!job->out_of_memory)
		job->out_of_memory = !print_log_line(&job->view, line);
}

static int run(const struct cli *cli)
{
	const bool of_addresses = cli_flag(cli, OPT_ADDRESSES);
	const bool shows_source = cli_flag(cli, OPT_SOURCE) || cli_value(cli, OPT_SOURCE_DIR);
	struct job job = { { .shows_source = shows_source, .of_addresses = of_addresses },
			   .json = cli_flag(cli, OPT_JSON) };
	const unsigned int flags = (of_addresses ? KSYM_DECODE_ADDRESSES :
				    job.json	 ? 0U :
						   KSYM_DECODE_DISASSEMBLE) |
				   (cli_flag(cli, OPT_FORCE) ? KSYM_DECODE_FORCE : 0U);
	struct ksym_options sources;
	struct cli_log log;
	char message[1024];

	if (of_addresses && shows_source && !job.json)
		return cli_usage_error(cli,
				       "--addresses adds no lines, so it cannot show the source");
	if (!cli_log_options(cli, &sources))
		return EXIT_UNUSABLE;

	struct ksym_decoder *decoder =
		ksym_decoder_open(&sources, flags, print_line, &job, message, sizeof(message));

	if (!decoder) {
		cli_log_end();
		return cli_fail("%s", message);
	}

	const int status = cli_log_read(cli, decoder, true, &log);

	if (log.is_whole && !job.found_anything && log.is_utf16)
		cli_warn("%s is UTF-16 data; convert it to plain text first", log.name);
	else if (log.is_whole && !job.found_anything && of_addresses && !log.note)
		cli_warn("%s has no address of a kernel symbol; 'ksym why ADDRESS' explains one",
			 log.name);
	else if (log.is_whole && !job.found_anything && !of_addresses)
		cli_warn("%s has no stack frames, such as 'vfs_write+0x28f/0x450'", log.name);
	if (log.note)
		cli_warn("%s", log.note);
	ksym_decoder_close(decoder);
	cli_log_end();
	return job.out_of_memory ? cli_fail("out of memory") : status;
}

const struct cli_command decode_command = {
	.name = "decode",
	.summary = "add source lines to an oops or any other kernel log",
	.operands = "[LOG... | DUMP]",
	.description =
		"Copies a log, from a file or standard input, and adds the file, the line and\n"
		"the inlined calls of each stack frame. Names raw addresses, and disassembles\n"
		"'Code:' lines. The release, build-ids and KASLR offset come from the log itself,\n"
		"so it needs only the kernel's debug files, and refuses those of another build.\n"
		"A log may also be a pstore folder, a mail, the output of journalctl -o json, or\n"
		"stacks from crash, perf script, bcc or bpftrace. Of a crash dump, or a snapshot\n"
		"of one, it prints the log inside.\n",
	.examples = "  ksym decode oops.txt\n"
		    "  dmesg -w | ksym decode\n"
		    "  ksym decode /sys/fs/pstore\n"
		    "  ksym decode vmcore\n"
		    "  ksym decode --addresses /sys/kernel/tracing/trace\n"
		    "  ksym decode console.log --root ./unpacked-debug-package\n"
		    "  ksym decode console.log --vmlinux vmlinux --modules . --source\n",
	.options = options,
	.option_count = KSYM_COUNT(options),
	.run = run,
};
