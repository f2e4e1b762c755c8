/* The exports of many modules at once: read on all cores, and cached together. */
#pragma once

#include "files/file.h"

/* A list of owned files, which are no part of a store. A zeroed one is empty. */
KSYM_NAMED_VECTOR(ksym_files, struct ksym_file *);

/* Reads nothing. False if memory ran out. */
bool ksym_files_add(struct ksym_files *files, const struct ksym_path *path);
void ksym_files_release(struct ksym_files *files);

/* Sets either `exports` or `failure` in each. False if memory ran out. */
bool ksym_files_read_exports(const struct ksym_files *files, struct ksym_cache *cache);

/* For one. It refuses a file that cannot show them all, such as a debug file. */
int ksym_module_read_exports(struct ksym_file *file, struct ksym_error *err);
