/*
 * /proc/kallsyms, a saved copy or a System.map, split by owner. The kernel takes 40 ms to print
 * it, so it is read once, and only as far as it is needed.
 */
#pragma once

#include "base/index.h"
#include "base/names.h"
#include "base/reader.h"
#include "symtab/builder.h"

enum ksym_kallsyms_stage {
	KSYM_KALLSYMS_UNREAD,
	KSYM_KALLSYMS_HEAD, /* far enough to know where the text starts */
	KSYM_KALLSYMS_CORE,
	KSYM_KALLSYMS_WHOLE,
};

/* The symbols of the core kernel, or of one module. */
struct ksym_kallsyms_part {
	const char *owner; /* NULL for the core */
	uint64_t origin; /* the address that the table's values count from */
	struct ksym_builder builder; /* unused once there is a table */
	struct ksym_table *table; /* made by ksym_kallsyms_table() */
	bool has_failed; /* to make it */
	bool has_this_module;
};

#define KSYM_OWNER_BPF "bpf"
#define KSYM_OWNER_FTRACE "__builtin__ftrace"
#define KSYM_OWNER_KPROBES "__builtin__kprobes"

/* A BPF program, a trampoline or a page of kprobes: an address, and no size. */
struct ksym_kallsyms_jit {
	uint64_t address;
	const char *name;
	const char *owner; /* a KSYM_OWNER_ name */
};

struct ksym_kallsyms {
	enum ksym_kallsyms_stage stage;
	struct ksym_error failure; /* the first error; nothing is read after it */

	/* Set from KSYM_KALLSYMS_HEAD on. */
	bool hidden; /* every address reads as zero */
	uint8_t word_size;
	uint64_t boundaries[KSYM_BOUNDARIES]; /* addresses; 0 for those not seen */
	uint64_t second; /* the first address above _stext; 0 if not seen */

	/* Set at KSYM_KALLSYMS_WHOLE. */
	bool in_link_order; /* as nm lists symbols, not as the kernel does: a System.map */
	bool is_excerpt; /* it was picked by hand, so symbols may be missing between those it has */
	struct ksym_kallsyms_part core;
	KSYM_VECTOR(struct ksym_kallsyms_part) modules;
	KSYM_VECTOR(struct ksym_kallsyms_jit) jits;

	bool at_link_time; /* set by the caller for a System.map, whose values stay as they are */

	/* The rest is the state of the parser. */
	bool from_kernel;
	struct ksym_index owners;
	struct ksym_names strings; /* the names of the modules and the jits */

	size_t symbols, core_symbols, static_variables, stray_line;
	bool any_address, any_local;
	bool is_shuffled; /* the core is not in address order, so its aliases are in none */
	bool lacks_line_end; /* the last symbol's line had no ending */
	bool lost_owner; /* it had no owner, though the one before it did */
	struct {
		uint64_t address;
		uint8_t rank;
		bool has_owner;
	} previous;
	struct ksym_reader reader;
};

/* Takes `input` over, even on failure. `from_kernel`: it is the kernel's own file, not a copy. */
int ksym_kallsyms_open(struct ksym_input *input, bool from_kernel, struct ksym_kallsyms **out,
		       struct ksym_error *err);
void ksym_kallsyms_free(struct ksym_kallsyms *kallsyms);

/* Reads on to a stage. False if it fails or has failed; `failure` does not name the file. */
bool ksym_kallsyms_read(struct ksym_kallsyms *kallsyms, enum ksym_kallsyms_stage stage);

/* NULL if the module is not listed. */
struct ksym_kallsyms_part *ksym_kallsyms_module(struct ksym_kallsyms *kallsyms,
						struct ksym_bytes name);

/* The table of a part that has been read; `kallsyms` owns it. NULL sets `failure`. */
struct ksym_table *ksym_kallsyms_table(struct ksym_kallsyms *kallsyms,
				       struct ksym_kallsyms_part *part);
