/* ksym modules --info and --using */
#include "cli/modules/modules.h"
#include "cli/print/json.h"
#include "cli/print/output.h"
#include "inspect/description.h"

/* Where modinfo starts its values. */
#define VALUE_COLUMN 16

/* A value may have several lines. */
static void print_field(const char *key, const char *value)
{
	struct ksym_bytes rest = ksym_bytes_of(value), line;
	int indent = VALUE_COLUMN - 1 - (int)ksym_min(strlen(key), VALUE_COLUMN - 2);

	print_format(stdout, "%s:", key);
	for (; ksym_text_line(&rest, &line); indent = VALUE_COLUMN) {
		printf("%*s", indent, "");
		for (const uint8_t *tab; (tab = memchr(line.data, '\t', line.size));
		     line = ksym_bytes_from(line, (size_t)(tab - line.data) + 1)) {
			ksym_write_printable(stdout,
					     ksym_bytes_slice(line, 0, (size_t)(tab - line.data)));
			putchar(' ');
		}
		ksym_write_printable(stdout, line);
		putchar('\n');
	}
	if (!*value)
		putchar('\n');
}

static void print_parameter(const struct ksym_parameter *parameter)
{
	const char *type = parameter->type, *description = parameter->description;
	KSYM_FREED char *text = type && description ? ksym_format("%s:%s (%s)", parameter->name,
								  description, type) :
						      ksym_format("%s:%s", parameter->name,
								  description  ?:
									  type ?:
										 "");

	if (text)
		print_field("parm", text);
	else
		print_and_free(stdout, NULL);
}

static void print_imports(const struct ksym_description *module)
{
	const char *last = "";

	ksym_each(each, &module->imports) {
		if (each->exporter != last) {
			putchar('\n');
			print_bold("", each->exporter ?
					       ksym_sprintf("Imports from %s", each->exporter) :
					       "Imports whose exporter was not found");
		}
		last = each->exporter;
		print_format(stdout, "  %s%s", each->import.name,
			     each->import.weak ? " (optional)" : "");
		putchar('\n');
	}
}

static void print_exports(const struct ksym_description *module)
{
	if (module->exports.count) {
		putchar('\n');
		print_bold("", "Exports");
	}
	ksym_each(export, &module->exports) {
		fputs("  ", stdout);
		ksym_write_printable(stdout, export->name);
		fputs(export->gpl_only ? " (GPL only)" : "", stdout);
		fputs(export->namespace.size ? " in the namespace " : "", stdout);
		ksym_write_printable(stdout, export->namespace);
		putchar('\n');
	}
}

static void show_text(const struct ksym_description *module)
{
	if (!module->file)
		print_field("name", module->name);
	print_field("filename", module->file ? module->file->path : "(builtin)");
	ksym_each(field, &module->info.fields)
		print_field(field->key, field->value);
	ksym_each(field, &module->info.signature)
		print_field(field->key, field->value);
	if (module->file && !module->info.signature.count)
		print_field("signature",
			    module->is_signed ? "present, but libkmod cannot read it" : "none");
	ksym_each(parameter, &module->info.parameters)
		print_parameter(parameter);
	print_imports(module);
	print_exports(module);
}

static void json_crc(bool has_crc, uint32_t crc)
{
	if (has_crc)
		json_address("crc", crc);
	else
		json_null("crc");
}

static void json_symbols(const struct ksym_description *module)
{
	json_begin_array("imports");
	ksym_each(each, &module->imports) {
		json_begin_object(NULL);
		json_string("symbol", each->import.name);
		json_string("module", each->exporter);
		json_crc(each->import.has_crc, each->import.crc);
		json_bool("optional", each->import.weak);
		json_end_object();
	}
	json_end_array();
	json_begin_array("exports");
	ksym_each(export, &module->exports) {
		json_begin_object(NULL);
		json_bytes("symbol", export->name);
		json_string("export", export->gpl_only ? "gpl" : "any");
		json_crc(export->has_crc, export->crc);
		if (export->namespace.size)
			json_bytes("namespace", export->namespace);
		else
			json_null("namespace");
		json_end_object();
	}
	json_end_array();
}

