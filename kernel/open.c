/* Opening a kernel: settling which boot and which build is meant, from cheap metadata alone. */
#include <stdio.h>

#include "kernel/private.h"
#include "vmlinux/find.h"

/* Larger options than this are no later version of the struct. */
#define OPTIONS_SIZE_LIMIT 4096

/* What the recording or the log says, and then the options. */
static int apply_options(const struct ksym_options *options, struct ksym_boot_record *record,
			 struct ksym_error *err)
{
	struct ksym_identity *identity = &record->identity;

	if (options->has_kaslr_offset && !record->kaslr.has_offset) {
		record->kaslr.has_offset = true;
		record->kaslr.offset = options->kaslr_offset;
	}
	if (!options->release || strcmp(options->release, identity->release) == 0)
		return 0;
	*identity->release = *identity->version = *identity->builder = '\0';
	ksym_identity_set_release(identity, ksym_bytes_of(options->release));
	if (*identity->release)
		return 0;
	return ksym_fail(err, KSYM_EKIND, "'%s' is not a kernel release, such as uname -r prints",
			 options->release);
}

/* With the kallsyms that came with it, unless the user names another. */
static int open_record(struct ksym_store *store, const struct ksym_boot_record *record,
		       struct ksym_boot **out, struct ksym_error *err)
{
	const bool has_kallsyms = record->kallsyms && !store->options.kallsyms;
	struct ksym_file *file = has_kallsyms ? ksym_store_named(store, record->kallsyms) : NULL;
	KSYM_CLEANUP(ksym_boot_freep)
	struct ksym_boot *saved = file ? ksym_boot_from_kallsyms(file) : NULL;
	KSYM_CLEANUP(ksym_boot_freep) struct ksym_boot *recorded = ksym_boot_from_record(record);

	if (!recorded || (has_kallsyms && !saved))
		return ksym_fail_memory(err);
	if (saved)
		saved->source = record->source;
	return ksym_boot_merge(KSYM_TAKE(recorded), KSYM_TAKE(saved), out, err);
}

static bool is_another_kernel(const struct ksym_boot *procfs, const struct ksym_options *options,
			      const struct ksym_file *vmlinux)
{
	const struct ksym_identity *identity = &procfs->identity;

	if (options->release && *identity->release &&
	    strcmp(options->release, identity->release) != 0)
		return true;
	return vmlinux && ksym_boot_is_running(procfs) &&
	       !ksym_build_id_same(&vmlinux->identity.build_id, &identity->build_id);
}

/* The user named the dump, so another input may add to its boot but never take its place. */
static int open_dump(struct ksym_store *store, struct ksym_boot **out, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_boot_freep) struct ksym_boot *dump = NULL;
	const char *release = store->options.release;

	if (ksym_boot_from_dump(store, &dump, err))
		return (int)err->status;
	if (release && strcmp(release, dump->identity.release) != 0)
		return ksym_fail(err, KSYM_EMISMATCH, "%s: is of Linux %s, not %s",
				 store->dump->path, dump->identity.release, release);
	if (!store->kallsyms) {
		*out = KSYM_TAKE(dump);
		return 0;
	}

	struct ksym_boot *given = ksym_boot_from_kallsyms(store->kallsyms);

	if (given ? ksym_boot_merge(given, KSYM_TAKE(dump), out, err) : ksym_fail_memory(err))
		return (int)err->status;
	if ((*out)->dump)
		return 0;
	return ksym_fail(err, KSYM_EMISMATCH, "%s: is from another boot than %s",
			 store->kallsyms->path, store->dump->path);
}

