/* The names of events: what they mean, and which of them are one event. */
#include <fnmatch.h>

#include "perf/private.h"
#include "perf/tracefs.h"

#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config
#define CACHE(name, cache, operation, result)                                                   \
	{                                                                                       \
		name, PERF_TYPE_HW_CACHE,                                                       \
			PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
				PERF_COUNT_HW_CACHE_RESULT_##result << 16                       \
	}
#define CACHES(name, cache)                                                                       \
	CACHE(name "-loads", cache, READ, ACCESS), CACHE(name "-load-misses", cache, READ, MISS), \
		CACHE(name "-stores", cache, WRITE, ACCESS),                                      \
		CACHE(name "-store-misses", cache, WRITE, MISS)

/* Of an event's names, the usual one comes first. */
static const struct generic_event {
	char name[24];
	uint32_t type, config;
} generic_events[] = {
	{ "cycles", HARDWARE(CPU_CYCLES) },
	{ "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", HARDWARE(INSTRUCTIONS) },
	{ "cache-references", HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", HARDWARE(CACHE_MISSES) },
	{ "branches", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "ref-cycles", HARDWARE(REF_CPU_CYCLES) },
	{ "cpu-clock", SOFTWARE(CPU_CLOCK) },
	{ "task-clock", SOFTWARE(TASK_CLOCK) },
	{ "page-faults", SOFTWARE(PAGE_FAULTS) },
	{ "faults", SOFTWARE(PAGE_FAULTS) },
	{ "context-switches", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "minor-faults", SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "alignment-faults", SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", SOFTWARE(EMULATION_FAULTS) },
	{ "dummy", SOFTWARE(DUMMY) },
	CACHES("L1-dcache", L1D),
	CACHES("L1-icache", L1I),
	CACHES("LLC", LL),
	CACHES("dTLB", DTLB),
	CACHES("iTLB", ITLB),
	CACHES("node", NODE),
};

/* Every letter that perf takes as a modifier. */
#define MODIFIERS "ukhpPGHSDIWebRX"

/* "cycles:P" or "cpu_atom/cycles/P". A part that the name lacks is empty. */
struct name_parts {
	struct ksym_bytes pmu, event, modifiers;
};

static struct name_parts split_name(const char *name)
{
	struct name_parts parts = { .event = ksym_bytes_of(name), .modifiers = KSYM_LITERAL("") };
	const char *open = strchr(name, '/'), *close = strrchr(name, '/');

	if (open != close) {
		parts.pmu = ksym_bytes_slice(parts.event, 0, (size_t)(open - name));
		parts.modifiers = ksym_bytes_of(close + 1);
		parts.event = ksym_bytes_slice(parts.event, parts.pmu.size + 1,
					       (size_t)(close - open) - 1);
	}

	/* Older perf also writes "cpu_atom/cycles:u/". */
	const char *start = (const char *)parts.event.data;
	const char *colon = memrchr(start, ':', parts.event.size);
	const size_t letters = colon ? strspn(colon + 1, MODIFIERS) : 0;

	if (colon && !parts.modifiers.size && colon + 1 + letters == start + parts.event.size) {
		parts.modifiers = ksym_bytes_slice(ksym_bytes_of(colon + 1), 0, letters);
		parts.event.size = (size_t)(colon - start);
	}
	return parts;
}

static bool is_empty_or_equal(struct ksym_bytes part, struct ksym_bytes other)
{
	return !part.size || ksym_bytes_equal(part, other);
}

uint32_t ksym_event_like(const struct ksym_feed *feed, const char *name)
{
	const struct name_parts wants = split_name(name);
	uint32_t found = KSYM_UNKNOWN;

	for (uint32_t event = (uint32_t)feed->events.count; event--;) {
		const struct name_parts has = split_name(feed->events.items[event].name);

		if (strcmp(feed->events.items[event].name, name) == 0)
			return event;
		if (ksym_bytes_equal(has.event, wants.event) &&
		    (!wants.pmu.size || is_empty_or_equal(has.pmu, wants.pmu)))
			found = event;
	}
	return found;
}

struct ksym_bytes ksym_event_plain_name(const char *name)
{
	return split_name(name).event;
}

static bool is_glob(const char *text)
{
	return strpbrk(text, "*?[");
}

static const char *as_string(struct ksym_bytes text, char room[static PATH_MAX])
{
	return ksym_format_into(room, "%.*s", (int)ksym_min(text.size, PATH_MAX), text.data);
}

bool ksym_event_is_chosen(const char *name, const char *wanted)
{
	const struct name_parts has = split_name(name), wants = split_name(wanted);
	char pattern[PATH_MAX], event[PATH_MAX];

	return (ksym_bytes_equal(wants.event, has.event) ||
		(is_glob(wanted) &&
		 !fnmatch(as_string(wants.event, pattern), as_string(has.event, event), 0))) &&
	       is_empty_or_equal(wants.pmu, has.pmu) &&
	       is_empty_or_equal(wants.modifiers, has.modifiers);
}

char *ksym_event_name(uint32_t type, uint64_t config)
{
	/* Where cores differ, the upper half of a generic event is the type of one kind's PMU. */
	if ((type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE) && config >> 32) {
		KSYM_FREED char *event = ksym_event_name(type, (uint32_t)config);

		return event ? ksym_format("cpu_%" PRIu64 "/%s/", config >> 32, event) : NULL;
	}
	for (size_t i = 0; i < KSYM_COUNT(generic_events); i++)
		if (generic_events[i].type == type && generic_events[i].config == config)
			return strdup(generic_events[i].name);
	if (type == PERF_TYPE_TRACEPOINT)
		return ksym_format("tracepoint-%" PRIu64, config);
	if (type == PERF_TYPE_RAW)
		return ksym_format("r%" PRIx64, config);
	return ksym_format("type-%" PRIu32 "-config-0x%" PRIx64, type, config);
}

static int fail_tracepoint(const char *system, const char *name, struct ksym_error *err)
{
	return ksym_tracefs_check(err) ?:
					 ksym_fail(err, KSYM_ENOENT,
						   "no tracepoint %s:%s; 'ksym report --list-events' shows them all",
						   system, name);
}

static int parse_tracepoint(const char *system, const char *name, struct perf_event_attr *attr,
			    struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob text = { 0 };
	const int rc = ksym_tracefs_read(ksym_sprintf("%s/%s/id", system, name), &text, err);
	uint64_t id;

	if (rc || !ksym_parse_number(ksym_text_trim(text.bytes), &id))
		return rc && rc != KSYM_ENOENT ? rc : fail_tracepoint(system, name, err);
	attr->type = PERF_TYPE_TRACEPOINT;
	attr->config = id;
	return 0;
}

/* Cuts off ":k" and ":ppp". */
static void parse_modifiers(char *name, struct perf_event_attr *attr)
{
	char *colon = strrchr(name, ':');

	if (!colon || colon[1 + strspn(colon + 1, "kp")])
		return;
	*colon = '\0';
	while (*++colon) {
		if (*colon == 'k')
			attr->exclude_user = attr->exclude_hv = true;
		else if (attr->precise_ip < 3)
			attr->precise_ip++;
	}
}

int ksym_event_parse(const char *name, struct perf_event_attr *attr, struct ksym_error *err)
{
	KSYM_FREED char *base = strdup(name);
	uint64_t config;

	if (!base)
		return ksym_fail_memory(err);
	parse_modifiers(base, attr);

	char *rest = base;

	strsep(&rest, ":");
	for (size_t i = 0; i < KSYM_COUNT(generic_events); i++) {
		if (strcasecmp(generic_events[i].name, base))
			continue;
		attr->type = generic_events[i].type;
		attr->config = generic_events[i].config;
		return rest ? ksym_fail(err, KSYM_EUNSUPPORTED,
					"%s: the only modifiers are :k and :p", name) :
			      0;
	}
	if (rest && !strchr(name, '/'))
		return parse_tracepoint(base, rest, attr, err);
	if (base[0] != 'r' || !ksym_parse_hex(ksym_bytes_of(base + 1), &config))
		return ksym_fail(
			err, KSYM_ENOENT,
			"unknown event '%s'; give a generic one such as cycles or cpu-clock, a tracepoint such as sched:sched_switch, or a raw code such as r1a8",
			name);
	attr->type = PERF_TYPE_RAW;
	attr->config = config;
	return 0;
}

/* Takes `name` over. Globs may overlap, and an event is sampled once. */
static bool add_once(struct ksym_names *names, char *name)
{
	if (!name || !ksym_first(known, names, strcmp(*known, name) == 0))
		return ksym_names_add(names, name);
	free(name);
	return true;
}

static int add_matches(const char *pattern, struct ksym_names *names, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_names_release) struct ksym_names found = { 0 };
	char *rest = ksym_sprintf("%s", pattern);
	const char *system = strsep(&rest, ":"), *name = strsep(&rest, ":");

	if (ksym_tracefs_find(system, name, &found, err))
		return (int)err->status;
	ksym_each(match, &found)
		if (!add_once(names, ksym_format("%s%s%s", *match, rest ? ":" : "", rest ?: "")))
			return ksym_fail_memory(err);
	return found.count ? 0 : fail_tracepoint(system, name, err);
}

int ksym_event_expand(const char *list, struct ksym_names *names, struct ksym_error *err)
{
	KSYM_FREED char *copy = strdup(list);
	int rc = copy ? 0 : ksym_fail_memory(err);

	for (char *rest = copy; rest && !rc;) {
		const char *name = strsep(&rest, ",");

		if (is_glob(name) && strchr(name, ':') && !strchr(name, '/'))
			rc = add_matches(name, names, err);
		else if (is_glob(name) && !strchr(name, '/'))
			rc = ksym_fail(
				err, KSYM_ENOENT,
				"a glob chooses tracepoints, as SYSTEM:NAME: try '%s:*' or '*:%s'",
				name, name);
		else if (!add_once(names, strdup(name)))
			rc = ksym_fail_memory(err);
	}
	return rc;
}

int ksym_event_list(struct ksym_names *names, struct ksym_error *err)
{
	for (size_t i = 0; i < KSYM_COUNT(generic_events); i++)
		if (!ksym_event_is_dummy(generic_events[i].name) &&
		    !ksym_names_add(names, strdup(generic_events[i].name)))
			return ksym_fail_memory(err);
	return ksym_tracefs_find("*", "*", names, err);
}

/* Other PMUs, such as ibs_op and ibs_fetch, may give one name to different things. */
static bool is_core_pmu(struct ksym_bytes pmu)
{
	return ksym_bytes_start_with(pmu, KSYM_LITERAL("cpu_")) ||
	       ksym_bytes_start_with(pmu, KSYM_LITERAL("armv")) ||
	       ksym_bytes_start_with(pmu, KSYM_LITERAL("apple_"));
}

static bool may_join(const char *name, const char *const *wanted)
{
	const struct name_parts parts = split_name(name);

	for (; wanted && *wanted; wanted++) {
		const struct name_parts asked = split_name(*wanted);

		if (asked.pmu.size && ksym_bytes_equal(asked.event, parts.event))
			return false;
	}
	return is_core_pmu(parts.pmu);
}

/*
 * Has `position` show the event that this one is part of; it stays if there is none yet. Two groups
 * may hold the same event, so the second of one kind of core goes with the second of another.
 */
static bool join_event(struct ksym_feed *feed, struct ksym_memo *families, const char *name,
		       uint32_t *position)
{
	const struct name_parts parts = split_name(name);
	/* As perf would name it where all cores are alike. */
	KSYM_FREED char *plain = ksym_format("%.*s%s%.*s", (int)parts.event.size, parts.event.data,
					     parts.modifiers.size ? ":" : "",
					     (int)parts.modifiers.size, parts.modifiers.data);
	struct ksym_memo_entry *repeats = plain ? ksym_memo_of_text(families, name) : NULL;
	KSYM_FREED char *key =
		repeats ? ksym_format("%" PRIu32 " %s", repeats->value++, plain) : NULL;
	struct ksym_memo_entry *family = key ? ksym_memo_of_text(families, key) : NULL;

	if (!family)
		return false;
	if (!family->value) {
		family->value = *position + 1;
		return true;
	}
	*position = family->value - 1;
	free(feed->events.items[*position].name);
	feed->events.items[*position].name = KSYM_TAKE(plain);
	return true;
}

bool ksym_hybrid_join(struct ksym_feed *feed, const char *const *wanted)
{
	KSYM_CLEANUP(ksym_memo_release) struct ksym_memo families = { 0 };
	uint32_t kept = 0;
	bool ok = true;

	feed->joined_events = calloc(feed->events.count, sizeof(*feed->joined_events));
	if (!feed->joined_events)
		return false;
	for (size_t i = 0; i < feed->events.count; i++) {
		const struct ksym_event event = feed->events.items[i];
		uint32_t position = kept;

		if (ok && may_join(event.name, wanted))
			ok = join_event(feed, &families, event.name, &position);
		feed->joined_events[i] = position;
		if (position == kept)
			feed->events.items[kept++] = event;
		else
			free(event.name);
	}
	feed->events.count = kept;
	return ok;
}
