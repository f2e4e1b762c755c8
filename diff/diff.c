/* Opening the two sides, and judging the modules that the comparison is for. */
#include "diff/diff.h"

#include "base/parallel.h"
#include "base/text.h"
#include "explain/loader/loader.h"

struct both_sides {
	ksym_side_step *step;
	void *context;
	struct ksym_error failures[KSYM_SIDES];
};

static void run_step(void *context, size_t side)
{
	struct both_sides *job = context;

	if (!job->step(job->context, side, &job->failures[side]))
		job->failures[side].status = KSYM_OK;
}

int ksym_on_both_sides(ksym_side_step *step, void *context, struct ksym_error *err)
{
	struct both_sides job = { .step = step, context };

	ksym_in_parallel(KSYM_SIDES, run_step, &job);
	return ksym_fail_as(err, &job.failures[KSYM_OLD]) ?:
		       ksym_fail_as(err, &job.failures[KSYM_NEW]);
}

struct opening {
	struct ksym_side *sides;
	char *const *names;
	const struct ksym_options *options;
};

static int open_side(void *context, size_t side, struct ksym_error *err)
{
	const struct opening *opening = context;

	return ksym_side_open(&opening->sides[side], opening->names[side], opening->options, err);
}

static int add_importer(struct ksym_diff *diff, const char *path, struct ksym_error *err)
{
	if (!ksym_push(&diff->importers, (struct ksym_importer){ 0 }))
		return ksym_fail_memory(err);

	struct ksym_importer *importer = &diff->importers.items[diff->importers.count - 1];

	if (ksym_open_module(path, &importer->file, importer->name, err))
		return (int)err->status;
	if (ksym_imports_read(importer->file->elf, &importer->imports, err))
		return ksym_fail_in(err, path);
	return 0;
}

int ksym_diff_open(struct ksym_diff *diff, char *const names[static KSYM_SIDES],
		   const char *const *importers, const struct ksym_options *options,
		   struct ksym_error *err)
{
	for (; *importers; importers++)
		if (add_importer(diff, *importers, err))
			return (int)err->status;
	return ksym_on_both_sides(open_side, &(struct opening){ diff->sides, names, options }, err);
}

void ksym_diff_release(struct ksym_diff *diff)
{
	for (size_t side = 0; side < KSYM_SIDES; side++) {
		ksym_side_exports_release(&diff->exports[side]);
		ksym_side_release(&diff->sides[side]);
	}
	ksym_each(importer, &diff->importers) {
		ksym_explanation_free(importer->verdict);
		ksym_file_free(importer->file);
		free(importer->imports.items);
	}
	ksym_each(change, &diff->sizes)
		free(change->symbol);
	ksym_layouts_release(&diff->layouts);
	ksym_names_release(&diff->modules);
	free(diff->importers.items);
	free(diff->changes.items);
	free(diff->sizes.items);
}

bool ksym_diff_lacked_memory(const struct ksym_diff *diff)
{
	for (const struct ksym_side *side = diff->sides; side < diff->sides + KSYM_SIDES; side++) {
		struct ksym_kernel *kernel = side->kernel ?: side->module_kernel;

		if (kernel && ksym_finder_lacked_memory(ksym_kernel_finder(kernel)))
			return true;
	}
	return false;
}

bool ksym_diff_concerns(const struct ksym_diff *diff, const char *symbol)
{
	return !diff->importers.count || ksym_first(importer, &diff->importers,
						    ksym_imports_find(&importer->imports, symbol));
}

static bool stops(const struct ksym_change *change, const struct ksym_importer *importer)
{
	const struct ksym_import *import = ksym_imports_find(&importer->imports, change->symbol);
	const struct ksym_side_export *now = change->exports[KSYM_NEW];
	const struct ksym_elf *elf = importer->file->elf;

	if (!import)
		return false;
	switch (change->kind) {
	case KSYM_CHANGE_REMOVED:
	case KSYM_CHANGE_RENAMED:
		return !import->weak && !ksym_is_layout(import);
	case KSYM_CHANGE_LICENCE:
		return !import->weak && now->gpl_only && ksym_module_is_proprietary(elf);
	case KSYM_CHANGE_NAMESPACE:
		return !ksym_namespace_allows(ksym_bytes_of(now->namespace ?: ""), elf,
					      importer->name);
	case KSYM_CHANGE_CRC:
		return import->has_crc && import->crc != now->crc;
	default:
		return false;
	}
}

/* A name with no slash could be taken for a symbol's. The list ends with NULL. */
static bool list_queries(const struct ksym_diff *diff, struct ksym_names *queries)
{
	ksym_each(importer, &diff->importers) {
		const char *path = importer->file->path;

		if (!ksym_names_add(queries,
				    ksym_format("%s%s", strchr(path, '/') ? "" : "./", path)))
			return false;
	}
	return ksym_push(queries, NULL);
}

static int ask_loader(struct ksym_diff *diff, struct ksym_kernel *kernel, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_names_release) struct ksym_names queries = { 0 };
	KSYM_CLEANUP(ksym_loader_freep)
	struct ksym_loader *loader =
		list_queries(diff, &queries) ? ksym_loader_new(queries.items) : NULL;
	char message[sizeof(err->message)];

	if (!loader)
		return ksym_fail_memory(err);
	for (size_t i = 0; i < diff->importers.count; i++) {
		diff->importers.items[i].verdict = ksym_explain_among(
			kernel, loader, queries.items[i], message, sizeof(message));
		if (!diff->importers.items[i].verdict)
			return ksym_fail(err, KSYM_EIO, "%s", message);
	}
	return 0;
}

/* The loader's verdict decides. Where none can be had, the changes themselves do. */
int ksym_diff_judge(struct ksym_diff *diff, struct ksym_error *err)
{
	struct ksym_kernel *kernel = diff->sides[KSYM_NEW].kernel;

	if (kernel && ask_loader(diff, kernel, err))
		return (int)err->status;
	ksym_each(importer, &diff->importers) {
		const struct ksym_explanation *verdict = importer->verdict;

		if (verdict && strcmp(verdict->cause, "unchecked") != 0)
			importer->is_stopped = verdict->status == KSYM_FAULT;
		else
			importer->is_stopped =
				ksym_first(change, &diff->changes, stops(change, importer));
	}
	return 0;
}
