/* Which modules a kernel has: those that its boot loaded, and any that were asked for. */
#include "base/hash.h"
#include "kernel/private.h"

static struct ksym_object *new_module(struct ksym_kernel *kernel, const char *name)
{
	struct ksym_object *module = ksym_object_keep(ksym_object_new(kernel, KSYM_MODULE, name));

	if (module && ksym_index_add(&kernel->module_names, ksym_hash_string(name),
				     kernel->objects.count - 1))
		return module;
	kernel->boot->out_of_memory = true;
	return NULL;
}

static bool has_build_id(struct ksym_object *module, const struct ksym_build_id *build_id)
{
	if (!build_id || !build_id->size)
		return !module->has_own_build_id;

	const struct ksym_identity want = ksym_object_wanted(module);

	return ksym_build_id_same(build_id, &want.build_id);
}

/* A loaded module comes before others of its name. */
static struct ksym_object *find_module(struct ksym_kernel *kernel, const char *name,
				       const struct ksym_build_id *build_id)
{
	struct ksym_probe probe = ksym_index_probe(&kernel->module_names, ksym_hash_string(name));
	struct ksym_object *found = NULL;

	for (size_t at; !(found && found->info.is_loaded) && ksym_probe_next(&probe, &at);) {
		struct ksym_object *module = kernel->objects.items[at];

		if (strcmp(module->info.name, name) == 0 && !module->is_retired &&
		    has_build_id(module, build_id))
			found = module;
	}
	return found;
}

static void add_loaded(struct ksym_kernel *kernel)
{
	ksym_each(entry, ksym_boot_modules(kernel->boot)) {
		struct ksym_object *module = find_module(kernel, entry->name, NULL);

		if (module && module->info.is_loaded)
			continue;
		module = new_module(kernel, entry->name);
		if (!module || !ksym_push(&kernel->modules, module)) {
			kernel->boot->out_of_memory = true;
			return;
		}
		module->info.is_loaded = true;
		module->info.entry = *entry;
	}
}

const struct ksym_objects *ksym_loaded_modules(struct ksym_kernel *kernel)
{
	ksym_once(kernel->store, kernel->has_modules, add_loaded(kernel));
	return &kernel->modules;
}

struct ksym_object *ksym_object_at(struct ksym_kernel *kernel, size_t index)
{
	if (!index)
		return kernel->core;

	const struct ksym_objects *modules = ksym_loaded_modules(kernel);

	return index <= modules->count ? modules->items[index - 1] : NULL;
}

struct ksym_object *ksym_kernel_module(struct ksym_kernel *kernel, const char *name,
				       const struct ksym_build_id *build_id)
{
	KSYM_LOCK(kernel->store);
	const char *loaded_name = ksym_loaded_name(name);

	ksym_loaded_modules(kernel);

	struct ksym_object *module = find_module(kernel, loaded_name, build_id);

	if (!module && (module = new_module(kernel, loaded_name)) && build_id && build_id->size) {
		module->build_id = *build_id;
		module->has_build_id = module->has_own_build_id = true;
	}
	return module;
}

struct ksym_object *ksym_kernel_object(struct ksym_kernel *kernel, const char *name)
{
	KSYM_LOCK(kernel->store);
	const char *loaded_name = ksym_loaded_name(name);

	if (strcmp(name, "vmlinux") == 0 || strcmp(name, "kernel") == 0)
		return kernel->core;
	if (ksym_boot_module(kernel->boot, loaded_name) ||
	    ksym_finder_has(&kernel->finder, loaded_name) ||
	    ksym_boot_identify(kernel->boot, loaded_name).build_id.size ||
	    ksym_boot_list(kernel->boot, loaded_name).table)
		return ksym_kernel_module(kernel, loaded_name, NULL);
	return NULL;
}

struct ksym_object *ksym_module_of_file(struct ksym_kernel *kernel, struct ksym_file *file)
{
	struct ksym_object **known =
		ksym_first(object, &kernel->objects,
			   ksym_module_of(*object) && (*object)->info.given_path == file->location);

	if (known)
		return *known;

