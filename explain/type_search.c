/* Finding all that has a name, in the core kernel and in modules. */
#include <inttypes.h>

#include "explain/types.h"

#define SEVERAL_FUNCTIONS "several functions have this name"

static void release_match(struct ksym_type_match *match)
{
	ksym_definition_release(&match->definition);
	ksym_member_paths_release(&match->paths);
	free(match->problem);
}

void ksym_type_search_release(struct ksym_type_search *search)
{
	ksym_each(match, &search->matches)
		release_match(match);
	free(search->matches.items);
	free(search->searched.items);
}

static int set_problem(struct ksym_type_match *match, char *problem, struct ksym_error *err)
{
	match->problem = problem;
	return problem ? 0 : ksym_fail_memory(err);
}

static int find_place(struct ksym_type_match *match, const char *member, struct ksym_error *err)
{
	uint64_t size;

	if (match->type.kind == KSYM_TYPE_FUNCTION)
		return set_problem(match, strdup("is a function, which has no members"), err);
	if (ksym_type_resolve(match->type).is_incomplete || !ksym_type_size(match->type, &size))
		return set_problem(match, strdup("has no known layout"), err);
	if (*member && match->offset)
		return set_problem(match, strdup("takes a member or an offset, not both"), err);

	const int rc = *member ?
			       ksym_type_member_named(match->type, member, &match->paths, err) :
			       ksym_type_members_at(match->type, match->offset, &match->paths, err);

	if (rc)
		return rc == KSYM_ENOENT ? set_problem(match, strdup(err->message), err) : rc;
	if (!match->paths.count)
		return set_problem(match,
				   ksym_format("has nothing at %#" PRIx64 ": its size is %#" PRIx64,
					       match->offset, size),
				   err);
	if (*member)
		match->offset = match->paths.items[0].bit_offset / 8;
	return 0;
}

static bool is_repeat(const struct ksym_type_search *search, const struct ksym_type_match *match)
{
	return ksym_first(old, &search->matches,
			  old->original == match->original &&
				  (old->object == match->object ||
				   old->object == ksym_kernel_core(search->kernel)));
}

/* `match` has its type and where that is from, and any offset. */
static int add_match(struct ksym_type_search *search, struct ksym_type_match match,
		     struct ksym_error *err)
{
	const char *member = search->query->member;
	int rc = ksym_type_define(match.type, &match.definition, err);

	match.doubt = match.from->doubt ?: ksym_type_doubt(match.type);

	/* An offset into a function, or its ".cold", comes with a frame from a trace. */
	if (match.type.kind == KSYM_TYPE_FUNCTION)
		match.has_place = *member && !ksym_is_cold_part(member);
	else
		match.has_place |= *member != '\0';
	while (match.original < search->matches.count &&
	       !ksym_definitions_equal(&search->matches.items[match.original].definition,
				       &match.definition))
		match.original++;
	if (!rc && !is_repeat(search, &match)) {
		rc = match.has_place ? find_place(&match, member, err) : 0;
		if (!rc && ksym_push(&search->matches, match))
			return 0;
		rc = rc ?: ksym_fail_memory(err);
	}
	release_match(&match);
	return rc && rc != KSYM_ENOMEM ? ksym_fail_in(err, match.from->path) : rc;
}

static bool find_enumerator(struct ksym_type type, const char *name, uint64_t *value)
{
	ksym_each_member(each, type) {
		*value = each.value;
		if (strcmp(each.name, name) == 0)
			return true;
	}
	return false;
}

static int search_set(struct ksym_type_search *search, struct ksym_object *object,
		      const struct ksym_object_types *from, const char *name,
		      struct ksym_error *err)
{
	const struct ksym_type_query *query = search->query;
	KSYM_FREED struct ksym_type_list found = { 0 };
	int rc = from->attempts.out_of_memory ? ksym_fail_memory(err) : 0;

