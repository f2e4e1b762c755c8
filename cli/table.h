/* Small tables, as aligned text or one JSON object a row. Rows are buffered: not for bulk. */
#pragma once

#include "base/error.h"

enum cell_kind {
	CELL_TEXT,
	CELL_NUMBER, /* aligned right; in JSON a number */
};

struct column {
	const char *title; /* NULL: in JSON only */
	const char *key;
	enum cell_kind kind;
};

struct table;

/* Complains if it returns NULL. */
struct table *table_new(const struct column *columns, size_t count, bool json);

/* One cell for each column; a NULL cell shows as "-", or null. False if memory ran out. */
bool table_add(struct table *table, const char *const *cells);
void table_print(struct table *table);
void table_free(struct table *table);
KSYM_OWNABLE(table);
