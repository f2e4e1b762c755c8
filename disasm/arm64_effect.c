/*
 * The effects of arm64 instructions, from their encodings. Capstone's details give no access a
 * size, and version 4 lacks the atomics.
 */
#include "disasm/private.h"

#define SP 31 /* or the zero register, depending on the field */
#define MRS_SP_EL0 0xd5384100
#define MRS_TPIDR_EL1 0xd538d080

static uint32_t bits(uint32_t word, unsigned int low, unsigned int count)
{
	return word >> low & ((1U << count) - 1);
}

static int64_t signed_bits(uint32_t word, unsigned int low, unsigned int count)
{
	const uint32_t sign = 1U << (count - 1);

	return (int64_t)(bits(word, low, count) ^ sign) - sign;
}

static uint8_t register_or_zero(uint32_t word, unsigned int low)
{
	return bits(word, low, 5) == SP ? KSYM_NO_REGISTER : (uint8_t)bits(word, low, 5);
}

static void change(struct ksym_effect *effect, uint8_t reg)
{
	if (reg != KSYM_NO_REGISTER)
		effect->changed |= 1U << reg;
}

static void set_sum(struct ksym_effect *effect, uint32_t word, uint8_t reg, struct ksym_sum sum)
{
	ksym_effect_move(effect, (struct ksym_move){ word >> 31 ? KSYM_MOVE_SUM : KSYM_MOVE_NARROW,
						     reg, .sum = sum });
}

/* Adds the register at bit 16, extended as the field at bit 13 says. */
static struct ksym_sum extended_sum(uint32_t word, unsigned int shift)
{
	const uint32_t option = bits(word, 13, 3);

	return (struct ksym_sum){ (uint8_t)bits(word, 5, 5), register_or_zero(word, 16),
				  option % 4 == 3 ? KSYM_WHOLE_INDEX :
				  option < 4	  ? KSYM_UNSIGNED_INDEX :
						    KSYM_SIGNED_INDEX,
				  .scale = 1 << shift };
}

static void touch(struct ksym_effect *effect, struct ksym_sum address, unsigned int size,
		  bool writes)
{
	effect->operands[effect->operand_count++] =
		(struct ksym_memory_operand){ address, (uint8_t)size, .writes = writes };
}

/* Loads or stores `count` registers. `mode` 1 moves the base afterwards, and 3 before. */
static void transfer(struct ksym_effect *effect, uint32_t word, struct ksym_sum address,
		     unsigned int size, unsigned int count, bool loads, uint32_t mode)
{
	if (mode % 2)
		ksym_effect_move(effect,
				 (struct ksym_move){ KSYM_MOVE_SUM, address.base, .sum = address });
	if (mode == 1)
		address.displacement = 0;
	touch(effect, address, size * count, !loads);
	for (unsigned int i = 0; i < count && !bits(word, 26, 1); i++, address.displacement += size)
		ksym_effect_move(effect,
				 (struct ksym_move){ loads ? KSYM_MOVE_LOAD : KSYM_MOVE_STORE,
						     register_or_zero(word, 10 * i), (uint8_t)size,
						     address });
}

static void decode_single(uint32_t word, struct ksym_effect *effect)
{
	const bool is_vector = bits(word, 26, 1);
	const uint32_t operation = bits(word, 22, 2), mode = bits(word, 10, 2);
	const uint32_t shift = is_vector && operation >= 2 ? 4 : word >> 30, size = 1U << shift;
	const bool loads = is_vector ? operation % 2 : operation;
	const bool is_prefetch = !is_vector && shift == 3 && operation == 2;
	const uint32_t base = bits(word, 5, 5);

	if (!bits(word, 24, 1) && bits(word, 21, 1) && mode != 2) {
		/* An atomic operation, or LDAPR. */
		if (bits(word, 12, 4) == 0xc) {
			transfer(effect, word, ksym_sum_of(base, 0), size, 1, true, 0);
			return;
		}
		touch(effect, ksym_sum_of(base, 0), size, true);
		change(effect, register_or_zero(word, 0));
	} else if (is_prefetch) {
		return;
	} else if (bits(word, 24, 1)) {
		transfer(effect, word, ksym_sum_of(base, bits(word, 10, 12) << shift), size, 1,
			 loads, 0);
	} else if (bits(word, 21, 1)) {
		transfer(effect, word, extended_sum(word, bits(word, 12, 1) * shift), size, 1,
			 loads, 0);
	} else {
		transfer(effect, word, ksym_sum_of(base, signed_bits(word, 12, 9)), size, 1, loads,
			 mode);
	}
}

