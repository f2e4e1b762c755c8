#include "files/definitions.h"

#include <stdio.h>

#include "base/hash.h"
#include "base/index.h"
#include "base/parallel.h"
#include "dwarf/starts.h"
#include "modules/imports.h"
#include "modules/installed.h"

/* One kind of names. */
struct listing {
	const char *cache_kind;
	void (*list_files)(struct ksym_finder *finder, struct ksym_paths *paths);
	int (*write)(const struct ksym_file *file, FILE *out, struct ksym_error *err);
	const char *on_failure; /* the name for a file that cannot be read; may be NULL */
};

struct job {
	const struct listing *listing;
	const struct ksym_paths *paths;
	struct ksym_bytes *lists; /* for each: strings that end in NUL, and then an empty one */
	atomic_bool failed;
};

static bool is_definition(const struct ksym_elf_symbol *symbol)
{
	return *symbol->name && symbol->section != SHN_UNDEF && symbol->section != KSYM_ABSOLUTE &&
	       symbol->type != STT_SECTION &&
	       ksym_ranking_keeps(KSYM_RANK_MODULE, 't', ksym_bytes_of(symbol->name));
}

static void write_name(FILE *out, const char *name)
{
	if (*name)
		fwrite(name, strlen(name) + 1, 1, out);
}

static int write_definitions(const struct ksym_file *file, FILE *out, struct ksym_error *err)
{
	struct ksym_elf_symtab symtab;
	struct ksym_elf_symbol symbol;

	(void)err;
	if (file->elf && ksym_elf_symtab(file->elf, &symtab))
		for (size_t i = 1; ksym_elf_symbol_at(&symtab, i, &symbol); i++)
			if (is_definition(&symbol))
				write_name(out, symbol.name);
	return 0;
}

static int write_imports(const struct ksym_file *file, FILE *out, struct ksym_error *err)
{
	KSYM_FREED struct ksym_imports imports = { 0 };
	const int rc = ksym_imports_read(file->elf, &imports, err);

	ksym_each(import, &imports)
		write_name(out, import->name);
	return rc;
}

struct source_names {
	struct ksym_names kept;
	struct ksym_index index;
	bool out_of_memory;
};

/* Every unit of a module lists much the same headers. */
static void add_source(void *context, const char *name)
{
	struct source_names *sources = context;
	const uint64_t hash = ksym_hash_string(name);
	struct ksym_probe probe = ksym_index_probe(&sources->index, hash);

	for (size_t at; ksym_probe_next(&probe, &at);)
		if (strcmp(sources->kept.items[at], name) == 0)
			return;
	sources->out_of_memory |= !ksym_names_keep(&sources->kept, ksym_bytes_of(name)) ||
				  !ksym_index_add(&sources->index, hash, sources->kept.count - 1);
}

static int write_sources(const struct ksym_file *file, FILE *out, struct ksym_error *err)
{
	struct source_names sources = { 0 };
	const int rc = file->elf ? ksym_list_source_names(file->elf, file->location, add_source,
							  &sources, err) :
				   0;

	ksym_each(name, &sources.kept)
		write_name(out, *name);
	ksym_names_release(&sources.kept);
	free(sources.index.slots);
	return sources.out_of_memory ? ksym_fail_memory(err) : rc;
}

static bool collect_names(const struct listing *listing, const struct ksym_path *path,
			  struct ksym_bytes *list)
{
	KSYM_CLEANUP(ksym_file_freep) struct ksym_file *file = NULL;
	struct ksym_error err;
	FILE *out = open_memstream((char **)&list->data, &list->size);

	if (!out)
		return false;

	const int rc = ksym_file_open(path, &file, &err) ?: listing->write(file, out, &err);

	if (rc && listing->on_failure)
		write_name(out, listing->on_failure);

	const bool is_whole = fputc('\0', out) != EOF && !ferror(out);

	return !fclose(out) && is_whole && rc != KSYM_ENOMEM;
}

static void collect_list(void *context, size_t index)
{
	struct job *job = context;

	if (!collect_names(job->listing, job->paths->items[index], &job->lists[index]))
		job->failed = true;
}

static void visit_list(struct ksym_cursor *cursor, const char *path, ksym_definition_fn *each,
		       void *context)
{
	for (const char *name; *(name = ksym_cursor_string(cursor));)
		each(context, name, path);
}

static bool build(const struct listing *listing, struct ksym_cache *cache,
		  const struct ksym_cache_key *key, const struct ksym_paths *paths,
		  ksym_definition_fn *each, void *context)
{
	KSYM_FREED struct ksym_bytes *lists = calloc(paths->count, sizeof(*lists));
	struct job job = { .listing = listing, .paths = paths, .lists = lists };

	if (!lists)
		return false;

	/* Nearly all of the time goes to decompression, a file at a time. */
	ksym_in_parallel(paths->count, collect_list, &job);
	if (!job.failed)
		ksym_cache_write(cache, key, lists, paths->count);
	for (size_t i = 0; i < paths->count; i++) {
		visit_list(&(struct ksym_cursor){ .bytes = lists[i] }, paths->items[i]->shown, each,
			   context);
		free((void *)lists[i].data);
	}
	return !job.failed;
}

static ssize_t visit(const struct listing *listing, struct ksym_finder *finder,
		     struct ksym_cache *cache, ksym_definition_fn *each, void *context)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob storage = { 0 };
	struct ksym_cursor cursor = { 0 };
	KSYM_CLEANUP(ksym_paths_release) struct ksym_paths paths = { 0 };

	listing->list_files(finder, &paths);
	if (!paths.count)
		return 0;

	struct ksym_cache_key key = { .path = paths.items[0]->shown, .kind = listing->cache_kind };

	ksym_each(path, &paths)
		key.stamp = ksym_hash_word(key.stamp ^ ksym_hash_string((*path)->shown),
					   (*path)->stamp);
	if (!ksym_cache_read(cache, &key, &storage, &cursor.bytes))
		return build(listing, cache, &key, &paths, each, context) ? (ssize_t)paths.count :
									    -1;
	ksym_each(path, &paths)
		visit_list(&cursor, (*path)->shown, each, context);
	return (ssize_t)paths.count;
}

ssize_t ksym_visit_definitions(struct ksym_finder *finder, struct ksym_cache *cache,
			       ksym_definition_fn *each, void *context)
{
	static const struct listing definitions = { "directory-1", ksym_installed_files,
						    .write = write_definitions };

	return visit(&definitions, finder, cache, each, context);
}

ssize_t ksym_visit_imports(struct ksym_finder *finder, struct ksym_cache *cache,
			   ksym_definition_fn *each, void *context)
{
	static const struct listing imports = { "imports-1", ksym_installed_files, write_imports,
						KSYM_UNREADABLE_MODULE };

	return visit(&imports, finder, cache, each, context);
}

ssize_t ksym_visit_sources(struct ksym_finder *finder, struct ksym_cache *cache,
			   ksym_definition_fn *each, void *context)
{
	static const struct listing sources = { "sources-1", ksym_installed_debug_files,
						.write = write_sources };

	return visit(&sources, finder, cache, each, context);
}
