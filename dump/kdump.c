/*
 * The kdump-compressed format of makedumpfile and QEMU. In blocks of one page, it has:
 *
 *	header, sub-header and notes, a bitmap of RAM, a bitmap of the pages that were saved,
 *	a descriptor for each of those, and then their data
 *
 * libkdumpfile reads the pages. It takes whatever lies past the end of the file for zeros, so each
 * page's descriptor is checked first. That also tells which bytes of a flattened file it will need:
 * it is given a sparse file in memory, into which only those are copied.
 */
#include "base/library.h"
#include "dump/private.h"

#ifdef KSYM_WITHOUT_libkdumpfile

int ksym_dump_open_kdump(struct dump_file *file, struct dump_format **out, struct ksym_error *err)
{
	(void)file;
	(void)out;
	return ksym_fail(err, KSYM_EUNSUPPORTED, KSYM_BUILT_WITHOUT("libkdumpfile"));
}

#else

#include <libkdumpfile/kdumpfile.h>
#include <sys/mman.h>

#define LIBKDUMPFILE(X)     \
	X(kdump_new)        \
	X(kdump_free)       \
	X(kdump_get_err)    \
	X(kdump_get_attr)   \
	X(kdump_set_attr)   \
	X(kdump_open_fdset) \
	X(kdump_read)       \
	X(kdump_blob_pin)   \
	X(kdump_blob_size)  \
	X(kdump_blob_unpin)
KSYM_LIBRARY(libkdumpfile, KSYM_SONAME_kdumpfile, "kdump-compressed dumps", LIBKDUMPFILE);

/* Offsets in the header. What follows its time stamp depends on the size of a long. */
#define VERSION_AT 8
#define MACHINE_AT 272
#define MACHINE_SIZE 65
#define BLOCK_SIZE_AT(word_size) ((word_size) == 8 ? 428 : 416)
#define HEADER_SIZE 444

/* In the sub-header: whether the file is one of several. */
#define IS_SPLIT_AT(word_size) ((word_size) + 4U)

/* In a sub-header of 64 bits: the offset of the notes, and then their size. */
#define NOTES_PLACE_AT 48

#define LARGEST_BLOCK (256 * KSYM_KIB)
#define DESCRIPTOR_SIZE 24

/* The saved pages are counted ahead for each piece of the bitmap of this many bytes. */
#define COUNT_STRIDE 512

struct kdump {
	struct dump_format format;
	kdump_ctx_t *context;
	int sparse_fd; /* -1 unless the file is flattened */

	bool is_big_endian; /* the file, whatever the kernel turns out to be */
	uint64_t block_size, page_count;
	uint64_t bitmaps_at, bitmap_size, descriptors_at;
	struct ksym_blob saved;
	KSYM_VECTOR(uint64_t) saved_before;
};

static uint64_t count_bits(struct ksym_bytes bytes)
{
	struct ksym_cursor cursor = { .bytes = bytes };
	uint64_t count = 0;

	while (ksym_cursor_left(&cursor) >= 8)
		count += (uint64_t)__builtin_popcountll(ksym_cursor_u64(&cursor));
	while (ksym_cursor_left(&cursor))
		count += (uint64_t)__builtin_popcount(ksym_cursor_u8(&cursor));
	return count;
}

/* A page's descriptor follows those of all the saved pages before it. */
static int find_descriptor(struct kdump *kdump, uint64_t page, uint64_t *offset,
			   struct ksym_error *err)
{
	const struct ksym_bytes saved = kdump->saved.bytes;
	const size_t byte = (size_t)(page / 8), piece = byte / COUNT_STRIDE;

	for (size_t i = kdump->saved_before.count; i <= piece; i++) {
		const uint64_t count =
			i ? kdump->saved_before.items[i - 1] +
					count_bits(ksym_bytes_slice(saved, (i - 1) * COUNT_STRIDE,
								    COUNT_STRIDE)) :
			    0;

		if (!ksym_push(&kdump->saved_before, count))
			return ksym_fail_memory(err);
	}

	const uint64_t before =
		kdump->saved_before.items[piece] +
		count_bits(ksym_bytes_slice(saved, piece * COUNT_STRIDE, byte % COUNT_STRIDE)) +
		(uint64_t)__builtin_popcount(saved.data[byte] & ((1U << page % 8) - 1));

	*offset = kdump->descriptors_at + before * DESCRIPTOR_SIZE;
	return 0;
}

/* Makes sure that the file that the library reads has this range. */
static int provide(struct kdump *kdump, uint64_t offset, uint64_t size, struct ksym_error *err)
{
	struct dump_file *file = kdump->format.file;

	if (file->is_flattened)
		return ksym_dump_file_copy(file, offset, offset + size, kdump->sparse_fd, err);
	return offset > file->size || size > file->size - offset ? fail_cut_short(err) : 0;
}

