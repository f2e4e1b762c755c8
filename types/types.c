/* What is the same for every format: finding a type, and stepping from one to the next. */
#include "types/private.h"

void ksym_types_free(struct ksym_types *types)
{
	if (types)
		types->ops->free(types);
}

const char *ksym_types_format(const struct ksym_types *types)
{
	return types->ops->format;
}

int ksym_types_find(struct ksym_types *types, const char *name, struct ksym_type_list *found,
		    struct ksym_error *err)
{
	return *name ? types->ops->find(types, name, found, err) : 0;
}

int ksym_types_get(struct ksym_types *types, enum ksym_type_kind kind, const char *name,
		   struct ksym_type *type, struct ksym_error *err)
{
	KSYM_FREED struct ksym_type_list found = { 0 };
	int rc = ksym_types_find(types, name, &found, err);

	if (rc)
		return rc;
	ksym_keep_if(each, &found,
		     each->kind == kind && !each->is_incomplete && strcmp(each->name, name) == 0);
	if (found.count != 1)
		return ksym_fail(err, KSYM_ENOENT, "has %s %s %s",
				 found.count ? "more than one" : "no", ksym_type_kind_name(kind),
				 name);
	*type = found.items[0];
	return 0;
}

void ksym_types_guess(struct ksym_types *types, struct ksym_guess *guess)
{
	types->ops->guess(types, guess);
}

const char *ksym_type_doubt(struct ksym_type type)
{
	type = ksym_type_resolve(type);
	return type.kind && type.types->ops->doubt ? type.types->ops->doubt(type) : NULL;
}

struct ksym_type ksym_type_target(struct ksym_type type)
{
	switch (type.kind) {
	case KSYM_TYPE_POINTER:
	case KSYM_TYPE_ARRAY:
	case KSYM_TYPE_TYPEDEF:
	case KSYM_TYPE_QUALIFIER:
	case KSYM_TYPE_FUNCTION:
	case KSYM_TYPE_VARIABLE:
		return type.types->ops->target(type);
	default:
		return (struct ksym_type){ 0 };
	}
}

struct ksym_type ksym_type_resolve(struct ksym_type type)
{
	for (size_t depth = 0; depth < KSYM_TYPE_DEPTH_LIMIT; depth++) {
		if (type.kind != KSYM_TYPE_VARIABLE && type.kind != KSYM_TYPE_TYPEDEF &&
		    type.kind != KSYM_TYPE_QUALIFIER)
			return type;
		type = ksym_type_target(type);
	}
	return (struct ksym_type){ 0 };
}

bool ksym_type_next(struct ksym_type type, struct ksym_type_member *member)
{
	return (ksym_type_has_body(type) || type.kind == KSYM_TYPE_FUNCTION) &&
	       !type.is_incomplete && type.types->ops->next(type, member);
}

bool ksym_type_size(struct ksym_type type, uint64_t *size)
{
	uint64_t count = 1;

	type = ksym_type_resolve(type);
	for (size_t depth = 0; type.kind == KSYM_TYPE_ARRAY; depth++) {
		if (depth == KSYM_TYPE_DEPTH_LIMIT ||
		    __builtin_mul_overflow(count, type.length, &count))
			return false;
		type = ksym_type_resolve(ksym_type_target(type));
	}
	if (type.kind <= KSYM_TYPE_VOID || type.kind == KSYM_TYPE_FUNCTION ||
	    (!type.size && (type.is_incomplete || type.kind == KSYM_TYPE_POINTER)))
		return false;

	/* So that it can be counted in bits. */
	return !__builtin_mul_overflow(count, type.size, size) && *size <= UINT64_MAX / 16;
}

const char *ksym_type_kind_name(enum ksym_type_kind kind)
{
	static const char *const names[] = {
		[KSYM_TYPE_NONE] = "unknown",	     [KSYM_TYPE_VOID] = "void",
		[KSYM_TYPE_INTEGER] = "integer",     [KSYM_TYPE_FLOAT] = "float",
		[KSYM_TYPE_POINTER] = "pointer",     [KSYM_TYPE_ARRAY] = "array",
		[KSYM_TYPE_STRUCT] = "struct",	     [KSYM_TYPE_UNION] = "union",
		[KSYM_TYPE_ENUM] = "enum",	     [KSYM_TYPE_TYPEDEF] = "typedef",
		[KSYM_TYPE_QUALIFIER] = "qualifier", [KSYM_TYPE_FUNCTION] = "function",
		[KSYM_TYPE_VARIABLE] = "variable",
	};

	return names[kind];
}
