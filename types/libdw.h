/* What the two files that read DWARF share. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "dwarf/debug.h"
#include "types/dwarf.h"
#include "types/private.h"

/* Where something of a name is. These are sorted, and the cache stores them as they are. */
struct ksym_dwarf_name {
	uint32_t hash, offset;
};

struct ksym_dwarf {
	struct ksym_types types;
	struct ksym_cache *cache;
	struct ksym_cache_key key;

	pthread_mutex_t lock; /* for the rest, since libdw reads on demand */
	struct ksym_debug debug;
	struct ksym_bytes info;
	Dwarf *handle;

	bool has_index;
	struct ksym_error damage; /* that kept the index from being built */
	struct ksym_blob index_storage;
	const struct ksym_dwarf_name *names;
	size_t name_count;
	size_t address_searches;
};

/* dwarf_types.c. Load it first. The next three need the lock, and the last two take it. */
int ksym_dwarf_load(struct ksym_error *err);
struct ksym_type ksym_dwarf_read(struct ksym_dwarf *dwarf, Dwarf_Die *die);
enum ksym_type_kind ksym_dwarf_kind(int tag);
uint64_t ksym_dwarf_number(Dwarf_Die *die, unsigned int attribute); /* 0 if it has none */

struct ksym_type ksym_dwarf_target(struct ksym_type type);
bool ksym_dwarf_next(struct ksym_type type, struct ksym_type_member *member);
