#include "samples/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/decompress.h"
#include "samples/header.h"
#include "samples/list.h"
#include "samples/perfdata.h"

static int open_by_content(int fd, int directory, struct ksym_feed **out, struct ksym_error *err)
{
	uint8_t buffer[KSYM_PIPE_HEADER_SIZE];
	struct ksym_bytes start = { buffer, 0 };

	for (ssize_t got = 1; got && start.size < sizeof(buffer); start.size += (size_t)got) {
		got = TEMP_FAILURE_RETRY(
			read(fd, buffer + start.size, sizeof(buffer) - start.size));
		if (got < 0)
			return ksym_fail_errno(err, NULL);
	}
	if (ksym_is_perf_data(start))
		return ksym_perf_data_open(fd, start, directory, out, err);
	if (!start.size)
		return ksym_fail(err, KSYM_EKIND, "is empty");
	if (ksym_compressor_name(start))
		return ksym_fail(err, KSYM_EKIND,
				 "is compressed with %s; unpack it, or pipe it into '-i -'",
				 ksym_compressor_name(start));
	return ksym_address_list_open(fd, start, out, err);
}

/* `fd` need not stay open. */
static int open_fd(int fd, struct ksym_feed **out, struct ksym_error *err)
{
	return open_by_content(fd, -1, out, err);
}

int ksym_feed_open(const char *path, struct ksym_feed **out, struct ksym_error *err)
{
	if (strcmp(path, "-") == 0)
		return open_fd(STDIN_FILENO, out, err);

	KSYM_CLOSED int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return ksym_fail_errno(err, NULL);
	if (!S_ISDIR(status.st_mode))
		return open_fd(fd, out, err);

	KSYM_CLOSED int inner = openat(fd, "data", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (inner < 0 && errno == ENOENT)
		return ksym_fail(err, KSYM_EKIND,
				 "is a directory, but has no file 'data' from perf");
	return inner < 0 ? ksym_fail_errno(err, "data") : open_by_content(inner, fd, out, err);
}

bool ksym_feed_add_event(struct ksym_feed *feed, struct ksym_event event)
{
	if (event.name && ksym_push(&feed->events, event))
		return true;
	free(event.name);
	return false;
}

void ksym_feed_free(struct ksym_feed *feed)
{
	if (!feed)
		return;
	feed->release(feed);
	ksym_each(event, &feed->events)
		free(event->name);
	free(feed->events.items);
	free(feed);
}
