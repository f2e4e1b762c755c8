/*
 * A reader of .debug_info that knows only what source positions need: functions, inlined calls and
 * the code that they cover. libdw decodes every attribute to get past an entry, and keeps all that
 * it has read. This one works out once for each abbreviation how to step over the rest.
 */
#pragma once

#include "dwarf/debug.h"

enum ksym_entry_kind {
	KSYM_ENTRY_OTHER = 0,
	KSYM_ENTRY_FUNCTION = 1 << 0, /* one that has code of its own */
	KSYM_ENTRY_INLINED = 1 << 1,
	KSYM_ENTRY_BLOCK = 1 << 2, /* or a namespace */
	KSYM_ENTRY_STRUCT = 1 << 3,
};

/* Functions and units keep these. Other entries keep only their sibling. */
enum ksym_attribute {
	KSYM_ATTR_UNUSED,
	KSYM_ATTR_SIBLING,
	KSYM_ATTR_NAME,
	KSYM_ATTR_LINKAGE_NAME,
	KSYM_ATTR_ORIGIN, /* or the specification */
	KSYM_ATTR_LOW_PC,
	KSYM_ATTR_HIGH_PC,
	KSYM_ATTR_RANGES,
	KSYM_ATTR_CALL_FILE,
	KSYM_ATTR_CALL_LINE,
	KSYM_ATTR_LANGUAGE,
	KSYM_ATTR_COMP_DIR,
	KSYM_ATTR_STMT_LIST,
	KSYM_ATTR_ADDR_BASE,
	KSYM_ATTR_RNGLISTS_BASE,
	KSYM_ATTR_STR_OFFSETS_BASE,
	KSYM_ATTRIBUTES,
};

struct ksym_entry {
	uint8_t kind;
	bool has_children;
	uint16_t attributes; /* a bit for each that it has */
	uint16_t forms[KSYM_ATTRIBUTES];
	uint64_t values[KSYM_ATTRIBUTES]; /* of a string in the entry itself, its position */
};

static inline bool ksym_entry_has(const struct ksym_entry *entry, enum ksym_attribute attribute)
{
	return entry->attributes >> attribute & 1;
}

static inline uint64_t ksym_entry_number(const struct ksym_entry *entry,
					 enum ksym_attribute attribute, uint64_t otherwise)
{
	return ksym_entry_has(entry, attribute) ? entry->values[attribute] : otherwise;
}

/* What the size of a form depends on. */
struct ksym_unit_format {
	uint8_t version, address_size, offset_size;
};

/* How a value is stored: in so many bytes, up to 16, or in one of these ways. */
enum ksym_encoding {
	KSYM_STORED_UNSIGNED = 17,
	KSYM_STORED_SIGNED,
	KSYM_STORED_STRING,
	KSYM_STORED_BLOCK,
	KSYM_STORED_BLOCK1,
	KSYM_STORED_BLOCK2,
	KSYM_STORED_BLOCK4,
	KSYM_STORED_INDIRECT,
	KSYM_STORED_UNKNOWN,
};

uint8_t ksym_form_encoding(uint64_t form, struct ksym_unit_format format);

/* Passes `gap` bytes, and then reads a value that is wanted or whose size varies. */
struct ksym_entry_step {
	uint32_t gap;
	uint16_t form;
	uint8_t encoding, attribute;
	uint32_t constant; /* the value, if it takes no bytes */
};

struct ksym_abbreviation {
	uint32_t first_step;
	uint32_t tail; /* the bytes after the last step */
	uint16_t step_count, attributes;
	uint8_t kind;
	bool has_children, is_defined;
};

/* One table of .debug_abbrev, read only as far as its codes have been asked for. */
struct ksym_abbreviations {
	uint64_t offset;
	struct ksym_unit_format format;
	struct ksym_cursor unread;
	KSYM_VECTOR(struct ksym_abbreviation) by_code;
	KSYM_VECTOR(struct ksym_entry_step) steps;
};

