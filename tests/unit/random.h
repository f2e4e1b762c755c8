/* cmocka, and seeded random numbers that are the same on every machine. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/hash.h"

static uint64_t random_state = 1;

static inline uint64_t below(uint64_t limit)
{
	return ksym_hash_word(ksym_hash_word(1, ++random_state), 0) % limit;
}

#define ANY(array) ((array)[below(KSYM_COUNT(array))])
