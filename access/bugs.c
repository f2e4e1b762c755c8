/*
 * BUG() and WARN() are the same trap, and only __bug_table says that the first never goes on. An
 * entry starts with the distance to its trap and ends with its flags; what is between them varies.
 */
#include "access/private.h"
#include "kernel/types.h"

#define BUGFLAG_WARNING 1
#define SHORTEST_ENTRY 8
#define LONGEST_ENTRY 16

static uint16_t halfword_before(const struct graph *graph, struct ksym_bytes table, uint64_t end)
{
	struct ksym_cursor cursor =
		ksym_cursor_at(table, end - 2, graph->parts->code.arch.big_endian);

	return ksym_cursor_u16(&cursor);
}

/* Without CONFIG_DEBUG_BUGVERBOSE an entry has no line, and two zero bytes follow its flags. */
static bool may_be_padded(const struct graph *graph, struct ksym_bytes table, uint64_t size)
{
	for (uint64_t end = size; end <= table.size; end += size)
		if (halfword_before(graph, table, end))
			return false;
	return true;
}

static void read_entry(struct graph *graph, uint32_t site, struct ksym_bytes table, uint64_t start,
		       uint64_t end)
{
	const uint64_t size = end - start;

	if (site == NO_STEP || size < SHORTEST_ENTRY || size > LONGEST_ENTRY || end > table.size)
		return;

	const uint64_t padding = may_be_padded(graph, table, size) ? 2 : 0;

	if (!(halfword_before(graph, table, end - padding) & BUGFLAG_WARNING) &&
	    graph->steps.items[site].effect.control == KSYM_GOES_ON)
		graph->steps.items[site].effect.control = KSYM_ENDS_PATH;
}

static uint64_t site_of(const struct ksym_code *code, struct ksym_bytes table, uint64_t address,
			size_t at)
{
	return address + at + (uint64_t)(int32_t)ksym_u32_at(table, at, code->arch.big_endian);
}

static bool is_in_function(const struct ksym_code *code, uint64_t address)
{
	const struct ksym_place place = { NULL, address - code->link_address + code->place.offset };
	struct ksym_answer answer;

	return ksym_object_lookup(code->function.object, place, &answer) &&
	       ksym_answer_is_function(&answer);
}

static void read_core_bugs(struct graph *graph)
{
	const struct ksym_code *code = &graph->parts->code;
	uint64_t address;
	const struct ksym_bytes table =
		ksym_graph_core_table(graph, "__start___bug_table", "__stop___bug_table", &address);
	size_t size = SHORTEST_ENTRY;

	while (size <= LONGEST_ENTRY &&
	       (table.size < 2 * size || table.size % size ||
		!is_in_function(code, site_of(code, table, address, size))))
		size += 4;
	for (size_t at = 0; size <= LONGEST_ENTRY && at < table.size; at += size)
		read_entry(graph,
			   ksym_graph_step_at(graph, NULL, site_of(code, table, address, at)),
			   table, at, at + size);
}

/* An entry ends where the next relocation that leads into code is. */
static void read_module_bugs(struct graph *graph)
{
	const struct ksym_bytes table =
		ksym_elf_bytes_named(graph->parts->code.file->elf, "__bug_table");
	struct code_field field;
	uint32_t site = NO_STEP;
	uint64_t start = 0;

	if (!ksym_code_field_start(&field, graph, "__bug_table"))
		return;
	while (ksym_code_field_next(&field, graph)) {
		read_entry(graph, site, table, start, field.offset);
		site = field.step;
		start = field.offset;
	}
	read_entry(graph, site, table, start, table.size);
}

void ksym_graph_end_at_bugs(struct graph *graph)
{
	const struct ksym_code *code = &graph->parts->code;
	KSYM_LOCK(ksym_kernel_store(code->kernel));

	(code->place.section ? read_module_bugs : read_core_bugs)(graph);
}
