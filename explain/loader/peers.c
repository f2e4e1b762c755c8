/* Who provides a module's imports: the kernel, its modules, or a file that the user named. */
#include "explain/loader/check.h"

void peers_release(struct peers *peers)
{
	ksym_each(peer, peers) {
		ksym_file_free((*peer)->candidate);
		free((*peer)->faults);
		free((*peer)->needs.items);
		free(*peer);
	}
	free(peers->items);
}

static struct peer *add_peer(struct explanation *why, struct peers *peers, const char *name,
			     const struct ksym_file *file)
{
	KSYM_FREED struct peer *peer = calloc(1, sizeof(*peer));

	if (!peer || !ksym_push(peers, peer)) {
		ksym_fail_memory(&why->failure);
		return NULL;
	}
	ksym_module_name(ksym_bytes_of(name), peer->name);
	peer->file = file;
	peer->is_proprietary = file && file->is_proprietary;
	return KSYM_TAKE(peer);
}

static struct peer *find_candidate(const struct ksym_loader *loader, const char *name)
{
	struct peer **peer =
		ksym_first(each, &loader->candidates, strcmp((*each)->name, name) == 0);

	return peer ? *peer : NULL;
}

/* A file of no use is passed over here. If it is a query, that will say what is wrong with it. */
static struct ksym_file *read_exports(struct explanation *why, const struct ksym_path *path)
{
	KSYM_CLEANUP(ksym_file_freep) struct ksym_file *file = NULL;
	struct ksym_error err;

	if (!ksym_file_open(path, &file, &err) && !ksym_module_recognise(file->elf, &err) &&
	    !ksym_file_read_exports(file, &file->identity, &err))
		return KSYM_TAKE(file);
	explain_allocated(why, err.status != KSYM_ENOMEM);
	return NULL;
}

static void add_candidate(struct ksym_loader *loader, struct explanation *why,
			  const struct ksym_path *path, bool is_given)
{
	KSYM_CLEANUP(ksym_file_freep) struct ksym_file *file = read_exports(why, path);

	if (!file)
		return;

	struct ksym_boot *boot = ksym_kernel_boot(why->kernel);
	char name[KSYM_MODULE_NAME_SIZE];
	struct peer *first =
		find_candidate(loader, ksym_module_own_name(file->elf, file->path, name));
	struct peer *peer;

	if ((first && first->is_given && !is_given) ||
	    !(peer = add_peer(why, &loader->candidates, name, file)))
		return;

	const struct ksym_identity loaded = ksym_boot_identify(boot, name);

	ksym_file_close(file);
	peer->is_loaded = ksym_boot_module(boot, name) &&
			  !ksym_build_id_differs(&loaded.build_id, &file->identity.build_id);
	peer->candidate = KSYM_TAKE(file);
	peer->rank = loader->candidates.count;
	peer->is_given = is_given;
	peer->other_build = first ? first->other_build : peer;
	if (first)
		first->other_build = peer;
	ksym_each(export, &peer->file->exports)
		explain_allocated(
			why, ksym_push(&loader->offers,
				       (struct offer){ (const char *)export->name.data, peer }));
}

/* Reading a whole tree twice would double the time, and the kernel's search finds these anyway. */
static bool is_modprobes_choice(struct ksym_exporters *exporters, const struct ksym_path *path)
{
	KSYM_FREED struct ksym_path *installed =
		ksym_installed_file(exporters->index.finder, ksym_loaded_name(path->shown));

	return ksym_path_same(installed, path) &&
	       ksym_module_index_has(&exporters->index, installed->shown);
}

static void add_given(struct ksym_loader *loader, struct explanation *why, const char *query)
{
	KSYM_FREED struct ksym_path *path = ksym_path_new(query);

	/* A pipe has no stamp, and can be read only once. */
	if (explain_allocated(why, path) && path->stamp && ksym_is_module_file(query) &&
	    !is_modprobes_choice(ksym_kernel_exporters(why->kernel), path))
		add_candidate(loader, why, path, true);
}

struct builds {
	struct explanation *why;
	struct ksym_paths paths;
};

static bool keep_build(void *context, const struct ksym_path *path)
{
	struct builds *builds = context;

	if (ksym_ends_with(path->shown, ".debug"))
		return false;

	struct ksym_path *copy = ksym_path_copy(path);

	if (!explain_allocated(builds->why, copy && ksym_push(&builds->paths, copy)))
		free(copy);
	return false;
}

/* The kernel's search takes the first file of a module, unless a loaded one shows its build. */
static void add_builds(struct ksym_loader *loader, struct explanation *why, const char *module)
{
	struct builds builds = { .why = why };

	if (!ksym_boot_module(ksym_kernel_boot(why->kernel), module))
		ksym_finder_visit_given(ksym_kernel_finder(why->kernel), module, keep_build,
					&builds);
	for (size_t i = 0; builds.paths.count > 1 && i < builds.paths.count; i++)
		add_candidate(loader, why, builds.paths.items[i], false);
	ksym_paths_release(&builds.paths);
}

static int compare_offers(const void *a, const void *b)
{
	const struct offer *x = a, *y = b;

	return strcmp(x->name, y->name) ?: KSYM_ORDER(x->peer->rank, y->peer->rank);
}

