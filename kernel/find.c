/* From a name to its answers. */
#include "base/demangle.h"
#include "base/text.h"
#include "kernel/private.h"

struct finding {
	struct ksym_kernel *kernel;
	const struct ksym_query *query;
	unsigned int flags;
	ksym_answer_fn *each;
	void *context;

	bool wants_clones; /* in place of the name itself */
	size_t seen; /* symbols of that name, whether they fit or not */
	size_t matches;
	bool stopped, out_of_memory;
	struct ksym_answer miss;
};

/* Like ksym_table_find(), but a Rust path finds the symbols that demangle to it. */
static const struct ksym_symbol *find_symbol(struct ksym_table *table, const char *name,
					     bool is_clone, const struct ksym_symbol *previous)
{
	if (is_clone)
		return ksym_table_find_clone(table, name, previous);
	if (!strstr(name, "::"))
		return ksym_table_find(table, name, previous);
	for (uint32_t i = previous ? (uint32_t)(previous - table->symbols) + 1 : 0;
	     i < table->symbol_count; i++) {
		KSYM_FREED char *path =
			ksym_demangle(ksym_table_string(table, table->symbols[i].name));

		if (path && strcmp(path, name) == 0)
			return &table->symbols[i];
	}
	return NULL;
}

static size_t find_in(struct ksym_object *object, const char *name, bool is_clone, uint64_t offset,
		      ksym_answer_fn *each, void *context)
{
	struct ksym_table *table = ksym_object_symbols(object)->table;
	const struct ksym_symbol *symbol = NULL;
	struct ksym_answer answer;
	size_t count = 0;

	if (ksym_object_is_generated(object) && strcmp(object->info.name, name) == 0) {
		ksym_generated_answer(object, offset, &answer);
		each(context, &answer);
		return 1;
	}
	while (table && (symbol = find_symbol(table, name, is_clone, symbol))) {
		count++;
		ksym_symbol_answer(object, symbol, offset, &answer);
		if (!each(context, &answer))
			break;
	}
	return count;
}

size_t ksym_object_find(struct ksym_object *object, const char *name, uint64_t offset,
			ksym_answer_fn *each, void *context)
{
	return find_in(object, name, false, offset, each, context);
}

void ksym_object_find_stem(struct ksym_object *object, const char *name, ksym_answer_fn *each,
			   void *context)
{
	struct ksym_table *table = ksym_object_symbols(object)->table;
	const struct ksym_symbol *symbol = NULL;
	struct ksym_answer answer;

	while (table && (symbol = ksym_table_find_stem(table, name, symbol))) {
		ksym_symbol_answer(object, symbol, 0, &answer);
		if (!each(context, &answer))
			break;
	}
}

/* As its file gives it: without the padding that the kernel's size includes. */
static uint64_t own_size(const struct ksym_answer *answer)
{
	return ksym_object_symbols(answer->object)->table->symbols[answer->symbol_id].size;
}

bool ksym_answer_has_size(const struct ksym_answer *answer, uint64_t size)
{
	if (!answer->size || size == answer->size)
		return true;

	/* It ran on to whatever the loader put next, so only the function's own size is known. */
	return answer->flags & KSYM_LOOSE_SIZE && size >= own_size(answer);
}

static bool reject(struct finding *finding, struct ksym_object *object, enum ksym_reason reason)
{
	finding->miss = ksym_blank_answer(object, 0, reason);
	finding->miss.flags = KSYM_NO_ADDRESS;
	return true;
}

static bool deliver(struct finding *finding, const struct ksym_answer *answer)
{
	finding->matches++;
	finding->stopped = !finding->each(finding->context, answer);
	return !finding->stopped;
}

/* Where the offset leaves the symbol, the answer is whatever lies there, as for an address. */
static bool resolve_beyond(struct finding *finding, const struct ksym_answer *from, bool steps_back,
			   struct ksym_answer *answer)
{
	struct ksym_place place;

