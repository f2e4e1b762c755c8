/* The boot that a record tells of. */
#include "boot/boot.h"

struct recorded_boot {
	struct ksym_boot boot;
	KSYM_VECTOR(struct ksym_module_entry) modules; /* sorted by name; those with no base too */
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

	ksym_each(module, &recorded->modules)
		if (module->base && !ksym_push(list, *module))
			ksym_fail_memory(&list->failure);
}

static struct ksym_module_entry *find_module(struct ksym_boot *boot, const char *name)
{
	const struct recorded_boot *recorded = (struct recorded_boot *)boot;
	struct ksym_module_entry key;

	ksym_module_name(ksym_bytes_of(name), key.name);
	return recorded->modules.count ?
		       bsearch(&key, recorded->modules.items, recorded->modules.count, sizeof(key),
			       compare_names) :
		       NULL;
}

static void identify(struct ksym_boot *boot, const char *name, struct ksym_identity *identity)
{
	const struct ksym_module_entry *module = find_module(boot, name);

	if (module)
		identity->build_id = module->build_id;
}

/* `perf inject` repeats a map at its first sample, which is no new load. */
static bool set_module(struct ksym_boot *boot, const struct ksym_module_entry *module)
{
	struct recorded_boot *recorded = (struct recorded_boot *)boot;
	struct ksym_module_entry *known = find_module(boot, module->name);

	if (module->base == (known ? known->base : 0))
		return false;
	if (known) {
		*known = *module;
	} else {
		boot->out_of_memory |= !ksym_push(&recorded->modules, *module);
		ksym_sort(&recorded->modules, compare_names);
	}
	return true;
}

static void free_boot(struct ksym_boot *boot)
{
	free(((struct recorded_boot *)boot)->modules.items);
	free(boot);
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
	static const struct ksym_boot_ops ops = { list_modules, identify, .free = free_boot,
						  .set_module = set_module };
	const size_t count = record->module_count;
	KSYM_FREED struct recorded_boot *recorded = calloc(1, sizeof(*recorded));

	if (!recorded || !ksym_reserve(&recorded->modules, count + 1))
		return NULL;
	recorded->boot = (struct ksym_boot){ &ops, record->source, record->identity, record->kaslr,
					     .is_in_log_buffer = record->is_in_log_buffer };
	recorded->boot.kaslr.source = record->source;
	recorded->modules.count = count;
	if (count)
		memcpy(recorded->modules.items, record->modules, count * sizeof(*record->modules));
	allow_for_perf(recorded->modules.items, count);
	ksym_sort(&recorded->modules, compare_names);
	return &KSYM_TAKE(recorded)->boot;
}
