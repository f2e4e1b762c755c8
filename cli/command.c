#include "cli/command.h"

#include <getopt.h>
#include <inttypes.h>

#include "cli/print/output.h"

#define COMMON_COUNT ((int)KSYM_COUNT(cli_common_options))

/* What getopt_long() returns for option 0; above every letter. */
#define LONG_OPTION 1000

KSYM_NAMED_VECTOR(cli_values, const char *);

const struct cli_option cli_common_options[] = {
	{ "root", 0, "PATH", "another machine's files; repeatable, the first wins" },
	{ "kallsyms", 0, "FILE", "a saved kallsyms or a System.map" },
	{ "release", 0, "NAME", "another installed kernel, or one of several in a root" },
	{ "vmlinux", 'k', "FILE", "a vmlinux or a boot image, compressed or not" },
	{ "vmcore", 0, "FILE", "a crash dump, whose boot is then the one meant" },
	{ "modules", 0, "DIR", "one more tree of .ko and debug files; repeatable" },
	{ "kaslr-offset", 0, "HEX", "the kernel's slide, where no input reveals it" },
	{ "debuginfod", 0, NULL, "download missing files from $DEBUGINFOD_URLS" },
	{ "no-cache", 0, NULL, "neither read nor write $XDG_CACHE_HOME/ksym" },
	{ "json", 0, NULL, "print JSON" },
	{ "help", 'h', NULL, "show this help" },
};

static const struct cli_option *option_at(const struct cli_command *command, int option)
{
	return option < 0 ? &cli_common_options[-option - 1] : &command->options[option];
}

bool cli_flag(const struct cli *cli, int option)
{
	return cli->given[option + COMMON_COUNT].count > 0;
}

const char *cli_value(const struct cli *cli, int option)
{
	const struct cli_values *values = &cli->given[option + COMMON_COUNT];

	return values->count ? values->items[values->count - 1] : NULL;
}

const char *const *cli_values(const struct cli *cli, int option)
{
	static const char *const none[] = { NULL };

	return cli_flag(cli, option) ? cli->given[option + COMMON_COUNT].items : none;
}

const char *const *cli_values_named(const struct cli *cli, const char *name)
{
	for (int i = 0; i < (int)cli->command->option_count; i++)
		if (strcmp(cli->command->options[i].name, name) == 0)
			return cli_values(cli, i);
	return NULL;
}

int cli_reject(const struct cli *cli, char *message)
{
	cli_warn("%.1023s", message ?: "out of memory");
	free(message);
	fprintf(stderr, "Try 'ksym %s --help'.\n", cli->command->name);
	return EXIT_UNUSABLE;
}

bool cli_integer(const struct cli *cli, int option, uint64_t low, uint64_t high, uint64_t *number)
{
	const char *text = cli_value(cli, option);

	if (!text ||
	    (ksym_parse_number(ksym_bytes_of(text), number) && *number >= low && *number <= high))
		return true;
	return !cli_usage_error(
		cli, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
		option_at(cli->command, option)->name, low, high, text);
}

bool cli_real(const struct cli *cli, int option, double low, double high, double *number)
{
	const char *text = cli_value(cli, option);
	char *end;

	if (!text)
		return true;
	*number = strtod(text, &end);
	if (end != text && !*end && *number >= low && *number <= high)
		return true;
	return !cli_usage_error(cli, "--%s takes a number from %.10g to %.10g, not '%s'",
				option_at(cli->command, option)->name, low, high, text);
}

bool cli_choice(const struct cli *cli, int option, const char *const *words, unsigned int *index)
{
	const char *text = cli_value(cli, option);
	char list[128] = "";

	if (!text)
		return true;
	for (*index = 0; words[*index]; ++*index) {
		const char *separator = words[*index + 1] ? ", " : " or ";
		const size_t used = strlen(list);

		if (*text && strncasecmp(text, words[*index], strlen(text)) == 0)
			return true;
		snprintf(list + used, sizeof(list) - used, "%s%s", used ? separator : "",
			 words[*index]);
	}
	return !cli_usage_error(cli, "--%s takes %s, not '%s'",
				option_at(cli->command, option)->name, list, text);
}

