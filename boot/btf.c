/* The BTF that a kernel shows in /sys. */
#include <errno.h>

#include "base/text.h"
#include "boot/private.h"

int ksym_procfs_btf(struct ksym_boot *boot, const char *module, struct ksym_boot_btf *btf,
		    struct ksym_error *err)
{
	errno = 0;

	KSYM_FREED struct ksym_path *path =
		boot->procfs ? ksym_root_locate(boot->procfs, ksym_sprintf("/sys/kernel/btf/%s",
									   module ?: "vmlinux")) :
			       NULL;

	if (!path && errno != ENOMEM)
		return ksym_fail(err, KSYM_ENOENT, "shows no BTF");
	if (!path || !(btf->path = strdup(path->shown)))
		return ksym_fail_memory(err);
	btf->identity = module ? ksym_boot_identify(boot, module) : boot->identity;
	return ksym_path_read(path, &btf->content, err);
}
