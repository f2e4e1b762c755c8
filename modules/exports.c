#include "modules/exports.h"

#include "base/text.h"

/* Each of a kernel's two arrays has thousands, and chance makes no run nearly as long as this. */
#define FEWEST_ENTRIES 32

/* What alignment and unused strings may put between the last CRC and the first name. */
#define PADDING_LIMIT 16

/* In __kflagstab, which replaced the separate table of GPL-only symbols in Linux 7.1. */
#define FLAG_GPL_ONLY 1

static int compare_exports(const void *a, const void *b)
{
	const struct ksym_bytes x = ((const struct ksym_export *)a)->name;
	const struct ksym_bytes y = ((const struct ksym_export *)b)->name;

	return memcmp(x.data, y.data, ksym_min(x.size, y.size)) ?: KSYM_ORDER(x.size, y.size);
}

void ksym_exports_sort(struct ksym_exports *exports)
{
	ksym_sort(exports, compare_exports);
}

struct ksym_export *ksym_exports_find(const struct ksym_exports *exports, const char *name)
{
	const struct ksym_export key = { .name = ksym_bytes_of(name) };

	if (!exports->count)
		return NULL;
	return bsearch(&key, exports->items, exports->count, sizeof(key), compare_exports);
}

static bool is_export_kind(struct ksym_bytes word)
{
	return ksym_bytes_start_with(word, KSYM_LITERAL("EXPORT_"));
}

/* CRC NAME MODULE KIND [NAMESPACE]; Linux 5.4 and 5.5 put the namespace after the name. */
static bool parse_line(struct ksym_bytes line, struct ksym_export *export)
{
	struct ksym_bytes words[5];
	uint64_t crc;

	for (size_t i = 0; i < KSYM_COUNT(words); i++)
		words[i] = ksym_text_word(&line);

	const size_t kind = is_export_kind(words[3]) ? 3 : 4;

	if (!ksym_parse_hex(words[0], &crc) || crc > UINT32_MAX || !is_export_kind(words[kind]))
		return false;
	*export = (struct ksym_export){
		.name = words[1],
		.namespace = words[kind == 3 ? 4 : 2],
		.crc = (uint32_t)crc,
		.has_crc = crc != 0, /* all are zero without CONFIG_MODVERSIONS */
		.gpl_only = ksym_bytes_end_with(words[kind], KSYM_LITERAL("_GPL")),
	};
	if (!ksym_bytes_equal(words[kind - 1], KSYM_LITERAL("vmlinux")))
		export->module = words[kind - 1];
	return true;
}

int ksym_exports_parse(struct ksym_bytes text, struct ksym_exports *exports, struct ksym_error *err)
{
	const size_t before = exports->count;
	struct ksym_export export;
	struct ksym_bytes line;

	for (size_t number = 1; ksym_text_line(&text, &line); number++) {
		line = ksym_text_trim(line);
		if (!line.size || line.data[0] == '#')
			continue;
		if (!parse_line(line, &export)) {
			exports->count = before;
			return ksym_fail(err, KSYM_EKIND,
					 "line %zu is not \"CRC SYMBOL MODULE EXPORT_SYMBOL\"",
					 number);
		}
		if (!ksym_push(exports, export))
			return ksym_fail_memory(err);
	}
	ksym_exports_sort(exports);
	return 0;
}

static const char *after_prefix(const char *name, const char *prefix)
{
	return ksym_starts_with(name, prefix) ? name + strlen(prefix) : NULL;
}

static struct ksym_cursor cursor_at_symbol(const struct ksym_elf *elf,
					   const struct ksym_elf_symbol *symbol)
{
	struct ksym_elf_section section;

	if (!ksym_elf_section_at(elf, symbol->section, &section))
		return (struct ksym_cursor){ 0 };
	return ksym_cursor_at(ksym_elf_section_bytes(elf, &section),
			      symbol->value - (elf->relocatable ? 0 : section.header.sh_addr),
			      elf->identity.arch.big_endian);
}