void peers_open(struct ksym_loader *loader, struct explanation *why)
{
	KSYM_CLEANUP(ksym_names_release) struct ksym_names modules = { 0 };

	if (loader->queries && loader->queries[0] && loader->queries[1])
		for (char *const *query = loader->queries; *query; query++)
			add_given(loader, why, *query);
	if (ksym_kernel_store(why->kernel)->trees.count)
		ksym_finder_list(ksym_kernel_finder(why->kernel), &modules);
	ksym_each(module, &modules)
		add_builds(loader, why, *module);
	ksym_sort(&loader->offers, compare_offers);
}

const struct offer *next_offer(const struct ksym_loader *loader, const char *name,
			       const struct offer *previous)
{
	const struct offer *offers = loader->offers.items;
	const size_t count = loader->offers.count;
	const size_t at = previous ? (size_t)(previous - offers) + 1 :
				     ksym_bisect(i, count, strcmp(offers[i].name, name) < 0);

	return at < count && strcmp(offers[at].name, name) == 0 ? &offers[at] : NULL;
}

/* Each import that a build can serve counts for more than its release. */
static size_t fitness(const struct module_check *check, const struct peer *build)
{
	size_t served = 0;

	ksym_each(import, &check->imports) {
		const struct ksym_export *export =
			ksym_exports_find(&build->file->exports, import->name);

		served += export && !ksym_crc_differs(import, export);
	}
	return 2 * served + is_same_release(check->why, build->file);
}

static void choose_build(const struct module_check *check, struct peer *first)
{
	struct peer *chosen = first, *rival = NULL, *build;
	size_t best = first->other_build == first ? 0 : fitness(check, first);

	for (build = first->other_build; build != first; build = build->other_build) {
		const size_t fit = fitness(check, build);

		if (fit > best) {
			best = fit;
			chosen = build;
			rival = NULL;
		} else if (fit == best && ksym_build_id_differs(&build->file->identity.build_id,
								&chosen->file->identity.build_id)) {
			rival = build;
		}
	}
	do {
		build->chosen = chosen;
		build->rival = rival;
	} while ((build = build->other_build) != first);
}

static void choose_builds(const struct module_check *check)
{
	ksym_each(peer, &check->loader->candidates)
		(*peer)->chosen = NULL;
	ksym_each(peer, &check->loader->candidates)
		if (!(*peer)->chosen)
			choose_build(check, *peer);
}

static struct peer *peer_of(struct module_check *check, const struct ksym_exporter *exporter)
{
	struct peers *found = &check->loader->found;
	struct peer **known = ksym_first(each, found, (*each)->exporter == exporter);

	if (known)
		return *known;

	const struct ksym_object_info *info = ksym_object_info(exporter->object);
	struct peer *peer = add_peer(check->why, found, info->name, exporter->file);

	if (peer) {
		peer->exporter = exporter;
		peer->is_loaded = info->is_loaded;
		peer->is_proprietary |= strchr(info->entry.taints, 'P') != NULL;
	}
	return peer;
}

/* No module is loaded beside another build of itself, and a candidate stands for its module. */
static bool is_replaced(const struct module_check *check, const struct ksym_exporter *module)
{
	const char *name = ksym_object_name(module->object);

	return strcmp(name, check->name) == 0 || find_candidate(check->loader, name);
}

static struct link link_to_kernel(struct module_check *check, const struct ksym_import *import)
{
	struct ksym_provision found;

	if (!ksym_exporters_find(check->exporters, import->name, &found) ||
	    (found.module && is_replaced(check, found.module)))
		return (struct link){ .import = import };
	return (struct link){ import,
			      true,
			      found.export,
			      found.name_only,
			      found.module ? peer_of(check, found.module) : NULL,
			      .lacks_module = found.module && found.module->is_missing };
}

/* What is in the kernel already outranks a candidate, which outranks what is installed. */
struct link link_symbol(struct module_check *check, const struct ksym_import *import)
{
	const struct link link = link_to_kernel(check, import);

	if (link.found && (!link.peer || link.peer->is_loaded))
		return link;
	for (const struct offer *offer = NULL;
	     (offer = next_offer(check->loader, import->name, offer));) {
		struct peer *peer = offer->peer;

		if (peer->chosen == peer && strcmp(peer->name, check->name) != 0)
			return (struct link){ import, true,
					      *ksym_exports_find(&peer->file->exports,
								 import->name),
					      .peer = peer, peer->rival };
	}
	return link;
}

void link_imports(struct module_check *check)
{
	const bool is_gpl = !ksym_module_is_proprietary(check->elf);

	choose_builds(check);
	ksym_each(import, &check->imports) {
		struct link link = link_symbol(check, import);
		const bool is_forbidden = !is_gpl && link.export.gpl_only;

		/* A kernel without CRCs neither exports that symbol nor looks for it. */
		if (!link.found && ksym_is_layout(import) && check->exporters->knows_core)
			continue;
		check->uses_gpl_only |= is_gpl && link.export.gpl_only;

		/* The loader leaves out an optional import that it cannot have. */
		if (import->weak && (is_forbidden || link.lacks_module))
			link = (struct link){ .import = import };
		explain_allocated(check->why, ksym_push(&check->links, link));
		if (link.peer && !link.peer->is_loaded && !import->weak && !link.lacks_module &&
		    !ksym_first(need, &check->needs, *need == link.peer))
			explain_allocated(check->why, ksym_push(&check->needs, link.peer));
	}
}

bool is_indexed(const struct module_check *check, const struct peer *peer)
{
	return !peer->is_given && peer->file &&
	       ksym_module_index_has(&check->exporters->index, peer->file->path);
}

bool is_stock(const struct module_check *check, const struct peer *peer)
{
	return is_indexed(check, peer) && peer->file->vermagic &&
	       is_same_release(check->why, peer->file);
}
