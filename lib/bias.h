/* An object's names may come from one source, and its lines or code from another. */
#pragma once

#include "lib/object.h"

/*
 * What is added to a value of the object's table to give the same place in `file`. That is zero,
 * unless the core is named by kallsyms, which has no link addresses. Errors do not name the file.
 */
int ksym_file_bias(const struct ksym_object *object, const struct ksym_file *file, uint64_t *bias,
		   struct ksym_error *err);
