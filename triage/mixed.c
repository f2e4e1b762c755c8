/*
 * Reports that were printed at once, in a log without caller ids.
 *
 * A report that begins before the last has ended proves nothing, since people cut logs short. But
 * if its lines then come twice or out of order, some are the other's, and nothing tells which.
 */
#include "triage/draft.h"

static bool awaits_oops(const struct draft *draft)
{
	return draft->header == LINE_FAULT || draft->header == LINE_BUG;
}

/* The kernel closes these with "end trace". */
static bool is_oops_or_warning(const struct draft *draft)
{
	return awaits_oops(draft) || draft->header == LINE_OOPS || draft->header == LINE_WARNING;
}

/* Others may show a stack before they name their task, or name none. */
static bool names_task_first(const struct draft *draft)
{
	return is_oops_or_warning(draft) || draft->header == LINE_CAUSE ||
	       draft->report->kind == KSYM_KASAN || draft->report->kind == KSYM_UBSAN;
}

static bool is_unfinished(const struct draft *draft)
{
	if (is_oops_or_warning(draft))
		return draft->mix.ends < (draft->mix.has_foreign_lines ? 2U : 1U);
	if (draft->has_trace)
		return draft->stack && !draft->is_over;
	return draft->has_task || names_task_first(draft);
}

struct mix ksym_mix_after(const struct draft *last)
{
	const struct mix earlier = last->report->is_mixed ? last->mix : (struct mix){ 0 };

	return (struct mix){ .follows_oops = last->report->is_oops || earlier.follows_oops,
			     .overlaps = is_unfinished(last),
			     .oopses_due = earlier.oopses_due + awaits_oops(last) };
}

/* Whether the header shows that the lines since that of `last` were not all its own. */
static bool comes_late(const struct draft *last, const struct message *message)
{
	if (last->header == LINE_CAUSE)
		return last->mix.overlaps && !last->has_task &&
		       (last->has_trace || last->report->has_pc);
	if (message->wording->type != LINE_OOPS)
		return false;
	if (last->mix.overlaps)
		return awaits_oops(last) || (last->mix.oopses_due && is_unfinished(last));
	return last->mix.follows_oops && awaits_oops(last) && !last->has_task;
}

static bool is_other_fault(const struct draft *last, const struct message *message)
{
	const char *source = last->report->source;

	return last->header != message->wording->type ||
	       differ(last->report->fault.address, message->address) ||
	       (source && !ksym_bytes_equal(message->source, ksym_bytes_of(source)));
}

struct mix ksym_mix_at_header(struct draft *last, const struct message *message, bool is_at_once)
{
	const enum line_type type = message->wording->type;
	const bool is_second = is_at_once && awaits_oops(last) && !last->has_task &&
			       (type == LINE_FAULT || type == LINE_BUG);
	const bool is_other = is_second && is_other_fault(last, message);

	/* A header that stands alone before its copy is a title that someone gave the log. */
	const bool is_rival = is_other || (is_second && (last->line_count || last->latest.time));

	last->mix.has_foreign_lines |= comes_late(last, message);
	last->report->is_mixed |= is_rival || last->mix.has_foreign_lines;

	struct mix mix = ksym_mix_after(last);

	/* Oopses take turns, but most architectures print an address before they wait for theirs.
	 */
	if (last->report->is_oops && !last->is_over && type == LINE_FAULT &&
	    message->wording->kind <= KSYM_PAGE_FAULT)
		mix.other_oops = OTHER_OOPS_INTERRUPTED;
	mix.has_rival = is_rival;
	mix.fits_no_oops = is_other;
	mix.is_due_oops = type == LINE_OOPS && message->wording->kind == KSYM_OOPS &&
			  mix.oopses_due && last->report->is_mixed;
	mix.oopses_due -= mix.is_due_oops;
	return mix;
}

bool ksym_mix_is_of_other_oops(struct draft *draft, const struct message *message)
{
	const enum line_type type = message->wording ? message->wording->type : LINE_FACT;
	struct mix *mix = &draft->mix;

	if (!mix->other_oops || (message->wording && type == LINE_FACT))
		return false;
	if (type == LINE_END_TRACE)
		mix->other_oops = OTHER_OOPS_ENDED;
	else if (mix->other_oops != OTHER_OOPS_ENDED && (message->wording || message->frames))
		mix->other_oops = OTHER_OOPS_GOES_ON;
	draft->report->is_mixed |= mix->other_oops != OTHER_OOPS_INTERRUPTED;
	return true;
}

