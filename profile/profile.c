#include "profile/private.h"

#define RECORDS_PER_READ 65536
#define LOOKAHEAD 64

/* Two rounds of a machine with fifty busy CPUs. Past 2^19, their 24 MiB would be copied to grow. */
#define QUEUE_LIMIT 500000

/* A tally of fewer samples than this is forgotten. */
#define FADED 0.02

/* Where records wait on their way from the feed to the counter. */
struct ksym_intake {
	struct ksym_queue queue;
	bool is_timed; /* if not, the records' order is all there is */
	uint64_t forced_until; /* the queue was full, and had to pass on samples up to this time */
	struct ksym_module_watch watch;
	struct ksym_sched sched;

	/* For the newest samples in the queue, whose callers have yet to be turned into a chain. */
	struct ksym_memo_query chains[KSYM_MEMO_BATCH];
	size_t sample_count, caller_count;
	uint64_t callers[2 * KSYM_DEPTH_LIMIT];
};

static bool pass_batch(struct ksym_profile *profile)
{
	struct ksym_intake *intake = profile->intake;
	__typeof__(intake->queue.samples) *samples = &intake->queue.samples;
	const size_t chain_count = intake->caller_count ? intake->sample_count : 0;
	bool ok = ksym_memo_get_batch(&profile->counter->chains, intake->chains, chain_count);

	for (size_t i = 0; ok && i < chain_count; i++)
		samples->items[samples->count - chain_count + i].chain = intake->chains[i].handle;
	intake->sample_count = intake->caller_count = 0;
	if (intake->is_timed)
		return ok;
	ksym_each(sample, samples)
		ok = ok && ksym_count_sample(profile, sample);
	samples->count = 0;
	return ok;
}

/* `lasts` if its callers stay until the batch is passed on. */
static inline __attribute__((always_inline)) bool
take_sample(struct ksym_profile *profile, const struct ksym_record *record, bool lasts)
{
	const struct ksym_profile_options *options = &profile->options;
	struct ksym_intake *intake = profile->intake;

	if (!ksym_numbers_admit(&options->cpus, record->cpu) ||
	    !ksym_numbers_admit(&options->times, record->time))
		return true;
	profile->totals[record->event].samples[record->mode] +=
		profile->feed->has_counts ? record->period : 1;
	if (record->mode != KSYM_IN_KERNEL)
		return true;

	const size_t depth = ksym_min(record->caller_count, options->depth);
	uint64_t *copy = intake->callers + intake->caller_count;
	const uint64_t *callers = lasts && depth ? record->callers : copy;

	if (!lasts && depth)
		memcpy(copy, record->callers, depth * sizeof(*copy));

	struct ksym_held *held = ksym_queue_add(&intake->queue, record->time);

	if (!held)
		return false;
	intake->chains[intake->sample_count++] =
		(struct ksym_memo_query){ callers, .length = depth };
	*held = (struct ksym_held){
		.time = record->time,
		.address = record->address,
		.period = (double)record->period,
		.event = record->event,
		.pid = options->keys & KSYM_KEY_PID ? record->pid : 0,
		.tid = record->tid,
		.cpu = options->keys & KSYM_KEY_CPU ? record->cpu : 0,
	};
	intake->caller_count += depth;
	return (intake->sample_count < KSYM_MEMO_BATCH &&
		intake->caller_count <= KSYM_DEPTH_LIMIT) ||
	       pass_batch(profile);
}

static bool take_change(struct ksym_profile *profile, const struct ksym_record *record)
{
	struct ksym_intake *intake = profile->intake;
	const bool is_of_task =
		record->kind == KSYM_RECORD_COMM || record->kind == KSYM_RECORD_FORK;

	if (is_of_task && !(profile->options.keys & KSYM_KEY_COMM))
		return true;
	profile->late_changes += record->time && record->time < intake->forced_until;
	return intake->is_timed ? ksym_queue_change(&intake->queue, record) :
				  pass_batch(profile) && ksym_count_change(profile, record);
}

static bool settle(struct ksym_profile *profile, uint64_t time)
{
	return pass_batch(profile) && ksym_queue_settle(&profile->intake->queue, time);
}

