/* Sampling the running kernel through perf_event_open(). */
#pragma once

#include "perf/feed.h"
#include "perf/numbers.h"

#define KSYM_DEFAULT_FREQUENCY 4000

struct ksym_live_options {
	/* Comma-separated lists of perf's names, then NULL. By default cycles, else cpu-clock. */
	const char *const *events;
	uint64_t frequency; /* samples a second; 0: the default, or the kernel's limit if lower */
	uint64_t period; /* if not 0, one sample for so many events instead */
	struct ksym_numbers cpus; /* none: all */
	struct ksym_numbers pids; /* with their threads and later children; none: every process */
	bool from_exec; /* the process has yet to call exec(), and sampling starts there */
	bool switches; /* in place of `events`: every context switch, for ksym_blocked_open() */
	uint32_t depth; /* how many callers to record */
	struct ksym_writer *writer; /* that gets a copy of every record, or NULL */
};

/* Whether this process may sample the whole system. */
bool ksym_host_may_sample(void);

/* As ksym_feed_open(), but not sampling yet. Borrows `options`. A refusal says what is needed. */
int ksym_live_open(const struct ksym_live_options *options, struct ksym_feed **out,
		   struct ksym_error *err);

/* The rest also take a feed that is made from a live one. */

/* Starts sampling, or pauses it. */
void ksym_live_enable(struct ksym_feed *feed, bool enabled);

/* Stops for good: the feed ends once it is drained. It also does when its processes are gone. */
void ksym_live_stop(struct ksym_feed *feed);

/*
 * Waits until it is time to read the feed, until `deadline` by ksym_seconds_now(), or until `fd`
 * has input. Returns the poll() events of `fd`. Without a feed, it waits only for those.
 */
int ksym_live_wait(const struct ksym_feed *feed, int fd, double deadline);
