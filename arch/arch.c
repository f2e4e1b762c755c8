#include "arch/arch.h"

#include <fnmatch.h>
#include <stdio.h>

#include "arch/areas.h"

/* The machine of a name that is in no list here. */
#define UNLISTED_MACHINE UINT16_MAX

/* Of these ksym knows only the names, so as to tell their files apart. */
static const struct ksym_arch_info others = {
	.names = { { "m68k", "m68k", { EM_68K, 4, true } },
		   { "parisc", "@(parisc|hppa)", { EM_PARISC, 4, true } },
		   { "parisc64", "parisc64", { EM_PARISC, 8, true } },
		   { "ppc", "@(ppc|powerpc?(-smp))", { EM_PPC, 4, true } },
		   { "sparc64", "sparc64?(-smp)", { EM_SPARCV9, 8, true } } },
};

const struct ksym_arch_info *const ksym_architectures[] = {
	&ksym_x86_64, &ksym_x86,       &ksym_arm64, &ksym_arm, &ksym_ppc64, &ksym_s390,
	&ksym_riscv,  &ksym_loongarch, &ksym_mips,  &others,   NULL,
};

/* Every name by its number, and then NULL. Some are empty. */
static const struct ksym_arch_name *name_at(size_t i)
{
	const size_t each = KSYM_COUNT(others.names);

	return ksym_architectures[i / each] ? &ksym_architectures[i / each]->names[i % each] : NULL;
}

const struct ksym_arch_info *ksym_arch_info(struct ksym_arch arch)
{
	/* A kallsyms file does not name its architecture, and nearly all have these in common. */
	static const struct ksym_arch_info not_known = { .user_space_is_below = true,
							 .modules_below_split = 16 * KSYM_MIB,
							 .poison_delta = 0xdead000000000000 };

	if (!arch.machine)
		return &not_known;
	for (const struct ksym_arch_info *const *info = ksym_architectures; *info; info++)
		for (size_t i = 0; i < KSYM_COUNT(others.names); i++)
			if ((*info)->names[i].arch.machine == arch.machine &&
			    (*info)->names[i].arch.word_size == arch.word_size)
				return *info;
	return &others;
}

static struct ksym_arch find_spelling(const char *name)
{
	const struct ksym_arch_name *known;

	for (size_t i = 0; (known = name_at(i)); i++)
		if (known->name && fnmatch(known->spellings, name, FNM_EXTMATCH) == 0)
			return known->arch;
	return (struct ksym_arch){ 0 };
}

struct ksym_arch ksym_arch_from_name(const char *name)
{
	struct ksym_arch arch = find_spelling(name);

	if (!arch.machine && *name && strcasecmp(name, "unknown") != 0)
		arch.machine = UNLISTED_MACHINE;
	return arch;
}

struct ksym_arch ksym_arch_from_release(const char *release)
{
	struct ksym_arch arch = { 0 };

	for (; *release && !arch.machine; release++) {
		char name[32];

		if (*release != '-' && *release != '.')
			continue;
		/* Red Hat names a variant last, as in ".x86_64+rt". */
		snprintf(name, sizeof(name), "%.*s", (int)strcspn(release + 1, "+"), release + 1);
		arch = find_spelling(name);
	}
	return arch;
}

static bool is_same(struct ksym_arch a, struct ksym_arch b)
{
	return a.machine == b.machine && a.word_size == b.word_size &&
	       (a.big_endian == b.big_endian || ksym_arch_info(a)->names_omit_byte_order);
}

static const char *find_name(struct ksym_arch arch)
{
	const struct ksym_arch_name *known;

	for (size_t i = 0; (known = name_at(i)); i++)
		if (is_same(known->arch, arch))
			return known->name;
	return NULL;
}

const char *ksym_arch_name(struct ksym_arch arch)
{
	return find_name(arch) ?: "unknown";
}

const char *ksym_arch_describe(struct ksym_arch arch)
{
	const char *unknown = arch.word_size == 4 ? "an unknown 32-bit architecture" :
						    "an unknown 64-bit architecture";

	return find_name(arch) ?: arch.word_size ? unknown : "an unknown architecture";
}

