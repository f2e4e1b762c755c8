/* Events by the names that perf gives them. */
#pragma once

#include "perf/feed.h"

/* The event of this name, else one that differs in modifiers or lacks its PMU; or KSYM_UNKNOWN. */
uint32_t ksym_event_like(const struct ksym_feed *feed, const char *name);

/* The part of a name that is neither a PMU nor modifiers. */
struct ksym_bytes ksym_event_plain_name(const char *name);

/* Whether `wanted` chooses this event. It may be a glob, and need not give PMU or modifiers. */
bool ksym_event_is_chosen(const char *name, const char *wanted);

/* perf adds such an event only to hear of new processes. */
static inline bool ksym_event_is_dummy(const char *name)
{
	return ksym_event_is_chosen(name, "dummy");
}

static inline bool ksym_event_is_switch(const char *name)
{
	return ksym_event_is_chosen(name, "sched:sched_switch") ||
	       ksym_event_is_chosen(name, "context-switches") || ksym_event_is_chosen(name, "cs");
}

/* For an event that a recording does not name: a string to free, or NULL if memory ran out. */
char *ksym_event_name(uint32_t type, uint64_t config);

/* Sets the type, the config and the modifiers of an event of this machine. */
int ksym_event_parse(const char *name, struct perf_event_attr *attr, struct ksym_error *err);

/* Adds each name of a comma-separated list, and for a glob such as "sched:*" its tracepoints. */
int ksym_event_expand(const char *list, struct ksym_names *names, struct ksym_error *err);

/* Adds the generic events, and then this machine's tracepoints, which may fail. */
int ksym_event_list(struct ksym_names *names, struct ksym_error *err);

/*
 * Where cores differ, perf records an event once for each kind. This makes one event,
 * "cycles:P", of "cpu_atom/cycles/P" and "cpu_core/cycles/P", unless a name in `wanted` asks for
 * one of them alone. `wanted` ends with NULL, or is NULL. Call this before the first read. False if
 * memory ran out.
 */
bool ksym_hybrid_join(struct ksym_feed *feed, const char *const *wanted);