/* Starts zeroed, and keeps its memory from one unit to the next. */
struct ksym_entries {
	struct ksym_debug *debug;
	uint64_t offset; /* of the unit */
	struct ksym_unit_format format;
	struct ksym_entry root;
	struct ksym_cursor cursor; /* over the unit; its `overrun` stands for any failure */
	bool out_of_memory;
	size_t skipped_depth; /* how far the cursor is inside an entry that is being skipped */
	uint64_t effort, effort_limit; /* see ksym_entries_spend() */

	struct ksym_bytes sections[KSYM_DEBUG_LINE];
	struct ksym_abbreviations abbreviations;
	struct ksym_unit_copy copy;
};

/* Reads the root of the unit at this offset of .debug_info, and stops before its children. */
int ksym_entries_open(struct ksym_entries *unit, struct ksym_debug *debug, uint64_t offset,
		      bool will_walk, struct ksym_error *err);

/* Whether all went well since the unit was opened. */
int ksym_entries_finish(struct ksym_entries *unit, struct ksym_error *err);
void ksym_entries_release(struct ksym_entries *unit);

/*
 * The next sibling that is of one of these kinds; false after the last. If it has children, the
 * following calls give those, unless they are skipped.
 */
bool ksym_entries_next(struct ksym_entries *unit, unsigned int kinds, struct ksym_entry *entry);
void ksym_entries_skip_children(struct ksym_entries *unit, const struct ksym_entry *entry);

/* The entry at an offset of .debug_info that is within the unit. False if there is none. */
bool ksym_entries_at(struct ksym_entries *unit, uint64_t offset, struct ksym_entry *entry);

/* An offset into .debug_info. False if it is missing, or in another file. */
bool ksym_entry_reference(const struct ksym_entries *unit, const struct ksym_entry *entry,
			  enum ksym_attribute attribute, uint64_t *offset);

/* NULL if it is missing, or in another file. */
const char *ksym_entry_string(const struct ksym_entries *unit, const struct ksym_entry *entry,
			      enum ksym_attribute attribute);

/* ranges.c: adds the code that an entry covers, under the number `owner`. */
void ksym_entry_ranges(struct ksym_entries *unit, const struct ksym_entry *entry, size_t owner,
		       struct ksym_extents *extents);

/* abbreviations.c: NULL, and the unit has failed, if its table has no such code. */
const struct ksym_abbreviation *ksym_abbreviation_read(struct ksym_entries *unit, uint64_t code);

static inline bool ksym_entries_fail(struct ksym_entries *unit)
{
	ksym_cursor_take(&unit->cursor, UINT64_MAX);
	return false;
}

static inline bool ksym_entries_fail_memory(struct ksym_entries *unit)
{
	unit->out_of_memory = true;
	return ksym_entries_fail(unit);
}

/* Counts bytes towards the file's effort, and fails the unit once that is exhausted. */
static inline bool ksym_entries_spend(struct ksym_entries *unit, uint64_t bytes)
{
	unit->effort += bytes;
	return unit->effort <= unit->effort_limit || ksym_entries_fail(unit);
}

/* One of the words that a table holds from `base` on. False if that is past the section's end. */
static inline bool ksym_entries_indexed(const struct ksym_entries *unit,
					enum ksym_debug_section section, enum ksym_attribute base,
					uint64_t index, uint64_t *word)
{
	const size_t size =
		section == KSYM_DEBUG_ADDR ? unit->format.address_size : unit->format.offset_size;
	struct ksym_cursor table =
		ksym_debug_cursor(unit->debug, unit->sections[section],
				  ksym_entry_number(&unit->root, base, UINT64_MAX));

	ksym_cursor_take(&table, ksym_min(index, UINT32_MAX) * (uint64_t)size);
	*word = ksym_cursor_word(&table, size);
	return !table.overrun;
}
