/* The parts of a saved recording that surround its records: header, events and features. */
#include <sys/utsname.h>

#include "perf/tracefs.h"
#include "perf/writing.h"

/* It holds all that a live event sets, and perf refuses one that is larger than it knows. */
#define ATTR_SIZE PERF_ATTR_SIZE_VER5

#define FEATURE(name) (1U << KSYM_FEATURE_##name)

static uint32_t features_of(const struct ksym_writer *writer)
{
	return (writer->tracing_data.count ? FEATURE(TRACING_DATA) : 0) | FEATURE(BUILD_IDS) |
	       FEATURE(HOSTNAME) | FEATURE(RELEASE) | FEATURE(ARCH) | FEATURE(CPU_COUNTS) |
	       FEATURE(EVENT_NAMES) | FEATURE(SAMPLE_TIMES) | FEATURE(CLOCK);
}

void ksym_put_header(struct ksym_writer *writer, uint64_t end, struct ksym_buffer *out)
{
	const uint64_t entry_size = ATTR_SIZE + KSYM_PERF_SECTION_SIZE;
	const uint64_t events_at =
		KSYM_PERF_FILE_HEADER_SIZE + writer->ids.count * sizeof(uint64_t);
	const uint64_t records_at = events_at + writer->events.count * entry_size;
	const unsigned long bitmap[256 / (8 * sizeof(long))] = { features_of(writer) };

	ksym_put_all(out, uint64_t, ksym_word_at(KSYM_LITERAL("PERFILE2"), 0, 8, false),
		     KSYM_PERF_FILE_HEADER_SIZE, entry_size);
	ksym_put_all(out, uint64_t, events_at, records_at - events_at);
	ksym_put_all(out, uint64_t, records_at, end ? end - records_at : 0);
	ksym_put_all(out, uint64_t, 0, 0);
	ksym_put(out, bitmap, sizeof(bitmap));
}

static void put_attr(const struct ksym_written_event *event, struct ksym_buffer *out)
{
	struct perf_event_attr attr = event->attr;

	attr.size = ATTR_SIZE;
	attr.read_format = 0; /* no sample depends on it, and older perf refuses what it has */
	ksym_put(out, &attr, ATTR_SIZE);
}

void ksym_put_events(struct ksym_writer *writer, struct ksym_buffer *out)
{
	ksym_put(out, writer->ids.items, writer->ids.count * sizeof(uint64_t));
	ksym_each(event, &writer->events) {
		put_attr(event, out);
		ksym_put_all(out, uint64_t,
			     KSYM_PERF_FILE_HEADER_SIZE + event->first_id * sizeof(uint64_t),
			     event->id_count * sizeof(uint64_t));
	}
}

/* ---- Tracing data, without which perf reads no recording of a tracepoint ---- */

static void put_text(struct ksym_buffer *out, const char *text)
{
	ksym_put(out, text, strlen(text) + 1);
}

static int put_tracefs_file(struct ksym_buffer *out, const char *path, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob text = { 0 };
	const int rc = ksym_tracefs_read(path, &text, err);

	ksym_put_all(out, uint64_t, text.bytes.size);
	ksym_put(out, text.bytes.data, text.bytes.size);
	return rc;
}

/* As a system of its own: perf does not mind one that comes up again. */
static int put_format(struct ksym_buffer *out, const char *event, struct ksym_error *err)
{
	char *rest = ksym_sprintf("%s", event);
	const char *system = strsep(&rest, ":"), *name = strsep(&rest, ":");

	put_text(out, system);
	ksym_put_all(out, uint32_t, 1);
	return put_tracefs_file(out, ksym_sprintf("%s/%s/format", system, name), err);
}

