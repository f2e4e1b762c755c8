/* A file that gets its name only once it is whole. */
#pragma once

#include "cli/command.h"

/* Set the first group and zero the rest. */
struct draft {
	const char *path;
	bool may_replace; /* a regular file of that name */
	bool is_private; /* only its owner may read it */
	bool takes_dash; /* the option also has "-" for standard output, so errors suggest that */
	bool is_precious; /* it cannot be made again: keep it under another name, if need be */

	int fd;
	char *temporary_path; /* NULL unless it is open */
	bool has_name;
};

/* However the two are spelled, and whether or not the file exists yet. Either may be NULL. */
bool is_same_file(const char *path, const char *other);

/* These complain if they return false. */

/* Whether `path` is none of the files that the kernel is read from. Not even --force replaces one.
 */
bool spares_sources(const struct cli *cli, const char *path);

bool draft_open(struct draft *draft);
bool draft_publish(struct draft *draft);

/* Gives a regular file the mode 0600. */
bool make_private(int fd, const char *name);

/* Discards it, unless it was published. */
void draft_release(struct draft *draft);
