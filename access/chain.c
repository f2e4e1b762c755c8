#include "access/chain.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

#define DEPTH_LIMIT 32

/* A larger constant is no offset into a struct, but an address that KASLR has moved. */
#define OFFSET_LIMIT (16 * KSYM_MIB)

struct walk {
	const struct ksym_scene *scene;
	struct ksym_chain *chain;
	size_t depth;
	size_t confirmed; /* the links before this one rest on no memory that could have changed */
	bool callee_has_stored; /* a function that the walk has come out of, to any memory */
};

/* A callee may have written to any other word of its caller's stack. */
static bool is_saved_register(const struct flow *flow, struct value value)
{
	const struct node *node = &flow->nodes.items[value.node];

	return node->kind == NODE_ENTRY &&
	       !(flow->graph->registers->caller_saved >> node->holder & 1);
}

void ksym_frame_learn_stack(struct frame *frame, const struct ksym_scene *scene)
{
	const struct flow *flow = &frame->analysis->flow;
	const struct value *holders = flow->before[frame->step].holders;
	const uint32_t stack = flow->graph->registers->stack;
	uint64_t top, address, number;

	if (!scene->is_memory_current || !ksym_frame_number(frame, holders[stack], &top))
		return;
	for (size_t i = 0; i < flow->slot_count; i++) {
		const struct value value = holders[KSYM_REGISTER_LIMIT + i];
		const struct value slot = { ENTRY_NODES + stack, flow->slots[i] };

		/* The exception has overwritten what lay below the stack pointer. */
		if (value.node && (!frame->level || is_saved_register(flow, value)) &&
		    !ksym_frame_number(frame, value, &number) &&
		    ksym_frame_number(frame, slot, &address) && address >= top &&
		    !ksym_memory_word(scene->memory, address, &number, KSYM_IGNORE))
			ksym_frame_learn(frame, value, number);
	}
	ksym_frame_learn_registers(frame, NULL, 0);
}

static struct ksym_kernel *kernel_of(const struct frame *frame)
{
	return frame->analysis->graph.parts->code.kernel;
}

/* A module may have been loaded again since an earlier oops. */
static bool is_in_place(const struct walk *walk, const struct ksym_answer *answer)
{
	return answer->symbol && !(answer->flags & (KSYM_LINK_TIME | KSYM_NO_ADDRESS)) &&
	       !(answer->flags & (KSYM_IS_ABSOLUTE | KSYM_UNVERIFIED)) &&
	       (walk->scene->is_memory_current || !answer->module);
}

static bool find_global(const struct walk *walk, const struct frame *frame, struct value value,
			uint64_t *address)
{
	struct ksym_answer answer;

	if (!ksym_global_answer(frame->analysis, value, &answer) || !is_in_place(walk, &answer))
		return false;
	*address = answer.address;
	return true;
}

/* A long chain keeps its end. */
static void add_link(struct walk *walk, const struct frame *frame, const char *expression,
		     struct ksym_link link)
{
	struct ksym_chain *chain = walk->chain;
	struct ksym_answer *answer = &link.answer;

	if (chain->count == KSYM_LINK_LIMIT) {
		memmove(chain->links, chain->links + 1, --chain->count * sizeof(link));
		walk->confirmed -= walk->confirmed > 0;
	}
	snprintf(link.expression, sizeof(link.expression), "%s", expression);
	if (!link.source || !ksym_lookup(kernel_of(frame), link.value, 0, answer) ||
	    answer->flags & KSYM_IS_SECTION || !is_in_place(walk, answer))
		answer->symbol = NULL;
	chain->links[chain->count++] = link;
}

static void leave_unknown(struct ksym_link *link, const char *why)
{
	link->source = KSYM_NOT_KNOWN;
	link->answer.symbol = NULL;
	snprintf(link->why_unknown, sizeof(link->why_unknown), "%.*s",
		 (int)sizeof(link->why_unknown) - 1, why);
}

/* Whether a step may store to the word at `address`, or with NO_NODE to any but its own stack's. */
static bool may_store(struct flow *flow, uint32_t at, struct value address)
{
	const struct step *step = &flow->graph->steps.items[at];

	if (step->effect.control == KSYM_DOES_CALL)
		return !is_tracing_call(step);
	for (size_t i = 0; i < step->effect.operand_count; i++) {
		const struct ksym_memory_operand *operand = &step->effect.operands[i];
		const struct value target = ksym_flow_sum(flow, at, &operand->address);

		if (!operand->writes || operand->is_per_cpu)
			continue;
		if (address.node && target.node == address.node && !operand->repeats) {
			if (target.offset - address.offset < 8 ||
			    address.offset - target.offset < operand->size)
				return true;
		} else if ((operand->size >= 8 || operand->repeats) &&
			   !is_in_frame(flow, at, target)) {
			return true;
		}
	}
	return false;
}

/* The same for all that may have run between the last time at `start` and where a frame stopped. */
static bool may_have_stored(struct frame *frame, uint32_t start, struct value address)
{
	const struct graph *graph = &frame->analysis->graph;
	KSYM_FREED bool *is_seen = calloc(graph->steps.count, sizeof(*is_seen));
	KSYM_FREED uint32_t *pending = calloc(graph->steps.count + 1, sizeof(*pending));
	size_t count = 0;

	if (!is_seen || !pending)
		return frame->out_of_memory = true;
	for (pending[count++] = frame->step; count;) {
		const uint32_t at = pending[--count];

		each_edge_into(edge, graph, at) {
			if (is_seen[edge->from] || !graph->steps.items[edge->from].rank)
				continue;
			if (may_store(&frame->analysis->flow, edge->from, address))
				return true;
			is_seen[edge->from] = true;
			if (edge->from != start)
				pending[count++] = edge->from;
		}
	}
	return false;
}

