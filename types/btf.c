/* Opening BTF. Before 1.3 libbpf checks only its framing, so every reference is checked here. */
#include "base/library.h"
#include "types/types.h"

#ifdef KSYM_WITHOUT_libbpf

int ksym_btf_open(struct ksym_bytes btf, struct ksym_types **out, struct ksym_error *err)
{
	return ksym_btf_open_split(btf, (struct ksym_bytes){ 0 }, NULL, out, err);
}

int ksym_btf_open_split(struct ksym_bytes btf, struct ksym_bytes distilled,
			struct ksym_types *kernel, struct ksym_types **out, struct ksym_error *err)
{
	(void)btf, (void)distilled, (void)kernel, (void)out;
	return ksym_fail(err, KSYM_EUNSUPPORTED, "has BTF, but " KSYM_BUILT_WITHOUT("libbpf"));
}

bool ksym_btf_sections(struct ksym_types *types, struct ksym_btf_sections *sections)
{
	(void)types, (void)sections;
	return false;
}

#else

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/blob.h"
#include "base/text.h"
#include "types/btf.h"

/* clang-format off */
#define LIBBPF(X) X(btf__new) X(btf__parse_raw_split) X(btf__free) X(btf__type_cnt) \
	X(btf__type_by_id) X(btf__name_by_offset) X(btf__pointer_size) X(btf__raw_data) \
	X(libbpf_set_print)
/* clang-format on */
KSYM_LIBRARY(libbpf, "libbpf.so.1", "types", LIBBPF);

#define SIZE_LIMIT (256 * KSYM_MIB)

static void free_btf(struct ksym_types *types)
{
	struct ksym_btf *btf = (struct ksym_btf *)types;

	libbpf.btf__free(btf->handle);
	if (btf->owns_base)
		ksym_types_free(&btf->base->types);
	pthread_mutex_destroy(&btf->lock);
	free(btf->names.slots);
	free(btf);
}

static const struct ksym_type_ops ops = {
	.format = "BTF",
	.find = ksym_btf_find,
	.guess = ksym_btf_guess,
	.target = ksym_btf_target,
	.next = ksym_btf_next,
	.doubt = ksym_btf_doubt,
	.free = free_btf,
};

/*
 * Checks what libbpf would refuse without a reason. Drops what follows the strings: libbpf would
 * keep it, and from a damaged dump it would bring other memory into a snapshot.
 */
static int check_header(struct ksym_bytes *btf, uint32_t *string_size, struct ksym_error *err)
{
	const struct ksym_bytes bytes = *btf;
	const bool big_endian = ksym_bytes_start_with(bytes, KSYM_LITERAL("\xeb\x9f"));
	struct ksym_cursor cursor = ksym_cursor_at(bytes, 0, big_endian);

	if (ksym_cursor_u16(&cursor) != BTF_MAGIC)
		return ksym_fail(err, KSYM_EDAMAGED, "is damaged: its BTF has no header");
	if (bytes.size > SIZE_LIMIT)
		return ksym_fail(err, KSYM_ELIMIT, "has over %zu MiB of BTF",
				 SIZE_LIMIT / KSYM_MIB);
	cursor = ksym_cursor_at(bytes, offsetof(struct btf_header, str_off), big_endian);

	uint64_t end = ksym_u32_at(bytes, offsetof(struct btf_header, hdr_len), big_endian);

	end += ksym_cursor_u32(&cursor);
	end += *string_size = ksym_cursor_u32(&cursor);
	if (cursor.overrun || end > bytes.size)
		return ksym_fail(err, KSYM_EDAMAGED, "is damaged: its BTF is cut short");
	btf->size = (size_t)end;
	return 0;
}

/* Before 1.4, libbpf takes split BTF only from a file. NULL and errno on a failure. */
static struct btf *parse_split(struct ksym_bytes bytes, struct btf *base)
{
	KSYM_CLOSED int fd = memfd_create("btf", MFD_CLOEXEC);

	if (fd < 0 || !ksym_write_all(fd, bytes))
		return NULL;
	return libbpf.btf__parse_raw_split(ksym_sprintf("/proc/self/fd/%d", fd), base);
}

