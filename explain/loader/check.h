/* Whether a module will load: the state of one check, and the loader's rules that it applies. */
#pragma once

#include "explain/loader/loader.h"
#include "explain/private.h"
#include "kernel/exporters.h"
#include "modules/imports.h"
#include "types/types.h"

KSYM_NAMED_VECTOR(peers, struct peer *);

/* A module other than the one that is being judged. */
struct peer {
	char name[KSYM_MODULE_NAME_SIZE];
	const struct ksym_file *file; /* with its exports; may be NULL */
	bool is_loaded;
	bool is_proprietary; /* by its licence, or through a module that it needs */

	/* Either the kernel's search found it, or it is a candidate, which owns its file. */
	const struct ksym_exporter *exporter;
	struct ksym_file *candidate;
	size_t rank; /* among the candidates */
	bool is_given; /* as a query */
	struct peer *other_build; /* a ring of the candidates that have its name */
	struct peer *chosen, *rival; /* of those, for the module that was linked last */

	/* Once it has been judged itself. */
	bool is_judged;
	char *faults; /* as a phrase; NULL if it has none */
	bool uses_gpl_only;
	struct peers needs;
	size_t last_walk;
};

/* A candidate's export. */
struct offer {
	const char *name;
	struct peer *peer;
};

/* What a module shows of the struct module that it was compiled with. Zero is not known. */
struct module_shape {
	uint64_t size;
	uint64_t init, exit; /* the offsets of those two pointers */
	unsigned int stub_sections; /* a bit for each of the architecture's that it has */
};

struct ksym_loader {
	char *const *queries; /* may be NULL */
	bool is_open;

	struct ksym_blob config;
	struct module_shape shape; /* the kernel's own */

	bool has_sought_keys, has_every_key;
	struct ksym_keyring *own_keys, *firmware_keys; /* NULL without libcrypto */

	struct peers candidates; /* given, or one of several builds in the --modules folders */
	struct peers found;
	KSYM_VECTOR(struct offer) offers; /* sorted */
	size_t walks;
};

/* An import, and who provides it. */
struct link {
	const struct ksym_import *import;
	bool found;
	struct ksym_export export; /* zeroed if none is found */
	bool name_only; /* as in struct ksym_provision */
	struct peer *peer; /* NULL for the core kernel */
	const struct peer *rival; /* another build of it, which would do as well */
	bool lacks_module; /* the kernel should have come with it */
};

struct module_check {
	struct explanation *why;
	struct ksym_loader *loader;
	struct ksym_exporters *exporters;
	struct ksym_file *file;
	const struct ksym_elf *elf;
	const struct ksym_loader_facts *arch;
	char name[KSYM_MODULE_NAME_SIZE];

	struct ksym_imports imports;
	KSYM_VECTOR(struct link) links;
	bool uses_gpl_only;
	struct peers needs; /* those that it cannot do without, and that are not loaded */
	struct peers order; /* the same and all that they need, in the order to load them in */
	const char *loop; /* "a needs b, which needs a", if any of them do */

	/* What the rules have found. */
	const char *topic; /* of the one that is being applied */
	bool is_hopeless; /* so that the remaining ones make no sense */
	bool has_other_vermagic, has_rebuild_fix;
	bool is_stuck;
	bool is_loaded; /* this very build */
	size_t unchecked; /* imports that may or may not exist */
	KSYM_VECTOR(const char *) skipped; /* what could not be checked, as phrases */

	const char *cause; /* the topic of the fault at which the loader stops */
	const char *faults; /* all of them, as a phrase; NULL if there is none */
	bool is_refused; /* the loader notices one of them */
};

/* rules.c. Opening fails in why->failure, and is followed by a release either way. */
bool check_open(struct module_check *check, struct explanation *why, struct ksym_loader *loader,
		const struct ksym_path *path);
void check_apply_rules(struct module_check *check);
void check_release(struct module_check *check);

/* A fact that stops the load, under the topic of the rule that is being applied. */
#define refuse(check, ...) explain_fact((check)->why, KSYM_FAULT, (check)->topic, __VA_ARGS__)

static inline void skip(struct module_check *check, const char *what)
{
	explain_allocated(check->why, ksym_push(&check->skipped, what));
}

static inline size_t count_facts(const struct ksym_fact *fact, enum ksym_grade grade)
{
	size_t count = 0;

	for (; fact; fact = fact->next)
		count += fact->status == grade;
	return count;
}

