/* ksym modules: what is loaded, where, and how well it resolves. */
#include <ctype.h>
#include <inttypes.h>

#include "cli/modules/modules.h"
#include "cli/print/answer.h"
#include "cli/print/json.h"
#include "cli/print/output.h"
#include "cli/print/table.h"
#include "kernel/kernel.h"

enum {
	OPT_SECTIONS,
	OPT_DUMP,
	OPT_INFO,
	OPT_USING,
	OPT_GDB
};

static const struct cli_option options[] = {
	[OPT_SECTIONS] = { "sections", 0, NULL, "add the range of each section" },
	[OPT_DUMP] = { "dump", 0, NULL, "print each map's functions and variables" },
	[OPT_INFO] = { "info", 0, NULL, "print modinfo's fields, imports and exports" },
	[OPT_USING] = { "using", 0, "SYMBOL", "list the installed modules that import it" },
	[OPT_GDB] = { "gdb", 0, NULL, "print gdb's add-symbol-file commands" },
};

static const struct column {
	const char *key;
	const char *title; /* NULL: in JSON only */
} columns[] = {
	{ "name", "Module" },	 { "address", "Address" },   { "size", "Size" },
	{ "state", "State" },	 { "build_id", "Build-id" }, { "resolves", "Resolves" },
	{ "path", "File" },	 { "kind", NULL },	     { "taints", NULL },
	{ "source", NULL },	 { "placed_by", NULL },	     { "reason", NULL },
	{ "reason_code", NULL },
};

enum {
	AT_NAME,
	AT_SIZE = 2
};

struct listing {
	const struct cli *cli;
	struct ksym_kernel *kernel;
	struct table *table;
};

static bool has_placed_variables(const struct ksym_map *map)
{
	ksym_each(run, &map->runs)
		for (uint32_t i = run->first; i < run->end; i++)
			if (!ksym_symbol_is_function(map->table, &map->table->symbols[i]))
				return true;
	return false;
}

static const char *coverage(const struct ksym_object *object)
{
	const struct ksym_map *map = &ksym_object_symbols(object)->map;

	if (!ksym_object_symbols(object)->placement)
		return "names only";
	if (map->lacks_text)
		return map->regions.count ? "some functions" : "names only";
	if (ksym_object_kind(object) == KSYM_CORE)
		return map->regions.count && !map->regions.items[0].is_text ? "all" : "functions";
	return has_placed_variables(map) ? "all" : "functions";
}

/* NULL adds the titles. */
static void add_row(struct table *table, const char *const *cells)
{
	for (size_t i = 0; columns[i].title; i++) {
		fputs(i == AT_SIZE ? ALIGN_RIGHT : ALIGN_LEFT, table->out);
		print_text(table->out, cells ? cells[i] ?: "-" : columns[i].title);
	}
	fputc('\n', table->out);
}

/* In the table if that is open, else in full. A built-in module has no object. */
static void show_row(const struct listing *listing, struct ksym_object *object,
		     const char *const *cells)
{
	const bool json = cli_flag(listing->cli, OPT_JSON);

	if (listing->table->out) {
		add_row(listing->table, cells);
		return;
	}
	if (json)
		json_begin_object(NULL);
	else
		print_bold("", cells[AT_NAME]);
	for (size_t i = 0; i < KSYM_COUNT(columns); i++) {
		const char *cell = cells[i], *title = columns[i].title;

		if (json && cell && i == AT_SIZE) {
			json_number(columns[i].key, strtoull(cell, NULL, 10));
		} else if (json) {
			json_string(columns[i].key, cell);
		} else if (cell && title && i != AT_NAME) {
			print_format(stdout, "  %c%s: %s", tolower(*title), title + 1, cell);
			putchar('\n');
		}
	}
	if (object && cli_flag(listing->cli, OPT_SECTIONS))
		dump_sections(listing->kernel, object, json);
	if (object && cli_flag(listing->cli, OPT_DUMP))
		dump_symbols(listing->kernel, object, json);
	if (json)
		json_end_object();
	else
		putchar('\n');
}

