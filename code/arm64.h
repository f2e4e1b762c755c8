/* The arm64 instructions that kernels spend time in and Capstone 4 does not know. */
#pragma once

#include "code/disasm.h"

/* Fills in the text of an atomic instruction of Armv8.1; false if `word` is none. */
bool ksym_arm64_atomic(uint32_t word, struct ksym_instruction *instruction);
