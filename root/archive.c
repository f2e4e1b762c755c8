#include "root/archive.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/index.h"
#include "base/text.h"

#define MEMBER_LIMIT 250000 /* of those that are kept */
#define FOLDER_LIMIT 50000
#define DEPTH_LIMIT 32
#define LOG_RATIO 4 /* what is skipped is mostly logs, which pack this much better than code */

/* A star matches slashes too. */
static const char *const wanted_paths[] = {
	KSYM_SNAPSHOT_MANIFEST,
	"proc/@(kallsyms|modules|version|cmdline|config.gz)",
	"proc/sys/kernel/@(osrelease|arch|modules_disabled|tainted|kptr_restrict|perf_event_paranoid|random/boot_id)",
	"sys/kernel/@(notes|btf/*|security/lockdown)",
	"unverified/btf/*",
	"dump/@(dmesg|generated|modules-missing|stext)",
	"sys/module/module/parameters/sig_enforce",
	"sys/module/*/@(sections|notes)/*",
	"sys/module/*/@(coresize|initsize|initstate|srcversion|taint)",
	"@(etc|usr/lib)/os-release",
	"boot/@(vmlinu|Image|zImage|image|System.map|config-|symvers-)*",
	"lib",
	"?(usr/)lib/@(modules|debug)?(/*)",
	"usr/src/*/@(Module.symvers|.config|vmlinux)",
};

struct ksym_archive {
	FILE *contents; /* the temporary file; buffered, as /sys has thousands of tiny members */
	int saved; /* the cache's entry, which has the other contents; or -1 */
	KSYM_VECTOR(struct ksym_member *) members;
	struct ksym_index by_path;
};

struct unpacking {
	struct ksym_archive *archive;
	struct ksym_tar *tar;
	uint64_t stamp; /* of the archive */
	char top[PATH_MAX]; /* the folder of the archive that is the root, with its slash; or "" */
	size_t files, folders;
	uint64_t size, limit; /* of the files' contents */
	uint64_t end; /* of the last content, in the file that holds it */
	uint64_t entries; /* how many were read from the tar file */
	struct ksym_installed installed;
	struct ksym_saved_entries *saved; /* set while entries come from there */
	struct ksym_error *err;
};

/* Copies `path` without empty names and dots. False if it goes upwards, or is too long. */
static bool normalise(const char *path, char clean[static PATH_MAX])
{
	char *end = clean;

	for (size_t length; *path; path += length + (path[length] == '/')) {
		length = strcspn(path, "/");
		if (!length || (length == 1 && path[0] == '.'))
			continue;
		if ((length == 2 && ksym_starts_with(path, "..")) ||
		    (size_t)(end - clean) + length + 2 > PATH_MAX)
			return false;
		if (end != clean)
			*end++ = '/';
		end = mempcpy(end, path, length);
	}
	*end = '\0';
	return true;
}

static bool is_wanted(const char *path)
{
	for (size_t i = 0; i < KSYM_COUNT(wanted_paths); i++)
		if (fnmatch(wanted_paths[i], path, FNM_EXTMATCH) == 0)
			return true;
	return false;
}

/* An entry's path in the root, which may be a folder of the archive; NULL if it is of no use. */
static const char *path_in_root(const char *path)
{
	const char *slash = strchr(path, '/');

	if (is_wanted(path))
		return path;
	return slash && is_wanted(slash + 1) ? slash + 1 : NULL;
}

struct ksym_member *ksym_archive_find(const struct ksym_archive *archive, struct ksym_bytes path)
{
	struct ksym_probe probe = ksym_index_probe(&archive->by_path, ksym_hash_bytes(path));

	for (size_t at; ksym_probe_next(&probe, &at);)
		if (ksym_bytes_equal(path, ksym_bytes_of(archive->members.items[at]->path)))
			return archive->members.items[at];
	return NULL;
}

/* NULL if memory ran out. */
static struct ksym_member *add_member(struct unpacking *job, struct ksym_member *folder,
				      struct ksym_bytes path, unsigned char type)
{
	struct ksym_archive *archive = job->archive;
	KSYM_FREED struct ksym_member *member = calloc(1, sizeof(*member) + path.size + 1);
	const uint64_t hash = ksym_hash_bytes(path);

	if (!member || !ksym_reserve(&archive->members, 1) ||
	    !ksym_index_add(&archive->by_path, hash, archive->members.count))
		return NULL;
	member->type = type;
	member->stamp = ksym_hash_word(job->stamp, hash) | 1;
	member->fd = -1;
	memcpy(member->path, path.data, path.size);
	if (folder) {
		member->next_entry = folder->first_entry;
		folder->first_entry = member;
	}
	return archive->members.items[archive->members.count++] = KSYM_TAKE(member);
}

static int fail_unsafe(struct unpacking *job, const char *path, const char *cause)
{
	return ksym_fail(job->err, KSYM_EDAMAGED, "is unsafe to unpack: the path '%.200s' %s", path,
			 cause);
}

