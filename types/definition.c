#include "types/definition.h"

#include <inttypes.h>
#include <stdio.h>

#include "types/private.h"

struct writer {
	struct ksym_definition *definition;
	struct ksym_error *err;
};

/* Takes the line's text over. */
static int add_line(struct writer *writer, struct ksym_definition_line line)
{
	int rc = 0;

	if (writer->definition->count >= KSYM_MEMBER_LIMIT)
		rc = ksym_fail_large_type(writer->err);
	else if (!line.text || !ksym_push(writer->definition, line))
		rc = ksym_fail_memory(writer->err);
	if (rc)
		free(line.text);
	return rc;
}

static int add_gap(struct writer *writer, const char *text, unsigned int depth,
		   struct ksym_member_place place)
{
	return add_line(writer, (struct ksym_definition_line){ strdup(text), depth, KSYM_LINE_HOLE,
							       place });
}

/* Between two bit offsets: what is left of a bit field's last byte, and then whole bytes. */
static int add_hole(struct writer *writer, uint64_t start, uint64_t end, unsigned int depth,
		    const char *text)
{
	const uint64_t bytes_start = end % 8 ? end : ksym_min(ksym_round_up(start, 8), end);
	const struct ksym_member_place bits = { start / 8, 0, (uint32_t)(start % 8),
						(uint32_t)(bytes_start - start) };
	int rc = start < bytes_start ? add_gap(writer, "/* unused bits */", depth, bits) : 0;

	if (rc || bytes_start >= end)
		return rc;
	return add_gap(
		writer, text, depth,
		(struct ksym_member_place){ bytes_start / 8, .size = (end - bytes_start) / 8 });
}

struct ksym_enumerator_text ksym_enumerator_value(struct ksym_type type, uint64_t value)
{
	const bool is_negative = type.is_signed && (int64_t)value < 0;
	struct ksym_enumerator_text result;

	snprintf(result.text, sizeof(result.text),
		 is_negative || value <= UINT16_MAX ? "%" PRId64 : "%#" PRIx64, value);
	return result;
}

static int add_enumerators(struct writer *writer, struct ksym_type type, unsigned int depth)
{
	ksym_each_member(each, type) {
		char *text = ksym_format("%s = %s,", each.name,
					 ksym_enumerator_value(type, each.value).text);
		const int rc =
			add_line(writer, (struct ksym_definition_line){ text, .depth = depth });

		if (rc)
			return rc;
	}
	return 0;
}

static int add_declaration(struct writer *writer, const char *prefix,
			   const struct ksym_type_member *member, struct ksym_definition_line line);

static int add_members(struct writer *writer, struct ksym_type type, uint64_t start,
		       unsigned int depth)
{
	uint64_t end = start;

	if (depth > KSYM_TYPE_DEPTH_LIMIT)
		return ksym_fail_bad_type(writer->err);
	if (type.kind == KSYM_TYPE_ENUM)
		return add_enumerators(writer, type, depth);
	ksym_each_member(own, type) {
		struct ksym_type_member member = own;
		struct ksym_definition_line line = { .depth = depth, KSYM_LINE_MEMBER };

		member.bit_offset += start;
		if (!ksym_member_place(member.type, member.bit_offset, member.bit_size,
				       &line.place))
			return ksym_fail_bad_type(writer->err);

		const int rc = add_hole(writer, end, member.bit_offset, depth, "/* hole */") ?:
				       add_declaration(writer, "", &member, line);

		if (rc)
			return rc;
		end = ksym_max(end, member.bit_offset + (member.bit_size ?: line.place.size * 8));
	}
	return add_hole(writer, end, start + type.size * 8, depth, "/* padding */");
}

/* The struct, union or enum without a name that this is, or is an array of; else none. */
static struct ksym_type find_unnamed(struct ksym_type type)
{
	for (size_t depth = 0; depth < KSYM_TYPE_DEPTH_LIMIT &&
			       (type.kind == KSYM_TYPE_QUALIFIER || type.kind == KSYM_TYPE_ARRAY);
	     depth++)
		type = ksym_type_target(type);
	return ksym_type_has_body(type) && !*type.name ? type : (struct ksym_type){ 0 };
}

