#include "cli/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "cli/print/output.h"

#define OWN_FILES "/proc/self/fd"

static bool fail_exists(const char *path)
{
	return !cli_fail("%s: exists already; --force replaces it", path);
}

static bool have_one_inode(const char *path, const char *other)
{
	struct stat a, b;

	return !stat(path, &a) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool is_same_file(const char *path, const char *other)
{
	if (!path || !other || strcmp(path, "-") == 0 || strcmp(other, "-") == 0)
		return false;
	return have_one_inode(path, other) || (strcmp(basename(ksym_sprintf("%s", path)),
						      basename(ksym_sprintf("%s", other))) == 0 &&
					       have_one_inode(dirname(ksym_sprintf("%s", path)),
							      dirname(ksym_sprintf("%s", other))));
}

bool spares_sources(const struct cli *cli, const char *path)
{
	static const struct {
		int option;
		const char *name;
	} sources[] = { { OPT_ROOT, "root" },
			{ OPT_KALLSYMS, "kallsyms" },
			{ OPT_VMLINUX, "vmlinux" },
			{ OPT_VMCORE, "vmcore" },
			{ OPT_MODULES, "modules" } };

	for (size_t i = 0; i < KSYM_COUNT(sources); i++)
		for (const char *const *value = cli_values(cli, sources[i].option); *value; value++)
			if (is_same_file(path, *value))
				return !cli_fail("%s: is read for --%s, so it cannot be written",
						 path, sources[i].name);
	return true;
}

/* Some file systems, such as FAT, accept a mode and ignore it. */
bool make_private(int fd, const char *name)
{
	struct stat status;

	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
	    (fchmod(fd, 0600) || fstat(fd, &status) || status.st_mode & (S_IRWXG | S_IRWXO)))
		return !cli_fail("%s: cannot be given mode 0600, so others could read it", name);
	return true;
}

/* If the file system allows, the file has no name until it is whole, so a kill leaves none. */
bool draft_open(struct draft *draft)
{
	static unsigned int drafts;
	const char *folder = dirname(ksym_sprintf("%s", draft->path));
	const mode_t mode = draft->is_private ? 0600 : 0666;
	const int flags = O_WRONLY | O_CLOEXEC;
	struct stat status;
	const bool exists = lstat(draft->path, &status) == 0;

	if (!exists && (errno != ENOENT || !*draft->path || ksym_ends_with(draft->path, "/")))
		return !cli_fail("%s: %m", draft->path);
	/* Not even a link is replaced: it may be /dev/stdout. */
	if (exists && !S_ISREG(status.st_mode))
		return !cli_fail("%s: is not a regular file%s", draft->path,
				 draft->takes_dash ? "; '-' writes to standard output" : "");
	if (exists && !draft->may_replace)
		return fail_exists(draft->path);

	KSYM_FREED char *temporary = ksym_format("%s/.ksym-%d-%lld-%u", folder, getpid(),
						 (long long)time(NULL), drafts++);

	if (!temporary)
		return !cli_fail("out of memory");
	draft->fd = access(OWN_FILES, F_OK) ? -1 : open(folder, flags | O_TMPFILE, mode);
	draft->has_name = draft->fd < 0;
	if (draft->has_name && (draft->fd = open(temporary, flags | O_CREAT | O_EXCL, mode)) < 0)
		return !cli_fail("%s: %m", draft->path);
	draft->temporary_path = KSYM_TAKE(temporary);
	return !draft->is_private || make_private(draft->fd, draft->path);
}

static bool give_name(struct draft *draft)
{
	draft->has_name =
		draft->has_name || !linkat(AT_FDCWD, ksym_sprintf(OWN_FILES "/%d", draft->fd),
					   AT_FDCWD, draft->temporary_path, AT_SYMLINK_FOLLOW);
	return draft->has_name;
}

/* NFS cannot rename without replacing, and FAT cannot link. */
static bool move(const char *from, const char *to, bool may_replace)
{
	return renameat2(AT_FDCWD, from, AT_FDCWD, to, may_replace ? 0 : RENAME_NOREPLACE) == 0 ||
	       (errno == EINVAL && link(from, to) == 0);
}

bool draft_publish(struct draft *draft)
{
	if (!fsync(draft->fd) && give_name(draft) &&
	    move(draft->temporary_path, draft->path, draft->may_replace))
		return true;
	if (errno == EEXIST)
		fail_exists(draft->path);
	else
		cli_warn("%s: %m", draft->path);
	if (draft->is_precious && draft->has_name) {
		cli_warn("what was written is in %s", draft->temporary_path);
		draft->has_name = false;
	}
	return false;
}

void draft_release(struct draft *draft)
{
	if (!draft->temporary_path)
		return;
	if (draft->has_name)
		unlink(draft->temporary_path);
	close(draft->fd);
	free(KSYM_TAKE(draft->temporary_path));
}
