/* Owned bytes: a mapped file, or a block of the heap. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

struct ksym_blob {
	struct ksym_bytes bytes;
	bool mapped;
};

/* For a local blob, which must start zeroed. */
#define KSYM_RELEASED __attribute__((cleanup(ksym_blob_release)))

/* The most that is read from a pipe or a file in /proc, which cannot be mapped. */
#define KSYM_STREAM_LIMIT (1024 * KSYM_MIB)

/*
 * Opens a file that was found rather than named by the user: only a regular file will do, so
 * that a FIFO or a device in a stranger's tree cannot hang us. Errors do not name the path.
 */
int ksym_open_regular(const char *path, int *fd, struct ksym_error *err);

/* A whole file. Mappings are private and writable. Errors do not name the path. */
int ksym_blob_read_fd(int fd, struct ksym_blob *blob, struct ksym_error *err);
int ksym_blob_read(const char *path, struct ksym_blob *blob, struct ksym_error *err);

void ksym_blob_release(struct ksym_blob *blob);

static inline struct ksym_blob ksym_blob_take(struct ksym_blob *blob)
{
	struct ksym_blob taken = *blob;

	*blob = (struct ksym_blob){ 0 };
	return taken;
}

bool ksym_is_regular_file(const char *path);

/* Changes whenever the file is replaced or written; 0 if it cannot be told, as in /proc. */
uint64_t ksym_file_stamp(const char *path);

/* False, with errno set, unless every byte was written. */
bool ksym_write_all(int fd, struct ksym_bytes bytes);
