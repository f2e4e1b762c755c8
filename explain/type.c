/* Types in explanations: where they come from, and a name that is one. */
#include <stdio.h>

#include "explain/private.h"
#include "explain/types.h"

static void explain_type_attempts(struct explanation *why, struct ksym_object *object,
				  const struct ksym_attempts *attempts, enum ksym_grade failure)
{
	ksym_each(attempt, attempts) {
		if (!attempt->outcome || !attempt->path)
			continue;
		explain_fact(why, failure, "types", "%s", "");
		fact_attempt(why, object, attempt);
	}
}

void explain_type_source(struct explanation *why)
{
	const struct ksym_object_types *from = ksym_object_types(why->core);
	const char *format = from->types ? ksym_types_format(from->types) : NULL;

	explain_allocated(why, !from->attempts.out_of_memory);
	if (format)
		explain_fact(why, KSYM_GOOD, "types", "%s from %s", format, from->path);
	else
		explain_note(why, "types",
			     "none: the core kernel has no BTF or debug information here");
	fact_string(why, "format", format);
	fact_string(why, "path", format ? from->path : NULL);
	if (from != ksym_object_btf(why->core) || !format)
		explain_type_attempts(why, why->core, &ksym_object_btf(why->core)->attempts,
				      KSYM_NOTE);
}

const char *explain_type(struct explanation *why, struct ksym_type type)
{
	const char *kind = ksym_type_kind_name(type.kind);

	if (!*type.name)
		return explain_phrase(why, "an %s without a name", kind);
	return explain_phrase(why, "%s%s %s", ksym_type_has_body(type) ? "" : "the ", kind,
			      type.name);
}

static void explain_match(struct explanation *why, const struct ksym_type_match *match)
{
	const bool in_core = match->object == why->core;
	uint64_t size;

	if (match->is_enumerator)
		explain_note(why, "enumerator", "%s = %s, of %s", why->name,
			     ksym_enumerator_value(match->type, match->value).text,
			     explain_type(why, match->type));
	else
		explain_note(why, "type", "%s", explain_type(why, match->type));
	fact_append(why, ", in %s", explain_object(why, match->object));
	fact_string(why, "kind", ksym_type_kind_name(match->type.kind));
	fact_string(why, "module", in_core ? NULL : ksym_object_name(match->object));
	if (!match->is_enumerator && ksym_type_size(match->type, &size)) {
		fact_append(why, ", %" PRIu64 " byte%s long", size, plural(size));
		fact_number(why, "size", size);
	}
}

static bool explain_query(struct explanation *why, const struct ksym_type_query *query)
{
	KSYM_CLEANUP(ksym_type_search_release)
	struct ksym_type_search search = { why->kernel, .query = query };
	const struct ksym_type_match *first = NULL;
	struct ksym_error err;

	if (ksym_type_search_run(&search, &err)) {
		explain_allocated(why, err.status != KSYM_ENOMEM);
		explain_fact(why, KSYM_WARNING, "unchecked", "types: %s", err.message);
		return false;
	}
	ksym_each(match, &search.matches) {
		if (match->type.kind == KSYM_TYPE_FUNCTION ||
		    match->type.kind == KSYM_TYPE_VARIABLE)
			continue;
		explain_match(why, match);
		first = first ?: match;
	}
	if (!first)
		return false;
	explain_doubt(why, first->doubt);
	if (first->is_enumerator)
		explain_fault(why, "enumerator",
			      "%s has no symbol, because it is the constant %s of %s.", why->name,
			      ksym_enumerator_value(first->type, first->value).text,
			      explain_type(why, first->type));
	else
		explain_fault(why, "type", "%s has no symbol, because it is a type: %s.", why->name,
			      explain_type(why, first->type));
	explain_suggest(why, "type", query->text, "see its definition");
	return true;
}

bool explain_as_type(struct explanation *why, const struct ksym_object *only)
{
	struct ksym_type_query query = { why->name, .only_types = true };

	snprintf(query.symbol.name, sizeof(query.symbol.name), "%s", why->name);
	snprintf(query.symbol.module, sizeof(query.symbol.module), "%s",
		 only ? ksym_object_name(only) : "");
	if (only)
		query.text = explain_phrase(why, "%s:%s", query.symbol.module, why->name);
	return explain_query(why, &query);
}

bool explain_spelled_type(struct explanation *why, const char *text)
{
	struct ksym_type_query query;

	if (ksym_type_query_parse(text, &query, KSYM_IGNORE) || !(query.kind || query.only_types) ||
	    query.has_offset || *query.member)
		return false;
	query.only_types = true;
	why->result.kind = "name";
	why->name = text;
	explain_kernel(why);
	if (!explain_query(why, &query)) {
		explain_fault(why, "no-such-name", "Found no type %s.", text);
		explain_suggest(why, "type", text, "see why");
	}
	return true;
}
