/* The boot that two sources tell of together. */
#include <inttypes.h>

#include "boot/private.h"

struct merged_boot {
	struct ksym_boot boot;
	struct ksym_boot_pair pair;
	bool has_unloaded; /* the recording has told of a module that left */
};

static struct ksym_boot_pair *pair_of(struct ksym_boot *boot)
{
	return &((struct merged_boot *)boot)->pair;
}

/* The file that a boot's addresses come from, or NULL. */
static const char *path_of(const struct ksym_boot *boot)
{
	return boot->kallsyms ? boot->kallsyms->path : boot->dump ? boot->dump->path : NULL;
}

static void list_modules(struct ksym_boot *boot, struct ksym_module_list *list)
{
	const struct ksym_boot_pair *pair = pair_of(boot);
	const struct ksym_module_list *ours = ksym_boot_modules(pair->first);
	const struct ksym_module_list *theirs =
		pair->relation ? ksym_boot_modules(pair->second) : ours;
	bool has_one_left = ((struct merged_boot *)boot)->has_unloaded;
	uint64_t shift;

	list->page_size = theirs->page_size;
	list->failure = (ours->failure.status ? ours : theirs)->failure;
	if (!ksym_reserve(list, ours->count + theirs->count)) {
		ksym_fail_memory(&list->failure);
		return;
	}
	ksym_each(own, ours) {
		const struct ksym_module_entry *same =
			ksym_find_same_module(pair, own->name, &shift);
		struct ksym_module_entry *entry = &list->items[list->count++];

		has_one_left |= !same;
		*entry = same && !own->base ? *same : *own;
		entry->is_in_memory = same && same->is_in_memory && ksym_is_same_boot(pair);
		if (same && same->base && own->base) {
			entry->size = same->base + same->size + shift - own->base;
			entry->size_is_cut = false;
		}
	}

	/* The others may have been loaded while recording, unless they replaced one that left. */
	for (size_t i = 0; ksym_is_same_boot(pair) && !has_one_left && i < theirs->count; i++) {
		list->items[list->count] = theirs->items[i];
		list->items[list->count++].came_later = boot->source == KSYM_FROM_RECORDING;
	}
}

static void identify(struct ksym_boot *boot, const char *module, struct ksym_identity *identity)
{
	const struct ksym_boot_pair *pair = pair_of(boot);
	uint64_t shift;

	*identity = ksym_boot_identify(pair->first, module);
	if (ksym_is_same_boot(pair) && ksym_find_same_module(pair, module, &shift)) {
		const struct ksym_identity same = ksym_boot_identify(pair->second, module);

		ksym_identity_complete(identity, &same, false);
		boot->out_of_memory |= pair->second->out_of_memory;
	}
}

static void read_sections(struct ksym_boot *boot, const char *module,
			  struct ksym_module_sysfs *sysfs)
{
	const struct ksym_boot_pair *pair = pair_of(boot);
	uint64_t shift;

	if (!ksym_find_same_module(pair, module, &shift) || !pair->second->ops->sections ||
	    ksym_match_refuses(ksym_match_module(pair, module)))
		return;
	pair->second->ops->sections(pair->second, module, sysfs);
	ksym_fail_as(&boot->sections_failure, &pair->second->sections_failure);

	ksym_each(section, &sysfs->sections)
		section->start += shift;
	/* From one load to the next, only the text keeps its distance from the base. */
	if (!ksym_is_same_boot(pair) || shift)
		ksym_keep_if(section, &sysfs->sections, section->is_text && !section->freed);
}

static int read_symbols(struct ksym_boot *boot, const char *module, struct ksym_symbol_list *list,
			struct ksym_error *err)
{
	const struct ksym_boot_pair *pair = pair_of(boot);
	uint64_t shift = 0;

	if (pair->first->ops->symbols || (!pair->relation && (module || !pair->refusal.status)))
		return ksym_boot_symbols(pair->first, module, list, err);
	if (!pair->relation) {
		list->path = path_of(pair->second);
		list->identity = pair->second->identity;
		return ksym_fail_as(err, &pair->refusal);
	}

	int rc = ksym_boot_symbols(pair->second, module, list, err);

	list->is_placed &= module ? ksym_find_same_module(pair, module, &shift) != NULL :
				    ksym_is_same_boot(pair);
	list->origin += shift;
	list->text_only = shift || !ksym_is_same_boot(pair);
	list->identity.is_presumed |=
		pair->first->source && pair->first->source != pair->second->source;
	return rc;
}

static void list_generated(struct ksym_boot *boot, bool anew, struct ksym_generated_list *list)
{
	const struct ksym_boot_pair *pair = pair_of(boot);
	struct ksym_boot *lister = pair->first->ops->generated ? pair->first : pair->second;

	if (lister->ops->generated && (lister == pair->first || ksym_is_same_boot(pair)))
		lister->ops->generated(lister, anew, list);
	ksym_fail_as(&boot->generated_failure, &lister->generated_failure);
	boot->out_of_memory |= lister->out_of_memory;
}

static int read_memory(struct ksym_boot *boot, uint64_t address, void *buffer, size_t *size,
		       struct ksym_error *err)
{
	struct ksym_boot *second = pair_of(boot)->second;

