#include "base/text.h"
#include "cli/print/table.h"
#include "cli/report/report.h"
#include "perf/blocked.h"

#define HOTTEST_SHOWN 3
#define NUMERIC_KEYS (KSYM_KEY_PID | KSYM_KEY_TID | KSYM_KEY_CPU)

static void print_samples(const uint64_t *samples, const struct ksym_sums *sums, double unresolved)
{
	printf("%" PRIu64 " kernel samples, %.0f of them unresolved; %" PRIu64
	       " user-space, %" PRIu64 " guest",
	       samples[KSYM_IN_KERNEL] - ksym_whole_number(sums->idle.samples), unresolved,
	       samples[KSYM_IN_USER], samples[KSYM_IN_GUEST]);
	if (samples[KSYM_IN_OTHER])
		printf(", %" PRIu64 " hypervisor or unknown", samples[KSYM_IN_OTHER]);
}

static void print_open_sleeps(const struct ksym_sleeps *sleeps, const struct ksym_sums *sums)
{
	if (sums->all.samples <= 0 && !sleeps->cut)
		fputs("\nA sleep that began before the sampling is not seen; /proc/PID/stack shows it",
		      stdout);
	if (sleeps->unfinished)
		printf("\nStill blocked at the end: %" PRIu64 ", counted up to then",
		       sleeps->unfinished);
	if (sleeps->cut)
		printf("\nBlocked while records were lost: %" PRIu64
		       ", counted only up to the loss",
		       sleeps->cut);
	if (sleeps->unpaired)
		printf("\nWoken without a record: %" PRIu64 ", counted only as far as is sure",
		       sleeps->unpaired);
}

static void print_heading(const struct ksym_view *view, const struct ksym_rows *rows, bool of_base)
{
	const struct ksym_profile *profile = of_base ? view->base : view->profile;
	const uint32_t event = of_base ? view->base_event : view->event;
	const struct ksym_sums *sums = of_base ? &rows->base_sums : &rows->sums;
	const struct ksym_sleeps *sleeps = profile->feed->sleeps;
	const struct ksym_unresolved unresolved =
		ksym_profile_unresolved(profile, event, view->no_idle);
	const char *before = "\nUnresolved: ";

	printf("%s%s", of_base ? "Before, " : view->base ? "After, " : "", style(STYLE_BOLD));
	print_text(stdout, profile->feed->events.items[event].name);
	printf("%s: ", style(STYLE_PLAIN));
	if (sleeps)
		printf("%.3f ms blocked in %.0f sleep%s, %.0f of them unresolved",
		       ksym_milliseconds(sums->all), sums->all.samples,
		       plural(ksym_whole_number(sums->all.samples)), unresolved.samples);
	else
		print_samples(profile->totals[event].samples, sums, unresolved.samples);
	printf(sleeps ? "; %" PRIu64 " records lost%s" : ", %" PRIu64 " lost%s",
	       profile->feed->lost,
	       profile->feed->lost && profile->feed->events.count > 1 ? " of all events" : "");
	for (enum ksym_reason reason = 0; reason < KSYM_REASON_COUNT; reason++) {
		if (unresolved.by_reason[reason] <= 0)
			continue;
		printf("%s%.0f (%s)", before, unresolved.by_reason[reason],
		       ksym_reason_text(reason));
		before = ", ";
	}
	if (profile->doubts.count) {
		fputs("\nUnverified: ", stdout);
		print_text(stdout, ksym_describe_doubts(profile).text);
	}
	if (profile->feed->throttles)
		printf("\nThrottled: " THROTTLED, profile->feed->throttles,
		       plural(profile->feed->throttles));
	if (sleeps)
		print_open_sleeps(sleeps, sums);
	else if (view->no_idle)
		printf("\nIdle: %.0f more samples are left out, and count in no percentage",
		       sums->idle.samples);
	if (view->filter)
		printf("\nFilter: %.0f %s match", sums->shown.samples,
		       sleeps ? "sleeps" : "samples");
	putchar('\n');
}

