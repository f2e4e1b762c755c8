/*
 * A file or folder that was found, on this machine or in an archive, as it was at that moment.
 * A path is one allocation, to free(). Errors do not name it.
 */
#pragma once

#include <dirent.h>

#include "base/input.h"
#include "base/vector.h"

struct ksym_path {
	const struct ksym_member *member; /* what to open in an archive; NULL for any other file */
	uint64_t stamp; /* changes when it is replaced or written; 0 if unknown, as in /proc */
	uint64_t inode; /* changes only when it is replaced */
	uint64_t written; /* see ksym_last_write() */
	char shown[]; /* its name on this machine, or like "web1.tar.gz:/proc/kallsyms" */
};

/* For a name on this machine, which need not exist. Each gives NULL if memory ran out. */
struct ksym_path *ksym_path_new(const char *name);
struct ksym_path *ksym_path_of_member(const char *shown, const struct ksym_member *member);
struct ksym_path *ksym_path_copy(const struct ksym_path *path);

/* Whether both lead to one version of one file. Either may be NULL. */
bool ksym_path_same(const struct ksym_path *a, const struct ksym_path *b);

/* As ksym_blob_read(). */
int ksym_path_read(const struct ksym_path *path, struct ksym_blob *blob, struct ksym_error *err);

/* As ksym_blob_map(). If the blob maps the file, call ksym_path_check() before each later use. */
int ksym_path_map(const struct ksym_path *path, struct ksym_blob *blob, struct ksym_error *err);

/*
 * Fails if the file has since been written in place, as cp does: a mapping or a descriptor of it
 * would give another build's bytes, or SIGBUS. Those of a file that a rename replaced stay valid.
 */
int ksym_path_check(const struct ksym_path *path, struct ksym_error *err);

/* For reading a piece at a time. */
int ksym_path_input(const struct ksym_path *path, struct ksym_input **out, struct ksym_error *err);

/* A folder that is being listed. */
struct ksym_folder {
	const char *name; /* of the current entry */
	unsigned char type; /* as in struct dirent */
	bool out_of_memory; /* so that it has no entries */

	DIR *directory;
	const struct ksym_member *current, *next;
};

/* It has no entries if `path` is NULL, or cannot be listed. */
struct ksym_folder ksym_folder_open(const struct ksym_path *path);
void ksym_folder_close(struct ksym_folder *folder);

/* Moves to the next entry other than "." and ".."; false at the end. */
bool ksym_folder_next(struct ksym_folder *folder);

/* The start of the current entry, in one read; empty unless it is a readable file. */
struct ksym_bytes ksym_folder_read(const struct ksym_folder *folder, void *buffer, size_t size);

/* A list of owned paths. A zeroed one is empty. */
KSYM_NAMED_VECTOR(ksym_paths, struct ksym_path *);

void ksym_paths_release(struct ksym_paths *paths);
