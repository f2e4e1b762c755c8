#include "types/locals.h"

#include "base/library.h"
#include "types/libdw.h"

/* clang-format off */
#define LIBDW(X) \
	X(dwarf_next_unit) X(dwarf_offdie) X(dwarf_dieoffset) X(dwarf_child) X(dwarf_siblingof) \
	X(dwarf_tag) X(dwarf_diename) X(dwarf_attr) X(dwarf_hasattr) X(dwarf_haspc) \
	X(dwarf_ranges) X(dwarf_formaddr) X(dwarf_formref_die) X(dwarf_getlocation) \
	X(dwarf_getlocations) X(dwarf_getlocation_attr)
/* clang-format on */
KSYM_LIBRARY(dw, "libdw.so.1", "types", LIBDW);

#define DEPTH_LIMIT 256

/* Of ranges and of locations. Entries may share lists, so the file's size is no bound. */
#define COUNT_LIMIT (1 << 20)

struct reader {
	struct ksym_dwarf *dwarf;
	struct ksym_locals *locals;
	bool has_frame_base;
	struct ksym_local_place frame_base;
	size_t steps;
};

/* An operation that names a register: as the place of a value, or with an offset. */
static bool read_register(const Dwarf_Op *op, struct ksym_local_place *location)
{
	location->is_in_memory = op->atom >= DW_OP_breg0;
	location->reg = (uint8_t)((op->atom - DW_OP_reg0) % 32);
	location->offset = location->is_in_memory ? (int64_t)op->number : 0;
	return op->atom >= DW_OP_reg0 && op->atom <= DW_OP_breg31;
}

static bool read_base(const struct reader *reader, Dwarf_Attribute *attribute, const Dwarf_Op *op,
		      struct ksym_local_place *location)
{
	Dwarf_Attribute inner;
	Dwarf_Op *ops;
	size_t count;

	if (op->atom == DW_OP_fbreg) {
		location->base = reader->frame_base.base;
		location->reg = reader->frame_base.reg;
		location->offset = (int64_t)((uint64_t)reader->frame_base.offset + op->number);
		location->is_in_memory = true;
		return reader->has_frame_base;
	}
	if (op->atom != DW_OP_entry_value && op->atom != DW_OP_GNU_entry_value)
		return read_register(op, location);
	if (dw.dwarf_getlocation_attr(attribute, op, &inner) ||
	    dw.dwarf_getlocation(&inner, &ops, &count) || count != 1 ||
	    !read_register(ops, location))
		return false;

	/* Like any number that an expression leaves, it is an address unless it says otherwise. */
	location->base = KSYM_AT_ENTRY;
	location->is_in_memory = true;
	return true;
}

static bool read_constant(const Dwarf_Op *op, uint64_t *number)
{
	const bool is_literal = op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31;

	*number = is_literal ? (uint64_t)op->atom - DW_OP_lit0 : op->number;
	return is_literal || (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts);
}

/* The operations from `op` to `end` describe one piece. */
static bool read_piece(const struct reader *reader, Dwarf_Attribute *attribute, const Dwarf_Op *op,
		       const Dwarf_Op *end, struct ksym_local_place *location)
{
	if (op == end || !read_base(reader, attribute, op, location))
		return false;
	while (++op < end) {
		int64_t *sum = location->is_loaded ? &location->addend : &location->offset;
		uint64_t number = 0;

		if (op->atom == DW_OP_stack_value)
			location->is_in_memory = false;
		else if (op->atom == DW_OP_deref && !location->is_loaded)
			location->is_loaded = true;
		else if (op->atom == DW_OP_plus_uconst)
			number = op->number;
		else if (op + 1 < end && read_constant(op, &number) &&
			 (op[1].atom == DW_OP_plus || op[1].atom == DW_OP_minus))
			number = (++op)->atom == DW_OP_plus ? number : -number;
		else
			return false;
		*sum = (int64_t)((uint64_t)*sum + number);
	}
	return !location->is_loaded || !location->is_in_memory;
}

/* This and the three below return a status without a message. */
static int add_pieces(struct reader *reader, Dwarf_Attribute *attribute, const Dwarf_Op *ops,
		      size_t count, struct ksym_code_range range)
{
	struct ksym_locals *locals = reader->locals;
	uint64_t piece = 0;

	if (++reader->steps > COUNT_LIMIT)
		return KSYM_ELIMIT;
	for (size_t start = 0, end; start < count; start = end + 1) {
		struct ksym_local_place location = { range, (uint32_t)locals->list.count - 1,
						     .piece = piece };

		for (end = start; end < count && ops[end].atom != DW_OP_piece; end++)
			if (ops[end].atom == DW_OP_bit_piece)
				return 0;
		if (read_piece(reader, attribute, ops + start, ops + end, &location) &&
		    !ksym_push(&locals->locations, location))
			return KSYM_ENOMEM;
		piece += end < count ? ops[end].number : 0;
	}
	return 0;
}

