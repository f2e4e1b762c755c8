/*
 * A log, line by line: what each line holds, and which boot it is from. A boot shows its KASLR
 * offset only after the trace, so lines wait here until the caller drops them. Memory stays
 * bounded if it does so whenever the log is full.
 */
#pragma once

#include "base/vector.h"
#include "oops/excerpt.h"
#include "oops/facts.h"
#include "oops/mention.h"

struct ksym_log_boot {
	size_t number; /* from 0 */
	struct ksym_log_facts facts; /* all that it has said so far */
	bool is_inherited; /* the release and the build-id are only those of the boot before */
};

struct ksym_log_line {
	size_t number;
	size_t boot;
	struct ksym_stretch bytes; /* in the log's `text`; with the line's ending */
	uint32_t first_mention, mention_count;

	bool has_code; /* it is a "Code:" line that is still to be disassembled */
	bool is_user_code; /* of the program that entered the kernel */
	struct ksym_arch arch; /* as far as the log had shown it by then */
	uint32_t prefix_size; /* of that line, before the label */
	uint32_t code; /* its number in the log's `codes` */
};

/* Starts zeroed. */
struct ksym_log {
	KSYM_VECTOR(uint8_t) text;
	KSYM_VECTOR(struct ksym_log_line) lines;
	KSYM_VECTOR(struct ksym_mention) mentions;
	KSYM_VECTOR(struct ksym_code_line) codes;
	KSYM_VECTOR(struct ksym_log_boot) boots; /* those of the lines, and the current one */
	KSYM_VECTOR(uint8_t) plain;

	/* What the lines so far say about the next. */
	uint64_t pc; /* a hash of the latest exact PC */
	enum {
		KSYM_KERNEL_MODE,
		KSYM_USER_MODE,
		KSYM_32_BIT_USER_MODE
	} pc_mode;
	struct ksym_code_line code; /* so far, if the next line may go on with it */
	bool pc_leads_trace, next_is_pc, in_tracer_stack, boot_is_over, in_mid_line;
	unsigned int dump_lines;
};

/* Copies a line, or if it `goes_on` a part that is only passed on. False if memory ran out. */
bool ksym_log_add(struct ksym_log *log, struct ksym_bytes line, size_t number, bool goes_on);

bool ksym_log_is_full(const struct ksym_log *log);

/* Forgets the first `count` lines. */
void ksym_log_drop(struct ksym_log *log, size_t count);
void ksym_log_release(struct ksym_log *log);

static inline struct ksym_bytes ksym_log_bytes(const struct ksym_log *log,
					       const struct ksym_log_line *line)
{
	return ksym_stretch_of((struct ksym_bytes){ log->text.items, log->text.count },
			       line->bytes);
}

/* What a line's mentions point into: mail may have wrapped a module's name on to the next. */
static inline struct ksym_bytes ksym_log_bytes_on(const struct ksym_log *log,
						  const struct ksym_log_line *line)
{
	return ksym_bytes_from((struct ksym_bytes){ log->text.items, log->text.count },
			       line->bytes.start);
}

static inline struct ksym_log_boot *ksym_log_boot_of(const struct ksym_log *log,
						     const struct ksym_log_line *line)
{
	return &log->boots.items[line->boot - log->boots.items[0].number];
}

/* The length of the colour code that starts `text`, or 0. */
size_t ksym_colour_length(struct ksym_bytes text);
