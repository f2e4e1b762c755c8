/* DWARF's entries as types. */
#include "base/library.h"
#include "types/libdw.h"

/* clang-format off */
#define LIBDW(X) \
	X(dwarf_offdie) X(dwarf_dieoffset) X(dwarf_child) X(dwarf_siblingof) X(dwarf_tag) \
	X(dwarf_diename) X(dwarf_attr_integrate) X(dwarf_hasattr) X(dwarf_hasform) \
	X(dwarf_formudata) X(dwarf_formsdata) X(dwarf_formref_die)
/* clang-format on */
KSYM_LIBRARY(dw, "libdw.so.1", "types", LIBDW);

/* An id is an entry's offset. One entry holds all of an array's dimensions, so these count them. */
#define DIMENSION_SHIFT 32

int ksym_dwarf_load(struct ksym_error *err)
{
	return dw_load(err);
}

enum ksym_type_kind ksym_dwarf_kind(int tag)
{
	switch (tag) {
	case DW_TAG_base_type:
		return KSYM_TYPE_INTEGER;
	case DW_TAG_pointer_type:
		return KSYM_TYPE_POINTER;
	case DW_TAG_array_type:
		return KSYM_TYPE_ARRAY;
	case DW_TAG_structure_type:
		return KSYM_TYPE_STRUCT;
	case DW_TAG_union_type:
		return KSYM_TYPE_UNION;
	case DW_TAG_enumeration_type:
		return KSYM_TYPE_ENUM;
	case DW_TAG_typedef:
		return KSYM_TYPE_TYPEDEF;
	case DW_TAG_const_type:
	case DW_TAG_volatile_type:
	case DW_TAG_restrict_type:
	case DW_TAG_atomic_type:
		return KSYM_TYPE_QUALIFIER;
	case DW_TAG_subprogram:
	case DW_TAG_subroutine_type:
		return KSYM_TYPE_FUNCTION;
	case DW_TAG_variable:
	case DW_TAG_formal_parameter:
		return KSYM_TYPE_VARIABLE;
	default:
		return KSYM_TYPE_NONE;
	}
}

/* With its sign extended, if it has one. False if there is none, or it is no constant. */
static bool read_number(Dwarf_Die *die, unsigned int name, uint64_t *number)
{
	Dwarf_Attribute attribute;

	if (!dw.dwarf_attr_integrate(die, name, &attribute))
		return false;
	if (dw.dwarf_hasform(&attribute, DW_FORM_sdata) ||
	    dw.dwarf_hasform(&attribute, DW_FORM_implicit_const))
		return !dw.dwarf_formsdata(&attribute, (Dwarf_Sword *)number);
	return !dw.dwarf_formudata(&attribute, number);
}

uint64_t ksym_dwarf_number(Dwarf_Die *die, unsigned int attribute)
{
	uint64_t number;

	return read_number(die, attribute, &number) ? number : 0;
}

/* Moves on to the first entry with this tag, from `die` itself. */
static bool seek_tag(Dwarf_Die *die, int tag)
{
	while (dw.dwarf_tag(die) != tag)
		if (dw.dwarf_siblingof(die, die))
			return false;
	return true;
}

static bool find_child(Dwarf_Die *parent, int tag, uint64_t skipped, Dwarf_Die *child)
{
	bool found = !dw.dwarf_child(parent, child) && seek_tag(child, tag);

	while (found && skipped--)
		found = !dw.dwarf_siblingof(child, child) && seek_tag(child, tag);
	return found;
}

static uint64_t length_of(Dwarf_Die *array, uint64_t dimension)
{
	Dwarf_Die range;
	uint64_t last;

	if (!find_child(array, DW_TAG_subrange_type, dimension, &range))
		return 0;
	return read_number(&range, DW_AT_upper_bound, &last) ?
		       last + 1 :
		       ksym_dwarf_number(&range, DW_AT_count);
}

static bool follow_type(Dwarf_Die *die, Dwarf_Die *type)
{
	Dwarf_Attribute attribute;

	return dw.dwarf_formref_die(dw.dwarf_attr_integrate(die, DW_AT_type, &attribute), type);
}

/* Clang gives an enum no encoding of its own. */
static bool is_signed(Dwarf_Die die)
{
	uint64_t encoding = 0;

	for (size_t depth = 0; depth < KSYM_TYPE_DEPTH_LIMIT; depth++)
		if (read_number(&die, DW_AT_encoding, &encoding) || !follow_type(&die, &die))
			break;
	return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char ||
	       encoding == DW_ATE_float;
}

static const char *qualifier_name(int tag)
{
	if (tag == DW_TAG_const_type || tag == DW_TAG_volatile_type)
		return tag == DW_TAG_const_type ? "const" : "volatile";
	return tag == DW_TAG_restrict_type ? "restrict" : "_Atomic";
}

struct ksym_type ksym_dwarf_read(struct ksym_dwarf *dwarf, Dwarf_Die *die)
{
	const int tag = dw.dwarf_tag(die);
	struct ksym_type type = { ksym_dwarf_kind(tag), dw.dwarf_diename(die) ?: "",
				  .types = &dwarf->types, .id = dw.dwarf_dieoffset(die) };
	Dwarf_Die child;

