/* BTF's records as types. */
#include "base/hash.h"

#ifndef KSYM_WITHOUT_libbpf

#include "types/btf.h"

/* An index of the names takes as long to build as this many searches without one. */
#define SEARCHES_WITHOUT_INDEX 8

/* Callers compare each type of a name with the others. */
#define NAMESAKE_LIMIT 4096

static struct ksym_btf *btf_of(struct ksym_type type)
{
	return (struct ksym_btf *)type.types;
}

static const struct btf_type *record_at(const struct ksym_btf *btf, uint64_t id)
{
	return btf->record(btf->handle, (uint32_t)id);
}

static const char *name_at(const struct ksym_btf *btf, uint32_t offset)
{
	return btf->string(btf->handle, offset);
}

/* A function has the parameters and the result of its prototype. */
static const struct btf_type *record_of(struct ksym_type type)
{
	const struct btf_type *record = record_at(btf_of(type), type.id);

	return btf_is_func(record) ? record_at(btf_of(type), record->type) : record;
}

static bool is_ellipsis(const struct btf_type *prototype, uint64_t position)
{
	return position + 1 == btf_vlen(prototype) && !btf_params(prototype)[position].type;
}

static enum ksym_type_kind kind_of(const struct btf_type *record)
{
	static const enum ksym_type_kind kinds[] = {
		[BTF_KIND_UNKN] = KSYM_TYPE_VOID,	    [BTF_KIND_INT] = KSYM_TYPE_INTEGER,
		[BTF_KIND_PTR] = KSYM_TYPE_POINTER,	    [BTF_KIND_ARRAY] = KSYM_TYPE_ARRAY,
		[BTF_KIND_STRUCT] = KSYM_TYPE_STRUCT,	    [BTF_KIND_UNION] = KSYM_TYPE_UNION,
		[BTF_KIND_ENUM] = KSYM_TYPE_ENUM,	    [BTF_KIND_TYPEDEF] = KSYM_TYPE_TYPEDEF,
		[BTF_KIND_VOLATILE] = KSYM_TYPE_QUALIFIER,  [BTF_KIND_CONST] = KSYM_TYPE_QUALIFIER,
		[BTF_KIND_RESTRICT] = KSYM_TYPE_QUALIFIER,  [BTF_KIND_FUNC] = KSYM_TYPE_FUNCTION,
		[BTF_KIND_FUNC_PROTO] = KSYM_TYPE_FUNCTION, [BTF_KIND_VAR] = KSYM_TYPE_VARIABLE,
		[BTF_KIND_FLOAT] = KSYM_TYPE_FLOAT,	    [BTF_KIND_ENUM64] = KSYM_TYPE_ENUM,
	};

	if (btf_is_fwd(record))
		return btf_kflag(record) ? KSYM_TYPE_UNION : KSYM_TYPE_STRUCT;
	return btf_kind(record) < KSYM_COUNT(kinds) ? kinds[btf_kind(record)] : KSYM_TYPE_NONE;
}

static void add_details(struct ksym_type *type, const struct btf_type *record)
{
	switch (type->kind) {
	case KSYM_TYPE_VOID:
		type->name = "void";
		break;
	case KSYM_TYPE_INTEGER:
	case KSYM_TYPE_FLOAT:
		type->size = record->size;
		type->is_signed = btf_is_float(record) || btf_int_encoding(record) & BTF_INT_SIGNED;
		break;
	case KSYM_TYPE_POINTER:
		type->size = btf_of(*type)->pointer_size;
		break;
	case KSYM_TYPE_ARRAY:
		type->length = btf_array(record)->nelems;
		break;
	case KSYM_TYPE_STRUCT:
	case KSYM_TYPE_UNION:
		type->is_incomplete = btf_is_fwd(record);
		type->size = type->is_incomplete ? 0 : record->size;
		break;
	case KSYM_TYPE_ENUM:
		type->is_incomplete = !btf_vlen(record);
		type->size = record->size;
		type->is_signed = btf_kflag(record);
		break;
	case KSYM_TYPE_QUALIFIER:
		type->name = btf_is_const(record)    ? "const" :
			     btf_is_volatile(record) ? "volatile" :
						       "restrict";
		break;
	case KSYM_TYPE_FUNCTION:
		record = record_of(*type);
		type->is_variadic = btf_vlen(record) && is_ellipsis(record, btf_vlen(record) - 1U);
		break;
	default:
		break;
	}
}

