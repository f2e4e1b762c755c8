/* Events by the names that perf gives them. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

/* For an event that a recording does not name: a string to free, or NULL if memory ran out. */
char *ksym_event_name(uint32_t type, uint64_t config);

/* Sets the type, the config and the modifiers of an event of this machine. */
int ksym_event_parse(const char *name, struct perf_event_attr *attr, struct ksym_error *err);
