#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/select.h>

#include "base/input.h"
#include "cli/log.h"
#include "cli/print/output.h"
#include "oops/pstore.h"

/* The longest that a line from a pipe waits for those after it, which may explain it. */
static const struct timeval longest_wait = { .tv_usec = 100000 };

/* It is global for the sake of a signal handler. */
static struct {
	volatile sig_atomic_t fd, was_interrupted;
	struct ksym_decoder *decoder;
	struct timeval wait_left;
	bool is_utf16;
	int status;
} job;

void cli_log_review(const struct ksym_decoded_line *line)
{
	job.wait_left = longest_wait;
	job.is_utf16 |= line->number == 1 && line->size > 1 && !memcmp(line->text, "\xff\xfe", 2);
	if (line->error && job.status == EXIT_DONE)
		job.status = cli_fail("%s", line->error);
	if (line->warning)
		cli_warn("%s", line->warning);
}

/* On Linux, select() deducts the time that it waited. */
static void flush_if_input_pauses(void)
{
	fd_set input;

	if (job.fd >= FD_SETSIZE)
		return;
	FD_ZERO(&input);
	FD_SET(job.fd, &input);
	if (select(job.fd + 1, &input, NULL, NULL, &job.wait_left) > 0)
		return;
	ksym_decoder_flush(job.decoder);
	job.wait_left = longest_wait;
	fflush(stdout);
}

/* Ctrl-C is how `dmesg -w | ksym decode` ends, and its last line is still due. */
static void end_input(int signal)
{
	const int saved_errno = errno;

	job.was_interrupted = signal;
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), job.fd);
	errno = saved_errno;
}

static int feed_log(bool follows, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_input_freep) struct ksym_input *input = ksym_input_new(job.fd);
	char buffer[64 * KSYM_KIB];
	size_t size = 1;

	if (!input)
		return ksym_fail_memory(err);
	input->before_read = follows ? flush_if_input_pauses : NULL;
	while (size && !ferror(stdout)) {
		if (ksym_input_read(input, buffer, sizeof(buffer), &size, err))
			return (int)err->status;
		if (!ksym_decoder_feed(job.decoder, buffer, size))
			return ksym_fail_memory(err);
	}
	return 0;
}

static const char *name_of(const char *path)
{
	return strcmp(path, "-") == 0 ? "the input" : path;
}

static int feed_file(const char *path, bool is_one_of_several, bool follows, struct ksym_error *err)
{
	const bool from_stdin = strcmp(path, "-") == 0;

	if (is_one_of_several && !ksym_decoder_start_file(job.decoder, path, false))
		return ksym_fail_memory(err);
	job.fd = from_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (job.fd < 0)
		return ksym_fail_errno(err, name_of(path));
	if (from_stdin && isatty(STDIN_FILENO))
		cli_warn("paste the log, then press Ctrl-D");

	const int rc = feed_log(follows, err);

	job.fd = -1;
	return rc ? ksym_fail_in(err, name_of(path)) : 0;
}

static void pass_over_record(const struct ksym_error *err)
{
	job.status = cli_fail("%s", err->message);
}

static int feed_files(const char *const *paths, size_t count, bool follows, struct ksym_error *err)
{
	for (size_t i = 0, records; i < count && !job.was_interrupted; i += records ?: 1) {
		records = ksym_pstore_count_paths(paths + i, count - i);
		if (records ? ksym_pstore_feed(job.decoder, paths + i, records, pass_over_record,
					       err) :
			      feed_file(paths[i], count > 1, follows, err))
			return (int)err->status;
	}
	return 0;
}

int cli_log_read(const struct cli *cli, struct ksym_decoder *decoder, bool follows,
		 struct cli_log *log)
{
	static const char *const standard_input[] = { "-" };
	const size_t count = (size_t)cli->operand_count;
	const char *const *paths = count ? (const char *const *)cli->operands : standard_input;
	const struct sigaction on_interrupt = { .sa_handler = end_input,
						.sa_flags = (int)(SA_RESETHAND | SA_RESTART) };
	struct ksym_error err;

	*log = (struct cli_log){ .name = name_of(count > 1 ? "-" : paths[0]) };
	job.decoder = decoder;
	job.fd = -1;
	job.wait_left = longest_wait;
	sigaction(SIGINT, &on_interrupt, NULL);

	const int rc = feed_files(paths, count ?: 1, follows, &err);

	/* After a failure, the half of a line that is left could pass for a whole one. */
	if (rc)
		ksym_decoder_flush(job.decoder);
	if (rc || (!ksym_decoder_finish(job.decoder, &log->note) && ksym_fail_memory(&err)))
		return cli_fail("%s", err.message);
	log->is_whole = true;
	log->is_utf16 = job.is_utf16;
	return job.status;
}

void cli_log_end(void)
{
	if (job.was_interrupted && !fflush(stdout))
		raise(SIGINT);
}
