/* The command that tells gdb where a loaded module, or the core kernel, is. */
#pragma once

#include "kernel/kernel.h"

enum ksym_gdb_obstacle {
	KSYM_GDB_READY,
	KSYM_GDB_NOT_LOADED,
	KSYM_GDB_NO_ADDRESS,
	KSYM_GDB_NO_FILE,
	KSYM_GDB_IN_ARCHIVE,
	KSYM_GDB_COMPRESSED,
	KSYM_GDB_UNQUOTABLE,
	KSYM_GDB_OBSTACLES,
};

struct ksym_gdb_load {
	enum ksym_gdb_obstacle obstacle;
	const char *path; /* NULL if there is no file */
	bool has_dwarf;
	bool is_partial; /* some sections are left out, because their addresses are not known */
	struct ksym_placements sections; /* of a module: those in memory that its file has too */
	char *command; /* NULL if there is an obstacle */
};

/* `load` starts zeroed. False if memory ran out. */
bool ksym_gdb_load_find(struct ksym_kernel *kernel, struct ksym_object *object,
			struct ksym_gdb_load *load);
void ksym_gdb_load_release(struct ksym_gdb_load *load);

/* A stable word for scripts; a phrase that can follow the module's name; and what to do. */
struct ksym_gdb_words {
	const char *code, *text, *fix;
};

extern const struct ksym_gdb_words ksym_gdb_obstacles[KSYM_GDB_OBSTACLES];
