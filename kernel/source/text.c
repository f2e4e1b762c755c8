/* The text of source files, from trees that were given or that match the kernel's version. */
#include <fnmatch.h>

#include "base/hash.h"
#include "base/text.h"
#include "kernel/private.h"

/* DWARF from a stranger may name any file on this machine, so only these are shown. */
#define SOURCE_NAMES "*.@(c|h|S|s|rs|inc|uc|asn1|l|y|*_shipped)"
#define SOURCE_LIMIT (256 * KSYM_MIB)

/* From the root, or with none from this machine. */
static bool read_from(const struct ksym_root *root, const char *tree, const char *file,
		      struct ksym_blob *text)
{
	const char *path = ksym_sprintf("%s/%s", tree, file);

	return !(root ? ksym_root_read(root, path, text, KSYM_IGNORE) :
			ksym_blob_read(path, text, KSYM_IGNORE));
}

/* From "NAME = NUMBER" among its first lines; else 0. */
static uint64_t makefile_number(struct ksym_bytes makefile, const char *name)
{
	struct ksym_bytes rest = ksym_bytes_slice(makefile, 0, KSYM_KIB), line;
	uint64_t number;

	while (ksym_text_line(&rest, &line))
		if (ksym_bytes_equal(ksym_text_word(&line), ksym_bytes_of(name)) &&
		    ksym_bytes_equal(ksym_text_word(&line), KSYM_LITERAL("=")) &&
		    ksym_parse_number(ksym_text_word(&line), &number))
			return number;
	return 0;
}

struct source_search {
	const struct ksym_kernel *kernel;
	const char *file;
	struct ksym_blob *text;
	unsigned long major, minor, patch; /* of the kernel's release */
};

/* A tree that is only a guess must show the right version; any other, no wrong one. */
static bool try_tree(const struct source_search *search, const struct ksym_root *root,
		     const char *tree, bool is_guess)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob makefile = { 0 };

	if (!tree || !read_from(root, tree, search->file, search->text))
		return false;
	read_from(root, tree, "Makefile", &makefile);

	/* Distributions call every 6.1.y "6.1.0". */
	const uint64_t major = makefile_number(makefile.bytes, "VERSION");
	const bool is_same =
		major == search->major &&
		makefile_number(makefile.bytes, "PATCHLEVEL") == search->minor &&
		(!search->patch || makefile_number(makefile.bytes, "SUBLEVEL") == search->patch);

	if (major && search->major ? is_same : !is_guess)
		return true;
	ksym_blob_release(search->text);
	return false;
}

static bool try_both_machines(const struct source_search *search, const char *tree, bool is_guess)
{
	return try_tree(search, search->kernel->store->root, tree, is_guess) ||
	       (!search->kernel->store->root->is_host && try_tree(search, NULL, tree, is_guess));
}

/* An absolute path is of an out-of-tree module, whose folder may since have moved. */
static bool try_given_tree(const struct source_search *search, const char *tree)
{
	for (const char *tail = search->file; tail;
	     tail = search->file[0] == '/' ? strchr(tail + 1, '/') : NULL)
		if (read_from(NULL, tree, tail, search->text))
			return true;
	return false;
}

static bool try_build_dirs(const struct source_search *search, struct ksym_build_dirs dirs)
{
	if (dirs.source && dirs.source[0] == '/' && try_both_machines(search, dirs.source, false))
		return true;
	if (!dirs.output || dirs.output[0] != '/')
		return false;

	const char *source = dirs.source ? ksym_sprintf("%s/%s", dirs.output, dirs.source) : NULL;

	return try_both_machines(search, source, false) ||
	       try_both_machines(search, dirs.output, false);
}

static bool try_usual_places(const struct source_search *search)
{
	const char *release = ksym_kernel_release(search->kernel);
	const char *series =
		ksym_sprintf("/usr/src/linux-source-%lu.%lu", search->major, search->minor);
	const struct ksym_file *vmlinux = ksym_object_file(search->kernel->core, KSYM_NEED_DWARF);
	const char *slash = vmlinux ? strrchr(vmlinux->path, '/') : NULL;
	KSYM_FREED char *beside =
		slash ? strndup(vmlinux->path, (size_t)(slash - vmlinux->path)) : NULL;
	const char *const places[] = {
		ksym_sprintf("/lib/modules/%s/source", release),
		ksym_sprintf("/lib/modules/%s/build", release),
		ksym_sprintf("/usr/src/linux-%s", release),
		series,
		ksym_sprintf("%s.%lu", series, search->patch),
		"/usr/src/linux",
	};

	for (size_t i = 0; i < KSYM_COUNT(places); i++)
		if (try_both_machines(search, places[i], true))
			return true;
	return try_tree(search, NULL, beside, true) || try_tree(search, NULL, ".", true);
}

static bool find_text(struct ksym_kernel *kernel, const struct ksym_answer *answer,
		      const char *file, struct ksym_blob *text)
{
	struct source_search search = { kernel, file, .text = text };
	char *end;

	search.major = strtoul(kernel->identity.release, &end, 10);
	search.minor = *end == '.' ? strtoul(end + 1, &end, 10) : 0;
	search.patch = *end == '.' ? strtoul(end + 1, &end, 10) : 0;
	if (fnmatch(SOURCE_NAMES, file, FNM_EXTMATCH) != 0)
		return false;
	if (ksym_first(tree, &kernel->store->source_trees, try_given_tree(&search, *tree)))
		return true;
	if (file[0] == '/')
		return try_both_machines(&search, "", false);
	return try_build_dirs(&search, ksym_build_dirs(answer)) || try_usual_places(&search);
}

static const struct ksym_source_text *load_file(struct ksym_kernel *kernel,
						const struct ksym_answer *answer, const char *name)
{
	const uint64_t key = ksym_hash_word(ksym_hash_string(name), answer->object->info.id);

	ksym_each(file, &kernel->source_files)
		if (file->key == key)
			return file;
	if (!ksym_push(&kernel->source_files, (struct ksym_source_text){ .key = key }))
		return NULL;

	struct ksym_source_text *file = &kernel->source_files.items[kernel->source_files.count - 1];

	find_text(kernel, answer, name, &file->text);
	for (struct ksym_bytes rest = ksym_bytes_slice(file->text.bytes, 0, SOURCE_LIMIT), line;
	     ksym_text_line(&rest, &line);)
		if (!ksym_push(&file->starts, (uint32_t)(line.data - file->text.bytes.data)))
			break;
	return file;
}

const char *ksym_source_line(struct ksym_kernel *kernel, const struct ksym_answer *answer,
			     const char *file, uint32_t line, size_t *length)
{
	KSYM_LOCK(kernel->store);
	const struct ksym_source_text *loaded =
		answer->object ? load_file(kernel, answer, file) : NULL;
	struct ksym_bytes rest, text;

	if (!loaded || !line || line > loaded->starts.count)
		return NULL;
	rest = ksym_bytes_from(loaded->text.bytes, loaded->starts.items[line - 1]);
	ksym_text_line(&rest, &text);
	*length = text.size;
	return (const char *)text.data;
}
