/* What became of a name. */
#include <inttypes.h>

#include "base/text.h"
#include "cli/why.h"
#include "lib/directory.h"
#include "lib/lines.h"

struct search {
	struct explanation *why;
	struct inquiry *inquiry;
	struct ksym_kernel *kernel;
	const char *name;
	struct ksym_object *only; /* the one that the query names, if any */
	size_t stem_length; /* up to the suffix that a compiler adds */

	struct ksym_object *object; /* the one being searched */
	size_t count; /* of what the present step has found */
	char *first; /* the name of the first of those */
	struct ksym_names files; /* installed modules that have the name */
	struct cli_guess guess;
	char *guess_text;
	bool saw_dwarf;
};

static void start_step(struct search *search)
{
	free(search->first);
	search->first = NULL;
	search->count = 0;
}

static void count_found(struct search *search, const char *name)
{
	if (!search->count++)
		search->first = phrase("%s", name);
}

/* The core and the loaded modules in turn, or only the one that the query names. */
static bool next_object(struct search *search, size_t *index)
{
	if (!search->only)
		search->object = ksym_object_at(search->kernel, *index);
	else
		search->object = *index ? NULL : search->only;
	++*index;
	return search->object;
}

static bool shares_stem(const struct search *search, const char *name)
{
	return strncmp(name, search->name, search->stem_length) == 0 &&
	       (!name[search->stem_length] || name[search->stem_length] == '.');
}

static bool is_clone(const struct search *search, const char *name)
{
	return shares_stem(search, name) && strcmp(name, search->name) != 0;
}

static void offer_spelling(struct search *search, const char *name)
{
	cli_guess_offer(&search->guess, name);
	if (search->guess.best != name)
		return;
	free(search->guess_text);
	search->guess.best = search->guess_text = phrase("%s", name);
}

static const char *suffix_meaning(const char *name)
{
	static const char *const meanings[][2] = {
		{ ".cold", "its unlikely paths, moved out of the way" },
		{ ".part", "the part that is left after its start was inlined" },
		{ ".constprop", "a copy for constant arguments" },
		{ ".isra", "a copy with other parameters" },
		{ ".llvm", "made unique by link-time optimisation" },
		{ ".", "numbered by the compiler" },
	};

	for (size_t i = 0; i < KSYM_COUNT(meanings); i++)
		if (strstr(name, meanings[i][0]))
			return meanings[i][1];
	return "under its plain name in this build";
}

static struct fact *add_symbol(struct search *search, enum grade grade, const char *topic,
			       const struct ksym_answer *answer)
{
	KSYM_FREED char *home = object_phrase(answer->object);
	struct fact *fact =
		explain_fact(search->why, grade, topic, "%s in %s", answer->symbol, home);
	const bool has_address = !(answer->flags & (KSYM_NO_ADDRESS | KSYM_LINK_TIME));

	if (has_address) {
		fact_append(fact, ", at 0x%" PRIx64, answer->address);
		fact_hex(fact, "address", answer->address);
	}
	if (answer->section)
		fact_append(fact, ", in %s", answer->section);
	fact_string(fact, "symbol", answer->symbol);
	fact_string(fact, "module", answer->module);
	count_found(search, answer->symbol);
	return fact;
}

static bool add_clone(void *context, const struct ksym_answer *answer)
{
	if (is_clone(context, answer->symbol))
		fact_append(add_symbol(context, GRADE_NOTE, "renamed", answer), ": %s",
			    suffix_meaning(answer->symbol));
	return true;
}

static void find_clones(struct search *search)
{
	start_step(search);
	for (size_t index = 0; next_object(search, &index);) {
		KSYM_NAMES clones = { 0 };

		ksym_object_load(search->kernel, search->object);

		const struct ksym_table *table = search->object->table;

		for (uint32_t i = 0; table && i < table->symbol_count; i++) {
			const char *name = ksym_table_string(table, table->symbols[i].name);

			if (is_clone(search, name))
				ksym_names_add(&clones, phrase("%s", name));
		}
		ksym_names_sort(&clones);
		ksym_each(clone, &clones)
			ksym_object_find(search->kernel, search->object, *clone, 0, add_clone,
					 search);
	}
}

static void suggest_lookup(const struct search *search, const char *name, const char *text)
{
	KSYM_FREED char *word = shell_word(name);
	KSYM_FREED char *command = phrase("ksym lookup %s", word);

	explain_fix(search->why, command, "%s", text);
}

