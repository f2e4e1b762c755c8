/* From a path to a counted recording, for every command that reads one. */
#pragma once

#include "cli/command.h"
#include "samples/profile.h"

struct recording {
	const char *name; /* for messages */
	struct ksym_feed *feed;
	struct ksym_kernel *kernel;
	struct ksym_profile *profile;
};

/* For a local recording, which must start zeroed. */
#define RECORDING __attribute__((cleanup(recording_release))) struct recording

/* These complain if they return false. */

/* Opens the feed, and the kernel that it came from. `setup` is as for cli_open_kernel(). */
bool recording_open(struct recording *recording, const struct cli *cli, const char *path,
		    struct ksym_setup *setup);

/* Counts all of it, showing progress, and warns if it is incomplete. */
bool recording_count(struct recording *recording, const struct ksym_profile_options *options);

/* Adds each value of an option such as --cpu 0,2-5 to `numbers`. */
bool cli_numbers(const struct cli *cli, int option, struct ksym_numbers *numbers);

void recording_release(struct recording *recording);
