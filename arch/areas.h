/* The areas into which an architecture divides its address space. */
#pragma once

#include "arch/arch.h"
#include "base/text.h"
#include "base/vector.h"

#define KSYM_TIB ((uint64_t)1 << 40)

#define KSYM_DIRECT_MAP "the direct map of physical memory, which holds the slab and per-cpu areas"
#define KSYM_VMALLOC "vmalloc space, which holds kernel stacks and device mappings"
#define KSYM_SHADOW "KASAN's shadow memory"
#define KSYM_VMEMMAP "the array of struct page"

enum ksym_pointer_kind {
	KSYM_POINTER_UNKNOWN,
	KSYM_POINTER_USER,
	KSYM_POINTER_INVALID, /* the processor can map no such address */
	KSYM_POINTER_DIRECT_MAP,
	KSYM_POINTER_VMALLOC,
	KSYM_POINTER_VMEMMAP,
	KSYM_POINTER_DYNAMIC, /* one of the three above, whose bounds are not known */
	KSYM_POINTER_SPECIAL, /* a fixed area of the architecture */
	KSYM_POINTER_KERNEL_AREA, /* where KASLR may put the core kernel */
	KSYM_POINTER_MODULE_AREA,
};

struct ksym_pointer {
	enum ksym_pointer_kind kind;
	const char *name; /* of the area; may be NULL */
	const char *basis; /* what the area's bounds were taken from; may be NULL */
	bool is_shadow; /* KASAN reads this address to check one from `shadowed` on */
	uint64_t shadowed;
	bool has_tag; /* in its top byte, which the processor ignores */
};

/* What is known of a kernel that decides where its areas are. */
struct ksym_address_space {
	struct ksym_arch arch;
	uint64_t text; /* where its code starts, or 0 */
	const char *release, *command_line; /* may be empty */
	struct ksym_bytes config; /* may be empty */
	bool has_kasan;
	struct ksym_bytes cpu_flags; /* from /proc/cpuinfo; may be empty */
};

/* It runs up to the start of the next. User space is left to ksym_arch_is_user_address(). */
struct ksym_area {
	uint64_t start;
	enum ksym_pointer_kind kind;
	const char *name;
};

static inline struct ksym_pointer ksym_find_area(const struct ksym_area *areas, size_t count,
						 uint64_t address)
{
	count = ksym_count_up_to(areas, count, start, address);
	if (!count)
		return (struct ksym_pointer){ .kind = KSYM_POINTER_UNKNOWN };
	return (struct ksym_pointer){ areas[count - 1].kind, areas[count - 1].name,
				      .basis = "the architecture's memory map" };
}

/* KASAN has a byte for every eight, and computes where even for a pointer that is invalid. */
static inline bool ksym_find_shadowed(const struct ksym_address_space *space, uint64_t offset,
				      uint64_t address, struct ksym_pointer *pointer)
{
	const uint64_t shadowed = (address - offset) << 3;

	/* The shadows of low addresses and of poisons look like nothing else. */
	if (address - offset > UINT64_MAX >> 3 ||
	    !(space->has_kasan || shadowed >> 47 == 0 || shadowed >> 32 == 0xdead0000))
		return false;
	*pointer = (struct ksym_pointer){ KSYM_POINTER_SPECIAL, KSYM_SHADOW, .is_shadow = true,
					  .shadowed = shadowed };
	return true;
}

/* Where the direct map ends depends on the machine's memory. */
static inline struct ksym_pointer ksym_direct_map_or_vmalloc(void)
{
	return (struct ksym_pointer){ .kind = KSYM_POINTER_DYNAMIC,
				      .name = "the direct map, or vmalloc space" };
}
