/* Names the addresses of a profile's tallies. */
#include "profile/private.h"

/* What a function implies of the address above it in a call chain. */
enum role {
	INTERRUPTS, /* it is where the processor was stopped, as is a sample's own address */
	RETURNS, /* it follows a call, in the same function */
	NEVER_RETURNS, /* it follows a call that may have been its function's last instruction */
	ROLES,
};

/* The kernel's __noreturn functions that show up in profiles. */
static const char *const noreturn_functions[] = {
	"arch_call_rest_init",
	"arch_cpu_idle_dead",
	"cpu_startup_entry",
	"do_exit",
	"do_group_exit",
	"do_task_dead",
	"kthread_exit",
	"make_task_dead",
	"panic",
	"rest_init",
	"start_kernel",
	"x86_64_start_kernel",
	"x86_64_start_reservations",
};

static enum role role_named(struct ksym_kernel *kernel, const char *name)
{
	if (name && ksym_arch_is_interrupt_entry(ksym_kernel_arch(kernel), ksym_bytes_of(name)))
		return INTERRUPTS;
	for (size_t i = 0; name && i < KSYM_COUNT(noreturn_functions); i++)
		if (*name == *noreturn_functions[i] && strcmp(name, noreturn_functions[i]) == 0)
			return NEVER_RETURNS;
	return RETURNS;
}

/* One number for each distinct text; 0 if memory ran out. */
static uint32_t number_text(struct ksym_namer *namer, const char **text)
{
	struct ksym_memo_entry *entry = ksym_memo_of_text(&namer->numbers, *text);

	if (!ksym_memo_fill(entry, &namer->texts, *text))
		return 0;
	*text = namer->texts.items[entry->value - 1];
	return entry->value;
}

static uint32_t object_number(const struct ksym_answer *answer)
{
	return answer->object ? ksym_object_info(answer->object)->id + 1 : 0;
}

/* Marks the newest function and any earlier one that has its name and its module. */
static bool mark_namesakes(struct ksym_profile *profile)
{
	struct ksym_function *functions = profile->functions.items;
	const uint32_t newest = (uint32_t)profile->functions.count - 1;
	struct ksym_memo_entry *first =
		ksym_memo_of(&profile->namer->names, ksym_hash_string(functions[newest].name),
			     (uintptr_t)ksym_function_module(profile, newest));

	if (first && first->value)
		functions[first->value - 1].has_namesake = functions[newest].has_namesake = true;
	else if (first)
		first->value = newest + 1;
	return first;
}

/* For the newest site: its symbol, or else the function of this name that was inlined there. */
static bool find_function(struct ksym_profile *profile, const char *inlined, uint32_t *function)
{
	enum {
		BY_ADDRESS,
		BY_SYMBOL,
		BY_SECTION,
		BY_INLINED_NAME
	} kind = BY_SYMBOL;
	struct ksym_namer *namer = profile->namer;
	const uint32_t site = (uint32_t)profile->sites.count - 1;
	const struct ksym_answer *answer = &profile->sites.items[site].answer;
	const char *name = inlined ?: answer->symbol;
	uint64_t identity = answer->symbol_id;

	if (!name) {
		kind = BY_ADDRESS;
		identity = answer->address;
	} else if (inlined || answer->flags & KSYM_IS_SECTION) {
		kind = inlined ? BY_INLINED_NAME : BY_SECTION;
		identity = number_text(namer, &name);
		if (!identity)
			return false;
	}

	struct ksym_memo_entry *entry =
		ksym_memo_of(&namer->functions, ksym_pair(object_number(answer), kind), identity);

	if (!entry)
		return false;
	*function = entry->value ? entry->value - 1 : (uint32_t)profile->functions.count;
	return entry->value ||
	       (ksym_memo_push(entry, &profile->functions,
			       (struct ksym_function){
				       name, site, .is_inlined = inlined,
				       .role = (uint8_t)role_named(profile->kernel, name) }) &&
		(!name || inlined || mark_namesakes(profile)));
}

static bool add_frame(struct ksym_profile *profile, const struct ksym_frame *position,
		      const char *inlined)
{
	struct ksym_site_frame frame = { 0 };

	if (position && position->file && profile->options.keys & KSYM_KEY_SRCLINE) {
		frame.file = position->file;
		frame.line = position->line;
		if (!number_text(profile->namer, &frame.file))
			return false;
	}
	profile->sites.items[profile->sites.count - 1].frame_count++;
	return find_function(profile, inlined, &frame.function) &&
	       ksym_push(&profile->frames, frame);
}

