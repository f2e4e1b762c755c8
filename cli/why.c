/* ksym why: explains each query. */
#include "cli/print/answer.h"
#include "cli/print/output.h"
#include "cli/recording.h"
#include "explain/loader/loader.h"

enum {
	OPT_INPUT,
	OPT_SYMVERS,
	OPT_ALL
};

static const struct cli_option options[] = {
	[OPT_INPUT] = { "input", 'i', "FILE", "ask about the boot of this perf.data recording" },
	[OPT_SYMVERS] = { "symvers", 0, "FILE", "one more Module.symvers; repeatable" },
	[OPT_ALL] = { "all", 0, NULL, "list all of the evidence" },
};

static int run(const struct cli *cli)
{
	KSYM_CLEANUP(recording_release) struct recording subject = { 0 };
	const bool json = cli_flag(cli, OPT_JSON);
	int worst = EXIT_DONE;

	if (!cli->operand_count)
		return cli_usage_error(cli, "give an address, a name or a module to explain");
	if (!recording_open_to_explain(&subject, cli, cli_value(cli, OPT_INPUT)))
		return EXIT_UNUSABLE;

	KSYM_CLEANUP(ksym_loader_freep) struct ksym_loader *loader = ksym_loader_new(cli->operands);

	if (!loader)
		return cli_fail("out of memory");
	for (char **query = cli->operands; *query; query++) {
		char message[1024];
		struct ksym_explanation *why = ksym_explain_among(subject.kernel, loader, *query,
								  message, sizeof(message));

		if (why && !json && query > cli->operands)
			fputs("\n\n", stdout);

		const int status = why ? explanation_print(why, json, cli_flag(cli, OPT_ALL)) :
					 cli_fail("%s", message);

		worst = status > worst ? status : worst;
		ksym_explanation_free(why);
	}
	return worst;
}

const struct cli_command why_command = {
	.name = "why",
	.summary = "explain a missing symbol, or why a module will not load",
	.operands = "ADDRESS|NAME|MODULE|FILE.ko...",
	.description =
		"Gives a verdict, the evidence for it, and the fix.\n"
		"\n"
		"For an address: where it lies or what kind of pointer it is, each source that\n"
		"was tried, and its offset in the file. For a name: whether it is there and is\n"
		"exported, or was renamed, inlined, freed or misspelled, or is in a module that\n"
		"is not loaded. For a module: each reason for which the kernel would refuse it.\n"
		"Module files that are given together are judged together.\n"
		"\n"
		"Exits with 1 if something is missing or wrong.\n",
	.examples = "  ksym why 0xffffffffc08ea6f3\n"
		    "  ksym why new_sync_write\n"
		    "  ksym why ./mydriver.ko\n"
		    "  ksym why --release 6.12.9-amd64 ./mydriver.ko\n"
		    "  ksym why -i perf.data 0xffffffffc08ea6f3\n",
	.options = options,
	.option_count = KSYM_COUNT(options),
	.run = run,
};
