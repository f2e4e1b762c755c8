#include <fnmatch.h>

#include "oops/decoder.h"

/* Code that the kernel generates, which no file holds. A BPF program's tag is in hex. */
#define HEX_4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define GENERATED \
	"@(bpf_prog_" HEX_4 HEX_4 "*|bpf_@(trampoline|dispatcher)_[0-9]*|ftrace_trampoline)"
#define GENERATED_MODULES "@(bpf|__builtin__*)"

/* Functions whose first byte the kernel plants on a stack, as if it were a return address. */
#define PLANTED "@(ret_@(from|to)_*|return_to_handler|*_trampoline)"

static bool matches(const char *pattern, const char *name)
{
	return pattern && fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

static bool is_return_address(struct ksym_kernel *kernel, const struct ksym_log_frame *printed,
			      const struct ksym_query *query)
{
	const enum ksym_frame_role role = printed->role;

	if (printed->is_past)
		return true;
	if (role == KSYM_WARNING_SITE)
		return ksym_arch_info(ksym_kernel_arch(kernel))->warns_by_call;
	if (role == KSYM_PC || query->offset || !*query->name)
		return role != KSYM_PC;

	/* Outside a trace, a function's first byte is a pointer to that function. */
	return role != KSYM_IN_PROSE && role != KSYM_UNRELIABLE && !matches(PLANTED, query->name) &&
	       !matches(ksym_arch_info(ksym_kernel_arch(kernel))->planted_returns, query->name);
}

static void copy_text(char *to, struct ksym_bytes text)
{
	to[text.size ? ksym_bytes_move(&text, to, text.size) : 0] = '\0';
}

void ksym_resolution_fail(struct ksym_resolution *resolution, enum ksym_reason reason)
{
	const struct ksym_query *query = &resolution->query;

	resolution->frame.total = resolution->frame.answer_count = 0;
	resolution->answers[0] =
		(struct ksym_answer){ .address = query->address,
				      .module = *query->module ? query->module : NULL,
				      .reason = reason };
}

void ksym_resolution_mark_unverified(struct ksym_resolution *resolution)
{
	for (size_t i = 0; i < resolution->frame.answer_count; i++)
		resolution->answers[i].flags |= KSYM_UNVERIFIED;
}

bool ksym_resolution_start(struct ksym_resolution *resolution, struct ksym_kernel *kernel,
			   const struct ksym_log_frame *printed)
{
	struct ksym_query *query = &resolution->query;
	const bool has_half_module = printed->cut == KSYM_CUT_IN_MODULE;

	resolution->kernel = kernel;
	resolution->printed = printed;
	copy_text(query->name, printed->name);
	copy_text(query->module, has_half_module ? KSYM_LITERAL("") : printed->module);
	query->address = printed->address;
	query->offset = printed->offset;
	query->size = printed->size;
	resolution->frame = (struct ksym_decoded_frame){
		.start = printed->start,
		.end = printed->end,
		.role = printed->role,
		.flags = is_return_address(kernel, printed, query) ? KSYM_RETURN_ADDRESS : 0,
		.is_raw = !*query->name,
		.was_decoded = printed->is_decoded,
		.answers = resolution->answers,
		.positions = resolution->positions,
	};
	ksym_resolution_fail(resolution, KSYM_NO_FILE);
	if (*query->module)
		return !matches(GENERATED_MODULES, query->module);
	return !has_half_module &&
	       (!strchr("bf", query->name[0]) || !matches(GENERATED, query->name));
}

bool ksym_size_is_cut_from(uint64_t printed, uint64_t size)
{
	while (size > printed)
		size /= 16;
	return size == printed;
}

/* `start` is the first byte of a function with the frame's name. */
static bool add_if_it_fits(void *context, const struct ksym_answer *start)
{
	struct ksym_resolution *resolution = context;
	struct ksym_decoded_frame *frame = &resolution->frame;
	const struct ksym_query *query = &resolution->query;
	const bool is_cut =
		query->size < query->offset && ksym_size_is_cut_from(query->size, start->size);
	const uint64_t size = query->size && !is_cut ? query->size : start->size;

	if (!start->symbol)
		return true;
	resolution->namesakes++;
	if (!ksym_answer_has_size(start, size)) {
		resolution->other_size = start->size;
		return true;
	}
	if (size && query->offset > size)
		return true;

	struct ksym_answer answer = ksym_answer_moved(start, query->offset);
	const bool is_there = !(answer.flags & KSYM_LINK_TIME) && answer.address == query->address;

	/* With no size to compare, only the bits of the address that KASLR keeps show the build. */
	if (!query->size && query->address && !answer.module &&
	    (query->address - answer.address) % KSYM_SMALLEST_PAGE) {
		resolution->is_elsewhere = true;
		return true;
	}
	if (answer.flags & KSYM_LOOSE_SIZE)
		answer.size = size;
	if (is_there)
		frame->total = frame->answer_count = 0;
	frame->total++;
	if (frame->answer_count < KSYM_CANDIDATE_LIMIT)
		resolution->answers[frame->answer_count++] = answer;
	return !is_there;
}

static enum ksym_reason find_name(struct ksym_resolution *resolution, struct ksym_object *object)
{
	const struct ksym_query *query = &resolution->query;

	resolution->other_size = resolution->namesakes = 0;
	resolution->is_elsewhere = false;
	resolution->frame.total = resolution->frame.answer_count = 0;

	/* bpftrace prints neither sizes nor modules. */
	if (query->size || *query->module)
		ksym_object_find(object, query->name, 0, add_if_it_fits, resolution);
	else
		ksym_find(resolution->kernel, query->name, 0, add_if_it_fits, resolution);
	if (resolution->frame.total)
		return KSYM_RESOLVED;
	if (resolution->is_elsewhere)
		return KSYM_MISMATCH;
	if (resolution->namesakes)
		return resolution->other_size ? KSYM_OTHER_SIZE : KSYM_PAST_END;
	return ksym_object_symbols(object)->failure ?: KSYM_NO_SUCH_NAME;
}

/* A call that ends a function has the name of the next. */
static bool count_if_it_holds(void *context, const struct ksym_answer *start)
{
	struct ksym_resolution *resolution = context;
	const struct ksym_answer *answer = resolution->answers;

	resolution->namesakes +=
		start->symbol && (start->address == answer->address ||
				  start->address == answer->address - answer->offset);
	return !resolution->namesakes;
}

/* Whether the answer is in the module and the function, or an alias, that came with the address. */
static bool is_as_labelled(struct ksym_resolution *resolution)
{
	const struct ksym_answer *answer = resolution->answers;
	const struct ksym_log_frame *printed = resolution->printed;
	char function[KSYM_NAME_LIMIT];

	if (printed->module.size && ksym_object_kind(answer->object) == KSYM_CORE)
		return false;
	if (!printed->function.size)
		return !printed->module.size || printed->printer != KSYM_BY_KERNEL ||
		       strcmp(answer->module ?: "", resolution->query.module) == 0;
	copy_text(function, printed->function);
	resolution->namesakes = 0;
	ksym_object_find(answer->object, function, 0, count_if_it_holds, resolution);
	return resolution->namesakes;
}

static enum ksym_reason find_address(struct ksym_resolution *resolution)
{
	struct ksym_answer *answer = resolution->answers;

	if (!ksym_lookup(resolution->kernel, resolution->query.address, resolution->frame.flags,
			 answer))
		return answer->reason;
	if (answer->flags & (KSYM_LINK_TIME | KSYM_IS_ABSOLUTE))
		return answer->flags & KSYM_LINK_TIME ? KSYM_NO_OFFSET : KSYM_NOT_KERNEL;
	if (!is_as_labelled(resolution))
		return KSYM_MISMATCH;
	resolution->frame.total = resolution->frame.answer_count = 1;
	return KSYM_RESOLVED;
}

void ksym_resolution_find(struct ksym_resolution *resolution, struct ksym_object *object)
{
	const enum ksym_reason reason =
		resolution->frame.is_raw ? find_address(resolution) : find_name(resolution, object);

	if (reason)
		ksym_resolution_fail(resolution, reason);
}

/* A call that ends a function, such as one to panic(), returns to the start of the next. */
static void credit_caller(struct ksym_resolution *resolution)
{
	struct ksym_answer *answer = resolution->answers, caller;
	struct ksym_place place;

	for (; answer < resolution->answers + resolution->frame.answer_count; answer++) {
		if (!ksym_answer_place(answer, &place) || !place.offset-- ||
		    !ksym_object_lookup(answer->object, place, &caller))
			continue;

		const struct ksym_table *table = ksym_object_symbols(caller.object)->table;
		const uint32_t size =
			caller.flags & KSYM_IS_SECTION ? 0 : table->symbols[caller.symbol_id].size;

		/* Padding makes no calls, and nor do variables. */
		if (ksym_is_preamble(caller.symbol) || (size && caller.offset >= size) ||
		    !ksym_answer_is_function(answer)) {
			resolution->frame.flags = 0;
			return;
		}
		ksym_answer_step_forward(&caller);
		*answer = caller;
		resolution->frame.is_renamed = true;
	}
}

static bool has_same_position(struct ksym_kernel *kernel, const struct ksym_decoded_frame *frame,
			      const struct ksym_answer *other)
{
	struct ksym_frame positions[KSYM_FRAME_LIMIT];
	size_t count;

	ksym_lines(kernel, other, frame->flags, positions, KSYM_FRAME_LIMIT, &count);
	for (size_t i = 0; i < count && count == frame->position_count; i++)
		if (positions[i].line != frame->positions[i].line ||
		    strcmp(positions[i].file, frame->positions[i].file) != 0)
			return false;
	return count == frame->position_count;
}

void ksym_resolution_finish(struct ksym_resolution *resolution)
{
	struct ksym_kernel *kernel = resolution->kernel;
	struct ksym_decoded_frame *frame = &resolution->frame;

	/* A task's stack starts with a return address. */
	if (frame->role == KSYM_PC && resolution->printed->starts_stack &&
	    !(frame->total == 1 && ksym_follows_no_call(kernel, frame->answers))) {
		frame->role = KSYM_IN_TRACE;
		frame->flags = KSYM_RETURN_ADDRESS;
	}
	if (frame->flags && !frame->is_raw && !resolution->query.offset)
		credit_caller(resolution);
	frame->position_reason =
		ksym_lines(kernel, frame->answers, frame->flags, resolution->positions,
			   KSYM_FRAME_LIMIT, &frame->position_count);

	/* Copies of one function from a header are not worth telling apart. */
	for (size_t i = 1; i < frame->answer_count && frame->position_count; i++)
		if (frame->total > frame->answer_count ||
		    !has_same_position(kernel, frame, &frame->answers[i]))
			frame->position_count = 0;
}
