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

const struct ksym_arch_info ksym_x86 = {
	.names = { { "i386", "@(i[3-6]86|x86|686|686-pae)", { EM_386, 4, false } } },
	.user_space_is_below = true,
	.find_area = find_area,
	.isa = KSYM_ISA_X86,
	.interrupt_entries = { "handle_exception", "handle_exception_return", "asm_sysvec_*",
			       "asm_common_interrupt", "asm_spurious_interrupt", "asm_exc_nmi" },
	.oops_labels = { "EIP: ", "EIP is at " },
	.denies_kaslr = true,
	.module_layout = KSYM_LAYOUT_PAGED,
	.reloc_types = { { R_386_32, KSYM_RELOC_SET, 32 },
			 { R_386_PC32, KSYM_RELOC_FROM_END, 32 },
			 { R_386_PLT32, KSYM_RELOC_FROM_END, 32 } },
	.loader = { loader_relocs, KSYM_COUNT(loader_relocs), SHT_REL,
		    .own_symbol = "_GLOBAL_OFFSET_TABLE_", .always_strict_rwx = true },
};
