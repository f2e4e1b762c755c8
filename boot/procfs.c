/* The boot that /proc and /sys show, or a copy of them, or of kallsyms alone. */
#include <errno.h>
#include <sys/utsname.h>

#include "boot/listing.h"
#include "boot/private.h"
#include "symtab/cache.h"

#define KALLSYMS "/proc/kallsyms"
#define MODULES "/proc/modules"
#define KCORE "/proc/kcore"
#define NOTES "/sys/kernel/notes"

struct procfs_boot {
	struct ksym_boot boot;
	struct ksym_root root; /* borrows its folders from the store's */
	struct ksym_file *newest_kallsyms;
};

/* NULL if there is none, or if it is damaged. */
static struct ksym_kallsyms *read_kallsyms(struct ksym_boot *boot, struct ksym_file *file,
					   enum ksym_kallsyms_stage stage)
{
	struct ksym_error why;
	const int rc = file ? ksym_file_read_kallsyms(file, stage, &why) : KSYM_ENOENT;

	boot->out_of_memory |= rc == KSYM_ENOMEM;
	return rc ? NULL : file->kallsyms;
}

static void read_proc_modules(const struct ksym_root *root, struct ksym_module_list *list)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob text = { 0 };

	if (ksym_root_read(root, MODULES, &text, &list->failure) ||
	    ksym_module_list_parse(text.bytes, list, &list->failure))
		ksym_fail_in(&list->failure, MODULES);
	if (list->failure.status == KSYM_ENOENT)
		list->failure = (struct ksym_error){ 0 };
	list->page_size = ksym_module_page_size(list);
	ksym_each(entry, list)
		entry->is_in_memory = true;
}

static void list_modules(struct ksym_boot *boot, struct ksym_module_list *list)
{
	if (boot->procfs)
		read_proc_modules(boot->procfs, list);
	ksym_boot_add_listed_failure(boot, list);
	if (ksym_boot_is_running(boot) || (list->count && !list->failure.status))
		return;

	/* A saved kallsyms may come alone, or list more than a damaged /proc/modules does. */
	const struct ksym_kallsyms *kallsyms =
		read_kallsyms(boot, boot->kallsyms, KSYM_KALLSYMS_WHOLE);

	for (size_t i = 0; kallsyms && i < kallsyms->modules.count; i++) {
		struct ksym_module_entry entry = { 0 };

		ksym_module_name(ksym_bytes_of(kallsyms->modules.items[i].owner), entry.name);
		if (!ksym_push(list, entry))
			ksym_fail_memory(&list->failure);
	}
}

/* Whether sysfs shows the load that /proc/modules does. On s390 a GOT comes before the text. */
static bool is_same_load(const struct ksym_boot *boot, const struct ksym_module_entry *entry,
			 const struct ksym_placements *sections)
{
	const bool is_one_folder = boot->procfs->folders.count == 1;

	/* Without KASLR, another boot's /sys may well have the same addresses. */
	if (!is_one_folder && ksym_is_link_address(boot->kaslr.text))
		return false;
	ksym_each(section, sections)
		if (section->is_text && !section->freed && !ksym_section_is_init(section->name))
			return section->start - entry->base <
			       (is_one_folder || section->start % boot->modules.page_size ?
					entry->size :
					1);
	return sections->count;
}

static void read_sections(struct ksym_boot *boot, const char *module,
			  struct ksym_module_sysfs *sysfs)
{
	const struct ksym_module_entry *entry = ksym_boot_module(boot, module);

	if (!boot->procfs || !entry)
		return;
	ksym_module_sysfs_read(boot->procfs, entry, boot->modules.page_size, sysfs);
	boot->out_of_memory |= sysfs->out_of_memory;
	if (sysfs->sections.count && !is_same_load(boot, entry, &sysfs->sections))
		ksym_module_sysfs_release(sysfs);
}

static void identify(struct ksym_boot *boot, const char *module, struct ksym_identity *identity)
{
	struct ksym_module_sysfs sysfs = { 0 };

	if (!boot->procfs || !ksym_boot_module(boot, module))
		return;

	/* Only its addresses can show that a /sys/module from another folder is of this boot. */
	const bool needs_proof = boot->procfs->folders.count > 1;

	if (needs_proof)
		read_sections(boot, module, &sysfs);
	if (!needs_proof || sysfs.sections.count)
		identity->build_id = ksym_module_build_id(boot->procfs, module);
	ksym_module_sysfs_release(&sysfs);
}

/* The cache may keep only a table that is the whole of its build's. */
static bool find_core_key(const struct ksym_boot *boot, struct ksym_cache_key *key)
{
	*key = ksym_file_key(boot->kallsyms, KSYM_FROM_KALLSYMS, &boot->identity.build_id);
	return boot->identity.build_id.size && boot->kaslr.stext;
}

