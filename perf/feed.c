/* Opens a recording with the reader that its contents call for. */
#include <fcntl.h>

#include "perf/private.h"

/* From `perf record --kcore`. It lists the modules too, so the file "modules" adds nothing. */
#define SAVED_KALLSYMS "kcore_dir/kallsyms"

/* `fd` need not stay open. */
static int open_by_content(int fd, int directory, struct ksym_feed **out, struct ksym_error *err)
{
	const int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (copy < 0)
		return ksym_fail_errno(err, NULL);

	KSYM_CLEANUP(ksym_input_freep) struct ksym_input *input = ksym_input_new(copy);
	struct ksym_bytes start;

	if (!input)
		return ksym_fail_memory(err);
	if (ksym_input_peek(input, KSYM_PIPE_HEADER_SIZE, &start, err))
		return (int)err->status;
	if (!start.size)
		return ksym_fail(err, KSYM_EKIND, "is empty");
	*out = NULL;

	const int rc = ksym_is_perf_data(start) ?
			       ksym_perf_data_open(input, start, directory, out, err) :
			       ksym_address_list_open(input, out, err);

	if (!*out)
		return KSYM_ENOMEM;
	(*out)->input = KSYM_TAKE(input);
	return rc;
}

int ksym_feed_open(const char *path, struct ksym_feed **out, struct ksym_error *err)
{
	if (strcmp(path, "-") == 0)
		return open_by_content(STDIN_FILENO, -1, out, err);
	if (ksym_is_dump(path))
		return ksym_fail(err, KSYM_EKIND,
				 "is a crash dump, not a recording; name it with --vmcore");

	KSYM_CLOSED int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return ksym_fail_errno(err, NULL);
	if (!S_ISDIR(status.st_mode))
		return open_by_content(fd, -1, out, err);

	KSYM_CLOSED int inner = openat(fd, "data", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (inner < 0 && errno == ENOENT)
		return ksym_fail(err, KSYM_EKIND,
				 "is a directory, but has no file 'data' from perf");
	if (inner < 0)
		return ksym_fail_errno(err, "data");
	if (open_by_content(inner, fd, out, err))
		return (int)err->status;
	if (!fstatat(fd, SAVED_KALLSYMS, &status, 0) && S_ISREG(status.st_mode) &&
	    !((*out)->kallsyms = ksym_format("%s/" SAVED_KALLSYMS, path)))
		return ksym_fail_memory(err);
	if ((*out)->boot)
		(*out)->boot->kallsyms = (*out)->kallsyms;
	return 0;
}

void ksym_feed_free(struct ksym_feed *feed)
{
	if (!feed)
		return;
	if (feed->release)
		feed->release(feed);
	ksym_input_free(feed->input);
	ksym_feed_free(feed->source);
	ksym_each(event, &feed->events)
		free(event->name);
	free(feed->events.items);
	free(feed->early.items);
	ksym_names_release(&feed->early.names);
	free(feed->joined_events);
	free(feed->kallsyms);
	free(feed->switch_format);
	free(feed);
}
