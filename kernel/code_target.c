/* Names for what instructions refer to: by address, or in a module's file by relocation. */
#include "kernel/code.h"

static struct ksym_target local_target(const struct ksym_code *code, uint64_t offset)
{
	return (struct ksym_target){ code->function.symbol, code->function.module, (int64_t)offset,
				     true };
}

static struct ksym_target target_of(const struct ksym_answer *answer)
{
	return (struct ksym_target){ answer->symbol, answer->module, (int64_t)answer->offset,
				     false };
}

static struct ksym_target target_in_file(const struct ksym_code *code, struct ksym_place place)
{
	struct ksym_answer answer;

	if (!ksym_object_lookup(code->function.object, place, &answer))
		return (struct ksym_target){ place.section, code->function.module,
					     (int64_t)place.offset, false };
	return target_of(&answer);
}

static struct ksym_target target_by_address(const struct ksym_code *code, uint64_t address)
{
	uint64_t distance = address - code->function.address;
	struct ksym_answer answer;

	if (distance < code->bytes.size)
		return local_target(code, distance);
	if (code->file)
		return target_in_file(code, (struct ksym_place){ code->place.section,
								 code->place.offset + distance });
	ksym_lookup(code->kernel, address, 0, &answer);
	return target_of(&answer);
}

struct ksym_target ksym_code_per_cpu(const struct ksym_code *code, uint64_t offset)
{
	const struct ksym_table *table = ksym_object_symbols(ksym_kernel_core(code->kernel))->table;

	if (!table)
		return (struct ksym_target){ 0 };

	const uint32_t next = ksym_table_seek(table, KSYM_ABSOLUTE, offset + 1);
	const uint64_t start = next ? table->symbols[next - 1].value : 0;
	const uint32_t best_alias = ksym_table_seek(table, KSYM_ABSOLUTE, start);
	const struct ksym_symbol *symbol = best_alias < next ? &table->symbols[best_alias] : NULL;

	if (!symbol ||
	    (symbol->size ? offset - symbol->value >= symbol->size : next == table->symbol_count))
		return (struct ksym_target){ 0 };
	return (struct ksym_target){ ksym_table_string(table, symbol->name), NULL,
				     (int64_t)(offset - symbol->value), false };
}

/*
 * A number may point at a string, which has no symbol, or only happen to look like an address. So
 * it must lie within its symbol's own size, or where no size is known, at the symbol's start.
 */
static struct ksym_target target_by_constant(const struct ksym_code *code, uint64_t constant)
{
	const struct ksym_place place = { NULL,
					  code->place.offset + constant - code->link_address };
	struct ksym_answer answer = { 0 };

	/* Most numbers are small, and no x86 kernel lies in the lowest GiB. */
	if (constant < 1024 * KSYM_MIB)
		return (struct ksym_target){ 0 };

	/* In a module's file, an address would have had a relocation. */
	if (!code->file)
		ksym_lookup(code->kernel, constant, 0, &answer);
	else if (ksym_object_kind(code->function.object) == KSYM_CORE)
		ksym_object_lookup(code->function.object, place, &answer);
	if (!answer.symbol || answer.flags & KSYM_IS_SECTION)
		return (struct ksym_target){ 0 };

	const struct ksym_table *table = ksym_object_symbols(answer.object)->table;

	if (answer.offset && (!table || answer.offset >= table->symbols[answer.symbol_id].size))
		return (struct ksym_target){ 0 };
	return target_of(&answer);
}

static struct ksym_target target_by_constants(const struct ksym_code *code,
					      const struct ksym_instruction *instruction)
{
	struct ksym_target target = target_by_constant(code, instruction->immediate);

	if (!target.symbol)
		target = target_by_constant(code, instruction->displacement);
	if (!target.symbol && instruction->displacement && strstr(instruction->operands, "%gs:") &&
	    !strchr(instruction->operands, '('))
		return ksym_code_per_cpu(code, instruction->displacement);
	return target;
}

