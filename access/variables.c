/* The variables that hold a value, and which of several names is the best. */
#include "access/query.h"

/* In instructions. */
#define LATENESS_LIMIT 8

static uint64_t size_of(const struct term *term)
{
	uint64_t size;

	return ksym_type_size(term->target, &size) ? size : 0;
}

/* A struct that inner code works out with container_of() may not be the one that is there. */
static bool is_derived_from(const struct term *larger, const struct term *smaller)
{
	if (larger->level != smaller->level)
		return larger->level < smaller->level;
	if (larger->depth != smaller->depth)
		return larger->depth > smaller->depth && larger->frame;
	return smaller->is_parameter && larger->frame;
}

static int compare_structs(const struct term *a, const struct term *b)
{
	const int by_size = KSYM_ORDER(size_of(a), size_of(b));

	if (by_size > 0 ? is_derived_from(a, b) : is_derived_from(b, a))
		return -by_size;
	return by_size;
}

bool ksym_term_is_better(const struct query *query, const struct term *new, const struct term *old)
{
	const enum fit fit = ksym_term_fit(new);

	return (KSYM_ORDER(fit, ksym_term_fit(old)) ?:
			(query->is_outermost && fit == FITS_STRUCT ? compare_structs(new, old) : 0) ?:
			KSYM_ORDER(new->precedence, old->precedence) ?:
			KSYM_ORDER(old->depth, new->depth)	     ?:
			KSYM_ORDER(old->detours, new->detours)) > 0;
}

/* A compiler may place a variable only after the first use of its value. */
static bool follows_directly(const struct graph *graph, uint32_t step, uint32_t later)
{
	for (; step < later && later - step < LATENESS_LIMIT; step++)
		if (graph->steps.items[step].effect.control > KSYM_IS_PADDING ||
		    graph->steps.items[step + 1].dominator != step)
			return false;
	return step == later;
}

/* Whether the variable got that value on every path to the step, and is not seen to lose it. */
static bool holds(const struct ksym_analysis *analysis, const struct binding *binding,
		  uint32_t step)
{
	const struct binding *other = binding,
			     *end = analysis->bindings.items + analysis->bindings.count;
	const struct graph *graph = &analysis->graph;

	if (is_current(binding, step) || !dominates(graph, binding->first, step))
		return is_current(binding, step) || follows_directly(graph, step, binding->first);
	while (other[-1].local == binding->local)
		other--;
	for (; other < end && other->local == binding->local; other++)
		if (other->piece == binding->piece && other->is_address == binding->is_address &&
		    !same_value(other->value, binding->value) &&
		    dominates(graph, binding->first, other->first) &&
		    dominates(graph, other->first, step))
			return false;
	return true;
}

void ksym_name_by_variables(const struct query *query, struct value value, struct term *best)
{
	const struct ksym_analysis *analysis = query->frame->analysis;
	const struct ksym_locals *locals = &analysis->locals;
	const struct node *node = &analysis->flow.nodes.items[value.node];

	if (value.node == ZERO_NODE || node->kind == NODE_SYMBOL)
		return;
	for (uint32_t i = node->first_binding; i; i = analysis->bindings.items[i].next) {
		const struct binding *binding = &analysis->bindings.items[i];
		const struct ksym_local *local = &locals->list.items[binding->local];
		const struct ksym_local_scope *scope = &locals->scopes.items[local->scope];
		const bool is_now = is_current(binding, query->step);

		if (!is_in_source(local) || (binding->is_address && !is_now) ||
		    !holds(analysis, binding, query->step))
			continue;

		const bool in_scope = ksym_scope_holds(
			locals, local->scope, dwarf_address(&analysis->graph, query->step));
		struct term term = { .is_object = true,
				     local->type,
				     (int64_t)binding->piece,
				     .function = scope->function,
				     query->frame->precedence,
				     scope->depth +
					     (scope->depth && !in_scope ? FINISHED_DEPTH : 0),
				     is_now && in_scope		  ? 0 :
				     binding->first > query->step ? 8 :
								    3 };

		if (!set_text(&term, local->name, "") ||
		    (!binding->is_address && !ksym_term_load(&term, (struct use){ 0 })))
			continue;
		term.offset = (int64_t)(value.offset - binding->value.offset);
		term.level = query->frame->level;
		term.is_parameter = local->is_parameter;
		term.frame = query->frame;
		term.value = binding->value;
		term.step = query->step;

		/* The list starts with the last to be declared, and the first wins a tie. */
		if (ksym_term_fit(&term) &&
		    (!*best->text || !ksym_term_is_better(query, best, &term)))
			*best = term;
	}
}

void ksym_name_index(const struct query *query, uint32_t leaf, struct term *term)
{
	const struct ksym_analysis *analysis = query->frame->analysis;
	uint32_t depth = term->depth + 1;

	if (term->precedence != query->frame->precedence)
		return;
	ksym_each(binding, &analysis->bindings) {
		if (!binding->value.node || binding->is_address ||
		    !is_current(binding, query->step))
			continue;

		const struct ksym_local *local = &analysis->locals.list.items[binding->local];
		const struct multiple multiple =
			ksym_flow_multiple(&analysis->flow, binding->value);

		if (multiple.leaf != leaf || multiple.factor != 1 || !is_in_source(local) ||
		    analysis->locals.scopes.items[local->scope].depth >= depth ||
		    ksym_type_resolve(local->type).kind == KSYM_TYPE_POINTER)
			continue;
		depth = analysis->locals.scopes.items[local->scope].depth;
		term->index = local->name;
		term->index_bias = (int64_t)multiple.constant;
	}
}
