/* Which functions to annotate for a query. */
#include "profile/annotation.h"

/* `_etext` has a function's type, but names the data after the last one. */
static bool is_code(const struct ksym_answer *answer)
{
	return answer->flags & KSYM_IS_SECTION ||
	       (ksym_answer_is_function(answer) && strcmp(answer->symbol, "_etext") != 0);
}

static bool add_candidate(void *context, const struct ksym_answer *answer)
{
	struct ksym_candidates *candidates = context;

	if (!answer->symbol || !is_code(answer)) {
		candidates->other = *answer;
		return true;
	}
	if (ksym_first(candidate, candidates, ksym_same_function(&candidate->answer, answer)))
		return true;
	candidates->failed |=
		!ksym_push(candidates, (struct ksym_candidate_function){ *answer, 0 });
	return !candidates->failed;
}

/* A recording also knows PLTs, and programs that were gone by its end. */
static void add_sampled(struct ksym_candidates *candidates, const struct ksym_profile *profile,
			const char *name)
{
	ksym_each(function, &profile->functions) {
		if (!function->name || strcmp(function->name, name))
			continue;

		struct ksym_answer start =
			ksym_answer_moved(&profile->sites.items[function->site].answer, 0);

		add_candidate(candidates, &start);
	}
}

static int compare_candidates(const void *a, const void *b)
{
	const struct ksym_candidate_function *left = a, *right = b;

	return KSYM_ORDER(right->samples, left->samples) ?:
		       KSYM_ORDER(left->answer.address, right->answer.address);
}

/* Of functions that share a name, keeps those with samples, if any has. */
static void keep_hottest(struct ksym_candidates *candidates, const struct ksym_profile *profile)
{
	ksym_each(candidate, candidates)
		ksym_each(tally, &profile->tallies)
			if (ksym_same_function(&profile->sites.items[tally->site].answer,
					       &candidate->answer))
				candidate->samples += tally->weight.samples;
	ksym_sort(candidates, compare_candidates);
	if (candidates->count && candidates->items[0].samples > 0)
		ksym_keep_if(candidate, candidates, candidate->samples > 0);
}

struct ksym_candidates ksym_find_functions(struct ksym_kernel *kernel,
					   const struct ksym_profile *profile, const char *query)
{
	struct ksym_candidates candidates = { 0 };

	if (profile) {
		add_sampled(&candidates, profile, query);
		keep_hottest(&candidates, profile);
	}

	/* Its namesakes would be dropped, and to find them may take opening every module. */
	if (candidates.count && candidates.items[0].samples > 0)
		return candidates;
	ksym_find(kernel, query, 0, add_candidate, &candidates);
	if (profile)
		keep_hottest(&candidates, profile);
	return candidates;
}
