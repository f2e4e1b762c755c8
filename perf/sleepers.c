#include "perf/sleepers.h"

struct ksym_task {
	uint64_t time; /* of its last step */
	uint32_t sleep; /* its position in `open` plus one, or 0 */
	bool is_exiting; /* it may still sleep, but its last switch looks like a sleep too */
};

static struct ksym_sleep take_sleep(struct ksym_sleepers *sleepers, struct ksym_task *task)
{
	struct ksym_sleep *place = &sleepers->open.items[task->sleep - 1];
	const struct ksym_sleep sleep = *place;

	*place = sleepers->open.items[--sleepers->open.count];
	sleepers->tasks.items[place->task].sleep = task->sleep;
	task->sleep = 0;
	return sleep;
}

static bool end_sleep(struct ksym_sleepers *sleepers, struct ksym_sleep sleep, uint64_t time)
{
	sleep.span.last = time;
	return time <= sleep.span.first || ksym_push(&sleepers->ended, sleep);
}

static bool end_all(struct ksym_sleepers *sleepers, uint64_t time, uint64_t *count)
{
	while (sleepers->open.count) {
		struct ksym_task *task = &sleepers->tasks.items[sleepers->open.items[0].task];
		const struct ksym_sleep sleep = take_sleep(sleepers, task);

		if (task->is_exiting)
			continue;
		++*count;
		if (!end_sleep(sleepers, sleep, time))
			return false;
	}
	return true;
}

static bool start_sleep(struct ksym_sleepers *sleepers, uint32_t task, const struct ksym_step *step)
{
	if (step->time < sleepers->gap_end) {
		sleepers->counts.cut++;
		return true;
	}
	if (!ksym_push(&sleepers->open,
		       (struct ksym_sleep){ { .first = step->time }, step->sleeper, task }))
		return false;
	sleepers->tasks.items[task].sleep = (uint32_t)sleepers->open.count;
	return true;
}

bool ksym_sleepers_step(struct ksym_sleepers *sleepers, const struct ksym_step *step)
{
	if (step->kind == KSYM_STEP_GAP) {
		sleepers->gap_end = ksym_max(sleepers->gap_end, step->until);
		return end_all(sleepers, step->time, &sleepers->counts.cut);
	}

	struct ksym_memo_entry *entry = ksym_memo_of(&sleepers->task_numbers, step->task);

	if (!ksym_memo_fill(entry, &sleepers->tasks, (struct ksym_task){ 0 }))
		return false;

	struct ksym_task *task = &sleepers->tasks.items[entry->value - 1];

	/* It came too far out of order, and what followed it has been dealt with. */
	if (step->time < task->time)
		return true;
	task->time = step->time;
	if (task->sleep) {
		const bool is_paired = step->kind == KSYM_STEP_RUN;

		sleepers->paired += is_paired;
		sleepers->counts.unpaired +=
			!is_paired && step->kind != KSYM_STEP_PREEMPT && !task->is_exiting;
		if (!end_sleep(sleepers, take_sleep(sleepers, task),
			       is_paired ? step->time : step->earliest_run))
			return false;
	}
	if (step->kind == KSYM_STEP_FORK || step->kind == KSYM_STEP_EXIT)
		task->is_exiting = step->kind == KSYM_STEP_EXIT;
	return step->kind != KSYM_STEP_BLOCK || start_sleep(sleepers, entry->value - 1, step);
}

bool ksym_sleepers_finish(struct ksym_sleepers *sleepers, uint64_t time)
{
	return end_all(sleepers, time, &sleepers->counts.unfinished);
}

void ksym_sleepers_release(struct ksym_sleepers *sleepers)
{
	free(sleepers->ended.items);
	free(sleepers->open.items);
	free(sleepers->tasks.items);
	ksym_memo_release(&sleepers->task_numbers);
}
