/* The rows of a view, and its trees of calls. */
#include <math.h>

#include "profile/private.h"

static int compare_weights(struct ksym_weight a, struct ksym_weight b)
{
	return KSYM_ORDER(b.period, a.period) ?: KSYM_ORDER(b.samples, a.samples);
}

static int compare_texts(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : !a - !b;
}

/* Rows of equal weight come in an order that does not depend on that of the samples. */
static int compare_rows(const void *left, const void *right, void *context)
{
	const unsigned int keys = ((const struct ksym_view *)context)->keys;
	const struct ksym_row *a = left, *b = right;
	const struct ksym_profile *p = a->profile, *q = b->profile;
	const uint32_t f = a->frame.function, g = b->frame.function;
	int order = KSYM_ORDER(fabs(b->change), fabs(a->change));

	order = order ?: compare_weights(a->total, b->total);
	order = order ?: compare_weights(a->self, b->self);
	if (!order && keys & KSYM_KEY_COMM)
		order = strcmp(p->comms.items[a->comm], q->comms.items[b->comm]);
	order = order ?: KSYM_ORDER(ksym_pair(a->pid, a->tid), ksym_pair(b->pid, b->tid));
	order = order ?: KSYM_ORDER(a->cpu, b->cpu);
	if (!order && keys & KSYM_KEY_MODULE)
		order = compare_texts(ksym_function_module(p, f), ksym_function_module(q, g));
	if (!order && keys & KSYM_KEY_SRCLINE)
		order = compare_texts(a->frame.file, b->frame.file) ?:
				KSYM_ORDER(a->frame.line, b->frame.line);
	order = order ?: compare_texts(p->functions.items[f].name, q->functions.items[g].name);
	return order ?:
		       KSYM_ORDER(ksym_function_answer(p, f)->address,
				  ksym_function_answer(q, g)->address);
}

static struct ksym_sums weigh_rows(struct ksym_walk *walk, const struct ksym_view *view)
{
	const bool is_base = view->profile == view->base;

	ksym_walk_start(walk, view);
	while (ksym_walk_next(walk, view->children)) {
		for (size_t turn = 0; turn < ksym_walk_depth(walk); turn++) {
			const uint32_t position = ksym_walk_visit(walk, ksym_walk_at(walk, turn));

			if (position == KSYM_UNKNOWN)
				continue;

			struct ksym_row *row = &walk->rows.items[position];

			ksym_weight_add(is_base ? &row->base : &row->total, walk->tally->weight);
			if (!turn && !is_base)
				ksym_weight_add(&row->self, walk->tally->weight);
		}
	}
	return walk->sums;
}

bool ksym_view_rows(const struct ksym_view *view, struct ksym_rows *rows)
{
	KSYM_CLEANUP(ksym_walk_release) struct ksym_walk walk = { 0 };
	struct ksym_view base = *view;

	base.profile = view->base;
	base.event = view->base_event;
	*rows = (struct ksym_rows){ .sums = weigh_rows(&walk, view) };
	if (view->base)
		rows->base_sums = weigh_rows(&walk, &base);
	if (walk.failed)
		return false;
	ksym_each(row, &walk.rows) {
		const double now = ksym_percent(row->total, rows->sums.whole);
		const double before = ksym_percent(row->base, rows->base_sums.whole);

		row->change = view->base ? now - before : 0;
		if (now >= view->percent_limit || before >= view->percent_limit)
			walk.rows.items[rows->count++] = *row;
	}
	rows->capacity = rows->count;
	rows->items = ksym_take_items(&walk.rows);
	if (rows->count)
		qsort_r(rows->items, rows->count, sizeof(*rows->items), compare_rows, (void *)view);
	return true;
}

static uint32_t descend(struct ksym_walk *walk, uint32_t parent, uint32_t function, bool is_comm)
{
	const struct ksym_profile *profile = walk->view->profile;
	struct ksym_memo_entry *entry =
		walk->joins_unnamed && !is_comm && !profile->functions.items[function].name ?
			ksym_memo_of(&walk->children, parent,
				     (uintptr_t)ksym_function_module(profile, function)) :
			ksym_memo_of(&walk->children, ksym_pair(parent, function));
	const struct ksym_node added = { .function = function,
					 .is_comm = is_comm,
					 .parent = parent,
					 .depth = walk->tree->items[parent].depth + 1 };

	if (ksym_memo_fill(entry, walk->tree, added))
		return entry->value - 1;
	walk->failed = true;
	return 0;
}

static uint32_t descend_to_frame(struct ksym_walk *walk, uint32_t parent, size_t depth)
{
	return descend(walk, parent,
		       walk->view->profile->frames.items[walk->frames.items[depth]].function,
		       false);
}

