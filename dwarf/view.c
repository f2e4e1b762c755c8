/*
 * The ELF image that libdw reads in place of the real file. libdw cannot relocate, and only its
 * newest releases know zstd, so the image's sections are ready to use.
 */
#include "dwarf/private.h"

/* The sections before this one. libdw needs .debug_line too, to check offsets into it. */
#define SHOWN KSYM_DEBUG_ARANGES

struct headers {
	Elf64_Ehdr file;
	Elf64_Shdr sections[SHOWN + 2]; /* after the null one, and before their names */
	char names[160];
};

_Static_assert(sizeof(struct headers) <= KSYM_DEBUG_HEADROOM, "they would overwrite a section");

static void to_file_order(void *items, size_t size, Elf_Type type, unsigned char encoding)
{
	Elf_Data data = { .d_buf = items, .d_type = type, .d_version = EV_CURRENT, .d_size = size };

	elf64_xlatetof(&data, &data, encoding);
}

/* The sections lie within `image`. */
static void write_headers(uint8_t *image, const struct ksym_bytes *sections, struct ksym_arch arch)
{
	const unsigned char encoding = arch.big_endian ? ELFDATA2MSB : ELFDATA2LSB;
	struct headers headers = { 0 };
	char *name = headers.names + 1;

	headers.file = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, encoding, EV_CURRENT },
		.e_type = ET_EXEC,
		.e_machine = arch.machine,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct headers, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = KSYM_COUNT(headers.sections),
		.e_shstrndx = SHOWN + 1,
	};
	for (size_t i = 0; i < SHOWN; i++) {
		headers.sections[i + 1] = (Elf64_Shdr){
			.sh_name = (Elf64_Word)(name - headers.names),
			.sh_type = SHT_PROGBITS,
			.sh_offset = sections[i].size ? (size_t)(sections[i].data - image) : 0,
			.sh_size = sections[i].size,
		};
		name = stpcpy(name, ksym_debug_names[i]) + 1;
	}
	headers.sections[SHOWN + 1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
						    .sh_offset = offsetof(struct headers, names),
						    .sh_size = sizeof(headers.names) };
	to_file_order(&headers.file, sizeof(headers.file), ELF_T_EHDR, encoding);
	to_file_order(headers.sections, sizeof(headers.sections), ELF_T_SHDR, encoding);
	memcpy(image, &headers, sizeof(headers));
}

static bool lie_within(const struct ksym_bytes *sections, struct ksym_bytes image)
{
	for (size_t i = 0; i < SHOWN; i++)
		if (sections[i].size &&
		    (uintptr_t)sections[i].data - (uintptr_t)image.data >= image.size)
			return false;
	return image.size;
}

/* Copies the sections into one block, and points them at it. It is empty if memory ran out. */
static struct ksym_bytes gather(struct ksym_debug *debug, struct ksym_bytes *sections)
{
	size_t size = sizeof(struct headers), offset = size;

	for (size_t i = 0; i < SHOWN; i++)
		if (__builtin_add_overflow(size, sections[i].size, &size))
			return (struct ksym_bytes){ 0 };
	if (!(debug->view_copy = malloc(size)))
		return (struct ksym_bytes){ 0 };
	for (size_t i = 0; i < SHOWN; offset += sections[i++].size)
		if (sections[i].size)
			sections[i].data = memcpy(debug->view_copy + offset, sections[i].data,
						  sections[i].size);
	return (struct ksym_bytes){ debug->view_copy, size };
}

int ksym_debug_make_view(struct ksym_debug *debug, struct ksym_error *err)
{
	struct ksym_bytes sections[SHOWN];

	for (enum ksym_debug_section i = 0; i < SHOWN; i++)
		if (ksym_debug_section(debug, i, &sections[i], err))
			return (int)err->status;

	/* Copying a file's strings and ranges would take longer than the rest of a lookup. */
	struct ksym_bytes image = debug->mapping.bytes;

	if (!lie_within(sections, image))
		image = gather(debug, sections);
	if (!image.size)
		return ksym_fail_memory(err);
	write_headers((uint8_t *)image.data, sections, debug->elf->identity.arch);
	debug->view = elf_memory((char *)image.data, image.size);
	return debug->view ? 0 : ksym_fail_memory(err);
}
