/*
 * Follows values through a function. Each round takes the steps in order, and assumes that a loop
 * leaves a register alone unless an earlier round saw it change.
 */
#include "access/private.h"

/* By then, every register is taken to change in every loop. */
#define ROUND_LIMIT 12

static const struct value zero = { ZERO_NODE, 0 }, nothing = { NO_NODE, 0 };

static struct value intern(struct flow *flow, struct ksym_memo_entry *entry, struct node node)
{
	if (entry && !entry->value && ksym_push(&flow->nodes, node))
		entry->value = (uint32_t)flow->nodes.count - 1;
	flow->out_of_memory |= !entry || !entry->value;
	return (struct value){ entry ? entry->value : NO_NODE, 0 };
}

/* A node that is told from others by where it is computed. */
static struct value computed(struct flow *flow, struct node node)
{
	const struct value value = intern(
		flow, ksym_memo_of(&flow->known_nodes, node.kind, node.step, node.holder), node);

	if (value.node)
		flow->nodes.items[value.node].base = node.base;
	return value;
}

/* A node that is the same wherever it is computed. */
static struct value derived(struct flow *flow, struct node node)
{
	if (!node.base.node || !node.index.node)
		return nothing;
	return intern(flow,
		      ksym_memo_of(&flow->known_nodes, ksym_pair(node.kind, node.step),
				   ksym_pair(node.base.node, node.index.node), node.base.offset,
				   (uint64_t)node.scale),
		      node);
}

static struct value add(struct flow *flow, struct value base, struct value index, int64_t scale)
{
	const uint64_t constant = index.offset * (uint64_t)scale;

	if (index.node == ZERO_NODE)
		return value_plus(base, constant);
	if (base.node == ZERO_NODE && scale == 1)
		return value_plus(index, base.offset);
	return value_plus(derived(flow, (struct node){ NODE_SUM,
						       .base = { base.node, 0 },
						       { index.node, 0 },
						       scale }),
			  base.offset + constant);
}

/* Each instruction may take other bits, or extend them in another way. */
static struct value narrow(struct flow *flow, uint32_t at, struct value value)
{
	if (value.node == ZERO_NODE && value.offset <= INT8_MAX)
		return value;
	return derived(flow, (struct node){ NODE_NARROW, at, .base = value, zero });
}

/* What a module's relocation puts in place of the displacement. False if there is none. */
static bool relocate(struct flow *flow, const struct step *step, const struct ksym_sum *sum,
		     struct value *value)
{
	const struct ksym_code *code = &flow->graph->parts[step->part].code;
	const uint64_t field = step->offset + sum->field;
	const struct ksym_elf_reloc *reloc =
		ksym_last_up_to(code->relocs.items, code->relocs.count, offset, field);
	struct ksym_elf_section section = { 0 };
	struct ksym_elf_symbol symbol;

	if (!reloc || reloc->offset != field ||
	    !ksym_elf_symbol_at(&code->symtab, reloc->symbol, &symbol))
		return false;

	const bool is_own =
		symbol.section && ksym_elf_section_at(code->file->elf, symbol.section, &section);

	*value = intern(
		flow,
		ksym_memo_of(&flow->known_nodes, NODE_SYMBOL,
			     is_own ? ksym_pair(symbol.section, 0) : reloc->symbol),
		(struct node){ NODE_SYMBOL, .section = section.name, .import = symbol.name });

	/* x86 counts from the end of the instruction. */
	*value = value_plus(*value, symbol.value + (uint64_t)reloc->addend +
					    (sum->field && sum->is_relative ?
						     (uint64_t)step->effect.size - sum->field :
						     0));
	return true;
}

/* From an address in the stack upwards, words may now change in ways that are not followed. */
static void share_stack(struct flow *flow, struct value address)
{
	if (is_on_stack(flow, address) && (int64_t)address.offset < flow->lowest_shared)
		flow->lowest_shared = (int64_t)address.offset;
}