/* Where the registers and the dump differ, any pointer on the way may be the one that changed. */
static void read_link(struct walk *walk, uint64_t address, bool may_be_overwritten,
		      struct ksym_link *link)
{
	struct ksym_error err;
	const int rc = ksym_memory_word(walk->scene->memory, address, &link->in_dump, &err);

	if (link->source) {
		link->has_changed = !rc && link->in_dump != link->value;
		for (size_t i = walk->confirmed; link->has_changed && i < walk->chain->count; i++)
			leave_unknown(&walk->chain->links[i],
				      "it may have changed since the fault");
	} else if (!walk->scene->is_memory_current) {
		leave_unknown(link, "the kernel ran on before it was dumped");
	} else if (rc) {
		leave_unknown(link, err.message);
	} else if (may_be_overwritten) {
		leave_unknown(
			link,
			ksym_sprintf("the code may have changed it since; the dump has 0x%" PRIx64,
				     link->in_dump));
	} else {
		link->source = KSYM_IN_MEMORY;
		link->value = link->in_dump;
	}
}

/* The variable that a load's expression starts with, if the registers show its value. */
static void add_start(struct walk *walk, struct frame *frame, const struct node *load)
{
	struct ksym_chain *chain = walk->chain;
	struct term start;

	if (!ksym_name_base(frame, load, &start) || start.is_object || !start.has_number ||
	    (chain->count && strcmp(chain->links[chain->count - 1].expression, start.text) == 0))
		return;

	/* The global that it was loaded from is only another name for it. */
	if (chain->count == 1 && !chain->links->has_changed)
		chain->count = 0;
	add_link(walk, frame, start.text,
		 (struct ksym_link){ .source = KSYM_IN_REGISTERS, .value = start.number });
	walk->confirmed = walk->chain->count;
}

static bool follow(struct walk *walk, struct frame *frame, struct value value, uint64_t *number);

static bool follow_load(struct walk *walk, struct frame *frame, struct value value,
			uint64_t *number)
{
	const struct node load = frame->analysis->flow.nodes.items[value.node];
	const bool is_per_cpu =
		frame->analysis->graph.steps.items[load.step].effect.operands->is_per_cpu;
	const bool may_be_overwritten =
		walk->callee_has_stored || may_have_stored(frame, load.step, load.base);
	struct ksym_link link = { 0 };
	struct term term;
	uint64_t address;
	const bool has_address = !is_per_cpu && follow(walk, frame, load.base, &address);
	const bool has_name = ksym_name_origin(frame, load.step, value, false, &term);

	if (has_name)
		add_start(walk, frame, &load);
	if (ksym_frame_number(frame, (struct value){ value.node, 0 }, &link.value))
		link.source = KSYM_IN_REGISTERS;
	if (has_address)
		read_link(walk, address, may_be_overwritten, &link);
	if (has_name && (link.source || has_address))
		add_link(walk, frame, term.text, link);
	if (link.source == KSYM_IN_REGISTERS)
		walk->confirmed = walk->chain->count;
	*number = link.value + value.offset;
	return link.source;
}

static bool follow_argument(struct walk *walk, struct frame *frame, struct value value,
			    uint64_t *number)
{
	struct value passed;
	struct frame *caller = ksym_frame_argument(frame, value, &passed);
	uint64_t own;

	walk->callee_has_stored |= may_have_stored(frame, NO_STEP, (struct value){ NO_NODE, 0 });

	const bool is_known = caller && follow(walk, caller, passed, number);

	if (!ksym_frame_number(frame, value, &own))
		return is_known;
	*number = own;
	return true;
}

static bool follow(struct walk *walk, struct frame *frame, struct value value, uint64_t *number)
{
	const struct node node = frame->analysis->flow.nodes.items[value.node];
	uint64_t index;

	if (!value.node || ++walk->depth > DEPTH_LIMIT)
		return false;
	if (value.node == ZERO_NODE || node.kind == NODE_SYMBOL)
		return find_global(walk, frame, value, number);
	if (node.kind == NODE_SUM) {
		if (!follow(walk, frame, value_plus(node.base, value.offset), number) ||
		    !ksym_frame_number(frame, node.index, &index))
			return false;
		*number += index * (uint64_t)node.scale;
		return true;
	}
	if (value.offset + OFFSET_LIMIT > 2 * OFFSET_LIMIT)
		return false;
	if (node.kind == NODE_LOAD)
		return follow_load(walk, frame, value, number);
	return node.kind == NODE_ENTRY ? follow_argument(walk, frame, value, number) :
					 ksym_frame_number(frame, value, number);
}

void ksym_chain_find(const struct ksym_scene *scene, struct frame *frame, struct value value,
		     struct ksym_chain *chain)
{
	if (scene->memory)
		follow(&(struct walk){ scene, .chain = chain }, frame, value, &(uint64_t){ 0 });
}
