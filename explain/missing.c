/* What became of a name that no symbol has. */
#include "base/demangle.h"
#include "explain/private.h"
#include "files/definitions.h"
#include "modules/installed.h"

/* Two edits turn a shorter name into an unrelated one, such as kmalloc into mm_alloc. */
#define LONG_NAME 12

struct search {
	struct explanation *why;
	struct ksym_object *only; /* the one that the query names, if any */

	struct ksym_object *object; /* being searched, or the first module that has the name */
	size_t count; /* of what has been found; the first step that finds anything is the last */
	const char *first; /* the name of the first of those */
	struct ksym_answer clone; /* the one to advise, if those are renamed copies */
	const char *last_path; /* of an installed module that has the name */
	const char *nearest;
	unsigned int distance; /* that a nearer name must be below */
	size_t files; /* of installed modules that have been searched */
	bool saw_dwarf;
};

void explain_symbol(struct explanation *why, enum ksym_grade grade, const char *topic,
		    const struct ksym_answer *answer)
{
	explain_fact(why, grade, topic, "%s in %s", explain_demangled(why, answer->symbol),
		     explain_object(why, answer->object));
	if (!(answer->flags & (KSYM_NO_ADDRESS | KSYM_LINK_TIME))) {
		fact_append(why, ", at " HEX, answer->address);
		fact_hex(why, "address", answer->address);
	}
	if (answer->section)
		fact_append(why, ", in %s", answer->section);
	fact_string(why, "symbol", answer->symbol);
	fact_string(why, "module", answer->module);
}

bool explain_clone(struct explanation *why, const struct ksym_answer *answer)
{
	static const char *const suffixes[][2] = {
		{ ".cold", "its unlikely paths, moved out of the way" },
		{ ".part", "the part that is left after its start was inlined" },
		{ ".constprop", "a copy for constant arguments" },
		{ ".isra", "a copy with other parameters" },
		{ ".llvm", "made unique by link-time optimisation" },
		{ ".", "numbered by the compiler" },
		{ "", "under its plain name in this build" },
	};
	size_t i = 0;

	if (!is_clone(why->name, answer->symbol))
		return false;
	while (!strstr(answer->symbol, suffixes[i][0]))
		i++;
	explain_symbol(why, KSYM_NOTE, "renamed", answer);
	fact_append(why, ": %s", suffixes[i][1]);
	return true;
}

void explain_unloaded(struct explanation *why, const char *name, const struct ksym_object *module)
{
	const char *state =
		ksym_kernel_is_recorded(why->kernel)   ? "which the recording does not list" :
		ksym_kernel_lists_modules(why->kernel) ? "which is not loaded" :
							 "and exists only while that is loaded";

	explain_fault(why, "not-loaded", "%s is in the module %s, %s.", name,
		      ksym_object_name(module), state);
	explain_modprobe(why, ksym_object_name(module), "");
}

/* False if `name` is not one of the modules whose files are absent. */
static bool explain_absent(struct explanation *why, const struct ksym_names *absent,
			   const char *name)
{
	if (!ksym_names_have(absent, name))
		return false;
	explain_fault(why, "no-such-module",
		      "modules.dep lists the module %s, but its file is not here.", name);
	explain_install(why, KSYM_PACKAGE_IMAGE, "to get it");
	return true;
}

void explain_no_module(struct explanation *why, const char *name)
{
	struct ksym_guess guess = { .typed = name };
	KSYM_CLEANUP(ksym_names_release) struct ksym_names installed = { 0 }, absent = { 0 };

	if (ksym_kernel_is_builtin(why->kernel, name)) {
		explain_verdict(
			why, strcmp(why->result.kind, "module") == 0 ? KSYM_GOOD : KSYM_FAULT,
			"built-in",
			"%s is built into the core kernel: there is nothing to load, and its symbols have no module.",
			name);
		return;
	}
	ksym_absent_modules(ksym_kernel_finder(why->kernel), &absent);
	if (explain_absent(why, &absent, name))
		return;
	ksym_finder_list(ksym_kernel_finder(why->kernel), &installed);
	ksym_each(module, &installed)
		ksym_guess_offer(&guess, *module);
	explain_note(why, "searched", "%zu installed module%s", installed.count,
		     plural(installed.count));
	explain_fault(why, "no-such-module", "No module named %s is loaded or installed.%s", name,
		      guess.best ? explain_phrase(why, " Did you mean %s?", guess.best) : "");
	explain_fix(why, "%sname its folder with --modules DIR",
		    strcmp(why->result.kind, "type") == 0 ? "" : "give the path of its file, or ");
}

static void count_found(struct search *search, const char *name)
{
	if (!search->count++)
		search->first = explain_phrase(search->why, "%s", name);
}

