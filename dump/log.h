/* The kernel's log, from its buffer in a dump. It needs nothing but VMCOREINFO. */
#pragma once

#include "dump/memory.h"

/* Of a longer log, the oldest records are left out. */
#define KSYM_DUMP_LOG_LIMIT (32 * KSYM_MIB)

struct ksym_dump_log {
	/* As on a console, with each caller that the kernel kept: "[    1.500000][    T1] text". */
	struct ksym_blob text;
	char gap[512]; /* what is missing and why, as a clause; or empty */
	size_t whole_from; /* from this place in the text on, no finished record is missing */
};

/* Fails only if it finds no buffer. Errors do not name the dump. Release `log` even then. */
int ksym_dump_log(struct ksym_memory *memory, struct ksym_dump_log *log, struct ksym_error *err);

static inline void ksym_dump_log_release(struct ksym_dump_log *log)
{
	ksym_blob_release(&log->text);
}
