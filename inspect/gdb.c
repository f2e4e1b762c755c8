#include "inspect/gdb.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/printable.h"
#include "base/text.h"

const struct ksym_gdb_words ksym_gdb_obstacles[] = {
	[KSYM_GDB_NOT_LOADED] = { "not-loaded", "it is not loaded, so it has no address",
				  "give the name of a loaded module, and the folder of its build with --modules DIR" },
	[KSYM_GDB_NO_ADDRESS] = { "no-address", "its address is not known",
				  "run ksym as root, or give a snapshot that root took with --root" },
	[KSYM_GDB_NO_FILE] = { "no-file", "no ELF file of the loaded build was found",
			       "install the debug package, or name the build with --modules DIR or --vmlinux; 'ksym doctor' lists what was tried" },
	[KSYM_GDB_IN_ARCHIVE] = { "in-archive", "gdb cannot open a file inside an archive",
				  "unpack the archive, and give the folder with --root" },
	[KSYM_GDB_COMPRESSED] = { "compressed", "gdb cannot read a compressed file",
				  "install the debug package; or unpack a copy, as in 'xz -dc NAME.ko.xz >DIR/NAME.ko', and add --modules DIR" },
	[KSYM_GDB_UNQUOTABLE] = { "unquotable",
				  "its path or a section's name has a character that a gdb command cannot hold",
				  "copy the file to a plain path, and name that folder with --modules DIR" },
};

static bool is_plain(uint8_t c)
{
	return ksym_is_word_char(c) || strchr("/.+-~", c);
}

/* A space, and then one word as gdb splits them. False if it has a control character. */
static bool write_word(FILE *out, const char *word)
{
	struct ksym_bytes rest = ksym_bytes_of(word), unplain = rest;

	ksym_take_run(&unplain, is_plain);

	const char *quote = unplain.size || !*word ? "\"" : "";

	fprintf(out, " %s", quote);
	for (size_t size; (size = rest.size ? ksym_printable_length(rest) : 0);
	     rest = ksym_bytes_from(rest, size)) {
		if (rest.data[0] == '"' || rest.data[0] == '\\')
			fputc('\\', out);
		fwrite(rest.data, 1, size, out);
	}
	fputs(quote, out);
	return !rest.size;
}

static bool write_module(FILE *out, const char *path, const struct ksym_object *module,
			 const struct ksym_placements *sections)
{
	const struct ksym_placed *text =
		ksym_first(section, sections, strcmp(section->name, ".text") == 0);

	/* An empty .text has no address, and any will do. */
	const uint64_t spare =
		ksym_object_symbols(module)->map.lacks_text ? 0 : sections->items[0].start;

	fputs("add-symbol-file", out);

	bool is_whole = write_word(out, path);

	if (text || spare)
		fprintf(out, " 0x%" PRIx64, text ? text->start : spare);
	ksym_each(section, sections) {
		if (section == text)
			continue;
		fputs(" -s", out);
		is_whole &= write_word(out, section->name);
		fprintf(out, " 0x%" PRIx64, section->start);
	}
	return is_whole;
}

static bool write_core(FILE *out, const char *path, uint64_t kaslr_offset)
{
	fprintf(out, "symbol-file -o 0x%" PRIx64, kaslr_offset);
	return write_word(out, path);
}

/* An absolute path holds wherever gdb runs, and gdb takes none for an option or a home folder. */
static bool write_command(const struct ksym_object *object, uint64_t kaslr_offset,
			  struct ksym_gdb_load *load)
{
	KSYM_FREED char *folder = *load->path == '/' ? strdup("") : getcwd(NULL, 0);
	KSYM_FREED char *path =
		folder ? ksym_format("%s%s%s", folder, *folder ? "/" : "", load->path) : NULL;
	size_t size;
	FILE *out = path ? open_memstream(&load->command, &size) : NULL;

	if (!out)
		return false;

	const bool is_whole = ksym_object_kind(object) == KSYM_CORE ?
				      write_core(out, path, kaslr_offset) :
				      write_module(out, path, object, &load->sections);
	const bool has_failed = ferror(out);

	if (fclose(out) || has_failed || !load->command)
		return false;
	if (!is_whole) {
		load->obstacle = KSYM_GDB_UNQUOTABLE;
		free(KSYM_TAKE(load->command));
	}
	return true;
}

static enum ksym_gdb_obstacle judge_file(const struct ksym_file *file)
{
	if (!file || (file->source != KSYM_FROM_KO && file->source != KSYM_FROM_VMLINUX))
		return KSYM_GDB_NO_FILE;
	if (file->location->member)
		return KSYM_GDB_IN_ARCHIVE;

	/* `was_packed` is not set if the cache spared opening it. */
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob content = { 0 };

	if (ksym_path_map(file->location, &content, KSYM_IGNORE))
		return KSYM_GDB_NO_FILE;
	return ksym_elf_has_magic(content.bytes) ? KSYM_GDB_READY : KSYM_GDB_COMPRESSED;
}

bool ksym_gdb_load_find(struct ksym_kernel *kernel, struct ksym_object *object,
			struct ksym_gdb_load *load)
{
	const struct ksym_object_symbols *symbols = ksym_object_symbols(object);
	const struct ksym_file *dwarf = ksym_object_file(object, KSYM_NEED_DWARF);
	const struct ksym_file *file = dwarf ?: symbols->file;
	const enum ksym_gdb_obstacle file_obstacle = judge_file(file);
	const bool is_core = ksym_object_kind(object) == KSYM_CORE;
	uint64_t kaslr_offset = 0;

	if (symbols->failure == KSYM_NO_MEMORY ||
	    ksym_object_attempts(object, KSYM_NEED_DWARF)->out_of_memory)
		return false;
	load->path = file_obstacle == KSYM_GDB_NO_FILE ? NULL : file->path;
	load->has_dwarf = dwarf;
	load->is_partial = symbols->map.is_partial;
	ksym_each(section, &symbols->map.sections)
		if (!is_core && symbols->placement && section->number &&
		    !ksym_push(&load->sections, *section))
			return false;

	const bool is_placed =
		is_core ? ksym_kernel_offset(kernel, &kaslr_offset) : load->sections.count > 0;

	if (!ksym_object_info(object)->is_loaded)
		load->obstacle = KSYM_GDB_NOT_LOADED;
	else if (!is_placed && (load->path || ksym_kernel_hides_addresses(kernel)))
		load->obstacle = KSYM_GDB_NO_ADDRESS;
	else
		load->obstacle = file_obstacle;
	return load->obstacle || !load->path || write_command(object, kaslr_offset, load);
}

void ksym_gdb_load_release(struct ksym_gdb_load *load)
{
	free(load->sections.items);
	free(load->command);
}
