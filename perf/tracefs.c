#include "perf/tracefs.h"

#include <errno.h>
#include <glob.h>

#include "base/text.h"

static const char *const mounts[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };

/* Where tracefs is, if it may be read. */
static int find_mount(const char **mount, struct ksym_error *err)
{
	for (size_t i = 0; i < KSYM_COUNT(mounts); i++) {
		*mount = mounts[i];
		if (!eaccess(ksym_sprintf("%s/events", *mount), X_OK))
			return 0;
		if (errno == EACCES)
			return ksym_fail(err, KSYM_EACCES,
					 "tracepoints need read access to %s: run as root", *mount);
	}
	return ksym_fail(err, KSYM_ENOENT, "tracepoints need tracefs: mount -t tracefs none %s",
			 mounts[0]);
}

int ksym_tracefs_check(struct ksym_error *err)
{
	const char *mount;

	return find_mount(&mount, err);
}

int ksym_tracefs_read(const char *path, struct ksym_blob *text, struct ksym_error *err)
{
	const char *mount;

	if (find_mount(&mount, err))
		return (int)err->status;
	path = ksym_sprintf("%s/events/%s", mount, path);
	return ksym_blob_read(path, text, err) ? ksym_fail_in(err, path) : 0;
}

int ksym_tracefs_find(const char *system, const char *name, struct ksym_names *found,
		      struct ksym_error *err)
{
	KSYM_CLEANUP(globfree) glob_t paths = { 0 };
	const char *mount;

	if (find_mount(&mount, err))
		return (int)err->status;

	/* ftrace's own events are in the same folder, but cannot be enabled or sampled. */
	if (glob(ksym_sprintf("%s/events/%s/%s/enable", mount, system, name), 0, NULL, &paths) ==
	    GLOB_NOSPACE)
		return ksym_fail_memory(err);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		char *rest = paths.gl_pathv[i] + strlen(mount) + strlen("/events/");
		const char *its_system = strsep(&rest, "/"), *its_name = strsep(&rest, "/");

		if (!ksym_names_add(found, ksym_format("%s:%s", its_system, its_name)))
			return ksym_fail_memory(err);
	}
	return 0;
}
