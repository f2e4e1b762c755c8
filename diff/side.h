/* One of the two things that are compared. Errors name it. */
#pragma once

#include "kernel/kernel.h"
#include "types/types.h"

enum {
	KSYM_OLD,
	KSYM_NEW,
	KSYM_SIDES
};

enum ksym_side_kind {
	KSYM_SIDE_INSTALLED, /* a release or a root: a kernel with its modules */
	KSYM_SIDE_IMAGE, /* a vmlinux or a boot image; its modules count if they can be found */
	KSYM_SIDE_MODULE,
	KSYM_SIDE_SYMVERS,
};

struct ksym_side {
	const char *given; /* borrowed */
	enum ksym_side_kind kind;
	struct ksym_kernel *kernel; /* for the first two kinds */
	bool is_build_tree;

	struct ksym_file *module;
	char module_name[KSYM_MODULE_NAME_SIZE];
	struct ksym_kernel *module_kernel; /* owns those types */
	struct ksym_types *module_types; /* may be NULL */

	struct ksym_names notes; /* what it cannot show, as sentences */
};

/* `shared` says where a release or an image's modules are. Release the side even on failure. */
int ksym_side_open(struct ksym_side *side, const char *given, const struct ksym_options *shared,
		   struct ksym_error *err);
void ksym_side_release(struct ksym_side *side);

/* False if memory ran out. */
#define ksym_side_note(side, format, ...) \
	ksym_names_add(&(side)->notes, ksym_format("%s: " format, (side)->given, ##__VA_ARGS__))

/* Whether a module for which it has no file is not part of that kernel. */
bool ksym_side_has_all_modules(const struct ksym_side *side);

/* Opens a module that the user named, and gives the name that it has once loaded. */
int ksym_open_module(const char *path, struct ksym_file **out,
		     char name[static KSYM_MODULE_NAME_SIZE], struct ksym_error *err);
