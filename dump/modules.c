#include "dump/modules.h"

#include <inttypes.h>
#include <stdio.h>

#include "dump/core.h"

#define SECTION_NAME_SIZE 1024
#define MEMORY_KIND_LIMIT 64

/* By their bits. */
#define TAINT_LETTERS "PFSRMBUDAWCIOELKXTNJ"

enum module_state {
	LIVE,
	COMING,
	GOING,
	UNFORMED,
};

/* Linux 4.5 brought the layouts, and 6.4 replaced them with an array that starts with the text. */
static void read_extent(struct ksym_walk *walk, struct ksym_lvalue module,
			struct ksym_module_entry *entry)
{
	if (ksym_walk_has(walk, module, "module_core")) {
		entry->base = ksym_walk_number(walk, module, "module_core");
		entry->size = ksym_walk_number(walk, module, "core_size") +
			      ksym_walk_number(walk, module, "init_size");
		return;
	}
	if (!ksym_walk_has(walk, module, "mem")) {
		entry->base = ksym_walk_number(walk, module, "core_layout.base");
		entry->size = ksym_walk_number(walk, module, "core_layout.size") +
			      ksym_walk_number(walk, module, "init_layout.size");
		if (ksym_walk_has(walk, module, "data_layout"))
			entry->size += ksym_walk_number(walk, module, "data_layout.size");
		return;
	}

	const struct ksym_lvalue memory = ksym_walk_member(walk, module, "mem");

	entry->base = ksym_walk_number(walk, ksym_walk_index(walk, memory, 0), "base");
	for (uint64_t i = 0; i < ksym_min(memory.type.length, MEMORY_KIND_LIMIT); i++)
		entry->size += ksym_walk_number(walk, ksym_walk_index(walk, memory, i), "size");
}

static void spell_taints(uint64_t taints, uint64_t state, struct ksym_module_entry *entry)
{
	size_t length = 0;

	for (size_t bit = 0; bit < strlen(TAINT_LETTERS); bit++)
		if (taints >> bit & 1 && length + 2 < sizeof(entry->taints))
			entry->taints[length++] = TAINT_LETTERS[bit];
	if (taints && state != LIVE)
		entry->taints[length] = state == COMING ? '+' : '-';
}

/* False for one that the kernel would not show yet. */
static bool read_entry(struct ksym_walk *walk, struct ksym_lvalue module,
		       struct ksym_module_entry *entry)
{
	static const char *const states[] = { "Live", "Loading", "Unloading" };
	const uint64_t state = ksym_walk_number(walk, module, "state");

	if (state == UNFORMED)
		return false;
	ksym_walk_name(walk, module, "name", entry->name, sizeof(entry->name));
	read_extent(walk, module, entry);
	spell_taints(ksym_walk_number(walk, module, "taints"), state, entry);
	if (state > UNFORMED || entry->base % SMALLEST_PAGE || entry->size > UINT32_MAX ||
	    strchr(entry->name, '/'))
		ksym_walk_fail(walk, KSYM_EDAMAGED, "the module at 0x%" PRIx64 " is corrupted",
			       module.address);
	else
		snprintf(entry->state, sizeof(entry->state), "%s", states[state]);
	return !walk->failure.status;
}

void ksym_dump_modules(struct ksym_walk *walk, struct ksym_module_list *list)
{
	const uint64_t head = ksym_walk_symbol(walk, "modules");
	KSYM_FREED struct ksym_lvalues found = { 0 };

	/* A kernel that cannot load modules has neither symbol. */
	if (head)
		ksym_walk_list(walk, head, "module", "list", KSYM_MODULE_LIMIT, &found);
	else if (ksym_walk_symbol(walk, "module_mutex"))
		ksym_walk_fail(walk, KSYM_ENOENT, "no one symbol is named 'modules'");
	ksym_each(module, &found) {
		struct ksym_walk own = ksym_walk_branch(walk);
		struct ksym_module_entry entry = { .this_module = module->address,
						   .is_in_memory = true };

		if (read_entry(&own, *module, &entry) && !ksym_push(list, entry))
			ksym_fail_memory(&own.failure);
		ksym_walk_join(walk, &own);
	}
}

