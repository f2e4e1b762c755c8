/* The loader's rules for granting an import, and for taking an export. */
#include "explain/loader/check.h"
#include "modules/rename.h"

void report_phrase(struct module_check *check, const struct link *link, enum ksym_grade grade,
		   const char *phrase)
{
	explain_fact(check->why, grade, check->topic, "%s %s", link->import->name, phrase);
	fact_string(check->why, "symbol", link->import->name);
	fact_string(check->why, "module", link->found ? link_owner(link) : NULL);
}

void count_imports(struct module_check *check)
{
	const size_t count = check->links.count;
	size_t found = 0;

	ksym_each(link, &check->links)
		found += link->found;
	explain_fact(check->why, found == count ? KSYM_GOOD : KSYM_NOTE, check->topic,
		     "%zu of %zu found", found, count);
	fact_number(check->why, "symbols", count);
}

static bool knows_every_export(const struct module_check *check)
{
	return check->exporters->knows_core && check->exporters->knows_modules;
}

static bool is_imported(void *context, const char *name)
{
	const struct module_check *check = context;

	return ksym_imports_find(&check->imports, name);
}

static bool is_exported(void *check, const char *name)
{
	return link_symbol(check, &(struct ksym_import){ .name = name }).found;
}

/* False unless the module is from a kernel in which the symbol had another name. */
static bool report_rename(struct module_check *check, const struct link *link)
{
	char name[KSYM_NAME_LIMIT];
	const enum ksym_rename rename =
		is_same_release(check->why, check->file) ?
			KSYM_NOT_RENAMED :
			ksym_find_rename(link->import->name, is_imported, is_exported, check, name);

	if (!rename)
		return false;
	report(check, link, KSYM_FAULT, "is %s%s now",
	       rename == KSYM_RENAMED_BY_SUFFIX ? "" : "probably ", name);
	fact_string(check->why, "new_symbol", name);
	explain_rebuild(check);
	if (rename == KSYM_RENAMED_BY_UNDERSCORES)
		explain_fix(
			check->why,
			"where the compiler then objects, change the source to call the renamed functions as this kernel declares them");
	return true;
}

void check_exported(struct module_check *check, const struct link *link)
{
	if (link->found || link->import->weak || !knows_every_export(check) ||
	    report_rename(check, link))
		return;

	struct ksym_table *core = ksym_object_symbols(check->why->core)->table;

	report_phrase(check, link, KSYM_FAULT,
		      core && ksym_table_find(core, link->import->name, NULL) ?
			      "is in the kernel, but is not exported" :
			      "is exported by nothing");
	if (!is_same_release(check->why, check->file))
		explain_rebuild(check);
	explain_fix(
		check->why,
		"if another of your modules exports the unknown symbols, give its file too, or its folder with --modules. If not, and a build for this kernel still needs them, the source must do without them");
}

#define GPL_FIX \
	"do without the GPL-only symbols, or, if the code is under the GPL, say so with MODULE_LICENSE(\"GPL\") in "

void check_licence(struct module_check *check, const struct link *link)
{
	if (!link->export.gpl_only || !ksym_module_is_proprietary(check->elf))
		return;
	report(check, link, KSYM_FAULT, "is exported by %s to GPL modules only", link_owner(link));
	if (ksym_module_claims_gpl(check->elf))
		explain_fix(
			check->why,
			"do without the GPL-only symbols: the loader takes %s for proprietary, whatever its licence says",
			check->name);
	else
		explain_fix(check->why, GPL_FIX "its source");
}

void check_namespace(struct module_check *check, const struct link *link)
{
	struct explanation *why = check->why;

	if (ksym_namespace_allows(link->export.namespace, check->elf, check->name))
		return;

	const char *namespace = explain_keep(why, ksym_text_copy(link->export.namespace));

	/* Linux 6.13 made the macro's argument a string. */
	const char *quote = kernel_since(check, "6.13") ? "\"" : "";
	const bool only_warns =
		kernel_setting(check, "CONFIG_MODULE_ALLOW_MISSING_NAMESPACE_IMPORTS") ==
		SETTING_ON;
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

void check_proprietary(struct module_check *check, const struct link *link)
{
	if (!check->uses_gpl_only || !link->peer || !link->peer->is_proprietary)
		return;

	/* Linux 5.9 added the rule, and some older series took it over. */
	report(check, link,
	       link->import->weak || kernel_before(check, "5.9") ? KSYM_WARNING : KSYM_FAULT,
	       "comes from %s, which is proprietary or needs a module that is", link_owner(link));
	explain_fix(check->why, GPL_FIX "the proprietary module");
}

void check_installed(struct module_check *check, const struct link *link)
{
	if (!link->lacks_module)
		return;
	report(check, link, KSYM_FAULT, "comes from %s, which is not installed", link_owner(link));
	explain_install(check->why, KSYM_PACKAGE_IMAGE, "for the missing module");
}

/* A module that is given before this one, and exports the symbol too. */
static struct peer *find_earlier_exporter(const struct module_check *check, const char *name)
{
	struct peer *earlier = NULL;

	for (const struct offer *offer = NULL; (offer = next_offer(check->loader, name, offer));) {
		if (ksym_path_same(offer->peer->file->location, check->file->location))
			return earlier;
		if (!earlier && offer->peer->is_given &&
		    strcmp(offer->peer->name, check->name) != 0)
			earlier = offer->peer;
	}
	return NULL;
}

static void check_duplicate(struct module_check *check, const char *name)
{
	const struct ksym_import import = { .name = name };
	struct link link = link_symbol(check, &import);
	const bool is_there = link.found && (!link.peer || link.peer->is_loaded);

	if (!is_there) {
		struct peer **needed = ksym_first(
			peer, &check->order,
			(*peer)->file && ksym_exports_find(&(*peer)->file->exports, name));

		link.peer = needed ? *needed : find_earlier_exporter(check, name);
		link.found = link.peer;
	}
	if (!link.found)
		return;
	report(check, &link, KSYM_FAULT, "is exported by %s %s", link_owner(&link),
	       is_there ? "already" : "too");
	explain_fix(check->why, "%s, or rename the exports",
		    !link.peer ? "use the kernel's built-in code" :
		    is_there   ? "unload that module" :
				 "load only one of the two");
}

void check_duplicates(struct module_check *check)
{
	KSYM_FREED struct ksym_exports own = { 0 };

	explain_allocated(check->why, ksym_exports_of_elf(check->elf, &own));
	ksym_each(export, &own)
		check_duplicate(check, (const char *)export->name.data);
}

void note_weak(struct module_check *check, const struct link *link)
{
	if (!link->found && link->import->weak)
		report_phrase(check, link, KSYM_NOTE, "is not available, but is optional");
}

void note_unchecked(struct module_check *check)
{
	const bool kernel_has_crcs =
		!check->exporters->knows_core || is_exported(check, KSYM_MODULE_LAYOUT);
	size_t uncompared = 0;

	ksym_each(link, &check->links) {
		uncompared += link->name_only || (kernel_has_crcs && link->found &&
						  link->import->has_crc && !link->export.has_crc);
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
