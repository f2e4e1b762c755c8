/* A view in pprof's format: profile.proto, packed with gzip. */
#pragma once

#include "profile/view.h"

/* Once unpacked, every profile of ksym's starts so: with a sample type made of strings 1 and 2. */
#define KSYM_PPROF_START "\x0a\x04\x08\x01\x10\x02"

/*
 * Writes the view's stacks with their lines and inlined functions, whatever the profile kept of
 * those, and without addresses. Its task keys become labels. `*without_lines` becomes the first
 * object that lacked debug information, or NULL. Errors do not name the file.
 */
int ksym_write_pprof(int fd, const struct ksym_view *view, struct ksym_object **without_lines,
		     struct ksym_error *err);
