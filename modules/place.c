#include "modules/place.h"

#include "base/memo.h"
#include "base/text.h"

/* A name that more symbols share is not used to find the address of a section. */
#define SAME_NAME_LIMIT 8

/* The loader takes the sections in these passes, each in the order of the file. */
enum pass {
	PASS_TEXT,
	PASS_READ_ONLY,
	PASS_READ_ONLY_AFTER_INIT,
	PASS_DATA,
	PASS_NEVER,
};

/* The loader sizes these anew, whatever the file says. */
static bool is_resized(const char *name)
{
	return ksym_section_is_stubs(name) || strcmp(name, ".got") == 0;
}

static enum pass pass_of(const struct ksym_table *table, const struct ksym_section *section)
{
	const char *name = ksym_table_string(table, section->name);

	if (strcmp(name, ".modinfo") == 0 || ksym_starts_with(name, "__version") ||
	    strcmp(name, ".data..percpu") == 0)
		return PASS_NEVER;
	if (section->flags & KSYM_SECTION_TEXT ||
	    (ksym_section_is_stubs(name) && strcmp(name, ".got.plt") != 0))
		return PASS_TEXT;
	if (!(section->flags & KSYM_SECTION_WRITABLE))
		return PASS_READ_ONLY;
	if (strcmp(name, ".data..ro_after_init") == 0 || strcmp(name, "__jump_table") == 0)
		return PASS_READ_ONLY_AFTER_INIT;
	return PASS_DATA;
}

static struct ksym_placed placed_at(const struct ksym_table *table,
				    const struct ksym_section *section, uint64_t address)
{
	const char *name = ksym_table_string(table, section->name);

	return (struct ksym_placed){ .name = name,
				     .start = address,
				     .size = is_resized(name) ? 0 : section->size,
				     .number = section->number,
				     .is_text = pass_of(table, section) == PASS_TEXT };
}

bool ksym_place_by_sysfs(struct ksym_map *map, const struct ksym_placements *sysfs)
{
	const struct ksym_table *table = map->table;
	KSYM_CLEANUP(ksym_memo_release) struct ksym_memo names = { 0 };
	struct ksym_memo_entry *entry;

	for (uint32_t i = 0; i < table->section_count; i++) {
		const char *name = ksym_table_string(table, table->sections[i].name);

		if (!(entry = ksym_memo_of_text(&names, name)))
			return false;
		if (!entry->value && (table->sections[i].size || is_resized(name)))
			entry->value = i + 1;
	}
	ksym_each(shown, sysfs) {
		struct ksym_placed placed = *shown;

		if (!(entry = ksym_memo_of_text(&names, shown->name)))
			return false;
		if (entry->value)
			placed = placed_at(table, &table->sections[entry->value - 1], shown->start);
		if (!shown->freed && !ksym_push(&map->sections, placed))
			return false;
	}
	return true;
}

/* How many symbols share the name, and how many of those precede `symbol` in the source. */
static size_t count_same_name(struct ksym_table *table, const char *name,
			      const struct ksym_symbol *symbol, size_t *before)
{
	size_t count = 0;

	*before = 0;
	for (const struct ksym_symbol *other = NULL;
	     count <= SAME_NAME_LIMIT && (other = ksym_table_find(table, name, other)); count++)
		*before += other->order < symbol->order;
	return count;
}

/* kallsyms keeps the order of the file, so the nth symbol of a name is the nth there too. */
static const struct ksym_symbol *
find_listed(struct ksym_table *table, const struct ksym_symbol *symbol, struct ksym_table *listed)
{
	const char *name = ksym_table_string(table, symbol->name);
	size_t position, listed_position;
	const size_t count = count_same_name(table, name, symbol, &position);

	for (const struct ksym_symbol *match = NULL;
	     count <= SAME_NAME_LIMIT && (match = ksym_table_find(listed, name, match));) {
		if (count_same_name(listed, name, match, &listed_position) != count)
			break;
		if (listed_position == position)
			return match;
	}
	return NULL;
}

static bool find_anchor(struct ksym_table *table, uint32_t section, const struct ksym_map *listed,
			uint64_t *start)
{
	for (uint32_t i = ksym_table_seek(table, section, 0);
	     i < table->symbol_count && table->symbols[i].section == section; i++) {
		const struct ksym_symbol *match =
			find_listed(table, &table->symbols[i], listed->table);

		if (match && ksym_map_address(listed, match, start)) {
			*start -= table->symbols[i].value;
			return true;
		}
	}
	return false;
}

bool ksym_place_by_anchors(struct ksym_map *map, const struct ksym_map *listed)
{
	struct ksym_table *table = map->table;
	uint64_t start;

	map->is_partial = true;
	for (const struct ksym_section *section = table->sections;
	     section < table->sections + table->section_count; section++)
		if (section->size && pass_of(table, section) != PASS_NEVER &&
		    find_anchor(table, section->number, listed, &start) &&
		    !ksym_push(&map->sections, placed_at(table, section, start)))
			return false;
	return true;
}

struct layout {
	const struct ksym_table *table;
	struct ksym_placements *sections;
	uint64_t next;
	bool init; /* lay out the init sections, not the others */
	bool exact_only; /* stop where the file no longer tells */
	bool stopped;
};

