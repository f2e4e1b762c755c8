/*
 * A feed of sleeps, made from a feed of context switches.
 *
 * A sample of each switch gives the stack of the task that leaves. That task's return is told by
 * a switch record if there are such, or else by the sample of the task that makes way for it. It
 * may return on another CPU, whose records come earlier or later, so steps are held and sorted.
 */
#include "perf/private.h"
#include "perf/sched_switch.h"
#include "perf/sleepers.h"

#define HELD_LIMIT (1 << 23)
#define HELD_ROUNDS 4 /* three at most, and one for records of other sizes */
#define ADVICE "record with 'perf record -e sched:sched_switch -g --switch-events'"
#define NO_RETURNS "does not say when its tasks ran again; add --switch-events to 'perf record'"

struct cpu {
	uint64_t last_record, last_switch;
};

struct blocked {
	struct ksym_feed feed;
	struct ksym_numbers times; /* sorted */

	uint32_t event; /* of the source: the one that samples each switch */
	bool has_switch_records, has_fields;
	struct ksym_switch_format format; /* if `has_fields` */

	KSYM_VECTOR(struct ksym_step) held;
	uint64_t arrivals;
	size_t left_over; /* how many were still held after the last sort */
	struct ksym_memo stacks; /* an address and its callers */
	struct ksym_sleepers sleepers;
	size_t sleeps_given;
	struct ksym_record waiting; /* to give after those sleeps, if `is_waiting` */
	bool is_waiting;

	KSYM_VECTOR(struct cpu) cpus;
	struct ksym_memo cpu_numbers;
	uint64_t settled; /* as the source last said */
	uint64_t placed_losses; /* the source's `lost` at its last LOST record */
	uint64_t unplaced_until; /* if not 0, a loss on an unknown CPU lasted until then */

	uint64_t key[1 + KSYM_DEPTH_LIMIT];
};

/* 0 is the idle task, or any task outside the recorder's pid namespace. */
static bool is_task(uint32_t tid)
{
	return tid && tid != KSYM_UNKNOWN;
}

static bool hold(struct blocked *blocked, struct ksym_step step)
{
	step.arrival = blocked->arrivals++;
	return (step.kind != KSYM_STEP_GAP && !is_task(step.task)) ||
	       ksym_push(&blocked->held, step);
}

static bool hold_step(struct blocked *blocked, enum ksym_step_kind kind, uint32_t task,
		      uint64_t time)
{
	return hold(blocked, (struct ksym_step){ time, .kind = kind, .task = task });
}

static bool hold_gap(struct blocked *blocked, uint64_t from, uint64_t until)
{
	return hold(blocked, (struct ksym_step){ from, .kind = KSYM_STEP_GAP, .until = until });
}

/* For a loss on an unknown CPU. settle() finds when it began. */
static void note_unplaced_gap(struct blocked *blocked, uint64_t until)
{
	blocked->unplaced_until = ksym_max(blocked->unplaced_until, until);
	blocked->sleepers.counts.lacks_cpus = true;
}

/* NULL if memory ran out. */
static struct cpu *find_cpu(struct blocked *blocked, uint32_t number)
{
	struct ksym_memo_entry *entry = ksym_memo_of(&blocked->cpu_numbers, number);

	if (!ksym_memo_fill(entry, &blocked->cpus, (struct cpu){ 0 }))
		return NULL;
	return &blocked->cpus.items[entry->value - 1];
}

static bool keep_sleeper(struct blocked *blocked, const struct ksym_record *sample,
			 struct ksym_sleeper *sleeper)
{
	const size_t depth = ksym_min(sample->caller_count, blocked->feed.depth);

	blocked->key[0] = sample->address;
	if (depth)
		memcpy(blocked->key + 1, sample->callers, depth * sizeof(*sample->callers));

	const struct ksym_memo_entry *stack =
		ksym_memo_get(&blocked->stacks, blocked->key, 1 + depth);

	if (stack)
		*sleeper = (struct ksym_sleeper){ sample->pid, sample->tid, sample->cpu,
						  ksym_memo_handle(&blocked->stacks, stack) };
	return stack;
}

