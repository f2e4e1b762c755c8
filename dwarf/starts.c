#include "dwarf/starts.h"

#include "base/hash.h"
#include "dwarf/private.h"

/* Stands for the scope of code that has none, such as assembly. */
#define UNSCOPED UINT32_MAX

static uint32_t hash_name(const char *path)
{
	return (uint32_t)ksym_hash_string(basename(path));
}

/* Reads the header at `*offset`, and moves on to the next. KSYM_ENOENT past the last. */
static int next_header(struct ksym_debug *debug, struct ksym_program *program, uint64_t *offset,
		       struct ksym_error *err)
{
	struct ksym_bytes lines;
	size_t offset_size;

	if (ksym_debug_section(debug, KSYM_DEBUG_LINE, &lines, err))
		return (int)err->status;
	if (*offset >= lines.size)
		return KSYM_ENOENT;

	struct ksym_cursor section = ksym_debug_cursor(debug, lines, *offset);
	const int rc = ksym_program_read_files(program, debug, *offset, err);

	ksym_debug_table(&section, &offset_size);
	*offset = section.position;
	return rc;
}

int ksym_list_source_names(const struct ksym_elf *elf, const struct ksym_path *path,
			   ksym_source_name_fn *each, void *context, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_debug_release) struct ksym_debug debug = { 0 };
	KSYM_CLEANUP(ksym_program_release) struct ksym_program program = { 0 };
	uint64_t offset = 0;
	int rc;

	if (!ksym_debug_open(&debug, elf, path))
		return ksym_fail_memory(err);
	while (!(rc = next_header(&debug, &program, &offset, err)))
		ksym_each(file, &program.files)
			each(context, basename(file->name));
	return rc == KSYM_ENOENT ? 0 : rc;
}

static int list_programs(struct ksym_line_table *table, struct ksym_error *err)
{
	struct ksym_program_list *list = &table->list;
	const struct ksym_source_files *files = &list->scratch.files;
	struct ksym_listed_program program = { 0 };
	uint64_t next = 0;
	int rc = ksym_debug_check(&table->debug, err);

	if (rc || list->is_read)
		return rc;
	list->programs.count = list->names.count = 0;
	for (; !(rc = next_header(&table->debug, &list->scratch, &next, err));
	     program.offset = next) {
		program.first_name = list->names.count;
		program.end_name = program.first_name + files->count;
		if (!ksym_reserve(&list->names, files->count) ||
		    !ksym_push(&list->programs, program))
			return ksym_fail_memory(err);
		ksym_each(file, files)
			list->names.items[list->names.count++] = hash_name(file->name);
	}
	list->is_read = rc == KSYM_ENOENT;
	return list->is_read ? 0 : rc;
}

static bool lists_name(const struct ksym_program_list *list,
		       const struct ksym_listed_program *program, uint32_t hash)
{
	for (size_t i = program->first_name; i < program->end_name; i++)
		if (list->names.items[i] == hash)
			return true;
	return false;
}

/* Only a unit names its program, so the way back is through an address. */
static int unit_of(struct ksym_line_table *table, struct ksym_listed_program *program,
		   const struct ksym_unit **unit, struct ksym_error *err)
{
	struct ksym_program *scratch = &table->list.scratch;

	if (program->was_run)
		return program->has_code ? ksym_units_find(table, program->at, unit, err) :
					   KSYM_ENOENT;

	int rc = ksym_program_run(scratch, &table->debug, program->offset, err) ?: KSYM_ENOENT;

	for (size_t i = 0; rc == KSYM_ENOENT && i < scratch->rows.count; i++) {
		program->at = scratch->rows.items[i].at;
		if (scratch->rows.items[i].file != KSYM_NO_POSITION)
			rc = ksym_units_find(table, program->at, unit, err);
	}
	program->has_code = !rc;
	program->was_run = !rc || rc == KSYM_ENOENT;
	return rc;
}

/* One pass over the units that have code from a file. */
struct walk {
	struct ksym_line_table *table;
	const char *path; /* or any trailing part of it */
	bool is_whole_path;
	int (*visit)(struct walk *walk, struct ksym_error *err);

	const struct ksym_listed_program *program;
	const struct ksym_unit *unit;
	KSYM_VECTOR(uint32_t) files; /* the unit's strings that are that path */
};

