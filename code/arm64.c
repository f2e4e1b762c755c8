#include "code/arm64.h"

#include <stdio.h>

#define ZERO_REGISTER 31

struct register_name {
	char text[4];
};

static struct register_name register_name(char width, uint32_t number, const char *last)
{
	struct register_name name;

	if (number % 32 == ZERO_REGISTER)
		snprintf(name.text, sizeof(name.text), "%s", last);
	else
		snprintf(name.text, sizeof(name.text), "%c%u", width, number % 32);
	return name;
}

bool ksym_arm64_atomic(uint32_t word, struct ksym_instruction *instruction)
{
	static const char *const operations[] = { "add",  "clr",  "eor",  "set",
						  "smax", "smin", "umax", "umin" };
	static const char *const sizes[] = { "b", "h", "", "" };
	const bool is_compare = (word & 0x3fa07c00) == 0x08a07c00;
	const bool is_swap = (word & 0x3f20fc00) == 0x38208000;
	const bool is_update = (word & 0x3f208c00) == 0x38200000;

	if (!is_compare && !is_swap && !is_update)
		return false;

	const bool acquires = word >> (is_compare ? 22 : 23) & 1;
	const bool releases = word >> (is_compare ? 15 : 22) & 1;
	const bool only_stores = is_update && !acquires && word % 32 == ZERO_REGISTER;
	const char *zero = word >> 30 == 3 ? "xzr" : "wzr";
	const char *stem = is_compare ? "cas" : is_swap ? "swp" : only_stores ? "st" : "ld";

	snprintf(instruction->mnemonic, sizeof(instruction->mnemonic), "%s%s%s%s%s", stem,
		 is_update ? operations[word >> 12 & 7] : "", acquires ? "a" : "",
		 releases ? "l" : "", sizes[word >> 30]);
	snprintf(instruction->operands, sizeof(instruction->operands), "%s%s%s, [%s]",
		 register_name(zero[0], word >> 16, zero).text, only_stores ? "" : ", ",
		 only_stores ? "" : register_name(zero[0], word, zero).text,
		 register_name('x', word >> 5, "sp").text);
	return true;
}
