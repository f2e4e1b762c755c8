#include "access/operand.h"

#include <stdio.h>

#include "access/private.h"

/* Variables take turns in a word of the stack, so a store is to the one that has it afterwards. */
static bool fills(const struct frame *frame, const struct ksym_memory_operand *operand)
{
	const struct graph *graph = &frame->analysis->graph;
	const struct step *step = &graph->steps.items[frame->step];

	return operand->writes && frame->step + 1 < graph->parts[step->part].end;
}

/* Past qualifiers and arrays, but with the name of a typedef. */
static struct ksym_type element_of(struct ksym_type type)
{
	for (size_t depth = 0; depth < KSYM_TYPE_DEPTH_LIMIT; depth++) {
		if (type.kind != KSYM_TYPE_VARIABLE && type.kind != KSYM_TYPE_QUALIFIER &&
		    ksym_type_resolve(type).kind != KSYM_TYPE_ARRAY)
			break;
		type = ksym_type_target(type);
	}
	return type;
}

/* After a subscript, the offset and the member count from the element. */
static bool place_in_element(const struct term *term, struct ksym_operand_type *found)
{
	const char *start = strstr(found->name.expression, term->text);
	const char *rest = start ? start + strlen(term->text) : "", *path = strchr(rest, '.');
	uint64_t size;

	found->type = element_of(term->target);
	found->offset = (uint64_t)term->offset;
	if (!ksym_type_size(found->type, &size) || size - 1 >= INT64_MAX)
		return false;
	if (start && rest[*rest == ')'] != '[')
		return true;
	found->offset = ((uint64_t)(term->offset % (int64_t)size) + size) % size;
	snprintf(found->name.member, sizeof(found->name.member), "%s", path ? path + 1 : "");
	return true;
}

/*
 * Nothing but the source tells an array from a pointer to one number, and the compiler reaches
 * whatever lies beside that number through the same register.
 */
static bool may_be_neighbour(const struct term *term, bool is_local)
{
	uint64_t size;

	return ksym_term_fit(term) == FITS_SCALAR && ksym_type_size(term->target, &size) &&
	       (uint64_t)term->offset >= size && !term->stride &&
	       (is_local || term->depth || term->detours);
}

static bool type_by_address(struct frame *frame, const struct ksym_memory_operand *operand,
			    struct value address, struct ksym_operand_type *found)
{
	const bool is_local = is_in_frame(&frame->analysis->flow, frame->step, address);
	const struct use use = { operand->size, .bits = operand->bits };
	struct term term;

	if (!ksym_name_value(frame, frame->step + (is_local && fills(frame, operand)), address,
			     &term) ||
	    may_be_neighbour(&term, is_local) || !ksym_term_describe(&term, use, &found->name))
		return false;

	/* Members may share a known offset. An index that fits no array may lead anywhere. */
	if (!*found->name.expression && (term.stride || ksym_term_fit(&term) != FITS_STRUCT))
		return false;
	if (term.is_object)
		memcpy(found->variable, term.text, sizeof(found->variable));
	if (!place_in_element(&term, found))
		return false;
	if (operand->repeats)
		found->name = (struct ksym_access_name){ 0 };
	found->is_shared = !operand->repeats && !*found->name.expression;
	return true;
}

/* A word of the stack that no pointer reaches only ever keeps a variable for a register. */
static bool type_by_contents(const struct frame *frame, const struct ksym_memory_operand *operand,
			     struct value address, struct ksym_operand_type *found)
{
	const struct ksym_analysis *analysis = frame->analysis;
	const struct ksym_locals *locals = &analysis->locals;
	const struct value value =
		ksym_flow_slot(&analysis->flow, frame->step + fills(frame, operand), address);
	const struct ksym_local *best = NULL;
	uint64_t size;

	if (value.node <= ZERO_NODE || (int64_t)address.offset >= analysis->flow.lowest_shared)
		return false;
	for (uint32_t i = analysis->flow.nodes.items[value.node].first_binding; i;
	     i = analysis->bindings.items[i].next) {
		const struct binding *binding = &analysis->bindings.items[i];
		const struct ksym_local *local = &locals->list.items[binding->local];

		if (same_value(binding->value, value) && !binding->is_address &&
		    is_in_source(local) &&
		    (is_current(binding, frame->step) || is_current(binding, frame->step + 1)) &&
		    ksym_type_size(local->type, &size) && size == 8 && operand->size == 8 &&
		    (!best || locals->scopes.items[local->scope].depth <=
				      locals->scopes.items[best->scope].depth))
			best = local;
	}
	if (!best)
		return false;
	*found = (struct ksym_operand_type){ .type = element_of(best->type) };
	snprintf(found->variable, sizeof(found->variable), "%s", best->name);
	memcpy(found->name.expression, found->variable, sizeof(found->variable));
	return true;
}

bool ksym_analysis_type(struct ksym_analysis *analysis, uint64_t offset, size_t operand,
			struct ksym_operand_type *found)
{
	const struct ksym_effect *effect = ksym_analysis_effect(analysis, offset);
	struct frame frame = { analysis, .step = ksym_graph_step(&analysis->graph,
								 analysis->graph.asked, offset) };

	*found = (struct ksym_operand_type){ 0 };
	if (!effect || operand >= effect->operand_count)
		return false;

	/* Only a doubt about the function itself is shown to the user. */
	if (analysis->has_doubt && !ksym_answer_doubt(&analysis->graph.asked->code.function))
		return false;

	const struct ksym_memory_operand *used = &effect->operands[operand];
	const struct value address = ksym_flow_sum(&analysis->flow, frame.step, &used->address);

	return type_by_address(&frame, used, address, found) ||
	       type_by_contents(&frame, used, address, found);
}
