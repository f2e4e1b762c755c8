/* The two forms of the kernel's log buffer, and the text that their records are added to. */
#pragma once

#include "base/vector.h"
#include "dump/log.h"

struct log_record {
	uint64_t time; /* in nanoseconds since boot */
	bool has_caller;
	uint32_t caller;
	struct ksym_bytes text;
};

/* Records are read from the newest back, so that a limit costs only the oldest. */
struct log_reader {
	struct ksym_memory *memory;
	struct ksym_dump_log *log;
	KSYM_VECTOR(uint8_t) reversed; /* the text so far, from its last byte to its first */
	size_t whole_size; /* how much of that came before the first loss; SIZE_MAX if none did */
	bool out_of_memory;
};

/* A number that VMCOREINFO gives, and where to put it. */
struct log_fact {
	bool (*find)(const struct ksym_memory *memory, const char *name, uint64_t *value);
	const char *name;
	uint64_t *value;
};

/* log_reader.c */
int ksym_log_reader_facts(const struct log_reader *reader, const struct log_fact *facts,
			  size_t count, struct ksym_error *err);

/* A number of 2, 4 or 8 bytes. */
uint64_t ksym_log_reader_field(const struct log_reader *reader, struct ksym_bytes bytes,
			       uint64_t offset, size_t size);

/* Puts a record before those so far. False once there is no room for more. */
bool ksym_log_reader_add(struct log_reader *reader, const struct log_record *record);

/* Turns the text round, from `start` on. */
void ksym_log_reader_reverse(struct log_reader *reader, size_t start);

/* Notes that a record is missing before those so far. */
void ksym_log_reader_lose(struct log_reader *reader);

/* Adds a clause to what the log says is missing. */
void ksym_log_reader_gap(struct log_reader *reader, const char *format, ...) KSYM_PRINTF(2, 3);
void ksym_log_reader_stop_at_limit(struct log_reader *reader);

/* log_ring.c, from Linux 5.10 on; and log_records.c, from 3.5 to 5.9. */
int ksym_log_ring_read(struct log_reader *reader, struct ksym_error *err);
int ksym_log_records_read(struct log_reader *reader, struct ksym_error *err);
