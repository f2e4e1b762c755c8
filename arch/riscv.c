#include "arch/areas.h"

#ifndef R_RISCV_SET_ULEB128
#define R_RISCV_SET_ULEB128 60
#define R_RISCV_SUB_ULEB128 61
#endif

static struct ksym_pointer find_area(const struct ksym_address_space *space, uint64_t address)
{
	if (space->arch.word_size != 8 || address < UINT64_C(1) << 56)
		return (struct ksym_pointer){ .kind = KSYM_POINTER_UNKNOWN };
	if (address < UINT64_MAX << 56)
		return (struct ksym_pointer){ .kind = KSYM_POINTER_INVALID };
	return ksym_direct_map_or_vmalloc();
}

static const struct ksym_loader_reloc loader_relocs[] = {
	{ .type = R_RISCV_32, .last = R_RISCV_64 },
	{ .type = R_RISCV_BRANCH, .last = R_RISCV_GOT_HI20 },
	{ .type = R_RISCV_PCREL_HI20, .last = R_RISCV_LO12_S },
	{ .type = R_RISCV_ADD16, .since = "6.3" },
	{ .type = R_RISCV_SUB16, .since = "6.3" },
	{ .type = R_RISCV_ADD32, .last = R_RISCV_ADD64 },
	{ .type = R_RISCV_SUB32, .last = R_RISCV_SUB64 },
	{ .type = R_RISCV_RVC_BRANCH, .last = R_RISCV_RVC_JUMP },
	{ .type = R_RISCV_RELAX },
	{ .type = R_RISCV_ADD8, .since = "6.7" },
	{ .type = R_RISCV_SUB8, .since = "6.7" },
	{ .type = R_RISCV_SUB6, .last = R_RISCV_32_PCREL, .since = "6.7" },
	{ .type = 59, .last = R_RISCV_SUB_ULEB128, .since = "6.7" }, /* from PLT32 */
};

static struct ksym_first_instruction first_instruction(struct ksym_bytes code)
{
	const uint32_t word = ksym_u32_at(code, 0, false);
	const bool is_nop = word == 0x13 || (word & 0xffff) == 1, is_jump = (word & 0xfff) == 0x6f;

	return (struct ksym_first_instruction){ .may_be_nop = is_nop || is_jump };
}

static const struct ksym_arch_probes probes = {
	.site_lead = 8, /* as on arm64 */
	.site_reach = 12,
	.site_follows_start_since = "6.16",
	.blacklisted = { KSYM_TEXT_BOUNDS("irqentry") },
	.first_instruction = first_instruction,
	.few_words = 8,
	.many_words = 24,
	.many_words_since = "6.11",
};

const struct ksym_arch_info ksym_riscv = {
	.names = { { "riscv64", "riscv64", { EM_RISCV, 8, false } },
		   { "riscv32", "riscv32", { EM_RISCV, 4, false } } },
	.user_space_is_below = true,
	.poison_delta = 0xdead000000000000,
	.find_area = find_area,
	.isa = KSYM_ISA_RISCV,
	/* Some versions have a label within handle_exception, which then names the rest of it. */
	.interrupt_entries = { "handle_exception", "_new_vmalloc_restore_context_a0",
			       "ret_from_exception" },
	.oops_labels = { "epc : " },
	.oops_registers = "epc ra sp gp tp t0 t1 t2 t3 t4 t5 t6 s0 s1 s2 s3 s4 s5 s6 s7 s8 s9 "
			  "s10 s11 a0 a1 a2 a3 a4 a5 a6 a7 status badaddr cause",
	.module_layout = KSYM_LAYOUT_TEXT,
	.reloc_types = { { R_RISCV_32, KSYM_RELOC_SET, 32 },
			 { R_RISCV_64, KSYM_RELOC_SET, 64 },
			 { R_RISCV_SET6, KSYM_RELOC_SET, 6 },
			 { R_RISCV_SET8, KSYM_RELOC_SET, 8 },
			 { R_RISCV_SET16, KSYM_RELOC_SET, 16 },
			 { R_RISCV_SET32, KSYM_RELOC_SET, 32 },
			 { R_RISCV_SET_ULEB128, KSYM_RELOC_SET, KSYM_ULEB128 },
			 { R_RISCV_ADD8, KSYM_RELOC_ADD, 8 },
			 { R_RISCV_ADD16, KSYM_RELOC_ADD, 16 },
			 { R_RISCV_ADD32, KSYM_RELOC_ADD, 32 },
			 { R_RISCV_ADD64, KSYM_RELOC_ADD, 64 },
			 { R_RISCV_SUB6, KSYM_RELOC_SUBTRACT, 6 },
			 { R_RISCV_SUB8, KSYM_RELOC_SUBTRACT, 8 },
			 { R_RISCV_SUB16, KSYM_RELOC_SUBTRACT, 16 },
			 { R_RISCV_SUB32, KSYM_RELOC_SUBTRACT, 32 },
			 { R_RISCV_SUB64, KSYM_RELOC_SUBTRACT, 64 },
			 { R_RISCV_SUB_ULEB128, KSYM_RELOC_SUBTRACT, KSYM_ULEB128 } },
	.relative_reloc = R_RISCV_RELATIVE,
	.relocates_lengths = true,
	.loader = { loader_relocs,
		    KSYM_COUNT(loader_relocs),
		    SHT_RELA,
		    { ".plt", ".got", ".got.plt" },
		    .reserves_percpu = true },
	.probes = &probes,
};
