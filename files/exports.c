/* Reading what a vmlinux, a boot image or a module exports. */
#include <errno.h>
#include <stdio.h>

#include "base/text.h"
#include "files/file.h"
#include "modules/imports.h"

/* A kernel with no ELF symbol table. Its arrays are sections, or else lie between symbols. */
struct stripped {
	struct ksym_image *image;
	const struct ksym_elf *elf;
	struct ksym_table *table;
};

static struct ksym_bytes bytes_at(void *context, uint64_t address)
{
	const struct stripped *kernel = context;

	return kernel->elf ? ksym_elf_bytes_at(kernel->elf, address) :
			     ksym_image_bytes_at(kernel->image, address);
}

static uint64_t bound(struct ksym_table *table, const char *end, const char *section)
{
	const struct ksym_symbol *symbol =
		ksym_table_find(table, ksym_sprintf("__%s_%s", end, section), NULL);

	return symbol ? symbol->value : 0;
}

static struct ksym_bytes find_array(struct stripped *kernel, const char *name, uint64_t *address)
{
	struct ksym_elf_section section;

	if (!kernel->elf) {
		*address = bound(kernel->table, "start", name);
		return ksym_bytes_slice(bytes_at(kernel, *address), 0,
					bound(kernel->table, "stop", name) - *address);
	}
	if (!ksym_elf_section_named(kernel->elf, name, &section))
		return (struct ksym_bytes){ 0 };
	*address = section.header.sh_addr;
	return ksym_elf_section_bytes(kernel->elf, &section);
}

static bool read_array(struct stripped *kernel, struct ksym_arch arch, bool gpl,
		       struct ksym_exports *list)
{
	struct ksym_export_array array = { .gpl_only = gpl, arch, bytes_at, kernel };
	uint64_t ignored;

	array.entries = find_array(kernel, gpl ? "__ksymtab_gpl" : "__ksymtab", &array.address);
	array.crcs = find_array(kernel, gpl ? "__kcrctab_gpl" : "__kcrctab", &ignored);
	array.flags = find_array(kernel, "__kflagstab", &ignored);
	return ksym_exports_of_array(&array, list);
}

/* Without CONFIG_KALLSYMS_ALL, an older kernel has no symbols at the ends of its arrays. */
static void search_for_arrays(struct stripped *kernel, struct ksym_arch arch, uint64_t text,
			      struct ksym_exports *list)
{
	static const char always_exported[] = "sprintf";
	const struct ksym_symbol *symbol = ksym_table_find(kernel->table, always_exported, NULL);
	const uint64_t start = ksym_round_down(text, sizeof(uint64_t));
	const struct ksym_export_array memory = { start, bytes_at(kernel, start), .arch = arch,
						  bytes_at, kernel };

	if (symbol)
		ksym_exports_by_search(&memory, always_exported, symbol->value, list);
}

/* Its symbol is missing without CONFIG_KALLSYMS_ALL, but no other string starts as it does. */
static const char *find_vermagic(struct ksym_bytes data, const char *release)
{
	static const char *const first_words[] = { "SMP", "preempt", "mod_unload", "modversions" };
	const size_t length = strlen(release);

	for (const uint8_t *at;
	     length && data.size && (at = memmem(data.data, data.size, release, length));) {
		struct ksym_cursor cursor = ksym_cursor_at(data, (size_t)(at - data.data), false);
		const char *text = ksym_cursor_string(&cursor);

		for (size_t i = 0; *text && i < KSYM_COUNT(first_words); i++)
			if (text[length] == ' ' &&
			    ksym_starts_with(text + length + 1, first_words[i]))
				return text;
		data = ksym_bytes_from(data, cursor.position);
	}
	return NULL;
}

/*
 * Exports are kept as a copy, which outlasts a rebuild of the file and can be cached: the version
 * magic, then each export's name, namespace and details.
 */
struct details {
	uint32_t crc;
	uint16_t has_crc, gpl_only;
};

static bool write_copy(const struct ksym_exports *exports, const char *vermagic,
		       struct ksym_blob *copy)
{
	char *text = NULL;
	FILE *out = open_memstream(&text, &copy->bytes.size);

	if (!out)
		return false;
	fprintf(out, "%s%c", vermagic ?: "", 0);
	ksym_each(export, exports) {
		const struct details details = { export->crc, export->has_crc, export->gpl_only };

		fprintf(out, "%s%c%s%c", (const char *)export->name.data, 0,
			export->namespace.size ? (const char *)export->namespace.data : "", 0);
		fwrite(&details, sizeof(details), 1, out);
	}

	const bool is_whole = !ferror(out), is_closed = !fclose(out);

	copy->bytes.data = (uint8_t *)text;
	return is_whole && is_closed && text;
}

