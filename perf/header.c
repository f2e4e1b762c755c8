/* The header of a perf.data file, and the sections that it points to. */
#include "perf/private.h"

#define ATTR_SIZE_AT 16
#define FEATURES_AT 72
#define WANTED_FEATURES                                                                        \
	(1U << KSYM_FEATURE_BUILD_IDS | 1U << KSYM_FEATURE_RELEASE | 1U << KSYM_FEATURE_ARCH | \
	 1U << KSYM_FEATURE_EVENT_NAMES | 1U << KSYM_FEATURE_SAMPLE_TIMES |                    \
	 1U << KSYM_FEATURE_TRACING_DATA | 1U << KSYM_FEATURE_CPU_COUNTS |                     \
	 1U << KSYM_FEATURE_CLOCK)

struct section {
	void *storage; /* once it is loaded, as is the cursor */
	const char *name;
	uint64_t start, size;
	uint64_t given_at;
	struct ksym_cursor cursor;
};

#define SECTION KSYM_FREED struct section

struct file {
	int fd;
	uint64_t size;
	bool big_endian;
	struct ksym_facts *facts;
	struct ksym_error *err;
};

static struct section take_section(struct section *from, const char *name)
{
	struct section section = { .name = name, .given_at = from->start + from->cursor.position };

	section.start = ksym_cursor_u64(&from->cursor);
	section.size = ksym_cursor_u64(&from->cursor);
	return section;
}

static int check(const struct file *file, const struct section *section)
{
	if (section->start <= file->size && section->size <= file->size - section->start)
		return 0;
	return ksym_fail_damaged(file->err, file->size,
				 "the file ends there, but byte %" PRIu64 " gives %s %" PRIu64
				 " bytes from byte %" PRIu64,
				 section->given_at, section->name, section->size, section->start);
}

static int load(const struct file *file, struct section *section)
{
	if (check(file, section))
		return KSYM_EDAMAGED;
	if (section->size > KSYM_SECTION_LIMIT)
		return ksym_fail_damaged(file->err, section->given_at,
					 "%s cannot take over %zu MiB", section->name,
					 KSYM_SECTION_LIMIT / KSYM_MIB);
	section->storage = malloc((size_t)section->size + 1);
	if (!section->storage)
		return ksym_fail_memory(file->err);

	const ssize_t got =
		pread(file->fd, section->storage, (size_t)section->size, (off_t)section->start);

	if (got < 0)
		return ksym_fail_errno(file->err, NULL);
	section->cursor = ksym_cursor_at((struct ksym_bytes){ section->storage, (size_t)got }, 0,
					 file->big_endian);
	return 0;
}

static int read_events(const struct file *file, struct section *table, uint64_t entry_size)
{
	uint64_t id_bytes = 0;

	if (entry_size < PERF_ATTR_SIZE_VER0 + KSYM_PERF_SECTION_SIZE || entry_size > table->size ||
	    table->size % entry_size)
		return ksym_fail_damaged(file->err, ATTR_SIZE_AT,
					 "%" PRIu64 " bytes hold no events of %" PRIu64 " each",
					 table->size, entry_size);

	int rc = load(file, table);

	while (!rc && ksym_cursor_left(&table->cursor)) {
		const struct ksym_cursor attr =
			ksym_take_part(&table->cursor, entry_size - KSYM_PERF_SECTION_SIZE);
		SECTION ids = take_section(table, "an event's ids");

		rc = load(file, &ids);
		id_bytes += ids.size;
		if (!rc && id_bytes > file->size)
			return ksym_fail_damaged(file->err, ids.given_at, "events share their ids");
		if (!rc && ksym_facts_add_event(file->facts, attr, ids.cursor, file->err))
			return ksym_fail_at(file->err, ids.given_at);
	}
	return rc;
}

/*
 * The features that we know of are the bitmap's first 32. It is made of the recorder's longs, so
 * on a big-endian machine they may be in either half of a word: the hostname is always there.
 */
static uint32_t take_features(struct ksym_cursor *cursor)
{
	const uint32_t first = ksym_cursor_u32(cursor), second = ksym_cursor_u32(cursor);
	const uint32_t hostname = 1U << KSYM_FEATURE_HOSTNAME;

	return cursor->big_endian && (second & hostname || !(first & hostname)) ? second : first;
}

static int read_features(const struct file *file, uint32_t features, uint64_t start)
{
	const uint64_t size = (uint64_t)__builtin_popcount(features) * KSYM_PERF_SECTION_SIZE;
	SECTION table = { NULL, "the features", start, size, .given_at = FEATURES_AT };
	int rc = load(file, &table);

	for (; !rc && features; features &= features - 1) {
		const unsigned int feature = (unsigned int)__builtin_ctz(features);
		SECTION body = take_section(&table, "a feature");

		if (!(WANTED_FEATURES >> feature & 1))
			continue;
		rc = load(file, &body);
		if (!rc && ksym_facts_add_feature(file->facts, feature, body.cursor, file->err))
			return ksym_fail_at(file->err, body.start);
	}
	return rc;
}

int ksym_perf_header_read(struct ksym_stream *stream, struct ksym_facts *facts,
			  struct ksym_error *err)
{
	struct stat status;

	if (fstat(stream->fd, &status))
		return ksym_fail_errno(err, NULL);

	const struct file file = { stream->fd, (uint64_t)status.st_size, stream->big_endian, facts,
				   err };
	SECTION fixed = { NULL, "the header", 0, KSYM_PERF_FILE_HEADER_SIZE, .given_at = 8 };
	int rc = load(&file, &fixed);

	if (rc)
		return rc;
	ksym_cursor_take(&fixed.cursor, ATTR_SIZE_AT);

	const uint64_t entry_size = ksym_cursor_u64(&fixed.cursor);
	SECTION events = take_section(&fixed, "the events");
	const struct section data = take_section(&fixed, "the records");

	take_section(&fixed, "nothing");

	const uint32_t features = take_features(&fixed.cursor);

	stream->next = data.start;
	/* The size is 0 if the recorder never came back to fill it in. */
	stream->end = data.size ? data.start + data.size : KSYM_UNTIL_EOF;
	facts->is_part = features >> KSYM_FEATURE_DIRECTORY & 1;
	rc = read_events(&file, &events, entry_size) ?: check(&file, &data);
	return rc || !data.size ? rc : read_features(&file, features, stream->end);
}
