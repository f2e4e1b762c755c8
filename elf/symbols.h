/* An ELF file's symbols as a table: a vmlinux's at link addresses, a module's by section. */
#pragma once

#include "elf/file.h"

/* A place that will be asked about: `offset` bytes past each symbol `name`, or past address 0. */
struct ksym_focus {
	const char *name;
	uint64_t offset;
};

/* KSYM_ENOENT if the file is stripped. */
int ksym_elf_table(const struct ksym_elf *elf, struct ksym_table **out, struct ksym_error *err);

/*
 * A table of a vmlinux that is right only at these places, and takes a tenth of the time. NULL
 * if that cannot be had.
 */
struct ksym_table *ksym_elf_table_near(const struct ksym_elf *elf, const struct ksym_focus *places,
				       size_t count);
