#include "modules/list.h"

#include <stdio.h>

#include "base/text.h"

static void copy_field(char *field, size_t size, struct ksym_bytes text)
{
	snprintf(field, size, "%.*s", (int)ksym_min(text.size, size),
		 text.size ? (const char *)text.data : "");
}

char *ksym_module_name(struct ksym_bytes spelling, char name[static KSYM_MODULE_NAME_SIZE])
{
	const struct ksym_bytes file_name = ksym_cut_at_last(&spelling, '/');

	spelling = file_name.data ? file_name : spelling;
	ksym_skip(&spelling, "[");
	copy_field(name, KSYM_MODULE_NAME_SIZE, spelling);
	name[strcspn(name, ".]")] = '\0';
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

static bool parse_entry(struct ksym_bytes line, struct ksym_module_entry *entry)
{
	const struct ksym_bytes name = ksym_text_word(&line), size = ksym_text_word(&line);

	ksym_text_word(&line); /* the reference count */
	ksym_text_word(&line); /* the users */
	copy_field(entry->state, sizeof(entry->state), ksym_text_word(&line));
	if (!ksym_parse_number(size, &entry->size) ||
	    !ksym_parse_hex(ksym_text_word(&line), &entry->base))
		return false;

	const struct ksym_bytes taints = ksym_text_word(&line);

	if (taints.size > 2)
		copy_field(entry->taints, sizeof(entry->taints),
			   ksym_bytes_slice(taints, 1, taints.size - 2));
	ksym_module_name(name, entry->name);
	return entry->name[0] && !ksym_text_word(&line).size;
}

int ksym_module_list_parse(struct ksym_bytes text, struct ksym_module_list *list,
			   struct ksym_error *err)
{
	struct ksym_bytes line;
	int rc = 0;

	for (size_t number = 1; ksym_text_line(&text, &line); number++) {
		struct ksym_module_entry entry = { 0 };

		line = ksym_text_unquote(line);
		if (list->count == KSYM_MODULE_LIMIT)
			return ksym_fail(err, KSYM_ELIMIT, "is past the limit of %d modules",
					 KSYM_MODULE_LIMIT);
		if (parse_entry(line, &entry)) {
			if (!ksym_push(list, entry))
				return ksym_fail_memory(err);
		} else if (line.size && !rc) {
			rc = ksym_fail(err, KSYM_EDAMAGED,
				       "line %zu is not NAME SIZE COUNT USERS STATE ADDRESS",
				       number);
		}
	}
	return rc;
}

bool ksym_module_took_memory(const struct ksym_module_entry *later,
			     const struct ksym_module_entry *earlier)
{
	const bool is_same_load =
		strcmp(later->name, earlier->name) == 0 && later->base == earlier->base &&
		(strcmp(earlier->state, "Loading") == 0 || strcmp(later->state, "Unloading") == 0);

	return !is_same_load && (later->base - earlier->base < earlier->size ||
				 earlier->base - later->base < later->size);
}

uint64_t ksym_module_page_size(const struct ksym_module_list *list)
{
	uint64_t bits = 0;

	ksym_each(module, list)
		bits |= module->base | module->size;
	if (list->count && bits % (64 * KSYM_KIB) == 0)
		return 64 * KSYM_KIB;

	/* With small pages, a few modules can all be multiples of this by chance. */
	return list->count >= 8 && bits % (16 * KSYM_KIB) == 0 ? 16 * KSYM_KIB : 4 * KSYM_KIB;
}

bool ksym_section_is_init(const char *name)
{
	return ksym_starts_with(name, ".init") ||
	       (ksym_starts_with(name, ".ARM.") && strstr(name, ".init"));
}

bool ksym_section_is_stubs(const char *name)
{
	return ksym_ends_with(name, ".plt") || strcmp(name, ".stubs") == 0 ||
	       ksym_ends_with(name, ".text.ftrace_trampoline");
}

static bool is_text_by_name(const char *name)
{
	if (ksym_starts_with(name, ".ARM.") || strcmp(name, ".got.plt") == 0)
		return false;
	return ksym_starts_with(name, ".text") || ksym_ends_with(name, ".text") ||
	       ksym_section_is_stubs(name) || ksym_starts_with(name, ".altinstr_") ||
	       strcmp(name, ".fixup") == 0;
}

/* The string table ends the init memory, and on s390 what follows it need not start a page. */
static bool starts_allocation(const struct ksym_placed *section, uint64_t page_size)
{
	return section->start % page_size == 0 || strcmp(section[-1].name, ".strtab") == 0;
}

/*
 * sysfs goes on showing init sections after their memory is freed, but some architectures keep
 * them. Each allocation starts on a page, so judge whole runs: one with any other section lives.
 */
static void mark_freed(struct ksym_placements *sections, uint64_t page_size)
{
	for (size_t first = 0, end; first < sections->count; first = end) {
		bool any_init = false, any_other = false;

		for (end = first;
		     end < sections->count &&
		     (end == first || !starts_allocation(&sections->items[end], page_size));
		     end++) {
			const char *name = sections->items[end].name;
			bool is_init = ksym_section_is_init(name) || strcmp(name, ".symtab") == 0 ||
				       strcmp(name, ".strtab") == 0;

			any_init |= is_init;
			any_other |= !is_init && !ksym_starts_with(name, ".exit");
		}
		for (size_t i = first; i < end; i++)
			sections->items[i].freed = any_init && !any_other;
	}
}

bool ksym_module_sysfs_add(struct ksym_module_sysfs *sysfs, const char *name, uint64_t start)
{
	struct ksym_placed section = { .start = start, .is_text = is_text_by_name(name) };

	if (start) {
		section.name = ksym_names_keep(&sysfs->names, ksym_bytes_of(name));
		sysfs->out_of_memory |= !section.name || !ksym_push(&sysfs->sections, section);
	}
	return !sysfs->out_of_memory;
}

void ksym_module_sysfs_finish(struct ksym_module_sysfs *sysfs,
			      const struct ksym_module_entry *module, uint64_t page_size)
{
	if (sysfs->out_of_memory)
		sysfs->sections.count = 0;
	ksym_placements_sort(&sysfs->sections);
	if (strcasecmp(module->state, "Loading") != 0)
		mark_freed(&sysfs->sections, page_size);
}

void ksym_module_sysfs_read(const struct ksym_root *root, const struct ksym_module_entry *module,
			    uint64_t page_size, struct ksym_module_sysfs *sysfs)
{
	const char *name = ksym_sprintf("/sys/module/%s/sections", module->name);
	KSYM_FREED struct ksym_path *path = module->base ? ksym_root_locate(root, name) : NULL;
	KSYM_CLEANUP(ksym_folder_close) struct ksym_folder folder = ksym_folder_open(path);
	uint8_t buffer[64];

	while (sysfs->names.count < KSYM_MODULE_SECTION_LIMIT && ksym_folder_next(&folder)) {
		/* One read: sysfs refuses to resume a partial one. */
		const struct ksym_bytes text = ksym_folder_read(&folder, buffer, sizeof(buffer));
		uint64_t start;

		if (ksym_parse_hex(ksym_text_trim(text), &start))
			ksym_module_sysfs_add(sysfs, folder.name, start);
	}
	ksym_module_sysfs_finish(sysfs, module, page_size);
}

void ksym_module_sysfs_release(struct ksym_module_sysfs *sysfs)
{
	free(sysfs->sections.items);
	ksym_names_release(&sysfs->names);
	*sysfs = (struct ksym_module_sysfs){ 0 };
}

struct ksym_build_id ksym_module_build_id(const struct ksym_root *root, const char *name)
{
	const char *path = ksym_sprintf("/sys/module/%s/notes/.note.gnu.build-id", name);
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob note = { 0 };

	ksym_root_read(root, path, &note, KSYM_IGNORE);
	return ksym_build_id_from_notes(note.bytes);
}
