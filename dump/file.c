/*
 * The bytes of a dump's file. makedumpfile -F and QEMU write to a stream, so they "flatten" it:
 * each piece is a record that says where it belongs. There is no index, so one is built from the
 * records' headers, only as far as a read needs.
 */
#include "dump/private.h"

#define FIRST_RECORD 4096
#define RECORD_HEADER_SIZE 16

/* A read steps through a run record by record. Longer runs would make a smaller index. */
#define RUN_SPAN (256 * KSYM_KIB)
#define RUN_LIMIT (2 * KSYM_MIB)

/* Page descriptors and pages take turns, so a record may continue a run before the last. */
#define OPEN_RUNS 2

struct record {
	uint64_t start, size;
};

static int read_plain(const struct dump_file *file, uint64_t offset, void *buffer, size_t size,
		      struct ksym_error *err)
{
	if (offset > file->size || size > file->size - offset)
		return fail_cut_short(err);

	const ssize_t got = pread(file->fd, buffer, size, (off_t)offset);

	if (got < 0)
		return ksym_fail(err, KSYM_EIO, "could not be read: %m");
	return (size_t)got == size ? 0 : fail_cut_short(err);
}

/* The last record has -1 for both numbers, and holds nothing. */
static int read_record(const struct dump_file *file, uint64_t position, struct record *record,
		       struct ksym_error *err)
{
	uint8_t header[RECORD_HEADER_SIZE];
	struct ksym_cursor cursor = { { header, sizeof(header) }, .big_endian = true };

	if (read_plain(file, position, header, sizeof(header), err))
		return (int)err->status;
	record->start = ksym_cursor_u64(&cursor);
	record->size = ksym_cursor_u64(&cursor);
	if (!record->size || record->size > INT32_MAX || record->start > INT64_MAX)
		return fail_cut_short(err);
	return 0;
}

/* Adds the next record to the index, and makes its run the last used. */
static int index_record(struct dump_file *file, struct ksym_error *err)
{
	const uint64_t position = file->next_record;
	const size_t count = file->runs.count;
	struct record record = { 0 };
	size_t at = count;

	if (read_record(file, position, &record, err))
		return (int)err->status;
	for (size_t i = count - ksym_min(count, OPEN_RUNS); i < count; i++)
		if (file->runs.items[i].end == record.start &&
		    position - file->runs.items[i].position < RUN_SPAN)
			at = i;
	if (at == RUN_LIMIT)
		return ksym_fail(
			err, KSYM_ELIMIT,
			"lies too deep in a flattened dump; convert it with makedumpfile -R");
	if (at == count && !ksym_push(&file->runs, (struct flat_run){ record.start, 0, position }))
		return ksym_fail_memory(err);
	file->runs.items[at].end = record.start + record.size;
	file->last_run = at;
	file->next_record += RECORD_HEADER_SIZE + record.size;
	return 0;
}

static bool run_holds(const struct dump_file *file, size_t at, uint64_t offset)
{
	return at < file->runs.count && offset >= file->runs.items[at].start &&
	       offset < file->runs.items[at].end;
}

/* Makes the run that holds `offset` the last used. It is usually near the one before. */
static int find_run(struct dump_file *file, uint64_t offset, struct ksym_error *err)
{
	for (size_t distance = 0; distance < file->runs.count; distance++) {
		const size_t after = file->last_run + distance, before = file->last_run - distance;

		if (run_holds(file, after, offset) || run_holds(file, before, offset)) {
			file->last_run = run_holds(file, after, offset) ? after : before;
			return 0;
		}
	}
	while (!run_holds(file, file->last_run, offset))
		if (index_record(file, err))
			return (int)err->status;
	return 0;
}

int ksym_dump_file_read(struct dump_file *file, uint64_t offset, void *buffer, size_t size,
			struct ksym_error *err)
{
	if (!file->is_flattened)
		return read_plain(file, offset, buffer, size, err);
	for (size_t done = 0; done < size;) {
		const uint64_t wanted = offset + done;
		struct record record = { 0 };

		if (find_run(file, wanted, err))
			return (int)err->status;

		uint64_t position = file->runs.items[file->last_run].position;

		for (;; position += RECORD_HEADER_SIZE + record.size) {
			if (read_record(file, position, &record, err))
				return (int)err->status;
			if (wanted - record.start < record.size)
				break;
		}

		const uint64_t skipped = wanted - record.start;
		const size_t part = ksym_min(size - done, record.size - skipped);

		if (read_plain(file, position + RECORD_HEADER_SIZE + skipped,
			       (uint8_t *)buffer + done, part, err))
			return (int)err->status;
		done += part;
	}
	return 0;
}

int ksym_dump_file_copy(struct dump_file *file, uint64_t start, uint64_t end, int to,
			struct ksym_error *err)
{
	uint8_t buffer[16 * KSYM_KIB];

	for (size_t size; start < end; start += size) {
		size = ksym_min(end - start, sizeof(buffer));
		if (ksym_dump_file_read(file, start, buffer, size, err))
			return (int)err->status;
		if (pwrite(to, buffer, size, (off_t)start) != (ssize_t)size)
			return ksym_fail_memory(err);
	}
	return 0;
}

int ksym_dump_file_open(const char *path, struct dump_file *file, struct ksym_error *err)
{
	char magic[sizeof(FLATTENED_MAGIC)];
	struct stat status;

	*file = (struct dump_file){ .fd = -1, .next_record = FIRST_RECORD };
	if (ksym_open_regular(path, &file->fd, err))
		return (int)err->status;
	if (fstat(file->fd, &status))
		return ksym_fail_errno(err, NULL);
	file->size = (uint64_t)status.st_size;
	file->last_write = ksym_last_write(&status);
	file->is_flattened = !read_plain(file, 0, magic, sizeof(magic), KSYM_IGNORE) &&
			     memcmp(magic, FLATTENED_MAGIC, sizeof(magic)) == 0;
	return 0;
}

int ksym_dump_file_check(const struct dump_file *file, struct ksym_error *err)
{
	struct stat status;

	if (fstat(file->fd, &status) || ksym_last_write(&status) != file->last_write)
		return ksym_fail(err, KSYM_EIO, "is in a dump that " KSYM_CHANGED);
	return 0;
}

void ksym_dump_file_close(struct dump_file *file)
{
	ksym_closep(&file->fd);
	free(file->runs.items);
}