	if (from->types && ksym_types_find(from->types, name, &found, err))
		return err->status == KSYM_ENOMEM ? KSYM_ENOMEM : ksym_fail_in(err, from->path);

	/* DWARF is far slower, so it is asked only where BTF may be wrong. */
	if (ksym_first(type, &found, ksym_type_doubt(*type))) {
		const struct ksym_object_types *dwarf = ksym_object_dwarf_types(object);

		if (dwarf->types || dwarf->attempts.out_of_memory)
			return search_set(search, object, dwarf, name, err);
	}
	ksym_each(type, &found) {
		struct ksym_type_match match = { *type, object, from,
						 .has_place = query->has_offset,
						 .offset = query->symbol.offset };

		match.is_enumerator =
			strcmp(type->name, name) != 0 && find_enumerator(*type, name, &match.value);
		if (type->is_declaration && ksym_object_kind(object) != KSYM_CORE)
			continue;
		if (query->kind && (type->kind != query->kind || match.is_enumerator))
			search->other_kind = *type;
		else if (!rc)
			rc = add_match(search, match, err);
	}
	return rc;
}

static int search_object(struct ksym_type_search *search, struct ksym_object *object,
			 const char *name, struct ksym_error *err)
{
	if (ksym_first(old, &search->searched, *old == object))
		return 0;
	if (!ksym_push(&search->searched, object))
		return ksym_fail_memory(err);

	const struct ksym_object_types *from = ksym_object_types(object);
	const char *other = search->query->other_name;
	const int rc = search_set(search, object, from, name, err);

	return rc || !*other || strcmp(other, name) == 0 ?
		       rc :
		       search_set(search, object, from, other, err);
}

static bool is_defined(struct ksym_type type)
{
	return !type.is_incomplete && !type.is_declaration;
}

static bool has_definition(const struct ksym_type_search *search)
{
	return ksym_first(match, &search->matches, is_defined(match->type));
}

static int search_by_name(struct ksym_type_search *search, struct ksym_object *object,
			  const char *function, struct ksym_error *err)
{
	const size_t count = search->matches.count;
	const int rc = search_set(search, object, ksym_object_types(object), function, err);

	if (rc || search->matches.count > count)
		return rc;
	return search_set(search, object, ksym_object_dwarf_types(object), function, err);
}

/* KSYM_ENOENT if DWARF does not have a function of that name there. */
static int search_by_address(struct ksym_type_search *search, const struct ksym_answer *answer,
			     const char *function, struct ksym_error *err)
{
	const struct ksym_answer start = ksym_answer_moved(answer, 0);
	struct ksym_type_match match = { .object = answer->object };
	const int rc = ksym_answer_function(&start, &match.type, &match.from, err);

	if (rc || strcmp(match.type.name, function) != 0)
		return rc ?: KSYM_ENOENT;
	return add_match(search, match, err);
}

static int search_function(struct ksym_type_search *search, const struct ksym_answer *answer,
			   const char *symbol, struct ksym_error *err)
{
	const struct ksym_query *query = &search->query->symbol;
	const char *function = ksym_sprintf("%.*s", (int)strcspn(symbol, "."), symbol);
	const char *suffix = symbol + strlen(function), *doubt = NULL;
	const bool must_choose = (query->has_address || query->size) &&
				 !ksym_object_has_one(answer->object, function);
	const size_t count = search->matches.count;
	int rc = must_choose ? search_by_address(search, answer, function, err) : KSYM_ENOENT;

	/* A frame fits every namesake of its size. */
	if (must_choose && (rc == KSYM_ENOENT || search->matches.count > 1))
		ksym_each(match, &search->matches)
			match->doubt = SEVERAL_FUNCTIONS;
	if (rc == KSYM_ENOENT) {
		doubt = must_choose ? SEVERAL_FUNCTIONS : NULL;
		rc = search_by_name(search, answer->object, function, err);
	}
	if (*suffix && !ksym_starts_with(suffix, ".cold") && !ksym_starts_with(suffix, ".llvm."))
		doubt = "the compiler's copy may take other parameters";
	for (size_t i = count; doubt && i < search->matches.count; i++)
		search->matches.items[i].doubt = doubt;
	return rc;
}

