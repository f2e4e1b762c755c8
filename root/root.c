#include "root/root.h"

#include <errno.h>
#include <stdio.h>

#include "base/text.h"
#include "root/archive.h"

#define LINK_LIMIT 40

/* Fails if the last folder holds a snapshot in a format that is newer than this program. */
static int check_format(const struct ksym_root *root, struct ksym_error *err)
{
	KSYM_FREED struct ksym_path *path =
		ksym_root_locate_in(root, root->folders.count - 1, "/" KSYM_SNAPSHOT_MANIFEST);
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob manifest = { 0 };
	uint64_t format;

	if (!path)
		return 0;
	if (ksym_path_read(path, &manifest, err))
		return err->status == KSYM_EKIND ? 0 : ksym_fail_in(err, KSYM_SNAPSHOT_MANIFEST);

	struct ksym_bytes text = ksym_text_trim(manifest.bytes), line = ksym_text_word(&text);

	if (!ksym_skip(&line, "format=") || !ksym_parse_number(line, &format))
		return ksym_fail(err, KSYM_EDAMAGED,
				 "is damaged: its file " KSYM_SNAPSHOT_MANIFEST " names no format");
	if (format > KSYM_SNAPSHOT_FORMAT)
		return ksym_fail(
			err, KSYM_EUNSUPPORTED,
			"is a snapshot in format %llu, and this ksym reads up to format %d: upgrade ksym",
			(unsigned long long)format, KSYM_SNAPSHOT_FORMAT);
	return 0;
}

static int add_folder(struct ksym_root *root, const char *path, struct ksym_cache *cache,
		      struct ksym_error *err)
{
	struct ksym_bytes name = ksym_bytes_of(path);
	struct stat status;

	if (stat(path, &status))
		return ksym_fail_errno(err, NULL);
	if (!ksym_push(&root->folders, (struct ksym_root_folder){ 0 }))
		return ksym_fail_memory(err);

	struct ksym_root_folder *top = &root->folders.items[root->folders.count - 1];

	if (!S_ISDIR(status.st_mode) && ksym_archive_open(path, cache, &top->archive, err))
		return (int)err->status;
	while (ksym_bytes_end_with(name, KSYM_LITERAL("/")))
		name.size--;
	top->name = top->archive ? ksym_format("%s:", basename(path)) : ksym_text_copy(name);
	if (!top->name)
		return ksym_fail_memory(err);
	return root->is_host ? 0 : check_format(root, err);
}

int ksym_root_open(const char *const *paths, struct ksym_cache *cache, struct ksym_root **out,
		   struct ksym_error *err)
{
	static const char *const host[] = { "/", NULL };
	KSYM_CLEANUP(ksym_root_freep) struct ksym_root *root = calloc(1, sizeof(*root));

	if (!root || !(root->out_of_memory = calloc(1, sizeof(*root->out_of_memory))))
		return ksym_fail_memory(err);
	root->is_host = !paths || !*paths;
	for (paths = root->is_host ? host : paths; *paths; paths++)
		if (add_folder(root, *paths, cache, err))
			return ksym_fail_in(err, *paths);
	*out = KSYM_TAKE(root);
	return 0;
}

void ksym_root_free(struct ksym_root *root)
{
	if (!root)
		return;
	ksym_each(folder, &root->folders) {
		ksym_archive_free(folder->archive);
		free(folder->name);
	}
	free(root->folders.items);
	free(root->out_of_memory);
	free(root);
}

/* `name` starts with that of the archive. */
static const struct ksym_member *find_member(const struct ksym_root_folder *folder,
					     const char *name)
{
	name += strlen(folder->name);
	return ksym_archive_find(folder->archive, ksym_bytes_of(name + (*name == '/')));
}

/* The length of a link's target; 0 if `name` is no link, and -1 if it does not exist. */
static ssize_t read_link(const struct ksym_root_folder *folder, const char *name,
			 char target[static PATH_MAX])
{
	if (folder->archive) {
		const struct ksym_member *member = find_member(folder, name);

		return member ? stpcpy(target, member->target ?: "") - target : -1;
	}

	const ssize_t size = readlink(name, target, PATH_MAX - 1);

	return size < 0 && (errno == EINVAL || errno == EACCES) ? 0 : size;
}

