/* A hash index from keys to positions in an array that the caller keeps. Start it zeroed. */
#pragma once

#include "base/macros.h"

struct ksym_index {
	struct ksym_index_slot {
		uint32_t hash;
		uint32_t position; /* plus one; 0 in a free slot */
	} * slots; /* free() them when done */
	size_t mask, count;
};

/* False if memory ran out. */
bool ksym_index_add(struct ksym_index *index, uint64_t hash, size_t position);

/* Walks the positions that were added with one hash; the caller compares the keys. */
struct ksym_probe {
	const struct ksym_index *index;
	uint32_t hash;
	size_t slot;
};

static inline struct ksym_probe ksym_index_probe(const struct ksym_index *index, uint64_t hash)
{
	return (struct ksym_probe){ index, (uint32_t)hash, (uint32_t)hash };
}

static inline bool ksym_probe_next(struct ksym_probe *probe, size_t *position)
{
	while (probe->index->slots) {
		struct ksym_index_slot slot =
			probe->index->slots[probe->slot++ & probe->index->mask];

		if (!slot.position)
			break;
		if (slot.hash == probe->hash) {
			*position = slot.position - 1;
			return true;
		}
	}
	return false;
}
