#include "oops/decoder.h"

/* A module with more builds than this stays ambiguous. */
#define GUESS_LIMIT 16

/* More than any kernel has functions. It bounds the memory that an endless log takes. */
#define COUNTED_LIMIT 500000

static const struct ksym_build_id no_build_id;

/* Only what the log itself says can outrank its frames. The search has checked the rest. */
static void judge(const struct ksym_evidence *evidence, struct ksym_build *build)
{
	const struct ksym_identity of_module = { .build_id = build->is_guess ? no_build_id :
									       build->build_id };

	build->match = KSYM_UNCONFIRMED;
	if (build->table)
		build->match = ksym_match(*build->module ? &of_module : &evidence->logged,
					  &ksym_object_symbols(build->object)->identity,
					  &build->comparison, &build->why);
}

static struct ksym_build *with_object(struct ksym_evidence *evidence, struct ksym_build *build)
{
	if (build->object)
		return build;
	build->object = *build->module ? ksym_kernel_module(evidence->kernel, build->module,
							    &build->build_id) :
					 ksym_kernel_core(evidence->kernel);
	evidence->out_of_memory |= !build->object;
	if (!build->object)
		return NULL;
	if (build->table != ksym_object_symbols(build->object)->table) {
		build->table = ksym_object_symbols(build->object)->table;
		build->comparison = (struct ksym_comparison){ .is_from_log = true };
		build->was_reported = false;
		*build->query = '\0';
	}
	judge(evidence, build);
	return build;
}

/* Only a trace prints build-ids. Other frames take the module's, if the boot shows just one. */
static struct ksym_build *find_build(struct ksym_evidence *evidence, const char *module,
				     const struct ksym_build_id *build_id, bool is_guess)
{
	struct ksym_build *same = NULL, *logged = NULL;
	size_t logged_count = 0;

	if (!*module && evidence->builds.count)
		return with_object(evidence, evidence->builds.items);
	ksym_each(build, &evidence->builds) {
		if (build->is_guess != is_guess || strcmp(build->module, module) != 0)
			continue;
		if (build->build_id.size && !logged_count++)
			logged = build;
		if (build->build_id.size == build_id->size &&
		    !ksym_build_id_differs(&build->build_id, build_id))
			same = build;
	}
	if (!build_id->size && logged_count == 1 && !evidence->has_dump_ids)
		same = logged;
	if (!same && evidence->builds.count < KSYM_BUILD_LIMIT) {
		same = &evidence->builds.items[evidence->builds.count++];
		*same = (struct ksym_build){ .build_id = *build_id, .is_guess = is_guess };
		snprintf(same->module, sizeof(same->module), "%s", module);
	}
	return same ? with_object(evidence, same) : NULL;
}

void ksym_evidence_use(struct ksym_evidence *evidence, struct ksym_kernel *kernel,
		       const struct ksym_identity *logged)
{
	evidence->kernel = kernel;
	evidence->logged = *logged;
	ksym_each(build, &evidence->builds)
		build->object = NULL;
	if (evidence->builds.count || ksym_reserve(&evidence->builds, KSYM_BUILD_LIMIT))
		find_build(evidence, "", &no_build_id, false);
	else
		evidence->out_of_memory = true;
}

/* The build that a frame names, and after it those that it may be if it is ambiguous. */
static size_t list_builds(struct ksym_evidence *evidence, const struct ksym_resolution *resolution,
			  struct ksym_build *builds[static 1 + GUESS_LIMIT])
{
	const char *module = resolution->query.module;
	size_t count = 1;

	builds[0] = find_build(evidence, module, &resolution->printed->build_id, false);
	if (!builds[0] || ksym_object_symbols(builds[0]->object)->failure != KSYM_AMBIGUOUS)
		return builds[0] ? 1 : 0;
	ksym_each(attempt, ksym_object_attempts(builds[0]->object, KSYM_NEED_SYMBOLS))
		if (attempt->outcome == KSYM_AMBIGUOUS &&
		    (count > GUESS_LIMIT ||
		     !(builds[count++] = find_build(evidence, module, &attempt->build_id, true))))
			return 1;
	return count;
}

