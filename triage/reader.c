/* Which lines of a log belong to which report. */
#include "triage/draft.h"

/* Twice what the kernel prints in one line. */
#define MESSAGE_SIZE 2048

/* A report has ended after so long a silence, in microseconds, or after so many other lines. */
#define LONGEST_PAUSE 30000000
#define MOST_OTHER_LINES 1000
#define AT_ONCE 100000

/* Far more than any report has. It bounds the memory of one. */
#define MOST_OWN_LINES 10000

/* In place of a caller, for a draft that waits until its task is named again. */
#define SET_ASIDE UINT64_MAX

static struct ksym_bytes squeeze_blanks(struct ksym_bytes text, uint8_t buffer[static MESSAGE_SIZE])
{
	size_t size = 0;

	for (size_t i = 0; i < text.size && size < MESSAGE_SIZE; i++)
		if (text.data[i] && !ksym_is_blank(text.data[i]))
			buffer[size++] = text.data[i];
		else if (size && buffer[size - 1] != ' ')
			buffer[size++] = ' ';
	return (struct ksym_bytes){ buffer, size };
}

static void deliver(struct ksym_report_reader *reader, struct ksym_report *report)
{
	ksym_modules_judge(report, &reader->modules);
	ksym_report_name(report);
	reader->out_of_memory |= report->out_of_memory;
	reader->out_of_memory |= !reader->each(reader->context, report);
}

/* Empties the draft. NULL if it has no report, or just the bare oops of an earlier one. */
static struct ksym_report *take_report(struct ksym_report_reader *reader, struct draft *draft)
{
	if (!draft->report)
		return NULL;
	if (draft->overlapped) {
		draft->overlapped->is_mixed |= draft->report->is_mixed;
		deliver(reader, draft->overlapped);
	}

	const bool is_due_oops = draft->mix.is_due_oops;
	struct ksym_report *report = ksym_draft_finish(draft);

	if (!is_due_oops || report->frames.count || report->panic || report->out_of_memory)
		return report;
	ksym_report_free(report);
	return NULL;
}

static void hand_out(struct ksym_report_reader *reader, struct draft *draft)
{
	struct ksym_report *report = take_report(reader, draft);

	if (report)
		deliver(reader, report);
}

void ksym_report_reader_end(struct ksym_report_reader *reader)
{
	ksym_each(draft, &reader->drafts) {
		hand_out(reader, draft);
		free(draft->message);
	}
	free(ksym_take_items(&reader->drafts));
	free(ksym_take_items(&reader->modules));
	reader->boot_has_report = reader->awaits_stack = false;
	reader->stall.header = NULL;
}

static struct draft *find_draft(const struct ksym_report_reader *reader, uint64_t caller)
{
	return ksym_first(draft, &reader->drafts, draft->caller == caller);
}

/* Takes the place of the one that has been silent longest, if need be. NULL if memory ran out. */
static struct draft *add_draft(struct ksym_report_reader *reader, uint64_t caller)
{
	struct draft *oldest = reader->drafts.items;

	if (reader->drafts.count < KSYM_DRAFT_LIMIT) {
		if (ksym_push(&reader->drafts, (struct draft){ .caller = caller }))
			return &reader->drafts.items[reader->drafts.count - 1];
		reader->out_of_memory = true;
		return NULL;
	}
	ksym_each(draft, &reader->drafts)
		if (draft->latest.place < oldest->latest.place)
			oldest = draft;
	hand_out(reader, oldest);
	free(oldest->message);
	*oldest = (struct draft){ .caller = caller };
	return oldest;
}

static bool is_long_after(struct ksym_occurrence then, struct ksym_occurrence now)
{
	return then.time && now.time > then.time + LONGEST_PAUSE;
}

static bool is_recent(const struct draft *draft, struct ksym_occurrence now)
{
	const size_t lines_since =
		draft->caller == SET_ASIDE ? now.place - draft->latest.place : draft->lines_since;

	return lines_since < MOST_OTHER_LINES && !is_long_after(draft->latest, now);
}

/* Whether two headers in a row are those of one event. */
static bool may_follow(enum line_type last, enum line_type next)
{
	switch (last) {
	case LINE_CAUSE:
		return next == LINE_BUG || next == LINE_WARNING || next == LINE_OOPS;
	case LINE_FAULT:
	case LINE_BUG:
		return next == LINE_OOPS;
	case LINE_WARNING:
		/* Where WARN() is a call, its message follows its header. */
		return next == LINE_CAUSE;
	default:
		return false;
	}
}

