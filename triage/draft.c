/* What each line adds to the report that it belongs to. */
#include "triage/draft.h"

static void learn_text(struct ksym_report *report, const char **known, struct ksym_bytes stated)
{
	if (!*known)
		*known = ksym_report_keep(report, stated);
}

static void learn_fields(struct ksym_report *report, const struct message *message)
{
	struct ksym_reported_access *fault = &report->fault;

	learn(&report->pid, message->pid);
	learn(&report->cpu, message->cpu);
	learn_text(report, &report->comm, message->comm);
	learn_text(report, &report->source, message->source);
	learn(&fault->address, message->address);
	learn(&fault->error_code, message->error_code);
	fault->access = fault->access ?: message->access;
	fault->size = fault->size ?: message->size.value;
	fault->is_unmapped |= message->wording->is_unmapped;
	fault->is_only_page |= message->wording->is_only_page;
}

static void set_subject(struct ksym_report *report, const struct message *message)
{
	const char *subject = message->wording->subject;
	struct ksym_bytes what = message->what;

	/* "stack-protector: Kernel stack is corrupted in: f+0x1a/0x90" */
	if (message->frames && message->wording->kind == KSYM_PANIC) {
		const struct ksym_bytes place = ksym_find_text(what, " in: ");

		what.size -= place.data ? place.size + strlen(" in: ") : 0;
	}
	report->kind = message->wording->kind;
	report->subject = !what.size ?
				  subject :
				  ksym_report_take(report, ksym_format("%s: %.*s", subject,
								       (int)what.size, what.data));
}

static void learn_site(struct draft *draft, const struct message *message,
		       const struct ksym_log_frame *printed)
{
	if (!has_site(draft) && printed && printed->name.size)
		draft->site = ksym_report_decode(draft->report, message, printed);
}

void ksym_draft_add_site(struct draft *draft, const struct message *message)
{
	learn_site(draft, message, message->frames);
}

void ksym_draft_add_header(struct draft *draft, const struct message *message)
{
	struct ksym_report *report = draft->report;
	const struct wording *wording = message->wording;

	/* The first header says most, unless it is that of a plain WARN(). */
	if (!report->subject || wording->type == LINE_CAUSE)
		set_subject(report, message);
	learn_text(report, &draft->headline, message->text);
	if (wording->is_quoted)
		learn_text(report, &report->message, message->text);
	learn_fields(report, message);
	draft->address_has_32_bits |= message->address_has_32_bits;
	learn_site(draft, message, message->frames);
	if (!report->taints)
		ksym_taints_read(report, message->text);
	report->is_oops |= wording->type == LINE_OOPS || wording->type == LINE_BUG;
	draft->header = wording->type;
	draft->header_place = message->line->place;
	draft->is_foreign = report->kind == KSYM_RCU_STALL;
	draft->takes_state = true;
	draft->stack = wording->has_stack_next ? &report->frames : NULL;
}

bool ksym_is_other_task(const struct ksym_report *report, const struct message *message)
{
	const bool has_other_name = !report->pid.is_known && report->comm && message->comm.size &&
				    !ksym_bytes_equal(message->comm, ksym_bytes_of(report->comm));

	/* A task may move as it reports. But all idle tasks have pid 0, and KCSAN names two CPUs.
	 */
	const bool stays_on_cpu = ksym_report_is_stall(report) || report->kind == KSYM_KCSAN ||
				  (report->pid.is_known && !report->pid.value);

	return has_other_name || differ(report->pid, message->pid) ||
	       (stays_on_cpu && differ(report->cpu, message->cpu));
}

