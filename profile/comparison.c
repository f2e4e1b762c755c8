/* Merges the stacks of two profiles by name, since their addresses and sizes may differ. */
#include "profile/private.h"

struct merge {
	struct ksym_stacks *stacks;
	struct ksym_call_tree tree;
	struct ksym_memo children;
};

/* The node of the merged tree that has this one's label and module under `parent`; 0 on failure. */
static uint32_t find_child(struct merge *merge, uint32_t parent, struct ksym_node node)
{
	const char *module = ksym_stacks_module(merge->stacks, &node);
	struct ksym_memo_entry *entry = ksym_memo_of(
		&merge->children, parent, ksym_hash_bytes(ksym_stacks_label(merge->stacks, &node)),
		ksym_hash_string(module ?: ""));
	const struct ksym_node added = { .function = node.function,
					 .is_comm = node.is_comm,
					 .is_base = node.is_base,
					 .parent = parent,
					 .depth = node.depth };

	return ksym_memo_fill(entry, &merge->tree, added) ? entry->value - 1 : 0;
}

static bool add_side(struct merge *merge, const struct ksym_call_tree *tree, enum ksym_side side)
{
	KSYM_FREED uint32_t *merged = calloc(tree->count, sizeof(*merged));

	for (size_t i = 0; merged && i < tree->count; i++) {
		struct ksym_node node = tree->items[i];

		node.is_base = side == KSYM_BEFORE;
		if (i && !(merged[i] = find_child(merge, merged[node.parent], node)))
			return false;

		struct ksym_sides *sides = &merge->stacks->sides[merged[i]];
		const double share = ksym_percent(node.self, tree->items[0].total);

		ksym_weight_add(&sides->self[side], node.self);
		ksym_weight_add(&sides->total[side], node.total);
		ksym_weight_add(&merge->tree.items[merged[i]].self,
				(struct ksym_weight){ node.self.samples, share });
	}
	return merged;
}

static void merge_release(struct merge *merge)
{
	free(merge->tree.items);
	ksym_memo_release(&merge->children);
}

static bool add_base(struct ksym_stacks *stacks, const struct ksym_view *view)
{
	KSYM_CLEANUP(merge_release) struct merge merge = { .stacks = stacks };
	struct ksym_view base = *view;

	base.profile = view->base;
	base.event = view->base_event;
	base.base = NULL;
	stacks->base = calloc(1, sizeof(*stacks->base));
	if (!stacks->base || !ksym_stacks_make(stacks->base, &base))
		return false;
	stacks->sides =
		calloc(stacks->tree.count + stacks->base->tree.count, sizeof(*stacks->sides));
	if (!stacks->sides || !ksym_push(&merge.tree, (struct ksym_node){ 0 }) ||
	    !add_side(&merge, &stacks->tree, KSYM_AFTER) ||
	    !add_side(&merge, &stacks->base->tree, KSYM_BEFORE) ||
	    !ksym_call_tree_finish(&merge.tree))
		return false;

	const struct ksym_call_tree unmerged = stacks->tree;

	stacks->tree = merge.tree;
	merge.tree = unmerged;
	return true;
}

bool ksym_stacks_make_with_base(struct ksym_stacks *stacks, const struct ksym_view *view)
{
	return ksym_stacks_make(stacks, view) && (!view->base || add_base(stacks, view));
}
