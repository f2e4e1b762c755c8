/* A file's own table is read wherever there is one. Module.symvers and depmod's index fill gaps. */
#include "diff/exports.h"

#include "base/text.h"
#include "kernel/exporters.h"

struct reader {
	struct ksym_side *side;
	struct ksym_side_exports *list;
	bool out_of_memory;
};

static const char *keep(struct reader *reader, struct ksym_bytes text)
{
	const char *copy = ksym_names_keep(&reader->list->strings, text);

	reader->out_of_memory |= !copy;
	return copy ?: "";
}

static void add_name(struct reader *reader, struct ksym_names *names, const char *name)
{
	reader->out_of_memory |= !ksym_names_add(names, strdup(name));
}

#define note(reader, ...) ((reader)->out_of_memory |= !ksym_side_note((reader)->side, __VA_ARGS__))

static void add(struct reader *reader, const struct ksym_export *export, const char *module,
		bool name_only)
{
	const struct ksym_side_export entry = {
		.name = keep(reader, export->name),
		.module = module ? keep(reader, ksym_bytes_of(module)) : NULL,
		.namespace = export->namespace.size ? keep(reader, export->namespace) : NULL,
		.crc = export->crc,
		.has_crc = export->has_crc,
		.gpl_only = export->gpl_only,
		.name_only = name_only,
	};

	reader->out_of_memory |= !ksym_push(reader->list, entry);
}

/* `module` is NULL for the core kernel. */
static void add_record(struct reader *reader, const struct ksym_record *record, const char *module)
{
	const char *kept = module ? keep(reader, ksym_bytes_of(module)) : NULL;
	struct ksym_cursor cursor = { .bytes = record->bytes };

	for (struct ksym_side_export export; ksym_record_next(&cursor, &export);) {
		export.module = kept;
		reader->out_of_memory |= !ksym_push(reader->list, export);
	}
	if (module)
		add_name(reader, &reader->list->read, module);
}

static void want_record(struct reader *reader, const struct ksym_path *path,
			const struct ksym_exports *core)
{
	reader->out_of_memory |= !ksym_push(&reader->list->records,
					    (struct ksym_record){ .path = path, .core = core });
}

static bool is_among(const struct ksym_names *sorted, const char *name)
{
	const size_t at = ksym_bisect(i, sorted->count, strcmp(sorted->items[i], name) < 0);

	return at < sorted->count && strcmp(sorted->items[at], name) == 0;
}

/* Adds the lines about the parts that the list does not cover yet. */
static void add_symvers(struct reader *reader, const struct ksym_exports *symvers)
{
	struct ksym_side_exports *list = reader->list;
	char name[KSYM_MODULE_NAME_SIZE];
	bool lists_core = false;

	ksym_each(export, symvers) {
		const char *module =
			export->module.size ? ksym_module_name(export->module, name) : NULL;

		lists_core |= !module;
		if (!ksym_side_exports_cover(list, module))
			add(reader, export, module, false);
	}
	list->has_core |= lists_core;
	list->has_all_modules |= lists_core;
}

static int read_symvers_side(struct reader *reader, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob text = { 0 };
	KSYM_FREED struct ksym_exports symvers = { 0 };

	if (ksym_blob_read(reader->side->given, &text, err) ||
	    ksym_blob_unpack(&text, KSYM_READ_LIMIT, err) ||
	    ksym_exports_parse(text.bytes, &symvers, err))
		return ksym_fail_in(err, reader->side->given);
	add_symvers(reader, &symvers);

	/* One from an out-of-tree build lists only its own modules. */
	ksym_each(export, reader->list)
		if (export->module)
			add_name(reader, &reader->list->read, export->module);
	return 0;
}

static int read_module_side(struct reader *reader, struct ksym_error *err)
{
	struct ksym_side *side = reader->side;
	struct ksym_records *records = &reader->list->records;

	want_record(reader, side->module->location, NULL);
	if (!records->count)
		return ksym_fail_memory(err);
	if (ksym_record_of_module(records->items, side->module->elf, side->module_types, err))
		return ksym_fail_in(err, side->given);
	add_record(reader, records->items, side->module_name);
	return 0;
}

/* Cuts the next "alias symbol:NAME MODULE" off the text of modules.symbols. */
static bool next_indexed(struct ksym_bytes *text, struct ksym_export *export,
			 char module[static KSYM_MODULE_NAME_SIZE])
{
	for (struct ksym_bytes line; ksym_text_line(text, &line);) {
		ksym_text_word(&line);
		*export = (struct ksym_export){ .name = ksym_text_word(&line) };
		if (ksym_skip(&export->name, "symbol:") &&
		    *ksym_module_name(ksym_text_word(&line), module))
			return true;
	}
	return false;
}

/* Three modules in four export nothing, and those that depmod has seen need not be unpacked. */
static void choose_files(struct reader *reader, struct ksym_module_index *index)
{
	KSYM_CLEANUP(ksym_names_release) struct ksym_names exporters = { 0 };
	char module[KSYM_MODULE_NAME_SIZE];
	struct ksym_export export;

	for (struct ksym_bytes text = index->symbols.bytes; next_indexed(&text, &export, module);)
		add_name(reader, &exporters, module);
	ksym_names_sort(&exporters);
	ksym_installed_files(index->finder, &reader->list->paths);
	ksym_each(path, &reader->list->paths) {
		ksym_module_name(ksym_bytes_of((*path)->shown), module);
		if (exporters.count && !is_among(&exporters, module) &&
		    ksym_module_index_has(index, (*path)->shown))
			add_name(reader, &reader->list->read, module);
		else
			want_record(reader, *path, NULL);
	}
}

