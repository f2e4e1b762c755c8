#include <inttypes.h>

#include "cli/print/answer.h"
#include "cli/print/data_types.h"
#include "cli/print/disassembly.h"
#include "cli/print/json.h"
#include "cli/print/rows.h"
#include "cli/recording.h"
#include "perf/events.h"

#define NO_ANALYSIS "--data-type works only on x86-64 and arm64"

enum {
	OPT_INPUT,
	OPT_PERCENT_LIMIT,
	OPT_CONTEXT,
	OPT_HOTTEST,
	OPT_COUNTS,
	OPT_BYTES,
	OPT_DATA_TYPE,
	OPT_UNPATCHED,
	OPT_SOURCE_DIR,
};

static const struct cli_option options[] = {
	[OPT_INPUT] = { CLI_INPUT_OPTION },
	[OPT_PERCENT_LIMIT] = { "percent-limit", 0, "N", "hide instructions under N%" },
	[OPT_CONTEXT] = { "context", 0, "N", "show N instructions around each that stays (3)" },
	[OPT_HOTTEST] = { "hottest", 0, "N", "list the N hottest lines first (5)" },
	[OPT_COUNTS] = { "show-nr-samples", 'n', NULL, "show sample counts too" },
	[OPT_BYTES] = { "bytes", 0, NULL, "show each instruction's bytes" },
	[OPT_DATA_TYPE] = { "data-type", 0, NULL, "name the struct and member that each touches" },
	[OPT_UNPATCHED] = { CLI_UNPATCHED_OPTION },
	[OPT_SOURCE_DIR] = { CLI_SOURCE_DIR_OPTION },
};

struct job {
	const struct cli *cli;
	const struct recording *recording; /* has only a kernel unless -i was given */
	struct ksym_annotation blank; /* with only its options set */
	uint64_t hottest; /* how many lines the summary may have */

	struct misses misses;
	struct ksym_object *without_dwarf;
	bool lacked_code, lacked_analysis;
	size_t printed;
};

static void print_heading(const struct ksym_annotation *annotation)
{
	const struct ksym_code *code = &annotation->code;

	fputs(style(STYLE_BOLD), stdout);
	if (!(code->function.flags & KSYM_LINK_TIME && code->function.module)) {
		print_address(stdout, code->kernel, code->function.address);
		putchar(' ');
	}
	print_answer(stdout, &code->function);
	printf("%s%s\n", style(STYLE_PLAIN),
	       code->function.flags & KSYM_LINK_TIME ? " (link time)" : "");
	listing_print_origin(stdout, annotation);
	putchar('\n');
}

static bool print_summary(const struct ksym_annotation *annotation, size_t event, size_t hottest)
{
	const double samples = annotation->totals[event].samples;
	KSYM_FREED struct ksym_hot_lines lines = { 0 };

	if (!ksym_annotation_hottest(annotation, event, hottest, &lines))
		return false;
	printf("\n%.0f sample%s of ", samples, plural(ksym_whole_number(samples)));
	print_text(stdout, annotation->events[event].name);
	puts(lines.count ? ", the hottest at:" : "");
	ksym_each(line, &lines) {
		const struct ksym_annotated *item = line->item;

		printf("%8.2f%%  ", ksym_percent(line->weight, annotation->totals[event]));
		if (item->position.file) {
			listing_print_source(stdout, annotation, item);
		} else {
			printf("+0x%-*" PRIx64, item->instruction.size ? 7 : 0, item->offset);
			listing_print_code(stdout, annotation, item);
		}
		putchar('\n');
	}
	return true;
}

