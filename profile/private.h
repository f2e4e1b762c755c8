/* What the files of this folder share. */
#pragma once

#include "base/memo.h"
#include "profile/view.h"

/* A site of the tally's stack, from the sample's own at depth 0 outwards. */
static inline uint32_t ksym_tally_site(const struct ksym_profile *profile,
				       const struct ksym_tally *tally, size_t depth)
{
	const size_t first = profile->stacks.items[tally->stack].first;

	return depth ? profile->stack_sites.items[first + depth - 1] : tally->site;
}

struct ksym_held {
	uint64_t time, address;
	double period;
	uint32_t event, chain;
	uint32_t comm, pid, tid, cpu;
};

struct ksym_change {
	struct ksym_record record; /* owns its name */
	size_t arrival;
};

/* queue.c. The callbacks return false to stop. Set them and `context`, and zero the rest. */
struct ksym_queue {
	bool (*on_sample)(void *context, const struct ksym_held *sample);
	bool (*on_change)(void *context, const struct ksym_record *change);
	void *context;

	KSYM_VECTOR(struct ksym_held) samples;
	KSYM_VECTOR(struct ksym_change) changes;
	size_t arrivals;
	uint64_t earliest; /* nothing that it holds is older */
};

/* Each of these returns false or NULL if memory ran out. */

/* Room for a sample of this time, for the caller to fill. */
static inline struct ksym_held *ksym_queue_add(struct ksym_queue *queue, uint64_t time)
{
	queue->earliest = ksym_min(queue->earliest, time);
	return ksym_reserve(&queue->samples, 1) ? &queue->samples.items[queue->samples.count++] :
						  NULL;
}

bool ksym_queue_change(struct ksym_queue *queue, const struct ksym_record *change);

/* Passes on all that is no later than `time`. */
bool ksym_queue_settle(struct ksym_queue *queue, uint64_t time);

void ksym_queue_release(struct ksym_queue *queue);

/* Each load or unload costs as much as there are modules, and a fixed part besides. */
#define KSYM_MODULE_WORK_FIXED 512
#define KSYM_MODULE_WORK_LIMIT (1 << 23)

/* counter.c: turns samples, in order with the changes around them, into tallies. */
struct ksym_counter {
	struct ksym_held batch[KSYM_MEMO_BATCH];
	size_t batch_count;

	struct ksym_memo chains; /* a sample's `chain` is a handle in here */
	struct ksym_memo tally_of; /* holds as long as no code comes or goes */
	size_t merged_count; /* of tallies, when like ones were last merged */
	size_t garbage; /* tallies that have faded since the last compaction */

	struct ksym_memo comms, comm_of_thread;
	size_t module_work; /* see KSYM_MODULE_WORK_LIMIT */

	/* The first sample of each of the newest tallies, which have no site or stack yet. */
	KSYM_VECTOR(struct ksym_held) unnamed;

	/* While this thread loads the core's table, the kernel is its alone, and naming waits. */
	pthread_t loader;
	bool is_loading;
	size_t cores;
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

/* Up to a batch of samples that are about to be named, so that they wait for memory together. */
void ksym_namer_expect(struct ksym_profile *profile, const struct ksym_held *samples, size_t count);

/* Remembers that the answer's object is in use, and the first doubt about it. */
bool ksym_namer_note_object(struct ksym_profile *profile, const struct ksym_answer *answer);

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

struct ksym_watched_module {
	const struct ksym_object *module;
	bool was_gone; /* at the end of the last read */
};

/* modules.c: for a live profile. Start it zeroed. */
struct ksym_module_watch {
	KSYM_VECTOR(struct ksym_watched_module) modules;
	uint32_t id_limit; /* of the kernel's objects, when those were listed */
	struct ksym_memo contested; /* modules whose samples may be another's */
	double refreshed_at;
};

/* Call the first before sampling, and the second after each read. False if memory ran out. */
bool ksym_watch_add_new(struct ksym_module_watch *watch, struct ksym_kernel *kernel);
bool ksym_watch_follow(struct ksym_profile *profile, struct ksym_module_watch *watch);

void ksym_watch_release(struct ksym_module_watch *watch);

/* sched.c. Start it zeroed; free(sched.idle_signs) releases it. */
struct ksym_sched {
	const struct ksym_profile *profile;
	uint64_t start, end; /* of the kernel's .sched.text; 0 unless the samples are sleeps */
	uint64_t switch_start, switch_end; /* of __schedule(), likewise */
	uint8_t *idle_signs; /* for each function, to save time if the view leaves out idle time */
};

/* False if memory ran out. */
bool ksym_sched_open(struct ksym_sched *sched, const struct ksym_view *view);

/* Whether the tally is of the idle loop itself, and not of an interrupt that came on top of it. */
bool ksym_sched_is_idle(const struct ksym_sched *sched, const struct ksym_tally *tally);

/* Drops the frames that depend on how the switch was sampled, and those past `sleep_frames`. */
void ksym_sched_trim(const struct ksym_sched *sched, struct ksym_record *sleep);

/* How many frames of a sleep come before the one that asked for it; 0 if it cannot be told. */
size_t ksym_sched_wait_channel(const struct ksym_sched *sched, const struct ksym_tally *tally);

/* The site that a tally counts for: that frame's if it is a sleep, else the sample's. */
uint32_t ksym_sched_own_site(const struct ksym_sched *sched, const struct ksym_tally *tally);

/* walk.c: visits the tallies that a view admits. */
struct ksym_walk {
	const struct ksym_view *view;
	struct ksym_rows rows; /* in the order of first sight */
	struct ksym_sums sums; /* of the tallies so far */
	bool failed; /* memory ran out, which ends the walk */

