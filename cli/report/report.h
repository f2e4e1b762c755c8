/* What the parts of `ksym report` share. */
#pragma once

#include <inttypes.h>

#include "cli/draft.h"
#include "cli/print/output.h"
#include "cli/print/rows.h"
#include "cli/recording.h"
#include "perf/writer.h"

enum report_option {
	OPT_INPUT,
	OPT_ALL_CPUS,
	OPT_ATTACH,
	OPT_DURATION,
	OPT_EVENT,
	OPT_LIST_EVENTS,
	OPT_FREQUENCY,
	OPT_PERIOD,
	OPT_OFF_CPU,
	OPT_OUTPUT,
	OPT_SORT,
	OPT_DSOS,
	OPT_SYMBOLS,
	OPT_COMMS,
	OPT_PID,
	OPT_TID,
	OPT_CPU,
	OPT_TIME,
	OPT_NO_IDLE,
	OPT_PERCENT_LIMIT,
	OPT_PERCENTAGE,
	OPT_SHOW_PERIOD,
	OPT_SUMMARY,
	OPT_CHILDREN,
	OPT_CALLERS,
	OPT_MAX_STACK,
	OPT_INLINE,
	OPT_FOLDED,
	OPT_FLAMEGRAPH,
	OPT_PPROF,
	OPT_FORCE,
	OPT_DIFF,
	OPT_SHOW_SAMPLES,
	OPT_NO_CHILDREN,
	OPT_STDIO,
};

#define KEY_COUNT 7

#define THROTTLED \
	"the kernel paused sampling %" PRIu64 " time%s, so counts are low; sample less often"

struct sort_key {
	const char *name, *alias, *title;
	enum ksym_key key;
};

/* What was asked for, and what is counted for it. */
struct report {
	const struct cli *cli;
	const char *input; /* NULL for a live report */
	char **command;

	const struct sort_key *order[KEY_COUNT + 1]; /* ends with NULL */
	struct ksym_view view; /* without its profiles and events */
	struct ksym_filter filter;
	double caller_limit; /* a percentage */

	struct recording recording, base;
	KSYM_VECTOR(struct ksym_view) views; /* of each event that it shows */
	struct draft output, pprof, graph;
	char *graph_path; /* the earlier graph, past any links */
	bool is_unsaved; /* some samples are not in `output`, and the user has been told */
};

/* options.c. These complain if they return false. */
bool report_parse(const struct cli *cli, struct report *report);
bool report_parse_times(const struct cli *cli, struct recording *recording);
void report_release(struct report *report);

/* live.c. Complains if it returns false. */
bool report_record(struct report *report);

/* export.c. These complain if they return false. */
bool report_open_files(struct report *report);
bool report_start_saving(struct report *report);
void report_save_round(struct report *report);
void report_finish_saving(struct report *report);
bool report_write_pprof(struct report *report, const struct ksym_view *view);
bool report_write_graph(struct report *report, const struct ksym_view *view);

/* text.c and json.c: the rows of one event. False if memory ran out. */
bool report_print_text(const struct report *report, const struct ksym_view *view,
		       const struct ksym_rows *rows, const struct ksym_call_tree *callers);
bool report_print_json(const struct ksym_view *view, const struct ksym_rows *rows,
		       const struct ksym_call_tree *callers);
