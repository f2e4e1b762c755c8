/* From FILE:LINE to the places where that line's code starts. */
#include "base/text.h"
#include "dwarf/starts.h"
#include "files/definitions.h"
#include "kernel/private.h"

/* Reading the DWARF of more modules that are not loaded would take many seconds. */
#define FEW_MODULES 50

/* So many lines in a row whose code has no symbol are taken for damage. */
#define DEAD_LINE_LIMIT 256

/* A line that has code in an object. */
struct coded_line {
	struct ksym_object *object;
	uint32_t path; /* a position in `paths` */
	uint32_t line;
};

struct line_search {
	struct ksym_kernel *kernel;
	const char *file, *name; /* as given, and without its folders */
	uint32_t line;

	struct ksym_objects searched;
	struct ksym_object *object; /* being searched */
	KSYM_VECTOR(const char *) paths; /* those that `file` may mean */
	const char *last_path; /* that was offered */
	size_t last_position; /* of it in `paths`, or SIZE_MAX */
	KSYM_VECTOR(struct coded_line) lines;
	bool has_line, has_own_source;
	struct ksym_names users; /* installed modules that were compiled with a file of that name */

	KSYM_VECTOR(struct ksym_answer) answers;
	struct ksym_answer miss;
	struct ksym_object
		*unread; /* the first whose DWARF is damaged, or the core if it has none */
	bool out_of_memory;
};

static bool is_trailing_part(const char *part, const char *path)
{
	const size_t start = strlen(path) - strlen(part);

	return ksym_ends_with(path, part) && (!start || path[start - 1] == '/');
}

/*
 * Whether `file` is the whole path, perhaps after a patch's "a/" or a kernel tree such as
 * "/usr/src/linux-6.12/". Any other folder could be part of the path: arch/arm64/kernel/signal.c is
 * not kernel/signal.c.
 */
static bool is_whole_path(const char *file, const char *path)
{
	struct ksym_bytes tree = { (const uint8_t *)file, strlen(file) - strlen(path) };

	/* Only an out-of-tree module has a file in no folder, and several may have the same. */
	if (!strchr(path, '/') || !is_trailing_part(path, file))
		return false;
	if (!ksym_cut(&tree, "/") || (tree.size == 1 && strchr("ab", *file)))
		return true;
	return strchr("/.", *file) &&
	       ksym_bytes_start_with(ksym_cut_at_last(&tree, '/'), KSYM_LITERAL("linux"));
}

static size_t position_of(struct line_search *search, const char *path)
{
	const bool is_whole = is_whole_path(search->file, path);
	const char **known = ksym_first(each, &search->paths, strcmp(*each, path) == 0);

	if (known)
		return (size_t)(known - search->paths.items);
	if (!is_whole && !is_trailing_part(search->file, path))
		return SIZE_MAX;
	search->has_own_source |=
		is_whole && !ksym_ends_with(path, ".h") && !ksym_ends_with(path, ".rs");
	if (ksym_push(&search->paths, path))
		return search->paths.count - 1;
	search->out_of_memory = true;
	return SIZE_MAX;
}

static void note_line(void *context, const char *path, uint32_t line)
{
	struct line_search *search = context;

	if (path != search->last_path)
		search->last_position = position_of(search, path);
	search->last_path = path;
	if (search->last_position == SIZE_MAX)
		return;
	search->has_line |= line == search->line;
	search->out_of_memory |= !ksym_push(
		&search->lines,
		(struct coded_line){ search->object, (uint32_t)search->last_position, line });
}

static void note_failure(struct line_search *search, struct ksym_object *object,
			 enum ksym_reason reason)
{
	search->out_of_memory |= reason == KSYM_NO_MEMORY;
	if (!search->unread && (reason == KSYM_BAD_FILE || object == search->kernel->core))
		search->unread = object;
	if (search->miss.reason == KSYM_NO_SUCH_FILE &&
	    (search->unread == object || search->searched.count == 1))
		search->miss = ksym_blank_answer(object, 0, reason);
}

