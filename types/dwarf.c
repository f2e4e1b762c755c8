/* Finding things in DWARF, where every unit repeats the types of the headers that it includes. */
#include "base/library.h"
#include "base/memo.h"
#include "types/libdw.h"

/* clang-format off */
#define LIBDW(X) \
	X(dwarf_begin_elf) X(dwarf_end) X(dwarf_next_unit) X(dwarf_offdie) X(dwarf_dieoffset) \
	X(dwarf_child) X(dwarf_siblingof) X(dwarf_tag) X(dwarf_diename) X(dwarf_attr) \
	X(dwarf_hasattr) X(dwarf_getlocation) X(dwarf_diecu) X(dwarf_haspc) \
	X(dwarf_formref_die)
/* clang-format on */
KSYM_LIBRARY(dw, "libdw.so.1", "types", LIBDW);

/* The index takes as long to build as this many searches for an address without it. */
#define SEARCHES_WITHOUT_INDEX 16

typedef int entry_fn(void *context, Dwarf_Die *die);

/* Whether to read the unit that has these bytes. */
typedef bool unit_fn(void *context, struct ksym_bytes unit);

/* Offers the entries at the top of each unit. A status other than 0 ends it, with no message. */
static int visit_units(struct ksym_dwarf *dwarf, unit_fn *is_wanted, entry_fn *each, void *context,
		       struct ksym_error *err)
{
	for (Dwarf_Off unit = 0, next; unit < dwarf->info.size; unit = next) {
		size_t header_size;
		Dwarf_Die die;

		if (dw.dwarf_next_unit(dwarf->handle, unit, &next, &header_size, NULL, NULL, NULL,
				       NULL, NULL, NULL))
			return ksym_debug_damaged(err, KSYM_DEBUG_INFO, unit);
		if (is_wanted &&
		    !is_wanted(context, ksym_bytes_slice(dwarf->info, unit, next - unit)))
			continue;

		int ended = dw.dwarf_offdie(dwarf->handle, unit + header_size, &die) ?
				    dw.dwarf_child(&die, &die) :
				    -1;

		for (; !ended; ended = dw.dwarf_siblingof(&die, &die)) {
			const int rc = each(context, &die);

			if (rc)
				return rc == KSYM_ENOMEM ? ksym_fail_memory(err) : rc;
		}
		if (ended < 0)
			return ksym_debug_damaged(err, KSYM_DEBUG_INFO, unit);
	}
	return 0;
}

struct indexer {
	KSYM_VECTOR(struct ksym_dwarf_name) names;
	struct ksym_memo seen;
};

static bool add_name(struct indexer *indexer, const char *name, Dwarf_Die *die)
{
	const struct ksym_dwarf_name entry = { (uint32_t)ksym_hash_string(name),
					       (uint32_t)dw.dwarf_dieoffset(die) };

	return !name[0] || ksym_push(&indexer->names, entry);
}

/* Each function or variable that has an address is a thing of its own. */
static uint64_t distinction_of(Dwarf_Die *die, enum ksym_type_kind kind)
{
	if (kind != KSYM_TYPE_FUNCTION && kind != KSYM_TYPE_VARIABLE)
		return ksym_dwarf_number(die, DW_AT_byte_size);
	if (dw.dwarf_hasattr(die, DW_AT_location) || dw.dwarf_hasattr(die, DW_AT_low_pc) ||
	    dw.dwarf_hasattr(die, DW_AT_ranges))
		return dw.dwarf_dieoffset(die);
	return dw.dwarf_hasattr(die, DW_AT_declaration) != 0;
}

/* What has the same name, size and place in its source file is taken to be one thing. */
static int index_entry(struct indexer *indexer, Dwarf_Die *die)
{
	const enum ksym_type_kind kind = ksym_dwarf_kind(dw.dwarf_tag(die));
	Dwarf_Die child;

	if (!kind || kind == KSYM_TYPE_POINTER || kind == KSYM_TYPE_QUALIFIER ||
	    kind == KSYM_TYPE_ARRAY)
		return 0;

	/* Assembly has no prototype, nor has a compiler's clone, whose parameters may differ. */
	if (kind == KSYM_TYPE_FUNCTION && !dw.dwarf_hasattr(die, DW_AT_prototyped))
		return 0;

	const char *name = dw.dwarf_diename(die);
	int ended = kind == KSYM_TYPE_ENUM ? dw.dwarf_child(die, &child) : 1;
	const char *first = name ?: ended ? NULL : dw.dwarf_diename(&child);

	if (!first)
		return 0;

	struct ksym_memo_entry *seen =
		ksym_memo_of(&indexer->seen, ksym_hash_string(first), distinction_of(die, kind),
			     ksym_pair(kind, (uint32_t)ksym_dwarf_number(die, DW_AT_decl_line)));
	bool ok = seen;

	if (ok && seen->value)
		return 0;
	if (ok)
		seen->value = 1;
	ok = ok && add_name(indexer, name ?: "", die);
	for (; ok && !ended; ended = dw.dwarf_siblingof(&child, &child))
		ok = add_name(indexer, dw.dwarf_diename(&child) ?: "", die);
	return ok ? 0 : KSYM_ENOMEM;
}

