/* The types and members that instructions touch, as text that outlasts the analysis. */
#pragma once

#include "kernel/code.h"

struct ksym_typed_operand {
	uint64_t instruction; /* its offset in the function */
	uint8_t size;
	bool writes;

	/* Each is NULL if it is not known, or there is none. */
	const char *type; /* such as "struct inode" or "unsigned long" */
	const char *member; /* such as "i_pages.xa_head" */
	const char *expression; /* such as "file->f_mapping->i_pages.xa_head" */
	const char *variable; /* of that type, if the operand is in one */
	const char *candidates; /* where there is no telling which member it is: "a or b" */
	uint64_t offset; /* of the operand in the type */
};

/* Starts zeroed. */
struct ksym_typed_operands {
	struct ksym_typed_operand *items;
	size_t count, capacity;
	struct ksym_names text;
	bool is_unsupported; /* the code was of an architecture that cannot be analysed */
};

KSYM_NAMED_VECTOR(ksym_offsets, uint64_t);

/*
 * Adds the memory operands of the instructions that start at these offsets, in their order. False
 * if memory ran out.
 */
bool ksym_operands_add(struct ksym_typed_operands *operands, const struct ksym_code *code,
		       const struct ksym_offsets *offsets);
void ksym_operands_release(struct ksym_typed_operands *operands);
