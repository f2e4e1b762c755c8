#include "files/search.h"

#include "base/text.h"
#include "vmlinux/find.h"

/* A named file is cached by its path, because its build-id is not known beforehand. */
static const struct ksym_build_id no_build_id;

static int check_kind(const struct ksym_file *file, bool is_module, struct ksym_error *err)
{
	if ((file->source == KSYM_FROM_KO) == is_module)
		return 0;
	return ksym_fail(err, KSYM_EKIND,
			 is_module ? "is a kernel, not a module" :
				     "is a module or an object file, not a kernel");
}

int ksym_identify_given(struct ksym_file *file, bool is_module, struct ksym_error *err)
{
	if (!file)
		return ksym_fail_memory(err);
	if (ksym_file_identify(file, &no_build_id, err) || check_kind(file, is_module, err))
		return ksym_fail_in(err, file->path);
	return 0;
}

/* A module that was built for another release may be loaded all the same. */
static struct ksym_identity wanted_of(const struct ksym_search *search,
				      const struct ksym_file *file)
{
	struct ksym_identity want = search->want;

	if (search->module && strcmp(want.release, file->identity.release) != 0 &&
	    (ksym_build_id_same(&want.build_id, &file->identity.build_id) ||
	     ksym_finder_is_weak_update(search->finder, search->module, file->location)))
		*want.release = '\0';
	return want;
}

static bool is_other_build(const struct ksym_search *search, const struct ksym_file *file,
			   struct ksym_error *why)
{
	const struct ksym_identity want = wanted_of(search, file);

	return ksym_match_refuses(ksym_match(&want, &file->identity, NULL, why));
}

static enum ksym_reason offer_table(struct ksym_search *search, const struct ksym_file *file,
				    struct ksym_table *table, struct ksym_error *why)
{
	const struct ksym_identity want = wanted_of(search, file);

	if (!search->try_file(search, file, table, &want, why))
		return KSYM_RESOLVED;
	return why->status == KSYM_EMISMATCH ? KSYM_MISMATCH : KSYM_BAD_FILE;
}

static enum ksym_reason try_for_symbols(struct ksym_search *search, struct ksym_file *file,
					struct ksym_error *why)
{
	const bool is_given = search->given_path == file->location;
	const struct ksym_build_id *expected = is_given ? &no_build_id : &search->want.build_id;
	KSYM_CLEANUP(ksym_table_freep) struct ksym_table *table = NULL;

	if (ksym_file_identify(file, expected, why) || check_kind(file, search->module, why)) {
		const bool is_absent = why->status == KSYM_ENOENT && !file->location->stamp;

		return is_absent && is_given && search->module ? KSYM_NO_MODULE_FILE :
								 KSYM_BAD_FILE;
	}
	if (is_other_build(search, file, why))
		return KSYM_MISMATCH;
	if (ksym_file_table(file, expected, search->places, search->place_count, &table, why))
		return why->status == KSYM_ENOENT ? KSYM_STRIPPED : KSYM_BAD_FILE;
	return offer_table(search, file, table, why);
}

static const struct ksym_attempt *find_refusal(const struct ksym_search *search,
					       const struct ksym_file *file)
{
	ksym_each(attempt, search->symbol_attempts)
		if ((attempt->outcome == KSYM_MISMATCH || attempt->outcome == KSYM_AMBIGUOUS) &&
		    attempt->path &&
		    (strcmp(attempt->path, file->path) == 0 ||
		     ksym_build_id_same(&attempt->build_id, &file->identity.build_id)))
			return attempt;
	return NULL;
}

/* Without a build-id, nothing shows that a file which has changed is still of the same build. */
static bool is_later_version(const struct ksym_search *search, const struct ksym_file *file)
{
	const struct ksym_path *first = search->symbols_path;

	return first && !search->want.build_id.size && strcmp(first->shown, file->path) == 0 &&
	       !ksym_path_same(first, file->location);
}

static enum ksym_reason try_for_contents(struct ksym_search *search, struct ksym_file *file,
					 struct ksym_error *why)
{
	const bool wants_dwarf = search->need == KSYM_NEED_DWARF;

	if (search->need == KSYM_NEED_EXPORTS && !search->module &&
	    ksym_file_recall_exports(file, &search->want))
		return KSYM_RESOLVED;
	if (search->try_btf && ksym_file_identify(file, &search->want.build_id, why))
		return KSYM_BAD_FILE;
	if ((!file->source && ksym_file_read(file, why)) || check_kind(file, search->module, why))
		return KSYM_BAD_FILE;
	if (wants_dwarf && !file->identity.has_dwarf) {
		ksym_error_set(why, KSYM_ENOENT, "has no debug information");
		return KSYM_NO_DWARF;
	}
	if (is_other_build(search, file, why))
		return KSYM_MISMATCH;

