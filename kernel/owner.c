/*
 * Which module an address may belong to. Since Linux 6.4 the regions of modules interleave, so the
 * owner is the one with the nearest known section below the address.
 */
#include "kernel/private.h"

/* Of spans that start together, that of the module which is listed first comes last. */
static int compare_spans(const void *left, const void *right)
{
	const struct ksym_span *a = left, *b = right;

	return KSYM_ORDER(a->start, b->start) ?: KSYM_ORDER(b->object->info.id, a->object->info.id);
}

static bool add_span(struct ksym_spans *spans, struct ksym_span span)
{
	spans->longest = ksym_max(spans->longest, span.end - span.start);
	return !span.start || ksym_push(spans, span);
}

/* All that is known of its end is that the module is no larger. */
static bool add_start(struct ksym_spans *spans, struct ksym_object *module, uint64_t start)
{
	const uint64_t size = module->info.entry.size ?: KSYM_MIB;

	return add_span(spans, (struct ksym_span){ start, start + size, module, NULL });
}

static bool add_base(struct ksym_spans *spans, struct ksym_object *module)
{
	return add_start(spans, module, module->info.entry.base);
}

/* A span for each page in which the boot lists a symbol of the module. */
static bool add_listed_pages(struct ksym_spans *spans, struct ksym_object *module)
{
	struct ksym_boot *boot = module->kernel->boot;
	const struct ksym_symbol_list list = ksym_boot_list(boot, module->info.name);
	uint64_t previous = 0;

	if (!list.is_placed || list.text_only)
		return true;
	for (uint32_t i = 0, end = ksym_table_seek(list.table, KSYM_LINKED + 1, 0); i < end; i++) {
		const uint64_t page = ksym_round_down(list.table->symbols[i].value + list.origin,
						      ksym_boot_modules(boot)->page_size);

		if (page != previous && !add_start(spans, module, page))
			return false;
		previous = page;
	}
	return true;
}

static bool add_sections(struct ksym_spans *spans, struct ksym_object *module)
{
	const struct ksym_placements *sections = ksym_object_sections(module);

	ksym_each(section, sections)
		if (!section->freed && !add_start(spans, module, section->start))
			return false;
	return add_base(spans, module) &&
	       (sections->count || module->kernel->boot->kaslr.is_hidden ||
		add_listed_pages(spans, module));
}

/* No size is shown for one: it reaches the next section in its allocation, or the page's end. */
static bool add_freed_sections(struct ksym_spans *spans, struct ksym_object *module)
{
	const struct ksym_placements *sections = ksym_object_sections(module);
	const uint64_t page = ksym_boot_modules(module->kernel->boot)->page_size;

	ksym_each(section, sections) {
		const bool is_last = section + 1 == sections->items + sections->count;
		const uint64_t next = is_last ? UINT64_MAX : section[1].start;
		const bool goes_on = !is_last && section[1].freed && next % page;
		const uint64_t end =
			goes_on ? next : ksym_min(next, ksym_round_up(section->start + 1, page));

		if (section->freed && ksym_section_is_init(section->name) &&
		    !add_span(spans, (struct ksym_span){ section->start, end, module, section }))
			return false;
	}
	return true;
}

typedef bool add_fn(struct ksym_spans *spans, struct ksym_object *module);

static void build(struct ksym_kernel *kernel, struct ksym_spans *spans, add_fn *add)
{
	const struct ksym_objects *modules = ksym_loaded_modules(kernel);
	size_t kept = 0;

	if (ksym_first(module, modules, !add(spans, *module))) {
		kernel->boot->out_of_memory = true;
		spans->count = 0;
	}
	ksym_sort(spans, compare_spans);

	/* Thousands of modules may have run their init code in the same page. */
	ksym_each(span, spans) {
		while (kept && spans->items[kept - 1].start == span->start &&
		       spans->items[kept - 1].end <= span->end)
			kept--;
		spans->items[kept++] = *span;
	}
	spans->count = kept;
}

/* The last span that starts at or below the address, or NULL. */
static const struct ksym_span *span_below(struct ksym_kernel *kernel, struct ksym_spans *spans,
					  add_fn *add, uint64_t address)
{
	ksym_once(kernel->store, spans->is_built, build(kernel, spans, add));
	return ksym_last_up_to(spans->items, spans->count, start, address);
}

static bool holds(const struct ksym_span *span, uint64_t address)
{
	return span && address - span->start < span->end - span->start;
}

struct ksym_object *ksym_owner_by_base(struct ksym_kernel *kernel, uint64_t address)
{
	const struct ksym_span *span = span_below(kernel, &kernel->bases, add_base, address);

	return holds(span, address) ? span->object : NULL;
}

struct ksym_object *ksym_owner_by_sections(struct ksym_kernel *kernel, uint64_t address)
{
	const struct ksym_span *span = span_below(kernel, &kernel->sections, add_sections, address);

	return holds(span, address) ? span->object : NULL;
}

/* Of several modules that had that memory, the list has the newest first. */
const struct ksym_span *ksym_freed_section_at(struct ksym_kernel *kernel, uint64_t address)
{
	struct ksym_spans *spans = &kernel->freed_sections;
	const struct ksym_span *last = span_below(kernel, spans, add_freed_sections, address);
	const struct ksym_span *newest = NULL;

	for (size_t i = last ? (size_t)(last - spans->items) + 1 : 0;
	     i-- && address - spans->items[i].start < spans->longest;) {
		const struct ksym_span *span = &spans->items[i];

		if (holds(span, address) &&
		    (!newest || span->object->info.id < newest->object->info.id))
			newest = span;
	}
	return newest;
}
