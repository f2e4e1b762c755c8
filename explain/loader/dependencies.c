/* Refusals that come from the modules that must be loaded first. */
#include "explain/loader/check.h"

void check_loop(struct module_check *check)
{
	if (!check->loop)
		return;
	refuse(check, "%s", check->loop);
	explain_fix(check->why,
		    "move what the modules need of each other into one of them, or into a new one");
}

/* Its own judging may have come before the walk that passes on the proprietary taint. */
static const char *faults_of(const struct module_check *check, const struct peer *peer)
{
	if (peer->faults)
		return peer->faults;
	if (peer->uses_gpl_only && !kernel_before(check, "5.9") &&
	    ksym_first(need, &peer->needs, (*need)->is_proprietary))
		return "it uses GPL-only symbols, and needs a proprietary module";
	return is_blacklisted(check->why, peer->name) ? "it is blacklisted" : NULL;
}

void check_dependencies(struct module_check *check)
{
	struct explanation *why = check->why;

	ksym_each(each, &check->order) {
		const struct peer *peer = *each;
		const char *path = peer->file ? peer->file->path : NULL;
		const char *faults = faults_of(check, peer);

		if (!faults)
			continue;
		refuse(check, "%s will not load: %s", peer->name, faults);
		fact_string(why, "module", peer->name);
		fact_string(why, "path", path);
		explain_fix(why, "put %s right first: ask about %s in the same way", peer->name,
			    path ?: peer->name);
	}
}