/* A function may define types of its own. */
static int index_local_types(struct indexer *indexer, Dwarf_Die *scope, size_t depth)
{
	Dwarf_Die die;
	int rc = 0;

	for (int ended = depth > KSYM_TYPE_DEPTH_LIMIT || dw.dwarf_child(scope, &die);
	     !ended && !rc; ended = dw.dwarf_siblingof(&die, &die)) {
		const int tag = dw.dwarf_tag(&die);

		if (tag == DW_TAG_lexical_block)
			rc = index_local_types(indexer, &die, depth + 1);
		else if (ksym_type_has_body((struct ksym_type){ .kind = ksym_dwarf_kind(tag) }))
			rc = index_entry(indexer, &die);
	}
	return rc;
}

static int index_top_entry(void *indexer, Dwarf_Die *die)
{
	const int rc = index_entry(indexer, die);

	return rc || dw.dwarf_tag(die) != DW_TAG_subprogram ? rc :
							      index_local_types(indexer, die, 0);
}

static int compare_names(const void *left, const void *right)
{
	const struct ksym_dwarf_name *a = left, *b = right;

	return KSYM_ORDER(a->hash, b->hash) ?: KSYM_ORDER(a->offset, b->offset);
}

static void set_index(struct ksym_dwarf *dwarf, struct ksym_bytes index)
{
	dwarf->names = (const struct ksym_dwarf_name *)index.data;
	dwarf->name_count = index.size / sizeof(*dwarf->names);
	dwarf->has_index = true;
}

static int build_index(struct ksym_dwarf *dwarf, struct ksym_error *err)
{
	struct indexer indexer = { 0 };
	int rc = ksym_fail_as(err, &dwarf->damage) ?: ksym_debug_check(&dwarf->debug, err);

	if (rc || dwarf->has_index)
		return rc;
	rc = visit_units(dwarf, NULL, index_top_entry, &indexer, err) ?:
		     ksym_debug_check(&dwarf->debug, err);
	ksym_memo_release(&indexer.seen);
	if (rc) {
		free(indexer.names.items);
		if (rc != KSYM_ENOMEM)
			dwarf->damage = *err;
		return rc;
	}
	ksym_sort(&indexer.names, compare_names);
	dwarf->index_storage.bytes =
		(struct ksym_bytes){ (uint8_t *)indexer.names.items,
				     indexer.names.count * sizeof(*indexer.names.items) };
	set_index(dwarf, dwarf->index_storage.bytes);
	ksym_cache_write(dwarf->cache, &dwarf->key, &dwarf->index_storage.bytes, 1);
	return 0;
}

static bool is_named(Dwarf_Die *die, const char *name)
{
	return strcmp(dw.dwarf_diename(die) ?: "", name) == 0;
}

static bool has_enumerator(Dwarf_Die *die, const char *name)
{
	Dwarf_Die child;

	if (dw.dwarf_tag(die) != DW_TAG_enumeration_type)
		return false;
	for (int ended = dw.dwarf_child(die, &child); !ended;
	     ended = dw.dwarf_siblingof(&child, &child))
		if (is_named(&child, name))
			return true;
	return false;
}

/* As visit_units(), for the entries that have a name, and with the index. */
static int visit_named(struct ksym_dwarf *dwarf, const char *name, entry_fn *each, void *context,
		       struct ksym_error *err)
{
	const uint32_t hash = (uint32_t)ksym_hash_string(name);
	int rc = build_index(dwarf, err);
	const struct ksym_dwarf_name *names = dwarf->names;
	Dwarf_Die die;

	for (size_t i = ksym_bisect(at, dwarf->name_count, names[at].hash < hash);
	     !rc && i < dwarf->name_count && names[i].hash == hash; i++)
		if ((!i || compare_names(&names[i - 1], &names[i])) &&
		    dw.dwarf_offdie(dwarf->handle, names[i].offset, &die) &&
		    (is_named(&die, name) || has_enumerator(&die, name)))
			rc = each(context, &die);
	return rc == KSYM_ENOMEM ? ksym_fail_memory(err) : rc;
}

