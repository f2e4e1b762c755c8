#include "base/blob.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "base/text.h"
#include "base/vector.h"

int ksym_open_regular(const char *path, int *fd, struct ksym_error *err)
{
	struct stat status;

	if (stat(path, &status))
		return ksym_fail_errno(err, NULL);
	if (!S_ISREG(status.st_mode))
		return ksym_fail(err, KSYM_EKIND, "is %s",
				 S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
	*fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return *fd < 0 ? ksym_fail_errno(err, NULL) : 0;
}

int ksym_blob_read_fd(int fd, struct ksym_blob *blob, struct ksym_error *err)
{
	KSYM_FREED KSYM_VECTOR(uint8_t) buffer = { 0 };
	struct stat status;

	if (fstat(fd, &status))
		return ksym_fail_errno(err, NULL);
	for (size_t room = (size_t)status.st_size + 256;; room = 128) {
		if (status.st_size > (off_t)KSYM_READ_LIMIT || buffer.count > KSYM_READ_LIMIT)
			return ksym_fail(err, KSYM_ELIMIT, "is longer than the limit of %zu MiB",
					 KSYM_READ_LIMIT / KSYM_MIB);
		if (!ksym_reserve(&buffer, room))
			return ksym_fail_memory(err);

		ssize_t got = read(fd, buffer.items + buffer.count, buffer.capacity - buffer.count);

		if (!got)
			break;
		if (got < 0 && errno != EINTR)
			return ksym_fail_errno(err, NULL);
		buffer.count += got > 0 ? (size_t)got : 0;
	}
	*blob = (struct ksym_blob){ .bytes = { KSYM_TAKE(buffer.items), buffer.count } };
	return 0;
}

int ksym_blob_read(const char *path, struct ksym_blob *blob, struct ksym_error *err)
{
	KSYM_CLOSED int fd = -1;

	return ksym_open_regular(path, &fd, err) ?: ksym_blob_read_fd(fd, blob, err);
}

int ksym_blob_map(int fd, uint64_t offset, uint64_t size, struct ksym_blob *blob,
		  struct ksym_error *err)
{
	if (size < KSYM_SMALLEST_MAPPING) {
		KSYM_FREED uint8_t *copy = malloc((size_t)size + 1);
		const ssize_t got = copy ? pread(fd, copy, (size_t)size, (off_t)offset) : -1;

		if (got < 0)
			return ksym_fail_errno(err, NULL);
		*blob = (struct ksym_blob){ .bytes = { KSYM_TAKE(copy), (size_t)got } };
		return 0;
	}

	void *data = mmap(NULL, ksym_min(size, SIZE_MAX), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_NORESERVE, fd, (off_t)offset);

	if (data == MAP_FAILED)
		return ksym_fail_errno(err, NULL);
	*blob = (struct ksym_blob){ { data, (size_t)size }, KSYM_BLOB_FILE };
	return 0;
}

void ksym_blob_release(struct ksym_blob *blob)
{
	if (blob->kind != KSYM_BLOB_HEAP)
		munmap((void *)blob->bytes.data, blob->bytes.size);
	else
		free((void *)blob->bytes.data);
	*blob = (struct ksym_blob){ 0 };
}

uint64_t ksym_last_write(const struct stat *status)
{
	const uint64_t hash = ksym_hash_word(0, (uint64_t)status->st_size);

	return ksym_hash_word(ksym_hash_word(hash, (uint64_t)status->st_mtim.tv_sec),
			      (uint64_t)status->st_mtim.tv_nsec) |
	       1;
}

const char *ksym_temporary_folder(void)
{
	const char *chosen = secure_getenv("TMPDIR");

	if (chosen && *chosen)
		return chosen;
	/* /tmp is often kept in memory, and these files may take gigabytes. */
	return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : P_tmpdir;
}

/* Not with O_TMPFILE, which NFS and some other file systems lack. */
int ksym_temporary_file(void)
{
	char *name = ksym_sprintf("%s/.ksym-XXXXXX", ksym_temporary_folder());
	const int fd = mkostemp(name, O_CLOEXEC);

	if (fd >= 0)
		unlink(name);
	return fd;
}

bool ksym_write_all(int fd, struct ksym_bytes bytes)
{
	while (bytes.size) {
		ssize_t written = write(fd, bytes.data, bytes.size);

		if (written < 0 && errno != EINTR)
			return false;
		bytes = ksym_bytes_from(bytes, written > 0 ? (size_t)written : 0);
	}
	return true;
}
