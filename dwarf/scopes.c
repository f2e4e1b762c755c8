/* The functions and inlined calls of one unit, with their names and their code. */
#include <dwarf.h>

#include "base/hash.h"
#include "dwarf/private.h"
#include "include/ksym.h"

/* Blocks and namespaces nest too, without adding frames. */
#define DEPTH_LIMIT (4 * KSYM_FRAME_LIMIT)

/* From an inlined copy to its function, and on to that one's declaration. */
#define ORIGIN_LIMIT 8

/* Far above any real unit, and keeps every offset within 32 bits. */
#define STRINGS_LIMIT (256 * KSYM_MIB)

uint32_t ksym_scopes_add_string(struct ksym_scopes *scopes, const char *text)
{
	const size_t length = text ? strnlen(text, KSYM_NAME_LIMIT) : 0;
	const size_t offset = scopes->strings.count;

	if (!length)
		return 0;
	if (offset > STRINGS_LIMIT || !ksym_reserve(&scopes->strings, length + 1)) {
		scopes->out_of_memory = true;
		return 0;
	}
	*(char *)mempcpy(scopes->strings.items + offset, text, length) = '\0';
	scopes->strings.count += length + 1;
	return (uint32_t)offset;
}

/* Opens the unit that holds an entry, unless it is open. False if there is none, or on failure. */
static bool open_other(struct ksym_scopes *scopes, uint64_t entry)
{
	struct ksym_entries *other = &scopes->other;
	struct ksym_bytes all;
	struct ksym_error err;
	int rc = ksym_debug_section(scopes->debug, KSYM_DEBUG_INFO, &all, &err);

	while (!rc && scopes->listed_end <= entry) {
		const uint64_t start = scopes->listed_end;
		uint64_t end = start;

		rc = ksym_debug_unit_end(scopes->debug, start, &end, &err);
		if (!rc && !ksym_push(&scopes->unit_starts, start))
			rc = KSYM_ENOMEM;
		if (!rc)
			scopes->listed_end = end;
	}
	if (!rc) {
		const uint64_t *starts = scopes->unit_starts.items;
		const size_t count = ksym_bisect(i, scopes->unit_starts.count, starts[i] <= entry);

		rc = ksym_entries_open(other, scopes->debug, starts[count - 1], false, &err);
	}
	return rc == KSYM_ENOMEM ? ksym_entries_fail_memory(&scopes->unit) : !rc;
}

static bool holds(const struct ksym_entries *unit, uint64_t entry)
{
	return !unit->cursor.overrun && entry - unit->offset < unit->cursor.bytes.size;
}

/* The unit that it is in, or NULL. After link-time optimisation, that may be any. */
static const struct ksym_entries *read_origin(struct ksym_scopes *scopes, uint64_t offset,
					      struct ksym_entry *entry)
{
	struct ksym_entries *other = &scopes->other;

	if (holds(&scopes->unit, offset))
		return ksym_entries_at(&scopes->unit, offset, entry) ? &scopes->unit : NULL;
	if (!holds(other, offset) && !open_other(scopes, offset))
		return NULL;

	const bool is_read = ksym_entries_at(other, offset, entry);

	if (ksym_entries_finish(other, KSYM_IGNORE) == KSYM_ENOMEM)
		ksym_entries_fail_memory(&scopes->unit);
	return is_read ? other : NULL;
}

static uint32_t add_name(struct ksym_scopes *scopes, const struct ksym_entries *unit,
			 const struct ksym_entry *entry)
{
	/* A Rust function's plain name, such as "new", says too little. */
	const char *full =
		scopes->is_rust ? ksym_entry_string(unit, entry, KSYM_ATTR_LINKAGE_NAME) : NULL;

	return ksym_scopes_add_string(scopes,
				      full ?: ksym_entry_string(unit, entry, KSYM_ATTR_NAME));
}

static uint32_t add_origin_name(struct ksym_scopes *scopes, uint64_t origin)
{
	const struct ksym_entries *unit;
	struct ksym_entry entry;

	for (int i = 1; i < ORIGIN_LIMIT && (unit = read_origin(scopes, origin, &entry)); i++) {
		if (!ksym_entry_has(&entry, KSYM_ATTR_ORIGIN))
			return add_name(scopes, unit, &entry);
		if (!ksym_entry_reference(unit, &entry, KSYM_ATTR_ORIGIN, &origin))
			break;
	}
	return 0;
}

