#include "elf/file.h"

#include <errno.h>

#include "base/text.h"

bool ksym_elf_has_magic(struct ksym_bytes bytes)
{
	return ksym_bytes_start_with(bytes, KSYM_LITERAL(ELFMAG));
}

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

static int fail_truncated(const struct ksym_elf *elf, uint64_t needed, struct ksym_error *err)
{
	return ksym_fail(err, KSYM_EDAMAGED, "is truncated: it has %zu bytes and needs %llu",
			 elf->storage.bytes.size, (unsigned long long)needed);
}

/* Up to its last NUL, so that every offset in it starts a string. */
static struct ksym_bytes string_table(const struct ksym_elf *elf, size_t number)
{
	struct ksym_elf_section table;

	if (!number || !gelf_getshdr(elf_getscn(elf->handle, number), &table.header))
		return (struct ksym_bytes){ 0 };

	struct ksym_bytes strings = ksym_elf_section_bytes(elf, &table);

	while (strings.size && strings.data[strings.size - 1])
		strings.size--;
	return strings;
}

/* libelf takes a cut-off file for one without sections, which would read as "stripped". */
static int read_sections(struct ksym_elf *elf, const GElf_Ehdr *header, struct ksym_error *err)
{
	const size_t size = elf->storage.bytes.size;
	uint64_t table_size = (uint64_t)header->e_shnum * header->e_shentsize;
	struct ksym_elf_section section;
	size_t names;

	if (header->e_shoff > size || table_size > size - header->e_shoff)
		return fail_truncated(elf, header->e_shoff + table_size, err);
	if (elf_getshdrnum(elf->handle, &elf->section_count) ||
	    elf_getshdrstrndx(elf->handle, &names))
		return ksym_fail(err, KSYM_EDAMAGED, "is damaged: %s", elf_errmsg(-1));
	elf->section_names = string_table(elf, names);
	for (size_t i = 1; i < elf->section_count; i++) {
		if (!ksym_elf_section_at(elf, i, &section))
			return ksym_fail(err, KSYM_EDAMAGED, "is damaged: cannot read section %zu",
					 i);

		struct ksym_bytes bytes = ksym_elf_section_bytes(elf, &section);

		if (section.header.sh_type != SHT_NOBITS && bytes.size < section.header.sh_size)
			return fail_truncated(
				elf, section.header.sh_offset + section.header.sh_size, err);

		elf->has_code |= bytes.size && (section.header.sh_flags & SHF_EXECINSTR ||
						strcmp(section.name, ".modinfo") == 0);
		elf->identity.has_dwarf |=
			bytes.size && (strcmp(section.name, ".debug_info") == 0 ||
				       strcmp(section.name, ".zdebug_info") == 0);

		/* Some architectures link their notes into a section of plain data. */
		if (!elf->identity.build_id.size &&
		    (section.header.sh_type == SHT_NOTE || strcmp(section.name, ".notes") == 0))
			elf->identity.build_id = ksym_build_id_from_notes(bytes);
	}
	return 0;
}

int ksym_elf_open(struct ksym_blob storage, struct ksym_elf **out, struct ksym_error *err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	KSYM_CLEANUP(ksym_elf_freep) struct ksym_elf *elf = calloc(1, sizeof(*elf));
	GElf_Ehdr header;

	if (!elf) {
		ksym_blob_release(&storage);
		return ksym_fail_memory(err);
	}
	elf->storage = storage;
	if (!ksym_elf_has_magic(storage.bytes))
		return ksym_fail(err, KSYM_EKIND,
				 storage.bytes.size ? "is not an ELF file" : "is empty");
	if (storage.bytes.size < sizeof(Elf64_Ehdr))
		return fail_truncated(elf, sizeof(Elf64_Ehdr), err);
	pthread_once(&once, start_libelf);

	/* libelf's error numbers are private, so only errno tells a lack of memory from damage. */
	errno = 0;
	elf->handle = elf_memory((char *)storage.bytes.data, storage.bytes.size);
	if (!elf->handle && errno == ENOMEM)
		return ksym_fail_memory(err);
	if (!elf->handle || !gelf_getehdr(elf->handle, &header))
		return ksym_fail(err, KSYM_EDAMAGED, "is damaged: its ELF header is not valid");
	if (read_sections(elf, &header, err))
		return (int)err->status;
	elf->relocatable = header.e_type == ET_REL;
	elf->identity.arch = (struct ksym_arch){ header.e_machine,
						 header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4,
						 header.e_ident[EI_DATA] == ELFDATA2MSB };

	const char *vermagic = elf->relocatable ? ksym_elf_modinfo(elf, "vermagic", NULL) : NULL;
	struct ksym_bytes words = ksym_bytes_of(vermagic ?: "");

	ksym_identity_set_release(&elf->identity, ksym_text_word(&words));
	*out = KSYM_TAKE(elf);
	return 0;
}

