/*
 * Finding a dump's VMCOREINFO. It belongs among the file's notes, but QEMU puts it there only if
 * the guest has told it where the note is. The kernel's own copy is still in the memory.
 */
#include "base/note.h"
#include "base/text.h"
#include "dump/paging.h"

#define OWNER "VMCOREINFO\0"
#define NOTE_HEADER_SIZE 24 /* with that owner */

/* Where s390 keeps the physical address of the note. */
#define S390_NOTE_POINTER 0xe0c

/* x86-64 maps its image somewhere in this range, from the start of a huge page. */
#define IMAGE_AREA 0xffffffff80000000
#define IMAGE_AREA_END 0xffffffffc0000000
#define HUGE_PAGE (2 * KSYM_MIB)
#define KERNEL_HALF 0xff00000000000000

#define PPC64_DIRECT_MAP_LAST 0xc007ffffffffffff

/* These keep the search short, however large the dump is. */
#define IMAGE_LIMIT (256 * KSYM_MIB)
#define POINTER_LIMIT 65536
#define CPU_LIMIT 4

/* In the note that QEMU writes for each x86 CPU. */
#define CR3_AT 416
#define CR4_AT 424
#define CR3_ADDRESS 0x000ffffffffff000
#define CR4_FIVE_LEVELS (1U << 12)

/* With page table isolation, a process's own top table follows the one that maps the kernel. */
#define CR3_USER_TABLE (1U << 12)

/* How far vmcoreinfo_size may lie from vmcoreinfo_note. The source declares them together. */
#define NEIGHBOUR_DISTANCE 128

static int read_notes(struct dump_format *format, struct ksym_blob *notes, struct ksym_error *err)
{
	const size_t size = ksym_min(format->notes_size, NOTES_LIMIT);
	KSYM_FREED uint8_t *bytes = malloc(size ?: 1);

	if (!bytes)
		return ksym_fail_memory(err);
	if (size && ksym_dump_file_read(format->file, format->notes_at, bytes, size, err))
		return err->status == KSYM_ENOMEM ? KSYM_ENOMEM : fail_headers(err);
	*notes = (struct ksym_blob){ { KSYM_TAKE(bytes), size }, KSYM_BLOB_HEAP };
	return 0;
}

/* The value of the next note that has this owner; empty if there is none. */
static struct ksym_bytes next_note(struct ksym_cursor *notes, struct ksym_bytes owner)
{
	while (!notes->overrun) {
		const struct ksym_note note = ksym_cursor_note(notes);

		if (ksym_bytes_equal(note.owner, owner))
			return note.value;
	}
	return (struct ksym_bytes){ 0 };
}

static struct ksym_bytes text_among(const struct dump_format *format, struct ksym_bytes notes)
{
	struct ksym_cursor cursor = ksym_cursor_at(notes, 0, format->arch.big_endian);

	return next_note(&cursor, KSYM_LITERAL(OWNER));
}

int ksym_dump_set_vmcoreinfo(struct dump_format *format, struct ksym_bytes text,
			     struct ksym_error *err)
{
	if (!text.size)
		return 0;

	char *copy = strndup((const char *)text.data, ksym_min(text.size, VMCOREINFO_LIMIT));

	if (!copy)
		return ksym_fail_memory(err);
	ksym_blob_release(&format->vmcoreinfo);
	format->vmcoreinfo.bytes = ksym_bytes_of(copy);
	return 0;
}

int ksym_dump_read_vmcoreinfo(struct dump_format *format, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob notes = { 0 };

	return read_notes(format, &notes, err) ?:
		       ksym_dump_set_vmcoreinfo(format, text_among(format, notes.bytes), err);
}

