/* Every source that was tried for an object, and what came of it. */
#pragma once

#include "base/buildid.h"
#include "base/error.h"
#include "base/vector.h"
#include "include/ksym.h"

enum ksym_source {
	KSYM_FROM_NOWHERE,
	KSYM_FROM_KALLSYMS,
	KSYM_FROM_SYSTEM_MAP,
	KSYM_FROM_VMLINUX,
	KSYM_FROM_IMAGE,
	KSYM_FROM_KO,
	KSYM_FROM_RECORDING,
	KSYM_FROM_LOG,
	KSYM_FROM_DUMP,
	KSYM_FROM_BTF, /* in /sys, or in a file that holds nothing else */
};

/* "kallsyms", "vmlinux", "boot image" and so on. */
const char *ksym_source_name(enum ksym_source source);

/* The `path` of the attempt that a failed download leaves. */
#define KSYM_DEBUGINFOD "debuginfod"

struct ksym_attempt {
	enum ksym_source source;
	enum ksym_reason outcome; /* KSYM_RESOLVED if it served */
	const char *path; /* as users should see it; NULL if nothing was found to try */
	struct ksym_file *file; /* in the store; may be NULL */
	struct ksym_build_id build_id; /* the file's own */
	char *detail; /* a phrase that can follow the path; NULL if there is nothing to add */
};

struct ksym_attempts {
	struct ksym_attempt *items;
	size_t count, capacity;
	bool out_of_memory; /* so that another source might have served */
};

/*
 * Borrows the path; a file gives its own, and its build-id. `why` is the detail of a failure, and
 * may be NULL. A repeat is dropped. Returns the outcome, which is KSYM_NO_MEMORY if that was why.
 */
enum ksym_reason ksym_attempts_add(struct ksym_attempts *attempts, struct ksym_attempt attempt,
				   const struct ksym_error *why);
void ksym_attempts_release(struct ksym_attempts *attempts);

/* 0 for a source that served. A failure ranks lower the nearer its source came to serving. */
size_t ksym_outcome_rank(enum ksym_reason outcome);

/* The failure that best explains why nothing served; NULL if nothing was tried. */
const struct ksym_attempt *ksym_attempts_verdict(const struct ksym_attempts *attempts);
