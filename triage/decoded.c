/* Logs that a decoder has been through: decode_stacktrace.sh, syzbot's symbolizer, or ksym. */
#include "triage/private.h"

bool ksym_is_inlined_copy(struct ksym_bytes text)
{
	return ksym_find_text(text, "[inline]").data;
}

/* "fs/open.c:12". Where addr2line does not know, it prints "open.c:?" or "??:?". */
static bool is_position(struct ksym_bytes word)
{
	return (ksym_cut_run(&word, ksym_is_digit).size || ksym_cut(&word, "?")) &&
	       (ksym_cut(&word, ".c:") || ksym_cut(&word, ".h:") || ksym_cut(&word, ".S:") ||
		ksym_cut(&word, ".rs:") || ksym_cut(&word, "??:"));
}

static bool is_position_char(uint8_t c)
{
	return !ksym_is_blank(c) && c != ')' && c != ',';
}

/* What precedes the ")" that closes the list; all of it if mail has wrapped the line. */
static struct ksym_bytes take_positions(struct ksym_bytes *text)
{
	size_t size = 0;

	for (int depth = 1; size < text->size; size++) {
		depth += (text->data[size] == '(') - (text->data[size] == ')');
		if (!depth)
			break;
	}

	const struct ksym_bytes positions = ksym_bytes_slice(*text, 0, size);

	*text = ksym_bytes_from(*text, size + 1);
	return positions;
}

/* Older versions of the script drop the brackets around a module. */
static void read_bare_module(struct ksym_bytes rest, struct ksym_log_frame *frame)
{
	ksym_skip(&rest, " ");

	const struct ksym_bytes word = ksym_take_run(&rest, ksym_is_word_char);

	if (word.size && word.size < KSYM_MODULE_NAME_SIZE && !rest.size)
		frame->module = word;
}

/* decode_stacktrace.sh turns "f+0x1a/0x90" into "f (inner.h:3 (discriminator 1) outer.c:12)". */
static bool find_frame_without_offset(struct message *message, struct ksym_log_frame *frame)
{
	const struct ksym_bytes text = message->text;

	for (struct ksym_bytes rest = text; (rest = ksym_find_text(rest, " (")).data;) {
		const struct ksym_bytes before = { text.data,
						   text.size - rest.size - strlen(" (") };
		struct ksym_bytes inside = rest;

		if (is_position(ksym_take_run(&inside, is_position_char))) {
			message->position = take_positions(&rest);

			const bool has_name = ksym_log_frame_read_around(text, before, rest, frame);

			read_bare_module(rest, frame);
			return has_name;
		}
	}
	return false;
}

void ksym_message_find_frames(struct message *message, struct ksym_log_frame *room)
{
	const struct ksym_log_line *line = message->line;

	message->frames = line->frames;
	message->frame_count = line->frame_count;
	if (line->frame_count == 1 && line->frames->is_decoded) {
		struct ksym_bytes rest =
			ksym_text_trim(ksym_bytes_from(line->bytes, line->frames->end));
		const struct ksym_bytes word = ksym_take_run(&rest, is_position_char);

		if (is_position(word))
			message->position = word;
	} else if (!line->frame_count && find_frame_without_offset(message, room)) {
		message->frames = room;
		message->frame_count = 1;
		message->lacks_offset = true;
	}
}