static bool lay_out_pass(struct layout *layout, enum pass pass)
{
	const struct ksym_table *table = layout->table;
	const bool keeps_init = ksym_arch_info(table->header->identity.arch)->keeps_init_sections;

	for (const struct ksym_section *section = table->sections;
	     section < table->sections + table->section_count && !layout->stopped; section++) {
		const char *name = ksym_table_string(table, section->name);
		const bool is_init = ksym_section_is_init(name) && !keeps_init;

		if (is_init != layout->init || pass_of(table, section) != pass)
			continue;
		layout->stopped = layout->exact_only && is_resized(name);
		if (layout->stopped)
			break;
		layout->next = ksym_round_up(layout->next, ksym_max(section->alignment, 1));
		if (section->size &&
		    !ksym_push(layout->sections, placed_at(table, section, layout->next)))
			return false;
		layout->next += section->size;
	}
	return true;
}

/* Linux 6.4 gave each pass memory of its own, and RHEL 9 took that change. */
static bool loads_as_one_block(const struct ksym_identity *identity)
{
	return strverscmp(identity->release, "5.0") >= 0 &&
	       strverscmp(identity->release, "6.4") < 0 && !strstr(identity->release, ".el9");
}

bool ksym_place_by_layout(struct ksym_map *map, const struct ksym_module_memory *memory)
{
	const struct ksym_identity *identity = &map->table->header->identity;
	const enum ksym_module_layout rule = ksym_arch_info(identity->arch)->module_layout;
	const enum pass last =
		rule == KSYM_LAYOUT_PAGED && loads_as_one_block(identity) ? PASS_DATA : PASS_TEXT;
	const size_t anchored = map->sections.count; /* these are in the file's order */
	KSYM_FREED struct ksym_placements predicted = { 0 };
	struct layout layout = { map->table, &predicted, memory->base, .exact_only = true };

	map->is_partial = true;

	/* perf records where the PLT ends, but a base on a page boundary is where it starts. */
	if (!memory->base || rule == KSYM_LAYOUT_UNKNOWN ||
	    (rule == KSYM_LAYOUT_AFTER_PLT && memory->base % memory->page_size == 0))
		return true;
	for (enum pass pass = PASS_TEXT; pass <= last; pass++) {
		if (!lay_out_pass(&layout, pass))
			return false;
		layout.next = ksym_round_up(layout.next, memory->page_size);
	}
	ksym_each(section, &predicted) {
		const struct ksym_placed *known =
			ksym_last_up_to(map->sections.items, anchored, number, section->number);
		const uint64_t start = known && known->number == section->number ? known->start : 0;

		/* If one predicted address is wrong, none of the others is used. */
		if (start && start != section->start) {
			map->sections.count = anchored;
			break;
		}
		if (!start && !ksym_push(&map->sections, *section))
			return false;
	}
	return true;
}

bool ksym_place_anywhere(struct ksym_map *map)
{
	struct layout layout = { .table = map->table, .sections = &map->sections };

	for (int init = 0; init <= 1; init++) {
		for (enum pass pass = PASS_TEXT; pass < PASS_NEVER; pass++) {
			layout.init = init;
			layout.next = ksym_round_up(layout.next, KSYM_MIB) + KSYM_MIB;
			if (!lay_out_pass(&layout, pass))
				return false;
		}
	}
	return true;
}

/* Whether any section of code that stays in memory has no address. */
static bool lacks_text(const struct ksym_map *map)
{
	const struct ksym_table *table = map->table;
	size_t wanted = 0, placed = 0;

	for (const struct ksym_section *section = table->sections;
	     section < table->sections + table->section_count; section++) {
		const char *name = ksym_table_string(table, section->name);

		wanted += pass_of(table, section) == PASS_TEXT &&
			  (section->size || is_resized(name)) && !ksym_section_is_init(name);
	}
	ksym_each(section, &map->sections)
		placed += section->is_text && !ksym_section_is_init(section->name);
	return placed < wanted;
}

bool ksym_place_finish(struct ksym_map *map, const struct ksym_module_memory *memory)
{
	map->is_module = true;
	map->lacks_text = map->is_partial && lacks_text(map);
	ksym_each(section, &map->sections)
		if (section->number && !ksym_map_place(map, section->number, section->start))
			return false;
	ksym_map_freeze(map);
	return ksym_regions_from_sections(map, memory);
}

bool ksym_place_listed(struct ksym_map *map, uint64_t origin,
		       const struct ksym_module_memory *memory)
{
	map->is_module = true;
	if (!ksym_map_place(map, KSYM_LINKED, origin))
		return false;
	ksym_each(section, memory->sysfs)
		if (!section->freed && !ksym_push(&map->sections, *section))
			return false;
	return map->sections.count ? ksym_regions_from_sections(map, memory) :
				     ksym_regions_from_symbols(map, memory);
}

bool ksym_place_is_plausible(const struct ksym_map *map, const struct ksym_module_memory *memory)
{
	const struct ksym_table *table = map->table;
	uint64_t needed = 0, end = 0;

	for (const struct ksym_section *section = table->sections;
	     section < table->sections + table->section_count; section++)
		if (pass_of(table, section) < (memory->size_is_cut ? PASS_READ_ONLY : PASS_NEVER) &&
		    !ksym_section_is_init(ksym_table_string(table, section->name)))
			needed += section->size;
	ksym_each(section, &map->sections) {
		if (section->start < end || (section->is_text && !section->number))
			return false;
		end = section->start + section->size;
	}
	return !memory->size || needed <= memory->size;
}
