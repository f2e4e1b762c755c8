/* Joins the events that perf records once for each kind of core. */
#include "perf/private.h"

/* Other PMUs, such as ibs_op and ibs_fetch, may give one name to different things. */
static bool is_core_pmu(struct ksym_bytes pmu)
{
	return ksym_bytes_start_with(pmu, KSYM_LITERAL("cpu_")) ||
	       ksym_bytes_start_with(pmu, KSYM_LITERAL("armv")) ||
	       ksym_bytes_start_with(pmu, KSYM_LITERAL("apple_"));
}

static bool may_join(const char *name, const char *const *wanted)
{
	const struct ksym_event_parts parts = ksym_event_split(name);

	for (; wanted && *wanted; wanted++) {
		const struct ksym_event_parts asked = ksym_event_split(*wanted);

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
	const struct ksym_event_parts parts = ksym_event_split(name);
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
