/* An explanation, as text or as JSON. */
#include <sys/ioctl.h>

#include "cli/command.h"
#include "cli/print/answer.h"
#include "cli/print/json.h"
#include "cli/print/output.h"

#define WIDEST 100
#define FACTS_PER_TOPIC 6

static const struct {
	const char *word, *mark;
	enum style style;
} grades[] = {
	[KSYM_NOTE] = { "note", "", STYLE_PLAIN },
	[KSYM_GOOD] = { "ok", "ok", STYLE_GOOD },
	[KSYM_WARNING] = { "warning", "warn", STYLE_WARNING },
	[KSYM_FAULT] = { "fault", "FAIL", STYLE_BAD },
};

static void print_json(const struct ksym_explanation *why)
{
	json_begin_object(NULL);
	json_string("query", why->query);
	json_string("kind", why->kind);
	json_string("status", grades[why->status].word);
	json_string("cause", why->cause);
	json_string("verdict", why->verdict);
	json_begin_array("evidence");
	for (const struct ksym_fact *fact = why->facts; fact; fact = fact->next) {
		json_begin_object(NULL);
		json_string("topic", fact->topic);
		json_string("status", grades[fact->status].word);
		json_string("text", fact->text);
		for (const struct ksym_field *field = fact->fields; field; field = field->next) {
			if (field->is_boolean)
				json_bool(field->key, field->number);
			else if (field->is_number)
				json_number(field->key, field->number);
			else
				json_string(field->key, field->text);
		}
		json_end_object();
	}
	json_end_array();
	json_begin_array("fixes");
	for (const struct ksym_fix *fix = why->fixes; fix; fix = fix->next) {
		json_begin_object(NULL);
		json_string("text", fix->text);
		json_string("command", fix->command);
		json_end_object();
	}
	json_end_array();
	json_end_object();
}

/* Goes on from column `indent` and returns there after each break. Paths stay whole. */
static void print_wrapped(const char *text, size_t indent)
{
	struct winsize window = { 0 };

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);

	const size_t width = window.ws_col ? ksym_min(window.ws_col, WIDEST) : WIDEST;

	for (struct ksym_bytes rest = ksym_bytes_of(text); rest.size;) {
		const size_t length = wrapped_length(rest, width - ksym_min(indent, width));

		ksym_write_printable(stdout, ksym_bytes_slice(rest, 0, length));
		rest = ksym_bytes_from(rest, ksym_min(length + 1, rest.size));
		if (rest.size)
			printf("\n%*s", (int)indent, "");
	}
}

/* How many facts from this one on say the same kind of thing. */
static size_t run_length(const struct ksym_fact *first)
{
	size_t count = 0;

	for (const struct ksym_fact *fact = first;
	     fact && fact->status == first->status && fact->is_minor == first->is_minor &&
	     strcmp(fact->topic, first->topic) == 0;
	     fact = fact->next)
		count++;
	return count;
}

static void print_facts(const struct ksym_fact *facts, bool all)
{
	int topic_width = 0;

	for (const struct ksym_fact *fact = facts; fact; fact = fact->next)
		topic_width = (int)ksym_max((size_t)topic_width, strlen(fact->topic));

	const int indent = (int)strlen("  FAIL  ") + topic_width + 2;

	for (const struct ksym_fact *fact = facts; fact;) {
		const size_t count = run_length(fact);
		const size_t limit = count <= FACTS_PER_TOPIC + 1 ? count : FACTS_PER_TOPIC;
		const size_t brief = fact->is_minor ? 0 : limit, shown = all ? count : brief;

		for (size_t i = 0; i < count; i++, fact = fact->next) {
			if (i >= shown)
				continue;
			printf("  %s%-4s%s  %s%-*s%s  ", style(grades[fact->status].style),
			       grades[fact->status].mark, style(STYLE_PLAIN), style(STYLE_NAME),
			       topic_width, fact->topic, style(STYLE_PLAIN));
			print_wrapped(fact->text, (size_t)indent);
			putchar('\n');
		}
		if (shown && shown < count)
			printf("%*s%sand %zu more, which --all lists%s\n", indent, "",
			       style(STYLE_DIM), count - shown, style(STYLE_PLAIN));
	}
}

static void print_as_text(const struct ksym_explanation *why, bool all)
{
	printf("%s%s", style(grades[why->status].style), style(STYLE_BOLD));
	print_wrapped(why->verdict, 0);
	printf("%s\n", style(STYLE_PLAIN));
	if (why->facts) {
		print_bold("\n", "Evidence");
		print_facts(why->facts, all);
	}
	if (why->fixes)
		print_bold("\n", why->status >= KSYM_WARNING ? "Fix" : "Next");
	for (const struct ksym_fix *fix = why->fixes; fix; fix = fix->next) {
		fputs("  ", stdout);
		print_wrapped(fix->text, 2);
		putchar('\n');
		if (fix->command)
			print_bold("      ", fix->command);
	}
}

int explanation_print(const struct ksym_explanation *why, bool json, bool all)
{
	if (json)
		print_json(why);
	else
		print_as_text(why, all);
	return why->status == KSYM_FAULT ? EXIT_UNRESOLVED : EXIT_DONE;
}
