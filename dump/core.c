#include "dump/core.h"

#include "vmlinux/embedded.h"

/* Those of a kernel with every driver built in take 12 MiB. */
#define KALLSYMS_LIMIT (32 * KSYM_MIB)
#define KALLSYMS_COUNT_LIMIT (2 * KSYM_MIB)

struct utsname_start {
	char system[65], node[65], release[65], version[65];
};

/* The other members of struct uts_namespace take less. */
#define UTSNAME_OFFSET_LIMIT 128

/* Before Linux 5.11 VMCOREINFO does not say. It is 4 unless the kernel's structs are shuffled. */
static uint64_t find_utsname(struct ksym_memory *memory, uint64_t namespace)
{
	uint64_t offset;
	char system[sizeof("Linux") + 1];

	if (ksym_vmcoreinfo_offset(memory, "uts_namespace.name", &offset))
		return namespace + offset;
	for (offset = 0; offset < UTSNAME_OFFSET_LIMIT; offset += 4)
		if (!ksym_memory_string(memory, namespace + offset, system, sizeof(system),
					KSYM_IGNORE) &&
		    strcmp(system, "Linux") == 0)
			return namespace + offset;
	return namespace;
}

int ksym_dump_identity(struct ksym_memory *memory, struct ksym_identity *identity,
		       struct ksym_error *err)
{
	const struct ksym_bytes release = ksym_vmcoreinfo_text(memory, "OSRELEASE");
	struct utsname_start name;
	uint64_t namespace;

	*identity = (struct ksym_identity){ ksym_build_id_from_hex(
						    ksym_vmcoreinfo_text(memory, "BUILD-ID")),
					    .arch = memory->arch };
	ksym_identity_set_release(identity, release);
	if (!*identity->release)
		return ksym_fail(err, KSYM_EDAMAGED, "its VMCOREINFO names no release");
	if (!ksym_vmcoreinfo_symbol(memory, "init_uts_ns", &namespace) ||
	    ksym_memory_read(memory, find_utsname(memory, namespace), &name, sizeof(name),
			     KSYM_IGNORE))
		return 0;
	name.release[sizeof(name.release) - 1] = name.version[sizeof(name.version) - 1] = '\0';
	if (!ksym_bytes_equal(release, ksym_bytes_of(name.release)))
		return ksym_fail(
			err, KSYM_EMISMATCH,
			"its memory does not hold the Linux %s that its VMCOREINFO describes; the machine may have restarted before it was dumped",
			identity->release);
	ksym_identity_set_version(identity, ksym_bytes_of(name.version));
	return 0;
}

static int fail_damaged(struct ksym_error *err)
{
	return ksym_fail(err, KSYM_EDAMAGED, "its kallsyms tables are corrupted");
}

static int fail_unread(const char *what, struct ksym_error *err)
{
	if (err->status == KSYM_ENOMEM)
		return KSYM_ENOMEM;

	/* Not KSYM_ENOENT, which would say that the kernel had none. */
	err->status = KSYM_EDAMAGED;
	return ksym_fail_in(err, what);
}

static int find_tables(struct ksym_memory *memory, struct ksym_embedded_places *places,
		       struct ksym_error *err)
{
	uint64_t count_at, count, base_at;

	if (!ksym_vmcoreinfo_symbol(memory, "kallsyms_num_syms", &count_at) ||
	    !ksym_vmcoreinfo_symbol(memory, "kallsyms_names", &places->names) ||
	    !ksym_vmcoreinfo_symbol(memory, "kallsyms_token_table", &places->tokens) ||
	    !ksym_vmcoreinfo_symbol(memory, "kallsyms_token_index", &places->index) ||
	    !ksym_vmcoreinfo_symbol(memory, "kallsyms_offsets", &places->offsets))
		return ksym_fail(
			err, KSYM_ENOENT,
			"does not say where its symbols are, as dumps do from Linux 6.0; " KSYM_VMLINUX_ADVICE);
	places->has_base = ksym_vmcoreinfo_symbol(memory, "kallsyms_relative_base", &base_at);
	if (ksym_memory_integer(memory, count_at, 4, &count, err) ||
	    (places->has_base && ksym_memory_word(memory, base_at, &places->base, err)))
		return fail_unread("its kallsyms cannot be read", err);
	places->count = (uint32_t)count;
	return count > KALLSYMS_COUNT_LIMIT ? fail_damaged(err) : 0;
}

int ksym_dump_kallsyms(struct ksym_memory *memory, struct ksym_table **table, uint64_t *origin,
		       struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_builder_release)
	struct ksym_builder builder = { .ranking = KSYM_RANK_KALLSYMS };
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob copy = { 0 };
	struct ksym_embedded_places places = { 0 };
	struct ksym_embedded embedded;
	uint64_t stext = 0;

	if (find_tables(memory, &places, err))
		return (int)err->status;

	/* In every layout the tables lie together, and the offsets are first or last of these. */
	const uint64_t start = ksym_min(places.names, places.offsets);
	const uint64_t end = ksym_max(places.index + sizeof(uint16_t) * KSYM_TOKENS,
				      places.offsets + sizeof(uint32_t) * places.count);

	if (end - start > KALLSYMS_LIMIT)
		return fail_damaged(err);
	if (ksym_memory_copy(memory, start, (size_t)(end - start), &copy, err))
		return fail_unread("its kallsyms cannot be read", err);
	if (!ksym_embedded_locate(copy.bytes, start, memory->arch, &places, &embedded))
		return fail_damaged(err);
	ksym_builder_expect(&builder, embedded.count, 2 * embedded.names.size);
	if (ksym_embedded_read(&embedded, &builder, err))
		return (int)err->status;
	ksym_blob_release(&copy);
	ksym_vmcoreinfo_symbol(memory, "_stext", &stext);
	if (!builder.failure && builder.header.boundaries[KSYM_AT_STEXT] != stext)
		return fail_damaged(err);
	*origin = ksym_builder_rebase(&builder);
	return ksym_builder_freeze(
		&builder, &(struct ksym_identity){ .arch = memory->arch, .relative = true }, table,
		err);
}

int ksym_dump_btf(const struct ksym_walk *walk, struct ksym_blob *btf, struct ksym_error *err)
{
	const uint64_t start = ksym_walk_symbol(walk, "__start_BTF");
	const uint64_t size = ksym_walk_symbol(walk, "__stop_BTF") - start;

	if (!start || !size)
		return ksym_fail(err, KSYM_ENOENT, "its kernel has no BTF");
	if (size > KSYM_DUMP_BTF_LIMIT)
		return ksym_fail(err, KSYM_ELIMIT, "its BTF is past the limit of %zu MiB",
				 KSYM_DUMP_BTF_LIMIT / KSYM_MIB);
	if (ksym_memory_copy(walk->memory, start, (size_t)size, btf, err))
		return fail_unread("its BTF cannot be read", err);
	return 0;
}
