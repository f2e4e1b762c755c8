/* What a module needs from the kernel, and the loader's rules for granting it. */
#pragma once

#include "modules/exports.h"
#include "modules/list.h"

struct ksym_import {
	const char *name; /* borrowed from the file */
	uint32_t crc;
	bool has_crc;
	bool weak; /* the module can do without it */
};

/* Sorted by name. */
struct ksym_imports {
	struct ksym_import *items;
	size_t count, capacity;
	bool versioned; /* the module has a __versions section */
	bool extended; /* the CRCs are from the table for long names, which Linux 6.14 added */
};

/* The section that holds a module's struct module. */
#define KSYM_THIS_MODULE ".gnu.linkonce.this_module"

/* The CRC of this symbol stands for the layout of struct module. */
#define KSYM_MODULE_LAYOUT "module_layout"

static inline bool ksym_is_layout(const struct ksym_import *import)
{
	return strcmp(import->name, KSYM_MODULE_LAYOUT) == 0;
}

/*
 * Fails unless this is a whole module with its symbols. `module` is NULL for a file that is not
 * ELF. Errors do not name the file.
 */
int ksym_module_check_kind(const struct ksym_elf *module, struct ksym_error *err);

/* After that check: the undefined symbols, and KSYM_MODULE_LAYOUT if it has a CRC. */
int ksym_imports_read(const struct ksym_elf *module, struct ksym_imports *imports,
		      struct ksym_error *err);
struct ksym_import *ksym_imports_find(const struct ksym_imports *imports, const char *name);

/*
 * The same two for a module that may be spoiled in any way, and then may have no imports. A loader
 * that does not know the `extended` table of CRCs reads the other.
 */
int ksym_module_recognise(const struct ksym_elf *module, struct ksym_error *err);
bool ksym_imports_list(const struct ksym_elf *module, bool extended, struct ksym_imports *imports);

static inline bool ksym_crc_differs(const struct ksym_import *import,
				    const struct ksym_export *export)
{
	return import->has_crc && export->has_crc && import->crc != export->crc;
}

bool ksym_module_is_signed(const struct ksym_elf *module);

/* The kernel goes by the name inside, whatever the file is called. Returns `name`. */
char *ksym_module_own_name(const struct ksym_elf *module, const char *path,
			   char name[static KSYM_MODULE_NAME_SIZE]);

/* What its licence says; and whether the loader keeps GPL-only symbols from it. */
bool ksym_module_claims_gpl(const struct ksym_elf *module);
bool ksym_module_is_proprietary(const struct ksym_elf *module);

/* Whether the module imports the namespace or, for "module:a,b-*", is one that it names. */
bool ksym_namespace_allows(struct ksym_bytes namespace, const struct ksym_elf *module,
			   const char *module_name);

/* A module with CRCs may be for another release, so only the rest must be the same. */
bool ksym_vermagic_fits(const char *module, const char *kernel, bool versioned);
