#include "root/path.h"

#include <errno.h>
#include <fcntl.h>

#include "base/hash.h"
#include "root/archive.h"

static struct ksym_path *with_name(const struct ksym_path *facts, const char *shown)
{
	struct ksym_path *path = malloc(sizeof(*path) + strlen(shown) + 1);

	if (path) {
		*path = *facts;
		memcpy(path->shown, shown, strlen(shown) + 1);
	}
	return path;
}

/* Returns `path`, which it leaves as it is if there is no such file. */
static const struct ksym_path *examine(const char *name, struct ksym_path *path)
{
	struct stat status;

	if (stat(name, &status))
		return path;

	const uint64_t facts[] = { status.st_dev, status.st_ino, (uint64_t)status.st_size,
				   (uint64_t)status.st_ctim.tv_sec,
				   (uint64_t)status.st_ctim.tv_nsec };
	const struct ksym_bytes all = { (const uint8_t *)facts, sizeof(facts) };

	*path = (struct ksym_path){
		.stamp = status.st_size || S_ISDIR(status.st_mode) ? ksym_hash_bytes(all) | 1 : 0,
		.inode = ksym_hash_bytes(ksym_bytes_slice(all, 0, 2 * sizeof(*facts))),
		.written = ksym_last_write(&status),
	};
	return path;
}

struct ksym_path *ksym_path_new(const char *name)
{
	return with_name(examine(name, &(struct ksym_path){ 0 }), name);
}

struct ksym_path *ksym_path_of_member(const char *shown, const struct ksym_member *member)
{
	return with_name(&(struct ksym_path){ .member = member, .stamp = member->stamp }, shown);
}

struct ksym_path *ksym_path_copy(const struct ksym_path *path)
{
	return with_name(path, path->shown);
}

bool ksym_path_same(const struct ksym_path *a, const struct ksym_path *b)
{
	return a && b && a->stamp && a->stamp == b->stamp;
}

static int fail_folder(struct ksym_error *err)
{
	return ksym_fail(err, KSYM_EKIND, "is a directory");
}

int ksym_path_read(const struct ksym_path *path, struct ksym_blob *blob, struct ksym_error *err)
{
	/* Nobody else can write to the unpacked copy of an archive, so a mapping is as safe. */
	return path->member ? ksym_path_map(path, blob, err) :
			      ksym_blob_read(path->shown, blob, err);
}

int ksym_path_map(const struct ksym_path *path, struct ksym_blob *blob, struct ksym_error *err)
{
	const struct ksym_member *member = path->member;
	KSYM_CLOSED int fd = -1;
	struct stat status;

	if (member)
		return member->type == DT_DIR ?
			       fail_folder(err) :
			       ksym_blob_map(member->fd, member->offset, member->size, blob, err);
	if (ksym_open_regular(path->shown, &fd, err))
		return (int)err->status;
	if (fstat(fd, &status))
		return ksym_fail_errno(err, NULL);

	const int rc = status.st_size < (off_t)KSYM_SMALLEST_MAPPING ?
			       ksym_blob_read_fd(fd, blob, err) :
			       ksym_blob_map(fd, 0, (uint64_t)status.st_size, blob, err);
	const struct ksym_path *now = examine(path->shown, &(struct ksym_path){ 0 });

	if (rc || !path->stamp || (now->inode == path->inode && now->written == path->written))
		return rc;
	ksym_blob_release(blob);
	return ksym_fail_changed(err);
}

int ksym_path_check(const struct ksym_path *path, struct ksym_error *err)
{
	const bool can_tell = !path->member && path->stamp;
	const struct ksym_path *now =
		can_tell ? examine(path->shown, &(struct ksym_path){ 0 }) : path;

	if (now->inode == path->inode && now->written != path->written)
		return ksym_fail_changed(err);
	return 0;
}

int ksym_path_input(const struct ksym_path *path, struct ksym_input **out, struct ksym_error *err)
{
	const struct ksym_member *member = path->member;
	int fd = -1;

	if (member && member->type == DT_DIR)
		return fail_folder(err);
	if (member && (fd = fcntl(member->fd, F_DUPFD_CLOEXEC, 0)) < 0)
		return ksym_fail_errno(err, NULL);
	if (!member && ksym_open_regular(path->shown, &fd, err))
		return (int)err->status;
	if (!(*out = ksym_input_new(fd)))
		return ksym_fail_memory(err);
	if (member)
		(*out)->part = (struct ksym_input_part){ true, member->offset, member->size };
	return 0;
}

struct ksym_folder ksym_folder_open(const struct ksym_path *path)
{
	if (path && path->member)
		return (struct ksym_folder){ .next = path->member->first_entry };

	DIR *directory = path ? opendir(path->shown) : NULL;

	return (struct ksym_folder){ .out_of_memory = path && !directory && errno == ENOMEM,
				     .directory = directory };
}

void ksym_folder_close(struct ksym_folder *folder)
{
	if (folder->directory)
		closedir(folder->directory);
}

bool ksym_folder_next(struct ksym_folder *folder)
{
	for (const struct dirent *entry;
	     folder->directory && (entry = readdir(folder->directory));) {
		folder->name = entry->d_name;
		folder->type = entry->d_type;
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			return true;
	}
	if (!(folder->current = folder->next))
		return false;
	folder->name = basename(folder->current->path);
	folder->type = folder->current->type;
	folder->next = folder->current->next_entry;
	return true;
}

struct ksym_bytes ksym_folder_read(const struct ksym_folder *folder, void *buffer, size_t size)
{
	const struct ksym_member *member = folder->current;
	ssize_t got = 0;

	if (member) {
		got = pread(member->fd, buffer, ksym_min(size, member->size),
			    (off_t)member->offset);
	} else if (folder->type == DT_REG || folder->type == DT_UNKNOWN) {
		KSYM_CLOSED int fd = openat(dirfd(folder->directory), folder->name,
					    O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

		got = fd < 0 ? 0 : read(fd, buffer, size);
	}
	return (struct ksym_bytes){ buffer, got > 0 ? (size_t)got : 0 };
}

void ksym_paths_release(struct ksym_paths *paths)
{
	ksym_each(path, paths)
		free(*path);
	free(paths->items);
}