/* The boot that the dump, or else the root, and --kallsyms show; or NULL. */
static int open_system(struct ksym_store *store, const struct ksym_file *vmlinux,
		       struct ksym_boot **out, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_boot_freep) struct ksym_boot *procfs = NULL;

	if (store->dump)
		return open_dump(store, out, err);

	/* The running kernel has no part in it if the user names the files of another. */
	if (!(store->root->is_host && store->options.kallsyms) &&
	    ksym_boot_from_procfs(store, &procfs, err))
		return (int)err->status;
	if (procfs && is_another_kernel(procfs, &store->options, vmlinux))
		ksym_boot_free(KSYM_TAKE(procfs));
	if (!store->kallsyms) {
		*out = KSYM_TAKE(procfs);
		return 0;
	}

	struct ksym_boot *given = ksym_boot_from_kallsyms(store->kallsyms);

	return given ? ksym_boot_merge(given, KSYM_TAKE(procfs), out, err) : ksym_fail_memory(err);
}

/* To compare a boot's addresses with an offset takes the link addresses from its files. */
static void find_offset(struct ksym_store *store, const struct ksym_boot *stated,
			struct ksym_boot *system)
{
	const struct ksym_setup setup = { .store = store, .boot = system, .tolerant = true };
	KSYM_CLEANUP(ksym_kernel_freep) struct ksym_kernel *kernel = NULL;

	system->kaslr.base = stated->kaslr.base;
	if (!stated->kaslr.has_offset || system->kaslr.has_offset ||
	    ksym_kaslr_anchor(&stated->kaslr) || !ksym_kaslr_anchor(&system->kaslr) ||
	    ksym_is_other_build(&stated->identity, &system->identity))
		return;

	const int rc = ksym_kernel_open(&setup, &kernel, KSYM_IGNORE);

	if (!rc)
		system->kaslr.has_offset = ksym_kernel_offset(kernel, &system->kaslr.offset);
	if (rc ? rc == KSYM_ENOMEM : kernel->core->symbols.failure == KSYM_NO_MEMORY)
		system->out_of_memory = true;
}

static int open_boot(struct ksym_kernel *kernel, const struct ksym_boot_record *given,
		     const struct ksym_file *vmlinux, struct ksym_error *err)
{
	struct ksym_boot_record record = given ? *given : (struct ksym_boot_record){ 0 };
	KSYM_CLEANUP(ksym_boot_freep) struct ksym_boot *system = NULL;
	struct ksym_boot *stated;
	int rc = apply_options(&kernel->store->options, &record, err);

	if (rc || (rc = open_system(kernel->store, vmlinux, &system, err)) ||
	    (rc = open_record(kernel->store, &record, &stated, err)))
		return rc;
	if (system)
		find_offset(kernel->store, stated, system);
	return ksym_boot_merge(stated, KSYM_TAKE(system), &kernel->own_boot, err);
}

static int fail_choice(const char *problem, const char *subject, const struct ksym_names *releases,
		       struct ksym_error *err)
{
	char list[768] = "";

	ksym_each(release, releases)
		snprintf(list + strlen(list), sizeof(list) - strlen(list), "%s%s",
			 *list ? ", " : "", *release);
	return ksym_fail(err, KSYM_ENOENT, "%s%s; %s%s", problem, subject,
			 *list ? "choose with --release among " : "no kernel is installed", list);
}

/* With no /proc to tell, the release is that of the only kernel whose files are there. */
static int find_release(struct ksym_kernel *kernel, struct ksym_error *err)
{
	const struct ksym_store *store = kernel->store;
	const struct ksym_options *options = &store->options;
	const bool stands_alone = !options->kallsyms && !options->vmlinux && !store->trees.count &&
				  !ksym_boot_is_recorded(kernel->boot);
	KSYM_CLEANUP(ksym_names_release) struct ksym_names releases = { 0 };

	if (*kernel->identity.release &&
	    (kernel->boot->procfs || kernel->boot->dump || !stands_alone || !options->release))
		return 0;
	if (!*kernel->identity.release && (store->root->is_host || options->vmlinux))
		return 0;
	ksym_list_releases(store->root, &releases);
	if (options->release && ksym_names_have(&releases, options->release))
		return 0;
	if (options->release)
		return fail_choice("found no files of Linux ", options->release, &releases, err);
	if (releases.count == 1)
		ksym_identity_set_release(&kernel->identity, ksym_bytes_of(releases.items[0]));
	if (releases.count == 1 || !stands_alone || kernel->boot->kallsyms ||
	    ksym_root_has(store->root, "/vmlinux"))
		return 0;
	if (releases.count)
		return fail_choice("the root holds several kernels", "", &releases, err);
	if (ksym_root_has(store->root, "/proc/modules"))
		return 0;
	return ksym_fail(
		err, KSYM_EKIND,
		"%s: holds no kernel: expected proc/kallsyms, boot/, lib/modules/ or usr/lib/debug/ in it",
		store->root_paths.count ? store->root_paths.items[0] : "/");
}

