/*
 * A snapshot, a sosreport or any other tar of a root. The files that ksym can use are unpacked end
 * to end into one temporary file that has no name, so nothing is left however the program ends.
 */
#pragma once

#include "root/path.h"

/* At the top of a snapshot; its first line is "format=" and the version. */
#define KSYM_SNAPSHOT_MANIFEST "ksym-snapshot"
#define KSYM_SNAPSHOT_FORMAT 1

/* It lives as long as its archive. */
struct ksym_member {
	unsigned char type; /* DT_REG, DT_LNK or DT_DIR */
	uint64_t stamp; /* the same in every run, until the archive changes */

	/* Where a file's content is. */
	int fd;
	uint64_t offset, size;

	char *target; /* of a symbolic link */
	const struct ksym_member *first_entry; /* of a folder */
	const struct ksym_member *next_entry; /* of the folder that it is in */
	char path[]; /* such as "proc/kallsyms"; "" for the root */
};

struct ksym_archive;

/* Errors do not name the path. */
int ksym_archive_open(const char *name, struct ksym_archive **out, struct ksym_error *err);
void ksym_archive_free(struct ksym_archive *archive);
KSYM_DEFINE_FREEP(ksym_archive);

/* The member with exactly this path, or NULL. It follows no link. */
struct ksym_member *ksym_archive_find(const struct ksym_archive *archive, struct ksym_bytes path);

/* tar.c: tar files, compressed or not, read and written as streams. */

/* Its strings are valid until the next entry is read. */
struct ksym_tar_entry {
	const char *path; /* NULL after the last entry */
	const char *target; /* of a link of either kind; else NULL */
	uint64_t size;
	bool is_file, is_hard_link;
};

struct ksym_tar;

void ksym_tar_free(struct ksym_tar *tar);
KSYM_DEFINE_FREEP(ksym_tar);

/* Sets `*fd` to -1 once it owns it. Fails with KSYM_ELIMIT rather than expand past `limit`. */
int ksym_tar_open(int *fd, uint64_t limit, struct ksym_tar **out, struct ksym_error *err);
int ksym_tar_next(struct ksym_tar *tar, struct ksym_tar_entry *entry, struct ksym_error *err);

/* Reads more of the current entry: up to `*size` bytes, and leaves their number there. */
int ksym_tar_read(struct ksym_tar *tar, void *buffer, size_t *size, struct ksym_error *err);

/* Borrows `fd`. The ending of `name` chooses the compressor: gzip, if it names none. */
int ksym_tar_create(int fd, const char *name, struct ksym_tar **out, struct ksym_error *err);

/* Adds a file that only its owner may read. */
int ksym_tar_add(struct ksym_tar *tar, const char *path, struct ksym_bytes content,
		 struct ksym_error *err);
int ksym_tar_finish(struct ksym_tar *tar, struct ksym_error *err);
