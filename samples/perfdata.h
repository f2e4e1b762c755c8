/* A feed from what `perf record` writes: a file, a pipe or a directory. */
#pragma once

#include "samples/feed.h"

bool ksym_is_perf_data(struct ksym_bytes start);

/*
 * `start` is the first KSYM_PIPE_HEADER_SIZE bytes of `fd`, already read. `directory` is where
 * the other parts are, or -1. Neither descriptor needs to stay open.
 */
int ksym_perf_data_open(int fd, struct ksym_bytes start, int directory, struct ksym_feed **out,
			struct ksym_error *err);
