/* Source positions, printed the same way by every command. */
#pragma once

#include <stdio.h>

#include "cli/command.h"
#include "include/ksym.h"

/* Entries for a command's table of options, without their braces. */
#define CLI_SOURCE_OPTION "source", 's', NULL, "show the source text around each position"
#define CLI_SOURCE_DIR_OPTION "source-dir", 0, "DIR", "a kernel or module source tree; repeatable"

/* The frames of one answer, innermost first. */
struct frames {
	const struct ksym_answer *answer;
	enum ksym_reason reason; /* why there are none */
	size_t count;
	struct ksym_frame items[KSYM_FRAME_LIMIT];
};

/* False if there are none. Borrows `answer`; `flags` are those of ksym_lines(). */
bool frames_find(struct frames *frames, struct ksym_kernel *kernel,
		 const struct ksym_answer *answer, unsigned int flags);

/* "fs/read_write.c:594" */
void print_position(FILE *out, const struct ksym_frame *frame);

/* ksym_source_line(), as bytes. */
bool source_line(struct ksym_kernel *kernel, const struct ksym_answer *answer, const char *file,
		 uint32_t line, struct ksym_bytes *text);

/* The lines around a frame, each ended by `ending`. Complains, once, of a file that is missing. */
void print_source(struct ksym_kernel *sources, const struct ksym_answer *answer,
		  const struct ksym_frame *frame, const char *ending);

/*
 * An indented line for each frame, or one that says why a named answer has none; with
 * `sources`, the kernel, also the text around each.
 */
void print_frames(const struct frames *frames, struct ksym_kernel *sources);

/* The fields of a position, into the JSON object that is open. True if it had the source text. */
bool json_frame(const struct ksym_frame *frame, const struct ksym_answer *answer,
		struct ksym_kernel *sources);

/* "frames", and the reason if there are none, into the JSON object that is open. */
void json_frames(const struct frames *frames, struct ksym_kernel *sources);

/* log.c: a log's own bytes and what `ksym decode` adds to them, or an object for each frame. */
struct log_view {
	bool shows_source, of_addresses;

	/* The new message of a journal's record, so far. These start zeroed. */
	FILE *message;
	char *text;
	size_t size, size_before;
};

/* False if memory ran out. */
bool print_log_line(struct log_view *view, const struct ksym_decoded_line *line);
void json_log_line(const struct ksym_decoded_line *line, bool shows_source);
