/* The type that a memory operand is a part of, for listings and profiles. */
#pragma once

#include "access/access.h"
#include "types/types.h"

struct ksym_operand_type {
	struct ksym_type type; /* in an array, that of an element */
	uint64_t offset; /* in that type, leaving out what an index adds */
	struct ksym_access_name name; /* its member counts from that type too */
	char variable[KSYM_EXPRESSION_SIZE]; /* the one that the operand is in, if any */
	bool is_shared; /* it could be any of the members at that offset */
};

/* For one of the operands of ksym_analysis_effect(). False if its type cannot be established. */
bool ksym_analysis_type(struct ksym_analysis *analysis, uint64_t offset, size_t operand,
			struct ksym_operand_type *found);
