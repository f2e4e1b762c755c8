/*
 * At each oops and panic, the kernel dumps the end of its log in parts. A part starts with a line
 * such as "Panic#2 Part1", and the first part has the newest lines.
 */
#include "oops/pstore.h"

#include <dirent.h>
#include <fnmatch.h>
#include <zlib.h>

#include "base/decompress.h"
#include "base/names.h"

#define BACKENDS "@(ramoops|efi|efi_pstore|erst|nvram|pstore_blk|pstore_zone|mtdpstore)"
#define RECORD "@(dmesg|console)-" BACKENDS "-+([0-9])?(.enc.z)"

/* systemd keeps a dump in TIME/COUNT/. */
#define DEEPEST_FOLDER 2
#define SYSTEMD_FOLDER "+([0-9])"

/* Far more than any backend has room for. */
#define RECORD_COUNT_LIMIT 4096
#define TOTAL_SIZE_LIMIT (256 * KSYM_MIB)

struct record {
	const char *path;
	struct ksym_blob blob;
	time_t time; /* where the backend reuses its ids; else 0 */
	struct ksym_bytes title; /* "Panic#2"; empty for a console's log */
	uint64_t part;
	size_t dump; /* the position of the first record of the same dump */
};

struct pstore {
	struct ksym_names paths;
	KSYM_VECTOR(struct record) records;
	size_t size;
	struct ksym_index seen; /* hashes of the lines of this boot's earlier dumps */
	uint64_t last_line; /* the hash of the one that ends the dump before */
};

static void release_pstore(struct pstore *pstore)
{
	ksym_each(record, &pstore->records)
		ksym_blob_release(&record->blob);
	free(pstore->records.items);
	free(pstore->seen.slots);
	ksym_names_release(&pstore->paths);
}

static bool is_folder(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode);
}

static bool is_named(const char *path, const char *pattern)
{
	const char *slash = strrchr(path, '/');

	return fnmatch(pattern, slash ? slash + 1 : path, FNM_EXTMATCH) == 0;
}

size_t ksym_pstore_count_paths(const char *const *paths, size_t count)
{
	size_t taken = 0;

	while (taken < count && strcmp(paths[taken], "-") != 0 &&
	       (is_named(paths[taken], RECORD) || is_folder(paths[taken])))
		taken++;
	return taken;
}

static void close_folder(DIR **folder)
{
	if (*folder)
		closedir(*folder);
}

static int list_folder(struct ksym_names *paths, const char *path, unsigned int depth,
		       struct ksym_error *err)
{
	KSYM_CLEANUP(close_folder) DIR *folder = opendir(path);

	if (!folder)
		return ksym_fail_errno(err, path);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		const char *inner = ksym_sprintf(
			"%s%s%s", path, ksym_ends_with(path, "/") ? "" : "/", entry->d_name);

		if (is_named(inner, RECORD) && !ksym_names_add(paths, strdup(inner)))
			return ksym_fail_memory(err);
		if (paths->count > RECORD_COUNT_LIMIT)
			return ksym_fail(err, KSYM_ELIMIT, "%s: has more than %d pstore records",
					 path, RECORD_COUNT_LIMIT);
		if (depth < DEEPEST_FOLDER && is_named(inner, SYSTEMD_FOLDER) && is_folder(inner) &&
		    list_folder(paths, inner, depth + 1, err))
			return (int)err->status;
	}
	return 0;
}

static int list_records(struct ksym_names *paths, const char *path, struct ksym_error *err)
{
	const size_t before = paths->count;

	if (!is_folder(path))
		return ksym_names_add(paths, strdup(path)) ? 0 : ksym_fail_memory(err);
	if (list_folder(paths, path, 0, err))
		return (int)err->status;
	if (paths->count == before)
		return ksym_fail(err, KSYM_EKIND,
				 "%s: is a folder with no pstore records, such as dmesg-ramoops-0",
				 path);
	return 0;
}

