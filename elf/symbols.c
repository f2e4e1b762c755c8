/* An ELF file's symbols as a table. */
#include "elf/file.h"

#include <ctype.h>

#include "base/hash.h"
#include "base/index.h"
#include "base/text.h"
#include "symtab/builder.h"

/* How far to either side of a place its neighbours are sought. */
#define FOCUS_REACH ((uint64_t)32 << 10)
#define FOCUS_LIMIT 64

#define EXPORT_PREFIX "__ksymtab_"

/* What a symbol inherits from its section. */
struct section_kind {
	char letter; /* 0 if it takes no memory */

	/*
	 * Values below this are offsets, not addresses. x86-64 linked per-cpu variables at 0 until
	 * Linux 6.15, and their section also has symbols such as __per_cpu_load, which are
	 * addresses.
	 */
	uint64_t offsets_end;
};

struct loader {
	const struct ksym_elf *elf;
	struct ksym_elf_symtab symtab;
	struct ksym_identity identity;
	struct section_kind *kinds;
	struct ksym_index exports; /* of a module: their names, to their entries in __ksymtab */
	struct ksym_builder builder;
};

static void loader_release(struct loader *loader)
{
	free(loader->kinds);
	free(loader->exports.slots);
	ksym_builder_release(&loader->builder);
}

static char section_letter(const struct ksym_elf *elf, const struct ksym_elf_section *section)
{
	const GElf_Shdr *header = &section->header;

	if (header->sh_flags & SHF_EXECINSTR)
		return 't';
	if (!(header->sh_flags & SHF_WRITE))
		return 'r';

	/* In a separate debug file every section is NOBITS. */
	const bool is_named_bss = strstr(section->name, "bss") || strstr(section->name, "brk");

	return header->sh_type == SHT_NOBITS && (elf->has_code || is_named_bss) ? 'b' : 'd';
}

static void add_sections(struct loader *loader)
{
	const struct ksym_elf *elf = loader->elf;
	struct ksym_elf_section section;

	for (size_t i = 1; i < elf->section_count && ksym_elf_section_at(elf, i, &section); i++) {
		const GElf_Shdr *header = &section.header;
		const bool holds_offsets =
			!elf->relocatable && !header->sh_addr && strstr(section.name, "percpu");

		if (!(header->sh_flags & SHF_ALLOC))
			continue;
		loader->kinds[i] = (struct section_kind){ section_letter(elf, &section),
							  holds_offsets ? header->sh_size + 1 : 0 };
		if (holds_offsets)
			continue;

		struct ksym_section entry = {
			/* The module loader ignores sh_addr, which GNU ld may have set. */
			.address = elf->relocatable ? 0 : header->sh_addr,
			.size = header->sh_size,
			.number = (uint32_t)i,
			.alignment = (uint32_t)ksym_min(header->sh_addralign, 1U << 30),
			.flags = (header->sh_flags & SHF_EXECINSTR ? KSYM_SECTION_TEXT : 0U) |
				 (header->sh_flags & SHF_WRITE ? KSYM_SECTION_WRITABLE : 0U),
		};

		ksym_builder_add_section(&loader->builder, entry, section.name);
	}
}

static bool index_exports(struct loader *loader)
{
	struct ksym_elf_section exports;
	struct ksym_elf_symbol raw;

	if (!ksym_elf_section_named(loader->elf, "__ksymtab", &exports))
		return true;
	for (size_t i = 1; ksym_elf_symbol_at(&loader->symtab, i, &raw); i++)
		if (raw.section == exports.number && ksym_starts_with(raw.name, EXPORT_PREFIX) &&
		    !ksym_index_add(&loader->exports,
				    ksym_hash_string(raw.name + strlen(EXPORT_PREFIX)), i))
			return false;
	return true;
}

