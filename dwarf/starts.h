/* From a source line to the places where its code starts. Errors do not name the file. */
#pragma once

#include "dwarf/lines.h"

/* Offers the name, without folders, of each file that a unit lists. Names repeat. */
typedef void ksym_source_name_fn(void *context, const char *name);
int ksym_list_source_names(const struct ksym_elf *elf, const struct ksym_path *path,
			   ksym_source_name_fn *each, void *context, struct ksym_error *err);

/* Offers each line that has code, in the files of this name in any folder. Lines repeat. */
typedef void ksym_source_line_fn(void *context, const char *path, uint32_t line);
int ksym_line_table_lines(struct ksym_line_table *table, const char *name,
			  ksym_source_line_fn *each, void *context, struct ksym_error *err);

KSYM_NAMED_VECTOR(ksym_code_starts, struct ksym_code_start);

/* Adds the places, each of which has that line among the levels of its position. */
int ksym_line_table_starts(struct ksym_line_table *table, const char *path, uint32_t line,
			   struct ksym_code_starts *starts, struct ksym_error *err);