/* The kernel leaves a record packed if it cannot unpack it. Its deflate stream has no header. */
static int unpack(struct ksym_blob *blob, struct ksym_error *err)
{
	/* The kernel packs at most a few times what fits a record. */
	const size_t room =
		ksym_min(64 * KSYM_KIB + 64 * (uint64_t)blob->bytes.size, TOTAL_SIZE_LIMIT);
	KSYM_FREED uint8_t *text = malloc(room);
	z_stream stream = { .next_in = (Bytef *)blob->bytes.data,
			    .avail_in = (uInt)blob->bytes.size,
			    .next_out = text,
			    .avail_out = (uInt)room };

	if (!text || inflateInit2(&stream, -MAX_WBITS) != Z_OK)
		return ksym_fail_memory(err);

	const int rc = inflate(&stream, Z_FINISH);

	inflateEnd(&stream);
	if (rc == Z_MEM_ERROR)
		return ksym_fail_memory(err);
	if (rc != Z_STREAM_END)
		return ksym_fail(err, KSYM_EDAMAGED,
				 "is damaged, or is compressed with neither deflate nor zstd");
	ksym_blob_release(blob);
	blob->bytes = (struct ksym_bytes){ KSYM_TAKE(text), stream.total_out };
	return 0;
}

static int read_record(struct record *record, struct ksym_error *err)
{
	struct ksym_blob *blob = &record->blob;
	struct ksym_bytes text, line;
	struct stat status;

	if (ksym_blob_read(record->path, blob, err))
		return (int)err->status;
	if (ksym_compressor_name(blob->bytes) ?
		    ksym_blob_unpack(blob, TOTAL_SIZE_LIMIT, err) :
		    ksym_ends_with(record->path, ".enc.z") && unpack(blob, err))
		return (int)err->status;
	if (is_named(record->path, "dmesg-ramoops-*") && !stat(record->path, &status))
		record->time = status.st_mtime;
	text = blob->bytes;
	if (!ksym_text_line(&text, &line))
		return 0;

	const struct ksym_bytes title = ksym_text_word(&line);
	struct ksym_bytes part = ksym_text_word(&line);

	if (ksym_find_text(title, "#").data && ksym_skip(&part, "Part") &&
	    ksym_parse_number(part, &record->part))
		record->title = title;
	return 0;
}

/* A console's log sorts first, which is right: it has the most lines in one piece. */
static int compare_ages(const void *a, const void *b)
{
	const struct record *first = a, *second = b;

	return KSYM_ORDER(first->time, second->time) ?: strverscmp(first->path, second->path);
}

static int compare_places(const void *a, const void *b)
{
	const struct record *first = a, *second = b;

	return KSYM_ORDER(first->dump, second->dump) ?: KSYM_ORDER(second->part, first->part);
}

/* Titles repeat from boot to boot, but within one dump the parts only count up. */
static void order_records(struct pstore *pstore)
{
	struct record *records = pstore->records.items;

	ksym_sort(&pstore->records, compare_ages);
	for (size_t i = 0; i < pstore->records.count; i++) {
		size_t after = i;

		while (after && !ksym_bytes_equal(records[after - 1].title, records[i].title))
			after--;
		records[i].dump = after && records[after - 1].part < records[i].part ?
					  records[after - 1].dump :
					  i;
	}
	ksym_sort(&pstore->records, compare_places);
}

/* Without its level, which a dump shows and a console does not. 0 if the line has no time. */
static uint64_t hash_line(struct ksym_bytes line)
{
	uint64_t time;

	return ksym_log_read_time(line, &time) ?
		       ksym_hash_bytes(ksym_find_text(ksym_text_trim(line), "[")) :
		       0;
}

/* The index keeps 32 bits of a hash, so its position has more of them. */
static size_t check_of(uint64_t hash)
{
	return (size_t)(hash >> 33);
}

static bool was_seen(const struct pstore *pstore, uint64_t hash)
{
	struct ksym_probe probe = ksym_index_probe(&pstore->seen, hash);

	for (size_t check; hash && ksym_probe_next(&probe, &check);)
		if (check == check_of(hash))
			return true;
	return false;
}

/*
 * Two dumps of one boot overlap so that one holds the last line of the other. Any other line proves
 * nothing, since boots share many of their early ones to the microsecond.
 */
