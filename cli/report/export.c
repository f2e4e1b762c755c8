/* The files that a report writes: its live samples, and a profile for pprof. */
#include <fcntl.h>
#include <zlib.h>

#include "cli/print/answer.h"
#include "cli/report/report.h"
#include "profile/pprof.h"

/* Whether it is packed with gzip, and then starts as those of --pprof do: with a sample type. */
static bool is_pprof(const char *path)
{
	struct stat status;
	gzFile file = !stat(path, &status) && S_ISREG(status.st_mode) ? gzopen(path, "re") : NULL;
	const bool is = file && (!status.st_size || (gzgetc(file) == '\n' && !gzdirect(file)));

	if (file)
		gzclose(file);
	return is;
}

bool report_open_files(struct report *report)
{
	const struct cli *cli = report->cli;
	const char *pprof = cli_value(cli, OPT_PPROF);

	if (!pprof || strcmp(pprof, "-") == 0)
		return true;
	report->pprof = (struct draft){ pprof, cli_flag(cli, OPT_FORCE) || is_pprof(pprof),
					.takes_dash = true };
	return draft_open(&report->pprof);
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
