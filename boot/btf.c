/* The BTF that a kernel shows in /sys. */
#include <errno.h>
#include <sys/mman.h>

#include "base/text.h"
#include "boot/private.h"

/* Since Linux 6.16 the core's can be mapped, though not for writing. Reading it takes 4 ms. */
static bool map_running(const char *path, struct ksym_blob *blob)
{
	KSYM_CLOSED int fd = -1;
	struct stat status;

	if (ksym_open_regular(path, &fd, KSYM_IGNORE) || fstat(fd, &status))
		return false;

	void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (data != MAP_FAILED)
		*blob = (struct ksym_blob){ { data, (size_t)status.st_size }, KSYM_BLOB_FILE };
	return data != MAP_FAILED;
}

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
	if (!module && ksym_boot_is_running(boot) && map_running(path->shown, &btf->content))
		return 0;
	return ksym_path_read(path, &btf->content, err);
}
