/* The boot that a record tells of. */
#include "boot/boot.h"

struct recorded_boot {
	struct ksym_boot boot;
	size_t count;
	struct ksym_module_entry modules[]; /* sorted by name; those with no base too */
};

static int compare_names(const void *left, const void *right)
{
	const struct ksym_module_entry *a = left, *b = right;

	return strcmp(a->name, b->name);
}

static int compare_build_ids(const void *left, const void *right)
{
	const struct ksym_module_entry *a = left, *b = right;

	return memcmp(&a->build_id, &b->build_id, sizeof(a->build_id));
}

static void list_modules(struct ksym_boot *boot, struct ksym_module_list *list)
{
	const struct recorded_boot *recorded = (struct recorded_boot *)boot;

	for (size_t i = 0; i < recorded->count; i++)
		if (recorded->modules[i].base && !ksym_push(list, recorded->modules[i]))
			ksym_fail_memory(&list->failure);
}

static void identify(struct ksym_boot *boot, const char *name, struct ksym_identity *identity)
{
	const struct recorded_boot *recorded = (struct recorded_boot *)boot;
	const struct ksym_module_entry *module;
	struct ksym_module_entry key;

	ksym_module_name(ksym_bytes_of(name), key.name);
	module = bsearch(&key, recorded->modules, recorded->count, sizeof(key), compare_names);
	if (module)
		identity->build_id = module->build_id;
}

/* perf 7 ends each map where the next starts, and may repeat one module's build-id for the next. */
static void allow_for_perf(struct ksym_module_entry *modules, size_t count)
{
	struct ksym_build_id previous = { 0 };

	ksym_sort_by_u64(modules, count, sizeof(*modules),
			 offsetof(struct ksym_module_entry, base));
	for (size_t i = 0; i + 1 < count; i++)
		modules[i].size_is_cut = modules[i].base + modules[i].size == modules[i + 1].base;
	qsort(modules, count, sizeof(*modules), compare_build_ids);
	for (size_t i = 0; i < count; i++) {
		if (ksym_build_id_same(&previous, &modules[i].build_id))
			modules[i - 1].build_id = modules[i].build_id = (struct ksym_build_id){ 0 };
		else
			previous = modules[i].build_id;
	}
}

struct ksym_boot *ksym_boot_from_record(const struct ksym_boot_record *record)
{
	static const struct ksym_boot_ops ops = { list_modules, .identify = identify };
	const size_t count = record->module_count, size = sizeof(struct ksym_module_entry);
	struct recorded_boot *recorded = calloc(1, sizeof(*recorded) + count * size);

	if (!recorded)
		return NULL;
	recorded->boot = (struct ksym_boot){ &ops, record->source, record->identity, record->kaslr,
					     .is_in_log_buffer = record->is_in_log_buffer };
	recorded->boot.kaslr.source = record->source;
	recorded->count = count;
	if (count)
		memcpy(recorded->modules, record->modules, count * size);
	allow_for_perf(recorded->modules, count);
	qsort(recorded->modules, count, size, compare_names);
	return &recorded->boot;
}
