/* The records that journalctl -o json prints, one to a line. */
#pragma once

#include "base/error.h"
#include "base/text.h"

static inline bool ksym_is_journal_record(struct ksym_bytes line)
{
	return ksym_skip(&line, "{") && ksym_find_text(line, "\"MESSAGE\"").data;
}

/* A message as json-pretty, jq, json-seq or json-sse has it. */
static inline bool ksym_is_other_journal_json(struct ksym_bytes line)
{
	ksym_take_run(&line, ksym_is_blank);
	return ksym_skip(&line, "\"MESSAGE\"") || ksym_skip(&line, "\036{") ||
	       ksym_skip(&line, "data: {\"");
}

struct ksym_journal_record {
	struct ksym_bytes message; /* empty unless it is the kernel's */
	uint64_t boot; /* a hash of its id; 0 if it has none */
	uint64_t time; /* in microseconds since boot; or 0 */
};

/* `record` starts zeroed. Release it even after a failure. */
int ksym_journal_record_read(struct ksym_bytes line, struct ksym_journal_record *record,
			     struct ksym_error *err);
void ksym_journal_record_release(struct ksym_journal_record *record);

/* A line that was read, with another message and no ending: a string to free, or NULL. */
char *ksym_journal_replace_message(struct ksym_bytes line, struct ksym_bytes message);
