#include "cli/print/frames.h"

#include "cli/print/json.h"
#include "cli/print/output.h"

/* How many lines of source to show on each side of a position. */
#define CONTEXT 2

bool frames_find(struct frames *frames, struct ksym_kernel *kernel,
		 const struct ksym_answer *answer, unsigned int flags)
{
	frames->answer = answer;
	frames->reason =
		ksym_lines(kernel, answer, flags, frames->items, KSYM_FRAME_LIMIT, &frames->count);
	return frames->count;
}

void print_position(FILE *out, const struct ksym_frame *frame)
{
	print_text(out, frame->file);
	if (frame->line) {
		putc_unlocked(':', out);
		print_decimal(out, frame->line);
	}
}

bool source_line(struct ksym_kernel *kernel, const struct ksym_answer *answer, const char *file,
		 uint32_t line, struct ksym_bytes *text)
{
	text->data = (const uint8_t *)ksym_source_line(kernel, answer, file, line, &text->size);
	return text->data;
}

static void complain_of_missing(const struct ksym_frame *frame)
{
	static bool complained;

	if (!complained && frame->line)
		cli_warn("cannot find %s:%u in any source tree; name one with --source-dir",
			 frame->file, frame->line);
	complained |= frame->line != 0;
}

static void print_untabbed(struct ksym_bytes text)
{
	for (const uint8_t *tab; text.size && (tab = memchr(text.data, '\t', text.size));) {
		const size_t length = (size_t)(tab - text.data);

		ksym_write_printable(stdout, ksym_bytes_slice(text, 0, length));
		fwrite_unlocked("        ", 1, 8 - length % 8, stdout);
		text = ksym_bytes_from(text, length + 1);
	}
	ksym_write_printable(stdout, text);
}

void print_source(struct ksym_kernel *sources, const struct ksym_answer *answer,
		  const struct ksym_frame *frame, const char *ending)
{
	struct ksym_bytes text;

	if (!source_line(sources, answer, frame->file, frame->line, &text)) {
		complain_of_missing(frame);
		return;
	}
	for (uint32_t line = frame->line > CONTEXT ? frame->line - CONTEXT : 1;
	     line <= frame->line + CONTEXT &&
	     source_line(sources, answer, frame->file, line, &text);
	     line++) {
		const bool is_it = line == frame->line;

		printf("%s      %c %5u |%s", style(is_it ? STYLE_BOLD : STYLE_DIM),
		       is_it ? '>' : ' ', line, text.size ? " " : "");
		print_untabbed(text);
		printf("%s%s", style(STYLE_PLAIN), ending);
	}
}

void print_frames(const struct frames *frames, struct ksym_kernel *sources)
{
	if (!frames->count && frames->answer->symbol)
		printf("    ?? (%s)\n", ksym_reason_text(frames->reason));
	for (size_t i = 0; i < frames->count; i++) {
		const struct ksym_frame *frame = &frames->items[i];

		fputs_unlocked("    ", stdout);
		print_text(stdout, frame->function ? readable_name(frame->function) : "??");
		fputs_unlocked(" at ", stdout);
		print_position(stdout, frame);
		fputs_unlocked(i + 1 < frames->count ? " (inlined)\n" : "\n", stdout);
		if (sources)
			print_source(sources, frames->answer, frame, "\n");
	}
}

bool json_frame(const struct ksym_frame *frame, const struct ksym_answer *answer,
		struct ksym_kernel *sources)
{
	struct ksym_bytes text;
	const bool has_text =
		sources && source_line(sources, answer, frame->file, frame->line, &text);

	json_string("function", frame->function ? readable_name(frame->function) : NULL);
	json_string("file", frame->file);
	json_number("line", frame->line);
	if (has_text)
		json_bytes("source", text);
	return has_text;
}

void json_frames(const struct frames *frames, struct ksym_kernel *sources)
{
	json_begin_array("frames");
	for (size_t i = 0; i < frames->count; i++) {
		json_begin_object(NULL);
		if (!json_frame(&frames->items[i], frames->answer, sources) && sources)
			complain_of_missing(&frames->items[i]);
		json_end_object();
	}
	json_end_array();
	if (!frames->count) {
		json_string("frames_reason", ksym_reason_text(frames->reason));
		json_string("frames_reason_code", ksym_reason_code(frames->reason));
	}
}
