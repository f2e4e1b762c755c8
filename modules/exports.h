/* The symbols that a kernel or a module offers to modules. */
#pragma once

#include "base/vector.h"
#include "elf/file.h"

/* Its strings are borrowed from what it was read from. */
struct ksym_export {
	struct ksym_bytes name;
	struct ksym_bytes module; /* from Module.symvers: its path there; empty for the core */
	struct ksym_bytes namespace; /* empty for none */
	uint32_t crc;
	bool has_crc;
	bool gpl_only;
};

/* Sorted by name. */
KSYM_NAMED_VECTOR(ksym_exports, struct ksym_export);

void ksym_exports_sort(struct ksym_exports *exports);
struct ksym_export *ksym_exports_find(const struct ksym_exports *exports, const char *name);

/* Adds the lines of a Module.symvers. Errors give the line, and do not name the file. */
int ksym_exports_parse(struct ksym_bytes text, struct ksym_exports *exports,
		       struct ksym_error *err);

/* Adds those of a module or a vmlinux that has its symbol table. False if memory ran out. */
bool ksym_exports_of_elf(const struct ksym_elf *elf, struct ksym_exports *exports);

/* One of a linked kernel's arrays of struct kernel_symbol, and the arrays that run beside it. */
struct ksym_export_array {
	uint64_t address;
	struct ksym_bytes entries, crcs, flags;
	bool gpl_only;

	struct ksym_arch arch;
	struct ksym_bytes (*bytes_at)(void *context, uint64_t address);
	void *context;
};

/* Adds its entries. False if they fit no known layout, or memory ran out. */
bool ksym_exports_of_array(const struct ksym_export_array *array, struct ksym_exports *exports);

/*
 * The same where nothing marks the arrays: `memory` has the whole kernel as its entries, and they
 * are found by a function that is exported to any licence.
 */
bool ksym_exports_by_search(const struct ksym_export_array *memory, const char *name,
			    uint64_t address, struct ksym_exports *exports);
