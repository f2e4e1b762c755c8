/* The sections and symbols in one object's map. */
#include "cli/print/answer.h"
#include "cli/print/json.h"
#include "cli/print/output.h"
#include "kernel/kernel.h"

struct dump {
	unsigned int digits;
	bool json;
	bool functions; /* else variables */
	const char *section; /* whose offsets are being listed */
};

static void begin_list(const struct dump *dump, const char *title)
{
	if (dump->json)
		json_begin_array(title);
	else
		printf("  %s:\n", title);
}

/* Leaves the entry open for more fields, or for a remark. A size of 0 may be an unknown one. */
static void begin_range(const struct dump *dump, const char *name, uint64_t start, uint64_t size)
{
	if (dump->json) {
		json_begin_object(NULL);
		json_string("name", name);
		json_address("start", start);
		json_address("end", start + size);
		return;
	}
	fputs_unlocked("    ", stdout);
	print_hex(stdout, start, dump->digits);
	putchar_unlocked('-');
	print_hex(stdout, start + size, dump->digits);
	putchar_unlocked(' ');
	print_text(stdout, name);
}

static void end_range(const struct dump *dump, const char *key, const char *remark)
{
	if (dump->json && remark)
		json_bool(key, true);
	else if (remark)
		printf(" (%s)", remark);
	if (dump->json)
		json_end_object();
	else
		putchar_unlocked('\n');
}

void dump_sections(struct ksym_kernel *kernel, struct ksym_object *object, bool json)
{
	const struct dump dump = { address_digits(kernel, object), json, false, NULL };
	const struct ksym_object_symbols *symbols = ksym_object_symbols(object);
	const struct ksym_map *map = &symbols->map;
	const bool shows_offsets = map->is_module && !symbols->placement;

	begin_list(&dump, "sections");
	ksym_each(section, &map->sections) {
		begin_range(&dump, section->name, shows_offsets ? 0 : section->start,
			    ksym_map_section_end(map, section) - section->start);
		end_range(&dump, "end_estimated", section->size ? NULL : "or less");
	}
	ksym_each(section, ksym_object_sections(object)) {
		const bool is_freed_init = section->freed && ksym_section_is_init(section->name);

		if (shows_offsets || (symbols->table && !is_freed_init))
			continue;
		begin_range(&dump, section->name, section->start, 0);
		end_range(&dump, section->freed ? "freed" : "end_estimated",
			  section->freed ? "freed" : "size unknown");
	}
	if (json)
		json_end_array();
}

static bool dump_symbol(void *context, const struct ksym_answer *symbol)
{
	struct dump *dump = context;
	const struct ksym_table *table = ksym_object_symbols(symbol->object)->table;
	const bool is_offset = symbol->flags & KSYM_LINK_TIME && symbol->module && symbol->section;

	if (symbol->flags & KSYM_NO_ADDRESS || ksym_answer_is_function(symbol) != dump->functions)
		return true;

	/* A function owns its padding, as in %pS; a variable ends where its file says. */
	const uint64_t declared = table ? table->symbols[symbol->symbol_id].size : 0;
	const bool ends_early =
		declared && (!dump->functions || (is_offset && symbol->flags & KSYM_LOOSE_SIZE));

	if (is_offset && !dump->json && symbol->section != dump->section) {
		print_format(stdout, "   in %s:", symbol->section);
		putchar('\n');
		dump->section = symbol->section;
	}
	begin_range(dump, readable_name(symbol->symbol), symbol->address,
		    ends_early ? declared : symbol->size);
	if (dump->json && symbol->section)
		json_string("section", symbol->section);
	end_range(dump, "absolute",
		  symbol->flags & KSYM_IS_ABSOLUTE ? "per-cpu offset or constant" : NULL);
	return !ferror_unlocked(stdout);
}

void dump_symbols(struct ksym_kernel *kernel, struct ksym_object *object, bool json)
{
	for (int functions = 1; functions >= 0; functions--) {
		struct dump dump = { address_digits(kernel, object), json, functions, NULL };

		begin_list(&dump, functions ? "functions" : "variables");
		ksym_symbols(kernel, object, dump_symbol, &dump);
		if (json)
			json_end_array();
	}
}