static int add_variable(struct reader *reader, Dwarf_Die *die, uint32_t scope)
{
	struct ksym_locals *locals = reader->locals;
	const struct ksym_local_scope *holder = &locals->scopes.items[scope];
	Dwarf_Attribute attribute;
	Dwarf_Addr base, start, end;
	Dwarf_Op *ops;
	size_t count;
	int rc = 0;

	if (!dw.dwarf_attr(die, DW_AT_location, &attribute))
		return 0;
	if (!ksym_push(&locals->list,
		       (struct ksym_local){ dw.dwarf_diename(die) ?: "",
					    ksym_dwarf_read(reader->dwarf, die), scope,
					    .is_parameter =
						    dw.dwarf_tag(die) == DW_TAG_formal_parameter }))
		return KSYM_ENOMEM;
	for (ptrdiff_t next = 0;
	     !rc && (next = dw.dwarf_getlocations(&attribute, next, &base, &start, &end, &ops,
						  &count)) > 0;) {
		if (end != (Dwarf_Addr)-1) {
			rc = add_pieces(reader, &attribute, ops, count,
					(struct ksym_code_range){ start, end });
			continue;
		}
		/* A single location holds throughout the scope. */
		locals->list.items[locals->list.count - 1].is_static =
			count == 1 && (ops->atom == DW_OP_addr || ops->atom == DW_OP_addrx);
		for (uint32_t i = holder->first_range; !rc && i < holder->end_range; i++)
			rc = add_pieces(reader, &attribute, ops, count, locals->ranges.items[i]);
	}
	return rc;
}

static int add_call(struct reader *reader, Dwarf_Die *die)
{
	const bool is_standard = dw.dwarf_tag(die) == DW_TAG_call_site;
	Dwarf_Attribute attribute;
	Dwarf_Addr address;
	Dwarf_Die callee;

	if (!dw.dwarf_attr(die, is_standard ? DW_AT_call_return_pc : DW_AT_low_pc, &attribute) ||
	    dw.dwarf_formaddr(&attribute, &address) ||
	    !dw.dwarf_attr(die, is_standard ? DW_AT_call_origin : DW_AT_abstract_origin,
			   &attribute) ||
	    !dw.dwarf_formref_die(&attribute, &callee))
		return 0;
	return ksym_push(&reader->locals->calls,
			 (struct ksym_call_site){ address, dw.dwarf_dieoffset(&callee) }) ?
		       0 :
		       KSYM_ENOMEM;
}

/* `scope` starts as a copy of the one around it. */
static int add_scope(struct reader *reader, Dwarf_Die *die, struct ksym_local_scope scope,
		     unsigned int nesting)
{
	struct ksym_locals *locals = reader->locals;
	const uint32_t number = (uint32_t)locals->scopes.count;
	Dwarf_Addr base, start, end;
	Dwarf_Die child;
	int rc = 0;

	if (dw.dwarf_tag(die) != DW_TAG_lexical_block) {
		scope.function = dw.dwarf_diename(die);
		scope.depth += nesting > 0;
	}
	scope.first_range = (uint32_t)locals->ranges.count;
	for (ptrdiff_t next = 0; (next = dw.dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
		if (++reader->steps > COUNT_LIMIT)
			return KSYM_ELIMIT;
		if (!ksym_push(&locals->ranges, (struct ksym_code_range){ start, end }))
			return KSYM_ENOMEM;
	}
	scope.end_range = (uint32_t)locals->ranges.count;
	if (nesting > DEPTH_LIMIT)
		return KSYM_ELIMIT;
	if (!ksym_push(&locals->scopes, scope))
		return KSYM_ENOMEM;
	for (int ended = dw.dwarf_child(die, &child); !ended && !rc;
	     ended = dw.dwarf_siblingof(&child, &child)) {
		const int tag = dw.dwarf_tag(&child);

		if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
			rc = add_variable(reader, &child, number);
		else if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine)
			rc = add_scope(reader, &child, scope, nesting + 1);
		else if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
			rc = add_call(reader, &child);
	}
	return rc;
}

static void read_frame_base(struct reader *reader, Dwarf_Die *function)
{
	const struct ksym_arch_registers *registers =
		ksym_arch_info(reader->dwarf->debug.elf->identity.arch)->registers;
	Dwarf_Attribute attribute;
	Dwarf_Op *op;
	size_t count;

	if (!registers || !dw.dwarf_attr(function, DW_AT_frame_base, &attribute) ||
	    dw.dwarf_getlocation(&attribute, &op, &count) || count != 1)
		return;
	if (op->atom == DW_OP_call_frame_cfa)
		reader->frame_base =
			(struct ksym_local_place){ .base = KSYM_AT_ENTRY,
						   .reg = registers->stack,
						   .offset = registers->pushed_by_call };
	reader->has_frame_base =
		op->atom == DW_OP_call_frame_cfa || read_register(op, &reader->frame_base);
}