static bool was_renamed(struct search *search)
{
	find_clones(search);
	if (!search->count)
		return false;
	explain_verdict(search->why, GRADE_FAULT, "renamed",
			"%s was renamed by the compiler to %s%s.", search->name, search->first,
			search->count > 1 ? ", among others" : "");
	suggest_lookup(search, search->first, "Use that name, in probes and filters too:");
	return true;
}

static bool add_inlined(void *context, const struct ksym_inlined_call *call)
{
	struct search *search = context;
	const char *holder = call->holder ?: "an unnamed function";
	const char *module = search->object->kind == KSYM_CORE ? NULL : search->object->name;
	struct fact *fact = explain_fact(search->why, GRADE_NOTE, "inlined", "into %s", holder);

	if (module)
		fact_append(fact, " [%s]", module);
	if (call->file)
		fact_append(fact, ", at %s:%" PRIu32, call->file, call->line);
	fact_string(fact, "symbol", call->holder);
	fact_string(fact, "module", module);
	fact_string(fact, "file", call->file);
	fact_number(fact, "line", call->line);
	count_found(search, holder);
	return true;
}

static bool find_inlined(struct search *search)
{
	return ksym_inlined_calls(search->kernel, search->object, search->name, add_inlined,
				  search) == KSYM_RESOLVED;
}

/* The kernel's own modules have debug information only if the core has. */
static bool may_have_dwarf(const struct search *search)
{
	return search->saw_dwarf || strchr(search->object->entry.taints, 'O') ||
	       ksym_finder_has_in_trees(search->kernel->finder, search->object->name);
}

/* Modules take long to search, so they come later than the core. */
static bool was_inlined(struct search *search, bool in_modules)
{
	size_t index = 0;

	start_step(search);
	if (next_object(search, &index) && !in_modules)
		search->saw_dwarf = find_inlined(search);
	while (in_modules && next_object(search, &index))
		if (may_have_dwarf(search))
			find_inlined(search);
	if (!search->count)
		return false;

	KSYM_FREED char *others =
		phrase(" and %zu other place%s", search->count - 1, plural(search->count - 1));

	explain_verdict(search->why, GRADE_FAULT, "inlined",
			"%s has no symbol, because it was inlined everywhere: into %s%s.",
			search->name, search->first, search->count > 1 ? others : "");
	suggest_lookup(search, search->first,
		       "Use a function that holds it, or mark it noinline and rebuild:");
	return true;
}

static void note_definition(void *context, const char *name, const char *path)
{
	struct search *search = context;
	const struct ksym_names *files = &search->files;
	char module[KSYM_MODULE_NAME_SIZE];

	if (!shares_stem(search, name)) {
		offer_spelling(search, name);
		return;
	}
	ksym_module_name(ksym_bytes_of(path), module);
	if ((search->only && strcmp(module, search->only->name) != 0) ||
	    (files->count && strcmp(files->items[files->count - 1], path) == 0))
		return;
	ksym_names_add(&search->files, phrase("%s", path));
	count_found(search, name);
}

static void explain_freed_name(struct explanation *why, const char *name,
			       const struct ksym_object *object)
{
	KSYM_FREED char *home = object_phrase(object);

	explain_verdict(
		why, GRADE_FAULT, "freed-init",
		"%s belongs to the init sections of %s, which are freed once they have run.", name,
		home);
	explain_fix(
		why, NULL,
		object->kind == KSYM_CORE ?
			"To see it run, boot with initcall_debug or a kprobe_event= parameter." :
			"To see it run, set the probe or start the recording before the module loads.");
}

static void explain_unloaded_name(struct explanation *why, const char *name,
				  const struct ksym_object *module)
{
	explain_verdict(why, GRADE_FAULT, "not-loaded",
			"%s is in the module %s, which is not loaded.", name, module->name);
	explain_modprobe(why, module->name, "");
}

/* A loaded module whose file has a name that the kernel does not list. */
static void explain_unlisted(struct search *search, struct ksym_object *loaded, const char *path)
{
	struct ksym_answer answer = { 0 };
	struct ksym_object *file;
	struct ksym_error ignored;

	if (!ksym_kernel_module_file(search->kernel, path, &file, &ignored))
		ksym_object_find(search->kernel, file, search->first, 0, keep_first, &answer);
	if (file_outcome(search->kernel, loaded) == KSYM_MISMATCH) {
		struct trouble trouble =
			explain_file_trouble(search->why, search->kernel, loaded, KSYM_MISMATCH);

		explain_attempts(search->why, search->kernel, loaded, GRADE_FAULT);
		explain_verdict(search->why, GRADE_FAULT, trouble.cause,
				"%s is in the file of the module %s, but not in memory: %s.",
				search->name, loaded->name, trouble.text);
	} else if (answer.flags & KSYM_IS_INIT) {
		explain_freed_name(search->why, search->name, loaded);
	} else {
		explain_verdict(
			search->why, GRADE_FAULT, "no-data-symbols",
			"%s is a variable of the module %s, which kallsyms does not list without CONFIG_KALLSYMS_ALL.",
			search->name, loaded->name);
	}
}

