#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/library.h"
#include "disasm/private.h"

#ifdef KSYM_WITHOUT_capstone

int ksym_disasm_open(struct ksym_arch arch, bool thumb, struct ksym_disasm **out,
		     struct ksym_error *err)
{
	(void)arch, (void)thumb, (void)out;
	return ksym_fail(err, KSYM_EUNSUPPORTED, KSYM_BUILT_WITHOUT("Capstone"));
}

void ksym_disasm_free(struct ksym_disasm *disasm)
{
	(void)disasm;
}

void ksym_disasm_decode(struct ksym_disasm *disasm, struct ksym_bytes code, uint64_t address,
			struct ksym_instruction *instruction)
{
	(void)disasm, (void)code, (void)address, (void)instruction;
}

void ksym_disasm_effect(struct ksym_disasm *disasm, struct ksym_bytes code, uint64_t address,
			struct ksym_effect *effect)
{
	(void)disasm, (void)code, (void)address, (void)effect;
}

#else

#include <capstone/capstone.h>

/* Capstone's structures change with its major version, so load the one that we were built for. */
#define SONAME_OF(major) "libcapstone.so." #major
#define SONAME(major) SONAME_OF(major)
#define LIBCAPSTONE(X) X(cs_open) X(cs_option) X(cs_malloc) X(cs_disasm_iter) X(cs_free) X(cs_close)
KSYM_LIBRARY(capstone, SONAME(CS_API_MAJOR), "disassembly", LIBCAPSTONE);

#if CS_API_MAJOR >= 6
#define CS_ARCH_ARM64 CS_ARCH_AARCH64
#define CS_ARCH_SYSZ CS_ARCH_SYSTEMZ
#define CS_MODE_RISCVC (CS_MODE_RISCV_C | CS_MODE_RISCV_A | CS_MODE_RISCV_FD)
#endif

static const struct dialect {
	cs_arch arch;
	cs_mode mode_32, mode_64;
	const char *calls, *jumps; /* the mnemonics of relative ones, for fnmatch() */
} dialects[] = {
	[KSYM_ISA_X86] = { CS_ARCH_X86, CS_MODE_32, CS_MODE_64, "*call*", "*" },
	[KSYM_ISA_ARM] = { CS_ARCH_ARM, CS_MODE_ARM, 0, "bl?(x|[a-z][a-z])", "?(c)b*" },
	[KSYM_ISA_ARM64] = { CS_ARCH_ARM64, 0, CS_MODE_ARM, "bl", "?([ct])b*" },
	[KSYM_ISA_PPC] = { CS_ARCH_PPC, 0, CS_MODE_64, "b?(c)l", "b*" },
	[KSYM_ISA_S390] = { CS_ARCH_SYSZ, 0, CS_MODE_BIG_ENDIAN, "bras?(l)", "@(*j*|br*)" },
#if CS_API_MAJOR >= 5
	[KSYM_ISA_RISCV] = { CS_ARCH_RISCV, CS_MODE_RISCV32 | CS_MODE_RISCVC,
			     CS_MODE_RISCV64 | CS_MODE_RISCVC, "jal", "?(c.)@(b*|j)" },
#endif
};

struct ksym_disasm {
	struct ksym_arch arch;
	bool thumb;
	enum ksym_isa isa;
	csh handle;
	cs_insn *decoded;

	/* For the effects of x86 instructions. Details would slow the text down. */
	csh detailed_handle;
	cs_insn *detailed;
};

