/* Where a copy of a kernel's memory was linked, and the pointers that it leaves to be filled in. */
#include <endian.h>

#include "vmlinux/image.h"
#include "vmlinux/private.h"

#define PAGE 4096
#define ENTRY_SIZE sizeof(Elf64_Rela)
#define FEWEST_RELOCATIONS 64
#define SAMPLES 512
#define FEWEST_LISTS 8

static uint64_t relative_type(struct ksym_arch arch)
{
	return arch.word_size == 8 ? ksym_arch_info(arch)->relative_reloc : 0;
}

static inline Elf64_Rela entry_at(struct ksym_bytes bytes, uint64_t position, struct ksym_arch arch)
{
	struct ksym_cursor cursor = ksym_cursor_at(bytes, position, arch.big_endian);
	Elf64_Rela entry;

	entry.r_offset = ksym_cursor_u64(&cursor);
	entry.r_info = ksym_cursor_u64(&cursor);
	entry.r_addend = (int64_t)ksym_cursor_u64(&cursor);
	return entry;
}

static bool is_near(uint64_t a, uint64_t b, uint64_t distance)
{
	return ksym_min(a - b, b - a) <= distance;
}

/* The linker puts the relative entries first, in ascending order, and any others after them. */
static size_t measure_run(struct ksym_bytes bytes, struct ksym_arch arch, uint64_t reach)
{
	const Elf64_Rela first = entry_at(bytes, 0, arch);
	uint64_t previous = 0;

	for (size_t count = 0;; count++) {
		Elf64_Rela entry = entry_at(bytes, count * ENTRY_SIZE, arch);
		const bool is_like_first =
			entry.r_info == first.r_info && entry.r_offset != previous &&
			is_near((uint64_t)entry.r_addend, first.r_offset, 2 * reach);
		const bool has_type =
			entry.r_info && ELF64_R_TYPE(entry.r_info) <= R_AARCH64_RELATIVE;

		if (!(count < FEWEST_RELOCATIONS ? is_like_first : has_type) ||
		    !is_near(entry.r_offset, first.r_offset, reach) ||
		    (count + 1) * ENTRY_SIZE > bytes.size)
			return count;
		previous = entry.r_offset;
	}
}

static bool holds_zero_at(struct ksym_bytes part, uint64_t position)
{
	struct ksym_cursor cursor = ksym_cursor_at(part, position, false);

	return !ksym_cursor_u64(&cursor) && !cursor.overrun;
}

/*
 * The RELA entries that a relocatable kernel applies to itself as it boots; none if it has none.
 * With RELR only a few are left, too few to tell by their number. They count from the first that
 * fills in a word of `part`, which is linked at `address`.
 */
static struct ksym_bytes find_relocations(struct ksym_bytes kernel, struct ksym_arch arch,
					  struct ksym_bytes part, uint64_t address)
{
	const uint64_t type = relative_type(arch);
	struct ksym_cursor cursor = ksym_cursor_at(kernel, 8, arch.big_endian);
	struct ksym_bytes longest = { 0 };

	while (type && !cursor.overrun) {
		if (ksym_cursor_u64(&cursor) != type)
			continue;

		struct ksym_bytes run = ksym_bytes_from(kernel, cursor.position - 16);
		const size_t fewest =
			holds_zero_at(part, entry_at(run, 0, arch).r_offset - address) ?
				1 :
				FEWEST_RELOCATIONS;

		run.size = measure_run(run, arch, kernel.size) * ENTRY_SIZE;
		if (run.size < fewest * ENTRY_SIZE)
			continue;
		if (run.size > longest.size)
			longest = run;
		ksym_cursor_take(&cursor, run.size - 16);
	}
	return longest;
}

/* A word that waits for its relocation holds zero, or with some linkers the result. */
static bool fits_relocations(struct ksym_bytes kernel, struct ksym_arch arch,
			     struct ksym_bytes relocations, uint64_t origin)
{
	const size_t stride = ksym_max(relocations.size / ENTRY_SIZE / SAMPLES, 1) * ENTRY_SIZE;

