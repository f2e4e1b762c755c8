#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/library.h"
#include "dwarf/private.h"
#include "include/ksym.h"

/* clang-format off */
#define LIBDW(X) \
	X(dwarf_begin_elf) X(dwarf_end) X(dwarf_next_unit) X(dwarf_offdie) \
	X(dwarf_child) X(dwarf_siblingof) X(dwarf_tag) X(dwarf_attr) \
	X(dwarf_hasattr) X(dwarf_formstring) X(dwarf_formudata) X(dwarf_formref_die) \
	X(dwarf_hasform) X(dwarf_ranges)
/* clang-format on */
KSYM_LIBRARY(dw, "libdw.so.1", "source-lines", LIBDW);

/* Blocks and namespaces nest too, without adding frames. */
#define DEPTH_LIMIT (4 * KSYM_FRAME_LIMIT)

/* From an inlined copy to its function, and on to that one's declaration. */
#define ORIGIN_LIMIT 8

/* Entries may share a list of ranges. Far more sharing than compilers do counts as damage. */
#define RANGES_PER_BYTE 4

/* Far above any real unit, and keeps every offset within 32 bits. */
#define STRINGS_LIMIT (256 * KSYM_MIB)

uint32_t ksym_scopes_add_string(struct ksym_scopes *scopes, const char *text)
{
	const size_t length = text ? strnlen(text, KSYM_NAME_LIMIT) : 0;
	const size_t offset = scopes->strings.count;

	if (!length)
		return 0;
	if (offset > STRINGS_LIMIT || !ksym_reserve(&scopes->strings, length + 1)) {
		scopes->out_of_memory = true;
		return 0;
	}
	*(char *)mempcpy(scopes->strings.items + offset, text, length) = '\0';
	scopes->strings.count += length + 1;
	return (uint32_t)offset;
}

static int show(struct ksym_scopes *scopes, struct ksym_bytes info, struct ksym_error *err)
{
	if (scopes->libdw)
		dw.dwarf_end(KSYM_TAKE(scopes->libdw));
	if (dw_load(err) || ksym_debug_make_view(scopes->debug, info, err))
		return (int)err->status;
	scopes->libdw = dw.dwarf_begin_elf(scopes->debug->view, DWARF_C_READ, NULL);
	return 0;
}

static int find_root(struct ksym_scopes *scopes, uint64_t unit, Dwarf_Die *root,
		     struct ksym_error *err)
{
	const Dwarf_Off start = scopes->sees_all ? unit : 0;
	struct ksym_bytes bytes;
	Dwarf_Off next;
	size_t header_size;

	if (!scopes->sees_all &&
	    (ksym_debug_unit(scopes->debug, unit, &bytes, err) || show(scopes, bytes, err)))
		return (int)err->status;
	if (!scopes->libdw ||
	    dw.dwarf_next_unit(scopes->libdw, start, &next, &header_size, NULL, NULL, NULL, NULL,
			       NULL, NULL) ||
	    !dw.dwarf_offdie(scopes->libdw, start + header_size, root))
		return ksym_debug_damaged(err, KSYM_DEBUG_INFO, unit);
	return 0;
}

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dw.dwarf_attr(die, name, &attribute) ? dw.dwarf_formstring(&attribute) : NULL;
}

static uint64_t number_of(Dwarf_Die *die, unsigned int name, uint64_t otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	if (!dw.dwarf_attr(die, name, &attribute) || dw.dwarf_formudata(&attribute, &number))
		return otherwise;
	return number;
}

static const char *function_name(struct ksym_scopes *scopes, Dwarf_Die die)
{
	for (int i = 0; i < ORIGIN_LIMIT; i++) {
		Dwarf_Attribute origin;

		if (!dw.dwarf_attr(&die, DW_AT_abstract_origin, &origin) &&
		    !dw.dwarf_attr(&die, DW_AT_specification, &origin)) {
			/* A Rust function's plain name, such as "new", says too little. */
			const char *full =
				scopes->is_rust ? string_of(&die, DW_AT_linkage_name) : NULL;

			return full ?: string_of(&die, DW_AT_name);
		}
		scopes->needs_all |=
			dw.dwarf_hasform(&origin, DW_FORM_ref_addr) && !scopes->sees_all;
		if (scopes->needs_all || !dw.dwarf_formref_die(&origin, &die))
			break;
	}
	return NULL;
}

static uint64_t range_limit(const struct ksym_debug_part *parts)
{
	return RANGES_PER_BYTE *
	       ((uint64_t)parts[KSYM_DEBUG_INFO].bytes.size + parts[KSYM_DEBUG_RANGES].bytes.size +
		parts[KSYM_DEBUG_RNGLISTS].bytes.size);
}

