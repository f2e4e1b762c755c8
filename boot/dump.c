/* The boot that a crash dump shows. */
#include "boot/private.h"
#include "dump/core.h"
#include "dump/generated.h"
#include "dump/modules.h"
#include "files/search.h"
#include "types/dwarf.h"

struct module_symbols {
	struct ksym_table *table;
	uint64_t origin;
};

struct dump_boot {
	struct ksym_boot boot;
	struct ksym_store *store;

	/* The core's own kallsyms. */
	bool has_kallsyms;
	struct ksym_walk kallsyms;

	/* The symbols and types that the walkers go by: the dump's, or else a file's. */
	bool has_walk;
	struct ksym_walk walk;

	KSYM_VECTOR(struct module_symbols) modules; /* in the order of the boot's list */
	bool has_generated;
	struct ksym_dump_generated generated;
};

static struct dump_boot *dump_of(struct ksym_boot *boot)
{
	return (struct dump_boot *)boot;
}

static const struct ksym_walk *own_kallsyms(struct dump_boot *dump)
{
	struct ksym_walk *own = &dump->kallsyms;

	if (!dump->has_kallsyms)
		ksym_dump_kallsyms(own->memory, &own->table, &own->origin, &own->failure);
	dump->has_kallsyms = true;
	dump->boot.out_of_memory |= own->failure.status == KSYM_ENOMEM;
	return own;
}

/* ---- The symbols and types to walk by ---- */

struct symbol_search {
	struct ksym_search search;
	struct dump_boot *dump;
};

/* A wrong table would lead to wrong memory, so the symbols of VMCOREINFO must agree with it. */
static int take_table(struct dump_boot *dump, struct ksym_table *table,
		      const struct ksym_identity *identity, struct ksym_error *why)
{
	static const char *const names[] = { "init_uts_ns", "prb", "log_buf" };
	struct ksym_walk walk = { dump->walk.memory, .table = table };
	struct ksym_comparison contents = { 0 };

	if (!ksym_kaslr_bias_by_anchor(&dump->boot.kaslr, table, &walk.origin) ||
	    !ksym_walk_symbol(&walk, "init_uts_ns"))
		return ksym_fail(why, KSYM_ENOENT, "has no variables");
	for (size_t i = 0; i < KSYM_COUNT(names); i++) {
		const uint64_t listed = ksym_walk_symbol(&walk, names[i]);
		uint64_t address;

		if (!listed || !ksym_vmcoreinfo_symbol(walk.memory, names[i], &address))
			continue;
		if (address == listed)
			contents.agreed++;
		else
			ksym_comparison_differs(&contents, "its %s is elsewhere", names[i]);
	}
	if (ksym_match_refuses(ksym_match(&dump->boot.identity, identity, &contents, why)))
		return KSYM_EMISMATCH;
	ksym_table_free(dump->walk.table);
	dump->walk.table = ksym_table_share(table);
	dump->walk.origin = walk.origin;
	return 0;
}

static int try_file(struct ksym_search *search, const struct ksym_file *file,
		    struct ksym_table *table, const struct ksym_identity *want,
		    struct ksym_error *why)
{
	(void)want;
	return take_table(((struct symbol_search *)search)->dump, table, &file->identity, why);
}

/* The first file of this build that has the symbols of variables, or NULL. */
static struct ksym_file *find_file(struct dump_boot *dump)
{
	struct ksym_store *store = dump->store;
	const char *vmlinux = store->options.vmlinux;
	const struct ksym_file *given = vmlinux ? ksym_store_named(store, vmlinux) : NULL;
	KSYM_CLEANUP(ksym_attempts_release) struct ksym_attempts attempts = { 0 };
	KSYM_CLEANUP(ksym_finder_release)
	struct ksym_finder finder = { store->root, dump->boot.identity.release,
				      .trees = &store->trees };
	struct symbol_search search = { { store, &finder, NULL, dump->boot.identity,
					  KSYM_NEED_SYMBOLS, &attempts,
					  given ? given->location : NULL, .try_file = try_file },
					dump };

	ksym_search_run(&search.search);
	dump->boot.out_of_memory |= attempts.out_of_memory || (vmlinux && !given);
	return search.search.found;
}

static void take_given_kallsyms(struct dump_boot *dump)
{
	const struct ksym_file *file = dump->store->kallsyms;
	struct ksym_table *table =
		file ? ksym_kallsyms_table(file->kallsyms, &file->kallsyms->core) : NULL;

	if (table)
		take_table(dump, table, &file->identity, KSYM_IGNORE);
}

static int open_btf(struct ksym_walk *walk, struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob btf = { 0 };

	if (ksym_dump_btf(walk, &btf, err))
		return (int)err->status;
	return ksym_btf_open(btf.bytes, &walk->types, err) ? ksym_fail_in(err, "its BTF") : 0;
}

static bool open_file_types(struct ksym_file *file, struct ksym_types **types,
			    struct ksym_error *err)
{
	if (!file || ksym_file_read(file, err) || !file->elf)
		return false;