static bool empty_queue(struct ksym_profile *profile)
{
	struct ksym_intake *intake = profile->intake;

	ksym_each(sample, &intake->queue.samples)
		intake->forced_until = ksym_max(intake->forced_until, sample->time);
	return settle(profile, UINT64_MAX);
}

static inline bool keep_to_limit(struct ksym_profile *profile)
{
	const struct ksym_queue *queue = &profile->intake->queue;

	return queue->samples.count + 4 * queue->changes.count < QUEUE_LIMIT ||
	       empty_queue(profile);
}

static bool take_samples(struct ksym_profile *profile, const struct ksym_record *samples,
			 size_t count)
{
	for (size_t i = 0; i < count; i++) {
		/* They are in another core's cache. */
		if (i + LOOKAHEAD < count) {
			__builtin_prefetch(&samples[i + LOOKAHEAD]);
			__builtin_prefetch(&samples[i + LOOKAHEAD].period);
		}
		if (samples[i].caller_count) {
			__builtin_prefetch(samples[i].callers);
			__builtin_prefetch(samples[i].callers + samples[i].caller_count);
		}
		if (!take_sample(profile, &samples[i], true) || !keep_to_limit(profile))
			return false;
	}
	return pass_batch(profile);
}

static bool take(struct ksym_profile *profile, struct ksym_record *record)
{
	if (record->kind == KSYM_RECORD_SAMPLE && profile->feed->sleeps)
		ksym_sched_trim(&profile->intake->sched, record);
	if (record->kind == KSYM_RECORD_SAMPLE)
		return take_sample(profile, record, false) && keep_to_limit(profile);
	if (record->kind == KSYM_RECORD_SAMPLES)
		return take_samples(profile, record->samples, record->sample_count);
	if (record->kind == KSYM_RECORD_NONE)
		return settle(profile, profile->feed->ended ? UINT64_MAX : 0);
	if (record->kind == KSYM_RECORD_SETTLED)
		return settle(profile, record->time);
	return take_change(profile, record) && keep_to_limit(profile);
}

int ksym_profile_read(struct ksym_profile *profile, struct ksym_error *err)
{
	struct ksym_feed *feed = profile->feed;
	struct ksym_record record;
	int rc = 0;

	profile->namer->may_refresh = feed->is_live;
	for (size_t i = 0; i < RECORDS_PER_READ || feed->is_live || profile->counter->is_loading;) {
		rc = ksym_feed_next(feed, &record, err);
		if (!rc && !take(profile, &record))
			rc = ksym_fail_memory(err);
		if (rc || record.kind == KSYM_RECORD_NONE)
			break;
		i += record.kind == KSYM_RECORD_SAMPLES ? record.sample_count : 1;
	}
	if (!ksym_count_flush(profile) && !rc)
		rc = ksym_fail_memory(err);
	if (profile->counter->module_work > KSYM_MODULE_WORK_LIMIT)
		rc = ksym_fail(err, KSYM_ELIMIT, "has too many loads and unloads of modules");
	if (!rc && feed->is_live && !ksym_watch_follow(profile, &profile->intake->watch))
		rc = ksym_fail_memory(err);
	return !rc && feed->ended && feed->boot ? ksym_check_late_build_ids(profile, err) : rc;
}

/* Keeps the empty chain, whose handle is 0, and those of the samples in the queue. */
static bool renew_chains(struct ksym_profile *profile)
{
	struct ksym_memo *chains = &profile->counter->chains;
	KSYM_CLEANUP(ksym_memo_release) struct ksym_memo old = *chains;

	*chains = (struct ksym_memo){ 0 };
	if (!ksym_memo_add(chains, &(uint64_t){ 0 }, 0))
		return false;
	ksym_each(sample, &profile->intake->queue.samples) {
		const struct ksym_memo_entry *chain = ksym_memo_entry(&old, sample->chain);

		chain = ksym_memo_get(chains, chain->key, chain->length);
		if (!chain)
			return false;
		sample->chain = ksym_memo_handle(chains, chain);
	}
	return true;
}

void ksym_profile_decay(struct ksym_profile *profile, double factor)
{
	ksym_each(tally, &profile->tallies) {
		const double kept = tally->weight.samples * factor < FADED ? 0 : factor;

		profile->counter->garbage += tally->weight.samples > 0 && kept <= 0;
		tally->weight.samples *= kept;
		tally->weight.period *= kept;
	}
}

