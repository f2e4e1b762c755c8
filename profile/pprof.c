#include "profile/pprof.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <zlib.h>

#include "base/demangle.h"
#include "base/printable.h"
#include "base/text.h"
#include "perf/events.h"
#include "profile/private.h"

/* The fields of profile.proto's messages. */
/* clang-format off */
enum {
	PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION,
	PROFILE_FUNCTION, PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD, PROFILE_COMMENT,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum {
	MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_BUILD_ID, MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILES, MAPPING_HAS_LINES, MAPPING_HAS_INLINES,
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };
enum { WIRE_NUMBER = 0, WIRE_BYTES = 2 };
/* clang-format on */

/* Each label's text is a word of a sample's key, before its locations; 0 if it has none. */
enum label {
	LABEL_COMM,
	LABEL_PID,
	LABEL_TID,
	LABEL_CPU,
	LABEL_UNRESOLVED,
	LABEL_UNVERIFIED,
	LABELS,
};

static const char *const label_names[LABELS] = { "comm", "pid",	       "tid",
						 "cpu",	 "unresolved", "unverified" };

KSYM_NAMED_VECTOR(buffer, uint8_t);

struct mapping {
	uint32_t file, build_id;
	bool has_lines;
};

struct sample {
	uint32_t key; /* a handle in `sample_of` */
	struct ksym_weight weight;
};

/* An id counts from 1, as a memo's value does. Where memory runs out, it is 0. */
struct exporter {
	const struct ksym_profile *profile;
	struct ksym_object *without_lines;
	bool failed;

	struct buffer out; /* all but the strings, which are added in the middle of a message */
	struct buffer strings;

	struct ksym_memo string_of, mapping_of, function_of, location_of, sample_of;
	uint32_t string_count, function_count, location_count;
	KSYM_VECTOR(struct mapping) mappings;
	KSYM_VECTOR(struct sample) samples;
	KSYM_VECTOR(uint64_t) key;
	struct place {
		uint32_t location;
		uint32_t doubt; /* a string */
	} * place_of_site;
};

/* ---- Protocol buffers ---- */

#define VARINT_LIMIT 10

static size_t encode(uint8_t bytes[static VARINT_LIMIT], uint64_t value)
{
	size_t size = 0;

	for (; value >= 0x80; value >>= 7)
		bytes[size++] = (uint8_t)(value | 0x80);
	bytes[size++] = (uint8_t)value;
	return size;
}

static void insert(struct exporter *x, struct buffer *buffer, size_t at, const void *data,
		   size_t size)
{
	x->failed |= !ksym_reserve(buffer, size + 1);
	if (x->failed || !data)
		return;
	memmove(buffer->items + at + size, buffer->items + at, buffer->count - at);
	memcpy(buffer->items + at, data, size);
	buffer->count += size;
}

static void put_varint(struct exporter *x, uint64_t value)
{
	x->failed |= !ksym_reserve(&x->out, VARINT_LIMIT);
	if (!x->failed)
		x->out.count += encode(x->out.items + x->out.count, value);
}

static void put_number(struct exporter *x, unsigned int field, uint64_t value)
{
	put_varint(x, field << 3 | WIRE_NUMBER);
	put_varint(x, ksym_min(value, INT64_MAX));
}

/* Makes one field of all that the buffer has gained since `start`. */
static void enclose(struct exporter *x, struct buffer *buffer, size_t start, unsigned int field)
{
	uint8_t head[1 + VARINT_LIMIT] = { (uint8_t)(field << 3 | WIRE_BYTES) };

	insert(x, buffer, start, head, 1 + encode(head + 1, buffer->count - start));
}

/* ---- Tables ---- */

/* Whether the entry is there, and has no id yet. */
static bool is_new(struct exporter *x, const struct ksym_memo_entry *entry)
{
	x->failed |= !entry;
	return entry && !entry->value;
}

/* Its position in the table of strings, which must be valid UTF-8. NULL is the empty one. */
static uint32_t string_of(struct exporter *x, const char *text)
{
	struct ksym_memo_entry *entry = ksym_memo_of_text(&x->string_of, text ?: "");

	if (!is_new(x, entry))
		return entry ? entry->value - 1 : 0;

	const size_t start = x->strings.count;
	KSYM_FREED char *printable = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&printable, &size);

