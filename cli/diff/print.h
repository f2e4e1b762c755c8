/* The changes between two kernels, as a table or as JSON. Each gives false if memory ran out. */
#pragma once

#include "diff/diff.h"

bool diff_print_exports(const struct ksym_diff *diff, bool json);
bool diff_print_sizes(const struct ksym_diff *diff, bool json);
