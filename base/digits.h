/* Numbers as text, several times faster than sprintf(). */
#pragma once

#include <endian.h>

#include "base/bytes.h"

#define KSYM_HEX_ROOM 16

/* A word whose eight bytes all have this value. */
#define KSYM_EACH_BYTE(value) (0x0101010101010101U * (value))

/* All eight digits at once, in the order of memory. */
static inline uint64_t ksym_hex_digits(uint32_t value)
{
	uint64_t nibbles = value;

	nibbles = (nibbles | nibbles << 16) & 0x0000ffff0000ffff;
	nibbles = (nibbles | nibbles << 8) & 0x00ff00ff00ff00ff;
	nibbles = (nibbles | nibbles << 4) & KSYM_EACH_BYTE(0xf);

	const uint64_t letters = (nibbles + KSYM_EACH_BYTE(0x10 - 10)) >> 4 & KSYM_EACH_BYTE(1);

	return htobe64(nibbles + KSYM_EACH_BYTE('0') + letters * ('a' - '0' - 10));
}

/* Pads to `digits`, from 1 to 16, and returns the end. It may overwrite all the room. */
static inline char *ksym_put_hex(char to[static KSYM_HEX_ROOM], uint64_t value, unsigned int digits)
{
	const size_t length = ksym_max(digits, 16 - (unsigned int)__builtin_clzll(value | 1) / 4);
	const uint64_t leading = value << (64 - 4 * length);

	memcpy(to, &(uint64_t){ ksym_hex_digits((uint32_t)(leading >> 32)) }, 8);
	memcpy(to + 8, &(uint64_t){ ksym_hex_digits((uint32_t)leading) }, 8);
	return to + length;
}
