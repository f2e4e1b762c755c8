/* Counting the repeats of reports, and putting them in order. */
#include "triage/private.h"

/* By default, the kernel reports a lasting lockup again within so many microseconds. */
#define LOCKUP_PERIOD 30000000
#define RCU_STALL_PERIOD 190000000

struct ksym_triage {
	struct ksym_triage_options options;
	struct ksym_report_reader reader;
	struct ksym_reports entries;
	struct ksym_index index; /* by hash_report(), and lockups by hash_task() too */
};

/* A lockup's innermost frames are only where the interrupt happened to find its loop. */
static size_t first_telling_frame(const struct ksym_report *report)
{
	return ksym_is_lockup(report->kind) ? report->culprit : 0;
}

/* Equal for all reports that are_repeats() accepts. */
static uint64_t hash_report(const struct ksym_report *report)
{
	uint64_t hash =
		ksym_hash_string(report->signature) ^ ksym_hash_string(report->source ?: "");

	for (size_t i = first_telling_frame(report); i < report->frames.count; i++) {
		const struct ksym_report_frame *frame = &report->frames.items[i];
		const uint64_t offset = i > report->culprit ? frame->offset : 0;

		hash = ksym_hash_word(hash, frame->function ?
						    ksym_hash_string(frame->function) + offset :
						    frame->address.value);
	}
	return hash;
}

static bool are_repeats(const struct ksym_report *a, const struct ksym_report *b)
{
	const size_t a_start = first_telling_frame(a), b_start = first_telling_frame(b);
	const size_t count = a->frames.count - a_start;

	if (strcmp(a->signature, b->signature) != 0 || count != b->frames.count - b_start ||
	    strcmp(a->source ?: "", b->source ?: "") != 0)
		return false;

	/* The signature has compared the function that loops, if that has a name. */
	const bool may_be_anywhere =
		ksym_is_lockup(a->kind) && count && a->frames.items[a_start].function;

	for (size_t i = may_be_anywhere; i < count; i++)
		if (!ksym_is_same_place(&a->frames.items[a_start + i],
					&b->frames.items[b_start + i]))
			return false;
	return true;
}

/* Pid 0 does not count: an idle task only lends its CPU to interrupts, of any cause. */
static bool is_lockup_of_task(const struct ksym_report *report)
{
	return ksym_is_lockup(report->kind) && report->pid.value && report->first.time &&
	       report->frames.count;
}

static uint64_t hash_task(const struct ksym_report *report)
{
	return ksym_hash_word(ksym_hash_word(report->kind, report->first.boot), report->pid.value);
}

/* Whether the task is still stuck, though perhaps in another function that its loop calls. */
static bool is_same_lockup(const struct ksym_report *entry, const struct ksym_report *report)
{
	const uint64_t period = report->kind == KSYM_RCU_STALL ? RCU_STALL_PERIOD : LOCKUP_PERIOD;

	return entry->kind == report->kind && entry->first.boot == report->first.boot &&
	       entry->last.boot == report->first.boot && entry->pid.value == report->pid.value &&
	       entry->cpu.value == report->cpu.value &&
	       report->first.time <= entry->last.time + period;
}

/* Reports of several CPUs may end in another order than they began in. The earlier is kept. */
static bool merge(struct ksym_report **entry, struct ksym_report *repeat)
{
	const bool is_earlier = repeat->first.place < (*entry)->first.place;
	KSYM_CLEANUP(ksym_report_freep) struct ksym_report *other = is_earlier ? *entry : repeat;
	struct ksym_report *kept = *entry = is_earlier ? repeat : *entry;

	kept->count += other->count;
	kept->is_first_of_boot |= other->is_first_of_boot;
	if (other->last.place > kept->last.place)
		kept->last = other->last;
	if (other->panic && !kept->panic)
		kept->panic = ksym_report_keep(kept, ksym_bytes_of(other->panic));
	return !kept->out_of_memory;
}

