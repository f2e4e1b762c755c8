#include "profile/data_types.h"

#include "kernel/types.h"

struct sampled {
	uint64_t function, offset;
	uint32_t site;
};

static int compare_sampled(const void *a, const void *b)
{
	const struct sampled *left = a, *right = b;

	return KSYM_ORDER(left->function, right->function) ?:
							     KSYM_ORDER(left->offset, right->offset);
}

/* Of an instruction's two operands, the first that has a type gets its samples. */
static void assign_operands(struct ksym_data_profile *data, const struct sampled *sampled,
			    const struct sampled *end, size_t first)
{
	const struct ksym_typed_operands *operands = &data->operands;

	for (; sampled < end; sampled++) {
		uint32_t *chosen = &data->operand_of_site[sampled->site];

		while (first < operands->count &&
		       operands->items[first].instruction < sampled->offset)
			first++;
		for (size_t i = first;
		     i < operands->count && operands->items[i].instruction == sampled->offset; i++)
			if (!*chosen ||
			    (operands->items[i].type && !operands->items[*chosen - 1].type))
				*chosen = (uint32_t)i + 1;
	}
}

static bool add_function(struct ksym_data_profile *data, const struct sampled *first,
			 const struct sampled *end, bool unpatched)
{
	const struct ksym_profile *profile = data->profile;
	const struct ksym_answer *answer = &profile->sites.items[first->site].answer;
	KSYM_CLEANUP(ksym_code_release) struct ksym_code code = { 0 };
	KSYM_FREED struct ksym_offsets offsets = { 0 };
	const size_t count = data->operands.count;
	struct ksym_error err;

	if (ksym_code_read(profile->kernel, answer, unpatched, &code, &err)) {
		if (!data->no_code.status && !ksym_object_is_generated(answer->object))
			ksym_fail(&data->no_code, err.status, "no code for %s: %s", answer->symbol,
				  err.message);
		return err.status != KSYM_ENOMEM;
	}
	for (const struct sampled *each = first; each < end; each++)
		if ((each == first || each->offset != each[-1].offset) &&
		    !ksym_push(&offsets, each->offset))
			return false;
	if (!ksym_operands_add(&data->operands, &code, &offsets))
		return false;
	if (!data->without_dwarf && data->operands.count > count &&
	    !ksym_object_is_generated(answer->object) &&
	    !ksym_object_dwarf_types(answer->object)->types)
		data->without_dwarf = answer->object;
	assign_operands(data, first, end, count);
	return true;
}

bool ksym_data_profile_open(struct ksym_data_profile *data, const struct ksym_profile *profile,
			    bool unpatched)
{
	KSYM_FREED KSYM_VECTOR(struct sampled) all = { 0 };

	data->profile = profile;
	data->operand_of_site = calloc(profile->sites.count + 1, sizeof(*data->operand_of_site));
	if (!data->operand_of_site)
		return false;
	for (uint32_t site = 0; site < profile->sites.count; site++) {
		const struct ksym_answer *answer = &profile->sites.items[site].answer;

		if (answer->symbol && !(answer->flags & KSYM_IS_SECTION) &&
		    !ksym_push(&all, (struct sampled){ ksym_site_function(profile, site),
						       answer->offset, site }))
			return false;
	}
	ksym_sort(&all, compare_sampled);
	for (size_t first = 0, end = 0; first < all.count; first = end) {
		while (end < all.count && all.items[end].function == all.items[first].function)
			end++;
		if (!add_function(data, all.items + first, all.items + end, unpatched))
			return false;
	}
	return true;
}

void ksym_data_profile_release(struct ksym_data_profile *data)
{
	ksym_operands_release(&data->operands);
	free(data->operand_of_site);
}

static int compare_text(const char *left, const char *right)
{
	return strcmp(left ?: "", right ?: "");
}

static int compare_members(const struct ksym_typed_operand *left,
			   const struct ksym_typed_operand *right)
{
	/* A member is the same one in any variable. */
	return compare_text(left->type, right->type)		 ?:
		       KSYM_ORDER(left->offset, right->offset)	 ?:
		       compare_text(left->member, right->member) ?:
		       left->member || left->candidates ?
		       0 :
		       compare_text(left->variable, right->variable);
}

static int compare_hits(const void *a, const void *b)
{
	const struct ksym_data_hit *left = a, *right = b;

	return KSYM_ORDER(!left->operand->type, !right->operand->type)	       ?:
		       KSYM_ORDER(right->of_type.period, left->of_type.period) ?:
		       compare_members(left->operand, right->operand)	       ?:
		       KSYM_ORDER(right->weight.period, left->weight.period)   ?:
		       KSYM_ORDER(left->site, right->site);
}

/* Sums run up to the last hit of each group, and are then copied back to the others. */
static void sum_groups(struct ksym_data_hits *hits)
{
	ksym_each(hit, hits) {
		hit->starts_type = hit == hits->items ||
				   compare_text(hit[-1].operand->type, hit->operand->type);
		hit->starts_member =
			hit->starts_type || compare_members(hit[-1].operand, hit->operand);
		hit->of_type = hit->of_member = hit->weight;
		if (!hit->starts_type)
			ksym_weight_add(&hit->of_type, hit[-1].of_type);
		if (!hit->starts_member)
			ksym_weight_add(&hit->of_member, hit[-1].of_member);
	}
	for (size_t i = hits->count; i-- > 1;) {
		if (!hits->items[i].starts_type)
			hits->items[i - 1].of_type = hits->items[i].of_type;
		if (!hits->items[i].starts_member)
			hits->items[i - 1].of_member = hits->items[i].of_member;
	}
}

bool ksym_data_profile_rank(const struct ksym_data_profile *data, uint32_t event,
			    struct ksym_data_hits *hits)
{
	ksym_each(tally, &data->profile->tallies) {
		const uint32_t number = data->operand_of_site[tally->site];

		if (tally->event != event)
			continue;
		ksym_weight_add(&hits->all, tally->weight);
		if (!number)
			continue;

		const struct ksym_data_hit hit = { &data->operands.items[number - 1], tally->site,
						   .weight = tally->weight };

		ksym_weight_add(&hits->in_memory, hit.weight);
		if (hit.operand->type)
			ksym_weight_add(&hits->typed, hit.weight);
		if (!ksym_push(hits, hit))
			return false;
	}
	/* The first sort only brings each group together. */
	ksym_sort(hits, compare_hits);
	sum_groups(hits);
	ksym_sort(hits, compare_hits);
	return true;
}
