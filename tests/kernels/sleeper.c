/* Sleeps in two ways, and prints how many nanoseconds each took. In between it is preempted often.
 */
#include <sched.h>
#include <stdio.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* Two processes on one CPU take turns, and neither blocks. */
static void take_turns(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET((size_t)sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);

	const pid_t child = fork();

	for (int i = 0; i < 20; i++)
		sched_yield();
	if (!child)
		_exit(0);
	wait(NULL);
}

int main(void)
{
	long long start = now();

	for (int i = 0; i < 3; i++)
		nanosleep(&(struct timespec){ .tv_nsec = 200000000 }, NULL);
	printf("%lld\n", now() - start);
	take_turns();
	start = now();
	select(0, NULL, NULL, NULL, &(struct timeval){ .tv_usec = 300000 });
	printf("%lld\n", now() - start);
	return 0;
}
