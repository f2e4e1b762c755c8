/* Code that the kernel generates: BPF programs and trampolines. */
#include <search.h>

#include "base/text.h"
#include "kernel/private.h"

/* kallsyms gives no size, so code is taken to reach the next, but at most this far. */
#define UNSIZED_PROGRAM_REACH (64 * KSYM_KIB)

static struct ksym_object *new_code(struct ksym_kernel *kernel, enum ksym_object_kind kind,
				    const struct ksym_generated_code *code, enum ksym_source source)
{
	struct ksym_object *object = ksym_object_new(kernel, kind, code->name);

	if (!object)
		return NULL;
	object->info.entry.base = code->start;
	object->info.entry.size = code->size;
	object->info.generator = code->owner;
	object->symbols.source = source;
	object->symbols.placement =
		source == KSYM_FROM_KALLSYMS ? KSYM_BY_KALLSYMS : KSYM_BY_RECORD;
	if (kernel->misses_generated ||
	    (source == KSYM_FROM_KALLSYMS && ksym_boot_is_recorded(kernel->boot)))
		object->symbols.doubt = KSYM_DOUBT_TIME;
	object->has_symbols = true;
	return object;
}

void ksym_kernel_doubt_generated(struct ksym_kernel *kernel)
{
	kernel->misses_generated = true;
}

/* ---- What KSYMBOL records load. The span of unloaded code stays, without its object. ---- */