struct name_search {
	struct ksym_dwarf *dwarf;
	struct ksym_type_list *found;
	bool wants_declarations;
	unsigned int kinds; /* a bit for each that has been found */
};

static int add_found(void *context, Dwarf_Die *die)
{
	struct name_search *search = context;
	const struct ksym_type type = ksym_dwarf_read(search->dwarf, die);

	if (!type.kind || !dw.dwarf_hasattr(die, DW_AT_declaration) == search->wants_declarations ||
	    (search->wants_declarations && search->kinds & 1U << type.kind))
		return 0;
	search->kinds |= 1U << type.kind;
	return ksym_push(search->found, type) ? 0 : KSYM_ENOMEM;
}

/* A declaration stands in for what has no definition, such as a function in assembly. */
static int find(struct ksym_types *types, const char *name, struct ksym_type_list *found,
		struct ksym_error *err)
{
	struct name_search search = { (struct ksym_dwarf *)types, .found = found };
	KSYM_HOLD(&search.dwarf->lock);
	const int rc = visit_named(search.dwarf, name, add_found, &search, err);

	search.wants_declarations = true;
	return rc ?: visit_named(search.dwarf, name, add_found, &search, err);
}

static void guess(struct ksym_types *types, struct ksym_guess *guess)
{
	struct ksym_dwarf *dwarf = (struct ksym_dwarf *)types;
	KSYM_HOLD(&dwarf->lock);
	Dwarf_Die die;

	if (build_index(dwarf, KSYM_IGNORE))
		return;
	for (size_t i = 0; i < dwarf->name_count; i++)
		if (dw.dwarf_offdie(dwarf->handle, dwarf->names[i].offset, &die) &&
		    dw.dwarf_diename(&die))
			ksym_guess_offer(guess, dw.dwarf_diename(&die));
}

struct variable_search {
	struct ksym_dwarf *dwarf;
	const char *name;
	uint64_t address;
	struct ksym_type variable;
	size_t count;
};

static bool read_address(const struct ksym_debug *debug, Dwarf_Die *die, uint64_t *address)
{
	Dwarf_Attribute location;
	Dwarf_Op *operation;
	Dwarf_Die unit;
	size_t count;

	if (!dw.dwarf_attr(die, DW_AT_location, &location) ||
	    dw.dwarf_getlocation(&location, &operation, &count) || count != 1)
		return false;
	*address = operation->number;
	if (operation->atom != DW_OP_addrx || !dw.dwarf_diecu(die, &unit, NULL, NULL))
		return operation->atom == DW_OP_addr;

	/* libdw would take the size of an address from the view, which is always of 64 bits. */
	const struct ksym_arch arch = debug->elf->identity.arch;

	*address =
		ksym_word_at(debug->parts[KSYM_DEBUG_ADDR].bytes,
			     ksym_dwarf_number(&unit, DW_AT_addr_base) + *address * arch.word_size,
			     arch.word_size, arch.big_endian);
	return true;
}

/* Ends the search with KSYM_ENOENT in a linked file, where no other can have that address. */
static int try_variable(void *context, Dwarf_Die *die)
{
	struct variable_search *search = context;
	uint64_t address;

	if (dw.dwarf_tag(die) != DW_TAG_variable ||
	    !read_address(&search->dwarf->debug, die, &address) || address != search->address ||
	    !is_named(die, search->name))
		return 0;
	search->variable = ksym_dwarf_read(search->dwarf, die);
	search->count++;
	return search->dwarf->debug.elf->relocatable ? 0 : KSYM_ENOENT;
}

static bool holds_address(void *context, struct ksym_bytes unit)
{
	const struct variable_search *search = context;
	const struct ksym_arch arch = search->dwarf->debug.elf->identity.arch;
	uint8_t operation[1 + sizeof(uint64_t)] = { DW_OP_addr };

	for (size_t i = 0; i < arch.word_size; i++)
		operation[arch.big_endian ? arch.word_size - i : 1 + i] =
			(uint8_t)(search->address >> 8 * i);
	return memmem(unit.data, unit.size, operation, 1U + arch.word_size);
}

int ksym_dwarf_variable(struct ksym_types *types, const char *name, uint64_t address,
			struct ksym_type *variable, struct ksym_error *err)
{
	struct ksym_dwarf *dwarf = (struct ksym_dwarf *)types;
	KSYM_HOLD(&dwarf->lock);
	struct variable_search search = { dwarf, name, .address = address };

	/* Unless addresses are kept apart, only the unit whose bytes hold this one need be read. */
	const bool can_skip_units = !dwarf->has_index &&
				    !dwarf->debug.parts[KSYM_DEBUG_ADDR].bytes.size &&
				    dwarf->address_searches++ < SEARCHES_WITHOUT_INDEX;
	int rc = ksym_debug_check(&dwarf->debug, err);

