/*
 * Following the kernel's structs through its memory, by the names of their members. As with the
 * cursor, the first failure stays and every later read gives 0, so check once after many.
 */
#pragma once

#include "dump/memory.h"
#include "symtab/table.h"
#include "types/types.h"

struct ksym_walk {
	struct ksym_memory *memory;
	struct ksym_types *types; /* the core kernel's */
	struct ksym_table *table; /* the same */
	uint64_t origin; /* the address that the table's values count from */
	struct ksym_error failure;
};

/* A struct, an array or a number in memory. */
struct ksym_lvalue {
	struct ksym_type type;
	uint64_t address;
};

KSYM_NAMED_VECTOR(ksym_lvalues, struct ksym_lvalue);

/* Keeps the first failure. */
#define ksym_walk_fail(walk, ...) \
	((walk)->failure.status ? (void)0 : ksym_error_set(&(walk)->failure, __VA_ARGS__))

/* A walk that fails apart from this one, so that one bad entry does not hide the others. */
static inline struct ksym_walk ksym_walk_branch(const struct ksym_walk *walk)
{
	return (struct ksym_walk){ walk->memory, walk->types, walk->table, .origin = walk->origin };
}

/* Takes a branch's failure, if it is the first or a lack of memory. */
static inline void ksym_walk_join(struct ksym_walk *walk, const struct ksym_walk *branch)
{
	if (!walk->failure.status || branch->failure.status == KSYM_ENOMEM)
		ksym_fail_as(&walk->failure, &branch->failure);
}

/* The address of a symbol, or 0 unless exactly one has that name. That is no failure. */
uint64_t ksym_walk_symbol(const struct ksym_walk *walk, const char *name);

struct ksym_lvalue ksym_walk_struct(struct ksym_walk *walk, const char *name, uint64_t address);

/* `path` is such as "core_layout.base", or "" for the whole. */
bool ksym_walk_has(struct ksym_walk *walk, struct ksym_lvalue whole, const char *path);
struct ksym_lvalue ksym_walk_member(struct ksym_walk *walk, struct ksym_lvalue whole,
				    const char *path);
uint64_t ksym_walk_number(struct ksym_walk *walk, struct ksym_lvalue whole, const char *path);

/* What a member points to. Its address is 0 for NULL. */
struct ksym_lvalue ksym_walk_follow(struct ksym_walk *walk, struct ksym_lvalue whole,
				    const char *path);

/* An element of an array; or what comes that many places after anything else. */
struct ksym_lvalue ksym_walk_index(struct ksym_walk *walk, struct ksym_lvalue array,
				   uint64_t index);

/* A name that a member holds or points to. One that is empty or not printable is a failure. */
void ksym_walk_name(struct ksym_walk *walk, struct ksym_lvalue whole, const char *path, char *name,
		    size_t size);

/*
 * Adds each struct of the list at `head`, which links them by the member `link`. If the list is
 * broken, that is a failure, but those that can be reached from either end are added.
 */
void ksym_walk_list(struct ksym_walk *walk, uint64_t head, const char *type, const char *link,
		    size_t limit, struct ksym_lvalues *entries);
