#include "cli/report/report.h"

#include "base/text.h"

#define DEFAULT_CALLER_LIMIT 0.5

static const struct sort_key sort_keys[KEY_COUNT] = {
	{ "comm", "command", "Command", KSYM_KEY_COMM },
	{ "pid", "tgid", "PID", KSYM_KEY_PID },
	{ "tid", "thread", "TID", KSYM_KEY_TID },
	{ "cpu", "cpu", "CPU", KSYM_KEY_CPU },
	{ "module", "dso", "Module", KSYM_KEY_MODULE },
	{ "symbol", "sym", "Symbol", KSYM_KEY_SYMBOL },
	{ "srcline", "line", "Source line", KSYM_KEY_SRCLINE },
};

#define refuse(cli, ...) (cli_usage_error(cli, __VA_ARGS__), false)

static const char *name_of(const struct cli *cli, int option)
{
	return option == OPT_JSON ? "json" : cli->command->options[option].name;
}

/* Adds each item of each of an option's comma-separated lists. */
static bool split_values(const struct cli *cli, int option, struct ksym_names *names)
{
	for (const char *const *value = cli_values(cli, option); *value; value++) {
		for (const char *start = *value, *end; start; start = *end ? end + 1 : NULL) {
			end = strchrnul(start, ',');

			const struct ksym_bytes item = ksym_text_trim((struct ksym_bytes){
				(const uint8_t *)start, (size_t)(end - start) });

			if (!item.size)
				return refuse(cli, "--%s has an empty name in '%s'",
					      name_of(cli, option), *value);
			if (!ksym_names_add(names, ksym_text_copy(item)))
				return refuse(cli, "out of memory");
		}
	}
	return true;
}

static bool add_key(struct report *report, const char *name)
{
	for (const struct sort_key *key = sort_keys; key < sort_keys + KEY_COUNT; key++) {
		if (strcasecmp(name, key->name) && strcasecmp(name, key->alias))
			continue;
		if (!(report->view.keys & key->key))
			report->order[__builtin_popcount(report->view.keys)] = key;
		report->view.keys |= key->key;
		return true;
	}
	return refuse(
		report->cli,
		"cannot sort by '%s'; the keys are comm, pid, tid, cpu, module, symbol and srcline",
		name);
}

static bool parse_keys(struct report *report)
{
	KSYM_CLEANUP(ksym_names_release) struct ksym_names names = { 0 };

	if (!split_values(report->cli, OPT_SORT, &names))
		return false;
	ksym_each(name, &names)
		if (!add_key(report, *name))
			return false;
	return names.count || (add_key(report, "module") &&
			       (cli_flag(report->cli, OPT_SUMMARY) || add_key(report, "symbol")));
}

static bool parse_filter(struct report *report)
{
	const struct cli *cli = report->cli;
	struct ksym_filter *filter = &report->filter;
	static const char *const percentages[] = { "absolute", "relative", NULL };
	unsigned int is_relative = false;

	if (!cli_choice(cli, OPT_PERCENTAGE, percentages, &is_relative) ||
	    !split_values(cli, OPT_DSOS, &filter->modules) ||
	    !split_values(cli, OPT_SYMBOLS, &filter->symbols) ||
	    !split_values(cli, OPT_COMMS, &filter->comms) ||
	    !cli_numbers(cli, OPT_PID, &filter->pids) ||
	    !cli_numbers(cli, OPT_TID, &filter->tids) ||
	    !cli_numbers(cli, OPT_CPU, &report->recording.options.cpus))
		return false;
	if (!ksym_filter_respell_modules(filter))
		return refuse(cli, "out of memory");
	if (filter->modules.count || filter->symbols.count || filter->comms.count ||
	    filter->pids.count || filter->tids.count)
		report->view.filter = filter;
	report->view.is_relative = is_relative;
	return true;
}

/* The name of the first of these options that was given, or NULL. */
#define first_given(cli, ...) first_of(cli, (const int[]){ __VA_ARGS__, OPT_HELP })

static const char *first_of(const struct cli *cli, const int *options)
{
	for (; *options != OPT_HELP; options++)
		if (cli_flag(cli, *options))
			return name_of(cli, *options);
	return NULL;
}

