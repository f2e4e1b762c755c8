/*
 * Reads a large file ahead of its feed in chunks, on any spare cores, and parses the samples.
 *
 * Nothing marks where a chunk's first record starts, so it is guessed. A chunk is used only if the
 * feed arrives at exactly that byte. The feed itself reads whatever no chunk holds, and interprets
 * all records but samples. So it gives the same records and errors with any number of cores.
 */
#include "perf/private.h"

/* Small enough to stay in the processor's cache. Its last record may end in the overlap. */
#define CHUNK_SIZE (256 * KSYM_KIB)
#define OVERLAP (4 * KSYM_KIB)
#define BUFFER_SIZE (CHUNK_SIZE + UINT16_MAX)

#define CHUNKS 16

/* A header, an IP, a task and a time. */
#define SMALL_SAMPLE 32

/* More would only wait for the one thread that counts the samples. */
#define THREAD_LIMIT 7

/* So many headers in a row are hardly chance. */
#define HEADERS_TO_GUESS 4

struct chunk {
	uint64_t start; /* in the file, of its first record */
	KSYM_VECTOR(struct ksym_parsed) parsed;

	/* What that points into, so they must not move. */
	KSYM_VECTOR(struct ksym_record) samples;
	KSYM_VECTOR(uint64_t) words; /* callers, and the records that are left unparsed */
	bool is_ready;
};

struct ksym_ahead {
	const struct ksym_parser *parser;
	int fd;
	bool big_endian;
	uint64_t origin, end; /* of all chunks, in the file */
	uint8_t *buffer; /* for the feed's own thread */

	pthread_t threads[THREAD_LIMIT];
	size_t thread_count;

	pthread_mutex_t lock;
	pthread_cond_t has_room, has_chunk;
	uint64_t current, claimed; /* the number of the feed's chunk, and of the next to read */
	bool is_stopping;
	struct chunk chunks[CHUNKS];
};

static bool looks_like_records(struct ksym_bytes bytes, bool big_endian)
{
	for (int i = 0; i < HEADERS_TO_GUESS && bytes.size >= KSYM_PERF_HEADER_SIZE; i++) {
		struct ksym_perf_record raw;
		const size_t size = ksym_perf_split(bytes, big_endian, &raw);

		if (!ksym_perf_is_sound(&raw, size) || size % sizeof(uint64_t))
			return false;
		bytes = ksym_bytes_from(bytes, size);
	}
	return true;
}

static bool add_other(struct chunk *chunk, struct ksym_bytes record)
{
	const struct ksym_parsed other = { record.size,
					   .other = memcpy(chunk->words.items + chunk->words.count,
							   record.data, record.size) };

	chunk->words.count += record.size / sizeof(uint64_t);
	return ksym_push(&chunk->parsed, other);
}

static bool add_sample(const struct ksym_ahead *ahead, struct chunk *chunk,
		       const struct ksym_perf_record *raw)
{
	const uint32_t *joined_events = ahead->parser->feed->joined_events;
	struct ksym_record *sample = &chunk->samples.items[chunk->samples.count];

	if (chunk->samples.count == chunk->samples.capacity ||
	    !ksym_parser_read_alone(ahead->parser, raw, chunk->words.items + chunk->words.count,
				    sample))
		return false;
	if ((!chunk->parsed.count || chunk->parsed.items[chunk->parsed.count - 1].other) &&
	    !ksym_push(&chunk->parsed, (struct ksym_parsed){ .samples = sample }))
		return false;

	struct ksym_parsed *row = &chunk->parsed.items[chunk->parsed.count - 1];

	if (joined_events)
		sample->event = joined_events[sample->event];
	chunk->samples.count++;
	chunk->words.count += sample->caller_count + 1; /* the first may have been its own IP */
	row->sample_count++;
	row->size += raw->body.bytes.size;
	row->latest = ksym_max(row->latest, sample->time);
	return true;
}

/* False if the record needs the feed's own stream, if only to report what is wrong with it. */
static bool add_record(const struct ksym_ahead *ahead, struct chunk *chunk,
		       const struct ksym_perf_record *raw)
{
	if (raw->body.bytes.size % sizeof(uint64_t))
		return false;
	if (raw->type == PERF_RECORD_SAMPLE)
		return add_sample(ahead, chunk, raw);
	return !ksym_perf_has_payload(raw) && add_other(chunk, raw->body.bytes);
}

/* Adds to the `*size` bytes of a buffer, up to `wanted`. The feed will meet any error itself. */
static void read_up_to(const struct ksym_ahead *ahead, uint64_t offset, uint8_t *buffer,
		       size_t *size, size_t wanted)
{
	const size_t more = ksym_min(wanted, ahead->end - offset) - *size;
	const ssize_t got = pread(ahead->fd, buffer + *size, more, (off_t)(offset + *size));

	*size += got > 0 ? (size_t)got : 0;
}

static void read_chunk(const struct ksym_ahead *ahead, uint64_t offset, uint8_t *buffer,
		       struct chunk *chunk)
{
	struct ksym_bytes bytes = { buffer, 0 };
	size_t at = 0;

