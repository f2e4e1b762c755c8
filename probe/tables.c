#include "probe/tables.h"

#include "base/text.h"

#define LONGEST_GAP 32 /* in words */

/* Each entry starts with its place: a pointer, or else 32 bits that count from the entry. */
static const struct layout {
	const char *start, *stop; /* in the core */
	const char *sections; /* in a module, separated by spaces */
	uint8_t relative_bytes, words; /* of an entry */
} layouts[KSYM_CODE_TABLES] = {
	[KSYM_CALL_SITES] = { "__start_mcount_loc", "__stop_mcount_loc",
			      "__mcount_loc __patchable_function_entries", 0, 1 },
	[KSYM_KPROBE_BLACKLIST] = { "__start_kprobe_blacklist", "__stop_kprobe_blacklist",
				    "_kprobe_blacklist", 0, 1 },
	[KSYM_JUMP_LABELS] = { "__start___jump_table", "__stop___jump_table", "__jump_table", 8,
			       1 },
	[KSYM_STATIC_CALLS] = { "__start_static_call_sites", "__stop_static_call_sites",
				".static_call_sites", 8, 0 },
	/* The size of its entries changes with versions, so every byte is taken to start one. */
	[KSYM_ALTERNATIVES] = { "__alt_instructions", "__alt_instructions_end", "", 1, 0 },
};

static size_t entry_size(const struct layout *layout, struct ksym_arch arch)
{
	return layout->relative_bytes + (size_t)layout->words * arch.word_size;
}

static const struct ksym_elf *elf_of(const struct ksym_file *file)
{
	return file->elf ?: file->image->elf;
}

struct ksym_bytes ksym_bytes_at_point(struct ksym_file *file, struct ksym_code_point place)
{
	struct ksym_elf_section section;

	if (file->image)
		return ksym_image_bytes_at(file->image, place.value);
	if (!file->elf->relocatable)
		return ksym_elf_bytes_at(file->elf, place.value);
	if (!ksym_elf_section_at(file->elf, place.section, &section))
		return (struct ksym_bytes){ 0 };
	return ksym_bytes_from(ksym_elf_section_bytes(file->elf, &section), place.value);
}

static struct ksym_bytes bytes_at(struct ksym_file *file, uint64_t address)
{
	return ksym_bytes_at_point(file, (struct ksym_code_point){ KSYM_LINKED, address });
}

struct ksym_region ksym_region_between(struct ksym_table *table, const char *start, const char *end)
{
	const struct ksym_symbol *first = ksym_table_find(table, start, NULL);
	const struct ksym_symbol *last = ksym_table_find(table, end, NULL);

	if (!first || !last || last->value < first->value)
		return (struct ksym_region){ 0 };
	return (struct ksym_region){ .start = first->value, .end = last->value };
}

/* A module's array is all relocations. */
static int read_section(const struct ksym_elf *elf, const struct ksym_elf_section *section,
			size_t stride, struct ksym_code_points *places)
{
	const struct ksym_arch arch = elf->identity.arch;
	const struct ksym_bytes bytes = ksym_elf_section_bytes(elf, section);
	struct ksym_elf_symtab symtab;
	struct ksym_elf_relocs relocs;
	struct ksym_elf_reloc reloc;
	struct ksym_elf_symbol symbol;

	if (!ksym_elf_symtab(elf, &symtab) || !ksym_elf_relocs_open(elf, section->number, &relocs))
		return section->header.sh_size ? KSYM_EDAMAGED : 0;
	for (size_t i = 0; ksym_elf_reloc_at(&relocs, i, &reloc); i++) {
		if (reloc.offset % stride)
			continue;
		if (!ksym_elf_symbol_at(&symtab, reloc.symbol, &symbol))
			return KSYM_EDAMAGED;
		if (!relocs.has_addends)
			reloc.addend = (int32_t)ksym_u32_at(bytes, reloc.offset, arch.big_endian);
		if (!ksym_push(places,
			       (struct ksym_code_point){ symbol.section,
							 symbol.value + (uint64_t)reloc.addend }))
			return KSYM_ENOMEM;
	}
	return 0;
}

