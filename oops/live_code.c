#include <endian.h>

#include "kernel/code.h"
#include "oops/decoder.h"

/* Fewer equal bytes could be chance. */
#define FEWEST_BYTES 24

/* For bytes outside the function. It starts no patch. */
#define FILLER 0x55

/* The length of the code that an entry at `at` replaces. It is one byte, wherever that is. */
static uint64_t alternative_length(struct ksym_arch arch, struct ksym_bytes table, uint64_t at)
{
	const struct ksym_arch_info *info = ksym_arch_info(arch);
	const uint64_t field = at + info->alternative_length_at;

	if (!info->alternative_size || field >= table.size)
		return UINT8_MAX + 1;
	return at % info->alternative_size ? 0 : table.data[field];
}

/*
 * An alternative may put any instructions in place of any others. Each entry of its table starts
 * with the distance to the code. On x86 the size of an entry varies, so every offset is tried.
 */
static bool may_be_alternative(const struct ksym_code *code, uint64_t offset)
{
	const struct ksym_elf *elf = code->file->elf;
	const uint64_t place =
		(elf->relocatable ? code->place.offset : code->link_address) + offset;
	struct ksym_elf_section table, section;
	struct ksym_elf_relocs relocs;
	struct ksym_elf_reloc reloc;
	struct ksym_elf_symbol symbol;
	struct ksym_elf_symtab symtab;

	if (!ksym_elf_section_named(elf, ".altinstructions", &table))
		return false;

	const struct ksym_bytes bytes = ksym_elf_section_bytes(elf, &table);

	if (!elf->relocatable) {
		for (size_t at = 0; at + 4 <= bytes.size; at++) {
			const int64_t distance =
				(int32_t)ksym_u32_at(bytes, at, code->arch.big_endian);

			if (place - (table.header.sh_addr + at + (uint64_t)distance) <
			    ksym_min(offset + 1, alternative_length(code->arch, bytes, at)))
				return true;
		}
		return false;
	}
	if (!ksym_elf_relocs_open(elf, table.number, &relocs) || !ksym_elf_symtab(elf, &symtab) ||
	    !ksym_elf_section_named(elf, code->place.section, &section))
		return true;
	for (size_t i = 0; ksym_elf_reloc_at(&relocs, i, &reloc); i++)
		if (ksym_elf_symbol_at(&symtab, reloc.symbol, &symbol) &&
		    symbol.section == section.number &&
		    place - (symbol.value + (uint64_t)reloc.addend) <
			    ksym_min(offset + 1,
				     alternative_length(code->arch, bytes, reloc.offset)))
			return true;
	return false;
}

/* So few instructions can show that a file is wrong, but not that it is right. */
static enum ksym_live_code compare_words(const struct ksym_code *code, uint64_t pc,
					 const struct ksym_code_line *line)
{
	for (uint64_t i = 0; i < line->count; i++) {
		const uint64_t offset = pc + 4 * (i - line->fault);
		const uint32_t word = htole32(line->words[i]);
		const uint8_t *live = (const uint8_t *)&word;

		if (offset >= code->bytes.size || code->bytes.size - offset < 4)
			continue;

		const uint8_t *file = code->bytes.data + offset;

		if (memcmp(file, live, 4) != 0 &&
		    !ksym_first(reloc, &code->relocs, reloc->offset == offset) &&
		    !ksym_arch_info(code->arch)
			     ->patch_size(file, live, code->file->elf->relocatable) &&
		    !may_be_alternative(code, offset))
			return KSYM_CODE_DIFFERS;
	}
	return KSYM_CODE_UNKNOWN;
}

static enum ksym_live_code compare_bytes(const struct ksym_code *code, uint64_t pc,
					 const struct ksym_code_line *line)
{
	/* The same bytes from both, with a margin on each side for patches that cross the ends. */
	uint8_t file[KSYM_CODE_WORD_LIMIT + 2 * KSYM_LONGEST_PATCH], live[sizeof(file)];
	const uint64_t start = pc - line->fault - KSYM_LONGEST_PATCH;
	const struct ksym_arch_info *arch = ksym_arch_info(code->arch);
	size_t compared = 0;

	/* A kprobe that starts before the line may cover its first bytes. */
	size_t patch_end = KSYM_LONGEST_PATCH + KSYM_LONGEST_PROBE - 1;

	/* Positions before the line's start or the function's wrap around, and so are outside. */
	for (size_t i = 0; i < sizeof(file); i++) {
		const uint64_t word = i - (uint64_t)KSYM_LONGEST_PATCH, offset = start + i;
		const bool is_shown = offset < code->bytes.size && word < line->count;

		file[i] = offset < code->bytes.size ? code->bytes.data[offset] : FILLER;
		live[i] = is_shown ? (uint8_t)line->words[word] : file[i];
		compared += is_shown;
	}
	for (size_t i = 0; i < KSYM_LONGEST_PATCH + (size_t)line->count; i++) {
		const size_t size =
			arch->patch_size(file + i, live + i, code->file->elf->relocatable);

		patch_end = ksym_max(patch_end, i + size);
		if (i >= patch_end && file[i] != live[i])
			return may_be_alternative(code, start + i) ? KSYM_CODE_UNKNOWN :
								     KSYM_CODE_DIFFERS;
	}
	return compared >= FEWEST_BYTES ? KSYM_CODE_AGREES : KSYM_CODE_UNKNOWN;
}

enum ksym_live_code ksym_live_code_compare(struct ksym_kernel *kernel, const struct ksym_answer *pc,
					   const struct ksym_code_line *line)
{
	KSYM_CLEANUP(ksym_code_release) struct ksym_code code = { 0 };
	const enum ksym_source source = ksym_object_symbols(pc->object)->source;

	/* Only an ELF file tells where the alternatives are. */
	if ((source != KSYM_FROM_VMLINUX && source != KSYM_FROM_KO) ||
	    ksym_is_preamble(pc->symbol) || ksym_code_read(kernel, pc, true, &code, KSYM_IGNORE) ||
	    !code.file->elf || !ksym_arch_info(code.arch)->patch_size)
		return KSYM_CODE_UNKNOWN;
	if (ksym_arch_info(code.arch)->isa == KSYM_ISA_X86)
		return line->word_size == 1 ? compare_bytes(&code, pc->offset, line) :
					      KSYM_CODE_UNKNOWN;
	return line->word_size == 4 ? compare_words(&code, pc->offset, line) : KSYM_CODE_UNKNOWN;
}

bool ksym_follows_no_call(struct ksym_kernel *kernel, const struct ksym_answer *place)
{
	KSYM_CLEANUP(ksym_code_release) struct ksym_code code = { 0 };
	KSYM_CLEANUP(ksym_disasm_freep) struct ksym_disasm *disasm = NULL;
	struct ksym_instruction last = { 0 };

	if (ksym_code_read(kernel, place, true, &code, KSYM_IGNORE) ||
	    place->offset >= code.bytes.size ||
	    ksym_disasm_open(code.arch, code.thumb, &disasm, KSYM_IGNORE))
		return false;
	for (uint64_t at = 0; at < place->offset; at += last.size)
		ksym_disasm_decode(disasm, ksym_bytes_from(code.bytes, at), at, &last);
	return last.reference != KSYM_CALLS;
}
