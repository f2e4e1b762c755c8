#include "base/blob.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/archive.h"
#include "base/hash.h"
#include "base/vector.h"

/* Below this, reading beats mapping; sysfs files, which claim one page, stay below it too. */
#define SMALLEST_MAPPING (128 * KSYM_KIB)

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

static int read_stream(int fd, size_t expected, struct ksym_blob *blob, struct ksym_error *err)
{
	KSYM_SCOPED KSYM_VECTOR(uint8_t) buffer = { 0 };

	for (size_t room = expected + 256;; room = 128) {
		if (!ksym_reserve(&buffer, room))
			return ksym_fail_memory(err);

		ssize_t got = read(fd, buffer.items + buffer.count, buffer.capacity - buffer.count);

		if (!got)
			break;
		if (got < 0 && errno != EINTR)
			return ksym_fail_errno(err, NULL);
		buffer.count += got > 0 ? (size_t)got : 0;
		if (buffer.count > KSYM_STREAM_LIMIT)
			return ksym_fail(err, KSYM_ELIMIT, "is longer than the limit of %zu MiB",
					 KSYM_STREAM_LIMIT / KSYM_MIB);
	}
	*blob = (struct ksym_blob){ .bytes = { KSYM_TAKE(buffer.items), buffer.count } };
	return 0;
}

int ksym_blob_read_fd(int fd, struct ksym_blob *blob, struct ksym_error *err)
{
	struct stat status;

	if (fstat(fd, &status))
		return ksym_fail_errno(err, NULL);

	size_t size = S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;

	if (size < SMALLEST_MAPPING)
		return read_stream(fd, size, blob, err);

	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);

	if (data == MAP_FAILED)
		return ksym_fail_errno(err, NULL);
	*blob = (struct ksym_blob){ .bytes = { data, size }, .mapped = true };
	return 0;
}

int ksym_blob_read(const char *path, struct ksym_blob *blob, struct ksym_error *err)
{
	KSYM_CLOSED int fd = -1;
	int rc = ksym_open_regular(path, &fd, err);

	return rc ? rc : ksym_blob_read_fd(fd, blob, err);
}

void ksym_blob_release(struct ksym_blob *blob)
{
	if (blob->mapped)
		munmap((void *)blob->bytes.data, blob->bytes.size);
	else
		free((void *)blob->bytes.data);
	*blob = (struct ksym_blob){ 0 };
}

bool ksym_is_regular_file(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

uint64_t ksym_file_stamp(const char *path)
{
	struct stat status;

	if (stat(path, &status) || !status.st_size)
		return 0;

	/* A file of an archive is a new one in each run. */
	const char *lasting = ksym_lasting_path(path);

	if (lasting != path)
		return ksym_hash_string(lasting) | 1;

	const uint64_t facts[] = { status.st_dev, status.st_ino, (uint64_t)status.st_size,
				   (uint64_t)status.st_ctim.tv_sec,
				   (uint64_t)status.st_ctim.tv_nsec };

	return ksym_hash_bytes((struct ksym_bytes){ (const uint8_t *)facts, sizeof(facts) }) | 1;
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
