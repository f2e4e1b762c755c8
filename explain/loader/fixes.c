/* Commands that put a module right. Each is given only where it works as it is printed. */
#include <libgen.h>

#include "explain/loader/check.h"

/* A path with which kbuild can cope, from any folder; or NULL. */
static const char *absolute_word(struct explanation *why, const char *path)
{
	KSYM_FREED char *absolute = realpath(path, NULL);

	return absolute && explain_shell_word(why, absolute) == absolute ?
		       explain_keep(why, KSYM_TAKE(absolute)) :
		       NULL;
}

/* kbuild writes the list at the top of what it builds, which may be some folders up. */
static const char *find_symvers(struct explanation *why, const struct ksym_file *file)
{
	KSYM_FREED char *path = file && !file->location->member ? realpath(file->path, NULL) : NULL;

	for (char *folder = path; folder && strcmp(folder = dirname(folder), "/") != 0;) {
		const char *list = absolute_word(why, ksym_sprintf("%s/Module.symvers", folder));

		if (list)
			return list;
	}
	return NULL;
}

/* modpost stops at an import that is in no list, and the kernel's list has only its own modules. */
static bool needs_extra_list(const struct module_check *check, const struct link *link)
{
	if (!link->peer || ksym_exports_find(&check->exporters->symvers, link->import->name))
		return false;
	return link->peer->file ? !link->peer->file->vermagic :
				  ksym_exports_find(&check->exporters->given, link->import->name) ||
					  ksym_object_is_out_of_tree(link->peer->exporter->object);
}

/* For make's command line; NULL if a list was not found, and then `lacking` names its module. */
static const char *extra_symbols(struct module_check *check, const char **lacking)
{
	struct explanation *why = check->why;
	KSYM_FREED struct peers seen = { 0 };
	const char *own = find_symvers(why, check->file) ?: "", *lists = "";

	ksym_each(link, &check->links) {
		if (!needs_extra_list(check, link) || ksym_first(peer, &seen, *peer == link->peer))
			continue;

		const char *list = find_symvers(why, link->peer->file);

		explain_allocated(why, ksym_push(&seen, link->peer));
		*lacking = link->peer->name;
		if (!list)
			return NULL;

		/* Modules that are built together need none, and `make clean` removes theirs. */
		if (strcmp(list, own) != 0 && !strstr(lists, list))
			lists = *lists ? explain_phrase(why, "%s %s", lists, list) : list;
	}
	return *lists ? explain_phrase(why, " KBUILD_EXTRA_SYMBOLS=%s",
				       explain_shell_word(why, lists)) :
			"";
}

void explain_rebuild(struct module_check *check)
{
	struct explanation *why = check->why;

	if (check->has_rebuild_fix)
		return;
	check->has_rebuild_fix = true;

	const char *lacking = NULL, *extra = extra_symbols(check, &lacking);

	if (!check->exporters->symvers_path)
		explain_install(why, KSYM_PACKAGE_HEADERS, "to build against");
	if (!extra)
		explain_fix(
			why,
			"rebuild the module for this kernel, with the Module.symvers from the build of %s in KBUILD_EXTRA_SYMBOLS",
			lacking);
	else
		explain_make(why, why->release, extra);
	if (strstr(check->file->path, "/updates/dkms/"))
		explain_fix(
			why,
			"this file is from DKMS, so replace it with dkms build --force and dkms install --force");
}

void explain_repack(struct module_check *check, const char *unpack, const char *pack)
{
	struct explanation *why = check->why;
	const char *path = check->file->path;
	const char *old = explain_shell_word(
		why, explain_phrase(why, "%s%s", *path == '-' ? "./" : "", path));
	const char *command = explain_phrase(why, "%s <%s | %s >%s.new && mv %s.new %s", unpack,
					     old, pack, old, old, old);

	if (access(path, W_OK) != 0)
		command = explain_phrase(why, "sudo sh -c %s", explain_shell_word(why, command));
	explain_command(why, check->file->location->member ? NULL : command,
			"pack it as the kernel's own build does, with %s", pack);
}

void explain_loading(struct module_check *check, const struct peer *peer)
{
	struct explanation *why = check->why;
	const bool is_listed_only =
		!peer->file && ksym_first(link, &check->links,
					  link->peer == peer && needs_extra_list(check, link));

	if (is_listed_only)
		explain_fix(why, "load %s first", peer->name);
	else if (!peer->file || is_indexed(check, peer))
		explain_modprobe(why, peer->name, " before insmod");
	else
		explain_insmod(why, peer->name, peer->file->location);
}
