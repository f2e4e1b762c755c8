#include "arch/arch.h"

#ifndef EM_LOONGARCH /* new in glibc 2.36 */
#define EM_LOONGARCH 258
#define R_LARCH_RELATIVE 3
#endif

/* By number, since <elf.h> has few of their names. */
static const struct ksym_loader_reloc loader_relocs[] = {
	{ .type = 0, .last = 2 }, /* NONE, 32, 64 */
	{ .type = 20, .last = 24 }, /* MARK_LA to SOP_PUSH_DUP */
	{ .type = 29 }, /* SOP_PUSH_PLT_PCREL */
	{ .type = 32, .last = 46 }, /* SOP_SUB to SOP_POP_32_U */
	{ .type = 50, .last = 51 }, /* ADD32, ADD64 */
	{ .type = 55, .last = 56 }, /* SUB32, SUB64 */
	{ .type = 66 }, /* B26 */
	{ .type = 71, .last = 76 }, /* PCALA_HI20 to GOT_PC_LO12 */
	{ .type = 99 }, /* 32_PCREL */
	{ .type = 109 }, /* 64_PCREL */
	{ .type = 128, .last = 131 }, /* PCADD_HI20 to GOT_PCADD_LO12 */
};

static const struct ksym_arch_probes probes = {
	.blacklisted = { KSYM_TEXT_BOUNDS("irqentry") },
};

const struct ksym_arch_info ksym_loongarch = {
	.names = { { "loongarch64", "@(loongarch64|loong64)", { EM_LOONGARCH, 8, false } } },
	.user_space_is_below = true,
	.oops_labels = { "CRMD: ", "ESTAT: " },
	.oops_registers = "pc ra tp sp u0 t0 t1 t2 t3 t4 t5 t6 t7 t8 s0 s1 s2 s3 s4 s5 s6 s7 s8 "
			  "s9 a0 a1 a2 a3 a4 a5 a6 a7 badv",
	.relative_reloc = R_LARCH_RELATIVE,
	.loader = { loader_relocs,
		    KSYM_COUNT(loader_relocs),
		    SHT_RELA,
		    { ".plt", ".got", ".plt.idx" },
		    .reserves_percpu = true },
	.probes = &probes,
};
