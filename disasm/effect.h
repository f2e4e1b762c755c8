/* What an instruction does to memory and to the general registers, on x86-64 and arm64. */
#pragma once

#include "disasm/disasm.h"

/* base + index * scale + displacement. Either register may be KSYM_NO_REGISTER. */
struct ksym_sum {
	uint8_t base, index;
	enum {
		KSYM_WHOLE_INDEX,
		KSYM_UNSIGNED_INDEX, /* its low 32 bits */
		KSYM_SIGNED_INDEX,
	} extension;
	int64_t scale; /* 0 if the register `factor` holds it, or if it is not known */
	int64_t displacement;
	uint8_t field; /* where in the instruction a relocation of the displacement would be */
	bool is_relative; /* the instruction's own address went into the displacement */
	uint8_t factor;
};

struct ksym_memory_operand {
	struct ksym_sum address;
	uint8_t size;
	bool writes;
	bool is_per_cpu; /* the address counts from a segment's base */
	bool repeats; /* its base register moves on as the instruction runs */
	uint64_t bits; /* those that it tests or changes, if a constant says so; else 0 */
};

struct ksym_move {
	enum {
		KSYM_MOVE_SUM, /* reg = sum */
		KSYM_MOVE_NARROW, /* reg = the low bits of sum, extended */
		KSYM_MOVE_LOAD, /* reg = *sum */
		KSYM_MOVE_ADD_LOAD, /* reg += *sum */
		KSYM_MOVE_STORE, /* *sum = reg */
		KSYM_MOVE_CURRENT, /* reg = the running task */
		KSYM_MOVE_CPU_OFFSET, /* reg = what this CPU adds to a per-cpu address */
	} kind;
	uint8_t reg, size;
	struct ksym_sum sum;
};

struct ksym_effect {
	uint8_t size;
	enum {
		KSYM_GOES_ON,
		KSYM_IS_PADDING, /* it does nothing, unless it is patched */
		KSYM_MAY_JUMP,
		KSYM_DOES_JUMP,
		KSYM_DOES_CALL,
		KSYM_ENDS_PATH,
	} control;

	/* An indirect jump or call goes through this register, or else through its operand. */
	bool is_indirect;
	uint8_t through;
	uint64_t target; /* of a direct one */

	struct ksym_memory_operand operands[2];
	struct ksym_move moves[3]; /* all of them read the registers as they were before */
	uint8_t operand_count, move_count;

	/* If `bits` is not 0: those of this register that a constant picks out, as of a bit field.
	 */
	uint8_t masked;
	uint64_t bits;
	bool keeps_bits; /* and it clears the others, which may be the field */

	uint32_t changed; /* a bit for each register that it may change in some other way */
};

/*
 * For an architecture whose table has `registers`. An instruction that is not known changes every
 * register but the stack pointer.
 */
void ksym_disasm_effect(struct ksym_disasm *disasm, struct ksym_bytes code, uint64_t address,
			struct ksym_effect *effect);

static inline struct ksym_sum ksym_sum_of(unsigned int base, int64_t displacement)
{
	return (struct ksym_sum){ (uint8_t)base, KSYM_NO_REGISTER, .displacement = displacement };
}
