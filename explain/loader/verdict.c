/* Whether a module will load: from the evidence of the rules to a verdict. */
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

/* One fact for each module that it imports from, where `link` is the first such import. */
static void explain_dependency(struct module_check *check, const struct link *link)
{
	struct explanation *why = check->why;
	const struct peer *peer = link->peer;
	size_t count = 0;

	ksym_each(other, &check->links)
		count += other->peer == peer;
	explain_fact(why, peer->is_loaded ? KSYM_GOOD : KSYM_NOTE, "needs", "%s%s, for %s",
		     peer->name, peer->is_loaded ? " (loaded)" : "", link->import->name);
	if (count > 1)
		fact_append(why, " and %zu more", count - 1);
	if (peer->file && !is_stock(check, peer))
		fact_append(why, ", from %s", peer->file->path);
	fact_string(why, "module", peer->name);
	fact_string(why, "path", peer->file ? peer->file->path : NULL);
	fact_string(why, "state", peer->is_loaded ? "loaded" : "not-loaded");
	fact_number(why, "symbols", count);
	if (!link->rival || !peer->file)
		return;
	explain_fact(why, KSYM_WARNING, "ambiguous",
		     "%s and %s are two builds of %s, and its imports do not tell which is meant",
		     peer->file->path, link->rival->file->path, peer->name);
	fact_string(why, "module", peer->name);
	explain_fix(why, "give the file of the right build of %s beside this one", peer->name);
}

static void explain_dependencies(struct module_check *check)
{
	KSYM_FREED struct peers shown = { 0 };

	ksym_each(link, &check->links)
		if (link->peer && !link->lacks_module &&
		    !ksym_first(peer, &shown, *peer == link->peer) &&
		    explain_allocated(check->why, ksym_push(&shown, link->peer)))
			explain_dependency(check, link);
}

/* Returns the names of the modules to load first, or NULL. */
static const char *explain_order(struct module_check *check)
{
	struct explanation *why = check->why;
	const char *names = NULL;

	ksym_each(peer, &check->order) {
		names = names ? explain_phrase(why, "%s, %s", names, (*peer)->name) : (*peer)->name;
		explain_loading(check, *peer);
	}
	if (check->order.count > 1) {
		explain_note(why, "order", "%s, %s", names, check->name);
		fact_string(why, "modules", why->fact->text);
	}
	return names;
}

static void explain_skipped(struct module_check *check)
{
	if (ksym_elf_bytes_named(check->elf, "__param").size)
		skip(check, "the values that its parameters are given");
	skip(check, "what its init function does");
	ksym_each(what, &check->skipped)
		explain_note(check->why, "not-checked", "%s", *what);
}

static void explain_fit(struct module_check *check, const char *kernel)
{
	struct explanation *why = check->why;
	const char *name = check->name;
	const char *needed = check->is_loaded ? NULL : explain_order(check);

	explain_skipped(check);
	if (ksym_first(link, &check->links, link->rival)) {
		explain_warning(
			why, "ambiguous",
			"%s fits %s, but a module that it needs is there in several builds.", name,
			kernel);
	} else if (count_facts(why->head.next, KSYM_WARNING)) {
		explain_warning(why, "warnings",
				"%s shows no fault against %s, but see the warnings below.", name,
				kernel);
	} else if (needed) {
		explain_verdict(why, KSYM_GOOD, "needs-modules", "%s fits %s, and needs %s first.",
				name, kernel, needed);
	} else {
		explain_verdict(why, KSYM_GOOD, "fits", "%s fits %s%s.", name, kernel,
				check->is_loaded ? ", and is loaded" : ": every import is there");
	}
}

static void judge(struct module_check *check)
{
	struct explanation *why = check->why;
	const char *kernel = *why->release ? why->release : "this kernel";
	const char *licence = ksym_elf_modinfo(check->elf, "license", NULL);

	explain_note(why, "module", "%s, licence \"%s\"", check->file->path,
		     licence ?: "unspecified");
	fact_string(why, "module", check->name);
	fact_string(why, "path", check->file->path);
	fact_string(why, "licence", licence);
	fact_build_id(why, "build_id", &check->file->identity.build_id);
	explain_kernel(why);
	explain_exporters(why, check->exporters);
	follow_dependencies(check);
	check_apply_rules(check);
	if (!check->is_hopeless)
		explain_dependencies(check);
	if (check->is_refused)
		explain_fault(why, check->cause, "%s will not load into %s: %s.", check->name,
			      kernel, check->faults);
	else if (check->faults)
		explain_fault(why, check->cause,
			      "%s will not load into %s, or will go wrong in it: %s.", check->name,
			      kernel, check->faults);
	else if (check->unchecked)
		explain_fault(
			why, "unchecked",
			"Cannot tell whether %s will load into %s: %zu of its imports could not be checked.",
			check->name, kernel, check->unchecked);
	else
		explain_fit(check, kernel);
}

void explain_module_file(struct explanation *why, const struct ksym_path *path)
{
	KSYM_CLEANUP(ksym_loader_freep)
	struct ksym_loader *own = why->loader ? NULL : ksym_loader_new(NULL);
	struct module_check check;

	if (!explain_allocated(why, why->loader || own))
		return;
	if (check_open(&check, why, why->loader ?: own, path))
		judge(&check);
	check_release(&check);
}
