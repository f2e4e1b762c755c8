/*
 * Blocked time. A sleep starts when a task leaves its CPU and cannot run, and ends when it has a
 * CPU again. So it includes the wait for a CPU after the wake-up, but never the time after a
 * preemption.
 */
#pragma once

#include "perf/feed.h"
#include "perf/numbers.h"

/* The sleeps whose end is not known. */
struct ksym_sleeps {
	uint64_t unfinished; /* they outlasted the recording, and count up to its end */
	uint64_t cut; /* records were lost meanwhile, so they count only up to the loss */
	uint64_t unpaired; /* no record says when the task ran again; only the sure part counts */
	bool lacks_cpus; /* a loss does not name its CPU, so more sleeps than need be are cut */
};

/*
 * Replaces an unread feed of context switches with one that has a sample for each sleep: the stack
 * on which the task blocked, with a period in nanoseconds. If there are `times`, only the part of a
 * sleep within them counts. `kernel_release` may be empty. A refusal says what to record, and
 * leaves `*feed` as it was.
 */
int ksym_blocked_open(struct ksym_feed **feed, const char *kernel_release,
		      const struct ksym_numbers *times, struct ksym_error *err);
