/* Follows which tasks are asleep, given what happened to them in order of time. */
#pragma once

#include "base/memo.h"
#include "perf/blocked.h"

enum ksym_step_kind {
	KSYM_STEP_BLOCK,
	KSYM_STEP_LEAVE, /* it leaves its CPU, but not to sleep */
	KSYM_STEP_PREEMPT, /* the switch that was just taken for a BLOCK was none */
	KSYM_STEP_RUN,
	KSYM_STEP_FORK,
	KSYM_STEP_EXIT,
	KSYM_STEP_GAP, /* any task may have done anything from `time` to `until` */
};

/* What a sleep is counted under. */
struct ksym_sleeper {
	uint32_t pid, tid, cpu, stack;
};

struct ksym_step {
	uint64_t time, arrival;
	uint64_t earliest_run; /* if the task leaves a CPU: it cannot have got it before; or 0 */
	enum ksym_step_kind kind;
	uint32_t task;
	union {
		struct ksym_sleeper sleeper;
		uint64_t until;
	};
};

struct ksym_sleep {
	struct ksym_interval span; /* from the switch out to the switch in */
	struct ksym_sleeper sleeper;
	uint32_t task; /* in `tasks` */
};

/* Starts zeroed. */
struct ksym_sleepers {
	KSYM_VECTOR(struct ksym_sleep) ended; /* for the caller to take */
	struct ksym_sleeps counts;
	uint64_t paired; /* sleeps that a RUN ended */

	KSYM_VECTOR(struct ksym_sleep) open;
	KSYM_VECTOR(struct ksym_task) tasks;
	struct ksym_memo task_numbers;
	uint64_t gap_end;
};

/* These return false if memory ran out. */
bool ksym_sleepers_step(struct ksym_sleepers *sleepers, const struct ksym_step *step);
bool ksym_sleepers_finish(struct ksym_sleepers *sleepers, uint64_t time);

void ksym_sleepers_release(struct ksym_sleepers *sleepers);
