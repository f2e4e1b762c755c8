#include "arch/arch.h"

static const struct ksym_arch_probes probes = {
	.site_code = { { KSYM_BYTES("\xc0\x04\0\0\0\0") } },
	.blacklisted = { KSYM_TEXT_BOUNDS("irqentry") },
	.few_words = 24,
};

/* The kernel has an address space of its own, so an address alone tells nothing. */
static const struct ksym_loader_reloc loader_relocs[] = {
	{ .type = R_390_NONE, .last = R_390_PLT32 },
	{ .type = R_390_GOTOFF32, .last = R_390_PLTOFF64 },
	{ .type = R_390_20, .last = R_390_GOTPLT20 },
};

/*
 * Only faults of translation and of secure storage leave the PSW at their instruction, and an
 * aborted transaction where it goes on. After a protection fault the kernel itself steps back.
 */
static bool pc_is_past_trap(uint64_t code)
{
	const uint64_t trap = code & 0x7f;

	return !(code & 0x200) && trap != 0x04 && trap != 0x10 && trap != 0x11 &&
	       (trap < 0x38 || trap > 0x3f);
}

const struct ksym_arch_info ksym_s390 = {
	.names = { { "s390x", "s390x", { EM_S390, 8, true } } },
	.may_link_at_zero = true,
	.poison_delta = 0xdead000000000000,
	.isa = KSYM_ISA_S390,
	.interrupt_entries = { "pgm_check_handler", "ext_int_handler", "io_int_handler",
			       "mcck_int_handler" },
	.oops_labels = { "Krnl PSW" },
	.pc_is_past_trap = pc_is_past_trap,
	.module_layout = KSYM_LAYOUT_AFTER_PLT,
	.reloc_types = { { R_390_32, KSYM_RELOC_SET, 32 }, { R_390_64, KSYM_RELOC_SET, 64 } },
	.relative_reloc = R_390_RELATIVE,
	.symbols_precede_relocs = true,
	.relocs_count_from_start = true,
	.loader = { loader_relocs, KSYM_COUNT(loader_relocs), SHT_RELA, .always_strict_rwx = true,
		    .has_other_firmware_keys = true, .reserves_percpu = true },
	.probes = &probes,
};
