/*
 * Translates a dump's virtual addresses. libaddrxlat, which is part of libkdumpfile, walks the page
 * tables of the architectures that it knows.
 */
#include "dump/paging.h"

#include "base/library.h"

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

struct dump_paging {
	struct dump_format *format;
	struct paging_form form;
	struct ksym_error refusal; /* why the tables are not used */

	addrxlat_ctx_t *context;
	struct ksym_error failure; /* of the library's last read of a table */
};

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

static int walk_with_library(struct dump_paging *paging, uint64_t root, uint64_t address,
			     uint64_t *physical, struct ksym_error *err)
{
	static const addrxlat_pte_format_t formats[ENTRY_ARM] = {
		[ENTRY_X86_64] = ADDRXLAT_PTE_X86_64,
		[ENTRY_I386] = ADDRXLAT_PTE_IA32,
		[ENTRY_I386_PAE] = ADDRXLAT_PTE_IA32_PAE,
		[ENTRY_ARM64] = ADDRXLAT_PTE_AARCH64,
		[ENTRY_ARM64_LPA] = ADDRXLAT_PTE_AARCH64_LPA,
		[ENTRY_ARM64_LPA2] = ADDRXLAT_PTE_AARCH64_LPA2,
		[ENTRY_S390] = ADDRXLAT_PTE_S390X,
	};
	const struct page_tables *tables = &paging->form.tables;
	addrxlat_meth_t method = {
		ADDRXLAT_PGT,
		ADDRXLAT_MACHPHYSADDR,
		.param.pgt = { .root = { root, ADDRXLAT_MACHPHYSADDR },
			       .pte_mask = tables->encryption_mask,
			       .pf = { formats[tables->format], tables->field_count, { 0 } } },
	};
	addrxlat_step_t step = { paging->context, .meth = &method, .base.addr = address };

	for (size_t i = 0; i < tables->field_count; i++)
		method.param.pgt.pf.fieldsz[i] = tables->field_bits[i];
	paging->failure.status = KSYM_OK;
	if (libaddrxlat.addrxlat_walk(&step) != ADDRXLAT_OK)
		return ksym_fail_as(err, &paging->failure) ?: fail_not_mapped(err);
	*physical = step.base.addr;
	return 0;
}

static int walk(struct dump_paging *paging, uint64_t image_offset, uint64_t address,
		uint64_t *physical, struct ksym_error *err)
{
	const struct page_tables *tables = &paging->form.tables;
	const uint64_t root = tables->root - image_offset;

	if (root % sizeof(uint64_t) || !is_in_range(tables->reach, address))
		return fail_not_mapped(err);
	if (tables->format < ENTRY_ARM)
		return walk_with_library(paging, root, address, physical, err);
	return ksym_paging_walk(paging->format, tables, root, address, physical, err);
}

/* Tables that are read in the right place and form lead to where the image is said to be. */
static int check_tables(struct dump_paging *paging, uint64_t image_offset, uint64_t address,
			struct ksym_error *err)
{
	uint64_t physical = 0;

	return walk(paging, image_offset, address, &physical, err) ?:
		       physical == address - image_offset	   ? 0 :
								     fail_not_mapped(err);
}

/* On a 32-bit machine there are few enough places to try each. */
static int find_image_offset(struct dump_paging *paging, uint64_t in_image, struct ksym_error *err)
{
	struct paging_form *form = &paging->form;
	struct ksym_error why, damage = { 0 };
	size_t found = 0;

	for (uint64_t at = in_image % form->offset_step; at <= UINT32_MAX;
	     at += form->offset_step) {
		const int rc = check_tables(paging, in_image - at, in_image, &why);

		if (!rc) {
			form->image_offset = in_image - at;
			found++;
		} else if (rc == KSYM_ENOMEM) {
			return ksym_fail_memory(err);
		} else if (rc != KSYM_NOT_MAPPED && rc != KSYM_FILTERED_OUT) {
			damage = why;
		}
	}
	if (found == 1)
		return 0;

	/* Not KSYM_EUNSUPPORTED: the virtual addresses in such a file's headers are guesses. */
	form->image = (struct address_range){ 0 };
	if (found || !ksym_fail_as(&paging->refusal, &damage))
		ksym_error_set(&paging->refusal, KSYM_EDAMAGED,
			       "cannot be read, since the dump holds the page tables of %s",
			       found ? "more than one kernel" : "no kernel in its first 4 GiB");
	return 0;
}

static void refuse_tables(struct dump_paging *paging, const char *why)
{
	ksym_error_set(&paging->refusal, KSYM_EUNSUPPORTED, "cannot be read, since %s (%s)", why,
		       ksym_arch_describe(paging->format->arch));
}

static int settle_form(struct dump_paging *paging, const struct ksym_memory *memory,
		       struct ksym_error *err)
{
	const struct paging_form *form = &paging->form;
	uint64_t in_image = form->tables.root;
	const bool can_check = ksym_vmcoreinfo_symbol(memory, "init_uts_ns", &in_image) &&
			       !is_in_range(form->direct_map, in_image);

	if (form->offset_step)
		return find_image_offset(paging, in_image, err);
	if (!form->tables.format)
		refuse_tables(paging, "ksym cannot follow this dump's page tables");
	else if (can_check &&
		 check_tables(paging, form->image_offset, in_image, err) == KSYM_NOT_MAPPED)
		refuse_tables(
			paging,
			"the dump's page tables are corrupted or of a form that ksym does not know");
	return 0;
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
	paging->form = ksym_paging_form(format, memory);
	return settle_form(paging, memory, err);
}

void ksym_paging_free(struct dump_paging *paging)
{
	if (paging && paging->context)
		libaddrxlat.addrxlat_ctx_decref(paging->context);
	free(paging);
}

int ksym_paging_translate(struct dump_paging *paging, uint64_t address, uint64_t *physical,
			  struct ksym_error *err)
{
	const struct paging_form *form = &paging->form;

	if (is_in_range(form->bolted, address))
		return ksym_fail(
			err, KSYM_EUNSUPPORTED,
			"cannot be read, since only the MMU's hash table tells what is mapped there");
	if (~address & form->tag_mask &&
	    !walk(paging, form->image_offset, address | form->tag_mask, physical, KSYM_IGNORE))
		return ksym_fail(
			err, KSYM_EUNSUPPORTED,
			"cannot be read, since the dump does not say whether its top byte is a tag of KASAN's");
	if (!is_in_range(form->direct_map, address)) {
		const int rc = ksym_fail_as(err, &paging->refusal) ?:
				       walk(paging, form->image_offset, address, physical, err);

		if (!rc || rc == KSYM_NOT_MAPPED || !is_in_range(form->image, address))
			return rc;
	}
	*physical = address - form->image_offset;
	return 0;
}

#endif
