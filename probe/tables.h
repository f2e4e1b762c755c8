/* The arrays in which a kernel or a module lists places in its own code. */
#pragma once

#include "files/file.h"
#include "symtab/map.h"

enum ksym_code_table {
	KSYM_CALL_SITES, /* ftrace's */
	KSYM_KPROBE_BLACKLIST,
	KSYM_JUMP_LABELS,
	KSYM_STATIC_CALLS,
	KSYM_ALTERNATIVES, /* of the core; among its places are many that mean nothing */
	KSYM_CODE_TABLES,
};

/* In the terms of the file's symbols. */
struct ksym_code_point {
	uint32_t section;
	uint64_t value;
};

KSYM_NAMED_VECTOR(ksym_code_points, struct ksym_code_point);

/*
 * Of an open file that has its `table`. KSYM_ENOENT if it is not known where the array is, and
 * KSYM_EDAMAGED if it cannot be read. A module that has no such array gives no places.
 */
int ksym_code_table_read(struct ksym_file *file, enum ksym_code_table which,
			 struct ksym_code_points *places);

/* The file's bytes from a place onwards. */
struct ksym_bytes ksym_bytes_at_point(struct ksym_file *file, struct ksym_code_point place);

/* From one symbol to another; empty if either is missing. */
struct ksym_region ksym_region_between(struct ksym_table *table, const char *start,
				       const char *end);

static inline bool ksym_region_has(struct ksym_region region, uint64_t value)
{
	return value >= region.start && value < region.end;
}
