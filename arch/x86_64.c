#include "arch/areas.h"

/* From Documentation/arch/x86/x86_64/mm.rst, for four and five levels of page tables. */
static const struct paging {
	uint64_t direct_map, vmalloc, vmemmap, vmemmap_end, shadow;
	uint64_t direct_map_size, vmalloc_size;
} four_levels = { 0xffff888000000000, 0xffffc90000000000, 0xffffea0000000000, 0xffffeb0000000000,
		  0xffffec0000000000, 64 * KSYM_TIB,	  32 * KSYM_TIB },
  five_levels = { 0xff11000000000000, 0xffa0000000000000, 0xffd4000000000000, 0xffd6000000000000,
		  0xffdf000000000000, 4096 * KSYM_TIB,	  12800 * KSYM_TIB };

#define ENTRY_AREA 0xfffffe0000000000
#define KASAN_SHADOW_OFFSET 0xdffffc0000000000
#define MOST_RAM (16 * KSYM_TIB)

#define MAY_BE_DIRECT 1U
#define MAY_BE_VMALLOC 2U
#define MAY_BE_VMEMMAP 4U

/* KASLR keeps the three in order, and puts up to a third of the room left before each. */
static unsigned int possible_areas(const struct paging *paging, uint64_t direct_map_size,
				   uint64_t address)
{
	const uint64_t taken = direct_map_size + paging->vmalloc_size;
	const uint64_t third = (ENTRY_AREA - paging->direct_map - taken) / 3;
	const uint64_t offset = address - paging->direct_map;

	return (offset < third + MOST_RAM ? MAY_BE_DIRECT : 0) |
	       (offset >= direct_map_size && offset < taken + 2 * third ? MAY_BE_VMALLOC : 0) |
	       (offset >= taken ? MAY_BE_VMEMMAP : 0);
}

static bool memory_is_randomized(const struct ksym_address_space *space)
{
	return !strstr(space->command_line, "nokaslr") && !space->has_kasan &&
	       (!space->config.size || ksym_setting(space->config, "CONFIG_RANDOMIZE_MEMORY").size);
}

/* 0 if nothing tells. The kernel hides the processor's flag unless it uses five. */
static unsigned int paging_levels(const struct ksym_address_space *space)
{
	if (space->cpu_flags.size)
		return ksym_find_text(space->cpu_flags, " la57").data ? 5 : 4;
	if (strstr(space->command_line, "no5lvl") ||
	    ksym_bytes_equal(ksym_setting(space->config, "CONFIG_PGTABLE_LEVELS"),
			     KSYM_LITERAL("4")))
		return 4;
	return 0;
}

static struct ksym_pointer dynamic_area(const struct ksym_address_space *space, uint64_t address)
{
	static const struct ksym_area choices[] = {
		[0] = { 0, KSYM_POINTER_UNKNOWN, NULL },
		[MAY_BE_DIRECT] = { 0, KSYM_POINTER_DIRECT_MAP, KSYM_DIRECT_MAP },
		[MAY_BE_VMALLOC] = { 0, KSYM_POINTER_VMALLOC, KSYM_VMALLOC },
		[MAY_BE_VMEMMAP] = { 0, KSYM_POINTER_VMEMMAP, KSYM_VMEMMAP },
		[3] = { 0, KSYM_POINTER_DYNAMIC, "the direct map, or vmalloc space (stacks)" },
		[5] = { 0, KSYM_POINTER_DYNAMIC, "the direct map, or " KSYM_VMEMMAP },
		[6] = { 0, KSYM_POINTER_DYNAMIC, "vmalloc space (stacks), or " KSYM_VMEMMAP },
		[7] = { 0, KSYM_POINTER_DYNAMIC,
			"the direct map, vmalloc space (stacks), or " KSYM_VMEMMAP },
	};
	const struct paging *paging =
		address >= four_levels.direct_map && paging_levels(space) != 5 ? &four_levels :
										 &five_levels;
	const struct ksym_area fixed[] = {
		{ paging->direct_map, KSYM_POINTER_DIRECT_MAP, KSYM_DIRECT_MAP },
		{ paging->vmalloc, KSYM_POINTER_VMALLOC, KSYM_VMALLOC },
		{ paging->vmemmap, KSYM_POINTER_VMEMMAP, KSYM_VMEMMAP },
		{ paging->vmemmap_end, KSYM_POINTER_UNKNOWN, NULL },
		{ paging->shadow, KSYM_POINTER_SPECIAL, "the area for " KSYM_SHADOW },
		{ 0xfffffc0000000000, KSYM_POINTER_UNKNOWN, NULL },
	};