/* Exclusive and ordered accesses, and compare-and-swap. */
static void decode_exclusive(uint32_t word, struct ksym_effect *effect)
{
	const struct ksym_sum address = ksym_sum_of(bits(word, 5, 5), 0);
	const bool is_ordered = bits(word, 23, 1), loads = bits(word, 22, 1);
	const unsigned int size = 1U << (word >> 30), count = 1 + bits(word, 21, 1);
	const uint8_t status = register_or_zero(word, 16);

	if (count == 2 && (is_ordered || size < 4)) {
		touch(effect, address, is_ordered ? size : 8 * size, true);
		change(effect, status);
		if (!is_ordered)
			change(effect, status | 1);
		return;
	}
	transfer(effect, word, address, size, count, loads, 0);
	if (!is_ordered && !loads)
		change(effect, status);
}

static void decode_memory(uint32_t word, struct ksym_effect *effect)
{
	if ((word & 0x38000000) == 0x38000000) {
		decode_single(word, effect);
	} else if ((word & 0x38000000) == 0x28000000) {
		const unsigned int size = 4U << (bits(word, 26, 1) ? word >> 30 : word >> 31);

		transfer(effect, word,
			 ksym_sum_of(bits(word, 5, 5), signed_bits(word, 15, 7) * size), size, 2,
			 bits(word, 22, 1), bits(word, 23, 2));
	} else if ((word & 0x3f000000) == 0x08000000) {
		decode_exclusive(word, effect);
	} else {
		for (unsigned int low = 0; low <= 16; low += low ? 11 : 5)
			change(effect, register_or_zero(word, low));
	}
}

static void decode_control(uint32_t word, uint64_t address, struct ksym_effect *effect)
{
	if ((word & 0x7c000000) == 0x14000000) {
		effect->control = word >> 31 ? KSYM_DOES_CALL : KSYM_DOES_JUMP;
		effect->target = address + (uint64_t)(4 * signed_bits(word, 0, 26));
	} else if ((word & 0x7c000000) == 0x34000000 || word >> 24 == 0x54) {
		effect->control = KSYM_MAY_JUMP;
		effect->target =
			address + (uint64_t)(4 * signed_bits(word, 5, bits(word, 25, 1) ? 14 : 19));
	} else if ((word & 0xfe000000) == 0xd6000000) {
		effect->is_indirect = bits(word, 21, 3) < 2;
		effect->through = register_or_zero(word, 5);
		effect->control = !effect->is_indirect ? KSYM_ENDS_PATH :
				  bits(word, 21, 1)    ? KSYM_DOES_CALL :
							 KSYM_DOES_JUMP;
	} else if (word == 0xd503201f) {
		effect->control = KSYM_IS_PADDING;
	} else if ((word & ~31U) == MRS_SP_EL0 || (word & ~31U) == MRS_TPIDR_EL1) {
		ksym_effect_move(effect, (struct ksym_move){
						 (word & ~31U) == MRS_SP_EL0 ? KSYM_MOVE_CURRENT :
									       KSYM_MOVE_CPU_OFFSET,
						 .reg = register_or_zero(word, 0),
						 .sum = ksym_sum_of(KSYM_NO_REGISTER, 0) });
	} else if ((word & ~31U) == 0xd50b7420) {
		/* dc zva, which zeroes a block */
		touch(effect, ksym_sum_of(register_or_zero(word, 0), 0), 0, true);
	} else if ((word & 0xffe00000) == 0xd5200000) {
		change(effect, register_or_zero(word, 0));
	} else if ((word & 0xffe00000) == 0xd4000000) {
		/* A call to the firmware or the hypervisor. */
		effect->changed = 0x3ffff;
	}
}

/* ubfm and sbfm, where they extend a register or shift it left. */
static bool decode_shift(uint32_t word, struct ksym_effect *effect)
{
	const uint32_t width = word >> 31 ? 64 : 32, rotation = bits(word, 16, 6);
	const uint32_t top = bits(word, 10, 6), shift = (width - rotation) % width;
	const bool is_whole = top + 1 == rotation;

	if (shift > 30 || (!is_whole && top != 31) || (rotation && top >= rotation))
		return false;
	set_sum(effect, word, register_or_zero(word, 0),
		(struct ksym_sum){ KSYM_NO_REGISTER, register_or_zero(word, 5),
				   is_whole	     ? KSYM_WHOLE_INDEX :
				   bits(word, 30, 1) ? KSYM_UNSIGNED_INDEX :
						       KSYM_SIGNED_INDEX,
				   .scale = 1 << shift });
	return true;
}

