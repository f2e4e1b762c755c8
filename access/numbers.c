/* Arithmetic on a function's values: what they are at one moment, and how they are related. */
#include "access/private.h"

#define DEPTH_LIMIT 6

static bool look_up(const struct frame *frame, struct value value, uint64_t *number)
{
	const uint64_t key = value.node;
	const struct ksym_memo_entry *entry = ksym_memo_find(&frame->numbers, &key, 1);

	*number = value.offset + (entry && entry->value ? frame->list.items[entry->value - 1] : 0);
	return entry || value.node == ZERO_NODE;
}

static bool evaluate(const struct frame *frame, struct value value, uint64_t *number, size_t depth)
{
	const struct node *node = &frame->analysis->flow.nodes.items[value.node];
	uint64_t base, index;

	if (look_up(frame, value, number))
		return true;
	if (depth == DEPTH_LIMIT || (node->kind != NODE_SUM && node->kind != NODE_NARROW) ||
	    !evaluate(frame, node->base, &base, depth + 1) ||
	    !evaluate(frame, node->index, &index, depth + 1))
		return false;
	*number += base + index * (uint64_t)node->scale;
	return node->kind == NODE_SUM || base <= INT8_MAX;
}

bool ksym_frame_number(const struct frame *frame, struct value value, uint64_t *number)
{
	return frame->list.count && evaluate(frame, value, number, 0);
}

void ksym_frame_learn(struct frame *frame, struct value value, uint64_t number)
{
	uint64_t known;

	/* A constant may be an address that the kernel has moved, or one that it patches. */
	if (value.node <= ZERO_NODE ||
	    frame->analysis->flow.nodes.items[value.node].kind == NODE_SYMBOL)
		return;
	if (look_up(frame, value, &known)) {
		frame->is_contradicted |= known != number;
		return;
	}

	struct ksym_memo_entry *entry = ksym_memo_of(&frame->numbers, value.node);

	frame->out_of_memory |= !ksym_memo_fill(entry, &frame->list, number - value.offset);
}

/* A sum and one of its parts give the other. Parts are older than their sums. */
static void solve_sums(struct frame *frame)
{
	const struct flow *flow = &frame->analysis->flow;

	for (uint32_t i = (uint32_t)flow->nodes.count; i--;) {
		const struct node *node = &flow->nodes.items[i];
		uint64_t sum, base, index;

		if (node->kind != NODE_SUM || !look_up(frame, (struct value){ i, 0 }, &sum))
			continue;

		const bool has_base = evaluate(frame, node->base, &base, 0);
		const bool has_index = evaluate(frame, node->index, &index, 0);

		if (has_index && !has_base)
			ksym_frame_learn(frame, node->base, sum - index * (uint64_t)node->scale);
		else if (has_base && !has_index && node->base.node != ZERO_NODE && node->scale == 1)
			ksym_frame_learn(frame, node->index, sum - base);
	}
}

void ksym_frame_learn_registers(struct frame *frame, const uint64_t *registers, uint32_t known)
{
	const struct state *state = &frame->analysis->flow.before[frame->step];

	for (size_t i = 0; i < KSYM_REGISTER_LIMIT; i++)
		if ((known & ~state->doubtful) >> i & 1)
			ksym_frame_learn(frame, state->holders[i], registers[i]);
	solve_sums(frame);
}

struct frame *ksym_frame_argument(struct frame *frame, struct value value, struct value *passed)
{
	const struct ksym_arch_registers *registers = frame->analysis->graph.registers;
	const uint32_t reg = frame->analysis->flow.nodes.items[value.node].holder;

	if (!frame->find_caller ||
	    !memchr(registers->arguments, (int)reg, registers->argument_count))
		return NULL;

	struct frame *caller = frame->find_caller(frame);

	if (caller)
		*passed = value_plus(caller->analysis->flow.before[caller->step].holders[reg],
				     value.offset);
	return caller;
}

void ksym_frame_release(struct frame *frame)
{
	ksym_memo_release(&frame->numbers);
	free(frame->list.items);
}

static struct multiple find_multiple(const struct flow *flow, struct value value, size_t depth)
{
	const struct node *node = &flow->nodes.items[value.node];
	const struct multiple itself = { value.node, value.node != ZERO_NODE, value.offset };

	if (depth == DEPTH_LIMIT || (node->kind != NODE_SUM && node->kind != NODE_NARROW))
		return itself;

	const struct multiple base = find_multiple(flow, node->base, depth + 1);
	const struct multiple index = find_multiple(flow, node->index, depth + 1);
	const uint64_t scale = (uint64_t)node->scale;

	if (base.factor && index.factor && base.leaf != index.leaf)
		return itself;
	return (struct multiple){ base.factor ? base.leaf : index.leaf,
				  base.factor + index.factor * scale,
				  value.offset + base.constant + index.constant * scale };
}

struct multiple ksym_flow_multiple(const struct flow *flow, struct value value)
{
	return find_multiple(flow, value, 0);
}

bool ksym_flow_induction(struct flow *flow, uint32_t join, struct induction *induction)
{
	const struct node node = flow->nodes.items[join];
	const struct graph *graph = flow->graph;

	*induction = (struct induction){ .from = NO_STEP };
	if (node.kind != NODE_JOIN || graph->steps.items[node.step].is_root != !node.step)
		return false;
	if (!node.step && node.holder < KSYM_REGISTER_LIMIT)
		induction->start.node = ENTRY_NODES + node.holder;
	each_edge_into(edge, graph, node.step) {
		if (!graph->steps.items[edge->from].rank)
			continue;

		const struct value value = ksym_flow_after(flow, edge->from, node.holder);

		if (value.node == join &&
		    (!induction->stride || induction->stride == (int64_t)value.offset)) {
			induction->stride = (int64_t)value.offset;
		} else if (!induction->start.node || same_value(induction->start, value)) {
			induction->start = value;
			induction->from = edge->from;
		} else {
			return false;
		}
	}
	return induction->stride && induction->start.node && induction->start.node != join;
}