bool ksym_profile_compact(struct ksym_profile *profile, uint32_t *const *held, size_t count)
{
	if (profile->counter->garbage <= profile->tallies.count / 5)
		return true;
	profile->counter->garbage = 0;
	/* Samples in a batch hold handles that renew_chains() would not reach. */
	if (!pass_batch(profile) || !ksym_count_flush(profile))
		return false;
	ksym_counter_merge(profile);
	return ksym_namer_rebuild(profile, held, count) && renew_chains(profile);
}

struct ksym_unresolved ksym_profile_unresolved(const struct ksym_profile *profile, uint32_t event,
					       bool no_idle)
{
	struct ksym_unresolved found = { 0 };
	struct ksym_sched sched = { 0 };

	/* For a view that keeps the idle loop, this allocates nothing. */
	ksym_sched_open(&sched, &(struct ksym_view){ .profile = profile });
	ksym_each(tally, &profile->tallies) {
		const struct ksym_answer *answer =
			&profile->sites.items[ksym_sched_own_site(&sched, tally)].answer;

		if (answer->symbol || (event != KSYM_UNKNOWN && event != tally->event) ||
		    (no_idle && ksym_sched_is_idle(&sched, tally)))
			continue;
		found.samples += tally->weight.samples;
		found.by_reason[answer->reason] += tally->weight.samples;
		if (!found.worst ||
		    found.by_reason[answer->reason] > found.by_reason[found.worst->reason])
			found.worst = answer;
	}
	return found;
}

/* A profile and its private parts, in one allocation. */
struct whole_profile {
	struct ksym_profile profile;
	struct ksym_intake intake;
	struct ksym_counter counter;
	struct ksym_namer namer;
	struct ksym_totals totals[];
};

struct ksym_profile *ksym_profile_new(struct ksym_feed *feed, struct ksym_kernel *kernel,
				      const struct ksym_profile_options *options)
{
	struct whole_profile *whole =
		calloc(1, sizeof(*whole) + feed->events.count * sizeof(*whole->totals));

	if (!whole)
		return NULL;

	KSYM_CLEANUP(ksym_profile_freep) struct ksym_profile *profile = &whole->profile;
	struct ksym_intake *intake = &whole->intake;

	*profile = (struct ksym_profile){ feed, kernel, *options, .totals = whole->totals };
	profile->intake = intake;
	profile->counter = &whole->counter;
	profile->namer = &whole->namer;
	intake->queue =
		(struct ksym_queue){ ksym_count_sample, ksym_count_change, .context = profile };
	intake->is_timed = !ksym_first(event, &feed->events, !(event->fields & PERF_SAMPLE_TIME));
	feed->depth = (uint32_t)ksym_min(options->depth, KSYM_DEPTH_LIMIT);
	feed->wants_batches = true;
	feed->wants_tasks = options->keys & KSYM_KEY_COMM;
	ksym_sched_open(&intake->sched, &(struct ksym_view){ .profile = profile });
	if (feed->misses_generated)
		ksym_kernel_doubt_generated(kernel);
	if (feed->is_live && !ksym_watch_add_new(&intake->watch, kernel))
		return NULL;
	return renew_chains(profile) ? KSYM_TAKE(profile) : NULL;
}

void ksym_profile_free(struct ksym_profile *profile)
{
	if (!profile)
		return;
	free(profile->counter->unnamed.items);
	ksym_memo_release(&profile->counter->chains);
	ksym_memo_release(&profile->counter->tally_of);
	ksym_memo_release(&profile->counter->comms);
	ksym_memo_release(&profile->counter->comm_of_thread);
	ksym_queue_release(&profile->intake->queue);
	ksym_watch_release(&profile->intake->watch);
	ksym_namer_release(profile->namer);
	free(profile->tallies.items);
	free(profile->sites.items);
	free(profile->frames.items);
	free(profile->functions.items);
	free(profile->stacks.items);
	free(profile->stack_sites.items);
	free(profile->doubts.items);
	ksym_names_release(&profile->comms);
	free(profile);
}
