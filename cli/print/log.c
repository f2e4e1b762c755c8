/* A log's own bytes, and what `ksym decode` adds to them. */
#include "cli/print/answer.h"
#include "cli/print/frames.h"
#include "cli/print/json.h"
#include "cli/print/output.h"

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
	json_number("log_line", line->number);
	json_bytes("query", part_of(line, frame->start, frame->end));
	json_answer(&answer);
	if (frame->total == 1)
		json_builtin(line->kernel, frame->answers);
	json_bool("return_address", frame->flags & KSYM_RETURN_ADDRESS);
	json_bool("reliable", frame->role != KSYM_UNRELIABLE);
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
	if (frame->total == 1 || frame->position_count) {
		frames_find(&frames, line->kernel, frame->answers, frame->flags);
		json_frames(&frames, sources);
	}
	json_end_object();
}

void json_log_line(const struct ksym_decoded_line *line, bool shows_source)
{
	for (size_t i = 0; i < line->frame_count; i++)
		json_log_frame(line, line->frames[i], shows_source ? line->kernel : NULL);
}

/* Exactly, except that a terminal is sent no control codes but colours. */
static void print_log_bytes(struct ksym_bytes bytes)
{
	static int is_terminal = -1;

	if (is_terminal < 0)
		is_terminal = isatty(STDOUT_FILENO);
	while (bytes.size) {
		const uint8_t c = bytes.data[0];
		size_t length = is_terminal ? ksym_printable_length(bytes) : bytes.size;

		if (!length)
			length =
				c == '\t' || c == '\r' || c == '\n' ? 1 : ksym_colour_length(bytes);
		if (length)
			fwrite_unlocked(bytes.data, 1, length, stdout);
		else
			ksym_write_printable(stdout, ksym_bytes_slice(bytes, 0, ++length));
		bytes = ksym_bytes_from(bytes, length);
	}
}

static void print_styled_position(const struct ksym_frame *position)
{
	printf(" %s", style(STYLE_NAME));
	print_position(stdout, position);
	fputs(style(STYLE_PLAIN), stdout);
}

static const char *doubt_of(const struct ksym_decoded_frame *frame)
{
	return frame->answers->flags & KSYM_UNVERIFIED ? " (unverified)" : "";
}

/* A line for each function that is inlined, with the prefix of the log's own. */
static void print_inlined(const struct ksym_decoded_frame *frame, struct ksym_bytes prefix,
			  const char *ending, struct ksym_kernel *sources)
{
	/* arm and s390 put frames in parentheses. */
	const uint8_t *open = memrchr(prefix.data, '(', prefix.size);
	const bool is_enclosed =
		open && !memchr(open, ')', (size_t)(prefix.data + prefix.size - open));

	for (size_t i = 0; i + 1 < frame->position_count; i++) {
		const struct ksym_frame *position = &frame->positions[i];

		print_log_bytes(prefix);
		print_text(stdout, position->function ? readable_name(position->function) : "??");
		print_styled_position(position);
		printf("%s [inline]%s%s", doubt_of(frame), is_enclosed ? ")" : "", ending);
		if (sources && frame->role != KSYM_UNRELIABLE)
			print_source(sources, frame->answers, position, ending);
	}
}

static void print_candidates(struct ksym_kernel *kernel, const struct ksym_decoded_frame *frame)
{
	struct frames frames;

	fputs(" (ambiguous:", stdout);
	for (size_t i = 0; i < frame->answer_count; i++) {
		const struct ksym_answer *answer = &frame->answers[i];

		fputs(i ? " or" : "", stdout);
		if (frame->is_renamed) {
			putchar(' ');
			print_answer(stdout, answer);
		}
		if (frames_find(&frames, kernel, answer, frame->flags)) {
			print_styled_position(&frames.items[frames.count - 1]);
		} else if (!frame->is_renamed) {
			putchar(' ');
			if (answer->module && answer->section && answer->flags & KSYM_LINK_TIME)
				print_format(stdout, "%s+", answer->section);
			printf("0x%llx", (unsigned long long)answer->address);
		}
	}
	if (frame->total > frame->answer_count)
		printf(" or %zu more", frame->total - frame->answer_count);
	putchar(')');
}

/* What follows a frame: a name if the log has none or a wrong one, and a position. */
static void print_decoding(struct ksym_kernel *kernel, const struct ksym_decoded_frame *frame)
{
	if (frame->total > 1 && !frame->position_count) {
		print_candidates(kernel, frame);
	} else if (frame->total && (frame->is_raw || frame->is_renamed)) {
		fputs(frame->is_renamed ? " (really " : " ", stdout);
		print_answer(stdout, frame->answers);
		fputs(frame->is_renamed ? ")" : "", stdout);
	} else if (!frame->position_count) {
		return;
	}
	if (frame->position_count)
		print_styled_position(&frame->positions[frame->position_count - 1]);
	fputs(doubt_of(frame), stdout);
}

static void print_listing(const struct ksym_decoded_line *line, const char *ending)
{
	const struct ksym_code_listing *listing = line->listing;
	const char *colour = style(listing->is_user ? STYLE_BOLD : STYLE_BAD);
	const char *label = listing->is_user ? "user space stopped here" : "faulting instruction";

	for (size_t i = 0; i < listing->row_count; i++) {
		print_log_bytes(part_of(line, 0, listing->prefix_size));
		if (i != listing->fault_row)
			printf(" %s%s", listing->rows[i], ending);
		else
			printf("%s>%s  <-- %s%s%s", colour, listing->rows[i], label,
			       style(STYLE_PLAIN), ending);
	}
}

void print_log_line(const struct ksym_decoded_line *line, bool shows_source)
{
	const struct ksym_bytes bytes = part_of(line, 0, line->size);
	const char *ending = ksym_bytes_end_with(bytes, KSYM_LITERAL("\r\n")) ? "\r\n" :
			     ksym_bytes_end_with(bytes, KSYM_LITERAL("\r"))   ? "\r" :
										"\n";

	/* The last line of a log may have no ending, and needs one only if more is to follow. */
	const char *missing_ending = ksym_has_line_end(bytes) ? "" : ending;
	const struct ksym_decoded_frame *frames[KSYM_FRAMES_PER_LINE];
	size_t count = 0, printed = 0;

	for (size_t i = 0; i < line->frame_count; i++)
		if (!line->frames[i]->was_decoded)
			frames[count++] = line->frames[i];
	for (size_t i = 0; i < count; i++)
		print_inlined(frames[i], part_of(line, 0, frames[0]->start), ending,
			      shows_source ? line->kernel : NULL);
	for (size_t i = 0; i < count; printed = frames[i++]->end) {
		print_log_bytes(part_of(line, printed, frames[i]->end));
		print_decoding(line->kernel, frames[i]);
	}
	print_log_bytes(ksym_bytes_from(bytes, printed));

	/* Stale words on the stack would bury the trace in source. */
	for (size_t i = 0; shows_source && i < count; i++) {
		if (!frames[i]->position_count || frames[i]->role == KSYM_UNRELIABLE)
			continue;
		fputs(missing_ending, stdout);
		missing_ending = "";
		print_source(line->kernel, frames[i]->answers,
			     &frames[i]->positions[frames[i]->position_count - 1], ending);
	}
	if (line->listing) {
		fputs(missing_ending, stdout);
		print_listing(line, ending);
	}
}
