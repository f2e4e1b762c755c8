/* The names that installed modules define and use: read from all their files once, then cached. */
#pragma once

#include "files/file.h"
#include "modules/find.h"

typedef void ksym_definition_fn(void *context, const char *name, const char *module_path);

/* Returns the number of modules, or -1 if memory ran out. The strings for `each` do not last. */
ssize_t ksym_visit_definitions(struct ksym_finder *finder, struct ksym_cache *cache,
			       ksym_definition_fn *each, void *context);

/* The same for what they import. A file that cannot be read gives just this name. */
#define KSYM_UNREADABLE_MODULE "(unreadable)"
ssize_t ksym_visit_imports(struct ksym_finder *finder, struct ksym_cache *cache,
			   ksym_definition_fn *each, void *context);

/* The same for the source files that they were compiled from, each without its folders. */
ssize_t ksym_visit_sources(struct ksym_finder *finder, struct ksym_cache *cache,
			   ksym_definition_fn *each, void *context);
