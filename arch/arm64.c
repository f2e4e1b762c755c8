#include "arch/areas.h"

#define TAG_MASK 0xff00000000000000

/* Without a configuration, the kernel's own address shows if there are fewer than 48. */
static uint64_t address_bits(const struct ksym_address_space *space)
{
	const uint64_t depth = space->text ? -space->text : UINT64_MAX;
	uint64_t bits;

	if (ksym_parse_number(ksym_setting(space->config, "CONFIG_ARM64_VA_BITS"), &bits))
		return ksym_min(ksym_max(bits, 36), 52);
	return depth <= KSYM_TIB / 2 ? 39 : depth <= 4 * KSYM_TIB ? 42 : 52;
}

static struct ksym_pointer find_area(const struct ksym_address_space *space, uint64_t address)
{
	/* With 52 bits only the direct map grows, downwards. */
	const uint64_t bits = address_bits(space);
	const uint64_t bottom = UINT64_MAX << bits;
	const uint64_t middle = UINT64_MAX << (ksym_min(bits, 48) - 1);
	const struct ksym_area areas[] = {
		{ -bottom, KSYM_POINTER_INVALID, NULL },
		{ bottom, KSYM_POINTER_DIRECT_MAP, KSYM_DIRECT_MAP },
		{ middle, KSYM_POINTER_VMALLOC,
		  "vmalloc space, which holds kernel stacks and, at places that change with each "
		  "boot, the kernel and its modules" },
		{ -(-bottom / 64) - 1024 * KSYM_MIB, KSYM_POINTER_DYNAMIC,
		  "the top of vmalloc space, " KSYM_VMEMMAP ", or the fixmap" },
	};

	/* The processor ignores the top byte. Bit 55 says whose address it is. */
	const uint64_t plain = address >> 55 & 1 ? address | TAG_MASK : address & ~TAG_MASK;
	const uint64_t shadow_offset = middle - (UINT64_C(1) << 61);
	struct ksym_pointer pointer = ksym_find_area(areas, KSYM_COUNT(areas), plain);

	/* The shadow of the kernel's own half ends the direct map's. */
	if ((address < bottom || (space->has_kasan && address >= shadow_offset + (bottom >> 3))) &&
	    ksym_find_shadowed(space, shadow_offset, address, &pointer))
		return pointer;

	/* Linux 5.4 swapped the two halves. */
	if (plain >= bottom && *space->release && strverscmp(space->release, "5.4") < 0)
		pointer = ksym_direct_map_or_vmalloc();
	if (plain < -bottom)
		pointer.kind = KSYM_POINTER_USER;
	pointer.has_tag = plain != address && pointer.kind != KSYM_POINTER_INVALID;
	return pointer;
}

static const struct ksym_loader_reloc loader_relocs[] = {
	{ .type = R_AARCH64_NONE },
	{ .type = 256, .last = R_AARCH64_ABS64 }, /* from a second number for NONE */
	{ .type = R_AARCH64_ABS32, .last = R_AARCH64_ABS16, .overflows = true },
	{ .type = R_AARCH64_PREL64, .last = R_AARCH64_CONDBR19 },
	{ .type = R_AARCH64_JUMP26, .last = R_AARCH64_MOVW_PREL_G3 },
	{ .type = R_AARCH64_LDST128_ABS_LO12_NC },
};

