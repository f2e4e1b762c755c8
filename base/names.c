#include "base/names.h"

#include "base/text.h"

bool ksym_names_add(struct ksym_names *names, char *name)
{
	if (name && ksym_push(names, name))
		return true;
	free(name);
	return false;
}

const char *ksym_names_keep(struct ksym_names *names, struct ksym_bytes text)
{
	char *copy = ksym_text_copy(text);

	return ksym_names_add(names, copy) ? copy : NULL;
}

void ksym_names_release(struct ksym_names *names)
{
	ksym_each(name, names)
		free(*name);
	free(names->items);
	*names = (struct ksym_names){ 0 };
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void ksym_names_sort(struct ksym_names *names)
{
	ksym_sort(names, compare_names);
	for (size_t i = 1; i < names->count; i++)
		if (strcmp(names->items[i - 1], names->items[i]) == 0)
			free(KSYM_TAKE(names->items[i - 1]));
	ksym_keep_if(name, names, *name);
}
