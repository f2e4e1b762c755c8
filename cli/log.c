#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/select.h>

#include "base/input.h"
#include "cli/log.h"
#include "cli/print/output.h"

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

int cli_log_read(const struct cli *cli, struct ksym_decoder *decoder, bool follows,
		 struct cli_log *log)
{
	const char *path = cli->operands[0];
	const bool from_stdin = !path || strcmp(path, "-") == 0;
	const struct sigaction on_interrupt = { .sa_handler = end_input,
						.sa_flags = (int)(SA_RESETHAND | SA_RESTART) };
	struct ksym_error err;

	*log = (struct cli_log){ .name = from_stdin ? "the input" : path };
	if (cli->operand_count > 1)
		return cli_usage_error(cli, "%s reads one log; join several with cat",
				       cli->command->name);
	job.decoder = decoder;
	job.fd = from_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (job.fd < 0)
		return cli_fail("%s: %m", log->name);
	if (from_stdin && isatty(STDIN_FILENO))
		cli_warn("paste the log, then press Ctrl-D");
	job.wait_left = longest_wait;
	sigaction(SIGINT, &on_interrupt, NULL);

	int rc = feed_log(follows, &err);

	job.fd = -1;

	/* After a failure, the half of a line that is left could pass for a whole one. */
	ksym_decoder_flush(job.decoder);
	if (rc || (!ksym_decoder_finish(job.decoder, &log->note) && ksym_fail_memory(&err)))
		return cli_fail("%s: %s", log->name, err.message);
	log->is_whole = true;
	log->is_utf16 = job.is_utf16;
	return job.status;
}

void cli_log_end(void)
{
	if (job.was_interrupted && !fflush(stdout))
		raise(SIGINT);
}
