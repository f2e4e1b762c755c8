/*
 * For LD_PRELOAD: makes perf_event_open() refuse what another kernel would. $OTHER_KERNEL is a
 * version times 100, such as 419, or "hybrid".
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#define ATOM_TYPE 10

long syscall(long number, ...);

/* Only CPU 1 is an Atom. A raw event of the right type counts as cpu-clock does. */
static int check_hybrid(struct perf_event_attr *attr, int cpu)
{
	if (attr->type != (cpu == 1 ? ATOM_TYPE : PERF_TYPE_RAW))
		return ENOENT;
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_CPU_CLOCK;
	return 0;
}

static int check_version(const struct perf_event_attr *attr, long version)
{
	if (version < 408 && attr->sample_max_stack)
		return E2BIG;
	if (version < 600 && attr->read_format >> 4)
		return EINVAL;
	return version < 501 && attr->ksymbol ? EINVAL : 0;
}

long syscall(long number, ...)
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	const char *kernel = getenv("OTHER_KERNEL");
	struct perf_event_attr attr;
	long rest[5];
	va_list list;

	va_start(list, number);

	void *first = va_arg(list, void *);

	for (size_t i = 0; i < 5; i++)
		rest[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open && kernel) {
		attr = *(struct perf_event_attr *)first;
		first = &attr;
		errno = strcmp(kernel, "hybrid") ? check_version(&attr, strtol(kernel, NULL, 10)) :
						   check_hybrid(&attr, (int)rest[1]);
		if (errno)
			return -1;
	}
	return real(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}
