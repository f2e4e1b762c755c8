/* Ways to look at one event of a profile: ranked rows, trees of calls, and all its stacks. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* An empty list admits everything. Names may be globs. */
struct ksym_filter {
	struct ksym_names modules, symbols, comms;
	struct ksym_numbers pids, tids;
};

/* Also accepts perf's spellings: "[xfs]", "xfs.ko", "[kernel.kallsyms]". False without memory. */
bool ksym_filter_respell_modules(struct ksym_filter *filter);

struct ksym_view {
	const struct ksym_profile *profile;
	uint32_t event;
	unsigned int keys;
	bool children; /* callers get rows too, and rows are ranked by `total` */
	const struct ksym_filter *filter; /* may be NULL */
	bool is_relative; /* percentages are of the samples that pass the filter, not of all */
	bool no_idle; /* the idle loop counts nowhere; the profile needs KSYM_KEY_PID and callers */
	double percent_limit; /* rows under it are left out */

	/*
	 * An earlier profile to compare with, or NULL. Addresses and sizes differ between boots, so
	 * rows then go by name: a module's functions of one name share a row, as do those of none.
	 */
	const struct ksym_profile *base;
	uint32_t base_event;
};

/* Only the fields that the view's keys stand for mean anything. */
struct ksym_row {
	struct ksym_weight self;
	struct ksym_weight total; /* with its callees, each sample counted once */
	struct ksym_weight base; /* its total in the view's base */
	double change; /* from that to `total`, in percentage points */

	const struct ksym_profile *profile; /* the one that the rest refers to; may be the base */
	struct ksym_site_frame frame; /* for the module, the symbol and the source line */
	uint32_t comm, pid, tid, cpu;
};

struct ksym_sums {
	struct ksym_weight all; /* the event's kernel samples, less `idle` */
	struct ksym_weight idle; /* those that `no_idle` left out */
	struct ksym_weight shown; /* those that passed the filter */
	struct ksym_weight whole; /* whichever of the two counts as 100% */
};

/* Heaviest first, or with a base the largest change. free(rows.items) releases them. */
struct ksym_rows {
	struct ksym_row *items;
	size_t count, capacity;
	struct ksym_sums sums, base_sums;
};

/* For the weight of sleeps. */
static inline double ksym_milliseconds(struct ksym_weight weight)
{
	return weight.period / 1e6;
}

/* False if memory ran out. */
bool ksym_view_rows(const struct ksym_view *view, struct ksym_rows *rows);

/* Links are positions, and 0 is none. Siblings come heaviest first. */
struct ksym_node {
	struct ksym_weight total;
	struct ksym_weight self; /* the samples whose path ends here */
	uint32_t function; /* or the comm */
	bool is_comm;
	bool is_base; /* `function` is of the view's base */
	uint32_t parent, child, sibling;
	uint32_t depth; /* 0 for the root, and for the node of a row */
};

/* The root is at position 0. free(tree.items) releases it. */
struct ksym_call_tree {
	struct ksym_node *items;
	size_t count, capacity;
	size_t row_count; /* from ksym_view_callers() */
};

/* These fill a zeroed tree, and return false if memory ran out. */

/*
 * From the outermost function in, under the comm if that is a key. One node stands for all of a
 * module's addresses that have no name.
 */
bool ksym_view_calls(const struct ksym_view *view, struct ksym_call_tree *tree);

/* From each row out to its callers, down to `percent_limit`. Row N is at position N + 1. */
bool ksym_view_callers(const struct ksym_view *view, const struct ksym_rows *rows,
		       double percent_limit, struct ksym_call_tree *tree);

/* Unlinks the nodes that are under a percentage of `whole`. */
void ksym_call_tree_prune(struct ksym_call_tree *tree, struct ksym_weight whole,
			  double percent_limit);

/* The next node under `root`, parents first, or 0 after the last. */
static inline uint32_t ksym_call_tree_next(const struct ksym_call_tree *tree, uint32_t root,
					   uint32_t node)
{
	if (tree->items[node].child)
		return tree->items[node].child;
	while (node != root && !tree->items[node].sibling)
		node = tree->items[node].parent;
	return node == root ? 0 : tree->items[node].sibling;
}

/* These return false if memory ran out. They write no addresses, since people share the result. */

/*
 * A line "outer;inner COUNT" for each stack, or with a base "outer;inner BEFORE AFTER". It counts
 * samples, unless `by_period` or they are sleeps.
 */
bool ksym_write_folded(FILE *out, const struct ksym_view *view, bool by_period);

/* An interactive SVG file. With a base, its colours show what changed. */
bool ksym_write_flame_graph(FILE *out, const struct ksym_view *view);