static int parse(struct ksym_btf *btf, struct ksym_bytes bytes, struct ksym_error *err)
{
	static pthread_mutex_t print_lock = PTHREAD_MUTEX_INITIALIZER;

	/* libbpf prints its complaints, through one function for the whole process. */
	KSYM_HOLD(&print_lock);
	const libbpf_print_fn_t print = libbpf.libbpf_set_print(NULL);

	btf->handle = btf->base ? parse_split(bytes, btf->base->handle) :
				  libbpf.btf__new(bytes.data, (uint32_t)bytes.size);

	const int problem = errno;

	libbpf.libbpf_set_print(print);
	if (btf->handle)
		return 0;
	if (problem == EINVAL || problem == ENOTSUP || problem == EPROTO)
		return ksym_fail(err, KSYM_EDAMAGED,
				 "is damaged, or newer than libbpf: cannot read its BTF");
	errno = problem;
	return ksym_fail_errno(err, "cannot read its BTF");
}

/*
 * Split BTF continues the numbering of the kernel's types and strings. On top of another kernel's,
 * its names start in the middle of strings and its ids lead to the wrong kinds of record.
 */
static bool is_split_name(const struct ksym_btf *btf, uint32_t offset)
{
	const char *before = offset ? btf->string(btf->handle, offset - 1) : "";

	return before && !*before && btf->string(btf->handle, offset);
}

static bool is_split_type(const struct ksym_btf *btf, uint32_t id)
{
	const struct btf_type *record = btf->record(btf->handle, id);

	return !btf_is_func(record) && !btf_is_var(record) && !btf_is_datasec(record) &&
	       !btf_is_decl_tag(record);
}

/* These two are inline, since a kernel's BTF takes nearly a million calls. */
static inline bool is_name(const struct ksym_btf *btf, uint32_t offset, uint32_t string_size)
{
	return btf->base ? is_split_name(btf, offset) : offset < string_size;
}

static inline bool is_type(const struct ksym_btf *btf, uint32_t id)
{
	return id < btf->end_id && (!btf->base || is_split_type(btf, id));
}

static bool is_sound(const struct ksym_btf *btf, const struct btf_type *record, uint32_t strings)
{
	const uint32_t count = btf_vlen(record);
	bool ok = is_name(btf, record->name_off, strings);

	switch (btf_kind(record)) {
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
		for (uint32_t i = 0; ok && i < count; i++)
			ok = is_name(btf, btf_members(record)[i].name_off, strings) &&
			     is_type(btf, btf_members(record)[i].type) &&
			     btf_member_bit_offset(record, i) / 8 <= record->size;
		return ok;
	case BTF_KIND_ENUM:
		for (uint32_t i = 0; ok && i < count; i++)
			ok = is_name(btf, btf_enum(record)[i].name_off, strings);
		return ok;
	case BTF_KIND_ENUM64:
		for (uint32_t i = 0; ok && i < count; i++)
			ok = is_name(btf, btf_enum64(record)[i].name_off, strings);
		return ok;
	case BTF_KIND_FUNC_PROTO:
		for (uint32_t i = 0; ok && i < count; i++)
			ok = is_name(btf, btf_params(record)[i].name_off, strings) &&
			     is_type(btf, btf_params(record)[i].type);
		return ok && is_type(btf, record->type);
	case BTF_KIND_FUNC:
		return ok && record->type < btf->end_id &&
		       btf_is_func_proto(btf->record(btf->handle, record->type));
	case BTF_KIND_ARRAY:
		return ok && is_type(btf, btf_array(record)->type);
	case BTF_KIND_PTR:
	case BTF_KIND_TYPEDEF:
	case BTF_KIND_VAR:
		return ok && is_type(btf, record->type);
	default:
		return ok && (!btf_is_mod(record) || is_type(btf, record->type));
	}
}