static void print_options(const char *title, const struct cli_option *options, size_t count)
{
	if (count)
		printf("\n%s:\n", title);
	for (const struct cli_option *option = options; count--; option++) {
		int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");

		width += printf("--%s %s", option->name, option->value ? option->value : "");
		printf("%*s %s\n", width < 26 ? 26 - width : 0, "", option->help);
	}
}

static int print_help(const struct cli_command *command)
{
	printf("Usage: ksym %s [OPTION]...%s%s\n\n%s", command->name, *command->operands ? " " : "",
	       command->operands, command->description);
	print_options("Options", command->options, command->option_count);
	print_options("Options of every command", cli_common_options, COMMON_COUNT);
	printf("\nExamples:\n%s", command->examples);
	return EXIT_DONE;
}

/* `word` is the argument that getopt_long() last finished with. */
static int reject_option(const struct cli *cli, int problem, const char *word)
{
	if (optopt >= LONG_OPTION - COMMON_COUNT || problem == ':')
		return cli_usage_error(cli, "%s %s", word,
				       problem == ':' ? "needs a value" : "takes no value");
	if (optopt)
		return cli_usage_error(cli, "unknown option -%c", optopt);

	const char *typed =
		ksym_sprintf("%.*s", (int)ksym_min(strcspn(word + 2, "="), 63), word + 2);
	struct ksym_guess guess = { .typed = typed };

	for (int i = -COMMON_COUNT; i < (int)cli->command->option_count; i++)
		ksym_guess_offer(&guess, option_at(cli->command, i)->name);
	if (guess.best)
		return cli_usage_error(cli, "unknown option --%s; did you mean --%s?", typed,
				       guess.best);
	return cli_usage_error(cli, "unknown option --%s", typed);
}

static int parse(struct cli *cli, int argc, char **argv)
{
	const int count = (int)cli->command->option_count;
	KSYM_FREED struct option *longs = calloc((size_t)count + COMMON_COUNT + 1, sizeof(*longs));
	char letters[2 * UCHAR_MAX] = ":", *letter = letters + 1;
	int by_letter[UCHAR_MAX + 1] = { 0 };

	if (!longs || !cli->given)
		return cli_fail("out of memory");
	for (int i = -COMMON_COUNT; i < count; i++) {
		const struct cli_option *option = option_at(cli->command, i);

		longs[i + COMMON_COUNT] = (struct option){ option->name, option->value != NULL,
							   NULL, LONG_OPTION + i };
		if (!option->letter)
			continue;
		by_letter[(unsigned char)option->letter] = i;
		*letter++ = option->letter;
		if (option->value)
			*letter++ = ':';
	}
	for (int found; (found = getopt_long(argc, argv, letters, longs, NULL)) != -1;) {
		if (found == '?' || found == ':')
			return reject_option(cli, found, argv[optind - 1]);

		int option = found > UCHAR_MAX ? found - LONG_OPTION : by_letter[found];
		struct cli_values *values = &cli->given[option + COMMON_COUNT];

		if (!ksym_push(values, optarg) || !ksym_reserve(values, 1))
			return cli_fail("out of memory");
		values->items[values->count] = NULL;
	}
	cli->operands = argv + optind;
	cli->operand_count = (size_t)(argc - optind);
	return EXIT_DONE;
}

int cli_run(const struct cli_command *command, int argc, char **argv)
{
	const size_t count = command->option_count + COMMON_COUNT;
	KSYM_FREED struct cli_values *given = calloc(count, sizeof(*given));
	struct cli cli = { .command = command, .given = given };
	int status = parse(&cli, argc, argv);

	if (status == EXIT_DONE)
		status = cli_flag(&cli, OPT_HELP) ? print_help(command) : command->run(&cli);
	for (size_t i = 0; given && i < count; i++)
		free(given[i].items);
	return status;
}
