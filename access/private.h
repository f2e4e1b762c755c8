/* The steps from a function's code to the names of what it touches. */
#pragma once

#include "access/access.h"
#include "base/memo.h"
#include "kernel/code.h"
#include "types/locals.h"

#define NO_STEP UINT32_MAX

/* ---- graph.c: the instructions, and the paths between them ---- */

/* The function's own symbol, or its cold part. */
struct part {
	struct ksym_code code;
	uint64_t origin; /* the link address of its start, or the offset into a module's section */
	uint64_t dwarf_address;
	uint32_t first, end; /* its steps */
};

/* An instruction. */
struct step {
	struct ksym_effect effect;
	uint32_t offset, part;
	const char *callee; /* the function that it calls or jumps to, if that is known */
	bool leaves; /* it may jump out of the function */
	bool is_alternative; /* the kernel may have put another instruction in its place */
	bool is_root; /* the entry, or code that is reached in some unknown way */
	uint32_t first_in, first_out; /* edges */

	uint32_t rank; /* from 1, after all that lead to it other than by a loop; 0 if unreached */
	uint32_t dominator; /* the nearest step that every path to it passes */
	uint32_t tree_start, tree_size; /* the steps that it dominates, in the order of that tree */
};

/* It leaves the registers and the kernel's data as they were. */
static inline bool is_tracing_call(const struct step *step)
{
	return step->callee && strcmp(step->callee, "__fentry__") == 0;
}

/* They are numbered from 1. */
struct edge {
	uint32_t from, to;
	uint32_t next_in, next_out;
};

struct graph {
	const struct ksym_arch_registers *registers;
	struct part parts[2];
	size_t part_count;
	const struct part *asked; /* the one that the answer was in */
	KSYM_VECTOR(struct step) steps;
	KSYM_VECTOR(struct edge) edges;
	KSYM_VECTOR(uint32_t) order; /* by rank */
};

#define each_edge_into(edge, graph, step)                                        \
	for (const struct edge *(edge) =                                         \
		     (graph)->edges.items + (graph)->steps.items[step].first_in; \
	     (edge) != (graph)->edges.items; (edge) = (graph)->edges.items + (edge)->next_in)

int ksym_graph_build(struct graph *graph, struct ksym_kernel *kernel,
		     const struct ksym_answer *answer, struct ksym_error *err);
void ksym_graph_release(struct graph *graph);

/* edges.c: the step that starts there, or NO_STEP. */
uint32_t ksym_graph_step(const struct graph *graph, const struct part *part, uint64_t offset);

/* False if memory ran out. */
bool ksym_graph_connect(struct graph *graph, uint32_t from, uint32_t to);

/* order.c: finds the roots, ranks and dominators. False if memory ran out. */
bool ksym_graph_order(struct graph *graph);

/* patches.c: adds the paths that the kernel opens by patching its code. False likewise. */
bool ksym_graph_add_patches(struct graph *graph);

/* The step at a link address, or in a module at an offset into `section`; or NO_STEP. */
uint32_t ksym_graph_step_at(const struct graph *graph, const char *section, uint64_t address);

/* Steps through the fields of one of a module's tables that lead into code. */
struct code_field {
	uint64_t offset; /* in the table */
	uint32_t step; /* NO_STEP if it leads to another function */
	struct ksym_elf_relocs relocs;
	size_t next;
};

bool ksym_code_field_start(struct code_field *field, const struct graph *graph, const char *table);
bool ksym_code_field_next(struct code_field *field, const struct graph *graph);

/* What the core kernel has between two symbols, and its link address. Hold the store's lock. */
struct ksym_bytes ksym_graph_core_table(const struct graph *graph, const char *start_name,
					const char *end_name, uint64_t *address);

/* bugs.c: ends the path at each BUG(). Call it before there are edges. */
void ksym_graph_end_at_bugs(struct graph *graph);

/* Whether every path to `step` passes `earlier`, or they are the same. */
static inline bool dominates(const struct graph *graph, uint32_t earlier, uint32_t step)
{
	const struct step *steps = graph->steps.items;

	return steps[step].tree_start - steps[earlier].tree_start < steps[earlier].tree_size;
}

static inline uint64_t dwarf_address(const struct graph *graph, uint32_t step)
{
	return graph->parts[graph->steps.items[step].part].dwarf_address +
	       graph->steps.items[step].offset;
}

/* ---- flow.c: where the value in each register came from ---- */

/* A node's value plus a constant. A node stands for the last time that it was computed. */
struct value {
	uint32_t node;
	uint64_t offset;
};

enum {
	NO_NODE,
	ZERO_NODE,
	ENTRY_NODES, /* and on, for each register */
};

