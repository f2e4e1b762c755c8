#include <inttypes.h>

#include "cli/diff/print.h"
#include "cli/print/json.h"
#include "cli/print/output.h"
#include "cli/print/table.h"

enum kind {
	ADDED,
	REMOVED,
	GREW,
	SHRANK,
	KINDS
};

static const char *const kinds[KINDS] = { "added", "removed", "grew", "shrank" };

static enum kind kind_of(const struct ksym_size_change *change)
{
	if (!change->sizes[KSYM_OLD] || !change->sizes[KSYM_NEW])
		return change->sizes[KSYM_NEW] ? ADDED : REMOVED;
	return ksym_size_growth(change->sizes) > 0 ? GREW : SHRANK;
}

static void print_json(const struct ksym_size_change *change)
{
	char delta[sizeof("-9223372036854775808")];

	snprintf(delta, sizeof(delta), "%" PRId64, ksym_size_growth(change->sizes));
	json_begin_object(NULL);
	json_string("symbol", change->symbol);
	json_string("change", kinds[kind_of(change)]);
	json_string("module", change->module);
	json_string("kind", change->is_function ? "function" : "variable");
	json_number("old_size", change->sizes[KSYM_OLD]);
	json_number("new_size", change->sizes[KSYM_NEW]);
	json_word("delta", delta);
	json_end_object();
}

static void print_row(FILE *out, const struct ksym_size_change *change, bool names_module)
{
	for (size_t side = 0; side < KSYM_SIDES; side++) {
		fputs(change->sizes[side] ? ALIGN_RIGHT : ALIGN_RIGHT "-", out);
		if (change->sizes[side])
			print_decimal(out, change->sizes[side]);
	}
	fprintf(out, ALIGN_RIGHT "%+" PRId64 ALIGN_LEFT, ksym_size_growth(change->sizes));
	print_text(out, readable_name(change->symbol));
	if (names_module && change->module)
		print_format(out, " [%s]", change->module);
	fputc('\n', out);
}

static void print_summary(const struct ksym_diff *diff)
{
	const int64_t growth = ksym_size_growth(diff->totals);
	size_t counts[KINDS] = { 0 };

	ksym_each(change, &diff->sizes)
		counts[kind_of(change)]++;
	for (size_t kind = 0; diff->sizes.count && kind < KINDS; kind++)
		printf("%s%zu %s", kind ? ", " : "\nChanges: ", counts[kind], kinds[kind]);
	printf("%s. Total: %" PRIu64 " -> %" PRIu64 " bytes, %+" PRId64,
	       diff->sizes.count ? "" : "No changes", diff->totals[KSYM_OLD],
	       diff->totals[KSYM_NEW], growth);
	if (diff->totals[KSYM_OLD])
		printf(" (%+.2f%%)", 100 * (double)growth / (double)diff->totals[KSYM_OLD]);
	puts(".");
}

bool diff_print_sizes(const struct ksym_diff *diff, bool json)
{
	KSYM_CLEANUP(table_release) struct table table = { 0 };

	if (json) {
		ksym_each(change, &diff->sizes)
			print_json(change);
		return true;
	}
	if (!table_open(&table))
		return false;
	fputs(ALIGN_RIGHT "Old" ALIGN_RIGHT "New" ALIGN_RIGHT "Delta" ALIGN_LEFT "Symbol\n",
	      table.out);
	ksym_each(change, &diff->sizes)
		print_row(table.out, change, !ksym_diff_is_of_modules(diff));
	if (!table_print(&table))
		return false;
	print_summary(diff);
	return true;
}
