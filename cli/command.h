/* A command: one table drives its parsing, its help and its completion. */
#pragma once

#include "base/text.h"
#include "base/vector.h"

enum {
	EXIT_DONE,
	EXIT_UNRESOLVED, /* something was not found, or is wrong */
	EXIT_UNUSABLE, /* bad usage or input */
};

struct cli_option {
	const char *name;
	char letter; /* 0 for none */
	const char *value; /* its placeholder in the help; NULL for a flag */
	const char *help;
};

/* Every command takes these. A command's own are numbered from 0, so these count down. */
enum {
	OPT_ROOT = -1,
	OPT_KALLSYMS = -2,
	OPT_RELEASE = -3,
	OPT_VMLINUX = -4,
	OPT_VMCORE = -5,
	OPT_MODULES = -6,
	OPT_KASLR_OFFSET = -7,
	OPT_DEBUGINFOD = -8,
	OPT_NO_CACHE = -9,
	OPT_JSON = -10,
	OPT_HELP = -11,
};

/* A parsed command line. */
struct cli {
	const struct cli_command *command;
	char **operands; /* ends with NULL */
	size_t operand_count;
	struct cli_values *given;
};

struct cli_command {
	const char *name;
	const char *summary; /* a phrase for the list of commands */
	const char *operands; /* as the usage line shows them */
	const char *description; /* wrapped at 80 columns, ending in a newline */
	const char *examples; /* likewise, indented by two */
	const struct cli_option *options;
	size_t option_count;
	bool allows_module; /* as the value of --vmlinux */
	int (*run)(const struct cli *cli);
};

/* The options that every command takes, in the order of their numbers. */
extern const struct cli_option cli_common_options[-OPT_HELP];

/* Parses `argv`, which starts at the command's name, and runs it. Returns the exit status. */
int cli_run(const struct cli_command *command, int argc, char **argv);

bool cli_flag(const struct cli *cli, int option);

/* The last value given, or NULL. */
const char *cli_value(const struct cli *cli, int option);

/* All of them, ending with NULL. */
const char *const *cli_values(const struct cli *cli, int option);

/* The same by the name of one of the command's own options; NULL if it has none such. */
const char *const *cli_values_named(const struct cli *cli, const char *name);

/* These keep `*number` if the option is absent. On a bad value they complain and return false. */
bool cli_integer(const struct cli *cli, int option, uint64_t low, uint64_t high, uint64_t *number);
bool cli_real(const struct cli *cli, int option, double low, double high, double *number);

/* Likewise for the index of one of `words`, which end with NULL. Its first letters will do. */
bool cli_choice(const struct cli *cli, int option, const char *const *words, unsigned int *index);

/* Complains, points to --help, and returns EXIT_UNUSABLE. */
int cli_reject(const struct cli *cli, char *message); /* takes the message over */
#define cli_usage_error(cli, ...) cli_reject(cli, ksym_format(__VA_ARGS__))

/* Each is defined in the file of its name. */
extern const struct cli_command lookup_command, modules_command, symbols_command, decode_command,
	triage_command, report_command, top_command, annotate_command, type_command, why_command,
	diff_command, doctor_command, snapshot_command;
