/* What several rules ask about the kernel that is to load the module. */
#include "explain/loader/check.h"
#include "kernel/types.h"

/* A whole .config leaves out the options whose conditions are not met. */
enum setting kernel_setting(const struct module_check *check, const char *option)
{
	const struct ksym_bytes config = check->loader->config.bytes;

	if (ksym_find_text(config, ksym_sprintf("%s=y", option)).data)
		return SETTING_ON;
	if (ksym_find_text(config, "CONFIG_MODULES=y").data ||
	    ksym_find_text(config, ksym_sprintf("# %s is not set", option)).data)
		return SETTING_OFF;
	return SETTING_UNKNOWN;
}

struct ksym_types *kernel_btf(struct explanation *why)
{
	const struct ksym_object_types *btf = ksym_object_btf(why->core);

	explain_allocated(why, !btf->attempts.out_of_memory);
	return btf->doubt ? NULL : btf->types;
}
