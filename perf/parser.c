/* The kernel's perf records, from a file or a ring buffer, as the records of a feed. */
#include "kernel/object.h"
#include "perf/private.h"

#define WORD sizeof(uint64_t)

/* Newer than some kernel headers. */
#define MISC_LOST_TO_FILTER (1U << 15)

#define FORMAT_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
#define FIELDS_BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define TRAILER_AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define TRAILER                                                                   \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | TRAILER_AFTER_ID | \
	 PERF_SAMPLE_IDENTIFIER)

/* The bytes that these fields take, where each is one word. */
static size_t size_of(uint64_t fields)
{
	return WORD * (size_t)__builtin_popcountll(fields);
}

static uint8_t place_field(struct ksym_layout *layout, uint64_t field)
{
	const uint8_t at = layout->at.rest;

	layout->at.rest = (uint8_t)(at + size_of(layout->sample_type & field));
	return layout->sample_type & field ? at : 0;
}

static void place_fields(struct ksym_layout *layout)
{
	layout->at.rest = KSYM_PERF_HEADER_SIZE;
	place_field(layout, PERF_SAMPLE_IDENTIFIER);
	layout->at.ip = place_field(layout, PERF_SAMPLE_IP);
	layout->at.tid = place_field(layout, PERF_SAMPLE_TID);
	layout->at.time = place_field(layout, PERF_SAMPLE_TIME);
	place_field(layout, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID);
	layout->at.cpu = place_field(layout, PERF_SAMPLE_CPU);
	layout->at.period = place_field(layout, PERF_SAMPLE_PERIOD);
}

int ksym_parser_add_event(struct ksym_parser *parser, struct ksym_layout layout, char *name,
			  struct ksym_error *err)
{
	const struct ksym_event event = { name, .fields = layout.sample_type };

	place_fields(&layout);
	if (!name || !ksym_push(&parser->layouts, layout) ||
	    !ksym_push(&parser->feed->events, event)) {
		free(name);
		return ksym_fail_memory(err);
	}
	if (parser->layouts.count > KSYM_EVENT_LIMIT)
		return ksym_fail(err, KSYM_ELIMIT, "has more than %d events", KSYM_EVENT_LIMIT);
	return 0;
}

bool ksym_parser_add_id(struct ksym_parser *parser, uint64_t id)
{
	struct ksym_memo_entry *entry = ksym_memo_of(&parser->ids, id);

	if (entry)
		entry->value = (uint32_t)parser->layouts.count;
	return entry;
}

uint32_t ksym_parser_event(const struct ksym_parser *parser, uint64_t id)
{
	const struct ksym_memo_entry *entry = ksym_memo_find(&parser->ids, &id, 1);

	return entry ? entry->value : KSYM_UNKNOWN;
}

static uint64_t word_at(const struct ksym_cursor *body, uint64_t position)
{
	return ksym_word_at(body->bytes, position, WORD, body->big_endian);
}

/* Events may differ in layout, but not in where the id is. 0 if there is none. */
static inline uint64_t id_of(const struct ksym_parser *parser, const struct ksym_perf_record *raw)
{
	const uint64_t fields = parser->layouts.items[0].sample_type;
	const bool at_edge = fields & PERF_SAMPLE_IDENTIFIER;

	if (parser->layouts.count == 1 || !(at_edge || fields & PERF_SAMPLE_ID))
		return 0;
	if (raw->type == PERF_RECORD_SAMPLE)
		return word_at(&raw->body,
			       KSYM_PERF_HEADER_SIZE +
				       (at_edge ? 0 : size_of(fields & FIELDS_BEFORE_ID)));
	return word_at(&raw->body, raw->body.bytes.size - WORD -
					   (at_edge ? 0 : size_of(fields & TRAILER_AFTER_ID)));
}

static int fail_id(uint64_t id, struct ksym_error *err)
{
	return ksym_fail(err, KSYM_EDAMAGED, "a sample has the id %" PRIu64 ", which no event has",
			 id);
}