static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct ksym_node *nodes = context;
	const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return compare_weights(nodes[a].total, nodes[b].total) ?: KSYM_ORDER(a, b);
}

static bool sort_children(struct ksym_node *nodes, struct ksym_node *parent)
{
	KSYM_FREED KSYM_VECTOR(uint32_t) order = { 0 };

	for (uint32_t child = parent->child; child; child = nodes[child].sibling)
		if (!ksym_push(&order, child))
			return false;
	if (order.count)
		qsort_r(order.items, order.count, sizeof(*order.items), compare_nodes, nodes);
	for (parent->child = 0; order.count; parent->child = order.items[order.count])
		nodes[order.items[--order.count]].sibling = parent->child;
	return true;
}

bool ksym_call_tree_finish(struct ksym_call_tree *tree)
{
	struct ksym_node *nodes = tree->items;

	for (size_t i = tree->count; i--;) {
		struct ksym_node *node = &nodes[i], *parent = &nodes[node->parent];

		if (nodes[node->child].sibling && !sort_children(nodes, node))
			return false;
		ksym_weight_add(&node->total, node->self);
		if (!i)
			break;
		ksym_weight_add(&parent->total, node->total);
		node->sibling = parent->child;
		parent->child = (uint32_t)i;
	}
	return true;
}

bool ksym_view_calls(const struct ksym_view *view, struct ksym_call_tree *tree)
{
	KSYM_CLEANUP(ksym_walk_release)
	struct ksym_walk walk = { .tree = tree, .joins_unnamed = true };
	KSYM_CLEANUP(ksym_memo_release) struct ksym_memo stack_ends = { 0 };

	ksym_walk_start(&walk, view);
	walk.failed |= !ksym_push(tree, (struct ksym_node){ 0 });
	while (ksym_walk_next(&walk, view->children)) {
		const struct ksym_tally *tally = walk.tally;
		const size_t own_frames =
			view->profile->options.inlines ?
				view->profile->sites.items[tally->site].frame_count :
				1;
		uint32_t node =
			view->keys & KSYM_KEY_COMM ? descend(&walk, 0, tally->comm, true) : 0;
		struct ksym_memo_entry *end =
			ksym_memo_of(&stack_ends, ksym_pair(node, tally->stack));

		if (!end)
			return false;
		if (!end->value)
			ksym_walk_add_callers(&walk);
		for (size_t depth = walk.frames.count; !end->value && depth-- > own_frames;)
			node = descend_to_frame(&walk, node, depth);
		node = end->value = end->value ?: node;
		for (size_t depth = own_frames; depth--;)
			node = descend_to_frame(&walk, node, depth);
		ksym_weight_add(&tree->items[node].self, tally->weight);
	}
	return !walk.failed && ksym_call_tree_finish(tree);
}

bool ksym_view_callers(const struct ksym_view *view, const struct ksym_rows *rows,
		       double percent_limit, struct ksym_call_tree *tree)
{
	KSYM_CLEANUP(ksym_walk_release) struct ksym_walk walk = { .tree = tree };

	ksym_walk_start(&walk, view);
	walk.failed |= !ksym_push(tree, (struct ksym_node){ 0 });
	ksym_each(row, rows) {
		if (ksym_percent(row->total, rows->sums.whole) < percent_limit)
			break;
		tree->row_count++;
		walk.failed |=
			ksym_walk_add_row(&walk, row) == KSYM_UNKNOWN ||
			!ksym_push(tree, (struct ksym_node){ .function = row->frame.function });
	}
	while (ksym_walk_next(&walk, true)) {
		for (size_t turn = 0; turn < ksym_walk_depth(&walk); turn++) {
			const size_t depth = ksym_walk_at(&walk, turn);
			uint32_t node = ksym_walk_visit(&walk, depth);

			if (node++ >= tree->row_count)
				continue;
			for (size_t caller = depth + 1; caller < walk.frames.count; caller++)
				node = descend_to_frame(&walk, node, caller);
			ksym_weight_add(&tree->items[node].self, walk.tally->weight);
		}
	}
	if (walk.failed || !ksym_call_tree_finish(tree))
		return false;
	ksym_call_tree_prune(tree, rows->sums.whole, percent_limit);
	return true;
}

/* Siblings come heaviest first, so those after a light one are light too. */
void ksym_call_tree_prune(struct ksym_call_tree *tree, struct ksym_weight whole,
			  double percent_limit)
{
	ksym_each(node, tree) {
		if (ksym_percent(tree->items[node->child].total, whole) < percent_limit)
			node->child = 0;
		if (ksym_percent(tree->items[node->sibling].total, whole) < percent_limit)
			node->sibling = 0;
	}
}
