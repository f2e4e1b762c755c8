/* What the loader demands of a module as an ELF file, beyond what libelf does. */
#include "explain/loader/check.h"

/* PERCPU_MODULE_RESERVE, which all modules share. */
#define PERCPU_RESERVE (8 * KSYM_KIB)

/* Marks a symbol that a live patch resolves itself. */
#define SHN_LIVEPATCH 0xff20

#define each_section(section, elf)                    \
	for (struct ksym_elf_section section = { 0 }; \
	     ksym_elf_section_at(elf, (section).number + 1, &(section));)

void check_architecture(struct module_check *check)
{
	const struct ksym_arch own = check->elf->identity.arch;
	const struct ksym_arch wanted = ksym_kernel_arch(check->why->kernel);

	if (!ksym_arch_differs(own, wanted))
		return;
	refuse(check, "the module is for %s, and the kernel for %s", ksym_arch_describe(own),
	       ksym_arch_describe(wanted));
	explain_rebuild(check);
	check->is_hopeless = true;
}

static size_t count_named(const struct ksym_elf *elf, const char *name)
{
	size_t count = 0;

	each_section(section, elf)
		count += strcmp(section.name, name) == 0;
	return count;
}

static bool ends_in_nul(const struct ksym_elf *elf, const struct ksym_elf_section *table)
{
	return ksym_bytes_end_with(ksym_elf_section_bytes(elf, table), KSYM_LITERAL("\0"));
}

/* Each of these gives the first flaw that it finds, or NULL. */
static const char *header_flaw(const struct module_check *check)
{
	const struct ksym_elf *elf = check->elf;
	struct ksym_elf_section first, names;
	GElf_Ehdr header;

	if (!gelf_getehdr(elf->handle, &header) || header.e_type != ET_REL)
		return "it is not a relocatable file";
	if (header.e_shentsize != gelf_fsize(elf->handle, ELF_T_SHDR, 1, EV_CURRENT))
		return "its section headers have the wrong size";
	if (!header.e_shnum)
		return "it has more sections than the loader can count";
	if (ksym_elf_section_at(elf, 0, &first) &&
	    (first.header.sh_type != SHT_NULL || first.header.sh_size || first.header.sh_addr))
		return "its section 0 is not empty";
	if (!ksym_elf_section_at(elf, header.e_shstrndx, &names) || !ends_in_nul(elf, &names))
		return "its table of section names does not end in NUL";
	if (names.header.sh_type != SHT_STRTAB && !kernel_before(check, "6.12"))
		return "its sections' names are not in a string table";
	return NULL;
}

static const char *this_module_flaw(const struct module_check *check)
{
	const struct ksym_elf *elf = check->elf;
	struct ksym_elf_section section;

	if (!ksym_elf_section_named(elf, KSYM_THIS_MODULE, &section))
		return check->loader->shape.size ? "it has no " KSYM_THIS_MODULE
						   ", like an object file that is not yet a .ko" :
						   NULL;
	if (!(section.header.sh_flags & SHF_ALLOC) || section.header.sh_type == SHT_NOBITS)
		return "its " KSYM_THIS_MODULE " is not loaded from the file";
	if (!kernel_before(check, "6.4") &&
	    (count_named(elf, KSYM_THIS_MODULE) > 1 || count_named(elf, ".modinfo") > 1))
		return "it has " KSYM_THIS_MODULE " or .modinfo twice";
	return NULL;
}

static const char *symbol_names_flaw(const struct module_check *check,
				     const struct ksym_elf_section *table)
{
	Elf_Data *entries = elf_getdata(table->handle, NULL);
	struct ksym_elf_section names;
	struct ksym_elf_symtab symtab;
	GElf_Sym symbol;

	if (!table->header.sh_link ||
	    !ksym_elf_section_at(check->elf, table->header.sh_link, &names))
		return "its symbols have no table of names";
	if (!kernel_before(check, "6.12") && names.header.sh_type != SHT_STRTAB)
		return "its symbols' names are not in a string table";
	if (!ksym_elf_symtab(check->elf, &symtab))
		return "its symbol table is empty or damaged";
	if (kernel_before(check, "6.13"))
		return NULL;
	if (!ends_in_nul(check->elf, &names) || *ksym_elf_section_bytes(check->elf, &names).data)
		return "its table of symbol names does not start and end with NUL";
	for (int i = 0; entries && gelf_getsym(entries, i, &symbol); i++)
		if (symbol.st_name >= names.header.sh_size)
			return "a symbol's name is outside the table of names";
	return NULL;
}

static size_t count_symbol_tables(const struct ksym_elf *elf, struct ksym_elf_section *first)
{
	size_t count = 0;

	each_section(section, elf)
		if (section.header.sh_type == SHT_SYMTAB && !count++)
			*first = section;
	return count;
}

static const char *symbol_table_flaw(const struct module_check *check)
{
	struct ksym_elf_section table;

	return count_symbol_tables(check->elf, &table) == 1 ? symbol_names_flaw(check, &table) :
							      NULL;
}

void check_elf(struct module_check *check)
{
	const char *flaw = header_flaw(check) ?: this_module_flaw(check);

	flaw = flaw ?: symbol_table_flaw(check);
	if (!flaw)
		return;
	refuse(check, "%s", flaw);
	explain_rebuild(check);
	check->is_hopeless = true;
}

