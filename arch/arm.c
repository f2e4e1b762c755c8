#include "arch/areas.h"

#define MODULES_SIZE (16 * KSYM_MIB)

static struct ksym_pointer find_area(const struct ksym_address_space *space, uint64_t address)
{
	/* The text starts a little way into the kernel's part, and the modules lie below that. */
	const uint64_t split = ksym_round_down(space->text ?: 0xc0000000, 256 * KSYM_MIB);

	if (address >= split)
		return ksym_direct_map_or_vmalloc();
	if (address >= split - MODULES_SIZE)
		return (struct ksym_pointer){ .kind = KSYM_POINTER_MODULE_AREA };
	return (struct ksym_pointer){ .kind = KSYM_POINTER_UNKNOWN };
}

static bool read_addend(uint32_t type, uint32_t word, int64_t *addend)
{
	const bool is_move = type == R_ARM_MOVW_ABS_NC || type == R_ARM_MOVT_ABS;

	*addend = is_move ? (int16_t)((word >> 4 & 0xf000) | (word & 0xfff)) : (int32_t)word;
	return is_move || type == R_ARM_ABS32;
}

static const struct ksym_loader_reloc loader_relocs[] = {
	{ .type = R_ARM_NONE, .last = R_ARM_ABS32 },
	{ .type = R_ARM_REL32, .since = "5.11" },
	{ .type = R_ARM_THM_PC22 },
	{ .type = R_ARM_CALL, .last = R_ARM_THM_JUMP24 },
	{ .type = R_ARM_TARGET1 },
	{ .type = R_ARM_V4BX },
	{ .type = R_ARM_PREL31, .last = R_ARM_MOVT_ABS },
	{ .type = R_ARM_MOVW_PREL_NC, .last = R_ARM_MOVT_PREL, .since = "5.11" },
	{ .type = R_ARM_THM_MOVW_ABS_NC, .last = R_ARM_THM_MOVT_ABS },
	{ .type = R_ARM_THM_MOVW_PREL_NC, .last = R_ARM_THM_MOVT_PREL, .since = "5.11" },
	{ .type = R_ARM_ALU_PC_G0_NC, .since = "5.18" },
	{ .type = R_ARM_ALU_PC_G1_NC, .since = "5.18" },
	{ .type = R_ARM_LDR_PC_G2, .since = "5.18" },
};

static const struct ksym_arch_probes probes = {
	.site_reach = UINT8_MAX, /* the call follows the prologue, whatever is scheduled into it */
	.blacklisted = { KSYM_TEXT_BOUNDS("entry"), KSYM_TEXT_BOUNDS("irqentry"),
			 KSYM_TEXT_BOUNDS("idmap") },
};

const struct ksym_arch_info ksym_arm = {
	.names = { { "arm",
		     "@(arm|armv[4-8]*l|armhf|armel|armmp|armmp-lpae)",
		     { EM_ARM, 4, false } },
		   { "armeb", "@(armeb|armv[4-8]*b)", { EM_ARM, 4, true } } },
	.user_space_is_below = true,
	.modules_below_split = MODULES_SIZE,
	.find_area = find_area,
	.isa = KSYM_ISA_ARM,
	.has_thumb = true,
	.code_is_little_endian = true,
	.interrupt_entries = { "__irq_svc", "__fiq_svc", "__dabt_svc", "__pabt_svc", "__und_svc*" },
	.oops_labels = { " psr: " },
	.oops_registers = "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 fp ip sp",
	.planted_returns = "@(ret_fast_*|__sys_trace_return*)",
	.warns_by_call = true,
	.lacks_kaslr = true,
	.module_layout = KSYM_LAYOUT_TEXT,
	.reloc_types = { { R_ARM_ABS32, KSYM_RELOC_SET, 32 } },
	.read_addend = read_addend,
	.loader = { loader_relocs,
		    KSYM_COUNT(loader_relocs),
		    SHT_REL,
		    { ".plt", ".init.plt" },
		    .reserves_percpu = true },
	.probes = &probes,
};