/* Before Linux 6.14 there was a count. Now only the attribute group's array has an end. */
static bool has_section(struct ksym_walk *walk, struct ksym_lvalue sections, uint64_t index)
{
	if (ksym_walk_has(walk, sections, "nsections"))
		return index < ksym_walk_number(walk, sections, "nsections");

	const struct ksym_lvalue pointers = ksym_walk_follow(walk, sections, "grp.bin_attrs");

	return ksym_walk_number(walk, ksym_walk_index(walk, pointers, index), "");
}

void ksym_dump_sections(struct ksym_walk *walk, struct ksym_lvalue module,
			struct ksym_module_sysfs *sysfs)
{
	const struct ksym_lvalue sections = ksym_walk_follow(walk, module, "sect_attrs");

	if (!sections.address)
		return;

	const struct ksym_lvalue array = ksym_walk_member(walk, sections, "attrs");
	const struct ksym_lvalue first = ksym_walk_index(walk, array, 0);
	const char *address = ksym_walk_has(walk, first, "address") ? "address" : "private";
	const char *name = ksym_walk_has(walk, first, "battr") ? "battr.attr.name" :
			   ksym_walk_has(walk, first, "attr")  ? "attr.name" :
								 "name";
	char text[SECTION_NAME_SIZE];

	for (uint64_t i = 0; has_section(walk, sections, i); i++) {
		const struct ksym_lvalue section = ksym_walk_index(walk, array, i);

		ksym_walk_name(walk, section, name, text, sizeof(text));
		if (i == KSYM_MODULE_SECTION_LIMIT)
			ksym_walk_fail(walk, KSYM_ELIMIT, "it has too many sections");
		if (!ksym_module_sysfs_add(sysfs, text, ksym_walk_number(walk, section, address)))
			ksym_fail_memory(&walk->failure);
	}
	if (walk->failure.status)
		ksym_module_sysfs_release(sysfs);
	sysfs->out_of_memory = walk->failure.status == KSYM_ENOMEM;
}

struct ksym_build_id ksym_dump_build_id(struct ksym_memory *memory,
					const struct ksym_placements *sections)
{
	const struct ksym_placed *section =
		ksym_first(each, sections, strcmp(each->name, ".note.gnu.build-id") == 0);
	uint8_t note[16 + KSYM_BUILD_ID_MAX];
	size_t size = section ? sizeof(note) : 0;

	if (section)
		ksym_memory_read_some(memory, section->start, note, &size, KSYM_IGNORE);
	return ksym_build_id_from_notes((struct ksym_bytes){ note, size });
}

/* The module's own copy is freed after init, but the kernel keeps another. */
struct ksym_blob ksym_dump_module_btf(struct ksym_walk *walk, struct ksym_lvalue module)
{
	const uint64_t head = ksym_walk_symbol(walk, "btf_modules");
	KSYM_FREED struct ksym_lvalues entries = { 0 };
	struct ksym_blob copy = { 0 };

	if (head)
		ksym_walk_list(walk, head, "btf_module", "list", KSYM_MODULE_LIMIT, &entries);

	const struct ksym_lvalue *entry = ksym_first(
		each, &entries, ksym_walk_number(walk, *each, "module") == module.address);

	if (!entry)
		return copy;

	const struct ksym_lvalue btf = ksym_walk_follow(walk, *entry, "btf");
	const uint64_t data = ksym_walk_number(walk, btf, "data");
	const uint64_t size = ksym_walk_number(walk, btf, "data_size");

	if (size > KSYM_DUMP_BTF_LIMIT)
		ksym_walk_fail(walk, KSYM_EDAMAGED, "its size is corrupted");
	if (!walk->failure.status)
		ksym_memory_copy(walk->memory, data, (size_t)size, &copy, &walk->failure);
	return copy;
}
