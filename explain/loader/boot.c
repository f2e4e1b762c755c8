/* Refusals that come from the state of the kernel, and not from the module's file. */
#include "explain/loader/check.h"

#define MODULES_DISABLED "/proc/sys/kernel/modules_disabled"

/* The last value of a kernel parameter, in whose name a dash is as good as an underscore. */
static struct ksym_bytes blacklist_in(struct ksym_bytes command_line)
{
	struct ksym_bytes value = { 0 };

	while (command_line.size) {
		struct ksym_bytes word = ksym_text_word(&command_line);

		if (ksym_bytes_equal(word, KSYM_LITERAL("--")))
			break;
		ksym_skip(&word, "\"");
		if (!ksym_skip(&word, "module_blacklist=") &&
		    !ksym_skip(&word, "module-blacklist="))
			continue;
		ksym_skip(&word, "\"");
		ksym_cut(&word, "\"");
		value = word;
	}
	return value;
}

bool is_blacklisted(const struct explanation *why, const char *module)
{
	KSYM_FREED char *line = ksym_boot_read_line(ksym_kernel_boot(why->kernel), "/proc/cmdline");
	struct ksym_bytes list = blacklist_in(ksym_bytes_of(line ?: "")), name;

	while ((name = ksym_cut_at_last(&list, ',')).data)
		if (ksym_bytes_equal(name, ksym_bytes_of(module)))
			return true;
	return list.size && ksym_bytes_equal(list, ksym_bytes_of(module));
}

void check_blacklist(struct module_check *check)
{
	if (!is_blacklisted(check->why, check->name))
		return;
	refuse(check, "module_blacklist= on the kernel's command line names %s", check->name);
	explain_fix(check->why, "take it out of that option in the boot loader, and reboot");
}

/* A saved root may lack a file that the kernel has, and securityfs may not be mounted. */
static void skip_if_unseen(struct module_check *check, const char *path, const char *option,
			   const char *what)
{
	const struct ksym_root *procfs = ksym_kernel_boot(check->why->kernel)->procfs;

	if (procfs && !ksym_root_has(procfs, path) && kernel_setting(check, option) != SETTING_OFF)
		skip(check, what);
}

void check_enabled(struct module_check *check)
{
	struct explanation *why = check->why;
	const struct ksym_boot *boot = ksym_kernel_boot(why->kernel);
	KSYM_FREED char *disabled = ksym_boot_read_line(boot, MODULES_DISABLED);

	if (kernel_setting(check, "CONFIG_MODULES") == SETTING_OFF) {
		refuse(check, "this kernel was built without CONFIG_MODULES");
		explain_fix(why, "build the code into the kernel, or use another kernel");
		check->is_hopeless = true;
	} else if (disabled && *disabled == '1') {
		refuse(check, "kernel.modules_disabled is 1, and cannot be set back");
		explain_fix(why, "reboot, and load the module before that is set");
	}
	skip(check, boot->procfs ?
			    "revoked keys, and the policies of SELinux, IMA and LoadPin" :
			    "what a boot can change, such as lockdown and the loaded modules");
	skip_if_unseen(check, MODULES_DISABLED, "CONFIG_MODULES", "whether loading is disabled");
	skip_if_unseen(check, KSYM_SIG_ENFORCE, "CONFIG_MODULE_SIG",
		       "whether signatures are enforced");
	skip_if_unseen(check, KSYM_LOCKDOWN, "CONFIG_SECURITY_LOCKDOWN_LSM",
		       "whether the kernel is locked down");
	if (!check->loader->config.bytes.size)
		skip(check, "what depends on the kernel's configuration");
}

static const struct ksym_module_entry *namesake(const struct module_check *check)
{
	return ksym_boot_module(ksym_kernel_boot(check->why->kernel), check->name);
}

void check_stuck(struct module_check *check)
{
	const struct ksym_object *module =
		namesake(check) ? ksym_kernel_object(check->why->kernel, check->name) : NULL;

	check->is_stuck =
		module && explain_unsettled(check->why, module, &(struct cause){ 0 }) == KSYM_FAULT;
}

/* If it is this very build, that it has loaded is the answer. */
void check_loaded(struct module_check *check)
{
	struct explanation *why = check->why;

	if (!namesake(check) || check->is_stuck)
		return;

	const struct ksym_identity loaded =
		ksym_boot_identify(ksym_kernel_boot(why->kernel), check->name);
	const struct ksym_build_id *own = &check->file->identity.build_id;

	check->is_loaded = why->is_about_installed || ksym_build_id_same(&loaded.build_id, own);
	if (check->is_loaded)
		return;
	refuse(check, "%s %s is in the kernel",
	       ksym_build_id_differs(&loaded.build_id, own) ? "another build of" : "a module named",
	       check->name);
	fact_build_id(why, "build_id", &loaded.build_id);
	explain_command(why,
			explain_phrase(why, "sudo rmmod %s", explain_shell_word(why, check->name)),
			"unload that one first, once nothing uses it%s", where_it_runs(why));
}

static bool sysfs_has(const struct module_check *check, const char *entry)
{
	const struct ksym_root *procfs = ksym_kernel_boot(check->why->kernel)->procfs;

	return procfs &&
	       ksym_root_has(procfs, ksym_sprintf("/sys/module/%s/%s", check->name, entry));
}

/* Built-in code has a folder in /sys/module if it has a version, or parameters that show there. */
void check_built_in(struct module_check *check)
{
	struct explanation *why = check->why;

	if (namesake(check) || sysfs_has(check, "initstate"))
		return;
	if (sysfs_has(check, "parameters") || sysfs_has(check, "version"))
		refuse(check, "/sys/module/%s belongs to code that is built in", check->name);
	else if (ksym_kernel_is_builtin(why->kernel, check->name))
		explain_fact(
			why, KSYM_WARNING, check->topic,
			"%s is built in, so modprobe will not load this file, and insmod may fail",
			check->name);
	else
		return;
	explain_fix(why, "use the built-in code, or give the module another name");
}
