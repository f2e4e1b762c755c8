/* Finding the symbols, the DWARF and the code of an object. */
#include "kernel/preload.h"
#include "kernel/private.h"

/* Whether the only kernel in a root that shows no boot was refused. */
static bool has_refused_root(const struct ksym_kernel *kernel, const struct ksym_attempts *attempts)
{
	if (*kernel->boot->identity.release || kernel->store->root->is_host)
		return false;
	return ksym_first(attempt, attempts, attempt->outcome == KSYM_MISMATCH);
}

static const char *find_doubt(const struct ksym_candidate *candidate, enum ksym_match match)
{
	const struct ksym_object *object = candidate->object;
	const struct ksym_boot *boot = object->kernel->boot;
	const struct ksym_file *file = candidate->symbols.file;
	const enum ksym_placement placement = candidate->symbols.placement;

	/* If the object never ran, there is no build that its file could differ from. */
	const bool has_run = object->info.kind == KSYM_CORE ?
				     boot->source != KSYM_FROM_NOWHERE :
				     object->info.is_loaded || ksym_boot_is_recorded(boot);

	if (candidate->list ? candidate->list->is_excerpt :
			      file->kallsyms && file->kallsyms->is_excerpt)
		return KSYM_DOUBT_EXCERPT;
	if (object->info.entry.came_later)
		return KSYM_DOUBT_TIME;
	if (boot->kaslr.is_presumed && placement && placement != KSYM_BY_OFFSET &&
	    !(object->info.kind == KSYM_CORE && boot->kaslr.is_confirmed))
		return KSYM_DOUBT_BOOT;
	if (file && file == object->kernel->store->system_map && !has_run &&
	    has_refused_root(object->kernel, &object->needs[KSYM_NEED_SYMBOLS].attempts))
		return KSYM_DOUBT_ROOT;
	return has_run && !ksym_match_confirms(match) ? KSYM_DOUBT_BUILD : NULL;
}

/* Whether two maps have the same addresses if they are of one build. */
static bool are_comparable(const struct ksym_object_symbols *a, const struct ksym_object_symbols *b)
{
	if (a->placement || b->placement)
		return a->placement && b->placement;
	return a->table && !a->table->header->identity.relative &&
	       !b->table->header->identity.relative;
}

static int place_and_judge(struct ksym_candidate *candidate, struct ksym_error *why)
{
	const struct ksym_object *object = candidate->object;
	struct ksym_object_symbols *symbols = &candidate->symbols;
	const bool is_core = object->info.kind == KSYM_CORE;

	if (!(is_core ? ksym_core_place : ksym_module_place)(candidate) ||
	    object->kernel->boot->out_of_memory)
		return ksym_fail_memory(why);
	if (is_core && !symbols->map.runs.count && !candidate->list)
		return ksym_fail(why, KSYM_EKIND, "has no symbols with addresses");

	/* A file for DWARF or code must also agree with the symbols in use. */
	if (object->has_symbols && are_comparable(&object->symbols, symbols))
		ksym_compare_symbols(candidate, &object->symbols.map, &(struct ksym_identity){ 0 });

	const enum ksym_match match =
		ksym_match(candidate->want, &symbols->identity, &candidate->comparison, why);

	symbols->doubt = find_doubt(candidate, match);
	symbols->lacks_only_build_id = symbols->doubt && !find_doubt(candidate, KSYM_SAME_BUILD_ID);
	return ksym_match_refuses(match) ? KSYM_EMISMATCH : 0;
}

/* The first that is accepted becomes the object's. */
static int try_candidate(struct ksym_candidate *candidate, struct ksym_error *why)
{
	struct ksym_object *object = candidate->object;

	candidate->symbols.map.table = ksym_table_share(candidate->symbols.table);

	const int rc = place_and_judge(candidate, why);

	if (rc || object->has_symbols || object->symbols.table)
		ksym_object_symbols_release(&candidate->symbols);
	else
		object->symbols = candidate->symbols;
	return rc;
}

