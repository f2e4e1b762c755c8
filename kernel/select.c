/* The objects that a user means by a name. */
#include <stdio.h>

#include "base/text.h"
#include "kernel/private.h"

struct selection {
	const char *name; /* NULL for all */
	ksym_object_fn *each;
	void *context;
	size_t count;
};

static void select_generated(void *context, struct ksym_object *object)
{
	struct selection *selection = context;
	const struct ksym_object_info *info = ksym_object_info(object);

	if (selection->name && strcmp(selection->name, info->name) != 0 &&
	    strcmp(selection->name, info->generator) != 0)
		return;
	selection->each(selection->context, object);
	selection->count++;
}

static int fail_unknown(struct ksym_kernel *kernel, const char *name, struct ksym_error *err)
{
	struct ksym_guess guess = { .typed = name };
	const struct ksym_object *object;

	if (ksym_kernel_boot(kernel)->out_of_memory)
		return ksym_fail_memory(err);
	if (ksym_kernel_is_builtin(kernel, name))
		return ksym_fail(
			err, KSYM_ENOENT,
			"'%s' is built into the kernel: its symbols are among those of vmlinux",
			name);
	if (ksym_kernel_lost_modules(kernel))
		return ksym_fail(err, KSYM_ENOENT, "cannot tell whether '%s' was loaded: %s", name,
				 ksym_kernel_lost_modules(kernel));
	for (size_t i = 0; (object = ksym_object_at(kernel, i)); i++)
		ksym_guess_offer(&guess, ksym_object_name(object));
	return ksym_fail(err, KSYM_ENOENT, "no module '%s' is loaded or installed%s%s%s", name,
			 guess.best ? "; did you mean '" : "", guess.best ?: "",
			 guess.best ? "'?" : "");
}

bool ksym_find_objects(struct ksym_kernel *kernel, const char *name, ksym_object_fn *each,
		       void *context, char *message, size_t message_size)
{
	struct selection selection = { name, each, context, 0 };
	struct ksym_object *object = NULL;
	struct ksym_error err;
	int rc = 0;

	for (size_t i = 0; !name && (object = ksym_object_at(kernel, i)); i++)
		each(context, object);
	if (name && ksym_is_module_path(name)) {
		KSYM_LOCK(ksym_kernel_store(kernel));

		rc = ksym_kernel_module_file(
			kernel, ksym_store_named(ksym_kernel_store(kernel), name), &object, &err);
	} else if (name) {
		object = ksym_kernel_object(kernel, name);
	}
	if (object)
		each(context, object);
	else if (!rc)
		ksym_kernel_each_generated(kernel, select_generated, &selection);
	if (!rc && name && !object && !selection.count)
		rc = fail_unknown(kernel, name, &err);
	if (rc && message)
		snprintf(message, message_size, "%s", err.message);
	return !rc;
}

/* "xfs.ko" stands for the module if there is no such file. */
static bool names_file(const char *path)
{
	return *path && (strchr(path, '/') || access(path, F_OK) == 0);
}

static struct ksym_object *open_module(struct ksym_kernel *kernel, const char *path)
{
	KSYM_LOCK(kernel->store);
	struct ksym_file *file = ksym_store_named(kernel->store, path);
	struct ksym_object *module = file ? ksym_module_of_file(kernel, file) : NULL;

	if (!module)
		kernel->boot->out_of_memory = true;
	return module;
}

bool ksym_query_object(struct ksym_kernel *kernel, const struct ksym_query *query,
		       struct ksym_object **object)
{
	struct ksym_object *named = kernel->named_module;

	if (query->module_path.size) {
		const char *path = ksym_sprintf("%.*s", (int)query->module_path.size,
						(const char *)query->module_path.data);

		if (names_file(path)) {
			*object = open_module(kernel, path);
			return true;
		}
	}
	*object = named;
	if (!*query->module || (named && strcmp(named->info.name, query->module) == 0))
		return named;
	*object = ksym_kernel_object(kernel, query->module);
	if (!*object && ksym_kernel_is_builtin(kernel, query->module))
		*object = kernel->core;
	return true;
}
