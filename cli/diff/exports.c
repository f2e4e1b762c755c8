#include <inttypes.h>

#include "cli/diff/print.h"
#include "cli/print/json.h"
#include "cli/print/output.h"
#include "cli/print/table.h"

static const char *const kinds[KSYM_CHANGE_KINDS] = {
	[KSYM_CHANGE_REMOVED] = "removed",     [KSYM_CHANGE_RENAMED] = "renamed",
	[KSYM_CHANGE_PROTOTYPE] = "prototype", [KSYM_CHANGE_LICENCE] = "licence",
	[KSYM_CHANGE_NAMESPACE] = "namespace", [KSYM_CHANGE_MOVED] = "moved",
	[KSYM_CHANGE_ADDED] = "added",	       [KSYM_CHANGE_CRC] = "crc",
};

static const char *exporter(const struct ksym_change *change)
{
	return (change->exports[KSYM_NEW] ?: change->exports[KSYM_OLD])->module;
}

static void print_export_json(const char *key, const struct ksym_side_export *export)
{
	if (!export) {
		json_null(key);
		return;
	}
	json_begin_object(key);
	json_string("module", export->module);
	if (export->has_crc)
		json_address("crc", export->crc);
	if (!export->name_only) {
		json_bool("gpl_only", export->gpl_only);
		json_string("namespace", export->namespace);
	}
	if (export->prototype)
		json_string("prototype", export->prototype);
	json_end_object();
}

static void print_json(const struct ksym_diff *diff, const struct ksym_change *change)
{
	json_begin_object(NULL);
	json_string("symbol", change->symbol);
	json_string("change", kinds[change->kind]);
	if (change->kind == KSYM_CHANGE_RENAMED)
		json_string("new_symbol", change->exports[KSYM_NEW]->name);
	json_string("module", exporter(change));
	print_export_json("old", change->exports[KSYM_OLD]);
	print_export_json("new", change->exports[KSYM_NEW]);
	if (diff->importers.count) {
		json_begin_array("used_by");
		ksym_each(importer, &diff->importers)
			if (ksym_imports_find(&importer->imports, change->symbol))
				json_string(NULL, importer->name);
		json_end_array();
		diff_print_layouts_json(diff, change->symbol);
	}
	json_end_object();
}

/* What a module must be or do to use it. */
static void print_terms(FILE *out, const char *before, const struct ksym_side_export *export)
{
	if (export->gpl_only && !export->name_only) {
		fprintf(out, "%sGPL only", before);
		before = ", ";
	}
	if (export->namespace) {
		fputs(before, out);
		print_format(out, "in the namespace %s", export->namespace);
	}
}

#define print_cell(out, ...) (fputs(ALIGN_LEFT, out), print_format(out, __VA_ARGS__))

static void print_detail(FILE *out, const struct ksym_change *change)
{
	const struct ksym_side_export *old = change->exports[KSYM_OLD];
	const struct ksym_side_export *new = change->exports[KSYM_NEW];

	switch (change->kind) {
	case KSYM_CHANGE_RENAMED:
		print_cell(out, "to %s", new->name);
		print_terms(out, ", ", new);
		break;
	case KSYM_CHANGE_PROTOTYPE:
		if (!ksym_prototypes_differ(old, new))
			print_cell(out, "passes a struct that changed");
		break;
	case KSYM_CHANGE_LICENCE:
		print_cell(out, "%s GPL only", new->gpl_only ? "now" : "no longer");
		break;
	case KSYM_CHANGE_NAMESPACE:
		print_cell(out, "%s -> %s", old->namespace ?: "none", new->namespace ?: "none");
		break;
	case KSYM_CHANGE_MOVED:
		print_cell(out, "from %s", old->module ?: "vmlinux");
		break;
	case KSYM_CHANGE_ADDED:
		print_terms(out, ALIGN_LEFT, new);
		break;
	case KSYM_CHANGE_CRC:
		fprintf(out, ALIGN_LEFT "%08" PRIx32 " -> %08" PRIx32, old->crc, new->crc);
		break;
	default:
		break;
	}
}

static void print_prototypes(FILE *out, const struct ksym_change *change)
{
	if ((change->kind != KSYM_CHANGE_PROTOTYPE && change->kind != KSYM_CHANGE_RENAMED) ||
	    !ksym_prototypes_differ(change->exports[KSYM_OLD], change->exports[KSYM_NEW]))
		return;
	for (size_t side = 0; side < KSYM_SIDES; side++) {
		print_format(out, "    %c %s", diff_sign(side), change->exports[side]->prototype);
		fputc('\n', out);
	}
}

static void print_summary(const struct ksym_diff *diff)
{
	size_t counts[KSYM_CHANGE_KINDS] = { 0 };
	const char *before = "\nChanges: ";

	ksym_each(change, &diff->changes)
		counts[change->kind]++;
	for (size_t kind = 0; kind < KSYM_CHANGE_KINDS; kind++) {
		if (counts[kind]) {
			printf("%s%zu %s", before, counts[kind], kinds[kind]);
			before = ", ";
		}
	}
	printf("%s. The old side has %zu export%s, and the new %zu.\n",
	       diff->changes.count ? "" : "No changes", diff->exports[KSYM_OLD].count,
	       plural(diff->exports[KSYM_OLD].count), diff->exports[KSYM_NEW].count);
}

bool diff_print_exports(const struct ksym_diff *diff, bool json)
{
	KSYM_CLEANUP(table_release) struct table table = { 0 };

	if (json) {
		ksym_each(change, &diff->changes)
			print_json(diff, change);
		return true;
	}
	if (!table_open(&table))
		return false;
	fputs(ALIGN_LEFT "Change" ALIGN_LEFT "Symbol" ALIGN_LEFT "Module" ALIGN_LEFT "Detail\n",
	      table.out);
	ksym_each(change, &diff->changes) {
		fprintf(table.out, ALIGN_LEFT "%s" ALIGN_LEFT, kinds[change->kind]);
		print_text(table.out, readable_name(change->symbol));
		fputs(ALIGN_LEFT, table.out);
		print_text(table.out, exporter(change) ?: "vmlinux");
		print_detail(table.out, change);
		fputc('\n', table.out);
		print_prototypes(table.out, change);
	}
	if (!table_print(&table))
		return false;
	diff_print_layouts(diff);
	print_summary(diff);
	return true;
}
