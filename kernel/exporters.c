#include "kernel/exporters.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/text.h"
#include "kernel/private.h"
#include "vmlinux/find.h"

/* Some 30,000 lines are usual, and take 2 MiB. */
#define SYMVERS_LIMIT (256 * KSYM_MIB)

static int read_symvers(struct ksym_exporters *exporters, struct ksym_blob *text,
			struct ksym_exports *exports, struct ksym_error *err)
{
	int rc = ksym_blob_unpack(text, SYMVERS_LIMIT, err);

	if (!rc && !ksym_push(&exporters->texts, *text))
		return ksym_fail_memory(err);
	return rc ?: ksym_exports_parse(ksym_blob_take(text).bytes, exports, err);
}

static bool try_symvers(void *context, const struct ksym_path *path)
{
	struct ksym_exporters *exporters = context;
	struct ksym_error *err = &exporters->symvers_failure;
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob file = { 0 };

	if (ksym_path_read(path, &file, err) ||
	    read_symvers(exporters, &file, &exporters->symvers, err))
		ksym_error_prefix(err, path->shown);
	else if (exporters->symvers.count && !(exporters->symvers_path = strdup(path->shown)))
		ksym_fail_memory(err);
	if (err->status == KSYM_ENOMEM)
		exporters->failure = *err;
	return exporters->symvers_path;
}

static int add_symvers(struct ksym_exporters *exporters, const char *path, struct ksym_error *err)
{
	KSYM_CLOSED int fd = open(path, O_RDONLY | O_CLOEXEC);
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob file = { 0 };

	if (fd < 0)
		return ksym_fail_errno(err, path);
	if (ksym_blob_read_fd(fd, &file, err) ||
	    read_symvers(exporters, &file, &exporters->given, err))
		return ksym_fail_in(err, path);
	return 0;
}

static struct ksym_file *exports_file(struct ksym_exporters *exporters, struct ksym_object *object)
{
	if (ksym_object_attempts(object, KSYM_NEED_EXPORTS)->out_of_memory)
		ksym_fail_memory(&exporters->failure);
	return object->needs[KSYM_NEED_EXPORTS].file;
}

static void read_sources(struct ksym_exporters *exporters, struct ksym_kernel *kernel)
{
	const struct ksym_root *root = kernel->store->root;
	const char *release = kernel->identity.release;
	const struct ksym_object_symbols *symbols = ksym_object_symbols(kernel->core);
	struct ksym_file *file = exports_file(exporters, kernel->core);

	if (symbols->failure == KSYM_NO_MEMORY)
		ksym_fail_memory(&exporters->failure);
	exporters->kernel = kernel;
	exporters->core_file = file;
	exporters->index.finder = &kernel->finder;
	ksym_module_index_read(&exporters->index);
	ksym_visit_files(root, release, ksym_symvers_files, try_symvers, exporters);
	ksym_each(path, &kernel->store->symvers)
		if (add_symvers(exporters, *path, &exporters->failure))
			return;

	const bool lists_core = ksym_first(export, &exporters->symvers, !export->module.size) ||
				ksym_first(export, &exporters->given, !export->module.size);
	struct ksym_exports *names = &exporters->core_names;

	if (file && file->exports.count) {
		exporters->core = &file->exports;
		exporters->core_path = file->path;
	} else if (!lists_core && symbols->table && !ksym_exports_of_table(symbols->table, names)) {
		ksym_fail_memory(&exporters->failure);
	} else if (names->count) {
		exporters->core = names;
		exporters->core_path = symbols->path;
	}
	exporters->has_whole_tree = ksym_modules_whole(root, release);
	exporters->knows_core = exporters->core || lists_core;
	exporters->knows_modules = exporters->index.path || lists_core || exporters->has_whole_tree;
}

struct ksym_exporters *ksym_kernel_exporters(struct ksym_kernel *kernel)
{
	if (!kernel->exporters.kernel)
		read_sources(&kernel->exporters, kernel);
	return &kernel->exporters;
}

