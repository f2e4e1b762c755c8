#include "vmlinux/image.h"

#include "vmlinux/embedded.h"
#include "vmlinux/private.h"

/* Between the header of a vDSO, or of any program embedded in a kernel, and its notes. */
#define NOTE_REACH (64 * KSYM_KIB)

/* Whether a note is listed in the program headers of an ELF file embedded in the kernel. */
static bool is_in_embedded_elf(struct ksym_bytes kernel, size_t note, bool big_endian)
{
	for (size_t back = 4; back <= ksym_min(note, NOTE_REACH); back += 4) {
		struct ksym_bytes file = ksym_bytes_from(kernel, note - back);

		if (!ksym_elf_has_magic(file) || file.size < EI_NIDENT)
			continue;

		const bool wide = file.data[EI_CLASS] == ELFCLASS64;
		const size_t word = wide ? 8 : 4;
		struct ksym_cursor header = ksym_cursor_at(file, 24 + word, big_endian);
		uint64_t position = ksym_cursor_word(&header, word);

		ksym_cursor_take(&header, word + 8);
		for (uint64_t left = ksym_min(ksym_cursor_u16(&header), 32); left--;) {
			const uint64_t offset =
				ksym_word_at(file, position + word, word, big_endian);

			if (back - offset <
			    ksym_word_at(file, position + 4 * word, word, big_endian))
				return true;
			position += wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
		}
		break;
	}
	return false;
}

/* Without section headers, the kernel's own note is the one outside every embedded ELF file. */
static struct ksym_build_id find_build_id(struct ksym_bytes kernel)
{
	const size_t header = sizeof(Elf32_Nhdr);
	struct ksym_build_id own = { 0 };

	for (size_t at = header, notes = 0; at + 4 <= kernel.size && notes < 4096; at += 4) {
		if (memcmp(kernel.data + at, "GNU", 4) != 0)
			continue;

		const bool big_endian = kernel.data[at - 1] != 0;
		const size_t size =
			header + 4 + ksym_min(ksym_u32_at(kernel, at - 8, big_endian), 64);
		struct ksym_build_id id =
			ksym_build_id_from_notes(ksym_bytes_slice(kernel, at - header, size));

		notes++;
		if (!id.size || is_in_embedded_elf(kernel, at - header, big_endian))
			continue;
		if (ksym_build_id_differs(&own, &id))
			return (struct ksym_build_id){ 0 };
		own = id;
	}
	return own;
}

/* The tables and the banner are read-only data, so the code before them need not be searched. */
static struct ksym_bytes from_rodata(const struct ksym_image *image)
{
	const struct ksym_bytes rodata =
		image->elf ? ksym_elf_bytes_named(image->elf, ".rodata") : image->kernel;
	const size_t start = rodata.size ? (size_t)(rodata.data - image->kernel.data) : 0;

	return ksym_bytes_from(image->kernel, ksym_round_down(start, 4096));
}

static int identify(struct ksym_image *image, struct ksym_error *err)
{
	struct ksym_identity *identity = &image->identity;
	GElf_Ehdr header;

	/* A dump of memory holds a kernel too, but one that KASLR has moved. */
	if (image->elf && gelf_getehdr(image->elf->handle, &header) && header.e_type == ET_CORE)
		return ksym_fail(err, KSYM_EKIND, "is a dump of memory, not a kernel's file");
	if (image->kernel.size > KSYM_IMAGE_LIMIT)
		return ksym_fail(err, KSYM_ELIMIT,
				 "is larger than the limit of %zu MiB for a boot image",
				 KSYM_IMAGE_LIMIT / KSYM_MIB);

	struct ksym_bytes banner = ksym_image_banner(from_rodata(image));

	if (!banner.size && !image->elf && identity->arch.machine)
		return ksym_fail(err, KSYM_EDAMAGED,
				 "is truncated or damaged: it has no \"Linux version\" banner");
	if (image->elf && (!banner.size || image->elf->relocatable))
		return ksym_fail(err, KSYM_EKIND, "is an ELF file, but not a Linux kernel");
	if (!banner.size)
		return ksym_fail(err, KSYM_EKIND, "is %s",
				 image->kernel.size ? "neither an ELF file nor a boot image" :
						      "empty");
	if (image->elf)
		*identity = image->elf->identity;

	/* Since Linux 6.1 a placeholder with no version may come before the real banner. */
	do
		ksym_identity_from_banner(identity, banner);
	while (!*identity->version &&
	       (banner = ksym_image_banner(ksym_bytes_from(banner, 1))).size);
	if (!identity->arch.machine)
		identity->arch = ksym_arch_from_release(identity->release);
	if (!identity->build_id.size)
		identity->build_id = find_build_id(image->kernel);
	return 0;
}

