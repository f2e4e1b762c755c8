/*
 * Where each architecture's page tables are and what form they have, from VMCOREINFO. The guesses
 * of libaddrxlat at those facts are not used, since they lag years behind the kernel.
 */
#include "dump/paging.h"

#define X86_64_KERNEL_MAP 0xffffffff80000000

#define PPC64_RADIX_ROOT_FLAGS 0x8000000000000009 /* present, and the next index has 9 bits */
#define PPC64_ENTRY_FLAGS 0xc0000000000000ff

uint16_t ksym_vmcoreinfo_machine(const struct ksym_memory *memory)
{
	static const struct {
		const char *key;
		uint16_t machine;
	} telling_keys[] = {
		{ "NUMBER(phys_base)", EM_X86_64 },   { "NUMBER(kimage_voffset)", EM_AARCH64 },
		{ "SYMBOL(lowcore_ptr)", EM_S390 },   { "NUMBER(phys_ram_base)", EM_RISCV },
		{ "SYMBOL(vmemmap_list)", EM_PPC64 }, { "CONFIG_X86_PAE", EM_386 },
		{ "CONFIG_ARM_LPAE", EM_ARM },
	};

	for (size_t i = 0; i < KSYM_COUNT(telling_keys); i++)
		if (ksym_vmcoreinfo_text(memory, telling_keys[i].key).size)
			return telling_keys[i].machine;

	/* Without LPAE, arm has no key of its own. But only its top table precedes its text. */
	uint64_t root = 0, text = 0;

	ksym_vmcoreinfo_symbol(memory, "swapper_pg_dir", &root);
	ksym_vmcoreinfo_symbol(memory, "_stext", &text);
	return root % 0x10000 == 0x4000 && root < text && text <= UINT32_MAX ? EM_ARM : 0;
}

static uint64_t number_or(const struct ksym_memory *memory, const char *name, uint64_t value)
{
	ksym_vmcoreinfo_number(memory, name, &value);
	return value;
}

static uint8_t page_bits_of(const struct ksym_memory *memory)
{
	const struct ksym_bytes size = ksym_vmcoreinfo_text(memory, "PAGESIZE");

	return ksym_bytes_equal(size, KSYM_LITERAL("65536")) ? 16 :
	       ksym_bytes_equal(size, KSYM_LITERAL("16384")) ? 14 :
							       12;
}

static void set_fields(struct page_tables *tables, enum entry_format format, const uint8_t *bits,
		       size_t count)
{
	tables->format = format;
	tables->field_count = (uint8_t)count;
	memcpy(tables->field_bits, bits, count);
}

/* Tables of one page each, but for the top one, which takes the bits that are left. */
static void set_even_fields(struct page_tables *tables, enum entry_format format, uint8_t page_bits,
			    uint64_t address_bits)
{
	set_fields(tables, format, &page_bits, 1);
	for (uint64_t bits = page_bits; bits < address_bits; bits += page_bits - 3U)
		tables->field_bits[tables->field_count++] =
			(uint8_t)ksym_min(page_bits - 3U, address_bits - bits);
}

/* The first entry of the top table, on a machine whose entries are big-endian. */
static bool read_first_entry(struct dump_format *format, const struct paging_form *form,
			     uint64_t *entry)
{
	const uint64_t root = ksym_round_down(form->tables.root - form->image_offset, 8);
	uint8_t raw[8] = { 0 };
	const int rc = format->read_physical(format, root, raw, sizeof(raw), KSYM_IGNORE);

	*entry = ksym_word_at((struct ksym_bytes){ raw, sizeof(raw) }, 0, 8, true);
	return !rc;
}