	chunk->parsed.count = chunk->samples.count = chunk->words.count = 0;
	if (!ksym_reserve(&chunk->samples, CHUNK_SIZE / SMALL_SAMPLE) ||
	    !ksym_reserve(&chunk->words, BUFFER_SIZE / sizeof(uint64_t)))
		return;
	read_up_to(ahead, offset, buffer, &bytes.size, CHUNK_SIZE + OVERLAP);
	while (!looks_like_records(ksym_bytes_from(bytes, at), ahead->big_endian))
		at += sizeof(uint64_t);
	chunk->start = offset + at;
	for (size_t size; at < CHUNK_SIZE; at += size) {
		struct ksym_perf_record raw;

		size = ksym_perf_split(ksym_bytes_from(bytes, at), ahead->big_endian, &raw);
		if (at + size > bytes.size) {
			read_up_to(ahead, offset, buffer, &bytes.size, at + size);
			size = ksym_perf_split(ksym_bytes_from(bytes, at), ahead->big_endian, &raw);
		}
		if (at + size > bytes.size || !ksym_perf_is_sound(&raw, size) ||
		    !add_record(ahead, chunk, &raw))
			break;
	}
}

/* A thread that works alone keeps to one, which then stays in its cache. */
static struct chunk *slot_of(struct ksym_ahead *ahead, uint64_t number)
{
	return &ahead->chunks[ahead->thread_count ? number % CHUNKS : 0];
}

/* Takes its memory from the cache of the core that last read it all at once, not line by line. */
static void take_over(struct chunk *chunk)
{
	memset(chunk->samples.items, 0, chunk->samples.count * sizeof(*chunk->samples.items));
	memset(chunk->words.items, 0, chunk->words.count * sizeof(*chunk->words.items));
}

/* Call with the lock, which it lets go of meanwhile. False if there is no chunk to read now. */
static bool read_next_chunk(struct ksym_ahead *ahead, uint8_t *buffer)
{
	const uint64_t offset = ahead->origin + ahead->claimed * CHUNK_SIZE;

	if (offset >= ahead->end || ahead->claimed >= ahead->current + CHUNKS)
		return false;

	struct chunk *slot = slot_of(ahead, ahead->claimed++);
	struct chunk chunk = *slot; /* or threads would write to one line of the cache */
	const bool was_shared = ahead->thread_count && chunk.samples.count;

	pthread_mutex_unlock(&ahead->lock);
	if (was_shared)
		take_over(&chunk);
	read_chunk(ahead, offset, buffer, &chunk);
	pthread_mutex_lock(&ahead->lock);
	*slot = chunk;
	slot->is_ready = true;
	pthread_cond_signal(&ahead->has_chunk);
	return true;
}

static void *read_chunks(void *context)
{
	struct ksym_ahead *ahead = context;
	KSYM_FREED uint8_t *buffer = malloc(BUFFER_SIZE);
	KSYM_HOLD(&ahead->lock);

	while (buffer && !ahead->is_stopping)
		if (!read_next_chunk(ahead, buffer))
			pthread_cond_wait(&ahead->has_room, &ahead->lock);
	return NULL;
}

struct ksym_ahead *ksym_ahead_new(const struct ksym_parser *parser,
				  const struct ksym_stream *stream, uint64_t file_size)
{
	struct ksym_ahead *ahead = malloc(sizeof(*ahead));
	uint8_t *buffer = ahead ? malloc(BUFFER_SIZE) : NULL;

	if (!buffer) {
		free(ahead);
		return NULL;
	}
	*ahead = (struct ksym_ahead){ .parser = parser,
				      .fd = stream->fd,
				      .big_endian = stream->big_endian,
				      .origin = stream->next,
				      .end = ksym_min(stream->end, file_size),
				      .buffer = buffer,
				      .lock = PTHREAD_MUTEX_INITIALIZER,
				      .has_room = PTHREAD_COND_INITIALIZER,
				      .has_chunk = PTHREAD_COND_INITIALIZER };
	return ahead;
}

/* Rather than wait, this thread reads a chunk too. */
static struct chunk *wait_for_current(struct ksym_ahead *ahead)
{
	struct chunk *chunk = slot_of(ahead, ahead->current);

	while (!chunk->is_ready)
		if (!read_next_chunk(ahead, ahead->buffer))
			pthread_cond_wait(&ahead->has_chunk, &ahead->lock);
	return chunk;
}

struct ksym_parsed_run ksym_ahead_at(struct ksym_ahead *ahead, uint64_t offset, size_t spare_cores)
{
	if (offset >= ahead->end)
		return (struct ksym_parsed_run){ .retry_at = UINT64_MAX };

	KSYM_HOLD(&ahead->lock);
	const uint64_t number = (offset - ahead->origin) / CHUNK_SIZE;

	for (; ahead->current < number; ahead->current++)
		wait_for_current(ahead)->is_ready = false;
	while (ahead->thread_count < ksym_min(spare_cores, THREAD_LIMIT) &&
	       !pthread_create(&ahead->threads[ahead->thread_count], NULL, read_chunks, ahead))
		ahead->thread_count++;

	/* Waking a thread costs a good part of what a chunk does. */
	if (ahead->claimed <= ahead->current + CHUNKS / 2)
		pthread_cond_broadcast(&ahead->has_room);

	const struct chunk *chunk = wait_for_current(ahead);

	return (struct ksym_parsed_run){ chunk->parsed.items,
					 chunk->start == offset ? chunk->parsed.count : 0,
					 ahead->origin + (number + 1) * CHUNK_SIZE };
}

void ksym_ahead_free(struct ksym_ahead *ahead)
{
	if (!ahead)
		return;
	pthread_mutex_lock(&ahead->lock);
	ahead->is_stopping = true;
	pthread_cond_broadcast(&ahead->has_room);
	pthread_mutex_unlock(&ahead->lock);
	while (ahead->thread_count)
		pthread_join(ahead->threads[--ahead->thread_count], NULL);
	for (size_t i = 0; i < CHUNKS; i++) {
		free(ahead->chunks[i].parsed.items);
		free(ahead->chunks[i].samples.items);
		free(ahead->chunks[i].words.items);
	}
	free(ahead->buffer);
	free(ahead);
}