static uint32_t next_named(struct ksym_btf *btf, const char *name, uint32_t after);
static struct ksym_type type_at(struct ksym_btf *btf, uint32_t id);

/* A summary gives only the name and the size of the kernel's structs, unions and enums. */
static struct ksym_type in_kernel(struct ksym_btf *kernel, struct ksym_type type)
{
	struct ksym_type whole = { 0 };
	size_t count = 0;

	if (!*type.name || !ksym_type_has_body(type))
		return type;
	for (uint32_t id = 0; kernel && (id = next_named(kernel, type.name, id));) {
		const struct ksym_type each = type_at(kernel, id);

		if (each.kind == type.kind && !each.is_incomplete &&
		    strcmp(each.name, type.name) == 0 && (!type.size || type.size == each.size)) {
			whole = each;
			count++;
		}
	}
	type.is_incomplete = true;
	return count == 1 ? whole : type;
}

static struct ksym_type type_at(struct ksym_btf *btf, uint32_t id)
{
	const struct btf_type *record = record_at(btf, id);

	/* Tags such as __user and __rcu change nothing in a layout. */
	for (size_t depth = 0; btf_is_type_tag(record) && depth < KSYM_TYPE_DEPTH_LIMIT; depth++)
		record = record_at(btf, id = record->type);
	if (id < btf->first_id && btf->base)
		btf = btf->base;

	struct ksym_type type = { kind_of(record), name_at(btf, record->name_off),
				  .types = &btf->types, .id = id };

	if (!type.kind)
		return (struct ksym_type){ 0 };
	add_details(&type, record);
	return btf->is_distilled ? in_kernel(btf->kernel, type) : type;
}

struct ksym_type ksym_btf_target(struct ksym_type type)
{
	const struct btf_type *record = record_of(type);

	return type_at(btf_of(type), btf_is_array(record) ? btf_array(record)->type : record->type);
}

static void read_member(struct ksym_btf *btf, const struct btf_type *record, uint32_t position,
			struct ksym_type_member *member)
{
	const struct btf_member *raw = &btf_members(record)[position];
	const struct btf_type *type = record_at(btf, raw->type);

	member->name = name_at(btf, raw->name_off);
	member->type = type_at(btf, raw->type);
	member->bit_offset = btf_member_bit_offset(record, position);
	member->bit_size = btf_member_bitfield_size(record, position);

	/* The older form of a bit field is an integer type of that width. */
	if (!btf_kflag(record) && btf_is_int(type) && btf_int_bits(type) < type->size * 8) {
		member->bit_offset += btf_int_offset(type);
		member->bit_size = btf_int_bits(type);
	}
}

static const char *enumerator_name(const struct ksym_btf *btf, const struct btf_type *record,
				   uint32_t position)
{
	return name_at(btf, btf_is_enum(record) ? btf_enum(record)[position].name_off :
						  btf_enum64(record)[position].name_off);
}

static uint64_t enumerator_value(const struct btf_type *record, uint32_t position)
{
	if (btf_is_enum64(record))
		return btf_enum64_value(&btf_enum64(record)[position]);

	const int32_t value = btf_enum(record)[position].val;

	return btf_kflag(record) ? (uint64_t)value : (uint32_t)value;
}

