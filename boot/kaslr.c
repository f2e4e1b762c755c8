/* The arithmetic from where a boot had its core kernel to a table's values. */
#include "boot/boot.h"

bool ksym_link_bias(const struct ksym_kaslr *kaslr, const struct ksym_table *table,
		    struct ksym_arch arch, uint64_t *bias)
{
	uint64_t text;

	*bias = 0;
	if (!table->header->identity.relative)
		return true;
	if (!ksym_arch_info(arch)->link_address ||
	    (!ksym_table_boundary(table, KSYM_AT_TEXT, &text) &&
	     !ksym_table_boundary(table, KSYM_AT_STEXT, &text)))
		return false;
	*bias = (kaslr->base ?: ksym_arch_info(arch)->link_address) - text;
	return true;
}

bool ksym_kaslr_bias_by_anchor(const struct ksym_kaslr *kaslr, const struct ksym_table *table,
			       uint64_t *bias)
{
	uint64_t value;

	if (kaslr->stext && ksym_table_boundary(table, KSYM_AT_STEXT, &value))
		*bias = kaslr->stext - value;
	else if (kaslr->text && ksym_table_boundary(table, KSYM_AT_TEXT, &value))
		*bias = kaslr->text - value;
	else
		return false;
	return true;
}

void ksym_kaslr_from_bias(struct ksym_kaslr *kaslr, const struct ksym_table *table, uint64_t bias)
{
	uint64_t value;

	if (!bias && !table->header->identity.relative)
		kaslr->has_offset = true;
	else if (ksym_table_boundary(table, KSYM_AT_STEXT, &value))
		kaslr->stext = value + bias;
	else if (ksym_table_boundary(table, KSYM_AT_TEXT, &value))
		kaslr->text = value + bias;
}
