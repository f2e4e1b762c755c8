/* Comparing two lists of exports. What either side cannot show is noted, and is no change. */
#include "diff/diff.h"

#include "base/text.h"
#include "modules/rename.h"

struct comparison {
	struct ksym_diff *diff;
	const struct ksym_side_exports *old, *new;
	bool *is_new_name; /* for each of the new exports: whether it is an old one renamed */

	/* Exports that a side does not show well enough to compare. */
	struct {
		size_t crcs, details, exporters, prototypes;
	} lacking[KSYM_SIDES];
	size_t compared_crcs;
	struct ksym_error failure;
	bool out_of_memory;
};

static void add(struct comparison *comparison, enum ksym_change_kind kind,
		const struct ksym_side_export *old, const struct ksym_side_export *new)
{
	const struct ksym_change change = { kind, (old ?: new)->name, { old, new } };

	if (ksym_diff_concerns(comparison->diff, change.symbol))
		comparison->out_of_memory |= !ksym_push(&comparison->diff->changes, change);
}

static bool differ(const char *a, const char *b)
{
	return strcmp(a ?: "", b ?: "") != 0;
}

/* Equal CRCs show that nothing changed which a module can see. */
static void compare_layouts(struct comparison *comparison, const struct ksym_side_export *old,
			    const struct ksym_side_export *new)
{
	struct ksym_diff *diff = comparison->diff;

	if (diff->importers.count && ksym_diff_concerns(diff, old->name) && old->prototype &&
	    new->prototype && !(old->has_crc && new->has_crc && old->crc == new->crc) &&
	    !comparison->failure.status)
		ksym_layouts_add(&diff->layouts, diff->sides, old, new, &comparison->failure);
}

static void compare_kept(struct comparison *comparison, const struct ksym_side_export *old,
			 const struct ksym_side_export *new)
{
	if (differ(old->module, new->module))
		add(comparison, KSYM_CHANGE_MOVED, old, new);
	if (ksym_diff_concerns(comparison->diff, old->name)) {
		comparison->lacking[KSYM_OLD].details += old->name_only;
		comparison->lacking[KSYM_NEW].details += new->name_only;
		comparison->lacking[KSYM_OLD].crcs += !old->name_only && !old->has_crc;
		comparison->lacking[KSYM_NEW].crcs += !new->name_only && !new->has_crc;
		comparison->lacking[KSYM_OLD].prototypes += !old->prototype && new->prototype;
		comparison->lacking[KSYM_NEW].prototypes += !new->prototype && old->prototype;
	}
	if (old->name_only || new->name_only)
		return;
	if (ksym_prototypes_differ(old, new))
		add(comparison, KSYM_CHANGE_PROTOTYPE, old, new);
	compare_layouts(comparison, old, new);
	if (old->gpl_only != new->gpl_only)
		add(comparison, KSYM_CHANGE_LICENCE, old, new);
	if (differ(old->namespace, new->namespace))
		add(comparison, KSYM_CHANGE_NAMESPACE, old, new);
	if (!old->has_crc || !new->has_crc)
		return;
	comparison->compared_crcs++;
	if (old->crc != new->crc)
		add(comparison, KSYM_CHANGE_CRC, old, new);
}

/* Whether a side would list this export of the other side's, if it had it in the same place. */
static bool would_list(const struct ksym_diff *diff, size_t side,
		       const struct ksym_side_export *export)
{
	return ksym_diff_is_of_modules(diff) ||
	       ksym_side_exports_cover(&diff->exports[side], export->module);
}

static void add_if_missed(struct comparison *comparison, size_t side,
			  const struct ksym_side_export *export)
{
	if (!would_list(comparison->diff, side, export))
		comparison->lacking[side].exporters +=
			export->module && ksym_diff_concerns(comparison->diff, export->name);
	else if (side == KSYM_OLD)
		add(comparison, KSYM_CHANGE_ADDED, NULL, export);
	else
		add(comparison, KSYM_CHANGE_REMOVED, export, NULL);
}

static bool was_exported(void *comparison, const char *name)
{
	return ksym_side_export_named(((struct comparison *)comparison)->old, name);
}

static bool is_exported(void *comparison, const char *name)
{
	return ksym_side_export_named(((struct comparison *)comparison)->new, name);
}

/* It takes one name that surely went, and one that surely came. */
static bool add_if_renamed(struct comparison *comparison, const struct ksym_side_export *old)
{
	char name[KSYM_NAME_LIMIT];

	if (!would_list(comparison->diff, KSYM_NEW, old) ||
	    !ksym_find_rename(old->name, was_exported, is_exported, comparison, name))
		return false;

	const struct ksym_side_export *new = ksym_side_export_named(comparison->new, name);

	if (was_exported(comparison, name) || !would_list(comparison->diff, KSYM_OLD, new))
		return false;
	add(comparison, KSYM_CHANGE_RENAMED, old, new);
	compare_layouts(comparison, old, new);

	/* A module that imports only the new name should still see it come. */
	comparison->is_new_name[new - comparison->new->items] =
		ksym_diff_concerns(comparison->diff, old->name);
	return true;
}