/* A raw frame, or one of bpftrace's, does not say which module it is in. */
static struct ksym_build *find_in(struct ksym_evidence *evidence, struct ksym_build *build,
				  struct ksym_resolution *resolution)
{
	const struct ksym_answer *answer = resolution->answers;

	ksym_resolution_find(resolution, build->object);
	if (*build->module || !answer->symbol || ksym_object_kind(answer->object) != KSYM_MODULE)
		return build;
	return find_build(evidence, answer->module, &no_build_id, false);
}

/* A function counts once, however often the log repeats it. `detail` tells its counts apart. */
static bool is_new(struct ksym_evidence *evidence, const struct ksym_build *build,
		   const char *function, uint64_t detail)
{
	const uint64_t hash = ksym_hash_word(
		ksym_hash_word(ksym_hash_string(function) ^ (uintptr_t)build, detail),
		(uintptr_t)build->table);
	struct ksym_probe probe = ksym_index_probe(&evidence->counted, hash);

	if (ksym_probe_next(&probe, &(size_t){ 0 }))
		return false;
	if (evidence->counted.count < COUNTED_LIMIT)
		evidence->out_of_memory |= !ksym_index_add(&evidence->counted, hash, 0);
	return true;
}

/* Pointers may be printed hashed, so two frames must agree. */
static void learn_kaslr(struct ksym_evidence *evidence, const struct ksym_log_frame *printed)
{
	const struct ksym_build *core = evidence->builds.items;
	struct ksym_log_frame named = *printed;
	struct ksym_resolution resolution;
	const struct ksym_answer *answer = resolution.answers;
	struct ksym_place place;

	if (printed->function.size)
		named = (struct ksym_log_frame){ .name = printed->function };
	if (!named.name.size || printed->address == evidence->bias_seen_at)
		return;
	ksym_resolution_start(&resolution, evidence->kernel, &named);
	ksym_resolution_find(&resolution, core->object);
	if (resolution.frame.total != 1 || answer->object != core->object ||
	    !ksym_answer_place(answer, &place))
		return;

	/* KASLR moves whole pages, so in a small function the low bits give a missing offset. */
	const uint64_t offset = (printed->address - answer->address) % KSYM_SMALLEST_PAGE;
	const uint64_t bias = printed->address - offset - place.offset;

	if (printed->function.size ? answer->size >= KSYM_SMALLEST_PAGE || offset > answer->size :
				     offset != 0)
		return;
	if (evidence->bias_seen_at && bias == evidence->bias)
		ksym_kaslr_from_bias(&evidence->kaslr, core->table, bias);
	evidence->bias = bias;
	evidence->bias_seen_at = printed->address;
}

static void compare_size(struct ksym_evidence *evidence, struct ksym_build *build,
			 struct ksym_resolution *resolution)
{
	const struct ksym_query *query = &resolution->query;
	struct ksym_comparison *comparison = &build->comparison;
	bool is_first = !comparison->differed;

	ksym_resolution_find(resolution, build->object);

	const enum ksym_reason reason = resolution->answers->reason;

	if (!reason)
		comparison->agreed++;
	else if (reason == KSYM_OTHER_SIZE && query->offset <= query->size &&
		 !ksym_size_is_cut_from(query->size, resolution->other_size))
		ksym_comparison_differs(comparison,
					"%.150s has size %#" PRIx64 " in the log and %#" PRIx64
					" there",
					query->name, query->size, resolution->other_size);
	/* Another demangler may spell a Rust path in another way. */
	else if (reason == KSYM_NO_SUCH_NAME && !strstr(query->name, "::") &&
		 !comparison->missing++ && is_first)
		snprintf(comparison->difference, sizeof(comparison->difference), "it has no %.200s",
			 query->name);
	else
		is_first = false;
	if (reason && is_first)
		snprintf(build->query, sizeof(build->query), "%s%s%.150s+0/%#" PRIx64,
			 query->module, *query->module ? ":" : "", query->name, query->size);
	judge(evidence, build);
}

