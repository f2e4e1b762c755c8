/* The cache's copy of the installed files at the end of an archive. */
#include <inttypes.h>

#include "base/text.h"
#include "root/archive.h"

/* The version must also change with the paths that archive.c wants. */
#define KIND "archive-1"

#define SMALLEST_SAVED (4 * KSYM_MIB)

/* In the list, which starts with the first entry's number, a path and a target follow each. */
struct record {
	uint64_t size;
	uint8_t is_file, is_hard_link, has_target, padding[5];
};

/* By the archive's inode, so that it has one entry under any name. */
#define KEY(archive)                                                                   \
	(&(struct ksym_cache_key){ .path = ksym_sprintf("%" PRIx64, (archive)->inode), \
				   .kind = KIND,                                       \
				   .stamp = (archive)->stamp })

static void append(struct ksym_installed *installed, const void *data, size_t size)
{
	if (!ksym_reserve(&installed->list, size)) {
		installed->out_of_memory = true;
		return;
	}
	memcpy(installed->list.items + installed->list.count, data, size);
	installed->list.count += size;
}

/* A System.map in boot/ may be a copy of kallsyms that someone saved under that name. */
static bool is_installed(const char *path)
{
	if (ksym_starts_with(path, "boot/"))
		return !ksym_starts_with(path, "boot/System.map");
	return ksym_starts_with(path, "lib") || ksym_starts_with(path, "usr/");
}

bool ksym_installed_add(struct ksym_installed *installed, const char *path,
			const struct ksym_tar_entry *entry)
{
	const struct record record = {
		entry->size, entry->is_file, entry->is_hard_link, entry->target != NULL, { 0 }
	};
	const char *target = entry->target ?: "";

	if (!is_installed(path))
		return false;
	if (!installed->list.count)
		append(installed, &installed->first_entry, sizeof(installed->first_entry));
	append(installed, &record, sizeof(record));
	append(installed, entry->path, strlen(entry->path) + 1);
	append(installed, target, strlen(target) + 1);
	return true;
}

void ksym_installed_save(const struct ksym_installed *installed, struct ksym_cache *cache,
			 const struct ksym_path *archive, int fd, uint64_t end)
{
	const struct ksym_bytes list = { installed->list.items, installed->list.count };
	const struct ksym_file_part contents = { fd, installed->start, end - installed->start };

	if (!installed->out_of_memory && contents.size >= SMALLEST_SAVED)
		ksym_cache_write_large(cache, KEY(archive), list, contents);
}

bool ksym_saved_entries_open(struct ksym_saved_entries *saved, const struct ksym_cache *cache,
			     const struct ksym_path *archive)
{
	if (!ksym_cache_read_large(cache, KEY(archive), &saved->storage, &saved->contents))
		return false;
	saved->unread = ksym_cursor_at(saved->storage.bytes, 0, KSYM_HOST_BIG_ENDIAN);
	saved->first_entry = ksym_cursor_u64(&saved->unread);
	return true;
}

bool ksym_saved_entries_next(struct ksym_saved_entries *saved, struct ksym_tar_entry *entry)
{
	struct record record;

	ksym_cursor_copy(&saved->unread, &record, sizeof(record));

	const char *path = ksym_cursor_string(&saved->unread);
	const char *target = ksym_cursor_string(&saved->unread);

	*entry =
		(struct ksym_tar_entry){ path, record.has_target ? target : NULL, record.size,
					 record.is_file, record.is_hard_link && record.has_target };
	return !saved->unread.overrun;
}
