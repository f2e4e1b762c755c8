/* Source positions in one ELF file: from its DWARF, a unit at a time, or from a cached index. */
#pragma once

#include "base/cache.h"
#include "elf/file.h"
#include "root/path.h"

struct ksym_line_table;

/* One level of a position, valid as long as the table. */
struct ksym_position {
	const char *function; /* NULL if it is not known */
	const char *file; /* relative to the kernel tree, where it is in one */
	uint32_t line; /* 0 if the compiler gave the code to no line */

	const struct ksym_unit *unit;
	uint32_t scope;
	uint32_t since; /* how many bytes before the address this position began */
};

/* Where code was compiled, on the build machine. Either is NULL if it is not known. */
struct ksym_build_dirs {
	const char *source; /* the top of the kernel tree, which may be relative to `output` */
	const char *output; /* where the compiler ran */
};

struct ksym_code_start {
	const char *section; /* of a module; NULL in a linked file */
	uint64_t offset; /* into that section, or else the link address */
};

/* A place where a function was inlined. */
struct ksym_inlined_call {
	const char *holder; /* the function that ended up with the code; NULL if it is not known */
	const char *file;
	uint32_t line;
	bool is_rust; /* so the name that was asked for may be only the end of its path */

	/* Its first instruction in each part of the holder that it reaches: hot and cold. */
	struct ksym_code_start starts[2];
	size_t start_count;
};

/* Returns false to stop. */
typedef bool ksym_inlined_fn(void *context, const struct ksym_inlined_call *call);

/*
 * Borrows `elf`, `cache` and `path`. Strings in results live as long as the table. Errors here
 * and below do not name the file.
 */
int ksym_line_table_open(const struct ksym_elf *elf, struct ksym_cache *cache,
			 const struct ksym_path *path, struct ksym_line_table **out,
			 struct ksym_error *err);
void ksym_line_table_free(struct ksym_line_table *table);
KSYM_DEFINE_FREEP(ksym_line_table);

struct ksym_code_place {
	const char *section; /* of a module; NULL in a linked file */
	uint64_t offset; /* into that section, or else the link address */
	uint64_t symbol_start, symbol_size; /* of its symbol, counted in the same way */
};

/* The innermost position there. KSYM_ENOENT, with no message, if there is none. */
int ksym_line_table_find(struct ksym_line_table *table, const struct ksym_code_place *place,
			 struct ksym_position *position, struct ksym_error *err);

/* Reads their units on all cores, unless there is an index. Adding `bias` gives link addresses. */
void ksym_line_table_read_ahead(struct ksym_line_table *table, const uint64_t *addresses,
				size_t count, uint64_t bias);

/* Makes finding these next faster. There are at most KSYM_PREFETCH_LIMIT. */
void ksym_line_table_expect(struct ksym_line_table *table, const uint64_t *addresses, size_t count,
			    uint64_t bias);

/* Moves to the call through which the function was inlined; false if it was not. */
bool ksym_position_outward(struct ksym_position *position);

struct ksym_build_dirs ksym_position_dirs(const struct ksym_position *position);

int ksym_line_table_inlined(struct ksym_line_table *table, const char *name, ksym_inlined_fn *each,
			    void *context, struct ksym_error *err);

/* The same in only the unit that a position is in. */
void ksym_line_table_inlined_near(struct ksym_line_table *table,
				  const struct ksym_position *position, const char *name,
				  ksym_inlined_fn *each, void *context);

/* Some code as the DWARF knows it. */
struct ksym_dwarf_place {
	uint64_t address;
	uint64_t unit; /* its offset in .debug_info */
};

/* KSYM_ENOENT, with no message, if no unit covers it. */
int ksym_line_table_place(struct ksym_line_table *table, struct ksym_code_start code,
			  struct ksym_dwarf_place *place, struct ksym_error *err);
