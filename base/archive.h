/*
 * A snapshot, a sosreport or any other tar of a root. The files that ksym can use are unpacked
 * into a scratch folder, which then serves as a root like any other.
 */
#pragma once

#include "base/error.h"

/* At the top of a snapshot; its first line is "format=" and the version. */
#define KSYM_SNAPSHOT_MANIFEST "ksym-snapshot"
#define KSYM_SNAPSHOT_FORMAT 1

struct ksym_archive;

/* Errors do not name the path. */
int ksym_archive_open(const char *path, struct ksym_archive **out, struct ksym_error *err);
void ksym_archive_free(struct ksym_archive *archive);
KSYM_OWNABLE(ksym_archive);

const char *ksym_archive_folder(const struct ksym_archive *archive);

/*
 * A path as users should see it, which is a tail of `path`: a file of an archive shows as
 * "web1.tar.gz:/proc/kallsyms". Any other path, and NULL, stay as they are.
 */
const char *ksym_shown_path(const char *path);

/*
 * A tail of `path` that is the same in every run, for the cache. For a file of an archive it holds
 * the archive's stamp, and so stands for the file's content. Any other path stays as it is.
 */
const char *ksym_lasting_path(const char *path);

/*
 * Call before looking for `path` in the folder. Creating the thousands of tiny files of
 * /sys/module would take longer than all the rest, so they wait until they are wanted.
 */
void ksym_archive_prepare(struct ksym_archive *archive, const char *path);

/* Fails if the folder holds a snapshot in a format that is newer than this program. */
int ksym_snapshot_check(const char *folder, struct ksym_error *err);
