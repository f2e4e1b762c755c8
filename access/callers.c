#include "access/callers.h"

#include "access/chain.h"

/* How many functions may have ended in a jump between a call and the function that runs. */
#define TAIL_CALL_LIMIT 3

static struct frame *find_caller(struct frame *frame);

static struct ksym_analysis *analyse(struct callers *callers, struct ksym_kernel *kernel,
				     const struct ksym_answer *answer)
{
	struct ksym_analysis **analysis = &callers->analyses[callers->analysis_count];
	struct ksym_error err;

	if (!kernel || callers->analysis_count == STOP_LIMIT)
		return NULL;

	const int rc = ksym_analysis_open(kernel, answer, analysis, &err);

	callers->out_of_memory |= rc == KSYM_ENOMEM;
	callers->analysis_count += !rc;
	return rc || (*analysis)->has_doubt ? NULL : *analysis;
}

static struct stop *add_stop(struct callers *callers, struct ksym_analysis *analysis, uint32_t step)
{
	if (step == NO_STEP || !analysis->graph.steps.items[step].rank ||
	    callers->stop_count == STOP_LIMIT)
		return NULL;

	struct stop *stop = &callers->stops[callers->stop_count++];

	*stop = (struct stop){ { analysis, step, .find_caller = find_caller }, .callers = callers };
	return stop;
}

static const struct step *step_of(const struct stop *stop)
{
	return &stop->frame.analysis->graph.steps.items[stop->frame.step];
}

static const struct ksym_code *code_of(const struct stop *stop)
{
	return &stop->frame.analysis->graph.parts->code;
}

/* At the call before a return address. */
static struct stop *stop_at_call(struct callers *callers, const struct ksym_scene_frame *frame,
				 size_t next)
{
	struct ksym_analysis *analysis = analyse(callers, frame->kernel, frame->answer);

	if (!analysis)
		return NULL;

	const struct graph *graph = &analysis->graph;

	for (uint32_t i = graph->asked->first; i < graph->asked->end; i++) {
		const struct step *step = &graph->steps.items[i];
		struct stop *stop;

		if (step->effect.control == KSYM_DOES_CALL &&
		    step->offset + step->effect.size == frame->answer->offset &&
		    (stop = add_stop(callers, analysis, i))) {
			stop->is_helper = frame->is_helper;
			stop->next = next;
			return stop;
		}
	}
	return NULL;
}

static bool keep_answer(void *context, const struct ksym_answer *answer)
{
	*(struct ksym_answer *)context = *answer;
	return true;
}

static bool find_callee(const struct stop *stop, struct ksym_answer *callee)
{
	const struct ksym_code *code = code_of(stop);
	const char *name = step_of(stop)->callee;

	return (ksym_object_find(code->function.object, name, 0, keep_answer, callee) ?:
			ksym_object_find(ksym_kernel_core(code->kernel), name, 0, keep_answer,
					 callee)) == 1;
}

/* An alternative chooses which variant of itself a function jumps to, such as memcpy_erms(). */
static bool may_enter_variant(const struct stop *jump, const struct ksym_answer *goal)
{
	const char *name = code_of(jump)->function.symbol;

	return step_of(jump)->is_alternative &&
	       ksym_starts_with(goal->symbol, ksym_sprintf("%s_", name + strspn(name, "_")));
}

/*
 * The stop from which `goal` was entered, or with no goal an indirect one. That is `from`, unless
 * it leads to a function that ends in a jump; then there must be only one way.
 */
static struct stop *route(struct stop *from, const struct ksym_answer *goal, size_t depth)
{
	const struct step *step = step_of(from);
	struct stop *found = NULL;
	struct ksym_answer callee;

	if (!step->callee)
		return !goal && step->effect.is_indirect ? from : NULL;
	if (goal && (strcmp(step->callee, goal->symbol) == 0 || may_enter_variant(from, goal)))
		return from;

	/* A log may have confirmed the objects of its frames, which this answer does not show. */
	if (!find_callee(from, &callee) ||
	    (callee.flags & KSYM_UNVERIFIED && callee.object != code_of(from)->function.object &&
	     (!goal || callee.object != goal->object)))
		return NULL;
	if (goal && callee.object == goal->object && callee.address == goal->address &&
	    callee.section_offset == goal->section_offset)
		return from;

	struct ksym_analysis *analysis =
		depth < TAIL_CALL_LIMIT ? analyse(from->callers, code_of(from)->kernel, &callee) :
					  NULL;

	for (uint32_t i = 0; analysis && i < analysis->graph.steps.count; i++) {
		if (!analysis->graph.steps.items[i].leaves)
			continue;

		struct stop *jump = add_stop(from->callers, analysis, i);

		if (!jump || (goal && step_of(jump)->effect.is_indirect))
			return NULL;
		jump->caller = from;
		jump->has_sought_caller = jump->is_off_stack = true;
		jump->next = from->next;
		jump = route(jump, goal, depth + 1);
		if (jump && found)
			return NULL;
		found = jump ?: found;
	}
	return found;
}

/* The trace lacks the caller of a function that has not saved the link register. */
static struct stop *stop_at_link(struct callers *callers)
{
	const struct ksym_scene *scene = callers->scene;
	const struct ksym_answer *link = scene->link.answer;
	const struct ksym_answer *second = scene->frame_count > 1 ? scene->frames[1].answer : NULL;
	const bool is_second =
		second && second->object == link->object && second->address == link->address;
	struct stop *stop = stop_at_call(callers, &scene->link, 1 + is_second);

