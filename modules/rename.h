/*
 * The name under which an export lives on. A CRC covers the name too, so it cannot show a rename;
 * the evidence is the two ways in which the kernel puts a macro or an inline function in front of
 * one. A spelling that is merely similar is none.
 */
#pragma once

#include "symtab/table.h"

enum ksym_rename {
	KSYM_NOT_RENAMED,

	/* vmalloc to vmalloc_noprof, or back. That suffix has no other meaning. */
	KSYM_RENAMED_BY_SUFFIX,

	/*
	 * __class_create to class_create: one name went and one came that differ only so. This is
	 * sure only if `was_exported` knows the whole old kernel, since foo and __foo often exist
	 * side by side and do different things.
	 */
	KSYM_RENAMED_BY_UNDERSCORES,
};

typedef bool ksym_export_test(void *context, const char *name);

/*
 * For a name that the old kernel exports and the new one does not. With only a module at hand,
 * its imports can stand for what `was_exported`.
 */
enum ksym_rename ksym_find_rename(const char *name, ksym_export_test *was_exported,
				  ksym_export_test *is_exported, void *context,
				  char new_name[static KSYM_NAME_LIMIT]);
