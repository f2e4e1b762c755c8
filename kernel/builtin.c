/* The built-in module that a place in the core kernel belongs to. */
#include "kernel/private.h"

/* One to free, or NULL. For a few queries, the core's own has only their neighbours. */
static struct ksym_table *whole_table(struct ksym_kernel *kernel)
{
	const struct ksym_object_symbols *core = ksym_object_symbols(kernel->core);

	if (!core->table || core->source != KSYM_FROM_VMLINUX || core->table == core->file->table)
		return core->table ? ksym_table_share(core->table) : NULL;

	struct ksym_file *file = ksym_store_file(kernel->store, core->file->location);
	struct ksym_table *table = NULL;

	if (file)
		ksym_file_table(file, &core->identity.build_id, NULL, 0, &table, KSYM_IGNORE);
	return table;
}

static void read_ranges(struct ksym_kernel *kernel)
{
	KSYM_FREED struct ksym_path *path = ksym_locate_module_list(
		kernel->store->root, kernel->identity.release, "modules.builtin.ranges");
	KSYM_CLEANUP(ksym_table_freep) struct ksym_table *table = path ? whole_table(kernel) : NULL;
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob text = { 0 };
	struct ksym_error why;

	if (table && (ksym_path_read(path, &text, &why) ||
		      ksym_builtins_parse(text.bytes, table, &kernel->builtins, &why))) {
		ksym_error_prefix(&why, path->shown);
		kernel->builtins.failure = why;
	}
}

const struct ksym_builtins *ksym_kernel_builtins(struct ksym_kernel *kernel)
{
	ksym_once(kernel->store, kernel->has_builtins, read_ranges(kernel));
	return &kernel->builtins;
}

bool ksym_kernel_is_builtin(struct ksym_kernel *kernel, const char *module)
{
	KSYM_LOCK(kernel->store);

	return ksym_is_builtin(&kernel->finder, module);
}

const char *ksym_builtin_modules(struct ksym_kernel *kernel, const struct ksym_answer *answer)
{
	struct ksym_place place;

	if (answer->object != kernel->core || !ksym_answer_place(answer, &place))
		return NULL;

	const struct ksym_builtins *all = ksym_kernel_builtins(kernel);
	const struct ksym_builtin_range *range =
		ksym_range_at(all->ranges.items, all->ranges.count, place.offset);

	return range ? range->modules : NULL;
}