/* Any other load or store may be in the exception table, where a kprobe is refused. */
static struct ksym_first_instruction first_instruction(struct ksym_bytes code)
{
	const uint32_t word = ksym_u32_at(code, 0, false);
	const bool computes =
		(word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000;
	const bool pushes = (word & 0xffc003e0) == 0xa98003e0;
	const bool is_hint = word == 0xd503233f || (word & 0xffffff3f) == 0xd503241f; /* pac, bti */
	const bool returns = word == 0xd65f03c0;

	return (struct ksym_first_instruction){
		.takes_kprobe = computes || pushes || is_hint || returns ? KSYM_YES : KSYM_UNKNOWN
	};
}

/* The instructions that the kernel rewrites, apart from its alternatives and relocations. */
static const struct {
	uint32_t mask, value;
} patch_sites[] = {
	{ 0xfffff01f, 0xd503201f }, /* nop: ftrace and static keys; paciasp: shadow call stacks */
	{ 0x7c000000, 0x14000000 }, /* b and bl: ftrace and static keys */
	{ 0xffffffff, 0 }, /* an address among the code, which KASLR fills in */

	/* The placeholders of runtime constants. */
	{ 0xffffffe0, 0xd299bde0 }, /* movz #0xcdef */
	{ 0xffffffe0, 0xf2b13560 }, /* movk #0x89ab, lsl #16 */
	{ 0xffffffe0, 0xf2c8ace0 }, /* movk #0x4567, lsl #32 */
	{ 0xffffffe0, 0xf2e02460 }, /* movk #0x0123, lsl #48 */
	{ 0xfffffc00, 0x530c7c00 }, /* lsr #12 */
	{ 0xfffffc00, 0x53007c00 }, /* ubfx #0, #32 */
};

static size_t patch_size(const uint8_t *file, const uint8_t *live, bool is_module)
{
	const uint32_t word = ksym_u32_at((struct ksym_bytes){ file, 4 }, 0, false);

	(void)is_module;
	for (size_t i = 0; i < KSYM_COUNT(patch_sites); i++)
		if ((word & patch_sites[i].mask) == patch_sites[i].value)
			return 4;

	/* A kprobe or a debugger's breakpoint is a brk. */
	return ksym_u32_at((struct ksym_bytes){ live, 4 }, 0, false) >> 21 == 0x6a1 ? 4 : 0;
}

static const struct ksym_arch_probes probes = {
	.site_lead = 8, /* with CONFIG_DYNAMIC_FTRACE_WITH_CALL_OPS, two NOPs precede a function */
	.site_reach = 12,
	.site_code = { { KSYM_BYTES("\x1f\x20\x03\xd5") } },
	.site_follows_start_since = "5.5",
	.blacklisted = { KSYM_TEXT_BOUNDS("entry"), KSYM_TEXT_BOUNDS("irqentry"),
			 KSYM_TEXT_BOUNDS("idmap"), KSYM_TEXT_BOUNDS("hyp"),
			 KSYM_TEXT_BOUNDS("hyp_idmap") },
	.first_instruction = first_instruction,
	.few_words = 8,
	.many_words = 24,
	.many_words_since = "6.16",
};

static const struct ksym_arch_registers registers = {
	.names = { "x0",  "x1",	 "x2",	"x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",	 "x10",
		   "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
		   "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp" },
	.stack = 31,
	.frame = 29,
	.link = 30,
	.arguments = { 0, 1, 2, 3, 4, 5, 6, 7 },
	.argument_count = 8,
	.caller_saved = 0x4003ffff,
	.results = 0x40000003,
	.tag_bits = 0xffULL << 56,
};

const struct ksym_arch_info ksym_arm64 = {
	.names = { { "aarch64", "@(aarch64|arm64)?([-+]@(4|16|64)k)", { EM_AARCH64, 8, false } },
		   { "aarch64_be", "aarch64_be", { EM_AARCH64, 8, true } } },
	.user_space_is_below = true,
	.poison_delta = 0xdead000000000000,
	.find_area = find_area,
	.isa = KSYM_ISA_ARM64,
	.code_is_little_endian = true,
	/* The last three are from before Linux 5.14. */
	.interrupt_entries = { "el1h_64_sync", "el1h_64_irq", "el1h_64_fiq", "el1h_64_error",
			       "el1_sync", "el1_irq", "el1_error" },
	.oops_labels = { "pstate: " },
	.oops_registers = "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 "
			  "x19 x20 x21 x22 x23 x24 x25 x26 x27 x28 x29 sp pstate",
	.patch_size = patch_size,
	.alternative_size = 12,
	.alternative_length_at = 10,
	.registers = &registers,
	.module_layout = KSYM_LAYOUT_TEXT,
	.reloc_types = { { R_AARCH64_ABS32, KSYM_RELOC_SET, 32 },
			 { R_AARCH64_ABS64, KSYM_RELOC_SET, 64 } },
	.relative_reloc = R_AARCH64_RELATIVE,
	.loader = { loader_relocs,
		    KSYM_COUNT(loader_relocs),
		    SHT_RELA,
		    { ".plt", ".init.plt" },
		    .always_strict_rwx = true,
		    .reserves_percpu = true },
	.probes = &probes,
};
