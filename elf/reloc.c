/* The relocations of a module's sections. */
#include "elf/file.h"

#include <limits.h>

bool ksym_elf_relocs_in(const struct ksym_elf *elf, const struct ksym_elf_section *table,
			struct ksym_elf_relocs *relocs)
{
	*relocs = (struct ksym_elf_relocs){ .has_addends = table->header.sh_type == SHT_RELA };
	if (!relocs->has_addends && table->header.sh_type != SHT_REL)
		return false;

	const size_t entry_size = gelf_fsize(
		elf->handle, relocs->has_addends ? ELF_T_RELA : ELF_T_REL, 1, EV_CURRENT);

	relocs->entries = elf_getdata(table->handle, NULL);
	if (relocs->entries && entry_size)
		relocs->count = ksym_min(relocs->entries->d_size / entry_size, INT_MAX);
	return true;
}

bool ksym_elf_relocs_open(const struct ksym_elf *elf, size_t section,
			  struct ksym_elf_relocs *relocs)
{
	struct ksym_elf_section table;

	*relocs = (struct ksym_elf_relocs){ 0 };
	for (size_t number = 1; number < elf->section_count; number++)
		if (ksym_elf_section_at(elf, number, &table) && table.header.sh_info == section &&
		    ksym_elf_relocs_in(elf, &table, relocs))
			break;
	return relocs->count;
}

bool ksym_elf_reloc_at(const struct ksym_elf_relocs *relocs, size_t index,
		       struct ksym_elf_reloc *reloc)
{
	GElf_Rela entry;
	GElf_Rel plain;

	if (index >= relocs->count)
		return false;
	if (!relocs->has_addends && gelf_getrel(relocs->entries, (int)index, &plain))
		entry = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	else if (!relocs->has_addends || !gelf_getrela(relocs->entries, (int)index, &entry))
		return false;
	*reloc = (struct ksym_elf_reloc){ entry.r_offset, entry.r_addend,
					  (uint32_t)GELF_R_TYPE(entry.r_info),
					  (uint32_t)GELF_R_SYM(entry.r_info) };
	return true;
}