void ksym_exporters_release(struct ksym_exporters *exporters)
{
	ksym_each(text, &exporters->texts)
		ksym_blob_release(text);
	ksym_module_index_release(&exporters->index);
	free(exporters->modules.items);
	free(exporters->texts.items);
	free(exporters->core_names.items);
	free(exporters->symvers.items);
	free(exporters->given.items);
	free(exporters->symvers_path);
}

/* The file that would be loaded for a module, whatever build it is of; or NULL. */
static const struct ksym_file *find_installed(struct ksym_exporters *exporters, const char *module)
{
	struct ksym_kernel *kernel = exporters->kernel;
	KSYM_CLEANUP(ksym_attempts_release) struct ksym_attempts attempts = { 0 };
	struct ksym_search search = { kernel->store, &kernel->finder, module,
				      .need = KSYM_NEED_EXPORTS, &attempts };

	search.symbol_attempts = &attempts;
	ksym_search_run(&search);
	if (attempts.out_of_memory)
		ksym_fail_memory(&exporters->failure);
	return search.found;
}

static struct ksym_exporter *consult(struct ksym_exporters *exporters, const char *name)
{
	struct ksym_object *object = ksym_kernel_module(exporters->kernel, name, NULL);

	if (object && object->exporter.object)
		return &object->exporter;
	if (!object || !ksym_push(&exporters->modules, &object->exporter)) {
		ksym_fail_memory(&exporters->failure);
		return NULL;
	}
	object->exporter.object = object;
	object->exporter.file = object->info.is_loaded ?
					exports_file(exporters, object) :
					find_installed(exporters, object->info.name);
	return &object->exporter;
}

static bool has_exports(const struct ksym_exporter *module)
{
	return module->file && module->file->exports.count;
}

static bool provide(const struct ksym_export *export, bool name_only,
		    const struct ksym_exporter *module, struct ksym_provision *provision)
{
	if (export)
		*provision = (struct ksym_provision){ *export, name_only, module };
	return export;
}

static bool provide_own(const struct ksym_exporter *module, const char *name,
			struct ksym_provision *provision)
{
	return module->file &&
	       provide(ksym_exports_find(&module->file->exports, name), false, module, provision);
}

static const struct ksym_export *find_listed(const struct ksym_exporters *exporters,
					     const char *name)
{
	return ksym_exports_find(&exporters->given, name) ?:
		       ksym_exports_find(&exporters->symvers, name);
}

static bool find_in_core(const struct ksym_exporters *exporters, const char *name,
			 struct ksym_provision *provision)
{
	const struct ksym_export *export = exporters->core ?
						   ksym_exports_find(exporters->core, name) :
						   find_listed(exporters, name);

	return export && !export->module.size &&
	       provide(export, exporters->core_names.count, NULL, provision);
}

/* The module that the index or Module.symvers points to, unless its own table denies it. */
static bool find_as_listed(struct ksym_exporters *exporters, const char *name,
			   struct ksym_provision *provision)
{
	const struct ksym_export *listed = find_listed(exporters, name);
	KSYM_FREED char *indexed = ksym_module_index_exporter(&exporters->index, name);
	char owner[KSYM_MODULE_NAME_SIZE];

	if (listed && !listed->module.size)
		listed = NULL;
	if (!indexed && !listed)
		return false;
	ksym_module_name(indexed ? ksym_bytes_of(indexed) : listed->module, owner);

	struct ksym_exporter *module = consult(exporters, owner);

	if (!module)
		return false;
	module->is_missing = !module->file && !module->object->info.is_loaded &&
			     exporters->has_whole_tree &&
			     !ksym_exports_find(&exporters->given, name);
	if (has_exports(module))
		return provide_own(module, name, provision);
	return provide(listed ?: &(struct ksym_export){ .name = ksym_bytes_of(name) }, !listed,
		       module, provision);
}

/*
 * An export has a __ksymtab_ symbol. kallsyms may omit that, but it shows an export's type in
 * upper case unless it is GPL-only.
 */
