/* Opening an analysis: a function's paths and values, and the variables that hold those. */
#include "access/private.h"
#include "kernel/types.h"

/* gcc starts a function's DWARF after the no-ops that ftrace patches on arm64. */
#define PATCH_AREA_SIZE 12

/* How many instructions after a load may pick its bits out. */
#define MASK_DISTANCE 8

/* How many instructions after the end of a variable's location may load it. */
#define LOAD_DISTANCE 8

/* How often a variable is looked at before an instruction, in one function. */
#define BINDING_WORK_LIMIT (1 << 24)

static int read_dwarf(struct ksym_analysis *analysis, struct ksym_types *dwarf,
		      struct ksym_error *err)
{
	struct graph *graph = &analysis->graph;
	int rc = KSYM_ENOENT;

	for (size_t i = 0; i < graph->part_count; i++) {
		struct part *part = &graph->parts[i];
		struct ksym_dwarf_place place;

		rc = KSYM_ENOENT;
		for (uint64_t offset = 0; rc == KSYM_ENOENT && offset <= PATCH_AREA_SIZE &&
					  offset < part->code.bytes.size;
		     offset += 4) {
			const struct ksym_answer at =
				ksym_answer_moved(&part->code.function, offset);

			rc = ksym_answer_dwarf_place(&at, &place, err);
			if (!rc)
				part->dwarf_address = place.address - offset;
			if (!rc && !i)
				rc = ksym_locals_from_dwarf(&analysis->locals, dwarf, place.unit,
							    place.address, err);
		}
		if (rc)
			break;
	}
	return rc;
}

/* BTF tells functions apart only by their names, and a compiler's copy has other parameters. */
static int read_btf(struct ksym_analysis *analysis, struct ksym_types *btf, struct ksym_error *err)
{
	const struct ksym_answer *answer = &analysis->graph.parts->code.function;
	struct ksym_table *table = ksym_object_symbols(answer->object)->table;
	struct ksym_type function;

	analysis->locals.types = btf;
	if (ksym_table_find(table, answer->symbol, ksym_table_find(table, answer->symbol, NULL)))
		return 0;

	const int rc = ksym_types_get(btf, KSYM_TYPE_FUNCTION, answer->symbol, &function, err);

	if (!rc &&
	    !ksym_locals_from_prototype(&analysis->locals, function, analysis->graph.registers))
		return ksym_fail_memory(err);
	return rc;
}

/* A function without names, such as one in assembly, still shows where its arguments go. */
static bool read_locals(struct ksym_analysis *analysis, struct ksym_object *object)
{
	const struct ksym_object_types *set = ksym_object_dwarf_types(object);
	struct ksym_error err;
	int rc = 0;

	if (set->types)
		rc = read_dwarf(analysis, set->types, &err);
	else if (!set->attempts.out_of_memory && (set = ksym_object_btf(object))->types)
		rc = read_btf(analysis, set->types, &err);
	if (rc)
		ksym_locals_release(&analysis->locals);

	/* DWARF is as sure as an answer is, and so is BTF from the file that has the code. */
	analysis->has_doubt = set->doubt && !analysis->locals.unit && set->path &&
			      strcmp(set->path, analysis->graph.parts->code.path) != 0 &&
			      analysis->locals.types;
	return rc != KSYM_ENOMEM && !set->attempts.out_of_memory;
}

/* Lengthens one of the last two bindings if it goes on, else adds this one. */
static bool bind(struct ksym_analysis *analysis, struct binding added)
{
	struct node *node = &analysis->flow.nodes.items[added.value.node];

	if (!added.value.node)
		return true;
	for (size_t i = analysis->bindings.count; --i && i + 3 > analysis->bindings.count;) {
		struct binding *old = &analysis->bindings.items[i];

		if (old->local == added.local && old->piece == added.piece &&
		    old->is_address == added.is_address && same_value(old->value, added.value) &&
		    old->last + 1 == added.first && added.last == added.first &&
		    analysis->graph.steps.items[added.first].dominator == old->last) {
			old->last++;
			return true;
		}
	}
	added.next = node->first_binding;
	node->first_binding = (uint32_t)analysis->bindings.count;
	return ksym_push(&analysis->bindings, added);
}

/* The value that a step loads from an address; NO_NODE if it does not. */
static struct value loaded_from(struct flow *flow, uint32_t at, struct value address)
{
	const struct ksym_effect *effect = &flow->graph->steps.items[at].effect;

