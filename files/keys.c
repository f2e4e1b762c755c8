/* The keys that are built into a kernel. */
#include "files/file.h"

/* A kernel without CONFIG_KALLSYMS_ALL has no symbol for the list, so they are sought by form. */
int ksym_file_add_keys(struct ksym_file *file, const struct ksym_build_id *build_id,
		       struct ksym_keyring *keyring, struct ksym_error *err)
{
	const struct ksym_cache_key key = { *build_id, NULL, "keys-1", file->location->stamp };
	struct ksym_cache *cache = build_id->size && key.stamp ? file->cache : NULL;
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob storage = { 0 };
	KSYM_FREED KSYM_VECTOR(struct ksym_bytes) found = { 0 };
	struct ksym_bytes rest;

	if (ksym_cache_read(cache, &key, &storage, &rest))
		return ksym_keyring_add(keyring, rest, err);
	if (ksym_file_read(file, err))
		return (int)err->status;
	rest = file->image ? file->image->kernel : ksym_elf_bytes_named(file->elf, ".init.data");
	for (struct ksym_bytes certificate; (certificate = ksym_next_certificate(&rest)).size;)
		if (!ksym_push(&found, certificate) || ksym_keyring_add(keyring, certificate, err))
			return ksym_fail_memory(err);
	ksym_cache_write(cache, &key, found.items, found.count);
	return 0;
}