static bool hold_switch(struct blocked *blocked, const struct ksym_record *sample,
			const struct ksym_switch *fields)
{
	const bool blocks = fields->prev_state == KSYM_TASK_BLOCKED && sample->tid;
	struct ksym_step step = { sample->time, .kind = blocks ? KSYM_STEP_BLOCK : KSYM_STEP_LEAVE,
				  .task = sample->tid };

	if (blocks && !keep_sleeper(blocked, sample, &step.sleeper))
		return false;
	if (blocked->has_switch_records)
		return hold(blocked, step);

	struct cpu *cpu = find_cpu(blocked, sample->cpu);

	if (!cpu)
		return false;
	step.task = fields->prev;
	step.earliest_run = sample->cpu == KSYM_UNKNOWN ? 0 : ksym_min(cpu->last_switch, step.time);
	cpu->last_switch = step.time;
	return hold(blocked, step) && hold_step(blocked, KSYM_STEP_RUN, fields->next, step.time);
}

static int take_switch(struct blocked *blocked, const struct ksym_record *sample,
		       struct ksym_error *err)
{
	/* Without the fields, a switch record follows if this is a preemption. */
	struct ksym_switch fields = { .prev_state = KSYM_TASK_BLOCKED };

	if (blocked->has_fields && !ksym_switch_read(&blocked->format, sample->raw, &fields))
		return ksym_fail(err, KSYM_EDAMAGED,
				 "a sample of sched:sched_switch is shorter than its fields");
	return hold_switch(blocked, sample, &fields) ? 0 : ksym_fail_memory(err);
}

/* The kernel tells of a loss when it has room again, so it began after the CPU's last record. */
static bool follow_cpu(struct blocked *blocked, const struct ksym_record *record)
{
	struct cpu *cpu = find_cpu(blocked, record->cpu);

	if (!cpu)
		return false;

	const uint64_t before = cpu->last_record;

	cpu->last_record = ksym_max(cpu->last_record, record->time);
	if (record->kind != KSYM_RECORD_LOST)
		return true;
	blocked->placed_losses = blocked->feed.source->lost;
	if (record->cpu != KSYM_UNKNOWN)
		return hold_gap(blocked, before, record->time);
	note_unplaced_gap(blocked, record->time);
	return true;
}

static bool take_task_record(struct blocked *blocked, const struct ksym_record *record)
{
	switch (record->kind) {
	case KSYM_RECORD_SWITCH_IN:
		return hold_step(blocked, KSYM_STEP_RUN, record->tid, record->time);
	case KSYM_RECORD_PREEMPTED:
		return hold_step(blocked, KSYM_STEP_PREEMPT, record->tid, record->time);
	case KSYM_RECORD_FORK:
		return hold_step(blocked, KSYM_STEP_FORK, record->tid, record->time);
	case KSYM_RECORD_EXIT:
		return hold_step(blocked, KSYM_STEP_EXIT, record->tid, record->time);
	default:
		return true;
	}
}

static int compare_steps(const void *left, const void *right)
{
	const struct ksym_step *a = left, *b = right;

	return KSYM_ORDER(a->time, b->time) ?: KSYM_ORDER(a->arrival, b->arrival);
}

/*
 * Only a full buffer loses records, and a round empties each CPU's once. So that buffer gave at
 * least its share of the steps that are held, and as many came before the loss.
 */
static bool place_gap(struct blocked *blocked)
{
	const uint32_t cpus = blocked->feed.source->online_cpus;
	const size_t sure = cpus ? blocked->held.count / HELD_ROUNDS / cpus : 0;
	const uint64_t until = blocked->unplaced_until;

	blocked->unplaced_until = 0;
	if (!hold_gap(blocked, sure ? ksym_min(blocked->held.items[sure - 1].time, until) : 0,
		      until))
		return false;
	ksym_sort(&blocked->held, compare_steps);
	return true;
}

static bool settle(struct blocked *blocked, uint64_t time)
{
	ksym_sort(&blocked->held, compare_steps);
	if (blocked->unplaced_until && !place_gap(blocked))
		return false;
	ksym_each(step, &blocked->held)
		if (step->time <= time && !ksym_sleepers_step(&blocked->sleepers, step))
			return false;
	blocked->left_over = ksym_keep_if(step, &blocked->held, step->time > time);
	return true;
}

/* A damaged file may have many steps that stay, and many rounds that would sort them again. */
static bool is_worth_settling(const struct blocked *blocked)
{
	return blocked->feed.is_live ||
	       blocked->held.count - blocked->left_over >= blocked->left_over / 8;
}

static bool finish(struct blocked *blocked)
{
	const struct ksym_feed *source = blocked->feed.source;
	uint64_t end = source->last_time, first_silence = UINT64_MAX;

	ksym_each(cpu, &blocked->cpus) {
		end = ksym_max(end, cpu->last_record);
		first_silence = ksym_min(first_silence, cpu->last_record);
	}
	/* A buffer that was full at the end has no LOST record, but its losses are counted. */
	if (source->lost > blocked->placed_losses) {
		if (!(blocked->feed.events.items->fields & PERF_SAMPLE_CPU))
			note_unplaced_gap(blocked, UINT64_MAX);
		else if (!hold_gap(blocked, first_silence, UINT64_MAX))
			return false;
	}
	return settle(blocked, UINT64_MAX) && ksym_sleepers_finish(&blocked->sleepers, end);
}

