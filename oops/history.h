/*
 * A dump shows the last moment of a boot, and its log the whole. This tells for which lines of that
 * log the dump's modules and memory still hold. Lines count from 1.
 */
#pragma once

#include "kernel/log.h"
#include "oops/decoder.h"

/* Starts zeroed. */
struct ksym_history {
	struct ksym_kernel_log log;
	size_t final_line; /* where the report starts that the kernel did not outlive; or 0 */

	/* Each "Modules linked in:", from the first line of its report on. */
	KSYM_VECTOR(struct ksym_module_listing {
		uint64_t line;
		struct ksym_bytes modules;
	}) listings;
};

/* Errors name the file. Release it even then. */
int ksym_history_read(struct ksym_history *history, struct ksym_kernel *kernel,
		      struct ksym_error *err);
void ksym_history_release(struct ksym_history *history);

static inline bool ksym_history_is_final(const struct ksym_history *history, size_t line)
{
	return history->final_line && line >= history->final_line;
}

/* Gives a module's frames the build-id that the dump has, if they are from that load. */
void ksym_history_identify(const struct ksym_history *history, struct ksym_kernel *kernel,
			   const struct ksym_log_line *line);

/* Drops or doubts the answers for a frame, if other code may have been there at the time. */
void ksym_history_review(const struct ksym_history *history, size_t line,
			 const struct ksym_build *build, struct ksym_resolution *resolution);
