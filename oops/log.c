#include "oops/log.h"

/* Before Linux 6.2, powerpc prints its code under a heading, so many words to a line. */
#define DUMP_LINES 2
#define DUMP_WORDS 8

#define WRAPPED_LIMIT 512
#define I386_KERNEL_START 0xc0000000

/* Makes the line own its bytes. If it is `whole` it gets a text, which may follow those. */
static bool copy_line(struct ksym_log_line *line, struct ksym_bytes bytes, bool whole)
{
	const bool is_plain = !memchr(bytes.data, '\033', bytes.size) &&
			      !ksym_find_text(bytes, KSYM_NO_BREAK_SPACE).data;
	uint8_t *copy = malloc(line->memory = bytes.size * (is_plain ? 1 : 2) + 1);

	if (!copy)
		return false;
	line->bytes = (struct ksym_bytes){ memcpy(copy, bytes.data, bytes.size), bytes.size };
	line->text = (struct ksym_bytes){ copy, whole ? bytes.size : 0 };
	if (whole && !is_plain) {
		copy += bytes.size;
		line->text = (struct ksym_bytes){ copy, 0 };
		while (ksym_take_plain(&bytes, &copy[line->text.size]))
			line->text.size++;
	}
	ksym_cut_log_ending(&line->text);
	return true;
}

/* A copy for the line to own, or NULL. */
static void *keep(struct ksym_log_line *line, const void *data, size_t size)
{
	void *copy = malloc(size);

	line->memory += size;
	return copy ? memcpy(copy, data, size) : NULL;
}

/* How many of the line's bytes hold so many of its text. */
static size_t bytes_for(const struct ksym_log_line *line, size_t count)
{
	struct ksym_bytes rest = line->bytes;
	uint8_t c;

	if (line->text.data == line->bytes.data)
		return count;
	while (count-- && ksym_take_plain(&rest, &c))
		continue;
	return line->bytes.size - rest.size;
}

/* The line that mail would have wrapped into `previous` and `text`. */
static struct ksym_bytes unwrap(const struct ksym_log_line *previous, struct ksym_bytes text,
				uint8_t buffer[static WRAPPED_LIMIT])
{
	const struct ksym_bytes start = ksym_text_trim(previous->text),
				rest = ksym_text_unquote(text);

	if (start.size + rest.size >= WRAPPED_LIMIT)
		return text;
	memcpy(buffer, start.data, start.size);
	buffer[start.size] = ' ';
	memcpy(buffer + start.size + 1, rest.data, rest.size);
	return (struct ksym_bytes){ buffer, start.size + 1 + rest.size };
}

/* A report's header may have been wrapped before its release is complete. */
static bool find_boot(struct ksym_log *log, struct ksym_log_line *line,
		      const struct ksym_log_line *previous)
{
	struct ksym_bytes text = line->text;
	uint8_t buffer[WRAPPED_LIMIT];

	if (previous && memchr(text.data, '#', text.size)) {
		const struct ksym_bytes header = ksym_find_text(previous->text, " Comm: ");

		if (header.data && !ksym_find_text(header, " #").data)
			text = unwrap(previous, text, buffer);
	}
	return ksym_log_find_boot(log, line, text);
}

/* Mail may have left the label of a PC on the line before. s390 and ftrace put theirs there. */
static void recover_role(struct ksym_log *log, const struct ksym_log_line *previous,
			 struct ksym_bytes text, struct ksym_log_frame *frame)
{
	struct ksym_log_frame found[KSYM_FRAMES_PER_LINE];
	uint8_t buffer[WRAPPED_LIMIT];

	log->next_is_pc = ksym_find_text(previous->text, "Last Breaking-Event-Address:").data ||
			  ksym_find_text(previous->text, "ftrace failed").data ||
			  ksym_find_text(previous->text, "ftrace faulted").data;
	if (ksym_log_frames_find(unwrap(previous, text, buffer), found) &&
	    (found->role == KSYM_PC || found->role == KSYM_WARNING_SITE))
		frame->role = found->role;
}

