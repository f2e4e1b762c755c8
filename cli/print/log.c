/* A log's own bytes, and what `ksym decode` adds to them. */
#include "cli/print/answer.h"
#include "cli/print/frames.h"
#include "cli/print/json.h"
#include "cli/print/output.h"
#include "oops/journal.h"

static struct ksym_bytes part_of(const struct ksym_decoded_line *line, size_t start, size_t end)
{
	return (struct ksym_bytes){ (const uint8_t *)line->text + start, end - start };
}

static void json_log_frame(const struct ksym_decoded_line *line,
			   const struct ksym_decoded_frame *frame, struct ksym_kernel *sources)
{
	struct ksym_answer answer = frame->answers[0];
	struct frames frames;

	json_begin_object(NULL);
	answer.flags |= frame->has_address ? 0 : KSYM_NO_ADDRESS;
	if (line->file)
		json_string("log_file", line->file);
	json_number("log_line", line->number);
	json_bytes("query", part_of(line, frame->start, frame->end));
	json_answer(&answer);
	if (frame->total == 1)
		json_builtin(line->kernel, frame->answers);
	json_bool("return_address", frame->flags & KSYM_RETURN_ADDRESS);
	json_bool("reliable", frame->role != KSYM_UNRELIABLE);
	if (frame->unloaded)
		json_string("unloaded", frame->unloaded);
	if (frame->total > 1) {
		json_begin_array("candidates");
		for (size_t i = 0; i < frame->answer_count; i++) {
			json_begin_object(NULL);
			json_answer(&frame->answers[i]);
			frames_find(&frames, line->kernel, &frame->answers[i], frame->flags);
			json_frames(&frames, sources);
			json_end_object();
		}
		json_end_array();
	}
	if (frame->total <= 1 || frame->position_count)
		frames_find(&frames, line->kernel, frame->answers, frame->flags);
	else
		frames = (struct frames){ frame->answers, .reason = KSYM_AMBIGUOUS };
	json_frames(&frames, sources);
	json_end_object();
}

void json_log_line(const struct ksym_decoded_line *line, bool shows_source)
{
	for (size_t i = 0; i < line->frame_count; i++)
		json_log_frame(line, line->frames[i], shows_source ? line->kernel : NULL);
}

static const char *style_in(const FILE *out, enum style wanted)
{
	return out == stdout ? style(wanted) : "";
}

/* Exactly, except that a terminal is sent no control codes but colours. */
static void print_log_bytes(FILE *out, struct ksym_bytes bytes)
{
	static int is_terminal = -1;

	if (is_terminal < 0)
		is_terminal = isatty(STDOUT_FILENO);
	while (bytes.size) {
		const uint8_t c = bytes.data[0];
		size_t length =
			is_terminal && out == stdout ? ksym_printable_length(bytes) : bytes.size;

		if (!length)
			length =
				c == '\t' || c == '\r' || c == '\n' ? 1 : ksym_colour_length(bytes);
		if (length)
			fwrite_unlocked(bytes.data, 1, length, out);
		else
			ksym_write_printable(out, ksym_bytes_slice(bytes, 0, ++length));
		bytes = ksym_bytes_from(bytes, length);
	}
}

static void print_styled_position(FILE *out, const struct ksym_frame *position)
{
	fprintf(out, " %s", style_in(out, STYLE_NAME));
	print_position(out, position);
	fputs(style_in(out, STYLE_PLAIN), out);
}

static void print_function(FILE *out, const struct ksym_frame *position)
{
	print_text(out, position->function ? readable_name(position->function) : "??");
	print_styled_position(out, position);
}

static const char *doubt_of(const struct ksym_decoded_frame *frame)
{
	return frame->answers->flags & KSYM_UNVERIFIED ? " (unverified)" : "";
}

/* A line for each function that is inlined, with the prefix of the log's own. */
static void print_inlined(FILE *out, const struct ksym_decoded_frame *frame,
			  struct ksym_bytes prefix, const char *ending, struct ksym_kernel *sources)
{
	/* arm and s390 put frames in parentheses. */
	const uint8_t *open = memrchr(prefix.data, '(', prefix.size);
	const bool is_enclosed =
		open && !memchr(open, ')', (size_t)(prefix.data + prefix.size - open));

