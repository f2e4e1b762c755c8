#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/select.h>

#include "base/input.h"
#include "cli/log.h"
#include "cli/open.h"
#include "cli/print/output.h"
#include "dump/dump.h"
#include "kernel/log.h"
#include "oops/decoder.h"
#include "oops/pstore.h"

/* The longest that a line from a pipe waits for those after it, which may explain it. */
static const struct timeval longest_wait = { .tv_usec = 100000 };

/* Far more than the noise on a serial line. */
#define BINARY_LIMIT (256 * KSYM_KIB)

/* It is global for the sake of a signal handler. */
static struct {
	volatile sig_atomic_t fd, was_interrupted;
	struct ksym_decoder *decoder;
	struct timeval wait_left;
	bool is_utf16, has_text;
	int status;

	const char *own_log; /* the dump or the snapshot whose log is meant, or NULL */
	const char **roots;
} job;

static bool put_root_first(struct ksym_options *options, const char *path)
{
	size_t count = 0;

	while (options->roots[count])
		count++;
	job.roots = calloc(count + 2, sizeof(*job.roots));
	if (!job.roots)
		return !cli_fail("out of memory");
	job.roots[0] = path;
	memcpy(job.roots + 1, options->roots, count * sizeof(*job.roots));
	options->roots = job.roots;
	return true;
}

bool cli_log_options(const struct cli *cli, struct ksym_options *options)
{
	job = (__typeof__(job)){ 0 };
	if (!cli_options(cli, options))
		return false;
	if (!cli->operand_count)
		job.own_log = options->vmcore;
	if (cli->operand_count != 1)
		return true;

	const char *path = cli->operands[0];
	const bool is_dump = ksym_is_dump(path);

	if (!is_dump && !ksym_is_snapshot(path))
		return true;
	if (options->vmcore && strcmp(options->vmcore, path) != 0)
		return !cli_usage_error(cli, "%s has a boot of its own, so leave out --vmcore",
					path);
	job.own_log = path;
	if (!is_dump)
		return put_root_first(options, path);
	options->vmcore = path;
	return true;
}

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

/* A dump or a snapshot that can be used has become an option by now. */
static int refuse_boot(const struct ksym_input *input, struct ksym_bytes start,
		       struct ksym_error *err)
{
	const bool is_dump = ksym_looks_like_dump(start);

	if (is_dump && input->unpacker)
		return ksym_fail(
			err, KSYM_EKIND,
			"is a crash dump that is compressed as a whole: unpack it into a file first");
	if (is_dump || ksym_looks_like_snapshot(start))
		return ksym_fail(
			err, KSYM_EKIND,
			"is a %s, which cannot be read from a pipe or beside other logs: name its file alone",
			is_dump ? "crash dump" : "snapshot");
	return 0;
}

/* Of the bytes of one file. A crash may leave any number of zeros in a real log. */
struct census {
	uint64_t size, not_zero, binary;
};

static void count_bytes(struct census *census, const uint8_t *data, size_t size)
{
	uint32_t not_zero = 0, binary = 0;

	for (size_t i = 0; i < size; i++) {
		not_zero += data[i] != 0;
		/* Control characters that neither printk nor a terminal uses. */
		binary += (uint8_t)(data[i] - 2) < 5 || (uint8_t)(data[i] - 16) < 11;
	}
	census->size += size;
	census->not_zero += not_zero;
	census->binary += binary;
}

/* A kernel's image or memory holds the formats of all reports, which would pass for real ones. */
static int refuse_binary(const struct census *census, bool is_at_end, struct ksym_error *err)
{
	if (census->binary > BINARY_LIMIT)
		return ksym_fail(
			err, KSYM_EKIND,
			"is binary data, not a log. If it is a dump, its header is damaged or of an unknown format");
	if (is_at_end && census->size && !census->not_zero)
		return ksym_fail(err, KSYM_EKIND, "holds only zeros: it was never written");
	return 0;
}