/* Finds the frames of a trace that are exact PCs, and do not say so. */
static void refine_role(struct ksym_log *log, struct ksym_log_frame *frame)
{
	const struct ksym_bytes name = frame->name;
	const uint64_t hash =
		ksym_hash_word(ksym_hash_bytes(name), name.size ? frame->offset : frame->address);

	if (frame->role == KSYM_PC) {
		log->pc = hash;
		log->pc_leads_trace = true;
		log->next_is_pc = false;
	} else if (frame->role == KSYM_UNRELIABLE && hash == log->pc) {
		frame->role = KSYM_PC;
	} else if (frame->role == KSYM_IN_TRACE) {
		const bool starts_tracer_stack = name.size && !frame->size && !log->in_tracer_stack;

		if (log->next_is_pc || starts_tracer_stack ||
		    (log->pc_leads_trace && hash == log->pc))
			frame->role = KSYM_PC;
		log->pc_leads_trace = false;
		log->next_is_pc = ksym_arch_is_interrupt_entry(log->boot->arch, name);
	}
}

/* An x86 trace ends with the registers of the program that entered the kernel. */
static bool is_user_pc(struct ksym_log *log, struct ksym_bytes text,
		       const struct ksym_log_frame *pc)
{
	log->in_32_bit_mode = ksym_find_text(text, " 0023:").data;
	log->in_user_mode =
		log->in_32_bit_mode || ksym_find_text(text, " 0033:").data ||
		ksym_find_text(text, " e033:0x").data ||
		(ksym_find_text(text, "EIP: 0x").data && pc->address < I386_KERNEL_START);
	return log->in_user_mode;
}

/* The kernel gives every frame a size, so in its traces one that ends at the offset was cut. */
static bool is_cut_in_offset(struct ksym_log *log, struct ksym_bytes text,
			     const struct ksym_log_frame *frame)
{
	if (frame && frame->name.size && !frame->size)
		return log->in_kernel_trace && frame->name.data[frame->name.size + 1] == '0' &&
		       ksym_is_hex(text.data[frame->end - 1]);
	if (frame || ksym_cut(&text, "Call Trace:") || ksym_cut(&text, "Call trace:"))
		log->in_kernel_trace = true;
	else if (ksym_cut(&text, "</TASK>") || ksym_cut(&text, "]---") || ksym_cut(&text, "@["))
		log->in_kernel_trace = false;
	return false;
}

static bool find_frames(struct ksym_log *log, struct ksym_log_line *line,
			const struct ksym_log_line *previous)
{
	struct ksym_log_frame frames[KSYM_FRAMES_PER_LINE];
	struct ksym_bytes text = line->text;
	size_t count = ksym_log_frames_find(text, frames);

	if (count && previous && !previous->frames)
		recover_role(log, previous, text, frames);

	/* Mail may have moved a frame's module to a line of its own. */
	if (!count && previous && previous->frames)
		ksym_log_frame_read_module(text, &previous->frames[previous->frame_count - 1]);
	if (count == 1 && frames->role == KSYM_PC && is_user_pc(log, text, frames))
		count = 0;
	if (is_cut_in_offset(log, text, count ? frames : NULL))
		count = 0;
	log->pcs_in_a_row = count == 1 && frames->role == KSYM_PC ? log->pcs_in_a_row + 1 : 0;
	for (struct ksym_log_frame *frame = frames; frame < frames + count; frame++) {
		refine_role(log, frame);
		frame->start = bytes_for(line, frame->start + 1) - 1;
		frame->end = bytes_for(line, frame->end);
	}
	log->in_tracer_stack = count;
	log->next_is_pc &= count > 0;
	line->frames = count ? keep(line, frames, count * sizeof(*frames)) : NULL;
	line->frame_count = count;
	return !count || line->frames;
}

static bool is_not_blank(uint8_t c)
{
	return !ksym_is_blank(c);
}

/* Adds the line's code to the log's, and returns what precedes it; no data if it has none. */
static struct ksym_bytes read_code(struct ksym_log *log, struct ksym_bytes text)
{
	struct ksym_bytes prefix = text, code = ksym_find_text(text, "Code: ");