	const struct ksym_attempt *refusal = find_refusal(search, file);

	if (refusal) {
		ksym_error_set(why, KSYM_EMISMATCH, "%s", refusal->detail);
		return refusal->outcome;
	}
	if (is_later_version(search, file)) {
		ksym_error_set(why, KSYM_EIO, "has changed since ksym read its symbols");
		return KSYM_BAD_FILE;
	}
	if (!search->try_btf && ksym_file_read(file, why))
		return KSYM_BAD_FILE;
	if (wants_dwarf ? !file->elf : file->elf && !file->elf->has_code && !search->try_btf) {
		ksym_error_set(why, KSYM_ENOENT, "holds no code");
		return KSYM_STRIPPED;
	}

	/* Unless a build-id ties it to the symbols in use, its own must agree with them. */
	const bool is_tied = !search->try_file || file->location == search->symbols_path ||
			     ksym_has_sure_build_id(&search->want, &file->identity);
	const enum ksym_reason outcome =
		is_tied ? KSYM_RESOLVED : try_for_symbols(search, file, why);

	if (outcome && outcome != KSYM_STRIPPED)
		return outcome;
	if (search->try_btf)
		return search->try_btf(search->object, &search->want, file, NULL, why);
	if (search->need == KSYM_NEED_EXPORTS)
		return ksym_file_read_exports(file, &search->want, why) ? KSYM_BAD_FILE :
									  KSYM_RESOLVED;
	file->stays_open = true;
	return KSYM_RESOLVED;
}

/* True ends the search. So does a lack of memory, since a later file might answer otherwise. */
static bool conclude(struct ksym_search *search, struct ksym_file *file, enum ksym_reason outcome,
		     const struct ksym_error *why)
{
	const struct ksym_attempt attempt = { ksym_search_source(search), outcome, .file = file };

	if (!ksym_attempts_add(search->attempts, attempt, why) && !search->found)
		search->found = file;
	return !outcome || search->attempts->out_of_memory;
}

static bool lack_memory(struct ksym_search *search)
{
	return conclude(search, NULL, KSYM_NO_MEMORY, NULL);
}

/* A ksym_visit_fn whose context is a search. */
static bool try_path(void *context, const struct ksym_path *path)
{
	struct ksym_search *search = context;
	struct ksym_file *file = ksym_store_file(search->store, path);
	struct ksym_error why;

	if (path->stamp && ksym_first(stamp, &search->stamps, *stamp == path->stamp))
		return false;
	if (!file || !ksym_push(&search->stamps, path->stamp))
		return lack_memory(search);

	const enum ksym_reason outcome = search->need == KSYM_NEED_SYMBOLS ?
						 try_for_symbols(search, file, &why) :
						 try_for_contents(search, file, &why);

	/* Keeping every unpacked module would take more memory than all the tables. */
	if (outcome || search->module)
		ksym_file_close(file);
	return conclude(search, file, outcome, &why);
}

static int read_symbol_list(struct ksym_file *file, struct ksym_error *err)
{
	int rc = ksym_file_read_kallsyms(file, KSYM_KALLSYMS_HEAD, err);

	if (!rc && file->kallsyms->hidden)
		return ksym_fail(err, KSYM_ENOENT, "shows every address as zero");
	if (rc || (rc = ksym_file_read_kallsyms(file, KSYM_KALLSYMS_WHOLE, err)))
		return rc;
	file->kallsyms->at_link_time = file->source == KSYM_FROM_SYSTEM_MAP;
	file->identity.arch.word_size = file->kallsyms->word_size;
	return ksym_kallsyms_table(file->kallsyms, &file->kallsyms->core) ?
		       0 :
		       ksym_file_read_kallsyms(file, KSYM_KALLSYMS_WHOLE, err);
}

static bool try_symbol_list(struct ksym_search *search, struct ksym_file *file,
			    enum ksym_source source)
{
	struct ksym_error why;
	enum ksym_reason outcome;

	if (!file)
		return lack_memory(search);
	file->source = source;

	/* Debian's placeholder, or a map that only root may read, is as good as none. */
	if (read_symbol_list(file, &why))
		outcome = why.status == KSYM_EDAMAGED ? KSYM_BAD_FILE : KSYM_NO_FILE;
	else
		outcome = offer_table(search, file, file->kallsyms->core.table, &why);
	return conclude(search, file, outcome, &why);
}

