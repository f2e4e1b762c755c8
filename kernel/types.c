/* Finding an object's types: in its boot's own BTF, or else in the files that the search offers. */
#include "kernel/private.h"
#include "types/dwarf.h"

static int open_btf(struct ksym_object *object, struct ksym_btf_sections sections,
		    struct ksym_types **out, struct ksym_error *why)
{
	if (object->info.kind == KSYM_CORE)
		return ksym_btf_open(sections.btf, out, why);

	const struct ksym_object_types *core = ksym_object_btf(object->kernel->core);

	if (core->attempts.out_of_memory)
		return ksym_fail_memory(why);
	return ksym_btf_open_split(sections.btf, sections.distilled, core->types, out, why);
}

static enum ksym_reason outcome_of(int rc)
{
	if (rc == KSYM_ENOENT)
		return KSYM_STRIPPED;
	return rc == KSYM_EMISMATCH ? KSYM_MISMATCH : rc ? KSYM_BAD_FILE : KSYM_RESOLVED;
}

static bool find_btf_bounds(struct ksym_table *table, uint64_t *start, uint64_t *size)
{
	const struct ksym_symbol *first =
		table ? ksym_table_find(table, "__start_BTF", NULL) : NULL;
	const struct ksym_symbol *last = first ? ksym_table_find(table, "__stop_BTF", NULL) : NULL;

	if (!last)
		return false;
	*start = first->value;
	*size = last->value - first->value;
	return true;
}

/*
 * BTF names no build, but the core's symbols tell how long its own is. The same length proves
 * nothing: a build may differ in just the size of an array.
 */
static enum ksym_match match_bare_btf(struct ksym_object *object, const struct ksym_identity *have,
				      size_t length, struct ksym_error *why)
{
	const struct ksym_identity want = ksym_object_wanted(object);
	struct ksym_comparison comparison = { 0 };
	uint64_t start, size;

	if (object->info.kind == KSYM_CORE && !ksym_boot_is_running(object->kernel->boot) &&
	    !ksym_object_symbols(object)->doubt &&
	    find_btf_bounds(object->symbols.table, &start, &size) && size != length)
		ksym_comparison_differs(&comparison, "its BTF has %zu bytes, not %llu", length,
					(unsigned long long)size);
	return ksym_match(&want, have, &comparison, why);
}

static int open_boot_btf(struct ksym_object *object, const struct ksym_boot_btf *btf,
			 struct ksym_error *why)
{
	const struct ksym_btf_sections sections = { btf->content.bytes, btf->distilled.bytes };
	const enum ksym_match match =
		match_bare_btf(object, &btf->identity, sections.btf.size, why);
	const int rc = ksym_match_refuses(match) ?
			       KSYM_EMISMATCH :
			       open_btf(object, sections, &object->btf.types, why);

	if (!rc &&
	    (btf->is_unverified || (btf->identity.is_presumed && !ksym_match_confirms(match))))
		object->btf.doubt = KSYM_DOUBT_BUILD;
	return rc;
}

/* True ends the search. A running kernel and a dump vouch for theirs; a copy may be mixed up. */
static bool try_boot(struct ksym_object *object)
{
	struct ksym_boot *boot = object->kernel->boot;
	struct ksym_attempts *attempts = &object->btf.attempts;
	struct ksym_boot_btf btf = { 0 };
	struct ksym_error why;

	if (!boot->ops->btf || (ksym_module_of(object) && !object->info.is_loaded))
		return false;

	const int rc = boot->ops->btf(boot, ksym_module_of(object), &btf, &why) ?:
			       open_boot_btf(object, &btf, &why);

	ksym_blob_release(&btf.content);
	ksym_blob_release(&btf.distilled);
	if (!btf.path || !ksym_names_add(&object->kernel->store->strings, btf.path)) {
		attempts->out_of_memory |= btf.path || rc == KSYM_ENOMEM;
		return attempts->out_of_memory;
	}
	if (!rc)
		object->btf.path = btf.path;
	ksym_attempts_add(attempts,
			  (struct ksym_attempt){ KSYM_FROM_BTF, outcome_of(rc), .path = btf.path },
			  &why);
	return (!rc && (ksym_boot_is_running(boot) || boot->source == KSYM_FROM_DUMP)) ||
	       attempts->out_of_memory;
}

