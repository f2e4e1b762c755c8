/* The order in which paths pass a function's instructions, and those that they must pass. */
#include "access/private.h"

#define SWITCH_LIMIT 16

/* Adds what a root leads to and no earlier one does, each step after those that it leads to. */
static bool walk_from(struct graph *graph, uint32_t root)
{
	KSYM_FREED KSYM_VECTOR(struct edge) path = { 0 };
	struct step *steps = graph->steps.items;
	bool ok = ksym_push(&path, (struct edge){ .to = root, .next_out = steps[root].first_out });

	steps[root].is_root = true;
	steps[root].rank = 1;
	while (ok && path.count) {
		struct edge *top = &path.items[path.count - 1];
		const struct edge *edge = &graph->edges.items[top->next_out];

		if (!top->next_out) {
			ok = ksym_push(&graph->order, top->to);
			path.count--;
			continue;
		}
		top->next_out = edge->next_out;
		if (!steps[edge->to].rank) {
			steps[edge->to].rank = 1;
			ok = ksym_push(&path,
				       (struct edge){ .to = edge->to,
						      .next_out = steps[edge->to].first_out });
		}
	}
	return ok;
}

/*
 * Code that nothing else leads to is taken for the cases of a switch, if there is one. With too
 * many switches to connect them all, it stays code that is reached in an unknown way.
 */
static bool connect_cases(struct graph *graph)
{
	uint32_t jumps[SWITCH_LIMIT];
	size_t count = 0;
	bool ok = true;

	for (uint32_t i = 0; i < graph->steps.count; i++) {
		if (!graph->steps.items[i].effect.is_indirect || !graph->steps.items[i].leaves)
			continue;
		if (count == SWITCH_LIMIT)
			return true;
		jumps[count++] = i;
	}
	for (uint32_t i = 1; i < graph->steps.count; i++)
		if (!graph->steps.items[i].first_in &&
		    graph->steps.items[i].effect.control != KSYM_ENDS_PATH &&
		    graph->steps.items[i].effect.control != KSYM_IS_PADDING)
			for (size_t j = 0; j < count; j++)
				ok = ok && ksym_graph_connect(graph, jumps[j], i);
	return ok;
}

static uint32_t common_dominator(const struct step *steps, uint32_t a, uint32_t b)
{
	while (a != b && a != NO_STEP && b != NO_STEP) {
		if (steps[a].rank > steps[b].rank)
			a = steps[a].dominator;
		else
			b = steps[b].dominator;
	}
	return a == b ? a : NO_STEP;
}

/* The first round leaves loops out. False once nothing changes. */
static bool refine_dominators(struct graph *graph, bool is_first)
{
	struct step *steps = graph->steps.items;
	bool has_changed = is_first;

	ksym_each(at, &graph->order) {
		uint32_t dominator = NO_STEP;
		bool has_one = steps[*at].is_root;

		each_edge_into(edge, graph, *at) {
			if (!steps[edge->from].rank ||
			    (is_first && steps[edge->from].rank >= steps[*at].rank))
				continue;
			dominator = has_one ? common_dominator(steps, dominator, edge->from) :
					      edge->from;
			has_one = true;
		}
		has_changed |= dominator != steps[*at].dominator;
		steps[*at].dominator = dominator;
	}
	return has_changed;
}

static void number_tree(struct graph *graph)
{
	struct step *steps = graph->steps.items;
	uint32_t next_tree = 1;

	/* At first, each start counts from that of the step's dominator. */
	for (size_t i = graph->order.count; i--;) {
		struct step *step = &steps[graph->order.items[i]];
		uint32_t *taken =
			step->dominator == NO_STEP ? &next_tree : &steps[step->dominator].tree_size;

		step->tree_start = *taken + 1;
		*taken += ++step->tree_size;
	}
	ksym_each(at, &graph->order)
		if (steps[*at].dominator != NO_STEP)
			steps[*at].tree_start += steps[steps[*at].dominator].tree_start;
}

bool ksym_graph_order(struct graph *graph)
{
	struct step *steps = graph->steps.items;

	if (!connect_cases(graph))
		return false;
	for (uint32_t i = 0; i < graph->steps.count; i++)
		if (!steps[i].rank && (!i || steps[i].effect.control != KSYM_IS_PADDING) &&
		    !walk_from(graph, i))
			return false;

	uint32_t *order = graph->order.items;

	for (size_t i = 0, j = graph->order.count; i < j--; i++) {
		const uint32_t first = order[i];

		order[i] = order[j];
		order[j] = first;
	}
	for (uint32_t i = 0; i < graph->order.count; i++)
		steps[order[i]].rank = i + 1;
	for (bool is_first = true; refine_dominators(graph, is_first);)
		is_first = false;
	number_tree(graph);
	return true;
}
