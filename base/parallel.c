#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define THREAD_LIMIT 16

struct job {
	size_t count;
	void (*work)(void *context, size_t index);
	void *context;
	atomic_size_t next;
};

static void *take_items(void *context)
{
	struct job *job = context;

	for (size_t i; (i = job->next++) < job->count;)
		job->work(job->context, i);
	return NULL;
}

size_t ksym_core_count(void)
{
	cpu_set_t cores;

	/* It fails only if the machine has more than a set can hold. */
	return sched_getaffinity(0, sizeof(cores), &cores) ? CPU_SETSIZE :
							     (size_t)CPU_COUNT(&cores);
}

void ksym_in_parallel(size_t count, void (*work)(void *context, size_t index), void *context)
{
	const size_t cores = ksym_min(ksym_core_count(), THREAD_LIMIT);
	struct job job = { count, work, context, 0 };
	pthread_t threads[THREAD_LIMIT];
	size_t started = 0;

	while (started + 1 < ksym_min(cores, count) &&
	       !pthread_create(&threads[started], NULL, take_items, &job))
		started++;
	take_items(&job);
	while (started)
		pthread_join(threads[--started], NULL);
}