static int explain_unsaved(struct kdump *kdump, uint64_t page, struct ksym_error *err)
{
	uint8_t ram;

	if (ksym_dump_file_read(kdump->format.file, kdump->bitmaps_at + page / 8, &ram, 1, err))
		return (int)err->status;
	return ram >> page % 8 & 1 ? fail_filtered(err) : fail_not_ram(err);
}

static int provide_page(struct kdump *kdump, uint64_t page, struct ksym_error *err)
{
	uint8_t descriptor[DESCRIPTOR_SIZE];
	struct ksym_cursor cursor = { { descriptor, sizeof(descriptor) },
				      .big_endian = kdump->is_big_endian };
	uint64_t at;

	if (page >= kdump->page_count && kdump->page_count == UINT32_MAX)
		return ksym_fail(err, KSYM_ELIMIT, "is past the limit of %" PRIu32 " pages",
				 UINT32_MAX);
	if (page >= kdump->page_count)
		return fail_not_ram(err);
	if (!(kdump->saved.bytes.data[page / 8] >> page % 8 & 1))
		return explain_unsaved(kdump, page, err);
	if (find_descriptor(kdump, page, &at, err) ||
	    ksym_dump_file_read(kdump->format.file, at, descriptor, sizeof(descriptor), err))
		return (int)err->status;

	const uint64_t offset = ksym_cursor_u64(&cursor);
	const uint32_t size = ksym_cursor_u32(&cursor);

	/* On a full disk, the last descriptors are never written. */
	if (!offset || !size)
		return fail_cut_short(err);
	if (offset < kdump->descriptors_at || offset > INT64_MAX || size > kdump->block_size)
		return ksym_fail(err, KSYM_EDAMAGED, "is in a damaged page of the dump");
	return provide(kdump, at, sizeof(descriptor), err) ?: provide(kdump, offset, size, err);
}

static int read_physical(struct dump_format *format, uint64_t address, void *buffer, size_t size,
			 struct ksym_error *err)
{
	struct kdump *kdump = (struct kdump *)format;

	if (provide_page(kdump, address / kdump->block_size, err))
		return (int)err->status;

	const kdump_status status =
		libkdumpfile.kdump_read(kdump->context, KDUMP_MACHPHYSADDR, address, buffer, &size);

	if (status == KDUMP_OK)
		return 0;
	return ksym_fail(err, status == KDUMP_ERR_NOTIMPL ? KSYM_EUNSUPPORTED : KSYM_EDAMAGED,
			 "is in a page that cannot be unpacked (%s)",
			 libkdumpfile.kdump_get_err(kdump->context));
}

static void free_kdump(struct dump_format *format)
{
	struct kdump *kdump = (struct kdump *)format;

	if (kdump->context)
		libkdumpfile.kdump_free(kdump->context);
	ksym_closep(&kdump->sparse_fd);
	ksym_blob_release(&kdump->saved);
	free(kdump->saved_before.items);
	free(kdump);
}

/* Nothing states the size of a long, but only the right one gives a block size and a bitmap. */
static bool read_header(struct kdump *kdump, struct ksym_bytes header, uint8_t word_size)
{
	struct ksym_arch *arch = &kdump->format.arch;
	char machine[MACHINE_SIZE + 1] = "";

	memcpy(machine, header.data + MACHINE_AT, MACHINE_SIZE);
	kdump->is_big_endian = !header.data[VERSION_AT];
	*arch = (struct ksym_arch){ ksym_arch_from_name(machine).machine, word_size,
				    kdump->is_big_endian };

	struct ksym_cursor cursor =
		ksym_cursor_at(header, BLOCK_SIZE_AT(word_size), arch->big_endian);
	const uint64_t block = kdump->block_size = ksym_cursor_u32(&cursor);

	kdump->bitmaps_at = (1 + (uint64_t)ksym_cursor_u32(&cursor)) * block;
	kdump->bitmap_size = ksym_cursor_u32(&cursor) / 2 * block;
	kdump->page_count = ksym_cursor_u32(&cursor);
	kdump->descriptors_at = kdump->bitmaps_at + 2 * kdump->bitmap_size;
	return block >= SMALLEST_PAGE && block <= LARGEST_BLOCK && !(block & (block - 1)) &&
	       kdump->bitmaps_at <= NOTES_LIMIT && kdump->page_count &&
	       kdump->page_count <= 8 * kdump->bitmap_size &&
	       kdump->descriptors_at <= kdump->format.file->size + kdump->bitmaps_at + 2 * block;
}

/* All that the library reads when it opens a file. The writers leave gaps in the headers. */
static int make_sparse_file(struct kdump *kdump, struct ksym_error *err)
{
	struct dump_file *file = kdump->format.file;
	const uint64_t saved_at = kdump->bitmaps_at + kdump->bitmap_size;
	const uint64_t size =
		kdump->descriptors_at + kdump->page_count * DESCRIPTOR_SIZE + file->size;

	kdump->sparse_fd = memfd_create("dump", MFD_CLOEXEC);
	if (kdump->sparse_fd < 0 || ftruncate(kdump->sparse_fd, (off_t)size))
		return ksym_fail_errno(err, "cannot make a file in memory");
	if (provide(kdump, saved_at, (kdump->page_count + 7) / 8, err))
		return fail_headers(err);
	for (size_t i = 0; i < file->runs.count; i++) {
		const struct flat_run run = file->runs.items[i];

		if (ksym_dump_file_copy(file, run.start, ksym_min64(run.end, kdump->bitmaps_at),
					kdump->sparse_fd, err))
			return fail_headers(err);
	}
	return 0;
}

