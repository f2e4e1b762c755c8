/* The functions that led to a fault, each analysed when it is first needed. */
#pragma once

#include "access/fault.h"
#include "access/private.h"

#define STOP_LIMIT 32

/* A function where it stands: at the fault, at a call, or at the jump with which it ended. */
struct stop {
	struct frame frame;
	struct callers *callers;
	struct stop *caller;
	bool has_sought_caller, has_numbers, is_helper;
	bool is_off_stack; /* no frame of the scene stands for it */
	size_t next; /* the scene's first frame that may be its caller's */
};

/* Starts zeroed but for `scene`. */
struct callers {
	const struct ksym_scene *scene;
	struct stop stops[STOP_LIMIT];
	struct ksym_analysis *analyses[STOP_LIMIT];
	size_t stop_count, analysis_count;
	bool out_of_memory;
};

/* At the PC; or if that is bad, at the indirect call or jump to it. NULL if it is not known. */
struct stop *ksym_callers_start(struct callers *callers);

/* False if memory ran out meanwhile. */
bool ksym_callers_release(struct callers *callers);
