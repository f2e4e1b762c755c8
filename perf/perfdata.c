/* A feed from what `perf record` writes: a file, a pipe or a directory. */
#include <fcntl.h>

#include "perf/private.h"

#define PART_LIMIT 8192
#define EARLY_LIMIT (1 << 20)

/* A smaller one gains nothing from batches. */
#define LARGE_FILE (4 * KSYM_MIB)

/* xz shrinks a recording with user stacks 400 times, far more than it does a kernel's files. */
#define EXPANSION_LIMIT 2048
#define EXPANSION_ALLOWANCE (32 * KSYM_MIB)

/* How many records to take from one part before looking for one that lags more. */
#define TURN_LENGTH 256

/* The main file, or "data.N" beside it, which holds the records of one CPU in time order. */
struct part {
	struct ksym_stream stream;
	uint64_t records_read;
	uint64_t time; /* of its last record; UINT64_MAX once it has ended */
};

struct perf_data {
	struct ksym_feed feed;
	struct ksym_facts facts;

	KSYM_VECTOR(struct part) parts;
	struct part *part;
	size_t turn_left, turns;
	uint64_t round_end; /* the highest time when the last round finished */

	struct ksym_ahead *ahead; /* NULL unless it gives batches */
	struct ksym_parsed_run run;
};

bool ksym_is_perf_data(struct ksym_bytes start)
{
	return ksym_bytes_start_with(start, KSYM_LITERAL("PERFILE2")) ||
	       ksym_bytes_start_with(start, KSYM_LITERAL("2ELIFREP"));
}

static int fail_in_part(const struct perf_data *data, struct ksym_error *err)
{
	const ptrdiff_t index = data->part - data->parts.items;

	return index ? ksym_fail_in(err, ksym_sprintf("data.%td", index - 1)) : (int)err->status;
}

/* Merges the parts by always reading the one that lags most. */
static void change_part(struct perf_data *data, struct ksym_record *record)
{
	data->part = data->parts.items;
	data->feed.position = 0;
	ksym_each(part, &data->parts) {
		if (part->time < data->part->time)
			data->part = part;
		data->feed.position += part->stream.next;
		data->feed.interrupted |= part->stream.cut;
	}
	data->turn_left = TURN_LENGTH;
	data->feed.ended = data->part->time == UINT64_MAX;
	record->kind = KSYM_RECORD_NONE;
	if (data->parts.count > 1 && data->part->time && !data->feed.ended &&
	    ++data->turns % data->parts.count == 0)
		*record = (struct ksym_record){ KSYM_RECORD_SETTLED, .time = data->part->time };
}

static int interpret(struct perf_data *data, struct ksym_perf_record *raw,
		     struct ksym_record *record, struct ksym_error *err)
{
	/* An open feed's facts are in use, but `perf inject` gives build-ids at first hit. */
	const bool is_wanted = !data->feed.boot || raw->type == KSYM_PERF_BUILD_ID;
	int rc = is_wanted ? ksym_facts_add_record(&data->facts, *raw, err) : 0;

	record->kind = KSYM_RECORD_NONE;
	if (!rc && raw->type < KSYM_PERF_ATTR)
		return ksym_parser_read(&data->facts.parser, raw, record, err);
	/* In a round perf empties each CPU's buffer once, so only the one before is complete. */
	if (raw->type == KSYM_PERF_FINISHED_ROUND && data->parts.count == 1) {
		*record = (struct ksym_record){ KSYM_RECORD_SETTLED, .time = data->round_end };
		data->round_end = data->facts.parser.latest;
	}
	if (raw->type == KSYM_PERF_ATTR && data->feed.boot)
		return ksym_fail(err, KSYM_EDAMAGED,
				 "an event is described after the first sample");
	return rc;
}

static int read_one(struct perf_data *data, struct ksym_record *record, struct ksym_error *err)
{
	struct part *part = data->part;
	struct ksym_perf_record raw;
	int rc;

	if (data->facts.parser.counters_left) {
		rc = ksym_parser_read_counter(&data->facts.parser, record, err);
	} else if (!data->turn_left) {
		change_part(data, record);
		return 0;
	} else if (ksym_stream_next(&part->stream, &raw, err)) {
		return fail_in_part(data, err);
	} else if (raw.type) {
		data->turn_left--;
		part->records_read++;
		rc = interpret(data, &raw, record, err);
	} else {
		part->time = UINT64_MAX;
		change_part(data, record);
		return 0;
	}
	if (rc) {
		ksym_fail_at(err, part->stream.at);
		return fail_in_part(data, err);
	}
	if (record->kind && part != data->parts.items)
		part->time = ksym_min(record->time, UINT64_MAX - 1);
	return 0;
}

static bool can_read_ahead(const struct perf_data *data)
{
	const struct ksym_stream *stream = &data->part->stream;

	return data->feed.size >= LARGE_FILE && data->parts.count == 1 && !stream->zstd &&
	       !stream->has_more_unpacked && !data->feed.wants_switches;
}