/* Follows `path` a name at a time, as the kernel would after chroot(folder). */
static bool resolve_inside(const struct ksym_root_folder *folder, const char *path,
			   char done[static PATH_MAX])
{
	char pending[PATH_MAX], target[PATH_MAX];
	const size_t top = strlen(folder->name);
	size_t length = top;
	int links = 0;

	if (top >= PATH_MAX || strlen(path) >= PATH_MAX)
		return false;
	memcpy(done, folder->name, top + 1);
	memcpy(pending, path, strlen(path) + 1);
	for (char *rest = pending, *name; (name = strsep(&rest, "/"));) {
		if (strcmp(name, "..") == 0 && length > top) {
			length = (size_t)(strrchr(done, '/') - done);
			done[length] = '\0';
		}
		if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
			continue;
		if (length + 1 + strlen(name) >= PATH_MAX)
			return false;
		done[length] = '/';
		memcpy(done + length + 1, name, strlen(name) + 1);

		const ssize_t size = read_link(folder, done, target);

		if (size < 0)
			return false;
		if (!size) {
			length += 1 + strlen(name);
			continue;
		}

		size_t room = sizeof(target) - (size_t)size;

		if (++links > LINK_LIMIT ||
		    (size_t)snprintf(target + size, room, "/%s", rest ? rest : "") >= room)
			return false;
		rest = memcpy(pending, target, strlen(target) + 1);
		length = target[0] == '/' ? top : length;
		done[length] = '\0';
	}
	return true;
}

int ksym_root_note(const struct ksym_root *root, int status)
{
	if (status == KSYM_ENOMEM)
		*root->out_of_memory = true;
	return status;
}

struct ksym_path *ksym_root_locate_in(const struct ksym_root *root, size_t folder, const char *path)
{
	const struct ksym_root_folder *top = &root->folders.items[folder];
	char resolved[PATH_MAX];

	if (*top->name ? !resolve_inside(top, path, resolved) :
			 access(path, F_OK) != 0 && errno != EACCES)
		return NULL;

	struct ksym_path *found =
		top->archive ? ksym_path_of_member(resolved, find_member(top, resolved)) :
			       ksym_path_new(*top->name ? resolved : path);

	ksym_root_note(root, found ? 0 : KSYM_ENOMEM);
	return found;
}

struct ksym_path *ksym_root_locate(const struct ksym_root *root, const char *path)
{
	struct ksym_path *found = NULL;

	for (size_t i = 0; !found && i < root->folders.count; i++)
		found = ksym_root_locate_in(root, i, path);
	return found;
}

bool ksym_root_has(const struct ksym_root *root, const char *path)
{
	KSYM_FREED struct ksym_path *found = ksym_root_locate(root, path);

	return found;
}

int ksym_root_read(const struct ksym_root *root, const char *path, struct ksym_blob *blob,
		   struct ksym_error *err)
{
	KSYM_FREED struct ksym_path *found = ksym_root_locate(root, path);

	return found ? ksym_root_note(root, ksym_path_read(found, blob, err)) :
		       ksym_fail(err, KSYM_ENOENT, "No such file or directory");
}

char *ksym_root_read_line(const struct ksym_root *root, const char *path)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob file = { 0 };
	struct ksym_bytes line;

	if (ksym_root_read(root, path, &file, KSYM_IGNORE))
		return NULL;

	struct ksym_bytes text = ksym_text_trim(file.bytes);

	if (!ksym_text_line(&text, &line))
		return NULL;

	char *copy = ksym_text_copy(ksym_text_trim(line));

	ksym_root_note(root, copy ? 0 : KSYM_ENOMEM);
	return copy;
}

bool ksym_root_list(const struct ksym_root *root, const char *path, struct ksym_names *names)
{
	for (size_t i = 0; i < root->folders.count; i++) {
		KSYM_FREED struct ksym_path *found = ksym_root_locate_in(root, i, path);
		KSYM_CLEANUP(ksym_folder_close) struct ksym_folder folder = ksym_folder_open(found);

		if (folder.out_of_memory)
			return false;
		while (ksym_folder_next(&folder))
			if (!ksym_names_add(names, strdup(folder.name)))
				return false;
	}
	ksym_names_sort(names);
	return true;
}

bool ksym_root_visit(const struct ksym_root *root, const char *path, ksym_visit_fn *visit,
		     void *context)
{
	for (size_t i = 0; *path && i < root->folders.count; i++) {
		KSYM_FREED struct ksym_path *found = ksym_root_locate_in(root, i, path);

		if (found && visit(context, found))
			return true;
	}
	return false;
}
