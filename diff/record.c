#include "diff/record.h"

#include <stdio.h>

#include "base/hash.h"
#include "base/parallel.h"
#include "base/text.h"
#include "diff/prototype.h"
#include "kernel/types.h"
#include "modules/imports.h"

/* Each export is its name, its namespace, its prototype and these. An empty name ends a record. */
struct details {
	uint64_t digest;
	uint32_t crc;
	uint16_t has_crc, gpl_only;
};

/* False if memory ran out. A function that the types do not describe gets no prototype. */
static bool write_export(FILE *out, const struct ksym_export *export, struct ksym_types *types)
{
	struct details details = { 0, export->crc, export->has_crc, export->gpl_only };
	const char *name = (const char *)export->name.data;
	KSYM_FREED char *prototype = NULL;
	struct ksym_type function;
	struct ksym_error err;

	if (types && (ksym_types_get(types, KSYM_TYPE_FUNCTION, name, &function, &err) ?:
			      ksym_declaration(function, name, &prototype, &details.digest,
					       &err)) == KSYM_ENOMEM)
		return false;

	const char *remark =
		prototype && ksym_type_doubt(function) ? " /* or any function in assembly */" : "";

	fprintf(out, "%s%c%s%c%s%s%c", name, 0,
		export->namespace.size ? (const char *)export->namespace.data : "", 0,
		prototype ?: "", remark, 0);
	fwrite(&details, sizeof(details), 1, out);
	return true;
}

static int write_record(struct ksym_record *record, const struct ksym_exports *exports,
			struct ksym_types *types, struct ksym_error *err)
{
	KSYM_FREED char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return ksym_fail_memory(err);

	const bool is_whole = !ksym_first(export, exports,
					  export->name.size && !write_export(out, export, types)) &&
			      fputc('\0', out) != EOF && !ferror(out);

	if (fclose(out) || !is_whole || !text)
		return ksym_fail_memory(err);
	record->bytes = (struct ksym_bytes){ (uint8_t *)KSYM_TAKE(text), size };
	return 0;
}

bool ksym_record_next(struct ksym_cursor *cursor, struct ksym_side_export *export)
{
	const char *name = ksym_cursor_string(cursor);

	if (!*name)
		return false;

	const char *namespace = ksym_cursor_string(cursor), *prototype = ksym_cursor_string(cursor);
	struct details details;

	ksym_cursor_copy(cursor, &details, sizeof(details));
	*export = (struct ksym_side_export){ name,
					     .namespace = *namespace ? namespace : NULL,
					     .prototype = *prototype ? prototype : NULL,
					     .digest = details.digest,
					     .crc = details.crc,
					     .has_crc = details.has_crc,
					     .gpl_only = details.gpl_only };
	return true;
}

int ksym_record_of_module(struct ksym_record *record, const struct ksym_elf *module,
			  struct ksym_types *types, struct ksym_error *err)
{
	KSYM_FREED struct ksym_exports exports = { 0 };

	if (ksym_module_check_kind(module, err))
		return (int)err->status;
	if (!ksym_exports_of_elf(module, &exports))
		return ksym_fail_memory(err);
	return write_record(record, &exports, types, err);
}

/* Not through the kernel's objects, which read one file at a time and keep it. */
static int read_module(struct ksym_record *record, struct ksym_types *core, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_file_freep) struct ksym_file *file = NULL;
	KSYM_CLEANUP(ksym_types_freep) struct ksym_types *types = NULL;

	if (ksym_file_open(record->path, &file, err))
		return (int)err->status;

	const struct ksym_elf *elf = file->elf;
	const struct ksym_bytes btf =
		elf ? ksym_elf_bytes_named(elf, ".BTF") : (struct ksym_bytes){ 0 };

	if (btf.size && ksym_btf_open_split(btf, ksym_elf_bytes_named(elf, ".BTF.base"), core,
					    &types, err) == KSYM_ENOMEM)
		return KSYM_ENOMEM;
	return ksym_record_of_module(record, elf, types, err);
}

struct job {
	struct ksym_record *records;
	struct ksym_types *core; /* may be NULL */
};

static void read_record(void *context, size_t index)
{
	const struct job *job = context;
	struct ksym_record *record = &job->records[index];
	struct ksym_error err;
	const int rc = record->core ? write_record(record, record->core, job->core, &err) :
				      read_module(record, job->core, &err);

	if (rc && rc != KSYM_ENOMEM && (record->failure = malloc(sizeof(err))))
		*record->failure = err;
}

static bool read_entry(struct ksym_records *records, const struct ksym_cache *cache,
		       const struct ksym_cache_key *key)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob storage = { 0 };
	struct ksym_bytes rest;

	if (!ksym_cache_read(cache, key, &storage, &rest))
		return false;
	ksym_each(record, records) {
		struct ksym_cursor cursor = { .bytes = rest };
		struct ksym_side_export export;

		while (ksym_record_next(&cursor, &export))
			;

		uint8_t *copy = cursor.overrun ? NULL : malloc(cursor.position);

		if (!copy)
			return false;
		record->bytes =
			(struct ksym_bytes){ copy, ksym_bytes_move(&rest, copy, cursor.position) };
	}
	return true;
}

static void write_entry(const struct ksym_records *records, struct ksym_cache *cache,
			const struct ksym_cache_key *key)
{
	KSYM_FREED KSYM_VECTOR(struct ksym_bytes) parts = { 0 };

	ksym_each(record, records)
		if (!record->bytes.size || !ksym_push(&parts, record->bytes))
			return;
	ksym_cache_write(cache, key, parts.items, parts.count);
}

static void empty(struct ksym_record *record)
{
	free((void *)KSYM_TAKE(record->bytes.data));
	record->bytes.size = 0;
}

bool ksym_records_read(struct ksym_records *records, struct ksym_kernel *kernel)
{
	if (!records->count)
		return true;

	struct ksym_cache *cache = ksym_kernel_store(kernel)->cache;
	struct ksym_cache_key key = { .path = records->items[0].path->shown, .kind = "records-2" };

	ksym_each(record, records)
		key.stamp = ksym_hash_word(key.stamp ^ ksym_hash_string(record->path->shown),
					   record->path->stamp);
	if (read_entry(records, cache, &key))
		return true;
	ksym_each(record, records)
		empty(record);

	const struct ksym_object_types *core = ksym_object_btf(ksym_kernel_core(kernel));
	const struct ksym_attempt *verdict = ksym_attempts_verdict(&core->attempts);

	ksym_in_parallel(records->count, read_record,
			 &(struct job){ records->items, core->doubt ? NULL : core->types });

	/* BTF that could not be read today, as for want of libbpf, may be tomorrow. */
	if (core->types ? !core->doubt : verdict && verdict->outcome == KSYM_STRIPPED)
		write_entry(records, cache, &key);
	return !core->attempts.out_of_memory &&
	       !ksym_first(record, records, !record->bytes.size && !record->failure);
}

void ksym_records_release(struct ksym_records *records)
{
	ksym_each(record, records) {
		empty(record);
		free(record->failure);
	}
	free(records->items);
}