int ksym_describe_tracepoints(struct ksym_writer *writer, struct ksym_error *err)
{
	static const char *const headers[] = { "header_page", "header_event" };
	struct ksym_buffer *out = &writer->tracing_data;
	uint32_t count = 0;
	int rc = 0;

	ksym_each(event, &writer->events)
		count += event->attr.type == PERF_TYPE_TRACEPOINT;
	if (!count)
		return 0;
	put_text(out, "\027\010\104tracing0.6");
	ksym_put_all(out, uint8_t, KSYM_HOST_BIG_ENDIAN, sizeof(long));
	ksym_put_all(out, uint32_t, (uint32_t)getpagesize());
	for (size_t i = 0; i < KSYM_COUNT(headers) && !rc; i++) {
		put_text(out, headers[i]);
		rc = put_tracefs_file(out, headers[i], err);
	}
	ksym_put_all(out, uint32_t, 0, count); /* of ftrace's own events, and of systems */
	ksym_each(event, &writer->events)
		if (!rc && event->attr.type == PERF_TYPE_TRACEPOINT)
			rc = put_format(out, event->name, err);
	ksym_put_all(out, uint32_t, 0, 0); /* no kallsyms, and no formats of trace_printk() */
	ksym_put_all(out, uint64_t, 0); /* no names of tasks */
	return rc ?: out->failed ? ksym_fail_memory(err) : 0;
}

/* ---- Features ---- */

static void put_string(struct ksym_buffer *out, const char *text)
{
	ksym_put_all(out, uint32_t, (uint32_t)ksym_padded_size(text));
	ksym_put_padded(out, text);
}

static void put_buffer(struct ksym_buffer *out, const struct ksym_buffer *part)
{
	out->failed |= part->failed;
	ksym_put(out, part->items, part->count);
}

static void put_event_names(const struct ksym_writer *writer, struct ksym_buffer *out)
{
	ksym_put_all(out, uint32_t, (uint32_t)writer->events.count, ATTR_SIZE);
	ksym_each(event, &writer->events) {
		put_attr(event, out);
		ksym_put_all(out, uint32_t, (uint32_t)event->id_count);
		put_string(out, event->name);
		if (event->id_count)
			ksym_put(out, writer->ids.items + event->first_id,
				 event->id_count * sizeof(uint64_t));
	}
}

static void put_feature(struct ksym_writer *writer, enum ksym_feature feature,
			const struct ksym_checkpoint *end, struct ksym_buffer *out)
{
	const struct ksym_feed *feed = writer->parser->feed;
	struct utsname host = { 0 };

	switch (feature) {
	case KSYM_FEATURE_TRACING_DATA:
		put_buffer(out, &writer->tracing_data);
		break;
	case KSYM_FEATURE_BUILD_IDS:
		put_buffer(out, &writer->build_ids);
		break;
	case KSYM_FEATURE_HOSTNAME:
		uname(&host);
		put_string(out, host.nodename);
		break;
	case KSYM_FEATURE_RELEASE:
		put_string(out, ksym_kernel_release(writer->kernel));
		break;
	case KSYM_FEATURE_ARCH:
		put_string(out, ksym_arch_name(ksym_kernel_arch(writer->kernel)));
		break;
	case KSYM_FEATURE_CPU_COUNTS:
		ksym_put_all(out, uint32_t, (uint32_t)sysconf(_SC_NPROCESSORS_CONF),
			     (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
		break;
	case KSYM_FEATURE_EVENT_NAMES:
		put_event_names(writer, out);
		break;
	case KSYM_FEATURE_SAMPLE_TIMES:
		ksym_put_all(out, uint64_t, feed->first_time,
			     ksym_max(feed->first_time, end->last_time));
		break;
	case KSYM_FEATURE_CLOCK:
		ksym_put_all(out, uint32_t, 1, KSYM_SAMPLE_CLOCK); /* a version, and the clock */
		ksym_put_all(out, uint64_t, feed->first_time + feed->epoch, feed->first_time);
		break;
	default:
		break;
	}
}

void ksym_put_features(struct ksym_writer *writer, const struct ksym_checkpoint *end,
		       struct ksym_buffer *out)
{
	const uint64_t origin = end->offset - out->count;
	size_t entry = out->count;

	for (uint32_t left = features_of(writer); left; left &= left - 1)
		ksym_put_all(out, uint64_t, 0, 0);
	for (uint32_t left = features_of(writer); left; left &= left - 1) {
		const size_t start = out->count;

		put_feature(writer, (enum ksym_feature)__builtin_ctz(left), end, out);
		ksym_patch(out, entry, uint64_t, origin + start);
		ksym_patch(out, entry + sizeof(uint64_t), uint64_t, out->count - start);
		entry += KSYM_PERF_SECTION_SIZE;
	}
}
