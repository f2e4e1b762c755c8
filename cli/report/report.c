#include "cli/report/report.h"

#include "cli/print/answer.h"
#include "cli/print/json.h"
#include "perf/blocked.h"
#include "perf/events.h"

#define SILENT_EVENTS_SHOWN 2

static const struct cli_option options[] = {
	[OPT_INPUT] = { CLI_INPUT_OPTION },
	[OPT_ALL_CPUS] = { "all-cpus", 'a', NULL, "sample the whole system, live" },
	[OPT_ATTACH] = { "attach", 'p', "LIST", "sample these running processes" },
	[OPT_DURATION] = { "duration", 0, "SECONDS", "sample for this long, not until Ctrl-C" },
	[OPT_EVENT] = { "event", 'e', "EVENT", "what to sample, or to show; repeatable" },
	[OPT_LIST_EVENTS] = { "list-events", 0, NULL, "list the names that --event takes, live" },
	[OPT_FREQUENCY] = { CLI_FREQUENCY_OPTION },
	[OPT_PERIOD] = { "count", 0, "N", "sample every N events, not at a rate" },
	[OPT_OFF_CPU] = { "off-cpu", 0, NULL, "rank by the time that tasks spent blocked" },
	[OPT_OUTPUT] = { "output", 'o', "FILE", "also save the live samples, as perf.data" },
	[OPT_SORT] = { "sort", 's', "KEYS", "by: comm, pid, tid, cpu, module, symbol, srcline" },
	[OPT_DSOS] = { "dsos", 'd', "MODULE", "only these modules; vmlinux is the core kernel" },
	[OPT_SYMBOLS] = { "symbols", 'S', "SYMBOL", "only these functions" },
	[OPT_COMMS] = { "comms", 'c', "NAME", "only these commands" },
	[OPT_PID] = { "pid", 0, "LIST", "only these processes" },
	[OPT_TID] = { "tid", 0, "LIST", "only these threads" },
	[OPT_CPU] = { CLI_CPU_OPTION },
	[OPT_TIME] = { "time", 0, "RANGE", "only START,END in seconds, or 10%-30%; repeatable" },
	[OPT_NO_IDLE] = { CLI_NO_IDLE_OPTION },
	[OPT_PERCENT_LIMIT] = { "percent-limit", 0, "N", "hide rows and callers under N%" },
	[OPT_PERCENTAGE] = { "percentage", 0, "WHICH",
			     "of all samples or those kept: absolute, relative" },
	[OPT_SHOW_PERIOD] = { "show-total-period", 0, NULL, "add periods; fold by period" },
	[OPT_SUMMARY] = { "summary", 0, NULL, "a row for each module, with its hottest functions" },
	[OPT_CHILDREN] = { "children", 0, NULL, "count callees' samples too" },
	[OPT_CALLERS] = { "callers", 'g', NULL, "show the tree of callers under each row" },
	[OPT_MAX_STACK] = { "max-stack", 0, "N", "keep the innermost N frames of each stack" },
	[OPT_INLINE] = { "inline", 0, NULL, "show inlined functions; needs debug information" },
	[OPT_FOLDED] = { "folded", 0, NULL, "print each stack as 'outer;inner COUNT'" },
	[OPT_FLAMEGRAPH] = { "flamegraph", 0, "FILE", "draw an interactive SVG flame graph" },
	[OPT_PPROF] = { "pprof", 0, "FILE", "write a profile for pprof, without addresses" },
	[OPT_FORCE] = { "force", 'f', NULL, "replace the file of --output or --pprof" },
	[OPT_DIFF] = { "diff", 0, "FILE", "compare with an earlier recording" },
	[OPT_SHOW_SAMPLES] = { "show-nr-samples", 'n', NULL, "the default, as perf spells it" },
	[OPT_NO_CHILDREN] = { "no-children", 0, NULL, "the default, as perf spells it" },
	[OPT_STDIO] = { "stdio", 0, NULL, "the default, as perf spells it" },
};

