/*
 * What is known of one boot of one kernel: from /proc, a saved kallsyms, a dump, a recording or a
 * log. Its fields are fixed once it is open. Each operation runs on demand, under the store's lock.
 */
#pragma once

#include "files/store.h"
#include "modules/list.h"

/* What to tell a user whose inputs do not show where the kernel was. */
#define KSYM_KASLR_ADVICE \
	"give the KASLR offset with --kaslr-offset (a panic prints it as 'Kernel Offset:'; it is 0 if KASLR was off), or that boot's kallsyms with --kallsyms"

/* Where a boot had its core kernel. */
struct ksym_kaslr {
	/* Runtime addresses, from `source`; 0 where they are not known. */
	uint64_t text, stext;
	uint64_t after_stext; /* of the next symbol */
	uint64_t end; /* of _edata or of _etext, as perf chose */
	enum ksym_source source;

	uint64_t offset; /* for where there are no such addresses */
	uint64_t base; /* the link address that a log says the offset counts from, or 0 */
	bool has_offset;
	bool is_hidden; /* the source shows only zeros */
	bool is_presumed; /* the source is only taken to be from this boot */
	bool is_confirmed; /* even so, it has the core where this boot had it */
};

/* The address of _stext, or else of _text, or 0. */
static inline uint64_t ksym_kaslr_anchor(const struct ksym_kaslr *kaslr)
{
	return kaslr->stext ?: kaslr->text;
}

/* What is added to a value of a core table to give its link address. False if it is not known. */
bool ksym_link_bias(const struct ksym_kaslr *kaslr, const struct ksym_table *table,
		    struct ksym_arch arch, uint64_t *bias);

/* The same for its runtime address, by a symbol that both know. */
bool ksym_kaslr_bias_by_anchor(const struct ksym_kaslr *kaslr, const struct ksym_table *table,
			       uint64_t *bias);

/* The reverse: sets an address from the bias, or says that the offset is zero. */
void ksym_kaslr_from_bias(struct ksym_kaslr *kaslr, const struct ksym_table *table, uint64_t bias);

/* The symbols that a boot lists for the core kernel or for one module. */
struct ksym_symbol_list {
	struct ksym_table *table; /* borrowed, until the boot is refreshed */
	const char *path; /* lasts as long as the store */
	struct ksym_identity identity; /* presumed, if the list is from another source */
	uint64_t origin; /* the address that the table's values count from */
	bool is_placed; /* that address is this boot's */
	bool text_only; /* it is from another load, and only the text keeps its distances */
	bool is_hidden; /* it has names, but no addresses */
	bool is_excerpt;
};

#define KSYM_BPF_PREFIX "bpf_prog_"

/* A BPF program, a trampoline or a page of kprobes. */
struct ksym_generated_code {
	const char *name;
	const char *owner; /* a KSYM_OWNER_ name */
	uint64_t start;
	uint64_t size; /* 0 if it is not known */
};

KSYM_NAMED_VECTOR(ksym_generated_list, struct ksym_generated_code);

/* A snapshot puts doubted BTF in a folder of its own, and a distilled base beside its module's. */
#define KSYM_BTF_FOLDER "/sys/kernel/btf"
#define KSYM_UNVERIFIED_BTF_FOLDER "/unverified/btf"
#define KSYM_DISTILLED_SUFFIX ".base"

/* The BTF that a boot itself holds for the core kernel or for one module. The caller frees it. */
struct ksym_boot_btf {
	struct ksym_blob content, distilled;
	bool is_unverified; /* it was, when a snapshot saved it */
	char *path; /* as users should see it; NULL if the boot has none */
	struct ksym_identity identity; /* presumed, if it is from another source */
};

struct ksym_boot;

/* NULL means "cannot". A `module` of NULL is the core kernel. */
struct ksym_boot_ops {
	/* Adds the loaded modules. */
	void (*modules)(struct ksym_boot *boot, struct ksym_module_list *list);

	/* Sets its build-id, if that is known. */
	void (*identify)(struct ksym_boot *boot, const char *module,
			 struct ksym_identity *identity);
	void (*sections)(struct ksym_boot *boot, const char *module,
			 struct ksym_module_sysfs *sections);

	/*
	 * KSYM_ENOENT if it is not listed, and KSYM_EMISMATCH if the list at hand is of another
	 * build. Even then, `list` gets what is known of the path and the identity.
	 */
	int (*symbols)(struct ksym_boot *boot, const char *module, struct ksym_symbol_list *list,
		       struct ksym_error *err);

	/* Adds the generated code, sorted. With `anew`, the names last only until the next call. */
	void (*generated)(struct ksym_boot *boot, bool anew, struct ksym_generated_list *list);

	/* Reads up to `*size` bytes, and leaves their number there. Errors name the source. */
	int (*read_memory)(struct ksym_boot *boot, uint64_t address, void *buffer, size_t *size,
			   struct ksym_error *err);

