#include "dump/walk.h"

#include <ctype.h>
#include <inttypes.h>

uint64_t ksym_walk_symbol(const struct ksym_walk *walk, const char *name)
{
	const struct ksym_symbol *symbol =
		walk->table ? ksym_table_find(walk->table, name, NULL) : NULL;

	if (!symbol || symbol->section != KSYM_LINKED || ksym_table_find(walk->table, name, symbol))
		return 0;
	return symbol->value + walk->origin;
}

struct ksym_lvalue ksym_walk_struct(struct ksym_walk *walk, const char *name, uint64_t address)
{
	struct ksym_type type = { 0 };

	if (!walk->failure.status && ksym_types_get(walk->types, KSYM_TYPE_STRUCT, name, &type,
						    &walk->failure) == KSYM_ENOENT)
		ksym_error_set(&walk->failure, KSYM_EUNSUPPORTED,
			       "the kernel's types do not describe struct %s", name);
	return (struct ksym_lvalue){ type, address };
}

static bool find_member(struct ksym_walk *walk, struct ksym_lvalue whole, const char *path,
			struct ksym_lvalue *member)
{
	KSYM_CLEANUP(ksym_member_paths_release) struct ksym_member_paths found = { 0 };
	struct ksym_error why;

	if (walk->failure.status)
		return false;

	const int rc = ksym_type_member_named(whole.type, *path ? ksym_sprintf(".%s", path) : "",
					      &found, &why);

	if (rc == KSYM_ENOMEM)
		walk->failure = why;
	if (!rc)
		*member = (struct ksym_lvalue){ ksym_type_resolve(found.items->type),
						whole.address + found.items->bit_offset / 8 };
	return !rc;
}

bool ksym_walk_has(struct ksym_walk *walk, struct ksym_lvalue whole, const char *path)
{
	return find_member(walk, whole, path, &whole);
}

struct ksym_lvalue ksym_walk_member(struct ksym_walk *walk, struct ksym_lvalue whole,
				    const char *path)
{
	struct ksym_lvalue member = { 0 };

	if (!find_member(walk, whole, path, &member))
		ksym_walk_fail(walk, KSYM_EUNSUPPORTED, "this kernel's struct %s has no %s",
			       whole.type.name ?: "", path);
	return member;
}

static uint64_t read_integer(struct ksym_walk *walk, uint64_t address, uint64_t size)
{
	uint64_t value = 0;

	if (!walk->failure.status)
		ksym_memory_integer(walk->memory, address, (size_t)size, &value, &walk->failure);
	return value;
}

uint64_t ksym_walk_number(struct ksym_walk *walk, struct ksym_lvalue whole, const char *path)
{
	const struct ksym_lvalue member = ksym_walk_member(walk, whole, path);
	const bool is_pointer = member.type.kind == KSYM_TYPE_POINTER;

	return read_integer(walk, member.address,
			    is_pointer ? walk->memory->arch.word_size : member.type.size);
}

struct ksym_lvalue ksym_walk_follow(struct ksym_walk *walk, struct ksym_lvalue whole,
				    const char *path)
{
	const struct ksym_lvalue pointer = ksym_walk_member(walk, whole, path);

	if (walk->failure.status)
		return (struct ksym_lvalue){ 0 };

	struct ksym_type type = ksym_type_resolve(ksym_type_target(pointer.type));

	/* A unit of DWARF may only declare what another defines. */
	if (type.kind == KSYM_TYPE_STRUCT && type.is_incomplete)
		type = ksym_walk_struct(walk, type.name, 0).type;
	return (struct ksym_lvalue){ type, ksym_walk_number(walk, pointer, "") };
}

struct ksym_lvalue ksym_walk_index(struct ksym_walk *walk, struct ksym_lvalue array, uint64_t index)
{
	uint64_t size = 0;

	if (array.type.kind == KSYM_TYPE_ARRAY)
		array.type = ksym_type_resolve(ksym_type_target(array.type));
	if (!walk->failure.status && !ksym_type_size(array.type, &size))
		ksym_walk_fail(walk, KSYM_EDAMAGED, "the kernel's types are damaged");
	return (struct ksym_lvalue){ array.type, array.address + index * size };
}

