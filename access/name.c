/* The typed expression that a value stands for, by where it is from. */
#include "access/query.h"
#include "base/text.h"
#include "types/dwarf.h"

/* Of the values that are looked at for one name, and of those that lead to each other. */
#define WORK_LIMIT 512
#define DEPTH_LIMIT 24

static bool name_value(struct query query, struct value value, struct term *term);

/* `best` has no text until there is one. */
static void consider(const struct query *query, const struct term *new, struct term *best)
{
	if (ksym_term_fit(new) && (!*best->text || ksym_term_is_better(query, new, best)))
		*best = *new;
}

/* A term that starts with no variable belongs to the innermost function at its step. */
static struct term term_at(const struct query *query, uint32_t step)
{
	const struct ksym_analysis *analysis = query->frame->analysis;
	const struct ksym_locals *locals = &analysis->locals;
	struct term term = { .precedence = query->frame->precedence,
			     .detours = 1,
			     query->frame->level };

	for (uint32_t i = 0; i < locals->scopes.count; i++) {
		if (!ksym_scope_holds(locals, i, dwarf_address(&analysis->graph, step)))
			continue;
		term.depth = locals->scopes.items[i].depth;
		term.function = locals->scopes.items[i].function;
	}
	return term;
}

static bool name_current(const struct query *query, uint32_t step, struct term *term)
{
	*term = term_at(query, step);
	term->depth = 0;
	term->target =
		ksym_locals_find(&query->frame->analysis->locals, KSYM_TYPE_STRUCT, "task_struct");
	return set_text(term, "current", "");
}

static bool name_load(struct query query, const struct node *node, uint64_t reach,
		      struct term *term)
{
	if (ksym_loads_current(&query.frame->analysis->graph, node))
		return name_current(&query, node->step, term);

	const bool is_outermost = query.is_outermost;
	const struct use use = { .is_called = query.is_called, reach };

	query.step = node->step;
	query.is_outermost = query.is_per_cpu = query.is_called = false;
	if (!name_value(query, node->base, term))
		return false;

	const bool is_global = term->is_object && !term->frame;

	if (!ksym_term_load(term, use))
		return false;

	/* A global belongs to no function, so any variable in scope is the closer name for it. */
	if (is_outermost && is_global && !term->member_start)
		term->depth = FINISHED_DEPTH - 1;
	term->detours += 2;
	return true;
}

static bool name_result(const struct query *query, const struct node *node, struct term *term)
{
	const struct ksym_analysis *analysis = query->frame->analysis;
	const struct step *step = &analysis->graph.steps.items[node->step];
	const uint64_t next = dwarf_address(&analysis->graph, node->step) + step->effect.size;
	const struct ksym_call_site *site =
		ksym_first(call, &analysis->locals.calls, call->return_address == next);
	struct ksym_type function = { 0 };

	if (site)
		function = ksym_dwarf_type_at(analysis->locals.types, site->callee);
	else if (step->callee && !analysis->locals.unit)
		function = ksym_locals_find(&analysis->locals, KSYM_TYPE_FUNCTION, step->callee);

	const struct ksym_type result = ksym_type_resolve(ksym_type_target(function));

	*term = term_at(query, node->step);
	term->detours = 4;
	term->target = ksym_type_target(result);
	return function.kind == KSYM_TYPE_FUNCTION && result.kind == KSYM_TYPE_POINTER &&
	       set_text(term, function.name, "()");
}

/* Of two strides, their common divisor remains. */
static void add_stride(struct term *term, uint64_t stride)
{
	term->has_several_indexes |= stride && term->stride;
	stride = (int64_t)stride < 0 ? -stride : stride;
	while (term->stride) {
		const uint64_t rest = stride % term->stride;

		stride = term->stride;
		term->stride = rest;
	}
	term->stride = stride;
	term->index = NULL;
}

/* A copy that runs backwards starts from before its end, and that may seem to be before its start.
 */
static bool name_start(struct query query, struct value start, uint64_t offset, struct term *term)
{
	if (name_value(query, value_plus(start, offset), term))
		return true;
	if ((int64_t)offset >= 0 || !name_value(query, start, term))
		return false;
	term->offset = (int64_t)((uint64_t)term->offset + offset);
	add_stride(term, 1);
	return true;
}

