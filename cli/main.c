#include <signal.h>

#include "cli/command.h"
#include "cli/print/output.h"

static const struct cli_command *const commands[] = {
	&lookup_command, &modules_command, &symbols_command,  &type_command,	 &decode_command,
	&triage_command, &report_command,  &top_command,      &annotate_command, &why_command,
	&diff_command,	 &doctor_command,  &snapshot_command,
};

static void print_overview(FILE *out)
{
	fputs("Usage: ksym COMMAND [OPTION]... [ARGUMENT]...\n\n"
	      "Turns Linux kernel addresses into names and source lines.\n\nCommands:\n",
	      out);
	for (size_t i = 0; i < KSYM_COUNT(commands); i++)
		fprintf(out, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\nExamples:\n"
	      "  sudo ksym lookup 0xffffffff8ec49bae\n"
	      "  dmesg | ksym decode\n"
	      "  sudo ksym report -a --duration 5\n"
	      "  ksym why ./driver.ko\n\n"
	      "'ksym COMMAND --help' describes a command; 'ksym --version' shows the version.\n",
	      out);
}

static const struct cli_command *find_command(const char *name)
{
	struct ksym_guess guess = { .typed = name };

	for (size_t i = 0; i < KSYM_COUNT(commands); i++) {
		if (strcmp(commands[i]->name, name) == 0)
			return commands[i];
		ksym_guess_offer(&guess, commands[i]->name);
	}
	if (guess.best)
		cli_warn("unknown command '%s'; did you mean '%s'?", name, guess.best);
	else if (name[0] == '-')
		cli_warn("options follow the command: ksym COMMAND %s", name);
	else
		cli_warn("unknown command '%s'; 'ksym --help' lists them", name);
	return NULL;
}

static int dispatch(int argc, char **argv)
{
	static char help_option[] = "--help";

	if (argc < 2) {
		print_overview(stderr);
		return EXIT_UNUSABLE;
	}
	if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
		puts("ksym " KSYM_VERSION);
		return EXIT_DONE;
	}
	if (strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 ||
	    strcmp(argv[1], "-h") == 0) {
		if (argc == 2) {
			print_overview(stdout);
			return EXIT_DONE;
		}
		argv[1] = argv[2];
		argv[2] = help_option;
	}

	const struct cli_command *command = find_command(argv[1]);

	return command ? cli_run(command, argc - 1, argv + 1) : EXIT_UNUSABLE;
}

/* The file that is mapped at an address, or NULL. */
static const char *mapped_file(uintptr_t address)
{
	static char line[8 * KSYM_KIB];
	FILE *maps = fopen("/proc/self/maps", "re");

	while (maps && fgets(line, sizeof(line), maps)) {
		char *end;

		line[strcspn(line, "\n")] = '\0';
		if (strtoull(line, &end, 16) <= address && address < strtoull(end + 1, NULL, 16))
			return strchr(line, '/');
	}
	return NULL;
}

/*
 * The library checks a mapped file before reading it, but the file can still shrink during the
 * read. The signal comes from that very read and never from inside malloc(), so stdio is usable.
 */
static void fail_truncated(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (info->si_code == BUS_ADRERR)
		_exit(cli_fail("%s: was truncated or became unreadable while ksym was reading it",
			       mapped_file((uintptr_t)info->si_addr) ?: "a file"));
	raise(number);
}

int main(int argc, char **argv)
{
	static char buffer[64 * KSYM_KIB];

	sigaction(SIGBUS,
		  &(struct sigaction){ .sa_sigaction = fail_truncated,
				       .sa_flags = (int)(SA_SIGINFO | SA_RESETHAND) },
		  NULL);
	setvbuf(stdout, buffer, isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF, sizeof(buffer));
	setvbuf(stderr, NULL, _IOLBF, 0);

	int status = dispatch(argc, argv);

	cli_progress_end();
	if (fflush(stdout) || ferror(stdout))
		return cli_fail("cannot write the output: %m");
	return status;
}
