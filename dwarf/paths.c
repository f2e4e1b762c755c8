/* From the paths that a compiler recorded to those that a patch would name. */
#include <fnmatch.h>

#include "dwarf/private.h"

#define TOP_FOLDERS \
	"@(block|certs|crypto|drivers|fs|init|kernel|lib|mm|net|rust|security|sound|usr)"

/* Folders at the top of the tree, the surest first: drivers have their own include/linux. */
static const char *const known_folders[] = {
	"include/uapi/asm-generic/",
	"include/asm-generic/",
	"include/linux/",
	"rust/kernel/",
	"arch/",
};

static bool is_parent(const char *component, size_t length)
{
	return length == 2 && component[0] == '.' && component[1] == '.';
}

/* Adds to the first `used` bytes of `path`, dropping "." and folding "..". */
static size_t append(char path[static PATH_MAX], size_t used, const char *more)
{
	if (*more == '/') {
		path[0] = '/';
		used = 1;
	}
	for (size_t length; *more; more += length + (more[length] == '/')) {
		length = (size_t)(strchrnul(more, '/') - more);
		if (!length || (length == 1 && *more == '.'))
			continue;
		if (is_parent(more, length)) {
			const char *slash = memrchr(path, '/', used);
			const size_t last = slash ? (size_t)(slash - path) + 1 : 0;

			if (last < used && !is_parent(path + last, used - last)) {
				used = last > 1 ? last - 1 : last;
				continue;
			}
		}
		if (used + length + 2 > PATH_MAX)
			break;
		if (used && path[used - 1] != '/')
			path[used++] = '/';
		memcpy(path + used, more, length);
		used += length;
	}
	path[used] = '\0';
	return used;
}

static void join(const struct ksym_tree *tree, struct ksym_source_file file,
		 char path[static PATH_MAX])
{
	const bool is_output = strcmp(file.directory, tree->compiled_in) == 0;

	append(path, append(path, 0, is_output ? "" : file.directory), file.name);
}

/* The last place where the folder starts a component. */
static const char *find_folder(const char *path, const char *folder)
{
	const char *found = NULL;

	for (const char *at = path; (at = strstr(at, folder)); at++)
		if (at == path || at[-1] == '/')
			found = at;
	return found;
}

/* For a unit without headers, such as lib/crypto/x86/a.S: the last run of top-level names. */
static void guess_source(struct ksym_tree *tree, char *path)
{
	char *top = NULL;
	bool in_run = false;

	for (char *name = path, *slash; (slash = strchr(name, '/')); name = slash + 1) {
		*slash = '\0';

		const bool is_top = fnmatch(TOP_FOLDERS, name, FNM_EXTMATCH) == 0;

		*slash = '/';
		top = is_top && !in_run ? name : top;
		in_run = is_top;
	}
	if (top && (*path == '/' || *path == '.')) {
		*top = '\0';
		append(tree->source, 0, path);
	}
}

void ksym_tree_find(struct ksym_tree *tree, const char *compiled_in,
		    const struct ksym_source_files *files)
{
	size_t best = KSYM_COUNT(known_folders);
	const struct ksym_source_file *last = NULL;
	char path[PATH_MAX];

	tree->compiled_in = compiled_in;
	tree->source[0] = '\0';
	append(tree->output, 0, compiled_in);
	for (size_t i = 0; i < files->count && best; i++) {
		join(tree, files->items[i], path);

		/* Rust's own library comes with the compiler, in another folder named "rust". */
		if (find_folder(path, "library/") && ksym_ends_with(path, ".rs"))
			continue;
		last = &files->items[i];
		for (size_t rank = 0; rank < best; rank++) {
			const char *found = find_folder(path, known_folders[rank]);

			if (!found)
				continue;
			path[found - path] = '\0';
			append(tree->source, 0, path);
			best = rank;
		}
	}
	if (best == KSYM_COUNT(known_folders) && last) {
		join(tree, *last, path);
		guess_source(tree, path);
	}
}

/* What follows the folder, if the path is in it; else all of the path. */
static const char *within(const char *path, const char *folder)
{
	const size_t length = strlen(folder);
	const bool is_inside = length && strncmp(path, folder, length) == 0 && path[length] == '/';

	return is_inside ? path + length + 1 : path;
}

const char *ksym_tree_path(const struct ksym_tree *tree, struct ksym_source_file file,
			   char buffer[static PATH_MAX])
{
	join(tree, file, buffer);

	/* Either folder may be inside the other. */
	const char *source = within(buffer, tree->source);
	const char *generated = buffer[0] == '/' ? within(buffer, tree->output) : buffer;

	return generated > source ? generated : source;
}
