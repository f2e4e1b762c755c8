/* The types of a kernel's objects. Any number of threads may call these. */
#pragma once

#include "kernel/kernel.h"
#include "types/types.h"

/* An object's types in one format. They never change, and last as long as the kernel. */
struct ksym_object_types {
	struct ksym_types *types; /* NULL if it has none; the attempts say why */
	struct ksym_attempts attempts;
	const char *path; /* to put before an error of types/types.h */
	const char *doubt; /* a KSYM_DOUBT_ phrase if they may be another build's, or NULL */
};

/* Its BTF, which is sought at the first call. */
const struct ksym_object_types *ksym_object_btf(struct ksym_object *object);

/* That, or where there is none those of its DWARF. */
const struct ksym_object_types *ksym_object_types(struct ksym_object *object);