	for (const struct ksym_move *move = effect->moves;
	     move < effect->moves + effect->move_count; move++)
		if (move->kind == KSYM_MOVE_LOAD &&
		    same_value(ksym_flow_sum(flow, at, &move->sum), address))
			return ksym_flow_after(flow, at, move->reg);
	return (struct value){ NO_NODE, 0 };
}

/* Whether a step only goes on to the next, and stores nothing but in the function's own stack. */
static bool leaves_memory_alone(struct flow *flow, uint32_t at)
{
	const struct step *step = &flow->graph->steps.items[at];

	for (size_t i = 0; i < step->effect.operand_count; i++)
		if (step->effect.operands[i].writes &&
		    !is_on_stack(flow, ksym_flow_sum(flow, at, &step->effect.operands[i].address)))
			return false;
	return step->effect.control <= KSYM_IS_PADDING &&
	       !flow->graph->edges.items[step[1].first_in].next_in;
}

/*
 * A variable may be left in the member that it was copied from. What is loaded from there is it.
 * gcc ends such a location at any store, even a push, so the load may come after its last step.
 */
static bool bind_load(struct ksym_analysis *analysis, struct binding binding,
		      const struct ksym_local_place *location)
{
	const struct graph *graph = &analysis->graph;
	const uint32_t at = binding.first;

	for (uint32_t i = at; i < at + LOAD_DISTANCE && i + 1 < graph->steps.count &&
			      graph->steps.items[i + 1].dominator == i;
	     i++) {
		const struct value loaded = loaded_from(&analysis->flow, i, binding.value);

		if (loaded.node) {
			binding.value = value_plus(loaded, (uint64_t)location->addend);
			binding.first = at + 1;

			/* Past its location the variable may have changed, so no step is sure. */
			binding.last = i == at ? at + 1 : at;
			return bind(analysis, binding);
		}
		if (dwarf_address(graph, at + 1) < location->range.end ||
		    !leaves_memory_alone(&analysis->flow, i))
			break;
	}
	return true;
}

static bool bind_at(struct ksym_analysis *analysis, const struct ksym_local_place *location,
		    uint32_t at)
{
	const struct flow *flow = &analysis->flow;
	const struct value base =
		location->base == KSYM_AT_ENTRY ?
			(struct value){ ENTRY_NODES + (uint32_t)location->reg, 0 } :
			flow->before[at].holders[location->reg];
	const struct value sum = value_plus(base, (uint64_t)location->offset);
	struct binding binding = { sum, location->local, at, at, .piece = location->piece };

	if (location->is_in_memory && is_in_frame(flow, at, sum) && !location->piece &&
	    !bind(analysis, (struct binding){ sum, location->local, at, at, .is_address = true }))
		return false;
	if ((location->is_in_memory || location->is_loaded) && !is_on_stack(flow, sum))
		return bind_load(analysis, binding, location);
	if (location->is_in_memory || location->is_loaded)
		binding.value =
			value_plus(ksym_flow_slot(flow, at, sum), (uint64_t)location->addend);
	return bind(analysis, binding);
}

static int bind_variables(struct ksym_analysis *analysis, struct ksym_error *err)
{
	const struct graph *graph = &analysis->graph;
	size_t work = 0;

	if (!ksym_push(&analysis->bindings, (struct binding){ .local = UINT32_MAX }))
		return ksym_fail_memory(err);
	ksym_each(location, &analysis->locals.locations) {
		for (const struct part *part = graph->parts;
		     part < graph->parts + graph->part_count; part++) {
			uint32_t at = part->first +
				      (uint32_t)ksym_bisect(
					      i, part->end - part->first,
					      dwarf_address(graph, part->first + (uint32_t)i) <
						      location->range.start);

			/* An empty range stands between two instructions, and is sure where no path
			 * joins. */
			const bool is_between =
				location->range.start == location->range.end && at < part->end &&
				!graph->edges.items[graph->steps.items[at].first_in].next_in &&
				graph->steps.items[at].dominator == at - 1;

			for (; at < part->end &&
			       dwarf_address(graph, at) < location->range.end + is_between;
			     at++) {
				if (++work > BINDING_WORK_LIMIT)
					return ksym_fail(err, KSYM_ELIMIT,
							 "it has too many variables");
				if (graph->steps.items[at].rank && !bind_at(analysis, location, at))
					return ksym_fail_memory(err);
			}
		}
	}
	return 0;
}

