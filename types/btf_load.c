/*
 * Whether the kernel takes a module's BTF. It is more lenient than ksym: it follows few references,
 * and a name may start in the middle of a string. So BTF of another build can pass by luck.
 */
#include "types/types.h"

#ifdef KSYM_WITHOUT_libbpf

int ksym_btf_check_load(struct ksym_bytes btf, struct ksym_bytes distilled,
			struct ksym_types *kernel, struct ksym_error *err)
{
	return ksym_btf_open_split(btf, distilled, kernel, NULL, err);
}

#else

#include "base/text.h"
#include "types/btf.h"

/* MAX_RESOLVE_DEPTH */
#define MODIFIER_LIMIT 32

/* KSYM_NAME_LEN */
#define IDENTIFIER_LIMIT 512

static bool is_identifier(const struct ksym_btf *btf, uint32_t offset)
{
	const char *name = btf->string(btf->handle, offset);

	if (!name || !*name || ksym_is_digit((uint8_t)*name) || strlen(name) > IDENTIFIER_LIMIT)
		return false;
	while (ksym_is_word_char((uint8_t)*name) || *name == '.')
		name++;
	return !*name;
}

static bool is_optional_identifier(const struct ksym_btf *btf, uint32_t offset)
{
	return !offset || is_identifier(btf, offset);
}

static bool is_modifier(const struct btf_type *record)
{
	return btf_is_mod(record) || btf_is_typedef(record);
}

static bool modifiers_end(const struct ksym_btf *btf, const struct btf_type *record)
{
	for (int depth = 0; record && is_modifier(record); depth++)
		record = depth < MODIFIER_LIMIT ? btf->record(btf->handle, record->type) : NULL;
	return record;
}

static bool has_good_members(const struct ksym_btf *btf, const struct btf_type *record)
{
	bool ok = true;

	for (uint16_t i = 0; ok && i < btf_vlen(record); i++)
		if (btf_is_composite(record))
			ok = is_optional_identifier(btf, btf_members(record)[i].name_off);
		else if (btf_is_enum(record))
			ok = is_identifier(btf, btf_enum(record)[i].name_off);
		else
			ok = is_identifier(btf, btf_enum64(record)[i].name_off);
	return ok;
}

static bool kernel_takes(const struct ksym_btf *btf, const struct btf_type *record,
			 uint32_t strings)
{
	const char *name = btf->string(btf->handle, record->name_off);

	(void)strings;
	if (!name || !modifiers_end(btf, record))
		return false;
	switch (btf_kind(record)) {
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
		return is_optional_identifier(btf, record->name_off) &&
		       has_good_members(btf, record);
	case BTF_KIND_TYPEDEF:
	case BTF_KIND_FWD:
	case BTF_KIND_FUNC:
	case BTF_KIND_VAR:
		return is_identifier(btf, record->name_off);
	case BTF_KIND_DATASEC:
	case BTF_KIND_DECL_TAG:
	case BTF_KIND_TYPE_TAG:
		return *name;
	default:
		return true;
	}
}

int ksym_btf_check_load(struct ksym_bytes btf, struct ksym_bytes distilled,
			struct ksym_types *kernel, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_types_freep) struct ksym_types *types = NULL;

	/* libbpf overlooks these two bytes: the version, and flags of which there are none. */
	if (!ksym_bytes_start_with(ksym_bytes_from(btf, offsetof(struct btf_header, version)),
				   KSYM_LITERAL("\1\0")))
		return ksym_fail(err, KSYM_EDAMAGED, "has BTF of an unknown version");
	return ksym_btf_open_tested(btf, distilled, kernel, kernel_takes, &types, err);
}

#endif