	if (!memory_is_randomized(space))
		return ksym_find_area(fixed, KSYM_COUNT(fixed), address);

	unsigned int choice = possible_areas(paging, paging->direct_map_size, address);

	/* Without this option, the direct map may shrink to fit the machine. */
	if (!ksym_setting(space->config, "CONFIG_ZONE_DEVICE").size)
		choice |= possible_areas(paging, KSYM_TIB, address);
	return (struct ksym_pointer){ choices[choice].kind, choices[choice].name,
				      .basis = "the bounds within which KASLR moves these areas" };
}

static struct ksym_pointer find_area(const struct ksym_address_space *space, uint64_t address)
{
	static const struct ksym_area areas[] = {
		{ 0x0100000000000000, KSYM_POINTER_INVALID, NULL },
		{ 0xff00000000000000, KSYM_POINTER_UNKNOWN, NULL },
		{ 0xff11000000000000, KSYM_POINTER_DYNAMIC, NULL },
		{ ENTRY_AREA, KSYM_POINTER_SPECIAL,
		  "the per-cpu entry area, which holds the exception stacks" },
		{ 0xfffffe8000000000, KSYM_POINTER_UNKNOWN, NULL },
		{ 0xffffff0000000000, KSYM_POINTER_SPECIAL, "the espfix stacks" },
		{ 0xffffff8000000000, KSYM_POINTER_UNKNOWN, NULL },
		{ 0xffffffef00000000, KSYM_POINTER_SPECIAL, "the firmware's EFI mappings" },
		{ 0xffffffff00000000, KSYM_POINTER_UNKNOWN, NULL },
		{ 0xffffffff80000000, KSYM_POINTER_KERNEL_AREA, NULL },
		{ 0xffffffffc0000000, KSYM_POINTER_MODULE_AREA, NULL },
		{ 0xffffffffff000000, KSYM_POINTER_SPECIAL, "the fixmap and the vsyscall page" },
	};
	struct ksym_pointer pointer = ksym_find_area(areas, KSYM_COUNT(areas), address);

	if (paging_levels(space) == 4 && address >> 47 && ~address >> 47)
		pointer = (struct ksym_pointer){ .kind = KSYM_POINTER_INVALID };
	if (pointer.kind == KSYM_POINTER_DYNAMIC)
		pointer = dynamic_area(space, address);
	if (pointer.kind == KSYM_POINTER_INVALID ||
	    (pointer.kind == KSYM_POINTER_SPECIAL && space->has_kasan))
		ksym_find_shadowed(space, KASAN_SHADOW_OFFSET, address, &pointer);

	/* A kernel built without KASLR takes half as much room. */
	if (pointer.kind == KSYM_POINTER_KERNEL_AREA && address >= 0xffffffffa0000000 &&
	    space->config.size && !ksym_setting(space->config, "CONFIG_RANDOMIZE_BASE").size)
		pointer.kind = KSYM_POINTER_MODULE_AREA;
	return pointer;
}

/* How the places start that the kernel rewrites, apart from its alternatives. */
static const struct {
	const char *start;
	uint8_t start_size, size;
} patch_sites[] = {
	{ "\xe8", 1, 5 }, /* call: ftrace, static calls, retpolines */
	{ "\xe9", 1, 5 }, /* jmp: the same, return thunks and static keys */
	{ "\x2e", 1, 6 }, /* either of those, with a prefix that makes room */
	{ "\xeb", 1, 2 }, /* a short jmp, and two nops: static keys */
	{ "\x66\x90", 2, 2 },
	{ "\x0f\x1f\x44", 3, 5 },
	{ "\xff\x15", 2, 6 }, /* four calls and jumps through pv_ops */
	{ "\xff\x25", 2, 6 },
	{ "\xff\x14\x25", 3, 7 },
	{ "\xff\x24\x25", 3, 7 },
	{ "\xc3\xcc", 2, 5 }, /* ret, in a static call's trampoline */
	{ "\xf0", 1, 1 }, /* lock, on one CPU */
	{ "\xf3\x0f\x1e\xfa", 4, 4 }, /* endbr64, once it is sealed */
	{ "\x41\xba", 2, 20 }, /* kCFI's check before a call */
	{ "\xef\xcd\xab\x89", 4, 8 }, /* the placeholders of runtime constants */
	{ "\x78\x56\x34\x12", 4, 4 },
	{ "\0\0\0", 4, 4 }, /* what a module's relocations fill in */
};

