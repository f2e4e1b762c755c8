/* The records of a perf.data file or pipe, one by one and decompressed, in bounded memory. */
#include "perf/private.h"

/* Twice the largest record, and small enough to stay in the processor's cache. */
#define WINDOW_SIZE (128 * KSYM_KIB)

#define ZSTD_MAGIC KSYM_LITERAL("\x28\xb5\x2f\xfd")

int ksym_fail_at(struct ksym_error *err, uint64_t offset)
{
	if (err->status != KSYM_EDAMAGED)
		return (int)err->status;
	return ksym_fail_in(err, ksym_sprintf("damaged at byte %" PRIu64, offset));
}

static struct ksym_bytes unread(const struct ksym_window *window)
{
	return (struct ksym_bytes){ window->data ? window->data + window->start : NULL,
				    window->end - window->start };
}

static int make_room(struct ksym_window *window, struct ksym_error *err)
{
	if (!window->data && !(window->data = malloc(WINDOW_SIZE)))
		return ksym_fail_memory(err);
	window->end -= window->start;
	memmove(window->data, window->data + window->start, window->end);
	window->start = 0;
	return 0;
}

/* A file with no known end may still be being recorded, and so may change. */
static int check_unchanged(struct ksym_stream *stream, struct ksym_error *err)
{
	struct stat status;

	if (stream->end == KSYM_UNTIL_EOF || fstat(stream->fd, &status))
		return 0;
	if (!stream->written)
		stream->written = ksym_last_write(&status);
	return stream->written == ksym_last_write(&status) ? 0 : ksym_fail_changed(err);
}

/* Adds nothing at the end of the data. */
static int read_more(struct ksym_stream *stream, bool *added, struct ksym_error *err)
{
	struct ksym_window *window = &stream->plain;

	if (make_room(window, err))
		return KSYM_ENOMEM;

	const uint64_t offset = stream->next + window->end;
	const size_t size = ksym_min(WINDOW_SIZE - window->end, stream->end - offset);
	uint8_t *to = window->data + window->end;
	size_t got = 0;
	int rc;

	if (stream->pipe) {
		rc = ksym_input_read(stream->pipe, to, size, &got, err);
	} else {
		got = (size_t)TEMP_FAILURE_RETRY(pread(stream->fd, to, size, (off_t)offset));
		rc = got == SIZE_MAX ? ksym_fail_errno(err, NULL) : check_unchanged(stream, err);
	}
	window->end += rc ? 0 : got;
	*added = got > 0;
	return rc;
}

static int unpack_more(struct ksym_stream *stream, struct ksym_error *err)
{
	struct ksym_window *window = &stream->unpacked;
	int rc = make_room(window, err);
	size_t got;

	if (!rc && !stream->zstd)
		rc = ksym_unpacker_open(ZSTD_MAGIC, &stream->zstd, err);
	if (rc || ksym_unpacker_step(stream->zstd, &stream->packed, window->data + window->end,
				     WINDOW_SIZE - window->end, &got, err))
		return ksym_fail_at(err, stream->at);
	window->end += got;
	stream->has_more_unpacked = stream->packed.size || window->end == WINDOW_SIZE;
	return 0;
}

static void consume(struct ksym_stream *stream, size_t size)
{
	stream->plain.start += size;
	stream->next += size;
}

static int end_early(struct ksym_stream *stream, struct ksym_perf_record *record,
		     struct ksym_error *err)
{
	record->type = 0;
	stream->cut = true;
	if (stream->end == KSYM_UNTIL_EOF)
		return 0;
	return ksym_fail_damaged(err, stream->at, "a record runs past the end of the data");
}

/*
 * Some records are followed by a payload that their own size leaves out. Tracing data becomes the
 * record's body, and the rest is skipped.
 */
static int take_payload(struct ksym_stream *stream, struct ksym_perf_record *record,
			struct ksym_error *err)
{
	uint64_t size = record->type == KSYM_PERF_AUXTRACE ? ksym_cursor_u64(&record->body) :
							     ksym_cursor_u32(&record->body);
	const bool is_kept = record->type == KSYM_PERF_TRACING_DATA && size <= KSYM_SECTION_LIMIT;
	__typeof__(stream->tracing_data) *kept = &stream->tracing_data;

