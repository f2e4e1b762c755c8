/* The fact that says which probes can attach to a function. */
#include "probe/probe.h"
#include "explain/private.h"

static const struct {
	const char *name, *reason_key;
} kinds[KSYM_PROBE_KINDS] = {
	[KSYM_FTRACE] = { "ftrace", "ftrace_reason" },
	[KSYM_KPROBE] = { "kprobe", "kprobe_reason" },
	[KSYM_FENTRY] = { "fentry", "fentry_reason" },
};

static const char *describe(struct explanation *why, const struct ksym_probe_verdict *verdict)
{
	static const char *const openings[] = { [KSYM_UNKNOWN] = "may or may not attach: ",
						[KSYM_NO] = "cannot attach: ",
						[KSYM_YES] = "can attach, " };

	if (!verdict->code)
		return "can attach";
	return explain_phrase(why, "%s%s%s%s", openings[verdict->attaches], verdict->text,
			      verdict->name ? " " : "", verdict->name ?: "");
}

/* "ftrace and fentry can attach; kprobe cannot attach: ...". Takes each text that it has used. */
static void add_clause(struct explanation *why, const char *texts[KSYM_PROBE_KINDS], size_t first)
{
	const char *text = texts[first], *names[KSYM_PROBE_KINDS];
	size_t count = 0;

	for (size_t i = first; i < KSYM_PROBE_KINDS; i++) {
		if (texts[i] && strcmp(texts[i], text) == 0) {
			names[count++] = kinds[i].name;
			texts[i] = NULL;
		}
	}
	for (size_t i = 0; i < count; i++)
		fact_append(why, "%s%s",
			    i	  ? (i + 1 < count ? ", " : " and ") :
			    first ? "; " :
				    "",
			    names[i]);
	fact_append(why, " %s", text);
}

static void explain_verdicts(struct explanation *why, const struct ksym_answer *function,
			     enum ksym_probe_naming naming)
{
	struct ksym_probe_verdict verdicts[KSYM_PROBE_KINDS];
	const char *texts[KSYM_PROBE_KINDS];

	if (!explain_allocated(why, ksym_probe_judge(why->kernel, function, naming, verdicts)))
		return;
	explain_note(why, "probe", "%s", "");
	if (naming == KSYM_BY_ADDRESS)
		fact_append(why, "at the start of %s, ", explain_demangled(why, function->symbol));
	for (size_t i = 0; i < KSYM_PROBE_KINDS; i++) {
		texts[i] = describe(why, &verdicts[i]);
		if (verdicts[i].attaches == KSYM_UNKNOWN)
			fact_string(why, kinds[i].name, NULL);
		else
			fact_boolean(why, kinds[i].name, verdicts[i].attaches == KSYM_YES);
	}
	for (size_t i = 0; i < KSYM_PROBE_KINDS; i++) {
		fact_string(why, kinds[i].reason_key, verdicts[i].code);
		if (texts[i])
			add_clause(why, texts, i);
	}
}

void explain_probes(struct explanation *why, const struct ksym_answer *best, const char *module)
{
	const struct ksym_answer *function =
		ksym_probe_applies(best) ?
			best :
			ksym_first(answer, &why->answers, ksym_probe_applies(answer));

	if (function)
		explain_verdicts(why, function, *module ? KSYM_BY_MODULE_AND_NAME : KSYM_BY_NAME);
}

void explain_probes_at(struct explanation *why, const struct ksym_answer *answer)
{
	if (ksym_probe_applies(answer) && !(answer->flags & KSYM_IS_SECTION))
		explain_verdicts(why, answer, KSYM_BY_ADDRESS);
}