static void find_run(struct perf_data *data)
{
	const struct ksym_stream *stream = &data->part->stream;

	if (!data->ahead)
		data->ahead = ksym_ahead_new(&data->facts.parser, stream, data->feed.size);
	if (!data->ahead)
		return;
	data->run = ksym_ahead_at(data->ahead, stream->next, data->feed.spare_cores);
	data->feed.position = stream->next;
}

static int read_from_run(struct perf_data *data, struct ksym_record *record, struct ksym_error *err)
{
	const struct ksym_parsed *parsed = data->run.items++;
	struct ksym_parser *parser = &data->facts.parser;
	struct ksym_stream *stream = &data->part->stream;
	struct ksym_perf_record raw;

	stream->at = stream->next;
	stream->next += parsed->size;
	if (!--data->run.count && ksym_stream_skip_to(stream, stream->next, err))
		return (int)err->status;
	if (parsed->samples) {
		*record = (struct ksym_record){ KSYM_RECORD_SAMPLES, .samples = parsed->samples,
						.sample_count = parsed->sample_count };
		parser->latest = ksym_max(parser->latest, parsed->latest);
		return 0;
	}
	ksym_perf_split((struct ksym_bytes){ parsed->other, parsed->size }, stream->big_endian,
			&raw);
	return interpret(data, &raw, record, err) ? ksym_fail_at(err, stream->at) : 0;
}

static int next(struct ksym_feed *feed, struct ksym_record *record, struct ksym_error *err)
{
	struct perf_data *data = (struct perf_data *)feed;
	int rc;

	do {
		if (feed->wants_batches && !data->run.count &&
		    data->part->stream.next >= data->run.retry_at &&
		    !data->facts.parser.counters_left && can_read_ahead(data))
			find_run(data);
		rc = data->run.count ? read_from_run(data, record, err) :
				       read_one(data, record, err);
	} while (!rc && !record->kind && !feed->ended);
	return rc;
}

/* perf describes the machine before it passes on what the kernel wrote. */
static int read_head(struct perf_data *data, struct ksym_error *err)
{
	struct ksym_record record = { 0 };
	int rc = 0;

	data->feed.depth = KSYM_DEPTH_LIMIT;
	data->feed.wants_tasks = data->feed.wants_switches = true;
	while (!rc && !data->feed.ended && data->feed.early.count < EARLY_LIMIT &&
	       record.kind != KSYM_RECORD_SAMPLE && record.kind != KSYM_RECORD_SETTLED) {
		rc = read_one(data, &record, err);
		if (!rc && record.kind && !ksym_records_add(&data->feed.early, record))
			return ksym_fail_memory(err);
	}
	data->feed.ended = data->feed.wants_switches = false;
	return rc;
}

/*
 * With --overwrite or --tail-synthesize, it does so afterwards, in records that have no time.
 * `perf inject -B` gives each map before the first sample in it.
 *
 * This reads from the first record again, since zstd cannot begin in the middle of a stream.
 */
static int read_tail(struct perf_data *data, struct ksym_stream unread, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_stream_release) struct ksym_stream stream = unread;

	for (uint64_t number = 0;; number++) {
		struct ksym_perf_record raw;
		struct ksym_record record = { 0 };
		int rc = ksym_stream_next(&stream, &raw, err);

		if (rc || !raw.type)
			return rc;
		if (number < data->parts.items[0].records_read)
			continue;
		if (raw.type == PERF_RECORD_COMM || raw.type == PERF_RECORD_KSYMBOL)
			rc = ksym_parser_read(&data->facts.parser, &raw, &record, err);
		else if (raw.type != KSYM_PERF_ATTR)
			rc = ksym_facts_add_record(&data->facts, raw, err);
		if (!rc && record.kind && !record.time && data->feed.early.count < EARLY_LIMIT &&
		    !ksym_records_add(&data->feed.early, record))
			return ksym_fail_memory(err);
		if (rc)
			return ksym_fail_at(err, stream.at);
	}
}

/* It has no file yet. */
static int add_part(struct perf_data *data, bool big_endian, struct ksym_error *err)
{
	const struct ksym_stream stream = { -1, .big_endian = big_endian, .end = KSYM_UNTIL_EOF };

	if (!ksym_push(&data->parts, (struct part){ .stream = stream }))
		return ksym_fail_memory(err);
	data->part = &data->parts.items[data->parts.count - 1];
	return 0;
}

/* Checks the file that the newest part was given, and counts its size. */
static int measure_part(struct perf_data *data, struct ksym_error *err)
{
	struct stat status;

	if (data->part->stream.fd < 0 || fstat(data->part->stream.fd, &status))
		return ksym_fail_errno(err, NULL);
	data->feed.size += (uint64_t)status.st_size;
	return S_ISREG(status.st_mode) ? 0 : ksym_fail(err, KSYM_EKIND, "not a regular file");
}

