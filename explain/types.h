/* Questions about a type, a function or a variable: where in a kernel it is, or why it is not. */
#pragma once

#include "kernel/query.h"
#include "kernel/types.h"
#include "types/definition.h"

/* A query of ksym_find(), which may start with "struct" and the like, and name a member. */
struct ksym_type_query {
	const char *text; /* borrowed */
	enum ksym_type_kind kind; /* KSYM_TYPE_NONE for any */
	char member[256]; /* such as ".last.when"; or empty */
	char symbol_text[1024]; /* the rest */
	struct ksym_query symbol;
	char other_name[32]; /* of an integer type: `symbol` has gcc's name, and this is clang's */
	bool has_offset;
	bool in_all_modules; /* the installed ones too */
	bool only_types; /* it is known that no symbol has the name */
};

/* Errors name the text. */
int ksym_type_query_parse(const char *text, struct ksym_type_query *query, struct ksym_error *err);

/* Whether `word` goes on with the name of a type that `start` begins, such as "struct". */
bool ksym_type_continues(const char *start, const char *word);

struct ksym_type_match {
	struct ksym_type type;
	struct ksym_object *object;
	const struct ksym_object_types *from;
	struct ksym_definition definition;
	const char *doubt; /* why it is unverified, as a phrase; or NULL */
	size_t original; /* the position of the first match that has this definition */

	bool is_enumerator; /* `type` is then its enum */
	uint64_t value;

	/* If the query has an offset or a member. With no paths, `problem` can follow the name. */
	bool has_place;
	uint64_t offset;
	struct ksym_member_paths paths;
	char *problem;
};

/* Start it zeroed but for the first two. */
struct ksym_type_search {
	struct ksym_kernel *kernel;
	const struct ksym_type_query *query;

	/* The core kernel's first. A module's copy of one of those is left out. */
	KSYM_VECTOR(struct ksym_type_match) matches;

	KSYM_VECTOR(struct ksym_object *) searched;
	struct ksym_type
		other_kind; /* has the name, but is not the struct, say, that was asked for */
	struct ksym_answer
		symbol; /* the first of that name, or the miss; zeroed if none was sought */
};

/* Errors name the file. */
int ksym_type_search_run(struct ksym_type_search *search, struct ksym_error *err);
void ksym_type_search_release(struct ksym_type_search *search);

/* Why it has no matches. NULL if memory ran out. */
struct ksym_explanation *ksym_explain_no_type(const struct ksym_type_search *search);
