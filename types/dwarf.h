/* Types from DWARF. Errors do not name the file. */
#pragma once

#include "elf/file.h"
#include "root/path.h"
#include "symtab/cache.h"
#include "types/types.h"

/*
 * Borrows `elf`, `cache` and `path`. The first search by name reads every unit, which takes seconds
 * in a vmlinux, and leaves an index in the cache. The functions below need no index.
 */
int ksym_dwarf_types_open(const struct ksym_elf *elf, struct ksym_cache *cache,
			  const struct ksym_path *path, struct ksym_types **out,
			  struct ksym_error *err);

/* The type, function, variable or parameter whose entry is at this offset of .debug_info. */
struct ksym_type ksym_dwarf_type_at(struct ksym_types *types, uint64_t offset);

/* The function whose code is at `address`, in the unit at this offset; or KSYM_ENOENT. */
int ksym_dwarf_function(struct ksym_types *types, uint64_t unit, uint64_t address,
			struct ksym_type *function, struct ksym_error *err);

/*
 * The variable outside any function that has this name and link address, or in a module this offset
 * into its section. KSYM_ENOENT if there is none.
 */
int ksym_dwarf_variable(struct ksym_types *types, const char *name, uint64_t address,
			struct ksym_type *variable, struct ksym_error *err);