static int recover_on_s390(struct dump_format *format, struct ksym_error *err)
{
	uint8_t note[2 * SMALLEST_PAGE] = { 0 };
	const struct ksym_bytes bytes = { note, sizeof(note) };

	if (format->read_physical(format, S390_NOTE_POINTER, note, 8, KSYM_IGNORE))
		return 0;

	const uint64_t address = ksym_word_at(bytes, 0, 8, true);

	for (size_t at = 0; at < sizeof(note) && address && address % SMALLEST_PAGE == 0;
	     at += SMALLEST_PAGE)
		format->read_physical(format, address + at, note + at, SMALLEST_PAGE, KSYM_IGNORE);
	return ksym_dump_set_vmcoreinfo(format, text_among(format, bytes), err);
}

/* ---- x86-64 and ppc64: one of the kernel's variables points to the note ---- */

struct search {
	struct dump_format *format;
	struct dump_paging *paging; /* NULL on ppc64, whose direct map is all that is needed */
	struct address_range direct_map; /* or a range around it */
	uint64_t image; /* its first address */
	size_t pointers; /* that were tried */
	struct ksym_error failure; /* only a lack of memory or of the library */
};

static bool is_over(const struct search *search)
{
	return search->format->vmcoreinfo.bytes.size || search->failure.status ||
	       search->pointers >= POINTER_LIMIT;
}

static bool read_virtual(struct search *search, uint64_t address, uint8_t *buffer, size_t size)
{
	struct ksym_error why;

	for (size_t done = 0, part; done < size; done += part) {
		uint64_t physical = address + done - PPC64_DIRECT_MAP;

		part = ksym_part_in_page(address + done, size - done);
		if ((!search->paging ||
		     !ksym_paging_translate(search->paging, address + done, &physical, &why)) &&
		    !search->format->read_physical(search->format, physical, buffer + done, part,
						   &why))
			continue;
		if (why.status == KSYM_ENOMEM)
			search->failure = why;
		return false;
	}
	return true;
}

static bool has_neighbour(struct search *search, uint64_t variable, uint64_t value)
{
	uint8_t word[8];

	for (uint64_t at = variable - NEIGHBOUR_DISTANCE; at <= variable + NEIGHBOUR_DISTANCE;
	     at += sizeof(word))
		if (read_virtual(search, at, word, sizeof(word)) &&
		    ksym_word_at((struct ksym_bytes){ word, sizeof(word) }, 0, 8, false) == value)
			return true;
	return false;
}

/*
 * A restart does not clear the memory, so another variable may point to an earlier boot's note. The
 * right one has its size beside the pointer, and describes the image that the CPU has mapped.
 */
static void try_pointer(struct search *search, uint64_t variable, uint64_t pointer)
{
	uint8_t note[2 * SMALLEST_PAGE];
	const struct ksym_bytes bytes = { note, sizeof(note) };
	uint64_t stext;

	search->pointers++;
	if (!read_virtual(search, pointer, note, NOTE_HEADER_SIZE) ||
	    !ksym_bytes_start_with(ksym_bytes_from(bytes, sizeof(Elf64_Nhdr)), KSYM_LITERAL(OWNER)))
		return;

	const uint32_t size = ksym_u32_at(bytes, offsetof(Elf64_Nhdr, n_descsz), false);
	const struct ksym_memory described = { .vmcoreinfo = { note, size } };

	if (size <= sizeof(note) && has_neighbour(search, variable, size) &&
	    read_virtual(search, pointer + NOTE_HEADER_SIZE, note, size) &&
	    ksym_vmcoreinfo_symbol(&described, "_stext", &stext) &&
	    stext - search->image < HUGE_PAGE)
		ksym_dump_set_vmcoreinfo(search->format, described.vmcoreinfo, &search->failure);
}

/* The note starts a page of the direct map. */
static void search_page(struct search *search, uint64_t address)
{
	uint8_t page[SMALLEST_PAGE];

	if (!read_virtual(search, address, page, sizeof(page)))
		return;
	for (size_t at = 0; at < sizeof(page) && !is_over(search); at += 8) {
		const uint64_t word =
			ksym_word_at((struct ksym_bytes){ page, sizeof(page) }, at, 8, false);

		if (word % SMALLEST_PAGE == 0 && is_in_range(search->direct_map, word))
			try_pointer(search, address + at, word);
	}
}