static int check_records(const struct ksym_btf *btf, uint32_t string_size, ksym_record_test *test,
			 struct ksym_error *err)
{
	for (uint32_t id = btf->first_id; id < btf->end_id; id++)
		if (!test(btf, btf->record(btf->handle, id), string_size))
			return ksym_fail(
				err, KSYM_EDAMAGED,
				"is damaged: type %u of its BTF has a bad name, type or offset",
				id);
	return 0;
}

/* Takes a distilled `base` over, even on failure. */
static int open_on(struct ksym_bytes bytes, struct ksym_btf *base, ksym_record_test *test,
		   struct ksym_types **out, struct ksym_error *err)
{
	struct ksym_btf *btf = calloc(1, sizeof(*btf));
	KSYM_CLEANUP(ksym_types_freep) struct ksym_types *types = (struct ksym_types *)btf;
	uint32_t string_size;

	if (!btf) {
		ksym_types_free(base && base->is_distilled ? &base->types : NULL);
		return ksym_fail_memory(err);
	}
	*btf = (struct ksym_btf){ { &ops },
				  .first_id = base ? base->end_id : 1,
				  .record = libbpf.btf__type_by_id,
				  .string = libbpf.btf__name_by_offset,
				  .base = base,
				  .owns_base = base && base->is_distilled,
				  .lock = PTHREAD_MUTEX_INITIALIZER };

	int rc = check_header(&bytes, &string_size, err);

	if (rc)
		return rc;
	if (!(rc = parse(btf, bytes, err))) {
		btf->end_id = libbpf.btf__type_cnt(btf->handle);
		rc = check_records(btf, string_size, test, err);
	}
	if (rc == KSYM_EDAMAGED && base && !base->is_distilled)
		return ksym_fail(
			err, KSYM_EMISMATCH,
			"has BTF that is damaged, or was made for another build of the kernel");
	if (rc)
		return rc;
	btf->pointer_size = base && base->pointer_size ? base->pointer_size :
							 libbpf.btf__pointer_size(btf->handle);
	*out = KSYM_TAKE(types);
	return 0;
}

int ksym_btf_open(struct ksym_bytes btf, struct ksym_types **out, struct ksym_error *err)
{
	return libbpf_load(err) ?: open_on(btf, NULL, is_sound, out, err);
}

int ksym_btf_open_tested(struct ksym_bytes btf, struct ksym_bytes distilled,
			 struct ksym_types *kernel, ksym_record_test *test, struct ksym_types **out,
			 struct ksym_error *err)
{
	struct ksym_btf *base = kernel && kernel->ops == &ops ? (struct ksym_btf *)kernel : NULL;
	struct ksym_types *opened;

	if (!distilled.size && !base)
		return ksym_fail(err, KSYM_ENOENT,
				 "has BTF that is of no use without the kernel's");
	if (!distilled.size)
		return open_on(btf, base, test, out, err);

	const int rc = ksym_btf_open(distilled, &opened, err);

	if (rc)
		return rc;

	struct ksym_btf *summary = (struct ksym_btf *)opened;

	summary->is_distilled = true;
	summary->kernel = base;
	if (base && base->pointer_size)
		summary->pointer_size = base->pointer_size;
	return open_on(btf, summary, test, out, err);
}

int ksym_btf_open_split(struct ksym_bytes btf, struct ksym_bytes distilled,
			struct ksym_types *kernel, struct ksym_types **out, struct ksym_error *err)
{
	return ksym_btf_open_tested(btf, distilled, kernel, is_sound, out, err);
}

static bool read_raw(struct ksym_btf *btf, struct ksym_bytes *bytes)
{
	KSYM_HOLD(&btf->lock);
	uint32_t size = 0;

	bytes->data = libbpf.btf__raw_data(btf->handle, &size);
	bytes->size = size;
	return bytes->data;
}

bool ksym_btf_sections(struct ksym_types *types, struct ksym_btf_sections *sections)
{
	struct ksym_btf *btf = (struct ksym_btf *)types;

	sections->distilled = (struct ksym_bytes){ 0 };
	return read_raw(btf, &sections->btf) &&
	       (!btf->owns_base || read_raw(btf->base, &sections->distilled));
}

#endif
