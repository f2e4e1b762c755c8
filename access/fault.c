#include <fnmatch.h>

#include "access/callers.h"
#include "access/chain.h"

/* The smallest there is. */
#define PAGE 4096

/* The functions for memory and strings take their pointers first. */
#define HELPER_POINTERS 2

/* ---- The operand that faulted ---- */

static bool read_register(const struct ksym_scene *scene, uint8_t reg, uint64_t *number)
{
	*number = reg == KSYM_NO_REGISTER ? 0 : scene->registers[reg];
	return reg == KSYM_NO_REGISTER || scene->known >> reg & 1;
}

static bool compute_address(const struct ksym_scene *scene, const struct ksym_sum *sum,
			    uint64_t *address)
{
	uint64_t base, index;

	if (sum->is_relative || !read_register(scene, sum->base, &base) ||
	    !read_register(scene, sum->index, &index))
		return false;
	if (sum->extension)
		index = sum->extension == KSYM_SIGNED_INDEX ? (uint64_t)(int32_t)index :
							      (uint32_t)index;
	*address = base + index * (uint64_t)sum->scale + (uint64_t)sum->displacement;
	return true;
}

static bool is_canonical(uint64_t address, unsigned int bits)
{
	return (address + (1ULL << (bits - 1))) >> bits == 0;
}

/* Without a reported address, only one that no page table can map is known to be bad. */
static bool is_reported(const struct ksym_scene *scene, uint64_t address, uint64_t size)
{
	const uint64_t tag_bits = ksym_arch_info(scene->arch)->registers->tag_bits;

	return scene->has_address ? ((scene->address - address) & ~tag_bits) < size :
				    !tag_bits && !is_canonical(address, 57);
}

static bool accounts_for_fault(const struct ksym_scene *scene,
			       const struct ksym_memory_operand *operand, uint64_t *address)
{
	if (operand->is_per_cpu || !compute_address(scene, &operand->address, address))
		return false;

	/* Older kernels work a non-canonical address out themselves, and leave out the
	 * displacement. */
	return is_reported(scene, *address, operand->size ?: 1) ||
	       (scene->has_address && !is_canonical(*address, 48) &&
		*address - (uint64_t)operand->address.displacement == scene->address);
}

/* NULL unless exactly one does. */
static const struct ksym_memory_operand *
find_operand(const struct ksym_scene *scene, const struct ksym_effect *effect, uint64_t *address)
{
	const struct ksym_memory_operand *found = NULL;
	uint64_t computed;

	for (size_t i = 0; i < effect->operand_count; i++) {
		if (!accounts_for_fault(scene, &effect->operands[i], &computed))
			continue;
		if (found)
			return NULL;
		found = &effect->operands[i];
		*address = computed;
	}
	return found;
}

/* ---- What the pointer's value means ---- */

/* What the code subtracted to get a value, on every path; 0 if it is not seen to. */
static uint64_t find_subtracted(struct flow *flow, struct value value)
{
	const struct node node = flow->nodes.items[value.node];
	uint64_t offset = 0;

	if (node.kind == NODE_JOIN) {
		each_edge_into(edge, flow->graph, node.step) {
			if (!flow->graph->steps.items[edge->from].rank)
				continue;

			const uint64_t own = ksym_flow_after(flow, edge->from, node.holder).offset;

			if ((int64_t)own >= 0 || (offset && own != offset))
				return -value.offset;
			offset = own;
		}
	}
	return -(value.offset + offset);
}

/* The result of container_of() NULL looks like an error code, unless the code shows otherwise. */
static void find_meaning(const struct ksym_scene *scene, const struct term *term,
			 struct ksym_fault *fault)
{
	const struct ksym_type target = ksym_type_resolve(term->target);
	const uint64_t subtracted =
		term->frame ? find_subtracted(&term->frame->analysis->flow, term->value) : 0;

	fault->meaning = ksym_non_pointer(scene->arch, fault->value);
	if (fault->meaning.kind == KSYM_IS_ERROR && fault->value <= UINT32_MAX)
		fault->meaning.kind = KSYM_MAY_POINT;

