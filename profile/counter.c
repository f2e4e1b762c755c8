/* Turns samples into a profile's tallies. */
#include <inttypes.h>

#include "base/parallel.h"
#include "base/text.h"
#include "profile/private.h"

#define LARGE_FILE (16 * KSYM_MIB)
#define IDLE_TASK "swapper"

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

	if (thread && !thread->value)
		thread->value = number_comm(profile, tid ? ksym_sprintf(":%" PRId32, (int32_t)tid) :
							   IDLE_TASK);
	return thread ? thread->value : 0;
}

/* The idle task neither forks nor runs a program, so the earlier samples were not its alone. */
static bool notice_outsiders(struct ksym_profile *profile)
{
	const uint32_t comm = comm_of(profile, 0);

	if (!comm)
		return false;
	_Static_assert(sizeof(KSYM_OUTSIDERS) <= sizeof(IDLE_TASK), "it takes that one's place");
	memcpy(profile->comms.items[comm - 1], KSYM_OUTSIDERS, sizeof(KSYM_OUTSIDERS));
	profile->has_outsiders = true;
	return true;
}

static bool change_task(struct ksym_profile *profile, const struct ksym_record *change)
{
	if (!change->tid)
		return (change->name && ksym_starts_with(change->name, IDLE_TASK)) ||
		       notice_outsiders(profile);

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

void ksym_counter_merge(struct ksym_profile *profile)
{
	struct ksym_tally *kept = profile->tallies.items;
	size_t count = 0;

	ksym_sort(&profile->tallies, compare_tallies);
	ksym_each(tally, &profile->tallies) {
		if (count && compare_tallies(&kept[count - 1], tally) == 0)
			ksym_weight_add(&kept[count - 1].weight, tally->weight);
		else if (tally->weight.samples > 0)
			kept[count++] = *tally;
	}
	profile->tallies.count = profile->counter->merged_count = count;
	ksym_memo_release(&profile->counter->tally_of);
}

/* Later samples start tallies of their own, most of which turn out to be like the old ones. */
void ksym_counter_forget(struct ksym_profile *profile)
{
	ksym_namer_forget(profile->namer);
	ksym_memo_release(&profile->counter->tally_of);
	if (profile->tallies.count > 2 * profile->counter->merged_count + 1024)
		ksym_counter_merge(profile);
}

static bool start_tally(struct ksym_profile *profile, const struct ksym_held *sample,
			struct ksym_memo_entry *entry)
{
	const struct ksym_tally tally = { .event = sample->event,
					  .comm = sample->comm,
					  .pid = sample->pid,
					  .tid = sample->tid,
					  .cpu = sample->cpu };

	return ksym_reserve(&profile->tallies, 1) &&
	       ksym_push(&profile->counter->unnamed, *sample) &&
	       ksym_memo_push(entry, &profile->tallies, tally);
}

static bool count_batch(struct ksym_profile *profile)
{
	const unsigned int by_task = profile->options.keys & KSYM_TASK_KEYS;
	struct ksym_counter *counter = profile->counter;
	const size_t count = counter->batch_count;
	struct ksym_memo_query queries[KSYM_MEMO_BATCH];
	uint64_t keys[KSYM_MEMO_BATCH][4];
	uint32_t tallies[KSYM_MEMO_BATCH];

	counter->batch_count = 0;
	for (size_t i = 0; i < count; i++) {
		struct ksym_held *sample = &counter->batch[i];

		sample->comm = by_task & KSYM_KEY_COMM ? comm_of(profile, sample->tid) - 1 : 0;
		if (sample->comm == UINT32_MAX)
			return false;
		sample->tid = by_task & KSYM_KEY_TID ? sample->tid : 0;
		keys[i][0] = sample->address;
		keys[i][1] = ksym_pair(sample->event, sample->chain);
		keys[i][2] = ksym_pair(sample->comm, sample->pid);
		keys[i][3] = ksym_pair(sample->tid, sample->cpu);
		queries[i] = (struct ksym_memo_query){ keys[i], .length = by_task ? 4 : 2 };
	}
	if (!ksym_memo_get_batch(&counter->tally_of, queries, count))
		return false;
	for (size_t i = 0; i < count; i++) {
		struct ksym_memo_entry *entry =
			ksym_memo_entry(&counter->tally_of, queries[i].handle);

		if (!entry->value && !start_tally(profile, &counter->batch[i], entry))
			return false;
		tallies[i] = entry->value - 1;
		__builtin_prefetch(&profile->tallies.items[tallies[i]]);
	}
	for (size_t i = 0; i < count; i++) {
		const double period = counter->batch[i].period;

		ksym_weight_add(
			&profile->tallies.items[tallies[i]].weight,
			(struct ksym_weight){ profile->feed->has_counts ? period : 1, period });
	}
	return true;
}

/* This thread counts, and another may be loading symbols. The feed gets the rest. */
static void share_cores(struct ksym_profile *profile)
{
	struct ksym_counter *counter = profile->counter;
	const size_t busy = 1 + (size_t)counter->is_loading;

	if (!counter->cores)
		counter->cores = ksym_core_count();
	if (counter->cores > busy + profile->feed->spare_cores)
		profile->feed->spare_cores = counter->cores - busy;
}

/* Drops the tallies that it has no memory to name. */
bool ksym_count_flush(struct ksym_profile *profile)
{
	const bool counted = count_batch(profile);
	struct ksym_counter *counter = profile->counter;
	const struct ksym_held *samples = counter->unnamed.items;
	const size_t count = counter->unnamed.count, first = profile->tallies.count - count;

	if (counter->is_loading)
		pthread_join(counter->loader, NULL);
	counter->is_loading = false;
	if (profile->feed->position >= LARGE_FILE)
		share_cores(profile);
	counter->unnamed.count = 0;
	for (size_t i = 0; i < count; i++) {
		if (i % KSYM_MEMO_BATCH == 0)
			ksym_namer_expect(profile, samples + i,
					  ksym_min(count - i, KSYM_MEMO_BATCH));
		if (ksym_name_tally(profile, &samples[i],
				    ksym_memo_entry(&counter->chains, samples[i].chain),
				    &profile->tallies.items[first + i]))
			continue;
		profile->tallies.count = first + i;
		ksym_memo_release(&counter->tally_of);
		return false;
	}
	return counted;
}

static void *load_core(void *kernel)
{
	ksym_object_symbols(ksym_kernel_core(kernel));
	return NULL;
}

/* The kernel takes about as long to print its symbols as a large file takes to count. */
static void load_meanwhile(struct ksym_profile *profile)
{
	struct ksym_counter *counter = profile->counter;

	if (counter->is_loading)
		counter->is_loading = pthread_tryjoin_np(counter->loader, NULL) != 0;
	else if (profile->feed->size >= LARGE_FILE &&
		 !ksym_object_has_searched(ksym_kernel_core(profile->kernel)))
		counter->is_loading =
			pthread_create(&counter->loader, NULL, load_core, profile->kernel) == 0;
	share_cores(profile);
}

bool ksym_count_sample(void *context, const struct ksym_held *sample)
{
	struct ksym_profile *profile = context;
	struct ksym_counter *counter = profile->counter;

	counter->batch[counter->batch_count++] = *sample;
	if (counter->batch_count < KSYM_MEMO_BATCH)
		return true;
	load_meanwhile(profile);
	return count_batch(profile);
}

static bool change_module(struct ksym_profile *profile, const struct ksym_record *change)
{
	struct ksym_module_entry module = { .build_id = change->build_id };

	ksym_module_name(ksym_bytes_of(change->name), module.name);
	if (change->kind == KSYM_RECORD_MODULE_LOAD) {
		module.base = change->address;
		module.size = change->size;
	}
	if (ksym_kernel_set_module(profile->kernel, &module))
		return false;
	profile->counter->module_work +=
		KSYM_MODULE_WORK_FIXED + ksym_kernel_boot(profile->kernel)->modules.count;
	return profile->counter->module_work <= KSYM_MODULE_WORK_LIMIT;
}

bool ksym_count_change(void *context, const struct ksym_record *change)
{
	struct ksym_profile *profile = context;

	if (change->kind == KSYM_RECORD_COMM || change->kind == KSYM_RECORD_FORK)
		return count_batch(profile) && change_task(profile, change);
	if (!ksym_count_flush(profile))
		return false;
	ksym_counter_forget(profile);
	if (change->kind == KSYM_RECORD_JIT_LOAD)
		return !ksym_kernel_load_generated(
			profile->kernel, change->is_bpf ? KSYM_BPF : KSYM_TRAMPOLINE, change->name,
			change->address, change->size, change->doubt);
	if (change->kind != KSYM_RECORD_JIT_UNLOAD)
		return change_module(profile, change);
	return !ksym_kernel_unload_generated(profile->kernel, change->address);
}