static bool is_same_boot(const struct pstore *pstore, const struct record *parts, size_t count)
{
	struct ksym_bytes line;
	uint64_t last = 0;

	for (size_t i = 0; i < count; i++) {
		for (struct ksym_bytes rest = parts[i].blob.bytes; ksym_text_line(&rest, &line);) {
			last = hash_line(line) ?: last;
			if (last && last == pstore->last_line)
				return true;
		}
	}
	return was_seen(pstore, last);
}

static bool remember(struct pstore *pstore, struct ksym_bytes text)
{
	for (struct ksym_bytes line; ksym_text_line(&text, &line);) {
		const uint64_t hash = hash_line(line);

		pstore->last_line = hash ?: pstore->last_line;
		if (hash && !was_seen(pstore, hash) &&
		    !ksym_index_add(&pstore->seen, hash, check_of(hash)))
			return false;
	}
	return true;
}

static bool feed_part(const struct pstore *pstore, struct ksym_decoder *decoder,
		      const struct record *part, bool skips_title)
{
	struct ksym_bytes rest = part->blob.bytes, line;

	for (struct ksym_bytes from = rest; ksym_text_line(&rest, &line); from = rest) {
		if (skips_title || was_seen(pstore, hash_line(line)))
			ksym_decoder_skip_line(decoder);
		else if (!ksym_decoder_feed(decoder, (const char *)from.data,
					    from.size - rest.size))
			return false;
		skips_title = false;
	}
	return true;
}

/* The dump of a panic repeats that of the oops before it. */
static bool feed_dump(struct pstore *pstore, struct ksym_decoder *decoder,
		      const struct record *parts, size_t count)
{
	const bool goes_on = is_same_boot(pstore, parts, count);

	if (!goes_on) {
		free(pstore->seen.slots);
		pstore->seen = (struct ksym_index){ 0 };
		pstore->last_line = 0;
	}

	/* A title would come between two lines of a report. */
	for (size_t i = 0; i < count; i++)
		if (!ksym_decoder_start_file(decoder, parts[i].path, i || goes_on) ||
		    !feed_part(pstore, decoder, &parts[i], (i || goes_on) && parts[i].title.size))
			return false;
	for (size_t i = 0; i < count; i++)
		if (!remember(pstore, parts[i].blob.bytes))
			return false;
	return true;
}

static int read_records(struct pstore *pstore, ksym_pstore_failure_fn *pass_over,
			struct ksym_error *err)
{
	if (!ksym_reserve(&pstore->records, pstore->paths.count))
		return ksym_fail_memory(err);
	ksym_each(path, &pstore->paths) {
		struct record record = { .path = *path };

		if (read_record(&record, err)) {
			ksym_blob_release(&record.blob);
			if (ksym_fail_in(err, *path) == KSYM_ENOMEM)
				return KSYM_ENOMEM;
			pass_over(err);
			continue;
		}
		pstore->records.items[pstore->records.count++] = record;
		pstore->size += record.blob.bytes.size;
		if (pstore->size > TOTAL_SIZE_LIMIT)
			return ksym_fail(err, KSYM_ELIMIT,
					 "%s: pstore's records hold more than %zu MiB", *path,
					 TOTAL_SIZE_LIMIT / KSYM_MIB);
	}
	return 0;
}

int ksym_pstore_feed(struct ksym_decoder *decoder, const char *const *paths, size_t count,
		     ksym_pstore_failure_fn *pass_over, struct ksym_error *err)
{
	KSYM_CLEANUP(release_pstore) struct pstore pstore = { 0 };

	for (size_t i = 0; i < count; i++)
		if (list_records(&pstore.paths, paths[i], err))
			return (int)err->status;
	if (read_records(&pstore, pass_over, err))
		return (int)err->status;
	order_records(&pstore);

	const struct record *records = pstore.records.items;

	for (size_t first = 0, end = 0; first < pstore.records.count; first = end) {
		while (end < pstore.records.count && records[end].dump == records[first].dump)
			end++;
		if (!feed_dump(&pstore, decoder, records + first, end - first))
			return ksym_fail_memory(err);
	}
	return 0;
}
