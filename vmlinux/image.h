/* A boot image, or a stripped vmlinux: a kernel whose only symbols are its embedded kallsyms. */
#pragma once

#include "elf/file.h"

struct ksym_image;

/* Unpacks `file`, which it takes over even on failure. KSYM_EKIND if that is no kernel. */
int ksym_image_open(struct ksym_blob file, struct ksym_image **out, struct ksym_error *err);
void ksym_image_free(struct ksym_image *image);
KSYM_OWNABLE(ksym_image);

const struct ksym_identity *ksym_image_identity(const struct ksym_image *image);

/* The stripped ELF file that the image is or holds; NULL if it holds a copy of memory. */
const struct ksym_elf *ksym_image_elf(const struct ksym_image *image);

/* Recovers the embedded table; the caller owns it. */
int ksym_image_table(struct ksym_image *image, struct ksym_table **out, struct ksym_error *err);

/* The kernel's bytes from a value of that table onwards; none if it is outside the image. */
struct ksym_bytes ksym_image_bytes_at(struct ksym_image *image, uint64_t value);
