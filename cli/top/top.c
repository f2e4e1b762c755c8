#include "cli/top/top.h"

#include <malloc.h>
#include <poll.h>

#include "cli/recording.h"

#define DECAY (7.0 / 8)
#define FIRST_DELAY 0.25 /* so that the screen is not empty for long */

enum {
	OPT_EVENT,
	OPT_FREQUENCY,
	OPT_CPU,
	OPT_ATTACH,
	OPT_DELAY,
	OPT_ZERO,
	OPT_BY_MODULE,
	OPT_FILTER,
	OPT_NO_IDLE,
	OPT_MAX_STACK,
	OPT_STDIO,
	OPT_ITERATIONS,
	OPT_ENTRIES,
	OPT_UNPATCHED,
	OPT_SOURCE_DIR,
};

static const struct cli_option options[] = {
	[OPT_EVENT] = { "event", 'e', "EVENT",
			"what to sample (cycles, else cpu-clock); repeatable" },
	[OPT_FREQUENCY] = { CLI_FREQUENCY_OPTION },
	[OPT_CPU] = { CLI_CPU_OPTION },
	[OPT_ATTACH] = { "attach", 'p', "LIST",
			 "only these processes, their threads and children" },
	[OPT_DELAY] = { "delay", 'd', "SECONDS", "time between refreshes (2)" },
	[OPT_ZERO] = { "zero", 'z', NULL, "reset the counts at each refresh" },
	[OPT_BY_MODULE] = { "by-module", 'm', NULL, "group by module" },
	[OPT_FILTER] = { "filter", 0, "TEXT", "only functions or modules with TEXT in their name" },
	[OPT_NO_IDLE] = { CLI_NO_IDLE_OPTION },
	[OPT_MAX_STACK] = { "max-stack", 0, "N", "keep the innermost N frames of each stack (4)" },
	[OPT_STDIO] = { "stdio", 0, NULL, "print each refresh, as in a pipe" },
	[OPT_ITERATIONS] = { "iterations", 'n', "N", "stop after N refreshes" },
	[OPT_ENTRIES] = { "entries", 'E', "N",
			  "rows to print with --stdio or --json (20; 0: all)" },
	[OPT_UNPATCHED] = { CLI_UNPATCHED_OPTION },
	[OPT_SOURCE_DIR] = { CLI_SOURCE_DIR_OPTION },
};

static void start_interval(struct top *top, double length)
{
	top->since = ksym_seconds_now();
	top->deadline = top->since + length;
}

/* Decay waits for new samples, so that a key pressed after a refresh sees the same counts. */
static bool read_samples(struct top *top)
{
	if (top->was_shown)
		ksym_profile_decay(top->profile, top->zero ? 0 : DECAY);
	top->was_shown = false;
	return !ksym_profile_read(top->profile, &top->err);
}

static void measure_rates(struct top *top, double seconds)
{
	for (size_t event = 0; event < top->profile->feed->events.count; event++) {
		const struct ksym_totals *totals = &top->profile->totals[event];
		struct top_rate *rate = &top->rates[event];
		uint64_t kernel =
			totals->samples[KSYM_IN_KERNEL] - rate->seen.samples[KSYM_IN_KERNEL];
		uint64_t all = 0;

		for (size_t mode = 0; mode < KSYM_MODES; mode++)
			all += totals->samples[mode] - rate->seen.samples[mode];
		*rate = (struct top_rate){ (double)all / seconds,
					   all ? 100 * (double)kernel / (double)all : 0, *totals };
	}
}

static void print_pages(struct top *top)
{
	for (top->event = 0; top->event < top->profile->feed->events.count && top_build(top);
	     top->event++) {
		if (top->json) {
			top_print_json(top);
		} else if (top_write(top, 0, top->lines.count)) {
			print_text(stdout, top->status);
			printf("\n%s\n", top->text.text);
		}
	}
}

static void show_refresh(struct top *top)
{
	uint32_t *const held[] = { &top->function, &top->followed };

	/* This renumbers the functions, so the page must be built again before any key is read. */
	if (!ksym_profile_compact(top->profile, held, KSYM_COUNT(held))) {
		ksym_fail_memory(&top->err);
		return;
	}
	measure_rates(top, ksym_seconds_now() - top->since);
	start_interval(top, top->delay);
	top->refreshes++;
	top->was_shown = true;
	if (!top->on_screen)
		print_pages(top);
	else if (top_build(top))
		top_screen_draw(top);
}

static void take_keys(struct top *top)
{
	const bool was_paused = top->paused;
	bool pressed = false;

	for (int key; !top->quit && !top->err.status && (key = top_screen_key()) != ERR;
	     pressed = true)
		top_press(top, key);
	if (top->paused != was_paused)
		ksym_live_enable(top->profile->feed, was_paused);
	if (was_paused && !top->paused)
		start_interval(top, top->deadline - top->since);
	if (pressed)
		top_screen_draw(top);
}