/* Reads one record of the source. What the reader needs of it is left waiting. */
static int read_source(struct blocked *blocked, struct ksym_error *err)
{
	struct ksym_feed *feed = &blocked->feed, *source = feed->source;
	struct ksym_record *record = &blocked->waiting;
	bool ok;

	source->depth = feed->depth;
	if (ksym_feed_next(source, record, err))
		return (int)err->status;
	feed->position = source->position;
	feed->lost = source->lost;
	feed->interrupted = source->interrupted;
	blocked->is_waiting =
		record->kind != KSYM_RECORD_SAMPLE && record->kind < KSYM_RECORD_SWITCH_IN;
	if (record->kind == KSYM_RECORD_NONE) {
		ok = !source->ended || finish(blocked);
	} else if (record->kind == KSYM_RECORD_SETTLED) {
		/* Stay a round behind, to hear of a loss before the steps that it puts in doubt. */
		const uint64_t time = is_worth_settling(blocked) ? blocked->settled : 0;

		blocked->settled = record->time;
		record->time = time;
		ok = !time || settle(blocked, time);
	} else {
		ok = (!record->time || follow_cpu(blocked, record)) &&
		     (!blocked->has_switch_records || take_task_record(blocked, record));
	}
	if (!ok)
		return ksym_fail_memory(err);
	/* It was filtered, or follows some tasks without saying so. */
	if (source->ended && !blocked->has_switch_records &&
	    feed->sleeps->unpaired > blocked->sleepers.paired)
		return ksym_fail(err, KSYM_EKIND, NO_RETURNS);
	if (blocked->held.count > HELD_LIMIT)
		return ksym_fail(err, KSYM_ELIMIT, "has more than %d switches in no known order",
				 HELD_LIMIT);
	if (record->kind == KSYM_RECORD_SAMPLE && record->event == blocked->event)
		return take_switch(blocked, record, err);
	return 0;
}

/* The ranges may overlap. */
static uint64_t length_within(struct ksym_interval span, const struct ksym_numbers *times)
{
	uint64_t length = 0;

	if (!times->count)
		return span.last - span.first;
	ksym_each(range, times) {
		const uint64_t from = ksym_max(span.first, range->first);
		const uint64_t to = ksym_min(span.last, range->last);

		if (from < to) {
			length += to - from;
			span.first = to;
		}
	}
	return length;
}

static bool give_sleep(struct blocked *blocked, struct ksym_record *record)
{
	while (blocked->sleeps_given < blocked->sleepers.ended.count) {
		const struct ksym_sleep *sleep =
			&blocked->sleepers.ended.items[blocked->sleeps_given++];
		const struct ksym_sleeper *sleeper = &sleep->sleeper;
		const struct ksym_memo_entry *stack =
			ksym_memo_entry(&blocked->stacks, sleeper->stack);

		*record = (struct ksym_record){
			KSYM_RECORD_SAMPLE,
			sleeper->pid,
			sleeper->tid,
			sleeper->cpu,
			.time = sleep->span.last,
			.address = stack->key[0],
			.mode = KSYM_IN_KERNEL,
			.caller_count = stack->length - 1,
			.callers = stack->key + 1,
			.period = length_within(sleep->span, &blocked->times),
		};
		if (record->period)
			return true;
	}
	blocked->sleeps_given = blocked->sleepers.ended.count = 0;
	return false;
}

static int next(struct ksym_feed *feed, struct ksym_record *record, struct ksym_error *err)
{
	struct blocked *blocked = (struct blocked *)feed;

	while (!give_sleep(blocked, record)) {
		if (blocked->is_waiting) {
			blocked->is_waiting = false;
			*record = blocked->waiting;
			feed->ended = record->kind == KSYM_RECORD_NONE && feed->source->ended;
			return 0;
		}
		if (read_source(blocked, err))
			return (int)err->status;
	}
	return 0;
}

static void release(struct ksym_feed *feed)
{
	struct blocked *blocked = (struct blocked *)feed;

	free(blocked->times.items);
	free(blocked->held.items);
	free(blocked->cpus.items);
	ksym_memo_release(&blocked->stacks);
	ksym_memo_release(&blocked->cpu_numbers);
	ksym_sleepers_release(&blocked->sleepers);
}

