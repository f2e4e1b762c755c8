/* What the rules for the three kinds of probe share. */
#pragma once

#include "probe/marks.h"
#include "probe/probe.h"

struct target {
	struct ksym_kernel *kernel;
	const struct ksym_arch_probes *arch;
	struct ksym_object *object;
	struct ksym_marks core, own;

	const char *name;
	enum ksym_probe_naming naming;
	const struct ksym_symbol *first; /* in `own`: the one that the kernel finds by that name */
	const struct ksym_symbol *symbol; /* that, or the one at the address */
	unsigned int marks; /* of that */
	size_t own_count, other_count; /* symbols of that name in its object, and in others */
	bool out_of_memory;
};

#define ATTACHES ((struct ksym_probe_verdict){ .attaches = KSYM_YES })
#define VERDICT(truth, word, clause) \
	((struct ksym_probe_verdict){ .attaches = (truth), .code = (word), .text = (clause) })
#define REFUSED(word, clause) VERDICT(KSYM_NO, word, clause)
#define UNTOLD(word, clause) VERDICT(KSYM_UNKNOWN, word, clause)

#define FREED_INIT REFUSED("freed-init", "it is init code, which is freed")
#define FIRST_OF_NAME VERDICT(KSYM_YES, "not-unique", "only to the first symbol of this name")
#define UNKNOWN_ARCHITECTURE UNTOLD("architecture", "ksym does not know this architecture's rules")
#define SITES_UNKNOWN UNTOLD("no-table", "ftrace's table of call sites was not found")

/* A refusal outranks a doubt, which outranks a remark. Of two that are alike, the first. */
static inline struct ksym_probe_verdict ksym_worse_verdict(struct ksym_probe_verdict first,
							   struct ksym_probe_verdict second)
{
	if (first.attaches == second.attaches)
		return first.code ? first : second;
	return first.attaches == KSYM_NO || second.attaches == KSYM_YES ? first : second;
}

/*
 * Whether the kernel has something that came to Linux in one of the versions from `first` to
 * `last`. `first` may be NULL if the two are the same, and `last` if it never came.
 */
enum ksym_truth ksym_target_has(const struct target *target, const char *first, const char *last);

/* Why a function has no call site. */
struct ksym_probe_verdict ksym_refuse_untraced(const struct target *target);

struct ksym_probe_verdict ksym_judge_kprobe(const struct target *target);
struct ksym_probe_verdict ksym_judge_fentry(struct target *target);

/* The next symbol of exactly this name that kallsyms has, or NULL. */
const struct ksym_symbol *ksym_listed_symbol(const struct target *target,
					     const struct ksym_marks *marks, const char *name,
					     const struct ksym_symbol *previous);

/* The name that the kernel prints for a symbol's address. */
static inline const char *ksym_printed_name(const struct ksym_table *table,
					    const struct ksym_symbol *symbol)
{
	while (symbol > table->symbols && symbol[-1].value == symbol->value &&
	       symbol[-1].section == symbol->section)
		symbol--;
	return ksym_table_string(table, symbol->name);
}
