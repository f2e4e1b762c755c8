#include "symtab/map.h"

/* A run with fewer symbols stays in the processor's cache. */
#define LARGE_RUN 16384

/* Few buckets hold more symbols. Searching this many always takes the same steps. */
#define WINDOW 8

#define CACHE_LINE 64

bool ksym_map_place(struct ksym_map *map, uint32_t section, uint64_t bias)
{
	struct ksym_run run = { .bias = bias,
				.first = ksym_table_seek(map->table, section, 0),
				.end = ksym_table_seek(map->table, section + 1, 0) };

	if (run.first >= run.end)
		return true;
	run.start = map->table->symbols[run.first].value + bias;
	return ksym_push(&map->runs, run);
}

/* Of sections that start together, the one that has the bytes comes last. */
static int compare_placed(const void *left, const void *right)
{
	const struct ksym_placed *a = left, *b = right;

	return a->start != b->start ? KSYM_ORDER(a->start, b->start) : KSYM_ORDER(a->size, b->size);
}

void ksym_placements_sort(struct ksym_placements *sections)
{
	ksym_sort(sections, compare_placed);
}

void ksym_map_freeze(struct ksym_map *map)
{
	ksym_sort_by(&map->runs, start);
	ksym_sort_by(&map->regions, start);
	ksym_placements_sort(&map->sections);
}

void ksym_map_release(struct ksym_map *map)
{
	ksym_each(run, &map->runs)
		free(run->buckets);
	free(map->regions.items);
	free(map->sections.items);
	free(map->runs.items);
	*map = (struct ksym_map){ 0 };
}

const struct ksym_region *ksym_regions_find(const struct ksym_regions *regions, uint64_t address)
{
	return ksym_range_at(regions->items, regions->count, address);
}

const struct ksym_placed *ksym_placements_below(const struct ksym_placements *sections,
						uint64_t address)
{
	const size_t count = ksym_bisect(at, sections->count, sections->items[at].start <= address);

	return count ? &sections->items[count - 1] : NULL;
}

/* Between two and four buckets for each symbol. */
static void fill_buckets(struct ksym_run *run, const struct ksym_symbol *symbols, uint32_t count)
{
	const uint64_t span = symbols[count - 1].value - symbols->value;

	while (span >> run->shift >= 4 * count)
		run->shift++;
	run->bucket_count = (uint32_t)(span >> run->shift) + 1;

	uint32_t *buckets = calloc(run->bucket_count + 1, sizeof(*buckets));

	if (!buckets)
		return;
	for (uint32_t i = 0; i < count; i++)
		buckets[ksym_min((symbols[i].value - symbols->value) >> run->shift,
				 run->bucket_count - 1) +
			1] = i + 1;
	for (uint32_t bucket = 0, at = 0; bucket <= run->bucket_count; bucket++)
		buckets[bucket] = at = (uint32_t)ksym_max(at, buckets[bucket]);
	run->buckets = buckets;
}

/* Bisecting a whole kernel misses the processor's cache at most steps; buckets skip those. */
static size_t count_up_to(struct ksym_run *run, const struct ksym_symbol *symbols, uint64_t value)
{
	const uint32_t count = run->end - run->first;
	const uint32_t *buckets = run->buckets;

	if (!buckets && count >= LARGE_RUN && ++run->searches == count / 16)
		fill_buckets(run, symbols, count);
	if (!buckets || value < symbols->value)
		return ksym_count_up_to(symbols, count, value, value);

	const uint64_t bucket = (value - symbols->value) >> run->shift;

	if (bucket >= run->bucket_count)
		return count;

	const uint32_t low = buckets[bucket];
	const size_t width = ksym_min(ksym_max(buckets[bucket + 1] - low, WINDOW), count - low);

	return low + ksym_bisect(at, width, symbols[low + at].value <= value);
}

void ksym_map_prefetch(const struct ksym_map *map, const uint64_t *addresses, size_t count)
{
	const struct ksym_run *run = map->runs.items;
	const uint32_t *buckets = map->runs.count ? run->buckets : NULL;

	for (size_t i = 0; buckets && i < count; i++) {
		const uint64_t bucket = (addresses[i] - run->start) >> run->shift;
		const struct ksym_symbol *symbols = map->table->symbols + run->first;

		if (bucket >= run->bucket_count)
			continue;

		const char *before = (const char *)&symbols[buckets[bucket] - (bucket > 0)];

#pragma GCC unroll 4
		for (size_t at = 0; at <= WINDOW * sizeof(*symbols); at += CACHE_LINE)
			__builtin_prefetch(before + at);
	}
}

/* The same for the value of a symbol that is in the run. */
static size_t count_through(const struct ksym_symbol *symbols, size_t count,
			    const struct ksym_symbol *symbol)
{
	size_t at = (size_t)(symbol - symbols);

	while (at < count && symbols[at].value == symbol->value)
		at++;
	return at;
}

