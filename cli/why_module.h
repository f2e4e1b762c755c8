/* The state of one module's check, shared by its findings and its verdict. */
#pragma once

#include "cli/why.h"
#include "modules/imports.h"

/* In the order in which they are shown. The first fault found is the verdict's cause. */
enum finding {
	OTHER_ARCHITECTURE,
	OTHER_VERMAGIC,
	UNSIGNED,
	UNKNOWN_SYMBOL,
	OTHER_CRC,
	GPL_ONLY,
	NAMESPACE,
	PROPRIETARY,
	DUPLICATE,
	MISSING_MODULE,
	FAULTS,
	NO_CRC = FAULTS,
	WEAK,
	UNCHECKED,
	FINDINGS,
};

extern const char *const finding_topics[FINDINGS];

/* An import, and who provides it. */
struct link {
	const struct ksym_import *import;
	struct ksym_provision provision;
	bool found;
};

struct check {
	struct explanation *why;
	struct ksym_kernel *kernel;
	struct ksym_exporters *exporters;
	const struct ksym_file *file;
	char name[KSYM_MODULE_NAME_SIZE];
	const char *licence;
	const char *target; /* the kernel's release, or a phrase that stands for it */

	bool uses_gpl_only;
	size_t counts[FINDINGS];
	size_t unmatched_crcs; /* imports whose CRC had none to be compared with */
};

struct links {
	struct link *items;
	size_t count;
};

/* Adds the verdict and the fixes. */
void judge_module(const struct check *check, const struct links *links);
