/* Where a module's files may be. Whether one is the right build is for the caller to judge. */
#pragma once

#include "root/root.h"

struct ksym_catalogue {
	struct ksym_module_file *items; /* by module, and then the best first */
	size_t count, capacity;
	bool is_filled;
};

/* Starts zeroed but for the first three fields, which it borrows. */
struct ksym_finder {
	const struct ksym_root *root;
	const char *release; /* may be empty, and is read at the first search */
	const struct ksym_names *trees; /* more folders on this machine, which come first */

	/* Once set, lists may be incomplete, and each visit ends the search without an offer. */
	atomic_bool out_of_memory;

	struct ksym_catalogue given, installed;
	struct ksym_names paths;
	size_t entries_seen;
	struct kmod_ctx *kmod;
	bool kmod_tried;
};

void ksym_finder_release(struct ksym_finder *finder);

/* Whether a file or a module may have been missed for that reason. */
static inline bool ksym_finder_lacked_memory(const struct ksym_finder *finder)
{
	return finder->out_of_memory || *finder->root->out_of_memory;
}

/* Offers each file of this module in `trees`. */
bool ksym_finder_visit_given(struct ksym_finder *finder, const char *module, ksym_visit_fn *visit,
			     void *context);

/* Offers those, and then the installed ones: modprobe's choice first, debug files last. */
bool ksym_finder_visit(struct ksym_finder *finder, const char *module, ksym_visit_fn *visit,
		       void *context);

/* Whether weak-updates/ links to this file: a module of an earlier release that still loads. */
bool ksym_finder_is_weak_update(struct ksym_finder *finder, const char *module,
				const struct ksym_path *path);

/* Adds the name of every module that has a file, sorted. */
void ksym_finder_list(struct ksym_finder *finder, struct ksym_names *modules);

/* The same for `trees` alone, unless they hold so many that opening them all would take long. */
void ksym_finder_list_given(struct ksym_finder *finder, struct ksym_names *modules);

bool ksym_finder_has(struct ksym_finder *finder, const char *module);

/* The path under which a module's best file was listed, with no link followed; or NULL. */
const char *ksym_finder_listed_path(struct ksym_finder *finder, const char *module);

/* Whether libkmod, which is loaded on demand, can read depmod's indexes for the release. */
bool ksym_kmod_open(struct ksym_finder *finder);
void ksym_kmod_close(struct ksym_finder *finder);

/* By those: the file that modprobe would load, or a symbol's exporter. To free, or NULL. */
char *ksym_kmod_path(struct ksym_finder *finder, const char *module);
char *ksym_kmod_exporter(struct ksym_finder *finder, const char *symbol);

/* Whether a file's name is that of a module or its debug file. */
bool ksym_is_module_file(const char *name);

/* Whether a user means a file by this word, rather than a module by its name. */
static inline bool ksym_is_module_path(const char *word)
{
	return strchr(word, '/') || ksym_is_module_file(word);
}
