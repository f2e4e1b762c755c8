/* What a kernel and its objects know without reading a file of symbols. */
#include "kernel/private.h"

struct ksym_object *ksym_object_new(struct ksym_kernel *kernel, enum ksym_object_kind kind,
				    const char *name)
{
	struct ksym_object *object = calloc(1, sizeof(*object) + strlen(name) + 1);

	if (!object)
		return NULL;
	object->kernel = kernel;
	object->info.kind = kind;
	object->info.id = kernel->id_limit++;
	object->info.name = memcpy(object + 1, name, strlen(name) + 1);
	return object;
}

struct ksym_object *ksym_object_keep(struct ksym_object *object)
{
	if (!object || ksym_push(&object->kernel->objects, object))
		return object;
	ksym_object_free(object);
	return NULL;
}

void ksym_object_symbols_release(struct ksym_object_symbols *symbols)
{
	ksym_map_release(&symbols->map);
	ksym_map_release(&symbols->link_map);
	ksym_table_free(symbols->table);
	*symbols = (struct ksym_object_symbols){ 0 };
}

void ksym_object_free(struct ksym_object *object)
{
	if (!object)
		return;
	ksym_object_symbols_release(&object->symbols);
	for (enum ksym_need need = 0; need < KSYM_NEEDS; need++)
		ksym_attempts_release(&object->needs[need].attempts);
	ksym_object_types_release(&object->btf);
	ksym_object_types_release(&object->dwarf_types);
	ksym_module_sysfs_release(&object->sysfs);
	ksym_table_free(object->listed_names);
	free(object);
}

const struct ksym_object_info *ksym_object_info(const struct ksym_object *object)
{
	return &object->info;
}

const char *ksym_object_name(const struct ksym_object *object)
{
	return object->info.name;
}

static void read_build_id(struct ksym_object *module)
{
	const struct ksym_identity identity =
		ksym_boot_identify(module->kernel->boot, module->info.name);

	module->build_id = identity.build_id;
	module->build_id_is_presumed = identity.is_presumed;
}

struct ksym_identity ksym_object_wanted(struct ksym_object *object)
{
	const struct ksym_identity *kernel = &object->kernel->identity;

	if (object->info.kind == KSYM_CORE)
		return *kernel;
	ksym_once(object->kernel->store, object->has_build_id, read_build_id(object));

	struct ksym_identity want = { .build_id = object->build_id,
				      .is_presumed = object->build_id_is_presumed };

	if (!object->info.given_path) {
		want.arch = kernel->arch;
		memcpy(want.release, kernel->release, sizeof(want.release));
	}
	return want;
}

static void read_sections(struct ksym_object *module)
{
	struct ksym_boot *boot = module->kernel->boot;
	const struct ksym_module_entry *entry = &module->info.entry;

	if (!module->info.is_loaded || module->info.kind != KSYM_MODULE || !boot->ops->sections)
		return;

	/* The build-id must be of the same load, or a reload at the same address goes unnoticed. */
	if (boot->ops->refresh)
		ksym_object_wanted(module);
	boot->ops->sections(boot, module->info.name, &module->sysfs);
	ksym_each(section, &module->sysfs.sections)
		if (section->is_text && !section->freed &&
		    section->start - entry->base < entry->size)
			module->sure_text_end = ksym_round_up(section->start + 1,
							      ksym_boot_modules(boot)->page_size);
}

const struct ksym_placements *ksym_object_sections(struct ksym_object *object)
{
	ksym_once(object->kernel->store, object->has_sections, read_sections(object));
	return &object->sysfs.sections;
}

const char *ksym_kernel_release(const struct ksym_kernel *kernel)
{
	return kernel->identity.release;
}

struct ksym_store *ksym_kernel_store(const struct ksym_kernel *kernel)
{
	return kernel->store;
}

struct ksym_boot *ksym_kernel_boot(const struct ksym_kernel *kernel)
{
	return kernel->boot;
}

struct ksym_finder *ksym_kernel_finder(struct ksym_kernel *kernel)
{
	return &kernel->finder;
}

struct ksym_object *ksym_kernel_core(const struct ksym_kernel *kernel)
{
	return kernel->core;
}

uint32_t ksym_kernel_id_limit(const struct ksym_kernel *kernel)
{
	return kernel->id_limit;
}