/* Shows the object, or the module that is built into it if that is not NULL. */
static void show(const struct listing *listing, struct ksym_object *object,
		 const struct ksym_builtin_module *builtin)
{
	static const char *const kinds[] = { "kernel", "module", "bpf", "trampoline" };
	static const char *const placements[] = {
		[KSYM_BY_OFFSET] = "offset", [KSYM_BY_KALLSYMS] = "kallsyms",
		[KSYM_BY_SYSFS] = "sysfs",   [KSYM_BY_ANCHORS] = "anchors",
		[KSYM_BY_LAYOUT] = "layout", [KSYM_BY_RECORD] = "record",
		[KSYM_BY_DUMP] = "dump",
	};
	const struct ksym_object_info *info = ksym_object_info(object);
	const struct ksym_object_symbols *symbols = ksym_object_symbols(object);
	const struct ksym_regions *regions = &symbols->map.regions;
	const enum ksym_reason failure = symbols->failure;
	const struct ksym_attempt *verdict =
		ksym_attempts_verdict(ksym_object_attempts(object, KSYM_NEED_SYMBOLS));
	const struct ksym_build_id_text build_id = ksym_build_id_hex(ksym_object_build_id(object));
	const int digits = (int)address_digits(listing->kernel, object);
	const char *state = *info->entry.state ? info->entry.state : NULL;
	uint64_t address = info->entry.base, size = info->entry.size;

	if (!address && symbols->placement && regions->count)
		address = regions->items[0].start;
	if (info->kind == KSYM_CORE && regions->count)
		size = regions->items[regions->count - 1].end - regions->items[0].start;
	if (builtin) {
		address = address ? builtin->start + symbols->map.runs.items[0].bias : 0;
		size = builtin->size;
		state = "Built-in";
	} else if (!state && info->kind == KSYM_MODULE && !info->is_loaded) {
		state = "Unloaded";
	}

	const char *const cells[KSYM_COUNT(columns)] = {
		builtin ? builtin->name : ksym_object_name(object),
		address ? ksym_sprintf("0x%0*" PRIx64, digits, address) : NULL,
		size || builtin ? ksym_sprintf("%" PRIu64, size) : NULL,
		state,
		*build_id.text && !builtin ? build_id.text : NULL,
		failure ? ksym_sprintf("nothing: %s", ksym_reason_text(failure)) :
			  ksym_sprintf("%s%s", coverage(object),
				       symbols->doubt ? ", unverified" : ""),
		failure && verdict ? verdict->path : symbols->path,
		builtin ? "builtin" : kinds[info->kind],
		*info->entry.taints ? info->entry.taints : NULL,
		failure ? NULL : ksym_source_name(symbols->source),
		placements[symbols->placement],
		failure ? ksym_reason_text(failure) : NULL,
		failure ? ksym_reason_code(failure) : NULL,
	};

	show_row(listing, builtin ? NULL : object, cells);
}

/* The operands that name no built-in module. */
static bool select_objects(const struct cli *cli, struct ksym_kernel *kernel,
			   struct objects *objects)
{
	for (char **name = cli->operands; *name; name++)
		if (!ksym_builtins_module(ksym_kernel_builtins(kernel), *name) &&
		    !objects_select(objects, kernel, *name))
			return false;
	return cli->operand_count || objects_select(objects, kernel, NULL);
}

static void show_builtins(const struct listing *listing)
{
	const struct ksym_builtins *builtins = ksym_kernel_builtins(listing->kernel);
	const struct cli *cli = listing->cli;

	if (builtins->failure.status)
		cli_warn("%s", builtins->failure.message);
	ksym_each(module, &builtins->modules) {
		bool is_wanted = !cli->operand_count && !cli_flag(cli, OPT_DUMP);

		for (char **name = cli->operands; *name; name++)
			is_wanted |= ksym_builtins_module(builtins, *name) == module;
		if (is_wanted)
			show(listing, ksym_kernel_core(listing->kernel), module);
	}
}