static enum ksym_mode mode_of(uint16_t misc)
{
	static const enum ksym_mode modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
		KSYM_IN_OTHER, KSYM_IN_KERNEL, KSYM_IN_USER,  KSYM_IN_OTHER,
		KSYM_IN_GUEST, KSYM_IN_GUEST,  KSYM_IN_OTHER, KSYM_IN_OTHER,
	};

	return modes[misc & PERF_RECORD_MISC_CPUMODE_MASK];
}

static struct ksym_cursor take_array(struct ksym_cursor *body, uint64_t count, size_t item_size)
{
	return ksym_take_part(body, count > UINT16_MAX ? UINT64_MAX : count * item_size);
}

struct counters {
	struct ksym_cursor values;
	uint64_t count; /* 0 unless they have ids */
};

static struct counters take_counters(struct ksym_cursor *body, uint64_t format)
{
	const bool grouped = format & PERF_FORMAT_GROUP;
	const uint64_t count = grouped ? ksym_cursor_u64(body) : 1;
	const uint64_t extras = PERF_FORMAT_ID | KSYM_FORMAT_LOST | (grouped ? 0 : FORMAT_TIMES);

	ksym_cursor_take(body, grouped ? size_of(format & FORMAT_TIMES) : 0);
	return (struct counters){ take_array(body, count, WORD + size_of(format & extras)),
				  format & PERF_FORMAT_ID ? count : 0 };
}

int ksym_parser_read_counter(struct ksym_parser *parser, struct ksym_record *record,
			     struct ksym_error *err)
{
	const struct ksym_layout *layout = &parser->layouts.items[parser->leader.event];
	const uint64_t format = layout->read_format;
	struct ksym_cursor *counters = &parser->counters;
	const uint64_t count = ksym_cursor_u64(counters);

	ksym_cursor_take(counters, format & PERF_FORMAT_GROUP ? 0 : size_of(format & FORMAT_TIMES));

	const uint64_t id = ksym_cursor_u64(counters);

	ksym_cursor_take(counters, size_of(format & KSYM_FORMAT_LOST));
	parser->counters_left--;
	*record = parser->leader;
	record->event = ksym_parser_event(parser, id);
	if (record->event == KSYM_UNKNOWN)
		return fail_id(id, err);

	struct ksym_memo_entry *entry =
		ksym_memo_of(&parser->last_count_of, id, layout->is_inherited ? record->tid : 0);

	if (!ksym_memo_fill(entry, &parser->last_counts, 0))
		return ksym_fail_memory(err);

	uint64_t *last = &parser->last_counts.items[entry->value - 1];

	/* A count that falls is that of a new thread with an old one's number. */
	record->period = count - (count < *last ? 0 : *last);
	*last = count;
	if (!record->period)
		record->kind = KSYM_RECORD_NONE;
	return 0;
}

static inline bool is_marker(uint64_t address)
{
	return address >= (uint64_t)PERF_CONTEXT_MAX;
}

/* A chain has a part for each context, after a marker. The kernel's starts with the sample's IP. */
static ALWAYS_INLINE void take_callers(struct ksym_cursor chain, uint32_t depth,
				       uint64_t *addresses, struct ksym_record *record)
{
	const size_t limit = ksym_min(depth + 1, KSYM_DEPTH_LIMIT);
	size_t count = 0;

	if (is_marker(word_at(&chain, 0)))
		while (ksym_cursor_left(&chain) &&
		       ksym_cursor_u64(&chain) != (uint64_t)PERF_CONTEXT_KERNEL)
			continue;

	/* The hottest loop of a report, so its bounds are checked once. */
	const size_t length = ksym_cursor_left(&chain) / WORD;
	const bool is_swapped = chain.big_endian != KSYM_HOST_BIG_ENDIAN;

	for (size_t i = 0; i < length; i++) {
		uint64_t address;

		memcpy(&address, chain.bytes.data + chain.position + i * WORD, WORD);
		if (is_swapped)
			address = __builtin_bswap64(address);

		/* ppc64 repeats the marker at each interrupt, and gives 0 for an unsure frame. */
		if (address && !is_marker(address) && count < limit)
			addresses[count++] = address;
		else if (address && address != (uint64_t)PERF_CONTEXT_KERNEL)
			break;
	}

	const bool repeats_ip = count && addresses[0] == record->address;

	record->callers = addresses + repeats_ip;
	record->caller_count = (uint32_t)ksym_min(count - repeats_ip, depth);
}

