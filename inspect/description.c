#include "inspect/description.h"

#include "base/text.h"
#include "files/definitions.h"
#include "kernel/exporters.h"

#define CORE_NAME "vmlinux"

static int compare_imports(const void *left, const void *right)
{
	const struct ksym_described_import *a = left, *b = right;

	if (a->exporter == b->exporter)
		return strcmp(a->import.name, b->import.name);
	if (!a->exporter || !b->exporter)
		return a->exporter ? -1 : 1;
	return KSYM_ORDER(!!strcmp(a->exporter, CORE_NAME), !!strcmp(b->exporter, CORE_NAME)) ?:
		       strcmp(a->exporter, b->exporter);
}

static int find_exporters(struct ksym_kernel *kernel, const struct ksym_imports *imports,
			  struct ksym_description *description, struct ksym_error *err)
{
	struct ksym_exporters *exporters = ksym_kernel_exporters(kernel);
	struct ksym_provision provision;

	ksym_each(import, imports) {
		struct ksym_described_import described = { .import = *import };

		if (ksym_exporters_find(exporters, import->name, &provision))
			described.exporter =
				ksym_object_name(provision.module ? provision.module->object :
								    ksym_kernel_core(kernel));
		if (!ksym_push(&description->imports, described))
			return ksym_fail_memory(err);
	}
	ksym_sort(&description->imports, compare_imports);
	if (ksym_finder_lacked_memory(ksym_kernel_finder(kernel)))
		return ksym_fail_memory(err);
	return ksym_fail_as(err, &exporters->failure);
}

static int describe_file(struct ksym_kernel *kernel, const struct ksym_path *path,
			 struct ksym_description *description, struct ksym_error *err)
{
	KSYM_FREED struct ksym_imports imports = { 0 };

	if (ksym_file_open(path, &description->file, err) ||
	    ksym_imports_read(description->file->elf, &imports, err))
		return ksym_fail_in(err, path->shown);

	const struct ksym_elf *elf = description->file->elf;

	ksym_module_own_name(elf, path->shown, description->name);
	description->is_signed = ksym_module_is_signed(elf);
	if (ksym_modinfo_parse(ksym_elf_bytes_named(elf, ".modinfo"), "", &description->info,
			       err) ||
	    (description->is_signed && ksym_kmod_signature(elf, &description->info, err)))
		return ksym_fail_in(err, path->shown);
	if (!ksym_exports_of_elf(elf, &description->exports))
		return ksym_fail_memory(err);

	const struct ksym_identity loaded =
		ksym_boot_identify(ksym_kernel_boot(kernel), description->name);

	description->other_build_is_loaded =
		ksym_build_id_differs(&loaded.build_id, &elf->identity.build_id);
	return find_exporters(kernel, &imports, description, err);
}

/* KSYM_ENOENT, with no message, if the module is not built in. */
static int describe_builtin(struct ksym_kernel *kernel, struct ksym_description *description,
			    struct ksym_error *err)
{
	KSYM_FREED struct ksym_path *path = ksym_locate_module_list(
		ksym_kernel_root(kernel), ksym_kernel_release(kernel), "modules.builtin.modinfo");
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob text = { 0 };
	struct ksym_modinfo *info = &description->info;

	if (path &&
	    (ksym_path_read(path, &text, err) ||
	     ksym_modinfo_parse(text.bytes, ksym_sprintf("%s.", description->name), info, err)))
		return ksym_fail_in(err, path->shown);

	/* Code that can never be a module, such as printk, has parameters under a name too. */
	return info->strings.count || ksym_kernel_is_builtin(kernel, description->name) ?
		       0 :
		       KSYM_ENOENT;
}

static void ignore_object(void *context, struct ksym_object *object)
{
	(void)context;
	(void)object;
}