	for (size_t i = 0; i + 1 < frame->position_count; i++) {
		const struct ksym_frame *position = &frame->positions[i];

		print_log_bytes(out, prefix);
		print_function(out, position);
		fprintf(out, "%s [inline]%s%s", doubt_of(frame), is_enclosed ? ")" : "", ending);
		if (sources && frame->role != KSYM_UNRELIABLE)
			print_source(sources, frame->answers, position, ending);
	}
}

/* The same, for a line that stays one. */
static void print_inlined_in_line(FILE *out, const struct ksym_decoded_frame *frame)
{
	for (size_t i = frame->position_count; i-- > 1;) {
		const struct ksym_frame *position = &frame->positions[i - 1];

		fputs(i + 1 == frame->position_count ? " (inlined: " : ", ", out);
		print_function(out, position);
		fputs(i == 1 ? ")" : "", out);
	}
}

static void print_candidates(FILE *out, struct ksym_kernel *kernel,
			     const struct ksym_decoded_frame *frame)
{
	struct frames frames;

	fputs(" (ambiguous:", out);
	for (size_t i = 0; i < frame->answer_count; i++) {
		const struct ksym_answer *answer = &frame->answers[i];

		fputs(i ? " or" : "", out);
		if (frame->is_renamed) {
			putc(' ', out);
			print_answer(out, answer);
		}
		if (frames_find(&frames, kernel, answer, frame->flags)) {
			print_styled_position(out, &frames.items[frames.count - 1]);
		} else if (!frame->is_renamed) {
			putc(' ', out);
			if (answer->module && answer->section && answer->flags & KSYM_LINK_TIME)
				print_format(out, "%s+", answer->section);
			fprintf(out, "0x%llx", (unsigned long long)answer->address);
		}
	}
	if (frame->total > frame->answer_count)
		fprintf(out, " or %zu more", frame->total - frame->answer_count);
	putc(')', out);
}

/* What follows a frame: a name if the log has none or a wrong one, and a position. */
static void print_decoding(FILE *out, struct ksym_kernel *kernel,
			   const struct ksym_decoded_frame *frame)
{
	if (frame->total > 1 && !frame->position_count) {
		print_candidates(out, kernel, frame);
	} else if (frame->total && (frame->is_raw || frame->is_renamed)) {
		fputs(frame->is_renamed ? " (really " : " ", out);
		print_answer(out, frame->answers);
		fputs(frame->is_renamed ? ")" : "", out);
	} else if (!frame->position_count) {
		return;
	}
	if (frame->position_count)
		print_styled_position(out, &frame->positions[frame->position_count - 1]);
	fputs(doubt_of(frame), out);
}

static void print_listing(FILE *out, const struct ksym_decoded_line *line, const char *ending)
{
	const struct ksym_code_listing *listing = line->listing;
	const char *colour = style_in(out, listing->is_user ? STYLE_BOLD : STYLE_BAD);
	const char *label = listing->is_user ? "user space stopped here" : "faulting instruction";

	for (size_t i = 0; i < listing->row_count; i++) {
		print_log_bytes(out, part_of(line, 0, listing->prefix_size));
		if (i != listing->fault_row)
			fprintf(out, " %s%s", listing->rows[i], ending);
		else
			fprintf(out, "%s>%s  <-- %s%s%s", colour, listing->rows[i], label,
				style_in(out, STYLE_PLAIN), ending);
	}
}

static void print_addresses(FILE *out, const struct ksym_decoded_line *line)
{
	size_t printed = 0;

	for (size_t i = 0; i < line->frame_count; printed = line->frames[i++]->end) {
		const struct ksym_answer *answer = line->frames[i]->answers;

		print_log_bytes(out, part_of(line, printed, line->frames[i]->end));
		fputs_unlocked(" <", out);
		print_text(out, readable_name(answer->symbol));
		fputs_unlocked("+0x", out);
		print_hex(out, answer->offset, 1);
		putc_unlocked('>', out);
	}
	print_log_bytes(out, part_of(line, printed, line->size));
}

