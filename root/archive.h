/*
 * A snapshot, a sosreport or any other tar of a root. The files that ksym can use are unpacked end
 * to end into one temporary file that has no name, so nothing is left however the program ends.
 * Only the installed files that follow all those of the boot are also kept in the cache.
 */
#pragma once

#include "base/cache.h"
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
int ksym_archive_open(const char *name, struct ksym_cache *cache, struct ksym_archive **out,
		      struct ksym_error *err);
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

/*
 * installed.c: a list of the entries at an archive's end that hold no runtime address, such as a
 * snapshot's debug files. With their contents in the cache, only the start must be unpacked again.
 */
struct ksym_installed {
	uint64_t first_entry; /* its number among all of the archive's */
	uint64_t start; /* of their contents in the temporary file */
	KSYM_VECTOR(uint8_t) list;
	bool out_of_memory;
};

/* Lists an entry whose path in the root is `path`. False if it must stay out of the cache. */
bool ksym_installed_add(struct ksym_installed *installed, const char *path,
			const struct ksym_tar_entry *entry);

/* Does nothing if the contents, which end at `end` of `fd`, are quick to unpack anyway. */
void ksym_installed_save(const struct ksym_installed *installed, struct ksym_cache *cache,
			 const struct ksym_path *archive, int fd, uint64_t end);

/* What the cache has of an archive. */
struct ksym_saved_entries {
	uint64_t first_entry;
	struct ksym_file_part contents; /* the caller closes it */
	struct ksym_blob storage;
	struct ksym_cursor unread;
};

bool ksym_saved_entries_open(struct ksym_saved_entries *saved, const struct ksym_cache *cache,
			     const struct ksym_path *archive);
bool ksym_saved_entries_next(struct ksym_saved_entries *saved, struct ksym_tar_entry *entry);
