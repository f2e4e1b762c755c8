/*
 * Each CPU has a buffer of its own, so a sample may arrive before a change that came first. The
 * queue holds both until their time has settled, then passes on each sample between the changes
 * that surround it. Samples are never sorted among themselves.
 */
#pragma once

#include "perf/feed.h"

struct ksym_held {
	uint64_t time, address;
	double period;
	uint32_t event, chain;
	uint32_t comm, pid, tid, cpu;
};

struct ksym_change {
	struct ksym_record record; /* owns its name */
	size_t arrival;
};

/* The callbacks return false to stop. Set them and `context`, and zero the rest. */
struct ksym_queue {
	bool (*on_sample)(void *context, const struct ksym_held *sample);
	bool (*on_change)(void *context, const struct ksym_record *change);
	void *context;

	KSYM_VECTOR(struct ksym_held) samples;
	KSYM_VECTOR(struct ksym_change) changes;
	size_t arrivals;
	uint64_t earliest; /* nothing that it holds is older */
};

/* Each of these returns false if memory ran out. */

static inline bool ksym_queue_sample(struct ksym_queue *queue, const struct ksym_held *sample)
{
	queue->earliest = ksym_min(queue->earliest, sample->time);
	return ksym_push(&queue->samples, *sample);
}

bool ksym_queue_change(struct ksym_queue *queue, const struct ksym_record *change);

/* Passes on all that is no later than `time`. */
bool ksym_queue_settle(struct ksym_queue *queue, uint64_t time);

void ksym_queue_release(struct ksym_queue *queue);