struct node {
	enum {
		NODE_UNKNOWN,
		NODE_ENTRY, /* what a register held when the function was entered */
		NODE_SYMBOL, /* the address of a module's section, or of what it imports */
		NODE_SUM, /* base + index * scale */
		NODE_NARROW, /* the low bits of base */
		NODE_LOAD, /* from base */
		NODE_RESULT, /* of a call */
		NODE_CURRENT,
		NODE_CPU_OFFSET, /* from a register that the architecture keeps it in */
		NODE_JOIN, /* paths with different values meet before the step */
	} kind;
	uint32_t step, holder; /* the register or slot */
	struct value base, index;
	int64_t scale;
	const char *section, *import;
	uint32_t first_binding;
	bool is_being_named;
};

/* Words of the stack are followed as if they were further registers. */
#define SLOT_LIMIT 32
#define HOLDER_LIMIT (KSYM_REGISTER_LIMIT + SLOT_LIMIT)

struct state {
	struct value holders[HOLDER_LIMIT];

	/*
	 * A call may have changed these. Code that reads one knows that it has not, so they keep
	 * their values, which only an oops's registers must not be compared with.
	 */
	uint32_t doubtful;
};

struct flow {
	const struct graph *graph;
	struct state *before; /* each step */
	KSYM_VECTOR(struct node) nodes;
	struct ksym_memo known_nodes;
	uint64_t slots[SLOT_LIMIT]; /* their distances from the stack pointer at the entry */
	size_t slot_count;
	int64_t lowest_shared; /* from there up, other code may have the stack's addresses */
	bool out_of_memory;
};

/* False if memory ran out. */
bool ksym_flow_run(struct flow *flow, const struct graph *graph);
void ksym_flow_release(struct flow *flow);

/* The value of one of a step's sums. */
struct value ksym_flow_sum(struct flow *flow, uint32_t at, const struct ksym_sum *sum);

/* What a holder has after a step. */
struct value ksym_flow_after(struct flow *flow, uint32_t step, uint32_t holder);

/* The word of the stack at an address, before a step; NO_NODE if it is not followed. */
struct value ksym_flow_slot(const struct flow *flow, uint32_t step, struct value address);

static inline struct value value_plus(struct value value, uint64_t offset)
{
	return (struct value){ value.node, value.node ? value.offset + offset : 0 };
}

static inline bool same_value(struct value a, struct value b)
{
	return a.node == b.node && a.offset == b.offset;
}

static inline bool is_on_stack(const struct flow *flow, struct value address)
{
	return address.node == ENTRY_NODES + (uint32_t)flow->graph->registers->stack;
}

/* The same, or in the part of the stack that the function has aligned, at an unknown distance. */
static inline bool is_in_frame(const struct flow *flow, uint32_t step, struct value address)
{
	return is_on_stack(flow, address) ||
	       (address.node &&
		address.node == flow->before[step].holders[flow->graph->registers->stack].node);
}

/* ---- analysis.c: which variables have those values ---- */

/* Before each step from `first` to `last`, a variable has a value. They are numbered from 1. */
struct binding {
	struct value value;
	uint32_t local;
	uint32_t first, last;
	bool is_address; /* the value is where the variable is */
	uint64_t piece;
	uint32_t next; /* of the same node */
};

static inline bool is_current(const struct binding *binding, uint32_t step)
{
	return binding->first <= step && step <= binding->last;
}

/* Macros such as container_of() and READ_ONCE() have variables of their own. */
static inline bool is_in_source(const struct ksym_local *local)
{
	return *local->name && !ksym_starts_with(local->name, "__") &&
	       !ksym_ends_with(local->name, "__");
}

struct ksym_analysis {
	struct graph graph;
	struct flow flow;
	struct ksym_locals locals;
	KSYM_VECTOR(struct binding) bindings; /* those of one variable are together */
	bool has_doubt; /* the types may be another build's */
};

/* ---- numbers.c: the values of nodes at one moment, from the registers of an oops ---- */

/* A function that is stopped before a step. Only `analysis` and `step` need be set. */
struct frame {
	struct ksym_analysis *analysis;
	uint32_t step;
	struct ksym_memo numbers; /* of nodes, as positions in `list` */
	KSYM_VECTOR(uint64_t) list;
	bool is_contradicted, out_of_memory;

	/* Gives the frame that is stopped at the call or jump to this one, or NULL. */
	struct frame *(*find_caller)(struct frame *frame);
	int precedence; /* names in a frame with more of it are preferred */
	uint32_t level; /* how many calls lie between it and the fault */
};

