#include "kernel/snapshot.h"

#include "base/text.h"
#include "boot/hiding.h"
#include "boot/listing.h"
#include "kernel/config.h"
#include "kernel/log.h"
#include "kernel/private.h"
#include "root/archive.h"
#include "vmlinux/find.h"

/* After the first failure, which `err` holds, every step does nothing. */
struct saver {
	struct ksym_kernel *kernel;
	const char *release;
	struct ksym_snapshot *snapshot;
	struct ksym_tar *tar;
	const char *name;
	struct ksym_error *err;
	int rc;
};

static void save(struct saver *saver, const char *member, struct ksym_bytes content)
{
	if (saver->rc || !content.size)
		return;
	if (ksym_tar_add(saver->tar, member + (*member == '/'), content, saver->err))
		saver->rc = ksym_fail_in(saver->err, saver->name);
	saver->snapshot->files++;
	saver->snapshot->bytes += content.size;
	if (saver->snapshot->progress)
		saver->snapshot->progress(saver->snapshot);
}

/* A file that is known to matter. */
static void save_file(struct saver *saver, const char *member, const struct ksym_path *path)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob file = { 0 };

	if (saver->rc)
		return;

	const int rc = ksym_path_map(path, &file, saver->err);

	save(saver, member, file.bytes);
	if (rc || ksym_path_check(path, saver->err))
		saver->rc = ksym_fail_in(saver->err, path->shown);
}

/* A file of the boot that may well be missing. */
static void save_procfs(struct saver *saver, const char *path)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob file = { 0 };
	struct ksym_error why;
	const int rc = ksym_root_read(saver->kernel->boot->procfs, path, &file, &why);

	if (rc == KSYM_ENOMEM && !saver->rc)
		saver->rc = ksym_fail_memory(saver->err);
	saver->snapshot->forbidden += rc == KSYM_EACCES;
	save(saver, path, file.bytes);
}

static void save_sysfs(struct saver *saver, const struct ksym_object *module, const char *part)
{
	const struct ksym_root *procfs = saver->kernel->boot->procfs;
	const char *folder = ksym_sprintf("/sys/module/%s/%s", module->info.name, part);
	KSYM_CLEANUP(ksym_names_release) struct ksym_names entries = { 0 };

	if (!saver->rc && procfs && !ksym_root_list(procfs, folder, &entries))
		saver->rc = ksym_fail_memory(saver->err);
	ksym_each(entry, &entries)
		save_procfs(saver, ksym_sprintf("%s/%s", folder, *entry));
}

/* Wherever it was found. What this ksym cannot read, another may, so that is copied as it is. */
static void save_btf(struct saver *saver, struct ksym_object *object)
{
	const struct ksym_object_types *btf = ksym_object_btf(object);
	const char *member =
		ksym_sprintf("%s/%s", btf->doubt ? KSYM_UNVERIFIED_BTF_FOLDER : KSYM_BTF_FOLDER,
			     object->info.name);
	struct ksym_btf_sections sections = { 0 };

	if (btf->attempts.out_of_memory ||
	    (btf->types && !ksym_btf_sections(btf->types, &sections)))
		saver->rc = saver->rc ?: ksym_fail_memory(saver->err);
	if (!btf->types && saver->kernel->boot->procfs)
		save_procfs(saver, member);
	save(saver, member, sections.btf);
	save(saver, ksym_sprintf("%s" KSYM_DISTILLED_SUFFIX, member), sections.distilled);
}

static void save_listed(void *context, const char *path, struct ksym_bytes content)
{
	save(context, path, content);
}

/* Of all a dump's memory, only what /proc and /sys would have shown. */
static void save_dump(struct saver *saver)
{
	KSYM_LOCK(saver->kernel->store);
	const struct ksym_object_symbols *core = ksym_object_symbols(saver->kernel->core);
	struct ksym_boot *boot = saver->kernel->boot;

	if (!ksym_boot_list_files(boot, core->doubt ? NULL : core->table, save_listed, saver))
		saver->rc = saver->rc ?: ksym_fail_memory(saver->err);
	ksym_fail_as(&saver->snapshot->shortfall, &boot->generated_failure);
	ksym_fail_as(&saver->snapshot->shortfall, &boot->sections_failure);
	ksym_fail_as(&saver->snapshot->shortfall, &boot->modules.failure);
}