static int add_other_parts(struct perf_data *data, int directory, struct ksym_error *err)
{
	for (size_t i = 0; i < PART_LIMIT; i++) {
		const char *name = ksym_sprintf("data.%zu", i);

		if (i && faccessat(directory, name, F_OK, AT_EACCESS) && errno == ENOENT)
			return 0;
		if (add_part(data, data->part->stream.big_endian, err))
			return KSYM_ENOMEM;
		data->part->stream.fd = openat(directory, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		if (measure_part(data, err))
			return ksym_fail_in(err, name);
	}
	return ksym_fail(err, KSYM_ELIMIT, "has %d parts or more", PART_LIMIT);
}

/* Unpacks the rest of `input` into a file that has no name. The caller always closes `*fd`. */
static int spool(struct ksym_input *input, int *fd, struct ksym_error *err)
{
	uint8_t buffer[64 * KSYM_KIB];
	size_t got = 0;

	*fd = ksym_temporary_file();
	for (uint64_t size = 0; *fd >= 0 && ksym_write_all(*fd, (struct ksym_bytes){ buffer, got });
	     size += got) {
		if (size > EXPANSION_ALLOWANCE + EXPANSION_LIMIT * input->consumed)
			return ksym_fail(
				err, KSYM_ELIMIT,
				"expands more than %d times; unpack it first if you trust it",
				EXPANSION_LIMIT);

		const int rc = ksym_input_read(input, buffer, sizeof(buffer), &got, err);

		if (rc || !got)
			return rc;
	}
	return ksym_fail(err, KSYM_EIO, "cannot keep a copy in %s: %m", ksym_temporary_folder());
}

/* Facts that are needed first may come last, so all but the pipe form on a pipe takes a file. */
static int open_main_part(struct perf_data *data, struct ksym_input *input, struct ksym_error *err)
{
	struct ksym_stream *stream = &data->part->stream;
	uint8_t header[KSYM_PIPE_HEADER_SIZE];
	struct stat status;
	size_t got;

	if (fstat(input->fd, &status))
		return ksym_fail_errno(err, NULL);
	if (!S_ISREG(status.st_mode) && stream->is_pipe_form) {
		stream->pipe = input;
		return ksym_input_read(input, header, sizeof(header), &got, err);
	}
	if (!S_ISREG(status.st_mode) || input->unpacker)
		return spool(input, &stream->fd, err) ?: measure_part(data, err);
	stream->fd = fcntl(input->fd, F_DUPFD_CLOEXEC, 0);
	return measure_part(data, err);
}

static int open_file_form(struct perf_data *data, int directory, struct ksym_error *err)
{
	struct ksym_stream *stream = &data->part->stream;

	if (ksym_perf_header_read(stream, &data->facts, err))
		return (int)err->status;
	data->feed.interrupted = stream->end == KSYM_UNTIL_EOF;
	if (data->facts.is_part && directory < 0)
		return ksym_fail(err, KSYM_EKIND, "is one part of a recording; give its directory");
	return data->facts.is_part ? add_other_parts(data, directory, err) : 0;
}

static void release(struct ksym_feed *feed)
{
	struct perf_data *data = (struct perf_data *)feed;

	ksym_ahead_free(data->ahead);
	ksym_each(part, &data->parts) {
		ksym_stream_release(&part->stream);
		ksym_closep(&part->stream.fd);
	}
	free(data->parts.items);
	ksym_facts_release(&data->facts);
}

int ksym_perf_data_open(struct ksym_input *input, struct ksym_bytes start, int directory,
			struct ksym_feed **out, struct ksym_error *err)
{
	struct perf_data *data = calloc(1, sizeof(*data));

	if (!data)
		return ksym_fail_memory(err);
	data->feed = (struct ksym_feed){ .next = next, .release = release };
	data->facts.parser.feed = &data->feed;
	*out = &data->feed;

	struct ksym_cursor cursor = ksym_cursor_at(start, 8, start.data[0] == '2');
	const bool is_pipe_form = ksym_cursor_u64(&cursor) == KSYM_PIPE_HEADER_SIZE;

	if (cursor.overrun)
		return ksym_fail_damaged(err, start.size, "the file ends within its header");
	if (add_part(data, cursor.big_endian, err))
		return KSYM_ENOMEM;
	data->feed.is_big_endian = cursor.big_endian;
	data->part->stream.is_pipe_form = is_pipe_form;
	data->part->stream.next = KSYM_PIPE_HEADER_SIZE;
	if (open_main_part(data, input, err) ||
	    (!is_pipe_form && open_file_form(data, directory, err)))
		return (int)err->status;

	const struct ksym_stream unread = data->parts.items[0].stream;

	if (read_head(data, err) ||
	    (!data->facts.has_all_maps && !unread.pipe && read_tail(data, unread, err)))
		return (int)err->status;
	if (!data->feed.events.count)
		return ksym_fail_damaged(err, data->part->stream.next, "it ends before any event");
	data->facts.boot.source = KSYM_FROM_RECORDING;
	data->feed.boot = &data->facts.boot;
	return 0;
}