static int open_library(struct kdump *kdump, int fd, struct ksym_error *err)
{
	/* Only a mapping shows the library what is added to the sparse file later. */
	const kdump_attr_t policy = { KDUMP_NUMBER, { KDUMP_MMAP_ALWAYS } };
	/* It takes the kernel's page size for that of a block, but QEMU's may be larger. */
	const kdump_attr_t block = { KDUMP_NUMBER, { kdump->block_size } };

	kdump->context = libkdumpfile.kdump_new();
	if (!kdump->context)
		return ksym_fail_memory(err);
	if (libkdumpfile.kdump_open_fdset(kdump->context, 1, &fd) ||
	    libkdumpfile.kdump_set_attr(kdump->context, KDUMP_ATTR_PAGE_SIZE, &block) ||
	    (kdump->sparse_fd >= 0 &&
	     libkdumpfile.kdump_set_attr(kdump->context, KDUMP_ATTR_FILE_MMAP_POLICY, &policy)))
		return ksym_fail(err, KSYM_EDAMAGED, "libkdumpfile cannot open it: %s",
				 libkdumpfile.kdump_get_err(kdump->context));
	return 0;
}

static int copy_vmcoreinfo(struct kdump *kdump, struct ksym_error *err)
{
	kdump_attr_t raw;

	if (libkdumpfile.kdump_get_attr(kdump->context, "linux.vmcoreinfo.raw", &raw) ||
	    raw.type != KDUMP_BLOB)
		return 0;

	const struct ksym_bytes text = { libkdumpfile.kdump_blob_pin(raw.val.blob),
					 libkdumpfile.kdump_blob_size(raw.val.blob) };
	const int rc = ksym_dump_set_vmcoreinfo(&kdump->format, text, err);

	libkdumpfile.kdump_blob_unpin(raw.val.blob);
	return rc;
}

/* Only those of x86-64 are ever wanted, for its CPUs' registers. */
static void find_notes(struct kdump *kdump)
{
	struct dump_format *format = &kdump->format;
	uint8_t place[16];
	struct ksym_cursor cursor = { { place, sizeof(place) },
				      .big_endian = format->arch.big_endian };

	if (format->arch.word_size != 8 ||
	    ksym_dump_file_read(format->file, kdump->block_size + NOTES_PLACE_AT, place,
				sizeof(place), KSYM_IGNORE))
		return;
	format->notes_at = ksym_cursor_u64(&cursor);
	format->notes_size = ksym_cursor_u64(&cursor);
}

/* Each part has the whole bitmap, but descriptors only for its own pages. */
static bool is_part(struct kdump *kdump)
{
	const uint64_t at = kdump->block_size + IS_SPLIT_AT(kdump->format.arch.word_size);
	uint32_t flag;

	return !ksym_dump_file_read(kdump->format.file, at, &flag, sizeof(flag), KSYM_IGNORE) &&
	       flag;
}

int ksym_dump_open_kdump(struct dump_file *file, struct dump_format **out, struct ksym_error *err)
{
	struct kdump *kdump = calloc(1, sizeof(*kdump));
	uint8_t raw[HEADER_SIZE];
	const struct ksym_bytes header = { raw, sizeof(raw) };

	if (!kdump)
		return ksym_fail_memory(err);
	kdump->format = (struct dump_format){ read_physical, .free = free_kdump, .file = file };
	kdump->sparse_fd = -1;
	*out = &kdump->format;
	if (ksym_dump_file_read(file, 0, raw, sizeof(raw), err) ||
	    (!read_header(kdump, header, 8) && !read_header(kdump, header, 4)))
		return fail_headers(err);
	if (is_part(kdump))
		return ksym_fail(
			err, KSYM_EKIND,
			"is one part of a split dump; join the parts with 'makedumpfile --reassemble'");
	find_notes(kdump);

	const uint64_t saved_at = kdump->bitmaps_at + kdump->bitmap_size;
	const uint64_t saved_size = (kdump->page_count + 7) / 8;

	if (libkdumpfile_load(err) || (file->is_flattened && make_sparse_file(kdump, err)))
		return (int)err->status;
	if (!file->is_flattened && provide(kdump, saved_at, saved_size, err))
		return fail_headers(err);

	const int fd = file->is_flattened ? kdump->sparse_fd : file->fd;

	return ksym_blob_map(fd, saved_at, saved_size, &kdump->saved, err) ?:
		       open_library(kdump, fd, err)			   ?:
		       copy_vmcoreinfo(kdump, err);
}

#endif
