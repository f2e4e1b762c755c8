/* A hash table from runs of words to one word. A zeroed memo is empty. */
#pragma once

#include "base/hash.h"
#include "base/index.h"
#include "base/vector.h"

struct ksym_memo_entry {
	uint32_t value; /* 0 in a new entry */
	uint32_t length;
	uint64_t key[];
};

struct ksym_memo {
	KSYM_VECTOR(uint64_t) words; /* the entries, back to back */
	struct ksym_index index;
};

/* Leaves it empty. */
void ksym_memo_release(struct ksym_memo *memo);

/* An entry moves when another is added, but its handle stays. */
static inline uint32_t ksym_memo_handle(const struct ksym_memo *memo,
					const struct ksym_memo_entry *entry)
{
	return (uint32_t)((const uint64_t *)entry - memo->words.items);
}

static inline struct ksym_memo_entry *ksym_memo_entry(const struct ksym_memo *memo, size_t handle)
{
	return (struct ksym_memo_entry *)(memo->words.items + handle);
}

static inline uint64_t ksym_memo_hash(const uint64_t *key, size_t length)
{
	uint64_t mixed = length;

	/* Only the rotation is between one word and the next, so the products overlap. */
	for (size_t i = 0; i < length; i++)
		mixed = (mixed << 23 | mixed >> 41) + key[i] * 0xff51afd7ed558ccd;
	return ksym_hash_word(mixed, mixed >> 32);
}

static inline struct ksym_memo_entry *ksym_memo_probe(const struct ksym_memo *memo, uint64_t hash,
						      const uint64_t *key, size_t length)
{
	struct ksym_probe probe = ksym_index_probe(&memo->index, hash);

	for (size_t handle; ksym_probe_next(&probe, &handle);) {
		struct ksym_memo_entry *entry = ksym_memo_entry(memo, handle);
		uint64_t difference = 0;

		if (entry->length != length)
			continue;
		if (length > 4) {
			if (!memcmp(entry->key, key, length * sizeof(*key)))
				return entry;
			continue;
		}
		for (size_t i = 0; i < length; i++)
			difference |= entry->key[i] ^ key[i];
		if (!difference)
			return entry;
	}
	return NULL;
}

/* NULL if there is none. */
static inline struct ksym_memo_entry *ksym_memo_find(const struct ksym_memo *memo,
						     const uint64_t *key, size_t length)
{
	return ksym_memo_probe(memo, ksym_memo_hash(key, length), key, length);
}

struct ksym_memo_entry *ksym_memo_add(struct ksym_memo *memo, const uint64_t *key, size_t length);

/* Finds the entry or adds it. NULL if memory ran out. */
static inline struct ksym_memo_entry *ksym_memo_get(struct ksym_memo *memo, const uint64_t *key,
						    size_t length)
{
	return ksym_memo_find(memo, key, length) ?: ksym_memo_add(memo, key, length);
}

/* The same for the words given, and for a string. */
#define ksym_memo_of(memo, ...)                              \
	({                                                   \
		const uint64_t key_[] = { __VA_ARGS__ };     \
		ksym_memo_get(memo, key_, KSYM_COUNT(key_)); \
	})
struct ksym_memo_entry *ksym_memo_of_text(struct ksym_memo *memo, const char *text);

#define KSYM_MEMO_BATCH 64

struct ksym_memo_query {
	const uint64_t *key;
	size_t length;
	uint32_t handle; /* the answer */
};

/* Gets up to a batch of entries, waiting for memory once for all. False if memory ran out. */
bool ksym_memo_get_batch(struct ksym_memo *memo, struct ksym_memo_query *queries, size_t count);

static inline uint64_t ksym_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/* Appends to a vector, and has the entry remember the item's position plus one. */
#define ksym_memo_push(entry, vector, ...) \
	(ksym_push(vector, __VA_ARGS__) && ((entry)->value = (uint32_t)(vector)->count))

/* The same unless it remembers one already. False if memory ran out, or the entry is NULL. */
#define ksym_memo_fill(entry, vector, ...) \
	((entry) && ((entry)->value || ksym_memo_push(entry, vector, __VA_ARGS__)))
