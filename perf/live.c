/* A feed from the running kernel. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "perf/writing.h"

#define LONGEST_SLEEP 0.25 /* samples must be named while their module is still there */

/* All events and threads of one CPU share the ring of the first. */
struct cpu {
	int number;
	int watch_fd; /* see watch_generated_code() */
	struct ksym_ring ring;
};

struct live {
	struct ksym_feed feed;
	const struct ksym_live_options *options;
	struct ksym_records targets; /* to open events for */
	KSYM_VECTOR(struct cpu) cpus;
	KSYM_VECTOR(int) fds;
	size_t fds_alive;
	int epoll;
	bool has_started, stopped, lacked_memory;
	bool counts_losses; /* the kernel does, for each event: from Linux 6.0 on */
	bool has_provoked;
	struct perf_event_attr dummy; /* takes no samples; its records end like the first event's */

	size_t rings_read; /* in this read */
	uint64_t first_sweep_end;

	struct ksym_parser parser;
	uint8_t spare[UINT16_MAX];
};

static struct live *live_of(const struct ksym_feed *feed)
{
	return (struct live *)(feed->source ?: feed);
}

/* Tasks that are asleep leave no record of how long the feed went on. */
static void mark_stopped(struct live *live)
{
	if (!live->stopped)
		live->feed.last_time = ksym_nanoseconds_now(KSYM_SAMPLE_CLOCK);
	live->stopped = true;
}

/* The event of a thread hangs up when the thread and its children are gone. */
static void notice_exits(struct live *live)
{
	struct epoll_event events[64];

	for (int count = KSYM_COUNT(events); count == KSYM_COUNT(events);) {
		const int ready = epoll_wait(live->epoll, events, KSYM_COUNT(events), 0);

		count = 0;
		for (int i = 0; i < ready; i++)
			if (events[i].events & EPOLLHUP)
				count += !epoll_ctl(live->epoll, EPOLL_CTL_DEL, events[i].data.fd,
						    NULL);
		live->fds_alive -= (size_t)count;
	}
	if (!live->fds_alive)
		mark_stopped(live);
}

/* The kernel tells of a loss only with the ring's next record, and there will be none. */
static void count_last_losses(struct live *live)
{
	uint64_t lost = 0;

	ksym_each(fd, &live->fds) {
		struct {
			uint64_t value, lost;
		} counts;

		if (read(*fd, &counts, sizeof(counts)) == sizeof(counts))
			lost += counts.lost;
	}
	if (lost <= live->feed.lost)
		return;
	live->feed.lost = lost;
	if (live->options->writer)
		ksym_synthesize_total_loss(live->options->writer, lost, live->feed.last_time);
}

/* Where there are no such counts, that takes one more record. Whether there is any to read. */
static bool provoke_last_losses(struct live *live)
{
	bool any = false;

	if (live->counts_losses || live->has_provoked)
		return false;
	live->has_provoked = true;
	ksym_each(cpu, &live->cpus)
		any |= cpu->ring.was_full &&
		       ksym_host_provoke_record(cpu->number, &cpu->ring, live->dummy);
	return any;
}

/*
 * A read goes through every ring twice. What the second sweep finds may be older than the end of
 * the first, but nothing after it is.
 */
static int next(struct ksym_feed *feed, struct ksym_record *record, struct ksym_error *err)
{
	struct live *live = (struct live *)feed;
	struct ksym_writer *writer = live->options->writer;
	const size_t rings = live->cpus.count;
	struct ksym_perf_record raw;

	if (live->lacked_memory)
		return ksym_fail_memory(err);
	if (!live->rings_read && !live->cpus.items[0].ring.is_reading)
		notice_exits(live);
	for (; live->rings_read < 2 * rings; live->rings_read++) {
		const bool is_first = live->rings_read < rings;
		struct ksym_ring *ring =
			&live->cpus.items[live->rings_read - (is_first ? 0 : rings)].ring;

		while (ring->control && ksym_ring_next(ring, live->spare, &raw)) {
			const int rc = ksym_parser_read(&live->parser, &raw, record, err);

			if (!rc && writer)
				ksym_writer_add_record(writer, &raw, record);
			if (rc || record->kind)
				return rc;
		}
		if (is_first)
			live->first_sweep_end = live->parser.latest;
	}
	if (writer)
		writer->settled = live->first_sweep_end;
	/* A read ends with one record that says so, and then with none. */
	*record = (struct ksym_record){ KSYM_RECORD_SETTLED, .time = live->first_sweep_end };
	if (live->rings_read++ > 2 * rings) {
		record->kind = KSYM_RECORD_NONE;
		live->rings_read = 0;
		if (live->stopped && !feed->ended && !provoke_last_losses(live)) {
			count_last_losses(live);
			feed->ended = true;
		}
	}
	return 0;
}

