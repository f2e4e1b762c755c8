/* A function's instructions, and the paths between them. */
#include <fnmatch.h>

#include "access/private.h"
#include "base/text.h"

struct search {
	struct ksym_answer found;
	size_t count;
	bool wants_cold;
	const char *name;
};

static size_t length_before_cold(const char *name)
{
	const char *cold = strstr(name, ".cold");

	return cold ? (size_t)(cold - name) : strlen(name);
}

static bool is_cold(const char *name)
{
	return name[length_before_cold(name)];
}

static bool offer_part(void *context, const struct ksym_answer *answer)
{
	struct search *search = context;
	const size_t length = length_before_cold(search->name);

	if (is_cold(answer->symbol) == search->wants_cold &&
	    length_before_cold(answer->symbol) == length &&
	    strncmp(answer->symbol, search->name, length) == 0) {
		search->found = *answer;
		search->count++;
	}
	return true;
}

/* The hot part for a cold one, or the reverse. False unless exactly one has its name. */
static bool find_other_part(const struct ksym_answer *part, struct ksym_answer *other)
{
	struct search search = { .wants_cold = !is_cold(part->symbol), .name = part->symbol };

	ksym_object_find_stem(part->object,
			      ksym_sprintf("%.*s", (int)strcspn(part->symbol, "."), part->symbol),
			      offer_part, &search);
	*other = search.found;
	return search.count == 1;
}

/* Without its file, a function is taken from the boot's dump, as the kernel has patched it. */
static int read_code(struct ksym_kernel *kernel, const struct ksym_answer *answer,
		     struct ksym_code *code, struct ksym_error *err)
{
	int rc = ksym_code_read(kernel, answer, true, code, err);

	if (rc != KSYM_ENOENT || !ksym_kernel_boot(kernel)->dump)
		return rc;
	ksym_code_release(code);
	rc = ksym_code_read(kernel, answer, false, code, err);
	code->place = (struct ksym_place){ 0 };
	code->link_address = code->function.address;
	return rc;
}

static int add_part(struct graph *graph, struct ksym_kernel *kernel,
		    const struct ksym_answer *answer, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_disasm_freep) struct ksym_disasm *disasm = NULL;
	struct part *part = &graph->parts[graph->part_count++];
	const struct ksym_code *code = &part->code;

	if (read_code(kernel, answer, &part->code, err))
		return (int)err->status;
	graph->registers = ksym_arch_info(code->arch)->registers;
	if (!graph->registers)
		return ksym_fail(err, KSYM_EUNSUPPORTED, "ksym cannot follow the registers of %s",
				 ksym_arch_describe(code->arch));
	if (ksym_disasm_open(code->arch, false, &disasm, err))
		return (int)err->status;
	part->origin = code->place.section ? code->place.offset : code->link_address;
	part->first = (uint32_t)graph->steps.count;
	for (struct step step = { .part = (uint32_t)graph->part_count - 1 };
	     step.offset < code->bytes.size; step.offset += step.effect.size) {
		if (graph->steps.count == KSYM_INSTRUCTION_LIMIT)
			return ksym_fail(err, KSYM_ELIMIT, "it has over %d instructions",
					 KSYM_INSTRUCTION_LIMIT);
		ksym_disasm_effect(disasm, ksym_bytes_from(code->bytes, step.offset),
				   part->origin + step.offset, &step.effect);
		if (!ksym_push(&graph->steps, step))
			return ksym_fail_memory(err);
	}
	part->end = (uint32_t)graph->steps.count;
	return 0;
}

static struct ksym_target target_of(const struct graph *graph, const struct step *step)
{
	const struct part *part = &graph->parts[step->part];
	const struct ksym_instruction instruction = { step->effect.size, .reference = KSYM_JUMPS,
						      .target = step->effect.target - part->origin +
								part->code.function.address };

	return ksym_code_target(&part->code, step->offset, &instruction);
}

