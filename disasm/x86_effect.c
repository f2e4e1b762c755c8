/* The effects of x86-64 instructions, from Capstone's details in Intel's order of operands. */
#include "disasm/private.h"

#ifndef KSYM_WITHOUT_capstone

#include <capstone/capstone.h>

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP
};

#define LEGACY(x)                                                                                \
	{                                                                                        \
		X86_REG_R##x##X, X86_REG_E##x##X, X86_REG_##x##X, X86_REG_##x##L, X86_REG_##x##H \
	}
#define POINTER(x)                                                      \
	{                                                               \
		X86_REG_R##x, X86_REG_E##x, X86_REG_##x, X86_REG_##x##L \
	}
#define NUMBERED(n)                                                             \
	{                                                                       \
		X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B \
	}

/* The number of the general register that this is a part of. */
static uint8_t number_of(unsigned int reg)
{
	static const uint16_t parts[][5] = {
		LEGACY(A),    LEGACY(D),    LEGACY(C),	  LEGACY(B),	POINTER(SI),  POINTER(DI),
		POINTER(BP),  POINTER(SP),  NUMBERED(8),  NUMBERED(9),	NUMBERED(10), NUMBERED(11),
		NUMBERED(12), NUMBERED(13), NUMBERED(14), NUMBERED(15),
	};

	for (size_t i = 0; reg && i < KSYM_COUNT(parts); i++)
		for (size_t j = 0; j < KSYM_COUNT(*parts); j++)
			if (parts[i][j] == reg)
				return (uint8_t)i;
	return KSYM_NO_REGISTER;
}

static uint8_t register_in(const cs_x86_op *operand)
{
	return operand->type == X86_OP_REG ? number_of(operand->reg) : KSYM_NO_REGISTER;
}

/* ah and its kin are the second byte. */
static bool is_high_byte(const cs_x86_op *operand)
{
	return operand->type == X86_OP_REG &&
	       (operand->reg == X86_REG_AH || operand->reg == X86_REG_BH ||
		operand->reg == X86_REG_CH || operand->reg == X86_REG_DH);
}

static uint32_t bit_of(uint8_t reg)
{
	return reg == KSYM_NO_REGISTER ? 0 : 1U << reg;
}

static struct ksym_sum address_of(const cs_insn *insn, const cs_x86_op *operand)
{
	const bool is_relative = operand->mem.base == X86_REG_RIP;
	const uint64_t origin = is_relative ? insn->address + insn->size : 0;

	return (struct ksym_sum){ number_of(operand->mem.base),
				  number_of(operand->mem.index),
				  KSYM_WHOLE_INDEX,
				  operand->mem.scale,
				  (int64_t)(origin + (uint64_t)operand->mem.disp),
				  insn->detail->x86.encoding.disp_offset,
				  .is_relative = is_relative };
}

/* Capstone's own flags for reading and writing are often wrong. */
static bool keeps_first_operand(const cs_insn *insn)
{
	static const uint16_t readers[] = { X86_INS_CMP,   X86_INS_TEST,  X86_INS_BT,
					    X86_INS_PUSH,  X86_INS_CALL,  X86_INS_JMP,
					    X86_INS_MUL,   X86_INS_DIV,	  X86_INS_IDIV,
					    X86_INS_CMPSB, X86_INS_CMPSQ, X86_INS_CLFLUSH };

	for (size_t i = 0; i < KSYM_COUNT(readers); i++)
		if (insn->id == readers[i])
			return true;
	return insn->id == X86_INS_IMUL && insn->detail->x86.op_count == 1;
}

static uint64_t bits_touched(const cs_insn *insn)
{
	const cs_x86_op *source = &insn->detail->x86.operands[1];

	if (insn->detail->x86.op_count != 2 || source->type != X86_OP_IMM)
		return 0;

	if ((insn->id == X86_INS_SHR || insn->id == X86_INS_SAR) && source[-1].type == X86_OP_REG)
		return UINT64_MAX << (source->imm & 63);

	/* In memory it clears the other bits. In a register it may do either. */
	if (insn->id == X86_INS_AND && source[-1].type == X86_OP_MEM)
		return ~(uint64_t)source->imm;
	if (insn->id == X86_INS_AND)
		return ksym_fewer_bits((uint64_t)source->imm);
	return insn->id == X86_INS_TEST || insn->id == X86_INS_OR ? (uint64_t)source->imm : 0;
}

