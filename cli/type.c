/* ksym type: layouts, prototypes, and the member at an offset. */
#include "cli/print/type.h"
#include "cli/open.h"
#include "cli/print/json.h"
#include "cli/print/output.h"

enum {
	OPT_ALL
};

static const struct cli_option options[] = {
	[OPT_ALL] = { "all", 0, NULL, "search every installed module too (slow)" },
};

static int explain_miss(const struct ksym_type_search *search, bool json)
{
	struct ksym_explanation *why = ksym_explain_no_type(search);

	if (!why)
		return cli_fail("out of memory");
	if (json) {
		json_begin_object(NULL);
		json_string("query", why->query);
		json_null("name");
		json_string("reason", why->verdict);
		json_string("reason_code", why->cause);
		json_end_object();
	}
	cli_warn("%s", why->verdict);
	for (const struct ksym_fix *fix = why->fixes; fix; fix = fix->next)
		cli_warn("%s%s%s", fix->text, fix->command ? " " : "", fix->command ?: "");
	ksym_explanation_free(why);
	return EXIT_UNRESOLVED;
}

static int answer(struct ksym_kernel *kernel, const struct ksym_type_query *query, bool json)
{
	KSYM_CLEANUP(ksym_type_search_release)
	struct ksym_type_search search = { kernel, .query = query };
	struct ksym_error err;

	if (ksym_type_search_run(&search, &err))
		return cli_fail("%s", err.message);
	if (!search.matches.count)
		return explain_miss(&search, json);
	ksym_each(match, &search.matches)
		if ((json ? json_type : print_type)(&search, match, &err))
			return cli_fail("%s: %s", match->from->path, err.message);
	return ksym_first(match, &search.matches, !match->problem && !match->type.is_incomplete) ?
		       EXIT_DONE :
		       EXIT_UNRESOLVED;
}

/* Without quotes, "struct file" comes as two operands. */
static bool join_keywords(char *const *operands, struct ksym_names *texts)
{
	while (*operands) {
		char *text = strdup(*operands++);

		for (; text && *operands && ksym_type_continues(text, *operands); operands++) {
			KSYM_FREED char *start = text;

			text = ksym_format("%s %s", start, *operands);
		}
		if (!ksym_names_add(texts, text))
			return false;
	}
	return true;
}

static struct ksym_kernel *open_kernel(const struct cli *cli, char *const *symbols)
{
	struct ksym_setup setup = { .may_need_no_symbols = true };
	struct ksym_kernel *kernel = NULL;
	struct ksym_error err;

	if (!cli_options(cli, &setup.options))
		return NULL;
	setup.options.only_queries = (const char *const *)symbols;
	if (ksym_kernel_open(&setup, &kernel, &err))
		cli_warn("%s", err.message);
	return kernel;
}

static int run(const struct cli *cli)
{
	KSYM_CLEANUP(ksym_names_release) struct ksym_names texts = { 0 };
	KSYM_FREED struct ksym_type_query *queries =
		calloc(cli->operand_count + 1, sizeof(*queries));
	KSYM_FREED char **symbols = calloc(cli->operand_count + 1, sizeof(*symbols));
	struct ksym_error err;
	size_t count = 0;
	int worst = EXIT_DONE;

	if (!cli->operand_count)
		return cli_usage_error(cli, "give the name of a type, a function or a variable");
	if (!queries || !symbols || !join_keywords(cli->operands, &texts))
		return cli_fail("out of memory");
	ksym_each(text, &texts) {
		if (ksym_type_query_parse(*text, &queries[count], &err)) {
			worst = cli_fail("%s", err.message);
			continue;
		}
		queries[count].in_all_modules = cli_flag(cli, OPT_ALL);
		symbols[count] = queries[count].symbol_text;
		count++;
	}
	if (!count)
		return worst;

	KSYM_CLEANUP(ksym_kernel_freep) struct ksym_kernel *kernel = open_kernel(cli, symbols);

	for (size_t i = 0; kernel && i < count; i++) {
		const int status = answer(kernel, &queries[i], cli_flag(cli, OPT_JSON));

		worst = status > worst ? status : worst;
	}
	return kernel ? worst : EXIT_UNUSABLE;
}

const struct cli_command type_command = {
	.name = "type",
	.summary = "show a struct's layout, the member at an offset, or a prototype",
	.operands = "NAME[+OFFSET|.MEMBER]...",
	.description =
		"Shows a struct, union, enum or typedef with its offsets, sizes and holes; a\n"
		"function's prototype; or a variable's type. With an offset, it names the member\n"
		"there, and with a member it gives the offset. Types come from the kernel's BTF,\n"
		"which needs no root, or else from debug information. It searches the core kernel\n"
		"and the loaded modules; MODULE:NAME names any other. Exits with 1 for a miss.\n",
	.examples = "  ksym type net_device\n"
		    "  ksym type task_struct+0xa8 task_struct.se.vruntime\n"
		    "  ksym type vfs_write\n"
		    "  ksym type --release 6.12.9-amd64 nf_tables:nft_set\n",
	.options = options,
	.option_count = KSYM_COUNT(options),
	.run = run,
};