	const struct ksym_bytes btf = ksym_elf_bytes_named(file->elf, ".BTF");

	if (btf.size && !ksym_btf_open(btf, types, err))
		return true;
	file->stays_open = true;
	return file->identity.has_dwarf &&
	       !ksym_dwarf_types_open(file->elf, file->cache, file->location, types, err);
}

static const char *explain_no_symbols(const struct ksym_walk *own)
{
	if (own->table)
		return "its kallsyms has no variables";
	return own->failure.status == KSYM_ENOENT ? "it does not say where its symbols are" :
						    own->failure.message;
}

static void prepare_walk(struct dump_boot *dump)
{
	const struct ksym_walk *own = own_kallsyms(dump);
	struct ksym_walk *walk = &dump->walk;
	struct ksym_file *file = NULL;
	struct ksym_error of_btf, of_file = { 0 };

	if (!own->table || take_table(dump, own->table, &dump->boot.identity, KSYM_IGNORE))
		take_given_kallsyms(dump);
	if (!walk->table)
		file = find_file(dump);
	if (!walk->table) {
		ksym_walk_fail(walk, KSYM_ENOENT, "%s; " KSYM_VMLINUX_ADVICE,
			       explain_no_symbols(own));
		return;
	}
	if (!open_btf(walk, &of_btf) ||
	    open_file_types(file ?: find_file(dump), &walk->types, &of_file))
		return;
	dump->boot.out_of_memory |= of_btf.status == KSYM_ENOMEM || of_file.status == KSYM_ENOMEM;
	ksym_walk_fail(walk, of_btf.status, "%s; " KSYM_VMLINUX_ADVICE, of_btf.message);
}

/* A walk that has already failed if there is nothing to go by. */
static struct ksym_walk start_walk(struct dump_boot *dump)
{
	if (!dump->has_walk)
		prepare_walk(dump);
	dump->has_walk = true;
	return dump->walk;
}

/* Puts `subject` before the failure of a walk, if it has one. */
static int end_walk(struct dump_boot *dump, const struct ksym_walk *walk, const char *subject,
		    struct ksym_error *err)
{
	if (!walk->failure.status)
		return 0;
	if (walk->failure.status != KSYM_ENOMEM)
		return ksym_fail(err, KSYM_EDAMAGED, "%s: %s", subject, walk->failure.message);
	dump->boot.out_of_memory = true;
	return ksym_fail_memory(err);
}

/* ---- The operations ---- */

static void list_modules(struct ksym_boot *boot, struct ksym_module_list *list)
{
	struct dump_boot *dump = dump_of(boot);
	struct ksym_walk walk = start_walk(dump);

	ksym_dump_modules(&walk, list);
	ksym_each(entry, list)
		if (!ksym_push(&dump->modules, (struct module_symbols){ 0 }))
			ksym_fail_memory(&walk.failure);
	list->count = dump->modules.count;
	list->page_size = ksym_vmcoreinfo_page_size(walk.memory);
	end_walk(dump, &walk,
		 ksym_sprintf("%s: %s", boot->dump->path,
			      list->count ? "some modules are missing" :
					    "its modules cannot be listed"),
		 &list->failure);
}

static struct ksym_lvalue this_module(struct ksym_walk *walk, const struct ksym_module_entry *entry)
{
	return ksym_walk_struct(walk, "module", entry->this_module);
}

static void read_sections(struct ksym_boot *boot, const char *name, struct ksym_module_sysfs *sysfs)
{
	const struct ksym_module_entry *entry = ksym_boot_module(boot, name);
	struct ksym_walk walk = start_walk(dump_of(boot));

	if (!entry)
		return;
	ksym_dump_sections(&walk, this_module(&walk, entry), sysfs);
	end_walk(dump_of(boot), &walk,
		 ksym_sprintf("%s: the sections and build-id of some modules are missing, as of %s",
			      boot->dump->path, name),
		 &boot->sections_failure);
	ksym_module_sysfs_finish(sysfs, entry, boot->modules.page_size);
	boot->out_of_memory |= sysfs->out_of_memory;
}

static void identify(struct ksym_boot *boot, const char *name, struct ksym_identity *identity)
{
	KSYM_CLEANUP(ksym_module_sysfs_release) struct ksym_module_sysfs sysfs = { 0 };

	read_sections(boot, name, &sysfs);
	identity->build_id = ksym_dump_build_id(&boot->dump->memory, &sysfs.sections);
}

static int read_symbols(struct ksym_boot *boot, const char *name, struct ksym_symbol_list *list,
			struct ksym_error *err)
{
	struct dump_boot *dump = dump_of(boot);
	const struct ksym_module_entry *entry = name ? ksym_boot_module(boot, name) : NULL;
	struct module_symbols *module =
		entry ? &dump->modules.items[entry - boot->modules.items] : NULL;

