/* Values that point nowhere: error codes, poisons, NULL and per-cpu offsets. */
#include "explain/private.h"

#define FIRST_PAGE 4096
#define MAX_ERRNO 4095

/* A field of a structure at a poisoned address lies less than this past it. */
#define POISON_REACH 0x100

static const struct poison {
	uint64_t value;
	const char *name, *meaning;
} pointer_poisons[] = {
	{ 0x801, "NET_PTR_POISON", "a network pointer that is no longer valid" },
	{ 0x800, "SKB_LIST_POISON_NEXT", "the link of a socket buffer that is on no list" },
	{ 0x400, "TAIL_MAPPING", "the mapping of a compound page's tail" },
	{ 0x300, "TIMER_ENTRY_STATIC", "the link of a static timer that was never started" },
	{ 0x200, "LIST_POISON2", "the prev pointer of a deleted list entry, before Linux 5.3" },
	{ 0x122, "LIST_POISON2", "the prev pointer of a list entry that was deleted" },
	{ 0x100, "LIST_POISON1", "the next pointer of a list entry that was deleted" },
}, byte_poisons[] = {
	{ 0x6b, "POISON_FREE", "read from a slab object after it was freed" },
	{ 0x5a, "POISON_INUSE", "read from a slab object that was never initialised" },
	{ 0xbb, "SLUB_RED_INACTIVE", "read from the red zone of a free slab object" },
	{ 0xcc, "SLUB_RED_ACTIVE", "read from past a slab object's end, or from freed init memory" },
	{ 0xaa, "PAGE_POISON", "read from a freed page, or an uninitialised stack variable" },
};

static void note_value(struct explanation *why, const char *name, const char *key, uint64_t number)
{
	explain_note(why, "value", "%s", name ?: "an error without a known name");
	fact_string(why, "name", name);
	fact_number(why, key, number);
	why->fact->is_minor = true;
}

/* Returns "NAME + OFFSET", for the verdict. */
static const char *note_place(struct explanation *why, const char *name, uint64_t offset)
{
	note_value(why, name, "offset", offset);
	return offset ? explain_phrase(why, "%s + " HEX, name, offset) : name;
}

static uint64_t all_ones(struct ksym_arch arch)
{
	return arch.word_size == 4 ? UINT32_MAX : UINT64_MAX;
}

const char *explain_errno(struct explanation *why, struct ksym_errno error)
{
	if (error.on_host)
		return explain_phrase(why, "%s: %s", error.name, strerror(error.on_host));
	return error.name		   ?:
		       error.is_unassigned ? "an unassigned error" :
					     "whose name is not known";
}

static bool explain_error(struct explanation *why, uint64_t value, struct ksym_arch arch)
{
	/* An int in a 64-bit register has only 32 bits set. */
	const uint64_t number = (value <= UINT32_MAX ? UINT32_MAX : all_ones(arch)) - value + 1;

	if (!number || number > MAX_ERRNO)
		return false;

	const struct ksym_errno error = ksym_arch_errno(arch, number);

	note_value(why, error.name, "error", number);
	explain_fault(why, "error-code", HEX " is the error code -%" PRIu64 ", %s.", value, number,
		      explain_errno(why, error));
	explain_fix(
		why,
		"look for a result that was used without an IS_ERR() check. If a field was read through it, the error is lower by that field's offset");
	return true;
}

static const struct poison *find_poison(uint64_t value, struct ksym_arch arch, uint64_t *offset)
{
	static const struct poison freed_end = { 0, "POISON_END",
						 "read from the end of a freed slab object" };
	const uint64_t delta = arch.word_size == 4 ? 0 : ksym_arch_info(arch)->poison_delta;

	for (size_t i = 0; i < KSYM_COUNT(pointer_poisons); i++) {
		*offset = value - delta - pointer_poisons[i].value;

		/* Most fields are aligned, so 0x128 is 0x100 + 0x28 and not 0x122 + 6. */
		if (pointer_poisons[i].value % 4 && *offset % 4)
			continue;
		/* Without a delta, only a list's exact poison stands out from a field of NULL. */
		if (delta ? *offset < POISON_REACH : !*offset && value < 2 * POISON_REACH)
			return &pointer_poisons[i];
	}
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

/* Until Linux 6.15, x86-64 links its per-cpu variables from 0. */
static bool explain_per_cpu(struct explanation *why, uint64_t value)
{
	struct ksym_table *table = ksym_object_symbols(why->core)->table;
	const struct ksym_symbol *end =
		table ? ksym_table_find(table, "__per_cpu_end", NULL) : NULL;
	const uint32_t after = end ? ksym_table_seek(table, KSYM_ABSOLUTE, value + 1) : 0;

	if (!after || end->section != KSYM_ABSOLUTE || value >= end->value ||
	    table->symbols[after - 1].section != KSYM_ABSOLUTE)
		return false;

	const uint64_t start = table->symbols[after - 1].value;
	const uint32_t name = table->symbols[ksym_table_seek(table, KSYM_ABSOLUTE, start)].name;

	explain_fault(why, "per-cpu",
		      HEX " is not a kernel address, but fits the per-cpu offset %s.", value,
		      note_place(why, ksym_table_string(table, name), value - start));
	explain_fix(
		why,
		"each CPU's copy lies that far from its own base (GS). Look for a missing this_cpu_ptr() or per_cpu_ptr(), or else a NULL pointer to something large");
	return true;
}

bool explain_non_pointer(struct explanation *why, uint64_t value)
{
	const struct ksym_arch arch = ksym_kernel_arch(why->kernel);
	uint64_t offset;
	const struct poison *poison = find_poison(value, arch, &offset);

	if (explain_error(why, value, arch))
		return true;
	if (poison) {
		explain_fault(
			why, "poison", HEX " is the poison %s: %s.%s", value,
			note_place(why, poison->name, offset), poison->meaning,
			value > UINT32_MAX ? "" : " With only 32 bits, that may be a coincidence.");
		explain_fix(
			why,
			"look for a use after free or removal; a kernel with KASAN shows where it happened");
	} else if (!value) {
		explain_fault(why, "null", "0x0 is NULL.");
		explain_fix(
			why,
			"look for a NULL pointer that was followed or called. If the kernel printed it for an address, kernel.kptr_restrict may have hidden that");
	} else if (value < FIRST_PAGE) {
		explain_fault(why, "null", HEX " is NULL plus %" PRIu64 " byte%s.", value, value,
			      plural(value));
		explain_fix(why,
			    "look for the field at offset %" PRIu64
			    " of a structure whose pointer was NULL%s",
			    value, value == 0x10 ? ", or for the result of kmalloc(0)" : "");
	} else {
		return value <= UINT32_MAX && explain_per_cpu(why, value);
	}
	return true;
}
