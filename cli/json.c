#include "cli/json.h"

#include <math.h>

#include "cli/output.h"

static unsigned int depth;
static bool needs_comma;

static void begin_value(const char *key)
{
	if (needs_comma)
		putchar_unlocked(',');
	needs_comma = true;
	if (!key)
		return;
	putchar_unlocked('"');
	while (*key)
		putchar_unlocked(*key++);
	putchar_unlocked('"');
	putchar_unlocked(':');
}

static void begin_container(const char *key, char bracket)
{
	begin_value(key);
	putchar_unlocked(bracket);
	depth++;
	needs_comma = false;
}

static void end_container(char bracket)
{
	putchar_unlocked(bracket);
	needs_comma = --depth > 0;
	if (!depth)
		putchar_unlocked('\n');
}

void json_begin_object(const char *key)
{
	begin_container(key, '{');
}

void json_end_object(void)
{
	end_container('}');
}

void json_begin_array(const char *key)
{
	begin_container(key, '[');
}

void json_end_array(void)
{
	end_container(']');
}

void json_bytes(const char *key, struct ksym_bytes text)
{
	begin_value(key);
	putchar_unlocked('"');
	for (size_t i = 0; i < text.size; i++) {
		const uint8_t c = text.data[i];
		size_t length =
			c >= ' ' && c < 0x7f ? 1 : printable_length(ksym_bytes_from(text, i));

		if (c == '"' || c == '\\')
			putchar_unlocked('\\');
		if (length == 1) {
			putchar_unlocked(c);
		} else if (length) {
			fwrite_unlocked(text.data + i, 1, length, stdout);
			i += length - 1;
		} else {
			printf("\\u%04x", c);
		}
	}
	putchar_unlocked('"');
}

void json_string(const char *key, const char *text)
{
	if (text)
		json_bytes(key, ksym_bytes_of(text));
	else
		json_null(key);
}

void json_build_id(const char *key, const struct ksym_build_id *id)
{
	json_string(key, id->size ? ksym_build_id_hex(id).text : NULL);
}

void json_address(const char *key, uint64_t address)
{
	begin_value(key);
	fputs_unlocked("\"0x", stdout);
	print_hex(stdout, address, 1);
	putchar_unlocked('"');
}

void json_number(const char *key, uint64_t number)
{
	begin_value(key);
	print_decimal(stdout, number);
}

void json_real(const char *key, double number)
{
	begin_value(key);
	if (isfinite(number))
		printf("%.6g", number);
	else
		fputs_unlocked("null", stdout);
}

void json_bool(const char *key, bool truth)
{
	begin_value(key);
	fputs_unlocked(truth ? "true" : "false", stdout);
}

void json_null(const char *key)
{
	begin_value(key);
	fputs_unlocked("null", stdout);
}