/* No record will name the threads that are there already. */
static bool name_threads(struct ksym_records *names)
{
	const struct ksym_record outsiders = { KSYM_RECORD_COMM, .name = KSYM_OUTSIDERS };

	return ksym_host_threads(&(struct ksym_numbers){ 0 }, names) &&
	       (!ksym_host_hides_tasks() || ksym_records_add(names, outsiders));
}

static void start(struct live *live, struct ksym_feed *feed)
{
	struct ksym_writer *writer = live->options->writer;

	if (feed->wants_tasks || writer)
		live->lacked_memory = !name_threads(&feed->early);
	if (writer)
		ksym_synthesize_threads(writer, &feed->early);
	live->feed.first_time = ksym_nanoseconds_now(KSYM_SAMPLE_CLOCK);
	live->feed.epoch = ksym_nanoseconds_now(CLOCK_REALTIME) - live->feed.first_time;
}

void ksym_live_enable(struct ksym_feed *feed, bool enabled)
{
	struct live *live = live_of(feed);

	if (enabled && !live->has_started)
		start(live, feed);
	if (!enabled || live->has_started || !live->options->from_exec)
		ksym_each(fd, &live->fds)
			ioctl(*fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	live->has_started = true;
}

void ksym_live_stop(struct ksym_feed *feed)
{
	ksym_live_enable(feed, false);
	mark_stopped(live_of(feed));
}

int ksym_live_wait(const struct ksym_feed *feed, int fd, double deadline)
{
	const double left = deadline - ksym_seconds_now();
	const double sleep = left < LONGEST_SLEEP ? left : LONGEST_SLEEP;
	const int milliseconds = sleep > 0 ? (int)(sleep * 1000) + 1 : 0;
	struct pollfd waits[] = { { fd, POLLIN, 0 },
				  { feed ? live_of(feed)->epoll : -1, POLLIN, 0 } };

	poll(waits, KSYM_COUNT(waits), feed ? milliseconds : -1);
	return waits[0].revents;
}

static int open_instance(struct live *live, const char *name, struct perf_event_attr *attr,
			 pid_t tid, struct cpu *cpu, struct ksym_error *err)
{
	if (!ksym_reserve(&live->fds, 1))
		return ksym_fail_memory(err);

	const int fd = ksym_host_open_event(attr, tid, cpu->number);
	struct epoll_event interest = { EPOLLIN, { .fd = fd } };
	uint64_t id;

	if (fd < 0 && errno == EPERM && attr->sample_type & PERF_SAMPLE_RAW && geteuid())
		return ksym_fail(
			err, KSYM_EACCES,
			"saving the fields of %s needs root, CAP_PERFMON, or 'sysctl kernel.perf_event_paranoid=-1'",
			name);
	/* A thread may exit at any moment. */
	if (fd < 0)
		return errno == ESRCH ? 0 :
					ksym_host_refusal(name, !live->options->pids.count, err);
	live->fds.items[live->fds.count++] = fd;
	live->fds_alive++;
	if (ksym_ring_attach(&cpu->ring, fd, name, err))
		return (int)err->status;
	if (ioctl(fd, PERF_EVENT_IOC_ID, &id) ||
	    epoll_ctl(live->epoll, EPOLL_CTL_ADD, fd, &interest))
		return ksym_fail_errno(err, name);
	if (live->options->writer)
		ksym_writer_add_id(live->options->writer, id);
	return ksym_parser_add_id(&live->parser, id) ? 0 : ksym_fail_memory(err);
}

static int choose_rate(const struct ksym_live_options *options, struct perf_event_attr *attr,
		       struct ksym_error *err)
{
	const uint64_t limit = (uint64_t)ksym_host_setting("perf_event_max_sample_rate", INT32_MAX);

	if (options->switches || options->period ||
	    (!options->frequency && attr->type == PERF_TYPE_TRACEPOINT)) {
		attr->sample_period = options->period ?: 1;
		/* One hit may count for many, such as nanoseconds. It is then still one sample. */
		if (attr->type == PERF_TYPE_TRACEPOINT && attr->sample_period == 1)
			attr->sample_type |= PERF_SAMPLE_PERIOD;
		return 0;
	}
	if (options->frequency > limit)
		return ksym_fail(err, KSYM_ELIMIT,
				 "kernel.perf_event_max_sample_rate allows no more than %" PRIu64
				 " samples a second",
				 limit);
	attr->freq = true;
	attr->sample_freq = options->frequency ?: ksym_min(KSYM_DEFAULT_FREQUENCY, limit);
	attr->sample_type |= PERF_SAMPLE_PERIOD;
	return 0;
}

/*
 * A sampling event hears only of the BPF programs that are loaded by its processes and on its CPU,
 * and of none during a pause. A new program would then get the name of the last one at its address.
 * This event hears of all, provided that the user may watch the whole system; false if not.
 */
static bool watch_generated_code(struct cpu *cpu, struct perf_event_attr attr)
{
	attr.ksymbol = true;
	cpu->watch_fd = ksym_host_open_event(&attr, -1, cpu->number);
	return cpu->watch_fd >= 0 && attr.ksymbol &&
	       !ksym_ring_attach(&cpu->ring, cpu->watch_fd, NULL, KSYM_IGNORE);
}

/* Call this with the first event, as the kernel accepted it. */
static void follow_first_event(struct live *live, const struct perf_event_attr *first)
{
	live->counts_losses = first->read_format & KSYM_FORMAT_LOST;
	live->dummy = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(live->dummy),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = first->sample_type,
		.use_clockid = first->use_clockid,
		.clockid = first->clockid,
		.sample_id_all = true,
	};
	ksym_each(cpu, &live->cpus)
		live->feed.misses_generated |= !watch_generated_code(cpu, live->dummy);
}

