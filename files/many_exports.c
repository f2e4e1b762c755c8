#include "files/many_exports.h"

#include "base/hash.h"
#include "base/parallel.h"
#include "modules/imports.h"

bool ksym_files_add(struct ksym_files *files, const struct ksym_path *path)
{
	struct ksym_file *file = ksym_reserve(files, 1) ? ksym_file_new(path, NULL) : NULL;

	if (file)
		files->items[files->count++] = file;
	return file;
}

void ksym_files_release(struct ksym_files *files)
{
	ksym_each(file, files)
		ksym_file_free(*file);
	free(files->items);
}

int ksym_module_read_exports(struct ksym_file *file, struct ksym_error *err)
{
	const int rc = ksym_file_read(file, err) ?: ksym_module_check_kind(file->elf, err);

	return rc ?: ksym_file_read_exports(file, &file->identity, err);
}

static void read_one(void *context, size_t index)
{
	struct ksym_file *file = ((struct ksym_file **)context)[index];
	struct ksym_error err;
	const int rc = ksym_module_read_exports(file, &err);

	if (rc && rc != KSYM_ENOMEM && !file->failure && (file->failure = malloc(sizeof(err))))
		*file->failure = err;
	ksym_file_close(file);
}

/* The entry has the size of each file's `export_storage`, and then their bytes. */
static void write_entry(const struct ksym_files *files, struct ksym_cache *cache,
			const struct ksym_cache_key *key)
{
	KSYM_FREED uint64_t *sizes = calloc(files->count, sizeof(*sizes));
	KSYM_FREED struct ksym_bytes *parts = calloc(files->count + 1, sizeof(*parts));

	if (!sizes || !parts)
		return;
	parts[0] = (struct ksym_bytes){ (uint8_t *)sizes, files->count * sizeof(*sizes) };
	for (size_t i = 0; i < files->count; i++) {
		parts[i + 1] = files->items[i]->export_storage.bytes;
		sizes[i] = parts[i + 1].size;
	}
	ksym_cache_write(cache, key, parts, files->count + 1);
}

static bool read_entry(const struct ksym_files *files, const struct ksym_cache *cache,
		       const struct ksym_cache_key *key)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob storage = { 0 };
	struct ksym_cursor copies = { .big_endian = KSYM_HOST_BIG_ENDIAN }, sizes;

	if (!ksym_cache_read(cache, key, &storage, &copies.bytes))
		return false;
	sizes = copies;
	ksym_cursor_take(&copies, files->count * sizeof(uint64_t));
	ksym_each(file, files)
		if (!ksym_file_restore_exports(*file,
					       ksym_cursor_take(&copies, ksym_cursor_u64(&sizes))))
			return false;
	return true;
}

bool ksym_files_read_exports(const struct ksym_files *files, struct ksym_cache *cache)
{
	if (!files->count)
		return true;

	struct ksym_cache_key key = { .path = files->items[0]->path, .kind = "many-exports-1" };

	ksym_each(file, files)
		key.stamp = ksym_hash_word(key.stamp ^ ksym_hash_string((*file)->path),
					   (*file)->location->stamp);
	if (read_entry(files, cache, &key))
		return true;
	ksym_in_parallel(files->count, read_one, files->items);
	if (!ksym_first(file, files, !(*file)->export_storage.bytes.size))
		write_entry(files, cache, &key);
	return !ksym_first(file, files, !(*file)->export_storage.bytes.size && !(*file)->failure);
}