/* `copy` lies in `storage`, which the file takes over on success. */
static bool read_copy(struct ksym_file *file, struct ksym_blob *storage, struct ksym_bytes copy)
{
	struct ksym_cursor cursor = { .bytes = copy };
	const char *vermagic = ksym_cursor_string(&cursor);

	while (copy.data && ksym_cursor_left(&cursor)) {
		const char *name = ksym_cursor_string(&cursor);
		const char *namespace = ksym_cursor_string(&cursor);
		struct details details;

		ksym_cursor_copy(&cursor, &details, sizeof(details));
		if (cursor.overrun || !ksym_reserve(&file->exports, 1)) {
			file->exports.count = 0;
			return false;
		}
		file->exports.items[file->exports.count++] =
			(struct ksym_export){ ksym_bytes_of(name),
					      .namespace = ksym_bytes_of(namespace), details.crc,
					      details.has_crc, details.gpl_only };
	}
	file->vermagic = *vermagic ? vermagic : NULL;
	file->export_storage = ksym_blob_take(storage);
	return true;
}

/* An entry bears the stamp of the file that it was made from, so finding one identifies that. */
static struct ksym_cache_key cache_key(const struct ksym_file *file,
				       const struct ksym_identity *want)
{
	return (struct ksym_cache_key){ want->build_id, NULL, "exports-1", file->location->stamp };
}

bool ksym_file_recall_exports(struct ksym_file *file, const struct ksym_identity *want)
{
	const struct ksym_cache_key key = cache_key(file, want);
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob storage = { 0 };
	struct ksym_bytes copy;

	return !file->export_storage.bytes.size && key.build_id.size && key.stamp &&
	       ksym_cache_read(file->cache, &key, &storage, &copy) &&
	       read_copy(file, &storage, copy);
}

/* Returns the version magic, or NULL. */
static const char *read_kernel(struct ksym_file *file, const struct ksym_identity *want,
			       struct ksym_exports *exports)
{
	struct stripped kernel = { file->image, file->elf ?: file->image->elf, NULL };
	KSYM_CLEANUP(ksym_table_freep) struct ksym_table *table = NULL;
	uint64_t text = 0;

	if (!kernel.elf && ksym_file_table(file, &want->build_id, NULL, 0, &table, KSYM_IGNORE))
		return NULL;
	kernel.table = table;
	if (!exports->count && !(read_array(&kernel, file->identity.arch, false, exports) &&
				 read_array(&kernel, file->identity.arch, true, exports)))
		exports->count = 0;
	if (!table)
		return find_vermagic(ksym_elf_bytes_named(kernel.elf, ".rodata"), want->release);
	ksym_table_boundary(table, KSYM_AT_STEXT, &text);
	if (!exports->count)
		search_for_arrays(&kernel, file->identity.arch, text, exports);
	return find_vermagic(bytes_at(&kernel, text), want->release);
}

int ksym_file_read_exports(struct ksym_file *file, const struct ksym_identity *want,
			   struct ksym_error *err)
{
	const struct ksym_cache_key key = cache_key(file, want);
	const bool is_module = file->source == KSYM_FROM_KO;
	KSYM_FREED struct ksym_exports exports = { 0 };
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob copy = { 0 };
	const char *vermagic = NULL;

	if (file->export_storage.bytes.size)
		return 0;
	if (file->elf && !ksym_exports_of_elf(file->elf, &exports))
		return ksym_fail_memory(err);
	errno = 0;
	if (!is_module)
		vermagic = read_kernel(file, want, &exports);
	else if (ksym_elf_modinfo(file->elf, "intree", NULL))
		vermagic = ksym_elf_modinfo(file->elf, "vermagic", NULL);

	/* A kernel's arrays are found by trial, and a trial that lacks memory just fails. */
	if (!exports.count && errno == ENOMEM)
		return ksym_fail_memory(err);
	file->is_proprietary = is_module && ksym_module_is_proprietary(file->elf);
	if (!write_copy(&exports, vermagic, &copy) || !read_copy(file, &copy, copy.bytes))
		return ksym_fail_memory(err);
	if (!is_module && exports.count && key.build_id.size)
		ksym_cache_write(file->cache, &key, &file->export_storage.bytes, 1);
	return 0;
}

bool ksym_exports_of_table(struct ksym_table *table, struct ksym_exports *exports)
{
	const struct ksym_bytes prefix = KSYM_LITERAL("__ksymtab_");
	const uint64_t gpl_start = bound(table, "start", "__ksymtab_gpl");
	const uint64_t gpl_size = bound(table, "stop", "__ksymtab_gpl") - gpl_start;

	for (uint32_t i = 0; i < table->symbol_count; i++) {
		const struct ksym_symbol *symbol = &table->symbols[i];
		struct ksym_bytes name = ksym_bytes_of(ksym_table_string(table, symbol->name));
		struct ksym_export export = { .name = ksym_bytes_from(name, prefix.size),
					      .gpl_only = symbol->value - gpl_start < gpl_size };

		if (ksym_bytes_start_with(name, prefix) && !ksym_push(exports, export))
			return false;
	}
	ksym_exports_sort(exports);
	return true;
}
