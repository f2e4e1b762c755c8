/*
 * A machine's files: "/" for this one, or folders and archives that stand for another's. Both are
 * called folders here. They merge, the first that has a file wins, and no link leads out of one.
 */
#pragma once

#include <stdatomic.h>

#include "base/cache.h"
#include "base/names.h"
#include "root/path.h"

struct ksym_root_folder {
	char *name; /* without a final slash, so this machine's is ""; or like "web1.tar.gz:" */
	struct ksym_archive *archive; /* NULL for a folder */
};

struct ksym_root {
	KSYM_VECTOR(struct ksym_root_folder) folders;
	bool is_host;

	/* Once true, a file that seemed absent may not be. Roots that share folders share it. */
	atomic_bool *out_of_memory;
};

/* `paths` ends with NULL; no paths at all means this machine. Errors name the path. */
int ksym_root_open(const char *const *paths, struct ksym_cache *cache, struct ksym_root **out,
		   struct ksym_error *err);
void ksym_root_free(struct ksym_root *root);
KSYM_DEFINE_FREEP(ksym_root);

/*
 * Finds `path`, such as "/proc/kallsyms": a result to free, or NULL if it does not exist. The
 * second form looks in one folder only.
 */
struct ksym_path *ksym_root_locate(const struct ksym_root *root, const char *path);
struct ksym_path *ksym_root_locate_in(const struct ksym_root *root, size_t folder,
				      const char *path);
bool ksym_root_has(const struct ksym_root *root, const char *path);

/* Errors do not name the path. */
int ksym_root_read(const struct ksym_root *root, const char *path, struct ksym_blob *blob,
		   struct ksym_error *err);

/* Returns `status`. For a caller that goes on to take any failure for an absence. */
int ksym_root_note(const struct ksym_root *root, int status);

/* The trimmed first line of a small file: a string to free, or NULL. */
char *ksym_root_read_line(const struct ksym_root *root, const char *path);

/* Adds a directory's entries from all folders, sorted, without repeats. False if memory ran out. */
bool ksym_root_list(const struct ksym_root *root, const char *path, struct ksym_names *names);

/* Offers a search one file. True ends the search. */
typedef bool ksym_visit_fn(void *context, const struct ksym_path *path);

/* Offers the file at a path from each folder that has it. True if `visit` ended the search. */
bool ksym_root_visit(const struct ksym_root *root, const char *path, ksym_visit_fn *visit,
		     void *context);
