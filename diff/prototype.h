/* Whether two builds declare a thing alike. */
#pragma once

#include "types/types.h"

/*
 * How C declares `name`, as a string to free, and a digest that differs if the type does. The
 * digest leaves out the names of parameters, and how a compiler spells "unsigned long".
 */
int ksym_declaration(struct ksym_type type, const char *name, char **text, uint64_t *digest,
		     struct ksym_error *err);