static void json_modinfo(const struct ksym_modinfo *info)
{
	json_begin_array("fields");
	ksym_each(field, &info->fields) {
		json_begin_object(NULL);
		json_string("key", field->key);
		json_string("value", field->value);
		json_end_object();
	}
	json_end_array();
	json_begin_array("parameters");
	ksym_each(parameter, &info->parameters) {
		json_begin_object(NULL);
		json_string("name", parameter->name);
		json_string("type", parameter->type);
		json_string("description", parameter->description);
		json_end_object();
	}
	json_end_array();
}

static void show_json(const struct ksym_description *module)
{
	json_begin_object(NULL);
	json_string("name", module->name);
	json_string("path", module->file ? module->file->path : NULL);
	json_bool("builtin", !module->file);
	json_modinfo(&module->info);
	if (module->is_signed) {
		json_begin_object("signature");
		ksym_each(field, &module->info.signature)
			json_string(field->key, field->value);
		json_end_object();
	} else {
		json_null("signature");
	}
	if (module->file)
		json_symbols(module);
	json_end_object();
}

static bool show_module(struct ksym_kernel *kernel, const char *name, bool json, size_t *shown)
{
	KSYM_CLEANUP(ksym_description_release) struct ksym_description module = { 0 };
	struct ksym_error err;

	if (ksym_describe_module(kernel, name, &module, &err)) {
		cli_warn("%s", err.message);
		return false;
	}
	if ((*shown)++ && !json)
		putchar('\n');
	(json ? show_json : show_text)(&module);
	if (module.other_build_is_loaded)
		cli_warn("the loaded %s is another build than this file", module.name);
	return true;
}

int modules_info(const struct cli *cli, struct ksym_kernel *kernel)
{
	int status = EXIT_DONE;
	size_t shown = 0;

	for (char **word = cli->operands; *word; word++) {
		KSYM_CLEANUP(ksym_names_release) struct ksym_names names = { 0 };

		if (!ksym_modules_meant(kernel, *word, &names))
			return cli_fail("out of memory");
		ksym_each(name, &names)
			if (!show_module(kernel, *name, cli_flag(cli, OPT_JSON), &shown))
				status = EXIT_UNUSABLE;
	}
	return status;
}

static void show_importer(const char *path, bool json)
{
	const char *name = ksym_loaded_name(path);

	if (json) {
		json_begin_object(NULL);
		json_string("name", name);
		json_string("path", path);
		json_end_object();
	} else {
		print_format(stdout, "%-24s %s", name, path);
		putchar('\n');
	}
}

int modules_using(const struct cli *cli, struct ksym_kernel *kernel, const char *symbol)
{
	KSYM_CLEANUP(ksym_importers_release) struct ksym_importers importers = { 0 };
	const struct ksym_names *unreadable = &importers.unreadable;
	struct ksym_error err;

	if (ksym_find_importers(kernel, symbol, &importers, &err))
		return cli_fail("%s", err.message);
	ksym_each(path, &importers.paths)
		show_importer(*path, cli_flag(cli, OPT_JSON));
	if (unreadable->count)
		cli_warn("could not read %zu module%s, such as %s", unreadable->count,
			 plural(unreadable->count), unreadable->items[0]);
	if (importers.absent)
		cli_warn("could not search %zu module%s in modules.dep whose files are not here",
			 importers.absent, plural(importers.absent));
	if (!importers.paths.count)
		cli_warn("searched %zu installed module%s, and none imports '%s'",
			 importers.searched, plural(importers.searched), symbol);
	return importers.paths.count ? EXIT_DONE : EXIT_UNRESOLVED;
}
