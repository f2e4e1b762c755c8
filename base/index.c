#include "base/index.h"

static void insert(struct ksym_index *index, struct ksym_index_slot slot)
{
	size_t at = slot.hash & index->mask;

	while (index->slots[at].position)
		at = (at + 1) & index->mask;
	index->slots[at] = slot;
}

static bool grow(struct ksym_index *index)
{
	struct ksym_index larger = { .mask = 2 * index->mask | 15, .count = index->count };

	larger.slots = calloc(larger.mask + 1, sizeof(*larger.slots));
	if (!larger.slots)
		return false;
	for (size_t i = 0; index->slots && i <= index->mask; i++)
		if (index->slots[i].position)
			insert(&larger, index->slots[i]);
	free(index->slots);
	*index = larger;
	return true;
}

bool ksym_index_add(struct ksym_index *index, uint64_t hash, size_t position)
{
	if (position >= UINT32_MAX || (2 * index->count >= index->mask && !grow(index)))
		return false;
	insert(index, (struct ksym_index_slot){ (uint32_t)hash, (uint32_t)position + 1 });
	index->count++;
	return true;
}
