/* What the files of dwarf/ share: one unit, its digest, and all units. */
#pragma once

#include "base/text.h"
#include "dwarf/entries.h"
#include "dwarf/lines.h"

struct ksym_source_file {
	const char *directory, *name;
};

KSYM_NAMED_VECTOR(ksym_source_files, struct ksym_source_file);

/* paths.c: the folders of one compilation. */
struct ksym_tree {
	const char *compiled_in; /* as it was recorded */
	char output[PATH_MAX]; /* the same, tidied */
	char source[PATH_MAX]; /* the top of the kernel tree; "" if paths are relative to it */
};

/* No record names the top of the tree, but the paths of a unit's headers show it. */
void ksym_tree_find(struct ksym_tree *tree, const char *compiled_in,
		    const struct ksym_source_files *files);

/* The path of a file, within `buffer`. One that is outside the tree stays whole. */
const char *ksym_tree_path(const struct ksym_tree *tree, struct ksym_source_file file,
			   char buffer[static PATH_MAX]);

/* The file of code that has no position. */
#define KSYM_NO_POSITION UINT32_MAX

/* It holds from `at` up to the next. */
struct ksym_program_row {
	uint32_t at;
	uint32_t file;
	uint32_t line;
};

KSYM_NAMED_VECTOR(ksym_program_rows, struct ksym_program_row);

/*
 * Starts zeroed, and keeps its memory from one run to the next. libdw can run a line program too,
 * but it allocates and sorts every row, which costs more than all the rest of a lookup.
 */
struct ksym_program {
	struct ksym_source_files files; /* by the numbers that rows and inlined calls use */
	struct ksym_program_rows rows; /* by address; the last has no position */

	size_t size; /* in .debug_line; also set by a run that fails */

	/* If the caller sets the line, a run also gives the rows that mark a statement on it. */
	uint32_t statement_line;
	struct ksym_program_rows statements;

	KSYM_VECTOR(const char *) directories;
	struct ksym_program_rows unsorted;
	struct ksym_extents sequences; /* each is owned by its first row in `unsorted` */
};

int ksym_program_run(struct ksym_program *program, struct ksym_debug *debug, uint64_t offset,
		     struct ksym_error *err);

/* Fills only `files`. */
int ksym_program_read_files(struct ksym_program *program, struct ksym_debug *debug, uint64_t offset,
			    struct ksym_error *err);
void ksym_program_release(struct ksym_program *program);

/* A function with code of its own, or one inlined copy. They are numbered from 1. */
struct ksym_scope {
	uint32_t name; /* an offset into the strings; 0 if it is not known */
	uint32_t parent; /* 0 unless it is inlined; a parent comes before its children */
	uint32_t call_file, call_line; /* the file is a number of the program's, until digested */
};

/* Starts zeroed but for `debug`. Each read replaces the last one's results, strings included. */
struct ksym_scopes {
	struct ksym_debug *debug;
	const char *compiled_in;
	uint64_t program; /* the offset of its line program */
	bool has_program, is_rust;
	KSYM_VECTOR(struct ksym_scope) list;
	struct ksym_extents extents;
	KSYM_VECTOR(char) strings;
	bool out_of_memory; /* a string was not added */

	struct ksym_entries unit, other; /* the second is one that the first refers to */
	KSYM_VECTOR(uint64_t) unit_starts; /* of all units, as far as references have led */
	uint64_t listed_end;

	/* By a hash of the origin. The copies of an inlined function share one string. */
	struct ksym_origin_name {
		uint64_t origin;
		uint32_t name;
	} origins[1024];
};

int ksym_scopes_read(struct ksym_scopes *scopes, uint64_t unit, struct ksym_error *err);

/* Adds only the code that the unit as a whole covers, under the number `owner`. */
int ksym_scopes_unit_ranges(struct ksym_scopes *scopes, uint64_t unit, size_t owner,
			    struct ksym_extents *extents, struct ksym_error *err);

/* Returns its offset; 0 for NULL, or for an empty one. */
uint32_t ksym_scopes_add_string(struct ksym_scopes *scopes, const char *text);
void ksym_scopes_release(struct ksym_scopes *scopes);

