#include "base/text.h"
#include "modules/place.h"

/* No function is this long, so text that is further apart is in two regions. */
#define TEXT_GAP_LIMIT KSYM_MIB

static struct ksym_region *last_region(const struct ksym_map *map)
{
	const struct ksym_regions *regions = &map->regions;

	return regions->items && regions->count ? &regions->items[regions->count - 1] : NULL;
}

static bool is_within(const struct ksym_module_memory *memory, uint64_t address)
{
	return address - memory->base < memory->size;
}

/* Before Linux 6.4: everything between base and size, with read-only data before the rest. */
static bool is_one_block(const struct ksym_map *map, const struct ksym_module_memory *memory)
{
	bool seen_data = false;

	ksym_each(section, &map->sections) {
		if (!is_within(memory, section->start) ||
		    (seen_data && ksym_starts_with(section->name, ".note")))
			return false;
		seen_data |= strcmp(section->name, ".gnu.linkonce.this_module") == 0;
	}
	return seen_data;
}

/* Where a section of unknown size must at least reach: past the last symbol in it. */
static uint64_t least_end(const struct ksym_map *map, const struct ksym_module_memory *memory,
			  struct ksym_placed *section)
{
	const struct ksym_placed *shown = ksym_placements_below(memory->sysfs, section->start);
	uint64_t limit = section->start + ksym_max(memory->size, TEXT_GAP_LIMIT);

	/* ftrace may list init functions, which lie in a freed section. */
	if (shown && shown + 1 < memory->sysfs->items + memory->sysfs->count)
		limit = ksym_min(limit, shown[1].start);

	const struct ksym_neighbours last = ksym_map_neighbours(map, limit - 1);

	if (!last.symbol || last.start < section->start)
		return section->start + 1;
	section->is_text |= last.symbol->type == 't' || last.symbol->type == 'T';
	return last.start + 1;
}

/*
 * A last function or variable of unknown size may run on into more pages. The module's next
 * allocation follows after one guard page if it fits there, and the regions add up to its size.
 */
static void extend_to_next_allocation(struct ksym_map *map, const struct ksym_module_memory *memory)
{
	const uint64_t page = memory->page_size;
	uint64_t unclaimed = memory->size;

	ksym_each(region, &map->regions)
		unclaimed -= ksym_min(unclaimed, region->end - region->start);
	ksym_each(region, &map->regions) {
		const struct ksym_placed *last =
			ksym_placements_below(&map->sections, region->end - 1);
		const struct ksym_placed *next =
			ksym_placements_below(memory->sysfs, region->end - 1);

		if (!last || last->size || !next ||
		    ++next == memory->sysfs->items + memory->sysfs->count || next->start % page ||
		    next->start < region->end + 2 * page)
			continue;

		const uint64_t more = next->start - page - region->end;

		if (more == unclaimed || (more == page && page <= unclaimed)) {
			region->end += more;
			unclaimed -= more;
		}
	}
}

/* Memory comes in whole pages, and the kernel names the padding after a section too. */
static void round_to_pages(struct ksym_map *map, const struct ksym_module_memory *memory,
			   bool one_block)
{
	ksym_each(region, &map->regions) {
		const bool is_last = region == last_region(map);
		const uint64_t next = is_last ? memory->base + memory->size : region[1].start;

		if (one_block)
			region->end = ksym_max(region->end, next);
		else if (!region->is_text || !map->lacks_text)
			region->end = ksym_min(ksym_round_up(region->end, memory->page_size),
					       is_last ? UINT64_MAX : next);
	}

	/* s390 puts a GOT and a PLT there, and arm64 may put its padding. */
	struct ksym_region *first =
		ksym_first(region, &map->regions, region->start >= memory->base);

	if (first && first->is_text && is_within(memory, first->start) &&
	    (first == map->regions.items || first[-1].end <= memory->base))
		first->start = memory->base;
}

static bool continues_region(const struct ksym_map *map, const struct ksym_module_memory *memory,
			     const struct ksym_region *region, const struct ksym_placed *section)
{
	if (region->is_text != section->is_text)
		return false;
	if (map->is_partial)
		return section->start - region->end < (map->lacks_text ? 64 : memory->page_size);

	/* Every region starts on a page, and one region holds all the text. */
	return section->start % memory->page_size ||
	       section->start <= ksym_round_up(region->end, memory->page_size) ||
	       (section->is_text && is_within(memory, section->start) &&
		!ksym_section_is_init(section->name));
}

bool ksym_regions_from_sections(struct ksym_map *map, const struct ksym_module_memory *memory)
{
	const bool one_block = !map->is_partial && is_one_block(map, memory);

	ksym_each(section, &map->sections) {
		const uint64_t end = section->size ? section->start + section->size :
						     least_end(map, memory, section);
		struct ksym_region *region = last_region(map);

		if (region && continues_region(map, memory, region, section))
			region->end = ksym_max(region->end, end);
		else if (!ksym_push(&map->regions,
				    (struct ksym_region){ section->start, end, section->is_text }))
			return false;
	}
	round_to_pages(map, memory, one_block);
	if (!one_block)
		extend_to_next_allocation(map, memory);
	return true;
}

bool ksym_regions_from_symbols(struct ksym_map *map, const struct ksym_module_memory *memory)
{
	const uint64_t page = memory->page_size;
	char previous = 0;

	ksym_each(run, &map->runs) {
		for (const struct ksym_symbol *symbol = map->table->symbols + run->first;
		     symbol < map->table->symbols + run->end; symbol++) {
			const uint64_t address = symbol->value + run->bias;
			const bool is_text = ksym_is_text_letter(symbol->type);
			const char letter = (char)(is_text ? 't' : symbol->type | 0x20);
			struct ksym_region *region = last_region(map);

			/* "d" stands both for data and for what turns read-only after init. */
			const bool same_kind = letter == previous && letter != 'd';
			const uint64_t slack = letter == 'r' && !same_kind ? 0 : page;

			previous = letter;
			if (region && region->is_text == is_text &&
			    (address < ksym_round_up(region->end, page) + slack ||
			     (same_kind && address - region->end < TEXT_GAP_LIMIT)))
				region->end = address + 1;
			else if (!ksym_push(&map->regions,
					    (struct ksym_region){ address, address + 1, is_text }))
				return false;
		}
	}
	round_to_pages(map, memory, false);
	return true;
}
