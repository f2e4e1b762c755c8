/* Whether a module will load: finding who provides its imports, and from the rules to a verdict. */
#include "explain/loader/check.h"

static void note_source(struct explanation *why, const char *role, const char *path)
{
	if (!path)
		return;
	explain_fact(why, KSYM_GOOD, "exports", "%s: %s", role, path);
	fact_string(why, "path", path);
}

static void explain_exporters(struct explanation *why, const struct ksym_exporters *exporters)
{
	const size_t stale = ksym_exporters_stale_count(exporters);

	note_source(why,
		    exporters->core_names.count ? "the kernel's names" : "the kernel's own table",
		    exporters->core_path);
	note_source(why, "the headers' list", exporters->symvers_path);
	note_source(why, "depmod's index",
		    exporters->index.path ? exporters->index.path->shown : NULL);
	if (!exporters->symvers_path && exporters->symvers_failure.status)
		explain_fact(why, KSYM_WARNING, "exports", "%s",
			     exporters->symvers_failure.message);
	if (!exporters->knows_core)
		explain_fact(
			why, KSYM_WARNING, "exports",
			"the kernel's are not known: no vmlinux, boot image or Module.symvers lists them");
	if (!exporters->knows_modules)
		explain_note(why, "exports",
			     "the kernel's modules are not installed, so only loaded ones count");
	if (!stale)
		return;
	explain_fact(
		why, KSYM_WARNING, "stale-headers",
		"Module.symvers gives %zu of the kernel's symbols another CRC, so the headers are from another build",
		stale);
	explain_fix(
		why,
		"make the headers and the kernel agree before you build: reboot if the kernel was upgraded, else reinstall both");
}

static void link_imports(struct module_check *check)
{
	const bool is_gpl = ksym_licence_is_gpl(check->licence);

	ksym_each(import, &check->imports) {
		struct link link = { .import = import };

		link.found = ksym_exporters_find(check->exporters, import->name, &link.provision);
		check->uses_gpl_only |= is_gpl && link.provision.export.gpl_only;

		const bool is_forbidden = !is_gpl && link.provision.export.gpl_only;

		/* The loader leaves out an optional import that it cannot have. */
		if (import->weak && (is_forbidden || lacks_module(&link)))
			link = (struct link){ .import = import };
		explain_allocated(check->why, ksym_push(&check->links, link));
	}
}

/* False if the module needs nothing from this exporter. */
static bool explain_dependency(struct module_check *check, const struct ksym_exporter *module)
{
	struct explanation *why = check->why;
	const char *name = ksym_object_name(module->object), *first = NULL;
	const bool loaded = ksym_object_info(module->object)->is_loaded;
	size_t count = 0;

	ksym_each(link, &check->links)
		if (link->provision.module == module && !count++)
			first = link->import->name;
	if (!count || module->is_missing)
		return false;
	explain_fact(why, loaded ? KSYM_GOOD : KSYM_NOTE, "needs", "%s%s, for %s", name,
		     loaded ? " (loaded)" : "", first);
	if (count > 1)
		fact_append(why, " and %zu more", count - 1);
	fact_string(why, "module", name);
	fact_string(why, "path", module->file ? module->file->path : NULL);
	fact_string(why, "state", loaded ? "loaded" : "not-loaded");
	fact_number(why, "symbols", count);
	return true;
}

static void advise_loading(struct module_check *check, const struct ksym_exporter *module)
{
	struct explanation *why = check->why;
	const char *name = ksym_object_name(module->object);
	const char *path = module->file ? module->file->path : NULL;

	if (!path || ksym_module_index_has(&check->exporters->index, path))
		explain_modprobe(why, name, " before insmod");
	else
		explain_command(
			why, explain_phrase(why, "sudo insmod %s", explain_shell_word(why, path)),
			"load %s first, or install it and run depmod so that modprobe finds it",
			name);
}

static void judge(struct module_check *check, const char *kernel)
{
	struct explanation *why = check->why;
	const char *cause = NULL, *faults = explain_module_rules(check, &cause), *needed = NULL;

	ksym_each(module, &check->exporters->modules) {
		const struct ksym_object_info *info = ksym_object_info((*module)->object);

		if (!explain_dependency(check, *module) || info->is_loaded || faults)
			continue;
		needed = needed ? explain_phrase(why, "%s, %s", needed, info->name) : info->name;
		advise_loading(check, *module);
	}
	if (faults)
		explain_fault(why, cause, "%s will not load into %s: %s.", check->name, kernel,
			      faults);
	else if (check->unchecked)
		explain_fault(
			why, "unchecked",
			"Cannot tell whether %s will load into %s: %zu of its imports could not be checked.",
			check->name, kernel, check->unchecked);
	else if (count_facts(why->head.next, KSYM_WARNING))
		explain_verdict(why, KSYM_WARNING, "warnings",
				"%s shows no fault against %s, but see the warnings below.",
				check->name, kernel);
	else if (needed)
		explain_verdict(why, KSYM_GOOD, "needs-modules", "%s fits %s, and needs %s first.",
				check->name, kernel, needed);
	else
		explain_verdict(why, KSYM_GOOD, "fits", "%s fits %s: every import is there.",
				check->name, kernel);
}

static void check_module(struct module_check *check)
{
	struct explanation *why = check->why;
	const struct ksym_file *file = check->file;
	const struct ksym_arch arch = ksym_kernel_arch(why->kernel);
	const char *kernel = *why->release ? why->release : "this kernel";

	check->licence = ksym_elf_modinfo(file->elf, "license", NULL);
	ksym_module_name(ksym_bytes_of(ksym_elf_modinfo(file->elf, "name", NULL) ?: file->path),
			 check->name);
	explain_note(why, "module", "%s, licence \"%s\"", file->path,
		     check->licence ?: "unspecified");
	fact_string(why, "module", check->name);
	fact_string(why, "path", file->path);
	fact_string(why, "licence", check->licence);
	fact_build_id(why, "build_id", &file->identity.build_id);
	explain_kernel(why);
	if (ksym_arch_differs(file->identity.arch, arch)) {
		explain_fact(why, KSYM_FAULT, "architecture",
			     "the module is for %s, and the kernel for %s",
			     ksym_arch_describe(file->identity.arch), ksym_arch_describe(arch));
		explain_fault(why, "architecture",
			      "%s will not load into %s: it is for another architecture.",
			      check->name, kernel);
		explain_rebuild(check);
		return;
	}
	explain_exporters(why, check->exporters);
	link_imports(check);
	judge(check, kernel);
}

void explain_module_file(struct explanation *why, const struct ksym_path *path)
{
	KSYM_CLEANUP(ksym_file_freep) struct ksym_file *file = NULL;
	struct module_check check = { .why = why };

	if (ksym_file_open(path, &file, &why->failure) ||
	    ksym_imports_read(file->elf, &check.imports, &why->failure)) {
		ksym_error_prefix(&why->failure, path->shown);
	} else {
		check.file = file;
		check.exporters = ksym_kernel_exporters(why->kernel);
		check_module(&check);
		if (check.exporters->failure.status)
			why->failure = check.exporters->failure;
	}
	free(check.imports.items);
	free(check.links.items);
}