/* The core and the loaded modules in turn, or only the one that the query names. */
static struct ksym_object *object_at(const struct search *search, size_t index)
{
	if (!search->only)
		return ksym_object_at(search->why->kernel, index);
	return index ? NULL : search->only;
}

/* What macros make of a name in the source, and of a system call; or its whole Rust path. */
static bool is_decorated(const char *name, const char *symbol)
{
	static const char *const prefixes[] = { "__x64_", "__arm64_", "__s390x_", "__riscv_" };

	for (size_t i = 0; *symbol == '_' && i < KSYM_COUNT(prefixes); i++)
		if (ksym_starts_with(symbol, prefixes[i]) &&
		    strcmp(symbol + strlen(prefixes[i]), name) == 0)
			return true;
	return ksym_rust_is_named(symbol, name) ||
	       (ksym_starts_with(symbol, name) && strcmp(symbol + strlen(name), "_noprof") == 0);
}

static void offer_spelling(struct search *search, const char *symbol)
{
	const char *name = search->why->name;

	if (!search->distance)
		return;

	const unsigned int distance =
		is_decorated(name, symbol) ? 0 : ksym_text_distance(name, symbol, search->distance);

	if (distance < search->distance) {
		search->nearest =
			explain_phrase(search->why, "%s", explain_demangled(search->why, symbol));
		search->distance = distance;
	}
}

static bool consider_symbol(void *context, const struct ksym_answer *answer)
{
	struct search *search = context;

	if (!explain_clone(search->why, answer)) {
		if (!search->count)
			offer_spelling(search, answer->symbol);
	} else if (!search->count++ || (ksym_is_cold_part(search->clone.symbol) &&
					!ksym_is_cold_part(answer->symbol))) {
		search->clone = *answer;
	}
	return true;
}

/* Names alone cost far less than answers, which only a renamed copy needs. */
static void search_names(struct search *search, struct ksym_object *object)
{
	const struct ksym_table *table = ksym_object_symbols(object)->table;
	bool needs_answers = !table;

	for (uint32_t i = 0; !needs_answers && i < table->symbol_count; i++) {
		const char *symbol = ksym_table_string(table, table->symbols[i].name);

		needs_answers = is_clone(search->why->name, symbol);
		if (!needs_answers && !search->count)
			offer_spelling(search, symbol);
	}
	if (needs_answers)
		ksym_symbols(search->why->kernel, object, consider_symbol, search);
}

static bool was_renamed(struct search *search)
{
	struct ksym_object *object;

	for (size_t i = 0; (object = object_at(search, i)); i++)
		search_names(search, object);
	if (!search->count)
		return false;

	const char *copies = explain_other_copies(search->why, &search->clone);

	explain_fault(search->why, "renamed", "%s was renamed by the compiler to %s%s.%s",
		      search->why->name, search->clone.symbol,
		      search->count > 1 ? ", among others" : "", copies);
	explain_suggest(search->why, "lookup", search->clone.symbol,
			"use that name, in probes and filters too");
	return true;
}

static bool add_inlined(void *context, const struct ksym_inlined_call *call)
{
	struct search *search = context;
	const char *holder = explain_inlined_call(search->why, search->object, call);

	/* A Rust name that ends the path of some symbol was not inlined everywhere. */
	if (!call->is_rust || search->distance)
		count_found(search, holder);
	return true;
}

/* Searches the objects from `first` up to `end`. */
static bool was_inlined(struct search *search, size_t first, size_t end)
{
	struct explanation *why = search->why;

	for (size_t i = first; i < end && (search->object = object_at(search, i)); i++) {
		/* The kernel's own modules have debug information only if the core has. */
		if (i && !search->saw_dwarf && !ksym_object_is_out_of_tree(search->object) &&
		    !ksym_kernel_store(why->kernel)->trees.count)
			continue;
		if (!ksym_inlined_calls(why->kernel, search->object, why->name, add_inlined,
					search) &&
		    !i)
			search->saw_dwarf = true;
	}
	if (!search->count)
		return false;

	const size_t others = search->count - 1;

	explain_fault(
		why, "inlined", "%s has no symbol, because it was inlined everywhere: into %s%s.",
		why->name, search->first,
		others ? explain_phrase(why, " and %zu other place%s", others, plural(others)) :
			 "");
	explain_suggest(why, "lookup", search->first,
			"use a function that holds it, or mark it noinline and rebuild");
	return true;
}

static void consider_definition(void *context, const char *name, const char *path)
{
	struct search *search = context;
	struct explanation *why = search->why;

	if (strcmp(name, why->name) != 0 && !is_clone(why->name, name)) {
		offer_spelling(search, name);
		return;
	}

	struct ksym_object *module = ksym_kernel_module(why->kernel, path, NULL);

	if (!explain_allocated(why, module) || (search->only && module != search->only) ||
	    path == search->last_path)
		return;
	search->last_path = path;
	if (!search->count)
		search->object = module;
	count_found(search, name);
	explain_note(why, "defined", "by %s (%s): %s", ksym_object_name(module),
		     ksym_object_info(module)->is_loaded ? "loaded" : "not loaded", path);
	fact_string(why, "module", ksym_object_name(module));
	fact_string(why, "path", path);
}

