/* A boot that has no /proc and no /sys, such as a dump's, written as those would show it. */
#pragma once

#include "boot/boot.h"

/* `path` is such as "/proc/modules". */
typedef void ksym_boot_file_fn(void *context, const char *path, struct ksym_bytes content);

/*
 * Its symbols, modules, sections and build-ids. `core`, which may be NULL, stands in for symbols
 * that it does not list itself. Hold the store's lock. False if memory ran out.
 */
bool ksym_boot_list_files(struct ksym_boot *boot, struct ksym_table *core, ksym_boot_file_fn *each,
			  void *context);

/* The way back for what /proc has no place for. Each leaves any other boot as it is. */
void ksym_boot_add_listed_kaslr(struct ksym_boot *boot);
void ksym_boot_add_listed_failure(const struct ksym_boot *boot, struct ksym_module_list *list);
void ksym_boot_add_listed_sizes(const struct ksym_boot *boot, struct ksym_generated_list *list);