static bool is_only_header(const struct draft *draft)
{
	return draft->report && !draft->is_over && !draft->has_task && !draft->has_trace &&
	       !draft->report->has_pc;
}

/* Mail has wrapped the "[inline]" off a decoder's copy of this header. */
static bool is_header_again(const struct draft *draft, const struct message *message)
{
	const char *source = draft->report->source;

	return draft->header == LINE_WARNING && !has_site(draft) && !draft->report->pid.is_known &&
	       message->frames && source &&
	       ksym_bytes_equal(message->source, ksym_bytes_of(source));
}

static bool goes_on(const struct draft *draft, const struct message *message,
		    struct ksym_occurrence now)
{
	const struct ksym_report *report = draft->report;

	/* Many a "BUG: ..." stands alone, so the next header must follow at once. */
	if (report && report->kind == KSYM_BUG && draft->header == LINE_CAUSE &&
	    (draft->lines_since || now.time > report->first.time + AT_ONCE))
		return false;
	if (report && report->kind <= KSYM_PAGE_FAULT &&
	    message->wording->kind == KSYM_GENERAL_PROTECTION)
		return false;
	return is_only_header(draft) && is_recent(draft, now) && !report->lists_modules &&
	       (may_follow(draft->header, message->wording->type) ||
		is_header_again(draft, message));
}

static bool may_be_mixed(const struct draft *draft, struct ksym_occurrence now)
{
	return !draft->caller && draft->report && is_recent(draft, now);
}

/* Ends the draft's report, and gives it a new one. False if memory ran out. */
static bool start_report(struct ksym_report_reader *reader, struct draft *draft,
			 const struct message *message, struct ksym_occurrence now)
{
	struct ksym_report *report = malloc(sizeof(*report));
	struct mix mix = { 0 };

	if (!report)
		return false;
	if (may_be_mixed(draft, now))
		mix = ksym_mix_at_header(draft, message, now.time <= draft->latest.time + AT_ONCE);
	if (mix.overlaps)
		draft->overlapped = take_report(reader, draft);
	else
		hand_out(reader, draft);
	*report = (struct ksym_report){ .first = now,
					.last = now,
					.count = 1,
					.is_mixed = mix.has_rival || mix.is_due_oops,
					.is_first_of_boot = !reader->boot_has_report,
					.arch = message->line->boot->arch };
	draft->report = report;
	draft->mix = mix;
	reader->boot_has_report = true;
	return true;
}

/* True if the panic only ends a report. A lockup's may be that of another CPU. */
static bool add_panic(struct ksym_report_reader *reader, struct draft *own,
		      const struct message *message, struct ksym_occurrence now)
{
	const bool is_end = message->wording->type == LINE_PANIC_END;
	const bool is_repeat = is_end && reader->in_panic;
	struct draft *cause = NULL;

	reader->in_panic = !is_end;
	if (is_repeat)
		return true;

	ksym_each(draft, &reader->drafts) {
		const struct ksym_report *report = draft->report;

		if (report && (!cause || report->first.place > cause->report->first.place) &&
		    ksym_panic_follows_from(message->what, report,
					    draft == own && is_recent(draft, now)))
			cause = draft;
	}
	if (!cause)
		return false;
	cause->report->panic = ksym_report_keep(cause->report, message->what);
	cause->is_over |= cause->has_trace;
	return true;
}

static bool has_message_next(const struct ksym_report *report)
{
	const bool may_be_call =
		!report->arch.machine || ksym_arch_info(report->arch)->warns_by_call;

	return !report->message &&
	       (report->kind == KSYM_UBSAN || (report->kind == KSYM_WARN && may_be_call));
}

static void add_header(struct ksym_report_reader *reader, struct draft *draft,
		       const struct message *message, struct ksym_occurrence now)
{
	if (message->wording->kind == KSYM_PANIC && add_panic(reader, draft, message, now))
		return;

	const bool is_new = !goes_on(draft, message, now);

	if (is_new && !start_report(reader, draft, message, now)) {
		reader->out_of_memory = true;
		return;
	}
	ksym_draft_add_header(draft, message);
	if (is_new || message->wording->type != LINE_OOPS)
		ksym_mix_note_header(draft);

	struct ksym_report *report = draft->report;

	if (report->kind == KSYM_WARN && draft->message)
		report->message = ksym_report_take(report, KSYM_TAKE(draft->message));
	free(KSYM_TAKE(draft->message));
	draft->is_over = draft->mix.fits_no_oops || draft->mix.other_oops == OTHER_OOPS_GOES_ON;
	if (!is_new)
		draft->mix.other_oops = NO_OTHER_OOPS;
	draft->next_line = has_message_next(report) ? MESSAGE_OF_THIS_WARNING : ANY_LINE;
	draft->latest = now;
	draft->lines_since = 0;
}