	/* A small number may as well be the address of a member of an ERR_PTR(). */
	if (fault->meaning.kind == KSYM_IS_NULL && fault->value)
		fault->meaning.kind = KSYM_MAY_POINT;
	if (target.kind != KSYM_TYPE_STRUCT || (fault->meaning.kind && !fault->meaning.offset))
		return;
	ksym_each_member(member, target) {
		const uint64_t offset = member.bit_offset / 8;
		const struct ksym_non_pointer inner =
			ksym_non_pointer(scene->arch, fault->value + offset);
		const bool is_link =
			fnmatch("@(list_head|?list_node|rb_node)",
				ksym_type_resolve(member.type).name ?: "", FNM_EXTMATCH) == 0;

		if (!offset || !*member.name || !inner.kind ||
		    (inner.kind == KSYM_IS_ERROR ? offset != subtracted : inner.offset) ||
		    (offset != subtracted && !is_link))
			continue;
		fault->may_be_error = offset != subtracted && fault->meaning.kind == KSYM_IS_ERROR;
		fault->meaning = inner;
		fault->container_member = member.name;
		return;
	}
}

static void find_origin(const struct term *term, struct ksym_fault *fault)
{
	struct term origin;

	if (!term->frame ||
	    !ksym_name_origin(term->frame, term->step, term->value, false, &origin) ||
	    origin.offset || origin.stride || origin.is_object ||
	    strcmp(origin.text, term->text) == 0)
		return;
	memcpy(fault->origin, origin.text, sizeof(origin.text));
	fault->is_loaded =
		term->frame->analysis->flow.nodes.items[term->value.node].kind == NODE_LOAD;
}

/* ---- Variables ---- */

static void add_variables(const struct stop *stop, struct ksym_fault *fault)
{
	const struct frame *frame = &stop->frame;
	const struct ksym_analysis *analysis = frame->analysis;
	const struct ksym_locals *locals = &analysis->locals;
	uint32_t last = UINT32_MAX;

	ksym_each(binding, &analysis->bindings) {
		uint64_t number;

		/* A large constant may be an address that the kernel has moved. */
		if (binding->local == last || binding->is_address || binding->piece ||
		    !is_current(binding, frame->step) ||
		    !ksym_frame_number(frame, binding->value, &number) ||
		    (binding->value.node == ZERO_NODE && number > UINT32_MAX))
			continue;

		const struct ksym_local *local = &locals->list.items[binding->local];
		const struct ksym_type type = ksym_type_resolve(local->type);

		if (!is_in_source(local) || ksym_type_is_composite(type) || type.size - 1 >= 8 ||
		    !ksym_scope_holds(locals, local->scope,
				      dwarf_address(&analysis->graph, frame->step)) ||
		    fault->variable_count == KSYM_FAULT_VARIABLE_LIMIT)
			continue;

		const uint64_t sign = 1ULL << (8 * type.size - 1);

		number &= 2 * sign - 1;
		fault->variables[fault->variable_count++] =
			(struct ksym_fault_variable){ local->name,
						      locals->scopes.items[local->scope].function,
						      type.is_signed ? (number ^ sign) - sign :
								       number,
						      type.kind == KSYM_TYPE_POINTER,
						      type.is_signed,
						      stop->is_off_stack };
		last = binding->local;
	}
}

/* ---- The pointer ---- */

/*
 * An earlier round of a loop would have faulted too, had it touched the same page. So this is the
 * first, and what the loop moves on is still what it started as.
 */