/* The line itself, with what is added inside it. */
static void print_frames_in_line(FILE *out, const struct ksym_decoded_line *line,
				 const struct ksym_decoded_frame *const *frames, size_t count)
{
	size_t printed = 0;

	for (size_t i = 0; i < count; printed = frames[i++]->end) {
		print_log_bytes(out, part_of(line, printed, frames[i]->end));
		print_decoding(out, line->kernel, frames[i]);
		if (line->is_one_line)
			print_inlined_in_line(out, frames[i]);
		if (frames[i]->unloaded)
			print_format(out, " (perhaps in %s, which was unloaded)",
				     frames[i]->unloaded);
	}
	if (line->repeats_first_oops) {
		struct ksym_bytes text = part_of(line, printed, line->size);

		ksym_cut_log_ending(&text);
		print_log_bytes(out, text);
		fputs(" (the first oops's registers again)", out);
		printed += text.size;
	}
	print_log_bytes(out, part_of(line, printed, line->size));
}

static void print_decoded(FILE *out, const struct ksym_decoded_line *line, bool shows_source)
{
	const struct ksym_bytes bytes = part_of(line, 0, line->size);
	const char *ending = ksym_bytes_end_with(bytes, KSYM_LITERAL("\r\n")) ? "\r\n" :
			     ksym_bytes_end_with(bytes, KSYM_LITERAL("\r"))   ? "\r" :
										"\n";

	/* The last line of a log may have no ending, and needs one only if more is to follow. */
	const char *missing_ending = ksym_has_line_end(bytes) ? "" : ending;
	const struct ksym_decoded_frame *frames[KSYM_FRAMES_PER_LINE];
	size_t count = 0;

	for (size_t i = 0; i < line->frame_count; i++)
		if (!line->frames[i]->was_decoded)
			frames[count++] = line->frames[i];
	if (count && !line->is_one_line)
		print_inlined(out, frames[0], part_of(line, 0, frames[0]->start), ending,
			      shows_source ? line->kernel : NULL);
	print_frames_in_line(out, line, frames, count);

	/* Stale words on the stack would bury the trace in source. */
	for (size_t i = 0; shows_source && i < count; i++) {
		if (!frames[i]->position_count || frames[i]->role == KSYM_UNRELIABLE)
			continue;
		fputs(missing_ending, out);
		missing_ending = "";
		print_source(line->kernel, frames[i]->answers,
			     &frames[i]->positions[frames[i]->position_count - 1], ending);
	}
	if (line->listing) {
		fputs(missing_ending, out);
		print_listing(out, line, ending);
	}
}

/* A record to which nothing was added is copied as it is. */
static bool print_record(struct log_view *view, const struct ksym_decoded_line *last)
{
	const struct ksym_bytes record = { (const uint8_t *)last->record, last->record_size };
	const bool is_whole = !fclose(KSYM_TAKE(view->message));
	KSYM_FREED char *text = KSYM_TAKE(view->text);
	struct ksym_bytes message = { (const uint8_t *)text, view->size };

	if (!is_whole || !text)
		return false;
	if (message.size == view->size_before) {
		print_log_bytes(stdout, record);
		return true;
	}
	if (last->listing)
		ksym_cut(&message, "\n");

	KSYM_FREED char *changed = ksym_journal_replace_message(record, message);

	if (changed) {
		print_log_bytes(stdout, ksym_bytes_of(changed));
		putchar('\n');
	}
	return changed;
}

bool print_log_line(struct log_view *view, const struct ksym_decoded_line *line)
{
	if (line->is_in_record && !view->message) {
		view->size_before = 0;
		view->message = open_memstream(&view->text, &view->size);
	}

	FILE *out = line->is_in_record ? view->message : stdout;

	if (!out)
		return false;
	if (view->of_addresses)
		print_addresses(out, line);
	else
		print_decoded(out, line, view->shows_source && out == stdout);
	view->size_before += line->size;
	return !line->record_size || print_record(view, line);
}