static void read_files(struct reader *reader)
{
	const struct ksym_record *first_bad = NULL;
	size_t bad = 0;

	reader->out_of_memory |= !ksym_records_read(&reader->list->records, reader->side->kernel);
	ksym_each(record, &reader->list->records) {
		const char *module = ksym_loaded_name(record->path->shown);

		if (!record->failure) {
			add_record(reader, record, record->core ? NULL : module);
			continue;
		}
		add_name(reader, &reader->list->unreadable, module);
		first_bad = bad++ ? first_bad : record;
	}
	if (first_bad)
		note(reader, "cannot read %zu module%s; %s: %s", bad, plural(bad),
		     first_bad->path->shown, first_bad->failure->message);
	ksym_names_sort(&reader->list->read);
}

/* A module that depmod found exports in has not lost them just because its file is missing. */
static void add_indexed(struct reader *reader, const struct ksym_module_index *index)
{
	char module[KSYM_MODULE_NAME_SIZE];
	struct ksym_export export;

	for (struct ksym_bytes text = index->symbols.bytes; next_indexed(&text, &export, module);) {
		if (is_among(&reader->list->read, module))
			continue;
		add(reader, &export, module, true);
		add_name(reader, &reader->list->unreadable, module);
	}
	ksym_names_sort(&reader->list->unreadable);
}

static int read_kernel_side(struct reader *reader, struct ksym_error *err)
{
	KSYM_LOCK(ksym_kernel_store(reader->side->kernel));
	struct ksym_exporters *exporters = ksym_kernel_exporters(reader->side->kernel);
	struct ksym_side_exports *list = reader->list;

	if (exporters->failure.status)
		return ksym_fail_as(err, &exporters->failure);
	list->has_core = exporters->core;
	ksym_each(export, &exporters->core_names)
		add(reader, export, NULL, true);
	if (exporters->core && !exporters->core_names.count)
		want_record(reader, exporters->core_file->location, exporters->core);
	choose_files(reader, &exporters->index);
	read_files(reader);
	list->has_all_modules = ksym_side_has_all_modules(reader->side);
	add_indexed(reader, &exporters->index);
	if (!ksym_exporters_stale_count(exporters))
		add_symvers(reader, &exporters->symvers);
	list->has_all_modules |= exporters->index.symbols.bytes.size > 0;
	if (list->has_core)
		return 0;

	const struct ksym_attempt *attempt = ksym_attempts_verdict(
		ksym_object_attempts(ksym_kernel_core(reader->side->kernel), KSYM_NEED_EXPORTS));

	if (attempt && attempt->path && attempt->detail)
		note(reader, "%s: %s", attempt->path, attempt->detail);
	note(reader, "no vmlinux, boot image or Module.symvers shows the core kernel's exports");
	return 0;
}

/* Of two with one name, the better known counts, and then the one that the loader finds first. */
static int compare_exports(const void *left, const void *right)
{
	const struct ksym_side_export *a = left, *b = right;
	const int order = strcmp(a->name, b->name) ?: KSYM_ORDER(a->name_only, b->name_only);

	return order ?: strcmp(a->module ?: "", b->module ?: "");
}

static void sort_list(struct ksym_side_exports *list)
{
	const char *previous = NULL;

	ksym_sort(list, compare_exports);
	ksym_keep_if(export, list,
		     (!previous || strcmp(previous, export->name) != 0) &&
			     (previous = export->name));
	ksym_names_sort(&list->read);
}

int ksym_side_read_exports(struct ksym_side *side, struct ksym_side_exports *exports,
			   struct ksym_error *err)
{
	struct reader reader = { side, exports, false };
	const int rc = side->kernel ? read_kernel_side(&reader, err) :
		       side->module ? read_module_side(&reader, err) :
				      read_symvers_side(&reader, err);

	sort_list(exports);
	return !rc && reader.out_of_memory ? ksym_fail_memory(err) : rc;
}

void ksym_side_exports_release(struct ksym_side_exports *exports)
{
	free(exports->items);
	ksym_records_release(&exports->records);
	ksym_paths_release(&exports->paths);
	ksym_names_release(&exports->read);
	ksym_names_release(&exports->unreadable);
	ksym_names_release(&exports->strings);
}

const struct ksym_side_export *ksym_side_export_named(const struct ksym_side_exports *exports,
						      const char *name)
{
	const struct ksym_side_export *items = exports->items;
	const size_t at = ksym_bisect(i, exports->count, strcmp(items[i].name, name) < 0);

	return at < exports->count && strcmp(items[at].name, name) == 0 ? &items[at] : NULL;
}

bool ksym_side_exports_cover(const struct ksym_side_exports *exports, const char *module)
{
	if (!module)
		return exports->has_core;
	return is_among(&exports->read, module) ||
	       (exports->has_all_modules && !is_among(&exports->unreadable, module));
}
