/* Giving the core kernel's symbols their addresses. */
#include "base/text.h"
#include "kernel/private.h"

static bool add_region(struct ksym_map *map, uint64_t bias, uint64_t start, uint64_t end,
		       bool is_text)
{
	return start >= end ||
	       ksym_push(&map->regions, (struct ksym_region){ start + bias, end + bias, is_text });
}

/* The kernel names all from _stext to _end if it keeps variables, and else only its text. */
static bool add_regions(struct ksym_map *map, uint64_t bias)
{
	const struct ksym_table *table = map->table;
	const struct ksym_symbol *last = &table->symbols[map->runs.items[0].end - 1];
	const char *last_name = ksym_table_string(table, last->name);
	uint64_t start = table->symbols[map->runs.items[0].first].value;
	uint64_t end = last->value + last->size, init = 0, init_end = 0, text_end;

	if (!ksym_table_boundary(table, KSYM_AT_STEXT, &start))
		ksym_table_boundary(table, KSYM_AT_TEXT, &start);
	if (ksym_table_boundary(table, KSYM_AT_SINITTEXT, &init))
		ksym_table_boundary(table, KSYM_AT_EINITTEXT, &init_end);

	const bool has_end = ksym_table_boundary(table, KSYM_AT_END, &end);
	const bool ends_in_marker =
		ksym_starts_with(last_name, "__start_") || ksym_starts_with(last_name, "__stop_");
	const bool is_text_only = !has_end &&
				  ksym_table_boundary(table, KSYM_AT_ETEXT, &text_end) &&
				  (ends_in_marker || last->value <= ksym_max(text_end, init_end));

	if (is_text_only)
		end = text_end;
	return add_region(map, bias, start, end, is_text_only) &&
	       ((init >= start && init < end) || add_region(map, bias, init, init_end, true));
}

static bool map_core(struct ksym_map *map, uint64_t bias)
{
	const struct ksym_table *table = map->table;

	if (!ksym_map_place(map, KSYM_LINKED, bias) || (map->runs.count && !add_regions(map, bias)))
		return false;
	for (uint32_t i = 0; i < table->section_count; i++) {
		const struct ksym_section *section = &table->sections[i];
		const struct ksym_placed placed = { ksym_table_string(table, section->name),
						    section->address + bias, section->size,
						    section->number,
						    .is_text = section->flags & KSYM_SECTION_TEXT };

		if (section->size && !ksym_push(&map->sections, placed))
			return false;
	}
	ksym_map_freeze(map);
	return true;
}

static enum ksym_placement find_bias(const struct ksym_candidate *candidate, uint64_t *bias)
{
	const struct ksym_kernel *kernel = candidate->object->kernel;
	const struct ksym_kaslr *kaslr = &kernel->boot->kaslr;
	const struct ksym_table *table = candidate->symbols.table;

	if (candidate->list && candidate->list->is_placed && !ksym_kaslr_anchor(kaslr)) {
		*bias = candidate->list->origin;
		return KSYM_BY_KALLSYMS;
	}
	if (ksym_kaslr_bias_by_anchor(kaslr, table, bias))
		return kaslr->source == KSYM_FROM_KALLSYMS ? KSYM_BY_KALLSYMS :
		       kaslr->source == KSYM_FROM_DUMP	   ? KSYM_BY_DUMP :
							     KSYM_BY_RECORD;
	if (!ksym_link_bias(kaslr, table, kernel->identity.arch, bias) || !kaslr->has_offset)
		return KSYM_NOT_PLACED;
	*bias += kaslr->offset;
	return KSYM_BY_OFFSET;
}

static bool compare_with_list(struct ksym_candidate *candidate, const struct ksym_symbol_list *list)
{
	KSYM_CLEANUP(ksym_map_release) struct ksym_map listed = { .table = list->table };

	if (!list->table || !map_core(&listed, list->origin))
		return false;
	ksym_compare_symbols(candidate, &listed, &list->identity);
	return true;
}

/* One symbol gives the slide; the others must then be where the boot has them. */
static bool compare_with_boot(struct ksym_candidate *candidate)
{
	struct ksym_boot *boot = candidate->object->kernel->boot;
	const struct ksym_identity *own = &candidate->symbols.identity;
	const uint64_t second = boot->kaslr.after_stext;

	if (second && ksym_map_neighbours(&candidate->symbols.map, second).start != second)
		ksym_comparison_differs(&candidate->comparison,
					"its symbols are not where kallsyms has them");

	/* Where a build-id settles it, reading all of kallsyms would be wasted. */
	if (candidate->comparison.differed || ksym_has_sure_build_id(candidate->want, own) ||
	    ksym_build_id_same(&boot->symbols_build_id, &own->build_id))
		return true;

	const struct ksym_symbol_list list = ksym_boot_list(boot, NULL);

	return !list.is_placed || compare_with_list(candidate, &list);
}

bool ksym_core_place(struct ksym_candidate *candidate)
{
	const struct ksym_file *system_map = candidate->object->kernel->store->system_map;
	struct ksym_object_symbols *symbols = &candidate->symbols;
	struct ksym_symbol_list mapped = { .identity.is_presumed = true };

	symbols->placement = find_bias(candidate, &mapped.origin);
	if (!map_core(&symbols->map, mapped.origin))
		return false;
	if (candidate->list)
		return true;
	if (system_map && symbols->source != KSYM_FROM_SYSTEM_MAP &&
	    !ksym_has_sure_build_id(candidate->want, &symbols->identity)) {
		mapped.table =
			ksym_kallsyms_table(system_map->kallsyms, &system_map->kallsyms->core);
		if (!compare_with_list(candidate, &mapped))
			return false;
	}
	return !symbols->placement || compare_with_boot(candidate);
}