/* Waits for samples, a key or the next refresh, and handles whichever came. */
static void wait_and_handle(struct top *top)
{
	const struct ksym_feed *feed = top->profile->feed;
	const bool sampling = !top->paused && !feed->ended;
	const int input = ksym_live_wait(sampling ? feed : NULL, top->on_screen ? STDIN_FILENO : -1,
					 top->deadline);
	const bool is_due = sampling && ksym_seconds_now() >= top->deadline;

	top->quit = input & (POLLHUP | POLLERR | POLLNVAL);
	if (sampling && (is_due || !input) && read_samples(top) && (is_due || feed->ended))
		show_refresh(top);
	if (top->on_screen)
		take_keys(top);
}

static bool is_over(const struct top *top)
{
	if (top->err.status || (top->iterations && top->refreshes >= top->iterations))
		return true;
	return top->on_screen ? top->quit : fflush(stdout) || top->profile->feed->ended;
}

static int run_loop(struct top *top)
{
	if (top->on_screen && !top_screen_open())
		return EXIT_UNUSABLE;
	if (top->on_screen && top_build(top))
		top_screen_draw(top);
	ksym_live_enable(top->profile->feed, true);
	start_interval(top, top->on_screen && top->delay > FIRST_DELAY ? FIRST_DELAY : top->delay);
	while (!is_over(top))
		wait_and_handle(top);
	top_screen_close();
	return top->err.status ? cli_fail("%s", top->err.message) : EXIT_DONE;
}

static int run_top(const struct cli *cli)
{
	KSYM_CLEANUP(recording_release)
	struct recording recording = { .no_idle = cli_flag(cli, OPT_NO_IDLE) };
	struct top top = {
		.json = cli_flag(cli, OPT_JSON),
		.unpatched = cli_flag(cli, OPT_UNPATCHED),
		.no_idle = recording.no_idle,
		.row_limit = 20,
		.delay = 2,
		.page = cli_flag(cli, OPT_BY_MODULE) ? TOP_MODULES : TOP_FUNCTIONS,
		.function = KSYM_UNKNOWN,
		.zero = cli_flag(cli, OPT_ZERO),
		.followed = KSYM_UNKNOWN,
	};
	uint64_t frames = 4;

	top.on_screen = !cli_flag(cli, OPT_STDIO) && !top.json && isatty(STDIN_FILENO) &&
			isatty(STDOUT_FILENO);
	snprintf(top.filter, sizeof(top.filter), "%s", cli_value(cli, OPT_FILTER) ?: "");
	if (cli->operand_count)
		return cli_usage_error(cli, "unexpected argument '%s'", cli->operands[0]);
	if (!cli_real(cli, OPT_DELAY, 0.01, 86400, &top.delay) ||
	    !cli_integer(cli, OPT_ITERATIONS, 1, INT32_MAX, &top.iterations) ||
	    !cli_integer(cli, OPT_ENTRIES, 0, INT32_MAX, &top.row_limit) ||
	    !cli_integer(cli, OPT_FREQUENCY, 1, INT32_MAX, &recording.live.frequency) ||
	    !cli_integer(cli, OPT_MAX_STACK, 1, 127, &frames) ||
	    !cli_numbers(cli, OPT_CPU, &recording.options.cpus) ||
	    !cli_numbers(cli, OPT_ATTACH, &recording.live.pids))
		return EXIT_UNUSABLE;
	if (top.on_screen) {
		/* One frame more than is shown tells which stacks go on. */
		recording.options.depth = (uint32_t)frames;
		recording.shows_stacks = true;
		top.row_limit = 0;
	}
	if (!recording_open_live(&recording, cli))
		return EXIT_UNUSABLE;
	/* Tables are rebuilt for as long as this runs; on the heap, the old ones leave holes. */
	mallopt(M_MMAP_THRESHOLD, 64 * KSYM_KIB);
	top.profile = recording.profile;
	top.rates = calloc(recording.feed->events.count, sizeof(*top.rates));

	const int status = top.rates ? run_loop(&top) : cli_fail("out of memory");

	if (status == EXIT_DONE)
		recording_advise(&recording);
	free(top.rates);
	free(top.lines.items);
	free(top.rows.items);
	table_release(&top.text);
	ksym_annotation_release(&top.annotation);
	return status;
}

const struct cli_command top_command = {
	.name = "top",
	.summary = "show the kernel's hottest functions, live",
	.operands = "",
	.description =
		"Samples the running kernel and shows where its time goes. Counts decay by 7/8 at\n"
		"each refresh. On the screen, Enter annotates a function, c shows its callers, m\n"
		"groups by module, / filters, ? lists the other keys and q quits. In a pipe, each\n"
		"refresh is printed instead.\n",
	.examples = "  sudo ksym top\n"
		    "  sudo ksym top -C 0-3 -e cycles -e cache-misses\n"
		    "  sudo ksym top -p 1234 --stdio -n 5 -z\n",
	.options = options,
	.option_count = KSYM_COUNT(options),
	.run = run_top,
};
