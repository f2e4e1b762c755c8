/* Downloading a file by its build-id. */
#include <errno.h>

#include "base/library.h"
#include "base/text.h"
#include "files/search.h"

static bool note_failure(const struct ksym_search *search, const struct ksym_error *why)
{
	const struct ksym_attempt attempt = { ksym_search_source(search), KSYM_NO_FILE,
					      .path = KSYM_DEBUGINFOD };

	return ksym_attempts_add(search->attempts, attempt, why) == KSYM_NO_MEMORY;
}

#ifdef KSYM_WITHOUT_debuginfod

bool ksym_debuginfod_visit(struct ksym_search *search, ksym_visit_fn *visit)
{
	(void)visit;
	return note_failure(search, &(struct ksym_error){ KSYM_EUNSUPPORTED,
							  KSYM_BUILT_WITHOUT("libdebuginfod") });
}

#else

#include <elfutils/debuginfod.h>

#define DEFAULT_TIMEOUT 90 /* seconds, as in libdebuginfod */
#define TIMEOUT_MARGIN 3

#define LIBDEBUGINFOD(X)              \
	X(debuginfod_begin)           \
	X(debuginfod_end)             \
	X(debuginfod_find_debuginfo)  \
	X(debuginfod_find_executable) \
	X(debuginfod_get_user_data)   \
	X(debuginfod_set_progressfn)  \
	X(debuginfod_set_user_data)
KSYM_LIBRARY(client, "libdebuginfod.so.1", "debuginfod", LIBDEBUGINFOD);

struct download {
	const struct ksym_search *search;
	long received;
	double last_progress;
	bool stalled;
};

/* 0 for none. */
static uint64_t timeout(void)
{
	const char *text = getenv(DEBUGINFOD_TIMEOUT_ENV_VAR);
	uint64_t value = DEFAULT_TIMEOUT;

	return !text || ksym_parse_number(ksym_bytes_of(text), &value) ? value : 0;
}

/* The library's own time-out starts only once it has connected, so this one backs it up. */
static int on_progress(debuginfod_client *connection, long received, long total)
{
	struct download *download = client.debuginfod_get_user_data(connection);
	const struct ksym_options *options = &download->search->store->options;

	/* With no total, the library counts rounds of waiting rather than bytes. */
	if (received != download->received && (total > 0 || received > (long)KSYM_MIB))
		download->last_progress = ksym_seconds_now();
	download->received = received;
	if (options->progress)
		options->progress(options->progress_context, download->search->module ?: "vmlinux",
				  received > 0 ? (uint64_t)received : 0,
				  total > 0 ? (uint64_t)total : 0);
	download->stalled = timeout() && ksym_seconds_now() - download->last_progress >
						 (double)timeout() + TIMEOUT_MARGIN;
	return download->stalled;
}

/* A server that cannot be reached is not asked again, or each module would wait for it in turn. */
static bool note_problem(const struct ksym_search *search, int problem)
{
	struct ksym_error why;

	if (problem == ETIME || problem == ECONNREFUSED || problem == EHOSTUNREACH)
		search->store->debuginfod_problem = problem;
	errno = problem;
	if (problem == ENOENT)
		ksym_error_set(&why, KSYM_ENOENT, "no server has the build-id %s",
			       ksym_build_id_hex(&search->want.build_id).text);
	else if (problem == ETIME)
		ksym_error_set(&why, KSYM_EIO,
			       "timed out: " DEBUGINFOD_TIMEOUT_ENV_VAR
			       " sets the seconds to wait");
	else
		ksym_fail_errno(&why, "the download failed");
	return note_failure(search, &why);
}

static bool fetch(struct ksym_search *search, debuginfod_client *connection, bool debug_file,
		  ksym_visit_fn *visit)
{
	const struct ksym_build_id *id = &search->want.build_id;
	struct download download = { search, .last_progress = ksym_seconds_now() };
	KSYM_FREED char *path = NULL;

	if (search->store->debuginfod_problem)
		return note_problem(search, search->store->debuginfod_problem);
	client.debuginfod_set_user_data(connection, &download);

	KSYM_CLOSED int fd =
		debug_file ?
			client.debuginfod_find_debuginfo(connection, id->bytes, id->size, &path) :
			client.debuginfod_find_executable(connection, id->bytes, id->size, &path);

	if (fd < 0)
		return note_problem(search, download.stalled ? ETIME : -fd);

	KSYM_FREED struct ksym_path *fetched = ksym_path_new(path);

	return fetched ? visit(search, fetched) : note_problem(search, ENOMEM);
}

bool ksym_debuginfod_visit(struct ksym_search *search, ksym_visit_fn *visit)
{
	const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
	debuginfod_client *connection = NULL;
	struct ksym_error why;

	if (!search->want.build_id.size)
		ksym_error_set(&why, KSYM_ENOENT,
			       "cannot be asked, because the build-id is not known");
	else if (!servers || !*servers)
		ksym_error_set(&why, KSYM_ENOENT,
			       "no server is named: set " DEBUGINFOD_URLS_ENV_VAR);
	else if (!client_load(&why) && !(connection = client.debuginfod_begin()))
		ksym_fail_memory(&why);
	if (!connection)
		return note_failure(search, &why);
	client.debuginfod_set_progressfn(connection, on_progress);

	/* A module's own file is smaller, but a kernel's may be a boot image or not served. */
	const bool debug_first = search->need == KSYM_NEED_DWARF ||
				 (search->need == KSYM_NEED_SYMBOLS && !search->module);
	const bool done =
		fetch(search, connection, debug_first, visit) ||
		(search->need != KSYM_NEED_DWARF && fetch(search, connection, !debug_first, visit));

	client.debuginfod_end(connection);
	return done;
}

#endif
