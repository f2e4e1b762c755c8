/*
 * From virtual addresses to physical ones. VMCOREINFO says where the kernel's page tables are and
 * what form they have, and libaddrxlat, which is part of libkdumpfile, walks them. Its own guesses
 * at those facts are not used, since they lag years behind the kernel.
 */
#include "base/library.h"
#include "dump/private.h"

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
	return 0;
}

#ifdef KSYM_WITHOUT_libkdumpfile

int ksym_paging_open(struct dump_format *format, const struct ksym_memory *memory,
		     struct dump_paging **out, struct ksym_error *err)
{
	(void)format;
	(void)memory;
	(void)out;
	return ksym_fail(err, KSYM_EUNSUPPORTED, KSYM_BUILT_WITHOUT("libkdumpfile"));
}

void ksym_paging_free(struct dump_paging *paging)
{
	(void)paging;
}

int ksym_paging_translate(struct dump_paging *paging, uint64_t address, uint64_t *physical,
			  struct ksym_error *err)
{
	(void)address;
	(void)physical;
	return ksym_paging_open(NULL, NULL, &paging, err);
}

#else

#include <libkdumpfile/addrxlat.h>

#define LIBADDRXLAT(X)         \
	X(addrxlat_ctx_new)    \
	X(addrxlat_ctx_decref) \
	X(addrxlat_ctx_add_cb) \
	X(addrxlat_walk)
KSYM_LIBRARY(libaddrxlat, KSYM_SONAME_addrxlat, "crash dumps", LIBADDRXLAT);

#define X86_64_KERNEL_MAP 0xffffffff80000000
#define PPC64_DIRECT_MAP 0xc000000000000000

struct dump_paging {
	struct dump_format *format;
	addrxlat_ctx_t *context;
	addrxlat_param_pgt_t tables; /* with no fields if they cannot be walked */
	uint64_t lowest; /* address that they map */

	/* The kernel's image is contiguous, so it can be read even if the tables cannot. */
	uint64_t image_start, image_end, image_offset;

	struct ksym_error failure; /* of the last read of a table */
};

static uint64_t number_or(const struct ksym_memory *memory, const char *name, uint64_t value)
{
	ksym_vmcoreinfo_number(memory, name, &value);
	return value;
}

/* Tables of one page each, but for the top one, which takes the bits that are left. */
static void set_form(struct dump_paging *paging, addrxlat_pte_format_t format,
		     unsigned int page_bits, unsigned int address_bits)
{
	addrxlat_paging_form_t *form = &paging->tables.pf;

	*form = (addrxlat_paging_form_t){ format, 1, { (unsigned short)page_bits } };
	for (unsigned int bits = page_bits; bits < address_bits; bits += page_bits - 3)
		form->fieldsz[form->nfields++] =
			(unsigned short)ksym_min(page_bits - 3, address_bits - bits);
}

static bool describe_x86_64(struct dump_paging *paging, const struct ksym_memory *memory)
{
	uint64_t *root = &paging->tables.root.addr, base;

	if (!ksym_vmcoreinfo_number(memory, "phys_base", &base))
		return false;
	if (!ksym_vmcoreinfo_symbol(memory, "init_top_pgt", root))
		ksym_vmcoreinfo_symbol(memory, "init_level4_pgt", root);
	paging->image_offset = X86_64_KERNEL_MAP - base;
	paging->image_end = X86_64_KERNEL_MAP + number_or(memory, "KERNEL_IMAGE_SIZE", 0);
	paging->tables.pte_mask = number_or(memory, "sme_mask", 0);
	set_form(paging, ADDRXLAT_PTE_X86_64, 12,
		 number_or(memory, "pgtable_l5_enabled", 0) ? 57 : 48);
	return true;
}