static void compare_lists(struct comparison *comparison)
{
	ksym_each(old, comparison->old) {
		const struct ksym_side_export *new =
			ksym_side_export_named(comparison->new, old->name);

		if (new)
			compare_kept(comparison, old, new);
		else if (!add_if_renamed(comparison, old))
			add_if_missed(comparison, KSYM_NEW, old);
	}
	ksym_each(new, comparison->new)
		if (!was_exported(comparison, new->name) &&
		    !comparison->is_new_name[new - comparison->new->items])
			add_if_missed(comparison, KSYM_OLD, new);
}

/* Where no CRC or anything else has changed, a changed struct counts as part of the prototype. */
static void add_passers(struct comparison *comparison)
{
	struct ksym_diff *diff = comparison->diff;

	ksym_layouts_finish(&diff->layouts);
	ksym_each(layout, &diff->layouts)
		ksym_each(symbol, &layout->symbols)
			if (!ksym_first(change, &diff->changes, !differ(change->symbol, *symbol)))
				add(comparison, KSYM_CHANGE_PROTOTYPE,
				    ksym_side_export_named(comparison->old, *symbol),
				    ksym_side_export_named(comparison->new, *symbol));
}

#define note(...) (comparison->out_of_memory |= !ksym_side_note(side, __VA_ARGS__))

static void note_limits(struct comparison *comparison, size_t which)
{
	struct ksym_side *side = &comparison->diff->sides[which];
	const struct ksym_side_exports *exports = &comparison->diff->exports[which];
	const size_t crcs = comparison->lacking[which].crcs;
	const size_t details = comparison->lacking[which].details;
	const size_t exporters = comparison->lacking[which].exporters;
	const size_t prototypes = comparison->lacking[which].prototypes;
	const enum ksym_change_kind lack =
		which == KSYM_OLD ? KSYM_CHANGE_ADDED : KSYM_CHANGE_REMOVED;

	if (side->kernel && !exports->has_all_modules &&
	    ksym_first(change, &comparison->diff->changes, change->kind == lack))
		note("%s modules were found, so an export that it seems to lack may be in one",
		     exports->read.count ? "only some of its" : "none of its");
	if (exporters && !side->module)
		note("%zu export%s of modules that it does not show went uncompared", exporters,
		     plural(exporters));
	if (details)
		note("only the names of %zu export%s are known, and not CRCs, licences or namespaces",
		     details, plural(details));
	if (exports->count && !ksym_first(export, exports, export->prototype))
		note("it shows no types, so no prototypes were compared");
	else if (prototypes)
		note("it has no prototypes to compare for %zu function%s", prototypes,
		     plural(prototypes));
	if (crcs && !comparison->compared_crcs)
		note("it has no CRCs, as without CONFIG_MODVERSIONS, so none were compared");
	else if (crcs)
		note("it has no CRCs to compare for %zu export%s", crcs, plural(crcs));
}

static int compare_changes(const void *left, const void *right)
{
	const struct ksym_change *a = left, *b = right;

	return KSYM_ORDER(a->kind, b->kind) ?: strcmp(a->symbol, b->symbol);
}

static int read_side(void *context, size_t side, struct ksym_error *err)
{
	struct ksym_diff *diff = context;

	return ksym_side_read_exports(&diff->sides[side], &diff->exports[side], err);
}

/* An empty list of changes must mean that there are none. */
static int check_overlap(const struct ksym_diff *diff, struct ksym_error *err)
{
	const struct ksym_side_exports *old = &diff->exports[KSYM_OLD];
	const struct ksym_side_exports *new = &diff->exports[KSYM_NEW];

	if (ksym_diff_is_of_modules(diff) || (old->has_core && new->has_core) ||
	    ksym_first(module, &old->read, ksym_side_exports_cover(new, *module)) ||
	    ksym_first(module, &new->read, ksym_side_exports_cover(old, *module)))
		return 0;
	return ksym_fail(
		err, KSYM_ENOENT,
		"cannot compare %s with %s: neither the core kernel's exports nor any module's are known for both",
		diff->sides[KSYM_OLD].given, diff->sides[KSYM_NEW].given);
}

int ksym_diff_exports(struct ksym_diff *diff, struct ksym_error *err)
{
	if (ksym_on_both_sides(read_side, diff, err))
		return (int)err->status;
	if (ksym_diff_lacked_memory(diff))
		return ksym_fail_memory(err);
	if (check_overlap(diff, err))
		return (int)err->status;

	KSYM_FREED bool *is_new_name = calloc(diff->exports[KSYM_NEW].count + 1, sizeof(bool));
	struct comparison comparison = { diff, &diff->exports[KSYM_OLD], &diff->exports[KSYM_NEW],
					 .is_new_name = is_new_name };

	if (!is_new_name)
		return ksym_fail_memory(err);
	compare_lists(&comparison);
	if (ksym_fail_as(err, &comparison.failure))
		return (int)err->status;
	add_passers(&comparison);
	note_limits(&comparison, KSYM_OLD);
	note_limits(&comparison, KSYM_NEW);
	ksym_sort(&diff->changes, compare_changes);
	return comparison.out_of_memory || ksym_diff_lacked_memory(diff) ? ksym_fail_memory(err) :
									   0;
}
