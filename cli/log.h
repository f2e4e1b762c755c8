/* From the operands of `decode` and `triage` to a decoder that has had the whole log. */
#pragma once

#include "cli/command.h"
#include "include/ksym.h"

#define CLI_FORCE_OPTION "force", 0, NULL, "use files even if sizes or code in the log differ"

/* Call this for each line that the decoder hands out. It passes on errors and warnings. */
void cli_log_review(const struct ksym_decoded_line *line);

struct cli_log {
	const char *name; /* for a message */
	const char *note; /* the decoder's last words, or NULL */
	bool is_whole; /* else that was complained of */
	bool is_utf16;
};

/* Like cli_options(), but a dump or a snapshot as the operand becomes the source of the boot. */
bool cli_log_options(const struct cli *cli, struct ksym_options *options);

/*
 * Feeds and finishes the decoder, and returns an exit status. For a command that `copies` its
 * input, the lines so far are handed out whenever that pauses. For any other, binary input is
 * refused.
 */
int cli_log_read(const struct cli *cli, struct ksym_decoder *decoder, bool copies,
		 struct cli_log *log);

/* Releases the options. If Ctrl-C ended the input, this ends the program as Ctrl-C would have. */
void cli_log_end(void);