static bool is_wanted(const struct walk *walk, uint32_t file)
{
	return ksym_first(wanted, &walk->files, *wanted == file);
}

static bool find_files(struct walk *walk)
{
	const char *strings = walk->unit->strings, *end = strings + walk->unit->header.string_size;
	const size_t size = strlen(walk->path) + 1;

	walk->files.count = 0;
	for (const char *at = strings; (at = memmem(at, (size_t)(end - at), walk->path, size));
	     at += size) {
		const char *before = memrchr(strings, '\0', (size_t)(at - strings));
		const char *start = before ? before + 1 : strings;

		if ((at == start || (!walk->is_whole_path && at[-1] == '/')) && start > strings &&
		    !ksym_push(&walk->files, (uint32_t)(start - strings)))
			return false;
	}
	return true;
}

static int walk_units(struct walk *walk, struct ksym_error *err)
{
	struct ksym_program_list *list = &walk->table->list;
	const uint32_t hash = hash_name(walk->path);
	int rc = list_programs(walk->table, err);

	for (size_t i = 0; !rc && i < list->programs.count; i++) {
		walk->program = &list->programs.items[i];
		if (!lists_name(list, walk->program, hash))
			continue;
		rc = unit_of(walk->table, &list->programs.items[i], &walk->unit, err);
		if (rc == KSYM_ENOENT)
			rc = 0;
		else if (!rc && !find_files(walk))
			rc = ksym_fail_memory(err);
		else if (!rc && walk->files.count)
			rc = walk->visit(walk, err);
	}
	free(walk->files.items);
	return rc;
}

struct line_walk {
	struct walk walk;
	ksym_source_line_fn *each;
	void *context;
};

static int offer_lines(struct walk *walk, struct ksym_error *err)
{
	const struct line_walk *lines = (struct line_walk *)walk;
	const struct ksym_unit *unit = walk->unit;

	(void)err;
	for (uint32_t i = 0; i < unit->header.row_count; i++)
		if (unit->rows[i].line && is_wanted(walk, unit->rows[i].file))
			lines->each(lines->context, unit->strings + unit->rows[i].file,
				    unit->rows[i].line);
	for (uint32_t i = 0; i < unit->header.scope_count; i++)
		if (unit->scopes[i].call_line && is_wanted(walk, unit->scopes[i].call_file))
			lines->each(lines->context, unit->strings + unit->scopes[i].call_file,
				    unit->scopes[i].call_line);
	return 0;
}

int ksym_line_table_lines(struct ksym_line_table *table, const char *name,
			  ksym_source_line_fn *each, void *context, struct ksym_error *err)
{
	struct line_walk lines = { { table, name, .visit = offer_lines }, each, context };

	return walk_units(&lines.walk, err);
}

/* What is known of one scope. A copy is a scope whose own source holds the line. */
struct scope_state {
	uint32_t caller; /* the copy that calls this scope from the line, directly or not; or 0 */

	/* Of a copy. */
	uint32_t part; /* the last in which it got a place */
	size_t guess; /* 1 + the position of that place, while no statement has confirmed it */
};

struct start_walk {
	struct walk walk;
	uint32_t line;
	struct ksym_code_starts *starts;
	KSYM_VECTOR(struct scope_state) scopes; /* by their numbers */
};

static bool find_callers(struct start_walk *search)
{
	const struct ksym_unit *unit = search->walk.unit;
	const size_t count = (size_t)unit->header.scope_count + 1;

	if (!ksym_reserve(&search->scopes, count))
		return false;

	struct scope_state *states = memset(search->scopes.items, 0, count * sizeof(*states));

	for (size_t i = 1; i < count; i++) {
		const struct ksym_scope *scope = &unit->scopes[i - 1];
		const bool is_call = scope->call_line == search->line &&
				     is_wanted(&search->walk, scope->call_file);

		if (scope->parent < i)
			states[i].caller = states[scope->parent].caller ?:
						   is_call		? scope->parent :
									  0;
	}
	return true;
}