static int open_event(struct live *live, const char *name, struct ksym_error *err)
{
	const struct ksym_live_options *options = live->options;
	const bool tracks = !live->feed.events.count;
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
			       (options->depth ? PERF_SAMPLE_CALLCHAIN : 0),
		.read_format = KSYM_FORMAT_LOST,
		.disabled = true,
		.inherit = options->pids.count > 0,
		.enable_on_exec = options->from_exec,
		.exclude_callchain_user = true,
		.sample_id_all = true,
		.comm = tracks,
		.task = tracks,
		.ksymbol = tracks,
		.context_switch = options->switches,
		.use_clockid = true,
		.clockid = KSYM_SAMPLE_CLOCK,
	};
	int rc = ksym_event_parse(name, &attr, err) ?: choose_rate(options, &attr, err);

	/* perf crashes on a sample of a tracepoint that lacks its fields. */
	if (options->writer && attr.type == PERF_TYPE_TRACEPOINT)
		attr.sample_type |= PERF_SAMPLE_RAW;

	/* These let --off-cpu read the file, unless a task could wake up on another CPU. */
	if (options->writer && !options->cpus.count && ksym_event_is_switch(name))
		attr.context_switch = true;

	/* Unwinding is most of what a sample costs. */
	if ((int64_t)options->depth < ksym_host_setting("perf_event_max_stack", 0))
		attr.sample_max_stack = (uint16_t)(options->depth + 1);

	/* For a generic event, the kernel itself finds the PMU of each CPU. */
	const bool is_raw = attr.type == PERF_TYPE_RAW;

	ksym_each(cpu, &live->cpus) {
		if (!ksym_numbers_admit(&options->cpus, (uint64_t)cpu->number))
			continue;
		if (is_raw)
			attr.type = ksym_host_raw_type(cpu->number);
		ksym_each(thread, &live->targets)
			rc = rc ?: open_instance(live, name, &attr, (pid_t)thread->tid, cpu, err);
	}
	if (rc)
		return rc;
	if (tracks)
		follow_first_event(live, &attr);

	const struct ksym_layout layout = { .sample_type = attr.sample_type,
					    .period = attr.sample_period,
					    .has_trailer = true };

	if (ksym_parser_add_event(&live->parser, layout, strdup(name), err))
		return (int)err->status;

	struct ksym_event *event = &live->feed.events.items[live->feed.events.count - 1];

	event->type = attr.type;
	event->config = attr.config;
	event->takes_every_hit = !attr.freq && attr.sample_period == 1;
	event->records_switches = attr.context_switch;
	if (options->writer)
		ksym_writer_add_event(options->writer, &attr, name);
	return 0;
}

