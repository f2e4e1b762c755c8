/* What an error number means on a kernel's architecture, which may not be this machine's. */
#pragma once

#include "arch/arch.h"

struct ksym_errno {
	const char *name; /* such as "ENOENT"; NULL if it has none, or that is not known */
	int on_host; /* its number for this machine's strerror(); 0 if it has none */
	bool is_unassigned;
};

/* `number` is positive. */
struct ksym_errno ksym_arch_errno(struct ksym_arch arch, uint64_t number);