static bool name_indexed(struct query query, struct value base, struct value index, int64_t scale,
			 struct term *term)
{
	const struct flow *flow = &query.frame->analysis->flow;
	const struct multiple multiple = ksym_flow_multiple(flow, index);
	const uint64_t stride = multiple.factor * (uint64_t)scale;

	/* The distance between two pointers leads from one object into another. */
	if (!stride || stride + INT32_MAX > UINT32_MAX ||
	    flow->nodes.items[multiple.leaf].scale < 0 ||
	    !name_start(query, (struct value){ base.node, 0 },
			base.offset + multiple.constant * (uint64_t)scale, term))
		return false;

	const bool is_first = !term->stride;

	add_stride(term, stride);
	term->has_several_indexes |= flow->nodes.items[multiple.leaf].kind == NODE_SUM;
	if (is_first && term->stride == stride)
		ksym_name_index(&query, multiple.leaf, term);
	term->detours++;
	return true;
}

/* A per-cpu variable keeps its name, and a pointer gets the macro that adds the offset. */
static bool name_per_cpu(struct query query, struct value value, enum cpu_offset cpu,
			 struct term *term)
{
	char text[sizeof(term->text)];

	query.is_per_cpu = true;
	if (!name_value(query, value, term))
		return false;
	term->frame = NULL;
	term->has_number = term->has_distance = false;
	term->detours++;
	return term->is_object ||
	       ((size_t)snprintf(text, sizeof(text), "%s_cpu_ptr(%s",
				 cpu == OF_THIS_CPU ? "this" : "per", term->text) < sizeof(text) &&
		set_text(term, text, cpu == OF_THIS_CPU ? ")" : ", ...)"));
}

/* Unless one side of a sum is scaled, either could be the pointer. */
static bool name_sum(struct query query, const struct node *node, uint64_t offset,
		     struct term *term)
{
	const struct value sides[] = { node->base, node->index };

	for (size_t i = 0; node->scale == 1 && i < KSYM_COUNT(sides); i++) {
		const enum cpu_offset cpu = ksym_cpu_offset(query.frame->analysis, sides[i].node);

		if (cpu)
			return name_per_cpu(query, value_plus(sides[!i], offset), cpu, term);
	}

	struct term other;
	const bool by_base =
		name_indexed(query, value_plus(node->base, offset), node->index, node->scale, term);

	if (node->scale != 1 ||
	    !name_indexed(query, value_plus(node->index, offset), node->base, 1, &other))
		return by_base;
	*term = other;
	return !by_base;
}

static bool name_argument(struct query query, struct value value, struct term *term)
{
	query.frame = ksym_frame_argument(query.frame, value, &value);
	if (!query.frame)
		return false;
	query.step = query.frame->step;
	query.join = NULL;
	return name_value(query, value, term);
}

static bool name_induction(struct query query, const struct induction *induction, uint64_t offset,
			   struct term *term)
{
	query.step = induction->from == NO_STEP ? 0 : induction->from;
	if (!name_start(query, induction->start, offset, term))
		return false;
	add_stride(term, (uint64_t)induction->stride);
	term->detours++;
	return true;
}

/* Every path must agree on the pointer. They may have moved from it by different amounts. */
static bool merge(struct term *term, const struct term *other)
{
	if (strcmp(term->text, other->text) != 0 || term->is_object != other->is_object ||
	    term->precedence != other->precedence)
		return false;
	term->has_number &= other->has_number && term->number == other->number;
	add_stride(term, other->stride);
	if (term->offset != other->offset)
		term->stride = 1;
	return true;
}

static bool name_join(struct query query, struct value value, struct term *term)
{
	struct flow *flow = &query.frame->analysis->flow;
	const struct node node = flow->nodes.items[value.node];
	struct induction induction;
	bool is_first = true;

	if (ksym_flow_induction(flow, value.node, &induction))
		return name_induction(query, &induction, value.offset, term);
	if (flow->graph->steps.items[node.step].is_root)
		return false;
	query.join = query.join ?: &node;
	each_edge_into(edge, flow->graph, node.step) {
		struct term other;

		query.step = edge->from;
		if (!flow->graph->steps.items[edge->from].rank)
			continue;
		if (!name_value(query,
				value_plus(ksym_flow_after(flow, edge->from, node.holder),
					   value.offset),
				is_first ? term : &other) ||
		    (!is_first && !merge(term, &other)))
			return false;
		is_first = false;
	}
	if (is_first)
		return false;
	term->frame = NULL;
	term->detours++;
	return true;
}

