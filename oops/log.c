#include "oops/log.h"
#include "oops/journal.h"

/* Before Linux 6.2, powerpc prints its code under a heading, so many words to a line. */
#define DUMP_LINES 2
#define DUMP_WORDS 8

/* "f+1" and a blank */
#define SHORTEST_FRAME 4

/* Makes the line own its bytes. If it is `whole` it gets a text, which may follow those. */
static bool copy_line(struct ksym_log_line *line, bool whole)
{
	struct ksym_bytes bytes = line->bytes;
	const bool is_plain = !memchr(bytes.data, '\033', bytes.size) &&
			      !ksym_find_text(bytes, KSYM_NO_BREAK_SPACE).data &&
			      !ksym_find_text(bytes, "#01").data;
	uint8_t *copy =
		malloc(line->memory = line->record.size + bytes.size * (is_plain ? 1 : 2) + 1);

	if (!copy)
		return false;
	line->bytes = (struct ksym_bytes){ memcpy(copy, bytes.data, bytes.size), bytes.size };
	line->text = (struct ksym_bytes){ copy, whole ? bytes.size : 0 };
	copy += bytes.size;
	if (line->record.size)
		line->record.data = memcpy(copy, line->record.data, line->record.size);
	if (whole && !is_plain) {
		copy += line->record.size;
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

/* A place in a line's text, and the same place in its bytes. It only moves forward. */
struct position {
	size_t in_text, in_bytes;
};

/* How many of the line's bytes hold so many of its text. */
static size_t bytes_for(const struct ksym_log_line *line, struct position *at, size_t count)
{
	if (line->text.data == line->bytes.data)
		return count;

	struct ksym_bytes rest = ksym_bytes_from(line->bytes, at->in_bytes);

	for (uint8_t c; at->in_text < count && ksym_take_plain(&rest, &c);)
		at->in_text++;
	return at->in_bytes = line->bytes.size - rest.size;
}

/* Those that were found in the text, as the line's own. NULL if there are none. */
static struct ksym_log_frame *keep_frames(struct ksym_log_line *line, struct ksym_log_frame *frames,
					  size_t count)
{
	struct position at = { 0 };

	for (struct ksym_log_frame *frame = frames; frame < frames + count; frame++) {
		frame->start = bytes_for(line, &at, frame->start + 1) - 1;
		frame->end = bytes_for(line, &at, frame->end);
	}
	return count ? keep(line, frames, count * sizeof(*frames)) : NULL;
}

/* A report's header may have been wrapped before its release is complete. */
static bool find_boot(struct ksym_log *log, struct ksym_log_line *line,
		      const struct ksym_log_line *previous)
{
	struct ksym_bytes text = line->text;
	uint8_t buffer[KSYM_WRAPPED_LIMIT];

	if (previous && memchr(text.data, '#', text.size)) {
		const struct ksym_bytes header = ksym_find_text(previous->text, " Comm: ");

		if (header.data && !ksym_find_text(header, " #").data)
			text = ksym_log_unwrap(previous->text, text, buffer);
	}
	return ksym_log_find_boot(log, line, text);
}

/* Mail may have left the label of a PC on the line before. s390 and ftrace put theirs there. */
static void recover_role(struct ksym_log_task *task, const struct ksym_log_line *previous,
			 struct ksym_bytes text, struct ksym_log_frame *frame)
{
	struct ksym_log_frame found;
	uint8_t buffer[KSYM_WRAPPED_LIMIT];

	task->next_is_pc |= ksym_find_text(previous->text, "Last Breaking-Event-Address:").data ||
			    ksym_find_text(previous->text, "ftrace failed").data ||
			    ksym_find_text(previous->text, "ftrace faulted").data;
	if (ksym_log_frames_find(ksym_log_unwrap(previous->text, text, buffer), &found, 1) &&
	    (found.role == KSYM_PC || found.role == KSYM_WARNING_SITE))
		frame->role = found.role;
}

/* A string of JSON cannot hold a line's ending, so no line may be added inside it. */
static bool is_json(struct ksym_bytes text)
{
	text = ksym_text_trim(text);
	return ksym_is_other_journal_json(text) || ksym_skip(&text, "{\"") ||
	       ksym_skip(&text, "\"");
}

static bool find_frames(struct ksym_log *log, struct ksym_log_line *line,
			const struct ksym_log_line *previous)
{
	const struct ksym_bytes text = line->text;
	struct ksym_log_frame *frames = log->found.items;
	size_t count = ksym_log_frames_find(text, frames, log->found.capacity) ?:
			       ksym_log_tool_frame_find(text, frames);

	if (count && previous && !previous->frames)
		recover_role(log->task, previous, text, frames);

	/* Mail may have moved a frame's module to a line of its own. */
	if (!count && previous && previous->frames)
		ksym_log_frame_read_module(text, &previous->frames[previous->frame_count - 1]);
	count = line->frame_count = ksym_log_task_add(log, line, frames, count);
	line->is_one_line =
		count > 1 || (count && (frames->printer >= KSYM_BY_SAMPLER || is_json(text) ||
					ksym_log_frame_is_in_event(text, frames)));
	line->frames = keep_frames(line, frames, count);
	return !count || line->frames;
}

static bool find_words(struct ksym_log *log, struct ksym_log_line *line)
{
	line->word_count = ksym_log_words_find(line->text, log->found.items, log->found.capacity);
	line->boot->is_kernel_log |=
		line->time || line->is_in_record || ksym_find_text(line->text, " kernel: ").data ||
		(line->word_count && ksym_log_prefix_read(line->text).is_from_dmesg);
	line->words = keep_frames(line, log->found.items, line->word_count);
	return !line->word_count || line->words;
}

/* Adds the line's code to the task's, and returns what precedes it; no data if it has none. */
static struct ksym_bytes read_code(struct ksym_log *log, struct ksym_bytes text)
{
	struct ksym_log_task *task = log->task;
	struct ksym_bytes prefix = text, code = ksym_find_text(text, "Code: ");

	if (code.data && !task->repeats_first_oops && !is_json(text)) {
		prefix.size -= code.size + strlen("Code: ");
	} else if (task->dump_lines) {
		task->dump_lines--;
		for (int i = 0; i < DUMP_WORDS; i++) {
			ksym_cut_run(&prefix, ksym_is_blank);
			ksym_cut_run(&prefix, ksym_is_not_blank);
		}
		code = ksym_bytes_from(text, prefix.size);
	} else {
		if (ksym_cut(&prefix, "Instruction dump:"))
			task->dump_lines = DUMP_LINES;
		task->code.count = 0;
		return (struct ksym_bytes){ 0 };
	}

	/* Where the reports of two CPUs are mixed, it may be the code of either PC. */
	task->code = (struct ksym_code_line){
		.pc_line = task->pcs_in_a_row == 1 ? task->latest : 0,
		.is_user = task->in_user_mode,
		.arch = task->in_32_bit_mode ? ksym_x86.names[0].arch : log->boot->arch,
	};
	task->in_user_mode = task->in_32_bit_mode = false;
	task->code.is_cut = !ksym_code_line_add(&task->code, code);

	/* arm64 prints its code at the end of the oops. */
	if (task->code.word_size == 4 && task->report.oops_number && task->report.pc_count == 1)
		task->code.pc_line = task->report.pc_line;
	return prefix;
}

/* If mail has wrapped a "Code:" line, the listing follows its last part. */
static bool find_code(struct ksym_log *log, struct ksym_log_line *line,
		      struct ksym_log_line *previous)
{
	struct ksym_log_task *task = log->task;
	const struct ksym_bytes text = line->text, rest = ksym_text_unquote(text);
	const bool goes_on = previous && task->code.count && !task->code.is_cut &&
			     !task->dump_lines && rest.size &&
			     ksym_code_line_add(&task->code, rest);
	const struct ksym_bytes prefix =
		goes_on ? ksym_bytes_slice(text, 0, text.size - rest.size) : read_code(log, text);

	/* A listing may be there already: decodecode's, or an excerpt of ours. */
	if (previous && goes_on)
		free(KSYM_TAKE(previous->code));
	else if (previous && previous->code)
		previous->code->is_listed = ksym_bytes_end_with(text, KSYM_LITERAL("All code")) ||
					    ksym_find_text(text, KSYM_EXCERPT_RULE).data;

	/* With no mark, only powerpc's fixed width shows where instructions start. */
	if (!prefix.data ||
	    !(task->code.mark || (task->code.word_size == 4 && task->code.count >= DUMP_WORDS)))
		return true;
	task->code.prefix_size = bytes_for(line, &(struct position){ 0 }, prefix.size + 1) - 1;
	line->code = keep(line, &task->code, sizeof(task->code));
	return line->code;
}

static void release_line(const struct ksym_log_line *line)
{
	free((void *)line->bytes.data);
	free((void *)line->unwrapped.data);
	free(line->frames);
	free(line->words);
	free(line->code);
}

static bool read_text(struct ksym_log *log, struct ksym_log_line *line)
{
	const struct ksym_log_task *task = ksym_log_find_task(log, ksym_log_caller(line->text));
	struct ksym_log_line *previous = ksym_log_held_line(log, task->latest);
	const struct ksym_log_boot *boot = log->boot;

	if (!ksym_reserve(&log->found, line->text.size / SHORTEST_FRAME + 2) ||
	    !find_boot(log, line, previous))
		return false;

	/* Unless this is a header that took its headline along, no task lives on. */
	if (boot != line->boot && !(previous && previous->boot == line->boot)) {
		log->tasks[0] = (struct ksym_log_task){ .caller = task->caller };
		log->task = log->tasks;
		log->task_count = 1;
		previous = NULL;
	}
	if ((line->text.size && !find_code(log, line, previous)) ||
	    !find_frames(log, line, previous) || (log->finds_words && !find_words(log, line)) ||
	    !ksym_log_join_wrapped(log, line))
		return false;
	log->task->latest = line->place;
	return true;
}

bool ksym_log_add(struct ksym_log *log, struct ksym_log_line *line, bool is_text)
{
	const struct ksym_log_line *last = ksym_log_held_line(log, log->added);
	const struct ksym_log_boot *last_boot = last ? last->boot : NULL;

	line->place = log->added + 1;
	if (!ksym_reserve(&log->lines, 1) || !copy_line(line, is_text))
		return false;
	if (!(is_text ? read_text(log, line) : find_boot(log, line, NULL))) {
		release_line(line);
		return false;
	}
	line->memory += last_boot == line->boot ? 0 : sizeof(*line->boot);
	log->memory += line->memory;
	log->lines.items[log->lines.count++] = *line;
	log->added++;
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
	free(log->found.items);
	free(log->boot);
}
