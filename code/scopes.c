#include "code/scopes.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/library.h"

/* clang-format off */
#define LIBDW(X) \
	X(dwarf_begin_elf) X(dwarf_end) X(dwarf_next_unit) X(dwarf_offdie) \
	X(dwarf_child) X(dwarf_siblingof) X(dwarf_tag) X(dwarf_attr) \
	X(dwarf_hasattr) X(dwarf_formstring) X(dwarf_formudata) X(dwarf_formref_die) \
	X(dwarf_ranges)
/* clang-format on */
KSYM_LIBRARY(dw, "libdw.so.1", LIBDW);

/* The sections that libdw is shown. */
#define SHOWN KSYM_DEBUG_ARANGES

/* Blocks and namespaces nest too, without adding frames. */
#define DEPTH_LIMIT (4 * KSYM_FRAME_LIMIT)

/* From an inlined copy to its function, and on to that one's declaration. */
#define ORIGIN_LIMIT 8

/* Entries may share a list of ranges. Far more sharing than compilers do counts as damage. */
#define RANGES_PER_BYTE 4

/*
 * To reach a unit, libdw reads every unit before it; it keeps all that it has read; and it cannot
 * relocate. So it is given an ELF file of empty sections, which are pointed at bytes of ours, and
 * in which .debug_info is one unit. Only if units refer to each other, as after link-time
 * optimisation, is it shown them all.
 */
struct ksym_dwarf {
	struct stand_in {
		Elf64_Ehdr header;
		Elf64_Shdr sections[SHOWN + 2]; /* after the null one, and before their names */
		char names[SHOWN * 32];
	} file;
	Elf *elf;
	Elf_Data *info;
	Dwarf *handle;
	bool sees_all;
	uint64_t ranges_read; /* in all units */
};

struct walk {
	struct ksym_scopes *scopes;
	const struct ksym_debug *debug;
	bool is_rust;
	bool left_unit; /* it met a reference to another unit */
};

static void to_file_order(void *items, size_t size, Elf_Type type, unsigned char encoding)
{
	Elf_Data data = { .d_buf = items, .d_type = type, .d_version = EV_CURRENT, .d_size = size };

	elf64_xlatetof(&data, &data, encoding);
}

static void write_stand_in(struct stand_in *file, struct ksym_arch arch)
{
	const unsigned char encoding = arch.big_endian ? ELFDATA2MSB : ELFDATA2LSB;
	char *name = file->names + 1;

	file->header = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, encoding, EV_CURRENT },
		.e_type = ET_EXEC,
		.e_machine = arch.machine,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct stand_in, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = KSYM_COUNT(file->sections),
		.e_shstrndx = SHOWN + 1,
	};
	for (size_t i = 0; i < SHOWN; i++) {
		file->sections[i + 1].sh_type = SHT_PROGBITS;
		file->sections[i + 1].sh_name = (Elf64_Word)(name - file->names);
		name = stpcpy(name, ksym_debug_names[i]) + 1;
	}
	file->sections[SHOWN + 1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
						  .sh_offset = offsetof(struct stand_in, names),
						  .sh_size = sizeof(file->names) };
	to_file_order(&file->header, sizeof(file->header), ELF_T_EHDR, encoding);
	to_file_order(file->sections, sizeof(file->sections), ELF_T_SHDR, encoding);
}

static void ksym_dwarf_free(struct ksym_dwarf *dwarf)
{
	if (!dwarf)
		return;
	dw.dwarf_end(dwarf->handle);
	elf_end(dwarf->elf);
	free(dwarf);
}

KSYM_OWNABLE(ksym_dwarf);

static void point_at(Elf_Data *data, struct ksym_bytes bytes)
{
	data->d_buf = (void *)bytes.data;
	data->d_size = bytes.size;
}