void ksym_walk_name(struct ksym_walk *walk, struct ksym_lvalue whole, const char *path, char *name,
		    size_t size)
{
	const struct ksym_lvalue member = ksym_walk_member(walk, whole, path);
	const uint64_t address = member.type.kind == KSYM_TYPE_POINTER ?
					 ksym_walk_number(walk, member, "") :
					 member.address;
	size_t length = 0;

	*name = '\0';
	if (walk->failure.status ||
	    ksym_memory_string(walk->memory, address, name, size, &walk->failure))
		return;
	while (isgraph((uint8_t)name[length]))
		length++;
	if (!length || name[length]) {
		ksym_walk_fail(walk, KSYM_EDAMAGED, "the name at 0x%" PRIx64 " is corrupted",
			       address);
		*name = '\0';
	}
}

enum link {
	NEXT,
	PREV,
};

static uint64_t read_link(struct ksym_walk *walk, uint64_t node, enum link link)
{
	const uint64_t size = walk->memory->arch.word_size;

	return read_integer(walk, node + link * size, size);
}

KSYM_NAMED_VECTOR(nodes, uint64_t);

/*
 * Adds the nodes in one direction, and returns the first that it leaves out: `end` if it got there.
 * Each must link back to the one before it, so none can come twice.
 */
static uint64_t collect(struct ksym_walk *walk, uint64_t head, enum link link, uint64_t end,
			size_t limit, struct nodes *nodes)
{
	for (uint64_t last = head, node;; last = node) {
		node = read_link(walk, last, link);
		if (node == end && !walk->failure.status)
			return end;
		if (node == head || read_link(walk, node, link == NEXT ? PREV : NEXT) != last)
			ksym_walk_fail(walk, KSYM_EDAMAGED,
				       "the link at 0x%" PRIx64 " is corrupted", last);
		else if (nodes->count == limit)
			ksym_walk_fail(walk, KSYM_ELIMIT, "it is past the limit of %zu", limit);
		else if (!ksym_push(nodes, node))
			ksym_fail_memory(&walk->failure);
		if (walk->failure.status)
			return node;
	}
}

/*
 * Goes back from the end to the last node so far. That is no step if the list is whole, but a bad
 * link may also have led straight to the head. If one link joins the two parts, nothing is lost.
 */
static void collect_rest(struct ksym_walk *walk, uint64_t head, uint64_t refused, size_t limit,
			 struct nodes *nodes)
{
	const size_t first = nodes->count;
	const uint64_t last = first ? nodes->items[first - 1] : head;
	struct ksym_walk back = ksym_walk_branch(walk);

	collect(&back, head, PREV, last, limit, nodes);

	const uint64_t reached = nodes->count > first ? nodes->items[nodes->count - 1] : head;
	const bool is_joined = reached == refused && (reached != head || !walk->failure.status);

	if (back.failure.status != KSYM_ENOMEM && (!back.failure.status || is_joined))
		walk->failure.status = KSYM_OK;
	else
		ksym_walk_join(walk, &back);
	for (size_t low = first, high = nodes->count; low + 1 < high; low++, high--) {
		const uint64_t node = nodes->items[low];

		nodes->items[low] = nodes->items[high - 1];
		nodes->items[high - 1] = node;
	}
}

void ksym_walk_list(struct ksym_walk *walk, uint64_t head, const char *type, const char *link,
		    size_t limit, struct ksym_lvalues *entries)
{
	KSYM_FREED struct nodes nodes = { 0 };

	if (walk->failure.status)
		return;

	const uint64_t refused = collect(walk, head, NEXT, head, limit, &nodes);

	if (walk->failure.status != KSYM_ELIMIT && walk->failure.status != KSYM_ENOMEM)
		collect_rest(walk, head, refused, limit, &nodes);
	if (!nodes.count)
		return;

	/* A kernel that never fills a list may lack its type. */
	struct ksym_walk typing = ksym_walk_branch(walk);
	const struct ksym_lvalue entry = ksym_walk_struct(&typing, type, 0);
	const uint64_t offset = ksym_walk_member(&typing, entry, link).address;

	if (!typing.failure.status && !ksym_reserve(entries, nodes.count))
		ksym_fail_memory(&typing.failure);
	if (ksym_fail_as(&walk->failure, &typing.failure))
		return;
	ksym_each(node, &nodes)
		entries->items[entries->count++] =
			(struct ksym_lvalue){ entry.type, *node - offset };
}
