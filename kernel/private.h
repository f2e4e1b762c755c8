/* What the files of kernel/ share. Nothing else may include this. */
#pragma once

#include "files/search.h"
#include "kernel/exporters.h"
#include "kernel/query.h"
#include "kernel/types.h"

/* Each atomic flag below says that what follows it has been read, and no longer changes. */

struct ksym_object {
	struct ksym_object_info info;
	struct ksym_kernel *kernel;
	bool is_retired; /* it has been unloaded since the kernel was opened */
	bool has_own_build_id; /* it was asked for by one */
	atomic_bool was_answer; /* generated code that no answer points to can be freed */

	atomic_bool has_build_id;
	struct ksym_build_id build_id; /* of what ran, if that is known */
	bool build_id_is_presumed;

	atomic_bool has_sections;
	struct ksym_module_sysfs sysfs;
	uint64_t sure_text_end; /* of the page in which its last text section starts */

	atomic_bool has_listed_names;
	struct ksym_table *listed_names; /* in the boot's symbols; may be NULL */

	atomic_bool has_symbols;
	struct ksym_object_symbols symbols;

	struct {
		atomic_bool was_sought;
		struct ksym_file *file;
		struct ksym_attempts attempts;
	} needs[KSYM_NEEDS];

	struct ksym_exporter exporter; /* under the lock; zeroed until it is consulted */

	atomic_bool has_lines;
	struct ksym_line_table *lines; /* its file's; NULL after a failure */
	enum ksym_reason lines_failure;
	uint64_t lines_bias; /* from a value of its table to an address in its DWARF */

	atomic_bool has_btf;
	struct ksym_object_types btf;

	atomic_bool has_dwarf_types;
	struct ksym_object_types dwarf_types;
};

KSYM_NAMED_VECTOR(ksym_objects, struct ksym_object *);

/* Addresses that may be an object's. */
struct ksym_span {
	uint64_t start, end;
	struct ksym_object *object;
	const struct ksym_placed *section;
};

/* Sorted. */
struct ksym_spans {
	atomic_bool is_built;
	struct ksym_span *items;
	size_t count, capacity;
	uint64_t longest;
};

static inline void ksym_spans_release(struct ksym_spans *spans)
{
	free(spans->items);
	*spans = (struct ksym_spans){ 0 };
}

struct ksym_source_text {
	uint64_t key;
	struct ksym_blob text;
	KSYM_VECTOR(uint32_t) starts; /* of each line; none if the file was not found */
};

struct ksym_kernel {
	struct ksym_store *store, *own_store;
	struct ksym_boot *boot, *own_boot;
	struct ksym_finder finder;
	struct ksym_identity identity;
	enum ksym_names_from names_from;
	struct ksym_names only_queries;
	size_t holds;
	struct ksym_object *core;
	struct ksym_object
		*named_module; /* the .ko that was given in place of a vmlinux, or NULL */

	/* Under the lock. */
	struct ksym_objects objects; /* all that it owns, but for `recorded_code` and `unloaded` */
	struct ksym_index module_names; /* to positions among those */
	KSYM_VECTOR(struct ksym_source_text) source_files;
	atomic_uint id_limit;

	atomic_bool has_modules;
	struct ksym_objects modules; /* the loaded ones */
	struct ksym_spans bases, sections, freed_sections;

	/* Generated code: a tsearch() tree of what records have loaded, and what the boot lists. */
	void *recorded_code;
	bool misses_generated; /* see ksym_kernel_doubt_generated() */
	struct ksym_spans listed;
	struct ksym_objects unloaded; /* announced code that is gone, but that was an answer */

	atomic_bool has_builtins;
	struct ksym_builtins builtins;

	struct ksym_exporters exporters; /* under the lock */
};

/* object.c. The kernel does not own a new object until it is kept. */
struct ksym_object *ksym_object_new(struct ksym_kernel *kernel, enum ksym_object_kind kind,
				    const char *name);
struct ksym_object *ksym_object_keep(struct ksym_object *object);
void ksym_object_free(struct ksym_object *object);
struct ksym_identity ksym_object_wanted(struct ksym_object *object);
void ksym_object_symbols_release(struct ksym_object_symbols *symbols);

