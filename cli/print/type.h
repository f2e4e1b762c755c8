/* What a search for a type found, as text or as JSON. Errors do not name the file. */
#pragma once

#include "explain/types.h"

/* Prints nothing for a match that repeats an earlier one, whose heading names its module. */
int print_type(const struct ksym_type_search *search, const struct ksym_type_match *match,
	       struct ksym_error *err);

int json_type(const struct ksym_type_search *search, const struct ksym_type_match *match,
	      struct ksym_error *err);

/* " (member: se.vruntime)", after an answer at this offset into its variable. */
void print_member_remark(const struct ksym_member_paths *paths, uint64_t offset);
