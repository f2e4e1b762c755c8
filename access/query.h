/* What name.c and variables.c share. */
#pragma once

#include <stdio.h>

#include "access/private.h"

/* An inlined call that is over has less claim than any that is not. */
#define FINISHED_DEPTH 1000

struct query {
	struct frame *frame;
	uint32_t step;
	size_t depth, *work;
	const struct node *join; /* if it is about a path into one, and so an earlier moment */
	bool is_per_cpu; /* a CPU's offset is added to the value */
	bool has_variable; /* one is known to hold the value */
	bool is_called; /* the code calls the value, or jumps to it */
	bool is_outermost; /* the value is the address in question, and not one on the way to it */
};

static inline bool set_text(struct term *term, const char *text, const char *ending)
{
	return *text && (size_t)snprintf(term->text, sizeof(term->text), "%s%s", text, ending) <
				sizeof(term->text);
}

/* Whether `new` is more nearly the outermost function's name for the outermost struct. */
bool ksym_term_is_better(const struct query *query, const struct term *new, const struct term *old);

/* Replaces `best` with each better name that a variable gives. It has no text until there is one.
 */
void ksym_name_by_variables(const struct query *query, struct value value, struct term *best);

/* Sets the term's index, if a variable is the leaf plus a constant. */
void ksym_name_index(const struct query *query, uint32_t leaf, struct term *term);