/* An export's details lie at symbols named after it, so no relocation need be applied. */
static void add_detail(const struct ksym_elf *elf, const struct ksym_elf_symbol *symbol,
		       struct ksym_exports *exports)
{
	const char *crc = after_prefix(symbol->name, "__crc_");
	const char *namespace = after_prefix(symbol->name, "__kstrtabns_");
	const char *name = crc ?: namespace ?: after_prefix(symbol->name, "__flags_");
	struct ksym_export *export = name ? ksym_exports_find(exports, name) : NULL;

	if (!export)
		return;

	struct ksym_cursor cursor = cursor_at_symbol(elf, symbol);

	if (crc) {
		/* Before Linux 5.19, most architectures made the CRC the symbol's value. */
		export->crc = symbol->section == KSYM_ABSOLUTE ? (uint32_t)symbol->value :
								 ksym_cursor_u32(&cursor);
		export->has_crc = !cursor.overrun;
	} else if (namespace) {
		export->namespace = ksym_bytes_of(ksym_cursor_string(&cursor));
	} else {
		export->gpl_only = ksym_cursor_u8(&cursor) & FLAG_GPL_ONLY;
	}
}

/* Where a table has no addends, each is in the field itself. */
static struct ksym_bytes relocated_string(const struct ksym_elf *elf,
					  const struct ksym_elf_symtab *symtab,
					  struct ksym_bytes entries,
					  const struct ksym_elf_reloc *reloc)
{
	struct ksym_elf_symbol symbol;

	if (!ksym_elf_symbol_at(symtab, reloc->symbol, &symbol))
		return KSYM_LITERAL("");
	symbol.value += (uint64_t)reloc->addend ?:
				ksym_u32_at(entries, reloc->offset, elf->identity.arch.big_endian);

	struct ksym_cursor cursor = cursor_at_symbol(elf, &symbol);

	return ksym_bytes_of(ksym_cursor_string(&cursor));
}

/*
 * strip --strip-unneeded leaves a module that loads, but none of the symbols of its exports. Each
 * field of their array still has its relocation, in no particular order.
 */
static bool add_relocated(const struct ksym_elf *elf, const struct ksym_elf_symtab *symtab,
			  bool gpl_only, struct ksym_exports *exports)
{
	enum {
		NAME = 1,
		NAMESPACE,
		FIELDS
	};
	const struct ksym_bytes crcs =
		ksym_elf_bytes_named(elf, gpl_only ? "__kcrctab_gpl" : "__kcrctab");
	struct ksym_cursor flags = { .bytes = ksym_elf_bytes_named(elf, "__kflagstab") };
	struct ksym_elf_section section;
	struct ksym_elf_relocs relocs;
	struct ksym_elf_reloc reloc;

	if (!ksym_elf_section_named(elf, gpl_only ? "__ksymtab_gpl" : "__ksymtab", &section) ||
	    !ksym_elf_relocs_open(elf, section.number, &relocs))
		return true;

	const struct ksym_bytes entries = ksym_elf_section_bytes(elf, &section);
	const size_t first = exports->count, count = relocs.count / FIELDS;
	const size_t size = count ? entries.size / relocs.count : 0;

	for (size_t i = 0; i < count; i++) {
		const uint32_t crc =
			ksym_u32_at(crcs, i * sizeof(crc), elf->identity.arch.big_endian);
		const bool is_flagged = ksym_cursor_u8(&flags) & FLAG_GPL_ONLY;

		if (!ksym_push(exports, (struct ksym_export){
						.crc = crc, crc != 0, gpl_only || is_flagged }))
			return false;
	}
	for (size_t i = 0; size && ksym_elf_reloc_at(&relocs, i, &reloc); i++) {
		const uint64_t entry = reloc.offset / size / FIELDS,
			       field = reloc.offset / size % FIELDS;

		if (entry < count && field == NAME)
			exports->items[first + entry].name =
				relocated_string(elf, symtab, entries, &reloc);
		if (entry < count && field == NAMESPACE)
			exports->items[first + entry].namespace =
				relocated_string(elf, symtab, entries, &reloc);
	}
	ksym_keep_if(export, exports, export->name.size);
	return true;
}

