/* Decompression, chosen by magic bytes. */
#pragma once

#include "base/blob.h"

/* Above the largest debug vmlinux. */
#define KSYM_UNPACKED_LIMIT (3072 * KSYM_MIB)

/* The compressor whose magic starts `bytes`, whether ksym can undo it or not; else NULL. */
const char *ksym_compressor_name(struct ksym_bytes bytes);

/* Expands the stream that starts `packed`, to at most `limit` bytes. Ignores what follows it. */
int ksym_decompress(struct ksym_bytes packed, size_t limit, struct ksym_blob *out,
		    struct ksym_error *err);