static bool is_made_from(const char *symbol, const char *name)
{
	return strcmp(symbol, name) == 0 || ksym_starts_with(symbol, ksym_sprintf("%s.", name));
}

struct symbol_search {
	struct ksym_type_search *search;
	struct ksym_error *err;
	int rc;
};

/* BTF lacks most variables, and functions that were renamed or are written in assembly. */
static bool search_symbol(void *context, const struct ksym_answer *answer)
{
	struct symbol_search *symbols = context;
	struct ksym_type_search *search = symbols->search;
	const struct ksym_type_query *query = search->query;
	struct ksym_type_match match = { .object = answer->object, .offset = answer->offset };
	int rc = 0;

	/* What lies past the symbol's end was not asked about, but NAME.isra.0 was. */
	const char *name = query->symbol.has_address ? answer->symbol : query->symbol.name;

	if (answer->symbol && !is_made_from(answer->symbol, name)) {
		search->symbol.reason = KSYM_PAST_END;
		return true;
	}
	if (!search->symbol.symbol)
		search->symbol = *answer;
	if (!answer->symbol || ksym_object_is_generated(answer->object))
		return true;
	if (ksym_answer_is_function(answer)) {
		rc = search_function(search, answer, name, symbols->err);
	} else if (!(rc = ksym_answer_variable(answer, &match.type, &match.from, symbols->err))) {
		match.has_place = query->has_offset || answer->offset;
		rc = add_match(search, match, symbols->err);
	}
	symbols->rc = rc == KSYM_ENOENT ? 0 : rc;
	return !symbols->rc;
}

static int search_symbols(struct ksym_type_search *search, struct ksym_error *err)
{
	struct symbol_search symbols = { search, .err = err };

	ksym_find(search->kernel, search->query->symbol_text, KSYM_OR_CLONES, search_symbol,
		  &symbols);
	return search->symbol.reason == KSYM_NO_MEMORY ? ksym_fail_memory(err) : symbols.rc;
}

static int search_installed(struct ksym_type_search *search, struct ksym_error *err)
{
	KSYM_LOCK(ksym_kernel_store(search->kernel));
	struct ksym_finder *finder = ksym_kernel_finder(search->kernel);
	const char *name = search->query->symbol.name;
	KSYM_CLEANUP(ksym_names_release) struct ksym_names modules = { 0 };
	int rc = ksym_likely_modules(search->kernel, name, &modules) ? 0 : ksym_fail_memory(err);

	if (search->query->in_all_modules)
		ksym_finder_list(finder, &modules);
	ksym_each(module, &modules) {
		struct ksym_object *object =
			rc ? NULL : ksym_kernel_object(search->kernel, *module);

		if (object)
			rc = search_object(search, object, name, err);
	}
	return !rc && ksym_finder_lacked_memory(finder) ? ksym_fail_memory(err) : rc;
}

/* A module's BTF leaves the core kernel's types to the core. */
static int search_named_module(struct ksym_type_search *search, struct ksym_error *err)
{
	const struct ksym_query *symbol = &search->query->symbol;
	struct ksym_object *module;

	ksym_query_object(search->kernel, symbol, &module);

	const int rc = module ? search_object(search, module, symbol->name, err) : 0;

	if (rc || !module || has_definition(search) || !ksym_object_btf(module)->types)
		return rc;
	return search_object(search, ksym_kernel_core(search->kernel), symbol->name, err);
}

static int search_everywhere(struct ksym_type_search *search, struct ksym_error *err)
{
	struct ksym_object *object;
	int rc = 0;

	for (size_t i = 0; !rc && (object = ksym_object_at(search->kernel, i)); i++)
		rc = search_object(search, object, search->query->symbol.name, err);
	if (rc || (has_definition(search) && !search->query->in_all_modules &&
		   !ksym_kernel_store(search->kernel)->trees.count))
		return rc;
	return search_installed(search, err);
}