static bool try_system_map(void *context, const struct ksym_path *path)
{
	struct ksym_search *search = context;

	return try_symbol_list(search, ksym_store_file(search->store, path), KSYM_FROM_SYSTEM_MAP);
}

/* perf's copy is from whichever boot it first saw, so only the core's distances mean anything. */
static bool try_perf_kallsyms(void *context, const struct ksym_path *path)
{
	struct ksym_search *search = context;
	struct ksym_file *file = ksym_store_file(search->store, path);

	if (file)
		file->identity.build_id = search->want.build_id;
	return try_symbol_list(search, file, KSYM_FROM_KALLSYMS);
}

/* Offers a file of this machine, whatever the root is. */
static bool visit_local(struct ksym_search *search, const char *name, ksym_visit_fn *visit)
{
	struct stat status;

	if (stat(name, &status) || !S_ISREG(status.st_mode))
		return false;

	KSYM_FREED struct ksym_path *path = ksym_path_new(name);

	return path ? visit(search, path) : lack_memory(search);
}

/* `entry` is "/elf", "/debug" or "/kallsyms"; before perf 4.8 there was one file and no folder. */
static bool visit_perf_cache(struct ksym_search *search, const char *entry, ksym_visit_fn *visit)
{
	const char *folder = secure_getenv("PERF_BUILDID_DIR"), *home = secure_getenv("HOME");
	const struct ksym_build_id_text id = ksym_build_id_hex(&search->want.build_id);

	return *id.text && (folder || home) &&
	       visit_local(search,
			   ksym_sprintf("%s%s/.build-id/%.2s/%s%s", folder ?: home,
					folder ? "" : "/.debug", id.text, id.text + 2, entry),
			   visit);
}

static bool try_in_trees(struct ksym_search *search, const char *name)
{
	return ksym_first(tree, &search->store->trees,
			  visit_local(search, ksym_sprintf("%s/%s", *tree, name), try_path));
}

static bool try_by_build_id(struct ksym_search *search)
{
	const struct ksym_build_id_text id = ksym_build_id_hex(&search->want.build_id);
	const char *name = ksym_sprintf(".build-id/%.2s/%s.debug", id.text, id.text + 2);

	return *id.text &&
	       (try_in_trees(search, name) ||
		ksym_root_visit(search->store->root, ksym_sprintf("/usr/lib/debug/%s", name),
				try_path, search));
}

/* Goes on after a file has served, to see whether one of another build would too. */
static bool try_each_build(void *context, const struct ksym_path *path)
{
	struct ksym_search *search = context;
	struct ksym_file *first = search->found, *file = ksym_store_file(search->store, path);

	if (first && file && !ksym_file_identify(file, &no_build_id, KSYM_IGNORE) &&
	    !ksym_build_id_differs(&first->identity.build_id, &file->identity.build_id))
		ksym_file_close(file);
	else if (try_path(search, path))
		search->is_ambiguous |= first != NULL;
	return false;
}

/* With no build-id to go by, the order of the user's folders says nothing of which build ran. */
static bool try_given_modules(struct ksym_search *search)
{
	ksym_finder_visit_given(search->finder, search->module, try_each_build, search);
	if (!search->is_ambiguous)
		return search->found;
	search->found = NULL;
	ksym_each(attempt, search->attempts) {
		if (attempt->outcome)
			continue;
		attempt->outcome = KSYM_AMBIGUOUS;
		attempt->detail = strdup("is one of several builds, and nothing tells which ran");
		search->attempts->out_of_memory |= !attempt->detail;
	}
	return true;
}

static bool try_module_files(struct ksym_search *search)
{
	const struct ksym_root *root = search->store->root;
	const char *tree =
		search->symbols_path ? strstr(search->symbols_path->shown, "/lib/modules/") : NULL;

	if (search->need == KSYM_NEED_SYMBOLS && !search->want.build_id.size &&
	    try_given_modules(search))
		return true;

	/* A weak update has its debug file under the release that it was built for. */
	return ksym_finder_visit(search->finder, search->module, try_path, search) ||
	       (tree && ksym_root_visit(root, ksym_sprintf("/usr/lib/debug%s.debug", tree),
					try_path, search));
}

/* NULL unless the file holds only BTF. */
static struct ksym_elf *open_btf_only(const struct ksym_path *path)
{
	KSYM_CLEANUP(ksym_elf_freep) struct ksym_elf *elf = NULL;
	struct ksym_blob file;

	if (ksym_path_map(path, &file, KSYM_IGNORE) || ksym_elf_open(file, &elf, KSYM_IGNORE))
		return NULL;
	return ksym_is_btf_only(elf) ? KSYM_TAKE(elf) : NULL;
}