	if (!rc)
		rc = can_skip_units ?
			     visit_units(dwarf, holds_address, try_variable, &search, err) :
			     visit_named(dwarf, name, try_variable, &search, err);
	if (rc && rc != KSYM_ENOENT)
		return rc;
	if (search.count != 1)
		return ksym_fail(err, KSYM_ENOENT, "does not describe the variable %s", name);
	*variable = search.variable;
	return 0;
}

struct function_search {
	struct ksym_dwarf *dwarf;
	uint64_t unit, address;
	struct ksym_type function;
};

static bool is_sought_unit(void *context, struct ksym_bytes unit)
{
	const struct function_search *search = context;

	return (uint64_t)(unit.data - search->dwarf->info.data) == search->unit;
}

/* Ends the search with KSYM_ENOENT. A compiler's copy points to the function of the source. */
static int try_function(void *context, Dwarf_Die *die)
{
	struct function_search *search = context;
	Dwarf_Attribute origin;
	Dwarf_Die source = *die;

	if (dw.dwarf_tag(die) != DW_TAG_subprogram || dw.dwarf_haspc(die, search->address) != 1)
		return 0;
	if (dw.dwarf_attr(die, DW_AT_abstract_origin, &origin) &&
	    !dw.dwarf_formref_die(&origin, &source))
		return KSYM_ENOENT;
	if (dw.dwarf_hasattr(&source, DW_AT_prototyped))
		search->function = ksym_dwarf_read(search->dwarf, &source);
	return KSYM_ENOENT;
}

int ksym_dwarf_function(struct ksym_types *types, uint64_t unit, uint64_t address,
			struct ksym_type *function, struct ksym_error *err)
{
	struct function_search search = { (struct ksym_dwarf *)types, unit, .address = address };
	KSYM_HOLD(&search.dwarf->lock);
	const int rc =
		ksym_debug_check(&search.dwarf->debug, err) ?:
			visit_units(search.dwarf, is_sought_unit, try_function, &search, err);

	if (rc && rc != KSYM_ENOENT)
		return rc;
	if (search.function.kind != KSYM_TYPE_FUNCTION)
		return ksym_fail(err, KSYM_ENOENT, "does not describe the function");
	*function = search.function;
	return 0;
}

static void free_dwarf(struct ksym_types *types)
{
	struct ksym_dwarf *dwarf = (struct ksym_dwarf *)types;

	if (dwarf->handle)
		dw.dwarf_end(dwarf->handle);
	ksym_debug_release(&dwarf->debug);
	ksym_blob_release(&dwarf->index_storage);
	pthread_mutex_destroy(&dwarf->lock);
	free(dwarf);
}

static const struct ksym_type_ops ops = {
	.format = "DWARF",
	.find = find,
	.guess = guess,
	.target = ksym_dwarf_target,
	.next = ksym_dwarf_next,
	.free = free_dwarf,
};

int ksym_dwarf_types_open(const struct ksym_elf *elf, struct ksym_cache *cache,
			  const struct ksym_path *path, struct ksym_types **out,
			  struct ksym_error *err)
{
	struct ksym_dwarf *dwarf = malloc(sizeof(*dwarf));
	KSYM_CLEANUP(ksym_types_freep) struct ksym_types *types = (struct ksym_types *)dwarf;
	struct ksym_bytes index;

	if (!dwarf)
		return ksym_fail_memory(err);
	*dwarf = (struct ksym_dwarf){ { &ops },
				      cache,
				      { elf->identity.build_id, path->shown, "types-1",
					path->stamp },
				      .lock = PTHREAD_MUTEX_INITIALIZER };
	if (!ksym_debug_open(&dwarf->debug, elf, path))
		return ksym_fail_memory(err);
	if (dw_load(err) || ksym_dwarf_load(err) ||
	    ksym_debug_section(&dwarf->debug, KSYM_DEBUG_INFO, &dwarf->info, err) ||
	    ksym_debug_make_view(&dwarf->debug, err))
		return (int)err->status;
	if (dwarf->info.size > UINT32_MAX - 1)
		return ksym_fail(err, KSYM_ELIMIT, "has over 4 GiB of .debug_info");
	dwarf->handle = dw.dwarf_begin_elf(dwarf->debug.view, DWARF_C_READ, NULL);
	if (!dwarf->handle)
		return ksym_debug_damaged(err, KSYM_DEBUG_INFO, 0);
	if (path->stamp && ksym_cache_read(cache, &dwarf->key, &dwarf->index_storage, &index))
		set_index(dwarf, index);
	*out = KSYM_TAKE(types);
	return 0;
}
