#include "samples/profile.h"

#include <inttypes.h>
#include <time.h>

#include "base/text.h"
#include "samples/namer.h"
#include "samples/queue.h"

#define RECORDS_PER_READ 65536
#define REFRESH_INTERVAL_MS 250

/* A tally of fewer samples than this is forgotten. */
#define FADED 0.02

/* From records to tallies. */
struct ksym_counter {
	struct ksym_queue queue;
	bool is_timed; /* if not, the records' order is all there is */
	bool by_task;
	uint64_t forced_until; /* the queue was full, and had to pass on samples up to this time */
	uint64_t refreshed_ms;

	struct ksym_memo chains; /* the runs of callers that were seen */
	struct ksym_memo tally_of; /* holds as long as no code comes or goes */
	size_t merged_count; /* of tallies, when like ones were last merged */

	struct ksym_memo comms, comm_of_thread;
};

/* A comm's position plus one; 0 if memory ran out. */
static uint32_t number_comm(struct ksym_profile *profile, const char *name)
{
	struct ksym_memo_entry *entry = ksym_memo_of_text(&profile->counter->comms, name);

	if (entry && !entry->value && ksym_names_add(&profile->comms, strdup(name)))
		entry->value = (uint32_t)profile->comms.count;
	return entry ? entry->value : 0;
}

static uint32_t comm_of(struct ksym_profile *profile, uint32_t tid)
{
	struct ksym_memo_entry *thread = ksym_memo_of(&profile->counter->comm_of_thread, tid);

	if (thread && !thread->value) {
		KSYM_FREED char *name = ksym_format(":%" PRId32, (int32_t)tid);

		thread->value = name ? number_comm(profile, tid ? name : "swapper") : 0;
	}
	return thread ? thread->value : 0;
}

static bool change_task(struct ksym_profile *profile, const struct ksym_record *change)
{
	struct ksym_memo *threads = &profile->counter->comm_of_thread;
	const uint32_t comm = change->kind == KSYM_RECORD_COMM ?
				      number_comm(profile, change->name) :
				      comm_of(profile, change->parent);
	struct ksym_memo_entry *thread = comm ? ksym_memo_of(threads, change->tid) : NULL;

	if (!thread)
		return false;
	/* A parent that has no name has none to pass on. */
	thread->value = !change->name && profile->comms.items[comm - 1][0] == ':' ? 0 : comm;
	return true;
}

static int compare_tallies(const void *left, const void *right)
{
	const size_t start = offsetof(struct ksym_tally, event);

	return memcmp((const char *)left + start, (const char *)right + start,
		      offsetof(struct ksym_tally, cpu) + sizeof(uint32_t) - start);
}

static void merge_tallies(struct ksym_profile *profile)
{
	struct ksym_tally *kept = profile->tallies.items;
	size_t count = 0;

	ksym_sort(&profile->tallies, compare_tallies);
	ksym_each(tally, &profile->tallies) {
		if (count && compare_tallies(&kept[count - 1], tally) == 0)
			ksym_weight_add(&kept[count - 1].weight, tally->weight);
		else if (tally->weight.samples >= FADED)
			kept[count++] = *tally;
	}
	profile->tallies.count = profile->counter->merged_count = count;
	ksym_memo_release(&profile->counter->tally_of);
}

/* Later samples start tallies of their own, most of which turn out to be like the old ones. */
static void forget_addresses(struct ksym_profile *profile)
{
	ksym_namer_forget(profile->namer);
	ksym_memo_release(&profile->counter->tally_of);
	if (profile->tallies.count > 2 * profile->counter->merged_count + 1024)
		merge_tallies(profile);
}

static bool apply_change(void *context, const struct ksym_record *change)
{
	struct ksym_profile *profile = context;
	const uint64_t time = ksym_min(change->time, KSYM_NOW);

	if (change->kind == KSYM_RECORD_COMM || change->kind == KSYM_RECORD_FORK)
		return change_task(profile, change);
	forget_addresses(profile);
	if (change->kind == KSYM_RECORD_JIT_LOAD)
		return ksym_kernel_add_jit(profile->kernel,
					   change->is_bpf ? KSYM_BPF : KSYM_TRAMPOLINE,
					   change->name, change->address, change->size, time);
	ksym_kernel_remove_jit(profile->kernel, change->address, time);
	return true;
}

