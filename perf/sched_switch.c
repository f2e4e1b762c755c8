#include "perf/sched_switch.h"

#include "base/text.h"

static bool number_after(struct ksym_bytes text, const char *label, uint64_t *number)
{
	struct ksym_bytes rest = ksym_find_text(text, label);

	return ksym_parse_number(ksym_take_run(&rest, ksym_is_word_char), number);
}

/* From a line such as "field:pid_t prev_pid; offset:24; size:4; signed:1;". */
static bool parse_field(struct ksym_bytes text, const char *name, struct ksym_trace_field *field)
{
	struct ksym_bytes rest = ksym_find_text(text, name), line;

	return ksym_text_line(&rest, &line) && number_after(line, "offset:", &field->offset) &&
	       number_after(line, "size:", &field->size) &&
	       (field->size == sizeof(uint32_t) || field->size == sizeof(uint64_t));
}

/*
 * The bits have moved several times, but the format always gives each a letter: { 0x02, "D" }. The
 * one that marks a preemption has none.
 */
static void parse_states(struct ksym_bytes text, struct ksym_switch_format *format)
{
	for (text = ksym_find_text(text, "__print_flags(");
	     (text = ksym_find_text(text, "{ ")).size;) {
		uint64_t bit;

		if (!ksym_parse_number(ksym_take_run(&text, ksym_is_word_char), &bit) ||
		    !ksym_skip(&text, ", \""))
			continue;
		format->stopped_states |= bit;
		if (text.size && strchr("XZx", text.data[0]))
			format->dead_states |= bit;
	}
}

bool ksym_switch_format_parse(const struct ksym_feed *feed, struct ksym_switch_format *format)
{
	const struct ksym_bytes text = ksym_bytes_of(feed->switch_format ?: "");

	*format = (struct ksym_switch_format){ .is_big_endian = feed->is_big_endian };
	parse_states(text, format);
	return format->stopped_states && number_after(text, "\nID: ", &format->id) &&
	       parse_field(text, " prev_pid;", &format->prev_pid) &&
	       parse_field(text, " prev_state;", &format->prev_state) &&
	       parse_field(text, " next_pid;", &format->next_pid);
}

static uint64_t read_field(struct ksym_cursor *data, struct ksym_trace_field field)
{
	struct ksym_cursor at = ksym_cursor_at(data->bytes, field.offset, data->big_endian);
	const uint64_t value = ksym_cursor_word(&at, (size_t)field.size);

	data->overrun |= at.overrun;
	return value;
}

bool ksym_switch_read(const struct ksym_switch_format *format, struct ksym_bytes raw,
		      struct ksym_switch *out)
{
	struct ksym_cursor sized = ksym_cursor_at(raw, 0, format->is_big_endian);
	struct ksym_cursor data = ksym_cursor_at(ksym_cursor_take(&sized, ksym_cursor_u32(&sized)),
						 0, format->is_big_endian);
	const uint64_t state = read_field(&data, format->prev_state);

	out->prev = (uint32_t)read_field(&data, format->prev_pid);
	out->next = (uint32_t)read_field(&data, format->next_pid);
	out->prev_state = state & format->dead_states	 ? KSYM_TASK_DEAD :
			  state & format->stopped_states ? KSYM_TASK_BLOCKED :
							   KSYM_TASK_RUNNABLE;
	return !data.overrun;
}
