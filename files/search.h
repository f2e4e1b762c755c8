/* The one order in which files are tried, for the core kernel and for modules. */
#pragma once

#include "files/match.h"
#include "files/store.h"
#include "modules/find.h"

/* Reads the BTF of a file of the right build, open unless it is an image; or of `btf_only`. */
typedef enum ksym_reason ksym_btf_fn(struct ksym_object *object, const struct ksym_identity *want,
				     struct ksym_file *file, const struct ksym_elf *btf_only,
				     struct ksym_error *why);

struct ksym_search {
	struct ksym_store *store;
	struct ksym_finder *finder; /* its release says where to look */
	const char *module; /* NULL for the core kernel */
	struct ksym_identity want;
	enum ksym_need need;
	struct ksym_attempts *attempts; /* gains all that is tried */

	/* Each may be NULL. */
	const struct ksym_path *given_path; /* named by the user */
	const struct ksym_path *symbols_path; /* had the symbols, so is likely to have the rest */
	const struct ksym_attempts *symbol_attempts; /* what was refused there stays refused */

	/* Judges a file whose identity fits by its symbols. `why` can follow the file's path. */
	int (*try_file)(struct ksym_search *search, const struct ksym_file *file,
			struct ksym_table *table, const struct ksym_identity *want,
			struct ksym_error *why);
	bool (*try_boot)(struct ksym_search *search);
	const struct ksym_focus *places; /* if there are any, a table of just these will do */
	size_t place_count;
	ksym_btf_fn *try_btf; /* if set, a search for code wants BTF instead */
	bool is_local; /* nothing is to be downloaded */
	struct ksym_object *object; /* only for the functions above */

	/* The results. */
	struct ksym_file *found; /* NULL if no file serves, or if the boot did */
	bool is_ambiguous; /* files of several builds were accepted, so none may be used */

	KSYM_VECTOR(uint64_t) stamps; /* of the files tried, since links lead to the same one */
	size_t tried; /* of those, for earlier kinds of source */
};

/* Call it under the store's lock. */
void ksym_search_run(struct ksym_search *search);

/* The kind of ELF file that it looks for. */
static inline enum ksym_source ksym_search_source(const struct ksym_search *search)
{
	return search->module ? KSYM_FROM_KO : KSYM_FROM_VMLINUX;
}

/* Offers the files that the servers have, with the search as the context. True if one served. */
bool ksym_debuginfod_visit(struct ksym_search *search, ksym_visit_fn *visit);

/* Identifies a file that the user named, and checks its kind. A NULL file means no memory. */
int ksym_identify_given(struct ksym_file *file, bool is_module, struct ksym_error *err);