static bool is_in_installed_module(struct search *search)
{
	char name[KSYM_MODULE_NAME_SIZE];
	struct ksym_object *first = NULL;

	start_step(search);

	const size_t searched = ksym_directory_visit(search->kernel, note_definition, search);

	ksym_each(path, &search->files) {
		ksym_module_name(ksym_bytes_of(*path), name);

		struct ksym_object *module =
			or_exit(ksym_kernel_module(search->kernel, name, NULL));
		struct fact *fact = explain_fact(
			search->why, GRADE_NOTE, "defined", "by %s (%s): %s", name,
			module->is_loaded ? "loaded" : "not loaded", ksym_shown_path(*path));

		fact_string(fact, "module", name);
		fact_path(fact, *path);
		first = first ?: module;
	}
	if (!first && searched)
		explain_fact(search->why, GRADE_NOTE, "searched",
			     "the files of %zu installed module%s", searched, plural(searched));
	else if (first && first->is_loaded)
		explain_unlisted(search, first, search->files.items[0]);
	else if (first)
		explain_unloaded_name(search->why, search->first, first);
	return first;
}

static void explain_absence(struct search *search)
{
	struct explanation *why = search->why;
	const bool lacks_data = ksym_lists_only_functions(search->kernel);
	const bool lacks_modules =
		ksym_object_at(search->kernel, 1) &&
		!ksym_modules_installed(search->kernel, search->kernel->identity.release);

	for (size_t index = 0; next_object(search, &index);) {
		const struct ksym_table *table = search->object->table;

		for (uint32_t i = 0; table && i < table->symbol_count; i++)
			offer_spelling(search, ksym_table_string(table, table->symbols[i].name));
	}
	if (lacks_data)
		explain_fact(why, GRADE_WARNING, "unchecked",
			     "variables: the kernel was built without CONFIG_KALLSYMS_ALL");
	if (lacks_modules)
		explain_fact(
			why, GRADE_WARNING, "unchecked",
			"modules that are not loaded, and modules' freed init code: their files are not installed");
	if (!search->saw_dwarf)
		explain_fact(why, GRADE_WARNING, "unchecked",
			     "inlined functions: there is no debug information");
	if (search->guess.best) {
		explain_verdict(why, GRADE_FAULT, "misspelled",
				"Found no symbol %s. Did you mean %s?", search->name,
				search->guess.best);
		fact_string(explain_fact(why, GRADE_NOTE, "nearest", "%s", search->guess.best),
			    "symbol", search->guess.best);
	} else if (lacks_data) {
		explain_verdict(
			why, GRADE_FAULT, "no-data-symbols",
			"No function is named %s, and this kernel does not list its variables.",
			search->name);
	} else {
		explain_verdict(
			why, GRADE_FAULT, "no-such-name",
			"Found no symbol %s. It may be %sa macro, or left out of this configuration.",
			search->name, search->saw_dwarf ? "" : "inlined, ");
	}
	if (lacks_modules)
		explain_install(why, search->kernel, KSYM_PACKAGE_IMAGE, "to search them");
	if (lacks_data || !search->saw_dwarf)
		explain_install(why, search->kernel, KSYM_PACKAGE_DEBUG, "to check the rest");
}

static void explain_missing(struct search *search)
{
	if (!was_renamed(search) && !was_inlined(search, false) &&
	    !is_in_installed_module(search) && !was_inlined(search, true))
		explain_absence(search);
}

/* A phrase for the verdict. */
static const char *explain_export(struct search *search, const struct ksym_answer *answer)
{
	struct ksym_exporters *exporters = inquiry_exporters(search->inquiry);
	struct ksym_provision provision;
	bool known;
	const bool found = ksym_exporters_find_in(exporters, answer->object, answer->symbol,
						  &provision, &known);

	if (!found && !known) {
		explain_fact(search->why, GRADE_NOTE, "unchecked",
			     "whether it is exported: no table of exports was found");
		return "";
	}

	const struct ksym_export *export = &provision.export;
	const char *how = !found	   ? "not exported" :
			  export->gpl_only ? "exported to GPL modules" :
					     "exported";
	struct fact *fact = explain_fact(search->why, GRADE_NOTE, "export", "%s", how);

	fact_string(fact, "export", !found ? "none" : export->gpl_only ? "gpl" : "any");
	if (found && export->namespace.size) {
		KSYM_FREED char *namespace = or_exit(ksym_text_copy(export->namespace));

		fact_append(fact, ", in the namespace %s", namespace);
		fact_string(fact, "namespace", namespace);
	}
	if (found && export->has_crc) {
		fact_append(fact, ", with CRC %08" PRIx32, export->crc);
		fact_hex(fact, "crc", export->crc);
	}
	return how;
}

