/* One event that the kernel reported, such as an oops or a warning, as its log tells it. */
#pragma once

#include "access/fault.h"
#include "base/names.h"
#include "kernel/kernel.h"
#include "oops/log.h"

/* Any more of each are left out. */
#define KSYM_REPORT_FRAME_LIMIT 128
#define KSYM_REPORT_REGISTER_LIMIT 64
#define KSYM_REPORT_MODULE_LIMIT 64

/* The most serious first. */
enum ksym_report_kind {
	KSYM_NULL_DEREFERENCE,
	KSYM_PAGE_FAULT,
	KSYM_GENERAL_PROTECTION,
	KSYM_STACK_OVERFLOW,
	KSYM_CFI_FAILURE,
	KSYM_OOPS,
	KSYM_PANIC,
	KSYM_KASAN,
	KSYM_KFENCE,
	KSYM_KMSAN,
	KSYM_LIST_CORRUPTION,
	KSYM_SLAB_CORRUPTION,
	KSYM_BAD_PAGE,
	KSYM_USERCOPY,
	KSYM_REFCOUNT,
	KSYM_HARD_LOCKUP,
	KSYM_SOFT_LOCKUP,
	KSYM_RCU_STALL,
	KSYM_WORKQUEUE_LOCKUP,
	KSYM_HUNG_TASK,
	KSYM_BUG,
	KSYM_SCHEDULING_WHILE_ATOMIC,
	KSYM_SLEEPING_WHILE_ATOMIC,
	KSYM_LOCKDEP,
	KSYM_UBSAN,
	KSYM_KCSAN,
	KSYM_WARN,
};

/* An interrupt found a CPU stuck, at whichever instruction of its loop. */
static inline bool ksym_is_lockup(enum ksym_report_kind kind)
{
	return kind == KSYM_HARD_LOCKUP || kind == KSYM_SOFT_LOCKUP || kind == KSYM_RCU_STALL;
}

enum ksym_access {
	KSYM_ACCESS_UNKNOWN,
	KSYM_ACCESS_READ,
	KSYM_ACCESS_WRITE,
	KSYM_ACCESS_EXECUTE,
};

/* A number that the log may lack. */
struct ksym_stated {
	bool is_known;
	uint64_t value;
};

/* What the kernel itself said of a bad access. */
struct ksym_reported_access {
	struct ksym_stated address; /* as in CR2 or FAR; the non-canonical one; or KASAN's */
	struct ksym_stated error_code; /* x86's, or arm64's ESR */
	enum ksym_access access;
	uint64_t size; /* 0 if it is not known */
	bool is_only_page; /* the address is that of the page, as on s390 */
	bool is_unmapped; /* the page was absent, and not only protected */

	/* If `address` is in KASAN's shadow: the start of the 8 bytes that it stands for. */
	struct ksym_stated shadowed;
};

struct ksym_report_frame {
	/* As the log has them, or as the files do if they know better. Either may be NULL. */
	const char *function, *module;
	uint64_t offset, size;
	struct ksym_stated address; /* in that boot */
	unsigned int flags; /* for ksym_lines(): KSYM_RETURN_ADDRESS, or 0 for an exact PC */
	const char *position; /* "fs/open.c:12", if a decoder has put that in the log; else NULL */
	bool lacks_offset; /* that decoder removed it, so no file is asked */
	bool is_raw; /* the log has no name for it */
	bool is_after_last_call; /* of a function, so that the log names the next one */

	/* A miss unless one function fits, or all that do have the same position. */
	struct ksym_answer answer;
	struct ksym_kernel *kernel; /* of the answer; it stays open. NULL if there is none */
	bool is_ambiguous; /* the answer is only the first of those */
	bool is_identified; /* a build-id or the banner confirms its file */

	/* As ksym_decoder_memory() gives them for the frame's line. */
	struct ksym_memory *memory;
	bool is_memory_current;
};

/* Reliable frames, the innermost first. */
KSYM_NAMED_VECTOR(ksym_stack, struct ksym_report_frame);

