/* What lines.c and starts.c share of a line table. */
#pragma once

#include "dwarf/lines.h"
#include "dwarf/units.h"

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

struct ksym_line_table {
	struct ksym_debug debug;
	struct ksym_units units;
	struct ksym_cache *cache;
	struct ksym_cache_key key;
	struct ksym_line_index index;
	bool indexed; /* false once it proves damaged; it stays, as earlier answers point into it */
	bool completed;
	struct ksym_program_list list;
};

/* KSYM_ENOENT, with no message, if no unit covers the address. */
int ksym_line_table_unit(struct ksym_line_table *table, uint32_t at, const struct ksym_unit **unit,
			 struct ksym_error *err);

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
	const struct ksym_unit_scope *scope = ksym_unit_scope(unit, number);

	if (!scope)
		return 0;
	while (scope->parent && scope->parent < number) {
		number = scope->parent;
		scope = &unit->scopes[number - 1];
	}
	return number;
}
