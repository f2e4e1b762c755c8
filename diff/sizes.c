/* Comparing the ELF sizes of functions and variables, so that the figures equal bloat-o-meter's. */
#include "diff/diff.h"

#include <fnmatch.h>

#include "base/parallel.h"
#include "base/text.h"
#include "modules/installed.h"

/* One object on both sides. */
struct pair {
	const char *module; /* NULL for the core kernel */
	struct ksym_path *paths[KSYM_SIDES]; /* NULL on a side that lacks it */

	struct ksym_size_changes changes;
	uint64_t totals[KSYM_SIDES];
	struct ksym_error *failure; /* names the file */
	size_t failed_side;
	bool out_of_memory;
};

struct job {
	struct ksym_diff *diff;
	KSYM_VECTOR(struct pair) pairs;
};

static void release_changes(struct ksym_size_changes *changes)
{
	ksym_each(change, changes)
		free(change->symbol);
	free(ksym_take_items(changes));
}

static void release_job(struct job *job)
{
	ksym_each(pair, &job->pairs) {
		release_changes(&pair->changes);
		free(pair->paths[KSYM_OLD]);
		free(pair->paths[KSYM_NEW]);
		free(pair->failure);
	}
	free(job->pairs.items);
}

/* Aliases, markers, and strings that differ in every build. */
static bool is_left_out(const char *name)
{
	static const char *const patterns[] = {
		"__mod_*",
		"__se_sys*",
		"__se_compat_sys*",
		"__addressable_*",
		"__noinstr_text_start*",
		"_sdata*",
		"linux_banner",
		"vermagic",
	};

	for (size_t i = 0; i < KSYM_COUNT(patterns); i++)
		if (*name == *patterns[i] && fnmatch(patterns[i], name, 0) == 0)
			return true;
	return false;
}

/* The compiler numbers statics and clones anew in each build: f.isra.0.cold counts as f.isra.cold.
 */
static char *without_numbers(const char *name)
{
	char *copy = malloc(strlen(name) + 1), *to = copy;

	while (to && (*to = *name)) {
		const size_t digits = *name++ == '.' ? strspn(name, "0123456789") : 0;

		name += digits;
		to += !digits;
	}
	return copy;
}

static int add_symbols(struct pair *pair, size_t side, const struct ksym_diff *diff,
		       struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_file_freep) struct ksym_file *file = NULL;
	struct ksym_elf_section section;
	struct ksym_elf_symtab symtab;
	struct ksym_elf_symbol symbol;

	if (ksym_file_open(pair->paths[side], &file, err))
		return (int)err->status;
	if (!file->elf || !ksym_elf_symtab(file->elf, &symtab))
		return ksym_fail(err, KSYM_ENOENT, "is stripped of its symbols");
	for (size_t i = 1; ksym_elf_symbol_at(&symtab, i, &symbol); i++) {
		if (!symbol.size || is_left_out(symbol.name) ||
		    !ksym_elf_section_at(file->elf, symbol.section, &section) ||
		    !(section.header.sh_flags & SHF_ALLOC) ||
		    !ksym_diff_concerns(diff, symbol.name))
			continue;

		struct ksym_size_change entry = { without_numbers(symbol.name), pair->module,
						  .is_function =
							  section.header.sh_flags & SHF_EXECINSTR };

		entry.sizes[side] = symbol.size;
		pair->totals[side] += symbol.size;
		if (!entry.symbol || !ksym_push(&pair->changes, entry)) {
			free(entry.symbol);
			return ksym_fail_memory(err);
		}
	}
	return 0;
}

static int compare_names(const void *left, const void *right)
{
	const struct ksym_size_change *a = left, *b = right;

	return strcmp(a->symbol, b->symbol) ?: strcmp(a->module ?: "", b->module ?: "");
}

