/* Finding an object's types: in its boot's own BTF, or else in the files that the search offers. */
#include "kernel/private.h"

static int open_btf(struct ksym_object *object, struct ksym_bytes btf, struct ksym_bytes distilled,
		    struct ksym_error *why)
{
	if (object->info.kind == KSYM_CORE)
		return ksym_btf_open(btf, &object->btf.types, why);
	return ksym_btf_open_split(btf, distilled, ksym_object_btf(object->kernel->core)->types,
				   &object->btf.types, why);
}

static enum ksym_reason outcome_of(int rc)
{
	if (rc == KSYM_ENOENT)
		return KSYM_STRIPPED;
	return rc == KSYM_EMISMATCH ? KSYM_MISMATCH : rc ? KSYM_BAD_FILE : KSYM_RESOLVED;
}

/* The kernel checked it when it loaded the object, so only the build is in question. */
static bool try_boot(struct ksym_object *object)
{
	struct ksym_boot *boot = object->kernel->boot;
	struct ksym_attempts *attempts = &object->btf.attempts;
	const struct ksym_identity want = ksym_object_wanted(object);
	struct ksym_boot_btf btf = { 0 };
	struct ksym_error why;

	if (!boot->ops->btf || (ksym_module_of(object) && !object->info.is_loaded))
		return false;

	int rc = boot->ops->btf(boot, ksym_module_of(object), &btf, &why);
	const enum ksym_match match = rc ? 0 : ksym_match(&want, &btf.identity, NULL, &why);

	if (!rc)
		rc = ksym_match_refuses(match) ?
			     KSYM_EMISMATCH :
			     open_btf(object, btf.content.bytes, (struct ksym_bytes){ 0 }, &why);
	ksym_blob_release(&btf.content);
	if (!btf.path || !ksym_names_add(&object->kernel->store->strings, btf.path)) {
		attempts->out_of_memory |= btf.path || rc == KSYM_ENOMEM;
		return attempts->out_of_memory;
	}
	if (!rc && btf.identity.is_presumed && !ksym_match_confirms(match))
		object->btf.doubt = KSYM_DOUBT_BUILD;
	if (!rc)
		object->btf.path = btf.path;
	return !ksym_attempts_add(
		       attempts,
		       (struct ksym_attempt){ KSYM_FROM_BTF, outcome_of(rc), .path = btf.path },
		       &why) ||
	       attempts->out_of_memory;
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

/* A raw image has no sections. */
static int read_image_btf(struct ksym_file *file, const struct ksym_identity *want,
			  struct ksym_bytes *btf, struct ksym_error *why)
{
	KSYM_CLEANUP(ksym_table_freep) struct ksym_table *table = NULL;
	int rc = ksym_file_table(file, &want->build_id, NULL, 0, &table, why);
	uint64_t start, size;

	if (!rc && find_btf_bounds(table, &start, &size))
		*btf = ksym_bytes_slice(ksym_image_bytes_at(file->image, start), 0, size);
	return rc;
}

/* A file of only BTF names no build, but the kernel's symbols tell how long its own BTF is. */
static enum ksym_match match_btf_only(struct ksym_object *core, const struct ksym_identity *want,
				      const struct ksym_elf *elf, struct ksym_error *why)
{
	const size_t have = ksym_elf_bytes_named(elf, ".BTF").size;
	struct ksym_comparison comparison = { 0 };
	uint64_t start, size;

	if (!find_btf_bounds(ksym_object_symbols(core)->table, &start, &size))
		return ksym_match(want, &elf->identity, NULL, why);
	if (size == have)
		comparison.agreed++;
	else
		ksym_comparison_differs(&comparison, "its BTF has %zu bytes, not %llu", have,
					(unsigned long long)size);
	return ksym_match(want, &elf->identity, &comparison, why);
}

static enum ksym_reason try_file(struct ksym_object *object, const struct ksym_identity *want,
				 struct ksym_file *file, const struct ksym_elf *btf_only,
				 struct ksym_error *why)
{
	const struct ksym_elf *elf = btf_only ?: file->image ? file->image->elf : file->elf;
	struct ksym_bytes btf = { 0 }, distilled = { 0 };
	const char *doubt = ksym_object_symbols(object)->doubt;
	int rc = 0;

	if (btf_only) {
		const enum ksym_match match = match_btf_only(object, want, elf, why);

		if (ksym_match_refuses(match))
			return KSYM_MISMATCH;
		if (!ksym_match_confirms(match) && object->kernel->boot->source)
			doubt = KSYM_DOUBT_BUILD;
	}
	if (elf) {
		btf = ksym_elf_bytes_named(elf, ".BTF");
		distilled = ksym_elf_bytes_named(elf, ".BTF.base");
	}
	if (!btf.size && file->image)
		rc = read_image_btf(file, want, &btf, why);
	if (!rc)
		rc = btf.size ? open_btf(object, btf, distilled, why) :
				ksym_fail(why, KSYM_ENOENT, "has no BTF");
	if (!rc) {
		object->btf.path = file->path;
		object->btf.doubt = doubt;
	}
	return outcome_of(rc);
}

static void find_btf(struct ksym_object *object)
{
	if (!try_boot(object))
		ksym_find_file(object, KSYM_NEED_CODE, try_file);
	if (object->btf.attempts.out_of_memory)
		ksym_types_free(KSYM_TAKE(object->btf.types));
}

const struct ksym_object_types *ksym_object_btf(struct ksym_object *object)
{
	if (!ksym_object_is_generated(object))
		ksym_once(object->kernel->store, object->has_btf, find_btf(object));
	return &object->btf;
}

const struct ksym_object_types *ksym_object_types(struct ksym_object *object)
{
	return ksym_object_btf(object);
}
