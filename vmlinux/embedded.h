/*
 * The kallsyms tables that scripts/kallsyms.c embeds in a kernel. Nothing points to them, and
 * their order and encoding have changed often, so both are worked out from the bytes:
 *
 *	before 4.6	addresses count names markers tokens index
 *	4.6 to 6.1	offsets base count names markers tokens index
 *	6.2, 6.1.y	offsets base count names markers name_order tokens index
 *	6.4 to 6.19	count names markers tokens index offsets base name_order
 *	7.0		count names markers tokens index offsets name_order
 *
 * Until 6.11 a kernel may have addresses in the place of offsets and base.
 */
#pragma once

#include "symtab/builder.h"

#define KSYM_TOKENS 256

enum ksym_encoding {
	KSYM_POINTERS,
	KSYM_FROM_BASE,
	KSYM_BELOW_BASE, /* x86-64 before 6.15: negative, or else an absolute per-cpu offset */
	KSYM_FROM_ENTRY, /* 7.0: each offset counts from where it is stored */
};

/* Positions are offsets into `kernel`. */
struct ksym_embedded {
	struct ksym_bytes kernel;
	bool big_endian;
	size_t alignment; /* of each table */

	uint32_t count;
	size_t start; /* of the count */
	size_t tokens_start;
	size_t end; /* of the index */
	struct ksym_bytes names;
	struct ksym_bytes tokens[KSYM_TOKENS];
	bool early_name_order;

	enum ksym_encoding encoding;
	size_t word_size;
	size_t addresses;
	uint64_t base; /* for KSYM_FROM_ENTRY the caller sets it: the address of `kernel` */
};

/* Finds and checks all but the addresses. KSYM_ENOENT if the kernel has no such tables. */
int ksym_embedded_find(struct ksym_bytes kernel, struct ksym_embedded *table,
		       struct ksym_error *err);

/* Then finds the addresses; false if no encoding makes sense of them. */
bool ksym_embedded_find_addresses(struct ksym_embedded *table, size_t word_size);

/* The tables' addresses in a kernel that has booted, which VMCOREINFO gives from Linux 6.0. */
struct ksym_embedded_places {
	uint64_t names, tokens, index, offsets;
	uint32_t count;
	bool has_base;
	uint64_t base;
};

/* Does for those what the two above do. `bytes` is a copy of the memory from `start` on. */
bool ksym_embedded_locate(struct ksym_bytes bytes, uint64_t start, struct ksym_arch arch,
			  const struct ksym_embedded_places *places, struct ksym_embedded *table);

/* Then adds every symbol, in the kernel's order. */
int ksym_embedded_read(const struct ksym_embedded *table, struct ksym_builder *builder,
		       struct ksym_error *err);
