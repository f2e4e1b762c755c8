/* Whether two sources are the same boot, the same build or unrelated. */
#include "boot/private.h"

/* No kernel image is larger. */
#define IMAGE_LIMIT (256 * KSYM_MIB)

/* KASLR moves a kernel by multiples of this, and its code starts nearer than that to its base. */
#define KASLR_STEP (2 * KSYM_MIB)

enum finding {
	NO,
	CANNOT_TELL,
	YES
};

static enum finding is_same_if_known(uint64_t a, uint64_t b)
{
	return !a || !b ? CANNOT_TELL : a == b ? YES : NO;
}

static enum finding is_same_kaslr(const struct ksym_boot *first, const struct ksym_boot *second)
{
	const struct ksym_kaslr *a = &first->kaslr, *b = &second->kaslr;
	const enum finding by_stext = is_same_if_known(a->stext, b->stext);
	const enum finding by_text = is_same_if_known(a->text, b->text);

	if (by_stext != CANNOT_TELL || by_text != CANNOT_TELL)
		return by_stext == NO || by_text == NO ? NO : YES;
	if (!a->has_offset)
		return CANNOT_TELL;
	if (b->has_offset)
		return a->offset == b->offset ? YES : NO;

	/* No file gave the second's link addresses, but the log or the architecture may. */
	const uint64_t text = b->text ?: b->stext, linked = text ? text - a->offset : 0;

	if (linked && a->base)
		return linked - a->base < KASLR_STEP ? YES : NO;
	if (ksym_is_link_address(linked) || ksym_is_link_address(b->stext - a->offset))
		return YES;
	return is_same_if_known(linked, ksym_arch_info(first->identity.arch)->link_address);
}

/* Whether the module's first function in a boot's symbols is not within `reach` of `base`. */
static bool starts_elsewhere(struct ksym_boot *boot, const char *module, uint64_t base,
			     uint64_t reach)
{
	const uint64_t page = 4 * KSYM_KIB, start = ksym_round_down(base, page);
	const struct ksym_symbol_list list = ksym_boot_list(boot, module);
	bool has_code = false;

	for (uint32_t i = 0; list.is_placed && i < list.table->symbol_count; i++) {
		const uint64_t address = list.table->symbols[i].value + list.origin;

		if (!ksym_symbol_is_function(list.table, &list.table->symbols[i]))
			continue;
		has_code = true;

		/* Those further below are init functions, which ftrace goes on listing. */
		if (address >= start - page)
			return address - start >= reach;
	}
	return has_code;
}

enum ksym_match ksym_match_module(const struct ksym_boot_pair *pair, const char *name)
{
	const struct ksym_identity ours = ksym_boot_identify(pair->first, name);
	const struct ksym_identity theirs = ksym_boot_identify(pair->second, name);

	return ksym_match(&ours, &theirs, NULL, KSYM_IGNORE);
}

/* On s390 perf records a module from its .text on, which is within a page. */
static bool starts_inside(const struct ksym_module_entry *entry)
{
	return entry->base % (4 * KSYM_KIB);
}

/* How far a module has moved from the second boot to the first. */
static uint64_t shift_between(const struct ksym_module_entry *ours, struct ksym_boot *second,
			      const struct ksym_module_entry *theirs)
{
	uint64_t start = theirs->base + (starts_inside(ours) ? theirs->size - ours->size : 0);
	struct ksym_module_sysfs sysfs = { 0 };

	if (starts_inside(ours) && ours->size_is_cut && second->ops->sections)
		second->ops->sections(second, ours->name, &sysfs);
	ksym_each(section, &sysfs.sections)
		if (strcmp(section->name, ".text") == 0)
			start = section->start;
	ksym_module_sysfs_release(&sysfs);
	return ours->base - start;
}

/* Without KASLR every boot has the same offset, but the modules still move. */
static bool have_modules_moved(struct ksym_boot *first, struct ksym_boot *second)
{
	ksym_each(ours, ksym_boot_modules(first)) {
		const struct ksym_module_entry *theirs = ksym_boot_module(second, ours->name);

		if (!theirs || (!ours->base && !theirs->base))
			continue;
		if (!ours->base ? starts_elsewhere(first, ours->name, theirs->base, theirs->size) :
		    !theirs->base ? starts_elsewhere(second, ours->name, ours->base, 4 * KSYM_KIB) :
				    shift_between(ours, second, theirs) != 0)
			return true;
	}
	return false;
}

/*
 * Whether a log may be of another boot although it has the same KASLR offset. Without KASLR all
 * boots do, and one in a few hundred does unless the offset has a vast range, as on arm64.
 */
static bool may_agree_by_chance(const struct ksym_kaslr *log, bool is_running)
{
	return is_running ? !log->offset || log->base : log->offset <= UINT32_MAX;
}

static enum ksym_relation find_relation(struct ksym_boot *first, struct ksym_boot *second)
{
	const enum finding same_kaslr = is_same_kaslr(first, second);
	const bool is_running = ksym_boot_is_running(second);