static inline uint64_t take_word(struct ksym_cursor *body, bool is_present, uint64_t otherwise)
{
	return is_present ? ksym_cursor_u64(body) : otherwise;
}

static inline uint32_t take_half(struct ksym_cursor *body, bool is_present)
{
	return is_present ? ksym_cursor_u32(body) : KSYM_UNKNOWN;
}

/* The caller has checked that the sample is long enough. */
static inline uint64_t field_at(const struct ksym_cursor *body, uint8_t at, size_t size,
				uint64_t otherwise)
{
	const struct ksym_bytes field = { body->bytes.data + at, size };

	return at ? ksym_word_at(field, 0, size, body->big_endian) : otherwise;
}

static int fail_short(struct ksym_error *err)
{
	return ksym_fail(err, KSYM_EDAMAGED, "a sample is shorter than its fields");
}

/* What follows the call chain is left as it is. */
static ALWAYS_INLINE int take_sample(const struct ksym_parser *parser,
				     const struct ksym_perf_record *raw, uint64_t *callers,
				     struct ksym_record *record, struct counters *counters,
				     struct ksym_error *err)
{
	const uint64_t id = id_of(parser, raw);

	record->event = id ? ksym_parser_event(parser, id) : 0;
	if (record->event == KSYM_UNKNOWN)
		return fail_id(id, err);
	record->kind = KSYM_RECORD_SAMPLE;
	record->mode = mode_of(raw->misc);

	const struct ksym_layout *layout = &parser->layouts.items[record->event];
	const uint64_t fields = layout->sample_type;
	const uint8_t tid_at = layout->at.tid ? layout->at.tid + sizeof(uint32_t) : 0;
	struct ksym_cursor body =
		ksym_cursor_at(raw->body.bytes, layout->at.rest, raw->body.big_endian);

	if (body.overrun)
		return fail_short(err);
	record->address = field_at(&body, layout->at.ip, WORD, 0);
	record->pid = (uint32_t)field_at(&body, layout->at.tid, sizeof(uint32_t), KSYM_UNKNOWN);
	record->tid = (uint32_t)field_at(&body, tid_at, sizeof(uint32_t), KSYM_UNKNOWN);
	record->time = field_at(&body, layout->at.time, WORD, 0);
	record->cpu = (uint32_t)field_at(&body, layout->at.cpu, sizeof(uint32_t), KSYM_UNKNOWN);
	record->period = field_at(&body, layout->at.period, WORD, layout->period);
	if (fields & PERF_SAMPLE_READ) {
		struct ksym_cursor rest = body;

		*counters = take_counters(&rest, layout->read_format);
		body = rest;
	}

	const uint64_t length = take_word(&body, fields & PERF_SAMPLE_CALLCHAIN, 0);
	const struct ksym_cursor chain = take_array(&body, length, WORD);

	if (body.overrun)
		return fail_short(err);
	record->raw = ksym_bytes_from(body.bytes, body.position);
	record->caller_count = 0;
	if (parser->feed->depth && record->mode == KSYM_IN_KERNEL)
		take_callers(chain, parser->feed->depth, callers, record);
	return 0;
}

bool ksym_parser_read_alone(const struct ksym_parser *parser, const struct ksym_perf_record *raw,
			    uint64_t *callers, struct ksym_record *record)
{
	struct counters counters = { 0 };
	struct ksym_error ignored;

	return !take_sample(parser, raw, callers, record, &counters, &ignored) && !counters.count;
}

static int read_sample(struct ksym_parser *parser, const struct ksym_perf_record *raw,
		       struct ksym_record *record, struct ksym_error *err)
{
	struct counters counters = { 0 };

