#include "modules/modinfo.h"

#include "base/text.h"

/* Ends `text` at its first `separator`, and returns what followed; NULL if there is none. */
static char *split(char *text, char separator)
{
	char *at = strchr(text, separator);

	if (!at)
		return NULL;
	*at = '\0';
	return at + 1;
}

/* A parameter has up to two entries, "parm=NAME:DESCRIPTION" and "parmtype=NAME:TYPE". */
static int add_parameter(struct ksym_modinfo *info, char *name, bool is_type,
			 struct ksym_error *err)
{
	const char *text = split(name, ':');
	struct ksym_parameter *parameter =
		ksym_first(known, &info->parameters, strcmp(known->name, name) == 0);

	if (!parameter) {
		if (info->parameters.count == KSYM_PARAMETER_LIMIT)
			return ksym_fail(err, KSYM_ELIMIT,
					 "has more parameters than the limit of %d",
					 KSYM_PARAMETER_LIMIT);
		if (!ksym_reserve(&info->parameters, 1))
			return ksym_fail_memory(err);

		/* gcc writes the entries in the reverse of the source's order. */
		parameter = info->parameters.items;
		memmove(parameter + 1, parameter, info->parameters.count++ * sizeof(*parameter));
		*parameter = (struct ksym_parameter){ .name = name };
	}
	*(is_type ? &parameter->type : &parameter->description) = text;
	return 0;
}

static int add_entry(struct ksym_modinfo *info, const char *entry, struct ksym_error *err)
{
	char *key = strdup(entry);

	if (!ksym_names_add(&info->strings, key))
		return ksym_fail_memory(err);

	char *value = split(key, '=');
	const bool is_type = strcmp(key, "parmtype") == 0;

	if (value && (is_type || strcmp(key, "parm") == 0))
		return add_parameter(info, value, is_type, err);
	if (!ksym_push(&info->fields, (struct ksym_modinfo_field){ key, value ?: "" }))
		return ksym_fail_memory(err);
	return 0;
}

int ksym_modinfo_parse(struct ksym_bytes text, const char *prefix, struct ksym_modinfo *info,
		       struct ksym_error *err)
{
	int rc = 0;

	for (struct ksym_cursor cursor = { .bytes = text }; !rc && ksym_cursor_left(&cursor);) {
		const char *entry = ksym_cursor_string(&cursor);

		if (*entry && ksym_starts_with(entry, prefix))
			rc = add_entry(info, entry + strlen(prefix), err);
	}
	return rc;
}

void ksym_modinfo_release(struct ksym_modinfo *info)
{
	ksym_names_release(&info->strings);
	free(info->fields.items);
	free(info->parameters.items);
	free(info->signature.items);
}
