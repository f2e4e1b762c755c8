#include <stdarg.h>

#include "oops/decoder.h"

static KSYM_PRINTF(2, 3) void append(char *note, const char *format, ...)
{
	const size_t length = strlen(note);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(note + length, KSYM_NOTE_SIZE - length, format, arguments);
	va_end(arguments);
}

/* Only the first miss gets it. */
static void point_to_why(struct ksym_notes *notes, const struct ksym_evidence *evidence,
			 const char *query, char *note)
{
	const char *release = evidence->logged.release;

	/* A shell would act on the brackets of a Rust path. */
	if (notes->points_to_why || !*query || strpbrk(query, "<{"))
		return;
	notes->points_to_why = true;
	append(note, "; for the cause, run 'ksym why %s%s%s' with the same options", query,
	       *release ? " --release " : "", release);
}

void ksym_notes_refusal(struct ksym_notes *notes, const struct ksym_evidence *evidence,
			const struct ksym_build *build, bool is_forced, char *note)
{
	const bool may_be_damage = build->match == KSYM_OTHER_BUILD_OR_DAMAGE;

	append(note, "%s %s%s; %sframes are ", ksym_object_symbols(build->object)->path,
	       build->why.message,
	       may_be_damage ? ", or else that one line is mistyped or damaged" : "",
	       *build->module ? "this module's " : "");
	if (is_forced)
		append(note, "decoded all the same, and may be wrong");
	else
		append(note, "not decoded%s", may_be_damage ? " without --force" : "");
	point_to_why(notes, evidence, build->query, note);
}

static void note_no_lines(struct ksym_notes *notes, const struct ksym_evidence *evidence,
			  struct ksym_object *object)
{
	const bool is_core = ksym_object_kind(object) == KSYM_CORE;
	char *note = is_core ? notes->kernel_lines : notes->module_lines;

	if (!*note) {
		KSYM_FREED char *advice = ksym_advise(evidence->kernel, object, KSYM_NO_DWARF);

		append(note, "%s", advice ?: "");
	}
	for (size_t i = 0; !is_core && i < KSYM_NAMED_MODULES; i++) {
		if (!*notes->modules[i])
			snprintf(notes->modules[i], KSYM_MODULE_NAME_SIZE, "%s",
				 ksym_object_name(object));
		if (strcmp(notes->modules[i], ksym_object_name(object)) == 0)
			return;
	}
	notes->more_modules |= !is_core;
}

static void note_miss(struct ksym_notes *notes, const struct ksym_evidence *evidence,
		      const struct ksym_query *query, enum ksym_reason reason)
{
	char text[KSYM_NOTE_SIZE] = "";

	if (*query->name)
		append(text, "%s%s%s+", query->module, *query->module ? ":" : "", query->name);
	append(text, "%#" PRIx64, *query->name ? query->offset : query->address);
	if (query->size)
		append(text, "/%#" PRIx64, query->size);
	append(notes->miss, "some frames are not decoded, such as %s (%s)", text,
	       ksym_reason_text(reason));
	point_to_why(notes, evidence, text, notes->miss);
}

void ksym_notes_review(struct ksym_notes *notes, const struct ksym_evidence *evidence,
		       const struct ksym_build *build, const struct ksym_resolution *resolution)
{
	const struct ksym_decoded_frame *frame = &resolution->frame;
	struct ksym_object *object = frame->answers->object ?: build->object;
	const enum ksym_reason reason = frame->position_reason;

	if (ksym_object_symbols(object)->failure || reason == KSYM_NO_DWARF ||
	    reason == KSYM_BAD_FILE)
		note_no_lines(notes, evidence, object);
	else if (reason == KSYM_NO_OFFSET)
		notes->lacks_offset = true;
	else if (!frame->total && reason != KSYM_NOT_KERNEL && frame->role != KSYM_UNRELIABLE &&
		 !*notes->miss)
		note_miss(notes, evidence, &resolution->query, reason);
}

void ksym_notes_review_word(struct ksym_notes *notes, const struct ksym_resolution *resolution)
{
	const struct ksym_answer *answer = resolution->answers;
	struct ksym_object *core = ksym_kernel_core(resolution->kernel);

	notes->doubt = notes->doubt ?: answer->symbol ? ksym_answer_doubt(answer) : NULL;
	notes->lacks_offset |= answer->reason == KSYM_NO_OFFSET;
	if (*notes->miss || answer->symbol || answer->reason == KSYM_NOT_KERNEL ||
	    !(answer->reason == KSYM_HIDDEN || ksym_object_symbols(core)->failure))
		return;

	KSYM_FREED char *advice = ksym_advise(resolution->kernel, core, answer->reason);

	append(notes->miss, "addresses are not named: %s",
	       advice ?: ksym_reason_text(answer->reason));
}

static void add_clause(char *note, const char *text)
{
	append(note, "%s%s", *note && *text ? "; also, " : "", text);
}

/* In the order in which they matter. */
void ksym_notes_summary(const struct ksym_notes *notes, const char *of_input, char *note)
{
	add_clause(note, of_input);
	add_clause(note, notes->kernel_lines);
	if (notes->lacks_offset)
		add_clause(note,
			   "raw addresses have no names because the log does not show the KASLR "
			   "offset; " KSYM_KASLR_ADVICE);

	/* The kernel's package has its modules too. */
	if (!*notes->kernel_lines && *notes->module_lines) {
		add_clause(note, notes->module_lines);
		for (size_t i = 1; i < KSYM_NAMED_MODULES && *notes->modules[i]; i++)
			append(note, "%s%s", i == 1 ? "; other modules without lines: " : ", ",
			       notes->modules[i]);
		append(note, "%s", notes->more_modules ? " and others" : "");
	}
	add_clause(note, notes->miss);
	if (notes->doubt)
		add_clause(note, ksym_sprintf("some names are unverified: %s", notes->doubt));
	add_clause(note, notes->disassembly);
}
