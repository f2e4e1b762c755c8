/* ksym why: explains each query. */
#include "cli/print/answer.h"
#include "cli/print/output.h"
#include "cli/recording.h"
#include "explain/loader/loader.h"
#include "explain/log/log.h"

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

struct answers {
	const struct cli *cli;
	struct ksym_kernel *kernel;
	struct ksym_loader *loader;
	size_t count;
	int worst;
	char message[1024]; /* why the last explanation is NULL */
};

static void add_status(struct answers *answers, int status)
{
	answers->worst = status > answers->worst ? status : answers->worst;
}

static void show(struct answers *answers, struct ksym_explanation *why)
{
	const bool json = cli_flag(answers->cli, OPT_JSON);

	if (why && !json && answers->count++)
		fputs("\n\n", stdout);
	add_status(answers, why ? explanation_print(why, json, cli_flag(answers->cli, OPT_ALL)) :
				  cli_fail("%s", answers->message));
	ksym_explanation_free(why);
}

static void answer_query(struct answers *answers, const char *query)
{
	show(answers, ksym_explain_among(answers->kernel, answers->loader, query, answers->message,
					 sizeof(answers->message)));
}

static void answer_log(struct answers *answers, const struct ksym_complaints *log)
{
	for (size_t i = 0; i < ksym_max(log->subjects.count, 1); i++)
		show(answers, ksym_explain_complaints(answers->kernel, log, i, answers->message,
						      sizeof(answers->message)));
}

static int answer_stdin(struct answers *answers)
{
	KSYM_CLEANUP(ksym_input_freep) struct ksym_input *input = ksym_input_new(dup(STDIN_FILENO));
	KSYM_CLEANUP(ksym_complaints_release) struct ksym_complaints log = { 0 };
	struct ksym_error err;

	if (input ? ksym_complaints_read(&log, input, &err) : ksym_fail_memory(&err))
		return cli_fail("standard input: %s", err.message);
	if (!log.lines)
		return cli_fail("standard input: is empty; dmesg and journalctl may need sudo");
	ksym_each(query, &log.queries)
		answer_query(answers, *query);
	if (!log.queries.count)
		answer_log(answers, &log);
	return EXIT_DONE;
}

/* ksym_explain() takes a log too, but tells only of its first module. */
static int answer_operand(struct answers *answers, const char *operand)
{
	KSYM_CLEANUP(ksym_complaints_release) struct ksym_complaints log = { 0 };
	struct ksym_error err;

	if (ksym_complaints_parse(&log, ksym_bytes_of(operand), &err))
		return cli_fail("%s", err.message);
	if (log.subjects.count > 1)
		answer_log(answers, &log);
	else
		answer_query(answers, operand);
	return EXIT_DONE;
}

static int run(const struct cli *cli)
{
	KSYM_CLEANUP(recording_release) struct recording subject = { 0 };

	if (!cli->operand_count)
		return cli_usage_error(
			cli, "give an address, a name or a module to explain, or - for a log");
	if (!recording_open_to_explain(&subject, cli, cli_value(cli, OPT_INPUT)))
		return EXIT_UNUSABLE;

	KSYM_CLEANUP(ksym_loader_freep) struct ksym_loader *loader = ksym_loader_new(cli->operands);
	struct answers answers = { .cli = cli, .kernel = subject.kernel, .loader = loader };

	if (!loader)
		return cli_fail("out of memory");
	for (char **operand = cli->operands; *operand; operand++)
		add_status(&answers, strcmp(*operand, "-") == 0 ?
					     answer_stdin(&answers) :
					     answer_operand(&answers, *operand));
	return answers.worst;
}

const struct cli_command why_command = {
	.name = "why",
	.summary = "explain a missing symbol, or why a module will not load",
	.operands = "ADDRESS|NAME|MODULE|FILE.ko|LOG-LINE|-...",
	.description =
		"Gives a verdict, the evidence for it, and the fix.\n"
		"\n"
		"For an address: where it lies or what kind of pointer it is, each source that\n"
		"was tried, and its offset in the file. For a name: whether it is there and is\n"
		"exported, or was renamed, inlined, freed or misspelled, or is in a module that\n"
		"is not loaded; and whether ftrace, a kprobe and fentry can attach to it. For\n"
		"FILE:LINE: where its code is, or why it has none. For a module: each reason for\n"
		"which the kernel would refuse it. Module files that are given together are\n"
		"judged together.\n"
		"\n"
		"With -, reads a log from standard input and explains each complaint of the\n"
		"module loader, insmod or modprobe in it. One such line may be given in quotes.\n"
		"\n"
		"Exits with 1 if something is missing or wrong.\n",
	.examples = "  ksym why 0xffffffffc08ea6f3\n"
		    "  ksym why new_sync_write\n"
		    "  ksym why ./mydriver.ko\n"
		    "  ksym why --release 6.12.9-amd64 ./mydriver.ko\n"
		    "  sudo dmesg | ksym why -\n"
		    "  ksym why -i perf.data 0xffffffffc08ea6f3\n",
	.options = options,
	.option_count = KSYM_COUNT(options),
	.run = run,
};
