#include "probe/marks.h"

#include "base/text.h"
#include "probe/tables.h"

struct marker {
	struct ksym_file *file;
	struct ksym_table *table;
	const struct ksym_arch_probes *arch;
	uint16_t *marks; /* for each symbol */
};

static void mark_range(const struct marker *marker, uint32_t section, struct ksym_region range,
		       unsigned int mark)
{
	const uint32_t end = ksym_table_seek(marker->table, section, range.end);

	for (uint32_t i = ksym_table_seek(marker->table, section, range.start); i < end; i++)
		marker->marks[i] |= (uint16_t)mark;
}

static void mark_between(const struct marker *marker, const char *start, const char *end,
			 unsigned int mark)
{
	mark_range(marker, KSYM_LINKED, ksym_region_between(marker->table, start, end), mark);
}

static void mark_core_text(const struct marker *marker)
{
	mark_between(marker, "_stext", "_etext", KSYM_MARK_CODE);
	mark_between(marker, "_sinittext", "_einittext", KSYM_MARK_INIT);
	mark_between(marker, "__init_begin", "__init_end", KSYM_MARK_INIT);
	mark_between(marker, "__kprobes_text_start", "__kprobes_text_end", KSYM_MARK_NOKPROBE);
	mark_between(marker, "__noinstr_text_start", "__noinstr_text_end", KSYM_MARK_NOINSTR);
	for (size_t i = 0; i < KSYM_COUNT(marker->arch->blacklisted); i++)
		if (marker->arch->blacklisted[i][0])
			mark_between(marker, marker->arch->blacklisted[i][0],
				     marker->arch->blacklisted[i][1], KSYM_MARK_ENTRY);
}

static void mark_module_text(const struct marker *marker)
{
	const bool frees_init = !ksym_arch_info(marker->file->identity.arch)->keeps_init_sections;

	for (uint32_t i = 0; i < marker->table->section_count; i++) {
		const struct ksym_section *section = &marker->table->sections[i];
		const char *name = ksym_table_string(marker->table, section->name);
		unsigned int mark = section->flags & KSYM_SECTION_TEXT ? KSYM_MARK_CODE : 0;

		if (frees_init && ksym_section_is_init(name))
			mark = KSYM_MARK_INIT;
		else if (strcmp(name, ".kprobes.text") == 0)
			mark |= KSYM_MARK_NOKPROBE;
		else if (strcmp(name, ".noinstr.text") == 0)
			mark |= KSYM_MARK_NOINSTR;
		mark_range(marker, section->number, (struct ksym_region){ .end = section->size },
			   mark);
	}
}

static struct ksym_first_instruction first_instruction(const struct marker *marker,
						       const struct ksym_symbol *symbol)
{
	const struct ksym_code_point place = { symbol->section, symbol->value };

	if (!marker->arch->first_instruction)
		return (struct ksym_first_instruction){ 0 };
	return marker->arch->first_instruction(ksym_bytes_at_point(marker->file, place));
}

/* What an entry of a table, `offset` bytes into a symbol, says about it. */
static unsigned int mark_for(const struct marker *marker, enum ksym_code_table which,
			     const struct ksym_symbol *symbol, uint64_t offset)
{
	if (which == KSYM_KPROBE_BLACKLIST)
		return KSYM_MARK_NOKPROBE;
	if (which == KSYM_CALL_SITES && offset > marker->arch->site_reach)
		return KSYM_MARK_STALE_SITE;
	if (which == KSYM_CALL_SITES)
		return KSYM_MARK_SITE |
		       (offset == marker->arch->site_lead ? KSYM_MARK_SITE_FIRST : 0);

	const struct ksym_first_instruction first = first_instruction(marker, symbol);

	if (offset != first.offset)
		return 0;
	return (first.is_branch ? KSYM_MARK_MAY_BE_NOP : 0U) |
	       (which == KSYM_ALTERNATIVES ? 0U : KSYM_MARK_RESERVED);
}

