/* Whether the architecture's part of the loader can apply a module's relocations. */
#include "explain/loader/check.h"

/* A live patch applies these itself. */
#define SHF_RELA_LIVEPATCH 0x00100000

struct target {
	struct ksym_elf_section section;
	struct ksym_bytes bytes;
	bool *is_written; /* for each of those: whether an earlier relocation has filled it */
};

static const struct ksym_loader_reloc *find_type(const struct module_check *check, uint32_t type)
{
	for (size_t i = 0; i < check->arch->reloc_count; i++) {
		const struct ksym_loader_reloc *known = &check->arch->relocs[i];

		if (type >= known->type && type <= (known->last ?: known->type))
			return known->since && kernel_before(check, known->since) ? NULL : known;
	}
	return NULL;
}

/* An import may be a small number, and so may the address of a per-cpu variable. */
static bool is_address(const struct module_check *check, const struct ksym_elf_symbol *symbol)
{
	struct ksym_elf_section home;

	return ksym_elf_section_at(check->elf, symbol->section, &home) &&
	       home.header.sh_flags & SHF_ALLOC && strcmp(home.name, ".data..percpu") != 0;
}

/* What is wrong with it, or NULL. */
static const char *apply(const struct module_check *check, const struct ksym_elf_symtab *symtab,
			 struct target *target, const struct ksym_elf_reloc *reloc)
{
	const struct ksym_loader_reloc *type = find_type(check, reloc->type);
	struct ksym_elf_symbol symbol;

	if (!type)
		return "is of a type that the loader does not know, as when code is compiled with -fPIC";
	if (!ksym_elf_symbol_at(symtab, reloc->symbol, &symbol))
		return "is against a symbol that does not exist";
	if (type->overflows && is_address(check, &symbol))
		return "is too narrow for an address, as when code is compiled for another code model";
	if (reloc->offset > target->bytes.size ||
	    type->zeroed_size > target->bytes.size - reloc->offset)
		return "is outside its section";
	for (size_t at = (size_t)reloc->offset; at < reloc->offset + type->zeroed_size; at++) {
		if (target->bytes.data[at] || target->is_written[at])
			return "has a target that is not zero";
		target->is_written[at] = true;
	}
	return NULL;
}

/* These report the first flaw of a table, and return whether there is one. */
static bool check_entries(struct module_check *check, const struct ksym_elf_symtab *symtab,
			  const struct ksym_elf_relocs *relocs, struct target *target)
{
	struct ksym_elf_reloc reloc;

	for (size_t i = 0; ksym_elf_reloc_at(relocs, i, &reloc); i++) {
		const char *flaw = apply(check, symtab, target, &reloc);

		if (!flaw)
			continue;
		refuse(check, "at %s+" HEX ", of type %" PRIu32 ", %s", target->section.name,
		       reloc.offset, reloc.type, flaw);
		fact_string(check->why, "section", target->section.name);
		fact_number(check->why, "offset", reloc.offset);
		fact_number(check->why, "type", reloc.type);
		return true;
	}
	return false;
}

/* `is_written` is for the whole file, since several tables may have one target. */
static bool check_table(struct module_check *check, const struct ksym_elf_symtab *symtab,
			const struct ksym_elf_section *table, bool *is_written)
{
	struct ksym_elf_relocs relocs;
	struct target target;

	if (table->header.sh_flags & SHF_RELA_LIVEPATCH ||
	    !ksym_elf_section_at(check->elf, table->header.sh_info, &target.section) ||
	    !(target.section.header.sh_flags & SHF_ALLOC) ||
	    !ksym_elf_relocs_in(check->elf, table, &relocs))
		return false;
	if (table->header.sh_type != check->arch->reloc_table) {
		refuse(check, "%s is a table %s addends, which this loader cannot read",
		       table->name, relocs.has_addends ? "with" : "without");
		fact_string(check->why, "section", target.section.name);
		return true;
	}

	const struct ksym_bytes file = check->elf->storage.bytes;
	const GElf_Shdr *header = &target.section.header;

	target.bytes = ksym_bytes_slice(file, header->sh_offset,
					header->sh_type == SHT_NOBITS ? 0 : header->sh_size);
	target.is_written = is_written + (target.bytes.size ? header->sh_offset : 0);
	return check_entries(check, symtab, &relocs, &target);
}

void check_relocations(struct module_check *check)
{
	struct ksym_elf_section table;
	struct ksym_elf_symtab symtab;

	if (!check->arch->relocs || !ksym_elf_symtab(check->elf, &symtab)) {
		skip(check, "its relocations");
		return;
	}
	if (!check->arch->branches_always_reach)
		skip(check, "whether its branches reach their targets");

	KSYM_FREED bool *is_written = calloc(check->elf->storage.bytes.size, sizeof(bool));

	if (!explain_allocated(check->why, is_written))
		return;
	for (size_t i = 1; ksym_elf_section_at(check->elf, i, &table); i++)
		if (check_table(check, &symtab, &table, is_written))
			explain_rebuild(check);
}
