/* A question about a type, as people type it or paste it from C. */
#include "explain/types.h"

enum ksym_type_kind ksym_type_keyword(struct ksym_bytes word)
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
static struct ksym_bytes take_name(struct ksym_bytes *rest)
{
	const struct ksym_bytes whole = *rest;

	do
		ksym_take_run(rest, is_in_name);
	while (!ksym_bytes_start_with(*rest, KSYM_LITERAL("->")) && ksym_skip(rest, "-"));
	return ksym_bytes_slice(whole, 0, whole.size - rest->size);
}

int ksym_type_query_parse(const char *text, struct ksym_type_query *query, struct ksym_error *err)
{
	struct ksym_bytes rest = ksym_text_trim(ksym_bytes_of(text)), after = rest;

	*query =
		(struct ksym_type_query){ text, .kind = ksym_type_keyword(ksym_text_word(&after)) };
	if (query->kind)
		rest = ksym_text_trim(after);
	ksym_cut_run(&rest, is_punctuation);

	const struct ksym_bytes name = take_name(&rest);
	const bool has_arrow = name.size && ksym_skip(&rest, "->");
	const struct ksym_bytes member = name.size ? ksym_take_run(&rest, is_in_member) :
						     (struct ksym_bytes){ name.data, 0 };

	if (member.size + strlen(".") >= sizeof(query->member) ||
	    name.size + rest.size >= sizeof(query->symbol_text))
		return ksym_fail(err, KSYM_ELIMIT, "%.40s...: is too long for a name", text);
	memcpy(stpcpy(query->member, has_arrow ? "." : ""), member.data, member.size);
	memcpy(mempcpy(query->symbol_text, name.data, name.size), rest.data, rest.size);
	ksym_query_parse(query->symbol_text, &query->symbol);
	query->has_offset = strchr(query->symbol_text, '+');
	if (!*query->symbol.name && !query->symbol.has_address)
		return ksym_fail(err, KSYM_EKIND,
				 "%s: is not NAME, NAME+OFFSET, NAME.MEMBER or an address", text);
	return 0;
}