static int mark_from_table(const struct marker *marker, enum ksym_code_table which)
{
	KSYM_FREED struct ksym_code_points places = { 0 };
	const int rc = ksym_code_table_read(marker->file, which, &places);

	if (rc)
		return rc;
	ksym_each(place, &places) {
		const uint64_t value =
			place->value + (which == KSYM_CALL_SITES ? marker->arch->site_lead : 0);
		const uint32_t above = ksym_table_seek(marker->table, place->section, value + 1);
		const struct ksym_symbol *symbol =
			above ? &marker->table->symbols[above - 1] : NULL;

		if (symbol && symbol->section == place->section &&
		    marker->marks[above - 1] & KSYM_MARK_CODE)
			mark_range(marker, symbol->section,
				   (struct ksym_region){ symbol->value, symbol->value + 1, true },
				   mark_for(marker, which, symbol, value - symbol->value));
	}
	return 0;
}

/* Only where it is not ftrace's own. Without the tables of patches, any may be among those. */
static void mark_first_instructions(const struct marker *marker, bool knows_patches)
{
	for (uint32_t i = 0; i < marker->table->symbol_count; i++) {
		if ((marker->marks[i] & (KSYM_MARK_CODE | KSYM_MARK_SITE)) != KSYM_MARK_CODE)
			continue;

		const struct ksym_first_instruction first =
			first_instruction(marker, &marker->table->symbols[i]);

		if (first.takes_kprobe == KSYM_NO)
			marker->marks[i] |= KSYM_MARK_RESERVED;
		if (first.takes_kprobe == KSYM_YES && knows_patches)
			marker->marks[i] |= KSYM_MARK_STEPPABLE;
		if (first.may_be_nop || (first.is_branch && !knows_patches))
			marker->marks[i] |= KSYM_MARK_MAY_BE_NOP;
	}
}

/* Unlike a .config, these are sure to be of this build. None can be inlined. */
unsigned int ksym_traits_by_symbols(struct ksym_table *table)
{
	static const struct {
		const char *symbol;
		enum ksym_trait trait;
	} signs[] = {
		{ "btf_vmlinux_init", KSYM_HAS_BTF },
		{ "ftrace_location", KSYM_HAS_FTRACE },
		{ "kprobe_dispatcher", KSYM_HAS_KPROBE_EVENTS },
		{ "kprobe_ftrace_handler", KSYM_HAS_KPROBES_ON_FTRACE },
		{ "arch_prepare_bpf_trampoline", KSYM_HAS_TRAMPOLINES },
		{ "register_ftrace_direct", KSYM_HAS_DIRECT_CALLS },
		{ "ftrace_check_work_func", KSYM_DISABLES_STALE_SITES },
		{ "count_mod_symbols", KSYM_REFUSES_SHARED_NAMES },
		{ "count_symbols", KSYM_REFUSES_SHARED_NAMES },
	};
	unsigned int traits = 0;

	for (size_t i = 0; i < KSYM_COUNT(signs); i++) {
		const struct ksym_symbol *symbol = ksym_table_find(table, signs[i].symbol, NULL);

		/* A weak one stands in for what the architecture lacks. */
		if (symbol && symbol->type != 'W')
			traits |= signs[i].trait;
	}
	return traits;
}

/* A vmlinux has variables even without CONFIG_KALLSYMS_ALL, so see how many its kallsyms has. */
static bool lists_variables(struct ksym_file *file)
{
	const struct ksym_table *table = file->table;
	const struct ksym_symbol *count = ksym_table_find(file->table, "kallsyms_num_syms", NULL);
	size_t functions = 0;

	if (!file->elf || !count)
		return ksym_table_find(file->table, "init_task", NULL);
	for (uint32_t i = 0; i < table->symbol_count; i++)
		functions += ksym_symbol_is_function(table, &table->symbols[i]);
	return ksym_u32_at(ksym_elf_bytes_at(file->elf, count->value), 0,
			   file->identity.arch.big_endian) > (functions + table->symbol_count) / 2;
}

