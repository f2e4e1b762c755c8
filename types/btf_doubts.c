/* What some versions of pahole lose or make up. BTF names no version, so its contents must tell. */
#include "types/types.h"

#ifndef KSYM_WITHOUT_libbpf

#include "types/btf.h"

static bool is_void_to_void(const struct ksym_btf *btf, const struct btf_type *record)
{
	const struct btf_type *prototype =
		btf_is_func(record) ? btf->record(btf->handle, record->type) : NULL;

	return prototype && !prototype->type && !btf_vlen(prototype);
}

/* Every architecture whose assembly reaches BTF has one of these in assembly. */
static bool must_have_parameters(const char *function)
{
	static const char *const names[] = { "memcpy", "__memcpy", "copy_page", "__switch_to_asm" };

	for (size_t i = 0; i < KSYM_COUNT(names); i++)
		if (strcmp(function, names[i]) == 0)
			return true;
	return false;
}

/* A module has too few types to tell by, so it is taken to be written like its kernel. */
static struct ksym_btf_encoder encoder_of(struct ksym_btf *btf)
{
	btf = btf->base ?: btf;
	btf = btf->kernel ?: btf;

	KSYM_HOLD(&btf->lock);
	struct ksym_btf_encoder *encoder = &btf->encoder;

	for (uint32_t id = btf->first_id; !encoder->is_known && id < btf->end_id; id++) {
		const struct btf_type *record = btf->record(btf->handle, id);

		encoder->marks_signed_enums |= btf_is_any_enum(record) && btf_kflag(record);
		encoder->describes_assembly |=
			is_void_to_void(btf, record) &&
			must_have_parameters(btf->string(btf->handle, record->name_off));
	}
	encoder->is_known = true;
	return *encoder;
}

static bool may_be_negative(const struct btf_type *record)
{
	for (uint32_t i = 0; !btf_kflag(record) && i < btf_vlen(record); i++)
		if (btf_enum(record)[i].val < 0)
			return true;
	return false;
}

const char *ksym_btf_doubt(struct ksym_type type)
{
	struct ksym_btf *btf = (struct ksym_btf *)type.types;
	const struct btf_type *record = btf->record(btf->handle, (uint32_t)type.id);

	if (is_void_to_void(btf, record) && encoder_of(btf).describes_assembly)
		return "this BTF gives every function in assembly that prototype";
	if (!btf_is_enum(record) || type.is_incomplete)
		return NULL;
	if (record->size > sizeof(uint32_t))
		return "this BTF keeps only the low 32 bits of each value";
	if (may_be_negative(record) && !encoder_of(btf).marks_signed_enums)
		return "this BTF does not tell negative values from large ones";
	return NULL;
}

#endif