/* With that table at hand, collecting the core's symbols on the way to a module's is wasted. */
static void read_cached_core(struct ksym_boot *boot)
{
	struct ksym_kallsyms *kallsyms = read_kallsyms(boot, boot->kallsyms, KSYM_KALLSYMS_HEAD);
	struct ksym_cache_key key;

	if (kallsyms && !kallsyms->core.table && find_core_key(boot, &key))
		kallsyms->core.table = ksym_cache_read_table(boot->kallsyms->cache, &key);
}

/* /proc/modules has the same order, so it shows whether more should have followed the last one. */
static bool stops_in(struct ksym_boot *boot, const struct ksym_kallsyms_part *part)
{
	struct ksym_kallsyms *kallsyms = boot->kallsyms->kallsyms;
	const struct ksym_module_list *loaded = ksym_boot_modules(boot);

	return !ksym_boot_is_running(boot) && !kallsyms->jits.count &&
	       part == &kallsyms->modules.items[kallsyms->modules.count - 1] &&
	       !ksym_kallsyms_module(kallsyms,
				     ksym_bytes_of(loaded->items[loaded->count - 1].name));
}

static int read_symbols(struct ksym_boot *boot, const char *module, struct ksym_symbol_list *list,
			struct ksym_error *err)
{
	struct ksym_file *file = boot->kallsyms;
	struct ksym_cache_key key;

	if (!file || (module && !ksym_boot_module(boot, module)))
		return ksym_fail(err, KSYM_ENOENT, "does not list it");
	list->path = ksym_boot_is_running(boot) ? KALLSYMS : file->path;
	list->identity = module ? ksym_boot_identify(boot, module) : boot->identity;
	read_cached_core(boot);

	const bool is_built = !module && file->kallsyms && file->kallsyms->core.table;
	const enum ksym_kallsyms_stage stage = module ? KSYM_KALLSYMS_WHOLE : KSYM_KALLSYMS_CORE;

	if (ksym_file_read_kallsyms(file, is_built ? KSYM_KALLSYMS_HEAD : stage, err))
		return (int)err->status;

	struct ksym_kallsyms_part *part =
		module ? ksym_kallsyms_module(file->kallsyms, ksym_bytes_of(module)) :
			 &file->kallsyms->core;

	if (!part)
		return ksym_fail(err, KSYM_ENOENT, "does not list it");
	if (!ksym_kallsyms_table(file->kallsyms, part))
		return ksym_file_read_kallsyms(file, stage, err);
	if (!module && !is_built && find_core_key(boot, &key))
		ksym_cache_write(file->cache, &key, &part->table->image, 1);
	list->table = part->table;
	list->origin = part->origin;
	if (!module)
		ksym_kaslr_bias_by_anchor(&boot->kaslr, part->table, &list->origin);
	list->is_hidden = boot->kaslr.is_hidden;
	list->is_placed = !list->is_hidden;
	list->is_excerpt = file->kallsyms->is_excerpt || (module && stops_in(boot, part));
	return 0;
}

static struct ksym_file *running_kallsyms(struct ksym_boot *boot, struct ksym_cache *cache)
{
	KSYM_FREED struct ksym_path *path = ksym_path_new(KALLSYMS);
	struct ksym_file *file = ksym_file_new(path, cache);

	boot->out_of_memory |= !file;
	return file;
}

static void list_generated(struct ksym_boot *boot, bool anew, struct ksym_generated_list *list)
{
	struct procfs_boot *procfs = (struct procfs_boot *)boot;
	struct ksym_file *file = boot->kallsyms;

	if (anew && ksym_boot_is_running(boot)) {
		ksym_file_free(procfs->newest_kallsyms);
		file = procfs->newest_kallsyms = running_kallsyms(boot, NULL);
	}
	read_cached_core(boot);

	const struct ksym_kallsyms *kallsyms =
		boot->kaslr.is_hidden ? NULL : read_kallsyms(boot, file, KSYM_KALLSYMS_WHOLE);

	boot->out_of_memory |= kallsyms && !ksym_reserve(list, kallsyms->jits.count);
	if (!kallsyms || boot->out_of_memory)
		return;
	ksym_each(jit, &kallsyms->jits)
		list->items[list->count++] =
			(struct ksym_generated_code){ jit->name, jit->owner, jit->address, 0 };
	ksym_sort_by(list, start);

	/* The running kernel tells root the sizes that kallsyms leaves out. */
	if (list->count && ksym_boot_is_running(boot))
		ksym_bpf_add_sizes(list);
	else if (list->count)
		ksym_boot_add_listed_sizes(boot, list);
}

static int read_memory(struct ksym_boot *boot, uint64_t address, void *buffer, size_t *size,
		       struct ksym_error *err)
{
	/* It is opened anew each time, since its segments change as memory is plugged in. */
	KSYM_CLEANUP(ksym_dump_freep) struct ksym_dump *kcore = NULL;

	(void)boot;
	if (ksym_dump_open(KCORE, &kcore, err))
		return ksym_fail_in(err, KCORE);
	return ksym_read_dump(kcore, address, buffer, size, err);
}

