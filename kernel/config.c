#include "kernel/config.h"

#include "base/text.h"
#include "vmlinux/find.h"

#define CONFIG_LIMIT (16 * KSYM_MIB)

struct settings {
	const struct ksym_root *root;
	struct ksym_blob text;
};

static bool read_settings(void *context, const struct ksym_path *path)
{
	struct settings *settings = context;
	const int rc = ksym_path_read(path, &settings->text, KSYM_IGNORE) ?:
			       ksym_blob_unpack(&settings->text, CONFIG_LIMIT, KSYM_IGNORE);

	return !ksym_root_note(settings->root, rc);
}

struct ksym_blob ksym_os_release_read(const struct ksym_kernel *kernel)
{
	struct settings file = { .root = ksym_kernel_root(kernel) };

	if (!ksym_root_visit(file.root, "/etc/os-release", read_settings, &file))
		ksym_root_visit(file.root, "/usr/lib/os-release", read_settings, &file);
	return file.text;
}

struct ksym_blob ksym_config_read(const struct ksym_kernel *kernel)
{
	struct settings config = { .root = ksym_kernel_root(kernel) };

	if (!ksym_kernel_is_running(kernel) ||
	    !ksym_root_visit(config.root, "/proc/config.gz", read_settings, &config))
		ksym_visit_files(config.root, ksym_kernel_release(kernel), ksym_config_files,
				 read_settings, &config);
	return config.text;
}

bool ksym_config_has(const struct ksym_kernel *kernel, const char *option)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob config = ksym_config_read(kernel);

	return ksym_setting(config.bytes, option).size;
}

bool ksym_requires_signatures(const struct ksym_kernel *kernel)
{
	const struct ksym_boot *boot = ksym_kernel_boot(kernel);
	KSYM_FREED char *enforce = ksym_boot_read_line(boot, KSYM_SIG_ENFORCE);
	KSYM_FREED char *lockdown = ksym_boot_read_line(boot, KSYM_LOCKDOWN);
	const bool is_locked_down = lockdown && !strstr(lockdown, "[none]");

	if (enforce)
		return *enforce == 'Y' || is_locked_down;

	/* Either the kernel checks no signatures at all, or its /sys is not at hand. */
	if (ksym_config_has(kernel, "CONFIG_MODULE_SIG_FORCE"))
		return true;
	if (lockdown)
		return is_locked_down && ksym_config_has(kernel, "CONFIG_MODULE_SIG");
	return ksym_config_has(kernel, "CONFIG_SECURITY_LOCKDOWN_LSM_EARLY") &&
	       !ksym_config_has(kernel, "CONFIG_LOCK_DOWN_KERNEL_FORCE_NONE");
}
