/* Which of a profile's names are unverified. */
#include "profile/private.h"

#define NAMES_SHOWN 3

int ksym_check_late_build_ids(struct ksym_profile *profile, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_boot_freep)
	struct ksym_boot *boot = ksym_boot_from_record(profile->feed->boot);
	struct ksym_object *object;

	if (!boot)
		return ksym_fail_memory(err);
	for (size_t i = 0; (object = ksym_object_at(profile->kernel, i)); i++) {
		/* A load that gave its own build-id may be of another build than the first. */
		if (!ksym_object_has_searched(object) || !ksym_object_symbols(object)->table ||
		    ksym_object_info(object)->entry.build_id.size)
			continue;

		const struct ksym_object_symbols *symbols = ksym_object_symbols(object);
		const struct ksym_identity recorded =
			i ? ksym_boot_identify(boot, ksym_object_name(object)) : boot->identity;
		const struct ksym_identity want = { .build_id = recorded.build_id };
		struct ksym_error why;
		const enum ksym_match match = ksym_match(&want, &symbols->identity, NULL, &why);

		if (ksym_match_refuses(match))
			return ksym_fail(err, KSYM_EMISMATCH,
					 "%s %s; --root, --vmlinux or --modules gives another",
					 symbols->path, why.message);
		if (ksym_match_confirms(match) && symbols->lacks_only_build_id)
			ksym_keep_if(doubt, &profile->doubts, doubt->object != object);
	}
	return 0;
}

struct ksym_doubts_text ksym_describe_doubts(const struct ksym_profile *profile)
{
	const struct ksym_doubt *doubts = profile->doubts.items;
	const size_t shown = ksym_min(profile->doubts.count, NAMES_SHOWN);
	struct ksym_doubts_text described = { "" };
	char *end = described.text;

	for (size_t i = 0; i < shown; i++) {
		end += sprintf(end, "%s%.128s", i ? ", " : "", ksym_object_name(doubts[i].object));
		if (i + 1 == shown || strcmp(doubts[i].reason, doubts[i + 1].reason))
			end += sprintf(end, " (%.128s)", doubts[i].reason);
	}
	if (profile->doubts.count > shown)
		sprintf(end, " and %zu more", profile->doubts.count - shown);
	return described;
}