/* Gives `own`'s caller the report of `other`. */
static void take_over(struct ksym_report_reader *reader, struct draft *own, struct draft *other)
{
	hand_out(reader, own);

	const struct draft emptied = *own;

	*own = *other;
	*other = emptied;
	other->caller = own->caller;
	own->caller = emptied.caller;
}

/* A stalled CPU prints its own stack, when the one that noticed asks it to. */
static void claim_stall(struct ksym_report_reader *reader, struct draft *own,
			const struct message *message, struct ksym_occurrence now)
{
	ksym_each(draft, &reader->drafts) {
		const struct ksym_report *report = draft->report;

		if (draft == own || !report || !ksym_report_is_stall(report) || draft->has_trace ||
		    !is_recent(draft, now) || !agree(report->cpu, message->cpu))
			continue;
		take_over(reader, own, draft);
		return;
	}
}

/* Each further CPU that an RCU stall lists gets a report of its own, when its stack comes. */
static void follow_stall(struct ksym_report_reader *reader, struct draft *draft,
			 const struct message *message, struct ksym_occurrence now)
{
	const struct wording *wording = message->wording;
	const struct ksym_report *report = draft->report;

	if (wording->kind == KSYM_RCU_STALL) {
		memset(reader->stall.is_stalled, 0, sizeof(reader->stall.is_stalled));
		reader->stall.header = wording;
		reader->stall.start = now;
		return;
	}
	if (!reader->stall.header || is_long_after(reader->stall.start, now) ||
	    !message->cpu.is_known || message->cpu.value >= KSYM_CPU_LIMIT)
		return;

	bool *is_stalled = &reader->stall.is_stalled[message->cpu.value];

	if (wording->type == LINE_STALLED && report && report->kind == KSYM_RCU_STALL) {
		*is_stalled = report->pid.is_known || differ(report->cpu, message->cpu);
	} else if (wording->type == LINE_CPU && *is_stalled) {
		struct message header = *message;

		*is_stalled = false;
		header.wording = reader->stall.header;
		add_header(reader, draft, &header, now);
	}
}

/*
 * Without caller ids, another task's header or stack may come between a header and its own stack.
 * A header that named its task then waits for the line that names it again.
 */
static void set_aside_if_interrupted(struct ksym_report_reader *reader,
				     const struct message *message)
{
	struct draft *draft = find_draft(reader, 0);

	if (draft && is_only_header(draft) && draft->report->pid.is_known &&
	    !ksym_report_is_stall(draft->report) && ksym_is_other_task(draft->report, message)) {
		draft->caller = SET_ASIDE;
		draft->was_set_aside = true;
		free(KSYM_TAKE(draft->message));
	}
}

/* Not while the frames of another task are due: nothing would tell the two stacks apart. */
static void resume(struct ksym_report_reader *reader, struct draft *own,
		   const struct message *message, struct ksym_occurrence now)
{
	struct draft *waiting =
		ksym_first(draft, &reader->drafts,
			   draft->caller == SET_ASIDE && draft->report && is_recent(draft, now) &&
				   !ksym_is_other_task(draft->report, message));

	if (waiting && !reader->awaits_stack && !is_only_header(own)) {
		waiting->mix.overlaps |= may_be_mixed(own, now) && ksym_mix_after(own).overlaps;
		take_over(reader, own, waiting);
	} else if (waiting && reader->awaits_stack && !is_only_header(own)) {
		waiting->report->is_mixed = true;
	}
	reader->awaits_stack = true;
}

static void note_out_of_tree(struct ksym_report_reader *reader, struct ksym_bytes name)
{
	struct ksym_report_module module = { .flags = "O" };

	snprintf(module.name, sizeof(module.name), "%.*s", (int)name.size, name.data);
	reader->out_of_memory |= !ksym_modules_add(&reader->modules, &module);
}