	if (same_kaslr == NO || have_modules_moved(first, second))
		return SAME_BUILD;
	if (first->is_in_log_buffer && is_running)
		return SAME_BOOT;
	if (same_kaslr == YES &&
	    !(first->source == KSYM_FROM_LOG && may_agree_by_chance(&first->kaslr, is_running)))
		return SAME_BOOT;

	/* An offset that cannot be checked: the user would not give the running kernel's own. */
	if (first->source == KSYM_FROM_NOWHERE && first->kaslr.has_offset &&
	    ksym_kaslr_anchor(&second->kaslr))
		return is_running ? SAME_BUILD : PRESUMED_SAME_BOOT;
	if (!ksym_boot_is_recorded(first) || first->source == second->source)
		return SAME_BOOT;

	/* A recording that has no address of its own is as likely to be from any other boot. */
	const bool was_named = second->dump || (second->kallsyms && second->kallsyms->is_given) ||
			       (first->source == KSYM_FROM_LOG && !is_running);

	return was_named ? PRESUMED_SAME_BOOT : SAME_BUILD;
}

static bool has_symbol_at(struct ksym_table *table, const char *name, uint64_t value)
{
	const struct ksym_symbol *symbol = ksym_table_find(table, name, NULL);

	return symbol && symbol->value == value;
}

/* A bare kallsyms has no identity, so its addresses are all there is to compare. */
static void compare_addresses(struct ksym_boot *first, struct ksym_boot *second,
			      struct ksym_comparison *contents)
{
	const struct ksym_kaslr *ours = &first->kaslr;
	const uint64_t anchor = ksym_kaslr_anchor(&second->kaslr);
	struct ksym_symbol_list list;
	uint64_t bias;

	if (anchor && first->identity.arch.machine &&
	    !ksym_arch_may_have_text_at(first->identity.arch, anchor))
		ksym_comparison_differs(contents,
					"its addresses are those of another architecture");
	else if (!*second->identity.release && is_same_kaslr(first, second) == NO && ours->end &&
		 ours->end - ksym_kaslr_anchor(ours) < IMAGE_LIMIT &&
		 !ksym_boot_symbols(second, NULL, &list, KSYM_IGNORE) &&
		 ksym_kaslr_bias_by_anchor(ours, list.table, &bias) &&
		 !has_symbol_at(list.table, "_etext", ours->end - bias) &&
		 !has_symbol_at(list.table, "_edata", ours->end - bias))
		ksym_comparison_differs(contents,
					"its kernel has another size than the recorded one");
}

/* From _stext to _etext in the boot's own symbols; 0 if they do not show that. */
static uint64_t text_size(struct ksym_boot *boot)
{
	const struct ksym_symbol_list list = ksym_boot_list(boot, NULL);
	uint64_t start, end;

	if (!list.is_placed || !ksym_table_boundary(list.table, KSYM_AT_STEXT, &start) ||
	    !ksym_table_boundary(list.table, KSYM_AT_ETEXT, &end))
		return 0;
	return end - start;
}

struct ksym_boot_pair ksym_relate_boots(struct ksym_boot *first, struct ksym_boot *second)
{
	struct ksym_boot_pair pair = { first, .second = second };
	const bool is_running = ksym_boot_is_running(second);
	struct ksym_comparison contents = { 0 };

	compare_addresses(first, second, &contents);

	const enum ksym_match match =
		ksym_match(&first->identity, &second->identity, &contents, &pair.refusal);

	pair.relation = ksym_match_refuses(match) ? UNRELATED : find_relation(first, second);
	pair.has_same_kaslr = is_same_kaslr(first, second) == YES;
	pair.is_sure_of_build =
		match == KSYM_SAME_BUILD_ID || (first->is_in_log_buffer && is_running);
	pair.are_two_builds = first->source == KSYM_FROM_KALLSYMS &&
			      first->kallsyms != second->kallsyms &&
			      is_same_if_known(text_size(first), text_size(second)) == NO;

	/* It is not worth a word that this machine runs another release. */
	if (is_running && strcmp(first->identity.release, second->identity.release) != 0)
		pair.refusal.status = KSYM_OK;
	return pair;
}

const struct ksym_module_entry *ksym_find_same_module(const struct ksym_boot_pair *pair,
						      const char *module, uint64_t *shift)
{
	const struct ksym_module_entry *ours = ksym_boot_module(pair->first, module);
	const struct ksym_module_entry *theirs =
		pair->relation ? ksym_boot_module(pair->second, module) : NULL;

	*shift = 0;
	if (!theirs || !ours || !ours->base || !theirs->base)
		return ksym_is_same_boot(pair) ? theirs : NULL;
	*shift = shift_between(ours, pair->second, theirs);

	/* Its size is a sign of its build, unless the recording cut that short. */
	const bool is_alike = ours->size == theirs->size ||
			      (ours->size < theirs->size &&
			       (ours->size_is_cut || starts_inside(ours) ||
				ksym_match_confirms(ksym_match_module(pair, module))));

	return is_alike && *shift % (4 * KSYM_KIB) == 0 ? theirs : NULL;
}
