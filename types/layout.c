/* Where the members of a type are, and which of them is at an offset. */
#include "base/text.h"
#include "types/private.h"

struct walk {
	size_t visited;
	struct ksym_error *err;
	struct ksym_type_members *members;
	struct ksym_member_paths *paths;
};

static int visit(struct walk *walk, struct ksym_type type, size_t depth)
{
	if (!type.kind || depth > KSYM_TYPE_DEPTH_LIMIT)
		return ksym_fail_bad_type(walk->err);
	return ++walk->visited > KSYM_MEMBER_LIMIT ? ksym_fail_large_type(walk->err) : 0;
}

static int add_members(struct walk *walk, struct ksym_type type, uint64_t bit_offset, size_t depth)
{
	ksym_each_member(member, type) {
		const struct ksym_type resolved = ksym_type_resolve(member.type);
		struct ksym_type_member moved = member;
		int rc = visit(walk, resolved, depth);

		moved.bit_offset += bit_offset;
		if (!rc && *member.name && !ksym_push(walk->members, moved))
			rc = ksym_fail_memory(walk->err);
		if (!rc && !*member.name && ksym_type_is_composite(resolved))
			rc = add_members(walk, resolved, moved.bit_offset, depth + 1);
		if (rc)
			return rc;
	}
	return 0;
}

int ksym_type_layout(struct ksym_type type, struct ksym_type_members *members,
		     struct ksym_error *err)
{
	struct walk walk = { .err = err, .members = members };

	type = ksym_type_resolve(type);
	return visit(&walk, type, 0)		    ?:
		       ksym_type_is_composite(type) ? add_members(&walk, type, 0, 0) :
						      0;
}

bool ksym_member_place(struct ksym_type type, uint64_t bit_offset, uint32_t bit_size,
		       struct ksym_member_place *place)
{
	*place = (struct ksym_member_place){ bit_offset / 8, .bit_size = bit_size };
	if (!ksym_type_size(type, &place->size))
		return false;
	if (!bit_size || !place->size)
		return true;
	place->offset -= place->offset % place->size;
	place->bit = (uint32_t)(bit_offset - place->offset * 8);
	return true;
}

static bool step_into_element(struct ksym_member_path *path, uint64_t index)
{
	const struct ksym_type array = ksym_type_resolve(path->type);
	uint64_t size, bits;

	path->type = ksym_type_target(array);
	return array.kind == KSYM_TYPE_ARRAY && (!array.length || index < array.length) &&
	       ksym_type_size(path->type, &size) &&
	       !__builtin_mul_overflow(index, size * 8, &bits) &&
	       !__builtin_add_overflow(path->bit_offset, bits, &path->bit_offset);
}

/* KSYM_ENOENT comes with no message. */
static int step_into_member(struct ksym_member_path *path, struct ksym_bytes name,
			    struct ksym_error *err)
{
	KSYM_FREED struct ksym_type_members members = { 0 };
	const int rc = ksym_type_layout(path->type, &members, err);
	const struct ksym_type_member *member =
		ksym_first(each, &members, ksym_bytes_equal(ksym_bytes_of(each->name), name));

	if (rc || !member)
		return rc ?: KSYM_ENOENT;
	path->type = member->type;
	path->bit_offset += member->bit_offset;
	path->bit_size = member->bit_size;
	return 0;
}

/* Takes ".name" or "[index]" off `rest`. */
static int step(struct ksym_member_path *path, struct ksym_bytes *rest, struct ksym_error *err)
{
	uint64_t index;

	if (ksym_skip(rest, "."))
		return step_into_member(path, ksym_take_run(rest, ksym_is_word_char), err);

	const bool is_index = ksym_skip(rest, "[") &&
			      ksym_parse_number(ksym_take_run(rest, ksym_is_word_char), &index) &&
			      ksym_skip(rest, "]");

	return is_index && step_into_element(path, index) ? 0 : KSYM_ENOENT;
}

int ksym_type_member_named(struct ksym_type type, const char *text, struct ksym_member_paths *paths,
			   struct ksym_error *err)
{
	struct ksym_member_path path = { .type = type };
	const char *shown = text + (*text == '.');

	for (struct ksym_bytes rest = ksym_bytes_of(text); rest.size;) {
		const bool is_pointer = ksym_type_resolve(path.type).kind == KSYM_TYPE_POINTER;
		const int rc = step(&path, &rest, err);

		if (rc == KSYM_ENOENT)
			return ksym_fail(err, KSYM_ENOENT, "has no member %s%s", shown,
					 is_pointer ? ": it is behind a pointer" : "");
		if (rc)
			return rc;
	}
	if (!ksym_reserve(paths, 1) || !(path.text = strdup(shown)))
		return ksym_fail_memory(err);
	paths->items[paths->count++] = path;
	return 0;
}

