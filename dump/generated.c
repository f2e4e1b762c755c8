#include "dump/generated.h"

#include <inttypes.h>

#include "kallsyms/kallsyms.h"

#define CODE_LIMIT (256 * KSYM_KIB)
#define CODE_SIZE_LIMIT (64 * KSYM_MIB)
#define NAME_SIZE 512

struct code_list {
	const char *head; /* a symbol */
	const char *type, *link, *start;
	const char *end, *size; /* with neither, each entry is a page */
	const char *owner;
	const char *name; /* NULL if each entry has its own */
};

static void add_code(struct ksym_walk *walk, const struct code_list *list, struct ksym_lvalue entry,
		     struct ksym_dump_generated *generated)
{
	struct ksym_dump_code code = { list->name, list->owner,
				       .start = ksym_walk_number(walk, entry, list->start) };
	char name[NAME_SIZE];

	if (list->end)
		code.size = ksym_walk_number(walk, entry, list->end) - code.start;
	else if (list->size)
		code.size = ksym_walk_number(walk, entry, list->size);
	else
		code.size = ksym_vmcoreinfo_page_size(walk->memory);
	if (code.size > CODE_SIZE_LIMIT || code.start + code.size < code.start)
		ksym_walk_fail(walk, KSYM_EDAMAGED, "the entry at 0x%" PRIx64 " is corrupted",
			       entry.address);
	if (!code.name)
		ksym_walk_name(walk, entry, "name", name, sizeof(name));
	if (walk->failure.status || !code.start)
		return;
	code.name = code.name ?: ksym_names_keep(&generated->names, ksym_bytes_of(name));
	if (!code.name || !ksym_push(&generated->code, code))
		ksym_fail_memory(&walk->failure);
}

/* A kernel without the feature has no such list. */
static void add_list(struct ksym_walk *walk, const struct code_list *list,
		     struct ksym_dump_generated *generated)
{
	struct ksym_walk links = ksym_walk_branch(walk);
	KSYM_FREED struct ksym_lvalues entries = { 0 };
	uint64_t head = ksym_walk_symbol(walk, list->head);

	if (!head)
		return;

	/* The pages of kprobes hang from a member of their cache. */
	if (!list->end && !list->size)
		head = ksym_walk_member(&links, ksym_walk_struct(&links, "kprobe_insn_cache", head),
					"pages")
			       .address;
	ksym_walk_list(&links, head, list->type, list->link, CODE_LIMIT, &entries);
	ksym_walk_join(walk, &links);
	ksym_each(entry, &entries) {
		struct ksym_walk own = ksym_walk_branch(walk);

		add_code(&own, list, *entry, generated);
		ksym_walk_join(walk, &own);
	}
}

void ksym_dump_generated(struct ksym_walk *walk, struct ksym_dump_generated *generated)
{
	static const struct code_list lists[] = {
		{ "bpf_kallsyms", "bpf_ksym", "lnode", "start", "end", .owner = KSYM_OWNER_BPF },
		{ "ftrace_ops_trampoline_list", "ftrace_ops", "list", "trampoline",
		  .size = "trampoline_size", KSYM_OWNER_FTRACE, "ftrace_trampoline" },
		{ "kprobe_insn_slots", "kprobe_insn_page", "list", "insns",
		  .owner = KSYM_OWNER_KPROBES, "kprobe_insn_page" },
		{ "kprobe_optinsn_slots", "kprobe_insn_page", "list", "insns",
		  .owner = KSYM_OWNER_KPROBES, "kprobe_optinsn_page" },
	};

	for (size_t i = 0; i < KSYM_COUNT(lists); i++)
		add_list(walk, &lists[i], generated);
	ksym_sort_by(&generated->code, start);
}
