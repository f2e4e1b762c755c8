/* An object: who it is, where it was loaded, what names it, and what was tried on the way. */
#pragma once

#include "lib/evidence.h"
#include "lib/file.h"
#include "modules/list.h"
#include "symtab/map.h"

enum ksym_object_kind {
	KSYM_CORE,
	KSYM_MODULE,
	KSYM_BPF,
	KSYM_TRAMPOLINE, /* BPF's, ftrace's or kprobes' */
};

/* How the addresses in an object's map were found. */
enum ksym_placement {
	KSYM_NOT_PLACED, /* they are link addresses, or for a module made up */
	KSYM_BY_OFFSET,
	KSYM_BY_KALLSYMS,
	KSYM_BY_SYSFS,
	KSYM_BY_ANCHORS,
	KSYM_BY_LAYOUT,
	KSYM_BY_RECORD,
};

/* Something that another part of the library builds from an object, and that lives as long. */
struct ksym_attachment {
	void *data;
	void (*free)(void *data);
};

struct ksym_object {
	enum ksym_object_kind kind;
	uint32_t id; /* its position in kernel->objects */
	char *name;
	struct ksym_build_id build_id; /* of what ran, if known; see ksym_object_build_id() */

	/* Modules only. */
	bool is_loaded; /* in the boot that the kernel stands for */
	struct ksym_module_entry entry;
	struct ksym_module_sysfs sysfs;
	char *given_path; /* the only file to use */

	/* Set by ksym_object_load(). */
	bool tried;
	enum ksym_reason failure;
	enum ksym_source source;
	enum ksym_placement placement;
	char *source_path;
	bool unverified;
	struct ksym_table *table;
	struct ksym_map map;

	struct ksym_file *files[KSYM_NEEDS];
	bool searched[KSYM_NEEDS];
	struct ksym_evidence evidence[KSYM_NEEDS];

	struct ksym_attachment lines;
	struct ksym_attachment code;
};

/* Loads the table and builds the map, once. Returns the object's `failure`. */
enum ksym_reason ksym_object_load(struct ksym_kernel *kernel, struct ksym_object *object);

/* The build-id of what ran, read on demand; else that of the file in use; else unknown. */
const struct ksym_build_id *ksym_object_build_id(struct ksym_kernel *kernel,
						 struct ksym_object *object);

/* Where a byte is in an object's files. */
struct ksym_place {
	const char *section; /* NULL in the core kernel */
	uint64_t offset; /* into that section, or else the value in the core's table */
};

/*
 * The place of an answer's address. For the core, it is a link address if the table is from a
 * vmlinux. False if it cannot be told.
 */
bool ksym_answer_place(struct ksym_kernel *kernel, const struct ksym_answer *answer,
		       struct ksym_place *place);

/* The reverse: what is at a place, whether the object is loaded or not. True if it has a name. */
bool ksym_object_lookup(struct ksym_kernel *kernel, struct ksym_object *object,
			struct ksym_place place, struct ksym_answer *answer);