static bool excludes(const struct cli *cli, int option, const char *other)
{
	return !other || !cli_flag(cli, option) ||
	       refuse(cli, "--%s does not go with --%s", name_of(cli, option), other);
}

static bool choose_input(struct report *report)
{
	const struct cli *cli = report->cli;
	const char *live =
		first_given(cli, OPT_ALL_CPUS, OPT_ATTACH, OPT_DURATION, OPT_FREQUENCY, OPT_PERIOD);

	/* Only what follows "--" is ever run. */
	if (cli->operand_count && strcmp(cli->operands[-1], "--") == 0)
		report->command = cli->operands;
	else if (cli->operand_count + cli_flag(cli, OPT_INPUT) + !!live > 1 && cli->operand_count)
		return refuse(cli, "unexpected argument '%s'; a command to sample goes after '--'",
			      cli->operands[cli->operand_count > 1]);
	if (report->command && cli_flag(cli, OPT_INPUT))
		return refuse(cli, "give a recording or a command, not both");
	if (!live && !report->command)
		report->input = cli_value(cli, OPT_INPUT) ?: cli->operands[0] ?: "perf.data";
	else if (cli_flag(cli, OPT_TIME))
		return refuse(cli, "--time is for recordings; a live report takes --duration");
	if (report->input && strcmp(report->input, "-") == 0 &&
	    strcmp(cli_value(cli, OPT_DIFF) ?: "", "-") == 0)
		return refuse(cli, "only one of the two recordings can come from standard input");
	return excludes(cli, OPT_INPUT, live);
}

/* Whether the option was given, with this value. */
static bool has_value(const struct cli *cli, int option, const char *path)
{
	return path && cli_flag(cli, option) && strcmp(cli_value(cli, option), path) == 0;
}

static bool spares_inputs(const struct report *report, int option)
{
	const struct cli *cli = report->cli;
	const char *path = cli_value(cli, option);
	const char *const inputs[] = { report->input, cli_value(cli, OPT_DIFF) };

	for (size_t i = 0; i < KSYM_COUNT(inputs); i++)
		if (inputs[i] &&
		    is_same_file(path, strcmp(inputs[i], "-") ? inputs[i] : "/dev/stdin"))
			return refuse(cli, "%s is the recording; --%s takes the file to write",
				      path, name_of(cli, option));
	return spares_sources(cli, path);
}

static bool check_files(const struct report *report)
{
	const struct cli *cli = report->cli;
	const char *output = cli_value(cli, OPT_OUTPUT), *pprof = cli_value(cli, OPT_PPROF);
	const char *graph = cli_value(cli, OPT_FLAMEGRAPH);

	if (output && report->input)
		return refuse(cli, "--output saves live samples: give -a, -p or a command");
	if (has_value(cli, OPT_OUTPUT, "-"))
		return refuse(cli, "--output takes a file, since the report goes to stdout");
	if (has_value(cli, OPT_FLAMEGRAPH, pprof) || is_same_file(graph, pprof) ||
	    is_same_file(graph, output) || is_same_file(pprof, output))
		return refuse(cli, "each output needs a file of its own");
	if (!spares_inputs(report, OPT_OUTPUT) || !spares_inputs(report, OPT_PPROF))
		return false;
	if (has_value(cli, OPT_PPROF, "-") &&
	    (isatty(STDOUT_FILENO) ||
	     first_given(cli, OPT_JSON, OPT_FOLDED, OPT_CALLERS, OPT_SUMMARY)))
		return refuse(cli, "'--pprof -' needs a file or a pipe to itself");
	if (!first_given(cli, OPT_JSON, OPT_CALLERS, OPT_SUMMARY, OPT_FLAMEGRAPH) &&
	    !excludes(cli, OPT_PPROF, first_given(cli, OPT_PERCENT_LIMIT)))
		return false;
	return excludes(cli, OPT_PPROF, first_given(cli, OPT_DIFF));
}