static int read_module(const struct ksym_elf *elf, const struct layout *layout,
		       struct ksym_code_points *places)
{
	struct ksym_bytes names = ksym_bytes_of(layout->sections);
	struct ksym_elf_section section;
	int rc = 0;

	for (struct ksym_bytes name; (name = ksym_text_word(&names)).size;)
		for (size_t i = 1; !rc && i < elf->section_count; i++)
			if (ksym_elf_section_at(elf, i, &section) &&
			    ksym_bytes_equal(name, ksym_bytes_of(section.name)))
				rc = read_section(elf, &section,
						  entry_size(layout, elf->identity.arch), places);
	return rc;
}

/* The start of the file, as far as the relocations that the kernel applies to itself. */
static struct ksym_bytes with_relocations(const struct ksym_file *file)
{
	struct ksym_elf_section section;

	if (file->image)
		return file->image->kernel;
	if (!ksym_elf_section_named(file->elf, ".rela.dyn", &section))
		return (struct ksym_bytes){ 0 };
	return ksym_bytes_slice(file->elf->storage.bytes, 0,
				section.header.sh_offset + section.header.sh_size);
}

/* The places that `bytes` of the core, which are linked at `address`, hold once it has booted. */
static int read_entries(struct ksym_file *file, struct ksym_bytes bytes, uint64_t address,
			const struct layout *layout, struct ksym_code_points *places)
{
	const struct ksym_arch arch = file->identity.arch;
	const size_t stride = entry_size(layout, arch);
	KSYM_FREED uint8_t *copy = malloc(bytes.size + 1);

	if (!copy || !ksym_reserve(places, bytes.size / stride))
		return KSYM_ENOMEM;
	if (bytes.size && !layout->relative_bytes) {
		bytes.data = memcpy(copy, bytes.data, bytes.size);
		ksym_linkage_relocate(with_relocations(file), arch, bytes, address, 0);
	}
	for (size_t at = 0; at + stride <= bytes.size; at += stride) {
		const int64_t distance = (int32_t)ksym_u32_at(bytes, at, arch.big_endian);
		const uint64_t pointer = ksym_word_at(bytes, at, arch.word_size, arch.big_endian);

		places->items[places->count++] = (struct ksym_code_point){
			KSYM_LINKED,
			layout->relative_bytes ? address + at + (uint64_t)distance : pointer
		};
	}
	return 0;
}

/*
 * Without CONFIG_KALLSYMS_ALL nothing names the arrays. Two of them are in the init data, where
 * their contents give them away.
 */
struct search {
	struct ksym_file *file;
	struct ksym_region text, init_text;
	struct ksym_code_points words; /* of the init data */
};

static bool is_code(const struct search *search, uint64_t address)
{
	return ksym_region_has(search->text, address) ||
	       ksym_region_has(search->init_text, address);
}

static bool is_call_site(const struct search *search, size_t at)
{
	const struct ksym_arch_probes *arch = ksym_arch_info(search->file->identity.arch)->probes;
	const struct ksym_bytes code = bytes_at(search->file, search->words.items[at].value);

	for (size_t i = 0; i < KSYM_COUNT(arch->site_code); i++)
		if (arch->site_code[i].size && ksym_bytes_start_with(code, arch->site_code[i]))
			return true;
	return false;
}

static bool is_function(const struct search *search, size_t at)
{
	const struct ksym_table *table = search->file->table;
	const uint64_t address = at < search->words.count ? search->words.items[at].value : 0;
	const uint32_t symbol = ksym_table_seek(table, KSYM_LINKED, address);

	return is_code(search, address) && symbol < table->symbol_count &&
	       table->symbols[symbol].value == address;
}

/* The positions of the words from `at` on, and before it, that pass a test. */
static struct ksym_region run_around(const struct search *search, size_t at,
				     bool (*test)(const struct search *, size_t))
{
	struct ksym_region run = { .start = at, .end = at };

	while (run.start && test(search, (size_t)run.start - 1))
		run.start--;
	while (run.end < search->words.count && test(search, (size_t)run.end))
		run.end++;
	return run;
}

