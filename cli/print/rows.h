/* The parts of a profile, printed the same way by every command. */
#pragma once

#include "profile/view.h"

/* A function's name, or its address if it has none. */
void print_function(FILE *out, const struct ksym_profile *profile, uint32_t function);

/* The rest add to the open JSON object. `of_one_boot` adds a function's size or address. */
void json_function(const struct ksym_profile *profile, uint32_t function, bool of_one_boot);
void json_row_keys(const struct ksym_view *view, const struct ksym_row *row);

/* "samples" and "period"; json_share() adds "percent". */
void json_weight(struct ksym_weight weight);
void json_share(struct ksym_weight weight, struct ksym_weight whole);

/* "unverified" with the objects' names, and "doubts" with the reason for each. */
void json_doubts(const struct ksym_profile *profile);
