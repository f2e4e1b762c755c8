#include "cli/objects.h"

#include "cli/command.h"
#include "cli/output.h"

static bool add(struct objects *objects, struct ksym_object *object)
{
	if (object && ksym_push(objects, object))
		return true;
	cli_warn("out of memory");
	return false;
}

static bool add_all(struct objects *objects, struct ksym_kernel *kernel)
{
	struct ksym_object *object;

	for (size_t i = 0; (object = ksym_object_at(kernel, i)); i++)
		if (!add(objects, object))
			return false;
	for (size_t i = 0; (object = ksym_kernel_generated(kernel, i)); i++)
		if (!add(objects, object))
			return false;
	return true;
}

static void reject_name(struct ksym_kernel *kernel, const char *name)
{
	struct cli_guess guess = { .typed = name };
	const struct ksym_object *object;

	for (size_t i = 0; (object = ksym_object_at(kernel, i)); i++)
		cli_guess_offer(&guess, object->name);
	if (ksym_is_builtin(kernel->root, kernel->identity.release, name))
		cli_warn("'%s' is built into the kernel: its symbols are among those of vmlinux",
			 name);
	else if (guess.best)
		cli_warn("no module '%s' is loaded or installed; did you mean '%s'?", name,
			 guess.best);
	else
		cli_warn("no module '%s' is loaded or installed", name);
}

static bool add_named(struct objects *objects, struct ksym_kernel *kernel, const char *name)
{
	const size_t count = objects->count;
	struct ksym_object *object;
	struct ksym_error err;

	if (strchr(name, '/') || ksym_is_module_file(name)) {
		if (!ksym_kernel_module_file(kernel, name, &object, &err))
			return add(objects, object);
		cli_warn("%s", err.message);
		return false;
	}
	object = ksym_kernel_object(kernel, name);
	if (!object || object->is_loaded || ksym_object_load(kernel, object) != KSYM_NO_FILE)
		return add(objects, object);
	for (size_t i = 0; (object = ksym_kernel_generated(kernel, i)); i++)
		if ((strcmp(name, object->name) == 0 || strcmp(name, object->generator) == 0) &&
		    !add(objects, object))
			return false;
	if (objects->count == count)
		reject_name(kernel, name);
	return objects->count > count;
}

bool objects_select(struct objects *objects, struct ksym_kernel *kernel, const char *const *names)
{
	if (!*names)
		return add_all(objects, kernel);
	while (*names && add_named(objects, kernel, *names))
		names++;
	return !*names;
}

void misses_add_object(struct misses *misses, struct ksym_object *object)
{
	misses_add(misses, &(struct ksym_answer){ .object = object, .reason = object->failure },
		   object->kind == KSYM_CORE ? "_stext" :
		   object->given_path	     ? object->given_path :
					       object->name);
}