/* From its end, where .bss is. */
static void search_image(struct search *search)
{
	uint64_t physical;

	for (search->image = IMAGE_AREA;
	     ksym_paging_translate(search->paging, search->image, &physical, KSYM_IGNORE);)
		if ((search->image += HUGE_PAGE) == IMAGE_AREA_END)
			return;
	for (uint64_t end = ksym_min64(search->image + IMAGE_LIMIT, IMAGE_AREA_END);
	     end > search->image && !is_over(search); end -= SMALLEST_PAGE)
		search_page(search, end - SMALLEST_PAGE);
}

/* paging.c goes by a VMCOREINFO, so this makes one up that tells only of these tables. */
static void search_tables(struct search *search, uint64_t top_table, bool has_five_levels)
{
	const char *text =
		ksym_sprintf("NUMBER(phys_base)=0\nSYMBOL(_stext)=%" PRIx64
			     "\nSYMBOL(init_top_pgt)=%" PRIx64 "\nNUMBER(pgtable_l5_enabled)=%d\n",
			     UINT64_MAX, (uint64_t)IMAGE_AREA + top_table, has_five_levels);
	const struct ksym_memory memory = { .arch = { EM_X86_64, 8, false },
					    .vmcoreinfo = ksym_bytes_of(text) };

	if (!is_over(search) &&
	    !ksym_paging_open(search->format, &memory, &search->paging, &search->failure))
		search_image(search);
	ksym_paging_free(KSYM_TAKE(search->paging));
}

static int recover_on_x86_64(struct dump_format *format, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob notes = { 0 };
	struct search search = { format, .direct_map = { KERNEL_HALF, IMAGE_AREA - 1 } };

	if (read_notes(format, &notes, err))
		return (int)err->status;

	struct ksym_cursor cursor = ksym_cursor_at(notes.bytes, 0, false);

	for (size_t i = 0; i < CPU_LIMIT; i++) {
		const struct ksym_bytes cpu = next_note(&cursor, KSYM_LITERAL("QEMU\0"));
		const uint64_t table = ksym_word_at(cpu, CR3_AT, 8, false) & CR3_ADDRESS;
		const bool has_five_levels = ksym_word_at(cpu, CR4_AT, 8, false) & CR4_FIVE_LEVELS;

		if (table)
			search_tables(&search, table, has_five_levels);
		if (table & CR3_USER_TABLE)
			search_tables(&search, table - CR3_USER_TABLE, has_five_levels);
	}
	return ksym_fail_as(err, &search.failure);
}

/* Its image starts the memory. Going up, the search meets it before an earlier boot's remains. */
static int recover_on_ppc64(struct dump_format *format, struct ksym_error *err)
{
	struct search search = { format, .direct_map = { PPC64_DIRECT_MAP, PPC64_DIRECT_MAP_LAST },
				 .image = PPC64_DIRECT_MAP };

	for (uint64_t at = 0; at < IMAGE_LIMIT && !is_over(&search); at += SMALLEST_PAGE)
		search_page(&search, search.image + at);

	/* The search reads little-endian words. QEMU may still have written big-endian headers. */
	format->arch.big_endian &= !format->vmcoreinfo.bytes.size;
	return ksym_fail_as(err, &search.failure);
}

/* QEMU's kdump header names no machine but x86 and s390. */
int ksym_dump_recover_vmcoreinfo(struct dump_format *format, struct ksym_error *err)
{
	const uint16_t machine = format->arch.machine;

	if (machine != EM_PPC64 &&
	    (format->arch.big_endian ? recover_on_s390 : recover_on_x86_64)(format, err))
		return (int)err->status;
	if (format->vmcoreinfo.bytes.size || (machine && machine != EM_PPC64))
		return 0;
	return recover_on_ppc64(format, err);
}