/* loader.c */
void loader_open(struct ksym_loader *loader, struct explanation *why);

/* kernel.c */
enum setting {
	SETTING_UNKNOWN,
	SETTING_OFF,
	SETTING_ON,
};

enum setting kernel_setting(const struct module_check *check, const char *option);

/* NULL if it is not at hand, or may be another build's. */
struct ksym_types *kernel_btf(struct explanation *why);

/* Both are false if the release is not known. */
static inline bool kernel_since(const struct module_check *check, const char *version)
{
	return strverscmp(check->why->release, version) >= 0;
}

static inline bool kernel_before(const struct module_check *check, const char *version)
{
	return *check->why->release && !kernel_since(check, version);
}

static inline bool is_same_release(const struct explanation *why, const struct ksym_file *file)
{
	return strcmp(file->identity.release, why->release) == 0;
}

/* peers.c */
void peers_open(struct ksym_loader *loader, struct explanation *why);
void peers_release(struct peers *peers);
struct link link_symbol(struct module_check *check, const struct ksym_import *import);
void link_imports(struct module_check *check);

/* The first candidate after `previous`, which may be NULL, that exports a symbol; or NULL. */
const struct offer *next_offer(const struct ksym_loader *loader, const char *name,
			       const struct offer *previous);

/* Whether depmod's index has its file, so that modprobe finds it. */
bool is_indexed(const struct module_check *check, const struct peer *peer);

/* Whether that file also came with the kernel. */
bool is_stock(const struct module_check *check, const struct peer *peer);

static inline const char *link_owner(const struct link *link)
{
	return link->peer ? link->peer->name : "vmlinux";
}

/* order.c */
void follow_dependencies(struct module_check *check);

/* dependencies.c */
void check_loop(struct module_check *check);
void check_dependencies(struct module_check *check);

/* fixes.c */
void explain_rebuild(struct module_check *check);
void explain_repack(struct module_check *check, const char *unpack, const char *pack);
void explain_loading(struct module_check *check, const struct peer *peer);

/* boot.c */
bool is_blacklisted(const struct explanation *why, const char *module);
void check_enabled(struct module_check *check);
void check_blacklist(struct module_check *check);
void check_stuck(struct module_check *check);
void check_loaded(struct module_check *check);
void check_built_in(struct module_check *check);

/* packing.c and signature.c */
void check_packing(struct module_check *check);
void check_signature(struct module_check *check);
void check_signed(struct module_check *check);

/* sections.c */
void check_architecture(struct module_check *check);
void check_elf(struct module_check *check);
void check_stripped(struct module_check *check);
void check_stub_sections(struct module_check *check);
void check_writable_code(struct module_check *check);
void check_percpu(struct module_check *check);
void check_constructors(struct module_check *check);
void check_symbol_sections(struct module_check *check);
void check_common_symbols(struct module_check *check);

/* shape.c */
struct module_shape kernel_shape(struct explanation *why);
void check_struct_size(struct module_check *check);
void check_struct_layout(struct module_check *check);

/* modinfo.c */
void check_vermagic(struct module_check *check);
void check_livepatch(struct module_check *check);
void check_imported_namespaces(struct module_check *check);

/* versions.c */
void check_version_tables(struct module_check *check);
void check_layout_crc(struct module_check *check);
void check_has_layout_crc(struct module_check *check);
void check_export_tables(struct module_check *check);
void check_crc(struct module_check *check, const struct link *link);
void check_has_crc(struct module_check *check, const struct link *link);

/* symbols.c. report() adds a fact about an import; its format makes what follows the name. */
#define report(check, link, grade, ...) \
	report_phrase(check, link, grade, explain_phrase((check)->why, __VA_ARGS__))
void report_phrase(struct module_check *check, const struct link *link, enum ksym_grade grade,
		   const char *phrase);
void count_imports(struct module_check *check);
void check_exported(struct module_check *check, const struct link *link);
void check_licence(struct module_check *check, const struct link *link);
void check_namespace(struct module_check *check, const struct link *link);
void check_proprietary(struct module_check *check, const struct link *link);
void check_installed(struct module_check *check, const struct link *link);
void check_duplicates(struct module_check *check);
void note_weak(struct module_check *check, const struct link *link);
void note_unchecked(struct module_check *check);

/* relocations.c and btf.c */
void check_relocations(struct module_check *check);
void check_btf(struct module_check *check);
