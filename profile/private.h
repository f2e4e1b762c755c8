/* What the files that fill a profile share. */
#pragma once

#include <pthread.h>

#include "base/memo.h"
#include "profile/profile.h"
#include "profile/queue.h"

/* counter.c: turns samples, in order with the changes around them, into tallies. */
struct ksym_counter {
	struct ksym_held batch[KSYM_MEMO_BATCH];
	size_t batch_count;

	struct ksym_memo chains; /* a sample's `chain` is a handle in here */
	struct ksym_memo tally_of; /* holds as long as no code comes or goes */
	size_t merged_count; /* of tallies, when like ones were last merged */
	size_t garbage; /* tallies that faded and code that was unloaded, since the last compaction
			 */

	struct ksym_memo comms, comm_of_thread;

	/* The first sample of each of the newest tallies, which have no site or stack yet. */
	KSYM_VECTOR(struct ksym_held) unnamed;

	/* While this thread loads the core's table, the kernel is its alone, and naming waits. */
	pthread_t loader;
	bool is_loading;
};

/*
 * These take a profile, and return false if memory ran out. Flush before using its tallies or its
 * kernel.
 */
bool ksym_count_sample(void *profile, const struct ksym_held *sample);
bool ksym_count_change(void *profile, const struct ksym_record *change);
bool ksym_count_flush(struct ksym_profile *profile);

/* Drops what is cached by address, because code was loaded or unloaded. */
void ksym_counter_forget(struct ksym_profile *profile);

/* Joins like tallies, and drops those that weigh nothing. */
void ksym_counter_merge(struct ksym_profile *profile);

/* namer.c: fills sites, frames, functions and stacks, asking the kernel once for each address. */
struct ksym_namer {
	struct ksym_memo functions, names; /* functions by their identity, and by their name */
	struct ksym_memo objects; /* those that the sites refer to */
	struct ksym_memo numbers; /* positions in `texts` */
	KSYM_VECTOR(const char *) texts;

	/* These two hold only until code is loaded or unloaded. */
	struct ksym_memo site_at, stack_of;

	/* After those are first dropped, these keep a site or stack from being added twice. */
	struct ksym_memo sites, stacks;
	bool has_forgotten;

	bool may_refresh; /* the next miss may be a module that has just been loaded */
	bool is_stale; /* it was, so call ksym_namer_forget() */
};

/* Sets the tally's site and stack. `callers` is the sample's chain. False if memory ran out. */
bool ksym_name_tally(struct ksym_profile *profile, const struct ksym_held *sample,
		     const struct ksym_memo_entry *callers, struct ksym_tally *tally);

/* A hint that this sample will soon be named. */
void ksym_namer_expect(const struct ksym_namer *namer, const struct ksym_held *sample);

/* Rebuilds sites, frames, functions and stacks from what the tallies and `held` refer to. */
bool ksym_namer_rebuild(struct ksym_profile *profile, uint32_t *const *held, size_t count);

/* The namer's part of ksym_counter_forget(). */
void ksym_namer_forget(struct ksym_namer *namer);
void ksym_namer_release(struct ksym_namer *namer);

/*
 * doubts.c: on a pipe, build-ids may follow the samples, which have their names by then. One that
 * matches removes a doubt, and one that differs is an error.
 */
int ksym_check_late_build_ids(struct ksym_profile *profile, struct ksym_error *err);
