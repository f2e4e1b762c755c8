/* The fields of the tracepoint sched:sched_switch, whose places and values depend on the kernel. */
#pragma once

#include "perf/feed.h"

struct ksym_trace_field {
	uint64_t offset, size;
};

struct ksym_switch_format {
	uint64_t id; /* the `config` of its event */
	struct ksym_trace_field prev_pid, prev_state, next_pid;
	uint64_t stopped_states, dead_states; /* bits of prev_state */
	bool is_big_endian;
};

enum ksym_task_state {
	KSYM_TASK_RUNNABLE,
	KSYM_TASK_BLOCKED,
	KSYM_TASK_DEAD,
};

/* The threads have the numbers of the outermost pid namespace, unlike those of a sample. */
struct ksym_switch {
	uint32_t prev, next;
	enum ksym_task_state prev_state;
};

/* False if the feed has no format, or one that lacks any of the above. */
bool ksym_switch_format_parse(const struct ksym_feed *feed, struct ksym_switch_format *format);

/* From a sample's `raw`. False if that is too short. */
bool ksym_switch_read(const struct ksym_switch_format *format, struct ksym_bytes raw,
		      struct ksym_switch *out);
