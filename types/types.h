/*
 * C types, from BTF or from DWARF. A type is a small value that needs no freeing, and stays valid
 * as long as the set that it is from. Any number of threads may share a set.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "base/vector.h"

/* The types of one object: the core kernel or a module. */
struct ksym_types;

enum ksym_type_kind {
	KSYM_TYPE_NONE, /* there is no such type, or it is damaged, or it is defined by itself */
	KSYM_TYPE_VOID,
	KSYM_TYPE_INTEGER,
	KSYM_TYPE_FLOAT,
	KSYM_TYPE_POINTER,
	KSYM_TYPE_ARRAY,
	KSYM_TYPE_STRUCT,
	KSYM_TYPE_UNION,
	KSYM_TYPE_ENUM,
	KSYM_TYPE_TYPEDEF,
	KSYM_TYPE_QUALIFIER, /* its name is "const", "volatile", "restrict" or "_Atomic" */
	KSYM_TYPE_FUNCTION, /* with no name, what a function pointer points to */
	KSYM_TYPE_VARIABLE,
};

struct ksym_type {
	enum ksym_type_kind kind;
	const char *name; /* "" if it has none; NULL only in KSYM_TYPE_NONE */
	uint64_t size; /* of a number, pointer, struct, union or enum; else see ksym_type_size() */
	uint64_t length; /* of an array; 0 if it is flexible */
	bool is_incomplete; /* a struct, union or enum whose members are not known here */
	bool is_declaration; /* a function or variable that is defined elsewhere, or not in C */
	bool is_signed;
	bool is_variadic;

	/* Together these identify it. A module's type may lead to those of the core kernel. */
	struct ksym_types *types;
	uint64_t id;
};

/* A member of a struct or union, an enumerator, or a function's parameter. */
struct ksym_type_member {
	const char *name; /* "" if it has none */
	struct ksym_type type; /* none for an enumerator */
	uint64_t bit_offset; /* from the start of the struct, in the target's bit order */
	uint32_t bit_size; /* 0 unless it is a bit field */
	uint64_t value; /* of an enumerator, with its sign extended if the enum is signed */
	uint64_t position; /* of ksym_type_next() */
};

KSYM_NAMED_VECTOR(ksym_type_list, struct ksym_type);
KSYM_NAMED_VECTOR(ksym_type_members, struct ksym_type_member);

/* How deeply types may nest. This also ends a loop of them. */
#define KSYM_TYPE_DEPTH_LIMIT 64

/* ---- Sets. ksym_object_types() in kernel/types.h finds an object's. ---- */

/* Errors do not name the file. The bytes are copied, and may be of either byte order. */
int ksym_btf_open(struct ksym_bytes btf, struct ksym_types **out, struct ksym_error *err);

/*
 * A module's split BTF, which continues that of `kernel` and borrows it. KSYM_EMISMATCH if it was
 * made for another kernel's. `distilled` is the module's .BTF.base, or empty; with one, the BTF
 * fits any kernel, and `kernel` may be NULL.
 */
int ksym_btf_open_split(struct ksym_bytes btf, struct ksym_bytes distilled,
			struct ksym_types *kernel, struct ksym_types **out, struct ksym_error *err);

/* Fails with KSYM_EMISMATCH or KSYM_EDAMAGED if the kernel's own checks would refuse that BTF. */
int ksym_btf_check_load(struct ksym_bytes btf, struct ksym_bytes distilled,
			struct ksym_types *kernel, struct ksym_error *err);

struct ksym_btf_sections {
	struct ksym_bytes btf, distilled;
};

/* What a set of BTF can be opened from again. It owns the bytes. False if memory ran out. */
bool ksym_btf_sections(struct ksym_types *types, struct ksym_btf_sections *sections);

void ksym_types_free(struct ksym_types *types);
KSYM_DEFINE_FREEP(ksym_types);

/* "BTF" or "DWARF". */
const char *ksym_types_format(const struct ksym_types *types);

/*
 * Adds each type, function and variable of this name, and each enum that has it as an enumerator.
 * Those of a module leave out the core kernel's. After a few calls, each takes constant time.
 */
