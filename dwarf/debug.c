/* The DWARF sections of a file: unpacking them, relocating them, and addressing their code. */
#include <zlib.h>
#include <zstd.h>

#include "base/library.h"
#include "dwarf/private.h"

#define LIBZSTD(X) X(ZSTD_decompress)
KSYM_LIBRARY(zstd, "libzstd.so.1", "zstd", LIBZSTD);

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

/* Linkers give discarded code the address 0 or 1. */
#define LOWEST_CODE 2

/* How often each byte of the entries, ranges and lines may be read, on average. */
#define EFFORT_PER_BYTE 256

#define SMALLEST_RADIX_SORT 32
#define COPIED_UNIT_LIMIT (16 * KSYM_MIB)

const char *const ksym_debug_names[KSYM_DEBUG_SECTIONS] = {
	[KSYM_DEBUG_INFO] = ".debug_info",
	[KSYM_DEBUG_ABBREV] = ".debug_abbrev",
	[KSYM_DEBUG_STR] = ".debug_str",
	[KSYM_DEBUG_LINE_STR] = ".debug_line_str",
	[KSYM_DEBUG_STR_OFFSETS] = ".debug_str_offsets",
	[KSYM_DEBUG_ADDR] = ".debug_addr",
	[KSYM_DEBUG_RANGES] = ".debug_ranges",
	[KSYM_DEBUG_RNGLISTS] = ".debug_rnglists",
	[KSYM_DEBUG_LINE] = ".debug_line",
	[KSYM_DEBUG_LOC] = ".debug_loc",
	[KSYM_DEBUG_LOCLISTS] = ".debug_loclists",
	[KSYM_DEBUG_ARANGES] = ".debug_aranges",
};

/* True if writing to the headroom, or to one section of DWARF, changes no other. */
static bool sections_lie_apart(const struct ksym_elf *elf)
{
	struct ksym_elf_section section;
	uint64_t end = KSYM_DEBUG_HEADROOM;

	for (size_t i = 1; ksym_elf_section_at(elf, i, &section); i++) {
		const size_t size = ksym_elf_section_bytes(elf, &section).size;

		if (!size || !ksym_starts_with(section.name, ".debug_"))
			continue;
		if (section.header.sh_offset < end)
			return false;
		end = section.header.sh_offset + size;
	}
	return true;
}

/* libelf reads the headers of the first mapping, so that one cannot be given others. */
static void open_again(struct ksym_debug *debug)
{
	if (!debug->elf->relocatable)
		ksym_path_input(debug->path, &debug->file, KSYM_IGNORE);

	/* This fails if the path leads to another file by now. */
	if (ksym_path_map(debug->path, &debug->mapping, KSYM_IGNORE))
		ksym_input_free(KSYM_TAKE(debug->file));
}

bool ksym_debug_open(struct ksym_debug *debug, const struct ksym_elf *elf,
		     const struct ksym_path *path)
{
	struct ksym_elf_section section;
	uint64_t lowest = UINT64_MAX, next = LOWEST_CODE;

	debug->elf = elf;
	debug->path = path;
	if (elf->storage.kind == KSYM_BLOB_FILE && sections_lie_apart(elf))
		open_again(debug);
	if (elf->relocatable && !(debug->bases = calloc(elf->section_count + 1, sizeof(uint64_t))))
		return false;
	for (size_t i = 1; i < elf->section_count && ksym_elf_section_at(elf, i, &section); i++) {
		if (!(section.header.sh_flags & SHF_EXECINSTR))
			continue;
		lowest = ksym_min(lowest, debug->bases ? next : section.header.sh_addr);
		if (!debug->bases)
			continue;

		const char *name = ksym_names_keep(&debug->code_names, ksym_bytes_of(section.name));
		const struct ksym_code_section code = { name, next, section.header.sh_size };

		if (!name || !ksym_push(&debug->code, code))
			return false;
		debug->bases[i] = next;
		next += code.size + 1;
	}
	debug->origin = ksym_max(lowest, LOWEST_CODE);
	return true;
}

void ksym_debug_release(struct ksym_debug *debug)
{
	elf_end(debug->view);
	for (size_t i = 0; i < KSYM_DEBUG_SECTIONS; i++)
		ksym_blob_release(&debug->parts[i].storage);
	ksym_blob_release(&debug->mapping);
	ksym_input_free(debug->file);
	ksym_names_release(&debug->code_names);
	free(debug->code.items);
	free(debug->bases);
	free(debug->view_copy);
}

int ksym_debug_check(const struct ksym_debug *debug, struct ksym_error *err)
{
	return debug->elf->storage.kind == KSYM_BLOB_FILE ? ksym_path_check(debug->path, err) : 0;
}

