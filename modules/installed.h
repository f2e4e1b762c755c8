/* The modules that are installed for a kernel, loaded or not. */
#pragma once

#include "modules/find.h"

/* Where one of a release's lists is, such as "modules.builtin": a path to free, or NULL. */
struct ksym_path *ksym_locate_module_list(const struct ksym_root *root, const char *release,
					  const char *list);

/* Whether modules.builtin lists this module. */
bool ksym_is_builtin(const struct ksym_finder *finder, const char *name);

/* Adds the modules that answer to an alias, such as fs-xfs; or else those that are built in. */
void ksym_modules_with_alias(struct ksym_finder *finder, const char *alias,
			     struct ksym_names *modules);

/* Whether the tree of a release's own modules is there; or that of any release. */
bool ksym_modules_installed(const struct ksym_root *root, const char *release);
bool ksym_any_modules_installed(const struct ksym_root *root);

/* Whether all of that tree is there, unlike in a snapshot, which holds only the loaded modules. */
bool ksym_modules_whole(const struct ksym_root *root, const char *release);

/* The file that would be loaded for a module: a path to free, or NULL. */
struct ksym_path *ksym_installed_file(struct ksym_finder *finder, const char *module);

/* Adds that file for every module. */
void ksym_installed_files(struct ksym_finder *finder, struct ksym_paths *paths);

/* The same, but a module's separate debug file where it has one. */
void ksym_installed_debug_files(struct ksym_finder *finder, struct ksym_paths *paths);

/* Adds those in modules.dep that have no file, as in a snapshot. False if there is no whole list.
 */
bool ksym_absent_modules(struct ksym_finder *finder, struct ksym_names *absent);

/* The indexes that depmod writes. The caller sets `finder`, and zeroes the rest. */
struct ksym_module_index {
	struct ksym_finder *finder;
	struct ksym_path *path; /* NULL if depmod has not run */
	struct ksym_blob symbols; /* lines of "alias symbol:NAME MODULE" */
	struct ksym_names files; /* sorted, relative to the release's tree */
};

void ksym_module_index_read(struct ksym_module_index *index);
void ksym_module_index_release(struct ksym_module_index *index);

/* The name of the module that exports a symbol: a string to free, or NULL. */
char *ksym_module_index_exporter(const struct ksym_module_index *index, const char *symbol);

bool ksym_module_index_has(struct ksym_module_index *index, const char *path);