int ksym_types_find(struct ksym_types *types, const char *name, struct ksym_type_list *found,
		    struct ksym_error *err);

/* The same for the one complete type of a kind. KSYM_ENOENT if there is none, or several. */
int ksym_types_get(struct ksym_types *types, enum ksym_type_kind kind, const char *name,
		   struct ksym_type *type, struct ksym_error *err);

/* Offers the name of each of its types, functions and variables. */
void ksym_types_guess(struct ksym_types *types, struct ksym_guess *guess);

/* What its format may have lost or made up of a prototype or an enum, as a phrase; or NULL. */
const char *ksym_type_doubt(struct ksym_type type);

/* ---- One step from a type ---- */

/* What it points to, holds, stands for, qualifies or returns; or a variable's type. */
struct ksym_type ksym_type_target(struct ksym_type type);

/* Past variables, typedefs and qualifiers. */
struct ksym_type ksym_type_resolve(struct ksym_type type);

/* Moves to the next member, enumerator or parameter. Start with `member` zeroed. */
bool ksym_type_next(struct ksym_type type, struct ksym_type_member *member);

#define ksym_each_member(member, type) \
	for (struct ksym_type_member member = { 0 }; ksym_type_next(type, &(member));)

/* In bytes. False for void, a function, or a type that is incomplete or damaged. */
bool ksym_type_size(struct ksym_type type, uint64_t *size);

static inline bool ksym_type_is_composite(struct ksym_type type)
{
	return type.kind == KSYM_TYPE_STRUCT || type.kind == KSYM_TYPE_UNION;
}

static inline bool ksym_type_has_body(struct ksym_type type)
{
	return ksym_type_is_composite(type) || type.kind == KSYM_TYPE_ENUM;
}

static inline bool ksym_type_same(struct ksym_type a, struct ksym_type b)
{
	return a.types == b.types && a.id == b.id;
}

/* ---- Layouts. Each of these resolves the type first. ---- */

/*
 * Adds the members that C lets one name, so those of anonymous structs and unions too, with offsets
 * from the start of `type`.
 */
int ksym_type_layout(struct ksym_type type, struct ksym_type_members *members,
		     struct ksym_error *err);

/* A member's bytes. For a bit field, as in pahole, the word of its type in which it starts. */
struct ksym_member_place {
	uint64_t offset, size;
	uint32_t bit, bit_size; /* of a bit field within that word */
};

/* False if the type has no size. */
bool ksym_member_place(struct ksym_type type, uint64_t bit_offset, uint32_t bit_size,
		       struct ksym_member_place *place);

/* A place inside a type. */
struct ksym_member_path {
	char *text; /* such as "last.when" or "slots[5]"; "[5].next" in an array */
	struct ksym_type type; /* of the innermost member */
	uint64_t bit_offset; /* of that, from the start of the whole type */
	uint32_t bit_size; /* 0 unless it is a bit field */
	bool is_padding; /* the byte is in a hole of that member; or, with no text, of the whole */
};

KSYM_NAMED_VECTOR(ksym_member_paths, struct ksym_member_path);

/*
 * Adds the innermost members that hold the byte at `offset`: several where unions or bit fields
 * share it, in the source's order and with padding last. None if the byte is past the end.
 */
int ksym_type_members_at(struct ksym_type type, uint64_t offset, struct ksym_member_paths *paths,
			 struct ksym_error *err);

/* Adds the member that text such as ".slots[5].next" leads to. KSYM_ENOENT if there is none. */
int ksym_type_member_named(struct ksym_type type, const char *text, struct ksym_member_paths *paths,
			   struct ksym_error *err);
void ksym_member_paths_release(struct ksym_member_paths *paths);

/* ---- Text ---- */

/* "struct", "typedef", "function" and so on. */
const char *ksym_type_kind_name(enum ksym_type_kind kind);

/*
 * How C declares `name` to be of this type, as a string to free: "char comm[16]", or with an empty
 * name "char[16]". A function with a name gets its parameters' names too. A struct that has no name
 * is "struct {...}".
 */
int ksym_type_declare(struct ksym_type type, const char *name, char **text, struct ksym_error *err);
