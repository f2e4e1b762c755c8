/* The code that the kernel generated, from the lists that /proc/kallsyms shows. */
#pragma once

#include "base/names.h"
#include "dump/walk.h"

struct ksym_dump_code {
	const char *name;
	const char *owner; /* a KSYM_OWNER_ name */
	uint64_t start, size;
};

struct ksym_dump_generated {
	KSYM_VECTOR(struct ksym_dump_code) code; /* sorted */
	struct ksym_names names;
};

/* Adds all that can be read, and leaves the first failure in the walk. */
void ksym_dump_generated(struct ksym_walk *walk, struct ksym_dump_generated *generated);

static inline void ksym_dump_generated_release(struct ksym_dump_generated *generated)
{
	free(generated->code.items);
	ksym_names_release(&generated->names);
}
