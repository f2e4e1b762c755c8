/* What an object's debug information can tell beyond ksym_lines(). */
#pragma once

#include "code/lines.h"
#include "lib/kernel.h"

/*
 * Calls `each` for every place in the object where the function `name` was inlined. This reads
 * all of its debug information, or the cached index. KSYM_RESOLVED means that it could look.
 */
enum ksym_reason ksym_inlined_calls(struct ksym_kernel *kernel, struct ksym_object *object,
				    const char *name, ksym_inlined_fn *each, void *context);

/* The folder that an answer's code was compiled from, on the build machine; NULL if not known. */
const char *ksym_build_tree(struct ksym_kernel *kernel, const struct ksym_answer *answer);
