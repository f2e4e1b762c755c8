/* The CRCs with which CONFIG_MODVERSIONS ties a module to the prototypes of its imports. */
#include "explain/loader/check.h"

void check_version_tables(struct module_check *check)
{
	const struct ksym_bytes names = ksym_elf_bytes_named(check->elf, "__version_ext_names");
	size_t lacking =
		ksym_elf_bytes_named(check->elf, "__version_ext_crcs").size / sizeof(uint32_t);

	for (size_t i = 0; lacking && i < names.size; i++)
		lacking -= !names.data[i];
	if (kernel_before(check, "6.14") ||
	    (!lacking && ksym_elf_loads_section(check->elf, "__version_ext_names") ==
				 ksym_elf_loads_section(check->elf, "__version_ext_crcs")))
		return;
	refuse(check, "__version_ext_crcs and __version_ext_names do not match");
	explain_rebuild(check);
}

static void compare_crcs(struct module_check *check, const struct link *link)
{
	if (!ksym_crc_differs(link->import, &link->export))
		return;
	report(check, link, KSYM_FAULT, "has CRC %08x here and %08x in %s", link->import->crc,
	       link->export.crc, link_owner(link));
	fact_hex(check->why, "crc", link->import->crc);
	fact_hex(check->why, "exported_crc", link->export.crc);
	explain_rebuild(check);
}

void check_layout_crc(struct module_check *check)
{
	ksym_each(link, &check->links)
		if (ksym_is_layout(link->import))
			compare_crcs(check, link);
}

void check_crc(struct module_check *check, const struct link *link)
{
	if (!ksym_is_layout(link->import))
		compare_crcs(check, link);
}

/* Linux only warns of a gap in __versions. Debian patches it to refuse the module. */
static void report_gap(struct module_check *check, const struct link *link)
{
	const bool is_refused =
		!check->imports.extended && ksym_is_debian_release(check->why->release);

	report(check, link, is_refused ? KSYM_FAULT : KSYM_WARNING, "has no CRC here, which %s",
	       is_refused ? "Debian's kernels refuse" : "some kernels refuse");
	explain_rebuild(check);
}

/* For what try_to_force_load() decides. */
static void report_forced(struct module_check *check, const char *flaw)
{
	const enum setting forces = kernel_setting(check, "CONFIG_MODULE_FORCE_LOAD");
	static const char *const outcomes[] = {
		[SETTING_UNKNOWN] = ", which only a kernel with CONFIG_MODULE_FORCE_LOAD allows",
		[SETTING_OFF] = "",
		[SETTING_ON] = ", which taints this kernel",
	};

	explain_fact(check->why, forces == SETTING_OFF ? KSYM_FAULT : KSYM_WARNING, check->topic,
		     "%s%s", flaw, outcomes[forces]);
	explain_rebuild(check);
}

static bool has_crcs(const struct module_check *check)
{
	return check->imports.versioned || check->imports.extended;
}

/* The kernel's own CRC for struct module, if it has any. */
static struct link link_layout(struct module_check *check)
{
	static const struct ksym_import layout = { .name = KSYM_MODULE_LAYOUT };

	return link_symbol(check, &layout);
}

void check_has_layout_crc(struct module_check *check)
{
	if (ksym_first(link, &check->links, ksym_is_layout(link->import) && link->import->has_crc))
		return;

	const struct link layout = link_layout(check);

	if (layout.export.has_crc && has_crcs(check))
		report_gap(check, &layout);
	else if (layout.export.has_crc)
		report_forced(check, "it was built without CRCs");
}

void check_has_crc(struct module_check *check, const struct link *link)
{
	if (has_crcs(check) && !link->import->has_crc && link->export.has_crc &&
	    !ksym_is_layout(link->import) && !check->has_other_vermagic)
		report_gap(check, link);
}

void check_export_tables(struct module_check *check)
{
	const struct ksym_elf *elf = check->elf;
	const bool has_plain = ksym_elf_bytes_named(elf, "__ksymtab").size;

	if (has_plain && kernel_since(check, "7.1") &&
	    !ksym_elf_loads_section(elf, "__kflagstab")) {
		refuse(check, "its exports have no __kflagstab");
		explain_rebuild(check);
	} else if ((has_plain || ksym_elf_bytes_named(elf, "__ksymtab_gpl").size) &&
		   !ksym_elf_loads_section(elf, "__kcrctab") &&
		   !ksym_elf_loads_section(elf, "__kcrctab_gpl") &&
		   link_layout(check).export.has_crc) {
		report_forced(check, "its exports have no CRCs");
	}
}