static bool name_by_origin(struct query query, struct value value, struct term *term)
{
	struct flow *flow = &query.frame->analysis->flow;
	const struct node node = flow->nodes.items[value.node];
	const enum cpu_offset cpu = ksym_cpu_offset(query.frame->analysis, value.node);
	bool is_named = false;

	if (cpu)
		return name_per_cpu(query, (struct value){ ZERO_NODE, value.offset }, cpu, term);
	if (value.node == ZERO_NODE || node.kind == NODE_SYMBOL) {
		*term = term_at(&query, query.step);
		return ksym_name_global(query.frame->analysis, query.step, value, query.is_per_cpu,
					term);
	}
	if (node.kind == NODE_ENTRY)
		return name_argument(query, value, term);
	if (node.kind == NODE_SUM)
		return name_sum(query, &node, value.offset, term);
	if (node.kind == NODE_JOIN && !node.is_being_named) {
		flow->nodes.items[value.node].is_being_named = true;
		is_named = name_join(query, value, term);
		flow->nodes.items[value.node].is_being_named = false;
		return is_named;
	}
	if (node.kind == NODE_LOAD)
		is_named = name_load(
			query, &node,
			query.has_variable || (int64_t)value.offset < 0 ? 0 : value.offset, term);
	else if (node.kind == NODE_RESULT)
		is_named = name_result(&query, &node, term);
	else if (node.kind == NODE_CURRENT)
		is_named = name_current(&query, node.step, term);
	term->offset = (int64_t)value.offset;
	return is_named;
}

/* The frame's numbers are those of the last time that each node was computed. */
static bool is_last_time(const struct query *query, struct value value)
{
	const struct ksym_analysis *analysis = query->frame->analysis;
	const struct node *node = &analysis->flow.nodes.items[value.node];

	return !query->join || node->kind == NODE_ENTRY ||
	       (node->kind != NODE_SUM && node->step != query->join->step &&
		dominates(&analysis->graph, node->step, query->join->step));
}

/* The pointer's value follows from the address, or else the distance between them from both. */
static void add_numbers(const struct query *query, struct value value, struct term *term)
{
	uint64_t address;

	term->has_distance = false;
	if (!is_last_time(query, value) || value.node == ZERO_NODE ||
	    !ksym_frame_number(query->frame, value, &address))
		return;
	if (!term->stride) {
		term->has_number = true;
		term->number = address - (uint64_t)term->offset;
	}
	term->has_distance = term->has_number;
	term->distance = (int64_t)(address - term->number);
}

static bool name_value(struct query query, struct value value, struct term *term)
{
	const struct node *node = &query.frame->analysis->flow.nodes.items[value.node];
	struct term other;

	*term = (struct term){ 0 };
	if (!value.node || ++query.depth > DEPTH_LIMIT || ++*query.work > WORK_LIMIT)
		return false;
	ksym_name_by_variables(&query, value, term);
	query.has_variable = *term->text;

	/* Nothing that a pointer was loaded from outdoes the function's own variable for it. */
	const bool is_settled = node->kind != NODE_ENTRY && node->kind != NODE_SUM &&
				!term->depth && !term->detours && !query.frame->find_caller &&
				ksym_term_fit(term) == FITS_STRUCT;

	if (!is_settled && name_by_origin(query, value, &other)) {
		add_numbers(&query, value, &other);
		consider(&query, &other, term);
	}
	add_numbers(&query, value, term);
	return *term->text;
}

bool ksym_name_value(struct frame *frame, uint32_t step, struct value value, struct term *term)
{
	size_t work = 0;

	return name_value((struct query){ frame, step, .work = &work, .is_outermost = true }, value,
			  term) &&
	       !frame->analysis->flow.out_of_memory;
}

bool ksym_name_base(struct frame *frame, const struct node *load, struct term *term)
{
	size_t work = 0;

	return name_value((struct query){ frame, load->step, .work = &work }, load->base, term);
}

bool ksym_name_origin(struct frame *frame, uint32_t step, struct value value, bool is_called,
		      struct term *term)
{
	size_t work = 0;

	return name_by_origin((struct query){ frame, step, .work = &work, .is_called = is_called },
			      value, term);
}
