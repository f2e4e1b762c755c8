/* A function's machine code: its bytes, where they came from, and what they refer to. */
#pragma once

#include "disasm/disasm.h"
#include "kernel/kernel.h"

/* Above the largest BPF program. */
#define KSYM_CODE_LIMIT (4 * KSYM_MIB)

struct ksym_code {
	struct ksym_kernel *kernel;
	struct ksym_answer function; /* its first byte */
	struct ksym_bytes bytes;
	struct ksym_arch arch;
	bool thumb;

	const char *origin; /* "vmlinux", "boot image", "module" or "memory" */
	const char *path;
	struct ksym_file *file; /* NULL for memory, where the code is as the kernel runs it */

	struct ksym_blob storage;
	struct ksym_place place;
	uint64_t link_address; /* of a function in the core's file */
	struct ksym_elf_symtab symtab;
	KSYM_VECTOR(struct ksym_elf_reloc) relocs; /* sorted, by their offset into the function */
	bool has_addends;
};

/*
 * Reads the function that holds an answer: from the running kernel's memory if that can be done
 * and `unpatched` is false, else from its file. Release `code` even after a failure.
 */
int ksym_code_read(struct ksym_kernel *kernel, const struct ksym_answer *answer, bool unpatched,
		   struct ksym_code *code, struct ksym_error *err);
void ksym_code_release(struct ksym_code *code);

/* What an instruction jumps to, calls or reads. */
struct ksym_target {
	const char *symbol; /* NULL if there is nothing, or it has no name */
	const char *module; /* NULL for the core kernel, and for what a module imports */
	int64_t offset;
	bool is_local; /* `symbol` is the function itself */
};

/* For the instruction that was decoded `offset` bytes past the function's address. */
struct ksym_target ksym_code_target(const struct ksym_code *code, uint64_t offset,
				    const struct ksym_instruction *instruction);

/* Before Linux 6.15, x86-64 reaches a per-cpu variable by its offset from %gs. */
struct ksym_target ksym_code_per_cpu(const struct ksym_code *code, uint64_t offset);
