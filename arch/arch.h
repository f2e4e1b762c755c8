/* The machine that a kernel was built for, and a table of facts about each architecture. */
#pragma once

#include <elf.h>

#include "arch/probes.h"
#include "arch/registers.h"

/* A plain value, because the cache stores it. */
struct ksym_arch {
	uint16_t machine; /* an EM_ value of <elf.h>; 0: not known */
	uint8_t word_size; /* 4 or 8; 0: not known */
	bool big_endian;
};

struct ksym_arch_name {
	const char *name; /* as uname -m prints it */
	const char *spellings; /* a pattern for fnmatch() */
	struct ksym_arch arch;
};

enum ksym_isa {
	KSYM_ISA_NONE,
	KSYM_ISA_X86,
	KSYM_ISA_ARM,
	KSYM_ISA_ARM64,
	KSYM_ISA_PPC,
	KSYM_ISA_S390,
	KSYM_ISA_RISCV,
};

/* How far the start of a module's memory tells where the loader put its sections. */
enum ksym_module_layout {
	KSYM_LAYOUT_UNKNOWN,
	KSYM_LAYOUT_TEXT, /* the text comes first; what follows depends on the configuration */
	KSYM_LAYOUT_PAGED, /* and before Linux 6.4, each kind of data follows on a new page */
	KSYM_LAYOUT_AFTER_PLT, /* a GOT and a PLT that are in no section precede the text */
};

enum ksym_reloc_action {
	KSYM_RELOC_SET = 1,
	KSYM_RELOC_ADD,
	KSYM_RELOC_SUBTRACT,
	KSYM_RELOC_FROM_END, /* relative to the end of the instruction that holds it */
};

#define KSYM_ULEB128 0

struct ksym_reloc_type {
	uint32_t type;
	enum ksym_reloc_action action;
	uint8_t bits; /* or KSYM_ULEB128 */
};

/* A type of relocation that the module loader applies, or a run of them. */
struct ksym_loader_reloc {
	uint32_t type, last;
	const char *since; /* the first release that does, if some since 4.19 do not */
	uint8_t zeroed_size; /* of its target, which the loader refuses unless it holds zero */
	bool overflows; /* it is absolute, and too narrow for an address in a module */
};

/* What the module loader demands on one architecture. */
struct ksym_loader_facts {
	const struct ksym_loader_reloc *relocs;
	size_t reloc_count;
	uint32_t reloc_table; /* SHT_REL or SHT_RELA */
	const char *stub_sections[3]; /* it fills these, in the configurations that have them */
	const char *own_symbol; /* that it supplies or overlooks, though nothing exports it */
	bool branches_always_reach; /* from anywhere among the modules to any kernel code */
	bool always_strict_rwx; /* CONFIG_STRICT_MODULE_RWX cannot be turned off */
	bool has_other_firmware_keys; /* than those of EFI */
	bool reserves_percpu; /* per-cpu variables must fit PERCPU_MODULE_RESERVE */
};

/* patch_size() reads and returns no more; a kprobe takes no more. */
#define KSYM_LONGEST_PATCH 24
#define KSYM_LONGEST_PROBE 5

/* Error numbers that follow each other both here and on most architectures. */
struct ksym_errno_run {
	uint16_t first, generic, count;
};

struct ksym_address_space;

/* Zero always means that ksym does not know, or that there is no such thing. */
struct ksym_arch_info {
	struct ksym_arch_name names[5];
	bool names_omit_byte_order;

	/* Addresses */
	uint64_t link_address; /* of _text, unless it depends on the configuration */
	uint64_t lowest_code; /* if all code lies from here up, apart from allocated memory */
	bool may_link_at_zero;
	bool text_is_stext; /* _text and _stext are always at the same address */
	bool user_space_is_below; /* the kernel and its programs share one address space */
	uint64_t modules_below_split; /* how much of the user's part is taken for modules */
	uint64_t poison_delta; /* CONFIG_ILLEGAL_POINTER_VALUE */
	uint64_t least_vmalloc_size; /* if that tells it from other segments in /proc/kcore */
	struct ksym_pointer (*find_area)(const struct ksym_address_space *space, uint64_t address);