/* A .c file is compiled into one object, so finding it by its whole path ends the search. */
static void survey(struct line_search *search, struct ksym_object *object)
{
	struct ksym_line_table *table;
	struct ksym_error err;

	if (!object || search->has_own_source ||
	    ksym_first(other, &search->searched, *other == object))
		return;
	search->out_of_memory |= !ksym_push(&search->searched, object);
	search->object = object;

	enum ksym_reason reason = ksym_object_lines(object, &table);

	if (!reason && ksym_line_table_lines(table, search->name, note_line, search, &err))
		reason = ksym_note_bad_file(object, KSYM_NEED_DWARF, &err);
	if (reason)
		note_failure(search, object, reason);
}

static void survey_named(struct line_search *search, const struct ksym_names *modules)
{
	ksym_each(name, modules)
		survey(search, ksym_kernel_object(search->kernel, *name));
}

/* A module is often named after its file or one of its folders. */
static void survey_likely(struct line_search *search)
{
	struct ksym_bytes rest = ksym_bytes_of(search->file), part;
	char name[KSYM_MODULE_NAME_SIZE];

	while (!search->has_own_source && !ksym_ends_with(search->name, ".h") &&
	       (part = ksym_cut_at_last(&rest, '/')).data)
		survey(search, ksym_kernel_object(search->kernel, ksym_module_name(part, name)));
}

static void note_user(void *context, const char *name, const char *module_path)
{
	struct line_search *search = context;

	if (strcmp(name, search->name) == 0)
		search->out_of_memory |=
			!ksym_names_add(&search->users, strdup(ksym_loaded_name(module_path)));
}

static void survey_installed(struct line_search *search)
{
	struct ksym_kernel *kernel = search->kernel;

	search->out_of_memory |=
		ksym_visit_sources(&kernel->finder, kernel->store->cache, note_user, search) < 0;
	if (!search->paths.count || search->users.count <= FEW_MODULES)
		survey_named(search, &search->users);
}

static void survey_everything(struct line_search *search)
{
	struct ksym_kernel *kernel = search->kernel;
	KSYM_CLEANUP(ksym_names_release) struct ksym_names given = { 0 };

	survey(search, kernel->core);

	/* The kernel's own modules have debug information only if the core has. */
	const bool has_package = !search->unread || kernel->store->trees.count;

	if (has_package)
		survey_likely(search);
	if (search->has_own_source)
		return;
	ksym_each(module, ksym_loaded_modules(kernel))
		if (has_package || ksym_object_is_out_of_tree(*module))
			survey(search, *module);
	ksym_finder_list_given(&kernel->finder, &given);
	survey_named(search, &given);
	if (has_package && !search->has_line && !search->has_own_source)
		survey_installed(search);
	search->out_of_memory |= ksym_finder_lacked_memory(&kernel->finder);
}

/* False if several files fit. A whole path outranks those that only end with it. */
static bool choose_path(struct line_search *search, const char **path)
{
	const char **chosen = ksym_first(each, &search->paths, is_whole_path(search->file, *each));

	if (!chosen && search->paths.count > 1)
		return false;
	chosen = chosen ?: search->paths.items;
	ksym_keep_if(coded, &search->lines, search->paths.items + coded->path == chosen);
	*path = chosen ? *chosen : NULL;
	return true;
}

/* The code of a weak function that was overridden stays, after the end of the symbol before it. */
static bool is_live(const struct ksym_answer *answer)
{
	const struct ksym_table *table = answer->object->symbols.table;

	if (!answer->symbol || answer->flags & KSYM_IS_SECTION)
		return answer->symbol;

	const uint32_t size = table->symbols[answer->symbol_id].size;

	return !ksym_is_preamble(answer->symbol) && (!size || answer->offset < size);
}

static int compare_starts(const void *left, const void *right)
{
	const struct ksym_code_start *a = left, *b = right;

	return strcmp(a->section ?: "", b->section ?: "") ?: KSYM_ORDER(a->offset, b->offset);
}

static void add_answers(struct line_search *search, struct ksym_object *object, const char *path,
			uint32_t line)
{
	KSYM_FREED struct ksym_code_starts starts = { 0 };
	struct ksym_line_table *table;
	struct ksym_answer answer;
	struct ksym_error err;

	if (!ksym_object_lines(object, &table) &&
	    ksym_line_table_starts(table, path, line, &starts, &err))
		note_failure(search, object, ksym_note_bad_file(object, KSYM_NEED_DWARF, &err));
	ksym_sort(&starts, compare_starts);
	ksym_each(start, &starts) {
		ksym_start_answer(object, *start, &answer);
		if (is_live(&answer))
			search->out_of_memory |= !ksym_push(&search->answers, answer);
	}
}

