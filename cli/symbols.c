/* ksym symbols: symbols in the format of /proc/kallsyms. */
#include <fnmatch.h>

#include "cli/open.h"
#include "cli/print/answer.h"
#include "cli/print/json.h"
#include "cli/print/output.h"
#include "kernel/kernel.h"

enum {
	OPT_MODULE,
	OPT_KIND,
	OPT_DEMANGLE
};

static const struct cli_option options[] = {
	[OPT_MODULE] = { "module", 'm', "MODULE",
			 "only this module, .ko file or vmlinux; repeatable" },
	[OPT_KIND] = { "kind", 0, "WHICH", "only one kind: functions, variables" },
	[OPT_DEMANGLE] = { "demangle", 'C', NULL, "demangle Rust names even with no GLOB" },
};

enum {
	FUNCTIONS,
	VARIABLES,
	ANY_KIND
};

static const char *const kinds[] = { [FUNCTIONS] = "functions", [VARIABLES] = "variables", NULL };

struct listing {
	struct ksym_kernel *kernel;
	char *const *globs;
	unsigned int kind;
	bool json, demangle;
	const char *unverified;
	size_t shown, at_link_time;
	bool has_no_base; /* the core's link address is not known */
};

static bool matches(char *const *globs, const char *name)
{
	const char *readable = readable_name(name);

	for (char *const *glob = globs; *glob; glob++)
		if (fnmatch(*glob, name, 0) == 0 ||
		    (readable != name && fnmatch(*glob, readable, 0) == 0))
			return true;
	return !*globs;
}

static void print_line(const struct listing *listing, const struct ksym_answer *symbol)
{
	print_hex(stdout, symbol->address, address_digits(listing->kernel, symbol->object));
	putchar_unlocked(' ');
	ksym_write_printable(stdout, (struct ksym_bytes){ (const uint8_t *)&symbol->type, 1 });
	putchar_unlocked(' ');
	print_text(stdout, listing->demangle ? readable_name(symbol->symbol) : symbol->symbol);
	if (symbol->module) {
		fputs_unlocked("\t[", stdout);
		print_text(stdout, symbol->module);
		putchar_unlocked(']');
	}
	putchar_unlocked('\n');
}

static bool show(void *context, const struct ksym_answer *symbol)
{
	struct listing *listing = context;
	const unsigned int kind = ksym_answer_is_function(symbol) ? FUNCTIONS : VARIABLES;

	if ((listing->kind != ANY_KIND && listing->kind != kind) ||
	    !matches(listing->globs, symbol->symbol))
		return true;
	listing->shown++;
	listing->at_link_time += (symbol->flags & KSYM_LINK_TIME) != 0;
	listing->has_no_base |= (symbol->flags & KSYM_NO_BASE) != 0;
	listing->unverified = listing->unverified ?: ksym_answer_doubt(symbol);
	if (listing->json) {
		json_begin_object(NULL);
		json_answer(symbol);
		json_builtin(listing->kernel, symbol);
		json_bytes("type", (struct ksym_bytes){ (const uint8_t *)&symbol->type, 1 });
		json_end_object();
	} else {
		print_line(listing, symbol);
	}
	return !ferror_unlocked(stdout);
}

static int list(const struct cli *cli, struct listing *listing)
{
	const char *const *names = cli_values(cli, OPT_MODULE);
	KSYM_FREED struct objects objects = { 0 };
	struct misses misses = { 0 };

	do {
		if (!objects_select(&objects, listing->kernel, *names))
			return EXIT_UNUSABLE;
	} while (*names && *++names);
	ksym_each(selected, &objects) {
		struct ksym_answer miss = { .object = selected->object };

		miss.reason = ksym_symbols(listing->kernel, miss.object, show, listing);
		if (miss.reason)
			misses_add(&misses, &miss, selected->query);
	}

	const char *missing =
		cli_flag(cli, OPT_MODULE) ? NULL : ksym_missing_objects(listing->kernel);

	if (missing)
		cli_warn("%s", missing);
	if (listing->has_no_base)
		cli_warn(
			"the kernel's link address is not known, so its addresses count from zero");
	else if (listing->at_link_time && !listing->json)
		cli_warn("%s addresses are link-time ones (in a module, offsets into a section)",
			 listing->at_link_time * 2 > listing->shown ? "these" : "some");
	if (listing->unverified && !listing->json)
		cli_warn("some symbols are unverified: %s", listing->unverified);
	if (listing->at_link_time && !misses.count)
		advise(listing->kernel, NULL, KSYM_HIDDEN);
	if (!listing->shown && !misses.count) {
		cli_warn("no symbol matches");
		if (cli->operand_count && !strpbrk(cli->operands[0], "*?["))
			misses_add(&misses, &(struct ksym_answer){ .reason = KSYM_NO_SUCH_NAME },
				   cli->operands[0]);
	}
	misses_advise(&misses, listing->kernel);
	return listing->shown && !misses.count && !missing ? EXIT_DONE : EXIT_UNRESOLVED;
}

static int run(const struct cli *cli)
{
	struct listing listing = { .globs = cli->operands,
				   .kind = ANY_KIND,
				   .json = cli_flag(cli, OPT_JSON),
				   .demangle = cli->operand_count || cli_flag(cli, OPT_DEMANGLE) };

	if (!cli_choice(cli, OPT_KIND, kinds, &listing.kind))
		return EXIT_UNUSABLE;

	KSYM_CLEANUP(ksym_kernel_freep)
	struct ksym_kernel *kernel = listing.kernel = cli_open_kernel(cli, NULL);

	return kernel ? list(cli, &listing) : EXIT_UNUSABLE;
}

const struct cli_command symbols_command = {
	.name = "symbols",
	.summary = "list symbols in the format of /proc/kallsyms",
	.operands = "[GLOB]...",
	.description =
		"Prints the symbols that match any GLOB, or all of them: the core kernel's, then\n"
		"each loaded module's, in address order. A whole listing leaves Rust names\n"
		"mangled, so that other tools accept it as a System.map. Exits with 1 if nothing\n"
		"matches, or if an object's symbols could not be read.\n",
	.examples = "  sudo ksym symbols 'vfs_*'\n"
		    "  ksym symbols --module xfs --kind variables\n"
		    "  ksym symbols --vmlinux /boot/vmlinuz-6.12.0 --module vmlinux > System.map\n",
	.options = options,
	.option_count = KSYM_COUNT(options),
	.run = run,
};
