/* What a format of types provides. */
#pragma once

#include "types/types.h"

/* Unions of unions could otherwise double the work of a walk at each level. */
#define KSYM_MEMBER_LIMIT (1 << 17)

struct ksym_type_ops {
	const char *format;
	int (*find)(struct ksym_types *types, const char *name, struct ksym_type_list *found,
		    struct ksym_error *err);
	void (*guess)(struct ksym_types *types, struct ksym_guess *guess);
	struct ksym_type (*target)(struct ksym_type type);
	bool (*next)(struct ksym_type type, struct ksym_type_member *member);
	void (*free)(struct ksym_types *types);
	const char *(*doubt)(struct ksym_type type); /* may be NULL */
};

/* The start of each format's own struct. */
struct ksym_types {
	const struct ksym_type_ops *ops;
};

/* For a walk that met KSYM_TYPE_NONE, or went deeper than the limit. */
static inline int ksym_fail_bad_type(struct ksym_error *err)
{
	return ksym_fail(err, KSYM_EDAMAGED,
			 "is damaged: a type is unreadable, holds itself or nests over %d deep",
			 KSYM_TYPE_DEPTH_LIMIT);
}

static inline int ksym_fail_large_type(struct ksym_error *err)
{
	return ksym_fail(err, KSYM_ELIMIT, "has a type with over %d members", KSYM_MEMBER_LIMIT);
}
