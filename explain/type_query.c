/* A question about a type, as people type it or paste it from C. */
#include <stdio.h>

#include "explain/types.h"

static enum ksym_type_kind kind_of_keyword(struct ksym_bytes word)
{
	for (enum ksym_type_kind kind = KSYM_TYPE_STRUCT; kind <= KSYM_TYPE_ENUM; kind++)
		if (ksym_bytes_equal(word, ksym_bytes_of(ksym_type_kind_name(kind))))
			return kind;
	return KSYM_TYPE_NONE;
}

static bool is_in_name(uint8_t c)
{
	return ksym_is_word_char(c) || c == ':' || c == '$';
}

static bool is_in_member(uint8_t c)
{
	return ksym_is_word_char(c) || c == '.' || c == '[' || c == ']';
}

static bool is_punctuation(uint8_t c)
{
	return ksym_is_blank(c) || (c && strchr("*;{.,", c));
}

/* A module's name may have dashes. */
static void skip_name(struct ksym_bytes *rest)
{
	do
		ksym_take_run(rest, is_in_name);
	while (!ksym_bytes_start_with(*rest, KSYM_LITERAL("->")) && ksym_skip(rest, "-"));
}

/* No member starts with a digit, as in "f.isra.0", or takes an offset, as in "f.cold+0x8". */
static bool is_symbol_suffix(struct ksym_bytes suffix, struct ksym_bytes rest)
{
	for (size_t i = 0; i + 1 < suffix.size; i++)
		if (suffix.data[i] == '.' && ksym_is_digit(suffix.data[i + 1]))
			return true;
	return ksym_bytes_equal(suffix, KSYM_LITERAL(".cold")) && rest.size;
}

/* Each "->" becomes a dot. False if it does not fit. */
static bool take_member(struct ksym_bytes *rest, struct ksym_type_query *query)
{
	size_t size = 0;

	for (; size < sizeof(query->member); size++) {
		if (ksym_skip(rest, "->")) {
			query->member[size] = '.';
		} else if (rest->size && is_in_member(rest->data[0])) {
			query->member[size] = (char)rest->data[0];
			*rest = ksym_bytes_from(*rest, 1);
		} else {
			return true;
		}
	}
	return false;
}

static bool is_qualifier(struct ksym_bytes word)
{
	return ksym_bytes_equal(word, KSYM_LITERAL("const")) ||
	       ksym_bytes_equal(word, KSYM_LITERAL("volatile"));
}

/* Takes "const struct" and the like off the start. */
static enum ksym_type_kind take_keywords(struct ksym_bytes *rest)
{
	struct ksym_bytes after = *rest;
	const struct ksym_bytes word = ksym_text_word(&after);
	const enum ksym_type_kind kind = kind_of_keyword(word);

	if (kind || is_qualifier(word))
		*rest = ksym_text_trim(after);
	return is_qualifier(word) ? take_keywords(rest) : kind;
}

enum specifier {
	SIGNED,
	UNSIGNED,
	CHAR,
	SHORT,
	INT,
	LONG,
	INT128,
	SPECIFIERS
};

/* C takes the words of an integer type in any order. False if `text` is no such type. */
static bool count_specifiers(struct ksym_bytes text, unsigned int counts[SPECIFIERS])
{
	static const char *const words[] = { "signed", "unsigned", "char",    "short",
					     "int",    "long",	   "__int128" };
	bool has_any = false;

	for (struct ksym_bytes word; (word = ksym_text_word(&text)).size;) {
		enum specifier i = 0;

		if (is_qualifier(word))
			continue;
		while (i < SPECIFIERS && !ksym_bytes_equal(word, ksym_bytes_of(words[i])))
			i++;
		if (i == SPECIFIERS || ++counts[i] > (i == LONG ? 2U : 1U))
			return false;
		has_any = true;
	}
	return has_any && counts[SIGNED] + counts[UNSIGNED] <= 1 &&
	       counts[CHAR] + counts[INT128] + (counts[SHORT] || counts[INT] || counts[LONG]) <=
		       1 &&
	       !(counts[SHORT] && counts[LONG]);
}

