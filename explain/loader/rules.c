/* The loader's checks, made ahead of time. A new one needs a function and a row in the table. */
#include "explain/loader/check.h"

void explain_rebuild(struct module_check *check)
{
	struct explanation *why = check->why;
	const char *tree =
		explain_shell_word(why, explain_phrase(why, "/lib/modules/%s/build", why->release));

	if (!check->exporters->symvers_path)
		explain_install(why, KSYM_PACKAGE_HEADERS, "to build against");
	explain_command(why,
			*why->release ?
				explain_phrase(why, "make -C %s M=\"$PWD\" clean modules", tree) :
				NULL,
			"rebuild the module for this kernel, in its source folder");
}

static bool is_same_release(const struct module_check *check)
{
	return strcmp(check->file->identity.release, check->why->release) == 0;
}

/* Most end in a space. */
static int trimmed_length(const char *vermagic)
{
	return (int)(strlen(vermagic) - ksym_ends_with(vermagic, " "));
}

static void check_vermagic(struct module_check *check)
{
	struct explanation *why = check->why;
	const char *own = ksym_elf_modinfo(check->file->elf, "vermagic", NULL) ?: "";
	const char *wanted = ksym_exporters_vermagic(check->exporters);
	const bool versioned = check->imports.versioned;
	const bool fits = wanted ? ksym_vermagic_fits(own, wanted, versioned) :
				   *own && (is_same_release(check) || versioned || !*why->release);

	explain_fact(why, fits ? KSYM_GOOD : KSYM_FAULT, check->topic, "\"%.*s\"",
		     trimmed_length(own), own);
	fact_string(why, "vermagic", own);
	fact_string(why, "kernel_vermagic", wanted);
	check->has_other_vermagic = !fits;
	if (!*own && ksym_config_has(why->kernel, "CONFIG_MODULE_FORCE_LOAD")) {
		why->fact->status = KSYM_WARNING;
		fact_append(why, " is missing, which taints this kernel");
	} else if (!fits) {
		fact_append(why, " should be \"%.*s%s\"", trimmed_length(wanted ?: why->release),
			    wanted ?: why->release, wanted ? "" : " ...");
		explain_rebuild(check);
	} else if (!wanted) {
		why->fact->status = KSYM_WARNING;
		fact_append(why, " could not be compared with the kernel's");
	} else if (!is_same_release(check)) {
		why->fact->status = KSYM_NOTE;
		fact_append(why, " is of another release, which is allowed if the CRCs agree");
	}
}

static void check_signature(struct module_check *check)
{
	struct explanation *why = check->why;

	if (ksym_module_is_signed(check->file->elf)) {
		if (ksym_requires_signatures(why->kernel))
			explain_note(why, "signed",
				     "but whether this kernel trusts the key was not checked");
		return;
	}
	if (!ksym_requires_signatures(why->kernel)) {
		explain_note(
			why, check->topic,
			"which matters only where signatures are enforced, as under Secure Boot");
		return;
	}
	explain_fact(why, KSYM_FAULT, check->topic, "this kernel loads only signed modules");
	explain_fix(
		why,
		"sign it with the headers' scripts/sign-file and a key that the kernel trusts; mokutil --import enrols one");
}

static void count_imports(struct module_check *check)
{
	const size_t count = check->links.count;
	size_t found = 0;

	ksym_each(link, &check->links)
		found += link->found;
	explain_fact(check->why, found == count ? KSYM_GOOD : KSYM_NOTE, check->topic,
		     "%zu of %zu found", found, count);
	fact_number(check->why, "symbols", count);
}

static const char *owner(const struct link *link)
{
	return link->provision.module ? ksym_object_name(link->provision.module->object) :
					"vmlinux";
}

/* Adds a fact about an import. The variable arguments make what follows its name. */
#define report(check, link, grade, ...) \
	report_phrase(check, link, grade, explain_phrase((check)->why, __VA_ARGS__))

static void report_phrase(struct module_check *check, const struct link *link,
			  enum ksym_grade grade, const char *phrase)
{
	explain_fact(check->why, grade, check->topic, "%s %s", link->import->name, phrase);
	fact_string(check->why, "symbol", link->import->name);
	fact_string(check->why, "module", link->found ? owner(link) : NULL);
}

static bool knows_every_export(const struct module_check *check)
{
	return check->exporters->knows_core && check->exporters->knows_modules;
}