static bool find_in_module(struct ksym_exporters *exporters, struct ksym_object *object,
			   const char *name, struct ksym_provision *provision)
{
	const struct ksym_object_symbols *symbols = ksym_object_symbols(object);
	const char *entry = ksym_sprintf("__ksymtab_%s", name);

	if (!symbols->table)
		return false;

	const struct ksym_symbol *listed = symbols->source == KSYM_FROM_KALLSYMS ?
						   ksym_table_find(symbols->table, name, NULL) :
						   NULL;
	const bool is_exported = ksym_table_find(symbols->table, entry, NULL) ||
				 (listed && strchr("TDRB", listed->type));
	const struct ksym_exporter *module =
		is_exported ? consult(exporters, object->info.name) : NULL;
	const bool gpl_only = listed && islower((unsigned char)listed->type);
	const struct ksym_export bare = { ksym_bytes_of(name), .gpl_only = gpl_only };

	return module &&
	       (provide_own(module, name, provision) || provide(&bare, true, module, provision));
}

/* The index covers those that came with the kernel. */
static bool find_in_loaded(struct ksym_exporters *exporters, const char *name,
			   struct ksym_provision *provision)
{
	ksym_each(object, ksym_loaded_modules(exporters->kernel))
		if ((!exporters->index.path || ksym_object_is_out_of_tree(*object)) &&
		    find_in_module(exporters, *object, name, provision))
			return true;
	return false;
}

/* Following the path of each of thousands of files would take longer than all the rest. */
static void consult_unindexed(struct ksym_exporters *exporters)
{
	KSYM_CLEANUP(ksym_names_release) struct ksym_names names = { 0 };
	struct ksym_finder *finder = &exporters->kernel->finder;

	ksym_finder_list(finder, &names);
	ksym_each(name, &names) {
		if (ksym_module_index_has(&exporters->index,
					  ksym_finder_listed_path(finder, *name)))
			continue;

		KSYM_FREED struct ksym_path *path = ksym_installed_file(finder, *name);
		const size_t count = exporters->modules.count;
		const struct ksym_exporter *module =
			path && !ksym_module_index_has(&exporters->index, path->shown) ?
				consult(exporters, *name) :
				NULL;

		/* Most export nothing, and there may be thousands. */
		if (module && exporters->modules.count > count && !has_exports(module))
			exporters->modules.items[--exporters->modules.count]->object = NULL;
	}
	exporters->has_unindexed = true;
}

bool ksym_exporters_find(struct ksym_exporters *exporters, const char *name,
			 struct ksym_provision *provision)
{
	if (find_in_core(exporters, name, provision) ||
	    find_as_listed(exporters, name, provision) ||
	    find_in_loaded(exporters, name, provision))
		return true;
	if (!exporters->has_unindexed)
		consult_unindexed(exporters);
	return ksym_first(module, &exporters->modules, provide_own(*module, name, provision));
}

bool ksym_exporters_find_in(struct ksym_exporters *exporters, struct ksym_object *object,
			    const char *name, struct ksym_provision *provision)
{
	if (object->info.kind == KSYM_CORE)
		return find_in_core(exporters, name, provision);
	return object->info.kind == KSYM_MODULE &&
	       find_in_module(exporters, object, name, provision);
}

const char *ksym_exporters_vermagic(struct ksym_exporters *exporters)
{
	KSYM_CLEANUP(ksym_paths_release) struct ksym_paths paths = { 0 };

	if (exporters->core_file && exporters->core_file->vermagic)
		return exporters->core_file->vermagic;

	/* Any module that was built with the kernel has the same. */
	if (!exporters->in_tree_module)
		ksym_installed_files(&exporters->kernel->finder, &paths);
	ksym_each(path, &paths) {
		const char *name = ksym_loaded_name((*path)->shown);

		if (strstr((*path)->shown, "/kernel/") &&
		    (exporters->in_tree_module = find_installed(exporters, name)))
			break;
	}

	const struct ksym_file *file = exporters->in_tree_module;

	return file && strcmp(file->identity.release, exporters->kernel->identity.release) == 0 ?
		       file->vermagic :
		       NULL;
}

size_t ksym_exporters_stale_count(const struct ksym_exporters *exporters)
{
	size_t count = 0;

	if (!exporters->core)
		return 0;
	ksym_each(own, exporters->core) {
		const struct ksym_export *listed =
			ksym_exports_find(&exporters->symvers, (const char *)own->name.data);

		count += listed && own->has_crc && listed->crc != own->crc;
	}
	return count;
}