/* gcc writes "long unsigned int" where clang writes "unsigned long". */
static bool parse_integer(struct ksym_bytes text, struct ksym_type_query *query)
{
	static const char *const longs[] = { "int", "long", "long long" };
	unsigned int counts[SPECIFIERS] = { 0 };
	char *name = query->symbol.name;

	if (!count_specifiers(text, counts))
		return false;

	const char *sign = counts[UNSIGNED]		  ? "unsigned " :
			   counts[SIGNED] && counts[CHAR] ? "signed " :
							    "";
	const char *size = counts[CHAR]	  ? "char" :
			   counts[INT128] ? "__int128" :
			   counts[SHORT]  ? "short" :
					    longs[counts[LONG]];

	snprintf(query->other_name, sizeof(query->other_name), "%s%s", sign, size);
	if (counts[SHORT] || counts[LONG])
		snprintf(name, sizeof(query->symbol.name), "%s %sint", size, sign);
	else
		snprintf(name, sizeof(query->symbol.name), "%s",
			 counts[INT128] && counts[UNSIGNED] ? "__int128 unsigned" :
							      query->other_name);
	query->only_types = true;
	return true;
}

bool ksym_type_continues(const char *start, const char *word)
{
	struct ksym_bytes rest = ksym_bytes_of(start);
	unsigned int counts[SPECIFIERS] = { 0 };

	take_keywords(&rest);
	return *start &&
	       (!rest.size ||
		count_specifiers(ksym_bytes_of(ksym_sprintf("%s %s", start, word)), counts));
}

/* Makes "+8" of " + 8". */
static void copy_rest(char *to, struct ksym_bytes rest)
{
	struct ksym_bytes offset = ksym_text_trim(rest);

	if (ksym_skip(&offset, "+")) {
		*to++ = '+';
		rest = ksym_text_trim(offset);
	}
	memcpy(to, rest.data, rest.size);
}

static int fail_form(const char *text, struct ksym_error *err)
{
	return ksym_fail(err, KSYM_EKIND, "%s: is not NAME, NAME+OFFSET, NAME.MEMBER or an address",
			 text);
}

int ksym_type_query_parse(const char *text, struct ksym_type_query *query, struct ksym_error *err)
{
	struct ksym_bytes rest = ksym_text_trim(ksym_bytes_of(text));

	*query = (struct ksym_type_query){ .text = text };
	if (rest.size >= sizeof(query->symbol_text))
		return ksym_fail(err, KSYM_ELIMIT, "%.40s...: is too long for a name", text);
	query->kind = take_keywords(&rest);
	ksym_cut_run(&rest, is_punctuation);
	if (!query->kind && parse_integer(rest, query))
		return 0;

	/* The dots of "driver.ko:NAME" start no member. */
	struct ksym_bytes name = rest;

	ksym_query_parse(text, &query->symbol);
	rest = ksym_bytes_from(rest, query->symbol.module_path.size);
	skip_name(&rest);
	name.size -= rest.size;

	const struct ksym_bytes after_name = rest;

	if (name.size && !take_member(&rest, query))
		return ksym_fail(err, KSYM_ELIMIT, "%.40s...: is too long for a name", text);
	if (is_symbol_suffix(ksym_bytes_of(query->member), rest)) {
		*query->member = '\0';
		rest = after_name;
	}
	if (*query->member && rest.size && rest.data[0] != '+' && !ksym_is_blank(rest.data[0]))
		return fail_form(text, err);
	copy_rest(mempcpy(query->symbol_text, name.data, name.size), rest);
	ksym_query_parse(query->symbol_text, &query->symbol);
	query->has_offset = strchr(query->symbol_text, '+');
	return *query->symbol.name || query->symbol.has_address ? 0 : fail_form(text, err);
}