/* What the report needs and no event has, as the option of `perf record` that adds it. */
static bool check_fields(const struct recording *recording)
{
	const struct ksym_profile_options *wanted = &recording->options;
	uint64_t fields = 0;
	const char *missing = NULL;

	ksym_each(event, &recording->feed->events)
		fields |= event->fields;
	if (!(fields & PERF_SAMPLE_TID) &&
	    wanted->keys & (KSYM_KEY_COMM | KSYM_KEY_PID | KSYM_KEY_TID))
		missing = "which process ran";
	else if (!(fields & PERF_SAMPLE_CPU) && (wanted->keys & KSYM_KEY_CPU || wanted->cpus.count))
		missing = "which CPU ran; 'perf record --sample-cpu' adds that";
	else if (!(fields & PERF_SAMPLE_TIME) && wanted->times.count)
		missing = "when samples were taken; 'perf record --timestamp' adds that";
	if (missing)
		cli_warn("%s: does not say %s", recording->name, missing);
	else if (!(fields & PERF_SAMPLE_CALLCHAIN) &&
		 (recording->off_cpu || (wanted->depth && !wanted->inlines)))
		cli_warn("%s: has no call stacks; 'perf record -g' adds them", recording->name);
	return !missing;
}

/* --time counts from the boot, where many expect the start of the recording. */
static void explain_empty_times(const struct recording *recording)
{
	const struct ksym_feed *feed = recording->feed;

	for (size_t event = 0; event < feed->events.count; event++)
		if (recording->profile->totals[event].samples[KSYM_IN_KERNEL])
			return;
	if (feed->last_time)
		cli_warn("%s: no kernel sample is within --time; it runs from %.6f to %.6f",
			 recording->name, (double)feed->first_time / 1e9,
			 (double)feed->last_time / 1e9);
	else
		cli_warn(
			"%s: no kernel sample is within --time, which takes the samples' own timestamps",
			recording->name);
}

static bool is_made_for_off_cpu(const struct ksym_feed *feed)
{
	return ksym_first(event, &feed->events,
			  event->type == PERF_TYPE_SOFTWARE && event->records_switches &&
				  event->takes_every_hit && ksym_event_is_switch(event->name));
}

static bool read_recording(const struct cli *cli, struct recording *recording, const char *path)
{
	if (!recording_open(recording, cli, path) || !report_parse_times(cli, recording) ||
	    !check_fields(recording) || !recording_count(recording))
		return false;
	if (recording->options.times.count && !recording->options.cpus.count)
		explain_empty_times(recording);
	if (is_made_for_off_cpu(recording->feed) && !cli_flag(cli, OPT_EVENT))
		cli_warn("%s: these are counts of switches; --off-cpu ranks by the time blocked",
			 recording->name);
	return true;
}

static bool is_shown(const struct report *report, const struct ksym_feed *feed, uint32_t event)
{
	const char *const *wanted = cli_values(report->cli, OPT_EVENT);
	const char *name = feed->events.items[event].name;

	for (size_t i = 0; wanted[i]; i++)
		if (ksym_event_is_chosen(name, wanted[i]))
			return true;
	return (!*wanted || feed->is_live) && !ksym_event_is_dummy(name);
}

static int fail_events(const struct recording *recording, const char *problem)
{
	cli_warn("%s: %s; its events are:", recording->name, problem);
	ksym_each(event, &recording->feed->events) {
		print_format(stderr, "  %s", event->name);
		fputc('\n', stderr);
	}
	return EXIT_UNUSABLE;
}

/* For the views that have no heading to say so. */
static void warn_of_gaps(const struct recording *recording, uint32_t event)
{
	const struct ksym_feed *feed = recording->feed;
	const double unresolved =
		ksym_profile_unresolved(recording->profile, event, recording->no_idle).samples;

	if (unresolved > 0)
		cli_warn("%s: unresolved: %.0f of %" PRIu64 " %s", recording->name, unresolved,
			 recording->profile->totals[event].samples[KSYM_IN_KERNEL],
			 feed->sleeps ? "sleeps" : "kernel samples");
	if (feed->lost)
		cli_warn("%s: %" PRIu64 " %s were lost", recording->name, feed->lost,
			 feed->sleeps ? "records" : "samples");
	if (feed->throttles)
		cli_warn("%s: " THROTTLED, recording->name, feed->throttles,
			 plural(feed->throttles));
	if (feed->sleeps && feed->sleeps->cut)
		cli_warn("%s: blocked while records were lost: %" PRIu64
			 ", counted only up to the loss",
			 recording->name, feed->sleeps->cut);
	if (feed->sleeps && feed->sleeps->unpaired)
		cli_warn("%s: woken without a record: %" PRIu64 ", counted only as far as is sure",
			 recording->name, feed->sleeps->unpaired);
}

