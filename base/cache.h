/*
 * The cache, in $XDG_CACHE_HOME/ksym. It is disposable and holds no runtime address. A NULL
 * cache is valid and keeps nothing, and no failure to read or write one is an error.
 */
#pragma once

#include "base/blob.h"
#include "base/buildid.h"

struct ksym_cache;

struct ksym_cache_key {
	struct ksym_build_id build_id;
	const char *path; /* names the entry if the build-id is not known */
	const char *kind; /* with its format's version, such as "symbols-1" */
	uint64_t stamp; /* of the file it was made from; an entry with another is stale */
};

/* To free(). NULL if this user has no place of their own for one. */
struct ksym_cache *ksym_cache_open(void);

/*
 * Maps an entry that is ours and was not changed since it was written. `content` lies within
 * `storage`, aligned to 8 bytes; whoever reads it must still check every offset in it.
 */
bool ksym_cache_read(const struct ksym_cache *cache, const struct ksym_cache_key *key,
		     struct ksym_blob *storage, struct ksym_bytes *content);

/* Stores the parts end to end. An entry appears whole or not at all. */
void ksym_cache_write(struct ksym_cache *cache, const struct ksym_cache_key *key,
		      const struct ksym_bytes *parts, size_t count);

struct ksym_file_part {
	int fd;
	uint64_t offset, size;
};

/* No machine has larger pages. */
#define KSYM_LARGEST_PAGE (64 * KSYM_KIB)

/*
 * A large entry is a head, and a body that is copied from a file. The body keeps its place within a
 * page, so what could be mapped still can. The least recently used entries of its kind make room
 * for it. It is not stored if it would take over a quarter of the disk's free space.
 */
void ksym_cache_write_large(struct ksym_cache *cache, const struct ksym_cache_key *key,
			    struct ksym_bytes head, struct ksym_file_part body);

/* The caller closes the body's `fd`. */
bool ksym_cache_read_large(const struct ksym_cache *cache, const struct ksym_cache_key *key,
			   struct ksym_blob *head, struct ksym_file_part *body);
