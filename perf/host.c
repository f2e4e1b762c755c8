/* What sampling needs to know of this machine: its CPUs, its threads and its settings. */
#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "boot/hiding.h"
#include "perf/private.h"

/* Only the PMUs of cores have this file. */
#define PMU_CPUS "/sys/bus/event_source/devices/*/cpus"

#define FIRST_PID_NAMESPACE 0xeffffffc /* the kernel's PID_NS_INIT_INO */

int ksym_read_cpus(const char *path, struct ksym_numbers *cpus, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob text = { 0 };

	if (ksym_blob_read(path, &text, err))
		return ksym_fail_in(err, path);
	if (!text.bytes.size || !ksym_numbers_parse(text.bytes, cpus))
		return ksym_fail(err, KSYM_EDAMAGED, "%s: not a list of CPUs", path);
	return 0;
}

/* Leaves `line` empty on failure. */
static void read_line(const char *path, char *line, int size)
{
	FILE *file = fopen(path, "re");

	if (!file || !fgets(line, size, file))
		line[0] = '\0';
	line[strcspn(line, "\n")] = '\0';
	if (file)
		fclose(file);
}

bool ksym_host_threads(const struct ksym_numbers *pids, struct ksym_records *threads)
{
	KSYM_CLEANUP(globfree) glob_t found = { 0 };
	bool ok = glob("/proc/[0-9]*/task/*", GLOB_NOSORT, NULL, &found) != GLOB_NOSPACE;

	for (size_t i = 0; ok && i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i];
		const uint32_t pid = (uint32_t)strtoul(path + strlen("/proc/"), NULL, 10);
		const uint32_t tid = (uint32_t)strtoul(basename(path), NULL, 10);
		char comm[64];

		if (!ksym_numbers_admit(pids, pid))
			continue;
		read_line(ksym_sprintf("%s/comm", path), comm, sizeof(comm));
		ok = ksym_records_add(
			threads, (struct ksym_record){ KSYM_RECORD_COMM, pid, tid, .name = comm });
	}
	return ok;
}

bool ksym_host_hides_tasks(void)
{
	struct stat status;

	return !stat("/proc/self/ns/pid", &status) && status.st_ino != FIRST_PID_NAMESPACE;
}

static long read_number(const char *path, long otherwise)
{
	char line[32];

	read_line(path, line, sizeof(line));
	return line[0] ? strtol(line, NULL, 10) : otherwise;
}

long ksym_host_setting(const char *name, long otherwise)
{
	return read_number(ksym_sprintf("/proc/sys/kernel/%s", name), otherwise);
}

uint32_t ksym_host_raw_type(int cpu)
{
	KSYM_CLEANUP(globfree) glob_t found = { 0 };

	glob(PMU_CPUS, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		KSYM_FREED struct ksym_numbers cpus = { 0 };
		const char *path = found.gl_pathv[i];
		const char *type = ksym_sprintf("%.*stype", (int)(basename(path) - path), path);

		if (!ksym_read_cpus(path, &cpus, KSYM_IGNORE) &&
		    ksym_numbers_admit(&cpus, (uint64_t)cpu))
			return (uint32_t)read_number(type, PERF_TYPE_RAW);
	}
	return PERF_TYPE_RAW;
}

/* Gives up one thing that the kernel may have refused with `errno`; false if none is left. */
static bool ask_for_less(struct perf_event_attr *attr)
{
	const bool is_too_new = errno == EINVAL || errno == E2BIG;

	if (is_too_new && attr->read_format & KSYM_FORMAT_LOST)
		attr->read_format &= ~(uint64_t)KSYM_FORMAT_LOST; /* before Linux 6.0 */
	else if (is_too_new && attr->ksymbol)
		attr->ksymbol = false; /* before Linux 5.1 */
	else if (is_too_new && attr->sample_max_stack)
		attr->sample_max_stack = 0; /* before Linux 4.8 */
	else if (errno == EOPNOTSUPP && !attr->exclude_guest)
		attr->exclude_guest = true; /* Apple's cores */
	else
		return false;
	return true;
}

int ksym_host_open_event(struct perf_event_attr *attr, pid_t tid, int cpu)
{
	long fd;

	do
		fd = syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	while (fd < 0 && ask_for_less(attr));
	return (int)fd;
}

/* This thread goes there, and takes the name that it has. */
bool ksym_host_provoke_record(int cpu, struct ksym_ring *ring, struct perf_event_attr attr)
{
	cpu_set_t before, there = { 0 };
	char name[16];

	attr.comm = true;
	CPU_SET((size_t)cpu, &there);

	KSYM_CLOSED int fd = ksym_host_open_event(&attr, 0, cpu);

	if (fd < 0 || ksym_ring_attach(ring, fd, NULL, KSYM_IGNORE) ||
	    sched_getaffinity(0, sizeof(before), &before) ||
	    sched_setaffinity(0, sizeof(there), &there))
		return false;

	const bool done = !prctl(PR_GET_NAME, name) && !prctl(PR_SET_NAME, name);

	sched_setaffinity(0, sizeof(before), &before);
	return done;
}

/* Only trying tells: distributions and containers each add rules of their own. */
bool ksym_host_may_sample(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.disabled = true,
	};
	KSYM_CLOSED int fd = ksym_host_open_event(&attr, -1, sched_getcpu());

	return fd >= 0;
}

static int fail_permission(bool every_process, struct ksym_error *err)
{
	const long needed = every_process ? 0 : 1;
	const long paranoia = ksym_host_setting("perf_event_paranoid", needed);
	const char *what = every_process ? "the whole system" : "a process";
	const char *capability = ksym_sampling_capability(paranoia);

	if (paranoia > needed && geteuid())
		return ksym_fail(
			err, KSYM_EACCES,
			"sampling the kernel for %s needs root, %s, or 'sysctl kernel.perf_event_paranoid=%ld' (it is %ld)",
			what, capability, needed, paranoia);
	return ksym_fail(
		err, KSYM_EACCES,
		"the kernel refuses to sample %s: it needs %s on the host (a container may also filter out perf_event_open), or for another user's process CAP_SYS_PTRACE",
		what, capability);
}

int ksym_host_refusal(const char *event, bool every_process, struct ksym_error *err)
{
	switch (errno) {
	case EACCES:
	case EPERM:
		return fail_permission(every_process, err);
	case ENOENT:
	case ENXIO:
	case ENODEV:
	case EOPNOTSUPP:
	case EINVAL:
		return ksym_fail(
			err, KSYM_EUNSUPPORTED,
			"this machine cannot sample %s (%m); cpu-clock needs no hardware counter",
			event);
	case ENOSYS:
		return ksym_fail(err, KSYM_EUNSUPPORTED,
				 "this kernel cannot sample: it needs CONFIG_PERF_EVENTS");
	case EMFILE:
		return ksym_fail(
			err, KSYM_ELIMIT,
			"each thread needs a descriptor for each CPU and event: raise 'ulimit -n', or sample the whole system");
	default:
		return ksym_fail_errno(err, event);
	}
}
