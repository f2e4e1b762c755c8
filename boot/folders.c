/* Which of a root's folders hold a boot's /proc and /sys, and which build they name. */
#include <sys/utsname.h>

#include "boot/private.h"

#define NOTES "/sys/kernel/notes"

static struct ksym_build_id read_build_id(const struct ksym_root *root, size_t folder)
{
	KSYM_FREED struct ksym_path *path = ksym_root_locate_in(root, folder, NOTES);
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob notes = { 0 };

	if (path)
		ksym_path_read(path, &notes, KSYM_IGNORE);
	return ksym_build_id_from_notes(notes.bytes);
}

struct ksym_identity ksym_procfs_identity(const struct ksym_root *root)
{
	KSYM_FREED char *banner = ksym_root_read_line(root, "/proc/version");
	KSYM_FREED char *machine = ksym_root_read_line(root, "/proc/sys/kernel/arch");
	struct ksym_identity identity = { .build_id = read_build_id(root, 0) };
	struct utsname host;

	ksym_identity_from_banner(&identity, ksym_bytes_of(banner ?: ""));
	if (root->is_host && uname(&host) == 0) {
		ksym_identity_set_release(&identity, ksym_bytes_of(host.release));
		/* Under linux32, uname() names the 32-bit architecture. */
		identity.arch = ksym_arch_from_name(machine ?: host.machine);
		return identity;
	}

	KSYM_FREED char *release = ksym_root_read_line(root, "/proc/sys/kernel/osrelease");

	ksym_identity_set_release(&identity, ksym_bytes_of(release ?: ""));
	identity.arch =
		machine ? ksym_arch_from_name(machine) : ksym_arch_from_release(identity.release);
	return identity;
}

static bool folder_has(const struct ksym_root *root, size_t folder, const char *path)
{
	KSYM_FREED struct ksym_path *found = ksym_root_locate_in(root, folder, path);

	return found;
}

/* An empty proc/, as in a mounted disk or a container's image, does not count. */
static bool has_proc(const struct ksym_root *root, size_t folder)
{
	return root->is_host || folder_has(root, folder, "/proc/modules") ||
	       folder_has(root, folder, "/proc/kallsyms") ||
	       folder_has(root, folder, "/proc/version") ||
	       folder_has(root, folder, "/proc/sys/kernel/osrelease");
}

/* A folder with no /proc may hold the rest of the first one's /sys, if it is of the same kernel. */
static bool has_rest_of_sysfs(const struct ksym_root *root, size_t folder,
			      const struct ksym_root *chosen)
{
	if (!folder_has(root, folder, "/sys/module") || has_proc(root, folder))
		return false;

	const struct ksym_build_id first = read_build_id(chosen, 0),
				   own = read_build_id(root, folder);

	return ksym_build_id_same(&first, &own);
}

static bool shows_boot(const struct ksym_root *root, size_t folder)
{
	return has_proc(root, folder) || folder_has(root, folder, NOTES);
}

/* A boot comes from the first folder that shows one. */
bool ksym_choose_folders(const struct ksym_root *root, struct ksym_root *chosen)
{
	*chosen = (struct ksym_root){ .is_host = root->is_host };
	for (size_t i = 0; i < root->folders.count; i++) {
		const bool is_wanted = chosen->folders.count ? has_rest_of_sysfs(root, i, chosen) :
							       shows_boot(root, i);

		if (is_wanted && !ksym_push(&chosen->folders, root->folders.items[i]))
			return false;
	}
	return true;
}

struct ksym_path *ksym_procfs_left_out(const struct ksym_root *root, size_t folder)
{
	for (size_t earlier = 0; earlier < folder && has_proc(root, folder); earlier++)
		if (shows_boot(root, earlier))
			return ksym_root_locate_in(root, folder, "/proc");
	return NULL;
}
