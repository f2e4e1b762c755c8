/* The distinct reports of a log. */
#pragma once

#include "triage/report.h"

struct ksym_triage;

KSYM_NAMED_VECTOR(ksym_reports, struct ksym_report *);

struct ksym_triage_options {
	unsigned int decoder_flags;
	bool keeps_repeats; /* each report is then an entry, in the order of the log */

	/* Gets each line, with its `error` and `warning` but with no frames. */
	ksym_line_fn *each_line;
	void *context;
};

int ksym_triage_open(const struct ksym_options *sources, const struct ksym_triage_options *options,
		     struct ksym_triage **out, struct ksym_error *err);
void ksym_triage_free(struct ksym_triage *triage);
KSYM_DEFINE_FREEP(ksym_triage);

/* Feed the log to this decoder, and finish it. */
struct ksym_decoder *ksym_triage_decoder(const struct ksym_triage *triage);

/* Where the log first heads a stack, which may explain a lack of entries. A `place` of 0 is none.
 */
struct ksym_seen_stacks {
	struct ksym_occurrence first, after_unknown_prefix;
};

struct ksym_seen_stacks ksym_triage_seen_stacks(const struct ksym_triage *triage);

/* Once the decoder has finished, this gives the entries, the most serious first; NULL if memory ran
 * out. */
const struct ksym_reports *ksym_triage_finish(struct ksym_triage *triage);

/* Whether the log has its newest line first. The entries then mean nothing. */
bool ksym_triage_is_reversed(const struct ksym_triage *triage);
