/* What a search for a type found, as text or as JSON. Errors do not name the file. */
#pragma once

#include "explain/types.h"

/* Prints nothing for a match that repeats an earlier one, whose heading names its module. */
int print_type(const struct ksym_type_search *search, const struct ksym_type_match *match,
	       struct ksym_error *err);

int json_type(const struct ksym_type_search *search, const struct ksym_type_match *match,
	      struct ksym_error *err);
