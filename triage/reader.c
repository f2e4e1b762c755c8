/* Which lines of a log belong to which report. */
#include "triage/draft.h"

/* Twice what the kernel prints in one line. */
#define MESSAGE_SIZE 2048

/* A report has ended after so long a silence, in microseconds, or after so many other lines. */
#define LONGEST_PAUSE 30000000
#define MOST_OTHER_LINES 1000
#define AT_ONCE 100000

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

static void hand_out(struct ksym_report_reader *reader, struct draft *draft)
{
	if (!draft->report)
		return;

	struct ksym_report *report = ksym_draft_finish(draft);

	ksym_modules_judge(report, &reader->modules);
	ksym_report_name(report);
	reader->out_of_memory |= report->out_of_memory;
	reader->out_of_memory |= !reader->each(reader->context, report);
}

void ksym_report_reader_end(struct ksym_report_reader *reader)
{
	ksym_each(draft, &reader->drafts) {
		hand_out(reader, draft);
		free(draft->message);
	}
	free(ksym_take_items(&reader->drafts));
	free(ksym_take_items(&reader->modules));
	reader->boot_has_report = false;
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
		reader->out_of_memory |=
			!ksym_push(&reader->drafts, (struct draft){ .caller = caller });
		return find_draft(reader, caller);
	}
	ksym_each(draft, &reader->drafts)
		if (draft->latest.line < oldest->latest.line)
			oldest = draft;
	hand_out(reader, oldest);
	free(oldest->message);
	*oldest = (struct draft){ .caller = caller };
	return oldest;
}

static bool is_recent(const struct draft *draft, struct ksym_occurrence now)
{
	return draft->lines_since < MOST_OTHER_LINES &&
	       !(draft->latest.time && now.time > draft->latest.time + LONGEST_PAUSE);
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

static bool goes_on(const struct draft *draft, const struct message *message,
		    struct ksym_occurrence now)
{
	const struct ksym_report *report = draft->report;

	/* Many a "BUG: ..." stands alone, so the next header must follow at once. */
	if (report && report->kind == KSYM_BUG && draft->header == LINE_CAUSE &&
	    (draft->lines_since || now.time > report->first.time + AT_ONCE))
		return false;
	return report && !draft->is_over && is_recent(draft, now) && !draft->has_task &&
	       !draft->has_trace && !report->has_pc && !report->lists_modules &&
	       may_follow(draft->header, message->wording->type);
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

		if (report && (!cause || report->first.line > cause->report->first.line) &&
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
	if (!goes_on(draft, message, now)) {
		hand_out(reader, draft);
		draft->report = malloc(sizeof(*draft->report));
		if (!draft->report) {
			reader->out_of_memory = true;
			return;
		}
		*draft->report = (struct ksym_report){ .first = now,
						       .last = now,
						       .count = 1,
						       .is_first_of_boot = !reader->boot_has_report,
						       .arch = message->line->boot->arch };
		reader->boot_has_report = true;
	}
	ksym_draft_add_header(draft, reader->decoder, message);

	struct ksym_report *report = draft->report;

	if (report->kind == KSYM_WARN && draft->message)
		report->message = ksym_report_take(report, KSYM_TAKE(draft->message));
	free(KSYM_TAKE(draft->message));
	draft->next_line = has_message_next(report) ? MESSAGE_OF_THIS_WARNING : ANY_LINE;
	draft->latest = now;
	draft->lines_since = 0;
}

/* A stalled CPU prints its own stack, when the one that noticed asks it to. */
static void claim_stall(struct ksym_report_reader *reader, struct draft *own,
			const struct message *message, struct ksym_occurrence now)
{
	ksym_each(draft, &reader->drafts) {
		const struct ksym_report *report = draft->report;

		if (draft == own || !report || !ksym_report_is_stall(report) || draft->has_trace ||
		    !is_recent(draft, now) || !report->cpu.is_known ||
		    report->cpu.value != message->cpu.value)
			continue;
		hand_out(reader, own);

		const struct draft emptied = *own;

		*own = *draft;
		*draft = emptied;
		draft->caller = own->caller;
		own->caller = emptied.caller;
		return;
	}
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
	const struct ksym_log_frame *frame = message->line->frames;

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
		draft->latest.line = now.line;
	}
	if (!draft->report)
		return;
	draft->is_over |= !is_recent(draft, now);
	draft->lines_since++;
	if (!draft->is_over && ksym_draft_add_line(draft, reader->decoder, message)) {
		draft->latest = now;
		draft->lines_since = 0;
	}
}

void ksym_report_reader_add(struct ksym_report_reader *reader, const struct ksym_log_line *line)
{
	const struct ksym_log_prefix prefix = ksym_log_prefix_read(line->text);
	const struct ksym_occurrence now = { line->number, line->boot->number,
					     line->time ?: prefix.time };
	uint8_t buffer[MESSAGE_SIZE];
	struct message message = { line, .text = squeeze_blanks(prefix.message, buffer) };

	if (now.boot != reader->boot)
		ksym_report_reader_end(reader);
	reader->boot = now.boot;
	if (!message.text.size || reader->out_of_memory)
		return;
	ksym_message_parse(&message);

	const enum line_type type = message.wording ? message.wording->type : LINE_FACT;
	const bool is_header = type <= LINE_PANIC_END;
	struct draft *draft = find_draft(reader, prefix.caller);

	if (type == LINE_OUT_OF_TREE)
		note_out_of_tree(reader, message.what);
	if (!draft && (is_header || type == LINE_CUT_HERE || type == LINE_CPU))
		draft = add_draft(reader, prefix.caller);
	if (!draft)
		return;
	if (type == LINE_CPU)
		claim_stall(reader, draft, &message, now);
	(is_header ? add_header : add_other_line)(reader, draft, &message, now);
}
