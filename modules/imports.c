#include "modules/imports.h"

#include "base/text.h"
#include "modules/signature.h"

/* The size of struct modversion_info: a word that holds the CRC, then the name. */
#define VERSION_SIZE 64

static int compare_imports(const void *a, const void *b)
{
	return strcmp(((const struct ksym_import *)a)->name, ((const struct ksym_import *)b)->name);
}

struct ksym_import *ksym_imports_find(const struct ksym_imports *imports, const char *name)
{
	const struct ksym_import key = { .name = name };

	if (!imports->count)
		return NULL;
	return bsearch(&key, imports->items, imports->count, sizeof(key), compare_imports);
}

static void set_crc(struct ksym_imports *imports, const char *name, uint64_t crc)
{
	struct ksym_import *import = ksym_imports_find(imports, name);

	if (import && !import->has_crc) {
		import->crc = (uint32_t)crc;
		import->has_crc = true;
	}
}

/* Ubuntu's entries vary in length: each is its own size, the CRC and the padded name. */
static bool read_ubuntu_versions(struct ksym_cursor cursor, struct ksym_imports *imports)
{
	for (size_t start = 0;; start = cursor.position) {
		uint32_t size = ksym_cursor_u32(&cursor), crc = ksym_cursor_u32(&cursor);
		const char *name = ksym_cursor_string(&cursor);

		if (!*name || size != ksym_round_up(cursor.position - start, 4))
			return start > 0;
		set_crc(imports, name, crc);
		ksym_cursor_take(&cursor, start + size - cursor.position);
	}
}

static void read_versions(const struct ksym_elf *module, struct ksym_imports *imports)
{
	const struct ksym_arch arch = module->identity.arch;
	struct ksym_cursor table =
		ksym_cursor_at(ksym_elf_bytes_named(module, "__versions"), 0, arch.big_endian);

	if (read_ubuntu_versions(table, imports))
		return;
	while (ksym_cursor_left(&table) >= VERSION_SIZE) {
		struct ksym_cursor entry =
			ksym_cursor_at(ksym_cursor_take(&table, VERSION_SIZE), 0, arch.big_endian);
		uint64_t crc = ksym_cursor_word(&entry, arch.word_size);

		set_crc(imports, ksym_cursor_string(&entry), crc);
	}
}

static void read_extended_versions(const struct ksym_elf *module, struct ksym_imports *imports)
{
	struct ksym_cursor crcs = ksym_cursor_at(ksym_elf_bytes_named(module, "__version_ext_crcs"),
						 0, module->identity.arch.big_endian);
	struct ksym_cursor names =
		ksym_cursor_at(ksym_elf_bytes_named(module, "__version_ext_names"), 0, false);

	while (ksym_cursor_left(&crcs) >= sizeof(uint32_t))
		set_crc(imports, ksym_cursor_string(&names), ksym_cursor_u32(&crcs));
}

static bool is_import(const struct ksym_elf *module, const struct ksym_elf_symbol *symbol)
{
	const char *supplied = ksym_arch_info(module->identity.arch)->loader.own_symbol;

	return symbol->section == SHN_UNDEF && *symbol->name &&
	       !(supplied && strcmp(symbol->name, supplied) == 0);
}

int ksym_module_recognise(const struct ksym_elf *module, struct ksym_error *err)
{
	struct ksym_elf_section section;
	const bool has_info = module && ksym_elf_section_named(module, ".modinfo", &section);

	if (has_info && module->relocatable && section.header.sh_type == SHT_NOBITS)
		return ksym_fail(err, KSYM_EKIND, "is a module's debug file, not the module");
	if ((has_info && module->relocatable) ||
	    (module && ksym_elf_section_named(module, KSYM_THIS_MODULE, &section)))
		return 0;
	return ksym_fail(err, KSYM_EKIND, "is not a kernel module");
}

int ksym_module_check_kind(const struct ksym_elf *module, struct ksym_error *err)
{
	struct ksym_elf_symtab symtab;

	if (ksym_module_recognise(module, err))
		return (int)err->status;
	if (!module->relocatable)
		return ksym_fail(err, KSYM_EDAMAGED, "is damaged: it is not relocatable");
	return ksym_elf_symtab(module, &symtab) ?
		       0 :
		       ksym_fail(err, KSYM_EDAMAGED, "has no symbol table");
}

