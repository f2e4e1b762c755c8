/* A type's definition in C, line by line, with the place of each member and the holes between. */
#pragma once

#include "types/types.h"

struct ksym_definition_line {
	char *text; /* such as "struct timer_list {" or "u32 flags;" */
	unsigned int depth; /* how many braces are open */
	enum {
		KSYM_LINE_PLAIN, /* the rest is zero */
		KSYM_LINE_MEMBER,
		KSYM_LINE_HOLE, /* padding at the end too */
	} kind;
	struct ksym_member_place place;
};

KSYM_NAMED_VECTOR(ksym_definition, struct ksym_definition_line);

/* Types without a name are written out where they are used. */
int ksym_type_define(struct ksym_type type, struct ksym_definition *definition,
		     struct ksym_error *err);
void ksym_definition_release(struct ksym_definition *definition);

bool ksym_definitions_equal(const struct ksym_definition *a, const struct ksym_definition *b);

/* In decimal; or in hex, if it is so large that it is likely a mask. Use it in one expression. */
struct ksym_enumerator_text {
	char text[24];
};

struct ksym_enumerator_text ksym_enumerator_value(struct ksym_type type, uint64_t value);
