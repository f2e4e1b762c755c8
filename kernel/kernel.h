/*
 * The kernel as the rest of ksym sees it: more than ksym.h promises to other programs. Any number
 * of threads may call these at once, except where a comment says otherwise.
 */
#pragma once

#include "boot/boot.h"
#include "kernel/object.h"
#include "modules/builtin.h"
#include "modules/find.h"

/* For a second opinion. Addresses are still taken from any source. */
enum ksym_names_from {
	KSYM_ANY_SOURCE,
	KSYM_ONLY_KALLSYMS,
	KSYM_ONLY_FILES,
};

struct ksym_setup {
	struct ksym_options options;
	const struct ksym_boot_record *record; /* NULL: whichever boot the options show */

	/* Borrowed, if set: in place of the options, and in place of the boot that they show. */
	struct ksym_store *store;
	struct ksym_boot *boot;
	struct ksym_file *vmlinux; /* of that store, in place of the one that its options name */

	enum ksym_names_from names_from;
	bool tolerant; /* a --vmlinux from another build is passed over, and is no error */
	bool may_need_no_symbols; /* so a vmlinux that nothing can contradict is not read for them
				     yet */
};

/* From a program that may have been built against another version of ksym.h. */
int ksym_options_copy(const struct ksym_options *given, struct ksym_options *options,
		      struct ksym_error *err);

int ksym_kernel_open(const struct ksym_setup *setup, struct ksym_kernel **out,
		     struct ksym_error *err);
#define ksym_kernel_free ksym_close
KSYM_DEFINE_FREEP(ksym_kernel);

/* It then takes one more ksym_close() to close it. Only for a kernel that one thread uses. */
struct ksym_kernel *ksym_kernel_hold(struct ksym_kernel *kernel);

/* Fixed once it is open. Use the store's files, the boot's operations and the finder under lock. */
const char *ksym_kernel_release(const struct ksym_kernel *kernel); /* empty if not known */
struct ksym_store *ksym_kernel_store(const struct ksym_kernel *kernel);
struct ksym_boot *ksym_kernel_boot(const struct ksym_kernel *kernel);
struct ksym_finder *ksym_kernel_finder(struct ksym_kernel *kernel);
struct ksym_object *ksym_kernel_core(const struct ksym_kernel *kernel);

static inline const struct ksym_root *ksym_kernel_root(const struct ksym_kernel *kernel)
{
	return ksym_kernel_store(kernel)->root;
}

static inline bool ksym_kernel_is_running(const struct ksym_kernel *kernel)
{
	return ksym_boot_is_running(ksym_kernel_boot(kernel));
}

static inline bool ksym_kernel_is_recorded(const struct ksym_kernel *kernel)
{
	return ksym_boot_is_recorded(ksym_kernel_boot(kernel));
}

/* Whether its kallsyms shows this user only zeros, or showed them to the recorder. */
static inline bool ksym_kernel_hides_addresses(const struct ksym_kernel *kernel)
{
	return ksym_kernel_boot(kernel)->kaslr.is_hidden;
}

/* These may load the core's table to find out. */
struct ksym_arch ksym_kernel_arch(struct ksym_kernel *kernel);
uint64_t ksym_kernel_text(struct ksym_kernel *kernel); /* where its code starts, or 0 */
bool ksym_kernel_offset(struct ksym_kernel *kernel, uint64_t *kaslr_offset);
bool ksym_kernel_doubts_release(const struct ksym_kernel *kernel); /* it is a refused file's */

/* Whether the address is outside the kernel's part of the address space. */
bool ksym_is_user_address(struct ksym_kernel *kernel, uint64_t address);

/* Whether any input says which modules were loaded. */
bool ksym_kernel_lists_modules(struct ksym_kernel *kernel);

/* Why a dump does not give all the modules that were loaded; NULL if it does, or is no dump. */
const char *ksym_kernel_lost_modules(struct ksym_kernel *kernel);