static int open_dwarf(struct ksym_debug *debug, struct ksym_dwarf **out, struct ksym_error *err)
{
	int rc = dw_load(err);

	if (rc)
		return rc;

	KSYM_OWNED(ksym_dwarf) dwarf = calloc(1, sizeof(*dwarf));

	if (!dwarf)
		return ksym_fail_memory(err);
	write_stand_in(&dwarf->file, debug->elf->identity.arch);
	dwarf->elf = elf_memory((char *)&dwarf->file, sizeof(dwarf->file));
	for (enum ksym_debug_section section = 0; section < SHOWN; section++) {
		Elf_Data *data = elf_getdata(elf_getscn(dwarf->elf, section + 1), NULL);
		struct ksym_bytes bytes;

		if (!data)
			return ksym_fail_memory(err);
		if (section == KSYM_DEBUG_INFO)
			dwarf->info = data;
		else if ((rc = ksym_debug_section(debug, section, &bytes, err)))
			return rc;
		else
			point_at(data, bytes);
	}
	*out = KSYM_TAKE(dwarf);
	return 0;
}

static void show(struct ksym_dwarf *dwarf, struct ksym_bytes info)
{
	dw.dwarf_end(dwarf->handle);
	point_at(dwarf->info, info);
	dwarf->handle = dw.dwarf_begin_elf(dwarf->elf, DWARF_C_READ, NULL);
}

static int find_root(struct ksym_scopes *scopes, struct ksym_debug *debug, uint64_t unit,
		     Dwarf_Die *root, struct ksym_error *err)
{
	int rc = scopes->dwarf ? 0 : open_dwarf(debug, &scopes->dwarf, err);
	struct ksym_dwarf *dwarf = scopes->dwarf;
	struct ksym_bytes bytes;
	Dwarf_Off next;
	size_t header_size;

	if (rc)
		return rc;
	if (!dwarf->sees_all) {
		rc = ksym_debug_unit(debug, unit, &bytes, err);
		if (rc)
			return rc;
		show(dwarf, bytes);
	}

	const Dwarf_Off start = dwarf->sees_all ? unit : 0;

	if (dw.dwarf_next_unit(dwarf->handle, start, &next, &header_size, NULL, NULL, NULL, NULL,
			       NULL, NULL) ||
	    !dw.dwarf_offdie(dwarf->handle, start + header_size, root))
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

static const char *function_name(struct walk *walk, Dwarf_Die die)
{
	for (int i = 0; i < ORIGIN_LIMIT; i++) {
		Dwarf_Attribute origin;

		if (!dw.dwarf_attr(&die, DW_AT_abstract_origin, &origin) &&
		    !dw.dwarf_attr(&die, DW_AT_specification, &origin)) {
			/* A Rust function's plain name, such as "new", says too little. */
			const char *full =
				walk->is_rust ? string_of(&die, DW_AT_linkage_name) : NULL;

			return full ?: string_of(&die, DW_AT_name);
		}
		walk->left_unit |=
			origin.form == DW_FORM_ref_addr && !walk->scopes->dwarf->sees_all;
		if (walk->left_unit || !dw.dwarf_formref_die(&origin, &die))
			break;
	}
	return NULL;
}

static uint64_t range_limit(const struct ksym_debug *debug)
{
	const struct ksym_debug_part *parts = debug->parts;
	const uint64_t lists =
		parts[KSYM_DEBUG_RANGES].bytes.size + parts[KSYM_DEBUG_RNGLISTS].bytes.size;

	return RANGES_PER_BYTE * (parts[KSYM_DEBUG_INFO].bytes.size + lists);
}

/* This and the two below return a status without a message. */
static int add_ranges(struct ksym_dwarf *dwarf, const struct ksym_debug *debug, Dwarf_Die *die,
		      size_t owner, struct ksym_extents *extents)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	if (!dw.dwarf_hasattr(die, DW_AT_high_pc) && !dw.dwarf_hasattr(die, DW_AT_ranges))
		return 0;
	while ((next = dw.dwarf_ranges(die, next, &base, &start, &end)) > 0) {
		if (++dwarf->ranges_read > range_limit(debug))
			return KSYM_EDAMAGED;
		if (!ksym_extents_add(extents, debug, start, end, owner))
			return KSYM_ENOMEM;
	}
	return next ? KSYM_EDAMAGED : 0;
}

/* Where a walk is: inside which scope, and below how many frames and entries. */
struct level {
	uint32_t scope;
	unsigned int frames, depth;
};

