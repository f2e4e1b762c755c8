#include "boot/listing.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

#define STEXT "/dump/stext" /* places a vmlinux that turns up later, if there is no kallsyms */
#define MODULES_ARE_MISSING "/dump/modules-missing"
#define SIZES "/dump/generated" /* lines of "ADDRESS SIZE" */

struct listing {
	struct ksym_boot *boot;
	ksym_boot_file_fn *each;
	void *context;
	int digits; /* of an address */
	struct ksym_symbol_list core;
	struct ksym_generated_list generated;
};

/* A crash may have left any bytes in a name, which must stay one word of a line and of a path. */
static bool is_plain_name(const char *name)
{
	for (const char *c = name; *c; c++)
		if ((uint8_t)*c <= ' ' || *c == '/')
			return false;
	return name[strspn(name, ".")];
}

static void write_symbol(const struct listing *listing, FILE *out, uint64_t address, char type,
			 const char *name, const char *owner)
{
	fprintf(out, "%0*" PRIx64 " %c ", listing->digits, address,
		(type | 0x20) >= 'a' && (type | 0x20) <= 'z' ? type : '?');
	for (const char *c = *name ? name : "?"; *c; c++)
		putc_unlocked((uint8_t)*c > ' ' ? *c : '?', out);
	if (owner)
		fprintf(out, "\t[%s]", owner);
	putc_unlocked('\n', out);
}

/* A table ends with its absolute symbols, and kallsyms starts with them. */
static void write_table(const struct listing *listing, FILE *out, struct ksym_symbol_list list,
			const char *module)
{
	if (!list.is_placed)
		return;

	const struct ksym_table *table = list.table;
	const uint32_t first = ksym_table_seek(table, KSYM_ABSOLUTE, 0);

	for (uint32_t i = 0; i < table->symbol_count; i++) {
		const struct ksym_symbol *symbol =
			&table->symbols[(first + i) % table->symbol_count];

		write_symbol(listing, out,
			     symbol->value + (symbol->section == KSYM_ABSOLUTE ? 0 : list.origin),
			     symbol->type, ksym_table_string(table, symbol->name), module);
	}
}

static void write_kallsyms(const struct listing *listing, FILE *out)
{
	struct ksym_boot *boot = listing->boot;

	if (!listing->core.is_placed)
		return;
	write_table(listing, out, listing->core, NULL);
	ksym_each(module, ksym_boot_modules(boot))
		if (is_plain_name(module->name))
			write_table(listing, out, ksym_boot_list(boot, module->name), module->name);
	ksym_each(code, &listing->generated)
		write_symbol(listing, out, code->start, 't', code->name, code->owner);
}

static void write_sizes(const struct listing *listing, FILE *out)
{
	ksym_each(code, &listing->generated)
		fprintf(out, "%" PRIx64 " %" PRIx64 "\n", code->start, code->size);
}

static void write_modules(const struct listing *listing, FILE *out)
{
	ksym_each(module, ksym_boot_modules(listing->boot))
		if (is_plain_name(module->name))
			fprintf(out, "%s %" PRIu64 " - - %s 0x%0*" PRIx64 "%s\n", module->name,
				module->size, *module->state ? module->state : "Live",
				listing->digits, module->base,
				*module->taints ? ksym_sprintf(" (%s)", module->taints) : "");
}

static bool list_text(const struct listing *listing, const char *path,
		      void (*write)(const struct listing *, FILE *))
{
	KSYM_FREED char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return false;
	write(listing, out);

	const bool is_whole = !ferror(out);

	if (fclose(out) || !is_whole || !text)
		return false;
	listing->each(listing->context, path, (struct ksym_bytes){ (uint8_t *)text, size });
	return true;
}

/* ksym reads a note in either byte order. */
static void list_note(const struct listing *listing, const char *path, struct ksym_build_id id)
{
	struct {
		Elf32_Nhdr header;
		char owner[sizeof(ELF_NOTE_GNU)];
		uint8_t bytes[KSYM_BUILD_ID_MAX];
	} note = { { sizeof(note.owner), id.size, NT_GNU_BUILD_ID }, .owner = ELF_NOTE_GNU };

	memcpy(note.bytes, id.bytes, sizeof(note.bytes));
	if (id.size)
		listing->each(listing->context, path,
			      (struct ksym_bytes){ (uint8_t *)&note,
						   offsetof(__typeof__(note), bytes) +
							   (size_t)ksym_round_up(id.size, 4) });
}

