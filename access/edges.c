/* Finding a step of a graph, and leading a path to it. */
#include "access/private.h"

uint32_t ksym_graph_step(const struct graph *graph, const struct part *part, uint64_t offset)
{
	const struct step *step = ksym_last_up_to(graph->steps.items + part->first,
						  part->end - part->first, offset, offset);

	return step && step->offset == offset ? (uint32_t)(step - graph->steps.items) : NO_STEP;
}

bool ksym_graph_connect(struct graph *graph, uint32_t from, uint32_t to)
{
	struct step *steps = graph->steps.items;

	if (from == NO_STEP || to == NO_STEP)
		return true;
	if (!ksym_push(&graph->edges,
		       (struct edge){ from, to, steps[to].first_in, steps[from].first_out }))
		return false;
	steps[to].first_in = steps[from].first_out = (uint32_t)graph->edges.count - 1;
	return true;
}