/* Against Spectre, x86 calls through a register by calling a thunk that is named after it. */
static bool see_through_thunk(const struct graph *graph, struct step *step, const char *name)
{
	if (fnmatch("?(__pi_)__x86_@(indirect*thunk|retpoline)_*", name, FNM_EXTMATCH) != 0)
		return false;
	step->effect.is_indirect = true;

	/* The array of thunks has the same address as its first, which is for rax. */
	if (ksym_ends_with(name, "_array"))
		step->effect.through = 0;
	for (uint8_t i = 0; i < KSYM_REGISTER_LIMIT && graph->registers->names[i]; i++)
		if (strcmp(strrchr(name, '_') + 1, graph->registers->names[i]) == 0)
			step->effect.through = i;
	return true;
}

static bool never_returns(const char *name)
{
	return fnmatch("?(__pi_)?(__)@(stack_chk_fail|fortify_panic|panic|x86_return_thunk)", name,
		       FNM_EXTMATCH) == 0;
}

/* Where a direct jump leads within the function. Also notes where it or a call leads outside. */
static uint32_t follow(const struct graph *graph, struct step *step)
{
	const struct ksym_target target = target_of(graph, step);
	const struct part *own = &graph->parts[step->part], *other = &graph->parts[!step->part];
	const bool is_call = step->effect.control == KSYM_DOES_CALL;

	if (!is_call && target.is_local)
		return ksym_graph_step(graph, own, (uint64_t)target.offset);
	if (!is_call && target.symbol && graph->part_count == 2 &&
	    strcmp(target.symbol, other->code.function.symbol) == 0)
		return ksym_graph_step(graph, other, (uint64_t)target.offset);
	if (target.symbol && never_returns(target.symbol)) {
		step->effect.control =
			step->effect.control == KSYM_MAY_JUMP ? KSYM_GOES_ON : KSYM_ENDS_PATH;
		return NO_STEP;
	}
	step->leaves = !is_call;
	if (target.symbol && !target.offset && !see_through_thunk(graph, step, target.symbol))
		step->callee = target.symbol;
	return NO_STEP;
}

static bool add_edges(struct graph *graph)
{
	bool ok = ksym_push(&graph->edges, (struct edge){ 0 });

	for (uint32_t i = 0; ok && i < graph->steps.count; i++) {
		struct step *step = &graph->steps.items[i];
		const struct ksym_effect *effect = &step->effect;

		if (effect->is_indirect)
			step->leaves = effect->control == KSYM_DOES_JUMP;
		else if (effect->control >= KSYM_MAY_JUMP && effect->control <= KSYM_DOES_CALL)
			ok = ksym_graph_connect(graph, i, follow(graph, step));
		if (effect->control != KSYM_DOES_JUMP && effect->control != KSYM_ENDS_PATH &&
		    i + 1 < graph->parts[step->part].end)
			ok = ok && ksym_graph_connect(graph, i, i + 1);
	}
	return ok;
}

/* Without its cold part, the paths that come back from there would be overlooked. */
static bool lacks_cold_part(const struct graph *graph)
{
	ksym_each(step, &graph->steps)
		if (step->leaves && !step->effect.is_indirect &&
		    is_cold(target_of(graph, step).symbol ?: ""))
			return true;
	return false;
}

int ksym_graph_build(struct graph *graph, struct ksym_kernel *kernel,
		     const struct ksym_answer *answer, struct ksym_error *err)
{
	const bool in_cold = is_cold(answer->symbol);
	struct ksym_answer other;
	const bool has_other = find_other_part(answer, &other);

	graph->asked = &graph->parts[in_cold];
	if (in_cold && !has_other)
		return ksym_fail(err, KSYM_ENOENT, "its hot part is not known");
	if (add_part(graph, kernel, in_cold ? &other : answer, err) ||
	    (has_other && add_part(graph, kernel, in_cold ? answer : &other, err)))
		return (int)err->status;
	if (graph->parts->code.file)
		ksym_graph_end_at_bugs(graph);
	if (!add_edges(graph) || !ksym_graph_add_patches(graph) || !ksym_graph_order(graph))
		return ksym_fail_memory(err);
	return lacks_cold_part(graph) ? ksym_fail(err, KSYM_ENOENT, "its cold part is not known") :
					0;
}

void ksym_graph_release(struct graph *graph)
{
	for (size_t i = 0; i < graph->part_count; i++)
		ksym_code_release(&graph->parts[i].code);
	free(graph->steps.items);
	free(graph->edges.items);
	free(graph->order.items);
}