/* No other array points to call sites by the thousand, one for every few symbols. */
static struct ksym_region find_call_sites(const struct search *search)
{
	for (size_t at = 0; at < search->words.count; at++) {
		if (!is_code(search, search->words.items[at].value))
			continue;

		const struct ksym_region run = run_around(search, at, is_call_site);

		if (run.end - run.start > search->file->table->symbol_count / 8)
			return run;
		at = (size_t)run.end;
	}
	return (struct ksym_region){ 0 };
}

/* It comes after the call sites, and always holds get_kprobe(). */
static struct ksym_region find_blacklist(const struct search *search)
{
	const struct ksym_symbol *member = ksym_table_find(search->file->table, "get_kprobe", NULL);
	const struct ksym_code_point *words = search->words.items;
	size_t at = (size_t)find_call_sites(search).end;

	if (!member || !at)
		return (struct ksym_region){ 0 };
	while (at < search->words.count && words[at].value != member->value)
		at++;
	if (at == search->words.count)
		return (struct ksym_region){ 0 };

	struct ksym_region run = run_around(search, at, is_function);

	/* An entry that is outside the text splits the array, and then its start is in doubt. */
	for (size_t gap = 1; gap <= LONGEST_GAP; gap++)
		if (is_function(search, (size_t)run.start - gap))
			return (struct ksym_region){ 0 };

	/* The list for error injection may follow at once: a function, then a small int. */
	if (run.end < search->words.count) {
		const struct ksym_arch arch = search->file->identity.arch;
		const uint64_t next = words[run.end].value;
		const uint64_t kind = arch.big_endian && arch.word_size == 8 ? next >> 32 : next;

		run.end -= kind >= 1 && kind <= 4;
	}
	return run;
}

static int search_core(struct ksym_file *file, enum ksym_code_table which,
		       struct ksym_code_points *places)
{
	struct search search = { file, .text = ksym_region_between(file->table, "_stext", "_etext"),
				 .init_text = ksym_region_between(file->table, "_sinittext",
								  "_einittext") };
	uint64_t address = ksym_round_up(search.init_text.end, 8);
	struct ksym_elf_section section;

	if (elf_of(file) && ksym_elf_section_named(elf_of(file), ".init.data", &section))
		address = section.header.sh_addr;

	int rc = read_entries(file, bytes_at(file, address), address, &layouts[which], places);

	if (rc)
		return rc;
	search.words = *places;

	const struct ksym_region run =
		which == KSYM_CALL_SITES ? find_call_sites(&search) : find_blacklist(&search);

	places->count = (size_t)(run.end - run.start);
	if (!places->count)
		return KSYM_ENOENT;
	memmove(places->items, places->items + run.start, places->count * sizeof(*places->items));
	return 0;
}

/* Pointers that are still to be relocated in some unknown way, or descriptors, are not in code. */
static bool point_to_code(struct ksym_table *table, const struct ksym_code_points *places)
{
	const struct ksym_region text = ksym_region_between(table, "_stext", "_etext");
	size_t count = 0;

	ksym_each(place, places)
		count += ksym_region_has(text, place->value);
	return 2 * count >= places->count;
}

int ksym_code_table_read(struct ksym_file *file, enum ksym_code_table which,
			 struct ksym_code_points *places)
{
	const struct layout *layout = &layouts[which];

	if (file->source == KSYM_FROM_KO)
		return read_module(file->elf, layout, places);

	const struct ksym_region array =
		ksym_region_between(file->table, layout->start, layout->stop);
	const uint64_t size = array.end - array.start;
	const struct ksym_bytes bytes = ksym_bytes_slice(bytes_at(file, array.start), 0, size);

	if (!array.start)
		return layout->relative_bytes ? KSYM_ENOENT : search_core(file, which, places);
	if (bytes.size < size)
		return KSYM_EDAMAGED;
	if (read_entries(file, bytes, array.start, layout, places))
		return KSYM_ENOMEM;
	return which == KSYM_ALTERNATIVES || point_to_code(file->table, places) ? 0 : KSYM_EDAMAGED;
}
