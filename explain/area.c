/* Where in the address space a value points, when it is in neither the kernel nor a module. */
#include "arch/areas.h"
#include "explain/private.h"

#define KCORE "/proc/kcore"

/* On x86-64, KASLR moves the kernel by multiples of this. */
#define SLIDE_STEP (2 * KSYM_MIB)

/* /proc/kcore has a segment for each stretch of RAM, and one of many terabytes for vmalloc. */
static void ask_kcore(struct ksym_kernel *kernel, uint64_t address, struct ksym_pointer *pointer)
{
	const uint64_t vmalloc_size = ksym_arch_info(ksym_kernel_arch(kernel))->least_vmalloc_size;
	const struct ksym_root *procfs = ksym_kernel_boot(kernel)->procfs;
	KSYM_FREED struct ksym_path *path = procfs ? ksym_root_locate(procfs, KCORE) : NULL;
	KSYM_CLOSED int fd = -1;
	GElf_Phdr segment;

	if (!vmalloc_size || !path || ksym_open_regular(path->shown, &fd, KSYM_IGNORE) ||
	    !ksym_elf_core_segment(fd, address, &segment))
		return;
	if (segment.p_paddr != UINT64_MAX)
		*pointer = (struct ksym_pointer){ KSYM_POINTER_DIRECT_MAP, KSYM_DIRECT_MAP,
						  .basis = KCORE };
	else if (segment.p_memsz >= vmalloc_size)
		*pointer =
			(struct ksym_pointer){ KSYM_POINTER_VMALLOC, KSYM_VMALLOC, .basis = KCORE };
	else
		*pointer =
			(struct ksym_pointer){ KSYM_POINTER_VMEMMAP, KSYM_VMEMMAP, .basis = KCORE };
}

/* The first processor's, of those that x86 lists. */
static struct ksym_bytes read_cpu_flags(struct ksym_kernel *kernel, struct ksym_blob *cpuinfo)
{
	const struct ksym_root *procfs = ksym_kernel_boot(kernel)->procfs;
	struct ksym_bytes flags = { 0 };

	if (procfs && !ksym_root_read(procfs, "/proc/cpuinfo", cpuinfo, KSYM_IGNORE)) {
		struct ksym_bytes rest = ksym_find_text(cpuinfo->bytes, "\nflags");

		ksym_text_line(&rest, &flags);
	}
	return flags;
}

/* The kinds of KASAN that use tags have another shadow, or none. */
static bool has_kasan(struct ksym_kernel *kernel, struct ksym_bytes config)
{
	struct ksym_table *core = ksym_object_symbols(ksym_kernel_core(kernel))->table;

	return (ksym_setting(config, "CONFIG_KASAN").size &&
		!ksym_setting(config, "CONFIG_KASAN_SW_TAGS").size &&
		!ksym_setting(config, "CONFIG_KASAN_HW_TAGS").size) ||
	       (core && ksym_table_find(core, "__asan_load8", NULL));
}

static struct ksym_pointer find_area(struct ksym_kernel *kernel, uint64_t address)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob config = ksym_config_read(kernel);
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob cpuinfo = { 0 };
	KSYM_FREED char *options = ksym_boot_read_line(ksym_kernel_boot(kernel), "/proc/cmdline");
	const struct ksym_address_space space = { ksym_kernel_arch(kernel),
						  ksym_kernel_text(kernel),
						  ksym_kernel_release(kernel),
						  options ?: "",
						  config.bytes,
						  has_kasan(kernel, config.bytes),
						  read_cpu_flags(kernel, &cpuinfo) };
	const struct ksym_arch_info *info = ksym_arch_info(space.arch);
	struct ksym_pointer pointer = { .kind = KSYM_POINTER_UNKNOWN };

	if (space.arch.word_size == 4 && address > UINT32_MAX)
		return (struct ksym_pointer){ .kind = KSYM_POINTER_INVALID };
	if (info->find_area)
		pointer = info->find_area(&space, address);
	if (pointer.kind != KSYM_POINTER_INVALID && !pointer.has_tag &&
	    ksym_is_user_address(kernel, address))
		return (struct ksym_pointer){ .kind = KSYM_POINTER_USER };
	if (pointer.kind >= KSYM_POINTER_DIRECT_MAP && pointer.kind <= KSYM_POINTER_DYNAMIC)
		ask_kcore(kernel, address, &pointer);
	return pointer;
}