static bool is_in_installed_module(struct search *search)
{
	struct explanation *why = search->why;
	const ssize_t searched = ksym_visit_definitions(ksym_kernel_finder(why->kernel),
							ksym_kernel_store(why->kernel)->cache,
							consider_definition, search);
	struct ksym_object *module = search->count ? search->object : NULL;

	if (module && ksym_object_info(module)->is_loaded) {
		/* The loaded module lacks the name, so this file is of another build. */
		explain_blame(why, KSYM_FAULT, module,
			      explain_file_search(module)->outcome ?: KSYM_MISMATCH,
			      "%s is in the file of the module %s, but not in memory:", why->name,
			      ksym_object_name(module));
		explain_attempts(why, module, KSYM_FAULT);
	} else if (module) {
		explain_unloaded(why, search->first, module);
	} else if (explain_allocated(why, searched >= 0) && searched) {
		search->files = (size_t)searched;
		explain_note(why, "searched", "the files of %zu installed module%s", search->files,
			     plural(search->files));
	}
	return module;
}

static void explain_absence(struct search *search)
{
	struct explanation *why = search->why;
	const char *sought = search->only ? explain_phrase(why, "%s in %s", why->name,
							   explain_object(why, search->only)) :
					    why->name;
	const bool lacks_data = ksym_lists_only_functions(why->kernel);
	KSYM_CLEANUP(ksym_names_release) struct ksym_names absent = { 0 };
	const bool is_listed =
		search->only || ksym_absent_modules(ksym_kernel_finder(why->kernel), &absent);

	/* Without a list, the tree is taken to be there if it has more modules than are loaded. */
	const bool lacks_modules =
		is_listed ? absent.count : object_at(search, search->files ?: 1) != NULL;

	/* A module outranks a struct of the same name, such as nft_ct. */
	if (explain_absent(why, &absent, why->name) || explain_as_type(why, search->only))
		return;
	explain_doubt(why, ksym_object_symbols(object_at(search, 0))->doubt);
	if (lacks_data)
		explain_fact(why, KSYM_WARNING, "unchecked",
			     "variables: the kernel was built without CONFIG_KALLSYMS_ALL");
	if (absent.count)
		explain_fact(why, KSYM_WARNING, "unchecked",
			     "%zu module%s in modules.dep, such as %s, whose files are not here",
			     absent.count, plural(absent.count), absent.items[0]);
	else if (lacks_modules)
		explain_fact(
			why, KSYM_WARNING, "unchecked",
			"modules that are not loaded, and modules' freed init code: their files are not installed");
	if (!search->saw_dwarf)
		explain_fact(why, KSYM_WARNING, "unchecked",
			     "inlined functions: there is no debug information");
	if (!search->only && ksym_kernel_lost_modules(why->kernel)) {
		explain_fault(
			why, "no-such-name",
			"Found no symbol %s. It may be in a module that the dump does not give.",
			sought);
		explain_fact(why, KSYM_WARNING, "unchecked", "%s",
			     ksym_kernel_lost_modules(why->kernel));
	} else if (search->nearest) {
		explain_fault(why, "misspelled", "Found no symbol %s. Did you mean %s?", sought,
			      search->nearest);
		explain_note(why, "nearest", "%s", search->nearest);
		fact_string(why, "symbol", search->nearest);
		explain_suggest(why, "lookup", search->nearest, "try that name");
	} else if (lacks_data) {
		explain_fault(
			why, "no-data-symbols",
			"No function is named %s, and this kernel does not list its variables.",
			why->name);
	} else {
		explain_fault(
			why, "no-such-name",
			"Found no symbol %s. It may be %sa macro, a type, or left out of this configuration.",
			sought,
			!search->saw_dwarf ? "inlined, " :
			search->only	   ? "" :
					     "a module's inlined function, ");
	}
	if (lacks_modules && !search->nearest)
		explain_install(why, KSYM_PACKAGE_IMAGE, "to search them");
	if (lacks_data || !search->saw_dwarf)
		explain_install(why, KSYM_PACKAGE_DEBUG, "to check the rest");
}

void explain_missing(struct explanation *why, struct ksym_object *only)
{
	struct search search = { why, only, .distance = strlen(why->name) < LONG_NAME ? 2 : 3 };

	/* The debug information of modules takes long to search, so it comes last. */
	if (!was_renamed(&search) && !was_inlined(&search, 0, 1) &&
	    !is_in_installed_module(&search) && !was_inlined(&search, 1, SIZE_MAX))
		explain_absence(&search);
}
