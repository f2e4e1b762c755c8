/* FILE:LINE: where its code is, or why it has none. */
#include "explain/private.h"

void fact_kprobe(struct explanation *why, const struct ksym_answer *answer)
{
	char *text = ksym_format_kprobe(answer);
	const char *kprobe = text ? explain_keep(why, text) : NULL;

	if (kprobe)
		fact_append(why, " (kprobe: %s%s)", kprobe,
			    answer->flags & KSYM_IS_INIT ? ", in init code" : "");
	fact_number(why, "offset", answer->offset);
	fact_string(why, "kprobe", kprobe);
}

static void explain_miss(struct explanation *why, const struct ksym_line_match *match)
{
	const enum ksym_reason reason = match->answer.reason;
	struct ksym_object *object = match->answer.object;

	for (size_t i = 0; i < match->candidate_count; i++) {
		explain_note(why, "file", "%s", match->candidates[i]);
		fact_string(why, "file", match->candidates[i]);
	}
	if (!explain_allocated(why, reason != KSYM_NO_MEMORY))
		return;
	explain_fault(why, ksym_reason_code(reason), "%s has no place%s%s: %s.", why->result.query,
		      object ? " in " : "", object ? explain_object(why, object) : "",
		      ksym_reason_text(reason));
	if (reason == KSYM_AMBIGUOUS_FILE)
		explain_fix(why, "give more of the path");
	else if (reason == KSYM_NO_SUCH_FILE)
		explain_fix(
			why,
			"check the path, and that this configuration builds the file. For an out-of-tree module, name its folder with --modules DIR");
	else if (reason == KSYM_NO_MODULE_FILE)
		explain_cause(why, object, reason);
	else if (object == why->core)
		explain_install(why, KSYM_PACKAGE_DEBUG, "for source lines");
	else
		explain_fix(why,
			    "name the folder of the module's unstripped build with --modules DIR");
}

static bool add_match(void *context, const struct ksym_line_match *match)
{
	struct explanation *why = context;
	const struct ksym_answer *answer = &match->answer;

	if (!answer->symbol) {
		explain_miss(why, match);
		return true;
	}
	explain_fact(why, KSYM_GOOD, "place", "%s", explain_answer(why, answer));
	fact_string(why, "symbol", answer->symbol);
	fact_string(why, "module", answer->module);
	fact_kprobe(why, answer);
	explain_doubt(why, ksym_answer_doubt(answer));
	if (match->is_nearest)
		explain_warning(why, "no-code",
				"%s has no code. The nearest line that has some is %s:%" PRIu32 ".",
				why->result.query, match->file, match->line);
	else
		explain_verdict(why, KSYM_GOOD, "present", "%s:%" PRIu32 " has code.", match->file,
				match->line);
	return true;
}

void explain_line(struct explanation *why, const char *text)
{
	why->result.kind = "line";
	explain_kernel(why);
	ksym_find_line(why->kernel, text, add_match, why);
}