/*
 * A digest is all that lookups need of one unit's DWARF: its lines and scopes, merged into one
 * sorted list. It holds no pointers, so memory and the cache share one layout. Names and files are
 * offsets into its strings, where 0 means none.
 */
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

struct ksym_unit {
	struct ksym_unit_header header;
	const struct ksym_unit_row *rows;
	const struct ksym_scope *scopes;
	const char *strings; /* NULL until it is opened */
};

/* Starts zeroed but for `scopes.debug`, and keeps its memory from one unit to the next. */
struct ksym_digester {
	struct ksym_scopes scopes;
	struct ksym_program program;
	struct ksym_tree tree;

	KSYM_VECTOR(struct ksym_unit_row) rows;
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

static inline const struct ksym_scope *ksym_unit_scope(const struct ksym_unit *unit,
						       uint32_t number)
{
	return number - 1 < unit->header.scope_count ? &unit->scopes[number - 1] : NULL;
}

struct ksym_unit_slot {
	uint64_t offset; /* in .debug_info */
	struct ksym_blob digest;
	struct ksym_unit *unit; /* once digested; positions point at it, while slots may move */
	bool damaged, was_wanted;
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

/* One line program of .debug_line. */
struct ksym_listed_program {
	uint64_t offset;
	size_t first_name, end_name;
	bool was_run, has_code;
	uint32_t at; /* an address of its code, which leads to its unit */
};

/* Which programs list which files. Reading their headers spares reading every unit. */
struct ksym_program_list {
	bool is_read;
	KSYM_VECTOR(struct ksym_listed_program) programs;
	KSYM_VECTOR(uint32_t) names; /* the hash of each file's name, without its folders */
	struct ksym_program scratch;
};

#define KSYM_DIGESTERS 16

struct ksym_line_table {
	struct ksym_debug debug;
	struct ksym_digester digester;
	struct ksym_digester *more_digesters[KSYM_DIGESTERS - 1]; /* for the other threads */
	KSYM_VECTOR(struct ksym_unit_slot) slots;
	struct ksym_extents extents; /* owned by slots */
	KSYM_VECTOR(uint32_t) wanted; /* the slots to digest together next */
	atomic_size_t digested;
	size_t searches;
	bool has_aranges, is_scanned, sorted, completed;
	struct ksym_error damage; /* of some unit, if any is damaged */

	struct ksym_cache *cache;
	struct ksym_cache_key key;
	struct ksym_line_index index;
	bool indexed; /* false once it proves damaged; it stays, as earlier answers point into it */
	struct ksym_program_list list;
};

/* KSYM_ENOENT, with no message, if no unit covers the address. */
int ksym_units_find(struct ksym_line_table *table, uint32_t at, const struct ksym_unit **unit,
		    struct ksym_error *err);

/* The same without reading any DWARF; NULL if that would be needed. */
const struct ksym_unit *ksym_units_peek(struct ksym_line_table *table, uint32_t at);

/* Digests every unit that has code, even after a damaged one, and caches them as an index. */
int ksym_units_complete(struct ksym_line_table *table, struct ksym_error *err);

/* NULL if the index is damaged. */
const struct ksym_unit *ksym_line_index_unit(struct ksym_line_index *index, uint32_t number);

static inline struct ksym_code_start ksym_code_start_at(const struct ksym_debug *debug, uint32_t at)
{
	const uint64_t address = debug->origin + at;
	const struct ksym_code_section *code =
		ksym_last_up_to(debug->code.items, debug->code.count, base, address);

	return (struct ksym_code_start){ code ? code->name : NULL,
					 address - (code ? code->base : 0) };
}

/* The function whose own code holds a scope; 0 for none. */
static inline uint32_t ksym_outermost_scope(const struct ksym_unit *unit, uint32_t number)
{
	const struct ksym_scope *scope = ksym_unit_scope(unit, number);

	if (!scope)
		return 0;
	while (scope->parent && scope->parent < number) {
		number = scope->parent;
		scope = &unit->scopes[number - 1];
	}
	return number;
}
