#include "triage/private.h"

static const char *const kind_codes[] = {
	[KSYM_NULL_DEREFERENCE] = "null-dereference",
	[KSYM_PAGE_FAULT] = "page-fault",
	[KSYM_GENERAL_PROTECTION] = "general-protection",
	[KSYM_STACK_OVERFLOW] = "stack-overflow",
	[KSYM_CFI_FAILURE] = "cfi",
	[KSYM_OOPS] = "oops",
	[KSYM_PANIC] = "panic",
	[KSYM_KASAN] = "kasan",
	[KSYM_KFENCE] = "kfence",
	[KSYM_KMSAN] = "kmsan",
	[KSYM_LIST_CORRUPTION] = "list-corruption",
	[KSYM_SLAB_CORRUPTION] = "slab-corruption",
	[KSYM_BAD_PAGE] = "bad-page",
	[KSYM_USERCOPY] = "usercopy",
	[KSYM_REFCOUNT] = "refcount",
	[KSYM_HARD_LOCKUP] = "hard-lockup",
	[KSYM_SOFT_LOCKUP] = "soft-lockup",
	[KSYM_RCU_STALL] = "rcu-stall",
	[KSYM_WORKQUEUE_LOCKUP] = "workqueue-lockup",
	[KSYM_HUNG_TASK] = "hung-task",
	[KSYM_BUG] = "bug",
	[KSYM_SCHEDULING_WHILE_ATOMIC] = "scheduling-while-atomic",
	[KSYM_SLEEPING_WHILE_ATOMIC] = "sleeping-while-atomic",
	[KSYM_LOCKDEP] = "lockdep",
	[KSYM_UBSAN] = "ubsan",
	[KSYM_KCSAN] = "kcsan",
	[KSYM_WARN] = "warning",
};

const char *ksym_report_kind_code(enum ksym_report_kind kind)
{
	return kind_codes[kind];
}

const char *ksym_access_code(enum ksym_access access)
{
	static const char *const codes[] = { NULL, "read", "write", "execute" };

	return codes[access];
}

const char *ksym_report_take(struct ksym_report *report, char *text)
{
	if (ksym_names_add(&report->strings, text))
		return text;
	report->out_of_memory = true;
	return "";
}

const char *ksym_report_keep(struct ksym_report *report, struct ksym_bytes text)
{
	return text.size ? ksym_report_take(report, ksym_text_copy(text)) : NULL;
}

struct ksym_report_frame ksym_report_decode(struct ksym_report *report,
					    const struct message *message,
					    const struct ksym_log_frame *printed)
{
	const struct ksym_resolution *resolution =
		message->lacks_offset ? NULL : ksym_decoder_resolve(message->decoder, printed);
	struct ksym_report_frame frame = {
		.function = ksym_report_keep(report, printed->name),
		.module = ksym_report_keep(report, printed->module),
		.offset = printed->offset,
		.size = printed->size,
		.address = { printed->address || !printed->name.size, printed->address },
		.flags = printed->role == KSYM_PC ? 0 : KSYM_RETURN_ADDRESS,
		.position = ksym_report_keep(report, message->position),
		.lacks_offset = message->lacks_offset,
		.is_raw = !printed->name.size,
		.is_after_last_call = printed->name.size && !printed->offset &&
				      !message->lacks_offset && printed->role != KSYM_PC,
		.answer.reason = KSYM_NO_FILE,
		.is_identified = resolution && resolution->is_identified,
	};

	frame.memory = ksym_decoder_memory(message->decoder, &frame.is_memory_current);
	if (!resolution)
		return frame;

	const struct ksym_decoded_frame *decoded = &resolution->frame;
	const struct ksym_answer *answer = decoded->answers;

	frame.flags = decoded->flags;
	frame.is_after_last_call &= frame.flags != 0;
	if (decoded->total != 1 && !decoded->position_count) {
		frame.answer.reason = decoded->total ? KSYM_AMBIGUOUS : answer->reason;
		return frame;
	}
	frame.answer = *answer;
	frame.kernel = ksym_kernel_hold(resolution->kernel);
	frame.is_ambiguous = decoded->total > 1;
	if (decoded->has_address && !(answer->flags & (KSYM_LINK_TIME | KSYM_NO_ADDRESS)))
		frame.address = (struct ksym_stated){ true, answer->address };
	if ((frame.is_raw || (decoded->is_renamed && !frame.is_ambiguous)) &&
	    !(answer->flags & KSYM_CONTRADICTED)) {
		frame.function = answer->symbol;
		frame.module = answer->module;
		frame.offset = answer->offset;
		frame.size = answer->size;
	}
	return frame;
}

bool ksym_is_same_place(const struct ksym_report_frame *a, const struct ksym_report_frame *b)
{
	if (!a->function || !b->function)
		return a->address.is_known && b->address.is_known &&
		       a->address.value == b->address.value;
	if (a->lacks_offset && b->lacks_offset && strcmp(a->position, b->position) != 0)
		return false;
	if (!a->lacks_offset && !b->lacks_offset && a->offset != b->offset)
		return false;
	return strcmp(a->function, b->function) == 0 &&
	       strcmp(a->module ?: "", b->module ?: "") == 0;
}

void ksym_stack_insert(struct ksym_report *report, struct ksym_stack *stack, size_t position,
		       struct ksym_report_frame frame)
{
	report->out_of_memory |= !ksym_reserve(stack, 1);
	if (report->out_of_memory || position >= KSYM_REPORT_FRAME_LIMIT) {
		ksym_close(frame.kernel);
		return;
	}
	memmove(stack->items + position + 1, stack->items + position,
		(stack->count++ - position) * sizeof(frame));
	stack->items[position] = frame;
}

void ksym_stack_clear(struct ksym_stack *stack)
{
	ksym_each(frame, stack)
		ksym_close(frame->kernel);
	free(ksym_take_items(stack));
}

const struct ksym_register *ksym_report_register(const struct ksym_report *report, const char *name)
{
	return ksym_first(each, &report->registers, strcmp(each->name, name) == 0);
}

void ksym_report_free(struct ksym_report *report)
{
	if (!report)
		return;
	ksym_stack_clear(&report->frames);
	ksym_stack_clear(&report->allocated);
	ksym_stack_clear(&report->freed);
	ksym_close(report->link.kernel);
	ksym_close(report->pushed.kernel);
	ksym_names_release(&report->strings);
	free(report->registers.items);
	free(report->modules.items);
	free(report->cause);
	free(report);
}