static size_t patch_size(const uint8_t *file, const uint8_t *live, bool is_module)
{
	/* A kprobe is an int3, or a jmp once it is optimised. */
	size_t size = live[0] == 0xe9 ? KSYM_LONGEST_PROBE : live[0] == 0xcc;

	for (size_t i = 0; i < KSYM_COUNT(patch_sites); i++)
		if (memcmp(file, patch_sites[i].start, patch_sites[i].start_size) == 0)
			size = ksym_max(size, patch_sites[i].size);

	/* A conditional jump to a thunk or a static call; the runtime constant in "shr $12". */
	if (file[0] == 0x0f && file[1] >> 4 == 8)
		size = ksym_max(size, 6);
	if (file[0] == 0xc1 && file[2] == 12)
		size = ksym_max(size, 3);

	/*
	 * KASLR moves the core up by a multiple of 2 MiB, within 1 GiB. That raises its addresses
	 * and its offsets from 0xffffffff80000000, and lowers their negatives.
	 */
	const bool top_fits = (file[3] ^ live[3]) < 0x40 &&
			      (file[3] & 0x40 ? live[3] <= file[3] : live[3] >= file[3]);
	const bool is_slid = !is_module && top_fits && memcmp(file, live, 2) == 0 &&
			     (file[2] ^ live[2]) % 0x20 == 0 && memcmp(file, live, 4) != 0;

	return is_slid ? ksym_max(size, 4) : size;
}

static const struct ksym_loader_reloc loader_relocs[] = {
	{ .type = R_X86_64_NONE },
	{ .type = R_X86_64_64, .zeroed_size = 8 },
	{ .type = R_X86_64_PC32, .zeroed_size = 4 },
	{ .type = R_X86_64_PLT32, .zeroed_size = 4 },
	{ .type = R_X86_64_32, .zeroed_size = 4, .overflows = true },
	{ .type = R_X86_64_32S, .zeroed_size = 4 },
	{ .type = R_X86_64_PC64, .zeroed_size = 8 },
};

static const struct ksym_arch_registers registers = {
	.names = { "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11",
		   "r12", "r13", "r14", "r15" },
	.stack = 7,
	.frame = 6,
	.arguments = { 5, 4, 1, 2, 8, 9 },
	.argument_count = 6,
	.pushed_by_call = 8,
	.caller_saved = 0xf37,
	.results = 0x7, /* put_user()'s is in rcx */
};

const struct ksym_arch_info ksym_x86_64 = {
	.names = { { "x86_64", "@(x86_64|x86-64|amd64)", { EM_X86_64, 8, false } } },
	.link_address = 0xffffffff81000000, /* unless CONFIG_PHYSICAL_START was changed */
	.lowest_code = 0xffffffff80000000,
	.text_is_stext = true,
	.user_space_is_below = true,
	.poison_delta = 0xdead000000000000,
	.least_vmalloc_size = 16 * KSYM_TIB,
	.find_area = find_area,
	.isa = KSYM_ISA_X86,
	.interrupt_entries = { "asm_exc_*", "asm_sysvec_*", "asm_common_interrupt",
			       "asm_spurious_interrupt", "asm_fred_entrypoint_kernel" },
	.oops_labels = { "RIP: " },
	.oops_registers = "rax rbx rcx rdx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 eflags "
			  "fs gs cr2",
	.patch_size = patch_size,
	.module_layout = KSYM_LAYOUT_PAGED,
	.reloc_types = { { R_X86_64_32, KSYM_RELOC_SET, 32 },
			 { R_X86_64_64, KSYM_RELOC_SET, 64 },
			 { R_X86_64_32S, KSYM_RELOC_SET, 32 },
			 { R_X86_64_PC32, KSYM_RELOC_FROM_END, 32 },
			 { R_X86_64_PLT32, KSYM_RELOC_FROM_END, 32 } },
	.loader = { loader_relocs, KSYM_COUNT(loader_relocs), SHT_RELA,
		    .own_symbol = "_GLOBAL_OFFSET_TABLE_", .branches_always_reach = true,
		    .always_strict_rwx = true, .reserves_percpu = true },
	.probes = &ksym_x86_probes,
	.registers = &registers,
};
