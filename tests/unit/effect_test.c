/* arm64's effects are held to Capstone's text for the same words, and x86's to the manuals. */
#include <stdio.h>

#include "base/text.h"
#include "disasm/effect.h"
#include "tests/unit/random.h"

#define NONE KSYM_NO_REGISTER

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8
};

static struct ksym_disasm *open_for(const char *arch)
{
	struct ksym_disasm *disasm;

	assert_int_equal(ksym_disasm_open(ksym_arch_from_name(arch), false, &disasm, KSYM_IGNORE),
			 0);
	return disasm;
}

static uint32_t written_by(const struct ksym_effect *effect)
{
	uint32_t written = effect->changed;

	for (size_t i = 0; i < effect->move_count; i++)
		if (effect->moves[i].kind != KSYM_MOVE_STORE)
			written |= 1U << effect->moves[i].reg;
	return written;
}

static void test_x86(void **state)
{
	const struct {
		struct ksym_bytes code;
		uint32_t written;
		uint8_t size, base, index;
		int64_t displacement;
		bool writes;
	} cases[] = {
		/* mov 0x18(%rdi),%rax */
		{ KSYM_LITERAL("\x48\x8b\x47\x18"), 1 << RAX, 8, RDI, NONE, 0x18, false },
		/* mov %esi,-0x8(%r8,%rcx,4) */
		{ KSYM_LITERAL("\x41\x89\x74\x88\xf8"), 0, 4, R8, RCX, -8, true },
		/* lock cmpxchg %edx,(%rdi) */
		{ KSYM_LITERAL("\xf0\x0f\xb1\x17"), 1 << RAX, 4, RDI, NONE, 0, true },
		/* lock xadd %edx,0x4(%rbx) */
		{ KSYM_LITERAL("\xf0\x0f\xc1\x53\x04"), 1 << RDX, 4, RBX, NONE, 4, true },
		/* xchg %rax,(%rsi) */
		{ KSYM_LITERAL("\x48\x87\x06"), 1 << RAX, 8, RSI, NONE, 0, true },
		/* testb $1,0xe(%rax) */
		{ KSYM_LITERAL("\xf6\x40\x0e\x01"), 0, 1, RAX, NONE, 0xe, false },
		/* cmp %rbx,(%rdx) */
		{ KSYM_LITERAL("\x48\x39\x1a"), 0, 8, RDX, NONE, 0, false },
		/* divl (%rsi) */
		{ KSYM_LITERAL("\xf7\x36"), 1 << RAX | 1 << RDX, 4, RSI, NONE, 0, false },
		/* rep movsb */
		{ KSYM_LITERAL("\xf3\xa4"), 1 << RCX | 1 << RSI | 1 << RDI, 1, RDI, NONE, 0, true },
		/* cmove %rsi,%rbx; lea 0x8(%rax),%rdx; mov %cl,%dl; pop %rbx; a long nop */
		{ KSYM_LITERAL("\x48\x0f\x44\xde"), .written = 1 << RBX },
		{ KSYM_LITERAL("\x48\x8d\x50\x08"), .written = 1 << RDX },
		{ KSYM_LITERAL("\x88\xca"), .written = 1 << RDX },
		{ KSYM_LITERAL("\x5b"), .written = 1 << RBX | 1 << RSP },
		{ KSYM_LITERAL("\x0f\x1f\x44\0\0"), .written = 0 },
	};
	KSYM_CLEANUP(ksym_disasm_freep) struct ksym_disasm *disasm = open_for("x86_64");
	struct ksym_effect effect;

	(void)state;
	for (size_t i = 0; i < KSYM_COUNT(cases); i++) {
		ksym_disasm_effect(disasm, cases[i].code, 0, &effect);
		assert_int_equal(effect.size, cases[i].code.size);
		assert_int_equal(written_by(&effect), cases[i].written);
		assert_int_equal(effect.operands->size, cases[i].size);
		if (!cases[i].size)
			continue;
		assert_int_equal(effect.operands->address.base, cases[i].base);
		assert_int_equal(effect.operands->address.index, cases[i].index);
		assert_int_equal(effect.operands->address.displacement, cases[i].displacement);
		assert_int_equal(effect.operands->writes, cases[i].writes);
	}
}

