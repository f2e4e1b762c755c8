#include "kernel/preload.h"

#include "base/parallel.h"
#include "kernel/private.h"
#include "modules/installed.h"

/* Whoever has asked for the first modules of the list will want the rest. */
#define FIRST_MODULES 8

struct preload {
	struct ksym_file *file;
	struct ksym_build_id build_id;
};

/* Files that are in the cache or are not compressed take no time worth sharing out. */
static bool is_worthwhile(const struct ksym_objects *modules, const struct ksym_object *next)
{
	bool has_unpacked = false;

	if (modules->count <= FIRST_MODULES || modules->items[FIRST_MODULES] != next)
		return false;
	for (size_t i = 0; i < FIRST_MODULES; i++) {
		const struct ksym_object *module = modules->items[i];

		if (!module->has_symbols)
			return false;
		has_unpacked |= module->symbols.file && module->symbols.file->was_packed;
	}
	return has_unpacked && ksym_core_count() > 1;
}

static void build_table(void *preloads, size_t index)
{
	const struct preload *preload = (struct preload *)preloads + index;
	struct ksym_file *file = preload->file;
	KSYM_CLEANUP(ksym_table_freep) struct ksym_table *table = NULL;
	struct ksym_error ignored;

	if (!ksym_file_identify(file, &preload->build_id, &ignored) &&
	    ksym_build_id_same(&file->identity.build_id, &preload->build_id))
		ksym_file_table(file, &preload->build_id, NULL, 0, &table, &ignored);
	ksym_file_close(file);
}

void ksym_preload_modules(const struct ksym_object *next)
{
	struct ksym_kernel *kernel = next->kernel;
	KSYM_FREED KSYM_VECTOR(struct preload) preloads = { 0 };

	if (!is_worthwhile(&kernel->modules, next))
		return;
	ksym_each(module, &kernel->modules) {
		const struct ksym_build_id id = ksym_object_wanted(*module).build_id;

		if ((*module)->has_symbols || !id.size)
			continue;

		KSYM_FREED struct ksym_path *path =
			ksym_installed_file(&kernel->finder, (*module)->info.name);
		struct ksym_file *file = path ? ksym_store_file(kernel->store, path) : NULL;

		if (file && !file->source && !ksym_first(other, &preloads, other->file == file) &&
		    !ksym_push(&preloads, (struct preload){ file, id }))
			break;
	}
	ksym_in_parallel(preloads.count, build_table, preloads.items);
}
