/* How the kernel sees a function that is to be probed. */
#include <fnmatch.h>

#include "probe/private.h"

/* Their version says little about their features. */
#define BACKPORTING_RELEASES "@(*.el[0-9]*|*-default)"

enum ksym_truth ksym_target_has(const struct target *target, const char *first, const char *last)
{
	const char *release = target->core.table->header->identity.release;

	if (!last)
		return KSYM_NO;
	if (strverscmp(release, last) >= 0)
		return KSYM_YES;
	if (!*release || fnmatch(BACKPORTING_RELEASES, release, FNM_EXTMATCH) == 0)
		return KSYM_UNKNOWN;
	return strverscmp(release, first ?: last) < 0 ? KSYM_NO : KSYM_UNKNOWN;
}

const struct ksym_symbol *ksym_listed_symbol(const struct target *target,
					     const struct ksym_marks *marks, const char *name,
					     const struct ksym_symbol *previous)
{
	const bool is_core = marks->table == target->core.table;

	while ((previous = ksym_table_find(marks->table, name, previous))) {
		const bool is_dropped = !is_core && ksym_marks_of(marks, previous) & KSYM_MARK_INIT;

		if (strcmp(ksym_table_string(marks->table, previous->name), name) == 0 &&
		    !is_dropped &&
		    (ksym_symbol_is_function(marks->table, previous) ||
		     target->core.traits & KSYM_LISTS_VARIABLES))
			break;
	}
	return previous;
}

struct ksym_probe_verdict ksym_refuse_untraced(const struct target *target)
{
	if (target->marks & KSYM_MARK_NOINSTR)
		return REFUSED("noinstr", "it is noinstr code");
	if (ksym_is_cold_part(target->name))
		return REFUSED("cold-part",
			       "it is the cold part of a function, and has no call site");
	return REFUSED("notrace", "it is notrace, or was built without ftrace's call site");
}