bool ksym_exports_of_elf(const struct ksym_elf *elf, struct ksym_exports *exports)
{
	struct ksym_elf_section section;
	struct ksym_elf_symtab symtab;
	struct ksym_elf_symbol symbol;

	if (!ksym_elf_symtab(elf, &symtab))
		return true;
	for (size_t i = 1; ksym_elf_symbol_at(&symtab, i, &symbol); i++) {
		const char *name = after_prefix(symbol.name, "__ksymtab_");

		if (!name || symbol.type == STT_SECTION ||
		    !ksym_elf_section_at(elf, symbol.section, &section))
			continue;

		struct ksym_export export = { .name = ksym_bytes_of(name),
					      .gpl_only = ksym_ends_with(section.name, "_gpl") };

		if (!ksym_push(exports, export))
			return false;
	}
	if (elf->relocatable && !exports->count &&
	    !(add_relocated(elf, &symtab, false, exports) &&
	      add_relocated(elf, &symtab, true, exports)))
		return false;
	ksym_exports_sort(exports);
	for (size_t i = 1; exports->count && ksym_elf_symbol_at(&symtab, i, &symbol); i++)
		add_detail(elf, &symbol, exports);
	return true;
}

/* How struct kernel_symbol is stored: a value, a name and, since Linux 5.4, a namespace. */
struct layout {
	bool relative; /* each field is a 32-bit distance from itself, not a pointer */
	size_t fields;
};

static const struct layout layouts[] = { { true, 3 }, { false, 3 }, { true, 2 }, { false, 2 } };

static size_t field_size(const struct ksym_export_array *array, struct layout layout)
{
	return layout.relative ? sizeof(int32_t) : array->arch.word_size;
}

static uint64_t address_field(const struct ksym_export_array *array, struct layout layout,
			      size_t field)
{
	const size_t size = field_size(array, layout), position = field * size;
	const uint64_t word = ksym_word_at(array->entries, position, size, array->arch.big_endian);

	return word && layout.relative ? array->address + position + (uint64_t)(int32_t)word : word;
}

static struct ksym_bytes string_field(const struct ksym_export_array *array, struct layout layout,
				      size_t field)
{
	const uint64_t address = address_field(array, layout, field);

	if (!address)
		return KSYM_LITERAL("");

	const struct ksym_bytes text = array->bytes_at(array->context, address);
	struct ksym_cursor cursor = { .bytes = ksym_bytes_slice(text, 0, KSYM_NAME_LIMIT) };

	return ksym_bytes_of(ksym_cursor_string(&cursor));
}

/* The linker sorts the array by name, which a wrong layout will not reproduce. */
static bool read_array(const struct ksym_export_array *array, struct layout layout,
		       struct ksym_exports *exports)
{
	const size_t entry_size = layout.fields * field_size(array, layout);
	const size_t count = entry_size ? array->entries.size / entry_size : 0;
	struct ksym_cursor crcs = ksym_cursor_at(array->crcs, 0, array->arch.big_endian);
	struct ksym_cursor flags = ksym_cursor_at(array->flags, 0, false);

	if (count * entry_size != array->entries.size)
		return false;
	for (size_t i = 0; i < count; i++) {
		struct ksym_export export = {
			.name = string_field(array, layout, i * layout.fields + 1),
			.crc = ksym_cursor_u32(&crcs),
			.has_crc = array->crcs.size == count * sizeof(uint32_t),
			.gpl_only = array->gpl_only || ksym_cursor_u8(&flags) & FLAG_GPL_ONLY,
		};

		if (layout.fields == 3)
			export.namespace = string_field(array, layout, i * layout.fields + 2);
		if (!export.name.size ||
		    (i && compare_exports(&exports->items[exports->count - 1], &export) >= 0) ||
		    !ksym_push(exports, export))
			return false;
	}
	return true;
}

bool ksym_exports_of_array(const struct ksym_export_array *array, struct ksym_exports *exports)
{
	const size_t before = exports->count;

	for (size_t i = 0; i < KSYM_COUNT(layouts); i++) {
		if (read_array(array, layouts[i], exports)) {
			ksym_exports_sort(exports);
			return true;
		}
		exports->count = before;
	}
	return false;
}

