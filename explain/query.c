/* Deciding whether a query is an address, a name, a module or a line of a log. */
#include "kernel/query.h"
#include "explain/loader/loader.h"
#include "explain/private.h"
#include "modules/installed.h"

static bool keep_all(void *context, const struct ksym_answer *answer)
{
	struct explanation *why = context;

	return explain_allocated(why, ksym_push(&why->answers, *answer));
}

static bool explain_stuck(struct explanation *why, const char *name)
{
	const struct ksym_object *module = ksym_kernel_object(why->kernel, name);
	struct cause cause;
	const enum ksym_grade grade = module ? explain_unsettled(why, module, &cause) : KSYM_GOOD;

	if (grade == KSYM_GOOD)
		return false;
	explain_kernel(why);
	explain_verdict(why, grade, cause.name, "The module %s is in memory, but %s.", name,
			cause.clause);
	return true;
}

static void explain_named_module(struct explanation *why, const char *name)
{
	if (explain_stuck(why, name))
		return;

	const bool loaded = ksym_boot_module(ksym_kernel_boot(why->kernel), name);
	struct ksym_object *module = ksym_kernel_object(why->kernel, name);
	const enum ksym_reason outcome =
		module ? explain_file_search(module)->outcome : KSYM_RESOLVED;
	KSYM_FREED struct ksym_path *path =
		ksym_installed_file(ksym_kernel_finder(why->kernel), name);

	/* The file of a module that is not loaded is judged whatever build it is of. */
	if (path && (loaded ? !outcome : outcome != KSYM_AMBIGUOUS)) {
		why->is_about_installed = true;
		explain_module_file(why, path);
		return;
	}
	explain_kernel(why);
	if (!loaded && !path) {
		explain_no_module(why, name);
		return;
	}
	explain_blame(why, KSYM_FAULT, module, outcome ?: KSYM_NO_FILE, "The module %s %s, but",
		      name, loaded ? "is loaded" : "was found");
	explain_attempts(why, module, KSYM_FAULT);
}

/* "name+0x1c/0x90" has a slash too, and "xfs.ko" stands for the module if there is no such file. */
static bool is_path(const char *text)
{
	if (ksym_is_module_file(text))
		return strchr(text, '/') || access(text, F_OK) == 0;
	return strchr(text, '/') && (!strchr(text, '+') || access(text, F_OK) == 0);
}

static bool is_module(struct ksym_kernel *kernel, const char *name)
{
	return ksym_boot_module(ksym_kernel_boot(kernel), name) ||
	       ksym_finder_has(ksym_kernel_finder(kernel), name) ||
	       ksym_kernel_is_builtin(kernel, name);
}

static bool is_core_function(const struct explanation *why, const char *name)
{
	struct ksym_answer first = { 0 };

	ksym_object_find(why->core, name, 0, ksym_keep_first, &first);
	return ksym_answer_is_function(&first);
}

/* A word such as "edd" is an address only if no symbol has that name. */
static bool means_address(const struct ksym_query *query, const struct ksym_answer *answer)
{
	if (!answer->symbol)
		return !(answer->flags & KSYM_NO_ADDRESS);
	return query->offset || (query->has_address && strcmp(answer->symbol, query->name) != 0);
}

static void explain_lookup(struct explanation *why, const char *text,
			   const struct ksym_query *query)
{
	ksym_find(why->kernel, text, 0, keep_all, why);

	KSYM_FREED struct ksym_answer *first = why->answers.items;

	if (first && first->reason == KSYM_BAD_QUERY) {
		if (!explain_spelled_type(why, text))
			ksym_error_set(&why->failure, KSYM_EKIND,
				       "%s: is not an address, a name or a module", text);
	} else if (first) {
		const bool is_address = means_address(query, first);

		why->result.kind = is_address ? "address" : "name";
		why->name = query->name;
		explain_kernel(why);
		explain_ignored_inputs(why);
		if (is_address)
			explain_address(why, first);
		else
			explain_name(why, query->module);
	}
}

static void explain_query(struct explanation *why, const char *text)
{
	const char *module = ksym_loaded_name(text);
	struct ksym_query query;

	if (explain_log_line(why, text))
		return;
	ksym_query_parse(text, &query);

	const bool names_module = *query.name && !*query.module && !query.offset &&
				  !strpbrk(text, "./") && is_module(why->kernel, module);

	/* A function of the core outranks a module of the same name, such as crc16. */
	why->result.kind = "module";
	if (query.file.size) {
		explain_line(why, text);
	} else if (!query.module_path.size && is_path(text)) {
		KSYM_FREED struct ksym_path *path = ksym_path_new(text);

		if (explain_allocated(why, path))
			explain_module_file(why, path);
	} else if (ksym_is_module_file(text) ||
		   (names_module && !is_core_function(why, query.name))) {
		explain_named_module(why, module);
	} else {
		explain_lookup(why, text, &query);
		if (names_module)
			explain_note(why, "also", "a module has this name: ask about %s.ko",
				     module);
	}
}

struct ksym_explanation *ksym_explain_among(struct ksym_kernel *kernel, struct ksym_loader *loader,
					    const char *query, char *message, size_t message_size)
{
	KSYM_LOCK(ksym_kernel_store(kernel));
	struct explanation *why = explain_start(kernel, query);

	if (why) {
		why->loader = loader;
		explain_query(why, query);
	}
	return explain_finish(why, message, message_size);
}

struct ksym_explanation *ksym_explain(struct ksym_kernel *kernel, const char *query, char *message,
				      size_t message_size)
{
	return ksym_explain_among(kernel, NULL, query, message, message_size);
}
