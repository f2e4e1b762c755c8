/*
 * A read of a dump goes down through three layers:
 *
 *	paging.c	a virtual address to a physical one
 *	elf.c, kdump.c	a physical address to a place in the file
 *	file.c		a place in the file to its bytes, even if the file is flattened
 */
#pragma once

#include <inttypes.h>

#include "base/vector.h"
#include "dump/dump.h"

#define FLATTENED_MAGIC "makedumpfile"
#define KDUMP_MAGIC "KDUMP   "

/* The kernel has room for one page of it. */
#define VMCOREINFO_LIMIT (64 * KSYM_KIB)
#define NOTES_LIMIT (32 * KSYM_MIB)

/* The errors of the lower layers have no subject: ksym_memory_read() puts the address first. */
static inline int fail_cut_short(struct ksym_error *err)
{
	return ksym_fail(err, KSYM_CUT_SHORT, "is missing because the dump was cut short");
}

static inline int fail_filtered(struct ksym_error *err)
{
	return ksym_fail(err, KSYM_FILTERED_OUT, "was filtered out of the dump");
}

static inline int fail_not_ram(struct ksym_error *err)
{
	return ksym_fail(err, KSYM_NOT_MAPPED, "is not in the memory that was dumped");
}

static inline int fail_headers(struct ksym_error *err)
{
	return ksym_fail(err, KSYM_EDAMAGED, "is a dump whose headers are damaged or cut short");
}

/* file.c */

/* Records of a flattened file that lie near each other, and hold consecutive bytes. */
struct flat_run {
	uint64_t start, end; /* in the file that they stand for */
	uint64_t position; /* of the first record */
};

struct dump_file {
	int fd;
	uint64_t size, last_write;
	bool is_flattened;
	KSYM_VECTOR(struct flat_run) runs;
	size_t last_run; /* that was used */
	uint64_t next_record; /* that is in no run yet */
};

int ksym_dump_file_open(const char *path, struct dump_file *file, struct ksym_error *err);
void ksym_dump_file_close(struct dump_file *file);

/* Fails if it has been written since. A read would give another boot's bytes, or SIGBUS. */
int ksym_dump_file_check(const struct dump_file *file, struct ksym_error *err);

/* Offsets are those of the plain file that a flattened one stands for. */
int ksym_dump_file_read(struct dump_file *file, uint64_t offset, void *buffer, size_t size,
			struct ksym_error *err);

/* Copies a range to the same place in another file. */
int ksym_dump_file_copy(struct dump_file *file, uint64_t start, uint64_t end, int to,
			struct ksym_error *err);

/* elf.c and kdump.c */

/* Its reads stay within one SMALLEST_PAGE. */
struct dump_format {
	int (*read_physical)(struct dump_format *format, uint64_t address, void *buffer,
			     size_t size, struct ksym_error *err);
	/* Only where the file itself gives virtual addresses. */
	int (*read_virtual)(struct dump_format *format, uint64_t address, void *buffer, size_t size,
			    struct ksym_error *err);
	void (*free)(struct dump_format *format);

	struct dump_file *file;
	struct ksym_arch arch; /* its machine may be unknown */
	uint64_t notes_at, notes_size;
	struct ksym_blob vmcoreinfo;
};

/* These set `*out` even if they fail. */
int ksym_dump_open_elf(struct dump_file *file, struct dump_format **out, struct ksym_error *err);
int ksym_dump_open_kdump(struct dump_file *file, struct dump_format **out, struct ksym_error *err);

/* vmcoreinfo.c. Finding none is no failure. */

int ksym_dump_set_vmcoreinfo(struct dump_format *format, struct ksym_bytes text,
			     struct ksym_error *err);

/* From the file's notes; and from the kernel's memory, for a file that has none. */
int ksym_dump_read_vmcoreinfo(struct dump_format *format, struct ksym_error *err);
int ksym_dump_recover_vmcoreinfo(struct dump_format *format, struct ksym_error *err);

/* paging.c */

struct dump_paging;

/* The architecture whose keys a VMCOREINFO has, or 0. */
uint16_t ksym_vmcoreinfo_machine(const struct ksym_memory *memory);

int ksym_paging_open(struct dump_format *format, const struct ksym_memory *memory,
		     struct dump_paging **out, struct ksym_error *err);
void ksym_paging_free(struct dump_paging *paging);
int ksym_paging_translate(struct dump_paging *paging, uint64_t address, uint64_t *physical,
			  struct ksym_error *err);
