#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/digits.h"

#define SEARCH_BLOCK 256

const uint8_t ksym_hex_digits_plus_one[256] = {
	['0'] = 1, 2,  3,  4,  5,  6,	       7,  8,  9,  10, ['A'] = 11,
	12,	   13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
};

struct ksym_bytes ksym_text_trim(struct ksym_bytes text)
{
	ksym_skip(&text, "\xef\xbb\xbf");
	ksym_take_run(&text, ksym_is_blank);
	ksym_cut_run(&text, ksym_is_blank);
	return text;
}

struct ksym_bytes ksym_text_unquote(struct ksym_bytes text)
{
	for (text = ksym_text_trim(text); ksym_skip(&text, ">");)
		text = ksym_text_trim(text);
	return text;
}

/* In blocks, or each line of a text without any LF would be searched to the very end. */
static size_t line_length(struct ksym_bytes text)
{
	for (size_t at = 0; at < text.size; at += SEARCH_BLOCK) {
		const uint8_t *start = text.data + at;
		const size_t size = ksym_min(text.size - at, SEARCH_BLOCK);
		const uint8_t *lf = memchr(start, '\n', size);
		const uint8_t *cr = memchr(start, '\r', lf ? (size_t)(lf - start) : size);

		if (cr || lf)
			return (size_t)((cr ?: lf) - text.data);
	}
	return text.size;
}

bool ksym_text_line(struct ksym_bytes *rest, struct ksym_bytes *line)
{
	if (!rest->size)
		return false;
	*line = ksym_bytes_slice(*rest, 0, line_length(*rest));
	*rest = ksym_bytes_from(*rest, line->size);

	/* A serial console's CRLF gains a second CR on its way through a terminal. */
	if (!ksym_skip(rest, "\r\r\n") && !ksym_skip(rest, "\r\n"))
		*rest = ksym_bytes_from(*rest, 1);
	return true;
}

/* Whether any of eight bytes is a space or below. */
static bool may_hold_blank(const uint8_t *text)
{
	uint64_t bytes;

	memcpy(&bytes, text, sizeof(bytes));
	return (bytes - KSYM_EACH_BYTE(' ' + 1)) & ~bytes & KSYM_EACH_BYTE(0x80);
}

struct ksym_bytes ksym_text_word(struct ksym_bytes *rest)
{
	size_t end = 0;

	ksym_take_run(rest, ksym_is_blank);
	while (end + 8 <= rest->size && !may_hold_blank(rest->data + end))
		end += 8;
	while (end < rest->size && !ksym_is_blank(rest->data[end]))
		end++;

	struct ksym_bytes word = ksym_bytes_slice(*rest, 0, end);

	*rest = ksym_bytes_from(*rest, end);
	return word;
}

static bool has_hex_prefix(struct ksym_bytes text)
{
	return text.size > 2 && text.data[0] == '0' && (text.data[1] | 0x20) == 'x';
}

/* The top bit of each byte that is in the range, if all are ASCII. */
static uint64_t bytes_between(uint64_t bytes, uint8_t low, uint8_t high)
{
	return (bytes + KSYM_EACH_BYTE(0x80U - low)) & ~(bytes + KSYM_EACH_BYTE(0x7fU - high)) &
	       KSYM_EACH_BYTE(0x80);
}

static inline uint32_t parse_eight_digits(const uint8_t *text, bool *valid)
{
	const uint64_t bytes = ksym_word_at((struct ksym_bytes){ text, 8 }, 0, 8, true);
	const uint64_t letters = bytes_between(bytes | KSYM_EACH_BYTE(0x20), 'a', 'f');
	uint64_t sum = (bytes & KSYM_EACH_BYTE(0xf)) + (letters >> 7) * 9;

	*valid &= ((letters | bytes_between(bytes, '0', '9')) & ~bytes) == KSYM_EACH_BYTE(0x80);
	sum = (sum | sum >> 4) & 0x00ff00ff00ff00ff;
	sum = (sum | sum >> 8) & 0x0000ffff0000ffff;
	return (uint32_t)(sum | sum >> 16);
}