static bool first_entry(const struct ksym_locals *locals, Dwarf_Die *die)
{
	return dw.dwarf_offdie(((struct ksym_dwarf *)locals->types)->handle, locals->unit, die) &&
	       !dw.dwarf_child(die, die);
}

int ksym_locals_from_dwarf(struct ksym_locals *locals, struct ksym_types *dwarf, uint64_t unit,
			   uint64_t address, struct ksym_error *err)
{
	struct reader reader = { (struct ksym_dwarf *)dwarf, .locals = locals };
	KSYM_HOLD(&reader.dwarf->lock);
	size_t header_size;
	Dwarf_Off next;
	Dwarf_Die die;

	if (dw_load(err) || ksym_debug_check(&reader.dwarf->debug, err))
		return (int)err->status;
	if (dw.dwarf_next_unit(reader.dwarf->handle, unit, &next, &header_size, NULL, NULL, NULL,
			       NULL, NULL, NULL))
		return ksym_debug_damaged(err, KSYM_DEBUG_INFO, unit);
	locals->types = dwarf;
	locals->unit = unit + header_size;
	for (bool more = first_entry(locals, &die); more; more = !dw.dwarf_siblingof(&die, &die)) {
		if (dw.dwarf_tag(&die) != DW_TAG_subprogram || dw.dwarf_haspc(&die, address) != 1)
			continue;
		read_frame_base(&reader, &die);

		const int rc = add_scope(&reader, &die, (struct ksym_local_scope){ 0 }, 0);

		if (rc == KSYM_ELIMIT)
			return ksym_fail(err, KSYM_ELIMIT,
					 "has a function with too many variables");
		return rc ? ksym_fail_memory(err) : 0;
	}
	return ksym_fail(err, KSYM_ENOENT, "does not describe the function");
}

bool ksym_locals_from_prototype(struct ksym_locals *locals, struct ksym_type function,
				const struct ksym_arch_registers *registers)
{
	const struct ksym_code_range everywhere = { 0, UINT64_MAX };
	const struct ksym_type result = ksym_type_resolve(ksym_type_target(function));

	if (!ksym_push(&locals->ranges, everywhere) ||
	    !ksym_push(&locals->scopes, (struct ksym_local_scope){ function.name, .end_range = 1 }))
		return false;

	/* A large result's address may take a register, and a large parameter two or none. */
	if (result.size > 16)
		return true;
	ksym_each_member(parameter, function) {
		const uint32_t number = (uint32_t)locals->list.count;
		const struct ksym_local local = { parameter.name, parameter.type,
						  .is_parameter = true };
		uint64_t size;

		if (number == registers->argument_count || !ksym_type_size(parameter.type, &size) ||
		    size - 1 >= 8)
			break;
		if (!ksym_push(&locals->list, local) ||
		    !ksym_push(&locals->locations,
			       (struct ksym_local_place){ everywhere, number, KSYM_AT_ENTRY,
							  .reg = registers->arguments[number] }))
			return false;
	}
	return true;
}

void ksym_locals_release(struct ksym_locals *locals)
{
	free(locals->scopes.items);
	free(locals->ranges.items);
	free(locals->list.items);
	free(locals->locations.items);
	free(locals->calls.items);
	*locals = (struct ksym_locals){ 0 };
}

bool ksym_scope_holds(const struct ksym_locals *locals, uint32_t scope, uint64_t address)
{
	const struct ksym_local_scope *holder = &locals->scopes.items[scope];

	for (uint32_t i = holder->first_range; i < holder->end_range; i++)
		if (address >= locals->ranges.items[i].start &&
		    address < locals->ranges.items[i].end)
			return true;
	return false;
}

static struct ksym_type find_in_unit(const struct ksym_locals *locals, enum ksym_type_kind kind,
				     const char *name)
{
	struct ksym_dwarf *dwarf = (struct ksym_dwarf *)locals->types;
	KSYM_HOLD(&dwarf->lock);
	struct ksym_type found = { 0 };
	Dwarf_Die die;

	/* A definition follows its declaration, and may say more. */
	for (bool more = first_entry(locals, &die); more; more = !dw.dwarf_siblingof(&die, &die)) {
		if (ksym_dwarf_kind(dw.dwarf_tag(&die)) != kind ||
		    strcmp(dw.dwarf_diename(&die) ?: "", name) != 0)
			continue;
		found = ksym_dwarf_read(dwarf, &die);
		if (!dw.dwarf_hasattr(&die, DW_AT_declaration))
			break;
	}
	return found;
}

struct ksym_type ksym_locals_find(const struct ksym_locals *locals, enum ksym_type_kind kind,
				  const char *name)
{
	struct ksym_type found = { 0 };

	if (locals->unit)
		return find_in_unit(locals, kind, name);
	if (locals->types)
		ksym_types_get(locals->types, kind, name, &found, KSYM_IGNORE);
	return found;
}
