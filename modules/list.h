/* What the kernel says of its loaded modules, in /proc/modules and /sys/module. */
#pragma once

#include "root/root.h"
#include "symtab/map.h"

#define KSYM_MODULE_NAME_SIZE 64
#define KSYM_MODULE_LIMIT 65536
#define KSYM_MODULE_SECTION_LIMIT 65536

/* One line of /proc/modules. */
struct ksym_module_entry {
	char name[KSYM_MODULE_NAME_SIZE];
	uint64_t base; /* of its text; 0 if it is hidden */
	uint64_t size; /* of all its regions, which need not be adjacent */
	uint64_t this_module; /* the address of its struct; only from a dump */
	bool size_is_cut; /* perf 7 ends each map where the next one starts */
	bool came_later; /* a recording does not have it, but its boot did afterwards */
	bool is_in_memory; /* it is there now, for a boot that can read memory */
	char state[12]; /* Live, Loading or Unloading */
	char taints[16];
	struct ksym_build_id build_id; /* only from a recording or a log */
};

struct ksym_module_list {
	struct ksym_module_entry *items;
	size_t count, capacity;
	uint64_t page_size;
	struct ksym_error failure; /* why the list is not complete, if it is not */
};

/* Adds each module. A line that makes no sense is skipped, and the first such is the error. */
int ksym_module_list_parse(struct ksym_bytes text, struct ksym_module_list *list,
			   struct ksym_error *err);

/* The name that a module has once loaded, from its name, "[name]" or the path of its file. */
char *ksym_module_name(struct ksym_bytes spelling, char name[static KSYM_MODULE_NAME_SIZE]);
/* The same from a string, into one that lasts until its block ends. */
#define ksym_loaded_name(text) \
	ksym_module_name(ksym_bytes_of(text), (char[KSYM_MODULE_NAME_SIZE]){ 0 })

/* Whether the memory of `earlier` may have gone to `later`, which is not the same load. */
bool ksym_module_took_memory(const struct ksym_module_entry *later,
			     const struct ksym_module_entry *earlier);

/* The size of the kernel's pages, which shows in where it puts modules. */
uint64_t ksym_module_page_size(const struct ksym_module_list *list);

/* By name: freed after init on most architectures; filled with call stubs at load time. */
bool ksym_section_is_init(const char *name);
bool ksym_section_is_stubs(const char *name);

struct ksym_module_sysfs {
	struct ksym_placements sections; /* sorted; none if they are missing or hidden */
	struct ksym_names names; /* owns the names of those sections */
	bool out_of_memory; /* so that there are none */
};

void ksym_module_sysfs_read(const struct ksym_root *root, const struct ksym_module_entry *module,
			    uint64_t page_size, struct ksym_module_sysfs *sysfs);

/* The same from another source: add each section, and then finish. False if memory ran out. */
bool ksym_module_sysfs_add(struct ksym_module_sysfs *sysfs, const char *name, uint64_t start);
void ksym_module_sysfs_finish(struct ksym_module_sysfs *sysfs,
			      const struct ksym_module_entry *module, uint64_t page_size);

void ksym_module_sysfs_release(struct ksym_module_sysfs *sysfs);

struct ksym_build_id ksym_module_build_id(const struct ksym_root *root, const char *name);