static void add_frame(struct ksym_evidence *evidence, struct ksym_resolution *resolution)
{
	const struct ksym_query *query = &resolution->query;
	struct ksym_build *builds[1 + GUESS_LIMIT];

	if (resolution->printed->cut)
		return;
	for (size_t i = query->size ? list_builds(evidence, resolution, builds) : 0; i--;)
		if (builds[i]->table && is_new(evidence, builds[i], query->name, query->size))
			compare_size(evidence, builds[i], resolution);
	if (query->address && !*query->module && !ksym_kaslr_anchor(&evidence->kaslr) &&
	    !evidence->kaslr.has_offset)
		learn_kaslr(evidence, resolution->printed);
}

static void add_code(struct ksym_evidence *evidence, struct ksym_resolution *resolution,
		     const struct ksym_code_line *code)
{
	const struct ksym_answer *pc = resolution->answers;
	const uint64_t hash = ksym_hash_bytes(
		(struct ksym_bytes){ (const uint8_t *)code->words, sizeof(code->words) });
	struct ksym_build *builds[1 + GUESS_LIMIT];

	for (size_t i = list_builds(evidence, resolution, builds); i--;) {
		struct ksym_build *build = find_in(evidence, builds[i], resolution);

		if (!build || resolution->frame.total != 1 || pc->object != build->object ||
		    build->match > KSYM_SAME_CONTENTS ||
		    !is_new(evidence, build, pc->symbol, hash + pc->offset))
			continue;

		const enum ksym_live_code verdict =
			ksym_live_code_compare(evidence->kernel, pc, code);

		if (verdict == KSYM_CODE_DIFFERS && is_new(evidence, build, pc->symbol, 0))
			ksym_comparison_differs(
				&build->comparison,
				"the code of %.150s is not that of the 'Code:' line", pc->symbol);
		else if (verdict == KSYM_CODE_AGREES &&
			 is_new(evidence, build, pc->symbol, pc->size))
			build->comparison.agreed++;
		judge(evidence, build);
	}
}

void ksym_evidence_add(struct ksym_evidence *evidence, const struct ksym_log_line *lines,
		       size_t count)
{
	struct ksym_resolution resolution;

	for (const struct ksym_log_line *line = lines; line < lines + count; line++) {
		for (size_t i = 0; i < line->frame_count; i++) {
			if (ksym_resolution_start(&resolution, evidence->kernel, &line->frames[i]))
				add_frame(evidence, &resolution);
			evidence->has_raw_frames |= resolution.frame.is_raw;
			evidence->has_named_frames |= !resolution.frame.is_raw;
		}
		evidence->has_raw_frames |= line->word_count > 0;
		if (line->code && line->code->pc_line >= lines->place &&
		    ksym_resolution_start(&resolution, evidence->kernel,
					  lines[line->code->pc_line - lines->place].frames))
			add_code(evidence, &resolution, line->code);
	}
}

struct ksym_build *ksym_evidence_find(struct ksym_evidence *evidence,
				      struct ksym_resolution *resolution)
{
	struct ksym_build *builds[1 + GUESS_LIMIT];
	const size_t count = list_builds(evidence, resolution, builds);
	size_t best = count > 1;
	bool is_tied = false;

	for (size_t i = 2; i < count; i++) {
		const int order = KSYM_ORDER(builds[i]->match, builds[best]->match) ?:
					  KSYM_ORDER(builds[i]->comparison.agreed,
						     builds[best]->comparison.agreed);

		best = order > 0 ? i : best;
		is_tied = order == 0 || (is_tied && order < 0);
	}
	if (best && (is_tied || builds[best]->match == KSYM_UNCONFIRMED))
		best = ksym_match_refuses(builds[best]->match) ? best : 0;
	return count ? find_in(evidence, builds[best], resolution) : NULL;
}

void ksym_evidence_release(struct ksym_evidence *evidence)
{
	free(evidence->builds.items);
	free(evidence->counted.slots);
	*evidence = (struct ksym_evidence){ 0 };
}
