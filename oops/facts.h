/* What the lines of a log say about the kernel that wrote them. */
#pragma once

#include "symtab/table.h"

/* Any may be missing. */
struct ksym_log_facts {
	char release[KSYM_RELEASE_SIZE];
	struct ksym_build_id build_id;
	struct ksym_arch arch;
	uint64_t kaslr_offset;
	bool has_kaslr_offset;
	bool says_kaslr_disabled; /* which some kernels say wrongly */
};

enum ksym_log_event {
	KSYM_LOG_GOES_ON,
	KSYM_BOOT_STARTS,
	KSYM_BOOT_ENDS,
};

/* Sets only the facts that this line gives. */
enum ksym_log_event ksym_log_facts_read(struct ksym_bytes text, struct ksym_log_facts *facts);

/* The line starts a report's header, but ends before the release is complete. */
bool ksym_log_header_is_cut(struct ksym_bytes text);

/* The two cannot be of one boot. */
bool ksym_log_facts_differ(const struct ksym_log_facts *a, const struct ksym_log_facts *b);

void ksym_log_facts_merge(struct ksym_log_facts *facts, const struct ksym_log_facts *more);
