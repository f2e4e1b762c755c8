/* The page tables of arm, ppc64 and riscv64, which libaddrxlat 0.5.1 cannot walk. */
#include "dump/paging.h"

#define BIT(number) (UINT64_C(1) << (number))
#define LOW_BITS(count) (BIT(count) - 1)

struct entry {
	enum {
		ABSENT,
		TABLE,
		PAGE
	} kind;
	uint64_t address; /* a page's has flags in the bits that its size leaves free */
	unsigned int size_bits; /* of a page that several entries in a row stand for; else 0 */
};

static struct entry decode_arm(uint64_t raw, bool is_last)
{
	if (!(raw & 3))
		return (struct entry){ ABSENT, 0, 0 };
	if (is_last)
		return (struct entry){ PAGE, raw, raw & 2 ? 0 : 16 };
	if (!(raw & 2))
		return (struct entry){ TABLE, raw & ~LOW_BITS(10), 0 };
	if (!(raw & BIT(18)))
		return (struct entry){ PAGE, raw, 0 };

	/* A supersection has eight more bits of address among its flags. */
	return (struct entry){ PAGE, raw | (raw >> 20 & 15) << 32 | (raw >> 5 & 15) << 36, 24 };
}

static struct entry decode_arm_lpae(uint64_t raw, bool is_last)
{
	const uint64_t address = raw & LOW_BITS(40) & ~LOW_BITS(12);

	if ((raw & 3) == 3)
		return (struct entry){ is_last ? PAGE : TABLE, address, 0 };
	return (struct entry){ raw & 1 && !is_last ? PAGE : ABSENT, address, 0 };
}

/* With the hash MMU, Linux keeps tables of the same entries for itself. */
static struct entry decode_ppc64(uint64_t raw)
{
	const uint64_t present = BIT(63), leaf = BIT(62), being_changed = BIT(61);

	if (raw & leaf)
		return (struct entry){ raw & (present | being_changed) ? PAGE : ABSENT,
				       raw & LOW_BITS(53), 0 };
	return (struct entry){ raw ? TABLE : ABSENT, raw & LOW_BITS(62) & ~LOW_BITS(8), 0 };
}

static struct entry decode_riscv(uint64_t raw)
{
	const uint64_t valid = BIT(0), permissions = BIT(1) | BIT(2) | BIT(3), napot = BIT(63);
	const uint64_t address = (raw >> 10 & LOW_BITS(44)) << 12;

	if (!(raw & valid))
		return (struct entry){ ABSENT, 0, 0 };
	return (struct entry){ raw & permissions ? PAGE : TABLE, address, raw & napot ? 16 : 0 };
}

static struct entry decode(enum entry_format format, uint64_t raw, bool is_last)
{
	return format == ENTRY_ARM	? decode_arm(raw, is_last) :
	       format == ENTRY_ARM_LPAE ? decode_arm_lpae(raw, is_last) :
	       format == ENTRY_PPC64	? decode_ppc64(raw) :
					  decode_riscv(raw);
}

int ksym_paging_walk(struct dump_format *format, const struct page_tables *tables, uint64_t root,
		     uint64_t address, uint64_t *physical, struct ksym_error *err)
{
	const uint8_t size = tables->format == ENTRY_ARM ? 4 : 8;
	const bool big_endian = tables->format == ENTRY_PPC64; /* whatever the kernel is */
	struct entry entry = { TABLE, root, 0 };
	unsigned int shift = 0;

	for (size_t i = 0; i < tables->field_count; i++)
		shift += tables->field_bits[i];
	for (size_t level = tables->field_count - 1U; level && entry.kind == TABLE; level--) {
		shift -= tables->field_bits[level];

		const uint64_t index = address >> shift & LOW_BITS(tables->field_bits[level]);
		uint8_t raw[8];

		if (format->read_physical(format, entry.address + index * size, raw, size, err))
			return (int)err->status;
		entry = decode(tables->format,
			       ksym_word_at((struct ksym_bytes){ raw, size }, 0, size, big_endian),
			       level == 1);
	}
	if (entry.kind != PAGE)
		return fail_not_mapped(err);

	const uint64_t within = LOW_BITS(ksym_max(shift, entry.size_bits));

	*physical = (entry.address & ~within) | (address & within);
	return 0;
}
