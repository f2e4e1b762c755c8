#include "base/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>

#include "base/hash.h"
#include "base/text.h"

#define DAY (24L * 60 * 60)
#define KEEP_UNUSED_FOR (30 * DAY)
#define LARGE_ENTRIES_LIMIT ((uint64_t)4096 * KSYM_MIB) /* for all of one kind */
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

/* In a large entry, this follows the header, and the head follows this. */
struct large_header {
	uint64_t head_size, body_offset;
};

#define HEAD_OFFSET (sizeof(struct entry_header) + sizeof(struct large_header))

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

/* An entry that is sound, as a descriptor to close; or -1. */
static int open_entry(const struct ksym_cache *cache, const struct ksym_cache_key *key,
		      uint64_t *size)
{
	KSYM_FREED char *path = entry_path(cache, key);
	const int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
	struct stat status;
	struct entry_header header;

	if (fd < 0)
		return -1;
	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || !is_private(&status) ||
	    pread(fd, &header, sizeof(header), 0) != sizeof(header) || header.magic != MAGIC ||
	    header.stamp != key->stamp || header.size != (uint64_t)status.st_size ||
	    header.modified != status.st_mtim.tv_sec || status.st_mtim.tv_nsec) {
		close(fd);
		return -1;
	}
	*size = header.size;
	return fd;
}

bool ksym_cache_read(const struct ksym_cache *cache, const struct ksym_cache_key *key,
		     struct ksym_blob *storage, struct ksym_bytes *content)
{
	uint64_t size = 0;
	KSYM_CLOSED int fd = open_entry(cache, key, &size);

	if (fd < 0 || ksym_blob_map(fd, 0, size, storage, KSYM_IGNORE))
		return false;
	*content = ksym_bytes_from(storage->bytes, sizeof(struct entry_header));
	return true;
}

bool ksym_cache_read_large(const struct ksym_cache *cache, const struct ksym_cache_key *key,
			   struct ksym_blob *head, struct ksym_file_part *body)
{
	uint64_t size = 0;
	KSYM_CLOSED int fd = open_entry(cache, key, &size);
	struct large_header large;

	if (fd < 0 ||
	    pread(fd, &large, sizeof(large), sizeof(struct entry_header)) != sizeof(large) ||
	    large.body_offset > size || large.head_size > ksym_min(size, KSYM_READ_LIMIT))
		return false;

	const size_t head_size = (size_t)large.head_size;
	KSYM_FREED uint8_t *data = malloc(head_size + 1);

	if (!data || pread(fd, data, head_size, HEAD_OFFSET) != (ssize_t)head_size)
		return false;
	*head = (struct ksym_blob){ .bytes = { KSYM_TAKE(data), head_size } };
	*body = (struct ksym_file_part){ ksym_take_fd(&fd), large.body_offset,
					 size - large.body_offset };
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

struct content {
	const struct ksym_bytes *parts;
	size_t count;
	struct ksym_file_part body; /* empty, unless the entry is large */
	uint64_t body_offset;
};

static bool write_body(int fd, const struct content *content)
{
	const struct ksym_file_part *body = &content->body;
	const uint64_t end = body->offset + body->size;

	if (body->size && lseek(fd, (off_t)content->body_offset, SEEK_SET) < 0)
		return false;
	for (off_t at = (off_t)body->offset; (uint64_t)at < end;)
		if (sendfile(fd, body->fd, &at, ksym_min(end - (uint64_t)at, KSYM_READ_LIMIT)) <= 0)
			return false;
	return true;
}

static bool write_entry(int fd, uint64_t stamp, const struct content *content)
{
	/* An even second, which every file system can store. */
	struct entry_header header = { MAGIC, stamp, sizeof(header), (time(NULL) - 4) / 2 * 2 };
	const struct timespec times[] = { { .tv_nsec = UTIME_NOW },
					  { .tv_sec = (time_t)header.modified } };
	struct rlimit limit;

	for (size_t i = 0; i < content->count; i++)
		header.size += content->parts[i].size;
	if (content->body.size)
		header.size = content->body_offset + content->body.size;
	/* Writing past this limit would kill the process. */
	if (getrlimit(RLIMIT_FSIZE, &limit) || header.size > limit.rlim_cur)
		return false;
	if (!ksym_write_all(fd, (struct ksym_bytes){ (const uint8_t *)&header, sizeof(header) }))
		return false;
	for (size_t i = 0; i < content->count; i++)
		if (!ksym_write_all(fd, content->parts[i]))
			return false;
	return write_body(fd, content) && futimens(fd, times) == 0;
}

/* Removes the least recently used entry of a kind, if they take more than `limit` together. */
static bool evict_one(const struct ksym_cache *cache, const char *kind, uint64_t limit)
{
	DIR *folder = opendir(cache->folder);
	const char *ending = ksym_sprintf(".%s", kind);
	char oldest[NAME_MAX + 1] = "";
	time_t last_use = 0;
	uint64_t total = 0;
	struct stat status;

	if (!folder)
		return false;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (!ksym_ends_with(entry->d_name, ending) ||
		    fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
			continue;
		total += (uint64_t)status.st_size;
		if (!*oldest || status.st_atime < last_use) {
			snprintf(oldest, sizeof(oldest), "%s", entry->d_name);
			last_use = status.st_atime;
		}
	}

	const bool is_removed = total > limit && unlinkat(dirfd(folder), oldest, 0) == 0;

	closedir(folder);
	return is_removed;
}

static bool make_room(const struct ksym_cache *cache, const char *kind, uint64_t size)
{
	struct statvfs disk;

	if (size > LARGE_ENTRIES_LIMIT || statvfs(cache->folder, &disk) ||
	    size > (uint64_t)disk.f_bavail * disk.f_frsize / 4)
		return false;
	while (evict_one(cache, kind, LARGE_ENTRIES_LIMIT - size))
		;
	return true;
}

static void store(struct ksym_cache *cache, const struct ksym_cache_key *key,
		  const struct content *content)
{
	KSYM_FREED char *path = entry_path(cache, key);

	if (!path || !make_folder(ksym_sprintf("%s", cache->folder), true))
		return;
	if (!atomic_exchange(&cache->pruned, true))
		prune(cache);
	if (content->body.size &&
	    !make_room(cache, key->kind, content->body_offset + content->body.size))
		return;

	char *temporary = ksym_sprintf("%s/.new-XXXXXX", cache->folder);
	KSYM_CLOSED int fd = mkostemp(temporary, O_CLOEXEC);

	if (fd >= 0 && (!write_entry(fd, key->stamp, content) || rename(temporary, path)))
		unlink(temporary);
}

void ksym_cache_write(struct ksym_cache *cache, const struct ksym_cache_key *key,
		      const struct ksym_bytes *parts, size_t count)
{
	store(cache, key, &(struct content){ .parts = parts, .count = count });
}

void ksym_cache_write_large(struct ksym_cache *cache, const struct ksym_cache_key *key,
			    struct ksym_bytes head, struct ksym_file_part body)
{
	const uint64_t page = ksym_round_up(HEAD_OFFSET + head.size, KSYM_LARGEST_PAGE);
	const struct large_header large = { head.size, page + body.offset % KSYM_LARGEST_PAGE };
	const struct ksym_bytes parts[] = { { (const uint8_t *)&large, sizeof(large) }, head };

	store(cache, key, &(struct content){ parts, KSYM_COUNT(parts), body, large.body_offset });
}
