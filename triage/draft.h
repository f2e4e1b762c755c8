/* A report that is being read. */
#pragma once

#include "triage/private.h"

/* How a report stands to the one before it, in a log without caller ids. */
struct mix {
	bool overlaps; /* that one had not ended */
	bool follows_oops;
	bool has_foreign_lines;
	unsigned int ends; /* "end trace" lines so far */

	/* Two CPUs may each print a fault before either prints its oops. */
	bool has_rival, fits_no_oops;
	unsigned int oopses_due;
	bool is_due_oops; /* its fault is a report already */

	/* The one in the middle of which this report's fault came, until it has its own. */
	enum {
		NO_OTHER_OOPS,
		OTHER_OOPS_INTERRUPTED,
		OTHER_OOPS_GOES_ON,
		OTHER_OOPS_ENDED,
	} other_oops;

	struct header_facts {
		const char *comm, *message;
		struct ksym_stated pid, cpu;
		struct ksym_reported_access fault;
	} sure;
};

/* The latest report of one CPU or task, or of the whole log if that shows no caller ids. */
struct draft {
	uint64_t caller;
	struct ksym_report *report; /* NULL if there is none */
	struct ksym_occurrence latest; /* of the lines that were a part of it */
	unsigned int lines_since, line_count;
	bool was_set_aside; /* so that another task's frames may still be coming */
	struct mix mix;
	struct ksym_report *overlapped; /* it waits to learn whether the two were mixed */

	/* A WARN()'s own message stands between "cut here" and its header, or follows that. */
	enum {
		ANY_LINE,
		MESSAGE_OF_NEXT_WARNING,
		MESSAGE_OF_THIS_WARNING
	} next_line;
	char *message;

	/* What the report has had so far. */
	enum line_type header; /* the last */
	size_t header_place;
	struct ksym_report_frame site; /* the frame in a header */
	bool has_task, has_trace, is_over;
	bool is_foreign; /* the lines are now those of another task */
	bool takes_state; /* registers and code are now those at the PC */
	bool in_modules;
	unsigned int locks;
	struct ksym_stated allocation_age;
	const char *headline; /* the first header, for a report that shows no frames */
	struct ksym_stack *stack; /* where frames now go, or NULL */
	bool address_has_32_bits;
	struct ksym_stated closing_address; /* that x86 repeats at the end of a page fault */
};

/* These name a CPU, and the stacks of other CPUs and tasks may come before its own. */
static inline bool ksym_report_is_stall(const struct ksym_report *report)
{
	return report->kind == KSYM_RCU_STALL || report->kind == KSYM_HARD_LOCKUP;
}

static inline bool differ(struct ksym_stated a, struct ksym_stated b)
{
	return a.is_known && b.is_known && a.value != b.value;
}

static inline bool agree(struct ksym_stated a, struct ksym_stated b)
{
	return a.is_known && b.is_known && a.value == b.value;
}

static inline void learn(struct ksym_stated *known, struct ksym_stated stated)
{
	if (!known->is_known)
		*known = stated;
}

static inline bool has_site(const struct draft *draft)
{
	return draft->site.function;
}

static inline bool is_in_site(const struct draft *draft, const struct ksym_report_frame *frame)
{
	return has_site(draft) && frame->function && !strcmp(draft->site.function, frame->function);
}

/* Whether a line that names a task or a CPU is about another than the report is. */
bool ksym_is_other_task(const struct ksym_report *report, const struct message *message);

/* `draft` has a report, and the message is one of its headers, or any other line. */
void ksym_draft_add_header(struct draft *draft, const struct message *message);

/* For the frame that mail has wrapped off a header. */
void ksym_draft_add_site(struct draft *draft, const struct message *message);

/* False if the line is no part of a report. */
bool ksym_draft_add_line(struct draft *draft, const struct message *message);

/* mixed.c: the start of a report that comes soon after `last`, or that a header then begins. */
struct mix ksym_mix_after(const struct draft *last);
struct mix ksym_mix_at_header(struct draft *last, const struct message *message, bool is_at_once);

/* What the report has now is from its own headers. */
void ksym_mix_note_header(struct draft *draft);

/* Until a fault has its own oops, any task, PC or stack is that of the one it interrupted. */
bool ksym_mix_is_of_other_oops(struct draft *draft, const struct message *message);

/* Looks at any other line, before the draft gets it. */
void ksym_mix_add_line(struct draft *draft, const struct message *message);
void ksym_mix_keep_what_is_sure(struct draft *draft);

/* Gives the caller the report, which still lacks its title. */
struct ksym_report *ksym_draft_finish(struct draft *draft);
