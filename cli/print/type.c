#include "cli/print/type.h"

#include <inttypes.h>

#include "cli/print/json.h"
#include "cli/print/output.h"

#define COLUMNS "%9s %7s  "
#define INDENT 4
#define OWNER_LIMIT 4

static const char *name_of(const struct ksym_type_search *search,
			   const struct ksym_type_match *match)
{
	return match->is_enumerator ? search->query->symbol.name : match->type.name;
}

static void print_name(const struct ksym_type_search *search, const struct ksym_type_match *match)
{
	if (ksym_type_has_body(match->type) && !match->is_enumerator)
		printf("%s ", ksym_type_kind_name(match->type.kind));
	print_text(stdout, name_of(search, match));
}

/* Each module that has this definition, and any doubt; and the end of the line. */
static void print_owners(const struct ksym_type_search *search, const struct ksym_type_match *match)
{
	size_t count = 0;

	ksym_each(same, &search->matches)
		if (same->original == match->original &&
		    ksym_object_kind(same->object) != KSYM_CORE && count++ < OWNER_LIMIT)
			print_format(stdout, " [%s]", ksym_object_name(same->object));
	if (count > OWNER_LIMIT)
		printf(" and %zu more, which --json lists", count - OWNER_LIMIT);
	if (match->doubt)
		printf(" (unverified: %s)", match->doubt);
	putchar('\n');
}

static void print_heading(const struct ksym_type_search *search,
			  const struct ksym_type_match *match)
{
	uint64_t size, unused = 0;

	ksym_each(line, &match->definition)
		unused += line->kind == KSYM_LINE_HOLE && line->depth == 1 ? line->place.size : 0;
	fputs(style(STYLE_BOLD), stdout);
	print_name(search, match);
	fputs(style(STYLE_PLAIN), stdout);
	if (ksym_type_resolve(match->type).is_incomplete)
		fputs(": only declared, so its members are not known", stdout);
	else if (ksym_type_size(match->type, &size))
		printf(": %" PRIu64 " byte%s (0x%" PRIx64 ")", size, plural(size), size);
	if (unused)
		printf(", %" PRIu64 " of them unused", unused);
	print_owners(search, match);
}

static void print_line(const struct ksym_definition_line *line, bool has_columns)
{
	const struct ksym_member_place *place = &line->place;

	fputs(style(line->kind == KSYM_LINE_HOLE ? STYLE_DIM : STYLE_PLAIN), stdout);
	if (place->bit_size)
		printf(COLUMNS, ksym_sprintf("0x%" PRIx64 ":%u", place->offset, place->bit),
		       ksym_sprintf("%u bit%s", place->bit_size, plural(place->bit_size)));
	else if (line->kind)
		printf(COLUMNS, ksym_sprintf("0x%" PRIx64, place->offset),
		       ksym_sprintf("%" PRIu64, place->size));
	else if (has_columns)
		printf(COLUMNS, "", "");
	printf("%*s", (int)line->depth * INDENT, "");
	print_text(stdout, line->text);
	printf("%s\n", style(STYLE_PLAIN));
}

static void print_definition(const struct ksym_type_search *search,
			     const struct ksym_type_match *match)
{
	const bool has_columns = ksym_first(line, &match->definition, line->kind);

	print_heading(search, match);
	if (has_columns)
		printf(COLUMNS "Definition\n", "Offset", "Size");
	ksym_each(line, &match->definition)
		print_line(line, has_columns);
}

static void print_path(const struct ksym_member_path *path, const char *type, uint64_t offset)
{
	struct ksym_member_place place;

	ksym_member_place(path->type, path->bit_offset, path->bit_size, &place);
	if (path->is_padding) {
		print_format(stdout, "a hole%s%s", *path->text ? " in " : "", path->text);
		return;
	}
	print_text(stdout, *path->text ? path->text : "itself");
	if (!place.bit_size && offset > place.offset)
		printf("+0x%" PRIx64, offset - place.offset);
	print_format(stdout, " (%s, ", type);
	if (place.bit_size)
		printf("%u bit%s at 0x%" PRIx64 ":%u)", place.bit_size, plural(place.bit_size),
		       place.offset, place.bit);
	else
		printf("%" PRIu64 " byte%s at 0x%" PRIx64 ")", place.size, plural(place.size),
		       place.offset);
}

