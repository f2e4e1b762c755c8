/* What the files of the writer share, with each other and with the live feed. */
#pragma once

#include "perf/private.h"
#include "perf/writer.h"

#define KSYM_SAMPLE_CLOCK CLOCK_MONOTONIC /* perf's default is one that no program can read */

static inline uint64_t ksym_nanoseconds_now(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Bytes in this machine's order. What is put into it after memory ran out is dropped. */
struct ksym_buffer {
	uint8_t *items;
	size_t count, capacity;
	bool failed;
};

static inline void ksym_put(struct ksym_buffer *out, const void *data, size_t size)
{
	out->failed |= !ksym_reserve(out, size);
	if (out->failed || !size)
		return;
	memcpy(out->items + out->count, data, size);
	out->count += size;
}

/* Each of the values, as a number of that type. */
#define ksym_put_all(out, type, ...)                     \
	({                                               \
		const type values_[] = { __VA_ARGS__ };  \
		ksym_put(out, values_, sizeof(values_)); \
	})

/* Replaces bytes that were put earlier. */
#define ksym_patch(out, at, type, value) \
	((out)->failed ? (void)0 :       \
			 (void)memcpy((out)->items + (at), &(type){ value }, sizeof(type)))

static inline size_t ksym_padded_size(const char *text)
{
	return (strlen(text) / sizeof(uint64_t) + 1) * sizeof(uint64_t);
}

/* With zeros after it, up to the end of a word. */
static inline void ksym_put_padded(struct ksym_buffer *out, const char *text)
{
	ksym_put(out, text, strlen(text));
	ksym_put(out, &(uint64_t){ 0 }, ksym_padded_size(text) - strlen(text));
}

struct ksym_written_event {
	struct perf_event_attr attr;
	char *name;
	size_t first_id, id_count;
};

/* The file could end here. */
struct ksym_checkpoint {
	uint64_t offset;
	uint64_t samples, last_time;
};

struct ksym_writer {
	int fd;
	struct ksym_kernel *kernel;
	struct ksym_error failure;

	/* What the live feed tells. */
	const struct ksym_parser *parser;
	const struct ksym_live_options *options;
	KSYM_VECTOR(struct ksym_written_event) events;
	KSYM_VECTOR(uint64_t) ids;
	uint64_t settled, settled_before; /* by this read, and by the one before it */

	struct ksym_buffer records; /* that have yet to be written */
	struct ksym_checkpoint now;
	KSYM_VECTOR(struct ksym_checkpoint) checkpoints;

	KSYM_VECTOR(struct ksym_object *) modules; /* that the file has as loaded */
	uint32_t id_limit; /* of the kernel's objects, when those were listed */
	uint64_t unload_seen_at; /* until then, a module that is gone may have had samples */
	struct ksym_names identified; /* the paths in `build_ids` */
	struct ksym_buffer build_ids, tracing_data; /* the bodies of those features */
};

/* writer.c: for the live feed. An event's ids come before it. */
void ksym_writer_add_id(struct ksym_writer *writer, uint64_t id);
void ksym_writer_add_event(struct ksym_writer *writer, const struct perf_event_attr *attr,
			   const char *name);
void ksym_writer_add_record(struct ksym_writer *writer, const struct ksym_perf_record *raw,
			    const struct ksym_record *parsed);

/* synthesize.c: records for what the kernel does not announce. They go into `records`. */
void ksym_synthesize_boot(struct ksym_writer *writer);
void ksym_synthesize_threads(struct ksym_writer *writer, const struct ksym_records *threads);
void ksym_synthesize_module_changes(struct ksym_writer *writer);
void ksym_synthesize_round(struct ksym_writer *writer);
void ksym_synthesize_loss(struct ksym_writer *writer, uint64_t samples, uint64_t time);
void ksym_synthesize_total_loss(struct ksym_writer *writer, uint64_t records, uint64_t time);

/* sections.c: the parts of the file around its records. */
int ksym_describe_tracepoints(struct ksym_writer *writer, struct ksym_error *err);

/* The header, for records that end at `end`, or at 0 if that is not known yet. */
void ksym_put_header(struct ksym_writer *writer, uint64_t end, struct ksym_buffer *out);

/* What follows the header. */
void ksym_put_events(struct ksym_writer *writer, struct ksym_buffer *out);

/* What follows the records, if they end at this checkpoint's offset. */
void ksym_put_features(struct ksym_writer *writer, const struct ksym_checkpoint *end,
		       struct ksym_buffer *out);
