/* A map ties runtime addresses to one object's table. All relocation happens here. */
#pragma once

#include "base/vector.h"
#include "symtab/table.h"

/* Memory that the object owns. */
struct ksym_region {
	uint64_t start, end;
	bool is_text;
};

/* A section, at its runtime address. */
struct ksym_placed {
	const char *name;
	uint64_t start;
	uint64_t size; /* 0 if it is not known */
	uint32_t number; /* in the table; 0 if it has no such section */
	bool is_text;
	bool freed; /* an init section whose memory has gone back to the kernel */
};

/* Symbols of the table that move together: address = value + bias. */
struct ksym_run {
	uint64_t start; /* the address of the first */
	uint64_t bias;
	uint32_t first, end;

	/* Built once it has been searched often: where each bucket of 2^shift bytes starts. */
	uint32_t *_Atomic buckets;
	uint32_t shift, bucket_count;
	atomic_uint searches;
};

KSYM_NAMED_VECTOR(ksym_regions, struct ksym_region);

KSYM_NAMED_VECTOR(ksym_placements, struct ksym_placed);

/* Each list is sorted by address. */
struct ksym_map {
	struct ksym_table *table; /* borrowed */
	struct ksym_regions regions;
	struct ksym_placements sections; /* without those that were freed after init */
	KSYM_VECTOR(struct ksym_run) runs;
	bool is_module;
	bool is_partial; /* some sections may be in memory, but it is not known where */
	bool lacks_text; /* code is among those */
};

/* The symbols on either side of an address, whatever lies between. */
struct ksym_neighbours {
	const struct ksym_symbol *symbol; /* the best at or below it, or NULL */
	uint64_t start;
	uint64_t next; /* the address of the first above it, or UINT64_MAX */
	uint32_t size; /* the largest ELF size among the aliases at `start` */
};

/* What is at an address. */
struct ksym_location {
	const struct ksym_placed *section;
	const struct ksym_symbol *symbol; /* NULL if none covers the address */
	uint64_t start, end; /* of the symbol, or else of the section */
	bool loose_end; /* the symbol is the last of its section, so its size includes padding */
	bool names_section; /* the symbol that the kernel would print does not cover the address */
};

/* Places the table's symbols of one section, or its KSYM_LINKED ones. False if memory ran out. */
bool ksym_map_place(struct ksym_map *map, uint32_t section, uint64_t bias);

/* Call once everything is placed. */
void ksym_map_freeze(struct ksym_map *map);
void ksym_map_release(struct ksym_map *map);

const struct ksym_region *ksym_regions_find(const struct ksym_regions *regions, uint64_t address);
void ksym_placements_sort(struct ksym_placements *sections);

/* The last section that starts at or below the address, or NULL. */
const struct ksym_placed *ksym_placements_below(const struct ksym_placements *sections,
						uint64_t address);

struct ksym_neighbours ksym_map_neighbours(const struct ksym_map *map, uint64_t address);

#define KSYM_MAP_BATCH 32

/* Starts to read the symbols at up to a batch of addresses, so that their searches wait once. */
void ksym_map_prefetch(const struct ksym_map *map, const uint64_t *addresses, size_t count);

/* Where a section ends if its size is known, and else the latest that it can. */
uint64_t ksym_map_section_end(const struct ksym_map *map, const struct ksym_placed *section);

/* False if the object has nothing there. `known`, a symbol at that very address, saves a search. */
bool ksym_map_locate_known(const struct ksym_map *map, uint64_t address,
			   const struct ksym_symbol *known, struct ksym_location *location);

static inline bool ksym_map_locate(const struct ksym_map *map, uint64_t address,
				   struct ksym_location *location)
{
	return ksym_map_locate_known(map, address, NULL, location);
}

/* False if the symbol's section is not placed. */
bool ksym_map_address(const struct ksym_map *map, const struct ksym_symbol *symbol,
		      uint64_t *address);