static int fail_no_switches(const struct ksym_feed *source, struct ksym_error *err)
{
	if (ksym_event_like(source, "offcpu-time") != KSYM_UNKNOWN)
		return ksym_fail(err, KSYM_EKIND,
				 "'perf record --off-cpu' saves no kernel stacks; " ADVICE);
	if (source->interrupted)
		return ksym_fail(
			err, KSYM_EKIND,
			"was interrupted before perf described its tracepoints, so --off-cpu cannot read them");
	return ksym_fail(err, KSYM_EKIND, "has no context switches for --off-cpu; " ADVICE);
}

/* Refuses a source in which a task could wake up unseen, since its sleeps would run together. */
static int check_complete(const struct blocked *blocked, const struct ksym_feed *source,
			  const struct ksym_event *event, struct ksym_error *err)
{
	const uint64_t needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;

	if (!event->takes_every_hit)
		return ksym_fail(err, KSYM_EKIND,
				 "has only some of the context switches; record with '-c 1'");
	if ((event->fields & needed) != needed)
		return ksym_fail(err, KSYM_EKIND,
				 "does not say which task switched, or when; " ADVICE);
	if (event->runs_backward)
		return ksym_fail(err, KSYM_EKIND,
				 "covers a different time on each CPU; record without --overwrite");
	if (!blocked->has_switch_records && (source->is_per_task || !blocked->has_fields))
		return ksym_fail(err, KSYM_EKIND, NO_RETURNS);
	if (!source->is_per_task && event->id_count && event->id_count < source->online_cpus)
		return ksym_fail(err, KSYM_EKIND,
				 "covers %zu of %" PRIu32
				 " CPUs, and a task may wake up on any; record without -C",
				 event->id_count, source->online_cpus);
	return 0;
}

static int choose_event(struct blocked *blocked, const struct ksym_feed *source,
			struct ksym_error *err)
{
	const bool has_format = ksym_switch_format_parse(source, &blocked->format);
	const struct ksym_event *event = ksym_first(
		each, &source->events,
		each->type == PERF_TYPE_TRACEPOINT &&
			(has_format ? each->config == blocked->format.id :
				      ksym_event_is_chosen(each->name, "sched:sched_switch")));

	blocked->has_fields = has_format && event && event->fields & PERF_SAMPLE_RAW;
	blocked->has_switch_records = ksym_first(each, &source->events, each->records_switches);
	if (!event)
		event = ksym_first(each, &source->events,
				   each->type == PERF_TYPE_SOFTWARE &&
					   each->config == PERF_COUNT_SW_CONTEXT_SWITCHES);
	if (!event)
		return fail_no_switches(source, err);
	blocked->event = (uint32_t)(event - source->events.items);
	return check_complete(blocked, source, event, err);
}

static int check_preemptions(const struct blocked *blocked, const char *release,
			     struct ksym_error *err)
{
	if (blocked->has_fields || !*release || strverscmp(release, "4.17") >= 0)
		return 0;
	return ksym_fail(
		err, KSYM_EUNSUPPORTED,
		"before Linux 4.17, only the tracepoint tells a sleep from a preemption; " ADVICE);
}

int ksym_blocked_open(struct ksym_feed **feed, const char *kernel_release,
		      const struct ksym_numbers *times, struct ksym_error *err)
{
	struct ksym_feed *source = *feed;
	struct blocked *blocked = calloc(1, sizeof(*blocked));

	if (!blocked)
		return ksym_fail_memory(err);
	blocked->feed = (struct ksym_feed){
		.next = next,
		.release = release,
		.boot = source->boot,
		.first_time = source->first_time,
		.last_time = source->last_time,
		.size = source->size,
		.is_live = source->is_live,
		.misses_generated = source->misses_generated,
		.sleeps = &blocked->sleepers.counts,
	};

	int rc = choose_event(blocked, source, err) ?:
						      check_preemptions(blocked, kernel_release, err);

	ksym_each(range, times)
		if (!rc && !ksym_push(&blocked->times, *range))
			rc = ksym_fail_memory(err);
	if (!rc && !(ksym_push(&blocked->feed.events,
			       (struct ksym_event){
				       .fields = source->events.items[blocked->event].fields }) &&
		     (blocked->feed.events.items->name = strdup("off-cpu"))))
		rc = ksym_fail_memory(err);
	if (rc) {
		ksym_feed_free(&blocked->feed);
		return rc;
	}
	ksym_sort_by(&blocked->times, first);
	source->wants_tasks = source->wants_switches = true;
	blocked->feed.source = source;
	*feed = &blocked->feed;
	return 0;
}
