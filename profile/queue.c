/*
 * Each CPU has a buffer of its own, so a sample may arrive before a change that came first. The
 * queue holds both until their time has settled, then passes on each sample between the changes
 * that surround it. Samples are never sorted among themselves.
 */
#include "profile/private.h"

bool ksym_queue_change(struct ksym_queue *queue, const struct ksym_record *change)
{
	struct ksym_change held = { *change, queue->arrivals++ };

	queue->earliest = ksym_min(queue->earliest, change->time);
	return ksym_reserve(&queue->changes, 1) &&
	       (!change->name || (held.record.name = strdup(change->name))) &&
	       ksym_push(&queue->changes, held);
}

static int compare_changes(const void *left, const void *right)
{
	const struct ksym_change *a = left, *b = right;

	return KSYM_ORDER(a->record.time, b->record.time) ?: KSYM_ORDER(a->arrival, b->arrival);
}

static void drop_changes(struct ksym_queue *queue, size_t count)
{
	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		free((char *)queue->changes.items[i].record.name);
	queue->changes.count -= count;
	memmove(queue->changes.items, queue->changes.items + count,
		queue->changes.count * sizeof(*queue->changes.items));
}

/* Links each sample into the list of the gap between changes that it falls in. */
static bool interleave(struct ksym_queue *queue, uint64_t time, size_t change_count)
{
	const struct ksym_change *changes = queue->changes.items;
	const struct ksym_held *samples = queue->samples.items;
	KSYM_FREED uint32_t *heads =
		calloc(change_count + 1 + queue->samples.count, sizeof(*heads));

	if (!heads)
		return false;

	uint32_t *links = heads + change_count + 1;

	for (uint32_t i = 0; i < queue->samples.count; i++) {
		if (samples[i].time > time)
			continue;

		const size_t gap =
			ksym_count_up_to(changes, change_count, record.time, samples[i].time);

		links[i] = heads[gap];
		heads[gap] = i + 1;
	}
	for (size_t gap = 0; gap <= change_count; gap++) {
		for (uint32_t link = heads[gap]; link; link = links[link - 1])
			if (!queue->on_sample(queue->context, &samples[link - 1]))
				return false;
		if (gap < change_count && !queue->on_change(queue->context, &changes[gap].record))
			return false;
	}
	return true;
}

bool ksym_queue_settle(struct ksym_queue *queue, uint64_t time)
{
	if (time < queue->earliest)
		return true;
	ksym_sort(&queue->changes, compare_changes);

	const size_t due =
		ksym_count_up_to(queue->changes.items, queue->changes.count, record.time, time);
	size_t kept = 0;

	if (due && !interleave(queue, time, due))
		return false;
	drop_changes(queue, due);
	queue->earliest = queue->changes.count ? queue->changes.items[0].record.time : UINT64_MAX;
	ksym_each(sample, &queue->samples) {
		if (sample->time > time) {
			queue->earliest = ksym_min(queue->earliest, sample->time);
			queue->samples.items[kept++] = *sample;
		} else if (!due && !queue->on_sample(queue->context, sample)) {
			return false;
		}
	}
	queue->samples.count = kept;
	return true;
}

void ksym_queue_release(struct ksym_queue *queue)
{
	drop_changes(queue, queue->changes.count);
	free(queue->changes.items);
	free(queue->samples.items);
}
