/* A module's symbols, from the ELF symbol table that the kernel keeps for kallsyms. */
#include <ctype.h>

#include "dump/modules.h"
#include "symtab/builder.h"

/* The largest modules have a tenth of these. */
#define SYMBOL_LIMIT (512 * KSYM_KIB)
#define STRINGS_LIMIT (32 * KSYM_MIB)
#define EXPORT_LIMIT (64 * KSYM_KIB)

/* KSYM_NAME_LEN in the kernel, and what it was before Linux 6.1. */
#define NAME_SIZE 512
#define OLD_NAME_SIZE 128

struct exported {
	uint64_t value, name_at;
};

struct symbol_table {
	struct ksym_arch arch;
	uint64_t count;
	struct ksym_blob symbols, strings, types;
	KSYM_VECTOR(struct exported) exports;
};

struct elf_symbol {
	uint64_t value;
	uint32_t name;
	uint8_t info;
};

static void release_table(struct symbol_table *table)
{
	ksym_blob_release(&table->symbols);
	ksym_blob_release(&table->strings);
	ksym_blob_release(&table->types);
	free(table->exports.items);
}

static size_t symbol_size(const struct symbol_table *table)
{
	return table->arch.word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static struct elf_symbol symbol_at(const struct symbol_table *table, uint64_t index)
{
	const struct ksym_arch arch = table->arch;
	struct ksym_cursor cursor =
		ksym_cursor_at(table->symbols.bytes, index * symbol_size(table), arch.big_endian);
	struct elf_symbol symbol = { .name = ksym_cursor_u32(&cursor) };

	if (arch.word_size == 4) {
		symbol.value = ksym_cursor_u32(&cursor);
		ksym_cursor_u32(&cursor); /* the size */
	}
	symbol.info = ksym_cursor_u8(&cursor);
	if (arch.word_size == 8) {
		ksym_cursor_take(&cursor, 3); /* the visibility and the section */
		symbol.value = ksym_cursor_u64(&cursor);
	}
	return symbol;
}

static void fail_corrupted(struct ksym_walk *walk)
{
	ksym_walk_fail(walk, KSYM_EDAMAGED, "their table is corrupted");
}

static bool is_in_name(uint8_t c)
{
	return c && c != '\n';
}

static struct ksym_bytes name_at(const struct symbol_table *table, uint32_t offset)
{
	struct ksym_bytes rest = ksym_bytes_slice(table->strings.bytes, offset, NAME_SIZE - 1);

	return ksym_take_run(&rest, is_in_name);
}

static void copy(struct ksym_walk *walk, uint64_t address, uint64_t size, struct ksym_blob *blob)
{
	if (!walk->failure.status)
		ksym_memory_copy(walk->memory, address, (size_t)size, blob, &walk->failure);
}

/* Nothing records the size of the strings: they end with the last name. */
static void read_strings(struct ksym_walk *walk, uint64_t address, struct symbol_table *table)
{
	char name[NAME_SIZE];
	uint64_t last = 0;

	for (uint64_t i = 0; i < table->count && !walk->failure.status; i++)
		last = ksym_max(last, symbol_at(table, i).name);
	if (last > STRINGS_LIMIT)
		fail_corrupted(walk);
	if (!walk->failure.status &&
	    !ksym_memory_string(walk->memory, address + last, name, sizeof(name), &walk->failure))
		copy(walk, address, last + strlen(name), &table->strings);
}

/*
 * For the table that it keeps after init, the kernel copies the names one after another. That table
 * follows the module's variables, where an overflow hits it, and a lost symbol would leave its
 * addresses to the one before.
 */
static void check_kept_table(struct ksym_walk *walk, const struct symbol_table *table)
{
	bool was_cut = false;

	for (uint64_t i = 0, next = 0; i < table->count && !walk->failure.status; i++) {
		const uint32_t offset = symbol_at(table, i).name;
		const size_t length = name_at(table, offset).size;

		/* A name that was cut keeps the room that all of it would take. */
		if (was_cut ? offset < next : offset != next)
			fail_corrupted(walk);
		next = offset + length + 1;
		was_cut = length == NAME_SIZE - 1 || length == OLD_NAME_SIZE - 1;
	}
}

/* Most architectures store a pointer there as an offset from its own address. */
static uint64_t read_pointer(struct ksym_walk *walk, struct ksym_lvalue export, const char *plain,
			     const char *relative)
{
	if (!ksym_walk_has(walk, export, relative))
		return ksym_walk_number(walk, export, plain);
	return ksym_walk_member(walk, export, relative).address +
	       (uint64_t)(int32_t)ksym_walk_number(walk, export, relative);
}

static void read_exports(struct ksym_walk *walk, struct ksym_lvalue module,
			 struct symbol_table *table)
{
	const uint64_t count = ksym_walk_number(walk, module, "num_syms");

	if (count > EXPORT_LIMIT)
		fail_corrupted(walk);
	if (!count)
		return;

	const struct ksym_lvalue first = ksym_walk_follow(walk, module, "syms");

	for (uint64_t i = 0; i < count && !walk->failure.status; i++) {
		const struct ksym_lvalue raw = ksym_walk_index(walk, first, i);
		const struct exported export = { read_pointer(walk, raw, "value", "value_offset"),
						 read_pointer(walk, raw, "name", "name_offset") };

		if (!ksym_push(&table->exports, export))
			ksym_fail_memory(&walk->failure);
	}
	ksym_sort_by(&table->exports, value);
}

static bool is_exported(struct ksym_walk *walk, const struct symbol_table *table, uint64_t value,
			struct ksym_bytes name)
{
	const struct exported *exports = table->exports.items;
	size_t at = ksym_count_up_to(exports, table->exports.count, value, value);
	char text[NAME_SIZE];

	/* A function has a few aliases at most. */
	for (size_t tried = 0; at-- && exports[at].value == value && tried < 16; tried++)
		if (!ksym_memory_string(walk->memory, exports[at].name_at, text, sizeof(text),
					&walk->failure) &&
		    ksym_bytes_equal(name, ksym_bytes_of(text)))
			return true;
	return false;
}

static void add_symbol(struct ksym_walk *walk, const struct symbol_table *table, uint64_t index,
		       struct ksym_builder *builder)
{
	struct elf_symbol elf = symbol_at(table, index);
	const struct ksym_bytes name = name_at(table, elf.name);

	/* Before Linux 5.2 the letter replaced the symbol's ELF type. */
	const int type = table->types.bytes.size ? table->types.bytes.data[index] : elf.info;

	if (!name.size && !index)
		return;
	if ((name.size && !isalpha(type) && type != '?') || builder->strings.count > STRINGS_LIMIT)
		fail_corrupted(walk);
	if (ksym_arch_info(table->arch)->has_thumb && ksym_is_text_letter((char)type))
		elf.value &= ~(uint64_t)1;

	const bool is_absolute = tolower(type) == 'a' || !elf.value;
	const int letter =
		is_exported(walk, table, elf.value, name) ? toupper(type) : tolower(type);
	const struct ksym_symbol symbol = { elf.value, is_absolute ? KSYM_ABSOLUTE : KSYM_LINKED,
					    .type = (char)letter };

	if (name.size)
		ksym_builder_add(builder, symbol, name);
}

struct ksym_table *ksym_dump_module_symbols(struct ksym_walk *walk, struct ksym_lvalue module,
					    uint64_t *origin)
{
	KSYM_CLEANUP(ksym_builder_release)
	struct ksym_builder builder = { .ranking = KSYM_RANK_MODULE };
	KSYM_CLEANUP(release_table) struct symbol_table table = { .arch = walk->memory->arch };
	struct ksym_table *frozen = NULL;

	/* Before Linux 4.5 the table's members were those of the module itself. */
	const bool is_old = ksym_walk_has(walk, module, "core_symtab");
	const struct ksym_lvalue kallsyms =
		is_old ? module : ksym_walk_follow(walk, module, "kallsyms");
	const uint64_t symbols = ksym_walk_number(walk, kallsyms, "symtab");

	table.count = ksym_walk_number(walk, kallsyms, "num_symtab");
	if (!table.count || table.count > SYMBOL_LIMIT)
		fail_corrupted(walk);
	copy(walk, symbols, table.count * symbol_size(&table), &table.symbols);
	if (ksym_walk_has(walk, kallsyms, "typetab"))
		copy(walk, ksym_walk_number(walk, kallsyms, "typetab"), table.count, &table.types);
	read_strings(walk, ksym_walk_number(walk, kallsyms, "strtab"), &table);
	if (symbols ==
	    ksym_walk_number(walk, module, is_old ? "core_symtab" : "core_kallsyms.symtab"))
		check_kept_table(walk, &table);
	read_exports(walk, module, &table);
	for (uint64_t i = 0; i < table.count && !walk->failure.status; i++)
		add_symbol(walk, &table, i, &builder);
	*origin = ksym_builder_rebase(&builder);
	if (!walk->failure.status)
		ksym_builder_freeze(&builder,
				    &(struct ksym_identity){ .arch = table.arch, .relative = true },
				    &frozen, &walk->failure);
	return frozen;
}