	if (out)
		ksym_write_printable(out, ksym_bytes_of(text ?: ""));
	x->failed |= !out || ferror(out) | fclose(out) || !printable;
	insert(x, &x->strings, start, printable, size);
	enclose(x, &x->strings, start, PROFILE_STRING);
	entry->value = ++x->string_count;
	return entry->value - 1;
}

/* Named as perf does, in brackets, so that pprof looks for no such file. */
static uint32_t mapping_of(struct exporter *x, struct ksym_object *object, const char *module)
{
	const struct ksym_build_id *id = object && !ksym_object_is_generated(object) ?
						 ksym_object_build_id(object) :
						 &(struct ksym_build_id){ 0 };
	const char *name = module ?: object ? "kernel.kallsyms" : "unknown";
	const struct mapping mapping = { string_of(x, ksym_sprintf("[%s]", name)),
					 .build_id = string_of(x, ksym_build_id_hex(id).text) };
	struct ksym_memo_entry *entry =
		ksym_memo_of(&x->mapping_of, ksym_pair(mapping.file, mapping.build_id));

	x->failed |= !ksym_memo_fill(entry, &x->mappings, mapping);
	return entry ? entry->value : 0;
}

static uint32_t function_of(struct exporter *x, const char *name, const char *file)
{
	const uint32_t system_name = string_of(x, name), path = string_of(x, file);
	struct ksym_memo_entry *entry = ksym_memo_of(&x->function_of, ksym_pair(system_name, path));

	if (!is_new(x, entry))
		return entry ? entry->value : 0;

	KSYM_FREED char *demangled = ksym_demangle(name);
	const size_t start = x->out.count;

	entry->value = ++x->function_count;
	put_number(x, FUNCTION_ID, entry->value);
	put_number(x, FUNCTION_NAME, string_of(x, demangled ?: name));
	put_number(x, FUNCTION_SYSTEM_NAME, system_name);
	put_number(x, FUNCTION_FILE, path);
	enclose(x, &x->out, start, PROFILE_FUNCTION);
	return entry->value;
}

/* `key` is a mapping, and then pairs of a function and a line, from the innermost out. */
static uint32_t location_of(struct exporter *x, const uint64_t *key, size_t length)
{
	struct ksym_memo_entry *entry = ksym_memo_get(&x->location_of, key, length);
	const size_t start = x->out.count;

	if (!is_new(x, entry))
		return entry ? entry->value : 0;
	entry->value = ++x->location_count;
	put_number(x, LOCATION_ID, entry->value);
	put_number(x, LOCATION_MAPPING, key[0]);
	for (size_t i = 1; i < length; i++) {
		const size_t line = x->out.count;

		put_number(x, LINE_FUNCTION, key[i] >> 32);
		put_number(x, LINE_NUMBER, (uint32_t)key[i]);
		enclose(x, &x->out, line, LOCATION_LINE);
	}
	enclose(x, &x->out, start, PROFILE_LOCATION);
	return entry->value;
}

/* At least one. The outermost has the symbol's name, as in every other view. */
static size_t find_frames(struct exporter *x, const struct ksym_site *site,
			  struct ksym_frame frames[static KSYM_FRAME_LIMIT])
{
	const struct ksym_answer *answer = &site->answer;
	size_t count = 0;
	const enum ksym_reason failure = ksym_lines(
		x->profile->kernel, answer, site->is_return_address ? KSYM_RETURN_ADDRESS : 0,
		frames, KSYM_FRAME_LIMIT, &count);

