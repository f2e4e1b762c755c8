/* A function's instructions, each with its source position and its share of the samples. */
#pragma once

#include "profile/operands.h"
#include "profile/profile.h"

struct ksym_annotated {
	uint64_t offset;
	struct ksym_instruction instruction; /* of size 0 where there are samples but no code */
	struct ksym_target target;
	struct ksym_frame position; /* the innermost; without a file if it is not known */
	const struct ksym_typed_operand *operands; /* in memory, if `data_types` is set */
	size_t operand_count;
	struct ksym_weight *weights; /* for each event, once it is counted */
	double heat; /* its highest percentage of any event's samples in the function */
	uint32_t label; /* counted from 1; 0 if nothing in the function jumps here */
	uint32_t target_label; /* the one that this jumps to */
	bool is_inlined; /* the position is in another function */
	bool is_fill; /* one of the no-ops, traps or zeros that the function ends with */
	bool hit_inside; /* a sample is past its first byte, so other code ran here */
};

enum ksym_listing_kind {
	KSYM_LISTING_INSTRUCTION,
	KSYM_LISTING_LABEL,
	KSYM_LISTING_SOURCE,
	KSYM_LISTING_HIDDEN, /* stands for `count` instructions below the limit */
	KSYM_LISTING_PADDING, /* likewise, for those after the function's last */
};

struct ksym_listing_line {
	enum ksym_listing_kind kind;
	const struct ksym_annotated *item; /* the one that it shows, or that follows it */
	size_t count;
};

/* Set the first group and zero the rest. */
struct ksym_annotation {
	bool unpatched; /* as for ksym_code_read() */
	bool data_types; /* whether to find what each instruction touches */
	double percent_limit;
	size_t context; /* instructions to keep on each side of those that reach the limit */
	uint64_t marked; /* an offset to point at, unless it is 0 */
	bool counts, bytes; /* whether to show each instruction's sample counts, and its bytes */

	struct ksym_code code;
	struct ksym_error no_code; /* its status is 0 if there is code */
	bool lacks_dwarf;

	KSYM_VECTOR(struct ksym_annotated) instructions; /* by offset */
	size_t decoded; /* how many are from `code`; the rest are bare offsets */
	struct ksym_names target_names; /* copies, since a BPF program that it calls may be freed */
	struct ksym_typed_operands operands;

	/* Set by ksym_annotation_count(). */
	const struct ksym_event *events;
	size_t event_count;
	struct ksym_weight *totals; /* the function's, for each event; then those of each item */

	KSYM_VECTOR(struct ksym_listing_line) lines; /* set by ksym_annotation_lay_out() */
};

/* The functions that a query names. free(candidates.items) releases them. */
struct ksym_candidates {
	struct ksym_candidate_function {
		struct ksym_answer answer;
		double samples;
	} * items;
	size_t count, capacity;
	struct ksym_answer other; /* a miss, or a match that is no function */
	bool failed; /* memory ran out */
};

/* With a profile, the hottest comes first; and if any has samples, the others are left out. */
struct ksym_candidates ksym_find_functions(struct ksym_kernel *kernel,
					   const struct ksym_profile *profile, const char *query);

/*
 * Disassembles the function that holds an answer. If its code cannot be had, samples are still
 * counted, by offset. False if memory ran out; release it even then.
 */
bool ksym_annotation_open(struct ksym_annotation *annotation, struct ksym_kernel *kernel,
			  const struct ksym_answer *answer);
void ksym_annotation_release(struct ksym_annotation *annotation);

/* Whether two answers are in the same function, under whichever of its names. */
static inline bool ksym_same_function(const struct ksym_answer *a, const struct ksym_answer *b)
{
	if (!a->symbol || !b->symbol || a->object != b->object)
		return false;
	if (a->flags & KSYM_NO_ADDRESS || (a->flags & KSYM_LINK_TIME && a->module))
		return a->symbol_id == b->symbol_id;
	return a->address - a->offset == b->address - b->offset;
}

/* Replaces the counts with those that the profile has now. False if memory ran out. */
bool ksym_annotation_count(struct ksym_annotation *annotation, const struct ksym_profile *profile);

/* listing.c: chooses the lines to show. Call again after each count. False if memory ran out. */
bool ksym_annotation_lay_out(struct ksym_annotation *annotation);

struct ksym_hot_line {
	const struct ksym_annotated *item; /* the first, which has the position */
	struct ksym_weight weight;
};

/* free(lines.items) releases them. */
KSYM_NAMED_VECTOR(ksym_hot_lines, struct ksym_hot_line);

/*
 * Fills `lines` with up to `limit` source lines that have samples, heaviest first. An instruction
 * with no position is a line of its own. False if memory ran out.
 */
bool ksym_annotation_hottest(const struct ksym_annotation *annotation, size_t event, size_t limit,
			     struct ksym_hot_lines *lines);

static inline bool ksym_annotation_marks(const struct ksym_annotation *annotation,
					 const struct ksym_annotated *item)
{
	return annotation->marked && annotation->marked - item->offset < item->instruction.size;
}