static bool print_annotation(const struct ksym_annotation *annotation, size_t hottest)
{
	bool has_samples = false, was_patched = false;

	print_heading(annotation);
	for (size_t event = 0; event < annotation->event_count; event++) {
		if (annotation->totals[event].samples <= 0)
			continue;
		has_samples = true;
		if (!print_summary(annotation, event, hottest))
			return false;
	}
	if (annotation->events && !has_samples)
		puts("\nNo samples fell in this function.");
	if (!annotation->lines.count)
		return true;
	printf("\n%s", style(STYLE_BOLD));
	listing_print_titles(stdout, annotation);
	printf("%s\n", style(STYLE_PLAIN));
	ksym_each(line, &annotation->lines) {
		fputs(style(listing_style(line)), stdout);
		listing_print_line(stdout, annotation, line);
		printf("%s\n", style(STYLE_PLAIN));
		was_patched |= line->kind == KSYM_LISTING_INSTRUCTION && line->item->hit_inside;
	}
	if (was_patched)
		puts("\n* Samples fell inside this instruction: the kernel ran other code in its place.");
	return true;
}

static void json_position(const struct ksym_annotation *annotation,
			  const struct ksym_annotated *item)
{
	const struct ksym_answer answer =
		ksym_answer_moved(&annotation->code.function, item->offset);

	if (item->position.file)
		json_frame(&item->position, &answer, annotation->code.kernel);
}

static bool json_event(const struct ksym_annotation *annotation, size_t event, size_t hottest)
{
	KSYM_FREED struct ksym_hot_lines lines = { 0 };

	if (!ksym_annotation_hottest(annotation, event, hottest, &lines))
		return false;
	json_begin_object(NULL);
	json_string("name", annotation->events[event].name);
	json_weight(annotation->totals[event]);
	json_begin_array("hottest");
	ksym_each(line, &lines) {
		json_begin_object(NULL);
		json_number("offset", line->item->offset);
		json_position(annotation, line->item);
		json_share(line->weight, annotation->totals[event]);
		json_end_object();
	}
	json_end_array();
	json_end_object();
	return true;
}

static void json_code(const struct ksym_code *code, const struct ksym_annotated *item)
{
	const struct ksym_instruction *instruction = &item->instruction;
	char hex[2 * UINT8_MAX + 1] = "";

	for (size_t i = 0; i < instruction->size; i++)
		snprintf(hex + 2 * i, 3, "%02x", code->bytes.data[item->offset + i]);
	json_string("bytes", hex);
	json_string("mnemonic", instruction->mnemonic);
	json_string("operands", instruction->operands);
	if (item->label)
		json_number("label", item->label);
	if (!item->target.symbol)
		return;
	json_begin_object("target");
	json_string("symbol", readable_name(item->target.symbol));
	json_string("module", item->target.module);
	if (item->target.offset < 0)
		json_real("offset", (double)item->target.offset);
	else
		json_number("offset", (uint64_t)item->target.offset);
	if (item->target_label)
		json_number("label", item->target_label);
	json_end_object();
}

static void json_by_event(const char *key, const struct ksym_annotation *annotation,
			  const struct ksym_annotated *item, bool as_share)
{
	json_begin_array(key);
	for (size_t event = 0; event < annotation->event_count; event++) {
		if (ksym_event_is_dummy(annotation->events[event].name))
			continue;
		if (as_share)
			json_real(NULL,
				  ksym_percent(item->weights[event], annotation->totals[event]));
		else
			json_number(NULL, ksym_whole_number(item->weights[event].samples));
	}
	json_end_array();
}

static void json_instruction(const struct ksym_annotation *annotation,
			     const struct ksym_annotated *item)
{
	json_begin_object(NULL);
	json_number("offset", item->offset);
	json_address("address", annotation->code.function.address + item->offset);
	if (item->instruction.size)
		json_code(&annotation->code, item);
	if (item->operand_count) {
		json_begin_array("memory");
		for (size_t i = 0; i < item->operand_count; i++) {
			json_begin_object(NULL);
			json_operand(&item->operands[i]);
			json_end_object();
		}
		json_end_array();
	}
	json_position(annotation, item);
	json_by_event("samples", annotation, item, false);
	json_by_event("percent", annotation, item, true);
	if (item->hit_inside)
		json_bool("patched", true);
	json_end_object();
}

