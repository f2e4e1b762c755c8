/* The changes between two kernels, as a table or as JSON. Each gives false if memory ran out. */
#pragma once

#include "diff/diff.h"

bool diff_print_exports(const struct ksym_diff *diff, bool json);
bool diff_print_sizes(const struct ksym_diff *diff, bool json);

/* For importers: every struct that changed, or as a JSON field those that one export passes. */
void diff_print_layouts(const struct ksym_diff *diff);
void diff_print_layouts_json(const struct ksym_diff *diff, const char *symbol);

static inline char diff_sign(size_t side)
{
	return side == KSYM_OLD ? '-' : '+';
}