static uint32_t function_name(struct ksym_scopes *scopes, const struct ksym_entry *entry)
{
	uint64_t origin;

	if (!ksym_entry_has(entry, KSYM_ATTR_ORIGIN))
		return add_name(scopes, &scopes->unit, entry);
	if (!ksym_entry_reference(&scopes->unit, entry, KSYM_ATTR_ORIGIN, &origin))
		return 0;

	struct ksym_origin_name *known =
		&scopes->origins[ksym_hash_word(0, origin) % KSYM_COUNT(scopes->origins)];

	if (known->origin != origin)
		*known = (struct ksym_origin_name){ origin, add_origin_name(scopes, origin) };
	return known->name;
}

/* Where a walk is: inside which scope, and below how many frames and entries. */
struct level {
	uint32_t scope;
	unsigned int frames, depth;
};

/* Moves `level` into the function. False if it holds no code. */
static bool add_function(struct ksym_scopes *scopes, const struct ksym_entry *entry,
			 struct level *level)
{
	const size_t known = scopes->extents.count, number = scopes->list.count + 1;
	const bool inlined = entry->kind == KSYM_ENTRY_INLINED;

	ksym_entry_ranges(&scopes->unit, entry, number, &scopes->extents);

	/* An inlined copy may have no code but in its children. */
	if (scopes->extents.count == known && !(inlined && level->scope))
		return false;

	struct ksym_scope scope = { .name = function_name(scopes, entry) };

	if (inlined) {
		scope.parent = level->scope;
		scope.call_file =
			(uint32_t)ksym_entry_number(entry, KSYM_ATTR_CALL_FILE, UINT32_MAX);
		scope.call_line = (uint32_t)ksym_entry_number(entry, KSYM_ATTR_CALL_LINE, 0);
	}
	level->scope = (uint32_t)number;
	level->frames = inlined ? level->frames + 1 : 1;
	return ksym_push(&scopes->list, scope) || ksym_entries_fail_memory(&scopes->unit);
}

static void walk_children(struct ksym_scopes *scopes, struct level level)
{
	const unsigned int functions = KSYM_ENTRY_FUNCTION | KSYM_ENTRY_INLINED;
	const unsigned int kinds =
		functions | KSYM_ENTRY_BLOCK | (scopes->is_rust ? KSYM_ENTRY_STRUCT : 0);
	struct ksym_entry entry;

	level.depth++;
	while (ksym_entries_next(&scopes->unit, kinds, &entry)) {
		struct level inner = level;

		if (entry.kind & functions && !add_function(scopes, &entry, &inner))
			ksym_entries_skip_children(&scopes->unit, &entry);
		else if (inner.depth >= DEPTH_LIMIT || inner.frames > KSYM_FRAME_LIMIT)
			ksym_entries_fail(&scopes->unit);
		else if (entry.has_children)
			walk_children(scopes, inner);
	}
}

int ksym_scopes_read(struct ksym_scopes *scopes, uint64_t unit, struct ksym_error *err)
{
	const struct ksym_entry *root = &scopes->unit.root;

	if (ksym_entries_open(&scopes->unit, scopes->debug, unit, true, err))
		return (int)err->status;
	memset(scopes->origins, 0, sizeof(scopes->origins));
	scopes->list.count = scopes->extents.count = scopes->strings.count = 0;
	scopes->out_of_memory = !ksym_push(&scopes->strings, '\0');
	scopes->compiled_in = ksym_entry_string(&scopes->unit, root, KSYM_ATTR_COMP_DIR) ?: "";
	scopes->program = ksym_entry_number(root, KSYM_ATTR_STMT_LIST, 0);
	scopes->has_program = ksym_entry_has(root, KSYM_ATTR_STMT_LIST);
	scopes->is_rust = ksym_entry_number(root, KSYM_ATTR_LANGUAGE, 0) == DW_LANG_Rust;
	if (root->has_children)
		walk_children(scopes, (struct level){ 0 });
	return ksym_entries_finish(&scopes->unit, err);
}

int ksym_scopes_unit_ranges(struct ksym_scopes *scopes, uint64_t unit, size_t owner,
			    struct ksym_extents *extents, struct ksym_error *err)
{
	if (ksym_entries_open(&scopes->unit, scopes->debug, unit, false, err))
		return (int)err->status;
	ksym_entry_ranges(&scopes->unit, &scopes->unit.root, owner, extents);
	return ksym_entries_finish(&scopes->unit, err);
}

void ksym_scopes_release(struct ksym_scopes *scopes)
{
	ksym_entries_release(&scopes->unit);
	ksym_entries_release(&scopes->other);
	free(scopes->unit_starts.items);
	free(scopes->list.items);
	free(scopes->extents.items);
	free(scopes->strings.items);
}