/* Where a relocation without an addend has one, in the bytes. False if we cannot tell. */
static bool read_addend(const struct ksym_code *code, const struct ksym_elf_reloc *reloc,
			const struct ksym_instruction *instruction, int64_t *addend)
{
	struct ksym_cursor cursor =
		ksym_cursor_at(code->bytes, reloc->offset, code->arch.big_endian);
	const struct ksym_arch_info *info = ksym_arch_info(code->arch);
	const uint32_t word = ksym_cursor_u32(&cursor);

	*addend = (int32_t)word;
	if (!info->read_addend || info->read_addend(reloc->type, word, addend))
		return true;
	*addend = (int32_t)(instruction->target - code->function.address - reloc->offset);
	return instruction->reference;
}

/* A relative addend makes up for the distance from the field to where the processor counts from. */
static int64_t addend_bias(const struct ksym_code *code, const struct ksym_elf_reloc *reloc,
			   uint64_t offset, const struct ksym_instruction *instruction)
{
	const int64_t into = (int64_t)(reloc->offset - offset);
	const struct ksym_arch_info *info = ksym_arch_info(code->arch);
	const struct ksym_reloc_type *type = ksym_reloc_type(info, reloc->type);

	if (type && type->action == KSYM_RELOC_FROM_END)
		return instruction->size - into;
	return info->relocs_count_from_start ? -into : 0;
}

static struct ksym_target target_by_reloc(const struct ksym_code *code,
					  const struct ksym_elf_reloc *reloc, uint64_t offset,
					  const struct ksym_instruction *instruction)
{
	struct ksym_elf_section section;
	struct ksym_elf_symbol symbol;
	int64_t addend = reloc->addend;

	if (!ksym_elf_symbol_at(&code->symtab, reloc->symbol, &symbol) || !reloc->symbol ||
	    (!code->has_addends && !read_addend(code, reloc, instruction, &addend)))
		return (struct ksym_target){ 0 };

	uint64_t past = (uint64_t)addend + (uint64_t)addend_bias(code, reloc, offset, instruction);

	if (!symbol.section || !ksym_elf_section_at(code->file->elf, symbol.section, &section))
		return (struct ksym_target){ symbol.name, NULL, (int64_t)past, false };

	const bool has_thumb_bit = ksym_arch_info(code->arch)->has_thumb && symbol.type == STT_FUNC;
	struct ksym_place place = { section.name,
				    (symbol.value & ~(uint64_t)has_thumb_bit) + past };

	if (strcmp(place.section, code->place.section) == 0 &&
	    place.offset - code->place.offset < code->bytes.size)
		return local_target(code, place.offset - code->place.offset);
	return target_in_file(code, place);
}

struct ksym_target ksym_code_target(const struct ksym_code *code, uint64_t offset,
				    const struct ksym_instruction *instruction)
{
	const struct ksym_elf_reloc *relocs = code->relocs.items;
	size_t first =
		offset ? ksym_count_up_to(relocs, code->relocs.count, offset, offset - 1) : 0;

	if (first < code->relocs.count && relocs[first].offset < offset + instruction->size)
		return target_by_reloc(code, &relocs[first], offset, instruction);
	if (!instruction->reference)
		return target_by_constants(code, instruction);
	if (instruction->reference == KSYM_REFERS_TO_PAGE)
		return (struct ksym_target){ 0 };

	struct ksym_target target = target_by_address(code, instruction->target);
	uint64_t slide = 0;

	if (target.symbol || !strstr(instruction->operands, "%gs:"))
		return target;

	/* Reached from the instruction pointer, a per-cpu offset seems to slide with the code. */
	if (code->file && !(code->function.flags & KSYM_LINK_TIME) &&
	    !ksym_kernel_offset(code->kernel, &slide))
		return (struct ksym_target){ 0 };
	return ksym_code_per_cpu(code, instruction->target - slide);
}