static int try_file(struct ksym_search *search, const struct ksym_file *file,
		    struct ksym_table *table, const struct ksym_identity *want,
		    struct ksym_error *why)
{
	struct ksym_candidate candidate = { search->object, want,
					    .symbols = { .source = file->source,
							 .path = file->path,
							 file,
							 file->identity,
							 .table = table } };

	/* A file that is tried for its BTF must not become the source of the symbols. */
	if (search->try_btf)
		ksym_object_symbols(candidate.object);
	return try_candidate(&candidate, why);
}

static enum ksym_reason try_list(struct ksym_search *search, struct ksym_symbol_list *list,
				 struct ksym_error *why)
{
	struct ksym_object *object = search->object;
	int rc = ksym_boot_symbols(object->kernel->boot, search->module, list, why);
	struct ksym_candidate candidate = { object,
					    &search->want,
					    list,
					    { .source = KSYM_FROM_KALLSYMS,
					      .path = list->path,
					      .identity = list->identity,
					      .table = list->table },
					    { .agreed = !list->identity.is_presumed } };

	if (!rc && list->is_hidden) {
		ksym_error_set(why, KSYM_EACCES, "shows every address as zero");
		return KSYM_HIDDEN;
	}
	if (!rc && search->module && object->info.is_loaded && !list->is_placed)
		rc = ksym_fail(why, KSYM_ENOENT, "does not show it as it was loaded");
	if (!rc && !(rc = try_candidate(&candidate, why)))
		return KSYM_RESOLVED;
	if (rc == KSYM_EMISMATCH)
		return KSYM_MISMATCH;
	return rc == KSYM_ENOENT ? KSYM_NO_FILE : KSYM_BAD_FILE;
}

static bool try_boot(struct ksym_search *search)
{
	struct ksym_attempt attempt = { .source = KSYM_FROM_KALLSYMS };
	struct ksym_symbol_list list;
	struct ksym_error why;

	if (search->is_ambiguous)
		ksym_object_symbols_release(&search->object->symbols);
	attempt.outcome = try_list(search, &list, &why);
	attempt.path = list.path;
	if (attempt.outcome == KSYM_MISMATCH)
		attempt.build_id = list.identity.build_id;

	/* No kallsyms is expected to have a module that is not loaded. */
	if (list.path || search->object->info.is_loaded)
		ksym_attempts_add(search->attempts, attempt, list.path ? &why : NULL);
	return !attempt.outcome || search->attempts->out_of_memory;
}

static struct ksym_search new_search(struct ksym_object *object, enum ksym_need need)
{
	struct ksym_kernel *kernel = object->kernel;

	return (struct ksym_search){ kernel->store,
				     &kernel->finder,
				     ksym_module_of(object),
				     ksym_object_wanted(object),
				     need,
				     &object->needs[need].attempts,
				     object->info.given_path,
				     .try_file = try_file,
				     .object = object };
}

/* More queries than this are answered sooner from a whole table. */
#define FOCUS_LIMIT 8

struct focus_list {
	struct ksym_query queries[FOCUS_LIMIT];
	struct ksym_focus places[1 + 4 * FOCUS_LIMIT];
};

/*
 * For a few queries, reading just their neighbours spares sorting all of a vmlinux's symbols.
 * Returns how many places they can touch, or 0 for a whole table.
 */