bool ksym_debug_locate(const struct ksym_debug *debug, const char *section, uint64_t offset,
		       uint32_t *at)
{
	if (!debug->bases)
		return ksym_debug_code_at(debug, offset, at);
	ksym_each(code, &debug->code)
		if (section && strcmp(code->name, section) == 0)
			return offset < code->size &&
			       ksym_debug_code_at(debug, code->base + offset, at);
	return false;
}

static int compare_extents(const void *left, const void *right)
{
	const struct ksym_extent *a = left, *b = right;

	return KSYM_ORDER(a->start, b->start) ?: KSYM_ORDER(a->owner, b->owner);
}

/* Orders them by one byte of their start, and otherwise leaves their order. */
static void sort_by_byte(const struct ksym_extent *from, struct ksym_extent *to, size_t count,
			 size_t places[static 256], unsigned int shift)
{
	for (size_t byte = 0, sum = 0; byte < 256; byte++) {
		sum += places[byte];
		places[byte] = sum - places[byte];
	}
	for (size_t i = 0; i < count; i++)
		to[places[from[i].start >> shift & 0xff]++] = from[i];
}

/* A radix sort. With qsort(), sorting takes as long as reading the entries. */
void ksym_extents_sort(struct ksym_extents *extents)
{
	const size_t count = extents->count;

	if (count < SMALLEST_RADIX_SORT || !ksym_reserve(extents, count)) {
		ksym_sort(extents, compare_extents);
		return;
	}

	struct ksym_extent *items = extents->items, *spare = items + count;
	size_t counts[4][256] = { 0 };

	for (size_t i = 0; i < count; i++) {
		counts[0][items[i].start & 0xff]++;
		counts[1][items[i].start >> 8 & 0xff]++;
		counts[2][items[i].start >> 16 & 0xff]++;
		counts[3][items[i].start >> 24]++;
	}
	sort_by_byte(items, spare, count, counts[0], 0);
	sort_by_byte(spare, items, count, counts[1], 8);
	sort_by_byte(items, spare, count, counts[2], 16);
	sort_by_byte(spare, items, count, counts[3], 24);
}

/* libelf would do this in place, and only its newest releases know zstd. */
static int unpack(struct ksym_debug *debug, enum ksym_debug_section section, struct ksym_error *err)
{
	struct ksym_debug_part *part = &debug->parts[section];
	const struct ksym_arch arch = debug->elf->identity.arch;
	const size_t word = arch.word_size;
	const uint32_t method = ksym_u32_at(part->bytes, 0, arch.big_endian);
	const size_t size =
		ksym_min(ksym_word_at(part->bytes, word, word, arch.big_endian), SIZE_MAX);
	const struct ksym_bytes packed = ksym_bytes_from(part->bytes, 3 * word);

	if (size > KSYM_UNPACKED_LIMIT)
		return ksym_fail(err, KSYM_ELIMIT,
				 "has a %s that expands past the limit of %zu MiB",
				 ksym_debug_names[section], KSYM_UNPACKED_LIMIT / KSYM_MIB);
	if (ksym_check_expansion(ksym_debug_names[section], packed.size, size, err) ||
	    (method == ELFCOMPRESS_ZSTD && zstd_load(err)))
		return (int)err->status;

	KSYM_FREED uint8_t *data = malloc(size + 1);
	uLongf got = size;

	if (!data)
		return ksym_fail_memory(err);
	if (method == ELFCOMPRESS_ZSTD)
		got = zstd.ZSTD_decompress(data, size, packed.data, packed.size);
	else if (method != ELFCOMPRESS_ZLIB || uncompress(data, &got, packed.data, packed.size))
		got = size + 1;
	if (got != size)
		return ksym_fail(err, KSYM_EDAMAGED, "is damaged: cannot unpack %s",
				 ksym_debug_names[section]);
	part->writable = data;
	part->bytes = part->storage.bytes = (struct ksym_bytes){ KSYM_TAKE(data), size };
	return 0;
}

/* The number is `count` bytes that each hold `bits` of it; their other bits stay as they are. */
static void update_number(const struct ksym_reloc_type *rule, uint8_t *data, size_t room,
			  bool big_endian, uint64_t value, bool keeps_old)
{
	const bool is_leb128 = rule->bits == KSYM_ULEB128;
	const unsigned int bits = is_leb128 ? 7 : (unsigned int)ksym_min(rule->bits, 8);
	const unsigned int mask = (1U << bits) - 1;
	size_t count = is_leb128 ? 1 : (rule->bits + 7U) / 8;

	while (is_leb128 && count < ksym_min(room, 10) && data[count - 1] & 0x80)
		count++;
	for (size_t i = 0; count <= room && i < count; i++, value >>= bits) {
		uint8_t *byte = &data[big_endian && !is_leb128 ? count - 1 - i : i];

		if (keeps_old)
			value += *byte & mask;
		*byte = (uint8_t)((*byte & ~mask) | (value & mask));
	}
}

