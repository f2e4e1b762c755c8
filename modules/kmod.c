#include <errno.h>
#include <libgen.h>
#include <libkmod.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/library.h"
#include "base/text.h"
#include "modules/find.h"
#include "modules/modinfo.h"

/* clang-format off */
#define LIBKMOD(X) \
	X(kmod_new) X(kmod_unref) X(kmod_set_log_priority) \
	X(kmod_module_new_from_name) X(kmod_module_new_from_lookup) X(kmod_module_get_module) \
	X(kmod_module_get_name) X(kmod_module_get_path) X(kmod_module_unref) \
	X(kmod_module_unref_list) X(kmod_module_new_from_path) X(kmod_module_get_info) \
	X(kmod_module_info_get_key) X(kmod_module_info_get_value) X(kmod_module_info_free_list) \
	X(kmod_list_next)
/* clang-format on */
KSYM_LIBRARY(libkmod, "libkmod.so.2", "module-indexes", LIBKMOD);

static struct kmod_ctx *new_context(const char *folder)
{
	static const char *const no_configuration[] = { NULL };
	struct kmod_ctx *context = libkmod.kmod_new(folder, no_configuration);

	if (context)
		libkmod.kmod_set_log_priority(context, 0);
	return context;
}

bool ksym_kmod_open(struct ksym_finder *finder)
{
	char *index = ksym_sprintf("/lib/modules/%s/modules.dep.bin", finder->release);

	/* libkmod trusts its indexes, and follows their paths out of a root. */
	if (finder->kmod_tried || !*finder->release || !finder->root->is_host)
		return finder->kmod;
	finder->kmod_tried = true;
	if (access(index, R_OK) || libkmod_load(KSYM_IGNORE))
		return false;
	finder->kmod = new_context(dirname(index));
	return finder->kmod;
}

void ksym_kmod_close(struct ksym_finder *finder)
{
	if (finder->kmod)
		libkmod.kmod_unref(finder->kmod);
}

/* Copies one property of a module, and drops the module. */
static char *take_property(struct ksym_finder *finder, struct kmod_module *module,
			   const char *value)
{
	char *copy = value ? strdup(value) : NULL;

	if (value && !copy)
		finder->out_of_memory = true;
	libkmod.kmod_module_unref(module);
	return copy;
}

static bool has_failed(struct ksym_finder *finder, int rc)
{
	finder->out_of_memory |= rc == -ENOMEM;
	return rc < 0;
}

char *ksym_kmod_path(struct ksym_finder *finder, const char *module)
{
	struct kmod_module *found;

	if (!ksym_kmod_open(finder) ||
	    has_failed(finder, libkmod.kmod_module_new_from_name(finder->kmod, module, &found)))
		return NULL;
	return take_property(finder, found, libkmod.kmod_module_get_path(found));
}

char *ksym_kmod_exporter(struct ksym_finder *finder, const char *symbol)
{
	const char *alias = ksym_sprintf("symbol:%s", symbol);
	struct kmod_list *list = NULL;

	if (!ksym_kmod_open(finder) ||
	    has_failed(finder, libkmod.kmod_module_new_from_lookup(finder->kmod, alias, &list)) ||
	    !list)
		return NULL;

	struct kmod_module *first = libkmod.kmod_module_get_module(list);

	libkmod.kmod_module_unref_list(list);
	return take_property(finder, first, libkmod.kmod_module_get_name(first));
}

/* libkmod breaks long rows of hex with a newline and tabs. */
static bool add_signature_field(struct ksym_modinfo *info, const char *key, const char *value)
{
	const char *kept_key = ksym_names_keep(&info->strings, ksym_bytes_of(key));
	char *kept = kept_key ? strdup(value) : NULL, *end = kept;

	if (!kept || !ksym_names_add(&info->strings, kept))
		return false;
	for (; *value; value++)
		if (*value != '\n' && *value != '\t')
			*end++ = *value;
	*end = '\0';
	return ksym_push(&info->signature, (struct ksym_modinfo_field){ kept_key, kept });
}

static size_t count_entries(struct ksym_bytes modinfo)
{
	size_t count = 0;

	for (size_t i = 0; i < modinfo.size; i++)
		count += modinfo.data[i] && (!i || !modinfo.data[i - 1]);
	return count;
}

/* It lists the entries of .modinfo first, and one of those could pose as the signer. */
static bool read_signature(struct kmod_module *module, size_t skipped, struct ksym_modinfo *info)
{
	struct kmod_list *list = NULL;
	bool is_whole = libkmod.kmod_module_get_info(module, &list) != -ENOMEM;
	size_t index = 0;

	for (struct kmod_list *at = list; at && is_whole; at = libkmod.kmod_list_next(list, at))
		if (index++ >= skipped)
			is_whole = add_signature_field(info, libkmod.kmod_module_info_get_key(at),
						       libkmod.kmod_module_info_get_value(at));
	libkmod.kmod_module_info_free_list(list);
	return is_whole;
}

/* libkmod aborts on a file that numbers its sections in the extended way. */
static bool suits_libkmod(const struct ksym_elf *module)
{
	GElf_Ehdr header;

	return gelf_getehdr(module->handle, &header) && header.e_shstrndx < header.e_shnum;
}

/* libkmod takes only a path, and may not know the module's compression, so it gets a plain copy. */
int ksym_kmod_signature(const struct ksym_elf *module, struct ksym_modinfo *info,
			struct ksym_error *err)
{
	KSYM_CLOSED int copy = memfd_create("module", MFD_CLOEXEC);
	struct kmod_module *opened;
	struct kmod_ctx *context;
	bool is_whole = true;

	if (copy < 0 || !suits_libkmod(module) || libkmod_load(KSYM_IGNORE) ||
	    !ksym_write_all(copy, module->storage.bytes) || !(context = new_context("/")))
		return 0;
	if (!libkmod.kmod_module_new_from_path(context, ksym_sprintf("/proc/self/fd/%d", copy),
					       &opened)) {
		is_whole = read_signature(
			opened, count_entries(ksym_elf_bytes_named(module, ".modinfo")), info);
		libkmod.kmod_module_unref(opened);
	}
	libkmod.kmod_unref(context);
	return is_whole ? 0 : ksym_fail_memory(err);
}
