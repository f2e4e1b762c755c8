/* The BTF that a kernel shows in /sys, or that a snapshot saved. */
#include <errno.h>
#include <sys/mman.h>

#include "base/text.h"
#include "boot/private.h"

/* libbpf makes its own copy. The core's file in /sys can be mapped from 6.16 on, only to read. */
static bool map_to_read(const char *path, struct ksym_blob *blob)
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

/* NULL if there is no such file, or with errno set to ENOMEM. */
static struct ksym_path *locate(const struct ksym_boot *boot, const char *folder, const char *name)
{
	errno = 0;
	return boot->procfs ? ksym_root_locate(boot->procfs, ksym_sprintf("%s/%s", folder, name)) :
			      NULL;
}

static int read_distilled(const struct ksym_boot *boot, const char *folder, const char *module,
			  struct ksym_blob *blob, struct ksym_error *err)
{
	KSYM_FREED struct ksym_path *path =
		locate(boot, folder, ksym_sprintf("%s" KSYM_DISTILLED_SUFFIX, module));

	if (!path)
		return errno == ENOMEM ? ksym_fail_memory(err) : 0;
	return ksym_path_read(path, blob, err);
}

int ksym_procfs_btf(struct ksym_boot *boot, const char *module, struct ksym_boot_btf *btf,
		    struct ksym_error *err)
{
	const bool is_running = ksym_boot_is_running(boot);
	const char *folder = KSYM_BTF_FOLDER, *name = module ?: "vmlinux";
	KSYM_FREED struct ksym_path *path = locate(boot, folder, name);

	if (!path && errno != ENOMEM && !is_running) {
		btf->is_unverified = true;
		folder = KSYM_UNVERIFIED_BTF_FOLDER;
		path = locate(boot, folder, name);
	}
	if (!path && errno != ENOMEM)
		return ksym_fail(err, KSYM_ENOENT, "shows no BTF");
	if (!path || !(btf->path = strdup(path->shown)))
		return ksym_fail_memory(err);
	btf->identity = module ? ksym_boot_identify(boot, module) : boot->identity;
	if (!module && !path->member && map_to_read(path->shown, &btf->content))
		return 0;
	if (module && !is_running && read_distilled(boot, folder, module, &btf->distilled, err))
		return (int)err->status;
	return ksym_path_read(path, &btf->content, err);
}