/* NULL for the core kernel and for generated code. */
static inline const char *ksym_module_of(const struct ksym_object *object)
{
	return object && object->info.kind == KSYM_MODULE ? object->info.name : NULL;
}

static inline struct ksym_answer ksym_blank_answer(struct ksym_object *object, uint64_t address,
						   enum ksym_reason reason)
{
	return (struct ksym_answer){ address, .module = ksym_module_of(object), .object = object,
				     .reason = reason };
}

/* Symbols from a file or from the boot, while they are being placed and checked. */
struct ksym_candidate {
	struct ksym_object *object;
	const struct ksym_identity *want;
	const struct ksym_symbol_list *list; /* NULL for a file */
	struct ksym_object_symbols symbols;
	struct ksym_comparison comparison;
};

/* core.c and module.c: fill in the map and the comparison. False if memory ran out. */
bool ksym_core_place(struct ksym_candidate *candidate);
bool ksym_module_place(struct ksym_candidate *candidate);

/* compare.c: whether it has each symbol of `listed`, from that source, at the same address. */
void ksym_compare_symbols(struct ksym_candidate *candidate, const struct ksym_map *listed,
			  const struct ksym_identity *source);

/* source/lines.c: where an answer's code was compiled. Call it under the lock. */
struct ksym_build_dirs ksym_build_dirs(const struct ksym_answer *answer);

/* Its line table, under the lock; and the answer for a place that the table gave. */
enum ksym_reason ksym_object_lines(struct ksym_object *object, struct ksym_line_table **table);
bool ksym_start_answer(struct ksym_object *object, struct ksym_code_start start,
		       struct ksym_answer *answer);

/* source/places.c: ksym_find_line(), for a query that has a file. */
void ksym_answer_line(struct ksym_kernel *kernel, const struct ksym_query *query,
		      ksym_line_match_fn *each, void *context);

static inline bool ksym_allows_query(const struct ksym_kernel *kernel, const char *text)
{
	return !kernel->only_queries.count || ksym_names_have(&kernel->only_queries, text);
}

/* find.c: the names that the boot lists for an object, even with hidden addresses; or NULL. */
struct ksym_table *ksym_listed_names(struct ksym_object *object);

/* load.c: the search behind ksym_object_file(); or with `try_btf`, that for the object's BTF. */
struct ksym_file *ksym_find_file(struct ksym_object *object, enum ksym_need need,
				 ksym_btf_fn *try_btf);

/* load.c: the file that met a need has failed after all. Returns the reason for a miss. */
enum ksym_reason ksym_note_bad_file(struct ksym_object *object, enum ksym_need need,
				    const struct ksym_error *why);

/* modules.c */
const struct ksym_objects *ksym_loaded_modules(struct ksym_kernel *kernel);

/* The object for a file that a user named, even if it is unusable. NULL if memory ran out. */
struct ksym_object *ksym_module_of_file(struct ksym_kernel *kernel, struct ksym_file *file);

/* owner.c: the modules that may hold an address, told without loading any table. */
struct ksym_object *ksym_owner_by_base(struct ksym_kernel *kernel, uint64_t address);
struct ksym_object *ksym_owner_by_sections(struct ksym_kernel *kernel, uint64_t address);
const struct ksym_span *ksym_freed_section_at(struct ksym_kernel *kernel, uint64_t address);

/* generated.c */
struct ksym_object *ksym_recorded_code_at(struct ksym_kernel *kernel, uint64_t address);
struct ksym_object *ksym_listed_code_at(struct ksym_kernel *kernel, uint64_t address);
void ksym_generated_answer(struct ksym_object *object, uint64_t offset, struct ksym_answer *answer);
void ksym_generated_release(struct ksym_kernel *kernel);

/* lookup.c: ksym_lookup(), for a query that is allowed; and the answer for a place in a symbol. */
bool ksym_resolve(struct ksym_kernel *kernel, uint64_t address, unsigned int flags,
		  struct ksym_answer *answer);
void ksym_symbol_answer(struct ksym_object *object, const struct ksym_symbol *symbol,
			uint64_t offset, struct ksym_answer *answer);
