/* This machine's tracepoints, as tracefs describes them. */
#pragma once

#include "base/blob.h"
#include "base/names.h"

/* Whether tracefs is mounted and may be read. The other two begin with this. */
int ksym_tracefs_check(struct ksym_error *err);

/* A file under events/, such as "sched/sched_switch/format". */
int ksym_tracefs_read(const char *path, struct ksym_blob *text, struct ksym_error *err);

/* Adds "SYSTEM:NAME" for each tracepoint that matches the two globs, in order. */
int ksym_tracefs_find(const char *system, const char *name, struct ksym_names *found,
		      struct ksym_error *err);
