/*
 * ELF core files: /proc/vmcore, /proc/kcore, and what QEMU, libvirt and makedumpfile -E write.
 * libkdumpfile would give zeros for what lies past the end of such a file, and libelf cannot read a
 * flattened one.
 */
#include "dump/private.h"

#define SEGMENT_LIMIT KSYM_MIB

struct segment {
	uint64_t offset, virtual, physical, file_size, size;
};

struct elf_dump {
	struct dump_format format;
	KSYM_VECTOR(struct segment) segments;
};

/* makedumpfile leaves out the end of a segment. Another segment may hold the same memory. */
static int read_segment(struct dump_format *format, bool is_virtual, uint64_t address, void *buffer,
			size_t size, struct ksym_error *err)
{
	bool is_filtered = false;

	ksym_each(segment, &((struct elf_dump *)format)->segments) {
		const uint64_t within =
			address - (is_virtual ? segment->virtual : segment->physical);

		if (within < segment->file_size && size <= segment->file_size - within)
			return ksym_dump_file_read(format->file, segment->offset + within, buffer,
						   size, err);
		is_filtered |= within < segment->size;
	}
	return is_filtered ? fail_filtered(err) : fail_not_ram(err);
}

static int read_physical(struct dump_format *format, uint64_t address, void *buffer, size_t size,
			 struct ksym_error *err)
{
	return read_segment(format, false, address, buffer, size, err);
}

static int read_virtual(struct dump_format *format, uint64_t address, void *buffer, size_t size,
			struct ksym_error *err)
{
	return read_segment(format, true, address, buffer, size, err);
}

static void free_elf(struct dump_format *format)
{
	free(((struct elf_dump *)format)->segments.items);
	free(format);
}

#define IS_64(format) ((format)->arch.word_size == 8)
#define SIZE_OF(format, type) (IS_64(format) ? sizeof(Elf64_##type) : sizeof(Elf32_##type))
#define OFFSET_OF(format, type, member) \
	(IS_64(format) ? offsetof(Elf64_##type, member) : offsetof(Elf32_##type, member))

/* A cursor at one member of an ELF struct that was read into the array `raw`. */
#define MEMBER(format, raw, type, member)                        \
	(&(struct ksym_cursor){ { raw, sizeof(raw) },            \
				OFFSET_OF(format, type, member), \
				(format)->arch.big_endian,       \
				false })
#define WORD(format, raw, type, member) \
	ksym_cursor_word(MEMBER(format, raw, type, member), (format)->arch.word_size)

static int add_segment(struct elf_dump *elf, uint64_t position, struct ksym_error *err)
{
	struct dump_format *format = &elf->format;
	uint8_t raw[sizeof(Elf64_Phdr)];

	if (ksym_dump_file_read(format->file, position, raw, SIZE_OF(format, Phdr), err))
		return (int)err->status;

	const uint32_t type = ksym_cursor_u32(MEMBER(format, raw, Phdr, p_type));
	const struct segment segment = { WORD(format, raw, Phdr, p_offset),
					 WORD(format, raw, Phdr, p_vaddr),
					 WORD(format, raw, Phdr, p_paddr),
					 WORD(format, raw, Phdr, p_filesz),
					 WORD(format, raw, Phdr, p_memsz) };

	if (type == PT_LOAD && !ksym_push(&elf->segments, segment))
		return ksym_fail_memory(err);
	if (type == PT_NOTE && !format->notes_size) {
		format->notes_at = segment.offset;
		format->notes_size = segment.file_size;
	}
	return 0;
}

/* More segments than the header can count are counted in the first section's header. */
static uint32_t count_many(struct dump_format *format, uint64_t sections)
{
	uint8_t raw[sizeof(Elf64_Shdr)];

	if (ksym_dump_file_read(format->file, sections, raw, SIZE_OF(format, Shdr), KSYM_IGNORE))
		return 0;
	return ksym_cursor_u32(MEMBER(format, raw, Shdr, sh_info));
}

/* /proc/kcore has -1 for a physical address that it does not know, and a program's core has 0. */
static void choose_addresses(struct elf_dump *elf)
{
	const uint64_t unknown = IS_64(&elf->format) ? UINT64_MAX : UINT32_MAX;

	/* QEMU gives the physical address for both, or 0 for the virtual one. */
	if (ksym_first(segment, &elf->segments,
		       segment->virtual && segment->virtual != segment->physical))
		elf->format.read_virtual = read_virtual;
	if (!ksym_first(segment, &elf->segments, segment->physical == unknown) &&
	    (ksym_first(segment, &elf->segments, segment->physical) || !elf->format.read_virtual ||
	     elf->format.vmcoreinfo.bytes.size))
		elf->format.read_physical = read_physical;
}

int ksym_dump_open_elf(struct dump_file *file, struct dump_format **out, struct ksym_error *err)
{
	struct elf_dump *elf = calloc(1, sizeof(*elf));
	uint8_t raw[sizeof(Elf64_Ehdr)];

	if (!elf)
		return ksym_fail_memory(err);

	struct dump_format *format = *out = &elf->format;

	*format = (struct dump_format){ .free = free_elf, .file = file };
	if (ksym_dump_file_read(file, 0, raw, EI_NIDENT, err))
		return fail_headers(err);
	format->arch.word_size = raw[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	format->arch.big_endian = raw[EI_DATA] == ELFDATA2MSB;
	if (ksym_dump_file_read(file, 0, raw, SIZE_OF(format, Ehdr), err))
		return fail_headers(err);
	format->arch.machine = ksym_cursor_u16(MEMBER(format, raw, Ehdr, e_machine));

	const uint64_t start = WORD(format, raw, Ehdr, e_phoff);
	uint32_t count = ksym_cursor_u16(MEMBER(format, raw, Ehdr, e_phnum));

	if (count == PN_XNUM)
		count = count_many(format, WORD(format, raw, Ehdr, e_shoff));
	if (count > SEGMENT_LIMIT)
		return ksym_fail(err, KSYM_ELIMIT, "has more than %zu segments", SEGMENT_LIMIT);
	for (uint64_t i = 0; i < count; i++)
		if (add_segment(elf, start + i * SIZE_OF(format, Phdr), err))
			return err->status == KSYM_ENOMEM ? KSYM_ENOMEM : fail_headers(err);
	if (!elf->segments.count)
		return fail_headers(err);
	if (ksym_dump_read_vmcoreinfo(format, err))
		return (int)err->status;
	choose_addresses(elf);
	return 0;
}