static int descend(struct walk *walk, const struct ksym_member_path *place, uint64_t offset,
		   size_t depth);

static int add_path(struct walk *walk, const struct ksym_member_path *place, bool is_padding)
{
	struct ksym_member_path path = *place;

	path.text = strdup(place->text);
	path.is_padding = is_padding;
	if (path.text && ksym_push(walk->paths, path))
		return 0;
	free(path.text);
	return ksym_fail_memory(walk->err);
}

/* Takes the text of `inner` over. */
static int enter(struct walk *walk, struct ksym_member_path inner, uint64_t offset, size_t depth)
{
	KSYM_FREED char *text = inner.text;

	return text ? descend(walk, &inner, offset, depth + 1) : ksym_fail_memory(walk->err);
}

static int descend_array(struct walk *walk, const struct ksym_member_path *place,
			 struct ksym_type array, uint64_t offset, size_t depth)
{
	const struct ksym_type element = ksym_type_target(array);
	uint64_t size;

	if (!ksym_type_size(element, &size) || !size)
		return 0;

	const uint64_t index = (offset - place->bit_offset / 8) / size;

	if (array.length && index >= array.length)
		return 0;
	return enter(walk,
		     (struct ksym_member_path){
			     ksym_format("%s[%llu]", place->text, (unsigned long long)index),
			     element, .bit_offset = place->bit_offset + index * size * 8 },
		     offset, depth);
}

/* A flexible array, or what ends in one, reaches past its size only if nothing follows it. */
static bool may_hold(struct ksym_type outer, const struct ksym_type_member *member, uint64_t byte)
{
	struct ksym_type_member next = *member;
	uint64_t size;

	if (byte < member->bit_offset / 8)
		return false;
	if (member->bit_size)
		return byte * 8 < member->bit_offset + member->bit_size;
	if (!ksym_type_size(member->type, &size) || byte - member->bit_offset / 8 < size)
		return true;
	return outer.kind == KSYM_TYPE_UNION || !ksym_type_next(outer, &next);
}

static int descend_members(struct walk *walk, const struct ksym_member_path *place,
			   struct ksym_type type, uint64_t offset, size_t depth)
{
	ksym_each_member(member, type) {
		int rc = visit(walk, member.type, depth);

		if (!rc && may_hold(type, &member, offset - place->bit_offset / 8) &&
		    (*member.name || !member.bit_size))
			rc = enter(walk,
				   (struct ksym_member_path){
					   ksym_format("%s%s%s", place->text,
						       *place->text && *member.name ? "." : "",
						       member.name),
					   member.type, place->bit_offset + member.bit_offset,
					   .bit_size = member.bit_size },
				   offset, depth);
		if (rc)
			return rc;
	}
	return 0;
}

/* `offset` counts from the start of the whole type, and is not before `place`. */
static int descend(struct walk *walk, const struct ksym_member_path *place, uint64_t offset,
		   size_t depth)
{
	const struct ksym_type type = ksym_type_resolve(place->type);
	const bool is_within = place->bit_size || offset - place->bit_offset / 8 < type.size;
	const size_t count = walk->paths->count;
	int rc = visit(walk, type, depth);

	if (rc)
		return rc;
	if (type.kind == KSYM_TYPE_ARRAY)
		return descend_array(walk, place, type, offset, depth);
	if (!ksym_type_is_composite(type) || type.is_incomplete)
		return is_within ? add_path(walk, place, false) : 0;
	rc = descend_members(walk, place, type, offset, depth);
	return !rc && is_within && walk->paths->count == count ? add_path(walk, place, true) : rc;
}

int ksym_type_members_at(struct ksym_type type, uint64_t offset, struct ksym_member_paths *paths,
			 struct ksym_error *err)
{
	struct walk walk = { .err = err, .paths = paths };
	const struct ksym_member_path whole = { (char[]){ "" }, .type = type };
	size_t members = paths->count;
	int rc = offset > UINT64_MAX / 16 ? 0 : descend(&walk, &whole, offset, 0);

	/* A hole in one side of a union is of no interest if another side has a member there. */
	for (size_t i = members; i < paths->count; i++) {
		const struct ksym_member_path path = paths->items[i];

		if (path.is_padding)
			continue;
		paths->items[i] = paths->items[members];
		paths->items[members++] = path;
	}
	return rc;
}

void ksym_member_paths_release(struct ksym_member_paths *paths)
{
	ksym_each(path, paths)
		free(path->text);
	free(ksym_take_items(paths));
}
