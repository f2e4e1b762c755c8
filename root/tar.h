/* Tar files, compressed or not, read and written as streams through libarchive. */
#pragma once

#include "base/decompress.h"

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
