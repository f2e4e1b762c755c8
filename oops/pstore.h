/* What pstore saved of the log, in /sys/fs/pstore or in systemd's archive of that. */
#pragma once

#include "oops/decoder.h"

/* How many of the paths, from the first on, are folders or are named like records. */
size_t ksym_pstore_count_paths(const char *const *paths, size_t count);

typedef void ksym_pstore_failure_fn(const struct ksym_error *err);

/*
 * Feeds their lines in the order in which they were logged, and each only once. A record that
 * cannot be read goes to `pass_over`. Errors name the file.
 */
int ksym_pstore_feed(struct ksym_decoder *decoder, const char *const *paths, size_t count,
		     ksym_pstore_failure_fn *pass_over, struct ksym_error *err);