static bool start_tally(struct ksym_profile *profile, const struct ksym_held *sample, uint32_t comm,
			struct ksym_memo_entry *entry)
{
	const struct ksym_profile_options *options = &profile->options;
	const uint64_t time = profile->counter->is_timed ? sample->time : KSYM_NOW;
	struct ksym_tally tally = { .event = sample->event,
				    .comm = comm,
				    .pid = sample->pid,
				    .tid = options->by_tid ? sample->tid : 0,
				    .cpu = sample->cpu };

	return ksym_name_address(profile, sample->address, time, &tally.site) &&
	       ksym_name_callers(profile, tally.site, sample->chain,
				 ksym_memo_entry(&profile->counter->chains, sample->chain), time,
				 &tally.stack) &&
	       ksym_memo_push(entry, &profile->tallies, tally);
}

static inline bool count_samples(struct ksym_profile *profile, const struct ksym_held *sample,
				 double samples)
{
	struct ksym_memo *tally_of = &profile->counter->tally_of;
	const uint64_t stack = ksym_pair(sample->event, sample->chain);
	struct ksym_memo_entry *entry;
	uint32_t comm = 0;

	if (profile->counter->by_task) {
		if (profile->options.by_comm &&
		    (comm = comm_of(profile, sample->tid) - 1) == UINT32_MAX)
			return false;
		entry = ksym_memo_of(
			tally_of, sample->address, stack, ksym_pair(comm, sample->pid),
			ksym_pair(profile->options.by_tid ? sample->tid : 0, sample->cpu));
	} else {
		entry = ksym_memo_of(tally_of, sample->address, stack);
	}
	if (!entry || (!entry->value && !start_tally(profile, sample, comm, entry)))
		return false;
	ksym_weight_add(&profile->tallies.items[entry->value - 1].weight,
			(struct ksym_weight){ samples, sample->period });
	return true;
}

static bool count_sample(void *profile, const struct ksym_held *sample)
{
	return count_samples(profile, sample, 1);
}

static bool take_sample(struct ksym_profile *profile, const struct ksym_record *record)
{
	const struct ksym_profile_options *options = &profile->options;
	struct ksym_counter *counter = profile->counter;

	if (!ksym_numbers_admit(&options->cpus, record->cpu) ||
	    !ksym_numbers_admit(&options->times, record->time))
		return true;
	profile->totals[record->event].samples[record->mode] += record->samples;
	if (record->mode != KSYM_IN_KERNEL)
		return true;

	const size_t depth = ksym_min(record->caller_count, options->depth);
	struct ksym_held sample = {
		.time = record->time,
		.address = record->address,
		.period = (double)record->period,
		.event = record->event,
		.pid = options->by_pid ? record->pid : 0,
		.tid = record->tid,
		.cpu = options->by_cpu ? record->cpu : 0,
	};

	if (depth) {
		const struct ksym_memo_entry *chain =
			ksym_memo_get(&counter->chains, record->callers, depth);

		if (!chain)
			return false;
		sample.chain = ksym_memo_handle(&counter->chains, chain);
	}
	return counter->is_timed ? ksym_queue_sample(&counter->queue, &sample) :
				   count_samples(profile, &sample, (double)record->samples);
}

static bool take_change(struct ksym_profile *profile, const struct ksym_record *record)
{
	struct ksym_counter *counter = profile->counter;
	const bool is_of_task =
		record->kind == KSYM_RECORD_COMM || record->kind == KSYM_RECORD_FORK;

	if (is_of_task && !profile->options.by_comm)
		return true;
	profile->late_changes += record->time && record->time < counter->forced_until;
	return counter->is_timed ? ksym_queue_change(&counter->queue, record) :
				   apply_change(profile, record);
}

static bool take(struct ksym_profile *profile, const struct ksym_record *record)
{
	struct ksym_counter *counter = profile->counter;
	struct ksym_queue *queue = &counter->queue;

	if (record->kind == KSYM_RECORD_NONE)
		return !profile->feed->ended || ksym_queue_settle(queue, UINT64_MAX);
	if (record->kind == KSYM_RECORD_SETTLED)
		return ksym_queue_settle(queue, record->time);
	if (!(record->kind == KSYM_RECORD_SAMPLE ? take_sample(profile, record) :
						   take_change(profile, record)))
		return false;
	if (!ksym_queue_is_full(queue))
		return true;
	ksym_each(sample, &queue->samples)
		counter->forced_until = ksym_max(counter->forced_until, sample->time);
	return ksym_queue_settle(queue, UINT64_MAX);
}

/* No record tells of a module. A miss gives a new one away, but not one that took another's place.
 */
