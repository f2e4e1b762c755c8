/* The structs that pass between a module and the functions that it imports, and how they changed.
 */
#pragma once

#include "diff/record.h"
#include "diff/side.h"

/* A member that came, went, moved or has another type. */
struct ksym_member_change {
	const char *name;
	char *types[KSYM_SIDES]; /* NULL on a side that lacks it */
	uint64_t bit_offsets[KSYM_SIDES];
	uint32_t bit_sizes[KSYM_SIDES]; /* 0 unless it is a bit field */
	bool is_retyped;
};

struct ksym_layout_change {
	char *name; /* such as "struct page", or a typedef's */
	uint64_t sizes[KSYM_SIDES];
	KSYM_VECTOR(struct ksym_member_change) members;
	struct ksym_names symbols; /* the imports that pass it, by their old names */
};

KSYM_NAMED_VECTOR(ksym_layout_changes, struct ksym_layout_change);

/* Adds the structs that one function takes or returns on both sides, changed or not. */
int ksym_layouts_add(struct ksym_layout_changes *layouts, const struct ksym_side sides[KSYM_SIDES],
		     const struct ksym_side_export *old, const struct ksym_side_export *new,
		     struct ksym_error *err);

/* Drops those that did not change, and sorts the rest by name. */
void ksym_layouts_finish(struct ksym_layout_changes *layouts);
void ksym_layouts_release(struct ksym_layout_changes *layouts);