static struct ksym_btf_sections sections_of(const struct ksym_elf *elf)
{
	return (struct ksym_btf_sections){ ksym_elf_bytes_named(elf, ".BTF"),
					   ksym_elf_bytes_named(elf, ".BTF.base") };
}

/* An entry is the size of the distilled base, then that, and then the BTF. */
static bool recall_btf(struct ksym_file *file, const struct ksym_cache_key *key,
		       struct ksym_blob *storage, struct ksym_btf_sections *sections)
{
	struct ksym_bytes entry;
	uint64_t size;

	if (!key->stamp || !ksym_cache_read(file->cache, key, storage, &entry) ||
	    entry.size < sizeof(size))
		return false;
	memcpy(&size, entry.data, sizeof(size));
	entry = ksym_bytes_from(entry, sizeof(size));
	*sections = (struct ksym_btf_sections){ ksym_bytes_from(entry, size),
						ksym_bytes_slice(entry, 0, size) };
	return true;
}

/* Unpacking an image or a module is slow, so its BTF is cached, even if that is empty. */
static int read_btf(struct ksym_file *file, const struct ksym_identity *want,
		    struct ksym_blob *storage, struct ksym_btf_sections *sections,
		    struct ksym_error *why)
{
	const struct ksym_cache_key key = { want->build_id, file->path, "btf-2",
					    file->location->stamp };
	KSYM_CLEANUP(ksym_table_freep) struct ksym_table *table = NULL;
	uint64_t start, size;

	if ((!file->elf || file->was_packed) && recall_btf(file, &key, storage, sections))
		return 0;

	int rc = ksym_file_read(file, why);

	if (rc)
		return rc;
	if (file->elf || file->image->elf)
		*sections = sections_of(file->elf ?: file->image->elf);
	if (file->elf && !file->was_packed)
		return 0;

	/* The table is cached too, since it tells the build. A raw image has no sections. */
	rc = ksym_file_table(file, &want->build_id, NULL, 0, &table, why);
	if (rc && (!sections->btf.size || (!file->elf && !file->image)))
		return rc;
	if (!sections->btf.size && file->image && find_btf_bounds(table, &start, &size))
		sections->btf = ksym_bytes_slice(ksym_image_bytes_at(file->image, start), 0, size);
	size = sections->distilled.size;

	const struct ksym_bytes parts[] = { { (uint8_t *)&size, sizeof(size) },
					    sections->distilled,
					    sections->btf };

	ksym_cache_write(file->cache, &key, parts, KSYM_COUNT(parts));
	return 0;
}

/* Doubts about addresses do not touch types. */
static const char *find_doubt(struct ksym_object *object, const struct ksym_file *file)
{
	const struct ksym_identity want = ksym_object_wanted(object);

	if (ksym_match_confirms(ksym_match(&want, &file->identity, NULL, KSYM_IGNORE)))
		return NULL;

	const struct ksym_object_symbols *symbols = ksym_object_symbols(object);

	return symbols->lacks_only_build_id || (!symbols->table && object->kernel->boot->source) ?
		       KSYM_DOUBT_BUILD :
		       NULL;
}

static bool has_same_btf(struct ksym_types *types, struct ksym_bytes btf)
{
	struct ksym_btf_sections own;

	return ksym_btf_sections(types, &own) && ksym_bytes_equal(own.btf, btf);
}