/* The line says whose state follows. */
static void change_task(struct draft *draft, const struct message *message)
{
	struct ksym_report *report = draft->report;
	const bool is_other = ksym_is_other_task(report, message);

	draft->stack = NULL;
	if (ksym_report_is_stall(report) && !draft->has_trace) {
		draft->is_foreign =
			is_other || (draft->is_foreign && !agree(report->cpu, message->cpu) &&
				     !agree(report->pid, message->pid));
	} else if (is_other || (draft->has_task && draft->has_trace)) {
		/* Without caller ids, nothing tells whose the next lines are. */
		report->is_mixed |= !draft->caller && draft->has_task && !draft->has_trace;
		draft->is_over = true;
	}
	if (!draft->is_over && !draft->is_foreign) {
		learn_fields(report, message);
		draft->has_task |= message->wording->type == LINE_TASK;
	}
}

static void set_pc(struct draft *draft, struct ksym_report_frame pc)
{
	struct ksym_report *report = draft->report;

	ksym_stack_clear(&report->frames);
	ksym_stack_insert(report, &report->frames, 0, pc);
	report->has_pc = report->frames.count;
	draft->takes_state = true;
}

/* In a trace, a PC is where an interrupt or a trap came. That may be what the report is about. */
static void add_traced_frame(struct draft *draft, struct ksym_report_frame frame)
{
	struct ksym_report *report = draft->report;
	struct ksym_stack *stack = draft->stack;
	const struct ksym_report_frame *last =
		stack->count ? &stack->items[stack->count - 1] : NULL;
	const bool is_after_pc = stack == &report->frames && stack->count == 1 && report->has_pc;

	/* oops/ marks the PC after an interrupt's entry, but only if that has its offset. */
	if (frame.lacks_offset && last && last->function &&
	    ksym_arch_is_interrupt_entry(report->arch, ksym_bytes_of(last->function)))
		frame.flags = 0;

	const bool is_exact =
		!(frame.flags & KSYM_RETURN_ADDRESS) && (frame.offset || frame.lacks_offset);

	/* powerpc goes on into the program that made the call. */
	if (!frame.function && last && last->function &&
	    ksym_arch_is_user_address(report->arch, 0, frame.address.value)) {
		ksym_close(frame.kernel);
		draft->stack = NULL;
		return;
	}
	if (stack == &report->frames) {
		draft->has_trace = true;
		if (is_exact && !report->has_pc && stack->count &&
		    (ksym_report_is_stall(report) || is_in_site(draft, &frame))) {
			set_pc(draft, frame);
			return;
		}
	}

	/* Most architectures show a PC twice: among the registers, and in the trace. */
	if (last && (is_after_pc || !(last->flags & KSYM_RETURN_ADDRESS)) &&
	    ksym_is_same_place(last, &frame))
		ksym_close(frame.kernel);
	else
		ksym_stack_insert(report, stack, stack->count, frame);
}

static void add_pc(struct draft *draft, const struct message *message,
		   const struct ksym_log_frame *printed)
{
	struct ksym_report *report = draft->report;

	if (draft->stack) {
		draft->takes_state = false;
		add_traced_frame(draft, ksym_report_decode(report, message, printed));
	} else if (!report->has_pc && !draft->has_trace) {
		const struct ksym_report_frame pc = ksym_report_decode(report, message, printed);

		/* Two warnings at once mix their lines. */
		draft->is_over = report->kind == KSYM_WARN && has_site(draft) && pc.function &&
				 !is_in_site(draft, &pc);
		report->is_mixed |= draft->is_over;
		if (draft->is_over)
			ksym_close(pc.kernel);
		else
			set_pc(draft, pc);
	} else if (report->has_pc && !draft->has_trace && !printed->name.size) {
		learn(&report->frames.items->address,
		      (struct ksym_stated){ true, printed->address });
	}
}

/* x86 cannot unwind from a bad PC. The first word past the trap's frames may be the call's. */
static void add_unreliable_frame(struct ksym_report *report, const struct message *message,
				 const struct ksym_log_frame *printed)
{
	struct ksym_bytes name = printed->name;

	if (report->frames.count != 1 ||
	    (report->fault.access != KSYM_ACCESS_EXECUTE && report->frames.items->function))
		return;
	if (ksym_skip(&name, "asm_exc_")) {
		ksym_close(report->pushed.kernel);
		report->pushed = (struct ksym_report_frame){ 0 };
	} else if (!report->pushed.function && !report->pushed.is_raw) {
		report->pushed = ksym_report_decode(report, message, printed);
	}
}

