/*
 * What /proc/modules, sysfs and /proc/kallsyms would have shown of the loaded modules, from each
 * one's struct module. These leave their failures in the walk.
 */
#pragma once

#include "dump/walk.h"
#include "modules/list.h"

/* Adds each module that can be read. */
void ksym_dump_modules(struct ksym_walk *walk, struct ksym_module_list *list);

/* All of its sections, or none. They are still to be finished. */
void ksym_dump_sections(struct ksym_walk *walk, struct ksym_lvalue module,
			struct ksym_module_sysfs *sysfs);

/* Unknown if it cannot be read. */
struct ksym_build_id ksym_dump_build_id(struct ksym_memory *memory,
					const struct ksym_placements *sections);

/* All of its symbols, whose values count from `*origin`; or NULL. */
struct ksym_table *ksym_dump_module_symbols(struct ksym_walk *walk, struct ksym_lvalue module,
					    uint64_t *origin);

/* Its split BTF; empty if it has none. */
struct ksym_blob ksym_dump_module_btf(struct ksym_walk *walk, struct ksym_lvalue module);