static int find_identity(struct ksym_kernel *kernel, const struct ksym_file *vmlinux,
			 struct ksym_error *err)
{
	struct ksym_identity *identity = &kernel->identity;

	*identity = kernel->boot->identity;
	if (vmlinux && !kernel->store->options.kallsyms &&
	    !ksym_is_other_build(identity, &vmlinux->identity))
		ksym_identity_complete(identity, &vmlinux->identity, false);
	if (find_release(kernel, err))
		return (int)err->status;

	/* Modules are found by the release, which a vmlinux tells only along with its symbols. */
	if (!*identity->release) {
		const struct ksym_object_symbols *core = ksym_object_symbols(kernel->core);

		ksym_identity_complete(identity, &core->identity, !core->doubt);
	}
	if (!identity->arch.machine && ksym_arch_from_release(identity->release).machine)
		identity->arch = ksym_arch_from_release(identity->release);
	return 0;
}

/* If a file that the user named cannot be used, no other may quietly answer in its place. */
static int check_given(struct ksym_kernel *kernel, const struct ksym_file *file,
		       struct ksym_error *err)
{
	if (!file)
		return 0;
	if (ksym_object_symbols(kernel->core)->failure == KSYM_NO_MEMORY)
		return ksym_fail_memory(err);
	ksym_each(attempt, &kernel->core->needs[KSYM_NEED_SYMBOLS].attempts)
		if (attempt->outcome && attempt->path && strcmp(attempt->path, file->path) == 0)
			return ksym_fail(err, KSYM_EMISMATCH, "%s: %s", file->path,
					 attempt->detail);
	return 0;
}

/* If nothing else describes the kernel, a vmlinux's global symbols are enough: one is its banner.
 */
static bool identify_by_banner(struct ksym_kernel *kernel, const struct ksym_file *vmlinux)
{
	if (!vmlinux || !vmlinux->elf || kernel->boot->source || *kernel->boot->identity.release ||
	    kernel->store->system_map)
		return false;

	KSYM_CLEANUP(ksym_table_freep)
	struct ksym_table *table = ksym_elf_table_near(vmlinux->elf, &(struct ksym_focus){ 0 }, 0);

	if (!table || !*table->header->identity.release)
		return false;
	ksym_identity_complete(&kernel->identity, &table->header->identity, true);
	return true;
}