static void note_message(struct ksym_report_reader *reader, struct draft *draft,
			 const struct message *message)
{
	const struct ksym_log_frame *frame = message->frames;

	if (message->wording || (frame && frame->role != KSYM_IN_PROSE))
		return;
	if (draft->next_line == MESSAGE_OF_THIS_WARNING)
		draft->report->message = ksym_report_keep(draft->report, message->text);
	else if (draft->next_line == MESSAGE_OF_NEXT_WARNING)
		reader->out_of_memory |= !(draft->message = ksym_text_copy(message->text));
}

static void add_other_line(struct ksym_report_reader *reader, struct draft *draft,
			   const struct message *message, struct ksym_occurrence now)
{
	const bool is_cut = message->wording && message->wording->type == LINE_CUT_HERE;

	note_message(reader, draft, message);
	draft->next_line = is_cut ? MESSAGE_OF_NEXT_WARNING : ANY_LINE;
	if (is_cut) {
		free(KSYM_TAKE(draft->message));
		draft->is_over |= draft->has_task || draft->has_trace;
		draft->latest.place = now.place;
	}
	if (!draft->report || ksym_mix_is_of_other_oops(draft, message))
		return;
	if (may_be_mixed(draft, now))
		ksym_mix_add_line(draft, message);
	draft->is_over |= !is_recent(draft, now) || draft->line_count == MOST_OWN_LINES;
	draft->lines_since++;
	if (!draft->is_over && ksym_draft_add_line(draft, message)) {
		draft->line_count++;
		draft->latest = now;
		draft->lines_since = 0;
	}
}

static void note_unread_stack(struct ksym_report_reader *reader, const struct message *message,
			      struct ksym_occurrence now)
{
	struct ksym_bytes before = message->text;

	if (message->frames && message->frames->role == KSYM_PC)
		before.size = 0;
	else if (message->frames ||
		 !(ksym_cut(&before, "Call Trace:") || ksym_cut(&before, "Call trace:")))
		return;

	struct ksym_occurrence *first =
		before.size ? &reader->stacks.after_unknown_prefix : &reader->stacks.first;

	if (!first->place)
		*first = now;
}

void ksym_report_reader_add(struct ksym_report_reader *reader, const struct ksym_log_line *line)
{
	const struct ksym_log_prefix prefix =
		ksym_log_prefix_read(line->unwrapped.size ? line->unwrapped : line->text);
	const struct ksym_occurrence now = { line->file, line->number, line->place,
					     line->boot->number, line->time ?: prefix.time };
	uint8_t buffer[MESSAGE_SIZE];
	struct ksym_log_frame frame;
	struct message message = { line, reader->decoder,
				   .text = squeeze_blanks(prefix.message, buffer) };

	if (!line->wrapped_from)
		ksym_message_parse(&message);
	if (message.text.size && ksym_order_is_echo(&reader->order, &message, now.time))
		return;
	if (now.boot != reader->boot)
		ksym_report_reader_end(reader);
	reader->boot = now.boot;
	if (!message.text.size || ksym_is_inlined_copy(message.text) || reader->out_of_memory)
		return;

	/* The line before has had these words, but none of these frames. */
	if (line->wrapped_from && !line->frames)
		return;
	ksym_message_find_frames(&message, &frame);
	ksym_order_add(&reader->order, &message, now.time);

	const enum line_type type = message.wording ? message.wording->type : LINE_FACT;
	const bool is_header = type <= LINE_PANIC_END;
	const bool may_resume = type == LINE_TASK && !prefix.caller;

	note_unread_stack(reader, &message, now);
	if (type == LINE_OUT_OF_TREE)
		note_out_of_tree(reader, message.what);
	if (message.frames && message.frames->role == KSYM_IN_TRACE)
		reader->awaits_stack = false;
	if (may_resume || (is_header && !prefix.caller))
		set_aside_if_interrupted(reader, &message);

	struct draft *draft = find_draft(reader, prefix.caller);

	if (!draft && (is_header || may_resume || type == LINE_CUT_HERE || type == LINE_CPU))
		draft = add_draft(reader, prefix.caller);
	if (!draft)
		return;
	if (line->wrapped_from && line->wrapped_from == draft->header_place) {
		ksym_draft_add_site(draft, &message);
		return;
	}
	if (type == LINE_CPU)
		claim_stall(reader, draft, &message, now);
	if (may_resume)
		resume(reader, draft, &message, now);
	if (message.wording)
		follow_stall(reader, draft, &message, now);
	(is_header ? add_header : add_other_line)(reader, draft, &message, now);
}
