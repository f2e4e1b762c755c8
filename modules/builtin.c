#include "modules/builtin.h"

#include "base/memo.h"
#include "base/text.h"
#include "modules/list.h"

/* Patchable NOPs and type hashes may come before an object file's first function. */
#define PADDING_LIMIT 16

/* Lines are "SECTION START-END MODULE...", after one "SECTION OFFSET-OFFSET = SYMBOL". */
struct range_line {
	struct ksym_bytes section, rest;
	uint64_t start, end;
};

struct parser {
	struct ksym_table *core;
	struct ksym_builtins *builtins;
	const char *section; /* NULL while its anchor is not known */
	uint64_t base;
	struct ksym_memo *names; /* of the modules so far */
};

static bool start_section(struct parser *parser, const struct range_line *line)
{
	const struct ksym_bytes symbol = ksym_text_trim(ksym_bytes_from(line->rest, 1));
	const char *name = ksym_sprintf("%.*s", (int)symbol.size, symbol.data);
	const struct ksym_symbol *anchor = ksym_table_find(parser->core, name, NULL);

	parser->section = NULL;
	if (!anchor || anchor->section != KSYM_LINKED ||
	    ksym_table_find(parser->core, name, anchor))
		return true;
	parser->base = anchor->value - line->start;
	parser->section = ksym_names_keep(&parser->builtins->strings, line->section);
	return parser->section != NULL;
}

static bool add_range(struct parser *parser, const struct range_line *line)
{
	struct ksym_builtins *builtins = parser->builtins;

	if (!parser->section || line->start == line->end ||
	    !ksym_bytes_equal(line->section, ksym_bytes_of(parser->section)))
		return true;

	const struct ksym_builtin_range range = { parser->base + line->start,
						  parser->base + line->end, parser->section,
						  ksym_names_keep(&builtins->strings, line->rest) };

	for (struct ksym_bytes rest = line->rest; rest.size;) {
		const char *name = ksym_names_keep(&builtins->strings, ksym_text_word(&rest));
		struct ksym_memo_entry *entry =
			name ? ksym_memo_of_text(parser->names, name) : NULL;
		struct ksym_builtin_module first = { name, range.start, 0 }, *module;

		if (!ksym_memo_fill(entry, &builtins->modules, first))
			return false;
		module = &builtins->modules.items[entry->value - 1];
		module->start = ksym_min(module->start, range.start);
		module->size += range.end - range.start;
	}
	return range.modules && ksym_push(&builtins->ranges, range);
}

/* The file has no build-id, but in the right build a module's code starts with a function. */
static bool fits_table(const struct ksym_builtins *builtins, const struct ksym_table *core)
{
	size_t total = 0, fitting = 0;

	ksym_each(range, &builtins->ranges) {
		if (strcmp(range->section, ".text") != 0)
			continue;

		const uint32_t next = ksym_table_seek(core, KSYM_LINKED, range->start);

		total++;
		fitting += next < core->symbol_count &&
			   core->symbols[next].value - range->start <= PADDING_LIMIT;
	}
	return 4 * fitting >= 3 * total;
}

static int compare_modules(const void *a, const void *b)
{
	const struct ksym_builtin_module *left = a, *right = b;

	return strcmp(left->name, right->name);
}

static int add_line(struct parser *parser, struct ksym_bytes text, size_t number,
		    struct ksym_error *err)
{
	struct ksym_bytes section = ksym_text_word(&text), start = ksym_text_word(&text);
	const struct ksym_bytes end = ksym_cut_at_last(&start, '-');
	struct range_line line = { section, .rest = ksym_text_trim(text) };

	if (!section.size)
		return 0;
	if (!ksym_parse_hex(start, &line.start) || !ksym_parse_hex(end, &line.end) ||
	    line.start > line.end || !line.rest.size)
		return ksym_fail(err, KSYM_EDAMAGED,
				 "line %zu is not a section, a range and a module", number);
	if (!(line.rest.data[0] == '=' ? start_section : add_range)(parser, &line))
		return ksym_fail_memory(err);
	return 0;
}

int ksym_builtins_parse(struct ksym_bytes text, struct ksym_table *core,
			struct ksym_builtins *builtins, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_memo_release) struct ksym_memo names = { 0 };
	struct parser parser = { core, builtins, .names = &names };
	struct ksym_bytes line;
	int rc = 0;

	for (size_t number = 1; !rc && ksym_text_line(&text, &line); number++)
		rc = add_line(&parser, ksym_text_trim(line), number, err);
	if (!rc && !fits_table(builtins, core))
		rc = ksym_fail(err, KSYM_EMISMATCH,
			       "is from another build: its ranges do not start at functions");
	if (rc)
		ksym_builtins_release(builtins);
	ksym_sort_by(&builtins->ranges, start);
	ksym_sort(&builtins->modules, compare_modules);
	return rc;
}

void ksym_builtins_release(struct ksym_builtins *builtins)
{
	free(builtins->ranges.items);
	free(builtins->modules.items);
	ksym_names_release(&builtins->strings);
	*builtins = (struct ksym_builtins){ 0 };
}

const struct ksym_builtin_module *ksym_builtins_module(const struct ksym_builtins *builtins,
						       const char *name)
{
	const char *loaded_name = ksym_loaded_name(name);
	const struct ksym_builtin_module key = { .name = loaded_name };

	if (!builtins->modules.count || strpbrk(name, "/."))
		return NULL;
	return bsearch(&key, builtins->modules.items, builtins->modules.count, sizeof(key),
		       compare_modules);
}
