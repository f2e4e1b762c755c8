/* The files that a report writes: its live samples, a profile for pprof, and a flame graph. */
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <zlib.h>

#include "cli/print/answer.h"
#include "cli/report/report.h"
#include "profile/pprof.h"

static bool is_pprof(const char *path)
{
	struct stat status;
	char start[sizeof(KSYM_PPROF_START) - 1];
	gzFile file = !stat(path, &status) && S_ISREG(status.st_mode) ? gzopen(path, "re") : NULL;
	const bool is = file && (!status.st_size ||
				 (gzfread(start, sizeof(start), 1, file) && !gzdirect(file) &&
				  memcmp(start, KSYM_PPROF_START, sizeof(start)) == 0));

	if (file)
		gzclose(file);
	return is;
}

static bool is_svg(const char *path)
{
	KSYM_CLOSED int fd = open(path, O_RDONLY | O_CLOEXEC);
	char start[512] = "";

	return read(fd, start, sizeof(start) - 1) > 0 && *start == '<' && strstr(start, "<svg");
}

/* A pipe, a device or a file in a read-only folder gets no draft, and is written in place. */
static bool open_graph(struct report *report, const char *path)
{
	struct stat status;
	const bool exists = stat(path, &status) == 0;

	if (exists && access(path, W_OK))
		return !cli_fail("%s: %m", path);
	if (exists && S_ISREG(status.st_mode) && status.st_size && !is_svg(path))
		return !cli_fail(
			"%s: exists and is no SVG file; --flamegraph takes the file to write, and -i the recording",
			path);
	/* An empty file has nothing to lose, and may be where /dev/stdout leads. */
	if (exists ? !S_ISREG(status.st_mode) || !status.st_size : !lstat(path, &status))
		return true;
	report->graph_path = realpath(path, NULL);
	path = report->graph_path ?: path;
	if (exists && access(dirname(ksym_sprintf("%s", path)), W_OK))
		return true;
	report->graph = (struct draft){ path, .may_replace = true };
	if (!draft_open(&report->graph))
		return false;
	if (exists)
		fchmod(report->graph.fd, status.st_mode & ACCESSPERMS);
	return true;
}

static bool open_output(struct report *report, const char *path)
{
	report->output = (struct draft){ path, cli_flag(report->cli, OPT_FORCE), .is_private = true,
					 .is_precious = true };
	if (!draft_open(&report->output))
		return false;
	report->recording.live.writer = ksym_writer_new(report->output.fd);
	return report->recording.live.writer || !cli_fail("out of memory");
}

bool report_open_files(struct report *report)
{
	const struct cli *cli = report->cli;
	const char *output = cli_value(cli, OPT_OUTPUT), *pprof = cli_value(cli, OPT_PPROF);
	const char *graph = cli_value(cli, OPT_FLAMEGRAPH);

	if (graph && strcmp(graph, "-") && !open_graph(report, graph))
		return false;
	if (output && !open_output(report, output))
		return false;
	if (!pprof || strcmp(pprof, "-") == 0)
		return true;
	report->pprof = (struct draft){ pprof, cli_flag(cli, OPT_FORCE) || is_pprof(pprof),
					.takes_dash = true };
	return draft_open(&report->pprof);
}

bool report_start_saving(struct report *report)
{
	struct ksym_writer *writer = report->recording.live.writer;
	struct ksym_error err;

	if (!writer)
		return true;
	/* So that 'ulimit -f' is like a full disk. A command has been forked by now. */
	signal(SIGXFSZ, SIG_IGN);
	return !ksym_writer_start(writer, report->recording.kernel, &err) ||
	       !cli_fail("%s: %s", report->output.path, err.message);
}

/* Sampling goes on without the file, so that a command is not cut short. */
void report_save_round(struct report *report)
{
	struct ksym_writer *writer = report->recording.live.writer;
	struct ksym_error err;

	if (!writer || !ksym_writer_end_round(writer, &err) || report->is_unsaved)
		return;
	cli_progress_end();
	cli_warn("%s: %s; no more samples are saved", report->output.path, err.message);
	report->is_unsaved = true;
}

void report_finish_saving(struct report *report)
{
	struct ksym_writer *writer = report->recording.live.writer;
	const char *path = report->output.path;
	struct ksym_error err;
	uint64_t unsaved = 0;

	if (!writer)
		return;
	if (ksym_writer_finish(writer, &unsaved, &err) ? cli_fail("%s: %s", path, err.message) :
							 !draft_publish(&report->output)) {
		report->is_unsaved = true;
	} else if (unsaved) {
		cli_warn("%s: saved all but the last %" PRIu64 " sample%s: %s", path, unsaved,
			 plural(unsaved), err.message);
		report->is_unsaved = true;
	} else {
		cli_warn("saved %s%s; it reveals the kernel's addresses, so share it with care",
			 path, report->recording.off_cpu ? ", to read with --off-cpu" : "");
	}
}

bool report_write_pprof(struct report *report, const struct ksym_view *view)
{
	struct draft *file = &report->pprof;
	struct ksym_object *without_lines;
	struct ksym_error err;

	if (ksym_write_pprof(file->path ? file->fd : STDOUT_FILENO, view, &without_lines, &err))
		return !cli_fail("%s: %s", file->path ?: "standard output", err.message);
	if (without_lines)
		advise(view->profile->kernel, without_lines, KSYM_NO_DWARF);
	return !file->path || draft_publish(file);
}

static FILE *open_graph_stream(const struct report *report, const char *path)
{
	if (!report->graph.path)
		return strcmp(path, "-") ? fopen(path, "we") : stdout;

	int copy = fcntl(report->graph.fd, F_DUPFD_CLOEXEC, 0);
	FILE *out = copy < 0 ? NULL : fdopen(copy, "w");

	if (!out)
		ksym_closep(&copy);
	return out;
}

bool report_write_graph(struct report *report, const struct ksym_view *view)
{
	const char *path = cli_value(report->cli, OPT_FLAMEGRAPH);
	FILE *out = open_graph_stream(report, path);

	if (!out)
		return !cli_fail("%s: %m", path);

	const bool drawn = ksym_write_flame_graph(out, view);

	if (out != stdout && ferror(out) | fclose(out))
		return !cli_fail("%s: %m", path);
	if (!drawn)
		return !cli_fail("out of memory");
	return !report->graph.path || draft_publish(&report->graph);
}