/* The first alias at or below an address in a run that starts no later, and what follows it. */
static void search_run(const struct ksym_map *map, struct ksym_run *run, uint64_t address,
		       const struct ksym_symbol *known, struct ksym_neighbours *found)
{
	const struct ksym_symbol *symbols = map->table->symbols + run->first;
	const size_t count = run->end - run->first;
	const size_t above = known && known >= symbols && known < symbols + count ?
				     count_through(symbols, count, known) :
				     count_up_to(run, symbols, address - run->bias);

	if (above < count)
		found->next = ksym_min(found->next, symbols[above].value + run->bias);
	if (!above)
		return;

	const struct ksym_symbol *best = &symbols[above - 1];
	const uint64_t start = best->value + run->bias;
	uint32_t size = best->size;

	for (; best > symbols && best[-1].value == best->value; best--)
		size = (uint32_t)ksym_max(size, best[-1].size);

	const char *name = ksym_table_string(map->table, best->name);

	__builtin_prefetch(name);
	__builtin_prefetch(name + CACHE_LINE / 2);
	if (found->symbol && start == found->start)
		size = found->size = (uint32_t)ksym_max(size, found->size);
	if (!found->symbol || start > found->start ||
	    (start == found->start && best->order < found->symbol->order))
		*found = (struct ksym_neighbours){ best, start, found->next, size };
}

/* `known` is a symbol at that very address, or NULL. */
static struct ksym_neighbours find_neighbours(const struct ksym_map *map, uint64_t address,
					      const struct ksym_symbol *known)
{
	const size_t count = ksym_count_up_to(map->runs.items, map->runs.count, start, address);
	struct ksym_neighbours found = { .next = UINT64_MAX };

	if (count < map->runs.count)
		found.next = map->runs.items[count].start;

	/* A symbol that marks the end of one section shares its address with the next. */
	for (size_t i = count > 2 ? count - 2 : 0; i < count; i++)
		search_run(map, &map->runs.items[i], address, known, &found);
	return found;
}

struct ksym_neighbours ksym_map_neighbours(const struct ksym_map *map, uint64_t address)
{
	return find_neighbours(map, address, NULL);
}

uint64_t ksym_map_section_end(const struct ksym_map *map, const struct ksym_placed *section)
{
	if (section->size)
		return section->start + section->size;

	const struct ksym_region *region = ksym_regions_find(&map->regions, section->start);
	const uint64_t end = region ? region->end : section->start;
	const bool is_last = section + 1 >= map->sections.items + map->sections.count;

	return is_last ? end : ksym_min(section[1].start, end);
}

static bool kernel_would_mislead(const struct ksym_map *map, const struct ksym_location *location,
				 const struct ksym_neighbours *near, uint64_t address)
{
	const struct ksym_placed *section = location->section;

	if (!section->is_text && location->symbol && near->size &&
	    address - near->start >= near->size)
		return true;
	if (!map->is_module || (location->symbol && near->start >= section->start))
		return false;
	return !section->is_text || near->next >= ksym_map_section_end(map, section);
}

bool ksym_map_locate_known(const struct ksym_map *map, uint64_t address,
			   const struct ksym_symbol *known, struct ksym_location *location)
{
	const struct ksym_neighbours near = find_neighbours(map, address, known);
	const struct ksym_region *region = ksym_regions_find(&map->regions, address);
	const struct ksym_placed *section = ksym_placements_below(&map->sections, address);

	*location = (struct ksym_location){ .start = address, .end = address };
	if (!region) {
		/* A marker such as _end, which has an address and no extent. */
		location->symbol = near.start == address && !map->is_module ? near.symbol : NULL;
		return location->symbol != NULL;
	}
	if (section && section->start < region->start && address - section->start >= section->size)
		section = NULL;
	location->section = section;
	if (near.symbol && near.start >= region->start) {
		location->symbol = near.symbol;
		location->start = near.start;
		location->end = ksym_min(near.next, region->end);
		location->loose_end =
			map->is_module &&
			near.next >= (section ? ksym_map_section_end(map, section) : region->end);
	}
	if (!section)
		return true;

	/* Past its end may lie a section that could not be placed. */
	if (map->is_partial && !section->is_text && address >= ksym_map_section_end(map, section))
		return false;
	if (!kernel_would_mislead(map, location, &near, address))
		return true;
	location->symbol = NULL;
	location->names_section = true;
	location->start = location->end = location->section->start;
	return true;
}

bool ksym_map_address(const struct ksym_map *map, const struct ksym_symbol *symbol,
		      uint64_t *address)
{
	const size_t position = (size_t)(symbol - map->table->symbols);
	const struct ksym_run *found =
		ksym_first(run, &map->runs, position >= run->first && position < run->end);

	if (found)
		*address = symbol->value + found->bias;
	return found;
}
