/* What one unit's DWARF says: its line program, run, and its functions and inlined calls. */
#pragma once

#include <limits.h>

#include "dwarf/debug.h"

struct ksym_source_file {
	const char *directory, *name;
};

KSYM_NAMED_VECTOR(ksym_source_files, struct ksym_source_file);

/* paths.c: the folders of one compilation. */
struct ksym_tree {
	const char *compiled_in; /* as it was recorded */
	char output[PATH_MAX]; /* the same, tidied */
	char source[PATH_MAX]; /* the top of the kernel tree; "" if paths are relative to it */
};

/* No record names the top of the tree, but the paths of a unit's headers show it. */
void ksym_tree_find(struct ksym_tree *tree, const char *compiled_in,
		    const struct ksym_source_files *files);

/* The path of a file, within `buffer`. One that is outside the tree stays whole. */
const char *ksym_tree_path(const struct ksym_tree *tree, struct ksym_source_file file,
			   char buffer[static PATH_MAX]);

/* The file of code that has no position. */
#define KSYM_NO_POSITION UINT32_MAX

/* It holds from `at` up to the next. */
struct ksym_program_row {
	uint32_t at;
	uint32_t file;
	uint32_t line;
};

KSYM_NAMED_VECTOR(ksym_program_rows, struct ksym_program_row);

/*
 * Starts zeroed, and keeps its memory from one run to the next. libdw can run a line program too,
 * but it allocates and sorts every row, which costs more than all the rest of a lookup.
 */
struct ksym_program {
	struct ksym_source_files files; /* by the numbers that rows and inlined calls use */
	struct ksym_program_rows rows; /* by address; the last has no position */

	/* If the caller sets the line, a run also gives the rows that mark a statement on it. */
	uint32_t statement_line;
	struct ksym_program_rows statements;

	KSYM_VECTOR(const char *) directories;
	struct ksym_program_rows unsorted;
	struct ksym_extents sequences; /* each is owned by its first row in `unsorted` */
};

int ksym_program_run(struct ksym_program *program, struct ksym_debug *debug, uint64_t offset,
		     struct ksym_error *err);

/* Fills only `files`. */
int ksym_program_read_files(struct ksym_program *program, struct ksym_debug *debug, uint64_t offset,
			    struct ksym_error *err);
void ksym_program_release(struct ksym_program *program);

/* A function with code of its own, or one inlined copy. They are numbered from 1. */
struct ksym_scope {
	const char *name; /* NULL if it is not known */
	uint32_t parent; /* 0 unless it is inlined; a parent comes before its children */
	uint32_t call_file, call_line;
};

/* Starts zeroed but for `debug`. Each read replaces the last one's results, strings included. */
struct ksym_scopes {
	struct ksym_debug *debug;
	const char *compiled_in;
	uint64_t program; /* the offset of its line program */
	bool has_program, is_rust;
	KSYM_VECTOR(struct ksym_scope) list;
	struct ksym_extents extents;

	/* libdw is shown one unit at a time, or all if they refer to each other, as after LTO. */
	struct Dwarf *libdw;
	bool sees_all, needs_all;
	uint64_t ranges_read; /* in all units */
};

int ksym_scopes_read(struct ksym_scopes *scopes, uint64_t unit, struct ksym_error *err);

/* Adds only the code that the unit as a whole covers, under the number `owner`. */
int ksym_scopes_unit_ranges(struct ksym_scopes *scopes, uint64_t unit, size_t owner,
			    struct ksym_extents *extents, struct ksym_error *err);

void ksym_scopes_release(struct ksym_scopes *scopes);
