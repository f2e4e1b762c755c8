#include "modules/find.h"

#include <stdio.h>

#include "base/text.h"
#include "modules/list.h"

#define FEW_MODULES 200
#define DEPTH_LIMIT 32
#define ENTRY_LIMIT (4 << 20)

/* A tree on this machine, rather than in one of the root's folders. */
#define OUTSIDE_ROOT SIZE_MAX

enum priority {
	IN_GIVEN_TREE,
	IN_UPDATES,
	IN_EXTRA,
	IN_STOCK,
	IN_DEBUG,
};

struct ksym_module_file {
	char *path; /* within its folder */
	size_t folder;
	enum priority priority;
	char module[KSYM_MODULE_NAME_SIZE];
};

void ksym_finder_release(struct ksym_finder *finder)
{
	free(finder->given.items);
	free(finder->installed.items);
	ksym_names_release(&finder->paths);
	ksym_kmod_close(finder);
}

bool ksym_is_module_file(const char *name)
{
	static const char *const endings[] = { ".ko", ".ko.xz", ".ko.zst", ".ko.gz", ".ko.debug" };

	for (size_t i = 0; i < KSYM_COUNT(endings); i++)
		if (ksym_ends_with(name, endings[i]))
			return true;
	return false;
}

static struct ksym_path *locate(struct ksym_finder *finder, const struct ksym_module_file *file)
{
	if (file->folder != OUTSIDE_ROOT)
		return ksym_root_locate_in(finder->root, file->folder, file->path);

	struct ksym_path *path = ksym_path_new(file->path);

	finder->out_of_memory |= !path;
	return path;
}

/* Links to folders are followed only at the top, where they cannot multiply the walk. */
static bool may_enter(const struct ksym_folder *folder, unsigned int depth)
{
	const char *name = folder->name;

	if (name[0] == '.' || depth == DEPTH_LIMIT)
		return false;
	if (folder->type == DT_LNK)
		return depth == 0 && strcmp(name, "build") != 0 && strcmp(name, "source") != 0;
	return folder->type == DT_DIR || folder->type == DT_UNKNOWN;
}

/* Below a folder whose links have been followed, only another link needs that again. */
static struct ksym_path *locate_entry(struct ksym_finder *finder, const struct ksym_path *parent,
				      const struct ksym_folder *folder,
				      const struct ksym_module_file *entry)
{
	if (folder->type != DT_DIR || parent->member)
		return locate(finder, entry);

	KSYM_FREED char *name = ksym_format("%s/%s", parent->shown, folder->name);
	struct ksym_path *path = name ? ksym_path_new(name) : NULL;

	finder->out_of_memory |= !path;
	return path;
}

/* Walks `taken`, and frees it. `tree` says how to name and rank what is there. */
static void walk(struct ksym_finder *finder, struct ksym_catalogue *catalogue,
		 struct ksym_path *taken, const struct ksym_module_file *tree, unsigned int depth)
{
	KSYM_FREED struct ksym_path *found = taken;
	KSYM_CLEANUP(ksym_folder_close) struct ksym_folder folder = ksym_folder_open(found);
	const bool is_stock_top = depth == 0 && tree->priority == IN_STOCK;

	finder->out_of_memory |= folder.out_of_memory;
	while (ksym_folder_next(&folder) && finder->entries_seen++ < ENTRY_LIMIT) {
		const bool is_module = folder.type != DT_DIR && ksym_is_module_file(folder.name);
		struct ksym_module_file inner = *tree;

		if (!is_module && !may_enter(&folder, depth))
			continue;
		if (is_stock_top && strcmp(folder.name, "updates") == 0)
			inner.priority = IN_UPDATES;
		if (is_stock_top && strcmp(folder.name, "extra") == 0)
			inner.priority = IN_EXTRA;
		inner.path = ksym_format("%s/%s", tree->path, folder.name);
		ksym_module_name(ksym_bytes_of(folder.name), inner.module);
		if (!ksym_names_add(&finder->paths, inner.path) ||
		    (is_module && !ksym_push(catalogue, inner)))
			finder->out_of_memory = true;
		else if (!is_module)
			walk(finder, catalogue, locate_entry(finder, found, &folder, &inner),
			     &inner, depth + 1);
	}
}

static int compare_files(const void *left, const void *right)
{
	const struct ksym_module_file *a = left, *b = right;
	const int order = strcmp(a->module, b->module) ?: KSYM_ORDER(a->priority, b->priority);

	return order ?: KSYM_ORDER(a->folder, b->folder) ?: strcmp(a->path, b->path);
}

