#include "symtab/cache.h"

struct ksym_table *ksym_cache_read_table(const struct ksym_cache *cache,
					 const struct ksym_cache_key *key)
{
	struct ksym_table *table = NULL;
	struct ksym_blob storage;
	struct ksym_bytes image;

	if (ksym_cache_read(cache, key, &storage, &image))
		ksym_table_open(storage, image, &table, KSYM_IGNORE);
	return table;
}
