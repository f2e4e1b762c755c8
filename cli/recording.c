#include "cli/recording.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "boot/hiding.h"
#include "cli/open.h"
#include "cli/print/answer.h"
#include "cli/print/output.h"
#include "perf/blocked.h"
#include "perf/events.h"

#define QUIET_SECONDS 0.5

/* A directory has a file for each CPU, and live sampling a descriptor for each thread too. */
static void allow_many_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static bool open_feed(struct recording *recording, const struct cli *cli, const char *path)
{
	struct ksym_error err;

	recording->path = path;
	recording->name = strcmp(path, "-") ? path : "standard input";
	allow_many_files();
	if (ksym_feed_open(path, &recording->feed, &err))
		return !cli_fail("%s: %s", recording->name, err.message);
	return ksym_hybrid_join(recording->feed, cli_values_named(cli, "event")) ||
	       !cli_fail("out of memory");
}

bool recording_open(struct recording *recording, const struct cli *cli, const char *path)
{
	struct ksym_setup setup = { .tolerant = recording->tolerant };
	struct ksym_error err;

	if (path && !open_feed(recording, cli, path))
		return false;
	setup.record = path ? recording->feed->boot : NULL;
	return cli_options(cli, &setup.options) &&
	       (!ksym_kernel_open(&setup, &recording->kernel, &err) ||
		!cli_fail("%s", err.message));
}

/* The options, with what the recording needs besides. */
static struct ksym_profile_options full_options(const struct recording *recording)
{
	struct ksym_profile_options options = recording->options;

	if (recording->off_cpu && recording->shows_stacks)
		options.sleep_frames = options.depth + 1;
	if (recording->off_cpu || (recording->no_idle && !recording->shows_stacks))
		options.depth = KSYM_DEPTH_LIMIT;
	if (recording->no_idle)
		options.keys |= KSYM_KEY_PID;
	return options;
}

static bool start_profile(struct recording *recording)
{
	struct ksym_profile_options options = full_options(recording);
	struct ksym_error err;

	if (recording->off_cpu) {
		if (ksym_blocked_open(&recording->feed, ksym_kernel_release(recording->kernel),
				      &options.times, &err))
			return !cli_fail("%s: %s", recording->name, err.message);
		options.times = (struct ksym_numbers){ 0 };
	}
	recording->profile = ksym_profile_new(recording->feed, recording->kernel, &options);
	return recording->profile || !cli_fail("out of memory");
}

bool recording_open_live(struct recording *recording, const struct cli *cli)
{
	struct ksym_error err;
	uint64_t offset;

	recording->name = "live samples";
	recording->live.events = cli_values_named(cli, "event");
	recording->live.switches = recording->off_cpu;
	/* A task that blocks on one of these CPUs may wake up on any. */
	if (!recording->off_cpu)
		recording->live.cpus = recording->options.cpus;
	recording->live.depth =
		(uint32_t)ksym_max(recording->live.depth, full_options(recording).depth);
	allow_many_files();
	if (ksym_live_open(&recording->live, &recording->feed, &err))
		return !cli_fail("%s", err.message);
	if (!recording_open(recording, cli, NULL))
		return false;

	struct ksym_kernel *kernel = recording->kernel;

	if (!ksym_kernel_is_running(kernel))
		return !cli_fail(
			"cannot name live samples from files that are not the running kernel's");
	/* Now, or the samples would show the kernel printing kallsyms for us. */
	ksym_object_symbols(ksym_kernel_core(kernel));
	if (!ksym_kernel_offset(kernel, &offset) && ksym_kernel_hides_addresses(kernel))
		return !cli_fail("no sample would get a name: %s",
				 ksym_boot_hiding(ksym_kernel_boot(kernel))->summary);
	return start_profile(recording);
}

static void show_progress(const struct recording *recording)
{
	const struct ksym_feed *feed = recording->feed;

	if (feed->size)
		cli_progress("reading %s: %.0f%%", recording->name,
			     100.0 * (double)feed->position / (double)feed->size);
	else
		cli_progress("reading %s: %" PRIu64 " MiB", recording->name,
			     feed->position / KSYM_MIB);
}

