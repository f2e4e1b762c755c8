/* The places where a function was inlined. */
#include "explain/private.h"

const char *explain_inlined_call(struct explanation *why, struct ksym_object *object,
				 const struct ksym_inlined_call *call)
{
	const char *holder =
		call->holder ? explain_demangled(why, call->holder) : "an unnamed function";
	const char *module = object == why->core ? NULL : ksym_object_name(object);
	struct ksym_answer start;

	explain_note(why, "inlined", "into %s", holder);
	if (module)
		fact_append(why, " [%s]", module);
	if (call->file)
		fact_append(why, ", at %s:%" PRIu32, call->file, call->line);
	fact_string(why, "symbol", call->holder);
	fact_string(why, "module", module);
	fact_string(why, "file", call->file);
	fact_number(why, "line", call->line);
	if (ksym_inlined_answer(object, call, &start))
		fact_kprobe(why, &start);
	return holder;
}

struct copies {
	struct explanation *why;
	struct ksym_object *object;
	size_t count;
};

static bool add_copy(void *context, const struct ksym_inlined_call *call)
{
	struct copies *copies = context;

	/* gcc may split a function, and then inline one part into the other. */
	if (!call->holder || strcmp(call->holder, copies->why->name) != 0) {
		explain_inlined_call(copies->why, copies->object, call);
		copies->count++;
	}
	return true;
}

const char *explain_other_copies(struct explanation *why, const struct ksym_answer *function)
{
	struct copies copies = { why, .object = function->object };

	if (ksym_answer_is_function(function))
		explain_allocated(why, ksym_inlined_calls_near(function, why->name, add_copy,
							       &copies) != KSYM_NO_MEMORY);
	if (!copies.count)
		return "";
	return explain_phrase(why,
			      " It was also inlined in %zu place%s, which a probe on it may miss.",
			      copies.count, plural(copies.count));
}