	/* Code */
	enum ksym_isa isa;
	bool has_thumb; /* a second instruction set, whose functions have odd addresses in ELF */
	bool code_is_little_endian; /* even where data is not */
	const char *interrupt_entries[7]; /* a final "*" stands for any ending */

	/* Logs */
	const char *oops_labels[2]; /* of registers, which no other architecture prints */
	const char *oops_registers; /* those that an oops shows by name, with spaces between */
	const char *planted_returns; /* a pattern: functions that are returned to uncalled */
	const struct ksym_errno_run *errno_runs; /* if it has its own numbers; ends with zeros */
	bool (*pc_is_past_trap)(uint64_t code); /* by the interruption code of an oops */
	bool warns_by_call; /* WARN() calls a function, and does not trap */
	bool lacks_kaslr;
	bool denies_kaslr; /* a panic says "Kernel Offset: disabled" even if the kernel has moved */
	/* The size of a patch that may start at these bytes of a file and of memory, or 0. */
	size_t (*patch_size)(const uint8_t *file, const uint8_t *live, bool is_module);
	/* Of an entry of .altinstructions, if all releases agree: its size, and where its length
	 * is. */
	uint8_t alternative_size, alternative_length_at;

	const struct ksym_arch_probes *probes;
	const struct ksym_arch_registers *registers; /* if ksym can follow values through them */

	/* Modules */
	enum ksym_module_layout module_layout;
	bool keeps_init_sections; /* among the others, and never frees them */
	bool has_dot_symbols; /* a function is called through its name with a dot before it */
	struct ksym_loader_facts loader;

	/* Relocations */
	struct ksym_reloc_type reloc_types[17]; /* all that DWARF's lines and scopes need */
	uint32_t relative_reloc; /* the type with which a 64-bit kernel relocates itself */
	bool symbols_precede_relocs; /* if any of those needs a symbol, .dynsym ends where they
					start */
	bool relocates_lengths; /* even the length of a DWARF unit may be left to a relocation */
	bool relocs_count_from_start; /* of the instruction that holds them */
	/* Where relocations have no addends: the one in `word`. False if that is a branch. */
	bool (*read_addend)(uint32_t type, uint32_t word, int64_t *addend);
};

extern const struct ksym_arch_info ksym_x86_64, ksym_x86, ksym_arm64, ksym_arm, ksym_ppc64,
	ksym_s390, ksym_riscv, ksym_loongarch, ksym_mips;

/* All of those, one that holds only the names of the rest, and then NULL. */
extern const struct ksym_arch_info *const ksym_architectures[];

/* Never NULL: an architecture without a table has one of zeros. */
const struct ksym_arch_info *ksym_arch_info(struct ksym_arch arch);

/* From a name as uname -m or Debian spells it. One that ksym lacks differs from all that it has. */
struct ksym_arch ksym_arch_from_name(const char *name);

/* From the flavour that ends a distribution's release, such as "6.1.0-50-cloud-amd64". */
struct ksym_arch ksym_arch_from_release(const char *release);

/* As uname -m spells it, or "unknown". */
const char *ksym_arch_name(struct ksym_arch arch);

/* For a message: that name, or words such as "an unknown 32-bit architecture". */
const char *ksym_arch_describe(struct ksym_arch arch);

/* Whether what is known of the two shows that they are not the same. */
bool ksym_arch_differs(struct ksym_arch a, struct ksym_arch b);

/* Whether any architecture always links _text there. */
bool ksym_is_link_address(uint64_t text);

/* False if the architecture's kernels never have their code there. */
bool ksym_arch_may_have_text_at(struct ksym_arch arch, uint64_t address);

/* `text` is where the kernel's code starts, or 0 if that is not known. */
bool ksym_arch_is_user_address(struct ksym_arch arch, uint64_t text, uint64_t address);

/* Without an area of their own, modules are among other allocated memory: only code stands out. */
bool ksym_arch_may_be_in_module(struct ksym_arch arch, uint64_t address, bool is_code);

/* Whether the frame after this function's is an interrupted instruction, not a return address. */
bool ksym_arch_is_interrupt_entry(struct ksym_arch arch, struct ksym_bytes function);

/* NULL if the table does not have it. */
const struct ksym_reloc_type *ksym_reloc_type(const struct ksym_arch_info *info, uint32_t type);
