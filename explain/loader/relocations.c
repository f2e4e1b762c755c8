/* Whether the architecture's part of the loader can apply a module's relocations. */
#include "explain/loader/check.h"

/* A live patch applies these itself. */
#define SHF_RELA_LIVEPATCH 0x00100000

struct target {
	struct ksym_elf_section section;
	uint8_t *bytes; /* a copy, in which each relocation leaves a mark */
	size_t size;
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
	static const uint8_t zeros[sizeof(uint64_t)];
	const struct ksym_loader_reloc *type = find_type(check, reloc->type);
	struct ksym_elf_symbol symbol;

	if (!type)
		return "is of a type that the loader does not know, as when code is compiled with -fPIC";
	if (!ksym_elf_symbol_at(symtab, reloc->symbol, &symbol))
		return "is against a symbol that does not exist";
	if (type->overflows && is_address(check, &symbol))
		return "is too narrow for an address, as when code is compiled for another code model";
	if (reloc->offset > target->size || type->zeroed_size > target->size - reloc->offset)
		return "is outside its section";
	if (memcmp(target->bytes + reloc->offset, zeros, type->zeroed_size) != 0)
		return "has a target that is not zero";
	memset(target->bytes + reloc->offset, UINT8_MAX, type->zeroed_size);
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

static bool check_table(struct module_check *check, const struct ksym_elf_symtab *symtab,
			const struct ksym_elf_section *table)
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

	const struct ksym_bytes bytes = ksym_elf_section_bytes(check->elf, &target.section);
	KSYM_FREED uint8_t *copy = malloc(bytes.size + 1);

	if (!explain_allocated(check->why, copy))
		return false;
	target.bytes = memcpy(copy, bytes.data, bytes.size);
	target.size = bytes.size;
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
	for (size_t i = 1; ksym_elf_section_at(check->elf, i, &table); i++)
		if (check_table(check, &symtab, &table))
			explain_rebuild(check);
}