static size_t focus_on_queries(const struct ksym_kernel *kernel, struct focus_list *list)
{
	const struct ksym_kaslr *kaslr = &kernel->boot->kaslr;
	const uint64_t anchor = ksym_kaslr_anchor(kaslr);
	const char *anchor_name = kaslr->stext ? "_stext" : "_text";
	struct ksym_focus *place = list->places;

	/* Where the file must be compared with a list, that takes all of its symbols. */
	if (!kernel->only_queries.count || kernel->only_queries.count > FOCUS_LIMIT ||
	    kernel->store->system_map ||
	    (kernel->boot->kallsyms && !kernel->boot->symbols_build_id.size))
		return 0;
	if (anchor)
		*place++ = (struct ksym_focus){ "_stext", 0 };
	for (size_t i = 0; i < kernel->only_queries.count; i++) {
		struct ksym_query *query = &list->queries[i];

		ksym_query_parse(kernel->only_queries.items[i], query);
		if (query->file.size || strstr(query->name, "::"))
			return 0;
		if (*query->name)
			*place++ = (struct ksym_focus){ query->name, 0 };
		if (*query->name && query->offset)
			*place++ = (struct ksym_focus){ query->name, query->offset };
		if (!query->has_address)
			continue;
		*place++ = (struct ksym_focus){ NULL, query->address };
		if (anchor)
			*place++ = (struct ksym_focus){ anchor_name, query->address - anchor };
		else if (kaslr->has_offset)
			*place++ = (struct ksym_focus){ NULL, query->address - kaslr->offset };
	}
	return (size_t)(place - list->places);
}

static void load_symbols(struct ksym_object *object)
{
	const struct ksym_kernel *kernel = object->kernel;
	struct ksym_object_symbols *symbols = &object->symbols;
	struct ksym_search search = new_search(object, KSYM_NEED_SYMBOLS);
	struct focus_list focus;

	ksym_preload_modules(object);
	search.places = focus.places;
	search.place_count = search.module ? 0 : focus_on_queries(kernel, &focus);
	search.try_boot = kernel->names_from == KSYM_ONLY_FILES ? NULL : try_boot;
	if (kernel->names_from == KSYM_ONLY_KALLSYMS)
		try_boot(&search);
	else
		ksym_search_run(&search);
	search.attempts->out_of_memory |= kernel->boot->out_of_memory;
	if (search.attempts->out_of_memory ||
	    (search.is_ambiguous && symbols->source != KSYM_FROM_KALLSYMS))
		ksym_object_symbols_release(symbols);

	const struct ksym_attempt *verdict = ksym_attempts_verdict(search.attempts);

	if (!symbols->table)
		symbols->failure = verdict ? verdict->outcome : KSYM_NO_FILE;
}

const struct ksym_object_symbols *ksym_object_symbols(const struct ksym_object *object)
{
	struct ksym_object *changeable = (struct ksym_object *)object;

	ksym_once(object->kernel->store, changeable->has_symbols, load_symbols(changeable));
	return &object->symbols;
}

bool ksym_object_has_one(struct ksym_object *object, const char *name)
{
	KSYM_LOCK(object->kernel->store);
	const struct ksym_object_symbols *symbols = ksym_object_symbols(object);
	KSYM_CLEANUP(ksym_table_freep) struct ksym_table *namesakes = NULL;
	struct ksym_table *table = symbols->table;

	/* A table for a few addresses lacks the rest. */
	if (symbols->source == KSYM_FROM_VMLINUX && table != symbols->file->table) {
		struct ksym_file *file =
			ksym_store_file(object->kernel->store, symbols->file->location);

		if (!file ||
		    ksym_file_table(file, &symbols->identity.build_id,
				    &(struct ksym_focus){ name, 0 }, 1, &namesakes, KSYM_IGNORE))
			return false;
		table = namesakes;
	}

	const struct ksym_symbol *first = table ? ksym_table_find(table, name, NULL) : NULL;

	return first && !ksym_table_find(table, name, first);
}

bool ksym_object_has_searched(const struct ksym_object *object)
{
	return object->has_symbols;
}

/* The symbols in use settle which build the other files must be from. */
static void follow_symbols(struct ksym_search *search, const struct ksym_object_symbols *symbols)
{
	if (symbols->source == ksym_search_source(search))
		search->symbols_path = symbols->file->location;
	if (symbols->identity.build_id.size) {
		search->want.build_id = symbols->identity.build_id;
		search->want.is_presumed = false;
	}
}

