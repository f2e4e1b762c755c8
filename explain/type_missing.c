/* Why a search for a type found nothing. */
#include "explain/private.h"
#include "explain/types.h"

static void explain_no_types(struct explanation *why, struct ksym_object *object)
{
	const struct ksym_attempt *failure = ksym_types_failure(object);
	const char *subject = explain_object(why, object);

	if (!failure)
		explain_fault(why, "no-types", "Found no BTF or debug information for %s.",
			      subject);
	else
		explain_fault(
			why,
			failure->outcome == KSYM_STRIPPED ? "no-types" :
							    ksym_reason_code(failure->outcome),
			"Found no types for %s: %s %s.", subject, failure->path, failure->detail);
	if (ksym_object_is_out_of_tree(object))
		explain_fix(
			why,
			"build it with -g, and name the folder of that build with --modules DIR");
	else if (failure && failure->outcome == KSYM_MISMATCH &&
		 !ksym_object_info(object)->is_loaded)
		explain_fix(
			why,
			"name the kernel that it was built for with --release, --root or --vmlinux");
	else if (failure)
		explain_install(why, KSYM_PACKAGE_DEBUG, "for its types");
	else
		explain_install(why, KSYM_PACKAGE_IMAGE, "for its BTF");
}

static void explain_undescribed(struct explanation *why, const struct ksym_answer *symbol)
{
	const bool is_function = ksym_answer_is_function(symbol);
	const char *opening = explain_phrase(why, "%s is a %s in %s", symbol->symbol,
					     is_function ? "function" : "variable",
					     explain_object(why, symbol->object));

	if (ksym_object_is_generated(symbol->object) ||
	    ksym_object_dwarf_types(symbol->object)->types) {
		explain_fault(
			why, "undescribed",
			"%s, but no debug information describes it: it is not written in C, or the compiler made or renamed it.",
			opening);
	} else if (ksym_object_btf(symbol->object)->types) {
		explain_fault(
			why, "not-in-btf", "%s, but BTF %s.", opening,
			is_function ?
				"leaves out functions in assembly, and many that the compiler changed or that share a name" :
				"has only the variables that are per-cpu");
		explain_install(why, KSYM_PACKAGE_DEBUG, "for its type");
	} else {
		explain_no_types(why, symbol->object);
	}
}

static void explain_absent_type(struct explanation *why, const struct ksym_type_search *search)
{
	const struct ksym_type_query *query = search->query;
	struct ksym_guess guess = { .typed = query->symbol.name };
	struct ksym_object *without = NULL;
	const bool has_dwarf = ksym_object_dwarf_types(search->searched.items[0])->types;
	size_t modules = 0;

	ksym_each(object, &search->searched) {
		struct ksym_types *types = ksym_object_types(*object)->types;

		if (types)
			ksym_types_guess(types, &guess);
		modules += types && *object != why->core;
		without = without ?: types ? NULL : *object;
	}
	explain_fault(
		why, guess.best ? "misspelled" : "no-such-name",
		"Found no type, function or variable %s in %s%s. %s be a macro, %sor unused in this configuration.",
		guess.typed, explain_object(why, search->searched.items[0]),
		modules && !*query->symbol.module ?
			explain_phrase(why, " or in %zu module%s", modules, plural(modules)) :
			"",
		guess.best ? explain_phrase(why, "Did you mean %s? It may also", guess.best) :
			     "It may",
		has_dwarf ? "" : "a variable or an inlined function that BTF lacks, ");
	if (guess.best)
		return;
	if (!has_dwarf && !query->kind)
		explain_install(why, KSYM_PACKAGE_DEBUG, "for what BTF lacks");
	if (without)
		explain_fix(why, "some modules have no types here: to learn why, ask about %s:%s",
			    ksym_object_name(without), guess.typed);
	if (!*query->symbol.module && !query->in_all_modules)
		explain_fix(why,
			    "for a module that is not loaded, ask about MODULE:%s, or add --all",
			    guess.typed);
}

struct ksym_explanation *ksym_explain_no_type(const struct ksym_type_search *search)
{
	KSYM_LOCK(ksym_kernel_store(search->kernel));
	const struct ksym_type_query *query = search->query;
	struct explanation *why = explain_start(search->kernel, query->text);
	const char *name = query->symbol.name;

	if (!why)
		return NULL;
	why->result.kind = "type";
	if (search->other_kind.kind)
		explain_fault(why, "other-kind", "There is no %s %s, but there is %s%s.",
			      ksym_type_kind_name(query->kind), name,
			      strcmp(search->other_kind.name, name) != 0 ? "such a constant in " :
									   "",
			      explain_type(why, search->other_kind));
	else if (search->symbol.symbol)
		explain_undescribed(why, &search->symbol);
	else if (!*name || search->symbol.reason == KSYM_PAST_END ||
		 search->symbol.reason == KSYM_OTHER_SIZE)
		explain_fault(why, ksym_reason_code(search->symbol.reason), "Nothing is at %s: %s.",
			      query->symbol_text, ksym_reason_text(search->symbol.reason));
	else if (!search->searched.count)
		explain_no_module(why, query->symbol.module);
	else if (!ksym_object_types(search->searched.items[0])->types)
		explain_no_types(why, search->searched.items[0]);
	else
		explain_absent_type(why, search);
	return explain_finish(why, NULL, 0);
}