bool report_parse(const struct cli *cli, struct report *report)
{
	struct ksym_profile_options *options = &report->recording.options;
	uint64_t depth = KSYM_DEPTH_LIMIT;

	*report = (struct report){ .cli = cli, .view.children = cli_flag(cli, OPT_CHILDREN) };
	if (!choose_input(report) || !parse_keys(report) || !parse_filter(report) ||
	    !check_files(report) ||
	    !cli_real(cli, OPT_PERCENT_LIMIT, 0, 100, &report->view.percent_limit) ||
	    !cli_integer(cli, OPT_MAX_STACK, 1, KSYM_DEPTH_LIMIT, &depth) ||
	    !excludes(cli, OPT_FOLDED,
		      first_given(cli, OPT_JSON, OPT_CALLERS, OPT_SUMMARY, OPT_PERCENT_LIMIT)) ||
	    !excludes(cli, OPT_DIFF, first_given(cli, OPT_CALLERS)) ||
	    !excludes(cli, OPT_OFF_CPU, first_given(cli, OPT_EVENT, OPT_FREQUENCY, OPT_PERIOD)) ||
	    !excludes(cli, OPT_SUMMARY, first_given(cli, OPT_SORT)) ||
	    !excludes(cli, OPT_CHILDREN, first_given(cli, OPT_NO_CHILDREN)) ||
	    !excludes(cli, OPT_ATTACH, first_given(cli, OPT_ALL_CPUS)) ||
	    !excludes(cli, OPT_FREQUENCY, first_given(cli, OPT_PERIOD)))
		return false;
	report->caller_limit = cli_flag(cli, OPT_PERCENT_LIMIT) ? report->view.percent_limit :
								  DEFAULT_CALLER_LIMIT;
	report->recording.shows_stacks =
		first_given(cli, OPT_CHILDREN, OPT_CALLERS, OPT_FOLDED, OPT_FLAMEGRAPH, OPT_PPROF);
	if (report->recording.shows_stacks)
		options->depth = (uint32_t)depth - 1;
	/* A later view of the file may need the callers, even if this one does not. */
	if (cli_flag(cli, OPT_OUTPUT))
		report->recording.live.depth = (uint32_t)depth - 1;
	options->is_saved = cli_flag(cli, OPT_OUTPUT);
	options->keys = report->view.keys | (report->filter.comms.count ? KSYM_KEY_COMM : 0) |
			(report->filter.pids.count ? KSYM_KEY_PID : 0) |
			(report->filter.tids.count ? KSYM_KEY_TID : 0);
	options->inlines = cli_flag(cli, OPT_INLINE);
	report->recording.off_cpu = cli_flag(cli, OPT_OFF_CPU);
	report->recording.no_idle = report->view.no_idle = cli_flag(cli, OPT_NO_IDLE);
	report->base = report->recording;
	/* The base may be from another build than the one that --vmlinux gives. */
	report->base.tolerant = true;
	report->base.options.cpus = (struct ksym_numbers){ 0 };
	return cli_numbers(cli, OPT_CPU, &report->base.options.cpus);
}

bool report_parse_times(const struct cli *cli, struct recording *recording)
{
	const struct ksym_feed *feed = recording->feed;

	for (const char *const *value = cli_values(cli, OPT_TIME); *value; value++) {
		struct ksym_interval range;

		if (strchr(*value, '%') && feed->last_time <= feed->first_time)
			return refuse(
				cli,
				"this recording does not say how long it is; give --time in seconds");
		if (!ksym_time_range_parse(*value, feed->first_time, feed->last_time, &range))
			return refuse(
				cli,
				"--time takes START,END in seconds, 10%%-30%% or 10%%/2, not '%s'",
				*value);
		if (!ksym_push(&recording->options.times, range))
			return refuse(cli, "out of memory");
	}
	return true;
}

void report_release(struct report *report)
{
	ksym_names_release(&report->filter.modules);
	ksym_names_release(&report->filter.symbols);
	ksym_names_release(&report->filter.comms);
	free(report->filter.pids.items);
	free(report->filter.tids.items);
	free(report->views.items);
	ksym_writer_free(report->recording.live.writer);
	draft_release(&report->output);
	draft_release(&report->pprof);
	draft_release(&report->graph);
	free(report->graph_path);
	recording_release(&report->base);
	recording_release(&report->recording);
}