struct ksym_register {
	char name[12]; /* in lower case: "rax", "r8", "cr2", "x0", "sp" */
	uint64_t value;
	const char *symbol; /* "jiffies+0x0/0x8 [module]", or NULL */
	bool is_unverified;
};

/* A module that is not a plain one of the kernel's own tree. */
struct ksym_report_module {
	char name[KSYM_MODULE_NAME_SIZE];
	char flags[16]; /* its taints, and "+" or "-" while it loads or unloads */
	bool is_unloaded; /* it was the last to be unloaded */
	bool is_in_stack;
	bool is_suspect; /* it is unloaded, and the bad address lies where modules do */
};

KSYM_NAMED_VECTOR(ksym_report_modules, struct ksym_report_module);

/* Where in the log. */
struct ksym_occurrence {
	const char *file; /* NULL if the log is just one; it lasts as long as the decoder */
	size_t line; /* in that file */
	size_t place, boot; /* in the whole log */
	uint64_t time; /* in microseconds since boot; 0 if the log shows none */
};

/* Strings are NULL where the log does not tell. */
struct ksym_report {
	enum ksym_report_kind kind;
	const char *title, *signature;
	const char *subject; /* how the title starts: "KASAN: slab-use-after-free" */
	const char *message; /* the kernel's own words, where they say more than the title */
	const char *source; /* the "file.c:12" that the kernel named */
	const char *panic; /* the reason of the panic that it led to */
	bool is_oops; /* the kernel gave up on the task */
	bool is_mixed; /* with another's lines, so that parts of it are left out */

	/* The rest describes the first of all that are the same. */
	struct ksym_occurrence first, last;
	size_t count;
	bool is_first_of_boot;

	const char *comm, *taints; /* the letters of the taints; "" if there are none */
	struct ksym_stated pid, cpu;
	struct ksym_report_modules modules;
	bool lists_modules; /* else only those in its stacks are there */

	/* The processor's state, if the log shows it. The PC is then the first frame. */
	struct ksym_arch arch;
	bool has_pc;
	struct ksym_report_frame link; /* the link register; zeros if there is none */
	struct ksym_report_frame pushed; /* x86's first unreliable frame, after a jump to nowhere */
	KSYM_VECTOR(struct ksym_register) registers;
	bool has_register_twice; /* with different values */
	struct ksym_code_line code; /* around the PC; no words if there is none */
	struct ksym_reported_access fault; /* completed from the instruction, if that fits */
	struct ksym_fault *cause; /* of that; NULL if it is not known */

	struct ksym_stack frames;
	size_t site; /* the position of the frame that a header names; SIZE_MAX if none does */
	size_t top; /* of the first that is worth showing, since those before only report it */
	size_t culprit; /* of the first from there on that is not a helper, such as a lock */
	struct ksym_stack allocated, freed; /* where the object was, by KASAN, KFENCE or SLUB */

	struct ksym_names strings;
	bool out_of_memory;
};

void ksym_report_free(struct ksym_report *report);
KSYM_DEFINE_FREEP(ksym_report);

/* The exact PC, or NULL. */
static inline const struct ksym_report_frame *ksym_report_pc(const struct ksym_report *report)
{
	return report->has_pc ? report->frames.items : NULL;
}

/* NULL if the log does not show it. */
const struct ksym_register *ksym_report_register(const struct ksym_report *report,
						 const char *name);

/* Stable words for scripts, such as "null-dereference" and "read". Unknown access gives NULL. */
const char *ksym_report_kind_code(enum ksym_report_kind kind);
const char *ksym_access_code(enum ksym_access access);

/* What a letter of the kernel's taints or of a module's flags means; NULL if it is not known. */
const char *ksym_taint_text(char letter);
const char *ksym_module_flag_text(char letter);

/* The first frame, from `start` on, that is not a helper such as a lock; else the count. */
size_t ksym_stack_skip_helpers(const struct ksym_stack *stack, size_t start);
