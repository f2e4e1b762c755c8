/* Tar files, through libarchive. */
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <zlib.h>

#include "base/library.h"
#include "base/text.h"
#include "root/archive.h"

#define LIBARCHIVE(X)                            \
	X(archive_entry_filetype)                \
	X(archive_entry_free)                    \
	X(archive_entry_hardlink)                \
	X(archive_entry_new)                     \
	X(archive_entry_pathname)                \
	X(archive_entry_set_mode)                \
	X(archive_entry_set_mtime)               \
	X(archive_entry_set_pathname)            \
	X(archive_entry_set_size)                \
	X(archive_entry_size)                    \
	X(archive_entry_sparse_count)            \
	X(archive_entry_symlink)                 \
	X(archive_error_string)                  \
	X(archive_filter_bytes)                  \
	X(archive_format)                        \
	X(archive_free)                          \
	X(archive_read_data)                     \
	X(archive_read_header_position)          \
	X(archive_read_new)                      \
	X(archive_read_next_header)              \
	X(archive_read_open)                     \
	X(archive_read_support_filter_bzip2)     \
	X(archive_read_support_filter_lz4)       \
	X(archive_read_support_filter_xz)        \
	X(archive_read_support_filter_zstd)      \
	X(archive_read_support_format_empty)     \
	X(archive_read_support_format_raw)       \
	X(archive_read_support_format_tar)       \
	X(archive_write_add_filter)              \
	X(archive_write_close)                   \
	X(archive_write_data)                    \
	X(archive_write_header)                  \
	X(archive_write_new)                     \
	X(archive_write_open)                    \
	X(archive_write_set_bytes_in_last_block) \
	X(archive_write_set_format_gnutar)       \
	X(archive_write_set_options)
KSYM_LIBRARY(libarchive, "libarchive.so.13", "archives", LIBARCHIVE);

struct ksym_tar {
	struct archive *handle;

	int output, output_errno;

	/* libarchive ignores gzip's checksum, so zlib reads; other data passes through it. */
	gzFile input;
	uint64_t limit, delivered;
	char block[128 * KSYM_KIB];
};

void ksym_tar_free(struct ksym_tar *tar)
{
	if (!tar)
		return;
	/* Freeing writes the end marker. Discard it, or an unfinished archive would look whole. */
	tar->output = -1;
	if (tar->handle)
		libarchive.archive_free(tar->handle);
	if (tar->input)
		gzclose_r(tar->input);
	free(tar);
}

/* Reading */

static la_ssize_t read_block(struct archive *handle, void *context, const void **block)
{
	struct ksym_tar *tar = context;
	int status, size = gzread(tar->input, tar->block, sizeof(tar->block));

	(void)handle;
	*block = tar->block;
	tar->delivered += size > 0 ? (uint64_t)size : 0;
	gzerror(tar->input, &status);
	return status != Z_OK || tar->delivered > tar->limit ? -1 : size;
}

static int fail_bomb(const struct ksym_tar *tar, struct ksym_error *err)
{
	return ksym_fail(err, KSYM_ELIMIT, "is a decompression bomb: it expands past %llu MiB",
			 (unsigned long long)tar->limit / KSYM_MIB);
}

static int fail_reading(const struct ksym_tar *tar, struct ksym_error *err)
{
	int status;

	if (tar->delivered > tar->limit)
		return fail_bomb(tar, err);
	gzerror(tar->input, &status);
	if (status != Z_OK)
		return ksym_fail_packed("gzip", status == Z_BUF_ERROR, err);
	return ksym_fail(err, KSYM_EDAMAGED, "is truncated or damaged: %s",
			 libarchive.archive_error_string(tar->handle) ?: "it ends early");
}

int ksym_tar_open(int *fd, uint64_t limit, struct ksym_tar **out, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_tar_freep) struct ksym_tar *tar = calloc(1, sizeof(*tar));
	int rc = tar ? libarchive_load(err) : ksym_fail_memory(err);

	if (rc)
		return rc;
	tar->limit = limit;
	if ((tar->input = gzdopen(*fd, "r")))
		*fd = -1;
	tar->handle = libarchive.archive_read_new();
	if (!tar->input || !tar->handle)
		return ksym_fail_memory(err);
	gzbuffer(tar->input, sizeof(tar->block) / 2);
	libarchive.archive_read_support_format_tar(tar->handle);
	/* These two take whatever is not tar, so that it can be told from a damaged archive. */
	libarchive.archive_read_support_format_raw(tar->handle);
	libarchive.archive_read_support_format_empty(tar->handle);
	libarchive.archive_read_support_filter_bzip2(tar->handle);
	libarchive.archive_read_support_filter_lz4(tar->handle);
	libarchive.archive_read_support_filter_xz(tar->handle);
	libarchive.archive_read_support_filter_zstd(tar->handle);
	if (libarchive.archive_read_open(tar->handle, tar, NULL, read_block, NULL))
		return fail_reading(tar, err);
	*out = KSYM_TAKE(tar);
	return 0;
}

/* The checksum comes after the last entry. */
static int read_to_end(struct ksym_tar *tar, struct ksym_error *err)
{
	const void *block;
	la_ssize_t size;

	do
		size = read_block(tar->handle, tar, &block);
	while (size > 0);
	return size ? fail_reading(tar, err) : 0;
}