/* False if any of the relocations from `first` to `end` lies outside the data. */
static bool relocate(const struct ksym_debug *debug, const struct ksym_elf_relocs *relocs,
		     size_t first, size_t end, uint8_t *data, size_t size, uint64_t offset)
{
	const struct ksym_elf *elf = debug->elf;
	const struct ksym_arch_info *info = ksym_arch_info(elf->identity.arch);
	struct ksym_elf_symbol symbol = { 0 };
	struct ksym_elf_symtab symtab;
	struct ksym_elf_reloc reloc;
	uint32_t last_symbol = 0;
	bool all_inside = true;

	ksym_elf_symtab(elf, &symtab);
	for (size_t i = first; i < end && ksym_elf_reloc_at(relocs, i, &reloc); i++) {
		const struct ksym_reloc_type *rule = ksym_reloc_type(info, reloc.type);
		const uint64_t at = reloc.offset - offset;

		all_inside &= at < size;
		/* Others, such as thread-local offsets, are only in the locations of variables. */
		if (!rule || rule->action == KSYM_RELOC_FROM_END || at >= size)
			continue;
		if (reloc.symbol != last_symbol &&
		    !ksym_elf_symbol_at(&symtab, reloc.symbol, &symbol))
			continue;
		last_symbol = reloc.symbol;

		uint64_t value =
			symbol.value + (uint64_t)reloc.addend +
			(symbol.section < elf->section_count ? debug->bases[symbol.section] : 0);

		update_number(rule, data + at, size - (size_t)at, elf->identity.arch.big_endian,
			      rule->action == KSYM_RELOC_SUBTRACT ? -value : value,
			      rule->action != KSYM_RELOC_SET || !relocs->has_addends);
	}
	return all_inside;
}

static size_t count_before(const struct ksym_elf_relocs *relocs, uint64_t offset)
{
	struct ksym_elf_reloc reloc;

	return ksym_bisect(i, relocs->count,
			   ksym_elf_reloc_at(relocs, i, &reloc) && reloc.offset < offset);
}

static int load_part(struct ksym_debug *debug, enum ksym_debug_section section,
		     struct ksym_error *err)
{
	struct ksym_debug_part *part = &debug->parts[section];
	const struct ksym_arch arch = debug->elf->identity.arch;
	struct ksym_elf_section found;

	if (part->loaded)
		return ksym_fail_as(err, &part->failure);
	if (ksym_elf_section_named(debug->elf, ksym_debug_names[section], &found)) {
		part->bytes = ksym_elf_section_bytes(debug->elf, &found);
		if (debug->bases)
			ksym_elf_relocs_open(debug->elf, found.number, &part->pending);
		/* Without its relocations, every function would start the first unit. */
		if (part->pending.count && !ksym_arch_info(arch)->reloc_types[0].type)
			ksym_error_set(&part->failure, KSYM_EUNSUPPORTED,
				       "is a module for %s, whose DWARF ksym cannot relocate",
				       ksym_arch_describe(arch));
		else if (found.header.sh_flags & SHF_COMPRESSED)
			unpack(debug, section, &part->failure);
		else if (debug->mapping.bytes.size && part->bytes.size)
			part->writable =
				(uint8_t *)debug->mapping.bytes.data + found.header.sh_offset;
		/* Units are relocated one at a time, each from the file's own bytes. */
		if (part->writable && !(section == KSYM_DEBUG_INFO && part->pending.count))
			part->bytes.data = part->writable;
	}
	part->loaded = true;
	return ksym_fail_as(err, &part->failure);
}

int ksym_debug_section(struct ksym_debug *debug, enum ksym_debug_section section,
		       struct ksym_bytes *bytes, struct ksym_error *err)
{
	struct ksym_debug_part *part = &debug->parts[section];

	if (load_part(debug, section, err))
		return (int)err->status;
	if (part->pending.count && part->bytes.size) {
		const size_t size = part->bytes.size;

		if (!part->writable && (part->writable = malloc(size)))
			part->storage.bytes = (struct ksym_bytes){ part->writable, size };
		if (!part->writable)
			return ksym_fail_memory(err);
		if (part->bytes.data != part->writable)
			part->bytes.data = memcpy(part->writable, part->bytes.data, size);
		relocate(debug, &part->pending, 0, part->pending.count, part->writable, size, 0);
		part->pending.count = 0;
	}
	*bytes = part->bytes;
	return 0;
}