/* The same for the sections of the modules that have been read so far. */
const char *ksym_kernel_lost_sections(struct ksym_kernel *kernel);

/* Every object's `id` is below this. */
uint32_t ksym_kernel_id_limit(const struct ksym_kernel *kernel);

/*
 * The module of this name, loaded or not; one that is not loaded answers at link time. A known
 * `build_id` restricts which files may serve. NULL only if memory ran out.
 */
struct ksym_object *ksym_kernel_module(struct ksym_kernel *kernel, const char *name,
				       const struct ksym_build_id *build_id);

/*
 * For a name that a user gave, where "vmlinux" and "kernel" mean the core. NULL if there is no such
 * module, loaded or installed.
 */
struct ksym_object *ksym_kernel_object(struct ksym_kernel *kernel, const char *name);

/* A module that is not loaded, from a file of the store. Errors name the path. */
int ksym_kernel_module_file(struct ksym_kernel *kernel, struct ksym_file *file,
			    struct ksym_object **out, struct ksym_error *err);

/* Read once. No ranges if the kernel has no file of them; `failure` tells of an unusable one. */
const struct ksym_builtins *ksym_kernel_builtins(struct ksym_kernel *kernel);

/* Adds the modules that may well define a name, installed or not. False if memory ran out. */
bool ksym_likely_modules(struct ksym_kernel *kernel, const char *name, struct ksym_names *modules);

/* Whether modules.builtin lists this module. */
bool ksym_kernel_is_builtin(struct ksym_kernel *kernel, const char *module);

/*
 * Calls `each` for every place in the object where the function `name` was inlined. This reads
 * all of its debug information, or the cached index. KSYM_RESOLVED means that it could look.
 */
enum ksym_reason ksym_inlined_calls(struct ksym_kernel *kernel, struct ksym_object *object,
				    const char *name, ksym_inlined_fn *each, void *context);

/* The same in only the unit that was compiled with `function`, which is far quicker. */
enum ksym_reason ksym_inlined_calls_near(const struct ksym_answer *function, const char *name,
					 ksym_inlined_fn *each, void *context);

/* Where one of those copies starts: not in a .cold part, unless that has all of it. */
bool ksym_inlined_answer(struct ksym_object *object, const struct ksym_inlined_call *call,
			 struct ksym_answer *answer);

/* The size of generated code, or if that is not known, how far it is taken to reach. */
uint64_t ksym_generated_reach(const struct ksym_object *code);

/* Calls `each` for every piece of generated code. */
void ksym_kernel_each_generated(struct ksym_kernel *kernel, ksym_object_fn *each, void *context);

/*
 * These follow a boot as it goes on, and no other thread may look up addresses meanwhile. Earlier
 * answers stay valid, but the same address may now have another. Those that return a status fail
 * only if memory runs out.
 */
int ksym_kernel_load_generated(struct ksym_kernel *kernel, enum ksym_object_kind kind,
			       const char *name, uint64_t start, uint64_t size, const char *doubt);
int ksym_kernel_unload_generated(struct ksym_kernel *kernel, uint64_t start);

/* Before any lookup: those two will not hear of every change, so all such code is unverified. */
void ksym_kernel_doubt_generated(struct ksym_kernel *kernel);

/* Frees the unloaded code that `is_used` rejects. Answers that point to it become invalid. */
typedef bool ksym_object_test(void *context, const struct ksym_object *object);
void ksym_kernel_free_unloaded(struct ksym_kernel *kernel, ksym_object_test *is_used,
			       void *context);

/* For a recorded boot: the module of this name is now as given, or with a base of 0 is gone. */
int ksym_kernel_set_module(struct ksym_kernel *kernel, const struct ksym_module_entry *module);

/* Reads a running kernel's module list again. True if it changed. */
bool ksym_kernel_refresh(struct ksym_kernel *kernel);
