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

enum ksym_log_printer {
	KSYM_BY_KERNEL,
	KSYM_BY_PROCFS, /* /proc/PID/stack */
	KSYM_BY_SAMPLER, /* perf or bcc, whose stacks start with a PC */
	KSYM_BY_DEBUGGER, /* crash or a tracer, whose stacks do not */
};

/* "f+0x1a/0x90 [module]", an address, or an address and then such a name. */
struct ksym_log_frame {
	size_t start, end; /* of the name and the module; without a name, of the address */
	struct ksym_bytes name, module; /* either may be empty */
	struct ksym_bytes function; /* in place of `name`, if an address has one but no offset */
	uint64_t address, offset, size; /* the address and the size are 0 if they are not shown */
	struct ksym_build_id build_id; /* the module's */
	enum ksym_frame_role role;
	enum {
		KSYM_NOT_CUT,
		KSYM_CUT_BEFORE_MODULE, /* a pager ended the line, so a module may have followed */
		KSYM_CUT_IN_MODULE, /* perhaps in the middle of the module's name */
	} cut;
	enum ksym_log_printer printer;
	bool is_bare; /* "0x...", which is how %pS prints an address that has no name */
	bool is_32_bits; /* a word of eight digits, with no "0x" */
	bool is_decoded; /* a source position follows already */
	bool is_past; /* a PC that is just past the instruction that trapped */
	bool starts_stack; /* for a PC: it may instead be the first frame of another task */
	char unloaded[KSYM_MODULE_NAME_SIZE]; /* for a PC: its report's last unloaded module */
};

static inline bool ksym_is_name_char(uint8_t c)
{
	return ksym_is_word_char(c) || c == '.' || c == '$';
}

static inline bool ksym_is_module_char(uint8_t c)
{
	return ksym_is_word_char(c) || c == '-';
}

static inline bool ksym_is_not_blank(uint8_t c)
{
	return !ksym_is_blank(c);
}

/* `text` is trimmed at its end, and has no colour codes. Returns how many it found. */
size_t ksym_log_frames_find(struct ksym_bytes text, struct ksym_log_frame *frames, size_t limit);

/* context.c: reads backwards for the address and the role, as far as the frame before. */
void ksym_log_frame_read_context(struct ksym_bytes text, size_t floor,
				 struct ksym_log_frame *frame);

/* Whether the frame is in an event of ftrace or perf: "cat-7 [001] ..... 36.751576: name: ..." */
bool ksym_log_frame_is_in_event(struct ksym_bytes text, const struct ksym_log_frame *frame);

/* tools.c: the frame of a line that another program printed. */
bool ksym_log_tool_frame_find(struct ksym_bytes text, struct ksym_log_frame *frame);

/* words.c: each number that may be an address and has no name after it, as a raw PC. */
size_t ksym_log_words_find(struct ksym_bytes text, struct ksym_log_frame *words, size_t limit);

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
	bool is_from_dmesg; /* and no mere quotation mark or time of day, as any program may print
			     */
};

struct ksym_log_prefix ksym_log_prefix_read(struct ksym_bytes text);

/* Of any kind, but for the ">" of mail. */
bool ksym_log_has_prefix(struct ksym_bytes text);

/* The microseconds since boot in a line's "[  148.591464]". False if it has no such time. */
bool ksym_log_read_time(struct ksym_bytes text, uint64_t *time);

/* Just the caller, and much faster for a line that shows none. */
uint64_t ksym_log_caller(struct ksym_bytes text);

/* ---- modules.c: the list that follows "Modules linked in:" ---- */

/* "name(OE)" or "[last unloaded: name(OE)]" */
struct ksym_log_module {
	struct ksym_bytes name, flags;
	bool is_unloaded;
};

/* Takes the entry that starts `text`, and the space after it. */
bool ksym_log_take_module(struct ksym_bytes *text, struct ksym_log_module *module);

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
	bool is_listed; /* the log has its disassembly already */
	bool is_user; /* it is the code of the program that entered the kernel */
	size_t pc_line; /* the one whose frame is the marked word, by its place in the log; or 0 */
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
	bool is_kernel_log; /* a line has the prefix of one; only set if words are looked for */
	bool has_long_lines; /* so no mail has wrapped them */
	bool is_inherited; /* the release is only that of the boot before */
};