	kept->count = 0;
	for (bool added = true; added;) {
		const size_t part = ksym_min(size, unread(&stream->plain).size);

		if (is_kept && part) {
			if (!ksym_reserve(kept, part))
				return ksym_fail_memory(err);
			memcpy(kept->items + kept->count, stream->plain.data + stream->plain.start,
			       part);
			kept->count += part;
		}
		consume(stream, part);
		size -= part;
		if (!size) {
			record->body =
				(struct ksym_cursor){ .bytes = { kept->items, kept->count } };
			return 0;
		}
		if (read_more(stream, &added, err))
			return (int)err->status;
	}
	return end_early(stream, record, err);
}

static int fail_unsound(const struct ksym_stream *stream, const struct ksym_perf_record *record,
			size_t size, struct ksym_error *err)
{
	return ksym_fail_damaged(err, stream->at, "no record has type %" PRIu32 " and size %zu",
				 record->type, size);
}

/*
 * With `perf record -o - 2>&1`, lines from perf and from its command land between the records.
 * A line cannot be a record, whose type has zero bytes. False if there is none to skip.
 */
static bool skip_text(struct ksym_stream *stream)
{
	struct ksym_bytes rest = unread(&stream->plain), line;

	if (!ksym_text_line(&rest, &line) || memchr(line.data, 0, line.size))
		return false;
	consume(stream, unread(&stream->plain).size - rest.size);
	return true;
}

static int next_plain(struct ksym_stream *stream, struct ksym_perf_record *record,
		      struct ksym_error *err)
{
	for (bool added = true;;) {
		const struct ksym_bytes bytes = unread(&stream->plain);
		const size_t size = ksym_perf_split(bytes, stream->big_endian, record);

		if (bytes.size)
			stream->at = stream->next;
		if (bytes.size >= KSYM_PERF_HEADER_SIZE && !ksym_perf_is_sound(record, size)) {
			if (stream->is_pipe_form && skip_text(stream))
				continue;
			/* After a crash, what was never written may read as zeros. */
			if (!record->type && !size && stream->end == KSYM_UNTIL_EOF)
				return end_early(stream, record, err);
			return fail_unsound(stream, record, size, err);
		}
		if (size <= bytes.size) {
			consume(stream, size);
			return 0;
		}
		if (!added)
			return bytes.size || unread(&stream->unpacked).size ?
				       end_early(stream, record, err) :
				       0;
		if (read_more(stream, &added, err))
			return (int)err->status;
	}
}

/* All compressed records of a file are parts of one zstd stream, cut at any byte. */
static int next_unpacked(struct ksym_stream *stream, struct ksym_perf_record *record,
			 struct ksym_error *err)
{
	for (;;) {
		const struct ksym_bytes bytes = unread(&stream->unpacked);
		const size_t size = ksym_perf_split(bytes, stream->big_endian, record);

		if (size <= bytes.size) {
			stream->unpacked.start += size;
			return ksym_perf_is_sound(record, size) ?
				       0 :
				       fail_unsound(stream, record, size, err);
		}
		record->type = 0;
		if (!stream->has_more_unpacked)
			return 0;
		if (unpack_more(stream, err))
			return (int)err->status;
	}
}

int ksym_stream_next(struct ksym_stream *stream, struct ksym_perf_record *record,
		     struct ksym_error *err)
{
	for (;;) {
		const bool is_packed = stream->zstd || stream->has_more_unpacked;
		int rc = is_packed ? next_unpacked(stream, record, err) : 0;

		if (rc || (is_packed && record->type))
			return rc;
		rc = next_plain(stream, record, err);
		if (rc || !ksym_perf_has_payload(record))
			return rc;
		if (record->type == KSYM_PERF_TRACING_DATA || record->type == KSYM_PERF_AUXTRACE)
			return take_payload(stream, record, err);

		struct ksym_cursor *body = &record->body;
		const bool has_size = record->type == KSYM_PERF_COMPRESSED2;
		const uint64_t size = has_size ? ksym_cursor_u64(body) : ksym_cursor_left(body);

		stream->packed = ksym_cursor_take(body, size);
		if (body->overrun)
			return ksym_fail_damaged(err, stream->at,
						 "compressed data overruns its record");
		stream->has_more_unpacked = stream->packed.size > 0;
	}
}

int ksym_stream_skip_to(struct ksym_stream *stream, uint64_t offset, struct ksym_error *err)
{
	stream->plain.start = stream->plain.end = 0;
	stream->next = offset;
	return check_unchanged(stream, err);
}

void ksym_stream_release(struct ksym_stream *stream)
{
	ksym_unpacker_free(stream->zstd);
	free(stream->tracing_data.items);
	free(stream->plain.data);
	free(stream->unpacked.data);
}