static int walk_children(struct walk *walk, Dwarf_Die *parent, struct level level);

static int walk_function(struct walk *walk, Dwarf_Die *die, bool inlined, struct level level)
{
	struct ksym_scopes *scopes = walk->scopes;
	const size_t known = scopes->extents.count, number = scopes->list.count + 1;
	int rc = add_ranges(scopes->dwarf, walk->debug, die, number, &scopes->extents);

	/* A declaration holds no code. An inlined copy may have none but in its children. */
	if (rc || (scopes->extents.count == known && !(inlined && level.scope)))
		return rc;

	struct ksym_scope scope = { .name = function_name(walk, *die) };

	if (inlined) {
		scope.parent = level.scope;
		scope.call_file = (uint32_t)number_of(die, DW_AT_call_file, UINT32_MAX);
		scope.call_line = (uint32_t)number_of(die, DW_AT_call_line, 0);
	}
	if (!ksym_push(&scopes->list, scope))
		return KSYM_ENOMEM;
	level.scope = (uint32_t)number;
	level.frames = inlined ? level.frames + 1 : 1;
	return walk_children(walk, die, level);
}

static int walk_children(struct walk *walk, Dwarf_Die *parent, struct level level)
{
	Dwarf_Die die;
	int rc = 0, ended = dw.dwarf_child(parent, &die);

	if (++level.depth > DEPTH_LIMIT || level.frames > KSYM_FRAME_LIMIT)
		return KSYM_EDAMAGED;
	for (; !ended && !rc && !walk->left_unit; ended = dw.dwarf_siblingof(&die, &die)) {
		const int tag = dw.dwarf_tag(&die);

		if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
			rc = walk_function(walk, &die, tag == DW_TAG_inlined_subroutine, level);
		else if (tag == DW_TAG_lexical_block || tag == DW_TAG_namespace ||
			 (walk->is_rust && tag == DW_TAG_structure_type))
			rc = walk_children(walk, &die, level);
	}
	return rc ?: ended < 0 ? KSYM_EDAMAGED : 0;
}

static int explain(int status, uint64_t unit, struct ksym_error *err)
{
	if (status == KSYM_ENOMEM)
		return ksym_fail_memory(err);
	return status ? ksym_debug_damaged(err, KSYM_DEBUG_INFO, unit) : 0;
}

int ksym_scopes_read(struct ksym_scopes *scopes, struct ksym_debug *debug, uint64_t unit,
		     struct ksym_error *err)
{
	struct walk walk = { .scopes = scopes, .debug = debug };
	struct ksym_bytes all;
	Dwarf_Die root;
	int rc = find_root(scopes, debug, unit, &root, err);

	if (rc)
		return rc;
	scopes->list.count = scopes->extents.count = 0;
	scopes->compiled_in = string_of(&root, DW_AT_comp_dir) ?: "";
	scopes->program = number_of(&root, DW_AT_stmt_list, UINT64_MAX);
	scopes->has_program = dw.dwarf_hasattr(&root, DW_AT_stmt_list);
	walk.is_rust = number_of(&root, DW_AT_language, 0) == DW_LANG_Rust;
	rc = walk_children(&walk, &root, (struct level){ 0 });
	if (!walk.left_unit)
		return explain(rc, unit, err);

	rc = ksym_debug_section(debug, KSYM_DEBUG_INFO, &all, err);
	if (rc)
		return rc;
	show(scopes->dwarf, all);
	scopes->dwarf->sees_all = true;
	return ksym_scopes_read(scopes, debug, unit, err);
}

int ksym_scopes_survey(struct ksym_scopes *scopes, struct ksym_debug *debug, uint64_t unit,
		       size_t owner, struct ksym_extents *extents, struct ksym_error *err)
{
	Dwarf_Die root;
	int rc = find_root(scopes, debug, unit, &root, err);

	return rc ?: explain(add_ranges(scopes->dwarf, debug, &root, owner, extents), unit, err);
}

void ksym_scopes_release(struct ksym_scopes *scopes)
{
	ksym_dwarf_free(scopes->dwarf);
	free(scopes->list.items);
	free(scopes->extents.items);
}
