/* Whether ftrace, a kprobe and fentry can attach to a function, by the kernel's own rules. */
#pragma once

#include "kernel/kernel.h"

enum ksym_probe_kind {
	KSYM_FTRACE,
	KSYM_KPROBE, /* an event, as tracefs, perf and BPF make them */
	KSYM_FENTRY,
	KSYM_PROBE_KINDS,
};

struct ksym_probe_verdict {
	enum ksym_truth attaches;
	const char *code; /* a stable word for the reason; NULL for a plain yes */
	const char *text; /* a clause, which ends with `name` if that is set */
	const char *name;
};

/* Whether there is anything to judge: it is a function of the core or of a module. */
bool ksym_probe_applies(const struct ksym_answer *answer);

/* What a probe is given. */
enum ksym_probe_naming {
	KSYM_BY_NAME,
	KSYM_BY_MODULE_AND_NAME,
	KSYM_BY_ADDRESS, /* of the function's start, so that its namesakes do not count */
};

/* Call it under the store's lock. False if memory ran out. */
bool ksym_probe_judge(struct ksym_kernel *kernel, const struct ksym_answer *function,
		      enum ksym_probe_naming naming,
		      struct ksym_probe_verdict verdicts[KSYM_PROBE_KINDS]);