	/* The current tally, and the positions of its frames from the innermost out. */
	const struct ksym_tally *tally;
	KSYM_VECTOR(uint32_t) frames;
	bool has_callers;
	size_t own; /* the depth of the frame that it counts for: 0, or a sleep's wait channel */

	struct ksym_sched sched;
	struct ksym_memo row_numbers, names;
	KSYM_VECTOR(const struct ksym_tally *) last_visitors; /* for each row */
	struct ksym_recent_row {
		uint32_t task_changes; /* when it was found; never 0 */
		uint32_t row;
	} * recent_rows; /* for each frame */
	struct ksym_row task; /* the current tally's share of a row's key */
	uint32_t task_changes;
	bool *admitted; /* by the filter: each function, then each comm */
	size_t next;

	/* For view.c: a tree while it grows. A child always comes after its parent. */
	struct ksym_call_tree *tree;
	struct ksym_memo children;
	bool joins_unnamed; /* a module's addresses that have no name share a node */
};

/* Start it zeroed. When it starts again with another view, it keeps its rows. */
void ksym_walk_start(struct ksym_walk *walk, const struct ksym_view *view);
void ksym_walk_release(struct ksym_walk *walk);

/* Moves to the next tally. False at the end. */
bool ksym_walk_next(struct ksym_walk *walk, bool with_callers);

/* For a tally that may have come without its callers. */
void ksym_walk_add_callers(struct ksym_walk *walk);

/* Adds a row like this one, without weights. Its position, or KSYM_UNKNOWN on failure. */
uint32_t ksym_walk_add_row(struct ksym_walk *walk, const struct ksym_row *row);

/*
 * The row of the tally's frame at this depth, added if need be. KSYM_UNKNOWN if the filter rejects
 * the frame, or if the tally has had that row already: recursion counts once.
 */
uint32_t ksym_walk_visit(struct ksym_walk *walk, size_t depth);

/* How many of the tally's frames can have rows. */
static inline size_t ksym_walk_depth(const struct ksym_walk *walk)
{
	return walk->view->children ? walk->frames.count : 1;
}

/* The depth of each of those in turn, starting with its own. */
static inline size_t ksym_walk_at(const struct ksym_walk *walk, size_t turn)
{
	return turn + walk->own < walk->frames.count ? turn + walk->own :
						       turn + walk->own - walk->frames.count;
}

/* view.c: sums and links a tree whose nodes have only their parents and their own weights. */
bool ksym_call_tree_finish(struct ksym_call_tree *tree);

enum ksym_side {
	KSYM_BEFORE,
	KSYM_AFTER,
};

struct ksym_sides {
	struct ksym_weight self[2], total[2];
};

/* stacks.c: the tree of calls, with printable labels. Start it zeroed. */
struct ksym_stacks {
	const struct ksym_profile *profile;
	struct ksym_call_tree tree;
	char *text;
	size_t *starts; /* in `text`, of each function's label and then each comm's */

	/*
	 * If the view has a base, the tree has the stacks of both. A node's period is then the sum
	 * of its two percentages, and `sides` has its true weights.
	 */
	struct ksym_stacks *base;
	struct ksym_sides *sides;
};

bool ksym_stacks_make(struct ksym_stacks *stacks, const struct ksym_view *view);
struct ksym_bytes ksym_stacks_label(const struct ksym_stacks *stacks, const struct ksym_node *node);
const char *ksym_stacks_module(const struct ksym_stacks *stacks, const struct ksym_node *node);
void ksym_stacks_release(struct ksym_stacks *stacks);

/* comparison.c: makes the stacks with those of the view's base, if any. False without memory. */
bool ksym_stacks_make_with_base(struct ksym_stacks *stacks, const struct ksym_view *view);
