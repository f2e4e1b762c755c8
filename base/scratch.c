#include "base/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/text.h"

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status;
	(void)walk;
	unlinkat(AT_FDCWD, path, kind == FTW_DP ? AT_REMOVEDIR : 0);
	return 0;
}

static void remove_tree(const char *path)
{
	nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* It keeps no other descriptor, so that nobody waits on it for the end of a pipe. */
static _Noreturn void run_janitor(const char *path, int lifeline)
{
	char byte;

	dup2(lifeline, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	if (read(STDIN_FILENO, &byte, 1) == 0)
		remove_tree(path);
	_exit(0);
}

static bool start(struct ksym_scratch *scratch)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return false;

	KSYM_CLOSED int far_end = ends[0];

	scratch->lifeline = ends[1];
	if (!mkdtemp(scratch->path))
		return false;
	scratch->fd = open(scratch->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	scratch->janitor = scratch->fd < 0 ? -1 : fork();
	if (!scratch->janitor)
		run_janitor(scratch->path, far_end);
	/* In a group of its own, it escapes whatever is sent to the whole job. */
	return scratch->janitor > 0 && setpgid(scratch->janitor, 0) == 0;
}

int ksym_scratch_new(const char *parent, struct ksym_scratch **out, struct ksym_error *err)
{
	KSYM_OWNED(ksym_scratch) scratch = malloc(sizeof(*scratch));
	sigset_t all, before;

	if (!scratch)
		return ksym_fail_memory(err);
	parent = parent ? parent : secure_getenv("TMPDIR");
	parent = parent && *parent ? parent : P_tmpdir;
	*scratch = (struct ksym_scratch){ .fd = -1, .lifeline = -1 };

	/* Absolute, so that it survives a change of directory. */
	KSYM_FREED char *absolute = realpath(parent, NULL);

	if (!absolute)
		return ksym_fail_errno(err, parent);
	scratch->path = ksym_format("%s" KSYM_SCRATCH_NAME, absolute[1] ? absolute : "");
	if (!scratch->path)
		return ksym_fail_memory(err);

	/* No signal may come between the folder and its janitor, which keeps them all blocked. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int rc = start(scratch) ? 0 : ksym_fail_errno(err, parent);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!rc)
		*out = KSYM_TAKE(scratch);
	return rc;
}

void ksym_scratch_free(struct ksym_scratch *scratch)
{
	if (!scratch)
		return;
	if (scratch->janitor)
		remove_tree(scratch->path);
	if (scratch->janitor > 0) {
		kill(scratch->janitor, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(scratch->janitor, NULL, 0));
	}
	ksym_fd_cleanup(&scratch->fd);
	ksym_fd_cleanup(&scratch->lifeline);
	free(scratch->path);
	free(scratch);
}
