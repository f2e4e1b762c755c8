/* Whether a module will load: the state of one check, and the loader's rules that it applies. */
#pragma once

#include "explain/private.h"
#include "kernel/exporters.h"
#include "modules/imports.h"

/* An import, and who provides it. The provision is zeroed if none is found. */
struct link {
	const struct ksym_import *import;
	struct ksym_provision provision;
	bool found;
};

static inline bool lacks_module(const struct link *link)
{
	return link->provision.module && link->provision.module->is_missing;
}

struct module_check {
	struct explanation *why;
	struct ksym_exporters *exporters;
	const struct ksym_file *file;
	char name[KSYM_MODULE_NAME_SIZE];
	const char *licence;
	struct ksym_imports imports;
	KSYM_VECTOR(struct link) links;
	bool uses_gpl_only;

	const char *topic; /* of the rule being applied */
	bool has_other_vermagic;
	size_t unchecked; /* imports that may or may not exist */
};

/* Returns the faults as a phrase, and the first one's topic in `cause`; or NULL. */
const char *explain_module_rules(struct module_check *check, const char **cause);

void explain_rebuild(struct module_check *check);

static inline size_t count_facts(const struct ksym_fact *fact, enum ksym_grade grade)
{
	size_t count = 0;

	for (; fact; fact = fact->next)
		count += fact->status == grade;
	return count;
}