/* Adds up the entries of each name, and keeps the sums that differ. */
static void merge_by_name(struct ksym_size_changes *changes)
{
	size_t kept = 0;

	ksym_sort(changes, compare_names);
	for (size_t i = 0; i < changes->count;) {
		struct ksym_size_change sum = changes->items[i++];

		for (; i < changes->count && !compare_names(&sum, &changes->items[i]); i++) {
			sum.sizes[KSYM_OLD] += changes->items[i].sizes[KSYM_OLD];
			sum.sizes[KSYM_NEW] += changes->items[i].sizes[KSYM_NEW];
			sum.is_function |= changes->items[i].is_function;
			free(changes->items[i].symbol);
		}
		if (ksym_size_growth(sum.sizes))
			changes->items[kept++] = sum;
		else
			free(sum.symbol);
	}
	changes->count = kept;
}

static void compare_pair(void *context, size_t index)
{
	struct job *job = context;
	struct pair *pair = &job->pairs.items[index];
	struct ksym_error err;

	for (size_t side = 0; side < KSYM_SIDES; side++) {
		if (!pair->paths[side] || !add_symbols(pair, side, job->diff, &err))
			continue;
		ksym_error_prefix(&err, pair->paths[side]->shown);
		pair->failed_side = side;
		if (err.status != KSYM_ENOMEM && (pair->failure = malloc(sizeof(err))))
			*pair->failure = err;
		pair->out_of_memory = !pair->failure;
		return;
	}
	merge_by_name(&pair->changes);
}

/* Takes the paths over. */
static bool add_pair(struct job *job, const char *module, struct ksym_path *old,
		     struct ksym_path *new)
{
	if (ksym_push(&job->pairs, (struct pair){ .module = module, { old, new } }))
		return true;
	free(old);
	free(new);
	return false;
}

static bool add_known_pair(struct job *job, const char *module, const struct ksym_file *old,
			   const struct ksym_file *new)
{
	KSYM_FREED struct ksym_path *old_path = ksym_path_copy(old->location);
	KSYM_FREED struct ksym_path *new_path = ksym_path_copy(new->location);

	return old_path && new_path &&
	       add_pair(job, module, KSYM_TAKE(old_path), KSYM_TAKE(new_path));
}

static bool add_cores(struct job *job)
{
	const struct ksym_file *files[KSYM_SIDES] = { 0 };

	for (size_t i = 0; i < KSYM_SIDES; i++) {
		struct ksym_side *side = &job->diff->sides[i];
		const struct ksym_object_symbols *core =
			ksym_object_symbols(ksym_kernel_core(side->kernel));

		if (core->source == KSYM_FROM_VMLINUX)
			files[i] = core->file;
		else if (
			core->failure == KSYM_NO_MEMORY ||
			!ksym_side_note(
				side,
				"the core kernel's sizes are only in a vmlinux with symbols, as in the debug package"))
			return false;
	}
	return !files[KSYM_OLD] || !files[KSYM_NEW] ||
	       add_known_pair(job, NULL, files[KSYM_OLD], files[KSYM_NEW]);
}

/* What tells whether a module that has no file on one side is really not part of it. */
struct presence {
	struct ksym_finder *finder; /* NULL if the side is one module */
	bool has_all;
	struct ksym_names absent; /* from the disk, but not from modules.dep */
	size_t unknown;
};

/* False if it cannot be told whether the side has the module. */
static bool locate(struct presence *presence, const struct ksym_side *side, const char *module,
		   struct ksym_path **path)
{
	*path = presence->finder ? ksym_installed_file(presence->finder, module) :
				   ksym_path_copy(side->module->location);
	if (*path || (presence->has_all && !ksym_finder_has(presence->finder, module) &&
		      !ksym_names_have(&presence->absent, module)))
		return true;
	presence->unknown++;
	return false;
}