	x->failed |= failure == KSYM_NO_MEMORY;
	if (answer->symbol && failure && failure != KSYM_NO_LINE && !x->without_lines)
		x->without_lines = answer->object;
	if (!count)
		frames[count++] = (struct ksym_frame){ 0 };
	frames[count - 1].function = answer->symbol;
	return count;
}

static const struct place *place_of(struct exporter *x, uint32_t position)
{
	struct place *place = &x->place_of_site[position];

	if (place->location)
		return place;

	const struct ksym_site *site = &x->profile->sites.items[position];
	const struct ksym_answer *answer = &site->answer;
	struct ksym_frame frames[KSYM_FRAME_LIMIT];
	const size_t count = find_frames(x, site, frames);
	uint64_t key[1 + KSYM_FRAME_LIMIT];
	size_t length = 0;

	key[length++] = mapping_of(x, answer->object, answer->module);
	if (key[0] && frames[0].file)
		x->mappings.items[key[0] - 1].has_lines = true;
	for (size_t i = 0; i < count; i++)
		if (frames[i].function)
			key[length++] = ksym_pair(
				function_of(x, frames[i].function, frames[i].file), frames[i].line);
	if (!answer->symbol) {
		const char *module =
			ksym_function_module(x->profile, ksym_site_function(x->profile, position));

		key[length++] = ksym_pair(
			function_of(x, ksym_sprintf("[%s]", module ?: "unknown"), NULL), 0);
	}
	place->location = location_of(x, key, length);
	place->doubt = answer->symbol ? string_of(x, ksym_answer_doubt(answer)) : 0;
	return place;
}

/* ---- Samples ---- */

/* As text, since pprof drops a label whose number is 0, and sums up the others. */
static uint32_t label_of_number(struct exporter *x, bool is_wanted, uint32_t number)
{
	char text[sizeof("-2147483648")];

	if (!is_wanted)
		return 0;
	snprintf(text, sizeof(text), "%" PRId32, (int32_t)number);
	return string_of(x, text);
}

/* pprof ranks by the innermost frame, so the stack of a sleep starts at its wait channel. */
static void count_tally(struct exporter *x, const struct ksym_walk *walk)
{
	const struct ksym_profile *profile = x->profile;
	const struct ksym_tally *tally = walk->tally;
	const unsigned int keys = walk->view->keys;
	size_t first = 0;

	for (size_t frames = 0; frames < walk->own; first++)
		frames += profile->sites.items[ksym_tally_site(profile, tally, first)].frame_count;

	const struct ksym_answer *answer =
		&profile->sites.items[ksym_tally_site(profile, tally, first)].answer;
	const size_t length =
		LABELS + 1 + (size_t)profile->stacks.items[tally->stack].count - first;

	x->failed |= !ksym_reserve(&x->key, length);
	if (x->failed)
		return;

	uint64_t *key = x->key.items;

	key[LABEL_COMM] =
		keys & KSYM_KEY_COMM ? string_of(x, profile->comms.items[tally->comm]) : 0;
	key[LABEL_PID] = label_of_number(x, keys & KSYM_KEY_PID, tally->pid);
	key[LABEL_TID] = label_of_number(x, keys & KSYM_KEY_TID, tally->tid);
	key[LABEL_CPU] = label_of_number(x, keys & KSYM_KEY_CPU, tally->cpu);
	key[LABEL_UNRESOLVED] = answer->symbol ? 0 : string_of(x, ksym_reason_code(answer->reason));
	key[LABEL_UNVERIFIED] = 0;
	for (size_t i = LABELS; i < length; i++) {
		const struct place *place =
			place_of(x, ksym_tally_site(profile, tally, first + i - LABELS));

		key[i] = place->location;
		key[LABEL_UNVERIFIED] = key[LABEL_UNVERIFIED] ?: place->doubt;
	}

	struct ksym_memo_entry *entry = ksym_memo_get(&x->sample_of, key, length);

	x->failed |=
		!ksym_memo_fill(entry, &x->samples,
				(struct sample){ .key = ksym_memo_handle(&x->sample_of, entry) });
	if (!x->failed)
		ksym_weight_add(&x->samples.items[entry->value - 1].weight, tally->weight);
}

