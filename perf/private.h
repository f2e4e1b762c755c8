/* What the files that make a feed share. */
#pragma once

#include <errno.h>
#include <inttypes.h>

#include "base/memo.h"
#include "base/text.h"
#include "perf/events.h"
#include "perf/live.h"

/* For the steps that every sample takes, whose cursors then stay in registers. */
#define ALWAYS_INLINE inline __attribute__((always_inline))

/* False if memory ran out. */
static inline bool ksym_records_add(struct ksym_records *records, struct ksym_record record)
{
	if (record.kind != KSYM_RECORD_SAMPLE && record.name &&
	    !(record.name = ksym_names_keep(&records->names, ksym_bytes_of(record.name))))
		return false;
	return ksym_push(records, record);
}

/* The records that perf adds to the kernel's. */
enum {
	KSYM_PERF_ATTR = 64,
	KSYM_PERF_TRACING_DATA = 66,
	KSYM_PERF_BUILD_ID = 67,
	KSYM_PERF_FINISHED_ROUND = 68,
	KSYM_PERF_AUXTRACE = 71,
	KSYM_PERF_THREAD_MAP = 73,
	KSYM_PERF_EVENT_UPDATE = 78,
	KSYM_PERF_FEATURE = 80,
	KSYM_PERF_COMPRESSED = 81,
	KSYM_PERF_COMPRESSED2 = 83,
};

#define KSYM_PIPE_HEADER_SIZE 16
#define KSYM_PERF_FILE_HEADER_SIZE 104
#define KSYM_PERF_HEADER_SIZE 8
#define KSYM_PERF_SIZE_AT 6 /* in that header */
#define KSYM_PERF_SECTION_SIZE 16 /* as the file spells one: an offset and a size */
#define KSYM_PERF_BUILD_ID_ROOM 20
#define KSYM_KERNEL_MAP "[kernel.kallsyms]"
#define KSYM_UNTIL_EOF UINT64_MAX
#define KSYM_SECTION_LIMIT (64 * KSYM_MIB)

/* Newer than some kernel headers. */
#define KSYM_MISC_MMAP_HAS_BUILD_ID (1U << 14)
#define KSYM_MISC_BUILD_ID_HAS_SIZE (1U << 15)
#define KSYM_KSYMBOL_TYPE_OOL 2
#define KSYM_FORMAT_LOST (1U << 4)

/* ksym's own flags of a KSYMBOL record, which perf ignores. */
#define KSYM_KSYMBOL_SIZE_IS_GUESSED (1U << 15)
#define KSYM_KSYMBOL_MAY_BE_GONE (1U << 14) /* other code may have taken its place, unheard */

struct ksym_perf_record {
	uint32_t type; /* 0: there are no more */
	uint16_t misc;
	struct ksym_cursor body;
};

struct ksym_window {
	uint8_t *data;
	size_t start, end;
};

/* stream.c: set the first group and zero the rest. */
struct ksym_stream {
	int fd; /* of a regular file; borrowed */
	struct ksym_input *pipe; /* if set, read instead of `fd`; borrowed */
	bool big_endian, is_pipe_form;
	uint64_t next, end; /* offsets in the file; `end` may be KSYM_UNTIL_EOF */

	uint64_t at; /* the offset of the last record, or of the compressed one that holds it */
	bool cut; /* it was to run until EOF, and that came in the middle of a record */

	uint64_t written; /* ksym_last_write() at the first read */
	struct ksym_window plain, unpacked;
	struct ksym_bytes packed;
	bool has_more_unpacked;
	struct ksym_unpacker *zstd;
	KSYM_VECTOR(uint8_t) tracing_data;
};

/* Splits off the record that starts `bytes`. Returns its size, which may be more than there is. */
static ALWAYS_INLINE size_t ksym_perf_split(struct ksym_bytes bytes, bool big_endian,
					    struct ksym_perf_record *record)
{
	struct ksym_cursor cursor = { .bytes = bytes, .big_endian = big_endian };

	record->type = ksym_cursor_u32(&cursor);
	record->misc = ksym_cursor_u16(&cursor);

	const size_t size = ksym_cursor_u16(&cursor);

	/* Each header tells where the next is, so the processor cannot read ahead by itself. */
	if (bytes.size > 2 * KSYM_KIB)
		for (size_t line = 0; line < 3; line++)
			__builtin_prefetch(bytes.data + KSYM_KIB + 64 * line);
	record->body =
		ksym_cursor_at(ksym_bytes_slice(bytes, 0, size), KSYM_PERF_HEADER_SIZE, big_endian);
	return cursor.overrun ? KSYM_PERF_HEADER_SIZE : size;
}

/* perf's last type is 84. One far past it means that we are not looking at a record. */
static inline bool ksym_perf_is_sound(const struct ksym_perf_record *record, size_t size)
{
	return size >= KSYM_PERF_HEADER_SIZE && record->type >= 1 && record->type <= 256;
}

