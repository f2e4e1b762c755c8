/* Symbol tables in the cache. */
#pragma once

#include "base/cache.h"
#include "symtab/table.h"

/* An entry that holds a table's image; NULL if there is none. */
struct ksym_table *ksym_cache_read_table(const struct ksym_cache *cache,
					 const struct ksym_cache_key *key);