static int loader_start(struct loader *loader, struct ksym_error *err)
{
	const struct ksym_elf *elf = loader->elf;

	if (!ksym_elf_symtab(elf, &loader->symtab))
		return ksym_fail(err, KSYM_ENOENT, "is stripped of its symbols");
	loader->identity = elf->identity;
	loader->kinds = calloc(elf->section_count, sizeof(*loader->kinds));
	loader->builder.ranking = elf->relocatable ? KSYM_RANK_MODULE : KSYM_RANK_CORE;
	if (!loader->kinds || (elf->relocatable && !index_exports(loader)))
		return ksym_fail_memory(err);
	add_sections(loader);
	return 0;
}

static bool is_banner(const struct ksym_elf_symbol *raw)
{
	return raw->type == STT_OBJECT && raw->name[0] == 'l' &&
	       strcmp(raw->name, "linux_banner") == 0;
}

static bool is_exported(const struct loader *loader, const char *name)
{
	struct ksym_probe probe = ksym_index_probe(&loader->exports, ksym_hash_string(name));
	struct ksym_elf_symbol entry;

	for (size_t i; ksym_probe_next(&probe, &i);)
		if (ksym_elf_symbol_at(&loader->symtab, i, &entry) &&
		    strcmp(entry.name + strlen(EXPORT_PREFIX), name) == 0)
			return true;
	return false;
}

/* Upper case means global in the core, as with nm; in a module, exported to any licence. */
static char symbol_letter(const struct loader *loader, const struct ksym_elf_symbol *raw,
			  char letter)
{
	if (raw->binding == STB_WEAK)
		letter = raw->type == STT_OBJECT ? 'v' : 'w';
	if (raw->binding == STB_LOCAL ||
	    (loader->elf->relocatable && !is_exported(loader, raw->name)))
		return letter;
	return (char)toupper(letter);
}

static void add_symbol(struct loader *loader, const struct ksym_elf_symbol *raw)
{
	const bool in_module = loader->elf->relocatable;
	struct section_kind kind = { 0 };

	if (raw->section < loader->elf->section_count)
		kind = loader->kinds[raw->section];
	else if (raw->section == KSYM_ABSOLUTE && !in_module)
		kind = (struct section_kind){ 'a', 0 };
	if (!kind.letter || raw->type == STT_FILE || raw->type == STT_SECTION)
		return;

	/* Thumb functions have the low bit set. */
	const bool is_thumb = raw->type == STT_FUNC && raw->value & 1 &&
			      ksym_arch_info(loader->identity.arch)->has_thumb;
	const bool is_address = raw->section != KSYM_ABSOLUTE && raw->value >= kind.offsets_end;
	const uint32_t in_core = is_address ? KSYM_LINKED : KSYM_ABSOLUTE;
	const struct ksym_symbol symbol = {
		.value = raw->value - is_thumb,
		.section = in_module ? raw->section : in_core,
		.size = (uint32_t)ksym_min(raw->size, UINT32_MAX),
		.type = symbol_letter(loader, raw, kind.letter),
	};

	if (!in_module && is_banner(raw)) {
		const struct ksym_bytes banner = ksym_elf_bytes_at(loader->elf, raw->value);

		ksym_identity_from_banner(&loader->identity, ksym_bytes_slice(banner, 0, 512));
	}
	ksym_builder_add(&loader->builder, symbol, ksym_bytes_of(raw->name));
}

int ksym_elf_table(const struct ksym_elf *elf, struct ksym_table **out, struct ksym_error *err)
{
	KSYM_CLEANUP(loader_release) struct loader loader = { .elf = elf };
	struct ksym_elf_symbol raw;

	if (loader_start(&loader, err))
		return (int)err->status;
	ksym_builder_expect(&loader.builder, loader.symtab.count, loader.symtab.names.size);
	for (size_t i = 1; ksym_elf_symbol_at(&loader.symtab, i, &raw); i++)
		add_symbol(&loader, &raw);
	return ksym_builder_freeze(&loader.builder, &loader.identity, out, err);
}

KSYM_NAMED_VECTOR(targets, uint64_t);

