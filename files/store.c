#include "files/store.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"

static bool keep_string(struct ksym_store *store, const char **string)
{
	return !*string || (*string = ksym_names_keep(&store->strings, ksym_bytes_of(*string)));
}

static bool keep_list(struct ksym_names *list, const char *const *strings)
{
	while (strings && *strings)
		if (!ksym_names_add(list, strdup(*strings++)))
			return false;
	return true;
}

static int add_trees(struct ksym_names *trees, const char *const *paths, struct ksym_error *err)
{
	struct stat status;

	for (; paths && *paths; paths++) {
		if (stat(*paths, &status))
			return ksym_fail_errno(err, *paths);
		if (!S_ISDIR(status.st_mode))
			return ksym_fail(err, KSYM_EKIND, "%s: is not a directory", *paths);
		if (access(*paths, R_OK | X_OK))
			return ksym_fail_errno(err, *paths);
		if (!ksym_names_add(trees, strdup(*paths)))
			return ksym_fail_memory(err);
	}
	return 0;
}

/* A vmlinux in its build tree has its modules beside it. */
static bool add_build_tree(struct ksym_store *store, const char *vmlinux)
{
	const int length = (int)(basename(vmlinux) - vmlinux);
	const char *tree = length ? ksym_sprintf("%.*s", length, vmlinux) : "./";

	return access(ksym_sprintf("%smodules.order", tree), F_OK) ||
	       ksym_names_add(&store->trees, strdup(tree));
}

/* A System.map has link addresses, to which the KASLR offset is yet to be added. */
static int classify_kallsyms(struct ksym_store *store, struct ksym_file *file,
			     struct ksym_error *err)
{
	const struct ksym_options *options = &store->options;
	struct ksym_kallsyms *text = file->kallsyms;
	const uint64_t stext = text->boundaries[KSYM_AT_STEXT];
	const bool is_unslid = options->has_kaslr_offset && ksym_is_link_address(stext);
	const bool is_of_boot =
		text->modules.count || text->jits.count || text->hidden ||
		(options->kaslr_offset && ksym_is_link_address(stext - options->kaslr_offset));

	text->at_link_time = !is_of_boot && (text->in_link_order || is_unslid ||
					     strcasestr(basename(file->path), "System.map"));
	*(text->at_link_time ? &store->system_map : &store->kallsyms) = file;
	if (is_of_boot || text->at_link_time || !options->kaslr_offset || options->vmlinux)
		return 0;
	return ksym_fail(
		err, KSYM_EKIND,
		"may or may not include the KASLR offset: name it System.map if it has link addresses, or else drop --kaslr-offset");
}

static int read_given_kallsyms(struct ksym_store *store, struct ksym_error *err)
{
	const char *path = store->options.kallsyms;
	struct ksym_file *file = ksym_store_named(store, path);

	if (!file)
		return ksym_fail_memory(err);
	file->is_given = true;
	if (ksym_file_read_kallsyms(file, KSYM_KALLSYMS_WHOLE, err) ||
	    classify_kallsyms(store, file, err))
		return ksym_fail_in(err, path);
	return 0;
}

static int refuse_dump(const char *path, struct ksym_error *err)
{
	if (!path || !ksym_is_dump(path))
		return 0;
	return ksym_fail(err, KSYM_EKIND,
			 "%s: is a dump of memory, not a kernel's file; name it with --vmcore",
			 path);
}

int ksym_store_open(const struct ksym_options *options, struct ksym_store **out,
		    struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_store_freep) struct ksym_store *store = malloc(sizeof(*store));

	if (!store)
		return ksym_fail_memory(err);
	*store = (struct ksym_store){ .options = *options,
				      .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP };

	struct ksym_options *kept = &store->options;

	kept->roots = kept->module_dirs = kept->source_dirs = kept->only_queries = kept->symvers =
		NULL;
	if (options->has_kaslr_offset && options->kaslr_offset % (4 * KSYM_KIB))
		return ksym_fail(err, KSYM_EKIND,
				 "%#" PRIx64 " is no KASLR offset: a kernel moves by whole pages",
				 options->kaslr_offset);
	for (const char *const *root = options->roots; root && *root; root++)
		if (refuse_dump(*root, err))
			return KSYM_EKIND;
	store->cache = options->no_cache ? NULL : ksym_cache_open();
	if (refuse_dump(options->kallsyms, err) || refuse_dump(options->vmlinux, err) ||
	    ksym_root_open(options->roots, store->cache, &store->root, err) ||
	    add_trees(&store->trees, options->module_dirs, err) ||
	    add_trees(&store->source_trees, options->source_dirs, err))
		return (int)err->status;
	if (!keep_string(store, &kept->kallsyms) || !keep_string(store, &kept->release) ||
	    !keep_string(store, &kept->vmlinux) || !keep_string(store, &kept->vmcore) ||
	    !keep_list(&store->root_paths, options->roots) ||
	    !keep_list(&store->symvers, options->symvers) ||
	    (kept->vmlinux && !add_build_tree(store, kept->vmlinux)))
		return ksym_fail_memory(err);
	if (kept->vmcore && ksym_dump_open(kept->vmcore, &store->dump, err))
		return ksym_fail_in(err, kept->vmcore);
	if (kept->kallsyms && read_given_kallsyms(store, err))
		return (int)err->status;
	*out = KSYM_TAKE(store);
	return 0;
}

void ksym_store_free(struct ksym_store *store)
{
	if (!store)
		return;
	ksym_each(file, &store->files)
		ksym_file_free(*file);
	ksym_dump_free(store->dump);
	free(store->cache);
	ksym_root_free(store->root);
	ksym_names_release(&store->trees);
	ksym_names_release(&store->source_trees);
	ksym_names_release(&store->symvers);
	ksym_names_release(&store->root_paths);
	ksym_names_release(&store->strings);
	free(store->files.items);
	free(store->paths.slots);
	free(store);
}

struct ksym_file *ksym_store_file(struct ksym_store *store, const struct ksym_path *path)
{
	const uint64_t hash = ksym_hash_string(path->shown);
	struct ksym_probe probe = ksym_index_probe(&store->paths, hash);

	for (size_t at; ksym_probe_next(&probe, &at);)
		if (store->files.items[at]->location->stamp == path->stamp &&
		    strcmp(store->files.items[at]->path, path->shown) == 0)
			return store->files.items[at];

	KSYM_CLEANUP(ksym_file_freep) struct ksym_file *file = ksym_file_new(path, store->cache);

	if (!file || !ksym_reserve(&store->files, 1) ||
	    !ksym_index_add(&store->paths, hash, store->files.count))
		return NULL;
	return store->files.items[store->files.count++] = KSYM_TAKE(file);
}

struct ksym_file *ksym_store_named(struct ksym_store *store, const char *name)
{
	KSYM_FREED struct ksym_path *path = ksym_path_new(name);

	return path ? ksym_store_file(store, path) : NULL;
}

size_t ksym_store_count_changed(const struct ksym_store *store)
{
	size_t count = 0;

	ksym_each(file, &store->files)
		count += ksym_file_has_changed(*file);
	return count;
}
