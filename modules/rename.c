#include "modules/rename.h"

#include <stdio.h>

#include "base/text.h"

#define UNDERSCORES "____"
#define UNDERSCORE_LIMIT (sizeof(UNDERSCORES) - 1)

/* Since Linux 6.10, a macro under an allocator's own name accounts for its callers. */
#define SUFFIX "_noprof"

/* Whether the stem is exported after so many underscores, with or without the suffix. */
static bool find_spelling(size_t underscores, struct ksym_bytes stem, ksym_export_test *test,
			  void *context, char name[static KSYM_NAME_LIMIT])
{
	static const char *const suffixes[] = { "", SUFFIX };

	for (size_t i = 0; i < KSYM_COUNT(suffixes); i++)
		if (snprintf(name, KSYM_NAME_LIMIT, "%.*s%.*s%s", (int)underscores, UNDERSCORES,
			     (int)stem.size, stem.data, suffixes[i]) < KSYM_NAME_LIMIT &&
		    test(context, name))
			return true;
	return false;
}

enum ksym_rename ksym_find_rename(const char *name, ksym_export_test *was_exported,
				  ksym_export_test *is_exported, void *context,
				  char new_name[static KSYM_NAME_LIMIT])
{
	const size_t own = strspn(name, "_");
	struct ksym_bytes stem = ksym_bytes_of(name + own);
	size_t arrivals = 0;

	ksym_cut(&stem, SUFFIX);
	if (own > UNDERSCORE_LIMIT || !stem.size)
		return KSYM_NOT_RENAMED;
	if (find_spelling(own, stem, is_exported, context, new_name))
		return KSYM_RENAMED_BY_SUFFIX;
	for (size_t other = 0; other <= UNDERSCORE_LIMIT; other++) {
		char spelling[KSYM_NAME_LIMIT];

		if (other == own)
			continue;

		const bool was = find_spelling(other, stem, was_exported, context, spelling);
		const bool is = find_spelling(other, stem, is_exported, context, spelling);

		/* If two went, nothing tells which of them lives on. */
		if (was && !is)
			return KSYM_NOT_RENAMED;
		if (is && !was && !arrivals++)
			memcpy(new_name, spelling, strlen(spelling) + 1);
	}
	return arrivals == 1 ? KSYM_RENAMED_BY_UNDERSCORES : KSYM_NOT_RENAMED;
}
