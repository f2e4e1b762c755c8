/* What a perf.data recording says of its events and of its boot, in its header or in records. */
#include "perf/private.h"

#define MODULE_TREE "/lib/modules/"

#define ATTR_INHERIT 1
#define ATTR_FREQ 10
#define ATTR_SAMPLE_ID_ALL 18
#define ATTR_CONTEXT_SWITCH 26
#define ATTR_WRITE_BACKWARD 27
#define UPDATE_NAME 2

/* Big-endian machines fill a bit field from the top. */
static bool has_flag(uint64_t flags, int bit, bool big_endian)
{
	return flags >> (big_endian ? 63 - bit : bit) & 1;
}

int ksym_facts_add_event(struct ksym_facts *facts, struct ksym_cursor attr, struct ksym_cursor ids,
			 struct ksym_error *err)
{
	const uint32_t type = ksym_u32_at(ksym_cursor_take(&attr, 8), 0, attr.big_endian);
	const uint64_t config = ksym_cursor_u64(&attr);
	struct ksym_layout layout = { 0 };

	layout.period = ksym_cursor_u64(&attr);
	layout.sample_type = ksym_cursor_u64(&attr);
	layout.read_format = ksym_cursor_u64(&attr);

	const uint64_t flags = ksym_cursor_u64(&attr);

	layout.has_trailer = has_flag(flags, ATTR_SAMPLE_ID_ALL, attr.big_endian);
	layout.is_inherited = has_flag(flags, ATTR_INHERIT, attr.big_endian);
	if (attr.overrun)
		return ksym_fail(err, KSYM_EDAMAGED, "an event's description is too short");
	if (layout.sample_type & PERF_SAMPLE_READ &&
	    has_flag(flags, ATTR_WRITE_BACKWARD, attr.big_endian))
		return ksym_fail(
			err, KSYM_EUNSUPPORTED,
			"has counts that run backward; record ':S' events without --overwrite");

	const size_t id_count = ksym_cursor_left(&ids) / sizeof(uint64_t);

	while (ksym_cursor_left(&ids) >= sizeof(uint64_t))
		if (!ksym_parser_add_id(&facts->parser, ksym_cursor_u64(&ids)))
			return ksym_fail_memory(err);
	if (ksym_parser_add_event(&facts->parser, layout, ksym_event_name(type, config), err))
		return (int)err->status;

	struct ksym_feed *feed = facts->parser.feed;
	struct ksym_event *event = &feed->events.items[feed->events.count - 1];

	event->type = type;
	event->config = config;
	event->id_count = id_count;
	event->takes_every_hit = layout.period == 1 && !has_flag(flags, ATTR_FREQ, attr.big_endian);
	event->records_switches = has_flag(flags, ATTR_CONTEXT_SWITCH, attr.big_endian);
	event->runs_backward = has_flag(flags, ATTR_WRITE_BACKWARD, attr.big_endian);
	return 0;
}

static struct ksym_bytes take_padded_string(struct ksym_cursor *body)
{
	struct ksym_bytes text = ksym_cursor_take(body, ksym_cursor_u32(body));

	if (text.size)
		text.size = strnlen((const char *)text.data, text.size);
	return text;
}

static int name_event(struct ksym_facts *facts, size_t event, struct ksym_bytes name,
		      struct ksym_error *err)
{
	struct ksym_feed *feed = facts->parser.feed;

	if (event >= feed->events.count || !name.size)
		return 0;
	free(feed->events.items[event].name);
	feed->events.items[event].name = ksym_text_copy(name);
	return feed->events.items[event].name ? 0 : ksym_fail_memory(err);
}

static int add_event_names(struct ksym_facts *facts, struct ksym_cursor *body,
			   struct ksym_error *err)
{
	const uint32_t count = ksym_cursor_u32(body), attr_size = ksym_cursor_u32(body);
	int rc = 0;

	for (uint32_t i = 0; i < count && !body->overrun && !rc; i++) {
		ksym_cursor_take(body, attr_size);

		const uint64_t id_count = ksym_cursor_u32(body);

		rc = name_event(facts, i, take_padded_string(body), err);
		ksym_cursor_take(body, id_count * sizeof(uint64_t));
	}
	return rc;
}

static int find_module(struct ksym_facts *facts, const char *path,
		       struct ksym_module_entry **module, struct ksym_error *err)
{
	const char *name = ksym_loaded_name(path);
	struct ksym_memo_entry *entry = ksym_memo_of_text(&facts->module_names, name);

	if (!entry)
		return ksym_fail_memory(err);
	if (!entry->value) {
		struct ksym_module_entry added = { 0 };

		ksym_module_name(ksym_bytes_of(name), added.name);
		if (facts->modules.count == KSYM_MODULE_LIMIT)
			return ksym_fail(err, KSYM_ELIMIT, "has more than %d modules",
					 KSYM_MODULE_LIMIT);
		if (!ksym_memo_push(entry, &facts->modules, added))
			return ksym_fail_memory(err);
		facts->boot.modules = facts->modules.items;
		facts->boot.module_count = facts->modules.count;
	}
	*module = &facts->modules.items[entry->value - 1];
	return 0;
}

