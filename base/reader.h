/* Lines from an input, as they arrive, in bounded memory. */
#pragma once

#include "base/input.h"

#define KSYM_LINE_LIMIT (64 * KSYM_KIB)

/* Start it zeroed, but for `input`. */
struct ksym_reader {
	struct ksym_input *input;

	size_t number; /* of the last line returned, from 1 */
	bool cut; /* that line was longer than the limit; the next call returns more of it */
	struct ksym_error failure; /* of the read that failed; it does not name the file */

	size_t start, end;
	bool at_end, saw_newline, shares_number;
	uint8_t buffer[KSYM_LINE_LIMIT];
};

/* One to free(), which borrows `input`. NULL if memory ran out. */
struct ksym_reader *ksym_reader_new(struct ksym_input *input);

/*
 * For a reader without an input: this moves in as much of `rest` as fits, and take() returns
 * the lines that are whole, or with `at_end` set the last one too.
 */
void ksym_reader_add(struct ksym_reader *reader, struct ksym_bytes *rest);
bool ksym_reader_take(struct ksym_reader *reader, struct ksym_bytes *line);

/* The next line with its ending, valid until the next call; false at the end or on a failure. */
bool ksym_reader_next(struct ksym_reader *reader, struct ksym_bytes *line);
