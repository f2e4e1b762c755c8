/* Building an explanation: a verdict, the evidence for it, and the fixes. */
#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>

#include "base/demangle.h"
#include "explain/private.h"

struct explanation *explain_start(struct ksym_kernel *kernel, const char *query)
{
	struct explanation *why = malloc(sizeof(*why));

	if (!why)
		return NULL;
	*why = (struct explanation){ .kernel = kernel,
				     .core = ksym_kernel_core(kernel),
				     .release = ksym_kernel_release(kernel),
				     .fact = &why->head };
	why->result.query = query ? explain_phrase(why, "%s", query) : NULL;
	return why;
}

struct ksym_explanation *explain_finish(struct explanation *why, char *message, size_t size)
{
	if (why &&
	    explain_allocated(why, !ksym_finder_lacked_memory(ksym_kernel_finder(why->kernel))) &&
	    !why->failure.status) {
		why->result.facts = why->head.next;
		return &why->result;
	}
	if (message)
		snprintf(message, size, "%s", why ? why->failure.message : "out of memory");
	ksym_explanation_free((struct ksym_explanation *)why);
	return NULL;
}

void ksym_explanation_free(struct ksym_explanation *explanation)
{
	if (explanation)
		ksym_names_release(&((struct explanation *)explanation)->memory);
	free(explanation);
}

bool explain_allocated(struct explanation *why, bool allocated)
{
	if (!allocated)
		ksym_fail_memory(&why->failure);
	return allocated;
}

static void *allocate(struct explanation *why, size_t size)
{
	void *block = calloc(1, size);

	return explain_allocated(why, ksym_names_add(&why->memory, block)) ? block : NULL;
}

const char *explain_keep(struct explanation *why, char *text)
{
	return explain_allocated(why, ksym_names_add(&why->memory, text)) ? text : "";
}

const char *explain_demangled(struct explanation *why, const char *symbol)
{
	char *path = ksym_demangle(symbol);

	return path ? explain_keep(why, path) : symbol;
}

const char *explain_shell_word(struct explanation *why, const char *word)
{
	if (*word && fnmatch("*[![:alnum:]+,./:@_-]*", word, 0) == FNM_NOMATCH)
		return word;

	char *escaped = allocate(why, 4 * strlen(word) + 1);

	for (char *end = escaped; end && *word; word++)
		end = *word == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, word, 1);
	return explain_phrase(why, "'%s'", escaped ?: "");
}

void explain_set_verdict(struct explanation *why, enum ksym_grade grade, const char *cause,
			 char *text)
{
	why->result.verdict = explain_keep(why, text);
	why->result.status = grade;
	why->result.cause = cause;
}

void explain_add_fact(struct explanation *why, enum ksym_grade grade, const char *topic, char *text)
{
	const char *kept = explain_keep(why, text);
	struct ksym_fact *fact = allocate(why, sizeof(*fact));

	if (!fact)
		return;
	*fact = (struct ksym_fact){ .status = grade, .topic = topic, .text = kept };
	why->fact = why->fact->next = fact;
}

void fact_add_text(struct explanation *why, const char *text)
{
	why->fact->text = explain_phrase(why, "%s%s", why->fact->text ?: "", text);
}

static void add_field(struct explanation *why, struct ksym_field field)
{
	struct ksym_field **end = &why->fact->fields;

	while (!why->failure.status && *end)
		end = &(*end)->next;
	if (!why->failure.status && (*end = allocate(why, sizeof(field))))
		**end = field;
}

void fact_string(struct explanation *why, const char *key, const char *text)
{
	add_field(why, (struct ksym_field){
			       .key = key, .text = text ? explain_keep(why, strdup(text)) : NULL });
}

void fact_number(struct explanation *why, const char *key, uint64_t number)
{
	add_field(why, (struct ksym_field){ .key = key, .number = number, .is_number = true });
}

void fact_boolean(struct explanation *why, const char *key, bool truth)
{
	add_field(why,
		  (struct ksym_field){
			  .key = key, .number = truth, .is_number = true, .is_boolean = true });
}

void fact_build_id(struct explanation *why, const char *key, const struct ksym_build_id *id)
{
	fact_string(why, key, id->size ? ksym_build_id_hex(id).text : NULL);
}

void explain_add_fix(struct explanation *why, const char *command, const char *phrase)
{
	const char *text = explain_phrase(why, "%c%s%c", toupper((unsigned char)*phrase),
					  phrase + (*phrase != '\0'), command ? ':' : '.');
	struct ksym_fix **end = &why->result.fixes;

	for (; *end; end = &(*end)->next)
		if (command && (*end)->command ? strcmp((*end)->command, command) == 0 :
						 strcmp((*end)->text, text) == 0)
			return;
	if ((*end = allocate(why, sizeof(**end))))
		**end = (struct ksym_fix){ .text = text, .command = command };
}