static unsigned int mode_of(const struct ksym_perf_record *raw)
{
	return raw->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static int add_build_id(struct ksym_facts *facts, struct ksym_perf_record *raw,
			struct ksym_error *err)
{
	ksym_cursor_u32(&raw->body);

	const struct ksym_bytes room = ksym_cursor_take(&raw->body, KSYM_PERF_BUILD_ID_ROOM);
	size_t size = ksym_cursor_u8(&raw->body);

	ksym_cursor_take(&raw->body, 3);

	const char *path = ksym_cursor_string(&raw->body);

	if (raw->body.overrun || mode_of(raw) != PERF_RECORD_MISC_KERNEL)
		return 0;
	/* Before 5.10, perf padded an id of 16 bytes with zeros. */
	if (!(raw->misc & KSYM_MISC_BUILD_ID_HAS_SIZE))
		size = KSYM_PERF_BUILD_ID_ROOM -
		       (ksym_bytes_end_with(room, KSYM_LITERAL("\0\0\0\0")) ? 4 : 0);

	const struct ksym_build_id id = ksym_build_id_from_bytes(ksym_bytes_slice(room, 0, size));
	struct ksym_module_entry *module = NULL;
	int rc = ksym_perf_is_module(path) ? find_module(facts, path, &module, err) : 0;

	/* The kernel goes by the path of its vmlinux, if perf found one. */
	if (!rc)
		*(module ? &module->build_id : &facts->boot.identity.build_id) = id;
	return rc;
}

static int add_build_ids(struct ksym_facts *facts, struct ksym_cursor *body, struct ksym_error *err)
{
	int rc = 0;

	while (!rc && ksym_cursor_left(body) && !body->overrun) {
		struct ksym_perf_record raw;

		ksym_cursor_take(body, ksym_perf_split(ksym_bytes_from(body->bytes, body->position),
						       body->big_endian, &raw));
		rc = add_build_id(facts, &raw, err);
		body->overrun |= raw.body.overrun;
	}
	return rc;
}

/* A recording that was killed names its release only in the paths of its modules. */
static void infer_release(struct ksym_identity *identity, const char *path)
{
	const char *release = strstr(path, MODULE_TREE);

	if (*identity->release || !release)
		return;
	release += strlen(MODULE_TREE);
	ksym_identity_set_release(
		identity, ksym_bytes_slice(ksym_bytes_of(release), 0, strcspn(release, "/")));
}

/* The name of the kernel's map ends with that of a symbol, whose address the record gives. */
static void add_anchor(struct ksym_facts *facts, const char *symbol, uint64_t map_start,
		       uint64_t map_end, uint64_t address)
{
	struct ksym_kaslr *kaslr = &facts->boot.kaslr;
	const bool is_stext = strcmp(symbol, "_stext") == 0;

	if (is_stext || strcmp(symbol, "_text") == 0) {
		*kaslr = (struct ksym_kaslr){ .end = map_end, .is_hidden = !address };
		*(is_stext ? &kaslr->stext : &kaslr->text) = address;
		facts->has_all_maps = true;
	} else if (!*symbol && !facts->has_all_maps &&
		   ksym_arch_info(facts->boot.identity.arch)->text_is_stext) {
		/* `perf inject -B` drops both. */
		kaslr->text = map_start;
	}
}

/* `perf inject -B` labels a map as a guest's user space if it first meets it in a call chain. */
static bool is_of_host_kernel(struct ksym_facts *facts, unsigned int mode, uint64_t start)
{
	facts->has_guest |= mode == PERF_RECORD_MISC_GUEST_KERNEL;
	return mode == PERF_RECORD_MISC_KERNEL ||
	       (mode == PERF_RECORD_MISC_GUEST_USER && !facts->has_guest && !facts->has_all_maps &&
		!ksym_arch_is_user_address(facts->boot.identity.arch, 0, start));
}

static int add_map(struct ksym_facts *facts, struct ksym_perf_record *raw, struct ksym_error *err)
{
	const struct ksym_perf_map map = ksym_perf_map_read(raw);

	if (!is_of_host_kernel(facts, mode_of(raw), map.start))
		return 0;
	if (ksym_starts_with(map.name, KSYM_KERNEL_MAP)) {
		add_anchor(facts, map.name + strlen(KSYM_KERNEL_MAP), map.start,
			   map.start + map.size, map.offset);
		if (map.id.size)
			facts->boot.identity.build_id = map.id;
	} else if (ksym_perf_is_module(map.name)) {
		struct ksym_module_entry *module;

		if (find_module(facts, map.name, &module, err))
			return (int)err->status;
		infer_release(&facts->boot.identity, map.name);
		module->base = map.start;
		module->size = map.size;
		if (map.id.size)
			module->build_id = map.id;
	}
	return 0;
}

/* Tracing data holds a copy of each recorded tracepoint's file "format", after its size. */
static int add_tracing_data(struct ksym_feed *feed, struct ksym_bytes data, struct ksym_error *err)
{
	static const char first_line[] = "name: sched_switch\n";
	const struct ksym_bytes rest = ksym_find_text(data, first_line);

	if (!rest.data || feed->switch_format)
		return 0;

	const size_t start = data.size - rest.size - strlen(first_line);
	const uint64_t size =
		ksym_word_at(data, start - sizeof(size), sizeof(size), feed->is_big_endian);

	feed->switch_format = ksym_text_copy(ksym_bytes_slice(data, start, size));
	return feed->switch_format ? 0 : ksym_fail_memory(err);
}

int ksym_facts_add_feature(struct ksym_facts *facts, uint64_t feature, struct ksym_cursor body,
			   struct ksym_error *err)
{
	int rc = 0;

	if (feature == KSYM_FEATURE_BUILD_IDS) {
		rc = add_build_ids(facts, &body, err);
	} else if (feature == KSYM_FEATURE_EVENT_NAMES) {
		rc = add_event_names(facts, &body, err);
	} else if (feature == KSYM_FEATURE_TRACING_DATA) {
		rc = add_tracing_data(facts->parser.feed, body.bytes, err);
	} else if (feature == KSYM_FEATURE_CPU_COUNTS) {
		ksym_cursor_u32(&body);
		facts->parser.feed->online_cpus = ksym_cursor_u32(&body);
	} else if (feature == KSYM_FEATURE_CLOCK) {
		/* A version and a clock's id; then one moment, in wall time and by that clock. */
		ksym_cursor_u64(&body);
		facts->parser.feed->epoch = ksym_cursor_u64(&body);
		facts->parser.feed->epoch -= ksym_cursor_u64(&body);
	} else if (feature == KSYM_FEATURE_SAMPLE_TIMES) {
		facts->parser.feed->first_time = ksym_cursor_u64(&body);
		facts->parser.feed->last_time = ksym_cursor_u64(&body);
	} else if (feature == KSYM_FEATURE_ARCH || feature == KSYM_FEATURE_RELEASE) {
		const char *text = ksym_names_keep(&facts->strings, take_padded_string(&body));

		if (!text)
			return ksym_fail_memory(err);
		if (feature == KSYM_FEATURE_ARCH)
			facts->boot.identity.arch = ksym_arch_from_name(text);
		else if (*text)
			ksym_identity_set_release(&facts->boot.identity, ksym_bytes_of(text));
	}
	if (!rc && body.overrun)
		return ksym_fail(err, KSYM_EDAMAGED, "header feature %" PRIu64 " is too short",
				 feature);
	return rc;
}

static int add_attr_record(struct ksym_facts *facts, struct ksym_cursor *body,
			   struct ksym_error *err)
{
	/* The first version of the attr did not give its size. */
	const uint32_t size = ksym_u32_at(body->bytes, body->position + 4, body->big_endian);
	const struct ksym_cursor attr = ksym_take_part(body, size ?: PERF_ATTR_SIZE_VER0);

	return ksym_facts_add_event(facts, attr, *body, err);
}

int ksym_facts_add_record(struct ksym_facts *facts, struct ksym_perf_record raw,
			  struct ksym_error *err)
{
	int rc = 0;

	if (raw.type == KSYM_PERF_FEATURE) {
		const uint64_t feature = ksym_cursor_u64(&raw.body);

		rc = ksym_facts_add_feature(facts, feature, raw.body, err);
	} else if (raw.type == KSYM_PERF_ATTR) {
		rc = add_attr_record(facts, &raw.body, err);
	} else if (raw.type == KSYM_PERF_EVENT_UPDATE) {
		const uint64_t kind = ksym_cursor_u64(&raw.body), id = ksym_cursor_u64(&raw.body);

		if (kind == UPDATE_NAME)
			rc = name_event(facts, ksym_parser_event(&facts->parser, id),
					ksym_bytes_of(ksym_cursor_string(&raw.body)), err);
	} else if (raw.type == KSYM_PERF_TRACING_DATA) {
		rc = add_tracing_data(facts->parser.feed, raw.body.bytes, err);
	} else if (raw.type == KSYM_PERF_THREAD_MAP) {
		/* A count, and then each thread's number; -1 stands for all. */
		facts->parser.feed->is_per_task =
			ksym_cursor_u64(&raw.body) &&
			(uint32_t)ksym_cursor_u64(&raw.body) != KSYM_UNKNOWN;
	} else if (raw.type == KSYM_PERF_BUILD_ID) {
		rc = add_build_id(facts, &raw, err);
	} else if (raw.type == PERF_RECORD_MMAP || raw.type == PERF_RECORD_MMAP2) {
		rc = add_map(facts, &raw, err);
	}
	if (!rc && raw.body.overrun)
		return ksym_fail(err, KSYM_EDAMAGED, "a record of type %" PRIu32 " is too short",
				 raw.type);
	return rc;
}

void ksym_facts_release(struct ksym_facts *facts)
{
	ksym_parser_release(&facts->parser);
	free(facts->modules.items);
	ksym_memo_release(&facts->module_names);
	ksym_names_release(&facts->strings);
}