/* Finds or adds the member at `path`, and the folders above it. */
static int make_member(struct unpacking *job, const char *path, struct ksym_member **out)
{
	struct ksym_member *member = job->archive->members.items[0];
	const char *name = path, *end;
	size_t depth = 0;

	do {
		struct ksym_member *folder = member;

		end = strchrnul(name, '/');
		if (folder->type != DT_DIR)
			return fail_unsafe(job, path, "leads through a link or a file");
		if (end - name > NAME_MAX || depth++ > DEPTH_LIMIT)
			return fail_unsafe(job, path, "is too long");

		const struct ksym_bytes start = { (const uint8_t *)path, (size_t)(end - path) };

		member = ksym_archive_find(job->archive, start);
		if (!member && *end && ++job->folders > FOLDER_LIMIT)
			return ksym_fail(job->err, KSYM_ELIMIT,
					 "has more folders than the limit of %d", FOLDER_LIMIT);
		if (!member && !(member = add_member(job, folder, start, *end ? DT_DIR : DT_REG)))
			return ksym_fail_memory(job->err);
		name = end + 1;
	} while (*end);
	*out = member;
	return 0;
}

static int fail_writing(struct ksym_error *err)
{
	return ksym_fail(err, KSYM_EIO, "cannot be unpacked into %.200s: %m",
			 ksym_temporary_folder());
}

static int unpack_file(struct unpacking *job, struct ksym_member *member, uint64_t size)
{
	FILE *contents = job->archive->contents;
	uint8_t block[64 * KSYM_KIB];

	if (size > job->limit - job->size)
		return ksym_fail(job->err, KSYM_ELIMIT,
				 "is a decompression bomb: its kernel files expand past %llu MiB",
				 (unsigned long long)job->limit / KSYM_MIB);

	/* A mapping starts on a page. The gap before it is a hole, which takes no room. */
	const uint64_t unit = size < KSYM_SMALLEST_MAPPING ? 1 : KSYM_LARGEST_PAGE;

	member->fd = job->saved ? job->saved->contents.fd : fileno(contents);
	member->offset = ksym_round_up(job->end, unit);
	member->size = size;
	job->size += size;
	job->end = member->offset + size;
	if (job->saved)
		return 0;
	if (unit > 1 && fseeko(contents, (off_t)member->offset, SEEK_SET))
		return fail_writing(job->err);
	for (size_t part; (part = ksym_min(size, sizeof(block))); size -= part) {
		if (ksym_tar_read(job->tar, block, &part, job->err))
			return (int)job->err->status;
		if (fwrite(block, 1, part, contents) < part)
			return fail_writing(job->err);
	}
	return 0;
}

/* What a hard link leads to; NULL if that is of no use, and was skipped. */
static int find_original(struct unpacking *job, const struct ksym_tar_entry *link,
			 const struct ksym_member **original)
{
	char clean[PATH_MAX];

	if (!normalise(link->target, clean))
		return fail_unsafe(job, link->path, "is a link out of the archive");

	const char *path = path_in_root(clean);

	*original = path ? ksym_archive_find(job->archive, ksym_bytes_of(path)) : NULL;
	if (path && (!*original || (*original)->type == DT_DIR))
		return fail_unsafe(job, link->path, "is a link to no file");
	return 0;
}

/* As with tar, a later entry replaces an earlier one, unless that is a folder. */
static int store_entry(struct unpacking *job, const char *path, const struct ksym_tar_entry *entry)
{
	const struct ksym_member *original = NULL;
	struct ksym_member *member = NULL;
	int rc;

	if (entry->is_hard_link && ((rc = find_original(job, entry, &original)) || !original))
		return rc;
	if ((rc = make_member(job, path, &member)) || member->type == DT_DIR || member == original)
		return rc;

	const char *target = original ? original->target : entry->target;

	if (target && strlen(target) >= PATH_MAX)
		return fail_unsafe(job, target, "is too long");
	free(member->target);
	member->type = target ? DT_LNK : DT_REG;
	member->target = target ? strdup(target) : NULL;
	member->size = 0;
	member->stamp = ksym_hash_word(member->stamp, job->files) | 1;
	if (target)
		return member->target ? 0 : ksym_fail_memory(job->err);
	if (!original)
		return unpack_file(job, member, entry->size);
	member->fd = original->fd;
	member->offset = original->offset;
	member->size = original->size;
	member->stamp = original->stamp;
	return 0;
}