static void explain_hidden_name(struct search *search, const struct ksym_object *object)
{
	KSYM_FREED char *home = object_phrase(object);
	const struct trouble trouble = explain_hiding(search->why, search->kernel);

	explain_verdict(search->why, GRADE_FAULT, trouble.cause,
			"%s is in %s, but its address is hidden: %s.", search->name, home,
			trouble.text);
}

static void explain_present(struct search *search, const struct answers *answers)
{
	const struct ksym_answer *best = answers->items;
	struct explanation *why = search->why;

	ksym_each(answer, answers) {
		add_symbol(search, GRADE_OK, "symbol", answer);
		if (best->flags & KSYM_IS_INIT && !(answer->flags & KSYM_IS_INIT))
			best = answer;
	}
	find_clones(search);

	KSYM_FREED char *home = object_phrase(best->object);
	const char *export = explain_export(search, best);

	if (best->object->kind == KSYM_MODULE && !best->object->is_loaded)
		explain_unloaded_name(why, search->name, best->object);
	else if (best->flags & KSYM_IS_INIT)
		explain_freed_name(why, search->name, best->object);
	else if (best->flags & KSYM_LINK_TIME && ksym_kernel_hides_addresses(search->kernel))
		explain_hidden_name(search, best->object);
	else
		explain_verdict(why, GRADE_OK, "present", "%s is in %s%s%s.", search->name, home,
				*export ? ", and is " : "", export);
}

static bool add_size(void *context, const struct ksym_answer *answer)
{
	struct fact *fact = add_symbol(context, GRADE_NOTE, "symbol", answer);

	fact_append(fact, ", 0x%" PRIx64 " bytes long", answer->size);
	fact_number(fact, "size", answer->size);
	return true;
}

static void explain_other_size(struct search *search, const struct ksym_answer *miss)
{
	ksym_object_find(search->kernel, miss->object, search->name, 0, add_size, search);
	explain_verdict(search->why, GRADE_FAULT, ksym_reason_code(miss->reason),
			"%s exists, but %s.", search->name, ksym_reason_text(miss->reason));
	explain_fix(
		search->why, NULL,
		"The trace is likely from another build: name that one with --release, --root or --vmlinux.");
}

void why_name(struct explanation *why, struct inquiry *inquiry, const char *name,
	      const char *module, const struct answers *answers)
{
	struct search search = { why,
				 inquiry,
				 inquiry->kernel,
				 name,
				 *module ? answers->items->object : NULL,
				 .stem_length = *name ? 1 + strcspn(name + 1, ".") : 0,
				 .guess.typed = name };
	const struct ksym_answer *first = answers->items;
	struct ksym_object *object = first->object ?: ksym_kernel_core(search.kernel);

	why->kind = "name";
	explain_kernel(why, search.kernel);
	ksym_object_load(search.kernel, object);
	explain_attempts(why, search.kernel, object, object->table ? GRADE_NOTE : GRADE_FAULT);
	if (first->symbol && !is_clone(&search, first->symbol)) {
		explain_present(&search, answers);
	} else if (first->reason == KSYM_HIDDEN) {
		explain_hidden_name(&search, object);
	} else if (first->reason == KSYM_OTHER_SIZE || first->reason == KSYM_PAST_END) {
		explain_other_size(&search, first);
	} else if (first->reason == KSYM_NO_SUCH_MODULE) {
		explain_no_module(why, search.kernel, module);
	} else if (object->table || object->failure == KSYM_HIDDEN) {
		explain_missing(&search);
	} else {
		KSYM_FREED char *home = object_phrase(object);
		struct trouble trouble =
			explain_file_trouble(why, search.kernel, object, object->failure);

		explain_verdict(why, GRADE_FAULT, trouble.cause,
				"%s cannot be looked up in %s: %s.", name, home, trouble.text);
	}
	free(search.first);
	free(search.guess_text);
	ksym_names_release(&search.files);
}
