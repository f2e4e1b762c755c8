#include "samples/host.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/blob.h"
#include "base/text.h"

#define ONLINE_CPUS "/sys/devices/system/cpu/online"

int ksym_host_cpus(struct ksym_numbers *cpus, struct ksym_error *err)
{
	struct ksym_blob text KSYM_RELEASED = { 0 };

	if (ksym_blob_read(ONLINE_CPUS, &text, err))
		return ksym_fail_in(err, ONLINE_CPUS);
	if (!text.bytes.size || !ksym_numbers_parse(text.bytes, cpus))
		return ksym_fail(err, KSYM_EDAMAGED, ONLINE_CPUS ": not a list of CPUs");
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

/* The next entry whose name is a number; 0 after the last, and closes the directory. */
static uint32_t next_id(DIR *directory)
{
	uint64_t id;

	for (const struct dirent *entry; (entry = readdir(directory));)
		if (ksym_parse_number(ksym_bytes_of(entry->d_name), &id))
			return (uint32_t)id;
	closedir(directory);
	return 0;
}

static bool add_process(uint32_t pid, struct ksym_threads *threads)
{
	struct ksym_thread thread = { .pid = pid };
	char path[64];
	bool ok = true;

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task", pid);
	for (DIR *tasks = opendir(path); tasks && (thread.tid = next_id(tasks));) {
		snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task/%" PRIu32 "/comm", pid,
			 thread.tid);
		read_line(path, thread.comm, sizeof(thread.comm));
		ok = ok && ksym_push(threads, thread);
	}
	return ok;
}

bool ksym_host_threads(const struct ksym_numbers *pids, struct ksym_threads *threads)
{
	DIR *processes = opendir("/proc");
	bool ok = true;

	for (uint32_t pid; processes && (pid = next_id(processes));)
		ok = ok && (!ksym_numbers_admit(pids, pid) || add_process(pid, threads));
	return ok;
}

long ksym_host_setting(const char *name, long otherwise)
{
	char path[PATH_MAX], line[32];

	snprintf(path, sizeof(path), "/proc/sys/kernel/%s", name);
	read_line(path, line, sizeof(line));
	return line[0] ? strtol(line, NULL, 10) : otherwise;
}

static int fail_permission(bool every_process, struct ksym_error *err)
{
	const long needed = every_process ? 0 : 1;
	const long paranoia = ksym_host_setting("perf_event_paranoid", needed);
	const char *what = every_process ? "the whole system" : "a process";

	if (paranoia > needed && geteuid())
		return ksym_fail(
			err, KSYM_EACCES,
			"sampling the kernel for %s needs root, CAP_PERFMON, or 'sysctl kernel.perf_event_paranoid=%ld' (it is %ld)",
			what, needed, paranoia);
	return ksym_fail(
		err, KSYM_EACCES,
		"the kernel refuses to sample %s: it needs CAP_PERFMON on the host (a container may also filter out perf_event_open), or for another user's process CAP_SYS_PTRACE",
		what);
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
