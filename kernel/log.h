/* The log that a boot left in its dump, or in a snapshot of that. */
#pragma once

#include "dump/log.h"
#include "kernel/kernel.h"

/* In a snapshot: the log's member, and the manifest's keys for the other fields. */
#define KSYM_SNAPSHOT_LOG "dump/dmesg"
#define KSYM_SNAPSHOT_LOG_GAP "log_gap"
#define KSYM_SNAPSHOT_LOG_WHOLE "log_whole_from"
#define KSYM_SNAPSHOT_UNLOADED "last_unloaded"

/* In place of a module's name. */
#define KSYM_NONE_UNLOADED "-"

struct ksym_kernel_log {
	struct ksym_dump_log dumped;
	char last_unloaded[KSYM_MODULE_NAME_SIZE]; /* by its end; empty if that is not known */
};

/* By its first bytes, unpacked; and the same for a regular file. */
bool ksym_looks_like_snapshot(struct ksym_bytes start);
bool ksym_is_snapshot(const char *path);

/* Whether the options name a dump, or a snapshot that has a log. */
bool ksym_store_has_log(const struct ksym_store *store);

/* The dump or the snapshot, for messages. */
const char *ksym_store_log_file(const struct ksym_store *store);

/* Errors name the file. Release `log` even then. */
int ksym_kernel_log(struct ksym_kernel *kernel, struct ksym_kernel_log *log,
		    struct ksym_error *err);

static inline bool ksym_log_shows_unloading(const struct ksym_kernel_log *log)
{
	return *log->last_unloaded && strcmp(log->last_unloaded, KSYM_NONE_UNLOADED) != 0;
}

static inline void ksym_kernel_log_release(struct ksym_kernel_log *log)
{
	ksym_dump_log_release(&log->dumped);
}