static bool try_btf_only(void *context, const struct ksym_path *path)
{
	struct ksym_search *search = context;
	KSYM_CLEANUP(ksym_elf_freep) struct ksym_elf *elf = open_btf_only(path);
	struct ksym_error why;

	if (!elf)
		return false;

	struct ksym_file *file = ksym_store_file(search->store, path);

	if (!file)
		return lack_memory(search);
	return conclude(search, file,
			search->try_btf(search->object, &search->want, file, elf, &why), &why);
}

/* With headers installed a file of only BTF is to be expected, so it is not a failed attempt. */
static bool try_built(void *context, const struct ksym_path *path)
{
	KSYM_CLEANUP(ksym_elf_freep) struct ksym_elf *btf_only = open_btf_only(path);

	return !btf_only && try_path(context, path);
}

/* Their BTF names no build, so every file that does comes first. */
static bool try_headers(struct ksym_search *search)
{
	const struct ksym_root *root = search->store->root;

	return ksym_visit_files(root, search->finder->release, ksym_built_kernels, try_btf_only,
				search) ||
	       (!root->is_host && ksym_root_visit(root, "/vmlinux", try_btf_only, search));
}

static bool try_vmlinux_files(struct ksym_search *search)
{
	const char *release = search->finder->release;
	const struct ksym_root *root = search->store->root;

	if (try_in_trees(search, "vmlinux") ||
	    ksym_visit_files(root, release, ksym_debug_kernels, try_path, search) ||
	    ksym_visit_files(root, release, ksym_built_kernels, try_built, search) ||
	    ksym_visit_files(root, release, ksym_elf_images, try_path, search))
		return true;

	/* A build tree: the root, or where the user stands if a build-id can vouch for it. */
	if (!root->is_host)
		return ksym_root_visit(root, "/vmlinux", try_built, search);
	return search->want.build_id.size && visit_local(search, "vmlinux", try_path);
}

/* If no file was tried since the last call. */
static bool note_absence(struct ksym_search *search, enum ksym_source source)
{
	const struct ksym_attempt none = { source, .outcome = KSYM_NO_FILE };

	if (search->stamps.count == search->tried)
		ksym_attempts_add(search->attempts, none, NULL);
	search->tried = search->stamps.count;
	return false;
}

static bool try_elf_files(struct ksym_search *search)
{
	return (search->given_path && try_path(search, search->given_path)) ||
	       (search->symbols_path && try_path(search, search->symbols_path)) ||
	       try_by_build_id(search) ||
	       (search->module ? try_module_files : try_vmlinux_files)(search) ||
	       note_absence(search, ksym_search_source(search));
}

/* An ELF file comes first: it has variables and sizes whatever the configuration. */
static bool try_everything(struct ksym_search *search)
{
	struct ksym_store *store = search->store;
	const char *release = search->finder->release;
	const bool wants_core_symbols = !search->module && search->need == KSYM_NEED_SYMBOLS;
	const bool image_may_serve = !search->module && search->need != KSYM_NEED_DWARF;

	/* Without a build-id, nothing shows that another file is of the module that the user named.
	 */
	if (search->module && search->given_path && !search->want.build_id.size)
		return try_path(search, search->given_path);
	if (try_elf_files(search) && !search->is_ambiguous)
		return true;
	if (wants_core_symbols && store->system_map)
		return try_symbol_list(search, store->system_map, KSYM_FROM_SYSTEM_MAP);
	return (search->try_boot && search->try_boot(search)) ||
	       (image_may_serve &&
		(ksym_visit_files(store->root, release, ksym_boot_images, try_path, search) ||
		 note_absence(search, KSYM_FROM_IMAGE))) ||
	       (wants_core_symbols &&
		ksym_visit_files(store->root, release, ksym_system_maps, try_system_map, search)) ||
	       visit_perf_cache(search, "/elf", try_path) ||
	       visit_perf_cache(search, "/debug", try_path) ||
	       visit_perf_cache(search, "", try_path) ||
	       (search->try_btf && !search->module && try_headers(search)) ||
	       (store->options.debuginfod && !search->is_local &&
		ksym_debuginfod_visit(search, try_path)) ||
	       (wants_core_symbols && visit_perf_cache(search, "/kallsyms", try_perf_kallsyms));
}

void ksym_search_run(struct ksym_search *search)
{
	try_everything(search);
	if (search->module && ksym_finder_lacked_memory(search->finder) && !search->found)
		lack_memory(search);
	free(search->stamps.items);
	if (search->attempts->out_of_memory)
		search->found = NULL;
}