	const int rc =
		ksym_identify_given(file, true, KSYM_IGNORE) ?: ksym_file_read(file, KSYM_IGNORE);

	if (rc == KSYM_ENOMEM)
		return NULL;

	/* The kernel goes by the name inside, whatever the file is called. */
	const char *name = !rc && file->elf ? ksym_elf_modinfo(file->elf, "name", NULL) : NULL;
	struct ksym_object *module = ksym_object_keep(
		ksym_object_new(kernel, KSYM_MODULE, ksym_loaded_name(name ?: file->path)));

	if (!module)
		return NULL;
	module->info.given_path = file->location;
	module->build_id = file->identity.build_id;
	module->has_build_id = true;
	return module;
}

int ksym_kernel_module_file(struct ksym_kernel *kernel, struct ksym_file *file,
			    struct ksym_object **out, struct ksym_error *err)
{
	KSYM_LOCK(kernel->store);
	int rc = ksym_identify_given(file, true, err);

	if (rc)
		return rc;
	*out = ksym_module_of_file(kernel, file);
	return *out ? 0 : ksym_fail_memory(err);
}

const char *ksym_kernel_lost_modules(struct ksym_kernel *kernel)
{
	const struct ksym_error *failure = &kernel->boot->modules.failure;

	return kernel->boot->dump && ksym_loaded_modules(kernel) && failure->status ?
		       failure->message :
		       NULL;
}

const char *ksym_kernel_lost_sections(struct ksym_kernel *kernel)
{
	const struct ksym_error *failure = &kernel->boot->sections_failure;

	return failure->status ? failure->message : NULL;
}

bool ksym_kernel_lists_modules(struct ksym_kernel *kernel)
{
	if (kernel->boot->dump)
		return !ksym_kernel_lost_modules(kernel);
	return ksym_loaded_modules(kernel)->count || ksym_boot_is_running(kernel->boot) ||
	       (kernel->boot->kallsyms && !kernel->boot->kaslr.is_hidden);
}

static bool is_still_loaded(struct ksym_object *module)
{
	struct ksym_boot *boot = module->kernel->boot;
	const struct ksym_module_entry *then = &module->info.entry;
	const struct ksym_module_entry *now = ksym_boot_module(boot, then->name);

	/* The size shrinks when init ends, so that is noticed too. */
	if (!now || now->base != then->base || now->size != then->size ||
	    strcmp(now->state, then->state) != 0 || now->came_later != then->came_later)
		return false;
	if (!module->has_build_id)
		return true;

	const struct ksym_identity identity = ksym_boot_identify(boot, then->name);

	return !ksym_build_id_differs(&identity.build_id, &module->build_id);
}

/* Takes the boot's list anew. True if it changed. */
static bool follow_boot(struct ksym_kernel *kernel)
{
	struct ksym_objects *modules = &kernel->modules;
	const size_t count_before = modules->count;

	ksym_boot_forget_modules(kernel->boot);
	ksym_each(module, modules) {
		(*module)->info.is_loaded = is_still_loaded(*module);
		(*module)->is_retired = !(*module)->info.is_loaded;
	}
	const size_t kept = ksym_keep_if(module, modules, (*module)->info.is_loaded);

	add_loaded(kernel);
	if (kept == count_before && modules->count == count_before)
		return false;
	ksym_spans_release(&kernel->bases);
	ksym_spans_release(&kernel->sections);
	ksym_spans_release(&kernel->freed_sections);
	return true;
}

bool ksym_kernel_refresh(struct ksym_kernel *kernel)
{
	KSYM_LOCK(kernel->store);

	if (!kernel->boot->ops->refresh || !kernel->has_modules || !follow_boot(kernel))
		return false;
	kernel->boot->ops->refresh(kernel->boot);
	return true;
}

int ksym_kernel_set_module(struct ksym_kernel *kernel, const struct ksym_module_entry *module)
{
	KSYM_LOCK(kernel->store);
	struct ksym_boot *boot = kernel->boot;

	ksym_loaded_modules(kernel);
	if (boot->ops->set_module && boot->ops->set_module(boot, module))
		follow_boot(kernel);
	return boot->out_of_memory ? KSYM_ENOMEM : 0;
}
