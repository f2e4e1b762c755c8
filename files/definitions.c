#include "files/definitions.h"

#include <pthread.h>
#include <stdio.h>

#include "base/hash.h"
#include "modules/installed.h"

#define THREAD_LIMIT 16

struct job {
	const struct ksym_paths *paths;
	struct ksym_bytes *lists; /* for each: strings that end in NUL, and then an empty one */
	atomic_size_t next;
	atomic_bool failed;
};

static bool is_definition(const struct ksym_elf_symbol *symbol)
{
	return *symbol->name && symbol->section != SHN_UNDEF && symbol->section != KSYM_ABSOLUTE &&
	       symbol->type != STT_SECTION &&
	       ksym_ranking_keeps(KSYM_RANK_MODULE, 't', ksym_bytes_of(symbol->name));
}

static bool collect_names(const struct ksym_path *path, struct ksym_bytes *list)
{
	KSYM_CLEANUP(ksym_file_freep) struct ksym_file *file = NULL;
	struct ksym_elf_symtab symtab;
	struct ksym_elf_symbol symbol;
	struct ksym_error err;
	FILE *out = open_memstream((char **)&list->data, &list->size);

	if (!out)
		return false;

	const int rc = ksym_file_open(path, &file, &err);

	if (!rc && file->elf && ksym_elf_symtab(file->elf, &symtab))
		for (size_t i = 1; ksym_elf_symbol_at(&symtab, i, &symbol); i++)
			if (is_definition(&symbol))
				fwrite(symbol.name, strlen(symbol.name) + 1, 1, out);

	const bool is_whole = fputc('\0', out) != EOF && !ferror(out);

	return !fclose(out) && is_whole && rc != KSYM_ENOMEM;
}

static void *collect_lists(void *context)
{
	struct job *job = context;

	for (size_t i; (i = job->next++) < job->paths->count;)
		if (!collect_names(job->paths->items[i], &job->lists[i]))
			job->failed = true;
	return NULL;
}

/* Nearly all of the time goes to decompression, a file at a time. */
static void collect_in_parallel(struct job *job)
{
	const size_t helpers = ksym_min((size_t)sysconf(_SC_NPROCESSORS_ONLN), THREAD_LIMIT) - 1;
	pthread_t threads[THREAD_LIMIT];
	size_t started = 0;

	while (started < helpers && !pthread_create(&threads[started], NULL, collect_lists, job))
		started++;
	collect_lists(job);
	while (started)
		pthread_join(threads[--started], NULL);
}

static void visit_list(struct ksym_cursor *cursor, const char *path, ksym_definition_fn *each,
		       void *context)
{
	for (const char *name; *(name = ksym_cursor_string(cursor));)
		each(context, name, path);
}

static bool build(struct ksym_cache *cache, const struct ksym_cache_key *key,
		  const struct ksym_paths *paths, ksym_definition_fn *each, void *context)
{
	KSYM_FREED struct ksym_bytes *lists = calloc(paths->count, sizeof(*lists));
	struct job job = { .paths = paths, .lists = lists };

	if (!lists)
		return false;
	collect_in_parallel(&job);
	if (!job.failed)
		ksym_cache_write(cache, key, lists, paths->count);
	for (size_t i = 0; i < paths->count; i++) {
		visit_list(&(struct ksym_cursor){ .bytes = lists[i] }, paths->items[i]->shown, each,
			   context);
		free((void *)lists[i].data);
	}
	return !job.failed;
}

ssize_t ksym_visit_definitions(struct ksym_finder *finder, struct ksym_cache *cache,
			       ksym_definition_fn *each, void *context)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob storage = { 0 };
	struct ksym_cursor cursor = { 0 };
	KSYM_CLEANUP(ksym_paths_release) struct ksym_paths paths = { 0 };

	ksym_installed_files(finder, &paths);
	if (!paths.count)
		return 0;

	struct ksym_cache_key key = { .path = paths.items[0]->shown, .kind = "directory-1" };

	ksym_each(path, &paths)
		key.stamp = ksym_hash_word(key.stamp ^ ksym_hash_string((*path)->shown),
					   (*path)->stamp);
	if (!ksym_cache_read(cache, &key, &storage, &cursor.bytes))
		return build(cache, &key, &paths, each, context) ? (ssize_t)paths.count : -1;
	ksym_each(path, &paths)
		visit_list(&cursor, (*path)->shown, each, context);
	return (ssize_t)paths.count;
}