static bool is_string_operation(const cs_x86 *x86)
{
	return x86->opcode[0] >= 0xa4 && x86->opcode[0] <= 0xaf && x86->opcode[0] / 2 != 0xa8 / 2;
}

static void add_operands(const cs_insn *insn, struct ksym_effect *effect)
{
	const cs_x86 *x86 = &insn->detail->x86;

	if (insn->id == X86_INS_LEA || strncmp(insn->mnemonic, "prefetch", 8) == 0)
		return;
	for (size_t i = 0; i < x86->op_count && effect->operand_count < 2; i++) {
		const cs_x86_op *operand = &x86->operands[i];

		if (operand->type != X86_OP_MEM)
			continue;
		effect->operands[effect->operand_count++] = (struct ksym_memory_operand){
			address_of(insn, operand),
			operand->size,
			(!i && !keeps_first_operand(insn)) || insn->id == X86_INS_XCHG,
			operand->mem.segment == X86_REG_GS || operand->mem.segment == X86_REG_FS,
			is_string_operation(x86) && x86->prefix[0],
			bits_touched(insn),
		};
	}
}

static void set_sum(struct ksym_effect *effect, const cs_x86_op *to, struct ksym_sum sum)
{
	const bool is_constant = sum.base == KSYM_NO_REGISTER && sum.index == KSYM_NO_REGISTER;

	if (is_constant && to->size == 4)
		sum.displacement = (uint32_t)sum.displacement;
	ksym_effect_move(
		effect,
		(struct ksym_move){ to->size == 8 || is_constant ? KSYM_MOVE_SUM : KSYM_MOVE_NARROW,
				    register_in(to), .sum = sum });
}

/* For an instruction that writes a whole register. False if it is none that is followed. */
static bool add_assignment(const cs_insn *insn, struct ksym_effect *effect)
{
	const cs_x86 *x86 = &insn->detail->x86;
	const cs_x86_op *to = &x86->operands[0], *from = &x86->operands[1];
	const uint8_t reg = register_in(to), source = register_in(from);
	struct ksym_sum sum =
		ksym_sum_of(KSYM_NO_REGISTER, from->type == X86_OP_IMM ? from->imm : 0);
	struct ksym_move move = { KSYM_MOVE_LOAD, reg, from->size, effect->operands[0].address };

	sum.field = x86->encoding.imm_offset;
	if ((from->type == X86_OP_REG && source == KSYM_NO_REGISTER) || is_high_byte(from))
		return false;
	switch (insn->id) {
	case X86_INS_LEA:
		sum = address_of(insn, from);
		break;
	case X86_INS_MOV:
	case X86_INS_MOVABS:
	case X86_INS_MOVZX:
	case X86_INS_MOVSX:
	case X86_INS_MOVSXD:
		sum.base = source;
		if (from->type == X86_OP_REG && from->size < 8)
			move = (struct ksym_move){ KSYM_MOVE_NARROW, reg, .sum = sum };
		else if (from->type != X86_OP_MEM)
			break;
		return ksym_effect_move(effect, move);
	case X86_INS_ADD:
	case X86_INS_SUB:
		move.kind = KSYM_MOVE_ADD_LOAD;
		if (from->type == X86_OP_MEM)
			return insn->id == X86_INS_ADD && to->size == 8 &&
			       ksym_effect_move(effect, move);
		sum.base = reg;
		sum.index = source;
		sum.scale = insn->id == X86_INS_ADD ? 1 : -1;
		sum.displacement *= sum.scale;
		break;
	case X86_INS_SHL:
		if (from->type != X86_OP_IMM || (uint64_t)from->imm > 30)
			return false;
		sum = (struct ksym_sum){ KSYM_NO_REGISTER, reg, .scale = 1 << from->imm };
		break;
	case X86_INS_IMUL:
		if (x86->op_count != 3 || from->type != X86_OP_REG)
			return false;
		sum = (struct ksym_sum){ KSYM_NO_REGISTER, source, .scale = x86->operands[2].imm };
		break;
	case X86_INS_XOR:
		if (source != reg)
			return false;
		break;
	default:
		return false;
	}
	set_sum(effect, to, sum);
	return true;
}

static void move_stack(struct ksym_effect *effect, uint8_t from, int64_t distance)
{
	ksym_effect_move(effect, (struct ksym_move){ KSYM_MOVE_SUM, RSP,
						     .sum = ksym_sum_of(from, distance) });
}