/* 0 if it is not known. */
static uint64_t core_start(const struct explanation *why)
{
	const struct ksym_regions *regions = &ksym_object_symbols(why->core)->map.regions;

	return regions->count ? regions->items[0].start : 0;
}

static void explain_core_range(struct explanation *why)
{
	const struct ksym_regions *regions = &ksym_object_symbols(why->core)->map.regions;

	if (regions->count)
		explain_note(why, "range", "the core kernel lies at " HEX "-" HEX " in this boot",
			     regions->items[0].start, regions->items[regions->count - 1].end);
}

/* The low bits of an address survive KASLR, so few functions can have had it. */
static void list_candidates(struct explanation *why, uint64_t address)
{
	const uint64_t start = core_start(why);
	struct ksym_answer answer;
	uint64_t offset;

	if (!start || !ksym_kernel_offset(why->kernel, &offset))
		return;
	for (uint64_t now = start + (address - start) % SLIDE_STEP;
	     now - offset <= address && ksym_lookup(why->kernel, now, 0, &answer) &&
	     ksym_answer_is_function(&answer);
	     now += SLIDE_STEP) {
		explain_note(why, "candidate", "%s, if the offset was " HEX,
			     explain_answer(why, &answer), address - now + offset);
		fact_string(why, "symbol", answer.symbol);
		fact_number(why, "offset", answer.offset);
	}
}

/* %p prints 32 bits of a hash, and an int keeps only 32 bits of a pointer. */
static void explain_user_value(struct explanation *why, uint64_t value)
{
	const struct ksym_arch arch = ksym_kernel_arch(why->kernel);
	const bool is_short = value <= UINT32_MAX && arch.word_size != 4;
	const bool is_long = arch.machine == EM_X86_64 && value >> 47;
	const uint64_t upper_half = core_start(why) & ~(uint64_t)UINT32_MAX;
	struct ksym_answer whole;

	explain_fault(why, "user-space", HEX " is not a kernel address: it is in user space%s%s.",
		      value, is_short ? ", or was hashed by %p, or has lost its upper half" : "",
		      is_long ? " with five-level paging, and no address at all without" : "");
	explain_fix(
		why,
		"for user space, find its file in /proc/PID/maps, and name it with gdb or addr2line");
	if (!is_short)
		return;
	explain_fix(
		why,
		"a hash cannot be undone: print the pointer with %%pS, or boot a test machine with no_hash_pointers");
	if (upper_half && ksym_lookup(why->kernel, upper_half | value, 0, &whole)) {
		explain_note(why, "candidate", "%s, if it was " HEX, explain_answer(why, &whole),
			     whole.address);
		fact_string(why, "symbol", whole.symbol);
	}
}

/* `fix` may be NULL. */
static void explain_value(struct explanation *why, uint64_t value, const char *cause,
			  const char *predicate, const char *fix)
{
	explain_fault(why, cause, HEX " %s.", value, predicate);
	if (fix)
		explain_fix(why, "%s", fix);
}

static void explain_unmapped(struct explanation *why, const struct ksym_pointer *pointer,
			     uint64_t address)
{
	static const char *const causes[] = {
		[KSYM_POINTER_DIRECT_MAP] = "direct-map", [KSYM_POINTER_VMALLOC] = "vmalloc",
		[KSYM_POINTER_VMEMMAP] = "struct-page",	  [KSYM_POINTER_DYNAMIC] = "allocated",
		[KSYM_POINTER_SPECIAL] = "special-area",
	};
	struct ksym_answer linked;
	uint64_t offset;

	if (ksym_kernel_offset(why->kernel, &offset) &&
	    ksym_lookup(why->kernel, address, KSYM_LINK_ADDRESS, &linked)) {
		explain_fault(
			why, "link-address",
			HEX " is not of this boot; as a link address, from before KASLR, it is %s.",
			address, explain_answer(why, &linked));
		explain_fix(why, "for addresses from vmlinux or System.map, pass --kaslr-offset 0");
		explain_core_range(why);
		explain_note(why, "arithmetic", HEX " + KASLR offset " HEX " = " HEX, address,
			     offset, address + offset);
		fact_string(why, "symbol", linked.symbol);
	} else if (pointer->kind == KSYM_POINTER_KERNEL_AREA) {
		explain_value(
			why, address, "other-boot",
			"is likely from another boot: KASLR can put the kernel there, but this time it did not",
			NULL);
		explain_core_range(why);
		list_candidates(why, address);
	} else if (pointer->kind == KSYM_POINTER_MODULE_AREA) {
		explain_value(
			why, address, "gap",
			"is in the area for modules and BPF programs, but none of them is there now",
			"it may be from one that was unloaded since, or from a BPF program that net.core.bpf_jit_kallsyms hides");
	} else if (pointer->kind == KSYM_POINTER_UNKNOWN) {
		explain_value(why, address, "unmapped",
			      "is in neither the core kernel nor any module", NULL);
		explain_core_range(why);
	} else {
		explain_fault(why, causes[pointer->kind], HEX " has no symbol: it points into %s.",
			      address, pointer->name);
		explain_fix(
			why,
			"memory that is allocated at run time has no names. If this is code, it belonged to a module or BPF program that is gone, or to another boot");
		if (pointer->basis)
			explain_note(why, "basis", "%s", pointer->basis);
		return;
	}
	explain_fix(
		why,
		"if it is from another boot, decode that boot's whole log with ksym decode, pass its snapshot with --root, or " KSYM_KASLR_ADVICE);
}