int ksym_kernel_open(const struct ksym_setup *setup, struct ksym_kernel **out,
		     struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_kernel_freep) struct ksym_kernel *kernel = calloc(1, sizeof(*kernel));

	if (!kernel)
		return ksym_fail_memory(err);
	if (!setup->store && ksym_store_open(&setup->options, &kernel->own_store, err))
		return (int)err->status;
	kernel->store = setup->store ?: kernel->own_store;

	KSYM_LOCK(kernel->store);
	const char *path = kernel->store->options.vmlinux;
	struct ksym_file *named = path ? ksym_store_named(kernel->store, path) : NULL;
	struct ksym_file *vmlinux = setup->vmlinux ?: named;
	int rc = vmlinux || path ? ksym_identify_given(vmlinux, false, err) : 0;
	const bool is_module =
		named && named->source == KSYM_FROM_KO && kernel->store->options.allow_module;

	if (is_module) {
		vmlinux = NULL;
		rc = 0;
	}
	if (rc || (!setup->boot && (rc = open_boot(kernel, setup->record, vmlinux, err))))
		return rc;
	kernel->boot = setup->boot ?: kernel->own_boot;
	kernel->names_from = setup->names_from;
	kernel->finder = (struct ksym_finder){ kernel->store->root, kernel->identity.release,
					       .trees = &kernel->store->trees };
	kernel->core = ksym_object_keep(ksym_object_new(kernel, KSYM_CORE, "vmlinux"));
	if (!kernel->core || kernel->boot->out_of_memory)
		return ksym_fail_memory(err);
	kernel->core->info.is_loaded = true;
	kernel->core->info.given_path = vmlinux ? vmlinux->location : NULL;
	for (const char *const *query = setup->options.only_queries; query && *query; query++)
		if (!ksym_names_add(&kernel->only_queries, strdup(*query)))
			return ksym_fail_memory(err);
	if (is_module && (rc = ksym_kernel_module_file(kernel, named, &kernel->named_module, err)))
		return rc;
	if (setup->may_need_no_symbols && identify_by_banner(kernel, vmlinux)) {
		*out = KSYM_TAKE(kernel);
		return 0;
	}
	rc = find_identity(kernel, vmlinux, err);
	if (!rc && !setup->tolerant)
		rc = check_given(kernel, vmlinux, err) ?:
			     check_given(kernel, kernel->store->system_map, err);
	if (!rc)
		*out = KSYM_TAKE(kernel);
	return rc;
}

struct ksym_kernel *ksym_kernel_hold(struct ksym_kernel *kernel)
{
	kernel->holds++;
	return kernel;
}

void ksym_close(struct ksym_kernel *kernel)
{
	if (!kernel || kernel->holds--)
		return;
	ksym_generated_release(kernel);
	ksym_each(object, &kernel->objects)
		ksym_object_free(*object);
	ksym_each(file, &kernel->source_files) {
		ksym_blob_release(&file->text);
		free(file->starts.items);
	}
	ksym_spans_release(&kernel->bases);
	ksym_spans_release(&kernel->sections);
	ksym_spans_release(&kernel->freed_sections);
	ksym_exporters_release(&kernel->exporters);
	ksym_builtins_release(&kernel->builtins);
	ksym_names_release(&kernel->only_queries);
	ksym_finder_release(&kernel->finder);
	ksym_boot_free(kernel->own_boot);
	ksym_store_free(kernel->own_store);
	free(kernel->source_files.items);
	free(kernel->objects.items);
	free(kernel->module_names.slots);
	free(kernel->modules.items);
	free(kernel);
}

int ksym_options_copy(const struct ksym_options *given, struct ksym_options *options,
		      struct ksym_error *err)
{
	*options = (struct ksym_options){ 0 };
	if (!given)
		return 0;
	if (given->size < offsetof(struct ksym_options, progress_context) ||
	    given->size > OPTIONS_SIZE_LIMIT)
		return ksym_fail(err, KSYM_EKIND,
				 "set the size of the options to sizeof(struct ksym_options)");
	for (size_t at = sizeof(*options); at < given->size; at++)
		if (((const uint8_t *)given)[at])
			return ksym_fail(err, KSYM_EUNSUPPORTED,
					 "an option is set that libksym " KSYM_VERSION
					 " does not have");
	memcpy(options, given, ksym_min(given->size, sizeof(*options)));
	return 0;
}

struct ksym_kernel *ksym_open(const struct ksym_options *options, char *message,
			      size_t message_size)
{
	struct ksym_setup setup = { 0 };
	struct ksym_kernel *kernel = NULL;
	struct ksym_error err;

	if ((ksym_options_copy(options, &setup.options, &err) ||
	     ksym_kernel_open(&setup, &kernel, &err)) &&
	    message)
		snprintf(message, message_size, "%s", err.message);
	return kernel;
}