static void decode_arithmetic(uint32_t word, uint64_t address, struct ksym_effect *effect)
{
	const uint8_t to = register_or_zero(word, 0);
	const uint8_t to_or_sp = bits(word, 29, 1) ? to : (uint8_t)bits(word, 0, 5);
	const int64_t sign = bits(word, 30, 1) ? -1 : 1;
	struct ksym_sum sum = ksym_sum_of(KSYM_NO_REGISTER, 0);

	if ((word & 0x1f000000) == 0x10000000) {
		const int64_t distance = signed_bits(word, 5, 19) * 4 + bits(word, 29, 2);

		sum.is_relative = true;
		sum.displacement = (int64_t)(word >> 31 ? ksym_round_down(address, 4096) +
								  (uint64_t)distance * 4096 :
							  address + (uint64_t)distance);
		ksym_effect_move(effect, (struct ksym_move){ KSYM_MOVE_SUM, to, .sum = sum });
	} else if ((word & 0x1f800000) == 0x11000000) {
		set_sum(effect, word, to_or_sp,
			ksym_sum_of(bits(word, 5, 5),
				    sign * (bits(word, 10, 12) << 12 * bits(word, 22, 1))));
	} else if ((word & 0x7f800000) == 0x52800000) {
		sum.displacement = (int64_t)((uint64_t)bits(word, 5, 16) << 16 * bits(word, 21, 2));
		ksym_effect_move(effect, (struct ksym_move){ KSYM_MOVE_SUM, to, .sum = sum });
	} else if ((word & 0x7fe0ffe0) == 0x2a0003e0) {
		set_sum(effect, word, to, ksym_sum_of(register_or_zero(word, 16), 0));
	} else if ((word & 0x1fe08000) == 0x0b000000) {
		set_sum(effect, word, to,
			(struct ksym_sum){ register_or_zero(word, 5), register_or_zero(word, 16),
					   .scale = sign * (1LL << bits(word, 10, 5)) });
	} else if ((word & 0x1fe00000) == 0x0b200000) {
		sum = extended_sum(word, bits(word, 10, 3));
		sum.scale *= bits(word, 14, 1) ? sign : 0;
		sum.factor = KSYM_NO_REGISTER;
		set_sum(effect, word, to_or_sp, sum);
	} else if ((word & 0xff408000) == 0x9b000000) {
		/* madd, smaddl and umaddl */
		set_sum(effect, word, to,
			(struct ksym_sum){ register_or_zero(word, 10), register_or_zero(word, 5),
					   !bits(word, 21, 1) ? KSYM_WHOLE_INDEX :
					   bits(word, 23, 1)  ? KSYM_UNSIGNED_INDEX :
								KSYM_SIGNED_INDEX,
					   .factor = register_or_zero(word, 16) });
	} else if (((word & 0x1f800000) == 0x12000000 && bits(word, 29, 2) != 3) ||
		   (word & 0x1fc00000) == 0x11800000) {
		/* and, orr and eor with a constant, and addg and subg, which may set sp */
		change(effect, (uint8_t)bits(word, 0, 5));
	} else if ((word & 0x1fe00000) == 0x1a400000) {
		/* ccmp, whose last field is no register */
	} else if ((word & 0x3f800000) != 0x13000000 || !decode_shift(word, effect)) {
		change(effect, to);
	}
}

/* tbz and tbnz; and, orr and tst with a constant of one run of bits; ubfx, sbfx and bfi. */
static void decode_mask(uint32_t word, struct ksym_effect *effect)
{
	const uint32_t width = word >> 31 ? 64 : 32, rotation = bits(word, 16, 6) % width;
	const uint64_t all = UINT64_MAX >> (64 - width),
		       ones = UINT64_MAX >> (63 - bits(word, 10, 6));
	const uint64_t rotated = (ones >> rotation | ones << (width - rotation) % width) & all;

	effect->masked = register_or_zero(word, 5);
	if ((word & 0x7e000000) == 0x36000000) {
		effect->masked = register_or_zero(word, 0);
		effect->bits = 1ULL << (bits(word, 19, 5) | word >> 31 << 5);
	} else if ((word & 0x1f800000) == 0x12000000 && ones < all &&
		   bits(word, 22, 1) == word >> 31) {
		effect->bits = bits(word, 29, 2) ? rotated : ksym_fewer_bits(rotated);
		effect->keeps_bits = !bits(word, 29, 2) && effect->bits == rotated;
	} else if ((word & 0x7f800000) == 0x33000000) {
		effect->masked = register_or_zero(word, 0);
		effect->bits = bits(word, 10, 6) < rotation ? rotated : ones >> rotation;
	} else if ((word & 0x1f800000) == 0x13000000) {
		effect->bits = ones >> rotation << rotation;
	}
}

void ksym_arm64_effect(uint32_t word, uint64_t address, struct ksym_effect *effect)
{
	decode_mask(word, effect);
	if ((word & 0x0a000000) == 0x08000000)
		decode_memory(word, effect);
	else if ((word & 0x1c000000) == 0x14000000)
		decode_control(word, address, effect);
	else
		decode_arithmetic(word, address, effect);
}
