/* Owned bytes: a block of the heap or a mapping. And the plain ways to read and write files. */
#pragma once

#include <sys/stat.h>

#include "base/bytes.h"
#include "base/error.h"

struct ksym_blob {
	struct ksym_bytes bytes;
	enum {
		KSYM_BLOB_HEAP,
		KSYM_BLOB_ANONYMOUS, /* a mapping of no file */
		KSYM_BLOB_FILE,
	} kind;
};

/* The most of one file that is copied into memory. */
#define KSYM_READ_LIMIT (1024 * KSYM_MIB)

/* Below this, reading is faster than mapping. */
#define KSYM_SMALLEST_MAPPING (128 * KSYM_KIB)

/*
 * Opens a file that was found rather than named by the user: only a regular file will do, so
 * that a FIFO or a device in a stranger's tree cannot hang us. Errors do not name the path.
 */
int ksym_open_regular(const char *path, int *fd, struct ksym_error *err);

/* A copy of a whole file. Errors do not name the path. */
int ksym_blob_read_fd(int fd, struct ksym_blob *blob, struct ksym_error *err);
int ksym_blob_read(const char *path, struct ksym_blob *blob, struct ksym_error *err);

/*
 * A private, writable mapping of part of a file, or a copy if the part is small. A mapping starts
 * on a page, and shows what is later written to the file.
 */
int ksym_blob_map(int fd, uint64_t offset, uint64_t size, struct ksym_blob *blob,
		  struct ksym_error *err);

void ksym_blob_release(struct ksym_blob *blob);

static inline struct ksym_blob ksym_blob_take(struct ksym_blob *blob)
{
	struct ksym_blob taken = *blob;

	*blob = (struct ksym_blob){ 0 };
	return taken;
}

/* Changes when a file is written, but not when it gains a hard link, as perf's cache gives it. */
uint64_t ksym_last_write(const struct stat *status);

#define KSYM_CHANGED "has changed since ksym first read it"

static inline int ksym_fail_changed(struct ksym_error *err)
{
	return ksym_fail(err, KSYM_EIO, KSYM_CHANGED);
}

const char *ksym_temporary_folder(void);

/* A new file in that folder, which has no name and so goes when it is closed; or -1 and errno. */
int ksym_temporary_file(void);

/* False, with errno set, unless every byte was written. */
bool ksym_write_all(int fd, struct ksym_bytes bytes);