	if (take_sample(parser, raw, parser->callers, record, &counters, err))
		return (int)err->status;
	parser->latest = ksym_max(parser->latest, record->time);
	if (!counters.count)
		return 0;
	parser->counters = counters.values;
	parser->counters_left = counters.count;
	parser->leader = *record;
	return ksym_parser_read_counter(parser, record, err);
}

static uint64_t trailer_fields(const struct ksym_parser *parser, const struct ksym_perf_record *raw)
{
	const uint32_t event = ksym_parser_event(parser, id_of(parser, raw));
	const struct ksym_layout *layout =
		&parser->layouts.items[event == KSYM_UNKNOWN ? 0 : event];

	return layout->has_trailer ? layout->sample_type & TRAILER : 0;
}

/* Gives the time and the CPU; and the task, where the record's body does not. */
static void read_trailer(const struct ksym_parser *parser, const struct ksym_perf_record *raw,
			 struct ksym_record *record)
{
	const uint64_t fields = trailer_fields(parser, raw);
	struct ksym_cursor trailer = ksym_cursor_at(
		raw->body.bytes, raw->body.bytes.size - size_of(fields), raw->body.big_endian);
	const uint32_t pid = take_half(&trailer, fields & PERF_SAMPLE_TID);
	const uint32_t tid = take_half(&trailer, fields & PERF_SAMPLE_TID);