struct value ksym_flow_sum(struct flow *flow, uint32_t at, const struct ksym_sum *sum)
{
	const struct value *holders = flow->before[at].holders;
	struct value value = { ZERO_NODE, (uint64_t)sum->displacement };
	const bool is_relocated = relocate(flow, &flow->graph->steps.items[at], sum, &value);

	/* arm64 takes an address in two halves, and each one's relocation names the whole. */
	if (is_relocated && !sum->field)
		return value;
	if (sum->base != KSYM_NO_REGISTER)
		value = add(flow, value, holders[sum->base], 1);
	if (sum->index == KSYM_NO_REGISTER)
		return value;
	share_stack(flow, value);

	const struct value index = holders[sum->index];
	int64_t scale = sum->scale;

	if (!scale && sum->factor != KSYM_NO_REGISTER && holders[sum->factor].node == ZERO_NODE)
		scale = (int64_t)holders[sum->factor].offset;
	return scale ? add(flow, value, sum->extension ? narrow(flow, at, index) : index, scale) :
		       nothing;
}

static uint32_t find_slot(const struct flow *flow, struct value address)
{
	for (uint32_t i = 0; is_on_stack(flow, address) && i < flow->slot_count; i++)
		if (flow->slots[i] == address.offset)
			return KSYM_REGISTER_LIMIT + i;
	return 0;
}

struct value ksym_flow_slot(const struct flow *flow, uint32_t step, struct value address)
{
	const uint32_t slot = find_slot(flow, address);

	return slot ? flow->before[step].holders[slot] : nothing;
}

static void forget_slots(const struct flow *flow, struct state *state, int64_t start, int64_t end)
{
	for (size_t i = 0; i < flow->slot_count; i++)
		if ((int64_t)flow->slots[i] + 8 > start && (int64_t)flow->slots[i] < end)
			state->holders[KSYM_REGISTER_LIMIT + i] = nothing;
}

static void store(struct flow *flow, struct state *state, struct value address, struct value value)
{
	if (!is_on_stack(flow, address) || address.offset + INT32_MAX > UINT32_MAX)
		return;
	if (!find_slot(flow, address) && flow->slot_count < SLOT_LIMIT)
		flow->slots[flow->slot_count++] = address.offset;
	if (find_slot(flow, address))
		state->holders[find_slot(flow, address)] = value;
}

static struct value load(struct flow *flow, uint32_t at, const struct ksym_move *move,
			 struct value address)
{
	const struct value saved = ksym_flow_slot(flow, at, address);

	if (move->size != 8)
		return nothing;
	return saved.node ?
		       saved :
		       computed(flow, (struct node){ NODE_LOAD, at, move->reg, .base = address });
}

static void set(struct flow *flow, uint32_t at, struct state *state, uint32_t reg,
		struct value value)
{
	const struct ksym_arch_registers *registers = flow->graph->registers;

	if (reg != registers->stack &&
	    (reg != registers->frame ||
	     flow->graph->steps.items[at].effect.moves->sum.displacement))
		share_stack(flow, value);
	if (!value.node && (reg != registers->stack || flow->before[at].holders[reg].node))
		value = computed(flow, (struct node){ NODE_UNKNOWN, at, .holder = reg });
	state->holders[reg] = value;
	state->doubtful &= ~(1U << reg);
}

static void apply_move(struct flow *flow, uint32_t at, const struct ksym_move *move,
		       struct state *state)
{
	const struct value *before = flow->before[at].holders;
	struct value value = ksym_flow_sum(flow, at, &move->sum);

	switch (move->kind) {
	case KSYM_MOVE_STORE:
		if (move->reg == flow->graph->registers->stack)
			share_stack(flow, before[move->reg]);
		if (move->size == 8)
			store(flow, state, value,
			      move->reg == KSYM_NO_REGISTER ? nothing : before[move->reg]);
		return;
	case KSYM_MOVE_NARROW:
		value = narrow(flow, at, value);
		break;
	case KSYM_MOVE_LOAD:
		value = load(flow, at, move, value);
		break;
	case KSYM_MOVE_ADD_LOAD:
		value = add(flow, load(flow, at, move, value), before[move->reg], 1);
		break;
	case KSYM_MOVE_CURRENT:
		value = computed(flow, (struct node){ NODE_CURRENT, .step = at });
		break;
	case KSYM_MOVE_CPU_OFFSET:
		value = computed(flow, (struct node){ NODE_CPU_OFFSET, .step = at });
		break;
	case KSYM_MOVE_SUM:
		break;
	}
	set(flow, at, state, move->reg, value);
}

