/* Work on many items that do not depend on each other, on all cores. */
#pragma once

#include "base/macros.h"

/*
 * Calls `work` for each index below `count`, the lowest first, and returns when all are done. If
 * no thread can be started, the caller's does it all.
 */
void ksym_in_parallel(size_t count, void (*work)(void *context, size_t index), void *context);

/* How many this thread is allowed to run on. */
size_t ksym_core_count(void);
