/* Counting the repeats of reports, and putting them in order. */
#include "triage/private.h"

struct ksym_triage {
	struct ksym_triage_options options;
	struct ksym_report_reader reader;
	struct ksym_reports entries;
	struct ksym_index index;
};

/* Equal for all reports that are_repeats() accepts. */
static uint64_t hash_report(const struct ksym_report *report)
{
	uint64_t hash =
		ksym_hash_string(report->signature) ^ ksym_hash_string(report->source ?: "");

	ksym_each(frame, &report->frames)
		hash = ksym_hash_word(hash, frame->function ? ksym_hash_string(frame->function) +
								      frame->offset :
							      frame->address.value);
	return hash;
}

static bool are_repeats(const struct ksym_report *a, const struct ksym_report *b)
{
	if (strcmp(a->signature, b->signature) != 0 || a->frames.count != b->frames.count ||
	    strcmp(a->source ?: "", b->source ?: "") != 0)
		return false;
	for (size_t i = 0; i < a->frames.count; i++)
		if (!ksym_is_same_place(&a->frames.items[i], &b->frames.items[i]))
			return false;
	return true;
}

/* Reports of several CPUs may end in another order than they began in. The earlier is kept. */
static bool merge(struct ksym_report **entry, struct ksym_report *repeat)
{
	const bool is_earlier = repeat->first.line < (*entry)->first.line;
	KSYM_CLEANUP(ksym_report_freep) struct ksym_report *other = is_earlier ? *entry : repeat;
	struct ksym_report *kept = *entry = is_earlier ? repeat : *entry;

	kept->count += other->count;
	kept->is_first_of_boot |= other->is_first_of_boot;
	if (other->last.line > kept->last.line)
		kept->last = other->last;
	if (other->panic && !kept->panic)
		kept->panic = ksym_report_keep(kept, ksym_bytes_of(other->panic));
	return !kept->out_of_memory;
}

static bool add_report(void *context, struct ksym_report *report)
{
	struct ksym_triage *triage = context;
	const uint64_t hash = hash_report(report);
	struct ksym_probe probe = ksym_index_probe(&triage->index, hash);

	for (size_t i; ksym_probe_next(&probe, &i);)
		if (are_repeats(triage->entries.items[i], report))
			return merge(&triage->entries.items[i], report);
	if (!ksym_push(&triage->entries, report)) {
		ksym_report_free(report);
		return false;
	}
	return triage->options.keeps_repeats ||
	       ksym_index_add(&triage->index, hash, triage->entries.count - 1);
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

	return KSYM_ORDER((*a)->first.line, (*b)->first.line);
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