struct ksym_log_line {
	const char *file; /* NULL if the log is just one */
	size_t number; /* in that file */
	size_t place; /* among all lines of the log, from 1 */
	struct ksym_log_boot *boot;
	uint64_t time; /* in microseconds since boot; 0 if it shows none */
	struct ksym_bytes bytes; /* with the line's ending; the frames' positions are in these */
	struct ksym_bytes text; /* what a reader sees of them, trimmed at its end */
	struct ksym_bytes
		unwrapped; /* the text with all that mail moved to the next lines; or empty */
	size_t wrapped_from; /* the place of the line that has this one in its `unwrapped`; or 0 */
	struct ksym_log_frame *frames, *words;
	size_t frame_count, word_count;
	struct ksym_code_line *code; /* or NULL */
	struct ksym_bytes record; /* the journal's JSON, on the last line of its message */
	size_t memory; /* that all these take */
	bool is_in_record, is_one_line, repeats_first_oops; /* as in struct ksym_decoded_line */
};

/* What the lines of one task or CPU so far say about its next. Lines are given by their places. */
struct ksym_log_task {
	uint64_t caller;
	size_t latest;

	struct ksym_log_report {
		size_t pc_line, pc_count;
		uint64_t oops_number; /* from 1; 0 if it is no oops */
		uint64_t trap_size; /* of the instruction, if the header tells */
		bool trap_is_past, has_warned;
		char unloaded[KSYM_MODULE_NAME_SIZE];
	} report;
	bool first_oops_is_next, repeats_first_oops;

	uint64_t pc, pc_function; /* hashes of the latest exact PC and of its name */
	uint64_t pc_address; /* or 0 */
	unsigned int pcs_in_a_row; /* the lines just before that each show a PC */
	enum ksym_log_printer printer; /* of the latest frame */
	bool pc_is_past, in_user_mode, in_32_bit_mode; /* at the latest PC */
	bool pc_leads_trace, next_is_pc, in_kernel_trace, in_stack;

	struct ksym_code_line code; /* so far, if the next line may go on with it */
	unsigned int dump_lines;
};

/* So many may print at once. */
#define KSYM_LOG_TASK_LIMIT 256

/* Starts zeroed. */
struct ksym_log {
	bool finds_words;
	bool is_one_boot; /* whatever its lines say */
	KSYM_VECTOR(struct ksym_log_line) lines;
	struct ksym_log_boot *oldest_boot, *boot; /* a list, which ends with the current one */
	size_t memory, added;
	uint64_t time;
	bool boot_is_over;

	KSYM_VECTOR(struct ksym_log_frame) found; /* room for those of one line */
	struct ksym_log_task *task; /* the latest line's */
	size_t task_count;
	struct ksym_log_task tasks[KSYM_LOG_TASK_LIMIT];
};

/*
 * Copies a line of which the bytes and their origin are set. Unless it `is_text`, it is only
 * passed on. False if memory ran out.
 */
bool ksym_log_add(struct ksym_log *log, struct ksym_log_line *line, bool is_text);

/* NULL if it was dropped. */
static inline struct ksym_log_line *ksym_log_held_line(const struct ksym_log *log, size_t place)
{
	const size_t back = log->added - place;

	return back < log->lines.count ? &log->lines.items[log->lines.count - 1 - back] : NULL;
}

/* Forgets the first `count` lines. */
void ksym_log_drop(struct ksym_log *log, size_t count);
void ksym_log_release(struct ksym_log *log);

/* ---- wrap.c: lines that mail has wrapped at a space ---- */

#define KSYM_WRAPPED_LIMIT 512

/* The line that would have been wrapped into these two; just `rest` if that is too long. */
struct ksym_bytes ksym_log_unwrap(struct ksym_bytes start, struct ksym_bytes rest,
				  uint8_t buffer[static KSYM_WRAPPED_LIMIT]);

/* Adds the next line to the `unwrapped` of the one that it continues. False if memory ran out. */
bool ksym_log_join_wrapped(struct ksym_log *log, struct ksym_log_line *line);

/* ---- task.c: keeping the lines of each task apart ---- */

/* Makes it the log's current one. */
struct ksym_log_task *ksym_log_find_task(struct ksym_log *log, uint64_t caller);

/* The N of the "[#N]" in the header of an oops, and what precedes that; 0 for any other line. */
uint64_t ksym_log_oops_number(struct ksym_bytes text, struct ksym_bytes *before);

/* Settles the roles of the next line's frames. Returns their count, or 0 to reject them. */
size_t ksym_log_task_add(struct ksym_log *log, struct ksym_log_line *line,
			 struct ksym_log_frame *frames, size_t count);

/* ---- boots.c: what the lines say about the boot that wrote them ---- */

/* Finds the next line's boot and time, and adds what it says of that. False if memory ran out. */
bool ksym_log_find_boot(struct ksym_log *log, struct ksym_log_line *line, struct ksym_bytes text);

/* Whether the running kernel logged one of these lines, at the very same microsecond. */
bool ksym_running_kernel_logged(const struct ksym_log_line *lines, size_t count);
