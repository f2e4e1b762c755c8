/* Taking off the wrappers that boot loaders want, and finding where the kernel was linked. */
#pragma once

#include "symtab/table.h"

/* Far above any kernel that boots. */
#define KSYM_IMAGE_LIMIT (1024 * KSYM_MIB)

/*
 * Replaces `file` with the kernel inside it, an ELF file or a copy of its memory, and sets `arch`
 * if a header tells it. A file in no known wrapper is left as it is.
 */
int ksym_image_unpack(struct ksym_blob *file, struct ksym_arch *arch, struct ksym_error *err);

/* The kernel from its first "Linux version" banner on; empty if there is none. */
struct ksym_bytes ksym_image_banner(struct ksym_bytes kernel);

struct ksym_fit_node {
	bool is_kernel;
	uint64_t offset, size; /* which may lie past the end of a cut file */
};

/* The kernel of a FIT image. There must be just one. */
int ksym_fit_find_kernel(struct ksym_bytes file, struct ksym_fit_node *out, struct ksym_error *err);

/* The link address of the first byte of `kernel`; false if nothing in it tells. */
bool ksym_linkage_origin(struct ksym_bytes kernel, struct ksym_arch arch, uint64_t *origin);