/* For the newest site. Without inlined frames, its line is the innermost, as perf has it. */
static bool add_frames(struct ksym_profile *profile)
{
	const struct ksym_profile_options *options = &profile->options;
	struct ksym_site *site = &profile->sites.items[profile->sites.count - 1];
	const unsigned int flags = site->is_return_address ? KSYM_RETURN_ADDRESS : 0;
	struct ksym_frame positions[KSYM_FRAME_LIMIT];
	size_t count = 0;

	if (site->answer.symbol && (options->keys & KSYM_KEY_SRCLINE || options->inlines))
		site->line_failure = ksym_lines(profile->kernel, &site->answer, flags, positions,
						KSYM_COUNT(positions), &count);
	if (!count || !options->inlines)
		return add_frame(profile, count ? positions : NULL, NULL);
	for (size_t i = 0; i + 1 < count; i++)
		if (positions[i].function &&
		    !add_frame(profile, &positions[i], positions[i].function))
			return false;
	return add_frame(profile, &positions[count - 1], NULL);
}

bool ksym_namer_note_object(struct ksym_profile *profile, const struct ksym_answer *answer)
{
	struct ksym_memo_entry *entry =
		ksym_memo_of(&profile->namer->objects, (uintptr_t)answer->object);
	const struct ksym_doubt doubt = { answer->object, ksym_answer_doubt(answer) };

	return entry && (entry->value || !answer->symbol || !doubt.reason ||
			 ksym_memo_push(entry, &profile->doubts, doubt));
}

/* Gives the position of the site with this answer, which is added if there is none. */
static bool keep_site(struct ksym_profile *profile, struct ksym_site added, uint32_t *site)
{
	struct ksym_namer *namer = profile->namer;
	struct ksym_memo_entry unseen = { 0 }, *entry = &unseen;

	if (namer->has_forgotten)
		entry = ksym_memo_of(
			&namer->sites, added.answer.address,
			ksym_pair(object_number(&added.answer), added.is_return_address));
	added.first_frame = (uint32_t)profile->frames.count;
	added.frame_count = 0;
	if (!entry || (!entry->value &&
		       (!ksym_memo_push(entry, &profile->sites, added) || !add_frames(profile) ||
			!ksym_namer_note_object(profile, &added.answer))))
		return false;
	*site = entry->value - 1;
	return true;
}

static void look_up(struct ksym_profile *profile, uint64_t address, unsigned int flags,
		    struct ksym_answer *answer)
{
	ksym_lookup(profile->kernel, address, flags, answer);
	/* A sample's address is of the boot that ran, so it must not pass for a link address. */
	if (answer->flags & KSYM_LINK_TIME && (profile->feed->boot || profile->feed->is_live))
		*answer = (struct ksym_answer){ .reason = KSYM_NO_OFFSET };
	answer->address = address;
}

static bool find_site(struct ksym_profile *profile, uint64_t address, enum role callee,
		      uint32_t *site)
{
	struct ksym_namer *namer = profile->namer;
	struct ksym_site added = { 0 };
	struct ksym_answer *answer = &added.answer;

	look_up(profile, address, 0, answer);
	if (!answer->symbol && namer->may_refresh) {
		namer->may_refresh = false;
		namer->is_stale |= ksym_kernel_refresh(profile->kernel);
		look_up(profile, address, 0, answer);
	}

	/* No call returns to a function's first byte: an interrupt or a stub put it there. */
	added.is_return_address = callee == NEVER_RETURNS || (callee == RETURNS && answer->offset);
	if (added.is_return_address && !answer->offset)
		look_up(profile, address, KSYM_RETURN_ADDRESS, answer);
	return keep_site(profile, added, site);
}

/* Takes the callee's role, and gives this address's. Both come from one read of memory. */
static inline bool name_address(struct ksym_profile *profile, uint64_t address, enum role *role,
				uint32_t *site)
{
	struct ksym_memo_entry *entry = ksym_memo_of(&profile->namer->site_at, address, *role);

	if (!entry)
		return false;
	if (!entry->value) {
		if (!find_site(profile, address, *role, site))
			return false;
		entry->value = (*site + 1) * ROLES +
			       profile->functions.items[ksym_site_function(profile, *site)].role;
	}
	*site = entry->value / ROLES - 1;
	*role = entry->value % ROLES;
	return true;
}

/* As keep_site(), for the `count` sites that the caller has put after the last stack's. */
static bool keep_stack(struct ksym_profile *profile, uint32_t count, uint32_t *stack)
{
	const struct ksym_stack added = { (uint32_t)profile->stack_sites.count, count };
	struct ksym_memo_entry unseen = { 0 }, *entry = &unseen;

	if (profile->namer->has_forgotten) {
		const uint32_t *sites = profile->stack_sites.items + added.first;
		uint64_t key[KSYM_DEPTH_LIMIT / 2];

		for (size_t i = 0; i < count; i++)
			key[i / 2] = ksym_pair(i % 2 ? sites[i - 1] : UINT32_MAX, sites[i]);
		entry = ksym_memo_get(&profile->namer->stacks, key, (count + 1) / 2);
	}
	if (entry && !entry->value && ksym_memo_push(entry, &profile->stacks, added))
		profile->stack_sites.count += count;
	if (!entry || !entry->value)
		return false;
	*stack = entry->value - 1;
	return true;
}

