/*
 * The files that the options give access to, each opened once. Any number of kernels may share a
 * store, so a second opinion or a second boot in a log reads nothing again.
 */
#pragma once

#include "dump/dump.h"
#include "files/file.h"
#include "root/root.h"

struct ksym_store {
	struct ksym_options options; /* its strings are copies, and its lists are below */
	struct ksym_root *root;
	struct ksym_names trees; /* of modules */
	struct ksym_names source_trees, symvers;
	struct ksym_names root_paths; /* as they were given */
	struct ksym_cache *cache; /* NULL under --no-cache */

	/* The file of --kallsyms is one of these, and has been read whole. */
	struct ksym_file *kallsyms, *system_map;
	struct ksym_dump *dump; /* of --vmcore */

	/* Guards all that is read on demand: here, in boots and in kernels. It is recursive. */
	pthread_mutex_t lock;

	struct ksym_names strings;
	KSYM_VECTOR(struct ksym_file *) files;
	struct ksym_index paths;
	int debuginfod_problem; /* the errno that ended downloads, or 0 */
};

/* Errors name the path or the option. */
int ksym_store_open(const struct ksym_options *options, struct ksym_store **out,
		    struct ksym_error *err);
void ksym_store_free(struct ksym_store *store);
KSYM_DEFINE_FREEP(ksym_store);

/* The store owns the file. A name is one on this machine. NULL if memory ran out. */
struct ksym_file *ksym_store_file(struct ksym_store *store, const struct ksym_path *path);
struct ksym_file *ksym_store_named(struct ksym_store *store, const char *name);

/* How many of its files have been replaced or written since it met them. */
size_t ksym_store_count_changed(const struct ksym_store *store);

#define KSYM_LOCK(store) KSYM_HOLD(&(store)->lock)

/* Runs `statement` once, under the lock; later calls only read the atomic_bool `done`. */
#define ksym_once(store, done, statement) \
	do {                              \
		if (done)                 \
			break;            \
		KSYM_LOCK(store);         \
		if (!(done)) {            \
			statement;        \
			(done) = true;    \
		}                         \
	} while (0)