static void add_frame(struct draft *draft, const struct message *message,
		      const struct ksym_log_frame *printed)
{
	struct ksym_report *report = draft->report;
	const bool may_start_trace =
		!draft->has_trace && (draft->has_task || report->has_pc ||
				      (has_site(draft) && report->kind != KSYM_KCSAN));

	switch (printed->role) {
	case KSYM_PC:
		add_pc(draft, message, printed);
		break;
	case KSYM_LINK_REGISTER:
		if (draft->takes_state && !report->link.function && !report->link.is_raw)
			report->link = ksym_report_decode(report, message, printed);
		break;
	case KSYM_WARNING_SITE:
		if (!draft->has_task)
			learn_site(draft, message, printed);
		break;
	case KSYM_UNRELIABLE:
		add_unreliable_frame(report, message, printed);
		break;
	case KSYM_IN_TRACE:
		/* Older kernels for arm print no heading, and people drop it when they quote. */
		if (!draft->stack && !draft->has_trace && draft->was_set_aside)
			draft->is_over = report->is_mixed = true;
		else if (!draft->stack && may_start_trace)
			draft->stack = &report->frames;
		if (draft->stack)
			add_traced_frame(draft, ksym_report_decode(report, message, printed));
		break;
	default:
		break;
	}
}

static void add_shadow(struct ksym_report *report, const struct message *message)
{
	learn(&report->fault.shadowed, message->address);
	learn_text(report, &report->message, message->text);
}

/* KASAN breaks its sentence before "32-byte region [start, end)". */
static void end_remark(struct ksym_report *report, struct ksym_bytes text)
{
	if (!report->message || !ksym_ends_with(report->message, " of"))
		return;
	ksym_cut_at_last(&text, '[');
	report->message = ksym_report_take(report, ksym_format("%s the %.*s.", report->message,
							       (int)text.size - 1, text.data));
}

/* lockdep names the lock that it was asked for, and then one that was held. */
static void add_lock(struct draft *draft, struct ksym_bytes name)
{
	struct ksym_report *report = draft->report;

	if (report->kind != KSYM_LOCKDEP || draft->locks == 2 || (report->message && !draft->locks))
		return;
	report->message =
		ksym_report_take(report, ksym_format("%s %s %.*s", report->message ?: "It",
						     draft->locks++ ? "while it holds" : "takes",
						     (int)name.size, name.data));
}

/* The first CPU or task that a stall lists; with none, the CPU where RCU's own thread starves. */
static void learn_stalled(struct ksym_report *report, const struct message *message)
{
	if (report->kind == KSYM_RCU_STALL && !report->cpu.is_known && !report->pid.is_known)
		learn_fields(report, message);
}

/* The lines that count, whoever's state is being shown. False for any other. */
static bool add_heading(struct draft *draft, const struct message *message)
{
	struct ksym_report *report = draft->report;

	switch (message->wording->type) {
	case LINE_TASK:
	case LINE_CPU:
		change_task(draft, message);
		return true;
	case LINE_STALLED:
		learn_stalled(report, message);
		return true;
	case LINE_BYSTANDER:
		if (report->kind == KSYM_RCU_STALL || report->kind == KSYM_HUNG_TASK) {
			report->message = ksym_report_keep(report, message->text);
			draft->is_foreign = true;
			learn_stalled(report, message);
		}
		return true;
	case LINE_END:
	case LINE_END_TRACE:
		draft->is_over = true;
		return true;
	default:
		return false;
	}
}

/* SLUB shows the last free of the slot, even if that came before the allocation. */
static bool is_of_earlier_object(const struct draft *draft, const struct message *freed)
{
	return draft->allocation_age.is_known && freed->age.value > draft->allocation_age.value;
}

