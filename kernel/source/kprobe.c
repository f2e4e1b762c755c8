/* How to name a place to a kprobe, which refuses a name that several symbols have. */
#include <inttypes.h>

#include "base/text.h"
#include "kernel/private.h"

/* A name without a module is sought in the modules too. */
static bool is_unique(struct ksym_object *object, const char *name)
{
	if (!ksym_object_has_one(object, name))
		return false;
	if (object->info.kind != KSYM_CORE)
		return true;
	ksym_each(module, ksym_loaded_modules(object->kernel)) {
		struct ksym_table *names = ksym_listed_names(*module);

		if (names && ksym_table_find(names, name, NULL))
			return false;
	}
	return !object->kernel->boot->out_of_memory;
}

/* The nearest function at or before a symbol, in its section, that a kprobe can name; or NULL. */
static const struct ksym_symbol *find_anchor(struct ksym_object *object,
					     const struct ksym_symbol *symbol)
{
	const struct ksym_table *table = object->symbols.table;

	for (size_t i = (size_t)(symbol - table->symbols) + 1;
	     i-- && table->symbols[i].section == symbol->section;) {
		const struct ksym_symbol *anchor = &table->symbols[i];
		const char *name = ksym_table_string(table, anchor->name);

		if (ksym_symbol_is_function(table, anchor) && ksym_is_word_char((uint8_t)*name) &&
		    !ksym_is_preamble(name) && is_unique(object, name))
			return anchor;
	}
	return NULL;
}

char *ksym_format_kprobe(const struct ksym_answer *answer)
{
	struct ksym_object *object = answer->object;
	const struct ksym_table *table =
		object && answer->symbol ? ksym_object_symbols(object)->table : NULL;

	if (!table || answer->flags & KSYM_NO_ADDRESS || !ksym_answer_is_function(answer))
		return NULL;

	const struct ksym_symbol *symbol =
		answer->flags & KSYM_IS_SECTION ? NULL : &table->symbols[answer->symbol_id];
	const struct ksym_symbol *anchor = symbol ? find_anchor(object, symbol) : NULL;

	if (anchor)
		return ksym_format("%s%s%s+0x%" PRIx64, answer->module ?: "",
				   answer->module ? ":" : "",
				   ksym_table_string(table, anchor->name),
				   symbol->value - anchor->value + answer->offset);
	return answer->flags & KSYM_LINK_TIME ? NULL : ksym_format("0x%" PRIx64, answer->address);
}
