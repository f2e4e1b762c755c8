#include "arch/areas.h"

#define VMALLOC "vmalloc space, which holds modules and device mappings"

static struct ksym_pointer find_area(const struct ksym_address_space *space, uint64_t address)
{
	static const struct ksym_area areas[] = {
		{ 0x0010000000000000, KSYM_POINTER_INVALID, NULL },
		{ 0xc000000000000000, KSYM_POINTER_DIRECT_MAP, KSYM_DIRECT_MAP },
		{ 0xc008000000000000, KSYM_POINTER_VMALLOC, VMALLOC },
		{ 0xc00c000000000000, KSYM_POINTER_VMEMMAP, KSYM_VMEMMAP },
		{ 0xc010000000000000, KSYM_POINTER_UNKNOWN, NULL },
	};
	/* With the hash MMU and pages of 4 KiB, all areas are within the first 64 TiB. */
	static const struct ksym_area small_pages[] = {
		{ 0xc0003d0000000000, KSYM_POINTER_VMALLOC, VMALLOC },
		{ 0xc0003f0000000000, KSYM_POINTER_VMEMMAP, KSYM_VMEMMAP },
	};

	if (address >= small_pages->start && address < 0xc000400000000000 &&
	    !ksym_setting(space->config, "CONFIG_PPC_64K_PAGES").size)
		return ksym_find_area(small_pages, KSYM_COUNT(small_pages), address);
	return ksym_find_area(areas, KSYM_COUNT(areas), address);
}

static const struct ksym_loader_reloc loader_relocs[] = {
	{ .type = R_PPC64_ADDR32 },
	{ .type = R_PPC64_REL24 },
	{ .type = R_PPC64_REL32 },
	{ .type = R_PPC64_ADDR64 },
	{ .type = R_PPC64_REL64 },
	{ .type = R_PPC64_TOC16, .last = R_PPC64_TOC16_LO },
	{ .type = R_PPC64_TOC16_HA, .last = R_PPC64_TOC },
	{ .type = R_PPC64_TOC16_DS, .last = R_PPC64_TOC16_LO_DS },
	{ .type = R_PPC64_TOCSAVE },
	{ .type = 116, .since = "6.4" }, /* REL24_NOTOC */
	{ .type = 118 }, /* ENTRY */
	{ .type = 132, .last = 133, .since = "6.4" }, /* PCREL34, GOT_PCREL34 */
	{ .type = R_PPC64_REL16_LO },
	{ .type = R_PPC64_REL16_HA },
};

static const struct ksym_arch_probes probes = {
	.site_reach = 16,
	.blacklisted = { { "_stext", "__head_end" } },
};

const struct ksym_arch_info ksym_ppc64 = {
	.names = { { "ppc64le", "@(ppc64le|ppc64el|powerpc64le)?(-64k)", { EM_PPC64, 8, false } },
		   { "ppc64", "@(ppc64|powerpc64)", { EM_PPC64, 8, true } } },
	.user_space_is_below = true,
	.poison_delta = 0x5deadbeef0000000,
	.find_area = find_area,
	.isa = KSYM_ISA_PPC,
	.oops_labels = { "NIP: " },
	.oops_registers = "nip lr ctr cfar dar dsisr",
	.module_layout = KSYM_LAYOUT_TEXT,
	.keeps_init_sections = true,
	.has_dot_symbols = true,
	.reloc_types = { { R_PPC64_ADDR32, KSYM_RELOC_SET, 32 },
			 { R_PPC64_ADDR64, KSYM_RELOC_SET, 64 },
			 { R_PPC64_UADDR32, KSYM_RELOC_SET, 32 },
			 { R_PPC64_UADDR64, KSYM_RELOC_SET, 64 } },
	.relative_reloc = R_PPC64_RELATIVE,
	.loader = { loader_relocs,
		    KSYM_COUNT(loader_relocs),
		    SHT_RELA,
		    { ".stubs", ".mygot" },
		    .own_symbol = ".TOC.",
		    .has_other_firmware_keys = true },
	.probes = &probes,
};