/* Whether other data follows the record, or other records are packed in it. */
static inline bool ksym_perf_has_payload(const struct ksym_perf_record *record)
{
	return record->type == KSYM_PERF_TRACING_DATA || record->type == KSYM_PERF_AUXTRACE ||
	       record->type == KSYM_PERF_COMPRESSED || record->type == KSYM_PERF_COMPRESSED2;
}

/* A cursor of its own for the next `size` bytes. */
static inline struct ksym_cursor ksym_take_part(struct ksym_cursor *cursor, uint64_t size)
{
	return ksym_cursor_at(ksym_cursor_take(cursor, size), 0, cursor->big_endian);
}

/* The record lasts until the next call. */
int ksym_stream_next(struct ksym_stream *stream, struct ksym_perf_record *record,
		     struct ksym_error *err);
void ksym_stream_release(struct ksym_stream *stream);

/* Goes on at `offset` of a file, after records that were read some other way. */
int ksym_stream_skip_to(struct ksym_stream *stream, uint64_t offset, struct ksym_error *err);

/* Puts "damaged at byte N: " before the message that `err` holds, if it tells of damage. */
int ksym_fail_at(struct ksym_error *err, uint64_t offset);

#define ksym_fail_damaged(err, offset, ...) \
	(ksym_error_set(err, KSYM_EDAMAGED, __VA_ARGS__), ksym_fail_at(err, offset), KSYM_EDAMAGED)

/* The part of a perf_event_attr that says how to read an event's records. */
struct ksym_layout {
	uint64_t sample_type, read_format;
	uint64_t period; /* of a sample that does not give its own */
	bool has_trailer; /* sample_id_all */
	bool is_inherited; /* by new threads, which keep its ids but count for themselves */

	/* The parser fills these in: offsets into a sample, or 0 for a field that it lacks. */
	struct {
		uint8_t ip, tid, time, cpu, period, rest;
	} at;
};

/* parser.c: set `feed` and zero the rest. */
struct ksym_parser {
	struct ksym_feed *feed;
	KSYM_VECTOR(struct ksym_layout) layouts; /* for each of the feed's events */
	struct ksym_memo ids; /* an event has one for each CPU or thread */

	/* Other threads read what is above, so this keeps what changes out of its cache line. */
	uint64_t callers[KSYM_DEPTH_LIMIT];

	uint64_t latest; /* the highest time so far */
	uint64_t lost_records, lost_samples;

	/* A sample that reads counters stands for one sample of each. */
	struct ksym_record leader;
	struct ksym_cursor counters;
	uint64_t counters_left;
	KSYM_VECTOR(uint64_t) last_counts;
	struct ksym_memo last_count_of; /* by id, and by thread if the event is inherited */
};

/* Adds an event to the feed. Takes `name` over. */
int ksym_parser_add_event(struct ksym_parser *parser, struct ksym_layout layout, char *name,
			  struct ksym_error *err);
bool ksym_parser_add_id(struct ksym_parser *parser, uint64_t id); /* of the event to come */

/* The event that has this id, or KSYM_UNKNOWN. */
uint32_t ksym_parser_event(const struct ksym_parser *parser, uint64_t id);

/*
 * Gives KSYM_RECORD_NONE for what a feed does not pass on. `record` points into `raw`, which is cut
 * to its true size if the kernel made it too long.
 */
int ksym_parser_read(struct ksym_parser *parser, struct ksym_perf_record *raw,
		     struct ksym_record *record, struct ksym_error *err);

/* Call while `counters_left`, before the next ksym_parser_read(). */
int ksym_parser_read_counter(struct ksym_parser *parser, struct ksym_record *record,
			     struct ksym_error *err);

/*
 * Reads a sample that does not depend on those before it, on any thread. `callers` needs as much
 * room as the record takes. False if it is not such a sample, or is damaged.
 */
bool ksym_parser_read_alone(const struct ksym_parser *parser, const struct ksym_perf_record *raw,
			    uint64_t *callers, struct ksym_record *record);

void ksym_parser_release(struct ksym_parser *parser);

/* ahead.c: samples in a row, or one record of another type. */
struct ksym_parsed {
	size_t size; /* in the file */
	const struct ksym_record *samples;
	size_t sample_count;
	uint64_t latest; /* their highest time */
	const uint8_t *other;
};

struct ksym_parsed_run {
	const struct ksym_parsed *items;
	size_t count;
	uint64_t retry_at; /* no other run starts before this offset */
};

/* For the rest of a file. Borrows the parser and the descriptor. NULL if memory ran out. */
struct ksym_ahead *ksym_ahead_new(const struct ksym_parser *parser,
				  const struct ksym_stream *stream, uint64_t file_size);
void ksym_ahead_free(struct ksym_ahead *ahead);

/* The records that start at `offset`, which only grows; maybe none. They last until the next. */
struct ksym_parsed_run ksym_ahead_at(struct ksym_ahead *ahead, uint64_t offset, size_t spare_cores);