static bool describe_x86_64(struct paging_form *form, const struct ksym_memory *memory)
{
	struct page_tables *tables = &form->tables;
	uint64_t base;

	if (!ksym_vmcoreinfo_number(memory, "phys_base", &base))
		return false;
	if (!ksym_vmcoreinfo_symbol(memory, "init_top_pgt", &tables->root))
		ksym_vmcoreinfo_symbol(memory, "init_level4_pgt", &tables->root);
	form->image_offset = X86_64_KERNEL_MAP - base;
	form->image.last = X86_64_KERNEL_MAP + number_or(memory, "KERNEL_IMAGE_SIZE", 0) - 1;
	tables->encryption_mask = number_or(memory, "sme_mask", 0);
	set_even_fields(tables, ENTRY_X86_64, 12,
			number_or(memory, "pgtable_l5_enabled", 0) ? 57 : 48);
	return true;
}

/* The offset is CONFIG_PAGE_OFFSET, which VMCOREINFO does not give. */
static bool describe_i386(struct paging_form *form, const struct ksym_memory *memory)
{
	form->offset_step = 128 * KSYM_MIB;
	if (ksym_vmcoreinfo_text(memory, "CONFIG_X86_PAE").size)
		set_even_fields(&form->tables, ENTRY_I386_PAE, 12, 32);
	else
		set_fields(&form->tables, ENTRY_I386, (const uint8_t[]){ 12, 10, 10 }, 3);
	return true;
}

/* The offset depends on where the board has its RAM. */
static bool describe_arm(struct paging_form *form, const struct ksym_memory *memory)
{
	form->offset_step = 2 * KSYM_MIB;
	if (ksym_vmcoreinfo_text(memory, "CONFIG_ARM_LPAE").size)
		set_even_fields(&form->tables, ENTRY_ARM_LPAE, 12, 32);
	else
		set_fields(&form->tables, ENTRY_ARM, (const uint8_t[]){ 12, 8, 12 }, 3);
	return !memory->arch.big_endian;
}

static bool describe_arm64(struct paging_form *form, const struct ksym_memory *memory)
{
	const uint8_t page_bits = page_bits_of(memory);
	uint64_t bits = number_or(memory, "VA_BITS", 0);
	enum entry_format format = ENTRY_ARM64;

	/*
	 * A kernel for 52 bits also runs on a CPU with fewer. It then drops a level, unless its
	 * pages are of 64 KiB: that top table keeps its size.
	 */
	if (page_bits != 16)
		bits = 64 - number_or(memory, "TCR_EL1_T1SZ", 64 - bits);
	if (bits < 36 || bits > 52)
		return false;
	if (page_bits == 16 && number_or(memory, "MAX_PHYSMEM_BITS", 0) == 52)
		format = ENTRY_ARM64_LPA;
	else if (page_bits != 16 && bits == 52)
		format = ENTRY_ARM64_LPA2;
	form->tables.reach.first = UINT64_MAX << bits;
	form->tag_mask = UINT64_MAX << 56;
	set_even_fields(&form->tables, format, page_bits, bits);
	return ksym_vmcoreinfo_number(memory, "kimage_voffset", &form->image_offset);
}

/* Before Linux 6.10 the kernel ran at its physical addresses. */
static bool describe_s390(struct paging_form *form, const struct ksym_memory *memory,
			  struct dump_format *format)
{
	uint64_t physical, virtual = 0, entry;

	if (ksym_vmcoreinfo_hex(memory, "KERNELOFFPHYS", &physical) &&
	    ksym_vmcoreinfo_hex(memory, "KERNELOFFSET", &virtual))
		form->image_offset = virtual - physical;

	/* Each entry tells the level of its table. */
	if (read_first_entry(format, form, &entry))
		set_fields(&form->tables, ENTRY_S390, (const uint8_t[]){ 12, 8, 11, 11, 11, 11 },
			   3 + (entry >> 2 & 3));
	return true;
}

/*
 * One kernel serves both MMUs, and only newer ones say which they found. But the first entry tells:
 * radix has the direct map there, and hash has nothing. Before Linux 5.2 hash had vmalloc space
 * there, in tables whose sizes changed from one version to the next.
 */