static int feed_log(bool copies, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_input_freep) struct ksym_input *input = ksym_input_new(job.fd);
	char buffer[64 * KSYM_KIB];
	struct census census = { 0 };
	size_t size = 1;

	if (!input)
		return ksym_fail_memory(err);
	input->before_read = copies ? flush_if_input_pauses : NULL;
	for (bool is_start = true; size && !ferror(stdout); is_start = false) {
		if (ksym_input_read(input, buffer, sizeof(buffer), &size, err))
			return (int)err->status;
		if (is_start &&
		    refuse_boot(input, (struct ksym_bytes){ (uint8_t *)buffer, size }, err))
			return (int)err->status;
		if (!copies)
			count_bytes(&census, (const uint8_t *)buffer, size);
		if (refuse_binary(&census, !size, err))
			return (int)err->status;
		if (!ksym_decoder_feed(job.decoder, buffer, size))
			return ksym_fail_memory(err);
		job.has_text |= size > 0;
	}
	return 0;
}

static const char *name_of(const char *path)
{
	return strcmp(path, "-") == 0 ? "the input" : path;
}

static int feed_file(const char *path, bool is_one_of_several, bool copies, struct ksym_error *err)
{
	const bool from_stdin = strcmp(path, "-") == 0;

	if (is_one_of_several && !ksym_decoder_start_file(job.decoder, path, false))
		return ksym_fail_memory(err);
	job.fd = from_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (job.fd < 0)
		return ksym_fail_errno(err, name_of(path));
	if (from_stdin && isatty(STDIN_FILENO))
		cli_warn("paste the log, then press Ctrl-D");

	const int rc = feed_log(copies, err);

	job.fd = -1;
	return rc ? ksym_fail_in(err, name_of(path)) : 0;
}

static void pass_over_record(const struct ksym_error *err)
{
	job.status = cli_fail("%s", err->message);
}

static int feed_files(const char *const *paths, size_t count, bool copies, struct ksym_error *err)
{
	for (size_t i = 0, records; i < count && !job.was_interrupted; i += records ?: 1) {
		records = ksym_pstore_count_paths(paths + i, count - i);
		if (records ? ksym_pstore_feed(job.decoder, paths + i, records, pass_over_record,
					       err) :
			      feed_file(paths[i], count > 1, copies, err))
			return (int)err->status;
	}
	return 0;
}

static int feed_own_log(struct ksym_error *err)
{
	if (ksym_decoder_feed_dump(job.decoder, err->message, sizeof(err->message)))
		return 0;
	return (int)(err->status = KSYM_EIO);
}

static bool has_waiting_input(void)
{
	int size;

	return !isatty(STDIN_FILENO) && ioctl(STDIN_FILENO, FIONREAD, &size) == 0 && size > 0;
}

/* Under --root, any text on standard input comes before a snapshot's own log. */
static int feed(const struct cli *cli, bool copies, struct ksym_error *err)
{
	static const char *const standard_input[] = { "-" };

	if (job.own_log && !cli->operand_count && has_waiting_input())
		cli_warn("this is the dump's own log; to read standard input, add '-'");
	if (job.own_log)
		return feed_own_log(err);
	if (cli->operand_count)
		return feed_files((const char *const *)cli->operands, (size_t)cli->operand_count,
				  copies, err);

	const bool has_log = ksym_decoder_has_dump(job.decoder);

	if (!(has_log && isatty(STDIN_FILENO)) && feed_files(standard_input, 1, copies, err))
		return (int)err->status;
	if (!has_log || job.has_text || job.was_interrupted)
		return 0;
	job.own_log = *cli_values(cli, OPT_ROOT);
	return feed_own_log(err);
}

int cli_log_read(const struct cli *cli, struct ksym_decoder *decoder, bool copies,
		 struct cli_log *log)
{
	const struct sigaction on_interrupt = { .sa_handler = end_input,
						.sa_flags = (int)(SA_RESETHAND | SA_RESTART) };
	struct ksym_error err;

	job.decoder = decoder;
	job.fd = -1;
	job.wait_left = longest_wait;
	sigaction(SIGINT, &on_interrupt, NULL);

	const int rc = feed(cli, copies, &err);

	*log = (struct cli_log){
		.name = job.own_log ?: name_of(cli->operand_count == 1 ? cli->operands[0] : "-")
	};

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
	free(job.roots);
	if (job.was_interrupted && !fflush(stdout))
		raise(SIGINT);
}