static void save_boot(struct saver *saver)
{
	static const char *const paths[] = {
		"/proc/modules",
		"/proc/version",
		"/proc/cmdline",
		"/proc/sys/kernel/kptr_restrict",
		"/proc/sys/kernel/modules_disabled",
		"/proc/sys/kernel/perf_event_paranoid",
		"/proc/sys/kernel/tainted",
		"/sys/kernel/notes",
		"/sys/kernel/security/lockdown",
		"/sys/module/module/parameters/sig_enforce",
	};
	const struct ksym_boot *boot = saver->kernel->boot;
	const struct ksym_arch arch = ksym_kernel_arch(saver->kernel);
	struct ksym_object *module;

	if (boot->kallsyms)
		save_file(saver, "proc/kallsyms", boot->kallsyms->location);
	if (boot->dump && !boot->procfs)
		save_dump(saver);
	if (*saver->release)
		save(saver, "proc/sys/kernel/osrelease",
		     ksym_bytes_of(ksym_sprintf("%s\n", saver->release)));
	if (arch.machine)
		save(saver, "proc/sys/kernel/arch",
		     ksym_bytes_of(ksym_sprintf("%s\n", ksym_arch_name(arch))));
	for (size_t i = 0; boot->procfs && i < KSYM_COUNT(paths); i++)
		save_procfs(saver, paths[i]);
	save_btf(saver, saver->kernel->core);
	for (size_t i = 1; (module = ksym_object_at(saver->kernel, i)); i++) {
		saver->snapshot->modules++;
		save_sysfs(saver, module, "sections");
		save_sysfs(saver, module, "notes");
		save_btf(saver, module);
	}
}

static void save_list(struct saver *saver, const char *list)
{
	KSYM_FREED struct ksym_path *path =
		ksym_locate_module_list(saver->kernel->store->root, saver->release, list);

	if (path)
		save_file(saver, ksym_sprintf("lib/modules/%s/%s", saver->release, list), path);
}

static bool save_symvers(void *context, const struct ksym_path *path)
{
	struct saver *saver = context;
	const char *name = ksym_ends_with(path->shown, ".gz") ? "symvers.gz" :
			   ksym_ends_with(path->shown, ".xz") ? "symvers.xz" :
								"build/Module.symvers";

	save_file(saver, ksym_sprintf("lib/modules/%s/%s", saver->release, name), path);
	return true;
}

/* What explains a miss, and names what is built in. */
static void save_system(struct saver *saver)
{
	static const char *const lists[] = { "modules.builtin", "modules.builtin.ranges",
					     "modules.dep", "modules.symbols" };
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob config = ksym_config_read(saver->kernel);
	KSYM_CLEANUP(ksym_blob_release)
	struct ksym_blob system = ksym_os_release_read(saver->kernel);

	/* This machine need not be the one that was dumped. */
	if (!saver->kernel->boot->dump || !saver->kernel->store->root->is_host)
		save(saver, "etc/os-release", system.bytes);
	if (!*saver->release)
		return;
	save(saver, ksym_sprintf("boot/config-%s", saver->release), config.bytes);
	for (size_t i = 0; i < KSYM_COUNT(lists); i++)
		save_list(saver, lists[i]);
	ksym_visit_files(saver->kernel->store->root, saver->release, ksym_symvers_files,
			 save_symvers, saver);
}

/* A module keeps its place in the tree of its release, and goes in extra/ if it had none. */
static void save_module(struct saver *saver, const char *module, const struct ksym_path *path,
			bool is_debug)
{
	const char *tree = ksym_sprintf("/modules/%s/", saver->release);
	const char *place = strstr(path->shown, tree),
		   *top = is_debug ? "usr/lib/debug/lib" : "lib";

	if (place && ksym_is_module_file(place) && !strstr(place, "/.") &&
	    !strstr(place, "/build/"))
		save_file(saver, ksym_sprintf("%s%s", top, place), path);
	else
		save_file(saver, ksym_sprintf("%s%sextra/%s.ko", top, tree, module), path);
}

static bool is_in_debug_tree(const char *path)
{
	return strstr(path, "/usr/lib/debug/") != NULL;
}

static void save_object_file(struct saver *saver, const struct ksym_object *object,
			     const struct ksym_file *file, bool is_debug)
{
	const bool is_packed =
		file->was_packed || (file->image && !strstr(file->path, "/vmlinux-"));
	const char *plain = is_packed ? "boot/vmlinuz" : "boot/vmlinux";
	const char *stem = is_debug ? "usr/lib/debug/boot/vmlinux" : plain;

	if (ksym_object_kind(object) == KSYM_MODULE)
		save_module(saver, ksym_object_name(object), file->location, is_debug);
	else
		save_file(saver, ksym_sprintf("%s-%s", stem, saver->release), file->location);
}

/* At most two files serve an object: one with its code, and one with its DWARF or symbols. */
static void save_object(struct saver *saver, struct ksym_object *object)
{
	const struct ksym_object_symbols *symbols = ksym_object_symbols(object);
	const struct ksym_file *dwarf = ksym_object_file(object, KSYM_NEED_DWARF);
	const struct ksym_file *code = ksym_object_file(object, KSYM_NEED_CODE);
	const bool has_elf =
		symbols->source == KSYM_FROM_VMLINUX || symbols->source == KSYM_FROM_KO;
	const struct ksym_file *debug = !dwarf && has_elf ? symbols->file : dwarf;

	for (enum ksym_need need = 0; need <= KSYM_NEED_CODE && !saver->rc; need++)
		if (ksym_object_attempts(object, need)->out_of_memory)
			saver->rc = ksym_fail_memory(saver->err);
	saver->snapshot->has_dwarf |= dwarf != NULL;
	if (code)
		save_object_file(saver, object, code,
				 code == debug && is_in_debug_tree(code->path));
	if (debug && debug != code)
		save_object_file(saver, object, debug, true);
	if (symbols->source == KSYM_FROM_SYSTEM_MAP)
		save_file(saver, ksym_sprintf("boot/System.map-%s", saver->release),
			  symbols->file->location);
}

