#include "base/reader.h"

#include "base/text.h"

struct ksym_reader *ksym_reader_new(struct ksym_input *input)
{
	struct ksym_reader *reader = malloc(sizeof(*reader));

	/* As for an input, the buffer's pages stay untouched until they are needed. */
	if (reader) {
		memset(reader, 0, offsetof(struct ksym_reader, buffer));
		reader->input = input;
	}
	return reader;
}

/* Returns the room after the bytes that it still holds. */
static size_t make_room(struct ksym_reader *reader)
{
	reader->end -= reader->start;
	memmove(reader->buffer, reader->buffer + reader->start, reader->end);
	reader->start = 0;
	return KSYM_LINE_LIMIT - reader->end;
}

void ksym_reader_add(struct ksym_reader *reader, struct ksym_bytes *rest)
{
	const size_t room = make_room(reader);

	reader->end += ksym_bytes_move(rest, reader->buffer + reader->end, room);
}

static void refill(struct ksym_reader *reader)
{
	const size_t room = make_room(reader);
	size_t got;

	if (ksym_input_read(reader->input, reader->buffer + reader->end, room, &got,
			    &reader->failure))
		got = reader->end = 0; /* Drop the partial line: it would look whole. */
	reader->end += got;
	reader->at_end = !got;
}

/* A last CR may yet be followed by its LF, unless the lines so far have ended in CR alone. */
static bool is_whole(const struct ksym_reader *reader, struct ksym_bytes line,
		     struct ksym_bytes rest)
{
	if (ksym_bytes_end_with(line, KSYM_LITERAL("\r")) &&
	    (reader->saw_newline || !reader->number))
		return rest.size > 1 || (rest.size && rest.data[0] != '\r');
	return ksym_has_line_end(line);
}

bool ksym_reader_take(struct ksym_reader *reader, struct ksym_bytes *line)
{
	const struct ksym_bytes held = { reader->buffer + reader->start,
					 reader->end - reader->start };
	struct ksym_bytes rest = held;

	ksym_text_line(&rest, line);
	*line = ksym_bytes_slice(held, 0, held.size - rest.size);
	if (!line->size ||
	    !(reader->at_end || held.size == KSYM_LINE_LIMIT || is_whole(reader, *line, rest)))
		return false;

	const bool has_newline = line->data[line->size - 1] == '\n';

	reader->start += line->size;
	reader->number += !reader->shares_number;
	reader->cut = line->size == KSYM_LINE_LIMIT && !ksym_has_line_end(*line);
	reader->saw_newline |= has_newline;
	/* Where lines end in LF, editors do not count one for a stray CR. */
	reader->shares_number = reader->cut || (reader->saw_newline && !has_newline);
	return true;
}

bool ksym_reader_next(struct ksym_reader *reader, struct ksym_bytes *line)
{
	for (; !ksym_reader_take(reader, line); refill(reader))
		if (reader->at_end)
			return false;
	return true;
}