static bool add_modules(struct job *job)
{
	struct ksym_side *sides = job->diff->sides;
	struct ksym_names *modules = &job->diff->modules;
	const struct ksym_side *single = &sides[sides[KSYM_NEW].module ? KSYM_NEW : KSYM_OLD];
	struct presence presences[KSYM_SIDES] = { 0 };
	bool is_whole = !single->module || ksym_names_add(modules, strdup(single->module_name));

	for (size_t i = 0; i < KSYM_SIDES; i++) {
		if (!sides[i].kernel)
			continue;
		presences[i].finder = ksym_kernel_finder(sides[i].kernel);
		presences[i].has_all = ksym_side_has_all_modules(&sides[i]);
		ksym_absent_modules(presences[i].finder, &presences[i].absent);
		if (!single->module)
			ksym_finder_list(presences[i].finder, modules);
	}
	ksym_each(module, modules) {
		KSYM_FREED struct ksym_path *old = NULL, *new = NULL;

		if (locate(&presences[KSYM_OLD], &sides[KSYM_OLD], *module, &old) &&
		    locate(&presences[KSYM_NEW], &sides[KSYM_NEW], *module, &new))
			is_whole &= add_pair(job, *module, KSYM_TAKE(old), KSYM_TAKE(new));
	}
	for (size_t i = 0; i < KSYM_SIDES; i++) {
		const size_t unknown = presences[i].unknown;

		is_whole &=
			presences[i].finder || !unknown; /* a lone module's path is only copied */
		if (unknown)
			is_whole &= ksym_side_note(&sides[i],
						   "it has no file to compare for %zu module%s",
						   unknown, plural(unknown));
		ksym_names_release(&presences[i].absent);
	}
	return is_whole;
}

/* A file that was named stands for itself alone, as it does for bloat-o-meter. */
static bool find_pairs(struct job *job)
{
	const struct ksym_side *old = &job->diff->sides[KSYM_OLD];
	const struct ksym_side *new = &job->diff->sides[KSYM_NEW];

	if (old->kind == KSYM_SIDE_SYMVERS || new->kind == KSYM_SIDE_SYMVERS)
		return true;
	if (old->kernel && new->kernel && !add_cores(job))
		return false;
	return old->kind == KSYM_SIDE_IMAGE || new->kind == KSYM_SIDE_IMAGE || add_modules(job);
}

static int collect(struct job *job, struct pair *pair, struct ksym_error *err)
{
	struct ksym_diff *diff = job->diff;
	struct ksym_side *side = &diff->sides[pair->failed_side];

	if (pair->failure && job->pairs.count == 1)
		return ksym_fail_as(err, pair->failure);
	if (pair->failure)
		return ksym_side_note(side, "%s", pair->failure->message) ? 0 :
									    ksym_fail_memory(err);
	if (pair->out_of_memory || !ksym_reserve(&diff->sizes, pair->changes.count))
		return ksym_fail_memory(err);
	ksym_each(change, &pair->changes)
		diff->sizes.items[diff->sizes.count++] = *change;
	free(ksym_take_items(&pair->changes));
	diff->totals[KSYM_OLD] += pair->totals[KSYM_OLD];
	diff->totals[KSYM_NEW] += pair->totals[KSYM_NEW];
	return 0;
}

static int compare_growth(const void *left, const void *right)
{
	const struct ksym_size_change *a = left, *b = right;

	return KSYM_ORDER(ksym_size_growth(b->sizes), ksym_size_growth(a->sizes)) ?:
		       compare_names(a, b);
}

int ksym_diff_sizes(struct ksym_diff *diff, struct ksym_error *err)
{
	KSYM_CLEANUP(release_job) struct job job = { .diff = diff };

	if (!find_pairs(&job) || ksym_diff_lacked_memory(diff))
		return ksym_fail_memory(err);
	if (!job.pairs.count)
		return ksym_fail(
			err, KSYM_ENOENT,
			"cannot compare the sizes in %s and %s: that takes the vmlinux of both, or the same module of both",
			diff->sides[KSYM_OLD].given, diff->sides[KSYM_NEW].given);
	ksym_in_parallel(job.pairs.count, compare_pair, &job);
	ksym_each(pair, &job.pairs)
		if (collect(&job, pair, err))
			return (int)err->status;
	ksym_sort(&diff->sizes, compare_growth);
	return 0;
}