	if (name && !module)
		return ksym_fail(err, KSYM_ENOENT, "does not list it");
	list->path = boot->dump->path;
	list->identity = name ? ksym_boot_identify(boot, name) : boot->identity;

	struct ksym_walk walk = module ? start_walk(dump) : *own_kallsyms(dump);

	if (module && !module->table)
		module->table =
			ksym_dump_module_symbols(&walk, this_module(&walk, entry), &module->origin);
	if (walk.failure.status)
		return module ? end_walk(dump, &walk, "the module's symbols cannot be read", err) :
				ksym_fail_as(err, &walk.failure);
	list->table = module ? module->table : walk.table;
	list->origin = module ? module->origin : walk.origin;
	list->is_placed = true;
	return 0;
}

static void list_generated(struct ksym_boot *boot, bool anew, struct ksym_generated_list *list)
{
	struct dump_boot *dump = dump_of(boot);
	struct ksym_walk walk = start_walk(dump);

	(void)anew;

	/* The list of modules tells of a walk that cannot start. */
	if (!dump->has_generated && !walk.failure.status) {
		ksym_dump_generated(&walk, &dump->generated);
		end_walk(dump, &walk,
			 ksym_sprintf("%s: some BPF programs or trampolines are missing",
				      boot->dump->path),
			 &boot->generated_failure);
	}
	dump->has_generated = true;
	ksym_each(code, &dump->generated.code)
		boot->out_of_memory |=
			!ksym_push(list, (struct ksym_generated_code){ code->name, code->owner,
								       code->start, code->size });
}

int ksym_read_dump(struct ksym_dump *dump, uint64_t address, void *buffer, size_t *size,
		   struct ksym_error *err)
{
	const int rc = ksym_memory_read_some(&dump->memory, address, buffer, size, err);

	return !rc || (rc == KSYM_NOT_MAPPED && *size) ? 0 : ksym_fail_in(err, dump->path);
}

static int read_memory(struct ksym_boot *boot, uint64_t address, void *buffer, size_t *size,
		       struct ksym_error *err)
{
	return ksym_read_dump(boot->dump, address, buffer, size, err);
}

static int read_btf(struct ksym_boot *boot, const char *name, struct ksym_boot_btf *btf,
		    struct ksym_error *err)
{
	struct dump_boot *dump = dump_of(boot);
	const struct ksym_module_entry *entry = name ? ksym_boot_module(boot, name) : NULL;
	struct ksym_walk walk =
		!name && own_kallsyms(dump)->table ? dump->kallsyms : start_walk(dump);
	int rc = 0;

	if (!name) {
		rc = ksym_dump_btf(&walk, &btf->content, err);
	} else if (entry) {
		btf->content = ksym_dump_module_btf(&walk, this_module(&walk, entry));
		rc = end_walk(dump, &walk, "the module's BTF cannot be read", err);
	}
	if (rc == KSYM_ENOENT || (!rc && !btf->content.bytes.size))
		return ksym_fail(err, KSYM_ENOENT, "shows no BTF");
	btf->identity = name ? ksym_boot_identify(boot, name) : boot->identity;
	btf->path = strdup(boot->dump->path);
	return btf->path ? rc : ksym_fail_memory(err);
}

static void free_boot(struct ksym_boot *boot)
{
	struct dump_boot *dump = dump_of(boot);

	ksym_each(module, &dump->modules)
		ksym_table_free(module->table);
	free(dump->modules.items);
	ksym_dump_generated_release(&dump->generated);
	ksym_types_free(dump->walk.types);
	ksym_table_free(dump->walk.table);
	ksym_table_free(dump->kallsyms.table);
	free(dump);
}

static const struct ksym_boot_ops ops = { list_modules, identify,	  read_sections,
					  read_symbols, list_generated,	  read_memory,
					  read_btf,	.free = free_boot };

int ksym_boot_from_dump(struct ksym_store *store, struct ksym_boot **out, struct ksym_error *err)
{
	struct ksym_memory *memory = &store->dump->memory;
	struct ksym_boot boot = { &ops, KSYM_FROM_DUMP, .kaslr.source = KSYM_FROM_DUMP,
				  .dump = store->dump, .memory_path = store->dump->path };

	if (!memory->vmcoreinfo.size)
		return ksym_fail(err, KSYM_ENOENT, "%s: " KSYM_NO_VMCOREINFO, store->dump->path);
	if (ksym_dump_identity(memory, &boot.identity, err))
		return ksym_fail_in(err, store->dump->path);
	boot.symbols_build_id = boot.identity.build_id;
	ksym_vmcoreinfo_symbol(memory, "_stext", &boot.kaslr.stext);
	boot.kaslr.has_offset = ksym_vmcoreinfo_hex(memory, "KERNELOFFSET", &boot.kaslr.offset);

	struct dump_boot *dump = malloc(sizeof(*dump));

	if (!dump)
		return ksym_fail_memory(err);
	*dump = (struct dump_boot){ boot, store, .kallsyms.memory = memory, .walk.memory = memory };
	*out = &dump->boot;
	return 0;
}