	record->time = take_word(&trailer, fields & PERF_SAMPLE_TIME, parser->latest);
	ksym_cursor_take(&trailer, size_of(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
	record->cpu = take_half(&trailer, fields & PERF_SAMPLE_CPU);
	if (record->kind >= KSYM_RECORD_SWITCH_IN) {
		record->pid = pid;
		record->tid = tid;
	}
}

static enum ksym_record_kind kind_of_switch(const struct ksym_perf_record *raw)
{
	if (raw->type == PERF_RECORD_EXIT || raw->type == PERF_RECORD_LOST)
		return raw->type == PERF_RECORD_EXIT ? KSYM_RECORD_EXIT : KSYM_RECORD_LOST;
	if (raw->type != PERF_RECORD_SWITCH && raw->type != PERF_RECORD_SWITCH_CPU_WIDE)
		return KSYM_RECORD_NONE;
	if (!(raw->misc & PERF_RECORD_MISC_SWITCH_OUT))
		return KSYM_RECORD_SWITCH_IN;
	return raw->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? KSYM_RECORD_PREEMPTED :
								 KSYM_RECORD_NONE;
}

static void read_task(struct ksym_perf_record *raw, struct ksym_record *record)
{
	const bool is_fork = raw->type == PERF_RECORD_FORK;

	record->kind = is_fork ? KSYM_RECORD_FORK : KSYM_RECORD_COMM;
	record->pid = ksym_cursor_u32(&raw->body);
	take_half(&raw->body, is_fork);
	record->tid = ksym_cursor_u32(&raw->body);
	record->parent = take_half(&raw->body, is_fork);
	record->name = is_fork ? NULL : ksym_cursor_string(&raw->body);
}

/*
 * Where several events hear of the same code, some kernels, such as 6.1 and 6.18, add the trailers
 * of the earlier events to the size of each one's record. Its own trailer still follows the name,
 * and after that comes whatever the ring held before.
 */
static void drop_stale_bytes(const struct ksym_parser *parser, struct ksym_perf_record *raw)
{
	const size_t name_end = (size_t)ksym_round_up(raw->body.position, WORD);
	struct ksym_perf_record cut = *raw;

	for (size_t size = size_of(TRAILER); size; size -= WORD) {
		cut.body.bytes.size = name_end + size;
		if (cut.body.bytes.size <= raw->body.bytes.size &&
		    size_of(trailer_fields(parser, &cut)) == size) {
			*raw = cut;
			return;
		}
	}
}

static void read_ksymbol(const struct ksym_parser *parser, struct ksym_perf_record *raw,
			 struct ksym_record *record)
{
	struct ksym_cursor *body = &raw->body;

	record->address = ksym_cursor_u64(body);
	record->size = ksym_cursor_u32(body);

	const uint16_t type = ksym_cursor_u16(body), flags = ksym_cursor_u16(body);
	const bool is_gone = flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;

	record->is_bpf = type == PERF_RECORD_KSYMBOL_TYPE_BPF;
	record->name = ksym_cursor_string(body);
	drop_stale_bytes(parser, raw);
	record->doubt = flags & KSYM_KSYMBOL_MAY_BE_GONE     ? KSYM_DOUBT_TIME :
			flags & KSYM_KSYMBOL_SIZE_IS_GUESSED ? KSYM_DOUBT_SIZE :
							       NULL;
	if (is_gone && type == PERF_RECORD_KSYMBOL_TYPE_UNKNOWN && *record->name == '[')
		record->kind = KSYM_RECORD_MODULE_UNLOAD;
	/* A program that is not compiled has no size, and the address of the interpreter. */
	else if (record->size)
		record->kind = is_gone ? KSYM_RECORD_JIT_UNLOAD : KSYM_RECORD_JIT_LOAD;
}

/* The modules that were there from the start have no time, and are among a recording's facts. */
static void read_module(const struct ksym_parser *parser, struct ksym_perf_record *raw,
			struct ksym_record *record)
{
	const struct ksym_perf_map map = ksym_perf_map_read(raw);

	read_trailer(parser, raw, record);
	if (!record->time || !ksym_perf_is_module(map.name) || map.size > UINT32_MAX)
		return;
	record->kind = KSYM_RECORD_MODULE_LOAD;
	record->name = map.name;
	record->address = map.start;
	record->size = (uint32_t)map.size;
	record->build_id = map.id;
}

static void read_loss(struct ksym_parser *parser, struct ksym_perf_record *raw)
{
	const uint64_t first = ksym_cursor_u64(&raw->body);

	if (raw->type == PERF_RECORD_LOST)
		parser->lost_records += ksym_cursor_u64(&raw->body);
	else if (!(raw->misc & MISC_LOST_TO_FILTER))
		parser->lost_samples += first;
	/* Since 6.1, perf ends a recording by stating the same losses again in the second form. */
	parser->feed->lost = ksym_max(parser->lost_records, parser->lost_samples);
}

int ksym_parser_read(struct ksym_parser *parser, struct ksym_perf_record *raw,
		     struct ksym_record *record, struct ksym_error *err)
{
	if (!parser->layouts.count)
		return ksym_fail(err, KSYM_EDAMAGED,
				 "a record comes before any event is described");
	if (raw->type == PERF_RECORD_SAMPLE)
		return read_sample(parser, raw, record, err);

	*record = (struct ksym_record){ .kind = parser->feed->wants_switches ? kind_of_switch(raw) :
									       KSYM_RECORD_NONE };
	if (raw->type == PERF_RECORD_KSYMBOL)
		read_ksymbol(parser, raw, record);
	else if (raw->type == PERF_RECORD_MMAP2 && mode_of(raw->misc) == KSYM_IN_KERNEL)
		read_module(parser, raw, record);
	else if (raw->type == PERF_RECORD_LOST || raw->type == PERF_RECORD_LOST_SAMPLES)
		read_loss(parser, raw);
	else if (raw->type == PERF_RECORD_THROTTLE)
		parser->feed->throttles++;
	else if ((raw->type == PERF_RECORD_COMM || raw->type == PERF_RECORD_FORK) &&
		 parser->feed->wants_tasks)
		read_task(raw, record);
	if (raw->body.overrun)
		return ksym_fail(err, KSYM_EDAMAGED, "a record of type %" PRIu32 " is too short",
				 raw->type);
	if (record->kind)
		read_trailer(parser, raw, record);
	return 0;
}

void ksym_parser_release(struct ksym_parser *parser)
{
	free(parser->layouts.items);
	free(parser->last_counts.items);
	ksym_memo_release(&parser->last_count_of);
	ksym_memo_release(&parser->ids);
}