	for (size_t at = 0; at < relocations.size; at += stride) {
		Elf64_Rela entry = entry_at(relocations, at, arch);
		struct ksym_cursor cursor =
			ksym_cursor_at(kernel, entry.r_offset - origin, arch.big_endian);
		uint64_t word = ksym_cursor_u64(&cursor);

		if (cursor.overrun || (word && word != (uint64_t)entry.r_addend &&
				       entry.r_info == relative_type(arch)))
			return false;
	}
	return true;
}

/* An empty list_head is two pointers to itself, and a kernel starts with hundreds of them. */
static bool origin_by_lists(struct ksym_bytes kernel, struct ksym_arch arch, uint64_t *origin)
{
	struct ksym_cursor cursor = ksym_cursor_at(kernel, 0, arch.big_endian);
	uint64_t next = 0, agreed = 0;

	for (size_t agreeing = 0; !cursor.overrun;) {
		const uint64_t previous = ksym_cursor_word(&cursor, arch.word_size);
		const uint64_t start = next - (cursor.position - 2 * (size_t)arch.word_size);

		if (next == previous && start % PAGE == 0 && next) {
			agreeing = start == agreed ? agreeing + 1 : 1;
			agreed = start;
		}
		if (agreeing == FEWEST_LISTS) {
			*origin = agreed;
			return true;
		}
		next = previous;
	}
	return false;
}

bool ksym_linkage_origin(struct ksym_bytes kernel, struct ksym_arch arch, uint64_t *origin)
{
	const struct ksym_bytes relocations =
		find_relocations(kernel, arch, (struct ksym_bytes){ 0 }, 0);
	const uint64_t highest = ksym_round_down(entry_at(relocations, 0, arch).r_offset, PAGE);
	const size_t reach = relocations.size ? kernel.size : 0;
	size_t fitting = 0;

	for (uint64_t below = 0; below < reach && fitting < 2; below += PAGE) {
		if (fits_relocations(kernel, arch, relocations, highest - below)) {
			*origin = highest - below;
			fitting++;
		}
	}
	return fitting == 1 || origin_by_lists(kernel, arch, origin);
}

/* The symbols that the relocations refer to, from the null symbol on; or none. */
static struct ksym_bytes find_symbols(struct ksym_bytes kernel, struct ksym_arch arch,
				      struct ksym_bytes relocations)
{
	static const Elf64_Sym null;
	const size_t end = relocations.size ? (size_t)(relocations.data - kernel.data) : 0;

	if (ksym_arch_info(arch)->symbols_precede_relocs)
		for (size_t size = sizeof(null); size <= end; size += sizeof(null))
			if (memcmp(relocations.data - size, &null, sizeof(null)) == 0)
				return ksym_bytes_slice(kernel, end - size, size);
	return (struct ksym_bytes){ 0 };
}

void ksym_linkage_relocate(struct ksym_bytes kernel, struct ksym_arch arch, struct ksym_bytes part,
			   uint64_t address, uint64_t text)
{
	const struct ksym_bytes relocations = find_relocations(kernel, arch, part, address);
	const struct ksym_bytes symbols = find_symbols(kernel, arch, relocations);

	for (size_t at = 0; at < relocations.size; at += ENTRY_SIZE) {
		const Elf64_Rela entry = entry_at(relocations, at, arch);
		struct ksym_bytes word = ksym_bytes_slice(part, entry.r_offset - address, 8);
		const uint64_t symbol = ELF64_R_SYM(entry.r_info) * sizeof(Elf64_Sym);
		uint64_t value = (uint64_t)entry.r_addend;

		if (symbol < symbols.size)
			value += ksym_word_at(symbols, symbol + offsetof(Elf64_Sym, st_value), 8,
					      arch.big_endian);
		else if (symbol)
			value += text;
		value = arch.big_endian ? htobe64(value) : htole64(value);
		if (word.size == sizeof(value))
			memcpy((void *)word.data, &value, sizeof(value));
	}
}
