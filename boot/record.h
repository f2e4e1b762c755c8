/* The boot that a recording, a log or the options tell of. */
#pragma once

#include "boot/boot.h"

/* Any fact may be missing. */
struct ksym_boot_record {
	enum ksym_source source;
	struct ksym_identity identity;
	struct ksym_kaslr kaslr;
	bool is_in_log_buffer; /* the running kernel's buffer holds a line of it */
	const char *kallsyms; /* the path of one that was saved with it */
	const struct ksym_module_entry *modules; /* as perf recorded them; a base may be 0 */
	size_t module_count;
};

/* Copies all that it needs. NULL if memory ran out. */
struct ksym_boot *ksym_boot_from_record(const struct ksym_boot_record *record);