/* Spans that overlap are equal, and the tree never holds two such. */
static int compare_spans(const void *left, const void *right)
{
	const struct ksym_span *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

static struct ksym_span *find_recorded(struct ksym_kernel *kernel, uint64_t start, uint64_t end)
{
	struct ksym_span **node = tfind(&(struct ksym_span){ .start = start, .end = end },
					&kernel->recorded_code, compare_spans);

	return node && start < end ? *node : NULL;
}

static int unload(struct ksym_span *span)
{
	struct ksym_object *object = span->object;

	if (!object || !object->was_answer)
		ksym_object_free(object);
	else if (!ksym_push(&object->kernel->unloaded, object))
		return KSYM_ENOMEM;
	span->object = NULL;
	return 0;
}

static void free_span(void *span)
{
	ksym_object_free(((struct ksym_span *)span)->object);
	free(span);
}

/* Whatever was in that memory is gone, even if the record that said so was lost. */
static int add_recorded(struct ksym_kernel *kernel, uint64_t start, uint64_t end,
			struct ksym_object *object)
{
	struct ksym_span *span = malloc(sizeof(*span)), *old;

	while ((old = find_recorded(kernel, start, end)) && !unload(old)) {
		tdelete(old, &kernel->recorded_code, compare_spans);
		free(old);
	}
	if (span)
		*span = (struct ksym_span){ start, end, object, NULL };
	if (span && !old && tsearch(span, &kernel->recorded_code, compare_spans))
		return 0;
	ksym_object_free(object);
	free(span);
	return KSYM_ENOMEM;
}

int ksym_kernel_load_generated(struct ksym_kernel *kernel, enum ksym_object_kind kind,
			       const char *name, uint64_t start, uint64_t size, const char *doubt)
{
	struct ksym_generated_code code = { name, KSYM_OWNER_BPF, start, size };
	const struct ksym_span *old = find_recorded(kernel, start, start + 1);

	/* perf announces the programs that it finds, and the kernel may announce them too. */
	if (start + size <= start ||
	    (old && old->object && old->start == start && old->end == start + size &&
	     strcmp(old->object->info.name, name) == 0))
		return 0;
	if (ksym_starts_with(name, "ftrace_"))
		code.owner = KSYM_OWNER_FTRACE;
	if (ksym_starts_with(name, "kprobe_"))
		code.owner = KSYM_OWNER_KPROBES;

	struct ksym_object *object = new_code(kernel, kind, &code, KSYM_FROM_RECORDING);

	if (object && doubt)
		object->symbols.doubt = doubt;
	return object ? add_recorded(kernel, start, start + size, object) : KSYM_ENOMEM;
}

int ksym_kernel_unload_generated(struct ksym_kernel *kernel, uint64_t start)
{
	struct ksym_span *span = find_recorded(kernel, start, start + 1);

	if (span)
		return span->start == start ? unload(span) : 0;
	return start + 1 ? add_recorded(kernel, start, start + 1, NULL) : 0;
}

void ksym_kernel_free_unloaded(struct ksym_kernel *kernel, ksym_object_test *is_used, void *context)
{
	ksym_each(object, &kernel->unloaded)
		if (!is_used(context, *object))
			ksym_object_free(KSYM_TAKE(*object));
	ksym_keep_if(object, &kernel->unloaded, *object);
}

struct ksym_object *ksym_recorded_code_at(struct ksym_kernel *kernel, uint64_t address)
{
	const struct ksym_span *span =
		kernel->recorded_code ? find_recorded(kernel, address, address + 1) : NULL;

	return span ? span->object : NULL;
}

/* ---- What the boot lists ---- */

uint64_t ksym_generated_reach(const struct ksym_object *code)
{
	return code->info.entry.size		   ?:
		       code->info.kind == KSYM_BPF ? UNSIZED_PROGRAM_REACH :
						     KSYM_TRAMPOLINE_LIMIT;
}

static void read_listed(struct ksym_kernel *kernel)
{
	struct ksym_boot *boot = kernel->boot;
	KSYM_FREED struct ksym_generated_list list = { 0 };

	if (boot->ops->generated)
		boot->ops->generated(boot, false, &list);
	ksym_each(code, &list) {
		const bool is_program = ksym_starts_with(code->name, KSYM_BPF_PREFIX);
		const enum ksym_object_kind kind = is_program ? KSYM_BPF : KSYM_TRAMPOLINE;
		struct ksym_span span = { .start = code->start };

		span.object = ksym_object_keep(new_code(kernel, kind, code, KSYM_FROM_KALLSYMS));
		if (span.object)
			span.end = span.start + ksym_generated_reach(span.object);
		boot->out_of_memory |= !span.object || !ksym_push(&kernel->listed, span);
	}
	if (boot->out_of_memory)
		kernel->listed.count = 0;
}

static const struct ksym_spans *listed(struct ksym_kernel *kernel)
{
	ksym_once(kernel->store, kernel->listed.is_built, read_listed(kernel));
	return &kernel->listed;
}

const char *ksym_missing_objects(struct ksym_kernel *kernel)
{
	const struct ksym_error *failure = &kernel->boot->generated_failure;

	if (!kernel->boot->dump)
		return NULL;
	listed(kernel);
	return ksym_kernel_lost_modules(kernel) ?: failure->status ? failure->message : NULL;
}

/* Where a record covers the same memory, the list is out of date. */
struct ksym_object *ksym_listed_code_at(struct ksym_kernel *kernel, uint64_t address)
{
	const struct ksym_spans *spans = listed(kernel);
	const struct ksym_span *span = ksym_range_at(spans->items, spans->count, address);

	return span && !find_recorded(kernel, span->start, address + 1) ? span->object : NULL;
}

/* ---- Both ---- */

struct visit {
	ksym_object_fn *each;
	void *context;
};

static void visit_node(const void *node, VISIT order, void *context)
{
	const struct ksym_span *span = *(struct ksym_span *const *)node;
	const struct visit *visit = context;

	if ((order == postorder || order == leaf) && span->object)
		visit->each(visit->context, span->object);
}

void ksym_kernel_each_generated(struct ksym_kernel *kernel, ksym_object_fn *each, void *context)
{
	twalk_r(kernel->recorded_code, visit_node, &(struct visit){ each, context });
	ksym_each(span, listed(kernel))
		if (!find_recorded(kernel, span->start, span->start + 1))
			each(context, span->object);
}

void ksym_generated_answer(struct ksym_object *object, uint64_t offset, struct ksym_answer *answer)
{
	const struct ksym_object_info *info = &object->info;
	const bool may_be_past_end = offset && !info->entry.size;

	object->was_answer = true;
	*answer = (struct ksym_answer){
		info->entry.base + offset, info->name,	     offset,	 info->entry.size,
		info->generator,	   .object = object, .type = 't'
	};
	if (may_be_past_end || object->symbols.doubt)
		answer->flags = KSYM_UNVERIFIED;
}

void ksym_generated_release(struct ksym_kernel *kernel)
{
	tdestroy(kernel->recorded_code, free_span);
	ksym_each(object, &kernel->unloaded)
		ksym_object_free(*object);
	free(kernel->unloaded.items);
	ksym_spans_release(&kernel->listed);
}
