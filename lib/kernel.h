/* The kernel as the rest of ksym sees it: more than ksym.h promises to other programs. */
#pragma once

#include "base/root.h"
#include "lib/boot.h"
#include "lib/object.h"
#include "symtab/cache.h"

/* Later than any record. */
#define KSYM_NOW (UINT64_MAX - 1)

struct ksym_setup {
	struct ksym_options options; /* its strings are copied */
	const struct ksym_boot *boot; /* NULL: whichever boot the options show */
	bool tolerant; /* a --vmlinux from another build is evidence, not an error */

	/* If set, no query but these will be made, which spares sorting a whole vmlinux. */
	char *const *only_queries;
	size_t only_query_count;
};

struct ksym_kernel {
	struct ksym_options options;
	struct ksym_root *root;
	struct ksym_cache *cache; /* NULL under --no-cache */
	struct ksym_identity identity; /* whatever is known so far */
	bool is_running; /* it is the one that this process runs on */

	KSYM_VECTOR(struct ksym_object *) objects; /* the core first; none is ever removed */
};

int ksym_kernel_open(const struct ksym_setup *setup, struct ksym_kernel **out,
		     struct ksym_error *err);
void ksym_kernel_free(struct ksym_kernel *kernel);
KSYM_OWNABLE(ksym_kernel);

static inline struct ksym_object *ksym_kernel_core(const struct ksym_kernel *kernel)
{
	return kernel->objects.items[0];
}

/* These may load the core's table to find out. */
struct ksym_arch ksym_kernel_arch(struct ksym_kernel *kernel);
bool ksym_kernel_offset(struct ksym_kernel *kernel, uint64_t *kaslr_offset);

/* Whether its kallsyms shows this user only zeros. */
bool ksym_kernel_hides_addresses(struct ksym_kernel *kernel);

/* Why it does and what to do about it, as a sentence. */
const char *ksym_kernel_hiding_remedy(const struct ksym_kernel *kernel);

/*
 * The module of this name, loaded or not; one that is not loaded answers at link time. A known
 * `build_id` restricts which files may serve. NULL only if memory ran out.
 */
struct ksym_object *ksym_kernel_module(struct ksym_kernel *kernel, const char *name,
				       const struct ksym_build_id *build_id);

/* A module that is not loaded, from its file. Errors name the path. */
int ksym_kernel_module_file(struct ksym_kernel *kernel, const char *path, struct ksym_object **out,
			    struct ksym_error *err);

/* Code that was generated at run time, alive from `time` until it is removed. */
bool ksym_kernel_add_jit(struct ksym_kernel *kernel, enum ksym_object_kind kind, const char *name,
			 uint64_t start, uint64_t size, uint64_t time);
void ksym_kernel_remove_jit(struct ksym_kernel *kernel, uint64_t start, uint64_t time);

/* ksym_lookup() at a moment of the recording. Only generated code depends on the time. */
bool ksym_lookup_at(struct ksym_kernel *kernel, uint64_t address, unsigned int flags, uint64_t time,
		    struct ksym_answer *answer);

/*
 * Reads the module list again. True if it changed: earlier answers stay valid, but the same
 * address may now have another.
 */
bool ksym_kernel_refresh(struct ksym_kernel *kernel);

/* Calls `each` for every symbol of this name in one object, `offset` bytes into it. */
size_t ksym_object_find(struct ksym_kernel *kernel, struct ksym_object *object, const char *name,
			uint64_t offset, ksym_answer_fn *each, void *context);