static const struct ksym_catalogue *given(struct ksym_finder *finder)
{
	if (!finder->given.is_filled) {
		ksym_each(tree, finder->trees) {
			const struct ksym_module_file top = { *tree, OUTSIDE_ROOT, IN_GIVEN_TREE,
							      "" };

			walk(finder, &finder->given, locate(finder, &top), &top, 0);
		}
		ksym_sort(&finder->given, compare_files);
		finder->given.is_filled = true;
	}
	return &finder->given;
}

/* Both /lib and /usr/lib, unless one is a link to the other. */
static void walk_installed(struct ksym_finder *finder, size_t folder, const char *prefix,
			   enum priority priority)
{
	struct ksym_module_file tree = { ksym_sprintf("%s/lib/modules/%s", prefix, finder->release),
					 folder, priority, "" };
	KSYM_FREED struct ksym_path *split = locate(finder, &tree);

	walk(finder, &finder->installed, locate(finder, &tree), &tree, 0);
	tree.path = ksym_sprintf("%s/usr/lib/modules/%s", prefix, finder->release);

	KSYM_FREED struct ksym_path *merged = locate(finder, &tree);

	if (!ksym_path_same(split, merged))
		walk(finder, &finder->installed, locate(finder, &tree), &tree, 0);
}

static const struct ksym_catalogue *installed(struct ksym_finder *finder)
{
	if (!finder->installed.is_filled && *finder->release) {
		for (size_t i = 0; i < finder->root->folders.count; i++) {
			walk_installed(finder, i, "", IN_STOCK);
			walk_installed(finder, i, "/usr/lib/debug", IN_DEBUG);
		}
		ksym_sort(&finder->installed, compare_files);
		finder->installed.is_filled = true;
	}
	return &finder->installed;
}

/* The part of a catalogue that is one module's. */
static struct ksym_catalogue files_of(const struct ksym_catalogue *all, const char *module)
{
	const size_t first = ksym_bisect(i, all->count, strcmp(all->items[i].module, module) < 0);
	const size_t end = ksym_bisect(i, all->count, strcmp(all->items[i].module, module) <= 0);

	return (struct ksym_catalogue){ end ? all->items + first : NULL, .count = end - first };
}

static bool visit_files(struct ksym_finder *finder, struct ksym_catalogue files,
			ksym_visit_fn *visit, void *context)
{
	ksym_each(file, &files) {
		KSYM_FREED struct ksym_path *path = locate(finder, file);

		if (ksym_finder_lacked_memory(finder) || (path && visit(context, path)))
			return true;
	}
	return ksym_finder_lacked_memory(finder);
}

bool ksym_finder_is_weak_update(struct ksym_finder *finder, const char *module,
				const struct ksym_path *path)
{
	const struct ksym_catalogue files = files_of(installed(finder), module);

	ksym_each(link, &files) {
		KSYM_FREED struct ksym_path *target = locate(finder, link);

		if (strstr(link->path, "/weak-updates/") && ksym_path_same(target, path))
			return true;
	}
	return false;
}

bool ksym_finder_visit_given(struct ksym_finder *finder, const char *module, ksym_visit_fn *visit,
			     void *context)
{
	return visit_files(finder, files_of(given(finder), module), visit, context);
}

bool ksym_finder_visit(struct ksym_finder *finder, const char *module, ksym_visit_fn *visit,
		       void *context)
{
	if (ksym_finder_visit_given(finder, module, visit, context))
		return true;

	KSYM_FREED char *indexed = ksym_kmod_path(finder, module);

	return (indexed && ksym_root_visit(finder->root, indexed, visit, context)) ||
	       visit_files(finder, files_of(installed(finder), module), visit, context);
}

static void list(struct ksym_finder *finder, const struct ksym_catalogue *files,
		 struct ksym_names *modules)
{
	ksym_each(file, files)
		if (!ksym_names_add(modules, strdup(file->module)))
			finder->out_of_memory = true;
}

void ksym_finder_list(struct ksym_finder *finder, struct ksym_names *modules)
{
	list(finder, given(finder), modules);
	list(finder, installed(finder), modules);
	ksym_names_sort(modules);
}

void ksym_finder_list_given(struct ksym_finder *finder, struct ksym_names *modules)
{
	if (given(finder)->count <= FEW_MODULES)
		list(finder, given(finder), modules);
	ksym_names_sort(modules);
}

const char *ksym_finder_listed_path(struct ksym_finder *finder, const char *module)
{
	struct ksym_catalogue files = files_of(given(finder), module);

	if (!files.count)
		files = files_of(installed(finder), module);
	return files.items && files.count ? files.items->path : NULL;
}

bool ksym_finder_has(struct ksym_finder *finder, const char *module)
{
	return ksym_finder_listed_path(finder, module);
}