/* Stacks of different events do not add up, so these views show the first that has any. */
static const struct ksym_view *view_of_stacks(const struct report *report)
{
	const struct recording *recording = &report->recording;
	const struct ksym_view *chosen = report->views.items;
	KSYM_FREED struct ksym_rows rows = { 0 };
	size_t count = 0;

	ksym_each(view, &report->views)
		if (view->profile->totals[view->event].samples[KSYM_IN_KERNEL] && !count++)
			chosen = view;
	if (count > 1)
		cli_warn("%s: showing the stacks of %s; --event chooses another", recording->name,
			 recording->feed->events.items[chosen->event].name);
	if (!count)
		cli_warn("%s: no kernel samples", recording->name);
	if (report->base.feed)
		warn_of_gaps(&report->base, chosen->base_event);
	warn_of_gaps(recording, chosen->event);
	if (chosen->filter && ksym_view_rows(chosen, &rows) && rows.sums.shown.samples <= 0)
		cli_warn("no sample matches the filters%s",
			 chosen->children ? "" :
					    "; with --children, -d and -S look at callers too");
	return chosen;
}

static bool print_event(const struct report *report, const struct ksym_view *view)
{
	KSYM_FREED struct ksym_rows rows = { 0 };
	KSYM_FREED struct ksym_call_tree callers = { 0 };

	if (!ksym_view_rows(view, &rows) ||
	    (cli_flag(report->cli, OPT_CALLERS) &&
	     !ksym_view_callers(view, &rows, report->caller_limit, &callers)))
		return false;
	return cli_flag(report->cli, OPT_JSON) ? report_print_json(view, &rows, &callers) :
						 report_print_text(report, view, &rows, &callers);
}

static void json_recording(const struct recording *recording)
{
	json_number("lost", recording->feed->lost);
	if (recording->feed->throttles)
		json_number("throttled", recording->feed->throttles);
	json_bool("interrupted", recording->feed->interrupted);
	json_doubts(recording->profile);
}

static bool is_silent(const struct ksym_view *view)
{
	const struct ksym_totals *totals = &view->profile->totals[view->event];

	return !view->base && memcmp(totals, &(struct ksym_totals){ 0 }, sizeof(*totals)) == 0;
}

/* How many events have no samples, if a glob has chosen too many of them for a heading each. */
static size_t count_hidden(const struct report *report)
{
	size_t count = 0;

	ksym_each(view, &report->views)
		count += is_silent(view);
	return count > SILENT_EVENTS_SHOWN && !cli_flag(report->cli, OPT_JSON) ? count : 0;
}

static int print_events(const struct report *report)
{
	const struct recording *recording = &report->recording, *base = &report->base;
	const bool json = cli_flag(report->cli, OPT_JSON);
	const size_t hidden = count_hidden(report);
	size_t printed = 0;

	ksym_each(view, &report->views) {
		if (hidden && is_silent(view))
			continue;
		if (json && !printed) {
			json_begin_object(NULL);
			json_begin_array("events");
		}
		if (printed++ && !json)
			putchar('\n');
		if (!print_event(report, view))
			return cli_fail("out of memory");
	}
	if (hidden)
		printf(printed ? "\n%zu more events have no samples\n" :
				 "None of the %zu events has samples\n",
		       hidden);
	if (!json)
		return EXIT_DONE;
	json_end_array();
	json_recording(recording);
	if (base->feed) {
		json_begin_object("base");
		json_recording(base);
		json_end_object();
	}
	json_end_object();
	return EXIT_DONE;
}

/* False, with a warning, if the base lacks the view's event. */
static bool add_base(const struct recording *base, struct ksym_view *view)
{
	const char *name = view->profile->feed->events.items[view->event].name;

	view->base = base->profile;
	view->base_event = ksym_event_like(base->feed, name);
	if (view->base_event == KSYM_UNKNOWN)
		cli_warn("%s: has no event %s to compare with", base->name, name);
	return view->base_event != KSYM_UNKNOWN;
}