struct ksym_file *ksym_find_file(struct ksym_object *object, enum ksym_need need,
				 ksym_btf_fn *try_btf)
{
	struct ksym_search search = new_search(object, need);

	/* Symbols take longer to load than BTF, and add nothing to a build-id. */
	if (!try_btf || !search.want.build_id.size || search.want.is_presumed)
		follow_symbols(&search, ksym_object_symbols(object));
	if (try_btf) {
		search.try_btf = try_btf;
		search.attempts = &object->btf.attempts;
		search.is_local = object->btf.types; /* they are only being checked */
	}
	search.symbol_attempts = &object->needs[KSYM_NEED_SYMBOLS].attempts;
	ksym_search_run(&search);
	return search.found;
}

enum ksym_reason ksym_note_bad_file(struct ksym_object *object, enum ksym_need need,
				    const struct ksym_error *why)
{
	const struct ksym_attempt bad = { .outcome = KSYM_BAD_FILE,
					  .file = object->needs[need].file };

	return ksym_attempts_add(&object->needs[need].attempts, bad, why);
}

struct ksym_file *ksym_object_file(struct ksym_object *object, enum ksym_need need)
{
	if (ksym_object_is_generated(object))
		return NULL;
	ksym_once(object->kernel->store, object->needs[need].was_sought,
		  object->needs[need].file = ksym_find_file(object, need, NULL));

	struct ksym_file *file = object->needs[need].file;
	struct ksym_error why;

	/* A line table checks the file itself, and only when it has to read more of it. */
	if (!file || need != KSYM_NEED_CODE)
		return file;
	KSYM_LOCK(object->kernel->store);
	return ksym_file_read(file, &why) && ksym_note_bad_file(object, need, &why) ? NULL : file;
}

const struct ksym_attempts *ksym_object_attempts(const struct ksym_object *object,
						 enum ksym_need need)
{
	if (need == KSYM_NEED_SYMBOLS)
		ksym_object_symbols(object);
	else
		ksym_object_file((struct ksym_object *)object, need);
	return &object->needs[need].attempts;
}

const struct ksym_build_id *ksym_object_build_id(struct ksym_object *object)
{
	if (ksym_object_is_generated(object) || !ksym_object_wanted(object).build_id.size)
		return &ksym_object_symbols(object)->identity.build_id;
	return ksym_module_of(object) ? &object->build_id : &object->kernel->identity.build_id;
}

struct ksym_arch ksym_kernel_arch(struct ksym_kernel *kernel)
{
	const struct ksym_arch known = kernel->identity.arch;
	const struct ksym_table *table =
		known.machine ? NULL : ksym_object_symbols(kernel->core)->table;

	return table && table->header->identity.arch.word_size ? table->header->identity.arch :
								 known;
}

unsigned int ksym_address_size(struct ksym_kernel *kernel, const struct ksym_object *object)
{
	const struct ksym_table *table = object ? ksym_object_symbols(object)->table : NULL;
	const uint8_t own = table ? table->header->identity.arch.word_size : 0;

	return own ?: kernel->identity.arch.word_size ?: ksym_kernel_arch(kernel).word_size;
}

bool ksym_kernel_doubts_release(const struct ksym_kernel *kernel)
{
	const struct ksym_object *core = kernel->core;

	if (*kernel->boot->identity.release || !ksym_object_symbols(core)->table)
		return false;
	KSYM_LOCK(kernel->store);
	for (enum ksym_need need = 0; need < KSYM_NEEDS; need++)
		if (has_refused_root(kernel, &core->needs[need].attempts))
			return true;
	return has_refused_root(kernel, &core->btf.attempts);
}

bool ksym_kernel_offset(struct ksym_kernel *kernel, uint64_t *kaslr_offset)
{
	const struct ksym_object_symbols *core = ksym_object_symbols(kernel->core);
	uint64_t link_bias;

	if (kernel->boot->dump && kernel->boot->kaslr.has_offset) {
		*kaslr_offset = kernel->boot->kaslr.offset;
		return true;
	}
	if (!core->placement || !core->map.runs.count ||
	    !ksym_link_bias(&kernel->boot->kaslr, core->table, kernel->identity.arch, &link_bias))
		return false;
	*kaslr_offset = core->map.runs.items[0].bias - link_bias;
	return true;
}
