/* A recording's samples by type and member, for `annotate --data-type`. */
#pragma once

#include "profile/data_types.h"

/* For one event. Rows under the limit are left out. False if memory ran out. */
bool print_data_types(const struct ksym_profile *profile, uint32_t event,
		      const struct ksym_data_hits *hits, double percent_limit);
void json_data_types(const struct ksym_profile *profile, uint32_t event,
		     const struct ksym_data_hits *hits, double percent_limit);

/* Adds to the open JSON object. */
void json_operand(const struct ksym_typed_operand *operand);