static void list_sysfs(const struct listing *listing, const char *module)
{
	struct ksym_boot *boot = listing->boot;
	KSYM_CLEANUP(ksym_module_sysfs_release) struct ksym_module_sysfs sysfs = { 0 };

	list_note(listing, ksym_sprintf("/sys/module/%s/notes/.note.gnu.build-id", module),
		  ksym_boot_identify(boot, module).build_id);
	if (boot->ops->sections)
		boot->ops->sections(boot, module, &sysfs);
	ksym_each(section, &sysfs.sections)
		if (is_plain_name(section->name))
			listing->each(
				listing->context,
				ksym_sprintf("/sys/module/%s/sections/%s", module, section->name),
				ksym_bytes_of(ksym_sprintf("0x%0*" PRIx64 "\n", listing->digits,
							   section->start)));
}

bool ksym_boot_list_files(struct ksym_boot *boot, struct ksym_table *core, ksym_boot_file_fn *each,
			  void *context)
{
	struct listing listing = { boot, each, context, boot->identity.arch.word_size == 4 ? 8 : 16,
				   .core = ksym_boot_list(boot, NULL) };

	if (!listing.core.is_placed && core) {
		listing.core.table = core;
		listing.core.is_placed =
			ksym_kaslr_bias_by_anchor(&boot->kaslr, core, &listing.core.origin);
	}
	boot->ops->generated(boot, false, &listing.generated);

	const bool ok = (boot->kallsyms || list_text(&listing, "/proc/kallsyms", write_kallsyms)) &&
			list_text(&listing, "/proc/modules", write_modules) &&
			list_text(&listing, SIZES, write_sizes);

	free(listing.generated.items);
	if (!listing.core.is_placed && boot->kaslr.stext)
		each(context, STEXT,
		     ksym_bytes_of(ksym_sprintf("%" PRIx64 "\n", boot->kaslr.stext)));
	if (boot->modules.failure.status)
		each(context, MODULES_ARE_MISSING, KSYM_LITERAL("1\n"));
	list_note(&listing, "/sys/kernel/notes", boot->identity.build_id);
	ksym_each(module, ksym_boot_modules(boot))
		if (is_plain_name(module->name))
			list_sysfs(&listing, module->name);
	return ok && !boot->out_of_memory;
}

static bool may_be_listed(const struct ksym_boot *boot)
{
	return boot->procfs && !ksym_boot_is_running(boot);
}

void ksym_boot_add_listed_kaslr(struct ksym_boot *boot)
{
	KSYM_FREED char *text =
		may_be_listed(boot) && !boot->kallsyms ? ksym_boot_read_line(boot, STEXT) : NULL;
	uint64_t stext;

	if (text && ksym_parse_hex(ksym_bytes_of(text), &stext))
		boot->kaslr = (struct ksym_kaslr){ .stext = stext, .source = KSYM_FROM_DUMP };
}

void ksym_boot_add_listed_failure(const struct ksym_boot *boot, struct ksym_module_list *list)
{
	if (may_be_listed(boot) && !list->failure.status &&
	    ksym_root_has(boot->procfs, MODULES_ARE_MISSING))
		ksym_error_set(&list->failure, KSYM_EDAMAGED,
			       "the snapshot is of a dump whose modules could not all be listed");
}

void ksym_boot_add_listed_sizes(const struct ksym_boot *boot, struct ksym_generated_list *list)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob text = { 0 };
	uint64_t start, size;

	if (!may_be_listed(boot) || ksym_root_read(boot->procfs, SIZES, &text, KSYM_IGNORE))
		return;
	for (struct ksym_bytes rest = text.bytes; ksym_parse_hex(ksym_text_word(&rest), &start) &&
						  ksym_parse_hex(ksym_text_word(&rest), &size);) {
		struct ksym_generated_code *code =
			ksym_last_up_to(list->items, list->count, start, start);

		if (code && code->start == start)
			code->size = size;
	}
}
