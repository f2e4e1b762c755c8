/* What the analysis of a bad access found. Each takes NULL for none. */
#pragma once

#include "access/fault.h"

/* Goes on after "It read 8 bytes at 0x20", and ends the line. */
void print_fault_cause(const struct ksym_fault *fault, struct ksym_arch arch, bool is_call);

/* Those of the function whose names the cause uses. `start` begins their line, if there are any. */
void print_fault_variables(const struct ksym_fault *fault, void (*start)(const char *label));

/* Adds fields to the current object. */
void json_fault_cause(const struct ksym_fault *fault, struct ksym_arch arch);

/* The rows of the pointers that led to the fault, if a dump shows more than the sentence does. */
void print_fault_chain(const struct ksym_fault *fault, struct ksym_arch arch,
		       void (*start)(const char *label));