static bool describe_ppc64(struct paging_form *form, const struct ksym_memory *memory,
			   struct dump_format *format)
{
	static const struct ppc64_mmu {
		uint8_t field_bits[5];
		uint64_t vmalloc, bolted;
	} radix[] = {
		{ { 12, 9, 9, 9, 13 }, 0xc008000000000000, 0 },
		{ { 16, 5, 9, 9, 13 }, 0xc008000000000000, 0 },
	}, hash[] = {
		{ { 12, 9, 7, 9, 9 }, 0xc0003d0000000000, 0xc0003e0000000000 },
		{ { 16, 8, 10, 10, 8 }, 0xc008000000000000, 0xc00a000000000000 },
	};
	const uint64_t last = 0xc00fffffffffffff;
	uint64_t entry;

	form->image_offset = PPC64_DIRECT_MAP;
	if (memory->arch.big_endian || !read_first_entry(format, form, &entry) ||
	    (entry && (entry & PPC64_ENTRY_FLAGS) != PPC64_RADIX_ROOT_FLAGS))
		return true;

	const struct ppc64_mmu *mmu = &(entry ? radix : hash)[page_bits_of(memory) == 16];

	set_fields(&form->tables, ENTRY_PPC64, mmu->field_bits, KSYM_COUNT(mmu->field_bits));
	form->direct_map = (struct address_range){ PPC64_DIRECT_MAP, mmu->vmalloc - 1 };
	form->tables.reach = (struct address_range){ mmu->vmalloc, last };
	if (mmu->bolted)
		form->bolted = (struct address_range){ mmu->bolted, last };
	return true;
}

static bool describe_riscv(struct paging_form *form, const struct ksym_memory *memory)
{
	const uint64_t bits = number_or(memory, "VA_BITS", 0);

	if (bits == 39 || bits == 48 || bits == 57) {
		form->tables.reach.first = UINT64_MAX << (bits - 1);
		set_even_fields(&form->tables, ENTRY_RISCV, 12, bits);
	}
	return ksym_vmcoreinfo_number(memory, "va_kernel_pa_offset", &form->image_offset);
}

/* False if not even the image can be found. */
static bool describe(struct paging_form *form, const struct ksym_memory *memory,
		     struct dump_format *format)
{
	switch (memory->arch.machine) {
	case EM_X86_64:
		return describe_x86_64(form, memory);
	case EM_386:
		return describe_i386(form, memory);
	case EM_ARM:
		return describe_arm(form, memory);
	case EM_AARCH64:
		return describe_arm64(form, memory);
	case EM_S390:
		return describe_s390(form, memory, format);
	case EM_PPC64:
		return describe_ppc64(form, memory, format);
	case EM_RISCV:
		return describe_riscv(form, memory);
	default:
		return false;
	}
}

/* VMCOREINFO does not give the image's end, but these lie in it. */
static void find_image(struct address_range *image, const struct ksym_memory *memory)
{
	static const char *const names[] = { "swapper_pg_dir", "init_uts_ns", "prb", "log_buf",
					     "node_online_map" };

	if (!ksym_vmcoreinfo_symbol(memory, "_stext", &image->first))
		image->first = UINT64_MAX;
	for (size_t i = 0; i < KSYM_COUNT(names); i++) {
		uint64_t address;

		if (ksym_vmcoreinfo_symbol(memory, names[i], &address))
			image->last = ksym_max64(image->last, address | (SMALLEST_PAGE - 1));
	}
}

struct paging_form ksym_paging_form(struct dump_format *format, const struct ksym_memory *memory)
{
	struct paging_form form = {
		.tables.reach.last = memory->arch.word_size == 4 ? UINT32_MAX : UINT64_MAX,
	};

	ksym_vmcoreinfo_symbol(memory, "swapper_pg_dir", &form.tables.root);
	if (!describe(&form, memory, format))
		return (struct paging_form){ 0 };
	find_image(&form.image, memory);
	return form;
}
