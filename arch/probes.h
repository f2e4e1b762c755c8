/* What an architecture adds to the kernel's rules on where ftrace, kprobes and fentry attach. */
#pragma once

#include "base/bytes.h"

enum ksym_truth {
	KSYM_UNKNOWN,
	KSYM_NO,
	KSYM_YES,
};

/* The instruction that a probe on a function would replace, where that is not ftrace's. */
struct ksym_first_instruction {
	uint8_t offset; /* into the function */
	enum ksym_truth takes_kprobe;
	bool may_be_nop; /* as the kernel runs it; fentry can replace such a NOP */
	bool is_branch; /* which becomes that NOP only if a table of patches lists it */
};

/* A version is that of the first Linux with the feature, or NULL if none has it. */
struct ksym_arch_probes {
	/* ftrace's entry for a function, plus `site_lead`, is at most `site_reach` into it. */
	uint8_t site_lead, site_reach;
	struct ksym_bytes site_code[2]; /* how the code that an entry points to may start */
	const char *site_follows_start_since; /* ftrace leaves the first instruction alone */

	/* Pairs of symbols around code that takes no kprobe on this architecture. */
	const char *blacklisted[5][2];
	struct ksym_first_instruction (*first_instruction)(struct ksym_bytes function);

	/* How many words of arguments fentry takes: `few`, and from a version on `many`. */
	uint8_t few_words, many_words;
	const char *many_words_since;
};

#define KSYM_TEXT_BOUNDS(name)                                 \
	{                                                      \
		"__" name "_text_start", "__" name "_text_end" \
	}

extern const struct ksym_arch_probes ksym_x86_probes;
