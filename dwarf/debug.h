/*
 * The DWARF sections of an ELF file, unpacked and relocated on demand. Code is addressed by its
 * 32-bit distance from the file's first instruction; a module's sections are laid end to end.
 */
#pragma once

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
	uint64_t origin; /* the address of the first instruction */
	uint64_t *bases; /* in a module, the address given to each section */
	KSYM_VECTOR(struct ksym_code_section) code; /* of a module */
	struct ksym_names code_names;
	struct ksym_debug_part parts[KSYM_DEBUG_SECTIONS];
	KSYM_VECTOR(uint8_t) unit;
	bool shows_locations; /* in the view; lines do without, and need not relocate them */
	Elf *view;
	KSYM_VECTOR(uint8_t) view_copy; /* its image, unless that is `mapping` */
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
bool ksym_extents_add(struct ksym_extents *extents, const struct ksym_debug *debug, uint64_t start,
		      uint64_t end, size_t owner);
void ksym_extents_sort(struct ksym_extents *extents);

/* A whole section; one that is missing has no bytes. */
int ksym_debug_section(struct ksym_debug *debug, enum ksym_debug_section section,
		       struct ksym_bytes *bytes, struct ksym_error *err);

/* Where the unit of .debug_info at `offset` ends. KSYM_ENOENT, with no message, past the last. */
int ksym_debug_unit_end(struct ksym_debug *debug, uint64_t offset, uint64_t *end,
			struct ksym_error *err);

/* That unit, relocated without the rest if that can be done. Valid until the next call. */
int ksym_debug_unit(struct ksym_debug *debug, uint64_t offset, struct ksym_bytes *unit,
		    struct ksym_error *err);

/* Replaces `view`, the ELF file for libdw. `info` is all of .debug_info or some of its units. */
int ksym_debug_make_view(struct ksym_debug *debug, struct ksym_bytes info, struct ksym_error *err);

/* Moves past a table that starts with its length, and returns a cursor confined to it. */
struct ksym_cursor ksym_debug_table(struct ksym_cursor *cursor, size_t *offset_size);

static inline struct ksym_cursor ksym_debug_cursor(const struct ksym_debug *debug,
						   struct ksym_bytes bytes, uint64_t position)
{
	return ksym_cursor_at(bytes, position, debug->elf->identity.arch.big_endian);
}

static inline int ksym_debug_damaged(struct ksym_error *err, enum ksym_debug_section section,
				     uint64_t offset)
{
	return ksym_fail(err, KSYM_EDAMAGED, "is damaged: cannot read %s at offset %#llx",
			 ksym_debug_names[section], (unsigned long long)offset);
}
