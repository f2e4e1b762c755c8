/* A feed is a stream of samples and of the changes between them, wherever they come from. */
#pragma once

#include <linux/perf_event.h>

#include "boot/boot.h"

#define KSYM_EVENT_LIMIT 4096
#define KSYM_DEPTH_LIMIT 8192 /* a record has no room for more callers */
#define KSYM_UNKNOWN UINT32_MAX /* a pid, tid or CPU that was not recorded */

/* The command of thread 0, where that is also every task outside the recorder's pid namespace. */
#define KSYM_OUTSIDERS ":0"

enum ksym_record_kind {
	KSYM_RECORD_NONE, /* nothing for now; see `ended` */
	KSYM_RECORD_SAMPLE,
	KSYM_RECORD_SAMPLES, /* many, without `raw`; only to a reader that sets `wants_batches` */
	KSYM_RECORD_COMM, /* `tid` takes `name` */
	KSYM_RECORD_FORK, /* `tid` starts as a copy of `parent` */
	KSYM_RECORD_JIT_LOAD, /* `name` comes to be at `address` */
	KSYM_RECORD_JIT_UNLOAD,
	KSYM_RECORD_MODULE_LOAD, /* `name` is a path, or is in brackets */
	KSYM_RECORD_MODULE_UNLOAD,
	KSYM_RECORD_SETTLED, /* nothing that follows is older than `time` */

	/* The rest come only to a reader that sets `wants_switches`. */
	KSYM_RECORD_SWITCH_IN, /* `tid` gets a CPU */
	KSYM_RECORD_PREEMPTED, /* `tid` leaves its CPU, though it could still run */
	KSYM_RECORD_EXIT,
	KSYM_RECORD_LOST, /* records of `cpu` are missing before this one */
};

/* What the processor was running. */
enum ksym_mode {
	KSYM_IN_KERNEL,
	KSYM_IN_USER,
	KSYM_IN_GUEST,
	KSYM_IN_OTHER, /* the hypervisor, or the sample does not say */
	KSYM_MODES,
};

/* Its pointers last until the next record. */
struct ksym_record {
	enum ksym_record_kind kind;
	uint32_t pid, tid, cpu;
	uint64_t time; /* in nanoseconds; 0 if it was not recorded */
	uint64_t address;
	union {
		struct {
			uint32_t event;
			enum ksym_mode mode;
			uint32_t caller_count;
			const uint64_t *callers; /* in the kernel, innermost first */
			uint64_t period;
			struct ksym_bytes
				raw; /* what follows the callers, from PERF_SAMPLE_RAW on */
		};
		struct {
			const struct ksym_record *samples;
			size_t sample_count;
		};
		struct {
			const char *name;
			const char *doubt; /* about generated code: a KSYM_DOUBT_, or NULL */
			uint32_t parent;
			uint32_t size;
			bool is_bpf;
			struct ksym_build_id build_id; /* of a module */
		};
	};
};

/* Records that outlast the next, with copies of their names. */
struct ksym_records {
	struct ksym_record *items;
	size_t count, capacity;
	struct ksym_names names;
};

/* What was counted, such as "cycles" or "sched:sched_switch". */
struct ksym_event {
	char *name;
	uint64_t fields; /* the PERF_SAMPLE_ bits of what its samples hold */

	/* How it was opened. */
	uint32_t type;
	uint64_t config;
	size_t id_count; /* one for each CPU and thread; 0 if it is not known */
	bool takes_every_hit, records_switches, runs_backward;
};

struct ksym_feed {
	int (*next)(struct ksym_feed *feed, struct ksym_record *record, struct ksym_error *err);
	void (*release)(struct ksym_feed *feed); /* may be NULL */
	struct ksym_input *input; /* owned; NULL for a live feed */
	struct ksym_feed *source; /* owned: the feed that this one is made from, or NULL */
	struct ksym_records early; /* to give before those of next() */
	size_t early_given;

	/* What the reader wants: a feed may skip the rest. */
	uint32_t depth; /* callers for each sample */
	bool wants_tasks; /* COMM and FORK records */
	bool wants_switches;
	bool wants_batches; /* once that is set, the others must not change */
	size_t spare_cores; /* how many other threads may work on batches */

	/* Known once the feed is open. */
	KSYM_VECTOR(struct ksym_event) events;
	uint32_t *joined_events; /* if set, where each event of next() is in `events` */
	char *kallsyms; /* the path of one that was saved with the recording, or NULL */
	struct ksym_boot_record *boot; /* for ksym_setup; NULL unless it is a perf.data recording */
	uint64_t first_time, last_time; /* of its samples; 0 if it does not say */
	uint64_t epoch; /* add this to such a time to count from 1970; 0 if it is not known */
	uint64_t size; /* in bytes; 0 if it is not known */
	char *switch_format; /* tracefs's description of sched:sched_switch, or NULL */
	bool is_big_endian;
	uint32_t online_cpus; /* of the machine; 0 if it does not say */
	bool is_per_task; /* it says that it follows some tasks, and not whole CPUs */
	bool is_live;
	bool has_counts; /* each record stands for `period` samples */
	bool misses_generated; /* it does not hear of all generated code that comes and goes */

	/* So far. On a pipe, `boot` may gain build-ids too. */
	uint64_t position;
	uint64_t lost; /* records that the kernel dropped */
	uint64_t throttles; /* how often the kernel paused an event that fired too fast */
	const struct ksym_sleeps *sleeps; /* if set, each sample is a sleep: see blocked.h */
	bool interrupted; /* the recorder was killed before it finished the file */
	bool ended;
};

/*
 * Opens a perf.data file or directory, or a list of addresses; "-" is standard input. Reads only
 * as far as the first sample. Errors, also those of next(), do not name the path. The caller frees
 * `*out`, even on failure.
 */
int ksym_feed_open(const char *path, struct ksym_feed **out, struct ksym_error *err);

static inline int ksym_feed_next(struct ksym_feed *feed, struct ksym_record *record,
				 struct ksym_error *err)
{
	while (feed->early_given < feed->early.count && !feed->wants_switches &&
	       feed->early.items[feed->early_given].kind >= KSYM_RECORD_SWITCH_IN)
		feed->early_given++;
	if (feed->early_given < feed->early.count)
		*record = feed->early.items[feed->early_given++];
	else if (feed->next(feed, record, err))
		return (int)err->status;
	if (record->kind == KSYM_RECORD_SAMPLE && feed->joined_events)
		record->event = feed->joined_events[record->event];
	return 0;
}

void ksym_feed_free(struct ksym_feed *feed);