static void save_unloaded_modules(struct saver *saver)
{
	struct ksym_finder *finder = ksym_kernel_finder(saver->kernel);
	KSYM_CLEANUP(ksym_names_release) struct ksym_names names = { 0 };

	/* Its presence tells that the tree is whole. */
	save_list(saver, "modules.order");
	ksym_finder_list(finder, &names);
	ksym_each(name, &names) {
		const bool is_loaded = ksym_boot_module(saver->kernel->boot, *name);
		KSYM_FREED struct ksym_path *path =
			is_loaded ? NULL : ksym_installed_file(finder, *name);

		if (path)
			save_module(saver, *name, path, is_in_debug_tree(path->shown));
	}
}

static void save_installed(struct saver *saver)
{
	struct ksym_object *object;

	/* Files are found by their release. */
	if (saver->snapshot->chosen == KSYM_SAVE_NONE || !*saver->release)
		return;
	for (size_t i = 0; !saver->rc && (object = ksym_object_at(saver->kernel, i)); i++)
		save_object(saver, object);
	if (saver->snapshot->chosen == KSYM_SAVE_ALL)
		save_unloaded_modules(saver);
	if (!saver->rc && ksym_finder_lacked_memory(ksym_kernel_finder(saver->kernel)))
		saver->rc = ksym_fail_memory(saver->err);
}

int ksym_snapshot_possible(struct ksym_kernel *kernel, struct ksym_error *err)
{
	const struct ksym_boot *boot = ksym_kernel_boot(kernel);
	struct ksym_file *kallsyms = boot->kallsyms;
	const struct ksym_object *module = ksym_object_at(kernel, 1);

	if (ksym_kernel_hides_addresses(kernel) ||
	    (module && !ksym_object_info(module)->entry.base && !kallsyms))
		return ksym_fail(
			err, KSYM_EACCES,
			"kernel addresses are hidden, so a snapshot would be of no use; %s",
			ksym_boot_hiding(boot)->summary);
	if (kallsyms && ksym_file_read_kallsyms(kallsyms, KSYM_KALLSYMS_HEAD, err))
		return ksym_fail_in(err, kallsyms->path);
	if (!kallsyms && !module && !ksym_store_has_log(kernel->store))
		return ksym_fail(
			err, KSYM_ENOENT,
			"there are no addresses to save: a snapshot needs the kallsyms or the modules of a boot");
	if (kallsyms && kallsyms->is_given && !kallsyms->location->stamp &&
	    !ksym_starts_with(kallsyms->path, "/proc/"))
		return ksym_fail(err, KSYM_EKIND,
				 "%s: cannot be read twice: save it to a file first",
				 kallsyms->path);
	return 0;
}

/* The manifest comes first, and tells what is known of the log. */
static void save_manifest_and_log(struct saver *saver)
{
	KSYM_CLEANUP(ksym_kernel_log_release) struct ksym_kernel_log log = { 0 };
	struct ksym_error *why = &saver->snapshot->shortfall;

	if (ksym_store_has_log(saver->kernel->store) &&
	    ksym_kernel_log(saver->kernel, &log, why) == KSYM_ENOMEM)
		saver->rc = ksym_fail_memory(saver->err);

	const char *of_log =
		ksym_sprintf(KSYM_SNAPSHOT_LOG_GAP "=%s\n" KSYM_SNAPSHOT_LOG_WHOLE
						   "=%zu\n" KSYM_SNAPSHOT_UNLOADED "=%s\n",
			     log.dumped.gap, log.dumped.whole_from, log.last_unloaded);

	saver->snapshot->has_log = log.dumped.text.bytes.size;
	save(saver, KSYM_SNAPSHOT_MANIFEST,
	     ksym_bytes_of(ksym_sprintf("format=%d\nwriter=ksym %s\n%s", KSYM_SNAPSHOT_FORMAT,
					KSYM_VERSION, saver->snapshot->has_log ? of_log : "")));
	save(saver, KSYM_SNAPSHOT_LOG, log.dumped.text.bytes);
}

int ksym_snapshot_write(struct ksym_kernel *kernel, int fd, const char *name,
			struct ksym_snapshot *snapshot, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_tar_freep) struct ksym_tar *tar = NULL;

	if (ksym_tar_create(fd, name, &tar, err))
		return ksym_fail_in(err, name);

	struct saver saver = { kernel, kernel->identity.release, snapshot, tar, name, .err = err };

	save_manifest_and_log(&saver);
	save_boot(&saver);
	if (!saver.rc && ksym_kernel_refresh(kernel))
		return ksym_fail(
			err, KSYM_EMISMATCH,
			"a module was loaded or unloaded while the boot was being saved: try again");
	save_system(&saver);
	save_installed(&saver);
	if (!saver.rc && ksym_tar_finish(tar, err))
		return ksym_fail_in(err, name);
	return saver.rc;
}
