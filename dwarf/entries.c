#include "dwarf/entries.h"

#include <dwarf.h>

static inline __attribute__((always_inline)) uint64_t read_value(struct ksym_cursor *cursor,
								 uint8_t encoding, uint64_t implied)
{
	const size_t start = cursor->position;
	uint64_t first;

	switch (encoding) {
	case 0:
		return implied;
	case 1:
		return ksym_cursor_u8(cursor);
	case 2:
		return ksym_cursor_u16(cursor);
	case 3:
		first = ksym_cursor_u16(cursor);
		return cursor->big_endian ? first << 8 | ksym_cursor_u8(cursor) :
					    first | (uint64_t)ksym_cursor_u8(cursor) << 16;
	case 4:
		return ksym_cursor_u32(cursor);
	case 8:
		return ksym_cursor_u64(cursor);
	case KSYM_STORED_UNSIGNED:
		return ksym_cursor_uleb128(cursor);
	case KSYM_STORED_SIGNED:
		return ksym_cursor_sleb128(cursor);
	case KSYM_STORED_STRING:
		ksym_cursor_string(cursor);
		return start;
	case KSYM_STORED_BLOCK:
		return ksym_cursor_take(cursor, ksym_cursor_uleb128(cursor)).size;
	case KSYM_STORED_BLOCK1:
		return ksym_cursor_take(cursor, ksym_cursor_u8(cursor)).size;
	case KSYM_STORED_BLOCK2:
		return ksym_cursor_take(cursor, ksym_cursor_u16(cursor)).size;
	case KSYM_STORED_BLOCK4:
		return ksym_cursor_take(cursor, ksym_cursor_u32(cursor)).size;
	default:
		return ksym_cursor_take(cursor, encoding == 16 ? 16 : UINT64_MAX).size;
	}
}

/* Reads what follows an entry's code. The cursor is the caller's copy, to keep it in registers. */
static inline __attribute__((always_inline)) bool read_entry(struct ksym_entries *unit,
							     struct ksym_cursor *cursor,
							     uint64_t code,
							     struct ksym_entry *entry)
{
	const struct ksym_abbreviations *table = &unit->abbreviations;
	const struct ksym_abbreviation *abbreviation =
		code < table->by_code.count && table->by_code.items[code].is_defined ?
			&table->by_code.items[code] :
			ksym_abbreviation_read(unit, code);

	if (!abbreviation)
		return false;

	const struct ksym_entry_step *step = table->steps.items + abbreviation->first_step;

	for (size_t left = abbreviation->step_count; left; left--, step++) {
		uint16_t form = step->form;
		uint8_t encoding = step->encoding;

		ksym_cursor_skip(cursor, step->gap);
		if (encoding == KSYM_STORED_INDIRECT) {
			form = (uint16_t)ksym_cursor_uleb128(cursor);
			encoding = ksym_form_encoding(form, unit->format);
		}
		entry->forms[step->attribute] = form;
		entry->values[step->attribute] = read_value(cursor, encoding, step->constant);
	}
	ksym_cursor_skip(cursor, abbreviation->tail);
	entry->kind = abbreviation->kind;
	entry->has_children = abbreviation->has_children;
	entry->attributes = abbreviation->attributes;
	return !cursor->overrun;
}

static inline bool is_within_unit(uint16_t form)
{
	return form >= DW_FORM_ref1 && form <= DW_FORM_ref_udata;
}

/* gcc says where the children end. Otherwise they must be read, so this gives 1 for their depth. */
static inline size_t pass_children(struct ksym_cursor *cursor, const struct ksym_entry *entry)
{
	if (!entry->has_children)
		return 0;
	if (!ksym_entry_has(entry, KSYM_ATTR_SIBLING) ||
	    !is_within_unit(entry->forms[KSYM_ATTR_SIBLING]))
		return 1;
	ksym_cursor_skip(cursor, entry->values[KSYM_ATTR_SIBLING] - cursor->position);
	return 0;
}