	switch (type.kind) {
	case KSYM_TYPE_NONE:
		return (struct ksym_type){ 0 };
	case KSYM_TYPE_INTEGER:
	case KSYM_TYPE_STRUCT:
	case KSYM_TYPE_UNION:
	case KSYM_TYPE_ENUM:
		type.size = ksym_dwarf_number(die, DW_AT_byte_size);
		type.is_incomplete = dw.dwarf_hasattr(die, DW_AT_declaration);
		type.is_signed = is_signed(*die);
		if (ksym_dwarf_number(die, DW_AT_encoding) == DW_ATE_float)
			type.kind = KSYM_TYPE_FLOAT;
		break;
	case KSYM_TYPE_POINTER:
		type.size = dwarf->debug.elf->identity.arch.word_size;
		break;
	case KSYM_TYPE_ARRAY:
		type.length = length_of(die, 0);
		break;
	case KSYM_TYPE_QUALIFIER:
		type.name = qualifier_name(tag);
		break;
	case KSYM_TYPE_FUNCTION:
		type.is_variadic = find_child(die, DW_TAG_unspecified_parameters, 0, &child);
		/* fall through */
	case KSYM_TYPE_VARIABLE:
		type.is_declaration = dw.dwarf_hasattr(die, DW_AT_declaration);
		break;
	default:
		break;
	}
	return type;
}

static struct ksym_type type_of(struct ksym_dwarf *dwarf, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Die type;

	if (!dw.dwarf_attr_integrate(die, DW_AT_type, &attribute))
		return (struct ksym_type){ KSYM_TYPE_VOID, "void", .types = &dwarf->types };
	return follow_type(die, &type) ? ksym_dwarf_read(dwarf, &type) : (struct ksym_type){ 0 };
}

struct ksym_type ksym_dwarf_type_at(struct ksym_types *types, uint64_t offset)
{
	struct ksym_dwarf *dwarf = (struct ksym_dwarf *)types;
	KSYM_HOLD(&dwarf->lock);
	Dwarf_Die die;

	return dw.dwarf_offdie(dwarf->handle, offset, &die) ? ksym_dwarf_read(dwarf, &die) :
							      (struct ksym_type){ 0 };
}

struct ksym_type ksym_dwarf_target(struct ksym_type type)
{
	struct ksym_dwarf *dwarf = (struct ksym_dwarf *)type.types;
	KSYM_HOLD(&dwarf->lock);
	const uint64_t dimension = (type.id >> DIMENSION_SHIFT) + 1;
	Dwarf_Die die, range;

	if (!dw.dwarf_offdie(dwarf->handle, (uint32_t)type.id, &die))
		return (struct ksym_type){ 0 };
	if (type.kind != KSYM_TYPE_ARRAY ||
	    !find_child(&die, DW_TAG_subrange_type, dimension, &range))
		return type_of(dwarf, &die);
	type.id += 1ULL << DIMENSION_SHIFT;
	type.length = length_of(&die, dimension);
	return type;
}

/* Before version 5, a bit field is placed from the high end of the word that holds it. */
static void place_member(const struct ksym_dwarf *dwarf, Dwarf_Die *die,
			 struct ksym_type_member *member)
{
	uint64_t offset = 0, from_top;

	member->bit_size = (uint32_t)ksym_dwarf_number(die, DW_AT_bit_size);
	if (dw.dwarf_hasattr(die, DW_AT_data_member_location) &&
	    !read_number(die, DW_AT_data_member_location, &offset))
		member->type = (struct ksym_type){ 0 };
	member->bit_offset = offset * 8 + ksym_dwarf_number(die, DW_AT_data_bit_offset);
	if (!read_number(die, DW_AT_bit_offset, &from_top))
		return;
	member->bit_offset +=
		dwarf->debug.elf->identity.arch.big_endian ?
			from_top :
			ksym_dwarf_number(die, DW_AT_byte_size) * 8 - from_top - member->bit_size;
}

bool ksym_dwarf_next(struct ksym_type type, struct ksym_type_member *member)
{
	struct ksym_dwarf *dwarf = (struct ksym_dwarf *)type.types;
	KSYM_HOLD(&dwarf->lock);
	const int tag = type.kind == KSYM_TYPE_ENUM	? DW_TAG_enumerator :
			type.kind == KSYM_TYPE_FUNCTION ? DW_TAG_formal_parameter :
							  DW_TAG_member;
	Dwarf_Die from, die;

	if (!dw.dwarf_offdie(dwarf->handle, member->position ?: type.id, &from) ||
	    (member->position ? dw.dwarf_siblingof(&from, &die) : dw.dwarf_child(&from, &die)) ||
	    !seek_tag(&die, tag))
		return false;
	*member = (struct ksym_type_member){ dw.dwarf_diename(&die) ?: "",
					     .position = dw.dwarf_dieoffset(&die) };
	if (tag == DW_TAG_enumerator)
		member->value = ksym_dwarf_number(&die, DW_AT_const_value);
	else
		member->type = type_of(dwarf, &die);
	if (tag == DW_TAG_member)
		place_member(dwarf, &die, member);
	return true;
}