static uint64_t size_of(const struct ksym_type_match *match)
{
	uint64_t size;

	return ksym_type_size(match->type, &size) ? size : 0;
}

/* Types of one name may differ only in members that were not asked about. */
static bool reads_alike(const struct ksym_type_match *a, const struct ksym_type_match *b)
{
	const struct ksym_member_path *first = a->paths.items, *second = b->paths.items;

	return a->object == b->object && size_of(a) == size_of(b) && a->paths.count == 1 &&
	       b->paths.count == 1 && strcmp(first->text, second->text) == 0 &&
	       first->bit_offset == second->bit_offset && first->bit_size == second->bit_size &&
	       ksym_type_same(first->type, second->type);
}

/* Tells apart the types that share a name in one object. */
static void print_distinction(const struct ksym_type_search *search,
			      const struct ksym_type_match *match)
{
	const uint64_t size = size_of(match);

	if (ksym_first(other, &search->matches,
		       other->object == match->object && size_of(other) != size))
		printf(", in the one of %" PRIu64 " byte%s", size, plural(size));
}

static int print_paths(const struct ksym_type_search *search, const struct ksym_type_match *match,
		       struct ksym_error *err)
{
	ksym_each(path, &match->paths) {
		const bool is_first = path == match->paths.items;
		KSYM_FREED char *type = NULL;

		if (path->is_padding && !is_first)
			break;
		if (ksym_type_declare(path->type, "", &type, err))
			return (int)err->status;
		if (is_first) {
			print_name(search, match);
			printf("+0x%" PRIx64 ": ", match->offset);
		} else {
			fputs("    or ", stdout);
		}
		print_path(path, type, match->offset);
		if (is_first)
			print_distinction(search, match);
		if (is_first)
			print_owners(search, match);
		else
			putchar('\n');
	}
	return 0;
}

int print_type(const struct ksym_type_search *search, const struct ksym_type_match *match,
	       struct ksym_error *err)
{
	static bool has_printed, needs_gap;
	const bool is_block = !match->has_place && !match->is_enumerator &&
			      (match->definition.count > 1 || match->type.is_incomplete);

	if (&search->matches.items[match->original] != match ||
	    ksym_first(old, &search->matches, old < match && reads_alike(old, match)))
		return 0;
	if (needs_gap || (has_printed && is_block))
		putchar('\n');
	has_printed = true;
	needs_gap = is_block;
	if (match->paths.count)
		return print_paths(search, match, err);
	if (!match->problem &&
	    (match->type.kind == KSYM_TYPE_INTEGER || match->type.kind == KSYM_TYPE_FLOAT)) {
		print_heading(search, match);
		return 0;
	}
	if (is_block) {
		print_definition(search, match);
		return 0;
	}
	if (match->problem || match->is_enumerator)
		print_name(search, match);
	if (match->problem)
		print_format(stdout, " %s", match->problem);
	else if (match->is_enumerator)
		print_format(stdout, " = %s, in enum %s",
			     ksym_enumerator_value(match->type, match->value).text,
			     *match->type.name ? match->type.name : "{...}");
	else
		print_text(stdout, match->definition.items[0].text);
	print_owners(search, match);
	return 0;
}

/* A failure leaves null, so that the line is still JSON, and stays in `err`. */
static void json_declaration(const char *key, struct ksym_type type, const char *name,
			     struct ksym_error *err)
{
	KSYM_FREED char *text = NULL;

	ksym_type_declare(type, name, &text, err);
	json_string(key, text);
}

