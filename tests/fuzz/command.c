#include "tests/fuzz/command.h"

#include <fcntl.h>
#include <getopt.h>

#include "base/blob.h"

void fuzz_save(const char *path, const uint8_t *data, size_t size)
{
	KSYM_CLOSED int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0 || !ksym_write_all(fd, (struct ksym_bytes){ data, size }))
		abort();
}

void fuzz_run(const struct cli_command *command, const char *words)
{
	KSYM_FREED char *line = strdup(words);
	char *argv[64] = { (char *)command->name }, *rest = line;
	int argc = 1;

	while (argc < (int)KSYM_COUNT(argv) - 1 && (argv[argc] = strsep(&rest, " ")))
		argc++;
	optind = 0;
	if (cli_run(command, argc, argv) > EXIT_UNUSABLE)
		abort();
}