bool recording_count(struct recording *recording)
{
	const double start = ksym_seconds_now();
	struct ksym_error err;
	int rc = 0;

	if (!start_profile(recording))
		return false;
	while (!rc && !recording->feed->ended) {
		if (ksym_seconds_now() - start > QUIET_SECONDS)
			show_progress(recording);
		rc = ksym_profile_read(recording->profile, &err);
	}
	cli_progress_end();
	if (rc)
		return !cli_fail("%s: %s", recording->name, err.message);
	if (recording->feed->interrupted)
		cli_warn("%s: the recording was interrupted; this is what it holds",
			 recording->name);
	if (recording->feed->sleeps && recording->feed->sleeps->lacks_cpus)
		cli_warn(
			"%s: does not say which CPU lost records, so sleeps shortly before a loss are left out too; give 'perf record' --sample-cpu, and a larger buffer with -m",
			recording->name);
	if (recording->profile->late_changes)
		cli_warn(
			"%s: %" PRIu64
			" records of new commands or BPF programs are too far out of order; some samples may have the name from before",
			recording->name, recording->profile->late_changes);
	return true;
}

static void advise_on_thread_0(const struct recording *recording)
{
	const struct ksym_profile *profile = recording->profile;

	if (profile->has_outsiders &&
	    ksym_first(tally, &profile->tallies,
		       strcmp(profile->comms.items[tally->comm], KSYM_OUTSIDERS) == 0))
		cli_warn("%s: the command " KSYM_OUTSIDERS
			 " is the idle task, and all tasks outside the recorder's pid namespace",
			 recording->name);
	if (recording->no_idle && ksym_first(tally, &profile->tallies, !tally->pid) &&
	    !ksym_first(site, &profile->sites, site->answer.symbol && !site->answer.module))
		cli_warn("%s: --no-idle left out nothing, since it needs the core kernel's symbols",
			 recording->name);
}

void recording_advise(const struct recording *recording)
{
	const struct ksym_profile *profile = recording->profile;
	const struct ksym_unresolved unresolved =
		ksym_profile_unresolved(profile, KSYM_UNKNOWN, recording->no_idle);
	const struct ksym_answer *worst = unresolved.worst;
	struct misses misses = { 0 };

	advise_on_thread_0(recording);
	if (profile->doubts.count)
		cli_warn("%s: unverified: %s", recording->name, ksym_describe_doubts(profile).text);
	if (ksym_first(site, &profile->sites, site->answer.flags & KSYM_LINK_TIME))
		cli_warn(
			"%s: taken as link addresses, because the KASLR offset is not known; " KSYM_KASLR_ADVICE,
			recording->name);
	if (!worst)
		return;

	KSYM_FREED char *query =
		recording->feed->boot && strcmp(recording->path, "-") ?
			ksym_format("-i %s 0x%" PRIx64, recording->path, worst->address) :
			NULL;

	misses_add(&misses, worst, query);
	misses.count = ksym_min(ksym_whole_number(unresolved.samples), SIZE_MAX);
	misses_advise(&misses, recording->kernel);
}

bool cli_numbers(const struct cli *cli, int option, struct ksym_numbers *numbers)
{
	for (const char *const *value = cli_values(cli, option); *value; value++)
		if (!ksym_numbers_parse(ksym_bytes_of(*value), numbers))
			return !cli_usage_error(cli, "--%s takes numbers such as 0,2-5, not '%s'",
						cli->command->options[option].name, *value);
	return true;
}

void recording_release(struct recording *recording)
{
	ksym_profile_free(recording->profile);
	ksym_close(recording->kernel);
	ksym_feed_free(recording->feed);
	free(recording->options.cpus.items);
	free(recording->options.times.items);
	free(recording->live.pids.items);
}

bool recording_open_to_explain(struct recording *recording, const struct cli *cli, const char *path)
{
	*recording = (struct recording){ .options.depth = KSYM_DEPTH_LIMIT, .tolerant = true };
	return recording_open(recording, cli, path) && (!path || recording_count(recording));
}
