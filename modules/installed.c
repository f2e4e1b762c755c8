#include "modules/installed.h"

#include <fnmatch.h>

#include "base/text.h"
#include "modules/list.h"

struct ksym_path *ksym_locate_module_list(const struct ksym_root *root, const char *release,
					  const char *list)
{
	const char *merged = ksym_sprintf("/usr/lib/modules/%s/%s", release, list);

	if (!*release)
		return NULL;
	return ksym_root_locate(root, merged + strlen("/usr")) ?: ksym_root_locate(root, merged);
}

static struct ksym_path *read_list(const struct ksym_finder *finder, const char *list,
				   struct ksym_blob *text)
{
	KSYM_FREED struct ksym_path *path =
		ksym_locate_module_list(finder->root, finder->release, list);

	if (!path || ksym_root_note(finder->root, ksym_path_read(path, text, KSYM_IGNORE)))
		return NULL;
	return KSYM_TAKE(path);
}

bool ksym_is_builtin(const struct ksym_finder *finder, const char *name)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob file = { 0 };
	const char *wanted = ksym_loaded_name(name);
	char listed[KSYM_MODULE_NAME_SIZE];

	free(read_list(finder, "modules.builtin", &file));
	for (struct ksym_bytes text = file.bytes, line; ksym_text_line(&text, &line);)
		if (*wanted && strcmp(ksym_module_name(ksym_text_trim(line), listed), wanted) == 0)
			return true;
	return false;
}

bool ksym_modules_installed(const struct ksym_root *root, const char *release)
{
	KSYM_FREED struct ksym_path *tree = ksym_locate_module_list(root, release, "kernel");

	return tree;
}

bool ksym_modules_whole(const struct ksym_root *root, const char *release)
{
	KSYM_FREED struct ksym_path *order =
		ksym_locate_module_list(root, release, "modules.order");

	return order && ksym_modules_installed(root, release);
}

bool ksym_any_modules_installed(const struct ksym_root *root)
{
	KSYM_CLEANUP(ksym_names_release) struct ksym_names releases = { 0 };

	ksym_root_list(root, "/lib/modules", &releases);
	ksym_root_list(root, "/usr/lib/modules", &releases);
	return ksym_first(release, &releases, ksym_modules_installed(root, *release));
}

static bool take_first(void *first, const struct ksym_path *path)
{
	*(struct ksym_path **)first = ksym_path_copy(path);
	return true;
}

struct ksym_path *ksym_installed_file(struct ksym_finder *finder, const char *module)
{
	struct ksym_path *path = NULL;

	if (ksym_finder_visit(finder, module, take_first, &path) && !path)
		finder->out_of_memory = true;
	return path;
}

static bool take_debug_file(void *first, const struct ksym_path *path)
{
	return (strstr(path->shown, "/usr/lib/debug/") || ksym_ends_with(path->shown, ".debug")) &&
	       take_first(first, path);
}

static void add_files(struct ksym_finder *finder, bool prefers_debug, struct ksym_paths *paths)
{
	KSYM_CLEANUP(ksym_names_release) struct ksym_names modules = { 0 };

	ksym_finder_list(finder, &modules);
	ksym_each(module, &modules) {
		struct ksym_path *path = NULL;

		if (!prefers_debug || !ksym_finder_visit(finder, *module, take_debug_file, &path))
			path = ksym_installed_file(finder, *module);
		if (path && !ksym_push(paths, path)) {
			finder->out_of_memory = true;
			free(path);
		}
	}
}

void ksym_installed_files(struct ksym_finder *finder, struct ksym_paths *paths)
{
	add_files(finder, false, paths);
}

void ksym_installed_debug_files(struct ksym_finder *finder, struct ksym_paths *paths)
{
	add_files(finder, true, paths);
}

void ksym_module_index_read(struct ksym_module_index *index)
{
	index->path = read_list(index->finder, "modules.symbols", &index->symbols);
}

void ksym_module_index_release(struct ksym_module_index *index)
{
	ksym_blob_release(&index->symbols);
	ksym_names_release(&index->files);
	free(index->path);
}