	if (!(from->flags & (KSYM_LINK_TIME | KSYM_IS_ABSOLUTE)))
		return ksym_resolve(finding->kernel, from->address, finding->flags, answer) &&
		       answer->object == from->object;
	if (!ksym_answer_place(from, &place))
		return false;
	place.offset -= steps_back;
	if (!ksym_object_lookup(from->object, place, answer))
		return false;
	if (steps_back)
		ksym_answer_step_forward(answer);
	return true;
}

/* How far an offset stays inside a symbol. Only in memory is there padding after a section. */
static uint64_t reach_of(const struct ksym_answer *answer, const struct ksym_query *query)
{
	if (!(answer->flags & KSYM_LOOSE_SIZE))
		return answer->size;
	return answer->flags & KSYM_LINK_TIME ? own_size(answer) : query->size ?: answer->size;
}

static bool consider(void *context, const struct ksym_answer *answer)
{
	struct finding *finding = context;
	const struct ksym_query *query = finding->query;
	const bool steps_back = finding->flags & KSYM_RETURN_ADDRESS;
	const uint64_t size = reach_of(answer, query);
	struct ksym_answer beyond;

	finding->seen++;
	if (query->size && !ksym_answer_has_size(answer, query->size))
		return reject(finding, answer->object, KSYM_OTHER_SIZE);
	if (query->size && query->offset > query->size)
		return reject(finding, answer->object, KSYM_PAST_END);

	/* A trace prints an offset equal to the size after a call that ends its function. */
	const bool is_inside =
		steps_back ? query->offset && query->offset <= size :
			     query->offset < size || (query->size && query->offset == size);

	if (is_inside || (!steps_back && !query->offset) ||
	    (!size && ksym_object_is_generated(answer->object)))
		return deliver(finding, answer);
	if (resolve_beyond(finding, answer, steps_back, &beyond))
		return deliver(finding, &beyond);
	return reject(finding, answer->object, KSYM_PAST_END);
}

static void search_object(void *context, struct ksym_object *object)
{
	struct finding *finding = context;

	if (finding->stopped)
		return;
	find_in(object, finding->query->name, finding->wants_clones, finding->query->offset,
		consider, finding);
	finding->out_of_memory |= object->symbols.failure == KSYM_NO_MEMORY;
}

static void read_listed_names(struct ksym_object *object)
{
	struct ksym_table *table =
		ksym_boot_list(object->kernel->boot, ksym_module_of(object)).table;

	object->listed_names = table ? ksym_table_share(table) : NULL;
}

struct ksym_table *ksym_listed_names(struct ksym_object *object)
{
	ksym_once(object->kernel->store, object->has_listed_names, read_listed_names(object));
	return object->listed_names;
}

static void search_or_explain(struct finding *finding, struct ksym_object *object)
{
	const bool is_hidden = ksym_object_symbols(object)->failure == KSYM_HIDDEN;
	struct ksym_table *names = is_hidden ? ksym_listed_names(object) : NULL;

	search_object(finding, object);
	if (names && find_symbol(names, finding->query->name, finding->wants_clones, NULL)) {
		finding->seen++;
		reject(finding, object, KSYM_HIDDEN);
	}
}

static void search_one_module(struct finding *finding, struct ksym_object *object)
{
	const struct ksym_query *query = finding->query;
	struct ksym_kernel *kernel = finding->kernel;
	struct ksym_answer answer;

	if (!object) {
		reject(finding, NULL, KSYM_NO_SUCH_MODULE);
		if (strcmp(query->module, KSYM_OWNER_BPF) == 0 ||
		    ksym_starts_with(query->module, "__builtin__"))
			ksym_kernel_each_generated(kernel, search_object, finding);
		return;
	}
	search_or_explain(finding, object);
	if (finding->seen)
		return;

	const enum ksym_reason failure = ksym_object_symbols(object)->failure;

	/* ksym itself prints ".plt+0x1c [module]". */
	if (query->name[0] == '.' &&
	    ksym_object_lookup(object, (struct ksym_place){ query->name, query->offset }, &answer))
		deliver(finding, &answer);
	else
		reject(finding, object,
		       failure && failure != KSYM_HIDDEN ? failure : KSYM_NO_SUCH_NAME);
}

