/* A module's BTF, which continues the kernel's and is checked against it. */
#include "explain/loader/check.h"

static void refuse_btf(struct module_check *check)
{
	struct explanation *why = check->why;

	refuse(check, "is damaged, or was made for another build of the kernel");
	if (ksym_kernel_is_running(why->kernel))
		explain_fix(why, "if the kernel's package was upgraded since this boot, reboot");
	explain_rebuild(check);
}

void check_btf(struct module_check *check)
{
	const struct ksym_bytes btf = ksym_elf_bytes_named(check->elf, ".BTF");
	const enum setting is_read = kernel_setting(check, "CONFIG_DEBUG_INFO_BTF_MODULES");

	/* BTF of another release cannot fit, which is no news after other faults. */
	if (!btf.size || is_read == SETTING_OFF ||
	    (check->faults && !is_same_release(check->why, check->file)) ||
	    kernel_setting(check, "CONFIG_MODULE_ALLOW_BTF_MISMATCH") == SETTING_ON)
		return;

	struct ksym_types *kernel = is_read == SETTING_ON ? kernel_btf(check->why) : NULL;
	const struct ksym_bytes distilled = kernel_before(check, "6.11") ?
						    (struct ksym_bytes){ 0 } :
						    ksym_elf_bytes_named(check->elf, ".BTF.base");
	const int rc =
		kernel ? ksym_btf_check_load(btf, distilled, kernel, KSYM_IGNORE) : KSYM_ENOENT;

	explain_allocated(check->why, rc != KSYM_ENOMEM);
	if (rc == KSYM_EMISMATCH || rc == KSYM_EDAMAGED)
		refuse_btf(check);
	else if (rc)
		skip(check, "its BTF");
	else if (distilled.size)
		skip(check, "whether the kernel has the types in its .BTF.base");
}