static int unpack_entry(struct unpacking *job, const struct ksym_tar_entry *entry)
{
	const bool is_long = strlen(entry->path) >= PATH_MAX - 1;
	char clean[PATH_MAX];

	if (!normalise(entry->path, clean))
		return fail_unsafe(job, entry->path, is_long ? "is too long" : "leads out of it");

	const char *path = entry->is_file || entry->target ? path_in_root(clean) : NULL;

	if (!path)
		return 0;

	const struct ksym_bytes top = { (uint8_t *)clean, (size_t)(path - clean) };

	if (!job->files)
		memcpy(job->top, top.data, top.size);
	if (!ksym_bytes_equal(top, ksym_bytes_of(job->top)))
		return ksym_fail(
			job->err, KSYM_EKIND,
			"holds more than one root, './%.100s' and './%.*s': unpack it and name one",
			job->top, (int)ksym_min(top.size, 100), clean);
	if (++job->files > MEMBER_LIMIT)
		return ksym_fail(job->err, KSYM_ELIMIT,
				 "has more kernel files than the limit of %d", MEMBER_LIMIT);

	const int rc = store_entry(job, path, entry);

	if (!rc && !job->saved && !ksym_installed_add(&job->installed, path, entry)) {
		job->installed.first_entry = job->entries;
		job->installed.start = job->end;
		job->installed.list.count = 0;
	}
	return rc;
}

/* Up to the entry of that number, or the end. */
static int unpack_tar(struct unpacking *job, uint64_t end)
{
	struct ksym_tar_entry entry;
	int rc = 0;

	while (!rc && job->entries < end && !(rc = ksym_tar_next(job->tar, &entry, job->err)) &&
	       entry.path) {
		job->entries++;
		rc = unpack_entry(job, &entry);
	}
	return rc;
}

static int add_saved(struct unpacking *job, struct ksym_saved_entries *saved)
{
	struct ksym_tar_entry entry;
	int rc = 0;

	job->saved = saved;
	job->end = saved->contents.offset;
	while (!rc && ksym_saved_entries_next(saved, &entry))
		rc = unpack_entry(job, &entry);
	job->saved = NULL;
	if (!rc && job->end != saved->contents.offset + saved->contents.size)
		return ksym_fail(job->err, KSYM_EDAMAGED,
				 "has a damaged copy in ksym's cache: delete the cache");
	return rc;
}

static int unpack(struct unpacking *job, struct ksym_cache *cache, const struct ksym_path *path)
{
	struct ksym_archive *archive = job->archive;
	struct ksym_saved_entries saved = { .first_entry = UINT64_MAX };

	if (!add_member(job, NULL, ksym_bytes_of(""), DT_DIR))
		return ksym_fail_memory(job->err);
	if (ksym_saved_entries_open(&saved, cache, path))
		archive->saved = saved.contents.fd;

	int rc = unpack_tar(job, saved.first_entry);

	if (!rc && archive->saved >= 0)
		rc = add_saved(job, &saved);
	ksym_blob_release(&saved.storage);
	if (!rc && !job->files)
		return ksym_fail(
			job->err, KSYM_EKIND,
			"holds no kernel files: neither proc/kallsyms, boot/ nor lib/modules/");
	if (!rc)
		rc = fflush(archive->contents) ? fail_writing(job->err) :
						 ksym_path_check(path, job->err);
	if (!rc && archive->saved < 0)
		ksym_installed_save(&job->installed, cache, path, fileno(archive->contents),
				    job->end);
	return rc;
}

int ksym_archive_open(const char *name, struct ksym_cache *cache, struct ksym_archive **out,
		      struct ksym_error *err)
{
	KSYM_FREED struct ksym_path *path = ksym_path_new(name);
	KSYM_CLOSED int fd = -1;
	KSYM_CLEANUP(ksym_tar_freep) struct ksym_tar *tar = NULL;
	struct stat status;

	if (!path)
		return ksym_fail_memory(err);
	if (ksym_open_regular(name, &fd, err))
		return (int)err->status;
	if (fstat(fd, &status))
		return ksym_fail_errno(err, NULL);
	if (!status.st_size)
		return ksym_fail(err, KSYM_EKIND, "is empty");

	const uint64_t limit = ksym_plausible_expansion((uint64_t)status.st_size);

	if (ksym_tar_open(&fd, LOG_RATIO * limit, &tar, err))
		return (int)err->status;

	KSYM_CLEANUP(ksym_archive_freep) struct ksym_archive *archive = calloc(1, sizeof(*archive));

	if (!archive)
		return ksym_fail_memory(err);
	archive->saved = -1;

	const int temporary = ksym_temporary_file();

	if (temporary < 0)
		return fail_writing(err);
	if (!(archive->contents = fdopen(temporary, "w"))) {
		close(temporary);
		return ksym_fail_memory(err);
	}

	struct unpacking job = { archive, tar, path->stamp, .limit = limit, .err = err };
	const int rc = unpack(&job, cache, path);

	free(job.installed.list.items);
	if (!rc)
		*out = KSYM_TAKE(archive);
	return rc;
}

void ksym_archive_free(struct ksym_archive *archive)
{
	if (!archive)
		return;
	ksym_each(member, &archive->members) {
		free((*member)->target);
		free(*member);
	}
	free(archive->members.items);
	free(archive->by_path.slots);
	if (archive->contents)
		fclose(archive->contents);
	ksym_closep(&archive->saved);
	free(archive);
}