static void apply_call(struct flow *flow, uint32_t at, struct state *state)
{
	const struct ksym_arch_registers *registers = flow->graph->registers;
	const struct step *step = &flow->graph->steps.items[at];

	/* x86's paravirtual operations stand in for single instructions. */
	const bool is_paravirtual = step->effect.operand_count &&
				    step->effect.operands->address.base == KSYM_NO_REGISTER;
	const uint32_t results = is_paravirtual ? 1U << registers->result : registers->results;

	if (is_tracing_call(step))
		return;
	for (uint32_t reg = 0; reg < KSYM_REGISTER_LIMIT; reg++)
		if (results >> reg & 1)
			set(flow, at, state, reg, nothing);
	state->holders[registers->result] =
		computed(flow, (struct node){ NODE_RESULT, .step = at });
	state->doubtful |= registers->caller_saved & ~results;
	forget_slots(flow, state, flow->lowest_shared, INT64_MAX);
}

static void apply(struct flow *flow, uint32_t at, struct state *state)
{
	const struct ksym_effect *effect = &flow->graph->steps.items[at].effect;

	*state = flow->before[at];
	for (size_t i = 0; i < effect->operand_count; i++) {
		const struct ksym_memory_operand *operand = &effect->operands[i];
		const struct value address = ksym_flow_sum(flow, at, &operand->address);

		if (operand->writes && is_on_stack(flow, address) && !operand->repeats)
			forget_slots(flow, state, (int64_t)address.offset,
				     (int64_t)(address.offset + operand->size));
		else if (operand->writes)
			forget_slots(flow, state, flow->lowest_shared, INT64_MAX);
	}
	for (size_t i = 0; i < effect->move_count; i++)
		apply_move(flow, at, &effect->moves[i], state);
	for (uint32_t reg = 0; reg < KSYM_REGISTER_LIMIT && effect->changed >> reg; reg++)
		if (effect->changed >> reg & 1)
			set(flow, at, state, reg, nothing);
	if (effect->control == KSYM_DOES_CALL)
		apply_call(flow, at, state);
}

struct value ksym_flow_after(struct flow *flow, uint32_t step, uint32_t holder)
{
	struct state after;

	apply(flow, step, &after);
	return after.holders[holder];
}

/* What each step has learnt of the paths into it. */
struct meeting {
	bool is_reached; /* in this round */
	uint64_t joins; /* a bit for each holder that a loop changes */
	uint64_t lost; /* and for each slot that one leaves unknown */
	uint32_t doubtful;
};

static struct value join(struct flow *flow, uint32_t at, uint32_t holder)
{
	return computed(flow, (struct node){ NODE_JOIN, at, .holder = holder });
}

/* Code that is reached in an unknown way has no stack pointer, but it must be the others' one. */
static void meet(struct flow *flow, uint32_t at, struct meeting *meeting, const struct state *state)
{
	struct state *before = &flow->before[at];

	if (!meeting->is_reached)
		*before = *state;
	for (uint32_t i = 0; meeting->is_reached && i < HOLDER_LIMIT; i++) {
		struct value *value = &before->holders[i];

		if (same_value(*value, state->holders[i]))
			continue;
		if (value->node && state->holders[i].node)
			*value = join(flow, at, i);
		else if (i >= KSYM_REGISTER_LIMIT)
			*value = nothing;
		else if (!value->node)
			*value = state->holders[i];
	}
	before->doubtful |= state->doubtful;
	meeting->is_reached = true;
}