static void json_member(const char *name, struct ksym_type type, uint64_t bit_offset,
			uint32_t bit_size, struct ksym_error *err)
{
	struct ksym_member_place place;

	ksym_member_place(type, bit_offset, bit_size, &place);
	json_begin_object(NULL);
	json_string("name", name);
	json_declaration("type", type, "", err);
	json_number("offset", place.offset);
	json_number("size", place.size);
	if (bit_size) {
		json_number("bit_offset", place.bit);
		json_number("bit_size", bit_size);
	}
	json_end_object();
}

static void json_value(struct ksym_type type, uint64_t value)
{
	if (type.is_signed)
		json_word("value", ksym_sprintf("%" PRId64, (int64_t)value));
	else
		json_number("value", value);
}

static void json_members(struct ksym_type type, struct ksym_error *err)
{
	KSYM_FREED struct ksym_type_members members = { 0 };

	if (type.is_incomplete || ksym_type_layout(type, &members, err)) {
		json_null("members");
		return;
	}
	json_begin_array("members");
	ksym_each(member, &members)
		json_member(member->name, member->type, member->bit_offset, member->bit_size, err);
	json_end_array();
}

/* An enum's enumerators, or a function's parameters. */
static void json_items(const char *key, struct ksym_type type, struct ksym_error *err)
{
	json_begin_array(key);
	ksym_each_member(item, type) {
		json_begin_object(NULL);
		json_string("name", *item.name ? item.name : NULL);
		if (type.kind == KSYM_TYPE_ENUM)
			json_value(type, item.value);
		else
			json_declaration("type", item.type, "", err);
		json_end_object();
	}
	json_end_array();
}

static void json_place(const struct ksym_type_match *match, struct ksym_error *err)
{
	const struct ksym_member_path *first = match->paths.count ? match->paths.items : NULL;

	if (first)
		json_number("offset", match->offset);
	json_string("member", first && !first->is_padding && *first->text ? first->text : NULL);
	if (first && first->is_padding)
		json_bool("hole", true);
	json_begin_array("at_offset");
	ksym_each(path, &match->paths)
		if (!path->is_padding && *path->text)
			json_member(path->text, path->type, path->bit_offset, path->bit_size, err);
	json_end_array();
	if (match->problem) {
		json_string("reason", match->problem);
		json_string("reason_code", "no-such-member");
	}
}

static void json_details(const struct ksym_type_match *match, struct ksym_error *err)
{
	const struct ksym_type type = match->type, resolved = ksym_type_resolve(type);

	if (match->is_enumerator) {
		json_value(type, match->value);
		json_declaration("type", type, "", err);
		return;
	}
	if (type.kind == KSYM_TYPE_TYPEDEF || type.kind == KSYM_TYPE_VARIABLE)
		json_declaration("type", ksym_type_target(type), "", err);
	if (type.kind == KSYM_TYPE_FUNCTION) {
		json_declaration("prototype", type, type.name, err);
		json_declaration("returns", ksym_type_target(type), "", err);
		json_items("parameters", type, err);
	}
	if (resolved.kind == KSYM_TYPE_ENUM)
		json_items("enumerators", resolved, err);
	if (ksym_type_is_composite(resolved))
		json_members(resolved, err);
}

int json_type(const struct ksym_type_search *search, const struct ksym_type_match *match,
	      struct ksym_error *err)
{
	const bool in_core = ksym_object_kind(match->object) == KSYM_CORE;
	uint64_t size;

	err->status = KSYM_OK;
	json_begin_object(NULL);
	json_string("query", search->query->text);
	json_string("name", name_of(search, match));
	json_string("kind",
		    match->is_enumerator ? "enumerator" : ksym_type_kind_name(match->type.kind));
	if (ksym_type_size(match->type, &size))
		json_number("size", size);
	else
		json_null("size");
	json_string("module", in_core ? NULL : ksym_object_name(match->object));
	json_string("format", ksym_types_format(match->from->types));
	json_string("path", match->from->path);
	if (match->doubt) {
		json_bool("unverified", true);
		json_string("doubt", match->doubt);
	}
	if (match->has_place)
		json_place(match, err);
	json_details(match, err);
	json_end_object();
	return (int)err->status;
}
