#include "cli/json.h"
#include "cli/output.h"
#include "cli/report.h"

static void json_module(const struct ksym_profile *profile, uint32_t function)
{
	json_string("module", ksym_function_answer(profile, function)->module);
	json_string("object", ksym_function_module(profile, function));
}

static void json_function(const struct ksym_profile *profile, uint32_t function, bool of_one_boot)
{
	const struct ksym_function *named = &profile->functions.items[function];
	const struct ksym_answer *answer = ksym_function_answer(profile, function);
	const char *name = named->name ? readable_name(named->name) : NULL;

	json_module(profile, function);
	json_string("symbol", name);
	if (!named->name && of_one_boot) {
		json_address("address", answer->address);
		json_string("reason", ksym_reason_text(answer->reason));
		json_string("reason_code", ksym_reason_code(answer->reason));
	}
	if (name != named->name)
		json_string("mangled", named->name);
	if (named->is_inlined)
		json_bool("inlined", true);
	else if (named->name && of_one_boot)
		json_number("size", answer->size);
}

static void json_id(const char *key, uint32_t id)
{
	if (id == KSYM_UNKNOWN)
		json_null(key);
	else
		json_number(key, id);
}

void json_row_keys(const struct ksym_view *view, const struct ksym_row *row, bool of_one_boot)
{
	const bool by_line = view->keys & KSYM_KEY_SRCLINE;

	if (view->keys & KSYM_KEY_COMM)
		json_string("comm", view->profile->comms.items[row->comm]);
	if (view->keys & KSYM_KEY_PID)
		json_id("pid", row->pid);
	if (view->keys & KSYM_KEY_TID)
		json_id("tid", row->tid);
	if (view->keys & KSYM_KEY_CPU)
		json_id("cpu", row->cpu);
	if (view->keys & KSYM_KEY_SYMBOL || (by_line && !row->frame.file))
		json_function(view->profile, row->frame.function, of_one_boot);
	else if (view->keys & KSYM_KEY_MODULE)
		json_module(view->profile, row->frame.function);
	if (by_line) {
		json_string("file", row->frame.file);
		json_id("line", row->frame.file ? row->frame.line : KSYM_UNKNOWN);
	}
}

void json_weight(const struct ranking *ranking, struct ksym_weight weight)
{
	json_number("samples", count_of(weight.samples));
	json_number("period", count_of(weight.period));
	json_real("percent", ranking_percent(ranking, weight));
}

static void end_callers(size_t *open, size_t depth)
{
	for (; *open > depth; --*open) {
		json_end_array();
		json_end_object();
	}
}

static void json_callers(const struct ranking *ranking, uint32_t root)
{
	size_t depth = 0, open = 0;

	json_begin_array("callers");
	for (uint32_t at = root; (at = ranking_next_caller(ranking, root, at, &depth)); open++) {
		end_callers(&open, depth - 1);
		json_begin_object(NULL);
		json_function(ranking->view.profile, ranking->callers.items[at].function, true);
		json_weight(ranking, ranking->callers.items[at].total);
		json_begin_array("callers");
	}
	end_callers(&open, 0);
	json_end_array();
}

static void json_rows(const char *key, const struct ranking *ranking, const struct ksym_view *view,
		      const struct ksym_rows *rows)
{
	json_begin_array(key);
	for (uint32_t i = 0; i < rows->count; i++) {
		const struct ksym_row *row = &rows->items[i];

		json_begin_object(NULL);
		json_row_keys(view, row, true);
		json_weight(ranking, row->self);
		if (view->children) {
			json_begin_object("children");
			json_weight(ranking, row->total);
			json_end_object();
		}
		if (rows == &ranking->rows && i < ranking->caller_rows)
			json_callers(ranking, i + 1);
		json_end_object();
	}
	json_end_array();
}

bool json_ranking(const struct ranking *ranking)
{
	const struct ksym_profile *profile = ranking->view.profile;
	const uint64_t *samples = profile->totals[ranking->view.event].samples;
	struct ksym_view by_module = ranking->view;
	KSYM_SCOPED struct ksym_rows modules = { 0 };

	by_module.keys = KSYM_KEY_MODULE;
	if (!ksym_view_rows(&by_module, &modules))
		return false;
	json_begin_object(NULL);
	json_string("name", profile->feed->events.items[ranking->view.event].name);
	json_number("samples", samples[KSYM_IN_KERNEL]);
	json_number("period", count_of(ranking->rows.all.period));
	json_number("user_samples", samples[KSYM_IN_USER]);
	json_number("guest_samples", samples[KSYM_IN_GUEST]);
	json_number("other_samples", samples[KSYM_IN_OTHER]);
	json_number("matching_samples", count_of(ranking->rows.shown.samples));
	json_begin_object("unresolved");
	for (enum ksym_reason reason = 0; reason < KSYM_REASON_COUNT; reason++)
		if (ranking->unresolved[reason] > 0)
			json_number(ksym_reason_code(reason),
				    count_of(ranking->unresolved[reason]));
	json_end_object();
	json_rows("modules", ranking, &by_module, &modules);
	json_rows("rows", ranking, &ranking->view, &ranking->rows);
	json_end_object();
	return true;
}

bool json_recording(const struct recording *recording)
{
	KSYM_NAMES unverified = { 0 };

	if (!recording_unverified(recording, &unverified))
		return false;
	json_number("lost", recording->feed->lost);
	json_bool("interrupted", recording->feed->interrupted);
	json_begin_array("unverified");
	ksym_each(name, &unverified)
		json_string(NULL, *name);
	json_end_array();
	return true;
}