	if (stop)
		stop->is_off_stack = !is_second;
	return stop;
}

static struct stop *stop_at_next(const struct stop *stop)
{
	const struct ksym_scene *scene = stop->callers->scene;
	const struct ksym_analysis *analysis = stop->frame.analysis;
	const uint32_t link = analysis->graph.registers->link;

	if (stop == stop->callers->stops && !scene->is_execute && link && scene->link.kernel &&
	    same_value(analysis->flow.before[stop->frame.step].holders[link],
		       (struct value){ ENTRY_NODES + link, 0 }))
		return stop_at_link(stop->callers);
	return stop->next < scene->frame_count ?
		       stop_at_call(stop->callers, &scene->frames[stop->next], stop->next + 1) :
		       NULL;
}

/* A helper's caller has the better names, and so has a module that called into the kernel. */
static bool defers_to_caller(const struct stop *stop)
{
	const struct ksym_scene *scene = stop->callers->scene;

	if (stop->is_helper || code_of(stop)->function.module)
		return stop->is_helper;
	for (size_t i = stop->next; i < scene->frame_count; i++)
		if (scene->frames[i].answer->module)
			return true;
	return code_of(stop->caller)->function.module;
}

/* Where there is no link register, a call has pushed its return address. */
static void pass_stack(const struct stop *stop, struct stop *caller)
{
	const struct ksym_arch_registers *registers = stop->frame.analysis->graph.registers;
	const struct ksym_scene *scene = stop->callers->scene;
	const bool has_pushed =
		!registers->link && step_of(caller)->effect.control == KSYM_DOES_CALL;
	const struct value entry = { ENTRY_NODES + (uint32_t)registers->stack, has_pushed ? 8 : 0 };
	struct frame *frame = &caller->frame;
	uint64_t top;

	if (!scene->is_memory_current || !ksym_frame_number(&stop->frame, entry, &top))
		return;
	ksym_frame_learn(frame, frame->analysis->flow.before[frame->step].holders[registers->stack],
			 top);
	ksym_frame_learn_stack(frame, scene);
}

/* What a function was entered with is what its caller had. */
static void pass_numbers(const struct stop *stop, struct stop *caller)
{
	const struct ksym_arch_registers *registers = stop->frame.analysis->graph.registers;
	const int precedence = stop->frame.precedence;
	uint64_t numbers[KSYM_REGISTER_LIMIT];
	uint32_t known = 0;

	for (uint32_t i = 0; i < KSYM_REGISTER_LIMIT; i++)
		if (i != registers->stack &&
		    (!(registers->caller_saved >> i & 1) ||
		     memchr(registers->arguments, (int)i, registers->argument_count)) &&
		    ksym_frame_number(&stop->frame, (struct value){ ENTRY_NODES + i, 0 },
				      &numbers[i]))
			known |= 1U << i;
	ksym_frame_learn_registers(&caller->frame, numbers, known);
	caller->frame.precedence = precedence < 0	  ? precedence - 1 :
				   defers_to_caller(stop) ? precedence + 1 :
							    -1;
	caller->frame.level = stop->frame.level + 1;
	caller->has_numbers = true;
	pass_stack(stop, caller);
}

static struct frame *find_caller(struct frame *frame)
{
	struct stop *stop = (struct stop *)frame;

	if (!stop->has_sought_caller) {
		struct stop *call = stop_at_next(stop);

		stop->caller = call ? route(call, &code_of(stop)->function, 0) : NULL;
		stop->has_sought_caller = true;
	}
	if (stop->caller && !stop->caller->has_numbers)
		pass_numbers(stop, stop->caller);
	return stop->caller && !stop->caller->frame.is_contradicted ? &stop->caller->frame : NULL;
}

struct stop *ksym_callers_start(struct callers *callers)
{
	const struct ksym_scene *scene = callers->scene;
	const struct ksym_scene_frame *pc = scene->frames;
	struct stop *stop = NULL;

	if (scene->is_execute) {
		if (scene->link.kernel)
			stop = stop_at_link(callers);
		else if (scene->frame_count > 1)
			stop = stop_at_call(callers, &scene->frames[1], 2);
		return stop ? route(stop, NULL, 0) : NULL;
	}

	struct ksym_analysis *analysis = analyse(callers, pc->kernel, pc->answer);

	if (analysis)
		stop = add_stop(callers, analysis,
				ksym_graph_step(&analysis->graph, analysis->graph.asked,
						pc->answer->offset));
	if (stop) {
		stop->is_helper = pc->is_helper;
		stop->next = 1;
	}
	return stop;
}

bool ksym_callers_release(struct callers *callers)
{
	for (size_t i = 0; i < callers->stop_count; i++) {
		callers->out_of_memory |= callers->stops[i].frame.out_of_memory;
		ksym_frame_release(&callers->stops[i].frame);
	}
	for (size_t i = 0; i < callers->analysis_count; i++) {
		callers->out_of_memory |= callers->analyses[i]->flow.out_of_memory;
		ksym_analysis_free(callers->analyses[i]);
	}
	return !callers->out_of_memory;
}