static bool json_annotation(const struct ksym_annotation *annotation, size_t hottest)
{
	const bool has_code = !annotation->no_code.status;
	size_t shown = 0;

	json_begin_object(NULL);
	json_answer(&annotation->code.function);
	json_builtin(annotation->code.kernel, &annotation->code.function);
	json_string("origin", has_code ? annotation->code.origin : NULL);
	json_string("path", has_code ? annotation->code.path : NULL);
	if (ksym_answer_doubt(&annotation->code.function))
		json_string("doubt", ksym_answer_doubt(&annotation->code.function));
	if (!has_code)
		json_string("no_code", annotation->no_code.message);
	json_begin_array("events");
	for (size_t event = 0; event < annotation->event_count; event++)
		if (!ksym_event_is_dummy(annotation->events[event].name) &&
		    !json_event(annotation, event, hottest))
			return false;
	json_end_array();
	json_begin_array("instructions");
	ksym_each(line, &annotation->lines) {
		size_t count = line->kind == KSYM_LISTING_INSTRUCTION;

		if (line->kind == KSYM_LISTING_PADDING && annotation->percent_limit <= 0)
			count = line->count;
		for (size_t i = 0; i < count; i++, shown++)
			json_instruction(annotation, line->item + i);
	}
	json_end_array();
	json_number("hidden", annotation->instructions.count - shown);
	json_end_object();
	return true;
}

static bool annotate_function(struct job *job, const struct ksym_answer *answer)
{
	KSYM_CLEANUP(ksym_annotation_release) struct ksym_annotation annotation = job->blank;
	const bool json = cli_flag(job->cli, OPT_JSON);

	if (!ksym_annotation_open(&annotation, job->recording->kernel, answer) ||
	    (job->recording->profile &&
	     !ksym_annotation_count(&annotation, job->recording->profile)))
		return false;
	if (annotation.no_code.status && !annotation.instructions.count) {
		job->lacked_code = true;
		cli_warn("no code for %s: %s", answer->symbol, annotation.no_code.message);
		if (!json)
			return true;
	}
	if (annotation.lacks_dwarf && annotation.decoded &&
	    ksym_object_kind(answer->object) <= KSYM_MODULE)
		job->without_dwarf = answer->object;
	job->lacked_analysis |= annotation.operands.is_unsupported;
	if (job->printed++ && !json)
		putchar('\n');
	annotation.marked = answer->offset;
	return ksym_annotation_lay_out(&annotation) &&
	       (json ? json_annotation : print_annotation)(&annotation, (size_t)job->hottest);
}

static bool annotate_query(struct job *job, const char *query)
{
	KSYM_FREED struct ksym_candidates candidates =
		ksym_find_functions(job->recording->kernel, job->recording->profile, query);

	if (candidates.failed)
		return false;
	if (!candidates.count && candidates.other.symbol) {
		cli_warn("%s is data, not a function", query);
		job->lacked_code = true;
	} else if (!candidates.count) {
		cli_warn("%s: %s", query, ksym_reason_text(candidates.other.reason));
		misses_add(&job->misses, &candidates.other, query);
	}
	ksym_each(candidate, &candidates)
		if (!annotate_function(job, &candidate->answer))
			return false;
	return true;
}

static int annotate_all(struct job *job)
{
	for (char **query = job->cli->operands; *query; query++)
		if (!annotate_query(job, *query))
			return cli_fail("out of memory");
	if (job->lacked_analysis)
		cli_warn(NO_ANALYSIS);
	if (job->without_dwarf)
		advise(job->recording->kernel, job->without_dwarf, KSYM_NO_DWARF);
	misses_advise(&job->misses, job->recording->kernel);
	return job->misses.count || job->lacked_code ? EXIT_UNRESOLVED : EXIT_DONE;
}

