/* Walks the tallies that a view admits, and tells which row each of their frames belongs to. */
#include <fnmatch.h>

#include "profile/private.h"

bool ksym_filter_respell_modules(struct ksym_filter *filter)
{
	ksym_each(pattern, &filter->modules) {
		const bool is_core =
			strstr(*pattern, "kernel.kallsyms") || !strcmp(*pattern, "kernel");
		const char *name = is_core ? "vmlinux" : ksym_loaded_name(*pattern);

		if (strpbrk(*pattern, "*?"))
			continue;
		free(*pattern);
		*pattern = strdup(name);
		if (!*pattern)
			return false;
	}
	return true;
}

static bool matches(const struct ksym_names *patterns, const char *name)
{
	for (size_t i = 0; name && i < patterns->count; i++)
		if (strcmp(patterns->items[i], name) == 0 ||
		    fnmatch(patterns->items[i], name, 0) == 0)
			return true;
	return !patterns->count;
}

void ksym_walk_start(struct ksym_walk *walk, const struct ksym_view *view)
{
	const struct ksym_profile *profile = view->profile;
	const struct ksym_filter *filter = view->filter;
	const size_t functions = profile->functions.count;

	free(walk->recent_rows);
	free(walk->admitted);
	walk->view = view;
	walk->sums = (struct ksym_sums){ 0 };
	walk->next = 0;
	walk->task_changes = 1;
	walk->recent_rows = calloc(profile->frames.count + 1, sizeof(*walk->recent_rows));
	walk->admitted = calloc(functions + profile->comms.count + 1, sizeof(*walk->admitted));
	walk->failed |=
		!walk->recent_rows || !walk->admitted || !ksym_sched_open(&walk->sched, view);
	if (walk->failed || !filter)
		return;
	for (uint32_t i = 0; i < functions; i++)
		walk->admitted[i] = matches(&filter->symbols, profile->functions.items[i].name) &&
				    matches(&filter->modules, ksym_function_module(profile, i));
	for (size_t i = 0; i < profile->comms.count; i++)
		walk->admitted[functions + i] = matches(&filter->comms, profile->comms.items[i]);
}

void ksym_walk_release(struct ksym_walk *walk)
{
	free(walk->rows.items);
	free(walk->frames.items);
	ksym_memo_release(&walk->row_numbers);
	ksym_memo_release(&walk->names);
	ksym_memo_release(&walk->children);
	free(walk->last_visitors.items);
	free(walk->recent_rows);
	free(walk->admitted);
	free(walk->sched.idle_signs);
}

static bool admits_frame(const struct ksym_walk *walk, uint32_t frame)
{
	return !walk->view->filter ||
	       walk->admitted[walk->view->profile->frames.items[frame].function];
}

static bool admits_task(const struct ksym_walk *walk, const struct ksym_tally *tally)
{
	const struct ksym_filter *filter = walk->view->filter;
	const bool *comms = walk->admitted + walk->view->profile->functions.count;

	return !filter || ((!filter->comms.count || comms[tally->comm]) &&
			   ksym_numbers_admit(&filter->pids, tally->pid) &&
			   ksym_numbers_admit(&filter->tids, tally->tid));
}

static bool admits_stack(const struct ksym_walk *walk)
{
	for (size_t i = 0; i < ksym_walk_depth(walk); i++)
		if (admits_frame(walk, walk->frames.items[ksym_walk_at(walk, i)]))
			return true;
	return false;
}

static inline void add_site(struct ksym_walk *walk, uint32_t position)
{
	const struct ksym_profile *profile = walk->view->profile;

	/* Without inlined frames, each site has one frame, at the same position. */
	if (!profile->options.inlines) {
		walk->failed |= !ksym_push(&walk->frames, position);
		return;
	}

	const struct ksym_site *site = &profile->sites.items[position];

	walk->failed |= !ksym_reserve(&walk->frames, site->frame_count);
	for (uint32_t i = 0; i < site->frame_count && !walk->failed; i++)
		walk->frames.items[walk->frames.count++] = site->first_frame + i;
}

void ksym_walk_add_callers(struct ksym_walk *walk)
{
	const struct ksym_profile *profile = walk->view->profile;
	const struct ksym_stack stack = profile->stacks.items[walk->tally->stack];

	if (walk->has_callers)
		return;
	walk->has_callers = true;
	for (uint32_t i = 0; i < stack.count; i++)
		add_site(walk, profile->stack_sites.items[stack.first + i]);
}