	if (code.data) {
		prefix.size -= code.size + strlen("Code: ");
	} else if (log->dump_lines) {
		log->dump_lines--;
		for (int i = 0; i < DUMP_WORDS; i++) {
			ksym_cut_run(&prefix, ksym_is_blank);
			ksym_cut_run(&prefix, is_not_blank);
		}
		code = ksym_bytes_from(text, prefix.size);
	} else {
		if (ksym_cut(&prefix, "Instruction dump:"))
			log->dump_lines = DUMP_LINES;
		log->code.count = 0;
		return code;
	}

	/* Where the reports of two CPUs are mixed, it may be the code of either PC. */
	log->code = (struct ksym_code_line){
		.follows_pc = log->pcs_in_a_row == 1,
		.is_user = log->in_user_mode,
		.arch = log->in_32_bit_mode ? ksym_x86.names[0].arch : log->boot->arch,
	};
	log->in_user_mode = log->in_32_bit_mode = false;
	log->code.is_cut = !ksym_code_line_add(&log->code, code);
	return prefix;
}

/* If mail has wrapped a "Code:" line, the listing follows its last part. */
static bool find_code(struct ksym_log *log, struct ksym_log_line *line,
		      struct ksym_log_line *previous)
{
	const struct ksym_bytes text = line->text, rest = ksym_text_unquote(text);
	const bool goes_on = previous && log->code.count && !log->code.is_cut && !log->dump_lines &&
			     rest.size && ksym_code_line_add(&log->code, rest);
	const struct ksym_bytes prefix =
		goes_on ? ksym_bytes_slice(text, 0, text.size - rest.size) : read_code(log, text);

	/* A listing may be there already: decodecode's, or an excerpt of ours. */
	if (previous && previous->code &&
	    (goes_on || ksym_bytes_end_with(text, KSYM_LITERAL("All code")) ||
	     ksym_find_text(text, KSYM_EXCERPT_RULE).data))
		free(KSYM_TAKE(previous->code));

	/* With no mark, only powerpc's fixed width shows where instructions start. */
	if (!prefix.data ||
	    !(log->code.mark || (log->code.word_size == 4 && log->code.count >= DUMP_WORDS)))
		return true;
	log->code.prefix_size = bytes_for(line, prefix.size + 1) - 1;
	line->code = keep(line, &log->code, sizeof(log->code));
	return line->code;
}

static void release_line(const struct ksym_log_line *line)
{
	free((void *)line->bytes.data);
	free(line->frames);
	free(line->code);
}

bool ksym_log_add(struct ksym_log *log, struct ksym_bytes bytes, size_t number, bool goes_on)
{
	struct ksym_log_line line = { .number = number };

	if (!ksym_reserve(&log->lines, 1) ||
	    !copy_line(&line, bytes, !log->in_mid_line && !goes_on))
		return false;

	struct ksym_log_line *previous =
		log->lines.count ? &log->lines.items[log->lines.count - 1] : NULL;

	if (!find_boot(log, &line, previous) ||
	    (line.text.size && !find_code(log, &line, previous)) ||
	    !find_frames(log, &line, previous)) {
		release_line(&line);
		return false;
	}
	log->in_mid_line = goes_on;
	line.memory += previous && previous->boot == line.boot ? 0 : sizeof(*line.boot);
	log->memory += line.memory;
	log->lines.items[log->lines.count++] = line;
	return true;
}

void ksym_log_drop(struct ksym_log *log, size_t count)
{
	struct ksym_log_line *lines = log->lines.items;

	for (size_t i = 0; i < count; i++) {
		log->memory -= lines[i].memory;
		release_line(&lines[i]);
	}
	log->lines.count -= count;
	if (count)
		memmove(lines, lines + count, log->lines.count * sizeof(*lines));
	while (log->oldest_boot != (log->lines.count ? lines->boot : log->boot)) {
		KSYM_FREED struct ksym_log_boot *past = log->oldest_boot;

		log->oldest_boot = past->next;
	}
}

void ksym_log_release(struct ksym_log *log)
{
	ksym_log_drop(log, log->lines.count);
	free(log->lines.items);
	free(log->boot);
}