static bool is_boundary(const struct ksym_elf_symbol *raw)
{
	return raw->binding != STB_LOCAL && raw->type == STT_NOTYPE &&
	       ksym_boundary_named(ksym_bytes_of(raw->name)) < KSYM_BOUNDARIES;
}

/* Turns places into addresses. Reading every name is most of the cost, so it is done if needed. */
static bool locate_places(const struct loader *loader, const struct ksym_focus *places,
			  size_t count, struct targets *targets)
{
	size_t first = loader->symtab.count;
	struct ksym_elf_symbol raw;

	for (const struct ksym_focus *place = places; place < places + count; place++) {
		if (place->name &&
		    ksym_boundary_named(ksym_bytes_of(place->name)) < KSYM_BOUNDARIES)
			first = ksym_min(first, loader->symtab.first_global);
		else if (place->name)
			first = ksym_min(first, 1);
		else if (targets->count == FOCUS_LIMIT || !ksym_push(targets, place->offset))
			return false;
	}
	for (size_t i = first; ksym_elf_symbol_at(&loader->symtab, i, &raw); i++)
		for (const struct ksym_focus *place = places; place < places + count; place++)
			if (place->name && *raw.name == *place->name &&
			    (ksym_name_matches(raw.name, place->name) ||
			     ksym_name_is_clone(raw.name, place->name)) &&
			    (targets->count == FOCUS_LIMIT ||
			     !ksym_push(targets, raw.value + place->offset)))
				return false;
	return true;
}

static bool is_near(const struct targets *targets, uint64_t address)
{
	for (size_t i = 0; i < targets->count; i++)
		if (address - targets->items[i] + FOCUS_REACH <= 2 * FOCUS_REACH)
			return true;
	return false;
}

/* Each target in the kernel needs a symbol on either side, within the range that was read. */
static bool has_neighbours(const struct ksym_table *table, const struct targets *targets)
{
	const uint32_t end = ksym_table_seek(table, KSYM_ABSOLUTE, 0);
	uint64_t low, high;

	if (!ksym_table_boundary(table, KSYM_AT_STEXT, &low) ||
	    !ksym_table_boundary(table, KSYM_AT_END, &high))
		return false;
	for (size_t i = 0; i < targets->count; i++) {
		const uint64_t target = targets->items[i];
		const uint32_t at = ksym_table_seek(table, KSYM_LINKED, target);
		const uint32_t above = ksym_table_seek(table, KSYM_LINKED, target + 1);

		if (target < low || target >= high)
			continue;
		if (above >= end || table->symbols[above].value - target > FOCUS_REACH ||
		    (target > low && (!at || target - table->symbols[at - 1].value > FOCUS_REACH)))
			return false;
	}
	return true;
}

struct ksym_table *ksym_elf_table_near(const struct ksym_elf *elf, const struct ksym_focus *places,
				       size_t count)
{
	KSYM_CLEANUP(loader_release) struct loader loader = { .elf = elf };
	KSYM_CLEANUP(ksym_table_freep) struct ksym_table *table = NULL;
	KSYM_FREED struct targets targets = { 0 };
	struct ksym_elf_symbol raw;

	if (loader_start(&loader, KSYM_IGNORE) || !locate_places(&loader, places, count, &targets))
		return NULL;

	/* Boundaries and the banner are global, and most symbols are not. */
	for (size_t i = targets.count ? 1 : loader.symtab.first_global;
	     ksym_elf_symbol_at(&loader.symtab, i, &raw); i++)
		if (is_near(&targets, raw.value) || is_boundary(&raw) ||
		    (raw.binding != STB_LOCAL && is_banner(&raw)))
			add_symbol(&loader, &raw);
	if (ksym_builder_freeze(&loader.builder, &loader.identity, &table, KSYM_IGNORE))
		return NULL;
	return has_neighbours(table, &targets) ? KSYM_TAKE(table) : NULL;
}