bool ksym_btf_next(struct ksym_type type, struct ksym_type_member *member)
{
	struct ksym_btf *btf = btf_of(type);
	const struct btf_type *record = record_of(type);
	const uint32_t position = (uint32_t)member->position;

	if (position >= btf_vlen(record) ||
	    (type.kind == KSYM_TYPE_FUNCTION && is_ellipsis(record, position)))
		return false;
	member->position++;
	if (type.kind == KSYM_TYPE_FUNCTION) {
		member->name = name_at(btf, btf_params(record)[position].name_off);
		member->type = type_at(btf, btf_params(record)[position].type);
	} else if (type.kind == KSYM_TYPE_ENUM) {
		member->name = enumerator_name(btf, record, position);
		member->value = enumerator_value(record, position);
	} else {
		read_member(btf, record, position, member);
	}
	return true;
}

/* A record's names are its own, then those of its enumerators. NULL after the last. */
static inline const char *nth_name(const struct ksym_btf *btf, const struct btf_type *record,
				   uint32_t n)
{
	if (!n)
		return kind_of(record) ? name_at(btf, record->name_off) : NULL;
	return btf_is_any_enum(record) && n <= btf_vlen(record) ?
		       enumerator_name(btf, record, n - 1) :
		       NULL;
}

static inline bool has_name(const struct ksym_btf *btf, uint32_t id, const char *name)
{
	const struct btf_type *record = record_at(btf, id);
	const char *own;

	/* Half of all records have no name, and a search passes over every one. */
	if (!record->name_off && !btf_is_any_enum(record))
		return false;
	for (uint32_t n = 0; (own = nth_name(btf, record, n)); n++)
		if (*own == *name && strcmp(own, name) == 0)
			return true;
	return false;
}

/* Leaves none if memory runs out, which costs only time. */
static void index_names(struct ksym_btf *btf)
{
	for (uint32_t id = btf->first_id; id < btf->end_id; id++) {
		const struct btf_type *record = record_at(btf, id);
		const char *name;

		for (uint32_t n = 0; (name = nth_name(btf, record, n)); n++) {
			if (*name && !ksym_index_add(&btf->names, ksym_hash_string(name), id)) {
				free(KSYM_TAKE(btf->names.slots));
				return;
			}
		}
	}
}

static bool has_index(struct ksym_btf *btf, bool is_new_search)
{
	KSYM_HOLD(&btf->lock);

	if (is_new_search && btf->searches++ == SEARCHES_WITHOUT_INDEX)
		index_names(btf);
	return btf->names.slots;
}

/* The lowest id above `after` whose record has the name, or 0. */
static uint32_t next_named(struct ksym_btf *btf, const char *name, uint32_t after)
{
	size_t next = btf->end_id;

	if (has_index(btf, !after)) {
		struct ksym_probe probe = ksym_index_probe(&btf->names, ksym_hash_string(name));

		for (size_t id; ksym_probe_next(&probe, &id);)
			if (id > after && id < next && has_name(btf, (uint32_t)id, name))
				next = id;
	} else {
		next = after ? after + 1 : btf->first_id;
		while (next < btf->end_id && !has_name(btf, (uint32_t)next, name))
			next++;
	}
	return next < btf->end_id ? (uint32_t)next : 0;
}

int ksym_btf_find(struct ksym_types *types, const char *name, struct ksym_type_list *found,
		  struct ksym_error *err)
{
	struct ksym_btf *btf = (struct ksym_btf *)types;
	size_t count = 0;

	for (uint32_t id = 0; (id = next_named(btf, name, id));) {
		if (++count > NAMESAKE_LIMIT)
			return ksym_fail(err, KSYM_ELIMIT, "has over %d types named %s",
					 NAMESAKE_LIMIT, name);
		if (!ksym_push(found, type_at(btf, id)))
			return ksym_fail_memory(err);
	}
	return 0;
}

void ksym_btf_guess(struct ksym_types *types, struct ksym_guess *guess)
{
	const struct ksym_btf *btf = (struct ksym_btf *)types;

	for (uint32_t id = btf->first_id; id < btf->end_id; id++) {
		const char *name = nth_name(btf, record_at(btf, id), 0);

		if (name && *name)
			ksym_guess_offer(guess, name);
	}
}

#endif