static void enter_task(struct ksym_walk *walk, const struct ksym_tally *tally)
{
	const unsigned int keys = walk->view->keys;
	const struct ksym_row task = {
		.profile = walk->view->profile,
		.comm = keys & KSYM_KEY_COMM ? tally->comm : 0,
		.pid = keys & KSYM_KEY_PID ? tally->pid : 0,
		.tid = keys & KSYM_KEY_TID ? tally->tid : 0,
		.cpu = keys & KSYM_KEY_CPU ? tally->cpu : 0,
	};

	walk->task_changes += task.comm != walk->task.comm || task.pid != walk->task.pid ||
			      task.tid != walk->task.tid || task.cpu != walk->task.cpu;
	walk->task = task;
}

bool ksym_walk_next(struct ksym_walk *walk, bool with_callers)
{
	const struct ksym_profile *profile = walk->view->profile;

	while (!walk->failed && walk->next < profile->tallies.count) {
		const struct ksym_tally *tally = &profile->tallies.items[walk->next++];

		if (tally->event != walk->view->event || tally->weight.samples <= 0)
			continue;
		if (walk->view->no_idle && ksym_sched_is_idle(&walk->sched, tally)) {
			ksym_weight_add(&walk->sums.idle, tally->weight);
			continue;
		}
		ksym_weight_add(&walk->sums.all, tally->weight);
		if (!admits_task(walk, tally))
			continue;
		walk->tally = tally;
		walk->frames.count = 0;
		walk->has_callers = false;
		walk->own = walk->sched.end ? ksym_sched_wait_channel(&walk->sched, tally) : 0;
		add_site(walk, tally->site);
		if (with_callers || walk->own)
			ksym_walk_add_callers(walk);
		if (walk->failed || !admits_stack(walk))
			continue;
		ksym_weight_add(&walk->sums.shown, tally->weight);
		enter_task(walk, tally);
		return true;
	}
	walk->sums.whole = walk->view->is_relative ? walk->sums.shown : walk->sums.all;
	return false;
}

/* One profile has a single copy of each text, but two must be compared by contents. */
static uint64_t key_of_text(struct ksym_walk *walk, const char *text)
{
	if (!text || !walk->view->base)
		return (uintptr_t)text;

	const struct ksym_memo_entry *entry = ksym_memo_of_text(&walk->names, text);

	walk->failed |= !entry;
	return entry ? ksym_memo_handle(&walk->names, entry) + 1 : 0;
}

/* What tells a function from the others in its module; never 0. */
static uint64_t key_of_function(struct ksym_walk *walk, uint32_t position)
{
	const struct ksym_function *function = &walk->view->profile->functions.items[position];

	return 1 + (walk->view->base ?
			    2 * key_of_text(walk, function->name) + function->is_inlined :
			    position);
}

uint32_t ksym_walk_add_row(struct ksym_walk *walk, const struct ksym_row *row)
{
	const unsigned int keys = walk->view->keys;
	const struct ksym_site_frame *frame = &row->frame;
	const char *module = ksym_function_module(row->profile, frame->function);
	const bool by_line = keys & KSYM_KEY_SRCLINE && frame->file;
	const bool by_function = keys & KSYM_KEY_SYMBOL || (keys & KSYM_KEY_SRCLINE && !by_line);
	struct ksym_memo_entry *entry = ksym_memo_of(
		&walk->row_numbers, by_function ? key_of_function(walk, frame->function) : 0,
		by_line ? key_of_text(walk, frame->file) : 0,
		keys & (KSYM_KEY_MODULE | KSYM_KEY_SYMBOL) ? key_of_text(walk, module) : 0,
		keys & KSYM_KEY_COMM ? key_of_text(walk, row->profile->comms.items[row->comm]) : 0,
		ksym_pair(by_line ? frame->line : 0, row->pid), ksym_pair(row->tid, row->cpu));
	struct ksym_row added = *row;

	added.self = added.total = (struct ksym_weight){ 0 };
	walk->failed |= !entry || (!entry->value && (!ksym_push(&walk->last_visitors, NULL) ||
						     !ksym_memo_push(entry, &walk->rows, added)));
	return walk->failed ? KSYM_UNKNOWN : entry->value - 1;
}

uint32_t ksym_walk_visit(struct ksym_walk *walk, size_t depth)
{
	const uint32_t frame = walk->frames.items[depth];
	struct ksym_recent_row *recent = &walk->recent_rows[frame];

	if (!admits_frame(walk, frame))
		return KSYM_UNKNOWN;
	if (recent->task_changes != walk->task_changes) {
		walk->task.frame = walk->view->profile->frames.items[frame];
		*recent = (struct ksym_recent_row){ walk->task_changes,
						    ksym_walk_add_row(walk, &walk->task) };
	}
	if (walk->failed || walk->last_visitors.items[recent->row] == walk->tally)
		return KSYM_UNKNOWN;
	walk->last_visitors.items[recent->row] = walk->tally;
	return recent->row;
}