static void learn_first_round(struct frame *frame, struct value base, uint64_t address)
{
	struct flow *flow = &frame->analysis->flow;
	const uint32_t head = flow->nodes.items[base.node].step;
	struct induction induction;
	uint64_t number;

	if (!ksym_flow_induction(flow, base.node, &induction) ||
	    (address % PAGE - (uint64_t)induction.stride >= PAGE &&
	     (address >= PAGE || induction.stride < 0)))
		return;
	each_edge_into(edge, flow->graph, head)
		if (dominates(flow->graph, head, edge->from) &&
		    !dominates(flow->graph, frame->step, edge->from))
			return;
	for (size_t i = 0; i < KSYM_REGISTER_LIMIT; i++) {
		const struct value value = flow->before[head].holders[i];

		if (flow->nodes.items[value.node].step == head &&
		    ksym_flow_induction(flow, value.node, &induction) &&
		    ksym_frame_number(frame, value, &number))
			ksym_frame_learn(frame, induction.start, number);
	}
	ksym_frame_learn_registers(frame, NULL, 0);
}

/* A helper such as memset() rounds and moves its pointer in many ways, but stays close to it. */
static bool name_by_arguments(struct frame *frame, uint64_t address, struct term *term)
{
	const struct ksym_arch_registers *registers = frame->analysis->graph.registers;
	size_t count = 0;

	for (size_t i = 0; i < HELPER_POINTERS; i++) {
		const struct value argument = { ENTRY_NODES + (uint32_t)registers->arguments[i],
						0 };
		struct term found;
		uint64_t number;

		if (ksym_frame_number(frame, argument, &number) && address - number < PAGE &&
		    ksym_name_value(frame, 0, value_plus(argument, address - number), &found) &&
		    !count++)
			*term = found;
	}
	return count == 1;
}

static bool name_address(struct frame *frame, struct value value, uint64_t address,
			 struct term *term)
{
	const char *function = frame->analysis->graph.parts->code.function.symbol;

	if (ksym_name_value(frame, frame->step, value, term) &&
	    (term->stride != 1 || (term->has_distance && (uint64_t)term->distance <= INT32_MAX)))
		return true;
	return fnmatch("*(_)?(pi_)@(mem|str)@(set|cpy|move|?(n)cmp|?(n)len|chr)*", function,
		       FNM_EXTMATCH) == 0 &&
	       name_by_arguments(frame, address, term);
}

static void name_access(const struct ksym_scene *scene, struct frame *frame,
			const struct ksym_memory_operand *operand, struct ksym_fault *fault)
{
	struct flow *flow = &frame->analysis->flow;
	const struct value address = ksym_flow_sum(flow, frame->step, &operand->address);
	const uint64_t into = (scene->address - fault->address) % PAGE;
	const struct use use = ksym_operand_use(frame->analysis, frame->step, operand);
	struct term term;

	/* A string instruction has moved its registers on, unless it faulted at once. */
	if (operand->repeats && fault->address && fault->address % PAGE < operand->size)
		return;
	ksym_frame_learn(frame, address, fault->address);
	ksym_frame_learn_registers(frame, scene->registers, scene->known);
	if (operand->address.base != KSYM_NO_REGISTER)
		learn_first_round(frame, flow->before[frame->step].holders[operand->address.base],
				  fault->address);
	ksym_frame_learn_stack(frame, scene);

	/* Of a pair of words, the second may be the first in a bad page. */
	const uint64_t skipped = scene->has_address && into == 8 && operand->size == 16 ? into : 0;

	if (frame->is_contradicted ||
	    !name_address(frame, value_plus(address, skipped), fault->address + skipped, &term) ||
	    !ksym_term_describe(&term, use, &fault->name))
		return;
	fault->function = term.function;
	fault->has_value = term.has_number;
	fault->value = term.number;
	if (term.has_number)
		find_meaning(scene, &term, fault);
	find_origin(&term, fault);
	ksym_chain_find(scene, frame, address, &fault->chain);
}

static int explain_access(const struct ksym_scene *scene, struct stop *stop,
			  struct ksym_fault *fault)
{
	KSYM_CLEANUP(ksym_disasm_freep) struct ksym_disasm *disasm = NULL;
	struct frame *frame = stop ? &stop->frame : NULL;
	struct ksym_effect effect = { 0 };
	struct ksym_error err;

