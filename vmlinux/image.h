/* A boot image, or a stripped vmlinux: a kernel whose only symbols are its embedded kallsyms. */
#pragma once

#include "elf/file.h"

struct ksym_image {
	struct ksym_identity identity;
	struct ksym_elf *elf; /* the stripped file that it is or holds, or NULL */
	struct ksym_blob memory; /* without that: a copy of the kernel's memory */
	struct ksym_bytes kernel; /* the bytes of either */

	bool sought_origin, has_origin;
	uint64_t origin; /* the link address of `memory` */
	bool values_are_positions; /* since the origin is not known */
};

/* Unpacks `file`, which it takes over even on failure. KSYM_EKIND if that is no kernel. */
int ksym_image_open(struct ksym_blob file, struct ksym_image **out, struct ksym_error *err);
void ksym_image_free(struct ksym_image *image);
KSYM_DEFINE_FREEP(ksym_image);

/* Recovers the embedded table; the caller owns it. */
int ksym_image_table(struct ksym_image *image, struct ksym_table **out, struct ksym_error *err);

/* The kernel's bytes from a value of that table onwards; none if it is outside the image. */
struct ksym_bytes ksym_image_bytes_at(struct ksym_image *image, uint64_t value);

/*
 * Applies the kernel's own relocations to `part`, which is writable and linked at `address`.
 * A symbol that it cannot look up is taken to be at `text`: kallsyms refers only to _text.
 */
void ksym_linkage_relocate(struct ksym_bytes kernel, struct ksym_arch arch, struct ksym_bytes part,
			   uint64_t address, uint64_t text);