/* Of two lines that are as near, the later wins: a comment is about the code below it. */
static uint64_t distance(uint32_t wanted, uint32_t line)
{
	return line >= wanted ? 2ULL * (line - wanted) : 2ULL * (wanted - line) + 1;
}

/* Returns the line that the answers are for. */
static uint32_t answer_nearest(struct line_search *search, const char *path)
{
	uint32_t line = 0;

	for (size_t i = 0; i < DEAD_LINE_LIMIT && search->lines.count && !search->answers.count;
	     i++) {
		const struct ksym_object *last = NULL;

		line = search->lines.items[0].line;
		ksym_each(coded, &search->lines)
			if (distance(search->line, coded->line) < distance(search->line, line))
				line = coded->line;
		ksym_each(coded, &search->lines) {
			if (coded->line != line || coded->object == last)
				continue;
			last = coded->object;
			add_answers(search, coded->object, path, line);
		}
		ksym_keep_if(coded, &search->lines, coded->line != line);
	}
	return line;
}

static int compare_paths(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void run_search(struct line_search *search, const struct ksym_query *query,
		       struct ksym_line_match *match)
{
	KSYM_LOCK(search->kernel->store);
	struct ksym_object *only;

	search->miss = ksym_blank_answer(NULL, 0, KSYM_NO_SUCH_FILE);
	if (!ksym_query_object(search->kernel, query, &only))
		survey_everything(search);
	else if (!only)
		search->miss.reason = KSYM_NO_SUCH_MODULE;
	else if (only->info.given_path && ksym_object_symbols(only)->failure)
		search->miss = ksym_blank_answer(only, 0, only->symbols.failure);
	else
		survey(search, only);

	if (!choose_path(search, &match->file)) {
		search->miss = ksym_blank_answer(NULL, 0, KSYM_AMBIGUOUS_FILE);
		ksym_sort(&search->paths, compare_paths);
		match->candidates = search->paths.items;
		match->candidate_count = search->paths.count;
	} else if (match->file) {
		match->line = answer_nearest(search, match->file);
		match->is_nearest = search->answers.count && match->line != search->line;
		match->unread = search->has_own_source ? NULL : search->unread;
	}
	if (search->out_of_memory || search->kernel->boot->out_of_memory) {
		search->miss = ksym_blank_answer(NULL, 0, KSYM_NO_MEMORY);
		search->answers.count = 0;
	}
}

static void search_release(struct line_search *search)
{
	ksym_names_release(&search->users);
	free(search->searched.items);
	free(search->paths.items);
	free(search->lines.items);
	free(search->answers.items);
}

void ksym_answer_line(struct ksym_kernel *kernel, const struct ksym_query *query,
		      ksym_line_match_fn *each, void *context)
{
	char *file = ksym_sprintf("%.*s", (int)query->file.size, (const char *)query->file.data);

	for (char *slash; (slash = strstr(file, "//"));)
		memmove(slash, slash + 1, strlen(slash));

	KSYM_CLEANUP(search_release)
	struct line_search search = { kernel, file, basename(file), .line = query->line };
	struct ksym_line_match match = { 0 };

	run_search(&search, query, &match);
	if (!search.answers.count) {
		match.answer = search.miss;
		match.answer.flags = KSYM_NO_ADDRESS;
		match.file = NULL;
		match.line = 0;
		match.unread = search.miss.reason == KSYM_BAD_FILE ? search.unread : NULL;
		each(context, &match);
	}
	ksym_each(answer, &search.answers) {
		match.answer = *answer;
		if (!each(context, &match))
			break;
	}
}

bool ksym_find_line(struct ksym_kernel *kernel, const char *text, ksym_line_match_fn *each,
		    void *context)
{
	struct ksym_query query;

	/* Most queries are names and addresses, and are not worth parsing twice. */
	if (!strchr(text, ':') || !ksym_allows_query(kernel, text))
		return false;
	ksym_query_parse(text, &query);
	if (query.file.size)
		ksym_answer_line(kernel, &query, each, context);
	return query.file.size;
}
