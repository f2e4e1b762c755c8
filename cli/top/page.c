#include <inttypes.h>

#include "cli/print/json.h"
#include "cli/print/rows.h"
#include "cli/top/top.h"

static const char *const help[] = {
	"Up, Down, j, k    move; also Page Up, Page Down, Home and End",
	"Enter, a, Right   annotate the function; on a module, list its functions",
	"n                 in an annotation, go to the next hottest instruction",
	"c                 show the function's callers",
	"m                 group by module, or go back to functions",
	"/                 filter by part of a function's or a module's name",
	"e, Tab            switch to the next event",
	"z                 reset counts at each refresh, or let them decay by 7/8",
	"p, Space          pause or resume",
	"Escape, Left      go back, or drop the filter",
	"?, h              show this help",
	"q                 quit",
};

const char *top_module_name(const struct top *top, uint32_t function)
{
	return ksym_function_module(top->profile, function) ?: "?";
}

/* A filter is looked for in "function [module]", so that brackets pick out one module. */
static bool passes_filter(const struct top *top, const struct ksym_row *row)
{
	const char *name = top->profile->functions.items[row->frame.function].name;
	char text[KSYM_NAME_LIMIT + KSYM_MODULE_NAME_SIZE];

	snprintf(text, sizeof(text), "%s [%s]",
		 name && top->page != TOP_MODULES ? readable_name(name) : "",
		 top_module_name(top, row->frame.function));
	return strcasestr(text, top->filter);
}

static struct ksym_view view_of(const struct top *top)
{
	const unsigned int by_symbol = top->page == TOP_MODULES ? 0 : KSYM_KEY_SYMBOL;

	return (struct ksym_view){ top->profile, top->event, .keys = KSYM_KEY_MODULE | by_symbol,
				   .no_idle = top->no_idle };
}

static bool add_line(struct top *top, uint32_t function, uint32_t depth, double percent)
{
	return ksym_push(&top->lines, (struct top_line){ function, depth, percent,
							 .style = style_of_share(percent) });
}

/* Those that pass the filter, up to the limit. */
static bool build_rows(struct top *top)
{
	const struct ksym_view view = view_of(top);
	struct ksym_rows *rows = &top->rows;

	free(ksym_take_items(rows));
	if (!ksym_view_rows(&view, rows))
		return false;
	ksym_keep_if(row, rows, !*top->filter || passes_filter(top, row));
	rows->count = ksym_min(rows->count, top->row_limit ?: UINT64_MAX);
	ksym_each(row, rows) {
		if (top->page == TOP_FUNCTIONS && row->frame.function == top->followed)
			top->cursors[TOP_FUNCTIONS].line = top->lines.count;
		if (!add_line(top, row->frame.function, 0, ksym_percent(row->self, rows->sums.all)))
			return false;
	}
	return true;
}

static bool build_callers(struct top *top)
{
	const struct ksym_view view = view_of(top);
	struct ksym_row row = { .profile = top->profile, .frame.function = top->function };
	KSYM_FREED struct ksym_call_tree tree = { 0 };
	const uint32_t root = 1;
	bool ok = ksym_view_callers(&view, &(struct ksym_rows){ &row, .count = 1 }, 0, &tree);

	for (uint32_t at = root; ok && at; at = ksym_call_tree_next(&tree, root, at)) {
		const struct ksym_node *node = &tree.items[at];

		if (node->depth == top->profile->options.depth)
			top->lines.items[top->lines.count - 1].is_cut = true;
		else
			ok = add_line(top, node->function, node->depth,
				      ksym_percent(node->total, tree.items[root].total));
	}
	return ok;
}

static bool build_annotation(struct top *top)
{
	const struct ksym_answer *answer = ksym_function_answer(top->profile, top->function);
	struct ksym_annotation *annotation = &top->annotation;

	annotation->unpatched = top->unpatched;
	annotation->counts = annotation->data_types = true;
	if (!annotation->code.kernel &&
	    !ksym_annotation_open(annotation, top->profile->kernel, answer))
		return false;
	if (!ksym_annotation_count(annotation, top->profile) ||
	    !ksym_annotation_lay_out(annotation))
		return false;
	ksym_each(line, &annotation->lines) {
		const double heat = line->kind == KSYM_LISTING_INSTRUCTION ? line->item->heat : 0;

		if (!ksym_push(&top->lines, (struct top_line){ top->function, 0, heat,
							       .style = listing_style(line) }))
			return false;
	}
	return true;
}

bool top_build(struct top *top)
{
	bool ok = true;

	top->lines.count = 0;
	if (top->page == TOP_HELP)
		while (ok && top->lines.count < KSYM_COUNT(help))
			ok = add_line(top, KSYM_UNKNOWN, 0, 0);
	else if (top->page == TOP_ANNOTATION)
		ok = build_annotation(top);
	else
		ok = top->page == TOP_CALLERS ? build_callers(top) : build_rows(top);
	return ok || !ksym_fail_memory(&top->err);
}