/* True if the end of a loop shows that more changes in it than was assumed. */
static bool meet_again(const struct state *before, struct meeting *meeting,
		       const struct state *state)
{
	const struct meeting old = *meeting;

	for (uint32_t i = 0; i < HOLDER_LIMIT; i++) {
		if (!before->holders[i].node || same_value(before->holders[i], state->holders[i]))
			continue;
		if (state->holders[i].node)
			meeting->joins |= 1ULL << i;
		else if (i >= KSYM_REGISTER_LIMIT)
			meeting->lost |= 1ULL << i;
	}
	meeting->doubtful |= state->doubtful & ~before->doubtful;
	return old.joins != meeting->joins || old.lost != meeting->lost ||
	       old.doubtful != meeting->doubtful;
}

static void enter(struct flow *flow, uint32_t at, struct meeting *meeting)
{
	struct state *before = &flow->before[at];

	if (flow->graph->steps.items[at].is_root) {
		struct state start = { 0 };

		for (uint32_t i = 0; i < KSYM_REGISTER_LIMIT; i++)
			if (!at || i != flow->graph->registers->stack)
				start.holders[i] = at ? join(flow, at, i) :
							(struct value){ ENTRY_NODES + i, 0 };
		meet(flow, at, meeting, &start);
	}
	for (uint32_t i = 0; i < HOLDER_LIMIT && (meeting->joins | meeting->lost) >> i; i++)
		if (meeting->lost >> i & 1)
			before->holders[i] = nothing;
		else if (meeting->joins >> i & 1 && before->holders[i].node)
			before->holders[i] = join(flow, at, i);
	before->doubtful |= meeting->doubtful;
}

/* True if another round is needed. */
static bool run_round(struct flow *flow, struct meeting *meetings)
{
	const struct graph *graph = flow->graph;
	const struct step *steps = graph->steps.items;
	const int64_t lowest_shared = flow->lowest_shared;
	bool has_learnt = false;
	struct state after;

	ksym_each(at, &graph->order) {
		enter(flow, *at, &meetings[*at]);
		meetings[*at].is_reached = false;
		apply(flow, *at, &after);
		for (uint32_t i = steps[*at].first_out; i; i = graph->edges.items[i].next_out) {
			const uint32_t to = graph->edges.items[i].to;

			if (steps[to].rank > steps[*at].rank)
				meet(flow, to, &meetings[to], &after);
			else
				has_learnt |= meet_again(&flow->before[to], &meetings[to], &after);
		}
	}
	return has_learnt || lowest_shared != flow->lowest_shared;
}

bool ksym_flow_run(struct flow *flow, const struct graph *graph)
{
	KSYM_FREED struct meeting *meetings = calloc(graph->steps.count, sizeof(*meetings));

	*flow = (struct flow){ graph, calloc(graph->steps.count, sizeof(struct state)),
			       .lowest_shared = INT64_MAX };
	if (!meetings || !flow->before)
		return false;
	for (uint32_t i = 0; i < ENTRY_NODES + KSYM_REGISTER_LIMIT; i++)
		if (!ksym_push(&flow->nodes,
			       (struct node){ i < ENTRY_NODES ? NODE_UNKNOWN : NODE_ENTRY,
					      .holder = i - ENTRY_NODES }))
			return false;
	for (size_t round = 1; run_round(flow, meetings) && !flow->out_of_memory; round++)
		for (size_t i = 1; round == ROUND_LIMIT && i < graph->edges.count; i++) {
			const struct edge *edge = &graph->edges.items[i];

			if (graph->steps.items[edge->to].rank <=
			    graph->steps.items[edge->from].rank)
				meetings[edge->to] =
					(struct meeting){ false, UINT32_MAX, ~(uint64_t)UINT32_MAX,
							  UINT32_MAX };
		}
	return !flow->out_of_memory;
}

void ksym_flow_release(struct flow *flow)
{
	free(flow->before);
	free(flow->nodes.items);
	ksym_memo_release(&flow->known_nodes);
}