static void put_sample(struct exporter *x, const struct sample *sample)
{
	const struct ksym_memo_entry *entry = ksym_memo_entry(&x->sample_of, sample->key);
	const size_t start = x->out.count;

	for (size_t i = LABELS; i < entry->length; i++)
		put_varint(x, entry->key[i]);
	enclose(x, &x->out, start, SAMPLE_LOCATIONS);
	put_number(x, SAMPLE_VALUE, ksym_whole_number(sample->weight.samples));
	put_number(x, SAMPLE_VALUE, ksym_whole_number(sample->weight.period));
	for (enum label label = 0; label < LABELS; label++) {
		const size_t label_start = x->out.count;

		if (!entry->key[label])
			continue;
		put_number(x, LABEL_KEY, string_of(x, label_names[label]));
		put_number(x, LABEL_TEXT, entry->key[label]);
		enclose(x, &x->out, label_start, SAMPLE_LABEL);
	}
	enclose(x, &x->out, start, PROFILE_SAMPLE);
}

/* ---- The profile ---- */

static void put_type(struct exporter *x, unsigned int field, const char *name, const char *unit)
{
	const size_t start = x->out.count;

	put_number(x, TYPE_NAME, string_of(x, name));
	put_number(x, TYPE_UNIT, string_of(x, unit));
	enclose(x, &x->out, start, field);
}

/* pprof merges only profiles whose types are the same, so modifiers are left out. */
static void put_types(struct exporter *x, const char *event)
{
	const struct ksym_bytes plain = ksym_event_plain_name(event);
	const bool is_clock = ksym_event_is_chosen(event, "cpu-clock") ||
			      ksym_event_is_chosen(event, "task-clock");
	const char *name = is_clock ? "cpu" : ksym_sprintf("%.*s", (int)plain.size, plain.data);
	const char *unit = is_clock || x->profile->feed->sleeps ? "nanoseconds" : "count";

	put_type(x, PROFILE_SAMPLE_TYPE, "samples", "count");
	put_type(x, PROFILE_SAMPLE_TYPE, name, unit);
	put_type(x, PROFILE_PERIOD_TYPE, name, unit);
}

static void put_mappings(struct exporter *x)
{
	ksym_each(mapping, &x->mappings) {
		const size_t start = x->out.count;

		put_number(x, MAPPING_ID, (uint64_t)(mapping - x->mappings.items) + 1);
		put_number(x, MAPPING_FILE, mapping->file);
		put_number(x, MAPPING_BUILD_ID, mapping->build_id);
		put_number(x, MAPPING_HAS_FUNCTIONS, true);
		put_number(x, MAPPING_HAS_FILES, mapping->has_lines);
		put_number(x, MAPPING_HAS_LINES, mapping->has_lines);
		put_number(x, MAPPING_HAS_INLINES, mapping->has_lines);
		enclose(x, &x->out, start, PROFILE_MAPPING);
	}
}

/* The part of the recording that was counted, if it says how long it is. */
static void put_times(struct exporter *x)
{
	const struct ksym_numbers *wanted = &x->profile->options.times;
	const struct ksym_feed *feed = x->profile->feed->source ?: x->profile->feed;
	const struct ksym_interval whole = { feed->first_time, feed->last_time };
	uint64_t start = whole.last, duration = 0;

	for (size_t i = 0; i < (wanted->count ?: 1); i++) {
		const struct ksym_interval part = wanted->count ? wanted->items[i] : whole;
		const uint64_t first = ksym_max(part.first, whole.first);
		const uint64_t last = ksym_min(part.last, whole.last);

		start = ksym_min(start, first);
		duration += last > first ? last - first : 0;
	}
	if (feed->epoch && start)
		put_number(x, PROFILE_TIME, feed->epoch + start);
	put_number(x, PROFILE_DURATION, ksym_min(duration, whole.last - start));
}

