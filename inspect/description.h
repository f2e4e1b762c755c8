/* One module: what it says of itself, what it takes from others, and what it offers them. */
#pragma once

#include "kernel/kernel.h"
#include "modules/imports.h"
#include "modules/modinfo.h"

struct ksym_described_import {
	struct ksym_import import;
	const char *exporter; /* "vmlinux" or a module, in the kernel at hand; NULL if not found */
};

/* Starts zeroed. */
struct ksym_description {
	char name[KSYM_MODULE_NAME_SIZE];
	struct ksym_file *file; /* NULL for a built-in module */
	struct ksym_modinfo info;
	bool is_signed;
	bool other_build_is_loaded;
	KSYM_VECTOR(struct ksym_described_import) imports; /* by exporter, the core's first */
	struct ksym_exports exports;
};

/* As for modinfo: the modules of which `word` is an alias, or else itself. False without memory. */
bool ksym_modules_meant(struct ksym_kernel *kernel, const char *word, struct ksym_names *modules);

/* `name` is a module's, or the path of a file. Errors name it. */
int ksym_describe_module(struct ksym_kernel *kernel, const char *name,
			 struct ksym_description *description, struct ksym_error *err);
void ksym_description_release(struct ksym_description *description);

/* The installed modules that import a symbol. Starts zeroed. */
struct ksym_importers {
	struct ksym_names paths; /* in the order of the modules' names */
	struct ksym_names unreadable; /* the paths of those that could not be searched */
	size_t searched;
	size_t absent; /* modules in modules.dep whose files are not there */
};

int ksym_find_importers(struct ksym_kernel *kernel, const char *symbol,
			struct ksym_importers *importers, struct ksym_error *err);
void ksym_importers_release(struct ksym_importers *importers);