static bool describe_arm64(struct dump_paging *paging, const struct ksym_memory *memory)
{
	const struct ksym_bytes page_size = ksym_vmcoreinfo_text(memory, "PAGESIZE");
	const unsigned int page_bits = ksym_bytes_equal(page_size, KSYM_LITERAL("65536")) ? 16 :
				       ksym_bytes_equal(page_size, KSYM_LITERAL("16384")) ? 14 :
											    12;
	uint64_t bits = number_or(memory, "VA_BITS", 0);
	addrxlat_pte_format_t format = ADDRXLAT_PTE_AARCH64;

	/*
	 * A kernel for 52 bits also runs on a CPU with fewer. It then drops a level, unless its
	 * pages are of 64 KiB: that top table keeps its size.
	 */
	if (page_bits != 16)
		bits = 64 - number_or(memory, "TCR_EL1_T1SZ", 64 - bits);
	if (bits < 36 || bits > 52)
		return false;
	if (page_bits == 16 && number_or(memory, "MAX_PHYSMEM_BITS", 0) == 52)
		format = ADDRXLAT_PTE_AARCH64_LPA;
	else if (page_bits != 16 && bits == 52)
		format = ADDRXLAT_PTE_AARCH64_LPA2;
	paging->lowest = UINT64_MAX << bits;
	set_form(paging, format, page_bits, (unsigned int)bits);
	return ksym_vmcoreinfo_number(memory, "kimage_voffset", &paging->image_offset);
}

/* Before Linux 6.10 the kernel ran at its physical addresses. */
static bool describe_s390(struct dump_paging *paging, const struct ksym_memory *memory)
{
	uint64_t physical, virtual = 0;
	uint8_t entry[8];

	if (ksym_vmcoreinfo_hex(memory, "KERNELOFFPHYS", &physical) &&
	    ksym_vmcoreinfo_hex(memory, "KERNELOFFSET", &virtual))
		paging->image_offset = virtual - physical;

	/* Each entry tells the level of its table. */
	const uint64_t root = ksym_round_down(paging->tables.root.addr - paging->image_offset, 8);

	if (!paging->format->read_physical(paging->format, root, entry, sizeof(entry), KSYM_IGNORE))
		paging->tables.pf = (addrxlat_paging_form_t){ ADDRXLAT_PTE_S390X,
							      3 + (entry[7] >> 2 & 3),
							      { 12, 8, 11, 11, 11, 11 } };
	return true;
}

/* The kernel's part of the address space starts at a whole GiB in all but rare configurations. */
static bool describe_i386(struct dump_paging *paging, const struct ksym_memory *memory)
{
	static const addrxlat_paging_form_t plain = { ADDRXLAT_PTE_IA32, 3, { 12, 10, 10 } };

	paging->image_offset = ksym_round_down(paging->tables.root.addr, 1024 * KSYM_MIB);
	paging->tables.pf = plain;
	if (ksym_vmcoreinfo_text(memory, "CONFIG_X86_PAE").size)
		set_form(paging, ADDRXLAT_PTE_IA32_PAE, 12, 32);
	return true;
}

/* False if not even the image can be found. */
static bool describe(struct dump_paging *paging, const struct ksym_memory *memory)
{
	switch (memory->arch.machine) {
	case EM_X86_64:
		return describe_x86_64(paging, memory);
	case EM_386:
		return describe_i386(paging, memory);
	case EM_AARCH64:
		return describe_arm64(paging, memory);
	case EM_S390:
		return describe_s390(paging, memory);
	case EM_PPC64:
		paging->image_offset = PPC64_DIRECT_MAP;
		return true;
	case EM_RISCV:
		return ksym_vmcoreinfo_number(memory, "va_kernel_pa_offset", &paging->image_offset);
	default:
		return false;
	}
}

/* VMCOREINFO does not give the image's end, but these lie in it. */
static void find_image(struct dump_paging *paging, const struct ksym_memory *memory)
{
	static const char *const names[] = { "swapper_pg_dir", "init_uts_ns", "prb", "log_buf",
					     "node_online_map" };

	ksym_vmcoreinfo_symbol(memory, "_stext", &paging->image_start);
	for (size_t i = 0; i < KSYM_COUNT(names); i++) {
		uint64_t address = 0;

		ksym_vmcoreinfo_symbol(memory, names[i], &address);
		paging->image_end =
			ksym_max64(paging->image_end, ksym_round_up(address + 1, SMALLEST_PAGE));
	}
}