void ksym_entries_skip_children(struct ksym_entries *unit, const struct ksym_entry *entry)
{
	unit->skipped_depth = pass_children(&unit->cursor, entry);
}

bool ksym_entries_next(struct ksym_entries *unit, unsigned int kinds, struct ksym_entry *entry)
{
	struct ksym_cursor cursor = unit->cursor;
	size_t depth = unit->skipped_depth;
	bool is_found = false;

	while (!is_found && ksym_cursor_left(&cursor)) {
		const uint64_t code = ksym_cursor_uleb128(&cursor);

		if (!code) {
			if (!depth)
				break;
			depth--;
		} else if (!read_entry(unit, &cursor, code, entry)) {
			return ksym_entries_fail(unit);
		} else if (!depth && entry->kind & kinds) {
			is_found = true;
		} else {
			depth += pass_children(&cursor, entry);
		}
	}
	unit->cursor.position = cursor.position;
	unit->cursor.overrun = cursor.overrun;
	unit->skipped_depth = 0;
	return is_found;
}

static bool read_one(struct ksym_entries *unit, struct ksym_cursor *cursor,
		     struct ksym_entry *entry)
{
	struct ksym_cursor copy = *cursor;
	const uint64_t code = ksym_cursor_uleb128(&copy);
	const bool is_read = code && read_entry(unit, &copy, code, entry);

	if (!ksym_entries_spend(unit, copy.position - cursor->position) || !is_read)
		return false;
	cursor->position = copy.position;
	return true;
}

bool ksym_entries_at(struct ksym_entries *unit, uint64_t offset, struct ksym_entry *entry)
{
	struct ksym_cursor cursor =
		ksym_debug_cursor(unit->debug, unit->cursor.bytes, offset - unit->offset);

	return read_one(unit, &cursor, entry);
}

bool ksym_entry_reference(const struct ksym_entries *unit, const struct ksym_entry *entry,
			  enum ksym_attribute attribute, uint64_t *offset)
{
	if (!ksym_entry_has(entry, attribute))
		return false;
	*offset = entry->values[attribute];
	if (entry->forms[attribute] == DW_FORM_ref_addr)
		return true;
	*offset += unit->offset;
	return is_within_unit(entry->forms[attribute]) &&
	       entry->values[attribute] < unit->cursor.bytes.size;
}

/* The strings end with a NUL. */
static const char *string_at(struct ksym_bytes strings, uint64_t offset)
{
	return offset < strings.size ? (const char *)strings.data + offset : NULL;
}

const char *ksym_entry_string(const struct ksym_entries *unit, const struct ksym_entry *entry,
			      enum ksym_attribute attribute)
{
	uint64_t value = ksym_entry_number(entry, attribute, 0);

	switch (ksym_entry_has(entry, attribute) ? entry->forms[attribute] : 0) {
	case DW_FORM_string:
		return string_at(unit->cursor.bytes, value);
	case DW_FORM_strp:
		return string_at(unit->sections[KSYM_DEBUG_STR], value);
	case DW_FORM_line_strp:
		return string_at(unit->sections[KSYM_DEBUG_LINE_STR], value);
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
		if (!ksym_entries_indexed(unit, KSYM_DEBUG_STR_OFFSETS, KSYM_ATTR_STR_OFFSETS_BASE,
					  value, &value))
			return NULL;
		return string_at(unit->sections[KSYM_DEBUG_STR], value);
	default:
		return NULL;
	}
}

static void drop_unended_string(struct ksym_bytes *strings)
{
	const uint8_t *last = strings->size ? memrchr(strings->data, '\0', strings->size) : NULL;

	strings->size = last ? (size_t)(last + 1 - strings->data) : 0;
}

