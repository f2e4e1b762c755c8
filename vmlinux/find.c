#include "vmlinux/find.h"

#include "base/text.h"

/* The release goes between the two halves. */
struct location {
	const char *before, *after;
};

static const struct location vmlinux_locations[] = {
	{ "/usr/lib/debug/boot/vmlinux-", "" }, /* Debian, Ubuntu */
	{ "/usr/lib/debug/lib/modules/", "/vmlinux" }, /* Fedora, RHEL */
	{ "/usr/lib/debug/usr/lib/modules/", "/vmlinux" },
	{ "/usr/lib/debug/boot/vmlinux-", ".debug" }, /* SUSE */
	{ "/usr/lib/debug/usr/lib/modules/", "/vmlinux.debug" },
	{ "/usr/lib/modules/", "/build/vmlinux" }, /* Arch, and a tree that was installed from */
	{ "/lib/modules/", "/build/vmlinux" },
	{ "/boot/vmlinux-", "" },
};

/* These are slow to unpack, so they come after kallsyms. */
static const struct location image_locations[] = {
	{ "/boot/vmlinux-", ".gz" }, /* SUSE */
	{ "/boot/vmlinux-", ".xz" },
	{ "/usr/lib/modules/", "/vmlinux.xz" },
	{ "/usr/lib/modules/", "/vmlinux.gz" },
	{ "/boot/vmlinuz-", "" },
	{ "/usr/lib/modules/", "/vmlinuz" }, /* Fedora, Arch */
	{ "/lib/modules/", "/vmlinuz" },
	{ "/boot/Image-", "" },
	{ "/boot/image-", "" },
	{ "/boot/zImage-", "" },
};

static const struct location map_locations[] = {
	{ "/usr/lib/debug/boot/System.map-", "" },
	{ "/boot/System.map-", "" },
	{ "/usr/lib/modules/", "/System.map" },
	{ "/lib/modules/", "/build/System.map" },
};

static const struct location symvers_locations[] = {
	{ "/lib/modules/", "/build/Module.symvers" },
	{ "/usr/lib/modules/", "/build/Module.symvers" },
	{ "/usr/src/linux-headers-", "/Module.symvers" },
	{ "/usr/src/kernels/", "/Module.symvers" },
	{ "/lib/modules/", "/symvers.xz" },
	{ "/lib/modules/", "/symvers.gz" },
	{ "/boot/symvers-", ".gz" },
};

static bool visit_locations(const struct ksym_root *root, const char *release,
			    const struct location *locations, size_t count, ksym_visit_fn *visit,
			    void *context)
{
	for (size_t i = 0; *release && i < count; i++)
		if (ksym_root_visit(root, visit, context, "%s%s%s", locations[i].before, release,
				    locations[i].after))
			return true;
	return false;
}

bool ksym_visit_vmlinux(const struct ksym_root *root, const char *release, ksym_visit_fn *visit,
			void *context)
{
	if (visit_locations(root, release, vmlinux_locations, KSYM_COUNT(vmlinux_locations), visit,
			    context))
		return true;

	/* A build tree as the root. */
	return !ksym_root_is_host(root) && ksym_root_visit(root, visit, context, "/vmlinux");
}

bool ksym_visit_boot_images(const struct ksym_root *root, const char *release, ksym_visit_fn *visit,
			    void *context)
{
	return visit_locations(root, release, image_locations, KSYM_COUNT(image_locations), visit,
			       context);
}

bool ksym_visit_system_maps(const struct ksym_root *root, const char *release, ksym_visit_fn *visit,
			    void *context)
{
	return visit_locations(root, release, map_locations, KSYM_COUNT(map_locations), visit,
			       context);
}

bool ksym_visit_symvers(const struct ksym_root *root, const char *release, ksym_visit_fn *visit,
			void *context)
{
	return visit_locations(root, release, symvers_locations, KSYM_COUNT(symvers_locations),
			       visit, context);
}

static void add_releases(const struct ksym_root *root, const char *folder, const char *prefix,
			 struct ksym_names *releases)
{
	static const char *const endings[] = { ".debug", ".gz", ".xz", ".old" };
	KSYM_NAMES entries = { 0 };

	ksym_root_list(root, folder, &entries);
	ksym_each(entry, &entries) {
		if (!ksym_starts_with(*entry, prefix))
			continue;

		struct ksym_bytes release = ksym_bytes_of(*entry + strlen(prefix));

		for (size_t i = 0; i < KSYM_COUNT(endings); i++)
			if (ksym_bytes_end_with(release, ksym_bytes_of(endings[i])))
				release.size -= strlen(endings[i]);
		if (release.size && release.data[0] >= '1' && release.data[0] <= '9')
			ksym_names_add(releases, ksym_text_copy(release));
	}
}

void ksym_list_releases(const struct ksym_root *root, struct ksym_names *releases)
{
	add_releases(root, "/lib/modules", "", releases);
	add_releases(root, "/usr/lib/modules", "", releases);
	add_releases(root, "/usr/lib/debug/lib/modules", "", releases);
	add_releases(root, "/usr/lib/debug/usr/lib/modules", "", releases);
	add_releases(root, "/usr/lib/debug/boot", "vmlinux-", releases);
	add_releases(root, "/boot", "vmlinux-", releases);
	add_releases(root, "/boot", "vmlinuz-", releases);
	add_releases(root, "/boot", "System.map-", releases);
	ksym_names_sort(releases);
}
