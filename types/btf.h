/* What the files that read BTF share. */
#pragma once

#include <bpf/btf.h>

#include "base/index.h"
#include "types/private.h"

struct ksym_btf {
	struct ksym_types types;
	struct btf *handle;
	uint32_t first_id, end_id; /* of its own types */
	size_t pointer_size;

	/* libbpf's. Each gives NULL if there is none. */
	__typeof__(btf__type_by_id) *record;
	__typeof__(btf__name_by_offset) *string;

	/* It has the ids before `first_id`: the kernel's set, or a summary of that. */
	struct ksym_btf *base;
	bool owns_base;
	bool is_distilled; /* it is such a summary */
	struct ksym_btf *kernel; /* what the summary stands for; may be NULL */

	pthread_mutex_t lock; /* for the rest */
	size_t searches;
	struct ksym_index names;
	struct ksym_btf_encoder {
		bool is_known;
		bool describes_assembly, marks_signed_enums;
	} encoder; /* what the version of pahole that wrote it does */
};

/* ksym_btf_open_split() with another test for each record. `strings` is the size of its own. */
typedef bool ksym_record_test(const struct ksym_btf *btf, const struct btf_type *record,
			      uint32_t strings);
int ksym_btf_open_tested(struct ksym_bytes btf, struct ksym_bytes distilled,
			 struct ksym_types *kernel, ksym_record_test *test, struct ksym_types **out,
			 struct ksym_error *err);

/* btf_types.c: the operations, for BTF that btf.c has checked. */
int ksym_btf_find(struct ksym_types *types, const char *name, struct ksym_type_list *found,
		  struct ksym_error *err);
void ksym_btf_guess(struct ksym_types *types, struct ksym_guess *guess);
struct ksym_type ksym_btf_target(struct ksym_type type);
bool ksym_btf_next(struct ksym_type type, struct ksym_type_member *member);

/* btf_doubts.c */
const char *ksym_btf_doubt(struct ksym_type type);
