/* What the files of dwarf/ share: the sections, one unit of them, its digest, and all units. */
#pragma once

#include "base/names.h"
#include "base/text.h"
#include "dwarf/lines.h"

/*
 * The DWARF sections of an ELF file, unpacked and relocated on demand. Code is addressed by its
 * 32-bit distance from the file's first instruction; a module's sections are laid end to end.
 */
enum ksym_debug_section {
	KSYM_DEBUG_INFO,
	KSYM_DEBUG_ABBREV,
	KSYM_DEBUG_STR,
	KSYM_DEBUG_LINE_STR,
	KSYM_DEBUG_STR_OFFSETS,
	KSYM_DEBUG_ADDR,
	KSYM_DEBUG_RANGES,
	KSYM_DEBUG_RNGLISTS,
	KSYM_DEBUG_LINE,
	KSYM_DEBUG_ARANGES,
	KSYM_DEBUG_SECTIONS,
};

extern const char *const ksym_debug_names[KSYM_DEBUG_SECTIONS];

/* Code, and the number of the unit or scope that it belongs to. */
struct ksym_extent {
	uint32_t start, end;
	uint32_t owner;
};

KSYM_NAMED_VECTOR(ksym_extents, struct ksym_extent);

struct ksym_debug_part {
	bool loaded;
	struct ksym_error failure; /* kept, since unpacking again would take as long */
	struct ksym_bytes bytes;
	struct ksym_blob storage; /* set if it was unpacked or copied */
	uint8_t *writable; /* its place in `storage` or in the mapping, if it has one */
	struct ksym_elf_relocs pending;
};

/* So many bytes at the start of `mapping` are never read as DWARF, and may be overwritten. */
#define KSYM_DEBUG_HEADROOM KSYM_KIB

/* A copy of what a section's header says, so that finding an address reads nothing of the file. */
struct ksym_code_section {
	const char *name;
	uint64_t base, size;
};

struct ksym_debug {
	const struct ksym_elf *elf;
	const struct ksym_path *path;
	struct ksym_blob mapping; /* the file once more, to write to; it may be empty */
	uint64_t origin; /* the address of the first instruction */
	uint64_t *bases; /* in a module, the address given to each section */
	KSYM_VECTOR(struct ksym_code_section) code; /* of a module */
	struct ksym_names code_names;
	struct ksym_debug_part parts[KSYM_DEBUG_SECTIONS];
	KSYM_VECTOR(uint8_t) unit;
	Elf *view;
	KSYM_VECTOR(uint8_t) view_copy; /* its image, unless that is `mapping` */
};

/* `debug` starts zeroed, and borrows `elf` and its `path`. False if memory ran out. */
bool ksym_debug_open(struct ksym_debug *debug, const struct ksym_elf *elf,
		     const struct ksym_path *path);
void ksym_debug_release(struct ksym_debug *debug);

/* Call it before reading any section: see ksym_path_check(). */
int ksym_debug_check(const struct ksym_debug *debug, struct ksym_error *err);

/* Where an offset into a module's section is, or with no section a link address. */
bool ksym_debug_locate(const struct ksym_debug *debug, const char *section, uint64_t offset,
		       uint32_t *at);

/* The same for an address in the DWARF. False for code that the linker discarded. */
static inline bool ksym_debug_code_at(const struct ksym_debug *debug, uint64_t address,
				      uint32_t *at)
{
	*at = (uint32_t)(address - debug->origin);
	return address >= debug->origin && address - debug->origin < UINT32_MAX;
}

/* Adds a range of the DWARF's addresses, unless it holds no code. False if memory ran out. */
bool ksym_extents_add(struct ksym_extents *extents, const struct ksym_debug *debug, uint64_t start,
		      uint64_t end, size_t owner);
void ksym_extents_sort(struct ksym_extents *extents);

/* A whole section; one that is missing has no bytes. */
int ksym_debug_section(struct ksym_debug *debug, enum ksym_debug_section section,
		       struct ksym_bytes *bytes, struct ksym_error *err);

/* Where the unit of .debug_info at `offset` ends. KSYM_ENOENT, with no message, past the last. */
int ksym_debug_unit_end(struct ksym_debug *debug, uint64_t offset, uint64_t *end,
			struct ksym_error *err);

/* That unit, relocated without the rest if that can be done. Valid until the next call. */
int ksym_debug_unit(struct ksym_debug *debug, uint64_t offset, struct ksym_bytes *unit,
		    struct ksym_error *err);

/* Replaces `view`, the ELF file for libdw. `info` is all of .debug_info or some of its units. */
int ksym_debug_make_view(struct ksym_debug *debug, struct ksym_bytes info, struct ksym_error *err);

/* Moves past a table that starts with its length, and returns a cursor confined to it. */
struct ksym_cursor ksym_debug_table(struct ksym_cursor *cursor, size_t *offset_size);

static inline struct ksym_cursor ksym_debug_cursor(const struct ksym_debug *debug,
						   struct ksym_bytes bytes, uint64_t position)
{
	return ksym_cursor_at(bytes, position, debug->elf->identity.arch.big_endian);
}

static inline int ksym_debug_damaged(struct ksym_error *err, enum ksym_debug_section section,
				     uint64_t offset)
{
	return ksym_fail(err, KSYM_EDAMAGED, "is damaged: cannot read %s at offset %#llx",
			 ksym_debug_names[section], (unsigned long long)offset);
}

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

	KSYM_VECTOR(const char *) directories;
	struct ksym_program_rows unsorted;
	struct ksym_extents sequences; /* each is owned by its first row in `unsorted` */
};

int ksym_program_run(struct ksym_program *program, struct ksym_debug *debug, uint64_t offset,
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

	/* libdw is shown one unit at a time, or all if they refer to each other, as after LTO. */
	struct Dwarf *libdw;
	bool sees_all, needs_all;
	uint64_t ranges_read; /* in all units */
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
