#include "arch/areas.h"

static struct ksym_pointer find_area(const struct ksym_address_space *space, uint64_t address)
{
	/* Without the kernel's address, anything lower may still be user space. */
	if (!space->text && address < 0xc0000000)
		return (struct ksym_pointer){ .kind = KSYM_POINTER_UNKNOWN };
	return ksym_direct_map_or_vmalloc();
}

static const struct ksym_loader_reloc loader_relocs[] = {
	{ .type = R_386_32 },
	{ .type = R_386_PC32 },
	{ .type = R_386_PLT32 },
};

static bool is_prefix(uint8_t byte)
{
	return byte >> 4 == 4 || byte == 0x2e || byte == 0x3e || byte == 0x64 || byte == 0x65 ||
	       byte == 0x66 || byte == 0xf0 || byte == 0xf2 || byte == 0xf3;
}

static struct ksym_first_instruction first_instruction(struct ksym_bytes code)
{
	/* A probe goes after endbr64. */
	struct ksym_first_instruction first = { .offset = ksym_skip(&code, "\xf3\x0f\x1e\xfa") ?
								  4 :
								  0 };

	ksym_take_run(&code, is_prefix);
	if (code.size < 2)
		return first;

	const uint8_t opcode = code.data[0], next = code.data[1];
	const bool traps = opcode == 0x0f ? next == 0x0b || next == 0xb9 || next == 0xff :
					    (opcode >= 0xcc && opcode <= 0xcf) || opcode == 0xf1;
	/* A kprobe cannot emulate a call or jump through memory, but many are patched away. */
	const bool is_indirect = opcode == 0xff && (next >> 3 & 7) >= 2 && (next >> 3 & 7) <= 5;
	const bool is_far = opcode == 0x9a || opcode == 0xea || opcode == 0x8e || opcode == 0x17;

	first.takes_kprobe = traps ? KSYM_NO : is_indirect || is_far ? KSYM_UNKNOWN : KSYM_YES;
	first.may_be_nop = is_indirect || opcode == 0x90 || (opcode == 0x0f && next == 0x1f);
	first.is_branch = opcode == 0xe8 || opcode == 0xe9;
	return first;
}

const struct ksym_arch_probes ksym_x86_probes = {
	.site_reach = 4,
	.site_code = { { KSYM_BYTES("\xe8") }, { KSYM_BYTES("\x0f\x1f\x44\0\0") } },
	.blacklisted = { KSYM_TEXT_BOUNDS("entry") },
	.first_instruction = first_instruction,
	.few_words = 6,
	.many_words = 12,
	.many_words_since = "6.6",
};

const struct ksym_arch_info ksym_x86 = {
	.names = { { "i386", "@(i[3-6]86|x86|686|686-pae)", { EM_386, 4, false } } },
	.user_space_is_below = true,
	.find_area = find_area,
	.isa = KSYM_ISA_X86,
	.interrupt_entries = { "handle_exception", "handle_exception_return", "asm_sysvec_*",
			       "asm_common_interrupt", "asm_spurious_interrupt", "asm_exc_nmi" },
	.oops_labels = { "EIP: ", "EIP is at " },
	.oops_registers = "eax ebx ecx edx esi edi ebp esp ds eflags cr0 cr2",
	.denies_kaslr = true,
	.module_layout = KSYM_LAYOUT_PAGED,
	.reloc_types = { { R_386_32, KSYM_RELOC_SET, 32 },
			 { R_386_PC32, KSYM_RELOC_FROM_END, 32 },
			 { R_386_PLT32, KSYM_RELOC_FROM_END, 32 } },
	.loader = { loader_relocs, KSYM_COUNT(loader_relocs), SHT_REL,
		    .own_symbol = "_GLOBAL_OFFSET_TABLE_", .branches_always_reach = true,
		    .always_strict_rwx = true },
	.probes = &ksym_x86_probes,
};
