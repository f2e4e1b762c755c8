/* Decompression, chosen by magic bytes. */
#pragma once

#include "base/blob.h"

/* Above the largest debug vmlinux. */
#define KSYM_UNPACKED_LIMIT (3072 * KSYM_MIB)

/* The compressor whose magic starts `bytes`, whether ksym can undo it or not; else NULL. */
const char *ksym_compressor_name(struct ksym_bytes bytes);

/* The most that `packed` bytes of a kernel's files can expand to. More is a decompression bomb. */
static inline uint64_t ksym_plausible_expansion(uint64_t packed)
{
	return 32 * KSYM_MIB + 64 * packed;
}

/*
 * Expands the stream that starts `packed`, to at most `limit` bytes, and stops as soon as it
 * shows itself a bomb. Ignores what follows it. The result is writable.
 */
int ksym_decompress(struct ksym_bytes packed, size_t limit, struct ksym_blob *out,
		    struct ksym_error *err);
