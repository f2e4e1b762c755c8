/* An ELF file of any class and byte order, through libelf. */
#pragma once

#include <gelf.h>

#include "symtab/table.h"

struct ksym_elf {
	Elf *handle;
	struct ksym_blob storage; /* private and writable, so relocations can be applied in place */
	struct ksym_identity identity; /* the release is filled for modules only */
	bool relocatable; /* a module, not a linked kernel */
	bool has_code; /* a separate debug file keeps only the headers of such sections */
	size_t section_count;
	struct ksym_bytes section_names;
};

struct ksym_elf_section {
	const char *name;
	size_t number;
	GElf_Shdr header;
	Elf_Scn *handle;
};

bool ksym_elf_has_magic(struct ksym_bytes bytes);

/* Takes `storage` over, even on failure. Errors do not name the file. */
int ksym_elf_open(struct ksym_blob storage, struct ksym_elf **out, struct ksym_error *err);
void ksym_elf_free(struct ksym_elf *elf);
KSYM_DEFINE_FREEP(ksym_elf);

/* False if there is no such section. */
bool ksym_elf_section_at(const struct ksym_elf *elf, size_t number,
			 struct ksym_elf_section *section);
bool ksym_elf_section_named(const struct ksym_elf *elf, const char *name,
			    struct ksym_elf_section *section);

/* Whether it has this section, with the flag without which the module loader overlooks it. */
static inline bool ksym_elf_loads_section(const struct ksym_elf *elf, const char *name)
{
	struct ksym_elf_section section;

	return ksym_elf_section_named(elf, name, &section) && section.header.sh_flags & SHF_ALLOC;
}

/* The bytes as they are in the file: none for .bss, or for code in a separate debug file. */
struct ksym_bytes ksym_elf_section_bytes(const struct ksym_elf *elf,
					 const struct ksym_elf_section *section);
struct ksym_bytes ksym_elf_bytes_named(const struct ksym_elf *elf, const char *name);

/* In a linked file: the bytes from a link address to the end of its section. */
struct ksym_bytes ksym_elf_bytes_at(const struct ksym_elf *elf, uint64_t address);

/* The next value of `key` in a module's .modinfo after `previous`; NULL starts and ends. */
const char *ksym_elf_modinfo(const struct ksym_elf *elf, const char *key, const char *previous);

/* The raw symbol table. */
struct ksym_elf_symtab {
	Elf_Data *entries, *extended_sections;
	struct ksym_bytes names;
	size_t count, first_global;
	bool is_64_bit;
};

struct ksym_elf_symbol {
	const char *name;
	uint64_t value, size;
	uint32_t section; /* 0 if it is undefined, KSYM_ABSOLUTE if it is in no section */
	uint8_t type, binding;
};

/* False if the file is stripped. */
bool ksym_elf_symtab(const struct ksym_elf *elf, struct ksym_elf_symtab *symtab);

/* Read in place: a copy on the stack stalls the loads that follow it. */
typedef GElf_Sym ksym_unaligned_symbol __attribute__((aligned(1)));

/* Inline, since a scan of a vmlinux calls it 200,000 times within a millisecond. */
static inline bool ksym_elf_symbol_at(const struct ksym_elf_symtab *symtab, size_t index,
				      struct ksym_elf_symbol *symbol)
{
	Elf32_Word extended = 0;
	GElf_Sym converted;
	const ksym_unaligned_symbol *raw = &converted;

	if (index >= symtab->count)
		return false;

	/* libelf has converted the entries, and a GElf_Sym is an Elf64_Sym. */
	if (symtab->is_64_bit && !symtab->extended_sections)
		raw = (const ksym_unaligned_symbol *)symtab->entries->d_buf + index;
	else if (!gelf_getsymshndx(symtab->entries, symtab->extended_sections, (int)index,
				   &converted, &extended))
		return false;
	*symbol = (struct ksym_elf_symbol){
		.name = raw->st_name < symtab->names.size ?
				(const char *)symtab->names.data + raw->st_name :
				"",
		.value = raw->st_value,
		.size = raw->st_size,
		.section = raw->st_shndx < SHN_LORESERVE ? raw->st_shndx : KSYM_ABSOLUTE,
		.type = GELF_ST_TYPE(raw->st_info),
		.binding = GELF_ST_BIND(raw->st_info),
	};
	if (raw->st_shndx == SHN_XINDEX)
		symbol->section = extended;
	return true;
}

/* The relocations of one section of a module, REL or RELA, as the file has them. */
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

/* Those that a section holds. False if it is of another type. */
bool ksym_elf_relocs_in(const struct ksym_elf *elf, const struct ksym_elf_section *table,
			struct ksym_elf_relocs *relocs);
bool ksym_elf_reloc_at(const struct ksym_elf_relocs *relocs, size_t index,
		       struct ksym_elf_reloc *reloc);

/* A place that will be asked about: `offset` bytes past each symbol `name`, or past address 0. */
struct ksym_focus {
	const char *name;
	uint64_t offset;
};

/* A vmlinux's symbols at link addresses, a module's by section. KSYM_ENOENT if it is stripped. */
int ksym_elf_table(const struct ksym_elf *elf, struct ksym_table **out, struct ksym_error *err);

/*
 * A table of a vmlinux that is right only at these places, and takes a tenth of the time. NULL
 * if that cannot be had.
 */
struct ksym_table *ksym_elf_table_near(const struct ksym_elf *elf, const struct ksym_focus *places,
				       size_t count);

/* In a core file such as /proc/kcore, too large to map: the segment at an address, if any. */
bool ksym_elf_core_segment(int fd, uint64_t address, GElf_Phdr *segment);
