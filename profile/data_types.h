/* A whole profile's samples, by the type and the member that their instructions touch. */
#pragma once

#include "profile/operands.h"
#include "profile/profile.h"

/* The operand of each sampled instruction that has one. Starts zeroed. */
struct ksym_data_profile {
	const struct ksym_profile *profile;
	struct ksym_typed_operands operands;
	uint32_t *operand_of_site; /* its position plus one, or 0 */
	struct ksym_object *without_dwarf; /* the first that has such an instruction, or NULL */
	struct ksym_error no_code; /* why the first function without code has none; or status 0 */
};

/* False if memory ran out; release it even then. `unpatched` is as for ksym_code_read(). */
bool ksym_data_profile_open(struct ksym_data_profile *data, const struct ksym_profile *profile,
			    bool unpatched);
void ksym_data_profile_release(struct ksym_data_profile *data);

/* A sampled instruction, with the sums of the groups that it is in. */
struct ksym_data_hit {
	const struct ksym_typed_operand *operand;
	uint32_t site;
	struct ksym_weight weight, of_member, of_type;
	bool starts_member, starts_type;
};

/* free(hits.items) releases them. */
struct ksym_data_hits {
	struct ksym_data_hit *items;
	size_t count, capacity;
	struct ksym_weight all, in_memory, typed; /* each is a part of the one before */
};

/*
 * Fills zeroed `hits` for one event: the heaviest type first and the unknown one last, a type's
 * members by offset, and a member's heaviest instruction first. False if memory ran out.
 */
bool ksym_data_profile_rank(const struct ksym_data_profile *data, uint32_t event,
			    struct ksym_data_hits *hits);
