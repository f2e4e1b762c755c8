/*
 * The units of a line table. A digest is all that lookups need of one unit's DWARF: its lines and
 * scopes, merged into one sorted list. It holds no pointers, so memory and the cache share a
 * layout.
 */
#pragma once

#include "dwarf/lines.h"
#include "dwarf/parse.h"

/* Names and files are offsets into the unit's strings, where 0 means none. */
struct ksym_unit_header {
	uint32_t row_count, scope_count, string_size;
	uint32_t source_dir, output_dir;
};

/* It holds from `at` up to the next. */
struct ksym_unit_row {
	uint32_t at;
	uint32_t file, line;
	uint32_t scope; /* the innermost; they are numbered from 1 */
};

struct ksym_unit_scope {
	uint32_t name;
	uint32_t parent;
	uint32_t call_file, call_line;
};

struct ksym_unit {
	struct ksym_unit_header header;
	const struct ksym_unit_row *rows;
	const struct ksym_unit_scope *scopes;
	const char *strings; /* NULL until it is opened */
};

/* Starts zeroed but for `scopes.debug`, and keeps its memory from one unit to the next. */
struct ksym_digester {
	struct ksym_scopes scopes;
	struct ksym_program program;
	struct ksym_tree tree;
	bool out_of_memory;

	KSYM_VECTOR(struct ksym_unit_row) rows;
	KSYM_VECTOR(struct ksym_unit_scope) scope_list;
	KSYM_VECTOR(char) strings;
	KSYM_VECTOR(uint32_t) file_strings;
	struct ksym_extents open;
};

/* The digest of the unit at this offset of .debug_info. Its size is a multiple of 4. */
int ksym_unit_digest(struct ksym_digester *digester, uint64_t offset, struct ksym_blob *digest,
		     struct ksym_error *err);
void ksym_digester_release(struct ksym_digester *digester);

/* Borrows `digest`, which is aligned to 4 bytes. False if it is damaged. */
bool ksym_unit_open(struct ksym_unit *unit, struct ksym_bytes digest);

/* These give NULL for none, and for a number that is out of bounds. */
static inline const char *ksym_unit_string(const struct ksym_unit *unit, uint32_t offset)
{
	return offset && offset < unit->header.string_size ? unit->strings + offset : NULL;
}

static inline const struct ksym_unit_scope *ksym_unit_scope(const struct ksym_unit *unit,
							    uint32_t number)
{
	return number - 1 < unit->header.scope_count ? &unit->scopes[number - 1] : NULL;
}

struct ksym_unit_slot {
	uint64_t offset; /* in .debug_info */
	struct ksym_blob digest;
	struct ksym_unit unit;
	bool damaged;
};

#define KSYM_LINE_INDEX_KIND "lines-4"

/* The digests of all a file's units, as the cache keeps them after the two counts. */
struct ksym_line_index {
	struct ksym_blob storage;
	const struct ksym_extent *extents;
	const uint32_t *bounds; /* where each digest starts, and where the last one ends */
	uint32_t extent_count, unit_count;
	struct ksym_bytes digests;
	struct ksym_unit *units;
};

struct ksym_line_table {
	struct ksym_debug debug;
	struct ksym_digester digester;
	KSYM_VECTOR(struct ksym_unit_slot) slots;
	struct ksym_extents extents; /* owned by slots */
	size_t digested, searches;
	bool has_aranges, is_scanned, sorted, completed;
	struct ksym_error damage; /* of some unit, if any is damaged */

	struct ksym_cache *cache;
	struct ksym_cache_key key;
	struct ksym_line_index index;
	bool indexed; /* false once it proves damaged; it stays, as earlier answers point into it */
};

/* KSYM_ENOENT, with no message, if no unit covers the address. */
int ksym_units_find(struct ksym_line_table *table, uint32_t at, const struct ksym_unit **unit,
		    struct ksym_error *err);

/* Digests every unit that has code, even after a damaged one, and caches them as an index. */
int ksym_units_complete(struct ksym_line_table *table, struct ksym_error *err);

/* NULL if the index is damaged. */
const struct ksym_unit *ksym_line_index_unit(struct ksym_line_index *index, uint32_t number);