	/* The kernel may have patched the file's instruction, and has relocated a module's. */
	if (scene->code.size && ksym_disasm_open(scene->arch, false, &disasm, &err))
		return (int)err.status;
	if (disasm)
		ksym_disasm_effect(disasm, scene->code, 0, &effect);
	else if (frame)
		effect = frame->analysis->graph.steps.items[frame->step].effect;

	const struct ksym_memory_operand *operand = find_operand(scene, &effect, &fault->address);

	if (!operand)
		return KSYM_ENOENT;
	fault->writes = operand->writes;
	fault->size = operand->size;
	if (frame)
		name_access(scene, frame, operand, fault);
	return 0;
}

/* Where a variable holds it, the member that it came from says more. */
static bool name_called(struct frame *frame, const struct ksym_effect *effect, struct term *term)
{
	const struct value value =
		frame->analysis->flow.before[frame->step].holders[effect->through];

	return ((ksym_name_origin(frame, frame->step, value, true, term) && term->member_start) ||
		ksym_name_value(frame, frame->step, value, term)) &&
	       !term->offset && !term->stride && !term->is_object;
}

static int explain_call(const struct ksym_scene *scene, struct frame *frame,
			struct ksym_fault *fault)
{
	const struct graph *graph = &frame->analysis->graph;
	const struct ksym_effect *effect = &graph->steps.items[frame->step].effect;
	struct term term;
	uint64_t number;

	/*
	 * The callee may have run, and jumped on to the bad address. A log shows no memory, so
	 * only a register can show where the call itself went.
	 */
	if (effect->through == KSYM_NO_REGISTER ||
	    !read_register(scene, effect->through, &number) || !is_reported(scene, number, 1))
		return KSYM_ENOENT;
	ksym_frame_learn_registers(frame, scene->registers,
				   scene->known & ~(1U << graph->registers->stack));
	if (frame->is_contradicted || !name_called(frame, effect, &term))
		return KSYM_ENOENT;
	ksym_term_describe_pointer(&term, &fault->name);
	fault->function = term.function;
	fault->has_value = true;
	fault->executes = true;
	fault->address = fault->value = number;
	find_meaning(scene, &(struct term){ 0 }, fault);
	ksym_chain_find(scene, frame,
			frame->analysis->flow.before[frame->step].holders[effect->through],
			&fault->chain);
	return 0;
}

/* A rebuild may keep every function's size, and then only the log's code can show it. */
static bool is_verified(const struct ksym_scene *scene, const struct stop *stop)
{
	const struct ksym_code *code = &stop->frame.analysis->graph.parts->code;
	const struct ksym_object *object = code->function.object;

	if (code->file && scene->code.size && !scene->is_execute &&
	    scene->frames->answer->object == object)
		return true;
	for (size_t i = 0; i < scene->frame_count; i++)
		if (scene->frames[i].is_identified && scene->frames[i].answer->object == object)
			return true;
	return scene->link.is_identified && scene->link.answer->object == object;
}

int ksym_fault_explain(const struct ksym_scene *scene, struct ksym_fault *fault)
{
	struct callers callers = { .scene = scene };
	struct stop *stop = ksym_callers_start(&callers);
	int rc = KSYM_ENOENT;

	*fault = (struct ksym_fault){ 0 };
	if (!scene->is_execute)
		rc = explain_access(scene, stop, fault);

	/* x86 refuses a non-canonical target at the call itself. */
	if (rc == KSYM_ENOENT && stop &&
	    stop->frame.analysis->graph.steps.items[stop->frame.step].effect.is_indirect)
		rc = explain_call(scene, &stop->frame, fault);
	for (; !rc && stop && !stop->frame.is_contradicted; stop = stop->caller) {
		add_variables(stop, fault);
		if ((*fault->name.pointer || fault->variable_count) && !is_verified(scene, stop))
			fault->doubt = "only sizes confirm the file, not its code";
	}
	if (!ksym_callers_release(&callers) || rc == KSYM_ENOMEM)
		return KSYM_ENOMEM;
	return rc ? KSYM_ENOENT : 0;
}
