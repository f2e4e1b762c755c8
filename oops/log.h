/*
 * A log, line by line: what each line holds, and which boot it is from. A boot shows its KASLR
 * offset only after the trace, so lines wait here until the caller drops them. It must do so
 * as they mount up, for memory to stay bounded.
 */
#pragma once

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/text.h"
#include "boot/boot.h"

/* ---- frame.c: the frames in one line, whatever comes before them ---- */

/* "f+0x1a/0x90 [module]", an address, or an address and then such a name. */
struct ksym_log_frame {
	size_t start, end; /* of the name and the module; without a name, of the address */
	struct ksym_bytes name, module; /* either may be empty */
	uint64_t address, offset, size; /* the address and the size are 0 if they are not shown */
	struct ksym_build_id build_id; /* the module's */
	enum ksym_frame_role role;
	enum {
		KSYM_NOT_CUT,
		KSYM_CUT_BEFORE_MODULE, /* a pager ended the line, so a module may have followed */
		KSYM_CUT_IN_MODULE, /* perhaps in the middle of the module's name */
	} cut;
	bool is_bare; /* "0x...", which is how %pS prints an address that has no name */
	bool is_decoded; /* a source position follows already */
};

/* `text` is trimmed at its end, and has no colour codes. Returns how many it found. */
size_t ksym_log_frames_find(struct ksym_bytes text,
			    struct ksym_log_frame frames[static KSYM_FRAMES_PER_LINE]);

/* Sets the module and its build-id, or just the build-id, if the line holds only that. */
void ksym_log_frame_read_module(struct ksym_bytes text, struct ksym_log_frame *frame);

/* A frame with other text in place of its offset, between `before` and `after`. False if none. */
bool ksym_log_frame_read_around(struct ksym_bytes text, struct ksym_bytes before,
				struct ksym_bytes after, struct ksym_log_frame *frame);

/* Some kernels print the header of the ELF note in place of the id that it holds. */
struct ksym_build_id ksym_logged_build_id(struct ksym_bytes hex);

/* ---- prefix.c: what comes before the kernel's own words in a line ---- */

struct ksym_log_prefix {
	struct ksym_bytes message;
	uint64_t caller; /* differs for each task and each CPU; 0 if the line shows none */
	uint64_t time; /* of a record of /dev/kmsg, in microseconds; else 0 */
};

struct ksym_log_prefix ksym_log_prefix_read(struct ksym_bytes text);

/* ---- excerpt.c: the "Code:" line of an oops, with the instructions around the fault ---- */

/* Twice the most that any architecture prints. */
#define KSYM_CODE_WORD_LIMIT 128

/* As the log has it: numbers, whose bytes are in no order yet. */
struct ksym_code_line {
	uint32_t words[KSYM_CODE_WORD_LIMIT];
	uint8_t count;
	uint8_t word_size;
	uint8_t fault; /* the marked word; `count` if the line has none */
	char mark; /* '<', '(' or 0 */
	bool is_cut; /* a word was damaged, so the next line's would be out of place */

	struct ksym_arch arch; /* as far as the log had shown it by then */
	size_t prefix_size; /* of the line, before the label */
	bool is_user; /* it is the code of the program that entered the kernel */
	bool follows_pc; /* the line before it has the frame of the marked word */
};

/* Adds the words that start `text` to a line that starts zeroed. False if anything else follows. */
bool ksym_code_line_add(struct ksym_code_line *line, struct ksym_bytes text);

/* Follows the offset in each line of an excerpt, which shows that a log has one already. */
#define KSYM_EXCERPT_RULE " | "

struct ksym_excerpt {
	struct ksym_code_listing listing; /* which points to the rest */
	const char *rows[KSYM_CODE_WORD_LIMIT];
	char texts[KSYM_CODE_WORD_LIMIT][320];
};

/* Disassembles the line, for the machine that its shape and `likely` tell. */
int ksym_code_line_list(const struct ksym_code_line *line, struct ksym_arch likely,
			struct ksym_excerpt *out, struct ksym_error *err);

/* ---- log.c: the lines that wait ---- */

struct ksym_log_boot {
	size_t number; /* from 0 */
	struct ksym_log_boot *next;
	struct ksym_boot_record record;
	struct ksym_arch arch; /* by the release or the registers: too weak to rule out a file */
	bool says_kaslr_disabled; /* which some kernels say wrongly */
	bool is_inherited; /* the release is only that of the boot before */
};

struct ksym_log_line {
	size_t number;
	struct ksym_log_boot *boot;
	uint64_t time; /* in microseconds since boot; 0 if it shows none */
	struct ksym_bytes bytes; /* with the line's ending; the frames' positions are in these */
	struct ksym_bytes text; /* what a reader sees of them, trimmed at its end */
	struct ksym_log_frame *frames;
	size_t frame_count;
	struct ksym_code_line *code; /* NULL unless it has some that is still to be disassembled */
	size_t memory; /* that all these take */
};

/* Starts zeroed. */
struct ksym_log {
	KSYM_VECTOR(struct ksym_log_line) lines;
	struct ksym_log_boot *oldest_boot, *boot; /* a list, which ends with the current one */
	size_t memory;

	/* What the lines so far say about the next. */
	uint64_t time;
	uint64_t pc; /* a hash of the latest exact PC */
	unsigned int pcs_in_a_row; /* the lines just before that each show a PC */
	struct ksym_code_line code; /* so far, if the next line may go on with it */
	bool in_user_mode, in_32_bit_mode; /* at the latest PC */
	bool pc_leads_trace, next_is_pc, in_kernel_trace, in_tracer_stack, boot_is_over,
		in_mid_line;
	unsigned int dump_lines;
};

/* Copies a line, or if it `goes_on` a part that is only passed on. False if memory ran out. */
bool ksym_log_add(struct ksym_log *log, struct ksym_bytes bytes, size_t number, bool goes_on);

/* Forgets the first `count` lines. */
void ksym_log_drop(struct ksym_log *log, size_t count);
void ksym_log_release(struct ksym_log *log);

/* ---- boots.c: what the lines say about the boot that wrote them ---- */

/* Finds the next line's boot and time, and adds what it says of that. False if memory ran out. */
bool ksym_log_find_boot(struct ksym_log *log, struct ksym_log_line *line, struct ksym_bytes text);

/* Whether the running kernel logged a frame of these lines, at the very same microsecond. */
bool ksym_running_kernel_logged(const struct ksym_log_line *lines, size_t count);
