/* A query as people type or paste it. */
#pragma once

#include "include/ksym.h"
#include "modules/list.h"

/* A bare word such as "edd" has both a name and an address; text that is neither has none. */
struct ksym_query {
	char name[1024];
	char module[KSYM_MODULE_NAME_SIZE];
	struct ksym_bytes module_path; /* within the text, if that names the module by its file */
	uint64_t address;
	uint64_t offset; /* from the name */
	uint64_t size; /* 0 if none was given */
	bool has_address;

	/* FILE:LINE, which has neither a name nor an address. */
	struct ksym_bytes file; /* within the text; empty for any other query */
	uint32_t line;
};

void ksym_query_parse(const char *text, struct ksym_query *query);

/* Whether a query keeps to one object, and which. That is NULL if there is no such. */
bool ksym_query_object(struct ksym_kernel *kernel, const struct ksym_query *query,
		       struct ksym_object **object);

/* Moves `rest` past the "OFFSET[/SIZE]" that starts it. Each is decimal, or hex after "0x". */
bool ksym_take_offset(struct ksym_bytes *rest, uint64_t *offset, uint64_t *size);

/* A ksym_answer_fn that copies the first answer to its context. */
static inline bool ksym_keep_first(void *first, const struct ksym_answer *answer)
{
	*(struct ksym_answer *)first = *answer;
	return false;
}

/* Whether the text is an address and can be nothing else. */
bool ksym_query_is_address(struct ksym_bytes text, uint64_t *address);
