/* Saves a live feed as a perf.data file, with all that it takes to name the samples later. */
#pragma once

#include "kernel/kernel.h"
#include "perf/feed.h"

/* Borrows an empty regular file. Give the writer to ksym_live_open(). NULL if memory ran out. */
struct ksym_writer *ksym_writer_new(int fd);
void ksym_writer_free(struct ksym_writer *writer);

/*
 * Errors do not name the file. After one, samples are only counted, and every call repeats it.
 *
 * Before sampling starts: describes the events, and the code that is loaded. Borrows the kernel.
 */
int ksym_writer_start(struct ksym_writer *writer, struct ksym_kernel *kernel,
		      struct ksym_error *err);

/* After each ksym_profile_read(): adds the modules that it saw come and go. */
int ksym_writer_end_round(struct ksym_writer *writer, struct ksym_error *err);

/*
 * Makes a whole file of what was written, even after an error. The samples that it has no room for
 * count as lost in it, `*unsaved` is their number, and `err` has the cause. Fails only if the file
 * is of no use.
 */
int ksym_writer_finish(struct ksym_writer *writer, uint64_t *unsaved, struct ksym_error *err);
