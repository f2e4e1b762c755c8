#include "files/attempts.h"

#include "files/file.h"

const char *ksym_source_name(enum ksym_source source)
{
	static const char *const names[] = {
		[KSYM_FROM_NOWHERE] = "none",
		[KSYM_FROM_KALLSYMS] = "kallsyms",
		[KSYM_FROM_SYSTEM_MAP] = "System.map",
		[KSYM_FROM_VMLINUX] = "vmlinux",
		[KSYM_FROM_IMAGE] = "boot image",
		[KSYM_FROM_KO] = "module file",
		[KSYM_FROM_RECORDING] = "recording",
		[KSYM_FROM_LOG] = "log",
		[KSYM_FROM_DUMP] = "dump",
		[KSYM_FROM_BTF] = "BTF",
	};

	return names[source];
}

enum ksym_reason ksym_attempts_add(struct ksym_attempts *attempts, struct ksym_attempt attempt,
				   const struct ksym_error *why)
{
	const bool has_detail = attempt.outcome && why;

	if (attempt.file) {
		attempt.source = attempt.file->source ?: attempt.source;
		attempt.path = attempt.file->path;
		attempt.build_id = attempt.file->identity.build_id;
	}
	if (has_detail && why->status == KSYM_ENOMEM)
		attempt.outcome = KSYM_NO_MEMORY;
	ksym_each(old, attempts)
		if (old->source == attempt.source && old->outcome == attempt.outcome &&
		    strcmp(old->path ?: "", attempt.path ?: "") == 0)
			return attempt.outcome;
	if (!ksym_reserve(attempts, 1) || (has_detail && !(attempt.detail = strdup(why->message))))
		attempt.outcome = KSYM_NO_MEMORY;
	else
		attempts->items[attempts->count++] = attempt;
	attempts->out_of_memory |= attempt.outcome == KSYM_NO_MEMORY;
	return attempt.outcome;
}

void ksym_attempts_release(struct ksym_attempts *attempts)
{
	ksym_each(attempt, attempts)
		free(attempt->detail);
	free(attempts->items);
}

size_t ksym_outcome_rank(enum ksym_reason outcome)
{
	static const enum ksym_reason order[] = { KSYM_RESOLVED,  KSYM_NO_MEMORY, KSYM_HIDDEN,
						  KSYM_AMBIGUOUS, KSYM_MISMATCH,  KSYM_BAD_FILE,
						  KSYM_STRIPPED,  KSYM_NO_DWARF };
	size_t rank = 0;

	while (rank < KSYM_COUNT(order) && order[rank] != outcome)
		rank++;
	return rank;
}

const struct ksym_attempt *ksym_attempts_verdict(const struct ksym_attempts *attempts)
{
	static const struct ksym_attempt no_memory = { .outcome = KSYM_NO_MEMORY };
	const struct ksym_attempt *best = NULL;

	ksym_each(attempt, attempts)
		if (attempt->outcome && (!best || ksym_outcome_rank(attempt->outcome) <
							  ksym_outcome_rank(best->outcome)))
			best = attempt;
	return attempts->out_of_memory ? &no_memory : best;
}