int ksym_tar_next(struct ksym_tar *tar, struct ksym_tar_entry *entry, struct ksym_error *err)
{
	struct archive_entry *header;
	int status = libarchive.archive_read_next_header(tar->handle, &header);
	const uint64_t position = (uint64_t)libarchive.archive_filter_bytes(tar->handle, 0);
	const int format = libarchive.archive_format(tar->handle);

	*entry = (struct ksym_tar_entry){ 0 };
	if (format == ARCHIVE_FORMAT_RAW || format == ARCHIVE_FORMAT_EMPTY)
		return ksym_fail(err, KSYM_EKIND, "is neither a directory nor a tar archive");
	if (status == ARCHIVE_EOF &&
	    position == (uint64_t)libarchive.archive_read_header_position(tar->handle))
		return ksym_fail(err, KSYM_EDAMAGED,
				 "is truncated: it lacks the end of a tar file");
	if (status == ARCHIVE_EOF)
		return read_to_end(tar, err);
	/* The warning is for a name that is not in this locale's character set. */
	if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
		return fail_reading(tar, err);
	entry->path = libarchive.archive_entry_pathname(header) ?: "";
	entry->size = (uint64_t)libarchive.archive_entry_size(header);
	entry->is_file = libarchive.archive_entry_filetype(header) == AE_IFREG;
	entry->is_hard_link = libarchive.archive_entry_hardlink(header);
	entry->target = libarchive.archive_entry_hardlink(header) ?:
				libarchive.archive_entry_symlink(header);

	const uint64_t stored = libarchive.archive_entry_sparse_count(header) ? 0 : entry->size;

	return stored > tar->limit || position + stored > tar->limit ? fail_bomb(tar, err) : 0;
}

int ksym_tar_read(struct ksym_tar *tar, void *buffer, size_t *size, struct ksym_error *err)
{
	const la_ssize_t got = libarchive.archive_read_data(tar->handle, buffer, *size);

	*size = got > 0 ? (size_t)got : 0;
	return *size ? 0 : fail_reading(tar, err);
}

/* Writing */

static la_ssize_t write_block(struct archive *handle, void *context, const void *block, size_t size)
{
	struct ksym_tar *tar = context;

	(void)handle;
	if (tar->output < 0 || ksym_write_all(tar->output, (struct ksym_bytes){ block, size }))
		return (la_ssize_t)size;
	tar->output_errno = errno;
	return -1;
}

static int fail_writing(const struct ksym_tar *tar, struct ksym_error *err)
{
	errno = tar->output_errno;
	if (errno > 0)
		return ksym_fail_errno(err, NULL);
	return ksym_fail(err, KSYM_EIO, "%s",
			 libarchive.archive_error_string(tar->handle) ?: "cannot be written");
}

int ksym_tar_create(int fd, const char *name, struct ksym_tar **out, struct ksym_error *err)
{
	/* Low levels: they take a third of the time, and the big files are often packed already. */
	static const struct {
		const char *ending, *options;
		int filter;
	} kinds[] = {
		{ ".tar", NULL, ARCHIVE_FILTER_NONE },
		{ ".xz", "compression-level=1", ARCHIVE_FILTER_XZ },
		{ ".zst", NULL, ARCHIVE_FILTER_ZSTD },
		{ "", "compression-level=2", ARCHIVE_FILTER_GZIP },
	};
	KSYM_CLEANUP(ksym_tar_freep) struct ksym_tar *tar = calloc(1, sizeof(*tar));
	int rc = tar ? libarchive_load(err) : ksym_fail_memory(err);
	size_t kind = 0;

	if (rc)
		return rc;
	while (kind < KSYM_COUNT(kinds) - 1 && !ksym_ends_with(name, kinds[kind].ending))
		kind++;
	tar->output = fd;
	tar->handle = libarchive.archive_write_new();
	if (!tar->handle)
		return ksym_fail_memory(err);
	if (libarchive.archive_write_set_format_gnutar(tar->handle) ||
	    libarchive.archive_write_add_filter(tar->handle, kinds[kind].filter) ||
	    libarchive.archive_write_set_options(tar->handle, kinds[kind].options) ||
	    libarchive.archive_write_set_bytes_in_last_block(tar->handle, 1) ||
	    libarchive.archive_write_open(tar->handle, tar, NULL, write_block, NULL))
		return fail_writing(tar, err);
	*out = KSYM_TAKE(tar);
	return 0;
}

int ksym_tar_add(struct ksym_tar *tar, const char *path, struct ksym_bytes content,
		 struct ksym_error *err)
{
	struct archive_entry *entry = libarchive.archive_entry_new();

	if (!entry)
		return ksym_fail_memory(err);
	libarchive.archive_entry_set_pathname(entry, path);
	libarchive.archive_entry_set_mode(entry, AE_IFREG | 0600);
	libarchive.archive_entry_set_mtime(entry, time(NULL), 0);
	libarchive.archive_entry_set_size(entry, (la_int64_t)content.size);

	int status = libarchive.archive_write_header(tar->handle, entry);

	libarchive.archive_entry_free(entry);
	if (status < ARCHIVE_WARN)
		return fail_writing(tar, err);
	while (content.size) {
		la_ssize_t written =
			libarchive.archive_write_data(tar->handle, content.data, content.size);

		if (written <= 0)
			return fail_writing(tar, err);
		content = ksym_bytes_from(content, (size_t)written);
	}
	return 0;
}

int ksym_tar_finish(struct ksym_tar *tar, struct ksym_error *err)
{
	return libarchive.archive_write_close(tar->handle) ? fail_writing(tar, err) : 0;
}