static struct ksym_report **
find_entry(struct ksym_triage *triage, uint64_t hash, const struct ksym_report *report,
	   bool (*is_same)(const struct ksym_report *, const struct ksym_report *))
{
	struct ksym_probe probe = ksym_index_probe(&triage->index, hash);

	for (size_t i; ksym_probe_next(&probe, &i);)
		if (is_same(triage->entries.items[i], report))
			return &triage->entries.items[i];
	return NULL;
}

static bool add_report(void *context, struct ksym_report *report)
{
	struct ksym_triage *triage = context;
	const uint64_t hash = hash_report(report);
	const size_t position = triage->entries.count;
	struct ksym_report **entry = find_entry(triage, hash, report, are_repeats);

	if (!entry && is_lockup_of_task(report))
		entry = find_entry(triage, hash_task(report), report, is_same_lockup);
	if (entry)
		return merge(entry, report);
	if (!ksym_push(&triage->entries, report)) {
		ksym_report_free(report);
		return false;
	}

	/* Nothing shows that a report which lost its stack is like another. */
	return triage->options.keeps_repeats || (report->is_mixed && !report->frames.count) ||
	       (ksym_index_add(&triage->index, hash, position) &&
		(!is_lockup_of_task(report) ||
		 ksym_index_add(&triage->index, hash_task(report), position)));
}

static void add_line(void *context, const struct ksym_log_line *line)
{
	struct ksym_triage *triage = context;

	ksym_report_reader_add(&triage->reader, line);
}

int ksym_triage_open(const struct ksym_options *sources, const struct ksym_triage_options *options,
		     struct ksym_triage **out, struct ksym_error *err)
{
	KSYM_FREED struct ksym_triage *triage = calloc(1, sizeof(*triage));
	char message[sizeof(err->message)];

	if (!triage)
		return ksym_fail_memory(err);
	triage->options = *options;
	triage->reader =
		(struct ksym_report_reader){ ksym_decoder_open(sources, options->decoder_flags,
							       options->each_line, options->context,
							       message, sizeof(message)),
					     add_report, .context = triage };
	if (!triage->reader.decoder)
		return ksym_fail(err, KSYM_EIO, "%s", message);
	ksym_decoder_divert(triage->reader.decoder, add_line, triage);
	*out = KSYM_TAKE(triage);
	return 0;
}

struct ksym_decoder *ksym_triage_decoder(const struct ksym_triage *triage)
{
	return triage->reader.decoder;
}

struct ksym_seen_stacks ksym_triage_seen_stacks(const struct ksym_triage *triage)
{
	return triage->reader.stacks;
}

/* Whatever began it, what killed a task or the machine comes first. */
static enum ksym_report_kind rank(const struct ksym_report *report)
{
	if (report->is_oops || report->kind <= KSYM_OOPS)
		return KSYM_OOPS;
	return report->panic ? KSYM_PANIC : report->kind;
}

static int by_line(const void *left, const void *right)
{
	const struct ksym_report *const *a = left, *const *b = right;

	return KSYM_ORDER((*a)->first.place, (*b)->first.place);
}

static int by_rank(const void *left, const void *right)
{
	const struct ksym_report *const *a = left, *const *b = right;

	return KSYM_ORDER(rank(*a), rank(*b)) ?: by_line(left, right);
}

const struct ksym_reports *ksym_triage_finish(struct ksym_triage *triage)
{
	ksym_report_reader_end(&triage->reader);
	ksym_each(entry, &triage->entries)
		triage->reader.out_of_memory |= !ksym_report_explain_fault(*entry);
	ksym_sort(&triage->entries, triage->options.keeps_repeats ? by_line : by_rank);
	return triage->reader.out_of_memory ? NULL : &triage->entries;
}

bool ksym_triage_is_reversed(const struct ksym_triage *triage)
{
	return ksym_order_is_reversed(&triage->reader.order);
}

void ksym_triage_free(struct ksym_triage *triage)
{
	if (!triage)
		return;
	ksym_report_reader_end(&triage->reader);
	ksym_each(entry, &triage->entries)
		ksym_report_free(*entry);
	ksym_decoder_close(triage->reader.decoder);
	free(triage->entries.items);
	free(triage->index.slots);
	free(triage);
}
