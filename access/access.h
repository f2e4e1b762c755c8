/*
 * Which pointer, struct and member an instruction uses, on x86-64 and arm64. A function is analysed
 * once, from its file, and then answers for any of its instructions. One thread uses an analysis.
 */
#pragma once

#include "disasm/effect.h"
#include "kernel/kernel.h"

/* A longer expression is not given. */
#define KSYM_EXPRESSION_SIZE 160

/* Of a function that is analysed. */
#define KSYM_INSTRUCTION_LIMIT 32768

/* In the source's own names. What cannot be established is empty. */
struct ksym_access_name {
	char pointer[KSYM_EXPRESSION_SIZE]; /* "dev->queue"; or "&jiffies" for a variable */
	char structure[KSYM_EXPRESSION_SIZE]; /* what that points to, without "struct " */
	char member[KSYM_EXPRESSION_SIZE]; /* "stats.errors", "slots[i]"; "slots[]" if any may be */
	char expression[KSYM_EXPRESSION_SIZE]; /* the whole: "dev->queue->stats.errors" */
	const char *keyword; /* "struct" or "union"; NULL without `structure` */
	int64_t offset; /* from where the pointer points, leaving out what an index adds */
};

struct ksym_analysis;

/*
 * Analyses the function that holds an answer, together with its cold part. It uses the DWARF, or
 * else the prototype in the BTF. KSYM_EUNSUPPORTED on other architectures. Whether the files are
 * the right build is for the caller to judge, by the answer's flags.
 */
int ksym_analysis_open(struct ksym_kernel *kernel, const struct ksym_answer *answer,
		       struct ksym_analysis **out, struct ksym_error *err);
void ksym_analysis_free(struct ksym_analysis *analysis);
KSYM_DEFINE_FREEP(ksym_analysis);

/* The instruction `offset` bytes into that answer's symbol, as the file has it; NULL if none. */
const struct ksym_effect *ksym_analysis_effect(const struct ksym_analysis *analysis,
					       uint64_t offset);

/* Names one of that instruction's memory operands. False if nothing can be said. */
bool ksym_analysis_name(struct ksym_analysis *analysis, uint64_t offset, size_t operand,
			struct ksym_access_name *name);
