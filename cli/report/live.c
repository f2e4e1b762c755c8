#include <errno.h>
#include <math.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "cli/report/report.h"

#define DURATION_LIMIT (365 * 24 * 3600)

struct session {
	struct report *report;
	double duration;

	sigset_t mask_before;
	int signals;

	pid_t child; /* above 0 while it is alive */
	int gate; /* a byte lets the child run its command; the errno comes back if it cannot */
};

static void __attribute__((noreturn)) become_command(const struct session *session, int gate)
{
	const struct cli *cli = session->report->cli;
	char go;

	sigprocmask(SIG_SETMASK, &session->mask_before, NULL);
	/* What it prints must not end up in the input of another program. */
	if (cli_flag(cli, OPT_JSON) || cli_flag(cli, OPT_FOLDED) || cli_flag(cli, OPT_FLAMEGRAPH) ||
	    cli_flag(cli, OPT_PPROF))
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) == 1) {
		execvp(session->report->command[0], session->report->command);
		send(gate, &errno, sizeof(errno), MSG_NOSIGNAL);
	}
	_exit(127);
}

static bool prepare_command(struct session *session)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return false;
	session->gate = ends[0];
	session->child = fork();
	if (!session->child) {
		close(ends[0]);
		become_command(session, ends[1]);
	}
	close(ends[1]);
	return session->child > 0;
}

static bool release_command(const struct session *session)
{
	int failure;

	if (send(session->gate, "", 1, MSG_NOSIGNAL) != 1)
		return false;
	if (TEMP_FAILURE_RETRY(read(session->gate, &failure, sizeof(failure))) <= 0)
		return true;
	errno = failure;
	return false;
}

/* Whether a signal, or the end of the command, asks to stop. */
static bool should_stop(struct session *session)
{
	struct signalfd_siginfo signal;
	int status;

	while (read(session->signals, &signal, sizeof(signal)) > 0)
		if (signal.ssi_signo != SIGCHLD)
			return true;
	if (!session->child || waitpid(session->child, &status, WNOHANG) <= 0)
		return false;
	session->child = 0;
	if (WIFSIGNALED(status))
		cli_warn("%s: %s", session->report->command[0], strsignal(WTERMSIG(status)));
	else if (WEXITSTATUS(status))
		cli_warn("%s exited with status %d", session->report->command[0],
			 WEXITSTATUS(status));
	return true;
}

static void show_progress(const struct ksym_profile *profile, double seconds)
{
	uint64_t samples = 0;

	for (size_t i = 0; i < profile->feed->events.count; i++)
		samples += profile->totals[i].samples[KSYM_IN_KERNEL];
	cli_progress("sampling: %.0f s, %" PRIu64 " kernel samples; Ctrl-C ends it", seconds,
		     samples);
}

static bool sample(struct session *session, struct ksym_profile *profile)
{
	const double start = ksym_seconds_now();
	struct ksym_error err;
	bool stopped = false;

	/* The feed ends early if the command is about to exit, or runs a setuid program. */
	while (!profile->feed->ended || (session->child && !stopped)) {
		ksym_live_wait(profile->feed, session->signals, start + session->duration);
		stopped |= should_stop(session) || ksym_seconds_now() - start >= session->duration;
		if (stopped)
			ksym_live_stop(profile->feed);
		if (ksym_profile_read(profile, &err))
			return !cli_fail("%s", err.message);
		report_save_round(session->report);
		/* A command has the terminal to itself. */
		if (!session->report->command)
			show_progress(profile, ksym_seconds_now() - start);
	}
	cli_progress_end();
	return true;
}

static bool choose_targets(struct session *session)
{
	struct report *report = session->report;
	struct ksym_live_options *options = &report->recording.live;

	if (!cli_numbers(report->cli, OPT_ATTACH, &options->pids))
		return false;
	if (report->command && !prepare_command(session))
		return !cli_fail("cannot start %s: %m", report->command[0]);
	if (options->pids.count || cli_flag(report->cli, OPT_ALL_CPUS))
		return true;
	if (!report->command)
		return cli_numbers(report->cli, OPT_PID, &options->pids);
	options->from_exec = true;
	return ksym_push(&options->pids, (struct ksym_interval){ (uint64_t)session->child,
								 (uint64_t)session->child }) ||
	       !cli_fail("out of memory");
}

static bool open_session(struct session *session)
{
	struct report *report = session->report;
	struct recording *recording = &report->recording;

	if (session->signals < 0)
		return !cli_fail("cannot watch for signals: %m");
	if (!cli_real(report->cli, OPT_DURATION, 0.001, DURATION_LIMIT, &session->duration) ||
	    !cli_integer(report->cli, OPT_FREQUENCY, 1, INT32_MAX, &recording->live.frequency) ||
	    !cli_integer(report->cli, OPT_PERIOD, 1, INT64_MAX, &recording->live.period) ||
	    !choose_targets(session) || !recording_open_live(recording, report->cli) ||
	    !report_start_saving(report))
		return false;
	ksym_live_enable(recording->feed, true);
	return !report->command || release_command(session) ||
	       !cli_fail("cannot run %s: %m", report->command[0]);
}

static bool is_ignored(int signal)
{
	struct sigaction action;

	return !sigaction(signal, NULL, &action) && action.sa_handler == SIG_IGN;
}

bool report_record(struct report *report)
{
	struct session session = { report, .duration = INFINITY, .gate = -1 };
	sigset_t watched;

	sigemptyset(&watched);
	sigaddset(&watched, SIGINT);
	sigaddset(&watched, SIGTERM);
	sigaddset(&watched, SIGCHLD);
	/* A lost terminal must not take the saved samples with it; but nohup means to go on. */
	if (report->output.path && !is_ignored(SIGHUP))
		sigaddset(&watched, SIGHUP);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &watched, &session.mask_before);
	session.signals = signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC);

	const bool has_started = open_session(&session);
	const bool done = has_started && sample(&session, report->recording.profile);

	if (session.child > 0)
		kill(session.child, SIGTERM);
	/* While a second Ctrl-C is still held back. */
	if (has_started)
		report_finish_saving(report);
	ksym_closep(&session.gate);
	ksym_closep(&session.signals);
	sigprocmask(SIG_SETMASK, &session.mask_before, NULL);
	return done;
}
