/* ksym doctor: checks everything that a lookup could need, before one misses. */
#include "explain/doctor.h"
#include "cli/log.h"
#include "cli/print/answer.h"
#include "cli/print/output.h"
#include "cli/recording.h"

enum {
	OPT_INPUT,
	OPT_ALL
};

static const struct cli_option options[] = {
	[OPT_INPUT] = { "input", 'i', "FILE", "check what this perf.data recording needs" },
	[OPT_ALL] = { "all", 0, NULL, "list every module, not only those with a problem" },
};

/* An entry for each of the profile's addresses; NULL if memory ran out. */
static struct ksym_sampled *summarise(const struct ksym_profile *profile)
{
	struct ksym_sampled *addresses = calloc(profile->sites.count + 1, sizeof(*addresses));

	if (!addresses)
		return NULL;
	for (size_t i = 0; i < profile->sites.count; i++)
		addresses[i].answer = &profile->sites.items[i].answer;
	ksym_each(tally, &profile->tallies)
		addresses[tally->site].samples += (uint64_t)tally->weight.samples;
	return addresses;
}

static bool open_dump(struct recording *subject, const struct cli *cli, const char *path)
{
	struct ksym_setup setup = { .tolerant = true };
	struct ksym_error err;

	if (!cli_log_options(cli, &setup.options))
		return false;

	/* Of any other file, opening it says why it is no dump. */
	const bool is_taken = setup.options.vmcore || *setup.options.roots == path;

	if (!is_taken)
		setup.options.vmcore = path;
	return !ksym_kernel_open(&setup, &subject->kernel, &err) ||
	       !cli_fail("%s%s", err.message, is_taken ? "" : "; a recording goes after -i");
}

static int run(const struct cli *cli)
{
	const char *input = cli_value(cli, OPT_INPUT);
	KSYM_CLEANUP(recording_release) struct recording subject = { 0 };

	const bool takes_dump = !input && !cli_value(cli, OPT_VMCORE);

	if (cli->operand_count > takes_dump)
		return cli_usage_error(cli, "unexpected argument '%s'; a recording goes after -i",
				       cli->operands[cli->operand_count - 1]);
	if (cli->operand_count ? !open_dump(&subject, cli, cli->operands[0]) :
				 !recording_open_to_explain(&subject, cli, input))
		return EXIT_UNUSABLE;

	KSYM_FREED struct ksym_sampled *addresses = input ? summarise(subject.profile) : NULL;
	const struct ksym_doctor_options check = {
		.recording = input,
		.addresses = addresses,
		.address_count = input ? subject.profile->sites.count : 0,
		.may_sample =
			!input && ksym_kernel_is_running(subject.kernel) && ksym_host_may_sample(),
	};
	struct ksym_explanation *why =
		input && !addresses ? NULL : ksym_doctor(subject.kernel, &check);

	if (!why)
		return cli_fail("out of memory");

	const int status = explanation_print(why, cli_flag(cli, OPT_JSON), cli_flag(cli, OPT_ALL));

	ksym_explanation_free(why);
	return status;
}

const struct cli_command doctor_command = {
	.name = "doctor",
	.summary = "check that a system has all that symbols need",
	.operands = "[DUMP]",
	.description =
		"Checks permissions, the kernel's symbols, debug information, and the file and\n"
		"build-id of each loaded module. Gives the commands that install what is missing.\n"
		"With -i, checks the kernel and the modules that a recording hit.\n"
		"Of a crash dump, says what can be read from it.\n"
		"\n"
		"Exits with 1 if names are missing or a file is from another build.\n",
	.examples = "  sudo ksym doctor\n"
		    "  ksym doctor --root sosreport.tar.xz\n"
		    "  ksym doctor vmcore\n"
		    "  ksym doctor -i perf.data\n",
	.options = options,
	.option_count = KSYM_COUNT(options),
	.run = run,
};