void ksym_frame_learn(struct frame *frame, struct value value, uint64_t number);
bool ksym_frame_number(const struct frame *frame, struct value value, uint64_t *number);

/* Learns from each register that has a bit in `known`, and then what follows from those. */
void ksym_frame_learn_registers(struct frame *frame, const uint64_t *registers, uint32_t known);
void ksym_frame_release(struct frame *frame);

/* For a value of a NODE_ENTRY: the caller, and what it passed. NULL if that is not known. */
struct frame *ksym_frame_argument(struct frame *frame, struct value value, struct value *passed);

/* A value as leaf * factor + constant, which is how an index gets scaled. */
struct multiple {
	uint32_t leaf;
	uint64_t factor, constant;
};

struct multiple ksym_flow_multiple(const struct flow *flow, struct value value);

/* Whether a join starts as one value, and each round of a loop adds `stride` to it. */
struct induction {
	struct value start;
	uint32_t from; /* the step that `start` comes from; NO_STEP for the entry */
	int64_t stride;
};

bool ksym_flow_induction(struct flow *flow, uint32_t join, struct induction *induction);

/* ---- term.c: C expressions ---- */

/* An address, as a pointer of the source plus an offset. */
struct term {
	char text[KSYM_EXPRESSION_SIZE];
	bool is_object; /* the pointer is the address of `text`, and not its value */
	struct ksym_type target; /* what it points to */
	int64_t offset;

	/* If `stride` is set, some multiple of it is added too. */
	uint64_t stride;
	const char *index; /* the variable that has that multiple plus `index_bias`, or NULL */
	int64_t index_bias;
	bool has_several_indexes; /* `stride` is only what their strides have in common */

	bool has_number, has_distance;
	uint64_t number; /* the pointer's value */
	int64_t distance; /* from that to the address */

	/* If the pointer is a member: what of, and where in `text` its path starts. */
	struct ksym_type container;
	size_t member_start;

	/* Where its first name is from, and how far it is from that name. */
	const char *function;
	int precedence;
	uint32_t depth, detours;
	uint32_t level;
	bool is_parameter;
	struct frame *frame;
	struct value value; /* the pointer's, in that frame */
	uint32_t step;
};

/* What is known of an access, to tell the members of a union or a word apart. */
struct use {
	uint64_t size, bits;
	bool is_pointer, is_called;
	uint64_t reach; /* how far past that pointer the code then goes */
};

/* How well the address fits what the pointer points to. */
enum fit {
	FITS_NOT,
	FITS_UNTYPED,
	FITS_SCALAR,
	FITS_PAST_STRUCT, /* in a flexible array, if anywhere */
	FITS_STRUCT,
};

enum fit ksym_term_fit(const struct term *term);

/* Makes it the pointer that is stored at its address. False if no one pointer is. */
bool ksym_term_load(struct term *term, struct use use);

/* The pointer itself, and the struct and member that it is kept in. */
void ksym_term_describe_pointer(const struct term *term, struct ksym_access_name *name);
bool ksym_term_describe(const struct term *term, struct use use, struct ksym_access_name *name);

/* analysis.c */
struct use ksym_operand_use(const struct ksym_analysis *analysis, uint32_t step,
			    const struct ksym_memory_operand *operand);

/* ---- globals.c: the addresses of variables outside the function ---- */

/* Fills in the variable at an address that a step uses, before any CPU's offset is added. */
bool ksym_name_global(const struct ksym_analysis *analysis, uint32_t step, struct value address,
		      bool is_per_cpu, struct term *term);

/* What a constant or the value of a NODE_SYMBOL points to. False unless it is one ordinary place.
 */
bool ksym_global_answer(const struct ksym_analysis *analysis, struct value address,
			struct ksym_answer *answer);
bool ksym_loads_current(const struct graph *graph, const struct node *load);

/* Whether a node is the distance from per-cpu addresses to one CPU's copies. */
enum cpu_offset {
	NO_CPU_OFFSET,
	OF_THIS_CPU,
	OF_SOME_CPU,
};

enum cpu_offset ksym_cpu_offset(const struct ksym_analysis *analysis, uint32_t number);

/* ---- name.c ---- */

/* The best term for a value that a frame has before a step. False if none fits. */
bool ksym_name_value(struct frame *frame, uint32_t step, struct value value, struct term *term);

/* The same, but not by a variable that holds it: by where it came from. */
bool ksym_name_origin(struct frame *frame, uint32_t step, struct value value, bool is_called,
		      struct term *term);

/* The term that a NODE_LOAD's own is made from. */
bool ksym_name_base(struct frame *frame, const struct node *load, struct term *term);