static void check_exported(struct module_check *check, const struct link *link)
{
	struct ksym_table *core = ksym_object_symbols(check->why->core)->table;

	if (link->found || link->import->weak || !knows_every_export(check))
		return;
	report_phrase(check, link, KSYM_FAULT,
		      core && ksym_table_find(core, link->import->name, NULL) ?
			      "is in the kernel, but is not exported" :
			      "is exported by nothing");
	if (!is_same_release(check))
		explain_rebuild(check);
	explain_fix(
		check->why,
		"if another of your modules exports the unknown symbols, name its folder with --modules. If not, the source must do without them");
}

static void check_crc(struct module_check *check, const struct link *link)
{
	const struct ksym_export *export = &link->provision.export;
	const struct ksym_import *import = link->import;

	if (!import->has_crc || !export->has_crc || import->crc == export->crc)
		return;
	report(check, link, KSYM_FAULT, "has CRC %08x here and %08x in %s", import->crc,
	       export->crc, owner(link));
	fact_hex(check->why, "crc", import->crc);
	fact_hex(check->why, "exported_crc", export->crc);
	explain_rebuild(check);
}

#define GPL_FIX \
	"do without the GPL-only symbols, or, if the code is under the GPL, say so with MODULE_LICENSE(\"GPL\") in "

static void check_licence(struct module_check *check, const struct link *link)
{
	if (!link->provision.export.gpl_only || ksym_licence_is_gpl(check->licence))
		return;
	report(check, link, KSYM_FAULT, "is exported by %s to GPL modules only", owner(link));
	explain_fix(check->why, GPL_FIX "its source");
}

static void check_namespace(struct module_check *check, const struct link *link)
{
	struct explanation *why = check->why;

	if (ksym_namespace_allows(link->provision.export.namespace, check->file->elf, check->name))
		return;

	const char *namespace = explain_keep(why, ksym_text_copy(link->provision.export.namespace));

	/* Linux 6.13 made the macro's argument a string. */
	const char *quote = strverscmp(why->release, "6.13") >= 0 ? "\"" : "";
	const bool only_warns =
		ksym_config_has(why->kernel, "CONFIG_MODULE_ALLOW_MISSING_NAMESPACE_IMPORTS");
	const enum ksym_grade grade = only_warns ? KSYM_WARNING : KSYM_FAULT;

	if (ksym_starts_with(namespace, "module:")) {
		report(check, link, grade, "is exported only to %s", namespace + strlen("module:"));
		explain_fix(why, "do without symbols that are kept for other modules");
	} else {
		report(check, link, grade, "is in the namespace %s", namespace);
		explain_fix(why, "add MODULE_IMPORT_NS(%s%s%s); to its source, and rebuild it",
			    quote, namespace, quote);
	}
	if (only_warns)
		fact_append(why, ", which this kernel only warns about");
	fact_string(why, "namespace", namespace);
}

/* A loaded module may have inherited the taint from one that it uses. */
static bool is_proprietary(const struct ksym_exporter *module)
{
	return strchr(ksym_object_info(module->object)->entry.taints, 'P') ||
	       (module->file && module->file->is_proprietary);
}

static void check_proprietary(struct module_check *check, const struct link *link)
{
	const struct ksym_exporter *module = link->provision.module;
	const char *release = check->why->release;

	/* Linux 5.9 added the rule, and some older series took it over. */
	const bool may_load = link->import->weak || (*release && strverscmp(release, "5.9") < 0);

	if (!check->uses_gpl_only || !module || !is_proprietary(module))
		return;
	report(check, link, may_load ? KSYM_WARNING : KSYM_FAULT,
	       "comes from %s, which is proprietary", owner(link));
	explain_fix(check->why, GPL_FIX "the proprietary module");
}

static void check_duplicates(struct module_check *check)
{
	KSYM_FREED struct ksym_exports own = { 0 };

	explain_allocated(check->why, ksym_exports_of_elf(check->file->elf, &own));
	ksym_each(export, &own) {
		const struct ksym_import import = { .name = (const char *)export->name.data };
		struct link link = { .import = &import };

		link.found = ksym_exporters_find(check->exporters, import.name, &link.provision);

		const struct ksym_exporter *module = link.provision.module;

		if (!link.found || strcmp(owner(&link), check->name) == 0 ||
		    (module && !ksym_object_info(module->object)->is_loaded))
			continue;
		report(check, &link, KSYM_FAULT, "is exported by %s already", owner(&link));
		explain_fix(check->why, "%s, or rename the exports",
			    module ? "unload that module" : "use the kernel's built-in code");
	}
}