static void test_parts_of_registers(void **state)
{
	KSYM_CLEANUP(ksym_disasm_freep) struct ksym_disasm *x86 = open_for("x86_64");
	KSYM_CLEANUP(ksym_disasm_freep) struct ksym_disasm *arm64 = open_for("arm64");
	struct ksym_effect effect;

	(void)state;

	/* movzbl %ah,%edx copies no low bits. */
	ksym_disasm_effect(x86, KSYM_LITERAL("\x0f\xb6\xd4"), 0, &effect);
	assert_int_equal(effect.move_count, 0);
	assert_int_equal(effect.changed, 1 << RDX);

	/* smaddl x0, w1, w2, x3; umaddl; madd x0, x1, x2, x3 */
	ksym_disasm_effect(arm64, KSYM_LITERAL("\x20\x0c\x22\x9b"), 0, &effect);
	assert_int_equal(effect.moves->sum.extension, KSYM_SIGNED_INDEX);
	ksym_disasm_effect(arm64, KSYM_LITERAL("\x20\x0c\xa2\x9b"), 0, &effect);
	assert_int_equal(effect.moves->sum.extension, KSYM_UNSIGNED_INDEX);
	ksym_disasm_effect(arm64, KSYM_LITERAL("\x20\x0c\x02\x9b"), 0, &effect);
	assert_int_equal(effect.moves->sum.extension, KSYM_WHOLE_INDEX);
}

/* Of "x3", "w3" or "sp" at the start of the text; NONE for anything else. */
static unsigned int register_at(const char *text)
{
	if (ksym_starts_with(text, "sp"))
		return 31;
	return strchr("xw", *text) && ksym_is_digit((uint8_t)text[1]) ?
		       (unsigned int)strtoul(text + 1, NULL, 10) :
		       NONE;
}

static bool agrees_with_text(const struct ksym_effect *effect, const struct ksym_instruction *text)
{
	const struct ksym_memory_operand *operand = effect->operands;
	const char *address = strchr(text->operands, '[');
	const unsigned int first = register_at(text->operands);
	const bool is_load = ksym_starts_with(text->mnemonic, "ld");
	const bool is_atomic = is_load && operand->writes;

	if (!effect->operand_count || !address)
		return effect->control || first == NONE || written_by(effect) >> first & 1 ||
		       strstr("cmp cmn tst ccmp ccmn", text->mnemonic) || address;

	const char *second = address + strcspn(address, ",]");
	const bool has_second = *second == ',';

	return operand->address.base == register_at(address + 1) &&
	       operand->address.index == (has_second ? register_at(second + 2) : NONE) &&
	       operand->address.displacement ==
		       (has_second && second[2] == '#' ? strtoll(second + 3, NULL, 0) : 0) &&
	       (is_atomic || operand->writes != is_load) &&
	       (!is_load || is_atomic || first == NONE || written_by(effect) >> first & 1) &&
	       (!strpbrk(second + strcspn(second, "]"), ",!") ||
		written_by(effect) >> operand->address.base & 1);
}

static void test_arm64(void **state)
{
	KSYM_CLEANUP(ksym_disasm_freep) struct ksym_disasm *disasm = open_for("arm64");
	size_t operands = 0, disagreements = 0;
	struct ksym_instruction text;
	struct ksym_effect effect;

	(void)state;
	for (size_t i = 0; i < 100000; i++) {
		const uint32_t word = (uint32_t)below(1ULL << 32);
		const uint8_t bytes[] = { (uint8_t)word, (uint8_t)(word >> 8),
					  (uint8_t)(word >> 16), (uint8_t)(word >> 24) };
		const struct ksym_bytes code = { bytes, sizeof(bytes) };

		ksym_disasm_decode(disasm, code, 0, &text);
		ksym_disasm_effect(disasm, code, 0, &effect);

		/* Capstone 5 adds vector and other instructions that no kernel function uses. */
		if (!text.known || (word & 0x18000000) == 0 ||
		    ksym_starts_with(text.mnemonic, "ldra") ||
		    strstr("stgp rmif setf8 setf16 cmpp", text.mnemonic))
			continue;
		operands += effect.operand_count;
		if (!agrees_with_text(&effect, &text) && disagreements++ < 20)
			fprintf(stderr, "%08x %s %s\n", word, text.mnemonic, text.operands);
	}
	assert_int_equal(disagreements, 0);
	assert_true(operands > 5000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_x86),
		cmocka_unit_test(test_parts_of_registers),
		cmocka_unit_test(test_arm64),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
