/* Lines that mail has wrapped at a space. */
#include "oops/log.h"

/* Mailers wrap at 72 to 80 columns, of which the marks of a quotation may take some. */
#define NARROWEST_MAIL 66
#define WIDEST_MAIL 80

#define ADDRESS_DIGITS 16

struct ksym_bytes ksym_log_unwrap(struct ksym_bytes start, struct ksym_bytes rest,
				  uint8_t buffer[static KSYM_WRAPPED_LIMIT])
{
	const struct ksym_bytes left = ksym_text_trim(start), right = ksym_text_unquote(rest);

	if (left.size + right.size >= KSYM_WRAPPED_LIMIT)
		return rest;
	memcpy(buffer, left.data, left.size);
	buffer[left.size] = ' ';
	memcpy(buffer + left.size + 1, right.data, right.size);
	return (struct ksym_bytes){ buffer, left.size + 1 + right.size };
}

/* A terminal wraps anywhere, and half an address could pass for a whole one. */
static bool splits_address(struct ksym_bytes start, struct ksym_bytes rest)
{
	const size_t before = ksym_cut_run(&start, ksym_is_hex).size;
	const size_t after = ksym_take_run(&rest, ksym_is_hex).size;

	return before && after && before + after == ADDRESS_DIGITS;
}

/* Only where the kernel's lines have a prefix does the lack of one mark the rest of a line. */
static bool continues(const struct ksym_log_line *previous, const struct ksym_log_line *line)
{
	const struct ksym_bytes start = ksym_text_unquote(previous->text);
	const struct ksym_bytes rest = ksym_text_unquote(line->text);
	struct ksym_bytes words = rest;

	return rest.size && start.size + 1 + ksym_text_word(&words).size > NARROWEST_MAIL &&
	       !splits_address(start, rest) && !ksym_log_has_prefix(rest) &&
	       (previous->wrapped_from || ksym_log_has_prefix(start));
}

/* The wrap may have parted a frame of a trace from its "(unreliable)", or its name from its
 * address. */
static void review_frame(struct ksym_log_line *first, const struct ksym_log_line *rest)
{
	struct ksym_log_frame whole;

	if (first->frame_count != 1 || first->frames->role != KSYM_IN_TRACE ||
	    !ksym_log_frames_find(first->unwrapped, &whole, 1))
		return;
	if (whole.role == KSYM_UNRELIABLE)
		first->frames->role = KSYM_UNRELIABLE;
	if (whole.name.size && !first->frames->name.size && rest->frames) {
		rest->frames->address = whole.address;
		free(KSYM_TAKE(first->frames));
		first->frame_count = 0;
	}
}

bool ksym_log_join_wrapped(struct ksym_log *log, struct ksym_log_line *line)
{
	struct ksym_log_boot *boot = line->boot;
	const struct ksym_log_line *previous = ksym_log_held_line(log, log->added);

	if (boot->has_long_lines)
		return true;
	boot->has_long_lines =
		ksym_text_unquote(line->text).size > WIDEST_MAIL && ksym_log_has_prefix(line->text);

	/* Code is followed across lines by its own rules. */
	if (!previous || previous->boot != boot || previous->code || line->code ||
	    !continues(previous, line))
		return true;

	struct ksym_log_line *first =
		ksym_log_held_line(log, previous->wrapped_from ?: previous->place);
	uint8_t buffer[KSYM_WRAPPED_LIMIT];

	if (!first)
		return true;

	const struct ksym_bytes joined = ksym_log_unwrap(
		first->unwrapped.size ? first->unwrapped : first->text, line->text, buffer);

	if (joined.data != buffer)
		return true;

	uint8_t *copy = realloc((void *)first->unwrapped.data, joined.size);

	if (!copy)
		return false;
	line->memory += joined.size - first->unwrapped.size;
	line->wrapped_from = first->place;
	first->unwrapped = (struct ksym_bytes){ memcpy(copy, buffer, joined.size), joined.size };
	review_frame(first, line);
	return true;
}
