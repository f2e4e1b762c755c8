#include "boot/boot.h"

#include "base/hash.h"

void ksym_boot_free(struct ksym_boot *boot)
{
	if (!boot)
		return;
	ksym_boot_forget_modules(boot);
	if (boot->ops->free)
		boot->ops->free(boot);
	else
		free(boot);
}

void ksym_boot_forget_modules(struct ksym_boot *boot)
{
	free(boot->modules.items);
	free(boot->module_names.slots);
	boot->modules = (struct ksym_module_list){ 0 };
	boot->module_names = (struct ksym_index){ 0 };
	boot->has_modules = false;
}

const struct ksym_module_list *ksym_boot_modules(struct ksym_boot *boot)
{
	struct ksym_module_list *list = &boot->modules;
	size_t kept = 0;

	if (boot->has_modules)
		return list;
	boot->has_modules = true;
	list->page_size = 4 * KSYM_KIB;
	if (boot->ops->modules)
		boot->ops->modules(boot, list);
	ksym_each(entry, list) {
		if (ksym_boot_module(boot, entry->name))
			continue;
		if (ksym_index_add(&boot->module_names, ksym_hash_string(entry->name), kept))
			list->items[kept++] = *entry;
		else
			ksym_fail_memory(&list->failure);
	}
	list->count = kept;
	boot->out_of_memory |= list->failure.status == KSYM_ENOMEM;
	return list;
}

const struct ksym_module_entry *ksym_boot_module(struct ksym_boot *boot, const char *name)
{
	const struct ksym_module_list *list = ksym_boot_modules(boot);
	struct ksym_probe probe = ksym_index_probe(&boot->module_names, ksym_hash_string(name));

	for (size_t at; list->items && ksym_probe_next(&probe, &at);)
		if (strcmp(list->items[at].name, name) == 0)
			return &list->items[at];
	return NULL;
}

struct ksym_identity ksym_boot_identify(struct ksym_boot *boot, const char *module)
{
	struct ksym_identity identity = { 0 };

	if (boot->ops->identify)
		boot->ops->identify(boot, module, &identity);
	return identity;
}

int ksym_boot_symbols(struct ksym_boot *boot, const char *module, struct ksym_symbol_list *list,
		      struct ksym_error *err)
{
	*list = (struct ksym_symbol_list){ 0 };
	if (!boot->ops->symbols)
		return ksym_fail(err, KSYM_ENOENT, "there is no kallsyms");

	const int rc = boot->ops->symbols(boot, module, list, err);

	boot->out_of_memory |= rc == KSYM_ENOMEM;
	return rc;
}

struct ksym_symbol_list ksym_boot_list(struct ksym_boot *boot, const char *module)
{
	struct ksym_symbol_list list, none = { 0 };

	return ksym_boot_symbols(boot, module, &list, KSYM_IGNORE) ? none : list;
}

char *ksym_boot_read_line(const struct ksym_boot *boot, const char *path)
{
	return boot->procfs ? ksym_root_read_line(boot->procfs, path) : NULL;
}