/* Opening every installed module takes seconds, so only the likely ones are tried. */
bool ksym_likely_modules(struct ksym_kernel *kernel, const char *name, struct ksym_names *modules)
{
	KSYM_LOCK(kernel->store);
	const char *stem = name + strspn(name, "_");
	char *exporter = ksym_kmod_exporter(&kernel->finder, name);
	bool is_whole = !exporter || ksym_names_add(modules, exporter);

	for (const char *end = stem; (end = strchr(end, '_')) && end - stem < KSYM_MODULE_NAME_SIZE;
	     end++)
		is_whole &= ksym_names_add(modules, strndup(stem, (size_t)(end - stem)));
	ksym_finder_list_given(&kernel->finder, modules);
	return is_whole && !ksym_finder_lacked_memory(&kernel->finder);
}

static void search_unloaded(struct finding *finding)
{
	KSYM_CLEANUP(ksym_names_release) struct ksym_names modules = { 0 };

	finding->out_of_memory |=
		!ksym_likely_modules(finding->kernel, finding->query->name, &modules);
	ksym_each(module, &modules) {
		struct ksym_object *object = ksym_kernel_object(finding->kernel, *module);

		if (object && !object->info.is_loaded)
			search_object(finding, object);
	}
}

static void search_everywhere(struct finding *finding)
{
	struct ksym_kernel *kernel = finding->kernel;
	const struct ksym_objects *modules = ksym_loaded_modules(kernel);
	const enum ksym_reason core_failure = ksym_object_symbols(kernel->core)->failure;

	reject(finding, NULL, KSYM_NO_SUCH_NAME);
	search_or_explain(finding, kernel->core);

	/* kallsyms tells which modules have the name, so that no other file is opened. */
	ksym_each(module, modules) {
		struct ksym_table *names = ksym_listed_names(*module);

		if (names ? find_symbol(names, finding->query->name, finding->wants_clones, NULL) !=
				    NULL :
			    !finding->query->has_address)
			search_or_explain(finding, *module);
	}
	if (finding->seen || finding->query->has_address)
		return;
	ksym_kernel_each_generated(kernel, search_object, finding);
	if (!finding->seen)
		ksym_each(module, modules)
			search_object(finding, *module);
	if (!finding->seen)
		search_unloaded(finding);
	if (!finding->seen && core_failure && core_failure != KSYM_HIDDEN)
		reject(finding, kernel->core, core_failure);
}

static void search_name(struct finding *finding)
{
	struct ksym_object *only;

	if (ksym_query_object(finding->kernel, finding->query, &only))
		search_one_module(finding, only);
	else
		search_everywhere(finding);
}

/* A .ko file has no addresses. As for addr2line, a number is an offset into its .text. */
static void search_address(struct finding *finding)
{
	const struct ksym_query *query = finding->query;
	const bool steps_back = finding->flags & KSYM_RETURN_ADDRESS;
	struct ksym_answer *answer = &finding->miss;
	struct ksym_object *only = NULL;

	if (finding->kernel->named_module || query->module_path.size)
		ksym_query_object(finding->kernel, query, &only);
	if (!ksym_module_of(only) || !only->info.given_path) {
		/* In "xfs.ko:add" the word is a name, as it is in "xfs:add". */
		if (query->module_path.size && *query->name)
			return;
		if (ksym_resolve(finding->kernel, query->address, finding->flags, answer))
			deliver(finding, answer);
		return;
	}

	const struct ksym_place place = { ".text", query->address - steps_back };

	if (query->address > UINT32_MAX) {
		reject(finding, only, KSYM_UNPLACED);
	} else if (!ksym_object_lookup(only, place, answer) || !answer->section ||
		   strcmp(answer->section, place.section) != 0) {
		reject(finding, only, only->symbols.failure ?: KSYM_GAP);
	} else {
		if (steps_back)
			ksym_answer_step_forward(answer);
		deliver(finding, answer);
	}
}