/* Replaces any types that a root's /sys gave, if they differ and the file is surely right. */
static int take_btf(struct ksym_object *object, const char *path, struct ksym_btf_sections sections,
		    const char *doubt, struct ksym_error *why)
{
	struct ksym_object_types *btf = &object->btf;

	if (!sections.btf.size)
		return ksym_fail(why, KSYM_ENOENT, "has no BTF");
	if (btf->types && doubt)
		return 0;
	if (!btf->types || !has_same_btf(btf->types, sections.btf)) {
		struct ksym_types *types;
		const int rc = open_btf(object, sections, &types, why);

		if (rc)
			return rc;
		ksym_types_free(btf->types);
		btf->types = types;
	}
	btf->path = path;
	btf->doubt = doubt;
	return 0;
}

static enum ksym_reason try_file(struct ksym_object *object, const struct ksym_identity *want,
				 struct ksym_file *file, const struct ksym_elf *btf_only,
				 struct ksym_error *why)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob storage = { 0 };
	struct ksym_btf_sections sections = { 0 };

	if (!btf_only)
		return outcome_of(read_btf(file, want, &storage, &sections, why) ?:
					  take_btf(object, file->path, sections,
						   find_doubt(object, file), why));
	sections = sections_of(btf_only);
	if (ksym_match_refuses(match_bare_btf(object, &btf_only->identity, sections.btf.size, why)))
		return KSYM_MISMATCH;

	/* With no boot and no symbols, there is no build that it could differ from. */
	const bool is_alone = !object->kernel->boot->source && !ksym_object_symbols(object)->table;

	return outcome_of(
		take_btf(object, file->path, sections, is_alone ? NULL : KSYM_DOUBT_BUILD, why));
}

static void find_btf(struct ksym_object *object)
{
	if (!try_boot(object))
		ksym_find_file(object, KSYM_NEED_CODE, try_file);
	if (object->btf.attempts.out_of_memory)
		ksym_types_free(KSYM_TAKE(object->btf.types));

	/* A module's types lead to the core's. */
	if (object->btf.types && !object->btf.doubt)
		object->btf.doubt = object->kernel->core->btf.doubt;
}

const struct ksym_object_types *ksym_object_btf(struct ksym_object *object)
{
	if (!ksym_object_is_generated(object))
		ksym_once(object->kernel->store, object->has_btf, find_btf(object));
	return &object->btf;
}

static void open_dwarf(struct ksym_object *object)
{
	struct ksym_object_types *dwarf = &object->dwarf_types;
	struct ksym_file *file = ksym_object_file(object, KSYM_NEED_DWARF);
	struct ksym_error why;

	dwarf->attempts.out_of_memory = object->needs[KSYM_NEED_DWARF].attempts.out_of_memory;
	if (!file)
		return;

	const int rc = ksym_file_read(file, &why) ?:
			       ksym_dwarf_types_open(file->elf, file->cache, file->location,
						     &dwarf->types, &why);

	ksym_attempts_add(&dwarf->attempts,
			  (struct ksym_attempt){ .outcome = outcome_of(rc), .file = file }, &why);
	dwarf->path = file->path;
	dwarf->doubt = find_doubt(object, file);
}

const struct ksym_object_types *ksym_object_dwarf_types(struct ksym_object *object)
{
	ksym_once(object->kernel->store, object->has_dwarf_types, open_dwarf(object));
	return &object->dwarf_types;
}

const struct ksym_object_types *ksym_object_types(struct ksym_object *object)
{
	const struct ksym_object_types *btf = ksym_object_btf(object);

	if (btf->types || btf->attempts.out_of_memory)
		return btf;

	const struct ksym_object_types *dwarf = ksym_object_dwarf_types(object);

	return dwarf->types || dwarf->attempts.out_of_memory ? dwarf : btf;
}

const struct ksym_attempt *ksym_types_failure(struct ksym_object *object)
{
	const struct ksym_attempt *btf = ksym_attempts_verdict(&ksym_object_btf(object)->attempts);
	const struct ksym_attempt *dwarf =
		ksym_attempts_verdict(&ksym_object_dwarf_types(object)->attempts);
	const struct ksym_attempt *worst = dwarf ?: btf;

	return worst && worst->path && worst->detail ? worst : NULL;
}

static int fail_without(const struct ksym_object_types *set, struct ksym_error *err)
{
	return set->attempts.out_of_memory ? ksym_fail_memory(err) :
					     ksym_fail(err, KSYM_ENOENT, "there are no types");
}