static void refresh(struct ksym_boot *boot)
{
	struct ksym_file *old = boot->kallsyms;

	boot->kallsyms = old ? running_kallsyms(boot, old->cache) : NULL;
	ksym_file_free(old);
}

static void free_boot(struct ksym_boot *boot)
{
	struct procfs_boot *procfs = (struct procfs_boot *)boot;

	/* The running kernel's kallsyms changes, so the store does not keep it. */
	ksym_file_free(ksym_boot_is_running(boot) ? boot->kallsyms : NULL);
	ksym_file_free(procfs->newest_kallsyms);
	free(procfs->root.folders.items);
	free(procfs);
}

#define SHARED_OPS                                                                    \
	.modules = list_modules, .identify = identify, .sections = read_sections,     \
	.symbols = read_symbols, .generated = list_generated, .btf = ksym_procfs_btf, \
	.free = free_boot

static const struct ksym_boot_ops saved_ops = { SHARED_OPS };
static const struct ksym_boot_ops running_ops = { SHARED_OPS, .read_memory = read_memory,
						  .refresh = refresh };

/* The first page of kallsyms says where the kernel is. */
static void read_kaslr(struct ksym_boot *boot)
{
	const struct ksym_kallsyms *head = read_kallsyms(boot, boot->kallsyms, KSYM_KALLSYMS_HEAD);

	if (!head)
		return;
	boot->kaslr = (struct ksym_kaslr){ .text = head->boundaries[KSYM_AT_TEXT],
					   .stext = head->boundaries[KSYM_AT_STEXT],
					   .after_stext = head->second,
					   .source = KSYM_FROM_KALLSYMS,
					   .is_hidden = head->hidden };
	if (!boot->identity.arch.word_size)
		boot->identity.arch.word_size = head->word_size;
}

static struct ksym_build_id read_build_id(const struct ksym_root *root, size_t folder)
{
	KSYM_FREED struct ksym_path *path = ksym_root_locate_in(root, folder, NOTES);
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob notes = { 0 };

	if (path)
		ksym_path_read(path, &notes, KSYM_IGNORE);
	return ksym_build_id_from_notes(notes.bytes);
}

static struct ksym_identity read_identity(const struct ksym_root *root)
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
	return root->is_host || folder_has(root, folder, MODULES) ||
	       folder_has(root, folder, KALLSYMS) || folder_has(root, folder, "/proc/version") ||
	       folder_has(root, folder, "/proc/sys/kernel/osrelease");
}

/* A folder with no /proc may hold the rest of the first one's /sys, if it is of the same kernel. */
static bool has_rest_of_sysfs(const struct ksym_root *root, size_t folder,
			      const struct ksym_root *chosen)
{
	if (!folder_has(root, folder, "/sys/module") || has_proc(root, folder))
		return false;

	const struct ksym_build_id first = read_build_id(chosen, 0);
	const struct ksym_build_id own = read_build_id(root, folder);

	return ksym_build_id_same(&first, &own);
}

static bool shows_boot(const struct ksym_root *root, size_t folder)
{
	return has_proc(root, folder) || folder_has(root, folder, NOTES);
}

/* A boot comes from the first folder that shows one. */
static bool choose_folders(const struct ksym_root *root, struct ksym_root *chosen)
{
	*chosen = (struct ksym_root){ .is_host = root->is_host, root->out_of_memory };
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

int ksym_boot_from_procfs(struct ksym_store *store, struct ksym_boot **out, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_boot_freep) struct ksym_boot *boot = ksym_boot_from_kallsyms(NULL);
	struct procfs_boot *procfs = (struct procfs_boot *)boot;

	if (!boot || !choose_folders(store->root, &procfs->root))
		return ksym_fail_memory(err);
	if (!procfs->root.folders.count)
		return 0;
	boot->procfs = &procfs->root;
	errno = 0;

	KSYM_FREED struct ksym_path *path = ksym_root_locate(boot->procfs, KALLSYMS);

	if (!path && errno == ENOMEM)
		return ksym_fail_memory(err);
	boot->identity = read_identity(boot->procfs);
	boot->symbols_build_id = boot->identity.build_id;
	if (ksym_boot_is_running(boot)) {
		boot->ops = &running_ops;
		boot->memory_path = KCORE;
		boot->kallsyms = ksym_file_new(path, store->cache);
	} else {
		boot->kallsyms = path ? ksym_store_file(store, path) : NULL;
	}
	if (path && !boot->kallsyms)
		return ksym_fail_memory(err);
	read_kaslr(boot);
	ksym_boot_add_listed_kaslr(boot);
	*out = KSYM_TAKE(boot);
	return 0;
}

struct ksym_boot *ksym_boot_from_kallsyms(struct ksym_file *kallsyms)
{
	struct procfs_boot *procfs = calloc(1, sizeof(*procfs));

	if (!procfs)
		return NULL;
	procfs->boot = (struct ksym_boot){ &saved_ops, KSYM_FROM_KALLSYMS, .kallsyms = kallsyms };
	read_kaslr(&procfs->boot);
	return &procfs->boot;
}
