/*
 * The paths that a file's code does not show. A static key turns a no-op into a jump or back, an
 * alternative may do away with a jump, and an exception resumes elsewhere. The entries of all three
 * tables start with the distance to the code, and for keys and exceptions then that to the target.
 */
#include "access/private.h"
#include "dump/dump.h"
#include "kernel/query.h"

/* In a dump. No kernel has a table that is nearly so large. */
#define TABLE_LIMIT (16 * KSYM_MIB)

static const struct table {
	const char *section, *start, *end;
	bool has_targets;
} tables[] = {
	{ "__jump_table", "__start___jump_table", "__stop___jump_table", true },
	{ "__ex_table", "__start___ex_table", "__stop___ex_table", true },
	{ ".altinstructions", "__alt_instructions", "__alt_instructions_end", false },
};

uint32_t ksym_graph_step_at(const struct graph *graph, const char *section, uint64_t address)
{
	for (const struct part *part = graph->parts; part < graph->parts + graph->part_count;
	     part++)
		if (address - part->origin < part->code.bytes.size &&
		    (!section || strcmp(section, part->code.place.section) == 0))
			return ksym_graph_step(graph, part, address - part->origin);
	return NO_STEP;
}

static struct ksym_bytes core_bytes_at(const struct ksym_code *code, uint64_t address)
{
	return code->file->image ? ksym_image_bytes_at(code->file->image, address) :
				   ksym_elf_bytes_at(code->file->elf, address);
}

/* Until it is patched, x86's static_cpu_has() leaves the function to test a bit, and jumps back. */
static bool add_ways_back(struct graph *graph, uint32_t site)
{
	KSYM_CLEANUP(ksym_disasm_freep) struct ksym_disasm *disasm = NULL;
	const struct ksym_code *code = &graph->parts->code;
	const struct step *step = &graph->steps.items[site];
	uint64_t address = step->effect.target;
	struct ksym_effect effect;
	struct ksym_error err;

	if (!step->leaves || step->effect.is_indirect || code->place.section)
		return true;
	if (ksym_disasm_open(code->arch, false, &disasm, &err))
		return err.status != KSYM_ENOMEM;
	for (size_t i = 0; i < 3 && core_bytes_at(code, address).size;
	     i++, address += effect.size) {
		ksym_disasm_effect(disasm, core_bytes_at(code, address), address, &effect);
		if (effect.move_count || effect.changed || effect.control > KSYM_DOES_JUMP)
			break;
		if (effect.control >= KSYM_MAY_JUMP &&
		    !ksym_graph_connect(graph, site,
					ksym_graph_step_at(graph, NULL, effect.target)))
			return false;
		if (effect.control == KSYM_DOES_JUMP)
			break;
	}
	return true;
}

static bool add_entry(struct graph *graph, const struct table *table, uint32_t site,
		      uint32_t target)
{
	struct step *step = &graph->steps.items[site];

	step->is_alternative |= !table->has_targets;
	if (table->has_targets && target == NO_STEP)
		return true;
	return (table->has_targets ? ksym_graph_connect(graph, site, target) :
				     add_ways_back(graph, site)) &&
	       (step->effect.control != KSYM_DOES_JUMP ||
		site + 1 == graph->parts[step->part].end ||
		ksym_graph_connect(graph, site, site + 1));
}

struct ksym_bytes ksym_graph_core_table(const struct graph *graph, const char *start_name,
					const char *end_name, uint64_t *address)
{
	const struct ksym_code *code = &graph->parts->code;
	struct ksym_table *symbols = ksym_object_symbols(code->function.object)->table;
	const struct ksym_symbol *start = ksym_table_find(symbols, start_name, NULL);
	const struct ksym_symbol *end = ksym_table_find(symbols, end_name, NULL);

	*address = start ? start->value + code->link_address - code->place.offset : 0;
	if (!start || !end)
		return (struct ksym_bytes){ 0 };
	return ksym_bytes_slice(core_bytes_at(code, *address), 0, end->value - start->value);
}

/* The size of an entry varies between releases, so every place is tried. */
static bool read_linked_table(struct graph *graph, const struct table *table,
			      struct ksym_bytes bytes, uint64_t address)
{
	const struct ksym_code *code = &graph->parts->code;
	const size_t stride = table->has_targets || code->arch.machine != EM_X86_64 ? 4 : 1;
	bool ok = true;

