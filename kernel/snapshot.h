/* Saving one boot of a kernel as a tar of a root, in which ksym finds everything again. */
#pragma once

#include "kernel/kernel.h"

/* Which installed files go in, besides the state of the boot. */
enum ksym_snapshot_files {
	KSYM_SAVE_NONE,
	KSYM_SAVE_LOADED, /* all that serve the kernel and its loaded modules */
	KSYM_SAVE_ALL, /* and every other module */
};

struct ksym_snapshot {
	enum ksym_snapshot_files chosen;
	void (*progress)(const struct ksym_snapshot *snapshot); /* may be NULL */

	/* What has been written so far. */
	size_t modules, files;
	uint64_t bytes;
	bool has_dwarf, has_log;
	struct ksym_error shortfall; /* the gravest of what a dump did not give, if anything */
	size_t forbidden; /* files of the boot that were left out, as this user may not read them */
};

/* Fails unless the kernel shows the addresses of a boot. */
int ksym_snapshot_possible(struct ksym_kernel *kernel, struct ksym_error *err);

/* Writes to `fd`. `name` chooses the compressor, and is named in errors. */
int ksym_snapshot_write(struct ksym_kernel *kernel, int fd, const char *name,
			struct ksym_snapshot *snapshot, struct ksym_error *err);