static int find_in_dwarf(const struct ksym_answer *answer, const struct ksym_object_types *dwarf,
			 struct ksym_type *variable, struct ksym_error *err)
{
	KSYM_LOCK(answer->object->kernel->store);
	struct ksym_object *object = answer->object;
	const struct ksym_answer start = ksym_answer_moved(answer, 0);
	const bool is_per_cpu_offset = answer->flags & KSYM_IS_ABSOLUTE;
	struct ksym_place place = { .offset = start.address };
	uint64_t bias = 0;

	if (!dwarf->types || (!is_per_cpu_offset && !ksym_answer_place(&start, &place)))
		return fail_without(dwarf, err);
	if (!is_per_cpu_offset &&
	    ksym_file_bias(object->needs[KSYM_NEED_DWARF].file, object->symbols.table, &bias, err))
		return (int)err->status;
	return ksym_dwarf_variable(dwarf->types, answer->symbol, place.offset + bias, variable,
				   err);
}

int ksym_answer_function(const struct ksym_answer *answer, struct ksym_type *function,
			 const struct ksym_object_types **from, struct ksym_error *err)
{
	struct ksym_dwarf_place place;

	*from = ksym_object_dwarf_types(answer->object);
	if (!(*from)->types)
		return fail_without(*from, err);

	const int rc = ksym_answer_dwarf_place(answer, &place, err) ?:
			       ksym_dwarf_function((*from)->types, place.unit, place.address,
						   function, err);

	return rc && rc != KSYM_ENOMEM && rc != KSYM_ENOENT ? ksym_fail_in(err, (*from)->path) : rc;
}

/* BTF tells variables apart only by their names. */
static int find_in_btf(const struct ksym_answer *answer, const struct ksym_object_types *btf,
		       struct ksym_type *variable, struct ksym_error *err)
{
	if (!btf->types || !ksym_object_has_one(answer->object, answer->symbol))
		return fail_without(btf, err);
	return ksym_types_get(btf->types, KSYM_TYPE_VARIABLE, answer->symbol, variable, err);
}

int ksym_answer_variable(const struct ksym_answer *answer, struct ksym_type *variable,
			 const struct ksym_object_types **from, struct ksym_error *err)
{
	if (!answer->symbol || !answer->object || ksym_object_is_generated(answer->object) ||
	    ksym_answer_is_function(answer) || answer->flags & KSYM_IS_SECTION)
		return ksym_fail(err, KSYM_ENOENT, "it is no variable");
	*from = ksym_object_dwarf_types(answer->object);

	int rc = find_in_dwarf(answer, *from, variable, err);

	/* A variable that DWARF lacks is not in the BTF that was made from it. */
	if (rc == KSYM_ENOENT && !(*from)->types) {
		*from = ksym_object_btf(answer->object);
		rc = find_in_btf(answer, *from, variable, err);
	}
	return rc && rc != KSYM_ENOMEM && (*from)->path ? ksym_fail_in(err, (*from)->path) : rc;
}

int ksym_member_at(const struct ksym_answer *answer, char **name, uint64_t *offset)
{
	KSYM_CLEANUP(ksym_member_paths_release) struct ksym_member_paths paths = { 0 };
	const struct ksym_object_types *from;
	struct ksym_type variable = { 0 };
	struct ksym_error err;
	const int rc = ksym_answer_variable(answer, &variable, &from, &err) ?:
			       ksym_type_members_at(variable, answer->offset, &paths, &err);
	struct ksym_member_path *first = paths.items;

	*name = NULL;
	if (rc)
		return rc == KSYM_ENOMEM ? -1 : 0;
	if (!paths.count || first->is_padding || !*first->text)
		return 0;
	*name = KSYM_TAKE(first->text);
	*offset = first->bit_size ? 0 : answer->offset - first->bit_offset / 8;
	return (int)ksym_bisect(at, paths.count, !first[at].is_padding);
}
