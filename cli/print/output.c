#include "cli/print/output.h"

#include "base/demangle.h"
#include "base/digits.h"

static bool progress_shown;

void print_text(FILE *out, const char *text)
{
	ksym_write_printable(out, ksym_bytes_of(text));
}

void print_and_free(FILE *out, char *text)
{
	print_text(out, text ?: "(out of memory)");
	free(text);
}

size_t wrapped_length(struct ksym_bytes text, size_t width)
{
	if (text.size <= width)
		return text.size;

	const uint8_t *space =
		memrchr(text.data, ' ', width + 1) ?: memchr(text.data, ' ', text.size);

	return space ? (size_t)(space - text.data) : text.size;
}

void print_hex(FILE *out, uint64_t value, unsigned int digits)
{
	char text[KSYM_HEX_ROOM];

	fwrite_unlocked(text, 1, (size_t)(ksym_put_hex(text, value, digits) - text), out);
}

void print_decimal(FILE *out, uint64_t value)
{
	char text[20], *start = text + sizeof(text);

	do
		*--start = (char)('0' + value % 10);
	while (value /= 10);
	while (start < text + sizeof(text))
		putc_unlocked(*start++, out);
}

void print_warning(char *text)
{
	cli_progress_end();
	fflush(stdout);
	fputs("ksym: ", stderr);
	print_and_free(stderr, text);
	fputc('\n', stderr);
}

static bool is_capable_terminal(int fd)
{
	const char *terminal = getenv("TERM");

	return isatty(fd) && !(terminal && strcmp(terminal, "dumb") == 0);
}

const char *style(enum style style)
{
	static const char *const sequences[] = {
		[STYLE_PLAIN] = "\033[0m", [STYLE_BOLD] = "\033[1m",	 [STYLE_DIM] = "\033[2m",
		[STYLE_GOOD] = "\033[32m", [STYLE_WARNING] = "\033[33m", [STYLE_BAD] = "\033[31m",
		[STYLE_NAME] = "\033[36m",
	};
	static int wanted = -1;

	if (wanted < 0) {
		const char *refusal = getenv("NO_COLOR");

		wanted = is_capable_terminal(STDOUT_FILENO) && !(refusal && *refusal);
	}
	return wanted ? sequences[style] : "";
}

void print_bold(const char *indent, const char *text)
{
	printf("%s%s", indent, style(STYLE_BOLD));
	print_text(stdout, text);
	printf("%s\n", style(STYLE_PLAIN));
}

void print_progress(char *text)
{
	if (!is_capable_terminal(STDERR_FILENO)) {
		free(text);
		return;
	}
	fputs("\r\033[K", stderr);
	print_and_free(stderr, text);
	fflush(stderr);
	progress_shown = true;
}

void cli_progress_end(void)
{
	if (progress_shown) {
		fputs("\r\033[K", stderr);
		fflush(stderr);
	}
	progress_shown = false;
}

const char *readable_name(const char *name)
{
	static char *demangled;

	free(demangled);
	demangled = ksym_demangle(name);
	return demangled ? demangled : name;
}
