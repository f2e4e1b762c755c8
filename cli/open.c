#include "cli/open.h"

#include "cli/print/output.h"

static bool has_sources;

static void show_download(void *context, const char *what, uint64_t done, uint64_t total)
{
	(void)context;
	if (total)
		cli_progress("downloading %s: %.1f of %.1f MiB", what, (double)done / KSYM_MIB,
			     (double)total / KSYM_MIB);
	else
		cli_progress("downloading %s: %.1f MiB", what, (double)done / KSYM_MIB);
}

bool cli_options(const struct cli *cli, struct ksym_options *options)
{
	const char *offset = cli_value(cli, OPT_KASLR_OFFSET);

	*options = (struct ksym_options){
		.size = sizeof(*options),
		.roots = cli_values(cli, OPT_ROOT),
		.kallsyms = cli_value(cli, OPT_KALLSYMS),
		.release = cli_value(cli, OPT_RELEASE),
		.vmlinux = cli_value(cli, OPT_VMLINUX),
		.vmcore = cli_value(cli, OPT_VMCORE),
		.module_dirs = cli_values(cli, OPT_MODULES),
		.has_kaslr_offset = offset != NULL,
		.no_cache = cli_flag(cli, OPT_NO_CACHE),
		.debuginfod = cli_flag(cli, OPT_DEBUGINFOD),
		.source_dirs = cli_values_named(cli, "source-dir"),
		.symvers = cli_values_named(cli, "symvers"),
		.progress = show_download,
		.allow_module = cli->command->allows_module,
	};
	has_sources = *options->roots || options->kallsyms || options->release ||
		      options->vmlinux || options->vmcore || *options->module_dirs;
	if (!offset ||
	    ksym_parse_hex(ksym_text_trim(ksym_bytes_of(offset)), &options->kaslr_offset))
		return true;
	return !cli_usage_error(
		cli, "--kaslr-offset takes a hex number, such as 0x2ee00000, not '%s'", offset);
}

struct ksym_kernel *cli_open_kernel(const struct cli *cli, char *const *only_queries)
{
	struct ksym_options options;
	char message[1024];

	if (!cli_options(cli, &options))
		return NULL;
	options.only_queries = (const char *const *)only_queries;

	struct ksym_kernel *kernel = ksym_open(&options, message, sizeof(message));

	if (!kernel)
		cli_warn("%s", message);
	return kernel;
}

bool cli_has_sources(void)
{
	return has_sources;
}

struct selection {
	struct objects *objects;
	const char *name;
	bool is_whole;
};

static void add_object(void *context, struct ksym_object *object)
{
	struct selection *selection = context;
	const char *name = selection->name ?: ksym_object_name(object);
	const bool is_core = strcmp(ksym_object_name(object), "vmlinux") == 0;

	selection->is_whole &= ksym_push(selection->objects,
					 (struct selected){ object, is_core ? "_stext" : name });
}

bool objects_select(struct objects *objects, struct ksym_kernel *kernel, const char *name)
{
	struct selection selection = { objects, name, true };
	char message[1024] = "out of memory";

	if (ksym_find_objects(kernel, name, add_object, &selection, message, sizeof(message)) &&
	    selection.is_whole)
		return true;
	return !cli_fail("%s", message);
}