int ksym_analysis_open(struct ksym_kernel *kernel, const struct ksym_answer *answer,
		       struct ksym_analysis **out, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_analysis_freep)
	struct ksym_analysis *analysis = calloc(1, sizeof(*analysis));

	if (!analysis)
		return ksym_fail_memory(err);
	if (ksym_graph_build(&analysis->graph, kernel, answer, err))
		return (int)err->status;
	if (!ksym_flow_run(&analysis->flow, &analysis->graph) ||
	    !read_locals(analysis, answer->object))
		return ksym_fail_memory(err);
	if (bind_variables(analysis, err))
		return (int)err->status;
	*out = KSYM_TAKE(analysis);
	return 0;
}

void ksym_analysis_free(struct ksym_analysis *analysis)
{
	if (!analysis)
		return;
	ksym_graph_release(&analysis->graph);
	ksym_flow_release(&analysis->flow);
	ksym_locals_release(&analysis->locals);
	free(analysis->bindings.items);
	free(analysis);
}

const struct ksym_effect *ksym_analysis_effect(const struct ksym_analysis *analysis,
					       uint64_t offset)
{
	const uint32_t at = ksym_graph_step(&analysis->graph, analysis->graph.asked, offset);

	return at == NO_STEP ? NULL : &analysis->graph.steps.items[at].effect;
}

static bool is_copy(const struct flow *flow, struct value copy, struct value value)
{
	const struct multiple multiple = ksym_flow_multiple(flow, copy);

	return multiple.leaf == value.node && multiple.factor == 1 && !multiple.constant;
}

/* Whether the code goes straight on to write where a step has read. */
static bool is_written_back(const struct graph *graph, uint32_t step)
{
	const struct ksym_sum *read = &graph->steps.items[step].effect.operands->address;
	const size_t end = ksym_min(graph->steps.count, step + 2 * MASK_DISTANCE);

	for (size_t i = step + 1; i < end && !graph->steps.items[i].effect.control; i++) {
		const struct ksym_memory_operand *operand = graph->steps.items[i].effect.operands;

		if (operand->writes && operand->address.base == read->base &&
		    operand->address.displacement == read->displacement)
			return true;
	}
	return false;
}

/* A bit field is loaded with its neighbours, and then picked out. */
struct use ksym_operand_use(const struct ksym_analysis *analysis, uint32_t step,
			    const struct ksym_memory_operand *operand)
{
	const struct step *steps = analysis->graph.steps.items;
	const struct ksym_move *load = steps[step].effect.moves;
	const struct state *before = analysis->flow.before;
	const size_t end = ksym_min(analysis->graph.steps.count, step + 1 + MASK_DISTANCE);
	struct use use = { operand->size, .bits = operand->bits };

	if (steps[step].effect.move_count != 1 || load->kind != KSYM_MOVE_LOAD)
		return use;
	for (size_t i = step + 1; i < end && steps[i].dominator == i - 1 && !use.bits; i++)
		if (steps[i].effect.bits && steps[i].effect.masked != KSYM_NO_REGISTER &&
		    is_copy(&analysis->flow, before[i].holders[steps[i].effect.masked],
			    before[step + 1].holders[load->reg]))
			use.bits = steps[i].effect.keeps_bits &&
						   is_written_back(&analysis->graph, step) ?
					   ~steps[i].effect.bits :
					   steps[i].effect.bits;
	return use;
}

bool ksym_analysis_name(struct ksym_analysis *analysis, uint64_t offset, size_t operand,
			struct ksym_access_name *name)
{
	const struct ksym_effect *effect = ksym_analysis_effect(analysis, offset);
	struct frame frame = { analysis, .step = ksym_graph_step(&analysis->graph,
								 analysis->graph.asked, offset) };
	struct term term;

	if (!effect || operand >= effect->operand_count)
		return false;

	const struct ksym_memory_operand *used = &effect->operands[operand];

	return ksym_name_value(&frame, frame.step,
			       ksym_flow_sum(&analysis->flow, frame.step, &used->address), &term) &&
	       ksym_term_describe(&term, ksym_operand_use(analysis, frame.step, used), name);
}