static bool print_rankings(struct job *job, const struct ksym_data_profile *data)
{
	const struct ksym_profile *profile = data->profile;

	for (uint32_t event = 0; event < profile->feed->events.count; event++) {
		KSYM_FREED struct ksym_data_hits hits = { 0 };

		if (ksym_event_is_dummy(profile->feed->events.items[event].name))
			continue;
		if (!ksym_data_profile_rank(data, event, &hits))
			return false;
		if (cli_flag(job->cli, OPT_JSON)) {
			json_data_types(profile, event, &hits, job->blank.percent_limit);
			continue;
		}
		if (job->printed++)
			putchar('\n');
		if (!print_data_types(profile, event, &hits, job->blank.percent_limit))
			return false;
	}
	return true;
}

static int rank_data_types(struct job *job)
{
	KSYM_CLEANUP(ksym_data_profile_release) struct ksym_data_profile data = { 0 };

	if (!ksym_data_profile_open(&data, job->recording->profile, job->blank.unpatched))
		return cli_fail("out of memory");
	if (data.operands.is_unsupported)
		return cli_fail(NO_ANALYSIS);
	if (!print_rankings(job, &data))
		return cli_fail("out of memory");
	if (data.no_code.status)
		cli_warn("%s", data.no_code.message);
	if (data.without_dwarf)
		advise(job->recording->kernel, data.without_dwarf, KSYM_NO_DWARF);
	recording_advise(job->recording);
	return EXIT_DONE;
}

static int run_annotate(const struct cli *cli)
{
	const char *input = cli_value(cli, OPT_INPUT);
	KSYM_CLEANUP(recording_release) struct recording recording = { 0 };
	struct job job = { cli, &recording, .hottest = 5 };
	uint64_t context = 3;

	job.blank.data_types = cli_flag(cli, OPT_DATA_TYPE);
	if (!cli->operand_count && !(input && job.blank.data_types))
		return cli_usage_error(cli, "name a function, or an address in one");
	if (!input && cli_flag(cli, OPT_PERCENT_LIMIT))
		return cli_usage_error(cli, "--percent-limit needs samples: give -i FILE");
	if (!cli_real(cli, OPT_PERCENT_LIMIT, 0, 100, &job.blank.percent_limit) ||
	    !cli_integer(cli, OPT_CONTEXT, 0, INT32_MAX, &context) ||
	    !cli_integer(cli, OPT_HOTTEST, 0, INT32_MAX, &job.hottest))
		return EXIT_UNUSABLE;
	job.blank.context = (size_t)context;
	job.blank.counts = cli_flag(cli, OPT_COUNTS);
	job.blank.bytes = cli_flag(cli, OPT_BYTES);
	job.blank.unpatched = cli_flag(cli, OPT_UNPATCHED);
	if (!recording_open(&recording, cli, input) || (input && !recording_count(&recording)))
		return EXIT_UNUSABLE;
	return cli->operand_count ? annotate_all(&job) : rank_data_types(&job);
}

const struct cli_command annotate_command = {
	.name = "annotate",
	.summary = "disassemble a function, with each instruction's share of the samples",
	.operands = "SYMBOL...",
	.description =
		"Prints a kernel function's instructions, with its source lines and the names of\n"
		"what it calls. With -i, each instruction shows its share of the function's\n"
		"samples. SYMBOL is a name, MODULE:NAME, or an address or NAME+OFFSET, whose\n"
		"instruction is then marked.\n"
		"\n"
		"--data-type names what each memory operand is a part of, on x86-64 and arm64.\n"
		"With -i and no SYMBOL, it ranks the types and members of the whole recording.\n"
		"\n"
		"The code comes from /proc/kcore if the kernel is the running one and that can be\n"
		"read, else from vmlinux, the boot image or the module's file.\n",
	.examples = "  ksym annotate vfs_write\n"
		    "  ksym annotate -i perf.data --percent-limit 1 xfs:xlog_cil_commit\n"
		    "  ksym annotate -i perf.data --data-type\n"
		    "  ksym annotate -k vmlinux vfs_write+0x28e\n",
	.options = options,
	.option_count = KSYM_COUNT(options),
	.run = run_annotate,
};
