/* What follows from the lines of a report, once they are all read. */
#include "triage/draft.h"

/* Bits of the error code of a page fault on x86. */
#define X86_WRITE 0x2
#define X86_FETCH 0x10

/* For a log that starts at "Oops:". CR2 among the registers will not do: it may be a later one. */
static void recover_page_fault(const struct draft *draft)
{
	struct ksym_report *report = draft->report;

	if (!draft->closing_address.is_known || draft->mix.has_foreign_lines ||
	    strcmp(report->subject, "Oops") != 0)
		return;
	report->kind = KSYM_PAGE_FAULT;
	report->subject = KSYM_PAGE_FAULT_SUBJECT;
	report->fault.address = draft->closing_address;
}

/* Not every kernel says in words what its numbers show. */
static void complete_fault(struct ksym_report *report)
{
	struct ksym_reported_access *fault = &report->fault;
	const struct ksym_report_frame *pc = ksym_report_pc(report);
	const bool is_paging = report->kind <= KSYM_PAGE_FAULT;
	const struct ksym_stated address =
		fault->shadowed.is_known ? fault->shadowed : fault->address;

	if (is_paging && !fault->access && fault->error_code.is_known &&
	    ksym_arch_info(report->arch)->isa == KSYM_ISA_X86)
		fault->access = fault->error_code.value & X86_FETCH ? KSYM_ACCESS_EXECUTE :
				fault->error_code.value & X86_WRITE ? KSYM_ACCESS_WRITE :
								      KSYM_ACCESS_READ;
	if (is_paging && pc && agree(pc->address, fault->address))
		fault->access = KSYM_ACCESS_EXECUTE;
	if (pc && fault->access == KSYM_ACCESS_EXECUTE)
		learn(&fault->address, pc->address);
	if ((is_paging || fault->shadowed.is_known) && report->kind <= KSYM_GENERAL_PROTECTION &&
	    address.is_known && address.value < KSYM_SMALLEST_PAGE) {
		report->kind = KSYM_NULL_DEREFERENCE;
		report->subject = KSYM_NULL_SUBJECT;
	}
}

/* After a call through a bad pointer, only the link register may show the caller. */
static void add_caller_of_bad_pc(struct ksym_report *report)
{
	struct ksym_stack *frames = &report->frames;

	if (!report->has_pc || report->fault.access != KSYM_ACCESS_EXECUTE ||
	    !report->link.function ||
	    (frames->count > 1 && ksym_is_same_place(&frames->items[1], &report->link)))
		return;
	if (report->link.kernel)
		ksym_kernel_hold(report->link.kernel);
	ksym_stack_insert(report, frames, 1, report->link);
}

/* Where the header's frame is in the stack, which gets it if need be; SIZE_MAX if there is none. */
static size_t place_site(struct draft *draft)
{
	struct ksym_report *report = draft->report;
	const struct ksym_report_frame *found =
		ksym_first(frame, &report->frames, is_in_site(draft, frame));

	if (has_site(draft) && !found && !report->has_pc) {
		const size_t position = ksym_stack_skip_helpers(&report->frames, 0);

		ksym_stack_insert(report, &report->frames, position, draft->site);
		return position;
	}
	ksym_close(draft->site.kernel);
	if (found)
		return (size_t)(found - report->frames.items);

	/* BUG() names only a line, which is the PC's. */
	return report->has_pc && report->source ? 0 : SIZE_MAX;
}

struct ksym_report *ksym_draft_finish(struct draft *draft)
{
	struct ksym_report *report = draft->report;

	ksym_mix_keep_what_is_sure(draft);
	recover_page_fault(draft);
	if (draft->address_has_32_bits && report->arch.word_size == 8)
		report->fault.address = (struct ksym_stated){ 0 };
	complete_fault(report);
	add_caller_of_bad_pc(report);
	report->site = place_site(draft);
	if (!report->frames.count && !report->message && report->kind != KSYM_PANIC &&
	    strcmp(draft->headline, report->subject) != 0)
		report->message = draft->headline;

	*draft = (struct draft){ draft->caller, .message = draft->message };
	return report;
}