/* libkmod reads only this machine's indexes. depmod writes each as text too. */
char *ksym_module_index_exporter(const struct ksym_module_index *index, const char *symbol)
{
	if (!index->symbols.bytes.size)
		return NULL;
	if (ksym_kmod_open(index->finder))
		return ksym_kmod_exporter(index->finder, symbol);

	const struct ksym_bytes text = index->symbols.bytes;
	const char *key = ksym_sprintf("symbol:%s ", symbol);
	const uint8_t *at = memmem(text.data, text.size, key, strlen(key));

	if (!at)
		return NULL;

	struct ksym_bytes rest = ksym_bytes_from(text, (size_t)(at - text.data) + strlen(key));
	char *module = ksym_text_copy(ksym_text_word(&rest));

	index->finder->out_of_memory |= !module;
	return module;
}

/* As in kmod, a dash is as good as an underscore, unless it is in a range such as [0-9]. */
static const char *with_underscores(char *alias)
{
	bool in_range = false;

	for (char *c = alias; *c; c++) {
		in_range = *c == '[' || (in_range && *c != ']');
		if (*c == '-' && !in_range)
			*c = '_';
	}
	return alias;
}

static void add_if_alias(struct ksym_finder *finder, const char *alias, struct ksym_bytes pattern,
			 struct ksym_bytes module, struct ksym_names *modules)
{
	char text[PATH_MAX], name[KSYM_MODULE_NAME_SIZE];

	if (!pattern.size)
		return;
	ksym_format_into(text, "%.*s", (int)ksym_min(pattern.size, PATH_MAX), pattern.data);
	if (fnmatch(with_underscores(text), alias, 0) == 0 &&
	    !ksym_names_add(modules, strdup(ksym_module_name(module, name))))
		finder->out_of_memory = true;
}

void ksym_modules_with_alias(struct ksym_finder *finder, const char *alias,
			     struct ksym_names *modules)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob loadable = { 0 }, built_in = { 0 };

	alias = with_underscores(ksym_sprintf("%s", alias));
	free(read_list(finder,
		       ksym_starts_with(alias, "symbol:") ? "modules.symbols" : "modules.alias",
		       &loadable));
	for (struct ksym_bytes text = loadable.bytes, line; ksym_text_line(&text, &line);) {
		if (!ksym_bytes_equal(ksym_text_word(&line), KSYM_LITERAL("alias")))
			continue;

		const struct ksym_bytes pattern = ksym_text_word(&line);

		add_if_alias(finder, alias, pattern, ksym_text_word(&line), modules);
	}
	if (!modules->count)
		free(read_list(finder, "modules.builtin.modinfo", &built_in));
	for (struct ksym_cursor entries = { .bytes = built_in.bytes };
	     ksym_cursor_left(&entries);) {
		const struct ksym_bytes entry = ksym_bytes_of(ksym_cursor_string(&entries));

		add_if_alias(finder, alias, ksym_find_text(entry, ".alias="), entry, modules);
	}
	ksym_names_sort(modules);
}

/* Each line of modules.dep is a file, a colon and the files that it needs. */
static void read_files(struct ksym_finder *finder, struct ksym_names *files)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob file = { 0 };

	free(read_list(finder, "modules.dep", &file));
	for (struct ksym_bytes text = file.bytes, line; ksym_text_line(&text, &line);) {
		const struct ksym_bytes word = ksym_text_word(&line);

		if (!ksym_names_keep(files, ksym_bytes_slice(word, 0, word.size - 1)))
			finder->out_of_memory = true;
	}
	ksym_names_sort(files);
}

bool ksym_absent_modules(struct ksym_finder *finder, struct ksym_names *absent)
{
	KSYM_CLEANUP(ksym_names_release) struct ksym_names files = { 0 };
	char name[KSYM_MODULE_NAME_SIZE];

	read_files(finder, &files);
	ksym_each(file, &files) {
		ksym_module_name(ksym_bytes_of(*file), name);
		if (*name && !ksym_finder_has(finder, name) &&
		    !ksym_names_add(absent, strdup(name)))
			finder->out_of_memory = true;
	}
	return absent->count ||
	       (files.count && ksym_modules_installed(finder->root, finder->release));
}

bool ksym_module_index_has(struct ksym_module_index *index, const char *path)
{
	struct ksym_names *files = &index->files;
	const char *tree = ksym_sprintf("/modules/%s/", index->finder->release);
	const char *inside = strstr(path, tree);

	if (!index->path || !inside)
		return false;
	if (!files->count)
		read_files(index->finder, files);
	inside += strlen(tree);

	const size_t at = ksym_bisect(i, files->count, strcmp(files->items[i], inside) < 0);

	return at < files->count && strcmp(files->items[at], inside) == 0;
}
