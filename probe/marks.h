/*
 * All that one file says about probing each of its symbols. It is worked out once and cached, since
 * unpacking a boot image takes far longer than any answer.
 */
#pragma once

#include "kernel/kernel.h"

enum ksym_mark {
	KSYM_MARK_CODE = 1 << 0, /* it is in the text that stays in memory */
	KSYM_MARK_INIT = 1 << 1,
	KSYM_MARK_SITE = 1 << 2, /* it has a call site for ftrace */
	KSYM_MARK_SITE_FIRST = 1 << 3, /* which the table puts at its first byte */
	KSYM_MARK_STALE_SITE = 1 << 4, /* of a weak function that was overridden, and follows it */
	KSYM_MARK_NOKPROBE = 1 << 5, /* by NOKPROBE_SYMBOL() or __kprobes */
	KSYM_MARK_NOINSTR = 1 << 6,
	KSYM_MARK_ENTRY = 1 << 7, /* it is in code that the architecture blacklists */

	/* Its first instruction. With neither of the first two, it may or may not take a kprobe. */
	KSYM_MARK_STEPPABLE = 1 << 8,
	KSYM_MARK_RESERVED = 1 << 9,
	KSYM_MARK_MAY_BE_NOP = 1 << 10,
};

enum ksym_trait {
	/* Of any file. */
	KSYM_KNOWS_SITES = 1 << 0,
	KSYM_KNOWS_BLACKLIST = 1 << 1,
	KSYM_HAS_BTF = 1 << 2,

	/* Of the core: what it was built with. */
	KSYM_HAS_FTRACE = 1 << 3,
	KSYM_HAS_KPROBE_EVENTS = 1 << 4,
	KSYM_HAS_KPROBES_ON_FTRACE = 1 << 5,
	KSYM_HAS_TRAMPOLINES = 1 << 6,
	KSYM_HAS_DIRECT_CALLS = 1 << 7,
	KSYM_LISTS_VARIABLES = 1 << 8,
	KSYM_DISABLES_STALE_SITES = 1 << 9,
	KSYM_REFUSES_SHARED_NAMES = 1 << 10,
	KSYM_REFUSES_NOTRACE = 1 << 11,
	KSYM_ALLOWS_NOTRACE = 1 << 12, /* with neither, it is not known */
};

/* It borrows from the file. */
struct ksym_marks {
	struct ksym_table *table; /* the file's own, whatever names the object */
	uint16_t traits;
	const uint16_t *of_symbols;
};

/* KSYM_ENOENT if the object has no usable file. Use it under the store's lock. */
int ksym_object_marks(struct ksym_object *object, struct ksym_marks *marks);

/* Those traits of the core that its functions alone show. */
unsigned int ksym_traits_by_symbols(struct ksym_table *table);

static inline unsigned int ksym_marks_of(const struct ksym_marks *marks,
					 const struct ksym_symbol *symbol)
{
	return marks->of_symbols[symbol - marks->table->symbols];
}
