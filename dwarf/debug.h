/*
 * The DWARF sections of an ELF file, unpacked and relocated on demand. Code is addressed by its
 * 32-bit distance from the file's first instruction; a module's sections are laid end to end.
 */
#pragma once

#include <stdatomic.h>

#include "base/names.h"
#include "elf/file.h"
#include "root/path.h"

enum ksym_debug_section {
	KSYM_DEBUG_INFO,
	KSYM_DEBUG_ABBREV,
	KSYM_DEBUG_STR,
	KSYM_DEBUG_LINE_STR,
	KSYM_DEBUG_STR_OFFSETS,
	KSYM_DEBUG_ADDR,
	KSYM_DEBUG_RANGES,
	KSYM_DEBUG_RNGLISTS,
	KSYM_DEBUG_LINE,
	KSYM_DEBUG_LOC,
	KSYM_DEBUG_LOCLISTS,
	KSYM_DEBUG_ARANGES,
	KSYM_DEBUG_SECTIONS,
};

extern const char *const ksym_debug_names[KSYM_DEBUG_SECTIONS];

/* Code, and the number of the unit or scope that it belongs to. */
struct ksym_extent {
	uint32_t start, end;
	uint32_t owner;
};

KSYM_NAMED_VECTOR(ksym_extents, struct ksym_extent);

struct ksym_debug_part {
	bool loaded;
	struct ksym_error failure; /* kept, since unpacking again would take as long */
	struct ksym_bytes bytes;
	struct ksym_blob storage; /* set if it was unpacked or copied */
	uint8_t *writable; /* its place in `storage` or in the mapping, if it has one */
	struct ksym_elf_relocs pending;
};

/* So many bytes at the start of `mapping` are never read as DWARF, and may be overwritten. */
#define KSYM_DEBUG_HEADROOM 1056

/* A copy of what a section's header says, so that finding an address reads nothing of the file. */
struct ksym_code_section {
	const char *name;
	uint64_t base, size;
};

struct ksym_debug {
	const struct ksym_elf *elf;
	const struct ksym_path *path;
	struct ksym_blob mapping; /* the file once more, to write to; it may be empty */
	struct ksym_input *file; /* of a linked file that has that mapping; else NULL */
	uint64_t origin; /* the address of the first instruction */
	uint64_t *bases; /* in a module, the address given to each section */
	KSYM_VECTOR(struct ksym_code_section) code; /* of a module */
	struct ksym_names code_names;
	struct ksym_debug_part parts[KSYM_DEBUG_SECTIONS];
	_Atomic uint64_t effort; /* of all readers: see ksym_debug_effort_left() */
	Elf *view;
	uint8_t *view_copy; /* its image, unless that is `mapping` */
};

/* `debug` starts zeroed, and borrows `elf` and its `path`. False if memory ran out. */
bool ksym_debug_open(struct ksym_debug *debug, const struct ksym_elf *elf,
		     const struct ksym_path *path);
void ksym_debug_release(struct ksym_debug *debug);

/* Call it before reading any section: see ksym_path_check(). */
int ksym_debug_check(const struct ksym_debug *debug, struct ksym_error *err);

/* Where an offset into a module's section is, or with no section a link address. */
bool ksym_debug_locate(const struct ksym_debug *debug, const char *section, uint64_t offset,
		       uint32_t *at);

/* The same for an address in the DWARF. False for code that the linker discarded. */
static inline bool ksym_debug_code_at(const struct ksym_debug *debug, uint64_t address,
				      uint32_t *at)
{
	*at = (uint32_t)(address - debug->origin);
	return address >= debug->origin && address - debug->origin < UINT32_MAX;
}

/* Adds a range of the DWARF's addresses, unless it holds no code. False if memory ran out. */
static inline bool ksym_extents_add(struct ksym_extents *extents, const struct ksym_debug *debug,
				    uint64_t start, uint64_t end, size_t owner)
{
	struct ksym_extent extent = { .owner = (uint32_t)owner };

	return start >= end || !ksym_debug_code_at(debug, start, &extent.start) ||
	       !ksym_debug_code_at(debug, end, &extent.end) || ksym_push(extents, extent);
}

