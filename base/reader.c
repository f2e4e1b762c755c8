#include "base/reader.h"

#include <errno.h>

struct ksym_reader *ksym_reader_new(int fd)
{
	struct ksym_reader *reader = malloc(sizeof(*reader));

	if (reader) {
		/* Pages of the buffer that are never needed stay untouched. */
		memset(reader, 0, offsetof(struct ksym_reader, buffer));
		reader->fd = fd;
	}
	return reader;
}

static void refill(struct ksym_reader *reader)
{
	reader->end -= reader->start;
	memmove(reader->buffer, reader->buffer + reader->start, reader->end);
	reader->start = 0;
	if (reader->before_read)
		reader->before_read();

	ssize_t got = TEMP_FAILURE_RETRY(
		read(reader->fd, reader->buffer + reader->end, KSYM_LINE_LIMIT - reader->end));

	if (got > 0)
		reader->end += (size_t)got;
	else
		reader->drained = true;
	if (got < 0)
		reader->error = errno;
}

bool ksym_reader_next(struct ksym_reader *reader, struct ksym_bytes *line)
{
	for (;;) {
		const uint8_t *start = reader->buffer + reader->start;
		size_t size = reader->end - reader->start;
		const uint8_t *newline = memchr(start, '\n', size);

		if (!newline && size < KSYM_LINE_LIMIT && !reader->drained) {
			refill(reader);
			continue;
		}
		if (!size)
			return false;
		reader->number += !reader->cut;
		reader->cut = !newline && size == KSYM_LINE_LIMIT;

		/* Text whose lines end in carriage returns is best cut between two of them. */
		const uint8_t *last = reader->cut ? memrchr(start, '\r', size) : newline;

		*line = (struct ksym_bytes){ start, last ? (size_t)(last - start) + 1 : size };
		reader->start += line->size;
		return true;
	}
}
