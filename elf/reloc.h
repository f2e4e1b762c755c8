/* The relocations of a module's sections, REL or RELA, as the file has them. */
#pragma once

#include "elf/file.h"

struct ksym_elf_relocs {
	Elf_Data *entries;
	size_t count;
	bool has_addends; /* if not, each addend is in the bytes to relocate */
};

struct ksym_elf_reloc {
	uint64_t offset; /* into the section */
	int64_t addend;
	uint32_t type;
	uint32_t symbol; /* for ksym_elf_symbol_at() */
};

/* Those that apply to the section with this number. False if there are none. */
bool ksym_elf_relocs_open(const struct ksym_elf *elf, size_t section,
			  struct ksym_elf_relocs *relocs);
bool ksym_elf_reloc_at(const struct ksym_elf_relocs *relocs, size_t index,
		       struct ksym_elf_reloc *reloc);