static int list(const struct cli *cli, struct ksym_kernel *kernel)
{
	KSYM_FREED struct objects objects = { 0 };

	if (!select_objects(cli, kernel, &objects))
		return EXIT_UNUSABLE;

	const bool is_table = !cli_flag(cli, OPT_JSON) && !cli_flag(cli, OPT_SECTIONS) &&
			      !cli_flag(cli, OPT_DUMP);
	KSYM_CLEANUP(table_release) struct table table = { 0 };
	struct misses misses = { 0 };
	const struct listing listing = { cli, kernel, &table };

	if (is_table && !table_open(&table))
		return cli_fail("out of memory");
	if (is_table)
		add_row(&table, NULL);
	ksym_each(each, &objects) {
		const struct ksym_object_info *info = ksym_object_info(each->object);
		struct ksym_answer miss = { .object = each->object };

		if (info->kind != KSYM_MODULE && !cli->operand_count && !cli_flag(cli, OPT_DUMP))
			continue;
		miss.reason = ksym_object_symbols(each->object)->failure;
		if (miss.reason)
			misses_add(&misses, &miss, each->query);
		if (miss.reason && info->kind == KSYM_MODULE && info->given_path) {
			misses_advise(&misses, kernel);
			return EXIT_UNUSABLE;
		}
		show(&listing, each->object, NULL);
	}
	show_builtins(&listing);
	if (is_table && !table_print(&table))
		return cli_fail("out of memory");
	if (ksym_kernel_lost_sections(kernel))
		cli_warn("%s", ksym_kernel_lost_sections(kernel));
	if (ksym_kernel_lost_modules(kernel))
		cli_warn("%s", ksym_kernel_lost_modules(kernel));
	else if (!cli->operand_count && !ksym_object_at(kernel, 1))
		cli_warn("no modules are loaded%s",
			 ksym_kernel_is_running(kernel) ? "" : ", as far as these files tell");
	if (!misses.count && ksym_kernel_hides_addresses(kernel) && !cli->operand_count)
		advise(kernel, NULL, KSYM_HIDDEN);
	misses_advise(&misses, kernel);
	return EXIT_DONE;
}

static int run(const struct cli *cli)
{
	const char *symbol = cli_value(cli, OPT_USING);
	const bool is_info = cli_flag(cli, OPT_INFO), is_gdb = cli_flag(cli, OPT_GDB);

	if (is_info + is_gdb + !!symbol + (cli_flag(cli, OPT_SECTIONS) || cli_flag(cli, OPT_DUMP)) >
	    1)
		return cli_usage_error(
			cli,
			"--info, --using and --gdb do not go with each other, or with --sections or --dump");
	if (is_info && !cli->operand_count)
		return cli_usage_error(cli, "--info needs a module or a .ko file");
	if (symbol && (cli->operand_count || cli_values(cli, OPT_USING)[1]))
		return cli_usage_error(cli, "--using takes one symbol, and no modules");

	KSYM_CLEANUP(ksym_kernel_freep) struct ksym_kernel *kernel = cli_open_kernel(cli, NULL);

	if (!kernel)
		return EXIT_UNUSABLE;
	if (symbol)
		return modules_using(cli, kernel, symbol);
	return (is_info ? modules_info : is_gdb ? modules_gdb : list)(cli, kernel);
}

const struct cli_command modules_command = {
	.name = "modules",
	.summary = "list modules, their sections and their symbols",
	.operands = "[MODULE|FILE.ko]...",
	.description =
		"Lists the loaded modules, or those named: address, size, state, build-id, how\n"
		"well each resolves, and from which file. A module that is not loaded shows\n"
		"offsets into its sections. 'vmlinux' names the core kernel.\n",
	.examples = "  sudo ksym modules\n"
		    "  sudo ksym modules --sections xfs\n"
		    "  ksym modules --dump ./driver.ko\n"
		    "  ksym modules --info xfs\n"
		    "  ksym modules --using crc32c\n"
		    "  sudo ksym modules --gdb xfs >xfs.gdb\n",
	.options = options,
	.option_count = KSYM_COUNT(options),
	.run = run,
};
