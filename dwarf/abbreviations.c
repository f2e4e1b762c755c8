/* From a table of .debug_abbrev to the steps that read or pass each kind of entry. */
#include <dwarf.h>

#include "dwarf/entries.h"

/* Compilers number them from 1, and a whole kernel needs a few thousand. */
#define CODE_LIMIT (1 << 18)
#define ATTRIBUTE_LIMIT 1000

uint8_t ksym_form_encoding(uint64_t form, struct ksym_unit_format format)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_flag:
	case DW_FORM_ref1:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return 2;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return 3;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return 4;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sig8:
	case DW_FORM_ref_sup8:
		return 8;
	case DW_FORM_data16:
		return 16;
	case DW_FORM_addr:
		return format.address_size;
	case DW_FORM_ref_addr:
		return format.version == 2 ? format.address_size : format.offset_size;
	case DW_FORM_sec_offset:
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return format.offset_size;
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		return KSYM_STORED_UNSIGNED;
	case DW_FORM_sdata:
		return KSYM_STORED_SIGNED;
	case DW_FORM_string:
		return KSYM_STORED_STRING;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		return KSYM_STORED_BLOCK;
	case DW_FORM_block1:
		return KSYM_STORED_BLOCK1;
	case DW_FORM_block2:
		return KSYM_STORED_BLOCK2;
	case DW_FORM_block4:
		return KSYM_STORED_BLOCK4;
	case DW_FORM_indirect:
		return KSYM_STORED_INDIRECT;
	default:
		return KSYM_STORED_UNKNOWN;
	}
}

static enum ksym_attribute attribute_named(uint64_t name)
{
	static const uint8_t attributes[] = {
		[DW_AT_sibling] = KSYM_ATTR_SIBLING,
		[DW_AT_name] = KSYM_ATTR_NAME,
		[DW_AT_linkage_name] = KSYM_ATTR_LINKAGE_NAME,
		[DW_AT_abstract_origin] = KSYM_ATTR_ORIGIN,
		[DW_AT_specification] = KSYM_ATTR_ORIGIN,
		[DW_AT_low_pc] = KSYM_ATTR_LOW_PC,
		[DW_AT_high_pc] = KSYM_ATTR_HIGH_PC,
		[DW_AT_ranges] = KSYM_ATTR_RANGES,
		[DW_AT_call_file] = KSYM_ATTR_CALL_FILE,
		[DW_AT_call_line] = KSYM_ATTR_CALL_LINE,
		[DW_AT_language] = KSYM_ATTR_LANGUAGE,
		[DW_AT_comp_dir] = KSYM_ATTR_COMP_DIR,
		[DW_AT_stmt_list] = KSYM_ATTR_STMT_LIST,
		[DW_AT_addr_base] = KSYM_ATTR_ADDR_BASE,
		[DW_AT_rnglists_base] = KSYM_ATTR_RNGLISTS_BASE,
		[DW_AT_str_offsets_base] = KSYM_ATTR_STR_OFFSETS_BASE,
	};

	if (name == DW_AT_GNU_addr_base)
		return KSYM_ATTR_ADDR_BASE;
	return name < KSYM_COUNT(attributes) ? attributes[name] : KSYM_ATTR_UNUSED;
}

static unsigned int attributes_wanted(uint64_t tag)
{
	const bool is_read = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
			     tag == DW_TAG_compile_unit || tag == DW_TAG_partial_unit ||
			     tag == DW_TAG_skeleton_unit;

	return is_read ? ~(1U << KSYM_ATTR_UNUSED) : 1U << KSYM_ATTR_SIBLING;
}

static enum ksym_entry_kind kind_of(uint64_t tag, unsigned int attributes)
{
	const bool has_code = attributes & (1U << KSYM_ATTR_HIGH_PC | 1U << KSYM_ATTR_RANGES);

	switch (tag) {
	case DW_TAG_subprogram:
		return has_code ? KSYM_ENTRY_FUNCTION : KSYM_ENTRY_OTHER;
	case DW_TAG_inlined_subroutine:
		return KSYM_ENTRY_INLINED;
	case DW_TAG_lexical_block:
	case DW_TAG_namespace:
		return KSYM_ENTRY_BLOCK;
	case DW_TAG_structure_type:
		return KSYM_ENTRY_STRUCT;
	default:
		return KSYM_ENTRY_OTHER;
	}
}

/* Reads what follows a code. The table has room for its steps. */
static struct ksym_abbreviation read_definition(struct ksym_abbreviations *table)
{
	struct ksym_cursor cursor = table->unread;
	const uint64_t tag = ksym_cursor_uleb128(&cursor);
	const unsigned int wanted = attributes_wanted(tag);
	struct ksym_abbreviation result = { .first_step = (uint32_t)table->steps.count,
					    .has_children = ksym_cursor_u8(&cursor) };

	for (size_t i = 0; i < ATTRIBUTE_LIMIT; i++) {
		const uint64_t name = ksym_cursor_uleb128(&cursor);
		const uint64_t form = ksym_cursor_uleb128(&cursor);
		const enum ksym_attribute attribute = attribute_named(name);
		const unsigned int kept = 1U << attribute & wanted & ~result.attributes;
		struct ksym_entry_step step = { result.tail, (uint16_t)form,
						ksym_form_encoding(form, table->format),
						kept ? (uint8_t)attribute : KSYM_ATTR_UNUSED, 0 };

		if (!name && !form) {
			result.is_defined = !cursor.overrun;
			break;
		}
		if (form == DW_FORM_implicit_const)
			step.constant = (uint32_t)ksym_cursor_sleb128(&cursor);
		if (!kept && step.encoding < KSYM_STORED_UNSIGNED) {
			result.tail += step.encoding;
			continue;
		}
		table->steps.items[table->steps.count++] = step;
		result.attributes |= (uint16_t)kept;
		result.step_count++;
		result.tail = 0;
	}
	result.kind = (uint8_t)kind_of(tag, result.attributes);
	table->unread = cursor;
	return result;
}

static bool read_next(struct ksym_entries *unit)
{
	struct ksym_abbreviations *table = &unit->abbreviations;
	const size_t start = table->unread.position, known = table->by_code.count;
	const size_t code = ksym_min(ksym_cursor_uleb128(&table->unread), (size_t)CODE_LIMIT);
	const size_t added = code < known ? 0 : code + 1 - known;

	if (!code || code == CODE_LIMIT || table->steps.count > INT32_MAX)
		return false;
	if (!ksym_reserve(&table->by_code, added) || !ksym_reserve(&table->steps, ATTRIBUTE_LIMIT))
		return ksym_entries_fail_memory(unit);
	memset(table->by_code.items + known, 0, added * sizeof(*table->by_code.items));
	table->by_code.count += added;

	const struct ksym_abbreviation definition = read_definition(table);

	if (!table->by_code.items[code].is_defined)
		table->by_code.items[code] = definition;
	return definition.is_defined &&
	       ksym_entries_spend(unit, table->unread.position - start + added);
}

const struct ksym_abbreviation *ksym_abbreviation_read(struct ksym_entries *unit, uint64_t code)
{
	struct ksym_abbreviations *table = &unit->abbreviations;

	while (code >= table->by_code.count || !table->by_code.items[code].is_defined) {
		if (!read_next(unit)) {
			/* The next unit that shares the table starts it afresh. */
			table->format.version = 0;
			ksym_entries_fail(unit);
			return NULL;
		}
	}
	return &table->by_code.items[code];
}
