/* The built-in module that a place in the core kernel belongs to. */
#include "kernel/private.h"

static void read_ranges(struct ksym_kernel *kernel)
{
	KSYM_FREED struct ksym_path *path = ksym_locate_module_list(
		kernel->store->root, kernel->identity.release, "modules.builtin.ranges");
	const bool is_wanted = path && !kernel->only_queries.count;
	struct ksym_table *table = is_wanted ? ksym_object_symbols(kernel->core)->table : NULL;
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