static void explain_shadow(struct explanation *why, uint64_t address, uint64_t shadowed)
{
	explain_fault(why, "special-area", HEX " is KASAN's shadow of " HEX "-" HEX ".", address,
		      shadowed, shadowed + 7);
	explain_fix(
		why,
		"KASAN reads it to check an access there, so ask about that address: ksym why " HEX,
		shadowed);
}

static void explain_tag(struct explanation *why, uint64_t address)
{
	const uint64_t plain = (uint64_t)((int64_t)(address << 8) >> 8);
	struct ksym_answer answer;

	explain_note(why, "tag",
		     "its top byte is a tag, which the processor ignores: it stands for " HEX,
		     plain);
	if (ksym_lookup(why->kernel, plain, 0, &answer)) {
		explain_note(why, "candidate", "%s, without the tag", explain_answer(why, &answer));
		fact_string(why, "symbol", answer.symbol);
	}
}

bool explain_by_area(struct explanation *why, const struct ksym_answer *miss)
{
	const struct ksym_pointer pointer = find_area(why->kernel, miss->address);

	/* On x86-64 the kernel and the modules have their own areas, wherever KASLR put them. */
	const bool is_never_code = ksym_arch_info(ksym_kernel_arch(why->kernel))->lowest_code &&
				   pointer.kind != KSYM_POINTER_KERNEL_AREA &&
				   pointer.kind != KSYM_POINTER_MODULE_AREA &&
				   pointer.kind != KSYM_POINTER_UNKNOWN;

	if (pointer.has_tag)
		explain_tag(why, miss->address);
	if (pointer.is_shadow)
		explain_shadow(why, miss->address, pointer.shadowed);
	else if (pointer.kind == KSYM_POINTER_USER)
		explain_user_value(why, miss->address);
	else if (pointer.kind == KSYM_POINTER_INVALID)
		explain_value(
			why, miss->address, "invalid",
			ksym_kernel_arch(why->kernel).machine == EM_AARCH64 ?
				"is no address that arm64 can map, unless its top bits are a signature" :
				"is no address that this architecture can map",
			"check that it was copied whole. If so, it is data, or a pointer that was overwritten");
	else if (miss->reason == KSYM_BAD_FILE && !miss->object)
		explain_value(why, miss->address, "unplaced",
			      "may be in a module or in generated code that the dump does not give",
			      ksym_kernel_lost_modules(why->kernel) ?:
				      ksym_kernel_boot(why->kernel)->generated_failure.message);
	else if (pointer.kind == KSYM_POINTER_MODULE_AREA && miss->reason != KSYM_HIDDEN &&
		 !ksym_kernel_lists_modules(why->kernel))
		explain_value(
			why, miss->address, "unplaced",
			"is in the area for modules and BPF programs, and nothing shows where those were loaded",
			"pass that boot's kallsyms with --kallsyms, or its snapshot with --root");
	else if (miss->reason == KSYM_NOT_KERNEL || miss->reason == KSYM_NO_MAP || is_never_code ||
		 pointer.has_tag)
		explain_unmapped(why, &pointer, miss->address);
	else
		return false;
	return true;
}
