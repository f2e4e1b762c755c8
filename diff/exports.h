/* All that one side exports, and how far that list can be trusted to be complete. */
#pragma once

#include "diff/record.h"
#include "diff/side.h"

struct ksym_side_exports {
	struct ksym_side_export *items; /* sorted by name, each once */
	size_t count, capacity;

	bool has_core, has_all_modules;
	struct ksym_names read, unreadable; /* modules, sorted */

	/* These own the strings. */
	struct ksym_records records;
	struct ksym_names strings;
	struct ksym_paths paths;
};

/* Adds to the side's notes. Release the list even on failure. */
int ksym_side_read_exports(struct ksym_side *side, struct ksym_side_exports *exports,
			   struct ksym_error *err);
void ksym_side_exports_release(struct ksym_side_exports *exports);

const struct ksym_side_export *ksym_side_export_named(const struct ksym_side_exports *exports,
						      const char *name);

/* Whether the list has all that a module exports there, if anything. NULL means the core. */
bool ksym_side_exports_cover(const struct ksym_side_exports *exports, const char *module);
