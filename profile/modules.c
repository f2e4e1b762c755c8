/*
 * Follows a running kernel's modules. No record tells when one comes or goes, so their list is read
 * from time to time. If one has taken another's memory meanwhile, a sample there could be of
 * either.
 */
#include "profile/private.h"

#define REFRESH_SECONDS 0.25

static bool is_loaded(const struct ksym_watched_module *watched)
{
	return ksym_object_info(watched->module)->is_loaded;
}

static bool note_contest(struct ksym_module_watch *watch, const struct ksym_object *module)
{
	return ksym_memo_of(&watch->contested, (uintptr_t)module);
}

bool ksym_watch_add_new(struct ksym_module_watch *watch, struct ksym_kernel *kernel)
{
	struct ksym_object *module;

	for (size_t i = 1; (module = ksym_object_at(kernel, i)); i++) {
		const struct ksym_object_info *info = ksym_object_info(module);

		if (info->id < watch->id_limit)
			continue;
		ksym_each(old, &watch->modules)
			if (!is_loaded(old) &&
			    ksym_module_took_memory(&info->entry,
						    &ksym_object_info(old->module)->entry) &&
			    !(note_contest(watch, module) && note_contest(watch, old->module)))
				return false;
		if (!ksym_push(&watch->modules, (struct ksym_watched_module){ .module = module }))
			return false;
	}
	watch->id_limit = ksym_kernel_id_limit(kernel);
	return true;
}

static bool doubt_contested(struct ksym_profile *profile, const struct ksym_memo *contested)
{
	ksym_each(site, &profile->sites) {
		struct ksym_answer *answer = &site->answer;

		if (!answer->symbol || answer->flags & KSYM_UNVERIFIED ||
		    !ksym_memo_find(contested, &(uint64_t){ (uintptr_t)answer->object }, 1))
			continue;
		answer->flags |= KSYM_UNVERIFIED;
		if (!ksym_namer_note_object(profile, answer))
			return false;
	}
	return true;
}

bool ksym_watch_follow(struct ksym_profile *profile, struct ksym_module_watch *watch)
{
	const double now = ksym_seconds_now();

	/* A miss has the namer read the list too. */
	if (!ksym_watch_add_new(watch, profile->kernel))
		return false;

	/* The last samples of a module are counted in the read after the one that saw it go. */
	ksym_keep_if(watched, &watch->modules, !watched->was_gone);
	if (profile->options.is_saved || profile->feed->ended ||
	    now - watch->refreshed_at >= REFRESH_SECONDS) {
		watch->refreshed_at = now;
		profile->namer->is_stale |= ksym_kernel_refresh(profile->kernel);
	}
	if (profile->namer->is_stale)
		ksym_counter_forget(profile);
	ksym_each(watched, &watch->modules)
		watched->was_gone = !is_loaded(watched);
	return ksym_watch_add_new(watch, profile->kernel) &&
	       (!watch->contested.index.count || doubt_contested(profile, &watch->contested));
}

void ksym_watch_release(struct ksym_module_watch *watch)
{
	free(watch->modules.items);
	ksym_memo_release(&watch->contested);
}
