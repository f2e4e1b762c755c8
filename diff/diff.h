/* What changed between two kernels, or two builds of a module. */
#pragma once

#include "diff/exports.h"
#include "diff/layouts.h"
#include "modules/imports.h"

/* Those that are likeliest to need a change to a module's source come first. */
enum ksym_change_kind {
	KSYM_CHANGE_REMOVED,
	KSYM_CHANGE_RENAMED,
	KSYM_CHANGE_PROTOTYPE,
	KSYM_CHANGE_LICENCE,
	KSYM_CHANGE_NAMESPACE,
	KSYM_CHANGE_MOVED,
	KSYM_CHANGE_ADDED,
	KSYM_CHANGE_CRC,
	KSYM_CHANGE_KINDS
};

struct ksym_change {
	enum ksym_change_kind kind;
	const char *symbol;
	const struct ksym_side_export *exports[KSYM_SIDES]; /* NULL on a side that lacks it */
};

/* False too if either is not known. */
static inline bool ksym_prototypes_differ(const struct ksym_side_export *old,
					  const struct ksym_side_export *new)
{
	return old->prototype && new->prototype && old->digest != new->digest;
}

/* A module to whose imports the comparison is narrowed. */
struct ksym_importer {
	struct ksym_file *file;
	char name[KSYM_MODULE_NAME_SIZE];
	struct ksym_imports imports;

	struct ksym_explanation *verdict; /* on loading it into the new side, if that is a kernel */
	bool is_stopped;
};

/* As in the kernel's bloat-o-meter, all of an object's symbols with one name count as one. */
struct ksym_size_change {
	char *symbol;
	const char *module; /* NULL for the core kernel */
	bool is_function;
	uint64_t sizes[KSYM_SIDES]; /* 0 on a side that lacks it */
};

KSYM_NAMED_VECTOR(ksym_size_changes, struct ksym_size_change);

static inline int64_t ksym_size_growth(const uint64_t sizes[static KSYM_SIDES])
{
	return (int64_t)(sizes[KSYM_NEW] - sizes[KSYM_OLD]);
}

/* Start it zeroed, and release it whatever fails. */
struct ksym_diff {
	struct ksym_side sides[KSYM_SIDES];
	KSYM_VECTOR(struct ksym_importer) importers;

	/* From ksym_diff_exports(). */
	struct ksym_side_exports exports[KSYM_SIDES];
	KSYM_VECTOR(struct ksym_change) changes; /* by kind, and then by symbol */
	struct ksym_layout_changes layouts; /* only for importers */

	/* From ksym_diff_sizes(). */
	struct ksym_size_changes sizes; /* the largest growth first */
	uint64_t totals[KSYM_SIDES];
	struct ksym_names modules;
};

/* `names` are the sides, and are borrowed. `importers` are paths, and end with NULL. */
int ksym_diff_open(struct ksym_diff *diff, char *const names[static KSYM_SIDES],
		   const char *const *importers, const struct ksym_options *options,
		   struct ksym_error *err);
void ksym_diff_release(struct ksym_diff *diff);

/* Each adds to the sides' notes. */
int ksym_diff_exports(struct ksym_diff *diff, struct ksym_error *err);
int ksym_diff_sizes(struct ksym_diff *diff, struct ksym_error *err);

/* Sets each importer's `verdict` and `is_stopped`, after either of those. */
int ksym_diff_judge(struct ksym_diff *diff, struct ksym_error *err);

/* Whether a side's files may have seemed absent for that reason. */
bool ksym_diff_lacked_memory(const struct ksym_diff *diff);

/* Whether an importer uses the symbol, or there are none. */
bool ksym_diff_concerns(const struct ksym_diff *diff, const char *symbol);

/* Whether both are single modules, which are then compared whatever their names. */
static inline bool ksym_diff_is_of_modules(const struct ksym_diff *diff)
{
	return diff->sides[KSYM_OLD].module && diff->sides[KSYM_NEW].module;
}

/* Runs one step for both sides at once. If both fail, the error is the old one's. */
typedef int ksym_side_step(void *context, size_t side, struct ksym_error *err);
int ksym_on_both_sides(ksym_side_step *step, void *context, struct ksym_error *err);
