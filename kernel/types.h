/* The types of a kernel's objects. Any number of threads may call these. */
#pragma once

#include "kernel/kernel.h"
#include "types/types.h"

/* An object's types in one format. They never change, and last as long as the kernel. */
struct ksym_object_types {
	struct ksym_types *types; /* NULL if it has none; the attempts say why */
	struct ksym_attempts attempts;
	const char *path; /* to put before an error of types/types.h */
	const char *doubt; /* a KSYM_DOUBT_ phrase if they may be another build's, or NULL */
};

static inline void ksym_object_types_release(struct ksym_object_types *types)
{
	ksym_types_free(types->types);
	ksym_attempts_release(&types->attempts);
}

/* Its BTF, which is sought at the first call. */
const struct ksym_object_types *ksym_object_btf(struct ksym_object *object);

/* Those of its DWARF. Its only attempt is at the file that met KSYM_NEED_DWARF, if one did. */
const struct ksym_object_types *ksym_object_dwarf_types(struct ksym_object *object);

/* Its BTF, or where there is none its DWARF. With neither, the attempts are those for BTF. */
const struct ksym_object_types *ksym_object_types(struct ksym_object *object);

/* The file that best tells why it has none, with its detail; NULL if there was none to try. */
const struct ksym_attempt *ksym_types_failure(struct ksym_object *object);

/*
 * The variable that an answer is in, and the set that it is from: BTF has those that are per-cpu,
 * and DWARF the others. KSYM_ENOENT if neither has it. Other errors name the file.
 */
int ksym_answer_variable(const struct ksym_answer *answer, struct ksym_type *variable,
			 const struct ksym_object_types **from, struct ksym_error *err);

/* The same for the function that it is in. Only DWARF tells, by the address. */
int ksym_answer_function(const struct ksym_answer *answer, struct ksym_type *function,
			 const struct ksym_object_types **from, struct ksym_error *err);

/* Where an answer's code is in its object's DWARF. KSYM_ENOENT, with no message, if it is not. */
int ksym_answer_dwarf_place(const struct ksym_answer *answer, struct ksym_dwarf_place *found,
			    struct ksym_error *err);
