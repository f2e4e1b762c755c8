/* How a kernel and the system around it are configured. */
#pragma once

#include "kernel/kernel.h"

/* The kernel's .config, and the system's os-release. Each is empty if none is installed. */
struct ksym_blob ksym_config_read(const struct ksym_kernel *kernel);
struct ksym_blob ksym_os_release_read(const struct ksym_kernel *kernel);
bool ksym_config_has(const struct ksym_kernel *kernel, const char *option);

#define KSYM_SIG_ENFORCE "/sys/module/module/parameters/sig_enforce"
#define KSYM_LOCKDOWN "/sys/kernel/security/lockdown"

/* Whether it is known to refuse unsigned modules, as under Secure Boot's lockdown. */
bool ksym_requires_signatures(const struct ksym_kernel *kernel);

/* Whether it was built without CONFIG_KALLSYMS_ALL, and no file makes up for that. */
static inline bool ksym_lists_only_functions(const struct ksym_kernel *kernel)
{
	const struct ksym_map *core = &ksym_object_symbols(ksym_kernel_core(kernel))->map;

	return core->regions.count && core->regions.items[0].is_text;
}
