/* An architecture's general registers, by their numbers in DWARF, and how calls use them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define KSYM_REGISTER_LIMIT 32
#define KSYM_NO_REGISTER 0xff

struct ksym_arch_registers {
	const char *names[KSYM_REGISTER_LIMIT]; /* as an oops shows them, in lower case */
	uint8_t stack, frame, result;
	uint8_t link; /* 0 if a call pushes its return address */
	uint8_t arguments[8], argument_count;
	uint8_t pushed_by_call; /* in bytes */

	/* A bit for each register that a call may change, and each that may bring a result back. */
	uint32_t caller_saved, results;
	uint64_t tag_bits; /* of an address, which the processor ignores */
};
