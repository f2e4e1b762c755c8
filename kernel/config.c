#include "kernel/config.h"

#include "base/text.h"
#include "vmlinux/find.h"

#define CONFIG_LIMIT (16 * KSYM_MIB)

static bool read_settings(void *blob, const struct ksym_path *path)
{
	return !ksym_path_read(path, blob, KSYM_IGNORE) &&
	       !ksym_blob_unpack(blob, CONFIG_LIMIT, KSYM_IGNORE);
}

struct ksym_blob ksym_os_release_read(const struct ksym_kernel *kernel)
{
	const struct ksym_root *root = ksym_kernel_root(kernel);
	struct ksym_blob file = { 0 };

	if (!ksym_root_visit(root, "/etc/os-release", read_settings, &file))
		ksym_root_visit(root, "/usr/lib/os-release", read_settings, &file);
	return file;
}

struct ksym_blob ksym_config_read(const struct ksym_kernel *kernel)
{
	const struct ksym_root *root = ksym_kernel_root(kernel);
	struct ksym_blob config = { 0 };

	if (!ksym_kernel_is_running(kernel) ||
	    !ksym_root_visit(root, "/proc/config.gz", read_settings, &config))
		ksym_visit_files(root, ksym_kernel_release(kernel), ksym_config_files,
				 read_settings, &config);
	return config;
}

bool ksym_config_has(const struct ksym_kernel *kernel, const char *option)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob config = ksym_config_read(kernel);

	return ksym_setting(config.bytes, option).size;
}

bool ksym_requires_signatures(const struct ksym_kernel *kernel)
{
	if (!ksym_kernel_boot(kernel)->procfs)
		return ksym_config_has(kernel, "CONFIG_MODULE_SIG_FORCE") ||
		       (ksym_config_has(kernel, "CONFIG_SECURITY_LOCKDOWN_LSM_EARLY") &&
			!ksym_config_has(kernel, "CONFIG_LOCK_DOWN_KERNEL_FORCE_NONE"));

	/* The parameter exists only if the kernel checks signatures at all. */
	KSYM_FREED char *enforce = ksym_boot_read_line(ksym_kernel_boot(kernel),
						       "/sys/module/module/parameters/sig_enforce");
	KSYM_FREED char *lockdown =
		ksym_boot_read_line(ksym_kernel_boot(kernel), "/sys/kernel/security/lockdown");

	return enforce && (*enforce == 'Y' || (lockdown && !strstr(lockdown, "[none]")));
}