static int find_sections(struct ksym_entries *unit, struct ksym_debug *debug,
			 struct ksym_error *err)
{
	if (unit->debug)
		return 0;
	for (enum ksym_debug_section i = KSYM_DEBUG_ABBREV; i < KSYM_COUNT(unit->sections); i++)
		if (ksym_debug_section(debug, i, &unit->sections[i], err))
			return (int)err->status;
	drop_unended_string(&unit->sections[KSYM_DEBUG_STR]);
	drop_unended_string(&unit->sections[KSYM_DEBUG_LINE_STR]);
	unit->debug = debug;
	return 0;
}

/* Returns the offset of its abbreviations. */
static uint64_t read_header(struct ksym_entries *unit)
{
	struct ksym_cursor *cursor = &unit->cursor;
	size_t offset_size;

	*cursor = ksym_debug_table(cursor, &offset_size);

	const uint16_t version = ksym_cursor_u16(cursor);
	const uint8_t type = version >= 5 ? ksym_cursor_u8(cursor) : DW_UT_compile;
	uint8_t address_size = version >= 5 ? ksym_cursor_u8(cursor) : 0;
	const uint64_t abbreviations = ksym_cursor_word(cursor, offset_size);

	if (version < 5)
		address_size = ksym_cursor_u8(cursor);
	if (type == DW_UT_skeleton || type == DW_UT_split_compile)
		ksym_cursor_skip(cursor, sizeof(uint64_t));
	else if (type == DW_UT_type || type == DW_UT_split_type)
		ksym_cursor_skip(cursor, sizeof(uint64_t) + offset_size);
	if (version < 2 || version > 5 || (address_size != 4 && address_size != 8))
		ksym_entries_fail(unit);
	unit->format =
		(struct ksym_unit_format){ (uint8_t)version, address_size, (uint8_t)offset_size };
	return abbreviations;
}

/* After link-time optimisation, many units share one table. */
static void choose_abbreviations(struct ksym_entries *unit, uint64_t offset)
{
	struct ksym_abbreviations *table = &unit->abbreviations;

	if (table->offset == offset &&
	    memcmp(&table->format, &unit->format, sizeof(unit->format)) == 0)
		return;
	table->offset = offset;
	table->format = unit->format;
	table->unread = ksym_debug_cursor(unit->debug, unit->sections[KSYM_DEBUG_ABBREV], offset);
	table->by_code.count = table->steps.count = 0;
}

int ksym_entries_open(struct ksym_entries *unit, struct ksym_debug *debug, uint64_t offset,
		      bool will_walk, struct ksym_error *err)
{
	unit->cursor = (struct ksym_cursor){ 0 };
	if (ksym_debug_is_exhausted(debug))
		return ksym_debug_damaged(err, KSYM_DEBUG_INFO, offset);

	struct ksym_bytes bytes = { 0 };
	const bool is_copied =
		will_walk && ksym_debug_copy_unit(debug, offset, &unit->copy, &bytes);

	if ((!is_copied && ksym_debug_unit(debug, offset, &unit->copy, &bytes, err)) ||
	    find_sections(unit, debug, err))
		return (int)err->status;
	unit->offset = offset;
	unit->cursor = ksym_debug_cursor(debug, bytes, 0);
	unit->skipped_depth = 0;
	unit->out_of_memory = false;
	unit->effort_limit = ksym_debug_effort_left(debug);
	if (will_walk)
		ksym_entries_spend(unit, KSYM_WALK_EFFORT * (uint64_t)bytes.size);
	choose_abbreviations(unit, read_header(unit));
	if (!read_one(unit, &unit->cursor, &unit->root))
		ksym_entries_fail(unit);
	return ksym_entries_finish(unit, err);
}

int ksym_entries_finish(struct ksym_entries *unit, struct ksym_error *err)
{
	unit->debug->effort += unit->effort;
	unit->effort = 0;
	if (unit->out_of_memory)
		return ksym_fail_memory(err);
	return unit->cursor.overrun ? ksym_debug_damaged(err, KSYM_DEBUG_INFO, unit->offset) : 0;
}

void ksym_entries_release(struct ksym_entries *unit)
{
	free(unit->abbreviations.by_code.items);
	free(unit->abbreviations.steps.items);
	free(unit->copy.items);
}