uint64_t ksym_debug_effort_left(const struct ksym_debug *debug)
{
	const struct ksym_debug_part *parts = debug->parts;
	const uint64_t spent = debug->effort;
	const uint64_t limit =
		EFFORT_PER_BYTE *
		((uint64_t)parts[KSYM_DEBUG_INFO].bytes.size + parts[KSYM_DEBUG_RANGES].bytes.size +
		 parts[KSYM_DEBUG_RNGLISTS].bytes.size + parts[KSYM_DEBUG_LINE].bytes.size);

	return limit - ksym_min(spent, limit);
}

static uint64_t read_length(struct ksym_cursor *cursor, size_t *offset_size)
{
	const uint32_t length = ksym_cursor_u32(cursor);

	*offset_size = length == UINT32_MAX ? 8 : 4;
	return *offset_size == 8 ? ksym_cursor_u64(cursor) : length;
}

struct ksym_cursor ksym_debug_table(struct ksym_cursor *cursor, size_t *offset_size)
{
	const uint64_t length = read_length(cursor, offset_size);
	struct ksym_cursor table = *cursor;

	ksym_cursor_take(cursor, length);
	table.bytes.size = cursor->position;
	table.overrun = cursor->overrun;
	return table;
}

/* Points a part of .debug_info at a copy in `to`, if the file holds it as it is. */
static bool read_from_file(const struct ksym_debug *debug, struct ksym_bytes *bytes, uint8_t *to)
{
	const uintptr_t at = (uintptr_t)bytes->data - (uintptr_t)debug->mapping.bytes.data;

	if (!debug->file || at >= debug->mapping.bytes.size ||
	    pread(debug->file->fd, to, bytes->size, (off_t)(debug->file->part.offset + at)) !=
		    (ssize_t)bytes->size)
		return false;
	bytes->data = to;
	return true;
}

int ksym_debug_unit_end(struct ksym_debug *debug, uint64_t offset, uint64_t *end,
			struct ksym_error *err)
{
	const struct ksym_bytes *info = &debug->parts[KSYM_DEBUG_INFO].bytes;
	struct ksym_bytes relocated;
	size_t offset_size;
	int rc = ksym_arch_info(debug->elf->identity.arch)->relocates_lengths ?
			 ksym_debug_section(debug, KSYM_DEBUG_INFO, &relocated, err) :
			 load_part(debug, KSYM_DEBUG_INFO, err);

	if (rc || offset == info->size)
		return rc ?: KSYM_ENOENT;

	uint8_t copy[14]; /* the longer form of its length, and its version */
	struct ksym_bytes head = ksym_bytes_slice(*info, offset, sizeof(copy));

	read_from_file(debug, &head, copy);

	struct ksym_cursor cursor = ksym_debug_cursor(debug, head, 0);
	const uint64_t length = read_length(&cursor, &offset_size);
	const uint64_t start = offset + cursor.position;

	*end = start + length;
	if (!ksym_cursor_u16(&cursor) || length < sizeof(uint16_t) || length > info->size - start)
		return ksym_debug_damaged(err, KSYM_DEBUG_INFO, offset);
	return 0;
}

int ksym_debug_unit(struct ksym_debug *debug, uint64_t offset, struct ksym_unit_copy *copy,
		    struct ksym_bytes *unit, struct ksym_error *err)
{
	struct ksym_debug_part *part = &debug->parts[KSYM_DEBUG_INFO];
	uint64_t end = 0;
	int rc = ksym_debug_unit_end(debug, offset, &end, err);

	if (rc)
		return rc == KSYM_ENOENT ? ksym_debug_damaged(err, KSYM_DEBUG_INFO, offset) : rc;

	/* The linker keeps a unit's relocations together. If not, all units are relocated below. */
	const size_t size = (size_t)(end - offset);
	const size_t first = count_before(&part->pending, offset);
	const size_t after = count_before(&part->pending, end);

	if (first < after) {
		if (!ksym_reserve(copy, size))
			return ksym_fail_memory(err);
		memcpy(copy->items, part->bytes.data + offset, size);
		*unit = (struct ksym_bytes){ copy->items, size };
		if (relocate(debug, &part->pending, first, after, copy->items, size, offset))
			return 0;
	}
	rc = ksym_debug_section(debug, KSYM_DEBUG_INFO, unit, err);
	if (!rc)
		*unit = ksym_bytes_slice(*unit, offset, size);
	return rc;
}

bool ksym_debug_copy_unit(struct ksym_debug *debug, uint64_t offset, struct ksym_unit_copy *copy,
			  struct ksym_bytes *unit)
{
	uint64_t end = 0;

	if (!debug->file || ksym_debug_unit_end(debug, offset, &end, KSYM_IGNORE) ||
	    end - offset > COPIED_UNIT_LIMIT)
		return false;
	*unit = ksym_bytes_slice(debug->parts[KSYM_DEBUG_INFO].bytes, offset, end - offset);
	return ksym_reserve(copy, unit->size) && read_from_file(debug, unit, copy->items);
}