static int print_views(struct report *report)
{
	const struct recording *recording = &report->recording;
	const struct cli *cli = report->cli;
	const char *graph = cli_value(cli, OPT_FLAMEGRAPH);
	struct ksym_view each = report->view;

	each.profile = recording->profile;
	for (; each.event < recording->feed->events.count; each.event++)
		if (is_shown(report, recording->feed, each.event) &&
		    !ksym_push(&report->views, each))
			return cli_fail("out of memory");
	if (!report->views.count)
		return fail_events(recording, "has no such event");
	if (report->base.feed)
		ksym_keep_if(view, &report->views, add_base(&report->base, view));
	if (!report->views.count)
		return fail_events(recording, "nothing to compare");
	if (!graph && !cli_flag(cli, OPT_FOLDED) && !cli_flag(cli, OPT_PPROF))
		return print_events(report);

	const struct ksym_view *view = view_of_stacks(report);

	if (cli_flag(cli, OPT_PPROF) && !report_write_pprof(report, view))
		return EXIT_UNUSABLE;
	if (graph && !report_write_graph(report, view))
		return EXIT_UNUSABLE;
	if (cli_flag(cli, OPT_FOLDED) &&
	    !ksym_write_folded(stdout, view, cli_flag(cli, OPT_SHOW_PERIOD)))
		return cli_fail("out of memory");
	if (cli_flag(cli, OPT_JSON) || cli_flag(cli, OPT_CALLERS) || cli_flag(cli, OPT_SUMMARY))
		return print_events(report);
	return EXIT_DONE;
}

static void advise_on_lines(const struct recording *recording)
{
	recording_advise(recording);
	ksym_each(site, &recording->profile->sites) {
		if (!site->line_failure || site->line_failure == KSYM_NO_LINE ||
		    ksym_object_is_generated(site->answer.object))
			continue;
		advise(recording->kernel, site->answer.object, KSYM_NO_DWARF);
		return;
	}
}

static int list_events(const struct cli *cli)
{
	KSYM_CLEANUP(ksym_names_release) struct ksym_names names = { 0 };
	struct ksym_error err;
	const int rc = ksym_event_list(&names, &err);

	ksym_each(name, &names) {
		if (cli_flag(cli, OPT_JSON)) {
			json_begin_object(NULL);
			json_string("name", *name);
			json_end_object();
		} else {
			puts(*name);
		}
	}
	if (rc)
		cli_warn("%s", err.message);
	return rc == KSYM_ENOMEM ? EXIT_UNUSABLE : EXIT_DONE;
}

static int run(const struct cli *cli)
{
	KSYM_CLEANUP(report_release) struct report report = { 0 };
	const char *base_path = cli_value(cli, OPT_DIFF);

	if (cli_flag(cli, OPT_LIST_EVENTS))
		return list_events(cli);
	if (!report_parse(cli, &report) || !report_open_files(&report))
		return EXIT_UNUSABLE;
	if (report.input && !cli_flag(cli, OPT_INPUT) && !cli->operand_count &&
	    access(report.input, F_OK))
		return cli_usage_error(
			cli,
			"there is no perf.data here; give a recording with -i, or sample with -a");
	if ((base_path && !read_recording(cli, &report.base, base_path)) ||
	    !(report.input ? read_recording(cli, &report.recording, report.input) :
			     report_record(&report)))
		return EXIT_UNUSABLE;
	if (print_views(&report))
		return EXIT_UNUSABLE;
	if (base_path)
		advise_on_lines(&report.base);
	advise_on_lines(&report.recording);
	return report.is_unsaved ? EXIT_UNUSABLE : EXIT_DONE;
}

const struct cli_command report_command = {
	.name = "report",
	.summary = "show where kernel time went, live or from perf.data",
	.operands = "[FILE | -- COMMAND...]",
	.description =
		"Ranks the kernel's functions by their share of the samples. Reads perf.data, or\n"
		"a list of addresses with optional counts, or samples the running kernel: the\n"
		"whole system, a process or a command. Filters take comma-separated lists, and\n"
		"names may be globs.\n",
	.examples = "  sudo ksym report -a --duration 5 -o perf.data\n"
		    "  sudo ksym report --flamegraph make.svg -- make -j8\n"
		    "  sudo ksym report --off-cpu --callers -p 1234\n"
		    "  ksym report -i perf.data --children -d xfs --percent-limit 1\n"
		    "  ksym report -i after.data --diff before.data\n"
		    "  perf record -g -o - -- sync | ksym report -i - --folded\n",
	.options = options,
	.option_count = KSYM_COUNT(options),
	.run = run,
};