	/* Errors do not name the path. */
	int (*btf)(struct ksym_boot *boot, const char *module, struct ksym_boot_btf *btf,
		   struct ksym_error *err);

	/* Forgets its symbols, because the modules have changed. Only a running boot has this. */
	void (*refresh)(struct ksym_boot *boot);
	void (*free)(struct ksym_boot *boot); /* NULL if free() will do */

	/* A recording tells of a load, or with a base of 0 of an unload. False if that is no news.
	 */
	bool (*set_module)(struct ksym_boot *boot, const struct ksym_module_entry *module);
};

struct ksym_boot {
	const struct ksym_boot_ops *ops;
	enum ksym_source source; /* KSYM_FROM_NOWHERE if only the options describe it */
	struct ksym_identity identity;
	struct ksym_kaslr kaslr;
	bool is_in_log_buffer; /* as in its record */

	/* Its symbols are known to be of this build, which spares comparing them with a file's. */
	struct ksym_build_id symbols_build_id;

	/* Its own files, where it has them. */
	const struct ksym_root *procfs;
	struct ksym_file *kallsyms;
	struct ksym_dump *dump; /* the store's */
	const char *memory_path;

	/* Part of what it holds could not be read, so no miss can be trusted from then on. */
	atomic_bool out_of_memory;

	/* Why the generated code that it has listed is not all, if it is not. */
	struct ksym_error generated_failure;

	/* Why it gave no sections for a module that it was asked about; the latest such. */
	struct ksym_error sections_failure;

	/* See ksym_boot_modules(). */
	bool has_modules;
	struct ksym_module_list modules;
	struct ksym_index module_names;
};

/* What a recording, a log or the options tell of a boot. Any fact may be missing. */
struct ksym_boot_record {
	enum ksym_source source;
	struct ksym_identity identity;
	struct ksym_kaslr kaslr;
	bool is_in_log_buffer; /* the running kernel's buffer holds a line of it */
	const char *kallsyms; /* the path of one that was saved with it */
	const struct ksym_module_entry *modules; /* as perf recorded them; a base may be 0 */
	size_t module_count;
};

/* Copies all that it needs. NULL if memory ran out. */
struct ksym_boot *ksym_boot_from_record(const struct ksym_boot_record *record);

/* From the first of the root's folders that has a /proc or /sys; `*out` stays NULL if none has. */
int ksym_boot_from_procfs(struct ksym_store *store, struct ksym_boot **out, struct ksym_error *err);

/* From the store's dump. */
int ksym_boot_from_dump(struct ksym_store *store, struct ksym_boot **out, struct ksym_error *err);

/* A folder's /proc, if an earlier folder shows the boot: a path to free, or NULL. */
struct ksym_path *ksym_procfs_left_out(const struct ksym_root *root, size_t folder);

/* Borrows the file. NULL if memory ran out. */
struct ksym_boot *ksym_boot_from_kallsyms(struct ksym_file *kallsyms);

/*
 * The boot that `first` tells of, with all that `second` can safely add. From the same boot that is
 * everything, and from another boot of the same build the distances between symbols. Takes both
 * over, even on failure. `second` may be NULL.
 */
int ksym_boot_merge(struct ksym_boot *first, struct ksym_boot *second, struct ksym_boot **out,
		    struct ksym_error *err);

void ksym_boot_free(struct ksym_boot *boot);
KSYM_DEFINE_FREEP(ksym_boot);

/* Whether it is the boot that this process runs in. */
static inline bool ksym_boot_is_running(const struct ksym_boot *boot)
{
	return boot->procfs && boot->procfs->is_host;
}

/* Whether a recording or a log describes it. */
static inline bool ksym_boot_is_recorded(const struct ksym_boot *boot)
{
	return boot->source == KSYM_FROM_RECORDING || boot->source == KSYM_FROM_LOG;
}

/* Read once, and without repeats; and again after ksym_boot_forget_modules(). */
const struct ksym_module_list *ksym_boot_modules(struct ksym_boot *boot);
void ksym_boot_forget_modules(struct ksym_boot *boot);

/* NULL if it is not loaded. */
const struct ksym_module_entry *ksym_boot_module(struct ksym_boot *boot, const char *name);

/* The operations, with what "cannot" means for each. */
struct ksym_identity ksym_boot_identify(struct ksym_boot *boot, const char *module);
int ksym_boot_symbols(struct ksym_boot *boot, const char *module, struct ksym_symbol_list *list,
		      struct ksym_error *err);

/* The same where the cause of a failure does not matter; the list is then zeroed. */
struct ksym_symbol_list ksym_boot_list(struct ksym_boot *boot, const char *module);

/* The first line of a file in its /proc or /sys: a string to free, or NULL. */
char *ksym_boot_read_line(const struct ksym_boot *boot, const char *path);
