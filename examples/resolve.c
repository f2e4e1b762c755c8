/*
 * resolve ROOT QUERY...: prints the symbol and source position of addresses or names. ROOT is /
 * for the running kernel.
 *
 *	cc resolve.c $(pkg-config --cflags --libs libksym) -o resolve
 */
#include <inttypes.h>
#include <ksym.h>
#include <stdio.h>
#include <string.h>

#define MAX_FRAMES 32

static bool print_answer(void *kernel, const struct ksym_answer *answer)
{
	struct ksym_frame frames[MAX_FRAMES];
	size_t count;

	if (!answer->symbol) {
		printf("?? (%s)\n", ksym_reason_text(answer->reason));
		return true;
	}
	printf("%s+0x%" PRIx64 "/0x%" PRIx64 " in %s\n", answer->symbol, answer->offset,
	       answer->size, answer->module ? answer->module : "vmlinux");
	if (ksym_lines(kernel, answer, 0, frames, MAX_FRAMES, &count) == KSYM_RESOLVED)
		for (size_t i = 0; i < count; i++)
			printf("    %s:%" PRIu32 "\n", frames[i].file, frames[i].line);
	return true;
}

int main(int argc, char **argv)
{
	if (argc < 3) {
		fputs("usage: resolve ROOT QUERY...\n", stderr);
		return 2;
	}

	const char *roots[] = { argv[1], NULL };
	struct ksym_options options = { .size = sizeof(options),
					.roots = strcmp(argv[1], "/") ? roots : NULL };
	char message[256];
	struct ksym_kernel *kernel = ksym_open(&options, message, sizeof(message));
	int status = 0;

	if (!kernel) {
		fprintf(stderr, "resolve: %s\n", message);
		return 2;
	}
	for (int i = 2; i < argc; i++)
		if (!ksym_find(kernel, argv[i], 0, print_answer, kernel))
			status = 1;
	ksym_close(kernel);
	return status;
}