void ksym_elf_free(struct ksym_elf *elf)
{
	if (!elf)
		return;
	elf_end(elf->handle);
	ksym_blob_release(&elf->storage);
	free(elf);
}

bool ksym_elf_section_at(const struct ksym_elf *elf, size_t number,
			 struct ksym_elf_section *section)
{
	section->number = number;
	section->handle = elf_getscn(elf->handle, number);
	if (!section->handle || !gelf_getshdr(section->handle, &section->header) ||
	    section->header.sh_name >= elf->section_names.size)
		return false;
	section->name = (const char *)elf->section_names.data + section->header.sh_name;
	return true;
}

bool ksym_elf_section_named(const struct ksym_elf *elf, const char *name,
			    struct ksym_elf_section *section)
{
	for (size_t i = 1; ksym_elf_section_at(elf, i, section); i++)
		if (strcmp(section->name, name) == 0)
			return true;
	return false;
}

struct ksym_bytes ksym_elf_section_bytes(const struct ksym_elf *elf,
					 const struct ksym_elf_section *section)
{
	const GElf_Shdr *header = &section->header;

	return ksym_bytes_slice(elf->storage.bytes, header->sh_offset,
				header->sh_type == SHT_NOBITS ? 0 : header->sh_size);
}

struct ksym_bytes ksym_elf_bytes_named(const struct ksym_elf *elf, const char *name)
{
	struct ksym_elf_section section;

	if (!ksym_elf_section_named(elf, name, &section))
		return (struct ksym_bytes){ 0 };
	return ksym_elf_section_bytes(elf, &section);
}

struct ksym_bytes ksym_elf_bytes_at(const struct ksym_elf *elf, uint64_t address)
{
	struct ksym_elf_section section;

	for (size_t i = 1; ksym_elf_section_at(elf, i, &section); i++) {
		uint64_t offset = address - section.header.sh_addr;

		if (section.header.sh_flags & SHF_ALLOC && offset < section.header.sh_size)
			return ksym_bytes_from(ksym_elf_section_bytes(elf, &section), offset);
	}
	return (struct ksym_bytes){ 0 };
}

const char *ksym_elf_modinfo(const struct ksym_elf *elf, const char *key, const char *previous)
{
	struct ksym_cursor cursor = ksym_cursor_at(ksym_elf_bytes_named(elf, ".modinfo"), 0, false);
	const size_t length = strlen(key);

	if (previous) {
		cursor.position = (size_t)((const uint8_t *)previous - cursor.bytes.data);
		ksym_cursor_string(&cursor);
	}
	while (ksym_cursor_left(&cursor)) {
		const char *entry = ksym_cursor_string(&cursor);

		if (strncmp(entry, key, length) == 0 && entry[length] == '=')
			return entry + length + 1;
	}
	return NULL;
}

bool ksym_elf_symtab(const struct ksym_elf *elf, struct ksym_elf_symtab *symtab)
{
	struct ksym_elf_section section;

	*symtab = (struct ksym_elf_symtab){ 0 };
	for (size_t i = 1; ksym_elf_section_at(elf, i, &section); i++) {
		if (section.header.sh_type == SHT_SYMTAB_SHNDX)
			symtab->extended_sections = elf_getdata(section.handle, NULL);
		if (section.header.sh_type == SHT_SYMTAB) {
			symtab->entries = elf_getdata(section.handle, NULL);
			symtab->first_global = section.header.sh_info;
			symtab->names = string_table(elf, section.header.sh_link);
		}
	}
	if (!symtab->entries || !symtab->names.size)
		return false;
	symtab->is_64_bit = gelf_getclass(elf->handle) == ELFCLASS64;
	symtab->count = symtab->entries->d_size / gelf_fsize(elf->handle, ELF_T_SYM, 1, EV_CURRENT);
	return symtab->count > 1;
}