int ksym_image_open(struct ksym_blob file, struct ksym_image **out, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_image_freep) struct ksym_image *image = calloc(1, sizeof(*image));

	if (!image) {
		ksym_blob_release(&file);
		return ksym_fail_memory(err);
	}
	image->memory = file;
	if (ksym_image_unpack(&image->memory, &image->identity.arch, err))
		return (int)err->status;
	image->kernel = image->memory.bytes;
	if ((ksym_elf_has_magic(image->kernel) &&
	     ksym_elf_open(ksym_blob_take(&image->memory), &image->elf, err)) ||
	    identify(image, err))
		return (int)err->status;
	*out = KSYM_TAKE(image);
	return 0;
}

void ksym_image_free(struct ksym_image *image)
{
	if (!image)
		return;
	ksym_elf_free(image->elf);
	ksym_blob_release(&image->memory);
	free(image);
}

/* The link address of a byte of the kernel, and that of the first byte that is loaded. */
static bool link_address(struct ksym_image *image, const uint8_t *byte, uint64_t *address,
			 uint64_t *first)
{
	const size_t position = (size_t)(byte - image->kernel.data);
	GElf_Phdr segment;

	for (int i = 0; image->elf && gelf_getphdr(image->elf->handle, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && position - segment.p_offset < segment.p_filesz) {
			*first = segment.p_vaddr;
			*address = segment.p_vaddr + position - segment.p_offset;
			return true;
		}
	}
	if (!image->elf && !image->sought_origin)
		image->has_origin =
			ksym_linkage_origin(image->kernel, image->identity.arch, &image->origin);
	image->sought_origin = true;
	*first = image->has_origin ? image->origin : 0;
	*address = *first + position;
	return image->has_origin;
}

/* Until it has booted, a relocatable kernel may hold zeros in the place of its pointers. */
static void relocate(struct ksym_image *image, const struct ksym_embedded *table)
{
	const uint64_t margin = 8 * (uint64_t)table->count + 2 * table->alignment;
	const size_t start = table->start - ksym_min(margin, table->start);
	struct ksym_bytes part =
		ksym_bytes_slice(table->kernel, start, table->end + margin - start);
	uint64_t address, text;

	if (link_address(image, table->names.data, &address, &text))
		ksym_linkage_relocate(image->kernel, image->identity.arch, part,
				      address - (size_t)(table->names.data - part.data), text);
}

/* From 7.0 on the tables are aligned alike for both sizes, and only the kernel's pointers tell. */
static uint8_t guess_word_size(const struct ksym_image *image, const struct ksym_embedded *table)
{
	const struct ksym_arch wide = { .word_size = 8, .big_endian = table->big_endian };
	uint64_t origin;

	if (table->alignment == 4)
		return ksym_linkage_origin(image->kernel, wide, &origin) ? 8 : 4;
	return table->alignment == 16 ? 4 : 8;
}

static int find_addresses(struct ksym_image *image, struct ksym_embedded *table,
			  struct ksym_error *err)
{
	struct ksym_arch *arch = &image->identity.arch;
	uint64_t address, text;

	arch->big_endian = table->big_endian;
	if (!arch->machine)
		arch->word_size = guess_word_size(image, table);

	bool found = ksym_embedded_find_addresses(table, arch->word_size);

	if (!found || (table->encoding == KSYM_FROM_BASE && !table->base)) {
		relocate(image, table);
		found = ksym_embedded_find_addresses(table, arch->word_size);
	}
	if (!found)
		return ksym_fail(
			err, KSYM_EDAMAGED,
			"its kallsyms addresses are damaged, or in an encoding that ksym does not know");
	if (table->encoding == KSYM_FROM_ENTRY) {
		image->identity.relative = !link_address(image, table->names.data, &address, &text);
		table->base = address - (size_t)(table->names.data - table->kernel.data);
		image->values_are_positions = image->identity.relative;
	} else if (table->encoding != KSYM_POINTERS && !table->base) {
		image->identity.relative = !ksym_arch_info(*arch)->may_link_at_zero;
	}
	return 0;
}

int ksym_image_table(struct ksym_image *image, struct ksym_table **out, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_builder_release)
	struct ksym_builder builder = { .ranking = KSYM_RANK_KALLSYMS };
	struct ksym_embedded table;

	if (ksym_embedded_find(from_rodata(image), &table, err) ||
	    find_addresses(image, &table, err))
		return (int)err->status;
	ksym_builder_expect(&builder, table.count, 2 * table.names.size);
	return ksym_embedded_read(&table, &builder, err) ?:
		       ksym_builder_freeze(&builder, &image->identity, out, err);
}

struct ksym_bytes ksym_image_bytes_at(struct ksym_image *image, uint64_t value)
{
	uint64_t origin;

	if (image->elf)
		return ksym_elf_bytes_at(image->elf, value);
	if (image->values_are_positions)
		return ksym_bytes_from(image->kernel, value);
	if (!image->identity.arch.word_size ||
	    !link_address(image, image->kernel.data, &origin, &origin))
		return (struct ksym_bytes){ 0 };
	return ksym_bytes_from(image->kernel, value - origin);
}
