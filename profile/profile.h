/*
 * A profile counts a feed's kernel samples. Like samples share one tally and each address is
 * looked up once, so its size follows the number of distinct stacks, not that of the samples.
 *
 *	tally -> site (an address) -> frames (one, or its inline chain) -> function
 *
 * These refer to each other by position. A function's position lasts until ksym_profile_compact().
 * Other positions, and pointers, last until the next call that changes the profile.
 */
#pragma once

#include "kernel/kernel.h"
#include "perf/feed.h"
#include "perf/numbers.h"

/* Whole numbers, until ksym_profile_decay() makes fractions of them. */
struct ksym_weight {
	double samples, period;
};

static inline void ksym_weight_add(struct ksym_weight *sum, struct ksym_weight weight)
{
	sum->samples += weight.samples;
	sum->period += weight.period;
}

static inline double ksym_percent(struct ksym_weight part, struct ksym_weight whole)
{
	return whole.period > 0 ? 100 * part.period / whole.period : 0;
}

/* Samples or a period as an integer. */
static inline uint64_t ksym_whole_number(double weight)
{
	return weight < 0x1p64 ? (uint64_t)weight : UINT64_MAX;
}

/* A symbol, a section that has none, a function inlined in an object, or an unnamed address. */
struct ksym_function {
	const char *name; /* NULL if the address has none */
	uint32_t site; /* the first that was seen in it: its answer has the module and the rest */
	bool is_inlined;
	bool has_namesake; /* another symbol of the profile has its name and its module */
	uint8_t role; /* see namer.c */
};

struct ksym_site_frame {
	uint32_t function;
	uint32_t line;
	const char *file; /* NULL if it is not known, or lines were not asked for */
};

struct ksym_site {
	struct ksym_answer answer;
	uint32_t first_frame, frame_count; /* innermost first; at least one */
	enum ksym_reason line_failure;
	bool is_return_address;
};

/* The callers of a sample, innermost first: a range of `stack_sites`. */
struct ksym_stack {
	uint32_t first, count;
};

/* Fields that the options do not ask for are 0. */
struct ksym_tally {
	struct ksym_weight weight;
	uint32_t event, site, stack;
	uint32_t comm; /* in `comms` */
	uint32_t pid, tid, cpu;
};

/* An object that gave unverified names. */
struct ksym_doubt {
	const struct ksym_object *object;
	const char *reason; /* from ksym_answer_doubt() */
};

struct ksym_totals {
	uint64_t samples[KSYM_MODES]; /* ever seen: these do not decay */
};

/* What tells rows apart. */
enum ksym_key {
	KSYM_KEY_COMM = 1 << 0,
	KSYM_KEY_PID = 1 << 1,
	KSYM_KEY_TID = 1 << 2,
	KSYM_KEY_CPU = 1 << 3,
	KSYM_KEY_MODULE = 1 << 4,
	KSYM_KEY_SYMBOL = 1 << 5,
	KSYM_KEY_SRCLINE = 1 << 6,
	KSYM_TASK_KEYS = KSYM_KEY_COMM | KSYM_KEY_PID | KSYM_KEY_TID | KSYM_KEY_CPU,
};

/* The sets are borrowed. */
struct ksym_profile_options {
	uint32_t depth; /* how many callers to keep, up to KSYM_DEPTH_LIMIT */
	uint32_t sleep_frames; /* if not 0, how many to keep from a sleep's wait channel on */
	unsigned int
		keys; /* that views will sort or filter by; module and symbol are always kept */
	bool inlines; /* inlined functions are frames of their own */
	bool is_saved; /* a writer needs the modules to be listed again after every read */
	struct ksym_numbers cpus, times; /* samples outside these count nowhere */
};

struct ksym_profile {
	struct ksym_feed *feed;
	struct ksym_kernel *kernel;
	struct ksym_profile_options options;

	KSYM_VECTOR(struct ksym_tally) tallies;
	KSYM_VECTOR(struct ksym_site) sites;
	KSYM_VECTOR(struct ksym_site_frame) frames;
	KSYM_VECTOR(struct ksym_function) functions;
	KSYM_VECTOR(struct ksym_stack) stacks;
	KSYM_VECTOR(uint32_t) stack_sites;
	struct ksym_names comms;
	KSYM_VECTOR(struct ksym_doubt) doubts;
	struct ksym_totals *totals; /* for each of the feed's events */
	uint64_t late_changes; /* came too far out of order to reach the samples before them */
	bool has_outsiders; /* see KSYM_OUTSIDERS; known only if commands are a key */

	struct ksym_intake *intake;
	struct ksym_counter *counter;
	struct ksym_namer *namer;
};

/* Borrows the feed and the kernel. NULL if memory ran out. */
struct ksym_profile *ksym_profile_new(struct ksym_feed *feed, struct ksym_kernel *kernel,
				      const struct ksym_profile_options *options);
void ksym_profile_free(struct ksym_profile *profile);
KSYM_DEFINE_FREEP(ksym_profile);

/*
 * Counts some more of a file, or all that a live feed has ready; call it until `feed->ended`. A
 * live profile follows modules and generated code as they come and go. Fails at the end of a
 * recording if a build-id that followed its samples shows that their names are wrong.
 */
int ksym_profile_read(struct ksym_profile *profile, struct ksym_error *err);

/* Multiplies every weight, by 0 to start afresh. Very small weights become 0. */
void ksym_profile_decay(struct ksym_profile *profile, double factor);

/*
 * If there is enough to gain, frees the tallies that weigh nothing and all that only they
 * refer to, including the kernel's unloaded BPF programs. Also keeps the `count` functions that
 * `held` points to (KSYM_UNKNOWN is none), and updates their positions. False if memory ran out;
 * the profile can then only be freed.
 */
bool ksym_profile_compact(struct ksym_profile *profile, uint32_t *const *held, size_t count);

/* Such as "vmlinux, xfs, ext4 (no build-id) and 2 more"; empty if all names are verified. */
struct ksym_doubts_text {
	char text[1024];
};

struct ksym_doubts_text ksym_describe_doubts(const struct ksym_profile *profile);

/* The kernel samples that have no name. */
struct ksym_unresolved {
	double samples, by_reason[KSYM_REASON_COUNT];
	const struct ksym_answer *worst; /* one with the commonest reason, or NULL */
};

/* Of one event, or of all if that is KSYM_UNKNOWN. `no_idle` is as in a view. */
struct ksym_unresolved ksym_profile_unresolved(const struct ksym_profile *profile, uint32_t event,
					       bool no_idle);

static inline const struct ksym_answer *ksym_function_answer(const struct ksym_profile *profile,
							     uint32_t function)
{
	return &profile->sites.items[profile->functions.items[function].site].answer;
}

/* The symbol that holds a site's code. */
static inline uint32_t ksym_site_function(const struct ksym_profile *profile, uint32_t site)
{
	const struct ksym_site *at = &profile->sites.items[site];

	return profile->frames.items[at->first_frame + at->frame_count - 1].function;
}

/* "vmlinux", a module's name, or "bpf" for generated code; NULL for an address that is in none. */
static inline const char *ksym_function_module(const struct ksym_profile *profile,
					       uint32_t function)
{
	const struct ksym_answer *answer = ksym_function_answer(profile, function);

	return answer->module ?: answer->object ? ksym_object_name(answer->object) : NULL;
}