static int open_events(struct live *live, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_names_release) struct ksym_names names = { 0 };
	int rc = 0;

	/* Unlike sched:sched_switch, this needs neither tracefs nor more permission. */
	if (live->options->switches)
		return open_event(live, "context-switches", err);
	for (const char *const *list = live->options->events; list && *list; list++)
		rc = rc ?: ksym_event_expand(*list, &names, err);
	ksym_each(name, &names)
		rc = rc ?: open_event(live, *name, err);
	if (rc || live->feed.events.count)
		return rc;
	rc = open_event(live, "cycles", err);
	if (rc == KSYM_EUNSUPPORTED && !live->fds.count)
		return open_event(live, "cpu-clock", err);
	return rc;
}

static int choose_cpus(struct live *live, const struct ksym_numbers *wanted, struct ksym_error *err)
{
	KSYM_FREED struct ksym_numbers online = { 0 };
	int rc = ksym_read_cpus("/sys/devices/system/cpu/online", &online, err);

	for (size_t i = 0; i < wanted->count && !rc; i++)
		if (!ksym_numbers_admit(&online, wanted->items[i].first))
			return ksym_fail(err, KSYM_ENOENT, "CPU %" PRIu64 " is not online",
					 wanted->items[i].first);
	ksym_each(span, &online)
		for (uint64_t number = span->first; number <= span->last; number++)
			if (!ksym_push(&live->cpus, (struct cpu){ (int)number, .watch_fd = -1 }))
				return ksym_fail_memory(err);
	return rc;
}

static int choose_targets(const struct ksym_numbers *pids, struct ksym_records *targets,
			  struct ksym_error *err)
{
	if (!(pids->count ? ksym_host_threads(pids, targets) :
			    ksym_push(targets, (struct ksym_record){ .tid = (uint32_t)-1 })))
		return ksym_fail_memory(err);
	for (size_t i = 0; i < pids->count; i++) {
		const struct ksym_numbers one = { &pids->items[i], .count = 1 };

		if (!ksym_first(thread, targets, ksym_numbers_admit(&one, thread->pid)))
			return ksym_fail(err, KSYM_ENOENT, "there is no process %" PRIu64,
					 pids->items[i].first);
	}
	return 0;
}

static void release(struct ksym_feed *feed)
{
	struct live *live = (struct live *)feed;

	ksym_each(cpu, &live->cpus) {
		ksym_ring_unmap(&cpu->ring);
		ksym_closep(&cpu->watch_fd);
	}
	ksym_each(fd, &live->fds)
		close(*fd);
	ksym_closep(&live->epoll);
	free(live->cpus.items);
	free(live->fds.items);
	free(live->targets.items);
	ksym_names_release(&live->targets.names);
	ksym_parser_release(&live->parser);
}

int ksym_live_open(const struct ksym_live_options *options, struct ksym_feed **out,
		   struct ksym_error *err)
{
	struct live *live = calloc(1, sizeof(*live));

	if (!live)
		return ksym_fail_memory(err);
	live->feed = (struct ksym_feed){ .next = next, .release = release, .is_live = true };
	live->parser.feed = &live->feed;
	live->options = options;
	if (options->writer) {
		options->writer->parser = &live->parser;
		options->writer->options = options;
	}
	live->epoll = epoll_create1(EPOLL_CLOEXEC);
	*out = &live->feed;

	int rc = live->epoll < 0 ? ksym_fail_errno(err, "epoll") : 0;

	rc = rc ?: choose_cpus(live, &options->cpus, err);
	rc = rc ?: choose_targets(&options->pids, &live->targets, err);
	return rc ?: open_events(live, err);
}
