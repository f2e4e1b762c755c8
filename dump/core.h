/* What a kernel's memory tells of its core. Errors are phrases that can follow the dump's path. */
#pragma once

#include "dump/walk.h"

#define KSYM_VMLINUX_ADVICE "install the kernel's debug package, or name its vmlinux with --vmlinux"

/*
 * The release, the version, the architecture and from Linux 5.14 the build-id. Fails if the memory
 * is plainly not that which VMCOREINFO describes.
 */
int ksym_dump_identity(struct ksym_memory *memory, struct ksym_identity *identity,
		       struct ksym_error *err);

/* Its kallsyms, whose values count from `*origin`. KSYM_ENOENT before Linux 6.0. */
int ksym_dump_kallsyms(struct ksym_memory *memory, struct ksym_table **table, uint64_t *origin,
		       struct ksym_error *err);

/* Its BTF, which the walk's symbols locate. KSYM_ENOENT if it has none. */
int ksym_dump_btf(const struct ksym_walk *walk, struct ksym_blob *btf, struct ksym_error *err);

/* Several times the largest that a kernel has. */
#define KSYM_DUMP_BTF_LIMIT (32 * KSYM_MIB)
