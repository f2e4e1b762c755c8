/*
 * A kernel's virtual memory and its VMCOREINFO. The walkers in this folder see nothing else of a
 * dump, so a fuzzer can stand in for one.
 */
#pragma once

#include "arch/arch.h"
#include "base/blob.h"

/* Why memory could not be read. KSYM_EUNSUPPORTED means that the address cannot be translated. */
#define KSYM_NOT_MAPPED KSYM_ENOENT
#define KSYM_FILTERED_OUT KSYM_EACCES
#define KSYM_CUT_SHORT KSYM_EDAMAGED /* or damaged there */

/* No architecture has smaller pages, so this much is always contiguous, and there or not. */
#define SMALLEST_PAGE 4096

/* How many of `size` bytes lie in the same such page as the first. */
static inline size_t ksym_part_in_page(uint64_t address, size_t size)
{
	return ksym_min(size, SMALLEST_PAGE - address % SMALLEST_PAGE);
}

struct ksym_memory {
	/* See ksym_memory_read_some(). */
	int (*read)(struct ksym_memory *memory, uint64_t address, void *buffer, size_t *size,
		    struct ksym_error *err);
	struct ksym_arch arch;
	struct ksym_bytes vmcoreinfo; /* its text; empty if there is none */
};

/*
 * Reads `*size` bytes, or fails and leaves there how many came before the first that is missing.
 * Errors name that address, as in "0xffff888000001000 was filtered out of the dump", and not the
 * file. Safe from any thread.
 */
static inline int ksym_memory_read_some(struct ksym_memory *memory, uint64_t address, void *buffer,
					size_t *size, struct ksym_error *err)
{
	return memory->read(memory, address, buffer, size, err);
}

static inline int ksym_memory_read(struct ksym_memory *memory, uint64_t address, void *buffer,
				   size_t size, struct ksym_error *err)
{
	return memory->read(memory, address, buffer, &size, err);
}

/* An unsigned integer of 1, 2, 4 or 8 bytes; and a pointer or a long. Each is 0 on a failure. */
int ksym_memory_integer(struct ksym_memory *memory, uint64_t address, size_t size, uint64_t *value,
			struct ksym_error *err);
int ksym_memory_word(struct ksym_memory *memory, uint64_t address, uint64_t *value,
		     struct ksym_error *err);

/* A string, cut to fit `size` bytes with its NUL. It is empty on a failure. */
int ksym_memory_string(struct ksym_memory *memory, uint64_t address, char *text, size_t size,
		       struct ksym_error *err);

/* A copy on the heap. The caller has checked that the size is plausible. */
int ksym_memory_copy(struct ksym_memory *memory, uint64_t address, size_t size,
		     struct ksym_blob *copy, struct ksym_error *err);

/* The value of a key such as "OSRELEASE"; empty if there is none. */
struct ksym_bytes ksym_vmcoreinfo_text(const struct ksym_memory *memory, const char *key);

/* The size of the kernel's pages; SMALLEST_PAGE unless a plausible one is given. */
uint64_t ksym_vmcoreinfo_page_size(const struct ksym_memory *memory);

/* These return false, and leave `*value` alone, if there is no such line. */
bool ksym_vmcoreinfo_hex(const struct ksym_memory *memory, const char *key, uint64_t *value);
bool ksym_vmcoreinfo_symbol(const struct ksym_memory *memory, const char *name, uint64_t *value);
bool ksym_vmcoreinfo_size(const struct ksym_memory *memory, const char *type, uint64_t *value);
bool ksym_vmcoreinfo_number(const struct ksym_memory *memory, const char *name, uint64_t *value);
/* `member` is such as "printk_info.seq". */
bool ksym_vmcoreinfo_offset(const struct ksym_memory *memory, const char *member, uint64_t *value);