/* By start, and then by owner. Those with equal starts must have been added in that order. */
void ksym_extents_sort(struct ksym_extents *extents);

/* A whole section; one that is missing has no bytes. Once it was read, threads may share it. */
int ksym_debug_section(struct ksym_debug *debug, enum ksym_debug_section section,
		       struct ksym_bytes *bytes, struct ksym_error *err);

/* Where the unit of .debug_info at `offset` ends. KSYM_ENOENT, with no message, past the last. */
int ksym_debug_unit_end(struct ksym_debug *debug, uint64_t offset, uint64_t *end,
			struct ksym_error *err);

KSYM_NAMED_VECTOR(ksym_unit_copy, uint8_t);

/* That unit. If it can be relocated without the rest, that is done in `copy`. */
int ksym_debug_unit(struct ksym_debug *debug, uint64_t offset, struct ksym_unit_copy *copy,
		    struct ksym_bytes *unit, struct ksym_error *err);

/*
 * Reads that unit from the file instead, which suits a walk of all of it: the pages of a mapping
 * would be faulted in, miss the processor's cache, and stay. False if it cannot be done.
 */
bool ksym_debug_copy_unit(struct ksym_debug *debug, uint64_t offset, struct ksym_unit_copy *copy,
			  struct ksym_bytes *unit);

/*
 * Effort is a count of bytes read. A byte may be read many times, since entries and units can share
 * abbreviations, origins, ranges and line programs. Far more sharing than compilers do is damage.
 */
uint64_t ksym_debug_effort_left(const struct ksym_debug *debug);

static inline bool ksym_debug_is_exhausted(const struct ksym_debug *debug)
{
	return debug->effort && !ksym_debug_effort_left(debug);
}

/* A byte of a unit or of a line program may add to a digest, so it counts for this many. */
#define KSYM_WALK_EFFORT 16

/* Makes `view`, the ELF file for libdw. */
int ksym_debug_make_view(struct ksym_debug *debug, struct ksym_error *err);

/* Moves past a table that starts with its length, and returns a cursor confined to it. */
struct ksym_cursor ksym_debug_table(struct ksym_cursor *cursor, size_t *offset_size);

static inline struct ksym_cursor ksym_debug_cursor(const struct ksym_debug *debug,
						   struct ksym_bytes bytes, uint64_t position)
{
	return ksym_cursor_at(bytes, position, debug->elf->identity.arch.big_endian);
}

/* As ksym_cursor_take(), for a loop in which its test for no bytes would be mispredicted. */
static inline void ksym_cursor_skip(struct ksym_cursor *cursor, uint64_t size)
{
	if (__builtin_expect(size > ksym_cursor_left(cursor), 0))
		ksym_cursor_take(cursor, size);
	else
		cursor->position += (size_t)size;
}

static inline __attribute__((always_inline)) uint64_t ksym_cursor_leb128(struct ksym_cursor *cursor,
									 bool is_signed)
{
	uint8_t byte = ksym_cursor_u8(cursor);
	uint64_t value = byte & 0x7f;
	unsigned int shift = 7;

	while (__builtin_expect(byte & 0x80, 0)) {
		byte = ksym_cursor_u8(cursor);
		if (shift < 64) {
			value |= (uint64_t)(byte & 0x7f) << shift;
			shift += 7;
		}
	}
	return is_signed && shift < 64 ? value | -(uint64_t)(byte >> 6 & 1) << shift : value;
}

#define ksym_cursor_uleb128(cursor) ksym_cursor_leb128(cursor, false)
#define ksym_cursor_sleb128(cursor) ksym_cursor_leb128(cursor, true)

static inline int ksym_debug_damaged(struct ksym_error *err, enum ksym_debug_section section,
				     uint64_t offset)
{
	return ksym_fail(err, KSYM_EDAMAGED, "is damaged: cannot read %s at offset %#llx",
			 ksym_debug_names[section], (unsigned long long)offset);
}