static void follow_modules(struct ksym_profile *profile)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);

	const uint64_t now_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;

	if (now_ms - profile->counter->refreshed_ms >= REFRESH_INTERVAL_MS) {
		profile->counter->refreshed_ms = now_ms;
		profile->namer->is_stale |= ksym_kernel_refresh(profile->kernel);
	}
	if (profile->namer->is_stale)
		forget_addresses(profile);
}

int ksym_profile_read(struct ksym_profile *profile, struct ksym_error *err)
{
	struct ksym_feed *feed = profile->feed;
	struct ksym_record record;

	profile->namer->may_refresh = feed->is_live;
	for (size_t i = 0; i < RECORDS_PER_READ || feed->is_live; i++) {
		int rc = feed->next(feed, &record, err);

		if (rc)
			return rc;
		if (!take(profile, &record))
			return ksym_fail_memory(err);
		if (record.kind == KSYM_RECORD_NONE)
			break;
	}
	if (feed->is_live)
		follow_modules(profile);
	return 0;
}

/* Keeps the empty chain, whose handle is 0, and those of the samples in the queue. */
static bool renew_chains(struct ksym_counter *counter)
{
	const uint64_t no_callers = 0;
	struct ksym_memo kept = { 0 };
	bool ok = ksym_memo_add(&kept, &no_callers, 0);

	/* The first pass may run out of memory; the second cannot. */
	for (int renumber = 0; renumber < 2; renumber++) {
		for (size_t i = 0; ok && i < counter->queue.samples.count; i++) {
			uint32_t *handle = &counter->queue.samples.items[i].chain;
			const struct ksym_memo_entry *chain =
				ksym_memo_entry(&counter->chains, *handle);

			ok = (chain = ksym_memo_get(&kept, chain->key, chain->length));
			if (ok && renumber)
				*handle = ksym_memo_handle(&kept, chain);
		}
	}
	ksym_memo_release(ok ? &counter->chains : &kept);
	if (ok)
		counter->chains = kept;
	return ok;
}

void ksym_profile_decay(struct ksym_profile *profile, double factor)
{
	size_t faded = 0;

	ksym_each(tally, &profile->tallies) {
		const double kept = tally->weight.samples * factor < FADED ? 0 : factor;

		tally->weight.samples *= kept;
		tally->weight.period *= kept;
		faded += tally->weight.samples < FADED;
	}
	if (2 * faded <= profile->tallies.count)
		return;
	merge_tallies(profile);
	ksym_namer_collect(profile);
	ksym_namer_forget(profile->namer);
	renew_chains(profile->counter);
}

struct ksym_profile *ksym_profile_new(struct ksym_feed *feed, struct ksym_kernel *kernel,
				      const struct ksym_profile_options *options)
{
	KSYM_OWNED(ksym_profile) profile = calloc(1, sizeof(*profile));

	if (!profile)
		return NULL;
	*profile = (struct ksym_profile){
		.feed = feed,
		.kernel = kernel,
		.options = *options,
		.totals = calloc(feed->events.count, sizeof(*profile->totals)),
		.namer = calloc(1, sizeof(*profile->namer)),
		.counter = calloc(1, sizeof(*profile->counter)),
	};

	struct ksym_counter *counter = profile->counter;

	if (!profile->totals || !profile->namer || !counter || !renew_chains(counter))
		return NULL;
	counter->queue = (struct ksym_queue){ count_sample, apply_change, .context = profile };
	counter->by_task =
		options->by_comm || options->by_pid || options->by_tid || options->by_cpu;
	counter->is_timed = true;
	ksym_each(event, &feed->events)
		counter->is_timed &= event->has_time;
	feed->depth = (uint32_t)ksym_min(options->depth, KSYM_DEPTH_LIMIT);
	feed->wants_tasks = options->by_comm;
	return KSYM_TAKE(profile);
}

void ksym_profile_free(struct ksym_profile *profile)
{
	if (!profile)
		return;
	if (profile->counter) {
		ksym_queue_release(&profile->counter->queue);
		ksym_memo_release(&profile->counter->chains);
		ksym_memo_release(&profile->counter->tally_of);
		ksym_memo_release(&profile->counter->comms);
		ksym_memo_release(&profile->counter->comm_of_thread);
	}
	if (profile->namer)
		ksym_namer_release(profile->namer);
	free(profile->counter);
	free(profile->namer);
	free(profile->totals);
	free(profile->tallies.items);
	free(profile->sites.items);
	free(profile->frames.items);
	free(profile->functions.items);
	free(profile->stacks.items);
	free(profile->stack_sites.items);
	ksym_names_release(&profile->comms);
	free(profile);
}