void check_stripped(struct module_check *check)
{
	const size_t count = count_symbol_tables(check->elf, &(struct ksym_elf_section){ 0 });

	if (count == 1 || (count && kernel_before(check, "6.4")))
		return;
	refuse(check, "it has %zu symbol tables, and the loader needs one", count);
	explain_rebuild(check);
	if (!count)
		explain_fix(check->why, "to make a module smaller, use only strip --strip-debug");
	check->is_hopeless = true;
}

void check_stub_sections(struct module_check *check)
{
	for (size_t i = 0; i < KSYM_COUNT(check->arch->stub_sections); i++) {
		const char *name = check->arch->stub_sections[i];

		if (!(check->loader->shape.stub_sections & 1U << i) ||
		    count_named(check->elf, name))
			continue;
		refuse(check, "it has no %s, so it was linked without the kernel's module.lds",
		       name);
		fact_string(check->why, "section", name);
		explain_rebuild(check);
	}
}

void check_writable_code(struct module_check *check)
{
	const uint64_t both = SHF_WRITE | SHF_EXECINSTR;

	each_section(section, check->elf) {
		/* The loader gives the sections that it fills their flags itself. */
		if ((section.header.sh_flags & both) != both ||
		    (*check->arch->stub_sections && ksym_section_is_stubs(section.name)))
			continue;

		const enum setting strict = kernel_setting(check, "CONFIG_STRICT_MODULE_RWX");
		const bool is_sure = strict == SETTING_ON || check->arch->always_strict_rwx;

		if (strict == SETTING_OFF || kernel_before(check, "5.8"))
			return;
		explain_fact(check->why, is_sure ? KSYM_FAULT : KSYM_WARNING, check->topic,
			     "the section %s is both writable and executable", section.name);
		fact_string(check->why, "section", section.name);
		explain_fix(
			check->why,
			"in its source, keep variables out of sections of code, and give no section the flags \"awx\"");
	}
}

void check_percpu(struct module_check *check)
{
	struct ksym_elf_section section;

	if (!ksym_elf_section_named(check->elf, ".data..percpu", &section) ||
	    !section.header.sh_size || !check->arch->reserves_percpu ||
	    kernel_setting(check, "CONFIG_SMP") == SETTING_OFF)
		return;
	if (section.header.sh_size <= PERCPU_RESERVE) {
		skip(check, "whether other modules leave room for its per-cpu variables");
		return;
	}

	/* Some kernels reserve more for the counters of that option. */
	const bool is_sure = kernel_setting(check, "CONFIG_MEM_ALLOC_PROFILING") == SETTING_OFF;

	explain_fact(check->why, is_sure ? KSYM_FAULT : KSYM_WARNING, check->topic,
		     "they take %" PRIu64 " bytes, and all modules together have %d",
		     section.header.sh_size, (int)PERCPU_RESERVE);
	explain_fix(check->why, "allocate the large ones with alloc_percpu()");
}

void check_constructors(struct module_check *check)
{
	if (!ksym_elf_loads_section(check->elf, ".ctors") ||
	    !ksym_elf_loads_section(check->elf, ".init_array") ||
	    kernel_setting(check, "CONFIG_CONSTRUCTORS") != SETTING_ON)
		return;
	refuse(check, "it has both .ctors and .init_array");
	explain_fix(check->why, "compile every object in it with the same compiler");
}

/* Reports each symbol for whose section number `flaw` has words. */
static bool report_symbols(struct module_check *check,
			   const char *(*flaw)(const struct ksym_elf *elf, const char *name,
					       size_t section))
{
	struct ksym_elf_symtab symtab;
	struct ksym_elf_symbol symbol;
	GElf_Sym raw;
	bool found = false;

	if (!ksym_elf_symtab(check->elf, &symtab))
		return false;
	for (size_t i = 1;
	     ksym_elf_symbol_at(&symtab, i, &symbol) && gelf_getsym(symtab.entries, (int)i, &raw);
	     i++) {
		const char *words = flaw(check->elf, symbol.name, raw.st_shndx);

		if (!words)
			continue;
		refuse(check, "%s %s", symbol.name, words);
		fact_string(check->why, "symbol", symbol.name);
		found = true;
	}
	return found;
}

static const char *stray_flaw(const struct ksym_elf *elf, const char *name, size_t section)
{
	(void)name;
	if (section == SHN_ABS || section == SHN_COMMON || section == SHN_LIVEPATCH)
		return NULL;
	return section >= elf->section_count ? "is in a section that does not exist" : NULL;
}

static const char *common_flaw(const struct ksym_elf *elf, const char *name, size_t section)
{
	(void)elf;
	return section == SHN_COMMON && !ksym_starts_with(name, "__gnu_lto") ? "is in no section" :
									       NULL;
}

void check_symbol_sections(struct module_check *check)
{
	if (report_symbols(check, stray_flaw))
		explain_rebuild(check);
}

void check_common_symbols(struct module_check *check)
{
	if (report_symbols(check, common_flaw))
		explain_fix(check->why, "compile every object in it with -fno-common");
}