static bool deliver_match(void *context, const struct ksym_line_match *match)
{
	struct finding *finding = context;

	finding->matches += match->answer.symbol != NULL;
	return finding->each(finding->context, &match->answer);
}

size_t ksym_find(struct ksym_kernel *kernel, const char *text, unsigned int flags,
		 ksym_answer_fn *each, void *context)
{
	struct ksym_query query;
	struct finding finding = { kernel, &query, flags, each, .context = context };

	ksym_query_parse(ksym_allows_query(kernel, text) ? text : "", &query);
	if (query.file.size) {
		ksym_answer_line(kernel, &query, deliver_match, &finding);
		return finding.matches;
	}
	reject(&finding, NULL, KSYM_BAD_QUERY);
	if (*query.name)
		search_name(&finding);

	/* An offset or a size is from a trace, which would have had the clone's own name. */
	finding.wants_clones = flags & KSYM_OR_CLONES && finding.miss.reason == KSYM_NO_SUCH_NAME &&
			       !finding.seen && !finding.matches && !query.offset && !query.size;
	if (finding.wants_clones)
		search_name(&finding);
	if (!finding.seen && query.has_address)
		search_address(&finding);
	if (!finding.matches && (finding.out_of_memory || kernel->boot->out_of_memory))
		reject(&finding, NULL, KSYM_NO_MEMORY);
	if (!finding.matches)
		each(context, &finding.miss);
	return finding.matches;
}

static bool list_range(struct ksym_object *object, uint32_t first, uint32_t end,
		       ksym_answer_fn *each, void *context)
{
	const struct ksym_table *table = ksym_object_symbols(object)->table;
	struct ksym_answer answer;

	for (uint32_t i = first; i < end; i++) {
		ksym_symbol_answer(object, &table->symbols[i], 0, &answer);
		if (!each(context, &answer))
			return false;
	}
	return true;
}

static void list_hidden(struct ksym_object *object, ksym_answer_fn *each, void *context)
{
	const struct ksym_table *table = ksym_listed_names(object);
	struct ksym_answer answer = ksym_blank_answer(object, 0, KSYM_RESOLVED);

	answer.flags = KSYM_NO_ADDRESS;
	for (; table && answer.symbol_id < table->symbol_count; answer.symbol_id++) {
		answer.symbol = ksym_table_string(table, table->symbols[answer.symbol_id].name);
		answer.type = table->symbols[answer.symbol_id].type;
		if (!each(context, &answer))
			break;
	}
}

enum ksym_reason ksym_symbols(struct ksym_kernel *kernel, struct ksym_object *object,
			      ksym_answer_fn *each, void *context)
{
	const struct ksym_object_symbols *symbols = ksym_object_symbols(object);

	if (kernel->only_queries.count)
		return KSYM_BAD_QUERY;
	if (ksym_object_is_generated(object))
		ksym_object_find(object, object->info.name, 0, each, context);
	if (symbols->failure == KSYM_HIDDEN)
		list_hidden(object, each, context);
	if (!symbols->table)
		return symbols->failure;

	/* Per-cpu offsets come first, as in kallsyms. */
	bool more = list_range(object, ksym_table_seek(symbols->table, KSYM_ABSOLUTE, 0),
			       symbols->table->symbol_count, each, context);

	ksym_each(run, &symbols->map.runs)
		more = more && list_range(object, run->first, run->end, each, context);
	return KSYM_RESOLVED;
}
