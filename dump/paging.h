/*
 * From virtual addresses to physical ones:
 *
 *	paging_forms.c	what VMCOREINFO says about the page tables of each architecture
 *	paging_walk.c	walks those that libaddrxlat does not know
 *	paging.c	checks the description against the memory, and translates
 */
#pragma once

#include "dump/private.h"

#define PPC64_DIRECT_MAP 0xc000000000000000

enum entry_format {
	ENTRY_UNKNOWN,
	ENTRY_X86_64,
	ENTRY_I386,
	ENTRY_I386_PAE,
	ENTRY_ARM64,
	ENTRY_ARM64_LPA,
	ENTRY_ARM64_LPA2,
	ENTRY_S390,
	ENTRY_ARM,
	ENTRY_ARM_LPAE,
	ENTRY_PPC64,
	ENTRY_RISCV,
};

/* It includes `last`, since the kernel's addresses reach the end of all. */
struct address_range {
	uint64_t first, last;
};

static inline bool is_in_range(struct address_range range, uint64_t address)
{
	return range.last && address >= range.first && address <= range.last;
}

struct page_tables {
	enum entry_format format;
	uint64_t root; /* virtual; it lies in the image */
	struct address_range reach;
	uint64_t encryption_mask;

	/* How an address splits, from its low end: the offset in a page, then each table's index.
	 */
	uint8_t field_count;
	uint8_t field_bits[6];
};

struct paging_form {
	struct page_tables tables;

	/* The kernel's image is contiguous, so it can be read even if the tables cannot. */
	struct address_range image;
	uint64_t image_offset; /* virtual minus physical */
	uint64_t offset_step; /* unless 0, all that is known is that the offset is a multiple of it
			       */

	/* Only on ppc64: what has the image's offset too, and what only the hash table maps. */
	struct address_range direct_map, bolted;

	uint64_t tag_mask; /* the bits of a pointer that some kernels have the CPU ignore */
};

/* What cannot be told is left empty. */
struct paging_form ksym_paging_form(struct dump_format *format, const struct ksym_memory *memory);

static inline int fail_not_mapped(struct ksym_error *err)
{
	return ksym_fail(err, KSYM_NOT_MAPPED, "is not mapped");
}

/* For ENTRY_ARM and the formats after it. `root` is physical. */
int ksym_paging_walk(struct dump_format *format, const struct page_tables *tables, uint64_t root,
		     uint64_t address, uint64_t *physical, struct ksym_error *err);
