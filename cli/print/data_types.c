#include "cli/print/data_types.h"

#include <inttypes.h>

#include "cli/print/json.h"
#include "cli/print/output.h"
#include "cli/print/rows.h"
#include "cli/print/table.h"

static void print_share(FILE *out, struct ksym_weight weight, struct ksym_weight whole)
{
	fprintf(out, ALIGN_RIGHT "%.2f%%" ALIGN_RIGHT "%.0f" ALIGN_RIGHT,
		ksym_percent(weight, whole), weight.samples);
}

static void print_place(FILE *out, const struct ksym_answer *answer)
{
	fputs(ALIGN_LEFT, out);
	print_format(out, "%s+0x%" PRIx64, readable_name(answer->symbol), answer->offset);
	if (answer->module)
		print_format(out, " [%s]", answer->module);
}

/* The unknown type has no members, so its own row says where its samples are. */
static void print_type(FILE *out, const struct ksym_typed_operand *operand,
		       const struct ksym_answer *answer)
{
	fputs(ALIGN_LEFT, out);
	print_text(out, operand->type ?: "(unknown)");
	if (!operand->type)
		print_place(out, answer);
	fputc('\n', out);
}

static void print_member(FILE *out, const struct ksym_typed_operand *operand,
			 const struct ksym_answer *answer)
{
	fprintf(out, "0x%" PRIx64 ALIGN_LEFT "  ", operand->offset);
	print_text(out, operand->member ?: operand->candidates ?: operand->variable ?: "-");
	print_place(out, answer);
	fputc('\n', out);
}

bool print_data_types(const struct ksym_profile *profile, uint32_t event,
		      const struct ksym_data_hits *hits, double percent_limit)
{
	KSYM_CLEANUP(table_release) struct table table = { 0 };

	print_text(stdout, profile->feed->events.items[event].name);
	printf(": %.0f kernel sample%s, %.0f at a memory operand, %.0f of those with a type\n%s",
	       hits->all.samples, plural(ksym_whole_number(hits->all.samples)),
	       hits->in_memory.samples, hits->typed.samples, hits->count ? "\n" : "");
	if (!table_open(&table))
		return false;
	fputs(ALIGN_RIGHT "Overhead" ALIGN_RIGHT "Samples" ALIGN_RIGHT "Offset" ALIGN_LEFT
			  "Type and member" ALIGN_LEFT "Hottest instruction\n",
	      table.out);
	ksym_each(hit, hits) {
		const struct ksym_answer *answer = &profile->sites.items[hit->site].answer;

		if (hit->starts_type && ksym_percent(hit->of_type, hits->all) >= percent_limit) {
			print_share(table.out, hit->of_type, hits->all);
			print_type(table.out, hit->operand, answer);
		}
		if (hit->starts_member && hit->operand->type &&
		    ksym_percent(hit->of_member, hits->all) >= percent_limit) {
			print_share(table.out, hit->of_member, hits->all);
			print_member(table.out, hit->operand, answer);
		}
	}
	return table_print(&table);
}

void json_operand(const struct ksym_typed_operand *operand)
{
	json_string("access", operand->writes ? "write" : "read");
	json_number("size", operand->size);
	json_string("type", operand->type);
	if (operand->type)
		json_number("type_offset", operand->offset);
	json_string("member", operand->member);
	json_string("candidates", operand->candidates);
	json_string("expression", operand->expression);
	json_string("variable", operand->variable);
}

void json_data_types(const struct ksym_profile *profile, uint32_t event,
		     const struct ksym_data_hits *hits, double percent_limit)
{
	json_begin_object(NULL);
	json_string("event", profile->feed->events.items[event].name);
	json_weight(hits->all);
	json_number("memory_samples", ksym_whole_number(hits->in_memory.samples));
	json_number("typed_samples", ksym_whole_number(hits->typed.samples));
	json_doubts(profile);
	json_begin_array("instructions");
	ksym_each(hit, hits) {
		const struct ksym_answer *answer = &profile->sites.items[hit->site].answer;

		if (ksym_percent(hit->of_member, hits->all) < percent_limit)
			continue;
		json_begin_object(NULL);
		json_string("symbol", readable_name(answer->symbol));
		json_string("module", answer->module);
		json_number("offset", answer->offset);
		json_share(hit->weight, hits->all);
		json_operand(hit->operand);
		json_end_object();
	}
	json_end_array();
	json_end_object();
}