/* The copy of the line that a row's code belongs to, or 0. */
static uint32_t copy_of(const struct start_walk *search, const struct ksym_unit_row *row)
{
	const bool has_scope = ksym_unit_scope(search->walk.unit, row->scope);

	if (row->file && has_scope && search->scopes.items[row->scope].caller)
		return search->scopes.items[row->scope].caller;
	if (row->line != search->line || !is_wanted(&search->walk, row->file))
		return 0;
	return has_scope ? row->scope : UNSCOPED;
}

static int compare_rows(const void *left, const void *right)
{
	const struct ksym_program_row *a = left, *b = right;

	return KSYM_ORDER(a->at, b->at);
}

/* Leaves in the scratch program the statements of the line, by address. */
static int read_statements(const struct start_walk *search, struct ksym_error *err)
{
	struct ksym_line_table *table = search->walk.table;
	struct ksym_program *program = &table->list.scratch;
	const char *name = basename(search->walk.path);

	program->statement_line = search->line;
	if (ksym_program_run(program, &table->debug, search->walk.program->offset, err))
		return (int)err->status;
	ksym_keep_if(row, &program->statements,
		     strcmp(basename(program->files.items[row->file].name), name) == 0);
	ksym_sort(&program->statements, compare_rows);
	return 0;
}

static bool add_start(struct start_walk *search, uint32_t copy, uint32_t part, uint32_t at,
		      bool is_statement)
{
	struct scope_state *state = &search->scopes.items[copy == UNSCOPED ? 0 : copy];
	const struct ksym_code_start start = ksym_code_start_at(&search->walk.table->debug, at);
	const bool has_place = state->part == part;

	/* The padding after a function keeps its last line, but has no scope. */
	if (!is_statement && (has_place || copy == UNSCOPED))
		return true;
	if (has_place && state->guess)
		search->starts->items[state->guess - 1] = start;
	else if (!ksym_push(search->starts, start))
		return false;
	state->part = part;
	state->guess = is_statement ? 0 : search->starts->count;
	return true;
}

/*
 * The compiler marks where each statement begins, but often gives that very instruction to
 * another line. So a place is the line's first instruction at or after a mark. A copy that has no
 * mark, such as the second line of a statement, starts at its first instruction in each part of a
 * function: the hot one and the cold one.
 */
static bool find_starts(struct start_walk *search)
{
	const struct ksym_unit *unit = search->walk.unit;
	const struct ksym_program_rows *marks = &search->walk.table->list.scratch.statements;
	uint32_t part = 1, function = 0, started = 0; /* the copy whose code has run on unbroken */
	size_t next = 0;

	for (uint32_t i = 0; i + 1 < unit->header.row_count; i++) {
		const struct ksym_unit_row *row = &unit->rows[i];
		const uint32_t outermost = ksym_outermost_scope(unit, row->scope);
		const uint32_t copy = copy_of(search, row);

		if (outermost != function || (i && !row[-1].file)) {
			function = outermost;
			part++;
			while (next < marks->count && marks->items[next].at < row->at)
				next++;
		}
		if (copy != started)
			started = 0;
		if (!copy)
			continue;

		const bool is_marked = next < marks->count && marks->items[next].at < row[1].at;
		const uint32_t at =
			is_marked ? (uint32_t)ksym_max(marks->items[next].at, row->at) : row->at;

		while (next < marks->count && marks->items[next].at < row[1].at)
			next++;
		if (!started && !add_start(search, copy, part, at, is_marked))
			return false;
		if (is_marked)
			started = copy;
	}
	return true;
}

static int add_starts(struct walk *walk, struct ksym_error *err)
{
	struct start_walk *search = (struct start_walk *)walk;
	const struct ksym_unit *unit = walk->unit;
	uint32_t first = 0;

	if (!find_callers(search))
		return ksym_fail_memory(err);
	while (first < unit->header.row_count && !copy_of(search, &unit->rows[first]))
		first++;
	if (first == unit->header.row_count)
		return 0;
	return read_statements(search, err) ?: find_starts(search) ? 0 : ksym_fail_memory(err);
}

int ksym_line_table_starts(struct ksym_line_table *table, const char *path, uint32_t line,
			   struct ksym_code_starts *starts, struct ksym_error *err)
{
	struct start_walk search = { { table, path, true, .visit = add_starts },
				     line,
				     .starts = starts };
	const int rc = walk_units(&search.walk, err);

	free(search.scopes.items);
	return rc;
}
