/* Built-in modules, as commands show them. */
#pragma once

#include "lib/builtin.h"

/* Adds "builtin":[NAME,...] to the JSON object that is open, if the answer is in any. */
void json_builtin(struct ksym_kernel *kernel, const struct ksym_answer *answer);
