/*
 * A module holds its own struct module, which the kernel then uses in place. Another configuration
 * gives it another layout, and neither the version magic nor the CRCs show that.
 */
#include "explain/loader/check.h"

/* Not every module has an exit function. */
#define MOST_SAMPLES 16

static struct module_shape shape_of(const struct ksym_elf *elf)
{
	const struct ksym_loader_facts *arch = &ksym_arch_info(elf->identity.arch)->loader;
	struct module_shape shape = { 0 };
	struct ksym_elf_section section;
	struct ksym_elf_symtab symtab;
	struct ksym_elf_symbol symbol;
	struct ksym_elf_relocs relocs;
	struct ksym_elf_reloc reloc;

	for (size_t i = 0; i < KSYM_COUNT(arch->stub_sections) && arch->stub_sections[i]; i++)
		if (ksym_elf_section_named(elf, arch->stub_sections[i], &section))
			shape.stub_sections |= 1U << i;
	if (!ksym_elf_section_named(elf, KSYM_THIS_MODULE, &section))
		return shape;
	shape.size = section.header.sh_size;
	if (!ksym_elf_symtab(elf, &symtab) || !ksym_elf_relocs_open(elf, section.number, &relocs))
		return shape;
	for (size_t i = 0; ksym_elf_reloc_at(&relocs, i, &reloc) &&
			   ksym_elf_symbol_at(&symtab, reloc.symbol, &symbol);
	     i++) {
		if (ksym_ends_with(symbol.name, "init_module"))
			shape.init = reloc.offset;
		if (ksym_ends_with(symbol.name, "cleanup_module"))
			shape.exit = reloc.offset;
	}
	return shape;
}

static bool differ(uint64_t a, uint64_t b)
{
	return a && b && a != b;
}

/* False unless the module came with the kernel. */
static bool read_sample(struct explanation *why, const char *module, struct module_shape *shape)
{
	KSYM_FREED struct ksym_path *path =
		ksym_installed_file(ksym_kernel_finder(why->kernel), module);
	KSYM_CLEANUP(ksym_file_freep) struct ksym_file *file = NULL;
	struct ksym_error err = { 0 };

	if (!path || !strstr(path->shown, ksym_sprintf("/%s/kernel/", why->release)) ||
	    ksym_file_open(path, &file, &err)) {
		explain_allocated(why, err.status != KSYM_ENOMEM);
		return false;
	}
	if (!file->elf || !is_same_release(why, file) ||
	    !ksym_elf_modinfo(file->elf, "intree", NULL))
		return false;
	*shape = shape_of(file->elf);
	return true;
}

/* From two of the kernel's modules or more, since one may have been replaced. */
static struct module_shape shape_of_modules(struct explanation *why)
{
	KSYM_CLEANUP(ksym_names_release) struct ksym_names modules = { 0 };
	struct module_shape shape = { 0 }, sample;
	size_t samples = 0;

	ksym_finder_list(ksym_kernel_finder(why->kernel), &modules);
	ksym_each(module, &modules) {
		if (samples == MOST_SAMPLES || (samples > 1 && shape.init && shape.exit))
			break;
		if (!read_sample(why, *module, &sample))
			continue;
		if (differ(shape.size, sample.size) || differ(shape.init, sample.init) ||
		    differ(shape.exit, sample.exit))
			return (struct module_shape){ 0 };
		shape = (struct module_shape){ sample.size, shape.init ?: sample.init,
					       shape.exit ?: sample.exit, sample.stub_sections };
		samples++;
	}
	return shape;
}

static struct module_shape shape_in_btf(struct explanation *why)
{
	struct ksym_types *types = kernel_btf(why);
	struct module_shape shape = { 0 };
	struct ksym_type module;
	const int rc =
		types ? ksym_types_get(types, KSYM_TYPE_STRUCT, "module", &module, KSYM_IGNORE) :
			KSYM_ENOENT;

	explain_allocated(why, rc != KSYM_ENOMEM);
	if (rc)
		return shape;
	shape.size = module.size;
	ksym_each_member(member, module) {
		if (strcmp(member.name, "init") == 0)
			shape.init = member.bit_offset / CHAR_BIT;
		if (strcmp(member.name, "exit") == 0)
			shape.exit = member.bit_offset / CHAR_BIT;
	}
	return shape;
}

/* Two small modules are read far sooner than the BTF in a boot image. */
struct module_shape kernel_shape(struct explanation *why)
{
	const struct module_shape shape = shape_of_modules(why);

	return shape.size ? shape : shape_in_btf(why);
}

static void explain_configuration(struct module_check *check)
{
	if (is_same_release(check->why, check->file))
		explain_fix(
			check->why,
			"build it with exactly this kernel's configuration. A tree that was configured anew loses options, such as those for BTF where pahole is missing");
	explain_rebuild(check);
}

void check_struct_size(struct module_check *check)
{
	const uint64_t own = shape_of(check->elf).size, wanted = check->loader->shape.size;

	if (!wanted)
		skip(check, "its struct module");
	if (!differ(own, wanted))
		return;
	refuse(check, "has %" PRIu64 " bytes here and %" PRIu64 " in the kernel", own, wanted);
	fact_number(check->why, "size", own);
	fact_number(check->why, "kernel_size", wanted);
	explain_configuration(check);
}

static void check_pointer(struct module_check *check, const char *member, uint64_t own,
			  uint64_t wanted)
{
	if (!differ(own, wanted))
		return;
	refuse(check, "has its %s pointer at " HEX " here and at " HEX " in the kernel", member,
	       own, wanted);
	fact_string(check->why, "member", member);
	fact_number(check->why, "offset", own);
	fact_number(check->why, "kernel_offset", wanted);
	explain_configuration(check);
}

void check_struct_layout(struct module_check *check)
{
	const struct module_shape own = shape_of(check->elf), wanted = check->loader->shape;

	if (own.size != wanted.size)
		return;
	check_pointer(check, "init", own.init, wanted.init);
	check_pointer(check, "exit", own.exit, wanted.exit);
}
