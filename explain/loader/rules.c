/* The loader's checks, made ahead of time. A new one needs a function and a row in the table. */
#include "explain/loader/check.h"

/*
 * In the loader's own order, so that the first fault is the one at which the kernel stops. A rule
 * adds facts under its topic, and their fixes.
 */
static const struct rule {
	const char *topic; /* and the cause, for the first rule that finds a fault */
	void (*check_module)(struct module_check *check);
	void (*check_import)(struct module_check *check, const struct link *link);

	/* For the verdict: a clause, or else what follows "3 symbols". */
	const char *clause, *symbols;
	const char *noticed_since; /* an older loader, or with "" any, may overlook the fault */
} rules[] = {
	/* Before the kernel reads the ELF file. */
	{ "modules-disabled", check_enabled, .clause = "the kernel loads no modules" },
	{ "compression", check_packing, .clause = "it cannot be unpacked" },
	{ "signature", check_signature, .clause = "its signature is not accepted" },
	{ "unsigned", check_signed, .clause = "it is not signed" },

	/* elf_validity_cache_copy() */
	{ "architecture", check_architecture, .clause = "it is for another architecture" },
	{ "elf", check_elf, .clause = "its ELF structure is not valid" },
	{ "struct-module", check_struct_size, .clause = "its struct module has another size",
	  .noticed_since = "6.4" },
	{ "stripped", check_stripped, .clause = "it has no usable symbol table" },
	{ "elf", check_version_tables, .clause = "its table of CRCs is not valid" },

	/* early_mod_check() */
	{ "blacklisted", check_blacklist, .clause = "the kernel's command line forbids it" },
	{ "version", check_layout_crc, .clause = "module_layout has another version" },
	{ "no-version", check_has_layout_crc, .clause = "module_layout has no CRC" },
	{ "vermagic", check_vermagic, .clause = "its version magic differs" },
	{ "livepatch", check_livepatch, .clause = "the kernel takes no live patches" },
	{ "module-stuck", check_stuck, .clause = "an earlier load of it is stuck" },
	{ "already-loaded", check_loaded, .clause = "a module of its name is loaded already" },

	/* From layout_and_allocate() to setup_modinfo(). */
	{ "elf", check_stub_sections, .clause = "it lacks a section that the loader fills" },
	{ "writable-code", check_writable_code, .clause = "it has code that is writable" },
	{ "per-cpu-size", check_percpu, .clause = "its per-cpu variables are too large" },
	{ "elf", check_constructors, .clause = "it has two lists of constructors" },
	{ "export-table", check_export_tables, .clause = "its table of exports is incomplete" },
	{ "namespace", check_imported_namespaces, .clause = "it imports a forbidden namespace" },

	/* simplify_symbols(), which tries every symbol before it fails. */
	{ "elf", check_symbol_sections, .symbols = "in a section that does not exist",
	  .noticed_since = "6.12" },
	{ "common-symbol", check_common_symbols, .symbols = "left common by the compiler" },
	{ "imports", .check_module = count_imports },
	{ "unknown-symbol", NULL, check_exported, .symbols = "that nothing exports" },
	{ "version", NULL, check_crc, .symbols = "of another version" },
	{ "no-version", NULL, check_has_crc, .symbols = "without a CRC" },
	{ "gpl-only", NULL, check_licence, .symbols = "that its licence may not use" },
	{ "namespace", NULL, check_namespace,
	  .symbols = "from a namespace that it does not import" },
	{ "proprietary", NULL, check_proprietary,
	  .symbols = "from a proprietary module, beside GPL-only ones" },
	{ "missing-module", NULL, check_installed,
	  .symbols = "from a module that is not installed" },
	{ "dependency-loop", check_loop, .clause = "modules need each other" },
	{ "dependency", check_dependencies, .clause = "it needs a module that will not load" },

	/* From apply_relocations() to mod_sysfs_setup(). */
	{ "struct-module", check_struct_layout, .clause = "its struct module has another layout",
	  .noticed_since = "" },
	{ "relocation", check_relocations, .clause = "a relocation cannot be applied" },
	{ "duplicate", check_duplicates, .symbols = "that something else exports too" },
	{ "btf", check_btf, .clause = "its BTF does not fit the kernel's" },
	{ "name-taken", check_built_in, .clause = "the kernel has a module of its name built in" },

	{ "weak", .check_import = note_weak },
	{ "unchecked", .check_module = note_unchecked },
};

static void add_fault(struct module_check *check, const struct rule *rule, size_t count)
{
	struct explanation *why = check->why;
	const char *since = rule->noticed_since;
	const char *clause =
		rule->clause ?:
			explain_phrase(why, "%zu symbol%s %s", count, plural(count), rule->symbols);
	const bool is_noticed = !since || (*since && !kernel_before(check, since));

	if (!check->cause || (is_noticed && !check->is_refused))
		check->cause = rule->topic;
	check->is_refused |= is_noticed;
	check->faults =
		check->faults ? explain_phrase(why, "%s; %s", check->faults, clause) : clause;
}

void check_apply_rules(struct module_check *check)
{
	struct explanation *why = check->why;

	for (const struct rule *rule = rules;
	     rule < rules + KSYM_COUNT(rules) && !check->is_hopeless; rule++) {
		const struct ksym_fact *before = why->fact;

		check->topic = rule->topic;
		if (rule->check_module)
			rule->check_module(check);
		else
			ksym_each(link, &check->links)
				rule->check_import(check, link);

		const size_t faults = count_facts(before->next, KSYM_FAULT);

		if (faults)
			add_fault(check, rule, faults);
	}
	if (check->exporters->failure.status)
		why->failure = check->exporters->failure;
}

bool check_open(struct module_check *check, struct explanation *why, struct ksym_loader *loader,
		const struct ksym_path *path)
{
	*check = (struct module_check){ .why = why, .loader = loader };
	if (ksym_file_open(path, &check->file, &why->failure) ||
	    ksym_module_recognise(check->file->elf, &why->failure)) {
		ksym_error_prefix(&why->failure, path->shown);
		return false;
	}
	check->elf = check->file->elf;
	check->arch = &ksym_arch_info(check->elf->identity.arch)->loader;
	ksym_module_own_name(check->elf, path->shown, check->name);
	check->exporters = ksym_kernel_exporters(why->kernel);
	loader_open(loader, why);

	/* Android has the extended table in older kernels too. */
	const bool knows_extended =
		!kernel_before(check, "6.14") ||
		kernel_setting(check, "CONFIG_EXTENDED_MODVERSIONS") != SETTING_OFF;

	if (explain_allocated(why, ksym_imports_list(check->elf, knows_extended, &check->imports)))
		link_imports(check);
	return !why->failure.status;
}

void check_release(struct module_check *check)
{
	ksym_file_free(check->file);
	free(check->imports.items);
	free(check->links.items);
	free(check->needs.items);
	free(check->order.items);
	free(check->skipped.items);
}
