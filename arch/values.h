/* Values that point nowhere: NULL, error codes and poisons. */
#pragma once

#include "arch/errors.h"

struct ksym_non_pointer {
	enum {
		KSYM_MAY_POINT,
		KSYM_IS_NULL,
		KSYM_IS_ERROR,
		KSYM_IS_POISON,
	} kind;
	uint64_t offset; /* how far past NULL or the poison it is; or the error's number */
	const char *name, *meaning; /* of a poison */
};

struct ksym_non_pointer ksym_non_pointer(struct ksym_arch arch, uint64_t value);
