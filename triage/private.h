/* The steps from the lines of a log to its reports. */
#pragma once

#include "oops/decoder.h"
#include "triage/triage.h"

/* ---- wording.c: the messages that reports are made of ---- */

#define KSYM_NULL_SUBJECT "NULL pointer dereference"
#define KSYM_PAGE_FAULT_SUBJECT "Page fault"

enum line_type {
	/* Headers. An event may print several: see may_follow(). */
	LINE_CAUSE, /* what a check found, before its BUG() or WARN() */
	LINE_FAULT, /* a bad access, before its oops */
	LINE_BUG,
	LINE_WARNING,
	LINE_OOPS,
	LINE_ALONE, /* a report's only header */
	LINE_PANIC,
	LINE_PANIC_END,

	LINE_FACT, /* only its fields matter */
	LINE_REMARK, /* worth quoting */
	LINE_REMARK_END,
	LINE_LOCK, /* one that lockdep names */
	LINE_SHADOW,
	LINE_CUT_HERE,
	LINE_TASK, /* whose state follows */
	LINE_CPU, /* likewise */
	LINE_STALLED, /* a CPU or a task that holds RCU up */
	LINE_BYSTANDER, /* the next stack is not the culprit's */
	LINE_CLOSING_ADDRESS,
	LINE_RAW_PC,
	LINE_USER_STATE,
	LINE_TRACE,
	LINE_ALLOCATED,
	LINE_FREED,
	LINE_TRACE_END,
	LINE_MODULES,
	LINE_OUT_OF_TREE,
	LINE_END,
	LINE_END_TRACE, /* of an oops or a warning */
};

struct wording {
	const char *format;
	enum line_type type;
	enum ksym_report_kind kind;
	const char *subject; /* what %w took is added to it */
	enum ksym_access access;
	bool is_quoted; /* the line says more than the title */
	bool is_unmapped, is_only_page;
	bool has_stack_next; /* frames follow it, under no heading */
};

/* A line of the log, and the fields of its message. */
struct message {
	const struct ksym_log_line *line;
	struct ksym_decoder *decoder; /* which is at that line */
	struct ksym_bytes text; /* without prefixes, and with one space for any blanks */
	const struct wording *wording; /* NULL if none fits */

	const struct ksym_log_frame *frames; /* NULL if there are none */
	size_t frame_count;
	struct ksym_bytes position; /* that a decoder gave its only frame */
	bool lacks_offset; /* the decoder removed that frame's */

	struct ksym_bytes what, source, comm;
	struct ksym_stated address, error_code, size, pid, cpu, age;
	enum ksym_access access;
	bool address_has_32_bits; /* as printed, so on a 64-bit machine it was cut */
};

/* Sets `wording` and the fields from `text`. */
void ksym_message_parse(struct message *message);

/* Whether a panic with this reason is how that report ends. */
bool ksym_panic_follows_from(struct ksym_bytes reason, const struct ksym_report *report,
			     bool is_just_before);

/* ---- decoded.c ---- */

/* A decoder repeats a line, even a header, for each function that is inlined at its frame. */
bool ksym_is_inlined_copy(struct ksym_bytes text);

/* Sets the frames and their position. One that the log's own reader passes over goes in `room`. */
void ksym_message_find_frames(struct message *message, struct ksym_log_frame *room);

/* ---- report.c. On a failed allocation these set the report's `out_of_memory`. ---- */

const char *ksym_report_keep(struct ksym_report *report, struct ksym_bytes text);
const char *ksym_report_take(struct ksym_report *report, char *text);

/* Decodes a frame of the current message. */
struct ksym_report_frame ksym_report_decode(struct ksym_report *report,
					    const struct message *message,
					    const struct ksym_log_frame *printed);

/* Takes the frame over. */
void ksym_stack_insert(struct ksym_report *report, struct ksym_stack *stack, size_t position,
		       struct ksym_report_frame frame);
void ksym_stack_clear(struct ksym_stack *stack);

bool ksym_is_same_place(const struct ksym_report_frame *a, const struct ksym_report_frame *b);

/* ---- registers.c ---- */

/* Adds those that the line shows, and the report lacks. False if it shows none. */
bool ksym_registers_read(struct ksym_report *report, const struct message *message);

/* ---- modules.c ---- */

/* Adds the flagged modules of a line of the list. False if it is no such line. */
bool ksym_modules_read(struct ksym_report *report, struct ksym_bytes text);

/* Unless it is there already. False if memory ran out. */
bool ksym_modules_add(struct ksym_report_modules *modules, const struct ksym_report_module *module);

/* Sets the taints, if the line shows them. */
void ksym_taints_read(struct ksym_report *report, struct ksym_bytes text);

/* Marks those that are involved. `known` holds the boot's, for reports that list none. */
void ksym_modules_judge(struct ksym_report *report, struct ksym_report_modules *known);

/* ---- title.c ---- */

/* Sets the top, the culprit, the title and the signature. */
void ksym_report_name(struct ksym_report *report);

/* ---- fault.c ---- */

/* Sets the cause, if it can be established. False if memory ran out. */
bool ksym_report_explain_fault(struct ksym_report *report);

/* ---- order.c ---- */

/* Starts zeroed. */
struct ksym_line_order {
	uint64_t last_hash; /* of the latest line */
	size_t copies, doubled_lines; /* of that line, and in a row before it */

	uint64_t time; /* the latest */
	size_t steps_forward, steps_back; /* in time */
	size_t stacks_after_heading, stacks_before_heading;
	unsigned int heading_reach; /* so many more lines are just after a frame */
	bool awaits_frames, had_frames_before; /* of the latest heading */
};

/* Whether the line only repeats the last, as when two consoles share a port. */
bool ksym_order_is_echo(struct ksym_line_order *order, const struct message *message,
			uint64_t time);

/* Takes each other line. */
void ksym_order_add(struct ksym_line_order *order, const struct message *message, uint64_t time);

/* By its times, or where it has none by its stacks. */
bool ksym_order_is_reversed(const struct ksym_line_order *order);

/* ---- reader.c: which lines belong to which report ---- */

/* Of so many CPUs and tasks, the reports can be under way at once. */
#define KSYM_DRAFT_LIMIT 256

/* The most that any kernel supports. */
#define KSYM_CPU_LIMIT 8192

/* Takes the report over. False if memory ran out. */
typedef bool ksym_report_fn(void *context, struct ksym_report *report);

/* Starts zeroed, but for the first three. */
struct ksym_report_reader {
	struct ksym_decoder *decoder;
	ksym_report_fn *each;
	void *context;

	KSYM_VECTOR(struct draft) drafts; /* one for each caller, and those that are set aside */
	struct ksym_line_order order;
	size_t boot;
	bool boot_has_report, out_of_memory;
	bool in_panic; /* whose last line comes after the one that ends a boot */
	bool awaits_stack; /* a task has been named, and none of its frames has come yet */
	struct ksym_report_modules modules; /* all that this boot's log has flagged */

	struct ksym_seen_stacks stacks;

	/* The latest RCU stall, and its CPUs after the first whose stacks are still to come. */
	struct {
		const struct wording *header;
		struct ksym_occurrence start;
		bool is_stalled[KSYM_CPU_LIMIT];
	} stall;
};

void ksym_report_reader_add(struct ksym_report_reader *reader, const struct ksym_log_line *line);

/* Hands out the reports that are under way, and frees the rest. */
void ksym_report_reader_end(struct ksym_report_reader *reader);