static bool start_capstone(struct ksym_disasm *disasm)
{
	const struct dialect *dialect = &dialects[disasm->isa];
	cs_mode mode = disasm->arch.word_size == 8 ? dialect->mode_64 : dialect->mode_32;

	if (disasm->thumb)
		mode = CS_MODE_THUMB;
	if (ksym_code_is_big_endian(disasm->arch))
		mode |= CS_MODE_BIG_ENDIAN;
	if (capstone.cs_open(dialect->arch, mode, &disasm->handle) != CS_ERR_OK)
		return false;
	if (dialect->arch != CS_ARCH_X86)
		return true;
	capstone.cs_option(disasm->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	return capstone.cs_open(dialect->arch, mode, &disasm->detailed_handle) == CS_ERR_OK &&
	       capstone.cs_option(disasm->detailed_handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK;
}

int ksym_disasm_open(struct ksym_arch arch, bool thumb, struct ksym_disasm **out,
		     struct ksym_error *err)
{
	const struct ksym_arch_info *info = ksym_arch_info(arch);

	if (!arch.machine)
		return ksym_fail(err, KSYM_EUNSUPPORTED, "the architecture is not known");
	if (!info->isa)
		return ksym_fail(err, KSYM_EUNSUPPORTED, "ksym cannot disassemble code for %s",
				 ksym_arch_describe(arch));
	if (capstone_load(err))
		return (int)err->status;

	KSYM_CLEANUP(ksym_disasm_freep) struct ksym_disasm *disasm = calloc(1, sizeof(*disasm));

	if (!disasm)
		return ksym_fail_memory(err);
	*disasm = (struct ksym_disasm){ arch, thumb && info->has_thumb, .isa = info->isa };
	if (disasm->isa >= KSYM_COUNT(dialects) || !start_capstone(disasm))
		return ksym_fail(err, KSYM_EUNSUPPORTED, "Capstone %d cannot disassemble %s code",
				 CS_API_MAJOR, ksym_arch_describe(arch));
	disasm->decoded = capstone.cs_malloc(disasm->handle);
	if (disasm->detailed_handle)
		disasm->detailed = capstone.cs_malloc(disasm->detailed_handle);
	if (!disasm->decoded || (disasm->detailed_handle && !disasm->detailed))
		return ksym_fail_memory(err);
	*out = KSYM_TAKE(disasm);
	return 0;
}

void ksym_disasm_free(struct ksym_disasm *disasm)
{
	if (!disasm)
		return;
	if (disasm->decoded)
		capstone.cs_free(disasm->decoded, 1);
	if (disasm->handle)
		capstone.cs_close(&disasm->handle);
	if (disasm->detailed)
		capstone.cs_free(disasm->detailed, 1);
	if (disasm->detailed_handle)
		capstone.cs_close(&disasm->detailed_handle);
	free(disasm);
}

/* Outside x86, an instruction's first bits give its size. */
static size_t size_by_first_bits(const struct ksym_disasm *disasm, struct ksym_bytes code)
{
	if (disasm->isa == KSYM_ISA_S390)
		return code.data[0] < 0x40 ? 2 : code.data[0] < 0xc0 ? 4 : 6;
	if (disasm->isa == KSYM_ISA_RISCV)
		return (code.data[0] & 3) == 3 ? 4 : 2;
	if (disasm->thumb)
		return code.size > 1 && code.data[1] >= 0xe8 ? 4 : 2;
	return 4;
}

/* True if Capstone takes all of `code` for one instruction. */
static bool run_capstone(struct ksym_disasm *disasm, struct ksym_bytes code, uint64_t address)
{
	return capstone.cs_disasm_iter(disasm->handle, &code.data, &code.size, &address,
				       disasm->decoded) &&
	       !code.size;
}

/* The last operand, if it is a bare number; else NULL. */
static const char *last_number(const char *operands, uint64_t *value)
{
	const char *space = strrchr(operands, ' '), *start = space ? space + 1 : operands;
	const char *digits = start + (*start == '#');
	char *end;

	*value = strtoull(digits, &end, 0);
	return end > digits && !*end ? start : NULL;
}

static enum ksym_reference reference_by(const struct dialect *dialect, const char *mnemonic)
{
	if (fnmatch(dialect->calls, mnemonic, FNM_EXTMATCH) == 0)
		return KSYM_CALLS;
	if (fnmatch(dialect->jumps, mnemonic, FNM_EXTMATCH) == 0)
		return KSYM_JUMPS;
	return strcmp(mnemonic, "adrp") == 0 ? KSYM_REFERS_TO_PAGE : KSYM_REFERS_TO_DATA;
}

/*
 * A number is a relative address if it moves when the instruction does. That holds on every
 * architecture and in every version of Capstone, which its own classes of instruction do not.
 */
static void find_target(struct ksym_disasm *disasm, struct ksym_bytes code, uint64_t address,
			struct ksym_instruction *instruction)
{
	const uint64_t page = 4096;
	uint64_t here, moved;
	const char *number = last_number(instruction->operands, &here);

	if (!number || !run_capstone(disasm, code, address ^ page) ||
	    !last_number(disasm->decoded->op_str, &moved))
		return;

	const enum ksym_reference reference =
		reference_by(&dialects[disasm->isa], instruction->mnemonic);

	/* For RISC-V alone, Capstone may give a branch's distance. */
	if (moved == here && disasm->isa == KSYM_ISA_RISCV && reference != KSYM_REFERS_TO_DATA)
		here += address;
	else if (moved == here)
		return;
	instruction->reference = reference;
	instruction->target = disasm->arch.word_size == 4 ? (uint32_t)here : here;
	instruction->target_column = (uint8_t)(number - instruction->operands);
}

static void set_text(struct ksym_instruction *instruction, const char *mnemonic,
		     const char *operands)
{
	snprintf(instruction->mnemonic, sizeof(instruction->mnemonic), "%s", mnemonic);
	snprintf(instruction->operands, sizeof(instruction->operands), "%s", operands);
}

static void set_unknown(const struct ksym_disasm *disasm, struct ksym_bytes code,
			struct ksym_instruction *instruction)
{
	struct ksym_cursor cursor = ksym_cursor_at(code, 0, ksym_code_is_big_endian(disasm->arch));
	bool is_word = code.size == 4 && !disasm->thumb && disasm->isa != KSYM_ISA_X86;
	char text[sizeof(instruction->operands)] = "";
	size_t length = 0;

	if (is_word)
		snprintf(text, sizeof(text), "0x%08" PRIx32, ksym_cursor_u32(&cursor));
	while (ksym_cursor_left(&cursor) && length + sizeof(", 0x00") < sizeof(text))
		length += (size_t)snprintf(text + length, sizeof(text) - length, "%s0x%02x",
					   length ? ", " : "", ksym_cursor_u8(&cursor));
	set_text(instruction, is_word ? ".inst" : ".byte", text);
}

/* Instructions that are newer than Capstone 4. */
static bool set_recent(struct ksym_disasm *disasm, struct ksym_bytes code, size_t prefix_size,
		       struct ksym_instruction *instruction)
{
	struct ksym_x86_recent recent;

	if (disasm->isa == KSYM_ISA_ARM64)
		return ksym_arm64_recent(ksym_u32_at(code, 0, false), instruction);
	if (disasm->isa != KSYM_ISA_X86 ||
	    !ksym_x86_recent(code, prefix_size, disasm->arch.word_size == 8, &recent))
		return false;
	if (!recent.old_size)
		set_text(instruction, recent.name, "");
	else if (run_capstone(disasm, (struct ksym_bytes){ recent.old, recent.old_size }, 0))
		set_text(instruction, recent.name ?: disasm->decoded->mnemonic,
			 disasm->decoded->op_str);
	return *instruction->mnemonic;
}

/* Capstone leaves out the target of a PowerPC branch to itself, as a module's calls are. */
static void add_own_address(const struct ksym_disasm *disasm, struct ksym_bytes code,
			    uint64_t address, struct ksym_instruction *instruction)
{
	const uint32_t word = ksym_u32_at(code, 0, disasm->arch.big_endian);
	const size_t length = strlen(instruction->operands);

	if ((word & 0xfffffffe) != 0x48000000 && (word & 0xfc00fffe) != 0x40000000)
		return;
	snprintf(instruction->operands + length, sizeof(instruction->operands) - length,
		 "%s0x%" PRIx64, length ? ", " : "", address);
	instruction->reference = word & 1 ? KSYM_CALLS : KSYM_JUMPS;
	instruction->target = address;
	instruction->target_column = (uint8_t)(length ? length + 2 : 0);
}

static bool set_by_capstone(struct ksym_disasm *disasm, struct ksym_bytes code, uint64_t address,
			    struct ksym_instruction *instruction)
{
	if (!run_capstone(disasm, code, address))
		return false;
	set_text(instruction, disasm->decoded->mnemonic, disasm->decoded->op_str);
	find_target(disasm, code, address, instruction);
	if (disasm->isa == KSYM_ISA_PPC && !instruction->reference)
		add_own_address(disasm, code, address, instruction);
	return true;
}

void ksym_disasm_decode(struct ksym_disasm *disasm, struct ksym_bytes code, uint64_t address,
			struct ksym_instruction *instruction)
{
	struct ksym_x86_shape shape = { 0 };

	if (disasm->isa == KSYM_ISA_X86)
		shape = ksym_x86_measure(code, disasm->arch.word_size == 8);
	else
		shape.size = size_by_first_bits(disasm, code);

	const bool is_whole = shape.size <= code.size;

	code = ksym_bytes_slice(code, 0, shape.size);
	*instruction = (struct ksym_instruction){ .size = (uint8_t)code.size };
	instruction->known =
		is_whole && (set_recent(disasm, code, shape.prefix_size, instruction) ||
			     set_by_capstone(disasm, code, address, instruction));
	if (!instruction->known)
		set_unknown(disasm, code, instruction);
	if (!instruction->reference)
		instruction->target_column = (uint8_t)strlen(instruction->operands);
	if (is_whole && shape.rip_relative) {
		instruction->reference = KSYM_REFERS_TO_DATA;
		instruction->target = address + code.size + (uint64_t)shape.displacement;
	} else if (is_whole) {
		const uint64_t mask = disasm->arch.word_size == 4 ? UINT32_MAX : UINT64_MAX;

		instruction->immediate = (uint64_t)shape.immediate & mask;
		instruction->displacement = (uint64_t)shape.displacement & mask;
	}
}

void ksym_disasm_effect(struct ksym_disasm *disasm, struct ksym_bytes code, uint64_t address,
			struct ksym_effect *effect)
{
	const size_t size = disasm->isa == KSYM_ISA_X86 ? ksym_x86_measure(code, true).size : 4;

	code = ksym_bytes_slice(code, 0, size);
	*effect = (struct ksym_effect){ (uint8_t)code.size, .through = KSYM_NO_REGISTER };
	if (disasm->isa == KSYM_ISA_ARM64 && code.size == size)
		ksym_arm64_effect(ksym_u32_at(code, 0, false), address, effect);
	else if (disasm->detailed &&
		 capstone.cs_disasm_iter(disasm->detailed_handle, &code.data, &code.size, &address,
					 disasm->detailed) &&
		 !code.size)
		ksym_x86_effect(disasm->detailed, effect);
	else
		effect->changed = ~(1U << ksym_arch_info(disasm->arch)->registers->stack);
}

#endif