static int fail_no_file(struct ksym_kernel *kernel, const char *name, struct ksym_error *err)
{
	char message[sizeof(err->message)];

	if (!ksym_find_objects(kernel, name, ignore_object, NULL, message, sizeof(message)))
		return ksym_fail(err, KSYM_ENOENT, "%s", message);
	return ksym_fail(err, KSYM_ENOENT,
			 "found no .ko file for '%s': give its path, or its folder with --modules",
			 name);
}

bool ksym_modules_meant(struct ksym_kernel *kernel, const char *word, struct ksym_names *modules)
{
	KSYM_LOCK(ksym_kernel_store(kernel));
	struct ksym_finder *finder = ksym_kernel_finder(kernel);

	/* An alias may have a slash too, as devname:net/tun does. */
	if (ksym_is_module_path(word) ? access(word, F_OK) != 0 :
					!ksym_finder_has(finder, ksym_loaded_name(word)))
		ksym_modules_with_alias(finder, word, modules);
	return (modules->count || ksym_names_add(modules, strdup(word))) &&
	       !ksym_finder_lacked_memory(finder);
}

int ksym_describe_module(struct ksym_kernel *kernel, const char *name,
			 struct ksym_description *description, struct ksym_error *err)
{
	KSYM_LOCK(ksym_kernel_store(kernel));
	struct ksym_finder *finder = ksym_kernel_finder(kernel);
	const bool is_path = ksym_is_module_path(name);

	ksym_module_name(ksym_bytes_of(name), description->name);

	KSYM_FREED struct ksym_path *path =
		is_path ? ksym_path_new(name) : ksym_installed_file(finder, description->name);

	if (path)
		return describe_file(kernel, path, description, err);
	if (is_path || ksym_finder_lacked_memory(finder))
		return ksym_fail_memory(err);

	const int rc = describe_builtin(kernel, description, err);

	return rc == KSYM_ENOENT ? fail_no_file(kernel, name, err) : rc;
}

void ksym_description_release(struct ksym_description *description)
{
	ksym_modinfo_release(&description->info);
	ksym_file_free(description->file);
	free(description->imports.items);
	free(description->exports.items);
}

struct importer_search {
	const char *symbol;
	struct ksym_importers *importers;
	bool out_of_memory;
};

static void consider_import(void *context, const char *name, const char *path)
{
	struct importer_search *search = context;
	struct ksym_importers *importers = search->importers;

	if (strcmp(name, KSYM_UNREADABLE_MODULE) == 0)
		search->out_of_memory |= !ksym_names_add(&importers->unreadable, strdup(path));
	else if (strcmp(name, search->symbol) == 0)
		search->out_of_memory |= !ksym_names_add(&importers->paths, strdup(path));
}

int ksym_find_importers(struct ksym_kernel *kernel, const char *symbol,
			struct ksym_importers *importers, struct ksym_error *err)
{
	KSYM_LOCK(ksym_kernel_store(kernel));
	KSYM_CLEANUP(ksym_names_release) struct ksym_names absent = { 0 };
	struct ksym_finder *finder = ksym_kernel_finder(kernel);
	struct importer_search search = { symbol, importers, false };
	const char *release = ksym_kernel_release(kernel);
	const ssize_t searched = ksym_visit_imports(finder, ksym_kernel_store(kernel)->cache,
						    consider_import, &search);

	ksym_absent_modules(finder, &absent);
	if (searched < 0 || search.out_of_memory || ksym_finder_lacked_memory(finder))
		return ksym_fail_memory(err);
	if (!searched)
		return ksym_fail(
			err, KSYM_ENOENT,
			"no modules are installed for %s: choose a kernel with --release or --root, or a folder with --modules",
			*release ? release : "this kernel");
	importers->searched = (size_t)searched - importers->unreadable.count;
	importers->absent = absent.count;
	return 0;
}

void ksym_importers_release(struct ksym_importers *importers)
{
	ksym_names_release(&importers->paths);
	ksym_names_release(&importers->unreadable);
}