enum ksym_feature {
	KSYM_FEATURE_TRACING_DATA = 1,
	KSYM_FEATURE_BUILD_IDS = 2,
	KSYM_FEATURE_HOSTNAME = 3,
	KSYM_FEATURE_RELEASE = 4,
	KSYM_FEATURE_ARCH = 6,
	KSYM_FEATURE_CPU_COUNTS = 7,
	KSYM_FEATURE_EVENT_NAMES = 12,
	KSYM_FEATURE_SAMPLE_TIMES = 21,
	KSYM_FEATURE_DIRECTORY = 24,
	KSYM_FEATURE_CLOCK = 29,
};

/* facts.c: what a recording says of its events and its boot. Start it as its parser. */
struct ksym_facts {
	struct ksym_parser parser;
	struct ksym_boot_record boot;
	bool has_all_maps; /* perf record writes those of the kernel and its modules together */
	bool is_part; /* the samples are in other files of its directory */
	bool has_guest; /* a record was of a virtual machine's kernel */
	KSYM_VECTOR(struct ksym_module_entry) modules;
	struct ksym_memo module_names;
	struct ksym_names strings;
};

/* An MMAP or MMAP2 record. */
struct ksym_perf_map {
	const char *name;
	uint64_t start, size, offset;
	struct ksym_build_id id;
};

/* map.c */
struct ksym_perf_map ksym_perf_map_read(struct ksym_perf_record *raw);
bool ksym_perf_is_module(const char *name);

/* A perf_event_attr, and the ids of the event. */
int ksym_facts_add_event(struct ksym_facts *facts, struct ksym_cursor attr, struct ksym_cursor ids,
			 struct ksym_error *err);

/* Ignores a feature that holds no facts. */
int ksym_facts_add_feature(struct ksym_facts *facts, uint64_t feature, struct ksym_cursor body,
			   struct ksym_error *err);

/* Ignores a record that holds no facts. */
int ksym_facts_add_record(struct ksym_facts *facts, struct ksym_perf_record raw,
			  struct ksym_error *err);

void ksym_facts_release(struct ksym_facts *facts);

/* header.c: adds a file's events and features to `facts`, and sets the bounds of `stream`. */
int ksym_perf_header_read(struct ksym_stream *stream, struct ksym_facts *facts,
			  struct ksym_error *err);

bool ksym_is_perf_data(struct ksym_bytes start);

/*
 * perfdata.c and list.c: these borrow `input`, and the caller frees `*out` even on failure.
 * `start` is a peek at the first KSYM_PIPE_HEADER_SIZE bytes. `directory` is where the other parts
 * are, or -1, and need not stay open.
 */
int ksym_perf_data_open(struct ksym_input *input, struct ksym_bytes start, int directory,
			struct ksym_feed **out, struct ksym_error *err);
int ksym_address_list_open(struct ksym_input *input, struct ksym_feed **out,
			   struct ksym_error *err);

/* ring.c. A zeroed ring is not mapped. */
struct ksym_ring {
	struct perf_event_mmap_page *control;
	int fd; /* of the event that it was mapped from; borrowed */
	uint8_t *data;
	size_t size;
	uint64_t head, tail;
	bool is_reading; /* up to `head` */
	bool was_full; /* or nearly so, when it last had records */
};

/* Sends an event's records here. The first maps it, smaller if little memory may be locked. */
int ksym_ring_attach(struct ksym_ring *ring, int fd, const char *event, struct ksym_error *err);
void ksym_ring_unmap(struct ksym_ring *ring);

/*
 * The next of the records that were there at the first call, which lasts until the next; `spare`
 * takes one that wraps. After the last it returns false, gives their room back and starts over.
 */
bool ksym_ring_next(struct ksym_ring *ring, uint8_t spare[static UINT16_MAX],
		    struct ksym_perf_record *record);

/* host.c */
int ksym_read_cpus(const char *path, struct ksym_numbers *cpus, struct ksym_error *err);

/* Adds a COMM record for each thread of these processes, or of all. False if memory ran out. */
bool ksym_host_threads(const struct ksym_numbers *pids, struct ksym_records *threads);

/* Whether this is a pid namespace, in which the tasks outside it all have the number 0. */
bool ksym_host_hides_tasks(void);

/* The attr.type of a raw event on this CPU: where cores differ, each kind has a type of its own. */
uint32_t ksym_host_raw_type(int cpu);

/* As perf_event_open(), but takes out of `attr` the extras that this kernel refuses. */
int ksym_host_open_event(struct perf_event_attr *attr, pid_t tid, int cpu);

/* Has the kernel write a record into the ring of this CPU. False if that cannot be done. */
bool ksym_host_provoke_record(int cpu, struct ksym_ring *ring, struct perf_event_attr attr);

/* kernel.NAME, or `otherwise` if it cannot be read. */
long ksym_host_setting(const char *name, long otherwise);

/* Why perf_event_open() failed with `errno` for this event, and what to do about it. */
int ksym_host_refusal(const char *event, bool every_process, struct ksym_error *err);