	for (size_t at = 0; ok && at + 8 <= bytes.size; at += stride) {
		const int64_t to_site = (int32_t)ksym_u32_at(bytes, at, code->arch.big_endian);
		const uint32_t site =
			ksym_graph_step_at(graph, NULL, address + at + (uint64_t)to_site);

		if (site == NO_STEP)
			continue;

		const int64_t to_target =
			(int32_t)ksym_u32_at(bytes, at + 4, code->arch.big_endian);

		ok = add_entry(
			graph, table, site,
			ksym_graph_step_at(graph, NULL, address + at + 4 + (uint64_t)to_target));
	}
	return ok;
}

static bool read_core_table(struct graph *graph, const struct table *table)
{
	uint64_t address;
	const struct ksym_bytes bytes =
		ksym_graph_core_table(graph, table->start, table->end, &address);

	return read_linked_table(graph, table, bytes, address);
}

/* Where a table was in the boot. A module's ends by the start of the next section. */
static uint64_t find_in_memory(struct ksym_object *object, const struct table *table,
			       uint64_t *size)
{
	struct ksym_answer start = { 0 }, end = { 0 };

	if (ksym_object_kind(object) == KSYM_CORE) {
		ksym_object_find(object, table->start, 0, ksym_keep_first, &start);
		ksym_object_find(object, table->end, 0, ksym_keep_first, &end);
		*size = start.symbol && end.symbol ? end.address - start.address : 0;
		return start.address;
	}

	const struct ksym_placements *sections = ksym_object_sections(object);
	const struct ksym_placed *own =
		ksym_first(each, sections, strcmp(each->name, table->section) == 0);
	const struct ksym_placed *next =
		own ? ksym_first(each, sections, each->start > own->start) : NULL;

	*size = !own ? 0 : own->size ?: next ? next->start - own->start : TABLE_LIMIT;
	return own ? own->start : 0;
}

/* The kernel has applied the alternatives already. */
static bool read_dumped_table(struct graph *graph, const struct table *table)
{
	const struct ksym_code *code = &graph->parts->code;
	uint64_t whole;

	if (!table->has_targets || ksym_object_is_generated(code->function.object))
		return true;

	const uint64_t address = find_in_memory(code->function.object, table, &whole);
	size_t size = ksym_min(whole, TABLE_LIMIT);
	KSYM_FREED uint8_t *bytes = malloc(size + 1);

	return bytes &&
	       ksym_memory_read_some(&ksym_kernel_boot(code->kernel)->dump->memory, address, bytes,
				     &size, KSYM_IGNORE) != KSYM_ENOMEM &&
	       read_linked_table(graph, table, (struct ksym_bytes){ bytes, size }, address);
}

bool ksym_code_field_start(struct code_field *field, const struct graph *graph, const char *table)
{
	const struct ksym_elf *elf = graph->parts->code.file->elf;
	struct ksym_elf_section section;

	field->next = 0;
	return ksym_elf_section_named(elf, table, &section) &&
	       ksym_elf_relocs_open(elf, section.number, &field->relocs);
}

bool ksym_code_field_next(struct code_field *field, const struct graph *graph)
{
	const struct ksym_code *code = &graph->parts->code;
	struct ksym_elf_section section;
	struct ksym_elf_reloc reloc;
	struct ksym_elf_symbol symbol;

	while (ksym_elf_reloc_at(&field->relocs, field->next++, &reloc)) {
		if (!ksym_elf_symbol_at(&code->symtab, reloc.symbol, &symbol) ||
		    !ksym_elf_section_at(code->file->elf, symbol.section, &section) ||
		    !(section.header.sh_flags & SHF_EXECINSTR))
			continue;
		field->offset = reloc.offset;
		field->step = ksym_graph_step_at(graph, section.name,
						 symbol.value + (uint64_t)reloc.addend);
		return true;
	}
	return false;
}

static bool read_module_table(struct graph *graph, const struct table *table)
{
	struct code_field field;
	uint32_t site = NO_STEP;
	uint64_t site_offset = 0;
	bool ok = true;

	if (!ksym_code_field_start(&field, graph, table->section))
		return true;
	while (ok && ksym_code_field_next(&field, graph)) {
		if (!table->has_targets && field.step != NO_STEP)
			ok = add_entry(graph, table, field.step, NO_STEP);
		else if (table->has_targets && site != NO_STEP && field.offset == site_offset + 4)
			ok = add_entry(graph, table, site, field.step);
		site = field.step;
		site_offset = field.offset;
	}
	return ok;
}

bool ksym_graph_add_patches(struct graph *graph)
{
	const struct ksym_code *code = &graph->parts->code;
	KSYM_LOCK(ksym_kernel_store(code->kernel));

	for (const struct table *table = tables; table < tables + KSYM_COUNT(tables); table++)
		if (!(!code->file	  ? read_dumped_table :
		      code->place.section ? read_module_table :
					    read_core_table)(graph, table))
			return false;
	return true;
}
