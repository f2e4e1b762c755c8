/* The order in which to load the modules that one needs. Each is judged on the way. */
#include "explain/loader/check.h"

/* The kernel's own chains are some ten modules long. */
#define DEPTH_LIMIT 256

/* A module on the way from the one in question to those that it needs. */
struct step {
	const char *name;
	const struct step *needed_by;
	size_t depth;
};

static void judge(struct module_check *check, struct peer *peer)
{
	struct explanation *why = explain_start(check->why->kernel, NULL);
	struct module_check own;

	if (!explain_allocated(check->why, why))
		return;

	const bool is_open = check_open(&own, why, check->loader, peer->file->location);

	if (is_open)
		check_apply_rules(&own);

	const char *faults = is_open ? own.faults : why->failure.message;

	if (explain_allocated(check->why, why->failure.status != KSYM_ENOMEM &&
						  (!faults || (peer->faults = strdup(faults))))) {
		peer->is_judged = true;
		peer->uses_gpl_only = own.uses_gpl_only;
		peer->needs = own.needs;
		own.needs.items = NULL;
	}
	check_release(&own);
	ksym_explanation_free(&why->result);
}

/* False unless the module is on the way already. */
static bool note_loop(struct module_check *check, const struct step *last, const char *name)
{
	const struct step *first = last;

	while (first && strcmp(first->name, name) != 0)
		first = first->needed_by;
	if (!first || check->loop)
		return first;
	for (check->loop = name; last != first; last = last->needed_by)
		check->loop =
			explain_phrase(check->why, "%s, which needs %s", last->name, check->loop);
	check->loop = explain_phrase(check->why, "%s needs %s", name, check->loop);
	return true;
}

static void follow(struct module_check *check, struct peer *peer, const struct step *needed_by)
{
	const struct step step = { peer->name, needed_by, needed_by->depth + 1 };

	if (note_loop(check, needed_by, peer->name) || peer->last_walk == check->loader->walks)
		return;
	if (step.depth > DEPTH_LIMIT) {
		ksym_error_set(&check->why->failure, KSYM_ELIMIT,
			       "%s: needs a chain of more than %d modules", check->file->path,
			       DEPTH_LIMIT);
		return;
	}
	peer->last_walk = check->loader->walks;

	/* The kernel's own modules fit it, and modprobe knows what they need. */
	if (!peer->is_judged && peer->file && !is_stock(check, peer))
		judge(check, peer);
	ksym_each(need, &peer->needs) {
		follow(check, *need, &step);
		peer->is_proprietary |= (*need)->is_proprietary;
	}
	explain_allocated(check->why, ksym_push(&check->order, peer));
}

void follow_dependencies(struct module_check *check)
{
	const struct step start = { .name = check->name };

	check->loader->walks++;
	ksym_each(need, &check->needs)
		follow(check, *need, &start);
}
