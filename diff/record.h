/*
 * A record is what one file exports, with the prototypes, as bytes that the cache can keep. So a
 * kernel's modules are unpacked once, on all cores, and never again.
 */
#pragma once

#include "kernel/kernel.h"
#include "types/types.h"

struct ksym_side_export {
	const char *name;
	const char *module; /* NULL for the core kernel */
	const char *namespace; /* NULL for none */
	const char *prototype; /* NULL for a variable, or if no types describe it */
	uint64_t digest; /* of that; see ksym_declaration() */
	uint32_t crc;
	bool has_crc;
	bool gpl_only;
	bool name_only; /* its licence and namespace are not known */
};

struct ksym_record {
	const struct ksym_path *path; /* borrowed */
	const struct ksym_exports *core; /* if it is the core kernel's file: what that exports */
	struct ksym_bytes bytes; /* owned; empty after a failure */
	struct ksym_error *failure; /* does not name the file */
};

KSYM_NAMED_VECTOR(ksym_records, struct ksym_record);

/* Sets either `bytes` or `failure` in each. False if memory ran out. */
bool ksym_records_read(struct ksym_records *records, struct ksym_kernel *kernel);
void ksym_records_release(struct ksym_records *records);

/* For one open module. `types` may be NULL. Errors do not name the file. */
int ksym_record_of_module(struct ksym_record *record, const struct ksym_elf *module,
			  struct ksym_types *types, struct ksym_error *err);

/* Takes the next export off a record's bytes, all but its module. Its strings lie in those. */
bool ksym_record_next(struct ksym_cursor *cursor, struct ksym_side_export *export);
