/* From a place in code to its position, and from a function to where it was inlined. */
#include "base/demangle.h"
#include "dwarf/private.h"
#include "include/ksym.h"

/* Compilers keep only names shorter than this out of .debug_str. */
#define SHORT_NAME 8

/* Room for the NOPs that ftrace patches, yet less than the distance between aligned functions. */
#define PATCH_AREA_LIMIT 12

static void enter(struct ksym_position *position, uint32_t number, uint32_t file, uint32_t line)
{
	const struct ksym_scope *scope = ksym_unit_scope(position->unit, number);

	position->function = scope ? ksym_unit_string(position->unit, scope->name) : NULL;
	position->file = ksym_unit_string(position->unit, file);
	position->line = line;
	position->scope = number;
}

static int find_position(struct ksym_line_table *table, const char *section, uint64_t offset,
			 struct ksym_position *position, struct ksym_error *err)
{
	uint32_t at;

	if (!ksym_debug_locate(&table->debug, section, offset, &at))
		return KSYM_ENOENT;

	const int rc = ksym_units_find(table, at, &position->unit, err);
	const struct ksym_unit_row *row =
		rc ? NULL :
		     ksym_last_up_to(position->unit->rows, position->unit->header.row_count, at,
				     at);

	if (!row)
		return rc ?: KSYM_ENOENT;
	enter(position, row->scope, row->file, row->line);
	position->since = at - row->at;
	return position->file ? 0 : KSYM_ENOENT;
}

/*
 * gcc starts a function's DWARF after the NOPs that ftrace patches, as on arm64 and RISC-V. They
 * are left with the last line of the function before, or with none.
 */
static bool find_past_nops(struct ksym_line_table *table, const struct ksym_code_place *place,
			   bool has_own_line, struct ksym_position *position)
{
	const uint64_t depth = place->offset - place->symbol_start;
	const uint64_t limit = ksym_min(place->symbol_size, PATCH_AREA_LIMIT + 1);
	struct ksym_position body;

	for (uint64_t i = 0; depth < limit && i < limit; i += 2) {
		if (find_position(table, place->section, place->symbol_start + i, &body,
				  KSYM_IGNORE))
			continue;
		/* A copy of an identical function has lines, but no scope. Assembly has no NOPs. */
		if (body.scope ||
		    (!has_own_line && body.since <= i && !ksym_ends_with(body.file, ".S"))) {
			/* Then the place is in the padding after a short function. */
			if (i <= depth)
				return false;
			while (ksym_position_outward(&body))
				;
			*position = body;
			return true;
		}
	}
	return false;
}

int ksym_line_table_find(struct ksym_line_table *table, const struct ksym_code_place *place,
			 struct ksym_position *position, struct ksym_error *err)
{
	int rc = find_position(table, place->section, place->offset, position, err);

	if (rc ? rc != KSYM_ENOENT : position->scope)
		return rc;

	const bool has_own_line = !rc && position->since <= place->offset - place->symbol_start;

	return find_past_nops(table, place, has_own_line, position) ? 0 : rc;
}

/* A name often runs into a second cache line. */
static void prefetch_name(const char *name)
{
	if (name) {
		__builtin_prefetch(name);
		__builtin_prefetch(name + 48);
	}
}

static void fetch_names(const struct ksym_unit *unit, const struct ksym_unit_row *row)
{
	struct ksym_position position = { .unit = unit };

	enter(&position, row->scope, row->file, row->line);
	do {
		prefetch_name(position.function);
		prefetch_name(position.file);
	} while (ksym_position_outward(&position));
}

/*
 * A search of the digests is a chain of cache misses. Taking each link for all the addresses before
 * the next lets their misses overlap.
 */
void ksym_line_table_expect(struct ksym_line_table *table, const uint64_t *addresses, size_t count,
			    uint64_t bias)
{
	struct {
		const struct ksym_unit *unit;
		const struct ksym_unit_row *row;
		uint32_t at, left; /* it is among so many rows from `row` on */
	} searches[KSYM_PREFETCH_LIMIT], *end = searches, *search;
	uint32_t most = 0;

	for (size_t i = 0; i < count; i++) {
		if (!ksym_debug_locate(&table->debug, NULL, addresses[i] + bias, &end->at) ||
		    !(end->unit = ksym_units_peek(table, end->at)))
			continue;
		end->row = end->unit->rows;
		end->left = end->unit->header.row_count;
		most = (uint32_t)ksym_max(most, end->left);
		end += end->left > 0;
	}
	for (; most; most /= 2) {
		for (search = searches; search < end; search++) {
			const uint32_t half = search->left / 2;

			search->row += half & -(uint32_t)(search->row[half].at <= search->at);
			search->left -= half;
			__builtin_prefetch(search->row + search->left / 2);
		}
	}
	for (search = searches; search < end; search++)
		__builtin_prefetch(ksym_unit_scope(search->unit, search->row->scope));
	for (search = searches; search < end; search++)
		fetch_names(search->unit, search->row);
}