#define put_comment(x, ...) put_number(x, PROFILE_COMMENT, string_of(x, ksym_sprintf(__VA_ARGS__)))

static void put_comments(struct exporter *x, const struct ksym_view *view)
{
	const struct ksym_profile *profile = x->profile;
	const double unresolved =
		ksym_profile_unresolved(profile, view->event, view->no_idle).samples;
	const char *release = ksym_kernel_release(profile->kernel);

	if (*release)
		put_comment(x, "Linux %s", release);
	if (profile->doubts.count)
		put_comment(x, "Unverified: %s", ksym_describe_doubts(profile).text);
	if (unresolved > 0)
		put_comment(x, "Unresolved samples: %.0f", unresolved);
	if (profile->feed->lost)
		put_comment(x, "%" PRIu64 " samples were lost", profile->feed->lost);
	if (profile->feed->throttles)
		put_comment(x, "The kernel throttled the sampling, so counts are low");
	if (profile->feed->interrupted)
		put_comment(x, "The recording was interrupted");
}

static void put_profile(struct exporter *x, const struct ksym_view *view)
{
	KSYM_CLEANUP(ksym_walk_release) struct ksym_walk walk = { 0 };
	const struct ksym_weight *all = &walk.sums.all;

	string_of(x, NULL);
	put_types(x, x->profile->feed->events.items[view->event].name);
	/* pprof takes the first mapping for the main program. */
	mapping_of(x, ksym_kernel_core(x->profile->kernel), NULL);
	ksym_walk_start(&walk, view);
	while (!x->failed && ksym_walk_next(&walk, view->children))
		count_tally(x, &walk);
	x->failed |= walk.failed;
	ksym_each(sample, &x->samples)
		put_sample(x, sample);
	put_mappings(x);
	put_comments(x, view);
	put_times(x);
	if (all->samples > 0)
		put_number(x, PROFILE_PERIOD, ksym_whole_number(all->period / all->samples));
	insert(x, &x->out, x->out.count, x->strings.items, x->strings.count);
}

static int write_packed(int fd, const struct buffer *buffer, struct ksym_error *err)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	gzFile out = copy < 0 ? NULL : gzdopen(copy, "w");

	if (!out) {
		ksym_fail_errno(err, NULL);
		ksym_closep(&copy);
		return (int)err->status;
	}

	const int rc =
		gzfwrite(buffer->items, buffer->count, 1, out) ? 0 : ksym_fail_errno(err, NULL);

	return gzclose(out) == Z_OK || rc ? rc : ksym_fail_errno(err, NULL);
}

static void exporter_release(struct exporter *x)
{
	free(x->out.items);
	free(x->strings.items);
	ksym_memo_release(&x->string_of);
	ksym_memo_release(&x->mapping_of);
	ksym_memo_release(&x->function_of);
	ksym_memo_release(&x->location_of);
	ksym_memo_release(&x->sample_of);
	free(x->mappings.items);
	free(x->samples.items);
	free(x->key.items);
	free(x->place_of_site);
}

int ksym_write_pprof(int fd, const struct ksym_view *view, struct ksym_object **without_lines,
		     struct ksym_error *err)
{
	KSYM_CLEANUP(exporter_release) struct exporter x = { .profile = view->profile };

	x.place_of_site = calloc(view->profile->sites.count + 1, sizeof(*x.place_of_site));
	if (x.place_of_site)
		put_profile(&x, view);
	*without_lines = x.without_lines;
	return x.failed || !x.place_of_site ? ksym_fail_memory(err) : write_packed(fd, &x.out, err);
}
