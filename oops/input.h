/* From the bytes of a log's files to the kernel's lines, whatever those were wrapped in. */
#pragma once

#include "base/names.h"
#include "base/reader.h"
#include "oops/log.h"

/* ---- mail.c: undoing what a mail's headers say was done to its body ---- */

/* No encoder writes a longer line. */
#define KSYM_MAIL_LINE_LIMIT 1024

/* Of parts within parts. */
#define KSYM_MAIL_DEPTH_LIMIT 8

/* Starts zeroed. */
struct ksym_mail {
	struct ksym_mail_part {
		enum {
			KSYM_AS_IT_IS,
			KSYM_QUOTED_PRINTABLE,
			KSYM_BASE64,
		} encoding;
		bool in_header, has_type, is_binary, is_flowed, deletes_space;
		bool is_copy; /* HTML that repeats the plain text */
		bool owes_encoding; /* that header is held back until the type is known */
	} part;
	uint64_t boundaries[KSYM_MAIL_DEPTH_LIMIT]; /* hashes of the latest that were declared */
	size_t boundary_count;
	bool has_alternatives, gives_copy; /* the latter is about the lines to take */
	bool has_binary; /* some attachment was left as it is */

	bool in_mid_line;
	bool flows_on; /* the line before ended in a space, and its ending is held back */
	size_t quote_depth; /* of that line */
	struct ksym_bytes undone; /* that `body` has yet to get */
	uint8_t buffer[2 * KSYM_MAIL_LINE_LIMIT];
	struct ksym_reader body;
};

/* False if the line is none of an encoded mail's. Otherwise take all lines before the next. */
bool ksym_mail_add(struct ksym_mail *mail, struct ksym_bytes line);
bool ksym_mail_take(struct ksym_mail *mail, struct ksym_bytes *line);

/* For a body that was pasted without its headers. */
bool ksym_looks_quoted_printable(struct ksym_bytes line);

/* ---- input.c ---- */

/* Starts zeroed, but for `log`. */
struct ksym_log_input {
	struct ksym_log *log;
	char complaint[2 * KSYM_KIB]; /* about the first thing that could not be read */

	struct ksym_names files; /* the last is being read */
	struct ksym_reader reader;
	bool in_long_line, lacks_ending;
	struct ksym_mail mail;
	uint64_t journal_boot;
};

/* Adds a line to the log, or takes more of `rest`. False if neither could be done. */
bool ksym_log_input_step(struct ksym_log_input *input, struct ksym_bytes *rest,
			 bool *out_of_memory);

/* Once the file before is at its end. False if memory ran out. */
bool ksym_log_input_start_file(struct ksym_log_input *input, const char *name, bool is_same_boot);
