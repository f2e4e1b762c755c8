/* What the files of boot/ share. */
#pragma once

#include "boot/boot.h"
#include "files/match.h"

struct ksym_boot_pair {
	struct ksym_boot *first, *second;
	enum ksym_relation {
		UNRELATED,
		SAME_BUILD,
		PRESUMED_SAME_BOOT, /* unproven, but the user named the second for the first */
		SAME_BOOT,
	} relation;
	bool is_sure_of_build, has_same_kaslr;
	bool are_two_builds; /* the user named the kallsyms of both, so neither can be preferred */
	struct ksym_error refusal; /* why the second is unrelated, if the user should hear it */
};

static inline bool ksym_is_same_boot(const struct ksym_boot_pair *pair)
{
	return pair->relation >= PRESUMED_SAME_BOOT;
}

/* relation.c */
struct ksym_boot_pair ksym_relate_boots(struct ksym_boot *first, struct ksym_boot *second);
enum ksym_match ksym_match_module(const struct ksym_boot_pair *pair, const char *name);

/* The second boot's load of a module, if it tells how the first's was laid out. */
const struct ksym_module_entry *ksym_find_same_module(const struct ksym_boot_pair *pair,
						      const char *module, uint64_t *shift);

/* btf.c: the operation of that name for a boot's /sys. */
int ksym_procfs_btf(struct ksym_boot *boot, const char *module, struct ksym_boot_btf *btf,
		    struct ksym_error *err);

/* dump.c: the operation read_memory() for a dump or /proc/kcore. */
int ksym_read_dump(struct ksym_dump *dump, uint64_t address, void *buffer, size_t *size,
		   struct ksym_error *err);

/* bpf.c: for the running kernel's sorted list. It finds none without CAP_SYS_ADMIN. */
void ksym_bpf_add_sizes(struct ksym_generated_list *list);
