/* Lines from a file or a pipe, as they arrive, in bounded memory. */
#pragma once

#include "base/bytes.h"

#define KSYM_LINE_LIMIT (64 * KSYM_KIB)

struct ksym_reader {
	int fd;
	/* Called before each read, which may block: the place to flush answers. May be NULL. */
	void (*before_read)(void);

	size_t number; /* of the last line returned, from 1 */
	bool cut; /* that line was longer than the limit; the next call returns more of it */
	int error; /* errno of the read that failed */

	size_t start, end;
	bool drained;
	uint8_t buffer[KSYM_LINE_LIMIT];
};

/* A reader for the caller to free(); it borrows `fd`. NULL if memory ran out. */
struct ksym_reader *ksym_reader_new(int fd);

/* The next line with its ending, valid until the next call; false at the end or on an error. */
bool ksym_reader_next(struct ksym_reader *reader, struct ksym_bytes *line);
