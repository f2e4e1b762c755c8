/* Which pointer was bad, from the registers and the stack of an oops. */
#pragma once

#include "access/access.h"
#include "arch/values.h"
#include "dump/memory.h"

#define KSYM_FAULT_VARIABLE_LIMIT 64
#define KSYM_LINK_LIMIT 8

struct ksym_scene_frame {
	struct ksym_kernel *kernel; /* NULL unless its files are known to be the right ones */
	const struct ksym_answer *answer;
	bool is_helper; /* such as a lock, whose caller's names are better */
	bool is_identified; /* a build-id or the banner confirms its file, and not only sizes */
};

/* What the kernel said. */
struct ksym_scene {
	struct ksym_arch arch;
	uint64_t registers[KSYM_REGISTER_LIMIT];
	uint32_t known; /* a bit for each of those */
	struct ksym_bytes code; /* from the PC on; may be empty */

	bool has_address; /* without one, only an address that cannot exist is accepted */
	bool is_execute; /* a call or a jump led to the PC, which is bad or in a thunk */
	uint64_t address;

	const struct ksym_scene_frame *frames; /* the PC, and then return addresses */
	size_t frame_count;
	struct ksym_scene_frame link; /* the link register */

	struct ksym_memory *memory; /* of that boot's dump, or NULL */
	bool is_memory_current; /* the kernel did not outlive the fault */
};

struct ksym_fault_variable {
	const char *name, *function; /* the second may be NULL */
	uint64_t value; /* with its sign extended, if it has one */
	bool is_pointer, is_signed;
	bool is_off_stack; /* its function made a tail call, or only the link register shows it */
};

/* A pointer on the way to the fault, with the value that it had then. */
struct ksym_link {
	char expression[KSYM_EXPRESSION_SIZE];
	enum {
		KSYM_NOT_KNOWN,
		KSYM_IN_REGISTERS, /* or in a copy of one on the stack */
		KSYM_IN_MEMORY,
	} source;
	uint64_t value;
	struct ksym_answer answer; /* what that points into; it may have no symbol */
	char why_unknown[128];

	bool has_changed; /* to this: */
	uint64_t in_dump;
};

/* Each pointer was loaded through the one before. */
struct ksym_chain {
	struct ksym_link links[KSYM_LINK_LIMIT];
	size_t count;
};

/* Strings that it points to last as long as the frames' kernels. */
struct ksym_fault {
	uint64_t address;
	bool writes, executes;
	unsigned int size; /* 0 if it is not known */

	/* The rest is empty unless the pointer has a name. */
	struct ksym_access_name name;
	const char *function; /* whose names these are; may be NULL */
	char origin[KSYM_EXPRESSION_SIZE]; /* where a variable got the pointer from */
	bool is_loaded; /* from there, and not passed or returned */

	bool has_value;
	uint64_t value;
	struct ksym_non_pointer meaning;

	/* If set, the pointer is container_of() what `meaning` describes, by this member. */
	const char *container_member;
	bool may_be_error; /* it could as well be an ERR_PTR() */

	struct ksym_fault_variable variables[KSYM_FAULT_VARIABLE_LIMIT];
	size_t variable_count;
	struct ksym_chain chain;

	const char *doubt; /* why the names are unverified, as a phrase; or NULL */
};

/* KSYM_ENOENT unless an instruction is found that accounts for the address. Or KSYM_ENOMEM. */
int ksym_fault_explain(const struct ksym_scene *scene, struct ksym_fault *fault);
