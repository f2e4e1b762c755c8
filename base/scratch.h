/*
 * A private folder that does not outlive its owner. A library cannot install signal handlers, and
 * none would catch SIGKILL, so a small child process waits to remove what a dead parent leaves.
 */
#pragma once

#include "base/error.h"

#define KSYM_SCRATCH_STEM "/.ksym-"
#define KSYM_SCRATCH_NAME KSYM_SCRATCH_STEM "XXXXXX"

struct ksym_scratch {
	char *path;
	int fd; /* of the folder */
	int lifeline; /* the child wakes when this closes */
	pid_t owner, janitor;
};

/* Makes the folder inside `parent`; NULL means $TMPDIR or /tmp. */
int ksym_scratch_new(const char *parent, struct ksym_scratch **out, struct ksym_error *err);
void ksym_scratch_free(struct ksym_scratch *scratch);
KSYM_OWNABLE(ksym_scratch);
