/* A feed from text with an address on each line, and perhaps a count. */
#pragma once

#include "samples/feed.h"

/* `start` has already been read from `fd`, which need not stay open. */
int ksym_address_list_open(int fd, struct ksym_bytes start, struct ksym_feed **out,
			   struct ksym_error *err);
