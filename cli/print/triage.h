/* The entries of `ksym triage`. */
#pragma once

#include "triage/triage.h"

struct triage_view {
	size_t frame_limit; /* for each stack in text */
	bool shows_source;
};

/* triage.c: all entries, and a line that sums them up. */
void print_reports(const struct ksym_reports *reports, const struct triage_view *view);

/* triage_json.c: one entry. */
void json_report(const struct ksym_report *report, const struct triage_view *view);