/* False if the instruction is none that is followed. */
static bool add_moves(const cs_insn *insn, struct ksym_effect *effect)
{
	const cs_x86 *x86 = &insn->detail->x86;
	const cs_x86_op *first = &x86->operands[0];
	const uint8_t reg = x86->op_count ? register_in(first) : KSYM_NO_REGISTER;

	switch (insn->id) {
	case X86_INS_PUSH:
	case X86_INS_PUSHFQ:
		move_stack(effect, RSP, -8);
		return ksym_effect_move(effect, (struct ksym_move){ KSYM_MOVE_STORE, reg, 8,
								    ksym_sum_of(RSP, -8) });
	case X86_INS_POP:
	case X86_INS_POPFQ:
		move_stack(effect, RSP, 8);
		return ksym_effect_move(
			effect, (struct ksym_move){ KSYM_MOVE_LOAD, reg, 8, ksym_sum_of(RSP, 0) });
	case X86_INS_LEAVE:
		move_stack(effect, RBP, 8);
		effect->changed = bit_of(RBP);
		return true;
	case X86_INS_CDQE:
		return ksym_effect_move(effect, (struct ksym_move){ KSYM_MOVE_NARROW, RAX,
								    .sum = ksym_sum_of(RAX, 0) });
	case X86_INS_INC:
	case X86_INS_DEC:
		if (reg == KSYM_NO_REGISTER || first->size < 4)
			return false;
		set_sum(effect, first, ksym_sum_of(reg, insn->id == X86_INS_INC ? 1 : -1));
		return true;
	default:
		break;
	}
	if (insn->id == X86_INS_MOV && first->type == X86_OP_MEM)
		return ksym_effect_move(effect,
					(struct ksym_move){ KSYM_MOVE_STORE, register_in(first + 1),
							    first->size, address_of(insn, first) });
	return x86->op_count >= 2 && reg != KSYM_NO_REGISTER && first->size >= 4 &&
	       add_assignment(insn, effect);
}

static uint32_t find_changed(const cs_insn *insn)
{
	const cs_detail *detail = insn->detail;
	const cs_x86_op *operands = detail->x86.operands;
	uint32_t changed = 0;

	for (size_t i = 0; i < detail->regs_write_count; i++)
		changed |= bit_of(number_of(detail->regs_write[i]));
	if (detail->x86.op_count && !keeps_first_operand(insn))
		changed |= bit_of(register_in(&operands[0]));
	if (insn->id == X86_INS_XCHG || insn->id == X86_INS_XADD || insn->id == X86_INS_MULX)
		changed |= bit_of(register_in(&operands[1]));
	if (insn->id == X86_INS_CMPXCHG || insn->id == X86_INS_VMCALL ||
	    insn->id == X86_INS_VMMCALL)
		changed |= bit_of(RAX);
	if (is_string_operation(&detail->x86))
		changed |= bit_of(RCX) | bit_of(RDI);
	return changed;
}

static bool is_in_group(const cs_insn *insn, uint8_t group)
{
	return memchr(insn->detail->groups, group, insn->detail->groups_count);
}

void ksym_x86_effect(const struct cs_insn *insn, struct ksym_effect *effect)
{
	const cs_x86_op *first = &insn->detail->x86.operands[0];

	if (insn->id == X86_INS_NOP) {
		effect->control = KSYM_IS_PADDING;
		return;
	}
	add_operands(insn, effect);
	if (is_in_group(insn, X86_GRP_RET) || is_in_group(insn, X86_GRP_IRET) ||
	    insn->id == X86_INS_INT3) {
		effect->control = KSYM_ENDS_PATH;
	} else if (insn->id == X86_INS_CALL || is_in_group(insn, X86_GRP_JUMP)) {
		effect->control = insn->id == X86_INS_CALL ? KSYM_DOES_CALL :
				  insn->id == X86_INS_JMP  ? KSYM_DOES_JUMP :
							     KSYM_MAY_JUMP;
		effect->is_indirect = first->type != X86_OP_IMM;
		effect->through = register_in(first);
		effect->target = effect->is_indirect ? 0 : (uint64_t)first->imm;
	} else if (!add_moves(insn, effect)) {
		effect->changed = find_changed(insn);
		effect->masked = register_in(first);
		effect->keeps_bits = insn->id == X86_INS_AND && !(first[1].imm >> 31 & 1);
		if (effect->masked != KSYM_NO_REGISTER)
			effect->bits = bits_touched(insn) << (is_high_byte(first) ? 8 : 0);
	}
}

#endif
