#include "perf/writing.h"

/* Also the most that is given up on a full disk, to make room for the end of the file. */
#define WRITE_SIZE (64 * KSYM_KIB)

#define KSYMBOL_FLAGS_AT 22

struct ksym_writer *ksym_writer_new(int fd)
{
	struct ksym_writer *writer = calloc(1, sizeof(*writer));

	if (writer)
		writer->fd = fd;
	return writer;
}

void ksym_writer_free(struct ksym_writer *writer)
{
	if (!writer)
		return;
	ksym_each(event, &writer->events)
		free(event->name);
	free(writer->events.items);
	free(writer->ids.items);
	free(writer->records.items);
	free(writer->checkpoints.items);
	free(writer->modules.items);
	ksym_names_release(&writer->identified);
	free(writer->build_ids.items);
	free(writer->tracing_data.items);
	free(writer);
}

void ksym_writer_add_id(struct ksym_writer *writer, uint64_t id)
{
	writer->records.failed |= !ksym_push(&writer->ids, id);
}

void ksym_writer_add_event(struct ksym_writer *writer, const struct perf_event_attr *attr,
			   const char *name)
{
	struct ksym_written_event event = { *attr, .name = strdup(name) };

	ksym_each(earlier, &writer->events)
		event.first_id += earlier->id_count;
	event.id_count = writer->ids.count - event.first_id;
	if (event.name && ksym_push(&writer->events, event))
		return;
	free(event.name);
	writer->records.failed = true;
}

static int write_at(int fd, uint64_t offset, const struct ksym_buffer *buffer,
		    struct ksym_error *err)
{
	if (buffer->failed)
		return ksym_fail_memory(err);
	if (lseek(fd, (off_t)offset, SEEK_SET) < 0 ||
	    !ksym_write_all(fd, (struct ksym_bytes){ buffer->items, buffer->count }))
		return ksym_fail_errno(err, NULL);
	return 0;
}

static void flush(struct ksym_writer *writer)
{
	struct ksym_buffer *records = &writer->records;

	records->failed |= !ksym_reserve(&writer->checkpoints, 1);
	if (!writer->failure.status &&
	    !write_at(writer->fd, writer->now.offset, records, &writer->failure)) {
		writer->now.offset += records->count;
		writer->checkpoints.items[writer->checkpoints.count++] = writer->now;
	}
	records->count = 0;
	records->failed = false;
}

/*
 * Records of generated code may be from an event that only watches for it. The file does not
 * describe that event, so they get the id 0, which readers take for the first.
 */
static void adopt(struct ksym_writer *writer, const struct ksym_perf_record *raw)
{
	struct ksym_buffer *records = &writer->records;
	const struct ksym_bytes bytes = raw->body.bytes;
	const size_t id_at = bytes.size - sizeof(uint64_t), start = records->count - bytes.size;
	const uint64_t id = ksym_word_at(bytes, id_at, sizeof(id), KSYM_HOST_BIG_ENDIAN);

	/* The parser may have cut the record. */
	ksym_patch(records, start + KSYM_PERF_SIZE_AT, uint16_t, (uint16_t)bytes.size);
	if (ksym_parser_event(writer->parser, id) == KSYM_UNKNOWN)
		ksym_patch(records, start + id_at, uint64_t, 0);
	if (raw->type == PERF_RECORD_KSYMBOL && writer->parser->feed->misses_generated)
		ksym_patch(records, start + KSYMBOL_FLAGS_AT, uint16_t,
			   (uint16_t)(ksym_word_at(bytes, KSYMBOL_FLAGS_AT, sizeof(uint16_t),
						   KSYM_HOST_BIG_ENDIAN) |
				      KSYM_KSYMBOL_MAY_BE_GONE));
}

void ksym_writer_add_record(struct ksym_writer *writer, const struct ksym_perf_record *raw,
			    const struct ksym_record *parsed)
{
	ksym_put(&writer->records, raw->body.bytes.data, raw->body.bytes.size);
	if (raw->type == PERF_RECORD_SAMPLE)
		writer->now.samples++;
	else
		adopt(writer, raw);
	writer->now.last_time = ksym_max(writer->now.last_time, parsed->time);
	if (writer->records.count >= WRITE_SIZE)
		flush(writer);
}

int ksym_writer_start(struct ksym_writer *writer, struct ksym_kernel *kernel,
		      struct ksym_error *err)
{
	writer->kernel = kernel;
	if (ksym_describe_tracepoints(writer, err))
		return (int)err->status;
	ksym_put_header(writer, 0, &writer->records);
	ksym_put_events(writer, &writer->records);
	ksym_synthesize_boot(writer);
	ksym_synthesize_round(writer);
	flush(writer);
	return ksym_fail_as(err, &writer->failure);
}

int ksym_writer_end_round(struct ksym_writer *writer, struct ksym_error *err)
{
	ksym_synthesize_module_changes(writer);
	ksym_synthesize_round(writer);
	writer->settled_before = writer->settled;
	writer->now.last_time = ksym_max(writer->now.last_time, writer->parser->feed->last_time);
	if (writer->records.count >= WRITE_SIZE || writer->parser->feed->ended)
		flush(writer);
	return ksym_fail_as(err, &writer->failure);
}

static int end_at(struct ksym_writer *writer, struct ksym_checkpoint end, struct ksym_error *err)
{
	struct ksym_buffer *tail = &writer->records;
	KSYM_FREED struct ksym_buffer header = { 0 };
	const uint64_t start = end.offset;

	tail->count = 0;
	if (end.samples < writer->now.samples)
		ksym_synthesize_loss(writer, writer->now.samples - end.samples, end.last_time);
	end.offset += tail->count;
	ksym_put_features(writer, &end, tail);
	ksym_put_header(writer, end.offset, &header);
	if (write_at(writer->fd, start, tail, err) || write_at(writer->fd, 0, &header, err))
		return (int)err->status;
	return ftruncate(writer->fd, (off_t)(start + tail->count)) ? ksym_fail_errno(err, NULL) : 0;
}

int ksym_writer_finish(struct ksym_writer *writer, uint64_t *unsaved, struct ksym_error *err)
{
	flush(writer);
	ksym_fail_as(err, &writer->failure);

	/* Without room, the end of the file takes the place of the last records. */
	for (size_t left = writer->checkpoints.count; left--;) {
		const struct ksym_checkpoint *end = &writer->checkpoints.items[left];

		*unsaved = writer->now.samples - end->samples;
		if (!end_at(writer, *end, err))
			return 0;
		if (err->status == KSYM_ENOMEM || ftruncate(writer->fd, (off_t)end->offset))
			break;
	}
	return (int)err->status;
}