/* No branch depends on a digit: digits and letters come in an order that none can predict. */
bool ksym_parse_hex(struct ksym_bytes text, uint64_t *value)
{
	uint64_t sum = 0, overflow = 0;
	bool valid = true;
	size_t i = 0;

	text = ksym_bytes_from(text, has_hex_prefix(text) ? 2 : 0);
	for (; i < 16 && i + 8 <= text.size; i += 8)
		sum = sum << 32 | parse_eight_digits(text.data + i, &valid);
	for (; i < text.size; i++) {
		const uint8_t digit = ksym_hex_digits_plus_one[text.data[i]];

		valid &= digit != 0;
		overflow |= sum;
		sum = sum << 4 | ((digit - 1U) & 0xf);
	}
	if (!text.size || !valid || overflow >> 60)
		return false;
	*value = sum;
	return true;
}

bool ksym_parse_number(struct ksym_bytes text, uint64_t *value)
{
	uint64_t sum = 0;

	if (has_hex_prefix(text))
		return ksym_parse_hex(text, value);
	for (size_t i = 0; i < text.size; i++) {
		const unsigned int digit = text.data[i] - (unsigned int)'0';

		if (digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
		    __builtin_add_overflow(sum, digit, &sum))
			return false;
	}
	*value = sum;
	return text.size > 0;
}

char *ksym_text_copy(struct ksym_bytes text)
{
	return strndup(text.size ? (const char *)text.data : "", text.size);
}

char *ksym_format(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return text;
}

char *ksym_format_into(char text[static PATH_MAX], const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (vsnprintf(text, PATH_MAX, format, arguments) >= PATH_MAX)
		*text = '\0';
	va_end(arguments);
	return text;
}

/* The search branches at each edit, which is fast for the small limits that spelling needs. */
static unsigned int count_edits(const char *a, const char *b, unsigned int limit)
{
	for (; *a && tolower((unsigned char)*a) == tolower((unsigned char)*b); a++)
		b++;
	if (!*a || !*b)
		return (unsigned int)ksym_min(strlen(a) + strlen(b), limit);
	if (limit <= 1)
		return limit;

	unsigned int rest = count_edits(a + 1, b + 1, limit - 1);

	rest = count_edits(a + 1, b, rest);
	rest = count_edits(a, b + 1, rest);
	if (a[0] == b[1] && a[1] == b[0])
		rest = count_edits(a + 2, b + 2, rest);
	return rest + 1;
}

unsigned int ksym_text_distance(const char *a, const char *b, unsigned int limit)
{
	const size_t first = strlen(a), second = strlen(b);

	/* An edit changes the length by one at most, which rules out most pairs. */
	return first + limit <= second || second + limit <= first ? limit :
								    count_edits(a, b, limit);
}

void ksym_guess_offer(struct ksym_guess *guess, const char *word)
{
	size_t length = strlen(guess->typed);
	unsigned int limit = guess->best ? guess->distance : length < 5 ? 2 : 3;
	unsigned int distance = ksym_text_distance(guess->typed, word, limit);

	if (distance < limit) {
		guess->best = word;
		guess->distance = distance;
	}
}

struct ksym_bytes ksym_setting(struct ksym_bytes text, const char *key)
{
	for (struct ksym_bytes line; ksym_text_line(&text, &line);) {
		line = ksym_text_trim(line);
		if (!ksym_skip(&line, key) || !ksym_skip(&line, "="))
			continue;
		if (line.size >= 2 && (line.data[0] == '"' || line.data[0] == '\''))
			line = ksym_bytes_slice(line, 1, line.size - 2);
		return line;
	}
	return (struct ksym_bytes){ 0 };
}
