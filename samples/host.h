/* What sampling needs to know of this machine: its CPUs, its threads and its settings. */
#pragma once

#include "base/error.h"
#include "samples/numbers.h"

struct ksym_thread {
	uint32_t pid, tid;
	char comm[64];
};

struct ksym_threads {
	struct ksym_thread *items;
	size_t count, capacity;
};

int ksym_host_cpus(struct ksym_numbers *cpus, struct ksym_error *err);

/* Adds the threads of these processes, or of all. False if memory ran out. */
bool ksym_host_threads(const struct ksym_numbers *pids, struct ksym_threads *threads);

/* kernel.NAME, or `otherwise` if it cannot be read. */
long ksym_host_setting(const char *name, long otherwise);

/* Why perf_event_open() failed with `errno` for this event, and what to do about it. */
int ksym_host_refusal(const char *event, bool every_process, struct ksym_error *err);