/* An entry is given by its first field. The names lie after all the arrays. */
static struct ksym_export entry_at(const struct ksym_export_array *memory, struct layout layout,
				   size_t entry)
{
	const uint64_t place = memory->address + entry * field_size(memory, layout);

	if (address_field(memory, layout, entry + 1) <= place)
		return (struct ksym_export){ .name = ksym_bytes_of("") };
	return (struct ksym_export){ .name = string_field(memory, layout, entry + 1) };
}

static bool is_followed_in_order(const struct ksym_export_array *memory, struct layout layout,
				 size_t entry)
{
	const struct ksym_export own = entry_at(memory, layout, entry);
	const struct ksym_export next = entry_at(memory, layout, entry + layout.fields);

	return own.name.size && compare_exports(&own, &next) < 0;
}

static size_t end_of_array(const struct ksym_export_array *memory, struct layout layout,
			   size_t entry)
{
	while (is_followed_in_order(memory, layout, entry))
		entry += layout.fields;
	return entry + layout.fields;
}

/* `bounds` are those of the plain array and of the GPL-only one, which their CRCs follow. */
static bool read_both(const struct ksym_export_array *memory, struct layout layout,
		      const size_t bounds[static 3], struct ksym_exports *exports)
{
	const size_t size = field_size(memory, layout), end = bounds[2] * size;
	size_t counts[2] = { 0 };
	uint64_t names = UINT64_MAX;

	for (size_t entry = bounds[0]; entry < bounds[2]; entry += layout.fields) {
		names = ksym_min64(names, address_field(memory, layout, entry + 1));
		counts[entry >= bounds[1]]++;
	}

	const size_t crc_size = (counts[0] + counts[1]) * sizeof(uint32_t);
	const bool has_crcs = names - (memory->address + end + crc_size) <= PADDING_LIMIT;
	struct ksym_cursor crcs = { .bytes = ksym_bytes_slice(memory->entries, end,
							      has_crcs ? crc_size : 0) };

	for (size_t i = 0; i < 2; i++) {
		const size_t fields = bounds[i + 1] - bounds[i];
		struct ksym_export_array array = *memory;

		array.address += bounds[i] * size;
		array.entries = ksym_bytes_slice(memory->entries, bounds[i] * size, fields * size);
		array.crcs = ksym_cursor_take(&crcs, counts[i] * sizeof(uint32_t));
		array.gpl_only = i;
		if (counts[i] < FEWEST_ENTRIES || !read_array(&array, layout, exports))
			return false;
	}
	return true;
}

static bool read_around(const struct ksym_export_array *memory, struct layout layout, size_t entry,
			struct ksym_exports *exports)
{
	size_t bounds[] = { entry, end_of_array(memory, layout, entry), 0 };

	while (bounds[0] >= layout.fields &&
	       is_followed_in_order(memory, layout, bounds[0] - layout.fields))
		bounds[0] -= layout.fields;
	bounds[2] = end_of_array(memory, layout, bounds[1]);
	return read_both(memory, layout, bounds, exports);
}

bool ksym_exports_by_search(const struct ksym_export_array *memory, const char *name,
			    uint64_t address, struct ksym_exports *exports)
{
	const size_t before = exports->count;

	for (size_t i = 0; memory->arch.word_size && i < KSYM_COUNT(layouts); i++) {
		const struct layout layout = layouts[i];
		const size_t fields = memory->entries.size / field_size(memory, layout);
		size_t entry = 0;

		/* A pointer to a Thumb function has the low bit set. */
		while (entry < fields &&
		       ((address_field(memory, layout, entry) | 1) != (address | 1) ||
			!ksym_bytes_equal(entry_at(memory, layout, entry).name,
					  ksym_bytes_of(name))))
			entry++;
		if (entry < fields && read_around(memory, layout, entry, exports)) {
			ksym_exports_sort(exports);
			return true;
		}
		exports->count = before;
	}
	return false;
}