static bool is_foreign_pc(const struct draft *draft, const struct ksym_log_frame *pc)
{
	const struct ksym_report *report = draft->report;
	const struct ksym_report_frame *own = ksym_report_pc(report);

	/* x86 shows the PC before the other registers. */
	if (!own)
		return report->registers.count && ksym_arch_info(report->arch)->isa == KSYM_ISA_X86;
	return own->size && pc->size && !own->is_raw &&
	       (own->offset != pc->offset || own->size != pc->size);
}

/* x86 shows registers again after the end of an oops, when the next report may have begun. */
static bool has_foreign_state(const struct draft *draft)
{
	const struct ksym_report *report = draft->report;

	/* KASAN and UBSAN show none before their stacks. */
	if (draft->header == LINE_ALONE && names_task_first(draft))
		return !draft->has_trace && (report->has_pc || report->registers.count);
	return report->has_register_twice && ksym_arch_info(report->arch)->isa == KSYM_ISA_X86;
}

static bool is_out_of_order(const struct draft *draft, const struct message *message)
{
	const struct ksym_report *report = draft->report;
	const struct ksym_log_frame *frame = message->frames;
	const enum line_type type = message->wording ? message->wording->type : LINE_FACT;
	const bool is_before_trace = !draft->has_trace && !draft->stack;

	if (type == LINE_END_TRACE)
		return draft->mix.overlaps && draft->mix.ends;
	if (draft->mix.ends || report->panic || ksym_report_is_stall(report))
		return false;
	if (!draft->mix.overlaps && !draft->mix.follows_oops)
		return false;
	if (has_foreign_state(draft))
		return true;
	if (frame && frame->role == KSYM_PC)
		return is_before_trace && is_foreign_pc(draft, frame);
	if (!draft->mix.overlaps)
		return false;
	if (message->access && report->fault.access && is_before_trace)
		return message->access != report->fault.access &&
		       report->fault.access != KSYM_ACCESS_EXECUTE;
	if (type == LINE_TASK && !draft->has_task)
		return draft->has_trace && !draft->is_over && names_task_first(draft);
	if (type == LINE_TASK)
		return ksym_is_other_task(report, message) &&
		       (!draft->has_trace || is_oops_or_warning(draft));
	if (type == LINE_TRACE)
		return !draft->is_over && report->kind != KSYM_KCSAN &&
		       (draft->has_trace || draft->stack == &report->frames);
	return frame && frame->role == KSYM_IN_TRACE && is_before_trace && !report->has_pc &&
	       !draft->has_task && is_oops_or_warning(draft);
}

void ksym_mix_add_line(struct draft *draft, const struct message *message)
{
	draft->mix.has_foreign_lines |= is_out_of_order(draft, message);
	draft->mix.ends += message->wording && message->wording->type == LINE_END_TRACE;
	draft->report->is_mixed |= draft->mix.has_foreign_lines;
}

void ksym_mix_note_header(struct draft *draft)
{
	const struct ksym_report *report = draft->report;

	draft->mix.sure = (struct header_facts){ report->comm, report->message, report->pid,
						 report->cpu, report->fault };
}

void ksym_mix_keep_what_is_sure(struct draft *draft)
{
	struct ksym_report *report = draft->report;
	const struct header_facts *sure = &draft->mix.sure;

	report->is_oops |= report->is_mixed && awaits_oops(draft);
	if (!draft->mix.has_foreign_lines)
		return;
	report->comm = sure->comm;
	report->message = sure->message;
	report->pid = sure->pid;
	report->cpu = sure->cpu;
	report->fault = sure->fault;
	report->taints = NULL;
	report->has_pc = false;
	report->registers.count = 0;
	report->code = (struct ksym_code_line){ 0 };
	ksym_stack_clear(&report->frames);
	ksym_stack_clear(&report->allocated);
	ksym_stack_clear(&report->freed);
	ksym_close(report->link.kernel);
	ksym_close(report->pushed.kernel);
	report->link = report->pushed = (struct ksym_report_frame){ 0 };
}
