/* ksym modules --gdb */
#include "inspect/gdb.h"
#include "cli/modules/modules.h"
#include "cli/print/json.h"
#include "cli/print/output.h"

/* Modules that share a problem get one line, which names the first. */
struct tally {
	const char *first;
	size_t count;
};

static void tally_add(struct tally *tally, const struct ksym_object *object)
{
	if (!tally->count++)
		tally->first = ksym_object_name(object);
}

static void tally_warn(const struct tally *tally, const char *problem, const char *fix)
{
	if (tally->count)
		cli_warn("%s%s: %s; %s", tally->first,
			 tally->count > 1 ? ksym_sprintf(" and %zu more", tally->count - 1) : "",
			 problem, fix);
}

static void show_json(const struct ksym_object *object, const struct ksym_gdb_load *load)
{
	json_begin_object(NULL);
	json_string("name", ksym_object_name(object));
	json_string("path", load->path);
	json_bool("debug_info", load->has_dwarf);
	json_string("command", load->command);
	json_begin_array("sections");
	ksym_each(section, &load->sections) {
		json_begin_object(NULL);
		json_string("name", section->name);
		json_address("start", section->start);
		json_end_object();
	}
	json_end_array();
	json_string("doubt", ksym_object_symbols(object)->doubt);
	json_string("reason", ksym_gdb_obstacles[load->obstacle].text);
	json_string("reason_code", ksym_gdb_obstacles[load->obstacle].code);
	json_end_object();
}

int modules_gdb(const struct cli *cli, struct ksym_kernel *kernel)
{
	KSYM_FREED struct objects objects = { 0 };
	struct tally stopped[KSYM_GDB_OBSTACLES] = { 0 }, partial = { 0 }, unverified = { 0 };
	int status = EXIT_DONE;

	for (char **name = cli->operands; *name; name++)
		if (!objects_select(&objects, kernel, *name))
			return EXIT_UNUSABLE;
	if (!cli->operand_count && !objects_select(&objects, kernel, NULL))
		return EXIT_UNUSABLE;
	if (!cli->operand_count &&
	    !ksym_keep_if(each, &objects, ksym_object_kind(each->object) == KSYM_MODULE))
		cli_warn("no modules are loaded, as far as ksym can tell");
	ksym_each(each, &objects) {
		KSYM_CLEANUP(ksym_gdb_load_release) struct ksym_gdb_load load = { 0 };

		if (!ksym_gdb_load_find(kernel, each->object, &load))
			return cli_fail("out of memory");
		if (cli_flag(cli, OPT_JSON))
			show_json(each->object, &load);
		else if (load.command)
			puts(load.command);
		if (load.obstacle) {
			tally_add(&stopped[load.obstacle], each->object);
			status = EXIT_UNRESOLVED;
			continue;
		}
		if (load.is_partial)
			tally_add(&partial, each->object);
		if (ksym_object_symbols(each->object)->doubt)
			tally_add(&unverified, each->object);
	}
	for (size_t i = 0; i < KSYM_GDB_OBSTACLES; i++)
		tally_warn(&stopped[i], ksym_gdb_obstacles[i].text, ksym_gdb_obstacles[i].fix);
	tally_warn(&partial, "sections whose addresses are not known are left out",
		   ksym_gdb_obstacles[KSYM_GDB_NO_ADDRESS].fix);
	tally_warn(&unverified, "the file or the addresses are unverified",
		   "'ksym doctor' says why");
	return status;
}
