#include "base/memo.h"

void ksym_memo_release(struct ksym_memo *memo)
{
	free(memo->words.items);
	free(memo->index.slots);
	*memo = (struct ksym_memo){ 0 };
}

struct ksym_memo_entry *ksym_memo_add(struct ksym_memo *memo, const uint64_t *key, size_t length)
{
	const size_t words = sizeof(struct ksym_memo_entry) / sizeof(*key) + length;

	if (!ksym_reserve(&memo->words, words) ||
	    !ksym_index_add(&memo->index, ksym_memo_hash(key, length), memo->words.count))
		return NULL;

	struct ksym_memo_entry *entry = ksym_memo_entry(memo, memo->words.count);

	*entry = (struct ksym_memo_entry){ .length = (uint32_t)length };
	memcpy(entry->key, key, length * sizeof(*key));
	memo->words.count += words;
	return entry;
}

struct ksym_memo_entry *ksym_memo_of_text(struct ksym_memo *memo, const char *text)
{
	const size_t size = strlen(text), length = size / sizeof(uint64_t) + 1;
	KSYM_FREED uint64_t *key = calloc(length, sizeof(*key));

	return key ? ksym_memo_get(memo, memcpy(key, text, size + 1), length) : NULL;
}

bool ksym_memo_get_batch(struct ksym_memo *memo, struct ksym_memo_query *queries, size_t count)
{
	const struct ksym_index *index = &memo->index;
	uint64_t hashes[KSYM_MEMO_BATCH];

	for (size_t i = 0; i < count; i++) {
		hashes[i] = ksym_memo_hash(queries[i].key, queries[i].length);
		if (index->slots)
			__builtin_prefetch(&index->slots[hashes[i] & index->mask]);
	}
	for (size_t i = 0, handle; i < count; i++) {
		struct ksym_probe probe = ksym_index_probe(index, hashes[i]);

		if (ksym_probe_next(&probe, &handle)) {
			__builtin_prefetch(memo->words.items + handle);
			__builtin_prefetch(memo->words.items +
					   ksym_min(handle + queries[i].length, memo->words.count));
		}
	}
	for (size_t i = 0; i < count; i++) {
		struct ksym_memo_query *query = &queries[i];
		const struct ksym_memo_entry *entry =
			ksym_memo_probe(memo, hashes[i], query->key, query->length) ?:
				ksym_memo_add(memo, query->key, query->length);

		if (!entry)
			return false;
		query->handle = ksym_memo_handle(memo, entry);
	}
	return true;
}