/* This and the two below return a status without a message. */
static int add_ranges(struct ksym_scopes *scopes, Dwarf_Die *die, size_t owner,
		      struct ksym_extents *extents)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	if (!dw.dwarf_hasattr(die, DW_AT_high_pc) && !dw.dwarf_hasattr(die, DW_AT_ranges))
		return 0;
	while ((next = dw.dwarf_ranges(die, next, &base, &start, &end)) > 0) {
		if (++scopes->ranges_read > range_limit(scopes->debug->parts))
			return KSYM_EDAMAGED;
		if (!ksym_extents_add(extents, scopes->debug, start, end, owner))
			return KSYM_ENOMEM;
	}
	return next ? KSYM_EDAMAGED : 0;
}

/* Where a walk is: inside which scope, and below how many frames and entries. */
struct level {
	uint32_t scope;
	unsigned int frames, depth;
};

static int walk_children(struct ksym_scopes *scopes, Dwarf_Die *parent, struct level level);

static int walk_function(struct ksym_scopes *scopes, Dwarf_Die *die, bool inlined,
			 struct level level)
{
	const size_t known = scopes->extents.count, number = scopes->list.count + 1;
	int rc = add_ranges(scopes, die, number, &scopes->extents);

	/* A declaration holds no code. An inlined copy may have none but in its children. */
	if (rc || (scopes->extents.count == known && !(inlined && level.scope)))
		return rc;

	struct ksym_scope scope = { .name = ksym_scopes_add_string(scopes,
								   function_name(scopes, *die)) };

	if (inlined) {
		scope.parent = level.scope;
		scope.call_file = (uint32_t)number_of(die, DW_AT_call_file, UINT32_MAX);
		scope.call_line = (uint32_t)number_of(die, DW_AT_call_line, 0);
	}
	if (!ksym_push(&scopes->list, scope))
		return KSYM_ENOMEM;
	level.scope = (uint32_t)number;
	level.frames = inlined ? level.frames + 1 : 1;
	return walk_children(scopes, die, level);
}

static int walk_children(struct ksym_scopes *scopes, Dwarf_Die *parent, struct level level)
{
	Dwarf_Die die;
	int rc = 0, ended = dw.dwarf_child(parent, &die);

	if (++level.depth > DEPTH_LIMIT || level.frames > KSYM_FRAME_LIMIT)
		return KSYM_EDAMAGED;
	for (; !ended && !rc && !scopes->needs_all; ended = dw.dwarf_siblingof(&die, &die)) {
		const int tag = dw.dwarf_tag(&die);

		if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
			rc = walk_function(scopes, &die, tag == DW_TAG_inlined_subroutine, level);
		else if (tag == DW_TAG_lexical_block || tag == DW_TAG_namespace ||
			 (scopes->is_rust && tag == DW_TAG_structure_type))
			rc = walk_children(scopes, &die, level);
	}
	return rc ?: ended < 0 ? KSYM_EDAMAGED : 0;
}

static int fail_with(int status, uint64_t unit, struct ksym_error *err)
{
	if (status == KSYM_ENOMEM)
		return ksym_fail_memory(err);
	return status ? ksym_debug_damaged(err, KSYM_DEBUG_INFO, unit) : 0;
}

int ksym_scopes_read(struct ksym_scopes *scopes, uint64_t unit, struct ksym_error *err)
{
	struct ksym_bytes all;
	Dwarf_Die root;
	int rc = find_root(scopes, unit, &root, err);

	if (rc)
		return rc;
	scopes->list.count = scopes->extents.count = scopes->strings.count = 0;
	scopes->out_of_memory = !ksym_push(&scopes->strings, '\0');
	scopes->compiled_in = string_of(&root, DW_AT_comp_dir) ?: "";
	scopes->program = number_of(&root, DW_AT_stmt_list, UINT64_MAX);
	scopes->has_program = dw.dwarf_hasattr(&root, DW_AT_stmt_list);
	scopes->is_rust = number_of(&root, DW_AT_language, 0) == DW_LANG_Rust;
	scopes->needs_all = false;
	rc = walk_children(scopes, &root, (struct level){ 0 });
	if (!scopes->needs_all)
		return fail_with(rc, unit, err);
	if (ksym_debug_section(scopes->debug, KSYM_DEBUG_INFO, &all, err) || show(scopes, all, err))
		return (int)err->status;
	scopes->sees_all = true;
	return ksym_scopes_read(scopes, unit, err);
}

int ksym_scopes_unit_ranges(struct ksym_scopes *scopes, uint64_t unit, size_t owner,
			    struct ksym_extents *extents, struct ksym_error *err)
{
	Dwarf_Die root;

	return find_root(scopes, unit, &root, err) ?:
		       fail_with(add_ranges(scopes, &root, owner, extents), unit, err);
}

void ksym_scopes_release(struct ksym_scopes *scopes)
{
	if (scopes->libdw)
		dw.dwarf_end(scopes->libdw);
	free(scopes->list.items);
	free(scopes->extents.items);
	free(scopes->strings.items);
}