/* `line` lacks only its text. */
static int add_declaration(struct writer *writer, const char *prefix,
			   const struct ksym_type_member *member, struct ksym_definition_line line)
{
	const struct ksym_type unnamed = find_unnamed(member->type);
	KSYM_FREED char *text = NULL;
	int rc = ksym_type_declare(member->type, member->name, &text, writer->err);

	if (rc)
		return rc;

	const char *dots = unnamed.kind ? strstr(text, "{...}") : NULL, *rest = text;

	if (dots) {
		line.text = ksym_format("%s%.*s{", prefix, (int)(dots - text), text);
		rc = add_line(writer, line) ?:
			     add_members(writer, unnamed, member->bit_offset, line.depth + 1);
		line = (struct ksym_definition_line){ .depth = line.depth };
		rest = strchr(dots, '}');
		prefix = "";
	}
	if (rc)
		return rc;
	line.text = member->bit_size ? ksym_format("%s%s:%u;", prefix, rest, member->bit_size) :
				       ksym_format("%s%s;", prefix, rest);
	return add_line(writer, line);
}

static int add_body(struct writer *writer, struct ksym_type type)
{
	char *head = ksym_format("%s%s%s%s", ksym_type_kind_name(type.kind), *type.name ? " " : "",
				 type.name, type.is_incomplete ? ";" : " {");
	const int rc = add_line(writer, (struct ksym_definition_line){ .text = head });

	if (rc || type.is_incomplete)
		return rc;
	return add_members(writer, type, 0, 1) ?:
		       add_line(writer, (struct ksym_definition_line){ .text = strdup("};") });
}

/* What it stands for follows, step by step, since spinlock_t alone tells nobody anything. */
static int add_typedefs(struct writer *writer, struct ksym_type type)
{
	if (!ksym_type_resolve(type).kind)
		return ksym_fail_bad_type(writer->err);
	for (; type.kind == KSYM_TYPE_TYPEDEF || type.kind == KSYM_TYPE_QUALIFIER;
	     type = ksym_type_target(type)) {
		const struct ksym_type_member named = { type.name, .type = ksym_type_target(type) };
		const int rc = type.kind == KSYM_TYPE_QUALIFIER ?
				       0 :
				       add_declaration(writer, "typedef ", &named,
						       (struct ksym_definition_line){ 0 });

		if (rc)
			return rc;
	}
	return ksym_type_has_body(type) && *type.name ? add_body(writer, type) : 0;
}

int ksym_type_define(struct ksym_type type, struct ksym_definition *definition,
		     struct ksym_error *err)
{
	struct writer writer = { definition, err };
	struct ksym_type_member named = { "", .type = type };

	if (ksym_type_has_body(type))
		return add_body(&writer, type);
	if (type.kind == KSYM_TYPE_TYPEDEF)
		return add_typedefs(&writer, type);
	if (type.kind == KSYM_TYPE_FUNCTION || type.kind == KSYM_TYPE_VARIABLE)
		named.name = type.name;
	if (type.kind == KSYM_TYPE_VARIABLE)
		named.type = ksym_type_target(type);
	return add_declaration(&writer, "", &named, (struct ksym_definition_line){ 0 });
}

void ksym_definition_release(struct ksym_definition *definition)
{
	ksym_each(line, definition)
		free(line->text);
	free(ksym_take_items(definition));
}

bool ksym_definitions_equal(const struct ksym_definition *a, const struct ksym_definition *b)
{
	for (size_t i = 0; a->count == b->count && i < a->count; i++)
		if (strcmp(a->items[i].text, b->items[i].text) != 0 ||
		    memcmp(&a->items[i].place, &b->items[i].place, sizeof(a->items[i].place)) != 0)
			return false;
	return a->count == b->count;
}
