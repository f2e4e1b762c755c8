#include "symtab/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/hash.h"
#include "base/text.h"

#define DAY (24L * 60 * 60)
#define KEEP_UNUSED_FOR (30 * DAY)
#define MAGIC 0x316568636d79736b

struct ksym_cache {
	atomic_bool pruned;
	char folder[PATH_MAX];
};

/*
 * A checksum would cost more than the lookup that the cache serves. Instead an entry is given a
 * modification time in the past and stores that time, so ksym notices any later write.
 */
struct entry_header {
	uint64_t magic, stamp, size;
	int64_t modified;
};

struct ksym_cache *ksym_cache_open(void)
{
	const char *base = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
	KSYM_FREED struct ksym_cache *cache = calloc(1, sizeof(*cache));
	int length = PATH_MAX;

	if (cache && base && *base == '/')
		length = snprintf(cache->folder, PATH_MAX, "%s/ksym", base);
	else if (cache && home && *home == '/')
		length = snprintf(cache->folder, PATH_MAX, "%s/.cache/ksym", home);
	return length < PATH_MAX ? KSYM_TAKE(cache) : NULL;
}

static char *entry_path(const struct ksym_cache *cache, const struct ksym_cache_key *key)
{
	if (cache && key->build_id.size)
		return ksym_format("%s/%s.%s", cache->folder,
				   ksym_build_id_hex(&key->build_id).text, key->kind);
	if (!cache || !key->path || !key->stamp)
		return NULL;
	return ksym_format("%s/path-%016" PRIx64 ".%s", cache->folder, ksym_hash_string(key->path),
			   key->kind);
}

static bool is_private(const struct stat *status)
{
	return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

bool ksym_cache_read(const struct ksym_cache *cache, const struct ksym_cache_key *key,
		     struct ksym_blob *storage, struct ksym_bytes *content)
{
	KSYM_FREED char *path = entry_path(cache, key);
	KSYM_CLOSED int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
	struct stat status;
	struct entry_header header;

	if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode) || !is_private(&status) ||
	    pread(fd, &header, sizeof(header), 0) != sizeof(header))
		return false;
	if (header.magic != MAGIC || header.stamp != key->stamp ||
	    header.size != (uint64_t)status.st_size || header.modified != status.st_mtim.tv_sec ||
	    status.st_mtim.tv_nsec || ksym_blob_map(fd, 0, header.size, storage, KSYM_IGNORE))
		return false;
	*content = ksym_bytes_from(storage->bytes, sizeof(header));
	return true;
}

/* Never makes a folder inside another user's, which is what $HOME may be under sudo. */
static bool make_folder(char *path, bool is_last)
{
	struct stat status;

	if (stat(path, &status) == 0) {
		bool is_shared = status.st_uid == 0 && status.st_mode & S_ISVTX;

		return is_last ? is_private(&status) : status.st_uid == geteuid() || is_shared;
	}

	char *slash = strrchr(path, '/');

	if (!slash || slash == path)
		return false;
	*slash = '\0';

	bool has_parent = make_folder(path, false);

	*slash = '/';
	return has_parent &&
	       (mkdir(path, 0700) == 0 || (stat(path, &status) == 0 && is_private(&status)));
}

/* Removes entries that have not been used for long, and files left by interrupted writes. */
static void prune(const struct ksym_cache *cache)
{
	DIR *folder = opendir(cache->folder);
	const time_t now = time(NULL);
	struct stat status;

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		time_t allowed = ksym_starts_with(entry->d_name, ".new-") ? DAY : KEEP_UNUSED_FOR;

		if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(status.st_mode) && now - status.st_atime > allowed)
			unlinkat(dirfd(folder), entry->d_name, 0);
	}
	closedir(folder);
}

static bool write_entry(int fd, uint64_t stamp, const struct ksym_bytes *parts, size_t count)
{
	/* An even second, which every file system can store. */
	struct entry_header header = { MAGIC, stamp, sizeof(header), (time(NULL) - 4) / 2 * 2 };
	const struct timespec times[] = { { .tv_nsec = UTIME_NOW },
					  { .tv_sec = (time_t)header.modified } };
	struct rlimit limit;

	for (size_t i = 0; i < count; i++)
		header.size += parts[i].size;
	/* Writing past this limit would kill the process. */
	if (getrlimit(RLIMIT_FSIZE, &limit) || header.size > limit.rlim_cur)
		return false;
	if (!ksym_write_all(fd, (struct ksym_bytes){ (const uint8_t *)&header, sizeof(header) }))
		return false;
	for (size_t i = 0; i < count; i++)
		if (!ksym_write_all(fd, parts[i]))
			return false;
	return futimens(fd, times) == 0;
}

void ksym_cache_write(struct ksym_cache *cache, const struct ksym_cache_key *key,
		      const struct ksym_bytes *parts, size_t count)
{
	KSYM_FREED char *path = entry_path(cache, key);

	if (!path || !make_folder(ksym_sprintf("%s", cache->folder), true))
		return;
	if (!atomic_exchange(&cache->pruned, true))
		prune(cache);

	char *temporary = ksym_sprintf("%s/.new-XXXXXX", cache->folder);
	KSYM_CLOSED int fd = mkostemp(temporary, O_CLOEXEC);

	if (fd >= 0 && (!write_entry(fd, key->stamp, parts, count) || rename(temporary, path)))
		unlink(temporary);
}

struct ksym_table *ksym_cache_read_table(const struct ksym_cache *cache,
					 const struct ksym_cache_key *key)
{
	struct ksym_table *table = NULL;
	struct ksym_blob storage;
	struct ksym_bytes image;

	if (ksym_cache_read(cache, key, &storage, &image))
		ksym_table_open(storage, image, &table, KSYM_IGNORE);
	return table;
}