/* Where the machine is not known, only a big-endian order says that the order is. */
static bool is_only_first_big_endian(struct ksym_arch a, struct ksym_arch b)
{
	return a.big_endian && b.machine && b.word_size && !b.big_endian &&
	       !ksym_arch_info(b)->names_omit_byte_order;
}

bool ksym_arch_differs(struct ksym_arch a, struct ksym_arch b)
{
	if (a.word_size && b.word_size && a.word_size != b.word_size)
		return true;
	if (!a.machine || !b.machine)
		return is_only_first_big_endian(a, b) || is_only_first_big_endian(b, a);
	if (a.machine == UNLISTED_MACHINE || b.machine == UNLISTED_MACHINE)
		return find_name(a) || find_name(b);
	return !is_same(a, b);
}

bool ksym_is_link_address(uint64_t text)
{
	for (const struct ksym_arch_info *const *info = ksym_architectures; text && *info; info++)
		if ((*info)->link_address == text)
			return true;
	return false;
}

bool ksym_arch_may_have_text_at(struct ksym_arch arch, uint64_t address)
{
	return address >= ksym_arch_info(arch)->lowest_code &&
	       !ksym_arch_is_user_address(arch, 0, address);
}

/* The highest choice of CONFIG_PAGE_OFFSET on a 32-bit machine that has the text above it. */
static uint64_t split_below(uint64_t text)
{
	static const uint32_t splits[] = { 0xc0000000, 0xb0000000, 0x80000000, 0x78000000 };

	for (size_t i = 0; i < KSYM_COUNT(splits); i++)
		if (text >= splits[i])
			return splits[i];
	return 0x40000000;
}

bool ksym_arch_is_user_address(struct ksym_arch arch, uint64_t text, uint64_t address)
{
	const struct ksym_arch_info *info = ksym_arch_info(arch);
	const uint64_t split = arch.word_size == 8 ? UINT64_C(1) << 63 : split_below(text);

	if (arch.word_size == 4 && address > UINT32_MAX)
		return true;

	/* Where the kernel has an address space of its own, only a NULL pointer is outside it. */
	if (!info->user_space_is_below || (text && text < split))
		return address < 4 * KSYM_KIB;
	return address < split - (arch.word_size == 8 ? 0 : info->modules_below_split);
}

bool ksym_arch_may_be_in_module(struct ksym_arch arch, uint64_t address, bool is_code)
{
	const struct ksym_arch_info *info = ksym_arch_info(arch);
	const struct ksym_address_space space = { arch, .release = "", .command_line = "" };
	const enum ksym_pointer_kind kind =
		info->find_area ? info->find_area(&space, address).kind : KSYM_POINTER_UNKNOWN;

	if (kind == KSYM_POINTER_MODULE_AREA)
		return true;
	return is_code && arch.machine && !info->lowest_code &&
	       !ksym_arch_is_user_address(arch, 0, address) &&
	       (kind == KSYM_POINTER_VMALLOC || kind == KSYM_POINTER_DYNAMIC || !info->find_area);
}

static bool is_entry_of(const struct ksym_arch_info *info, struct ksym_bytes function)
{
	for (size_t i = 0; i < KSYM_COUNT(info->interrupt_entries) && info->interrupt_entries[i];
	     i++) {
		const char *name = info->interrupt_entries[i];
		const struct ksym_bytes start = { (const uint8_t *)name, strcspn(name, "*") };

		if (ksym_bytes_start_with(function, start) &&
		    (function.size == start.size || name[start.size]))
			return true;
	}
	return false;
}

bool ksym_arch_is_interrupt_entry(struct ksym_arch arch, struct ksym_bytes function)
{
	/* A bare trace does not name its architecture. These two use names that no other has. */
	if (!arch.machine)
		return is_entry_of(&ksym_x86_64, function) || is_entry_of(&ksym_arm64, function);
	return is_entry_of(ksym_arch_info(arch), function);
}

const struct ksym_reloc_type *ksym_reloc_type(const struct ksym_arch_info *info, uint32_t type)
{
	for (size_t i = 0; i < KSYM_COUNT(info->reloc_types) && info->reloc_types[i].type; i++)
		if (info->reloc_types[i].type == type)
			return &info->reloc_types[i];
	return NULL;
}
