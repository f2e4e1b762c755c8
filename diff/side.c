#include "diff/side.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/text.h"
#include "kernel/types.h"
#include "modules/imports.h"
#include "modules/installed.h"

int ksym_open_module(const char *path, struct ksym_file **out,
		     char name[static KSYM_MODULE_NAME_SIZE], struct ksym_error *err)
{
	KSYM_FREED struct ksym_path *location = ksym_path_new(path);

	if (!location)
		return ksym_fail_memory(err);
	if (ksym_file_open(location, out, err))
		return ksym_fail_in(err, path);
	if ((*out)->source != KSYM_FROM_KO)
		return ksym_fail(err, KSYM_EKIND, "%s: is a kernel, not a module", path);
	ksym_module_own_name((*out)->elf, path, name);
	return 0;
}

/* A copy may have any name, such as driver.ko.old. */
static bool is_module(const char *name)
{
	KSYM_FREED struct ksym_path *path = ksym_path_new(name);
	KSYM_CLEANUP(ksym_elf_freep) struct ksym_elf *elf = NULL;
	struct ksym_blob content;

	return ksym_is_module_file(name) ||
	       (path && !ksym_path_map(path, &content, KSYM_IGNORE) &&
		!ksym_elf_open(content, &elf, KSYM_IGNORE) && elf->relocatable);
}

static bool is_archive(const char *name)
{
	return fnmatch("*.@(tar|tar.*|tgz|txz|tzst)", basename(name), FNM_EXTMATCH) == 0;
}

static bool has_file(const char *folder, const char *name)
{
	return access(ksym_sprintf("%s/%s", folder, name), F_OK) == 0;
}

static int open_kernel(struct ksym_side *side, const struct ksym_options *options,
		       struct ksym_error *err)
{
	const int rc =
		ksym_kernel_open(&(struct ksym_setup){ .options = *options }, &side->kernel, err);

	return rc && !strstr(err->message, side->given) ? ksym_fail_in(err, side->given) : rc;
}

static int open_root(struct ksym_side *side, const char *root, struct ksym_options options,
		     struct ksym_error *err)
{
	const char *const roots[] = { root, NULL };

	options.roots = roots;
	return open_kernel(side, &options, err);
}

static int open_image(struct ksym_side *side, const char *image, struct ksym_options options,
		      struct ksym_error *err)
{
	options.vmlinux = image;
	options.release = NULL;
	return open_kernel(side, &options, err);
}

/* Its BTF may build on that of its kernel. Its DWARF needs none. */
static int find_module_types(struct ksym_side *side, struct ksym_options options,
			     struct ksym_error *err)
{
	struct ksym_object *object;

	options.release = *side->module->identity.release ? side->module->identity.release : NULL;

	int rc = ksym_kernel_open(&(struct ksym_setup){ .options = options }, &side->module_kernel,
				  err);

	if (rc == KSYM_ENOENT) {
		options.release = NULL;
		rc = ksym_kernel_open(&(struct ksym_setup){ .options = options },
				      &side->module_kernel, err);
	}
	if (!rc) {
		KSYM_LOCK(ksym_kernel_store(side->module_kernel));
		struct ksym_file *file =
			ksym_store_named(ksym_kernel_store(side->module_kernel), side->given);

		rc = ksym_kernel_module_file(side->module_kernel, file, &object, err);
	}
	if (rc)
		return rc == KSYM_ENOMEM ? rc : 0;

	const struct ksym_object_types *types = ksym_object_types(object);

	side->module_types = types->types;
	return types->attempts.out_of_memory ? ksym_fail_memory(err) : 0;
}

/* A build tree, a root, or a root's lib/modules/RELEASE. */
static int open_folder(struct ksym_side *side, struct ksym_options options, struct ksym_error *err)
{
	KSYM_FREED char *real = realpath(side->given, NULL);

	if (!real)
		return ksym_fail_errno(err, side->given);
	side->is_build_tree = has_file(real, "vmlinux") && has_file(real, "modules.order") &&
			      has_file(real, "Makefile");
	if (side->is_build_tree)
		return open_image(side, ksym_sprintf("%s/vmlinux", side->given), options, err);

	struct ksym_bytes root = ksym_bytes_of(real);
	const struct ksym_bytes release = ksym_cut_at_last(&root, '/');

	if (!ksym_cut(&root, "/usr/lib/modules") && !ksym_cut(&root, "/lib/modules"))
		return open_root(side, side->given, options, err);
	options.release = (const char *)release.data;
	real[root.size] = '\0';
	return open_root(side, root.size ? real : NULL, options, err);
}

int ksym_side_open(struct ksym_side *side, const char *given, const struct ksym_options *shared,
		   struct ksym_error *err)
{
	struct ksym_options options = *shared;
	struct stat status;

	*side = (struct ksym_side){ .given = given };
	if (options.vmcore)
		return ksym_fail(err, KSYM_EKIND,
				 "%s: give a dump as OLD or NEW, not with --vmcore",
				 options.vmcore);
	if (ksym_is_dump(given)) {
		options.vmcore = given;
		options.release = NULL;
		return open_kernel(side, &options, err);
	}
	if (stat(given, &status)) {
		if (errno != ENOENT || strchr(given, '/') || ksym_is_module_file(given))
			return ksym_fail_errno(err, given);
		if (!ksym_is_digit((uint8_t)*given))
			return ksym_fail(
				err, KSYM_ENOENT,
				"%s: is neither a file nor a release, such as uname -r prints",
				given);
		options.release = given;
		return open_kernel(side, &options, err);
	}
	if (S_ISDIR(status.st_mode))
		return open_folder(side, options, err);
	if (is_archive(given))
		return open_root(side, given, options, err);
	if (is_module(given)) {
		side->kind = KSYM_SIDE_MODULE;
		return ksym_open_module(given, &side->module, side->module_name, err) ?:
			       find_module_types(side, options, err);
	}
	side->kind = strcasestr(basename(given), "symvers") ? KSYM_SIDE_SYMVERS : KSYM_SIDE_IMAGE;
	return side->kind == KSYM_SIDE_IMAGE ? open_image(side, given, options, err) : 0;
}

void ksym_side_release(struct ksym_side *side)
{
	ksym_close(side->kernel);
	ksym_close(side->module_kernel);
	ksym_file_free(side->module);
	ksym_names_release(&side->notes);
}

bool ksym_side_has_all_modules(const struct ksym_side *side)
{
	return side->is_build_tree ||
	       (side->kernel && ksym_modules_whole(ksym_kernel_root(side->kernel),
						   ksym_kernel_release(side->kernel)));
}
