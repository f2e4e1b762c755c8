/* For a few queries, reading just their neighbours spares sorting all of a vmlinux's symbols. */
#include "kernel/private.h"

size_t ksym_focus_on_queries(const struct ksym_kernel *kernel, struct ksym_focus_list *list)
{
	const struct ksym_kaslr *kaslr = &kernel->boot->kaslr;
	const uint64_t anchor = ksym_kaslr_anchor(kaslr);
	const char *anchor_name = kaslr->stext ? "_stext" : "_text";
	struct ksym_focus *place = list->places;

	/* Where the file must be compared with a list, that takes all of its symbols. */
	if (!kernel->only_queries.count || kernel->only_queries.count > KSYM_FOCUS_LIMIT ||
	    kernel->store->system_map ||
	    (kernel->boot->kallsyms && !kernel->boot->symbols_build_id.size))
		return 0;
	if (anchor)
		*place++ = (struct ksym_focus){ "_stext", 0 };
	for (size_t i = 0; i < kernel->only_queries.count; i++) {
		struct ksym_query *query = &list->queries[i];

		ksym_query_parse(kernel->only_queries.items[i], query);
		if (query->file.size || strstr(query->name, "::"))
			return 0;
		if (*query->name) {
			*place++ = (struct ksym_focus){ query->name, 0 };
			*place++ = (struct ksym_focus){ query->name, query->offset };
		}
		if (!query->has_address)
			continue;
		*place++ = (struct ksym_focus){ NULL, query->address };
		if (anchor)
			*place++ = (struct ksym_focus){ anchor_name, query->address - anchor };
		else if (kaslr->has_offset)
			*place++ = (struct ksym_focus){ NULL, query->address - kaslr->offset };
	}
	return (size_t)(place - list->places);
}
