/*
 * Who exports a symbol in one kernel. A file's own table outranks Module.symvers and depmod's
 * index, which may be from another build. Use all of this under the store's lock.
 */
#pragma once

#include "kernel/kernel.h"
#include "modules/installed.h"

/* A module that was consulted. */
struct ksym_exporter {
	struct ksym_object *object;
	const struct ksym_file *file; /* may be NULL */
	bool is_missing; /* the kernel should have come with it */
};

struct ksym_exporters {
	struct ksym_kernel *kernel;
	struct ksym_error failure; /* a given Module.symvers is of no use, or memory ran out */

	struct ksym_file *core_file; /* may be NULL */
	const struct ksym_exports *core; /* that file's, or else `core_names`, or else NULL */
	const char *core_path;
	struct ksym_exports core_names;

	struct ksym_exports symvers, given; /* the kernel's Module.symvers, and any others */
	char *symvers_path; /* of the kernel's; NULL if there is none */
	struct ksym_error symvers_failure;
	struct ksym_module_index index;
	bool has_whole_tree; /* unlike a snapshot, which holds only the loaded modules */
	bool knows_core, knows_modules; /* so that a symbol that is not found is not exported */

	KSYM_VECTOR(struct ksym_blob) texts;
	KSYM_VECTOR(struct ksym_exporter *) modules;
	bool has_unindexed; /* among those */
	const struct ksym_file *in_tree_module; /* for its version magic */
};

struct ksym_provision {
	struct ksym_export export;
	bool name_only; /* its CRC and namespace are not known, and `gpl_only` only if true */
	const struct ksym_exporter *module; /* NULL for the core kernel */
};

/* Read at the first call, and owned by the kernel. Check `failure` after using them. */
struct ksym_exporters *ksym_kernel_exporters(struct ksym_kernel *kernel);
void ksym_exporters_release(struct ksym_exporters *exporters);

/* In any object, or in one. */
bool ksym_exporters_find(struct ksym_exporters *exporters, const char *name,
			 struct ksym_provision *provision);
bool ksym_exporters_find_in(struct ksym_exporters *exporters, struct ksym_object *object,
			    const char *name, struct ksym_provision *provision);

/* What a module's version magic is compared with; NULL if it is not known. */
const char *ksym_exporters_vermagic(struct ksym_exporters *exporters);

/* How many of the kernel's own exports its Module.symvers gives another CRC. */
size_t ksym_exporters_stale_count(const struct ksym_exporters *exporters);