static void write_function(const struct top *top, uint32_t function, bool with_module)
{
	const struct ksym_answer *answer = ksym_function_answer(top->profile, function);

	print_function(top->text.out, top->profile, function);
	if (!answer->symbol)
		fprintf(top->text.out, " (%s)", ksym_reason_text(answer->reason));
	if (with_module && answer->module)
		print_format(top->text.out, " [%s]", answer->module);
}

static void end_subject(const struct top *top)
{
	if (top->profile->doubts.count)
		print_format(top->text.out, "%sUnverified: %s", ftell(top->text.out) ? ". " : "",
			     ksym_describe_doubts(top->profile).text);
	fputc('\n', top->text.out);
}

static void write_heading(const struct top *top, FILE *out)
{
	if (top->page == TOP_HELP) {
		fputs("\nKey               Action", out);
	} else if (top->page == TOP_ANNOTATION) {
		write_function(top, top->function, true);
		fputs(". ", out);
		listing_print_origin(out, &top->annotation);
		fputc('\n', out);
		listing_print_titles(out, &top->annotation);
	} else if (top->page == TOP_CALLERS) {
		fputs("Callers of ", out);
		write_function(top, top->function, true);
		if (ksym_first(line, &top->lines, line->is_cut))
			fprintf(out, ", cut short (...) by --max-stack %" PRIu32,
				top->profile->options.depth);
		end_subject(top);
		fputs("   Share  Symbol", out);
	} else {
		if (*top->filter)
			print_format(out, "Filter: %s", top->filter);
		end_subject(top);
		/* The titles are padded, so that the columns seldom move. */
		fputs(ALIGN_RIGHT "Overhead" ALIGN_RIGHT " Samples" ALIGN_LEFT "Module", out);
		fputs(top->page == TOP_MODULES ? "" : "          " ALIGN_LEFT "Symbol", out);
	}
	fputc('\n', out);
}

static void write_line(const struct top *top, size_t number, FILE *out)
{
	const struct top_line *line = &top->lines.items[number];

	if (top->page == TOP_HELP) {
		fputs(help[number], out);
	} else if (top->page == TOP_ANNOTATION) {
		listing_print_line(out, &top->annotation, &top->annotation.lines.items[number]);
	} else if (top->page == TOP_CALLERS) {
		fprintf(out, "%7.2f%%  %*s", line->percent, 2 * (int)line->depth, "");
		write_function(top, line->function, true);
		fputs(line->is_cut ? " ..." : "", out);
	} else {
		fprintf(out, ALIGN_RIGHT "%.2f%%" ALIGN_RIGHT "%.0f" ALIGN_LEFT, line->percent,
			top->rows.items[number].self.samples);
		print_text(out, top_module_name(top, line->function));
	}
	if (top->page == TOP_FUNCTIONS) {
		fputs(ALIGN_LEFT, out);
		write_function(top, line->function, false);
	}
	fputc('\n', out);
}

bool top_write(struct top *top, size_t first, size_t count)
{
	const struct ksym_feed *feed = top->profile->feed;
	const struct top_rate *rate = &top->rates[top->event];
	const char *which =
		feed->events.count > 1 ?
			ksym_sprintf(" (%" PRIu32 " of %zu)", top->event + 1, feed->events.count) :
			"";

	ksym_format_into(
		top->status,
		"%s%s: %.0f samples/s, %.0f%% in the kernel, %" PRIu64 " lost; counts %s%s%s",
		feed->events.items[top->event].name, which, rate->per_second, rate->kernel_percent,
		feed->lost, top->zero ? "reset" : "decay", top->no_idle ? ", without idle" : "",
		feed->ended ? "; ENDED" :
		top->paused ? "; PAUSED" :
			      "");
	if (!table_open(&top->text))
		return !ksym_fail_memory(&top->err);
	write_heading(top, top->text.out);
	for (size_t line = first; line < ksym_min(first + count, top->lines.count); line++)
		write_line(top, line, top->text.out);
	return table_finish(&top->text) || !ksym_fail_memory(&top->err);
}

void top_print_json(const struct top *top)
{
	const struct ksym_view view = view_of(top);

	json_begin_object(NULL);
	json_number("refresh", top->refreshes);
	json_string("event", top->profile->feed->events.items[top->event].name);
	json_real("rate", top->rates[top->event].per_second);
	json_real("kernel_percent", top->rates[top->event].kernel_percent);
	json_number("lost", top->profile->feed->lost);
	json_real("samples", top->rows.sums.all.samples);
	json_doubts(top->profile);
	json_begin_array("rows");
	ksym_each(row, &top->rows) {
		json_begin_object(NULL);
		json_row_keys(&view, row);
		json_real("samples", row->self.samples);
		json_real("percent", ksym_percent(row->self, top->rows.sums.all));
		json_end_object();
	}
	json_end_array();
	json_end_object();
}
