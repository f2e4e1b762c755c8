/* What a module says of itself in .modinfo, where the loader reads it. */
#include "explain/loader/check.h"

/* Most end in a space. */
static int trimmed_length(const char *vermagic)
{
	return (int)(strlen(vermagic) - ksym_ends_with(vermagic, " "));
}

void check_vermagic(struct module_check *check)
{
	struct explanation *why = check->why;
	const char *stated = ksym_elf_modinfo(check->elf, "vermagic", NULL), *own = stated ?: "";
	const char *wanted = ksym_exporters_vermagic(check->exporters);
	const bool versioned = check->imports.versioned;
	const bool fits =
		wanted ? ksym_vermagic_fits(own, wanted, versioned) :
			 *own && (is_same_release(why, check->file) || versioned || !*why->release);

	explain_fact(why, fits ? KSYM_GOOD : KSYM_FAULT, check->topic, "\"%.*s\"",
		     trimmed_length(own), own);
	fact_string(why, "vermagic", own);
	fact_string(why, "kernel_vermagic", wanted);
	check->has_other_vermagic = !fits;
	if (!stated && kernel_setting(check, "CONFIG_MODULE_FORCE_LOAD") == SETTING_ON) {
		why->fact->status = KSYM_WARNING;
		fact_append(why, " is missing, which taints this kernel");
	} else if (!fits) {
		fact_append(why, " should be \"%.*s%s\"", trimmed_length(wanted ?: why->release),
			    wanted ?: why->release, wanted ? "" : " ...");
		explain_rebuild(check);
	} else if (!wanted) {
		why->fact->status = KSYM_WARNING;
		fact_append(why, " could not be compared with the kernel's");
	} else if (!is_same_release(why, check->file)) {
		why->fact->status = KSYM_NOTE;
		fact_append(why, " is of another release, which is allowed if the CRCs agree");
	}
}

void check_livepatch(struct module_check *check)
{
	if (!ksym_elf_modinfo(check->elf, "livepatch", NULL))
		return;

	static const struct ksym_import sign = { .name = "klp_enable_patch" };
	const enum setting setting = kernel_setting(check, "CONFIG_LIVEPATCH");

	if (setting == SETTING_OFF || (setting == SETTING_UNKNOWN && check->exporters->knows_core &&
				       !link_symbol(check, &sign).found)) {
		refuse(check, "it is a live patch, and this kernel lacks CONFIG_LIVEPATCH");
		explain_fix(check->why, "use a kernel that has that option");
	}
	skip(check, "the functions that it patches");
}

void check_imported_namespaces(struct module_check *check)
{
	if (kernel_before(check, "6.16"))
		return;
	for (const char *name = NULL; (name = ksym_elf_modinfo(check->elf, "import_ns", name));) {
		if (!ksym_starts_with(name, "module:"))
			continue;
		refuse(check, "%s is kept for the modules that it names, and may not be imported",
		       name);
		fact_string(check->why, "namespace", name);
		explain_fix(check->why, "remove MODULE_IMPORT_NS(\"%s\") from its source", name);
	}
}