bool ksym_imports_list(const struct ksym_elf *module, bool extended, struct ksym_imports *imports)
{
	struct ksym_elf_symtab symtab;
	struct ksym_elf_symbol symbol;

	if (!ksym_elf_symtab(module, &symtab))
		return true;
	if (!ksym_push(imports, (struct ksym_import){ .name = KSYM_MODULE_LAYOUT }))
		return false;
	for (size_t i = 1; ksym_elf_symbol_at(&symtab, i, &symbol); i++) {
		bool dotted = *symbol.name == '.' &&
			      ksym_arch_info(module->identity.arch)->has_dot_symbols;
		struct ksym_import import = { .name = symbol.name + dotted,
					      .weak = symbol.binding == STB_WEAK };

		if (is_import(module, &symbol) && !ksym_push(imports, import))
			return false;
	}
	ksym_sort(imports, compare_imports);
	imports->versioned = ksym_elf_loads_section(module, "__versions");
	imports->extended = extended && ksym_elf_loads_section(module, "__version_ext_crcs");
	if (imports->extended)
		read_extended_versions(module, imports);
	else if (imports->versioned)
		read_versions(module, imports);
	ksym_keep_if(import, imports, import->has_crc || !ksym_is_layout(import));
	return true;
}

int ksym_imports_read(const struct ksym_elf *module, struct ksym_imports *imports,
		      struct ksym_error *err)
{
	if (ksym_module_check_kind(module, err))
		return (int)err->status;
	return ksym_imports_list(module, true, imports) ? 0 : ksym_fail_memory(err);
}

bool ksym_module_is_signed(const struct ksym_elf *module)
{
	return ksym_signature_kind(module->storage.bytes) != KSYM_UNSIGNED;
}

char *ksym_module_own_name(const struct ksym_elf *module, const char *path,
			   char name[static KSYM_MODULE_NAME_SIZE])
{
	return ksym_module_name(ksym_bytes_of(ksym_elf_modinfo(module, "name", NULL) ?: path),
				name);
}

bool ksym_module_claims_gpl(const struct ksym_elf *module)
{
	static const char *const compatible[] = {
		"GPL",		"GPL v2",	"GPL and additional rights",
		"Dual BSD/GPL", "Dual MIT/GPL", "Dual MPL/GPL",
	};
	const char *licence = ksym_elf_modinfo(module, "license", NULL);

	for (size_t i = 0; licence && i < KSYM_COUNT(compatible); i++)
		if (strcmp(licence, compatible[i]) == 0)
			return true;
	return false;
}

/* The loader knows two modules by name, whose claim it does not believe. */
bool ksym_module_is_proprietary(const struct ksym_elf *module)
{
	const char *name = ksym_elf_modinfo(module, "name", NULL) ?: "";

	return !ksym_module_claims_gpl(module) || strcmp(name, "driverloader") == 0 ||
	       strcmp(name, "lve") == 0;
}

/* In an item of EXPORT_SYMBOL_FOR_MODULES(), since Linux 6.16, only a final star is special. */
static bool is_named(struct ksym_bytes item, const char *module_name)
{
	const bool is_prefix = ksym_cut(&item, "*");

	for (size_t i = 0; i < item.size; i++)
		if (!module_name[i] || module_name[i] != (item.data[i] == '-' ? '_' : item.data[i]))
			return false;
	return is_prefix || !module_name[item.size];
}

static bool names_module(struct ksym_bytes list, const char *module_name)
{
	for (struct ksym_bytes item; (item = ksym_cut_at_last(&list, ',')).data;)
		if (is_named(item, module_name))
			return true;
	return is_named(list, module_name);
}

bool ksym_namespace_allows(struct ksym_bytes namespace, const struct ksym_elf *module,
			   const char *module_name)
{
	if (!namespace.size)
		return true;
	if (ksym_skip(&namespace, "module:"))
		return names_module(namespace, module_name);
	for (const char *name = NULL; (name = ksym_elf_modinfo(module, "import_ns", name));)
		if (ksym_bytes_equal(namespace, ksym_bytes_of(name)))
			return true;
	return false;
}

bool ksym_vermagic_fits(const char *module, const char *kernel, bool versioned)
{
	if (versioned && strstr(kernel, " modversions"))
		return strcmp(strchrnul(module, ' '), strchrnul(kernel, ' ')) == 0;
	return strcmp(module, kernel) == 0;
}