static void put_table(const addrxlat_buffer_t *buffer)
{
	free(buffer->priv);
}

static addrxlat_status get_table(const addrxlat_cb_t *callbacks, addrxlat_buffer_t *buffer)
{
	struct dump_paging *paging = callbacks->priv;
	struct dump_format *format = paging->format;
	const uint64_t start = ksym_round_down(buffer->addr.addr, SMALLEST_PAGE);
	KSYM_FREED void *page = malloc(SMALLEST_PAGE);

	if (page ? format->read_physical(format, start, page, SMALLEST_PAGE, &paging->failure) :
		   ksym_fail_memory(&paging->failure))
		return ADDRXLAT_ERR_NODATA;
	buffer->addr.addr = start;
	buffer->ptr = buffer->priv = KSYM_TAKE(page);
	buffer->size = SMALLEST_PAGE;
	buffer->byte_order = format->arch.big_endian ? ADDRXLAT_BIG_ENDIAN : ADDRXLAT_LITTLE_ENDIAN;
	buffer->put_page = put_table;
	return ADDRXLAT_OK;
}

static unsigned long reads_physical(const addrxlat_cb_t *callbacks)
{
	(void)callbacks;
	return ADDRXLAT_CAPS(ADDRXLAT_MACHPHYSADDR);
}

int ksym_paging_open(struct dump_format *format, const struct ksym_memory *memory,
		     struct dump_paging **out, struct ksym_error *err)
{
	if (libaddrxlat_load(err))
		return (int)err->status;

	struct dump_paging *paging = *out = calloc(1, sizeof(*paging));

	if (!paging || !(paging->context = libaddrxlat.addrxlat_ctx_new()))
		return ksym_fail_memory(err);

	addrxlat_cb_t *callbacks = libaddrxlat.addrxlat_ctx_add_cb(paging->context);

	if (!callbacks)
		return ksym_fail_memory(err);
	callbacks->priv = paging;
	callbacks->get_page = get_table;
	callbacks->read_caps = reads_physical;
	paging->format = format;
	paging->tables.root.as = ADDRXLAT_MACHPHYSADDR;
	ksym_vmcoreinfo_symbol(memory, "swapper_pg_dir", &paging->tables.root.addr);
	if (describe(paging, memory)) {
		paging->tables.root.addr -= paging->image_offset;
		find_image(paging, memory);
	} else {
		paging->tables.pf.nfields = 0;
	}
	return 0;
}

void ksym_paging_free(struct dump_paging *paging)
{
	if (paging && paging->context)
		libaddrxlat.addrxlat_ctx_decref(paging->context);
	free(paging);
}

static int walk(struct dump_paging *paging, uint64_t address, uint64_t *physical,
		struct ksym_error *err)
{
	const addrxlat_meth_t method = { ADDRXLAT_PGT, ADDRXLAT_MACHPHYSADDR,
					 .param.pgt = paging->tables };
	addrxlat_step_t step = { paging->context, .meth = &method, .base.addr = address };

	if (!paging->tables.pf.nfields)
		return ksym_fail(
			err, KSYM_EUNSUPPORTED,
			"cannot be read, since ksym cannot follow this dump's page tables (%s)",
			ksym_arch_describe(paging->format->arch));
	paging->failure.status = KSYM_OK;
	if (address >= paging->lowest && libaddrxlat.addrxlat_walk(&step) == ADDRXLAT_OK) {
		*physical = step.base.addr;
		return 0;
	}
	return ksym_fail_as(err, &paging->failure) ?:
						     ksym_fail(err, KSYM_NOT_MAPPED, "is not mapped");
}

int ksym_paging_translate(struct dump_paging *paging, uint64_t address, uint64_t *physical,
			  struct ksym_error *err)
{
	const int rc = walk(paging, address, physical, err);

	if (!rc || rc == KSYM_NOT_MAPPED || address < paging->image_start ||
	    address >= paging->image_end)
		return rc;
	*physical = address - paging->image_offset;
	return 0;
}

#endif