bool ksym_position_outward(struct ksym_position *position)
{
	const struct ksym_scope *scope = ksym_unit_scope(position->unit, position->scope);

	if (!scope || !scope->parent || scope->parent >= position->scope)
		return false;
	enter(position, scope->parent, scope->call_file, scope->call_line);
	return true;
}

struct ksym_build_dirs ksym_position_dirs(const struct ksym_position *position)
{
	const struct ksym_unit *unit = position->unit;

	return (struct ksym_build_dirs){ ksym_unit_string(unit, unit->header.source_dir),
					 ksym_unit_string(unit, unit->header.output_dir) };
}

struct inlined_search {
	const struct ksym_debug *debug;
	const char *name;
	ksym_inlined_fn *each;
	void *context;
};

static bool is_within(const struct ksym_unit *unit, uint32_t inner, uint32_t outer)
{
	const struct ksym_scope *scope;

	while (inner > outer && (scope = ksym_unit_scope(unit, inner)) && scope->parent < inner)
		inner = scope->parent;
	return inner == outer;
}

static void find_copy(const struct ksym_debug *debug, const struct ksym_unit *unit, uint32_t copy,
		      struct ksym_inlined_call *call)
{
	const uint32_t holder = ksym_outermost_scope(unit, copy);
	bool in_part = false;

	for (uint32_t i = 0; i < unit->header.row_count; i++) {
		const struct ksym_unit_row *row = &unit->rows[i];

		if (in_part) {
			in_part = row->file && is_within(unit, row->scope, holder);
		} else if (row->file && is_within(unit, row->scope, copy)) {
			call->starts[call->start_count++] = ksym_code_start_at(debug, row->at);
			if (call->start_count == KSYM_COUNT(call->starts))
				return;
			in_part = true;
		}
	}
}

/* False if `each` asked to stop. */
static bool visit_inlined(const struct ksym_unit *unit, const struct inlined_search *search)
{
	const char *name = search->name;

	for (uint32_t i = 0; i < unit->header.scope_count; i++) {
		struct ksym_position position = { .unit = unit };

		enter(&position, i + 1, 0, 0);
		if (!position.function)
			continue;

		const bool is_rust = ksym_rust_is_named(position.function, name);

		if ((!is_rust && strcmp(position.function, name) != 0) ||
		    !ksym_position_outward(&position))
			continue;

		struct ksym_inlined_call call = { position.function, position.file, position.line,
						  .is_rust = is_rust };

		while (ksym_position_outward(&position))
			call.holder = position.function;
		find_copy(search->debug, unit, i + 1, &call);
		if (!search->each(search->context, &call))
			return false;
	}
	return true;
}

int ksym_line_table_inlined(struct ksym_line_table *table, const char *name, ksym_inlined_fn *each,
			    void *context, struct ksym_error *err)
{
	/* No string holds a whole Rust path, but one names the compiler. */
	const char *clue = strstr(name, "::") ? "rustc version" : name;
	const struct inlined_search search = { &table->debug, name, each, context };
	struct ksym_bytes strings;

	for (uint32_t i = 0; table->indexed && i < table->index.unit_count; i++)
		table->indexed = ksym_line_index_unit(&table->index, i) != NULL;
	if (table->indexed) {
		for (uint32_t i = 0; i < table->index.unit_count; i++)
			if (!visit_inlined(&table->index.units[i], &search))
				break;
		return 0;
	}
	if (ksym_debug_check(&table->debug, err) ||
	    ksym_debug_section(&table->debug, KSYM_DEBUG_STR, &strings, err))
		return (int)err->status;
	if (strlen(clue) >= SHORT_NAME && strings.size &&
	    !memmem(strings.data, strings.size, clue, strlen(clue)))
		return 0;

	const int rc = ksym_units_complete(table, err);

	ksym_each(slot, &table->slots)
		if (slot->unit && !visit_inlined(slot->unit, &search))
			break;
	return rc;
}

void ksym_line_table_inlined_near(struct ksym_line_table *table,
				  const struct ksym_position *position, const char *name,
				  ksym_inlined_fn *each, void *context)
{
	visit_inlined(position->unit,
		      &(struct inlined_search){ &table->debug, name, each, context });
}
