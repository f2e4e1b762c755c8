/* Scanning text as people save it: any blanks between fields, and any line ending. */
#pragma once

#include <limits.h>

#include "base/bytes.h"

static inline bool ksym_is_blank(uint8_t c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

extern const uint8_t ksym_hex_digits_plus_one[256];

static inline bool ksym_is_digit(uint8_t c)
{
	return c >= '0' && c <= '9';
}

static inline bool ksym_is_hex(uint8_t c)
{
	return ksym_hex_digits_plus_one[c];
}

static inline bool ksym_is_word_char(uint8_t c)
{
	return ksym_is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_';
}

static inline bool ksym_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ksym_ends_with(const char *text, const char *suffix)
{
	return ksym_bytes_end_with(ksym_bytes_of(text), ksym_bytes_of(suffix));
}

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* These two take from the start of a text. What does not match is left in place. */
static inline struct ksym_bytes ksym_take_run(struct ksym_bytes *text, bool (*belongs)(uint8_t))
{
	struct ksym_bytes run = { text->data, 0 };

	while (run.size < text->size && belongs(text->data[run.size]))
		run.size++;
	*text = ksym_bytes_from(*text, run.size);
	return run;
}

static inline bool ksym_skip(struct ksym_bytes *text, const char *prefix)
{
	if (!ksym_bytes_start_with(*text, ksym_bytes_of(prefix)))
		return false;
	*text = ksym_bytes_from(*text, strlen(prefix));
	return true;
}

/* And these two from its end. */
static inline struct ksym_bytes ksym_cut_run(struct ksym_bytes *text, bool (*belongs)(uint8_t))
{
	const struct ksym_bytes whole = *text;

	while (text->size && belongs(text->data[text->size - 1]))
		text->size--;
	return ksym_bytes_from(whole, text->size);
}

static inline bool ksym_cut(struct ksym_bytes *text, const char *suffix)
{
	if (!ksym_bytes_end_with(*text, ksym_bytes_of(suffix)))
		return false;
	text->size -= strlen(suffix);
	return true;
}

/* Cuts `text` at the last `separator`, and returns what followed it; no data if there is none. */
static inline struct ksym_bytes ksym_cut_at_last(struct ksym_bytes *text, char separator)
{
	const struct ksym_bytes whole = *text;
	const uint8_t *at = whole.size ? memrchr(whole.data, separator, whole.size) : NULL;

	if (!at)
		return (struct ksym_bytes){ 0 };
	text->size = (size_t)(at - whole.data);
	return ksym_bytes_from(whole, text->size + 1);
}

/* What follows the first `words` in the text; no data at all if they are not in it. */
static inline struct ksym_bytes ksym_find_text(struct ksym_bytes text, const char *words)
{
	const size_t length = strlen(words);

	/* In a short line this is several times faster than memmem(). */
	for (const uint8_t *at;
	     text.size >= length && (at = memchr(text.data, *words, text.size));) {
		text = ksym_bytes_from(text, (size_t)(at - text.data));
		if (ksym_skip(&text, words))
			return text;
		text = ksym_bytes_from(text, 1);
	}
	return (struct ksym_bytes){ 0 };
}

static inline bool ksym_is_colour_char(uint8_t c)
{
	return ksym_is_digit(c) || c == ';';
}

/* The length of the colour code that starts `text`, or 0. */
static inline size_t ksym_colour_length(struct ksym_bytes text)
{
	struct ksym_bytes rest = text;

	if (!ksym_skip(&rest, "\033["))
		return 0;
	ksym_take_run(&rest, ksym_is_colour_char);
	return ksym_skip(&rest, "m") ? text.size - rest.size : 0;
}

#define KSYM_NO_BREAK_SPACE "\xc2\xa0"

/*
 * Takes the next byte of what a reader sees: no colours, and plain spaces for those of a web page
 * and for syslog's escapes of a tab and a newline.
 */
static inline bool ksym_take_plain(struct ksym_bytes *rest, uint8_t *c)
{
	for (size_t length; (length = ksym_colour_length(*rest));)
		*rest = ksym_bytes_from(*rest, length);
	if (!rest->size)
		return false;
	*c = rest->data[0];
	if (ksym_skip(rest, KSYM_NO_BREAK_SPACE) || ksym_skip(rest, "#011") ||
	    ksym_skip(rest, "#012"))
		*c = ' ';
	else
		*rest = ksym_bytes_from(*rest, 1);
	return true;
}

/* Drops the blanks that end a line of a log, and a serial line's CR as syslog writes it. */
static inline void ksym_cut_log_ending(struct ksym_bytes *text)
{
	ksym_cut_run(text, ksym_is_blank);
	ksym_cut(text, "#015");
}

/* Drops blanks from both ends, and a byte-order mark from the start. */
struct ksym_bytes ksym_text_trim(struct ksym_bytes text);

/* Trims, and drops the ">" with which mail quotes a line. */
struct ksym_bytes ksym_text_unquote(struct ksym_bytes text);

static inline bool ksym_has_line_end(struct ksym_bytes text)
{
	return text.size && (text.data[text.size - 1] == '\n' || text.data[text.size - 1] == '\r');
}

/* Cuts the next line off `rest`, untrimmed but without its LF, CRLF or CR; false at the end. */
bool ksym_text_line(struct ksym_bytes *rest, struct ksym_bytes *line);

/* Cuts the next blank-separated word off `rest`; empty at the end. */
struct ksym_bytes ksym_text_word(struct ksym_bytes *rest);

/* These take the whole of `text` and refuse what does not fit 64 bits. */
bool ksym_parse_hex(struct ksym_bytes text, uint64_t *value); /* "0x" is optional */
bool ksym_parse_number(struct ksym_bytes text, uint64_t *value); /* decimal unless "0x" */

/* The value of `key` in lines of KEY=VALUE, without its quotes; empty if it is not set. */
struct ksym_bytes ksym_setting(struct ksym_bytes text, const char *key);

/* New strings for the caller to free; NULL if memory ran out. */
char *ksym_text_copy(struct ksym_bytes text);
char *ksym_format(const char *format, ...) KSYM_PRINTF(1, 2);

/* A string that lasts until its block ends. It is empty if it would be longer than any path. */
#define ksym_sprintf(...) ksym_format_into((char[PATH_MAX]){ 0 }, __VA_ARGS__)
char *ksym_format_into(char text[static PATH_MAX], const char *format, ...) KSYM_PRINTF(2, 3);

/* Edits (insert, delete, replace, swap) from one word to the other, or `limit` if no fewer. */
unsigned int ksym_text_distance(const char *a, const char *b, unsigned int limit);

/* Keeps the closest of the words offered to it, for "did you mean". Start with just `typed`. */
struct ksym_guess {
	const char *typed;
	const char *best; /* NULL if nothing came close */
	unsigned int distance;
};

void ksym_guess_offer(struct ksym_guess *guess, const char *word);
