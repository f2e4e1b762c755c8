/* The addresses of global and per-cpu variables. */
#include "access/private.h"
#include "base/text.h"
#include "kernel/query.h"

/* No kernel's variables lie lower, but for offsets into per-cpu data. */
#define LOWEST_ADDRESS (1ULL << 32)

/* A smaller number is more likely the offset of a member. */
#define LOWEST_PER_CPU_OFFSET 4096

#define ALIAS_LIMIT 8

/* A place in a variable that may have several names, or share its address with empty ones. */
struct global {
	const char *names[ALIAS_LIMIT];
	size_t count;
	uint64_t offset;
};

static struct global with_aliases(const struct ksym_table *table, const struct ksym_symbol *first,
				  uint64_t offset)
{
	struct global global = { .offset = offset };

	for (const struct ksym_symbol *alias = first;
	     alias < table->symbols + table->symbol_count && global.count < ALIAS_LIMIT &&
	     alias->value == first->value && alias->section == first->section;
	     alias++)
		global.names[global.count++] = ksym_table_string(table, alias->name);
	return global;
}

bool ksym_global_answer(const struct ksym_analysis *analysis, struct value address,
			struct ksym_answer *answer)
{
	const struct node *node = &analysis->flow.nodes.items[address.node];
	const struct ksym_code *code = &analysis->graph.parts->code;
	struct ksym_place place = { node->section, address.offset };

	if (node->kind == NODE_SYMBOL && !node->section) {
		struct ksym_object *core = ksym_kernel_core(code->kernel);

		return ksym_object_has_one(core, node->import) &&
		       ksym_object_find(core, node->import, address.offset, ksym_keep_first,
					answer);
	}
	if (!code->file)
		return address.offset >= LOWEST_ADDRESS &&
		       ksym_lookup(code->kernel, address.offset, 0, answer);
	if (node->kind != NODE_SYMBOL) {
		if (code->place.section || address.offset < LOWEST_ADDRESS)
			return false;
		place.offset += code->place.offset - code->link_address;
	}
	return ksym_object_lookup(code->function.object, place, answer);
}

static struct global find_global(const struct ksym_analysis *analysis, uint32_t step,
				 struct value address, bool is_per_cpu)
{
	const struct node *node = &analysis->flow.nodes.items[address.node];
	const struct ksym_code *code = &analysis->graph.parts->code;
	const struct ksym_table *table = ksym_object_symbols(code->function.object)->table;
	struct ksym_answer answer;

	if (node->kind == NODE_SYMBOL && !node->section)
		return (struct global){ { node->import }, 1, address.offset };
	if (node->kind != NODE_SYMBOL && (address.node != ZERO_NODE || code->place.section))
		return (struct global){ 0 };
	if (node->kind != NODE_SYMBOL && address.offset < LOWEST_ADDRESS) {
		const struct ksym_target target = ksym_code_per_cpu(code, address.offset);

		is_per_cpu |= analysis->graph.steps.items[step].effect.operands->is_per_cpu;
		if (!is_per_cpu || !target.symbol || address.offset < LOWEST_PER_CPU_OFFSET)
			return (struct global){ 0 };
		return with_aliases(
			table,
			&table->symbols[ksym_table_seek(table, KSYM_ABSOLUTE,
							address.offset - (uint64_t)target.offset)],
			(uint64_t)target.offset);
	}
	if (!ksym_global_answer(analysis, address, &answer) || answer.flags & KSYM_IS_SECTION)
		return (struct global){ 0 };
	table = ksym_object_symbols(answer.object)->table;
	return table ? with_aliases(table, &table->symbols[answer.symbol_id], answer.offset) :
		       (struct global){ 0 };
}

/* The symbol of a function's static variable has a suffix. */
static bool name_symbol(const struct ksym_locals *locals, const char *symbol, struct term *term)
{
	const size_t length = strcspn(symbol, ".");

	term->target = (struct ksym_type){ 0 };
	if (!length || length >= sizeof(term->text))
		return false;
	memcpy(term->text, symbol, length);
	term->text[length] = '\0';
	if (!symbol[length])
		term->target = ksym_locals_find(locals, KSYM_TYPE_VARIABLE, symbol);
	ksym_each(local, &locals->list)
		if (symbol[length] && local->is_static && strcmp(local->name, term->text) == 0)
			term->target = local->type;
	return true;
}

bool ksym_name_global(const struct ksym_analysis *analysis, uint32_t step, struct value address,
		      bool is_per_cpu, struct term *term)
{
	const struct global global = find_global(analysis, step, address, is_per_cpu);

	term->is_object = true;
	term->offset = (int64_t)global.offset;
	for (size_t i = 0; i < global.count; i++)
		if (name_symbol(&analysis->locals, global.names[i], term) &&
		    ksym_term_fit(term) > FITS_UNTYPED)
			return true;
	return global.count && name_symbol(&analysis->locals, global.names[0], term);
}

/* x86 keeps the running task in a per-cpu variable. */
bool ksym_loads_current(const struct graph *graph, const struct node *node)
{
	const struct step *step = &graph->steps.items[node->step];
	const struct ksym_code *code = &graph->parts[step->part].code;
	const struct ksym_sum *sum = &step->effect.operands->address;
	struct ksym_instruction instruction = { step->effect.size, .operands = "%gs:",
						.displacement = (uint64_t)sum->displacement };

	if (!step->effect.operands->is_per_cpu || sum->base != KSYM_NO_REGISTER)
		return false;
	if (sum->is_relative) {
		instruction.reference = KSYM_REFERS_TO_DATA;
		instruction.target = instruction.displacement - graph->parts[step->part].origin +
				     code->function.address;
	}

	const struct ksym_target target = ksym_code_target(code, step->offset, &instruction);

	return target.symbol && !target.offset &&
	       (ksym_ends_with(target.symbol, "current_task") ||
		ksym_ends_with(target.symbol, "pcpu_hot"));
}

enum cpu_offset ksym_cpu_offset(const struct ksym_analysis *analysis, uint32_t number)
{
	const struct node *nodes = analysis->flow.nodes.items, *node = &nodes[number];
	const char *name = analysis->graph.steps.items[node->step].callee;
	struct value address = node->base;

	if (node->kind == NODE_CPU_OFFSET ||
	    (node->kind == NODE_RESULT && name && ksym_starts_with(name, "__kern_my_cpu_offset")))
		return OF_THIS_CPU;
	if (node->kind != NODE_LOAD)
		return NO_CPU_OFFSET;
	if (nodes[address.node].kind == NODE_SUM)
		address = value_plus(nodes[address.node].base, address.offset);

	const struct global global = find_global(analysis, node->step, address, false);

	for (size_t i = 0; i < global.count; i++) {
		if (strcmp(global.names[i], "this_cpu_off") == 0)
			return OF_THIS_CPU;
		if (strcmp(global.names[i], "__per_cpu_offset") == 0)
			return OF_SOME_CPU;
	}
	return NO_CPU_OFFSET;
}
