#include "cli/print/json.h"
#include "cli/report/report.h"
#include "perf/blocked.h"

static void end_callers(size_t *open, size_t depth)
{
	for (; *open > depth; --*open) {
		json_end_array();
		json_end_object();
	}
}

static void json_callers(const struct ksym_profile *profile, const struct ksym_call_tree *tree,
			 uint32_t root, struct ksym_weight whole)
{
	size_t open = 0;

	json_begin_array("callers");
	for (uint32_t at = root; (at = ksym_call_tree_next(tree, root, at)); open++) {
		end_callers(&open, tree->items[at].depth - 1);
		json_begin_object(NULL);
		json_function(profile, tree->items[at].function, true);
		json_share(tree->items[at].total, whole);
		json_begin_array("callers");
	}
	end_callers(&open, 0);
	json_end_array();
}

static void json_rows(const char *key, const struct ksym_view *view, const struct ksym_rows *rows,
		      const struct ksym_call_tree *callers)
{
	json_begin_array(key);
	for (uint32_t i = 0; i < rows->count; i++) {
		const struct ksym_row *row = &rows->items[i];

		json_begin_object(NULL);
		json_row_keys(view, row);
		json_share(view->base ? row->total : row->self, rows->sums.whole);
		if (view->base) {
			json_begin_object("base");
			json_share(row->base, rows->base_sums.whole);
			json_end_object();
			json_real("change", row->change);
		} else if (view->children) {
			json_begin_object("children");
			json_share(row->total, rows->sums.whole);
			json_end_object();
		}
		if (callers && i < callers->row_count)
			json_callers(view->profile, callers, i + 1, rows->sums.whole);
		json_end_object();
	}
	json_end_array();
}

static bool json_totals(const struct ksym_view *view, const struct ksym_sums *sums)
{
	const uint64_t *samples = view->profile->totals[view->event].samples;
	const struct ksym_unresolved unresolved =
		ksym_profile_unresolved(view->profile, view->event, view->no_idle);
	struct ksym_view by_module = *view;
	KSYM_FREED struct ksym_rows modules = { 0 };

	by_module.keys = KSYM_KEY_MODULE;
	by_module.percent_limit = 0;
	if (!ksym_view_rows(&by_module, &modules))
		return false;
	json_number("period", ksym_whole_number(sums->all.period));
	json_number("user_samples", samples[KSYM_IN_USER]);
	json_number("guest_samples", samples[KSYM_IN_GUEST]);
	json_number("other_samples", samples[KSYM_IN_OTHER]);
	json_number("matching_samples", ksym_whole_number(sums->shown.samples));
	json_begin_object("unresolved");
	for (enum ksym_reason reason = 0; reason < KSYM_REASON_COUNT; reason++)
		if (unresolved.by_reason[reason] > 0)
			json_number(ksym_reason_code(reason),
				    ksym_whole_number(unresolved.by_reason[reason]));
	json_end_object();
	json_rows("modules", &by_module, &modules, NULL);
	return true;
}

static void json_sleeps(const struct ksym_sleeps *sleeps)
{
	json_string("unit", "nanoseconds");
	json_number("unfinished_sleeps", sleeps->unfinished);
	json_number("cut_sleeps", sleeps->cut);
	json_number("unpaired_sleeps", sleeps->unpaired);
}

bool report_print_json(const struct ksym_view *view, const struct ksym_rows *rows,
		       const struct ksym_call_tree *callers)
{
	const uint64_t idle = ksym_whole_number(rows->sums.idle.samples);

	json_begin_object(NULL);
	json_string("name", view->profile->feed->events.items[view->event].name);
	json_number("samples", view->profile->totals[view->event].samples[KSYM_IN_KERNEL] - idle);
	if (view->no_idle)
		json_number("idle_samples", idle);
	if (view->profile->feed->sleeps)
		json_sleeps(view->profile->feed->sleeps);
	if (view->base) {
		json_string("base_name", view->base->feed->events.items[view->base_event].name);
		json_number("base_samples", ksym_whole_number(rows->base_sums.all.samples));
	} else if (!json_totals(view, &rows->sums)) {
		return false;
	}
	json_rows("rows", view, rows, callers);
	json_end_object();
	return true;
}