static void add_titles(FILE *out, const struct report *report)
{
	const bool is_time = report->recording.off_cpu;

	if (cli_flag(report->cli, OPT_DIFF)) {
		fputs(ALIGN_RIGHT "Change" ALIGN_RIGHT "Before" ALIGN_RIGHT "After", out);
		fputs(is_time ? ALIGN_RIGHT "Time before" : ALIGN_RIGHT "Samples before", out);
		fputs(ALIGN_RIGHT "after", out);
	} else {
		fputs(report->view.children ? ALIGN_RIGHT "Children" ALIGN_RIGHT "Self" :
		      is_time		    ? ALIGN_RIGHT "Blocked" :
					      ALIGN_RIGHT "Overhead",
		      out);
		fputs(is_time ? ALIGN_RIGHT "Time" ALIGN_RIGHT "Sleeps" : ALIGN_RIGHT "Samples",
		      out);
		fputs(cli_flag(report->cli, OPT_SHOW_PERIOD) ? ALIGN_RIGHT "Period" : "", out);
	}
	for (const struct sort_key *const *key = report->order; *key; key++)
		fprintf(out, "%s%s", (*key)->key & NUMERIC_KEYS ? ALIGN_RIGHT : ALIGN_LEFT,
			(*key)->title);
}

/* A dash without `sums`. */
static void add_share(FILE *out, struct ksym_weight weight, const struct ksym_sums *sums)
{
	if (sums)
		fprintf(out, ALIGN_RIGHT "%.2f%%", ksym_percent(weight, sums->whole));
	else
		fputs(ALIGN_RIGHT "-", out);
}

static void add_count(FILE *out, double count)
{
	fputs(ALIGN_RIGHT, out);
	print_decimal(out, ksym_whole_number(count));
}

/* Its time if the samples are sleeps, else their number. */
static void add_amount(FILE *out, const struct ksym_view *view, struct ksym_weight weight)
{
	if (view->profile->feed->sleeps)
		fprintf(out, ALIGN_RIGHT "%.3f ms", ksym_milliseconds(weight));
	else
		add_count(out, weight.samples);
}

static void add_key(FILE *out, const struct ksym_view *view, const struct ksym_row *row,
		    enum ksym_key key)
{
	const uint32_t id = key == KSYM_KEY_PID ? row->pid :
			    key == KSYM_KEY_TID ? row->tid :
						  row->cpu;
	const uint32_t function = row->frame.function;
	const struct ksym_function *named = &row->profile->functions.items[function];

	fputs(key & NUMERIC_KEYS ? ALIGN_RIGHT : ALIGN_LEFT, out);
	if (key & NUMERIC_KEYS && id == KSYM_UNKNOWN)
		fputc('-', out);
	else if (key & NUMERIC_KEYS)
		print_decimal(out, id);
	else if (key == KSYM_KEY_COMM)
		print_text(out, row->profile->comms.items[row->comm]);
	else if (key == KSYM_KEY_MODULE)
		print_text(out, ksym_function_module(row->profile, function) ?: "[unknown]");
	else if (key == KSYM_KEY_SRCLINE && row->frame.file)
		print_format(out, "%s:%" PRIu32, row->frame.file, row->frame.line);
	else if (view->base && !named->name)
		fputs("[unknown]", out);
	else
		print_function(out, row->profile, function);

	/* The size tells such functions apart, as it does in a stack trace. */
	if (key == KSYM_KEY_SYMBOL && named->has_namesake && !view->base)
		fprintf(out, " (size 0x%" PRIx64 ")",
			ksym_function_answer(row->profile, function)->size);
}

/* The first of `functions` that are in the row's module. */
static void add_hottest(FILE *out, const struct ksym_row *row, const struct ksym_rows *functions)
{
	const char *module = ksym_function_module(row->profile, row->frame.function);

	for (size_t i = 0, shown = 0; i < functions->count && shown < HOTTEST_SHOWN; i++) {
		const uint32_t function = functions->items[i].frame.function;

		if (ksym_function_module(row->profile, function) != module)
			continue;
		fputs(shown++ ? ", " : ALIGN_LEFT, out);
		print_function(out, row->profile, function);
	}
}

