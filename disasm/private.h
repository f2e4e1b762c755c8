/* What ksym decodes itself, because Capstone 4 lacks it or mistakes it for something else. */
#pragma once

#include "disasm/effect.h"

#define KSYM_X86_SIZE_LIMIT 15

/* The shape of an x86 instruction, from its encoding alone. */
struct ksym_x86_shape {
	size_t size; /* more than there are bytes if it is cut short */
	size_t prefix_size;
	bool rip_relative;
	/* Each is 0 unless it is wide enough for an address. */
	int32_t displacement;
	int64_t immediate;
};

struct ksym_x86_shape ksym_x86_measure(struct ksym_bytes code, bool long_mode);

struct ksym_x86_recent {
	const char *name; /* NULL if it is that of the old instruction */
	uint8_t old[KSYM_X86_SIZE_LIMIT]; /* has the same operands, for Capstone to spell out */
	size_t old_size; /* 0 if there are no operands */
};

/* Each is false for an instruction that can be left to Capstone. The second fills in the text. */
bool ksym_x86_recent(struct ksym_bytes code, size_t prefix_size, bool long_mode,
		     struct ksym_x86_recent *recent);
bool ksym_arm64_recent(uint32_t word, struct ksym_instruction *instruction);

/* These add to an effect that has only its size. */
struct cs_insn;
void ksym_x86_effect(const struct cs_insn *insn, struct ksym_effect *effect);
void ksym_arm64_effect(uint32_t word, uint64_t address, struct ksym_effect *effect);

/* Always true. Only a store needs no register. */
static inline bool ksym_effect_move(struct ksym_effect *effect, struct ksym_move move)
{
	if (move.reg != KSYM_NO_REGISTER || move.kind == KSYM_MOVE_STORE)
		effect->moves[effect->move_count++] = move;
	return true;
}

/* An AND keeps a field's bits or clears them. A mask that keeps a word's top bit clears. */
static inline uint64_t ksym_fewer_bits(uint64_t mask)
{
	return mask >> 31 & 1 ? ~mask : mask;
}