static void check_installed(struct module_check *check, const struct link *link)
{
	if (!lacks_module(link))
		return;
	report(check, link, KSYM_FAULT, "comes from %s, which is not installed", owner(link));
	explain_install(check->why, KSYM_PACKAGE_IMAGE, "for the missing module");
}

static void check_has_crc(struct module_check *check, const struct link *link)
{
	if (link->import->has_crc || !link->provision.export.has_crc || check->has_other_vermagic)
		return;
	report_phrase(check, link, KSYM_WARNING, "has no CRC here, which some kernels refuse");
	explain_fix(check->why,
		    "rebuild it with the exporter's Module.symvers in KBUILD_EXTRA_SYMBOLS");
}

static void note_weak(struct module_check *check, const struct link *link)
{
	if (!link->found && link->import->weak)
		report_phrase(check, link, KSYM_NOTE, "is not available, but is optional");
}

static void note_unchecked(struct module_check *check)
{
	size_t uncompared = 0;

	ksym_each(link, &check->links) {
		uncompared += link->provision.name_only || (link->found && link->import->has_crc &&
							    !link->provision.export.has_crc);
		if (link->found || link->import->weak || knows_every_export(check))
			continue;
		report_phrase(check, link, KSYM_WARNING, "is in none of the sources at hand");
		check->why->fact->is_minor = !check->exporters->knows_core;
		check->unchecked++;
	}
	if (uncompared)
		explain_fact(
			check->why, KSYM_WARNING, check->topic,
			"the CRCs, licences and namespaces of %zu import%s, for want of Module.symvers or the exporter's own file",
			uncompared, plural(uncompared));
	if (uncompared || check->unchecked)
		explain_install(check->why, KSYM_PACKAGE_HEADERS,
				"for the Module.symvers that checks the rest");
}

/*
 * In the order in which they are shown. A rule adds facts under its topic, and their fixes. A fact
 * that is a fault stops the load.
 */
static const struct rule {
	const char *topic; /* and the cause, for the first rule that finds a fault */
	void (*check_module)(struct module_check *check);
	void (*check_import)(struct module_check *check, const struct link *link);

	/* For the verdict: a clause, or else what follows "3 symbols". */
	const char *clause, *symbols;
} rules[] = {
	{ "vermagic", check_vermagic, .clause = "its version magic differs" },
	{ "unsigned", check_signature, .clause = "it is not signed" },
	{ "imports", .check_module = count_imports },
	{ "unknown-symbol", NULL, check_exported, .symbols = "that nothing exports" },
	{ "version", NULL, check_crc, .symbols = "of another version" },
	{ "gpl-only", NULL, check_licence, .symbols = "that its licence may not use" },
	{ "namespace", NULL, check_namespace,
	  .symbols = "from a namespace that it does not import" },
	{ "proprietary", NULL, check_proprietary,
	  .symbols = "from a proprietary module, beside GPL-only ones" },
	{ "duplicate", check_duplicates, .symbols = "that the kernel exports too" },
	{ "missing-module", NULL, check_installed,
	  .symbols = "from a module that is not installed" },
	{ "no-version", .check_import = check_has_crc },
	{ "weak", .check_import = note_weak },
	{ "unchecked", .check_module = note_unchecked },
};

const char *explain_module_rules(struct module_check *check, const char **cause)
{
	struct explanation *why = check->why;
	const char *summary = NULL;

	for (const struct rule *rule = rules; rule < rules + KSYM_COUNT(rules); rule++) {
		const struct ksym_fact *before = why->fact;

		check->topic = rule->topic;
		if (rule->check_module)
			rule->check_module(check);
		else
			ksym_each(link, &check->links)
				rule->check_import(check, link);

		const size_t faults = count_facts(before->next, KSYM_FAULT);
		const char *clause = rule->clause;

		if (!faults)
			continue;
		if (!clause)
			clause = explain_phrase(why, "%zu symbol%s %s", faults, plural(faults),
						rule->symbols);
		*cause = summary ? *cause : rule->topic;
		summary = summary ? explain_phrase(why, "%s; %s", summary, clause) : clause;
	}
	return summary;
}