static bool starts_branch(const struct ksym_node *nodes, uint32_t at)
{
	return nodes[at].depth == 1 ||
	       nodes[at].total.samples < nodes[nodes[at].parent].total.samples;
}

/* A run of callers that share all their samples stays in one column, under one percentage. */
static void add_callers(FILE *out, const struct ksym_profile *profile,
			const struct ksym_call_tree *tree, uint32_t root, struct ksym_weight whole)
{
	const struct ksym_node *nodes = tree->items;

	for (uint32_t at = root; (at = ksym_call_tree_next(tree, root, at));) {
		const char *module = ksym_function_answer(profile, nodes[at].function)->module;
		int width = 14;

		for (uint32_t callee = at; callee != root; callee = nodes[callee].parent)
			width += starts_branch(nodes, callee) ? 2 : 0;
		if (starts_branch(nodes, at))
			fprintf(out, "%*.2f%% <- ", width, ksym_percent(nodes[at].total, whole));
		else
			fprintf(out, "%*s <- ", width + 1, "");
		print_function(out, profile, nodes[at].function);
		if (module)
			print_format(out, " [%s]", module);
		fputc('\n', out);
	}
	if (nodes[root].child)
		fputc('\n', out);
}

static void add_row(FILE *out, const struct report *report, const struct ksym_view *view,
		    const struct ksym_rows *rows, const struct ksym_row *row)
{
	if (view->base) {
		fprintf(out, ALIGN_RIGHT "%+.2f%%", row->change);
		add_share(out, row->base, row->base.samples > 0 ? &rows->base_sums : NULL);
		add_share(out, row->total, row->total.samples > 0 ? &rows->sums : NULL);
		add_amount(out, view, row->base);
		add_amount(out, view, row->total);
	} else {
		/* No sleep counts for mutex_lock() itself, so give the time spent under it. */
		const struct ksym_weight shown =
			view->profile->feed->sleeps ? row->total : row->self;

		if (view->children)
			add_share(out, row->total, &rows->sums);
		add_share(out, row->self, &rows->sums);
		add_amount(out, view, shown);
		if (view->profile->feed->sleeps)
			add_count(out, shown.samples);
		if (cli_flag(report->cli, OPT_SHOW_PERIOD))
			add_count(out, shown.period);
	}
	for (const struct sort_key *const *key = report->order; *key; key++)
		add_key(out, view, row, (*key)->key);
}

bool report_print_text(const struct report *report, const struct ksym_view *view,
		       const struct ksym_rows *rows, const struct ksym_call_tree *callers)
{
	const bool is_summary = cli_flag(report->cli, OPT_SUMMARY) && !view->base;
	const struct ksym_view by_symbol = { view->profile, view->event, KSYM_KEY_SYMBOL,
					     .filter = view->filter, .no_idle = view->no_idle };
	KSYM_FREED struct ksym_rows functions = { 0 };
	KSYM_CLEANUP(table_release) struct table table = { 0 };

	if (!table_open(&table) || (is_summary && !ksym_view_rows(&by_symbol, &functions)))
		return false;
	add_titles(table.out, report);
	fputs(is_summary ? ALIGN_LEFT "Hottest\n" : "\n", table.out);
	for (uint32_t i = 0; i < rows->count; i++) {
		add_row(table.out, report, view, rows, &rows->items[i]);
		add_hottest(table.out, &rows->items[i], &functions);
		fputc('\n', table.out);
		if (i < callers->row_count)
			add_callers(table.out, view->profile, callers, i + 1, rows->sums.whole);
	}
	if (view->base)
		print_heading(view, rows, true);
	print_heading(view, rows, false);
	if (rows->count)
		putchar('\n');
	return table_print(&table);
}