static void add_part(struct draft *draft, const struct message *message)
{
	struct ksym_report *report = draft->report;
	struct ksym_bytes list;

	switch (message->wording->type) {
	case LINE_REMARK:
		learn_text(report, &report->message, message->text);
		/* fall through */
	case LINE_FACT:
		if (!draft->has_trace && !draft->mix.has_rival)
			learn_fields(report, message);
		break;
	case LINE_REMARK_END:
		end_remark(report, message->text);
		break;
	case LINE_LOCK:
		add_lock(draft, message->what);
		break;
	case LINE_SHADOW:
		add_shadow(report, message);
		break;
	case LINE_CLOSING_ADDRESS:
		if (report->lists_modules)
			learn(&draft->closing_address, message->address);
		break;
	case LINE_RAW_PC:
		if (!message->frames && !draft->has_trace)
			add_pc(draft, message,
			       &(struct ksym_log_frame){ .address = message->address.value,
							 .role = KSYM_PC,
							 .is_bare = true });
		break;
	case LINE_TRACE:
		if (!draft->has_trace)
			learn_fields(report, message);
		draft->stack = draft->has_trace ? NULL : &report->frames;
		break;
	case LINE_ALLOCATED:
		draft->stack = report->allocated.count ? NULL : &report->allocated;
		learn(&draft->allocation_age, message->age);
		break;
	case LINE_FREED:
		draft->stack = report->freed.count || is_of_earlier_object(draft, message) ?
				       NULL :
				       &report->freed;
		break;
	case LINE_MODULES:
		list = ksym_find_text(message->text, ":");
		draft->in_modules =
			!report->lists_modules && ksym_modules_read(report, ksym_text_trim(list));
		report->lists_modules = true;
		draft->stack = NULL;
		break;
	case LINE_USER_STATE:
		draft->takes_state = false;
		/* fall through */
	case LINE_TRACE_END:
		draft->stack = NULL;
		break;
	default:
		break;
	}
}

/* Registers and code. Those of an interrupted program or of an outer context are left out. */
static bool add_state(struct draft *draft, const struct message *message)
{
	struct ksym_report *report = draft->report;
	const struct ksym_code_line *code = message->line->code;
	const bool is_after_pc = report->has_pc && report->frames.count == 1;

	if (code && code->mark && report->has_pc && !report->code.count &&
	    (code->word_size > 1 || (draft->takes_state && is_after_pc)))
		report->code = *code;
	return code || (draft->takes_state && (!draft->has_trace || is_after_pc) &&
			ksym_registers_read(report, message));
}

/* Such as "Uninit was stored to memory at:"; but no driver's "eth0: ...:", and no source text. */
static bool is_other_heading(struct ksym_bytes text)
{
	return ksym_cut(&text, ":") && !ksym_find_text(text, ": ").data &&
	       !ksym_find_text(text, KSYM_EXCERPT_RULE).data;
}

bool ksym_draft_add_line(struct draft *draft, const struct message *message)
{
	const struct ksym_log_line *line = message->line;
	struct ksym_report *report = draft->report;

	if (line->boot->arch.machine)
		report->arch = line->boot->arch;
	if (draft->in_modules && !message->wording && ksym_modules_read(report, message->text))
		return true;
	draft->in_modules = false;

	const bool is_heading = message->wording && add_heading(draft, message);

	if (draft->is_over || draft->is_foreign)
		return message->wording || message->frames;
	if (!report->taints)
		ksym_taints_read(report, message->text);
	if (is_heading)
		return true;
	if (message->wording)
		add_part(draft, message);
	else if (!message->frame_count && is_other_heading(message->text))
		draft->stack = NULL;
	for (size_t i = 0; i < message->frame_count && !draft->is_over; i++)
		add_frame(draft, message, &message->frames[i]);
	return (!draft->is_over && add_state(draft, message)) || message->wording ||
	       message->frames;
}