	return second->ops->read_memory(second, address, buffer, size, err);
}

static int read_btf(struct ksym_boot *boot, const char *module, struct ksym_boot_btf *btf,
		    struct ksym_error *err)
{
	const struct ksym_boot_pair *pair = pair_of(boot);
	struct ksym_boot *holder = pair->relation ? pair->second : pair->first;
	const int rc = holder->ops->btf ? holder->ops->btf(holder, module, btf, err) :
					  ksym_fail(err, KSYM_ENOENT, "shows no BTF");

	btf->identity.is_presumed |= holder != pair->first;
	return rc;
}

static bool set_module(struct ksym_boot *boot, const struct ksym_module_entry *module)
{
	struct ksym_boot *first = pair_of(boot)->first;
	const bool has_changed = first->ops->set_module && first->ops->set_module(first, module);

	if (has_changed)
		ksym_boot_forget_modules(first);
	((struct merged_boot *)boot)->has_unloaded |= has_changed && !module->base;
	boot->out_of_memory |= first->out_of_memory;
	return has_changed;
}

static void free_boot(struct ksym_boot *boot)
{
	ksym_boot_free(pair_of(boot)->first);
	ksym_boot_free(pair_of(boot)->second);
	free(boot);
}

static const struct ksym_boot_ops ops = {
	list_modules, identify,		 read_sections,
	read_symbols, list_generated,	 read_memory,
	read_btf,     .free = free_boot, .set_module = set_module
};

static void share_facts(struct ksym_boot *boot, const struct ksym_boot_pair *pair)
{
	const struct ksym_boot *first = pair->first, *second = pair->second;

	ksym_identity_complete(&boot->identity, &second->identity, pair->is_sure_of_build);
	if (!first->ops->symbols)
		boot->symbols_build_id = second->symbols_build_id;
	if (!ksym_is_same_boot(pair))
		return;
	boot->procfs = second->procfs;
	boot->dump = second->dump;
	boot->memory_path = second->memory_path;
	boot->kallsyms = first->kallsyms ?: second->kallsyms;

	/* An offset that is known needs no help from addresses that are only presumed. */
	if (!ksym_kaslr_anchor(&first->kaslr) && ksym_kaslr_anchor(&second->kaslr) &&
	    (pair->relation == SAME_BOOT || !second->kaslr.has_offset))
		boot->kaslr = second->kaslr;
	boot->kaslr.is_presumed = pair->relation == PRESUMED_SAME_BOOT;
	boot->kaslr.is_confirmed = pair->has_same_kaslr;
}

/* The options describe the second boot, which is then `*out`, or else they choose another. */
static int apply_options(struct ksym_boot_pair *pair, struct ksym_boot **out,
			 struct ksym_error *err)
{
	const struct ksym_kaslr *given = &pair->first->kaslr;
	struct ksym_boot *second = pair->second;

	pair->is_sure_of_build = true;
	pair->refusal.status = KSYM_OK;

	/* On the running kernel, another offset means an earlier boot. */
	if (pair->relation == SAME_BUILD && !ksym_boot_is_running(second))
		return ksym_fail(
			err, KSYM_EMISMATCH,
			"%s: is from another boot: its KASLR offset is %#" PRIx64 ", not %#" PRIx64,
			path_of(second) ?: "the snapshot", second->kaslr.offset, given->offset);
	if (!ksym_is_same_boot(pair))
		return 0;
	ksym_identity_complete(&second->identity, &pair->first->identity, true);
	if (given->has_offset) {
		second->kaslr.has_offset = true;
		second->kaslr.offset = given->offset;
	}
	second->kaslr.is_presumed = pair->relation == PRESUMED_SAME_BOOT;
	*out = KSYM_TAKE(pair->second);
	return 0;
}

int ksym_boot_merge(struct ksym_boot *first, struct ksym_boot *second, struct ksym_boot **out,
		    struct ksym_error *err)
{
	*out = second ? NULL : first;
	if (!second)
		return 0;

	struct merged_boot *merged = malloc(sizeof(*merged));
	KSYM_CLEANUP(ksym_boot_freep) struct ksym_boot *boot = (struct ksym_boot *)merged;

	if (!merged) {
		ksym_boot_free(first);
		ksym_boot_free(second);
		return ksym_fail_memory(err);
	}
	*boot = (struct ksym_boot){ &ops, first->source, first->identity, first->kaslr,
				    .kallsyms = first->kallsyms };
	merged->has_unloaded = false;
	merged->pair = ksym_relate_boots(first, second);
	if (first->out_of_memory || second->out_of_memory)
		return ksym_fail_memory(err);
	if (merged->pair.are_two_builds)
		return ksym_fail(err, KSYM_EMISMATCH,
				 "%s: is from another build than %s: its code has another size",
				 first->kallsyms->path, path_of(second));

	const int rc =
		first->source == KSYM_FROM_NOWHERE ? apply_options(&merged->pair, out, err) : 0;

	if (rc || !merged->pair.second)
		return rc;
	if (merged->pair.relation)
		share_facts(boot, &merged->pair);
	*out = KSYM_TAKE(boot);
	return 0;
}