/*
 * DWARF has the functions that were inlined everywhere, the types that only they use, and
 * the declarations of what assembly or the linker defines.
 */
static int search_dwarf(struct ksym_type_search *search, struct ksym_error *err)
{
	struct ksym_object *first = search->symbol.symbol  ? search->symbol.object :
				    search->searched.count ? search->searched.items[0] :
							     NULL;

	return first ? search_set(search, first, ksym_object_dwarf_types(first),
				  search->query->symbol.name, err) :
		       0;
}

/* Drops what is only declared, if something defines it. */
static void drop_declarations(struct ksym_type_search *search)
{
	for (size_t i = search->matches.count; has_definition(search) && i--;) {
		struct ksym_type_match *match = &search->matches.items[i];

		if (is_defined(match->type))
			continue;
		release_match(match);
		memmove(match, match + 1, (--search->matches.count - i) * sizeof(*match));
		ksym_each(later, &search->matches)
			later->original -= later->original > i;
	}
}

/* A miss means little if the types that were to be searched first are unreadable. */
static int check_readable(const struct ksym_type_search *search, struct ksym_error *err)
{
	struct ksym_object *first = search->searched.count ? search->searched.items[0] : NULL;

	if (!first || ksym_object_types(first)->types)
		return 0;

	const struct ksym_attempt *failure = ksym_types_failure(first);

	return failure && failure->outcome == KSYM_BAD_FILE ?
		       ksym_fail(err, KSYM_EDAMAGED, "%s: %s", failure->path, failure->detail) :
		       0;
}

struct offset_check {
	const char *name;
	bool is_past;
};

static bool check_offset(void *context, const struct ksym_answer *answer)
{
	struct offset_check *check = context;

	check->is_past = answer->symbol ? !is_made_from(answer->symbol, check->name) :
					  answer->reason == KSYM_PAST_END;
	return check->is_past;
}

/* Whether an offset leads out of each function that was found. Only their symbols can tell. */
static bool is_past_functions(const struct ksym_type_search *search)
{
	const struct ksym_type_query *query = search->query;
	struct offset_check check = { query->symbol.name, .is_past = false };

	if (query->symbol.has_address || !query->symbol.offset || !search->matches.count ||
	    ksym_first(match, &search->matches, match->type.kind != KSYM_TYPE_FUNCTION))
		return false;
	ksym_find(search->kernel, query->symbol_text, 0, check_offset, &check);
	return check.is_past;
}

int ksym_type_search_run(struct ksym_type_search *search, struct ksym_error *err)
{
	const struct ksym_type_query *query = search->query;
	const bool is_frame = query->symbol.size && !query->kind;
	int rc = is_frame ? search_symbols(search, err) : 0;

	/* The frame is from another build, whose types may differ. */
	if (search->symbol.reason == KSYM_OTHER_SIZE)
		return rc;
	if (!rc && !search->matches.count && *query->symbol.name)
		rc = (*query->symbol.module ? search_named_module : search_everywhere)(search, err);
	if (!rc && is_past_functions(search)) {
		while (search->matches.count)
			release_match(&search->matches.items[--search->matches.count]);
		search->symbol = (struct ksym_answer){ .reason = KSYM_PAST_END };
		return 0;
	}
	if (!rc && !search->matches.count && !query->kind && !query->only_types && !is_frame)
		rc = search_symbols(search, err);
	if (!rc && !search->matches.count && !search->other_kind.kind && !query->only_types)
		rc = search_dwarf(search, err);
	if (!rc && ksym_kernel_boot(search->kernel)->out_of_memory)
		return ksym_fail_memory(err);
	drop_declarations(search);
	return rc || search->matches.count ? rc : check_readable(search, err);
}
