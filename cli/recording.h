/* From a path to a counted recording, for every command that reads one. */
#pragma once

#include "cli/command.h"
#include "perf/live.h"
#include "profile/profile.h"

/* Entries for a command's table of options, without their braces. */
#define CLI_INPUT_OPTION "input", 'i', "FILE", "perf.data or a list of addresses; - is stdin"
#define CLI_CPU_OPTION "cpu", 'C', "LIST", "only these CPUs, such as 0,2-5"
#define CLI_NO_IDLE_OPTION "no-idle", 0, NULL, "leave out the idle loop, but not its interrupts"
#define CLI_FREQUENCY_OPTION "freq", 'F', "HZ", "samples a second on each CPU (4000)"

/* Set what is wanted of the first group and zero the rest. It owns the sets of numbers. */
struct recording {
	struct ksym_profile_options options;
	struct ksym_live_options live; /* only its rate, its processes and `from_exec` */
	bool shows_stacks; /* to the depth in `options` */
	bool off_cpu; /* its samples are to be sleeps: see perf/blocked.h */
	bool no_idle; /* keep what a view needs to leave out the idle loop */
	bool tolerant; /* as in ksym_setup */

	const char *path;
	const char *name; /* for messages */
	struct ksym_feed *feed;
	struct ksym_kernel *kernel;
	struct ksym_profile *profile;
};

/* These complain if they return false. */

/* Opens the feed, and the kernel that it came from. Without a `path`, only the kernel. */
bool recording_open(struct recording *recording, const struct cli *cli, const char *path);

/* Opens a feed that is not sampling yet, the running kernel and a profile. */
bool recording_open_live(struct recording *recording, const struct cli *cli);

/* Counts all of it, showing progress, and warns if it is incomplete. */
bool recording_count(struct recording *recording);

/* For `why` and `doctor`: opens it, and counts it if there is a `path`. */
bool recording_open_to_explain(struct recording *recording, const struct cli *cli,
			       const char *path);

/* Adds each value of an option such as --cpu 0,2-5 to `numbers`. */
bool cli_numbers(const struct cli *cli, int option, struct ksym_numbers *numbers);

/* On stderr: which names are unverified, and the commonest cause of unresolved samples. */
void recording_advise(const struct recording *recording);

void recording_release(struct recording *recording);
