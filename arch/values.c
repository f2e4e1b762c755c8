#include "arch/values.h"

#include "base/macros.h"

#define FIRST_PAGE 4096
#define MAX_ERRNO 4095

/* A field of a structure at a poisoned address lies less than this past it. */
#define POISON_REACH 0x100

#define LIST_POISON1 0x100

static const struct poison {
	uint64_t value;
	const char *name, *meaning;
} pointer_poisons[] = {
	{ 0xeb9f, "BPF_PTR_POISON", "a pointer of BPF's that is not set yet, or no longer valid" },
	{ 0xd390, "STACK_DEPOT_POISON", "the mark for a stack depot that has run out of room" },
	{ 0x1091, "IO_URING_PTR_POISON", "a pointer in an io_uring request that was freed" },
	{ 0x801, "NET_PTR_POISON", "a network pointer that is no longer valid" },
	{ 0x800, "SKB_LIST_POISON_NEXT", "the link of a socket buffer that is on no list" },
	{ 0x500, "MUTEX_POISON_WW_CTX", "the context of a waiter on a mutex that is no ww_mutex" },
	{ 0x400, "TAIL_MAPPING", "the mapping of a compound page's tail" },
	{ 0x300, "TIMER_ENTRY_STATIC", "the link of a static timer that was never started" },
	{ 0x200, "LIST_POISON2", "the prev pointer of a deleted list entry, before Linux 5.3" },
	{ 0x122, "LIST_POISON2", "the prev pointer of a list entry that was deleted" },
	{ LIST_POISON1, "LIST_POISON1", "the next pointer of a list entry that was deleted" },
	{ 0xf5, "VFS_PTR_POISON", "a file system's pointer that must not be used in this state" },
	{ 0x40, "PP_SIGNATURE", "the mark of a page that belongs to a page pool" },
}, byte_poisons[] = {
	{ 0x6b, "POISON_FREE", "read from a slab object after it was freed" },
	{ 0x5a, "POISON_INUSE", "read from a slab object that was never initialised" },
	{ 0xbb, "SLUB_RED_INACTIVE", "read from the red zone of a free slab object" },
	{ 0xcc, "SLUB_RED_ACTIVE", "read from past a slab object's end, or from freed init memory" },
	{ 0xaa, "PAGE_POISON", "read from a freed page, or an uninitialised stack variable" },
	{ 0xa7, "POOL_POISON_FREED", "read from a freed block of a DMA pool" },
	{ 0xa9, "POOL_POISON_ALLOCATED", "read from a block of a DMA pool that was never initialised" },
	{ 0x5c, "JBD2_POISON_FREE", "read from a freed journal head of jbd2" },
	{ 0xbd, "KEY_DESTROY", "read from a key that was destroyed" },
	{ 0x11, "MUTEX_DEBUG_INIT", "read from a mutex's waiter that is not set up yet" },
	{ 0x22, "MUTEX_DEBUG_FREE", "read from a mutex's waiter that has stopped waiting" },
};

static uint64_t all_ones(struct ksym_arch arch)
{
	return arch.word_size == 4 ? UINT32_MAX : UINT64_MAX;
}

/* Most fields are aligned, so 0x128 is 0x100 + 0x28 and not 0x122 + 6. */
static const struct poison *find_pointer_poison(uint64_t value, uint64_t delta, uint64_t *offset)
{
	const struct poison *found = NULL;

	for (const struct poison *poison = pointer_poisons;
	     poison < pointer_poisons + KSYM_COUNT(pointer_poisons); poison++) {
		const uint64_t distance = value - delta - poison->value;

		/* Just below LIST_POISON1 is its container_of(), so nothing reaches there from
		 * below. */
		const uint64_t reach = !delta || poison->value < LIST_POISON1 ? 1 : POISON_REACH;

		/* Without a delta, only a list's exact poison stands out from a field of NULL. */
		if (distance >= reach || (!delta && value - LIST_POISON1 >= POISON_REACH))
			continue;
		if (distance % 4 == 0 || (!found && poison->value % 4 == 0)) {
			found = poison;
			*offset = distance;
		}
		if (distance % 4 == 0)
			break;
	}
	return found;
}

static const struct poison *find_poison(uint64_t value, struct ksym_arch arch, uint64_t *offset)
{
	static const struct poison freed_end = { 0, "POISON_END",
						 "read from the end of a freed slab object" };
	const uint64_t delta = arch.word_size == 4 ? 0 : ksym_arch_info(arch)->poison_delta;
	const struct poison *poison = find_pointer_poison(value, delta, offset);

	/* A kallsyms file does not name its architecture. */
	if (!poison && !arch.machine && delta)
		poison = find_pointer_poison(value, ksym_ppc64.poison_delta, offset);
	if (poison)
		return poison;
	*offset = 0;
	if (value == (arch.big_endian ? 0x6b6b6b6b6b6b6ba5 : 0xa56b6b6b6b6b6b6b))
		return &freed_end;
	for (size_t i = 0; i < KSYM_COUNT(byte_poisons); i++) {
		*offset = value - byte_poisons[i].value * (all_ones(arch) / 0xff);
		if (*offset < FIRST_PAGE)
			return &byte_poisons[i];
	}
	return NULL;
}

struct ksym_non_pointer ksym_non_pointer(struct ksym_arch arch, uint64_t value)
{
	/* An int in a 64-bit register has only 32 bits set. */
	const uint64_t error = (value <= UINT32_MAX ? UINT32_MAX : all_ones(arch)) - value + 1;
	uint64_t offset;
	const struct poison *poison = find_poison(value, arch, &offset);

	if (error && error <= MAX_ERRNO)
		return (struct ksym_non_pointer){ KSYM_IS_ERROR, .offset = error };
	if (poison)
		return (struct ksym_non_pointer){ KSYM_IS_POISON, offset, poison->name,
						  poison->meaning };
	return (struct ksym_non_pointer){ value < FIRST_PAGE ? KSYM_IS_NULL : KSYM_MAY_POINT,
					  .offset = value };
}