static unsigned int core_traits(struct ksym_file *file)
{
	static const char refusal[] = "Could not probe notrace function";
	const struct ksym_bytes data =
		file->image ? file->image->kernel : ksym_elf_bytes_named(file->elf, ".rodata");
	unsigned int traits = ksym_traits_by_symbols(file->table);

	/* CONFIG_KPROBE_EVENTS_ON_NOTRACE leaves no symbol, but removes a message. */
	if (data.size && memmem(data.data, data.size, refusal, sizeof(refusal) - 1))
		traits |= KSYM_REFUSES_NOTRACE;
	else if (data.size && ksym_table_find(file->table, "vprintk_emit", NULL))
		traits |= KSYM_ALLOWS_NOTRACE;

	return traits | (lists_variables(file) ? KSYM_LISTS_VARIABLES : 0);
}

/* Leaves the traits in `words[0]`, and the marks after them. */
static int mark_file(struct ksym_file *file, uint16_t *words)
{
	const struct marker marker = { file, file->table,
				       ksym_arch_info(file->identity.arch)->probes, words + 1 };
	const bool is_module = file->source == KSYM_FROM_KO;
	unsigned int traits;
	int outcomes[KSYM_CODE_TABLES];

	if (is_module) {
		mark_module_text(&marker);
		traits = ksym_elf_bytes_named(file->elf, ".BTF").size ? KSYM_HAS_BTF : 0;
	} else {
		mark_core_text(&marker);
		traits = core_traits(file);
	}
	for (enum ksym_code_table which = 0; which < KSYM_CODE_TABLES; which++)
		if ((outcomes[which] = mark_from_table(&marker, which)) == KSYM_ENOMEM)
			return KSYM_ENOMEM;

	/* If one of these tables has a name, all do that the architecture has. */
	mark_first_instructions(&marker, !outcomes[KSYM_JUMP_LABELS] &&
						 outcomes[KSYM_STATIC_CALLS] != KSYM_EDAMAGED &&
						 outcomes[KSYM_ALTERNATIVES] != KSYM_EDAMAGED);
	traits |= outcomes[KSYM_CALL_SITES] ? 0 : KSYM_KNOWS_SITES;
	traits |= outcomes[KSYM_KPROBE_BLACKLIST] ? 0 : KSYM_KNOWS_BLACKLIST;
	words[0] = (uint16_t)traits;
	return 0;
}

static int read_marks(struct ksym_file *file, const struct ksym_build_id *build_id)
{
	const struct ksym_cache_key key = { *build_id, file->path, "probes-1",
					    file->location->stamp };
	KSYM_CLEANUP(ksym_table_freep) struct ksym_table *table = NULL;
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob storage = { 0 };
	struct ksym_bytes content;
	struct ksym_error err;

	if (ksym_file_identify(file, build_id, &err) ||
	    ksym_file_table(file, build_id, NULL, 0, &table, &err))
		return (int)err.status;
	if (!ksym_arch_info(file->identity.arch)->probes)
		return KSYM_EUNSUPPORTED;

	const size_t size = (1 + (size_t)table->symbol_count) * sizeof(uint16_t);

	if (!key.stamp || !ksym_cache_read(file->cache, &key, &storage, &content) ||
	    content.size != size) {
		uint16_t *words = calloc(1, size);

		ksym_blob_release(&storage);
		storage.bytes = content = (struct ksym_bytes){ (uint8_t *)words, size };

		/* The second read checks that the file was not written meanwhile. */
		const int rc = !words			  ? KSYM_ENOMEM :
			       ksym_file_read(file, &err) ?:
			       mark_file(file, words)	  ?:
							    ksym_file_read(file, &err);

		if (rc)
			return rc;
		ksym_cache_write(file->cache, &key, &content, 1);
	}
	file->probe_marks = content;
	file->probe_storage = ksym_blob_take(&storage);
	return 0;
}

int ksym_object_marks(struct ksym_object *object, struct ksym_marks *marks)
{
	struct ksym_file *file = ksym_object_file(object, KSYM_NEED_EXPORTS);

	if (ksym_object_attempts(object, KSYM_NEED_EXPORTS)->out_of_memory)
		return KSYM_ENOMEM;
	if (!file)
		return KSYM_ENOENT;

	const int rc = file->probe_marks.size ? 0 : read_marks(file, ksym_object_build_id(object));

	if (rc)
		return rc;

	const uint16_t *words = (const uint16_t *)file->probe_marks.data;

	*marks = (struct ksym_marks){ file->table, words[0], words + 1 };
	return 0;
}
