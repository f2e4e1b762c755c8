/* The code that an entry covers: one range, or a list in .debug_ranges or .debug_rnglists. */
#include <dwarf.h>

#include "dwarf/entries.h"

/* A range is also kept and sorted, so it counts for this many bytes that are only read. */
#define RANGE_EFFORT 64

struct range_reader {
	struct ksym_entries *unit;
	size_t owner;
	struct ksym_extents *extents;
};

static inline void add(const struct range_reader *reader, uint64_t start, uint64_t end)
{
	if (!ksym_extents_add(reader->extents, reader->unit->debug, start, end, reader->owner))
		ksym_entries_fail_memory(reader->unit);
}

static uint64_t indexed_address(struct ksym_entries *unit, uint64_t index)
{
	uint64_t address;

	if (!ksym_entries_indexed(unit, KSYM_DEBUG_ADDR, KSYM_ATTR_ADDR_BASE, index, &address))
		ksym_entries_fail(unit);
	return address;
}

/* A value that is not an address is a distance from `base`. */
static inline uint64_t address_of(struct ksym_entries *unit, const struct ksym_entry *entry,
				  enum ksym_attribute attribute, uint64_t base)
{
	switch (entry->forms[attribute]) {
	case DW_FORM_addr:
		return entry->values[attribute];
	case DW_FORM_addrx:
	case DW_FORM_addrx1 ... DW_FORM_addrx4:
	case DW_FORM_GNU_addr_index:
		return indexed_address(unit, entry->values[attribute]);
	default:
		return base + entry->values[attribute];
	}
}

static inline bool goes_on(struct ksym_entries *unit, const struct ksym_cursor *list)
{
	return !list->overrun && !unit->cursor.overrun && ksym_entries_spend(unit, RANGE_EFFORT);
}

/* Up to DWARF 4. This and the next return false unless they reach the list's end. */
static bool read_pairs(const struct range_reader *reader, struct ksym_cursor list, uint64_t base)
{
	const size_t word = reader->unit->format.address_size;

	while (goes_on(reader->unit, &list)) {
		const uint64_t start = ksym_cursor_word(&list, word);
		const uint64_t end = ksym_cursor_word(&list, word);

		if (!start && !end)
			return !list.overrun;
		if (start == (word == 8 ? UINT64_MAX : UINT32_MAX))
			base = end;
		else
			add(reader, base + start, base + end);
	}
	return false;
}

static bool read_list(const struct range_reader *reader, struct ksym_cursor list, uint64_t base)
{
	struct ksym_entries *unit = reader->unit;
	const size_t word = unit->format.address_size;

	for (uint64_t start; goes_on(unit, &list);) {
		switch (ksym_cursor_u8(&list)) {
		case DW_RLE_end_of_list:
			return !list.overrun;
		case DW_RLE_base_addressx:
			base = indexed_address(unit, ksym_cursor_uleb128(&list));
			break;
		case DW_RLE_base_address:
			base = ksym_cursor_word(&list, word);
			break;
		case DW_RLE_offset_pair:
			start = base + ksym_cursor_uleb128(&list);
			add(reader, start, base + ksym_cursor_uleb128(&list));
			break;
		case DW_RLE_startx_endx:
			start = indexed_address(unit, ksym_cursor_uleb128(&list));
			add(reader, start, indexed_address(unit, ksym_cursor_uleb128(&list)));
			break;
		case DW_RLE_startx_length:
			start = indexed_address(unit, ksym_cursor_uleb128(&list));
			add(reader, start, start + ksym_cursor_uleb128(&list));
			break;
		case DW_RLE_start_end:
			start = ksym_cursor_word(&list, word);
			add(reader, start, ksym_cursor_word(&list, word));
			break;
		case DW_RLE_start_length:
			start = ksym_cursor_word(&list, word);
			add(reader, start, start + ksym_cursor_uleb128(&list));
			break;
		default:
			return false;
		}
	}
	return false;
}

static bool read_ranges(const struct range_reader *reader, const struct ksym_entry *entry)
{
	struct ksym_entries *unit = reader->unit;
	const bool is_old = unit->format.version < 5;
	const enum ksym_debug_section section = is_old ? KSYM_DEBUG_RANGES : KSYM_DEBUG_RNGLISTS;
	const uint64_t base = ksym_entry_has(&unit->root, KSYM_ATTR_LOW_PC) ?
				      address_of(unit, &unit->root, KSYM_ATTR_LOW_PC, 0) :
				      0;
	uint64_t offset = entry->values[KSYM_ATTR_RANGES];

	if (entry->forms[KSYM_ATTR_RANGES] == DW_FORM_rnglistx) {
		if (!ksym_entries_indexed(unit, section, KSYM_ATTR_RNGLISTS_BASE, offset, &offset))
			return false;
		offset += unit->root.values[KSYM_ATTR_RNGLISTS_BASE];
	}

	const struct ksym_cursor list =
		ksym_debug_cursor(unit->debug, unit->sections[section], offset);

	return is_old ? read_pairs(reader, list, base) : read_list(reader, list, base);
}

void ksym_entry_ranges(struct ksym_entries *unit, const struct ksym_entry *entry, size_t owner,
		       struct ksym_extents *extents)
{
	const struct range_reader reader = { unit, owner, extents };

	if (ksym_entry_has(entry, KSYM_ATTR_LOW_PC) && ksym_entry_has(entry, KSYM_ATTR_HIGH_PC)) {
		const uint64_t start = address_of(unit, entry, KSYM_ATTR_LOW_PC, 0);

		add(&reader, start, address_of(unit, entry, KSYM_ATTR_HIGH_PC, start));
	} else if (ksym_entry_has(entry, KSYM_ATTR_RANGES) && !read_ranges(&reader, entry)) {
		ksym_entries_fail(unit);
	}
}