static bool find_stack(struct ksym_profile *profile, enum role role,
		       const struct ksym_memo_entry *callers, uint32_t *stack)
{
	if (!ksym_reserve(&profile->stack_sites, callers->length + 1))
		return false;

	uint32_t *sites = profile->stack_sites.items + profile->stack_sites.count;

	for (size_t i = 0; i < callers->length; i++)
		if (!name_address(profile, callers->key[i], &role, &sites[i]))
			return false;
	return keep_stack(profile, callers->length, stack);
}

bool ksym_name_tally(struct ksym_profile *profile, const struct ksym_held *sample,
		     const struct ksym_memo_entry *callers, struct ksym_tally *tally)
{
	enum role role = INTERRUPTS;

	if (!name_address(profile, sample->address, &role, &tally->site))
		return false;

	struct ksym_memo_entry *entry =
		ksym_memo_of(&profile->namer->stack_of, ksym_pair(sample->chain, role));

	if (!entry || (!entry->value && !find_stack(profile, role, callers, &tally->stack)))
		return false;
	entry->value = entry->value ?: tally->stack + 1;
	tally->stack = entry->value - 1;
	return true;
}

void ksym_namer_expect(struct ksym_profile *profile, const struct ksym_held *samples, size_t count)
{
	struct ksym_memo_query sites[KSYM_MEMO_BATCH], stacks[KSYM_MEMO_BATCH];
	uint64_t keys[KSYM_MEMO_BATCH][3], addresses[KSYM_MEMO_BATCH];
	const struct ksym_object *core = ksym_kernel_core(profile->kernel);

	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(ksym_memo_entry(&profile->counter->chains, samples[i].chain));
		keys[i][0] = addresses[i] = samples[i].address;
		keys[i][1] = INTERRUPTS;
		keys[i][2] = ksym_pair(samples[i].chain, RETURNS);
		sites[i] = (struct ksym_memo_query){ &keys[i][0], .length = 2 };
		stacks[i] = (struct ksym_memo_query){ &keys[i][2], .length = 1 };
	}
	ksym_memo_get_batch(&profile->namer->site_at, sites, count);
	ksym_memo_get_batch(&profile->namer->stack_of, stacks, count);
	if (ksym_object_has_searched(core))
		ksym_map_prefetch(&ksym_object_symbols(core)->map, addresses, count);
}

static bool is_used(void *context, const struct ksym_object *object)
{
	const struct ksym_namer *namer = context;

	return ksym_memo_find(&namer->objects, &(uint64_t){ (uintptr_t)object }, 1);
}

bool ksym_namer_rebuild(struct ksym_profile *profile, uint32_t *const *held, size_t count)
{
	KSYM_FREED struct ksym_site *sites = ksym_take_items(&profile->sites);
	KSYM_FREED struct ksym_function *functions = ksym_take_items(&profile->functions);
	KSYM_FREED struct ksym_stack *stacks = ksym_take_items(&profile->stacks);
	KSYM_FREED uint32_t *callers = ksym_take_items(&profile->stack_sites);
	uint32_t site;

	profile->frames.count = profile->doubts.count = 0;
	ksym_namer_release(profile->namer);
	*profile->namer = (struct ksym_namer){ .has_forgotten = true };
	for (size_t i = 0; i < count; i++) {
		if (*held[i] == KSYM_UNKNOWN)
			continue;
		if (!ksym_reserve(&profile->sites, 1) ||
		    !keep_site(profile, sites[functions[*held[i]].site], &site))
			return false;
		*held[i] = ksym_site_function(profile, site);
	}
	ksym_each(tally, &profile->tallies) {
		const struct ksym_stack stack = stacks[tally->stack];
		bool ok = keep_site(profile, sites[tally->site], &tally->site) &&
			  ksym_reserve(&profile->stack_sites, (size_t)stack.count + 1);

		for (size_t i = 0; ok && i < stack.count; i++)
			ok = keep_site(profile, sites[callers[stack.first + i]],
				       &profile->stack_sites.items[profile->stack_sites.count + i]);
		if (!ok || !keep_stack(profile, stack.count, &tally->stack))
			return false;
	}
	ksym_kernel_free_unloaded(profile->kernel, is_used, profile->namer);
	return true;
}

void ksym_namer_forget(struct ksym_namer *namer)
{
	namer->has_forgotten |= namer->site_at.index.count > 0;
	ksym_memo_release(&namer->site_at);
	ksym_memo_release(&namer->stack_of);
	namer->is_stale = false;
}

void ksym_namer_release(struct ksym_namer *namer)
{
	ksym_namer_forget(namer);
	ksym_memo_release(&namer->sites);
	ksym_memo_release(&namer->functions);
	ksym_memo_release(&namer->stacks);
	ksym_memo_release(&namer->numbers);
	ksym_memo_release(&namer->names);
	ksym_memo_release(&namer->objects);
	free(namer->texts.items);
}
