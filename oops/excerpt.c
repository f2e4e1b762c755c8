#include "disasm/disasm.h"
#include "oops/log.h"

#define LONGEST_INSTRUCTION 15
#define FEWEST_REPEATS 3

/* The address that the faulting instruction is given, which the targets of jumps count from. */
#define ORIGIN 0x40000000U

/* Wide enough for the bytes of nearly every x86 instruction. */
#define X86_BYTES_WIDTH 24
#define WORDS_WIDTH 10

struct code {
	struct ksym_disasm *disasm;
	uint8_t bytes[4 * KSYM_CODE_WORD_LIMIT];
	size_t size, fault;
};

bool ksym_code_line_add(struct ksym_code_line *line, struct ksym_bytes text)
{
	for (struct ksym_bytes word; (word = ksym_text_word(&text)).size;) {
		const char first = (char)word.data[0];
		const bool marked = (ksym_skip(&word, "<") && ksym_cut(&word, ">")) ||
				    (ksym_skip(&word, "(") && ksym_cut(&word, ")"));
		uint64_t value;

		/* Words that the kernel could not read. */
		if (!line->count && word.size == 8 && (first == '?' || first == 'X'))
			continue;
		if (line->count == KSYM_CODE_WORD_LIMIT ||
		    (word.size != 2 && word.size != 4 && word.size != 8) ||
		    (line->count && word.size / 2 != line->word_size) ||
		    !ksym_parse_hex(word, &value))
			return false;
		if (!line->mark && marked)
			line->mark = first;
		else if (!line->mark)
			line->fault++;
		line->word_size = (uint8_t)(word.size / 2);
		line->words[line->count++] = (uint32_t)value;
	}
	return true;
}

/* Only x86 prints bytes, and of those that print words only powerpc has no parentheses. */
static struct ksym_arch find_arch(const struct ksym_code_line *line, struct ksym_arch likely)
{
	const enum ksym_isa isa = ksym_arch_info(likely)->isa;

	if (likely.machine && isa == KSYM_ISA_NONE)
		return likely;
	if (line->word_size == 1)
		return isa == KSYM_ISA_X86 ? likely : ksym_x86_64.names[0].arch;
	if (line->word_size == 4 && line->mark != '(')
		return isa == KSYM_ISA_PPC ? likely : ksym_ppc64.names[0].arch;
	if (isa == KSYM_ISA_ARM || isa == KSYM_ISA_RISCV ||
	    (isa == KSYM_ISA_ARM64 && line->word_size == 4))
		return likely;
	return (struct ksym_arch){ 0 };
}

/* An instruction before the fault cannot run into it. */
static struct ksym_bytes bytes_at(const struct code *code, size_t position)
{
	const size_t end = position < code->fault ? code->fault : code->size;

	return (struct ksym_bytes){ code->bytes + position, end - position };
}

/* The line may start in the middle of an instruction. The right start leads to the fault. */
static size_t find_start(const struct code *code, size_t step)
{
	struct ksym_instruction instruction;

	for (size_t start = 0; start < ksym_min(code->fault, LONGEST_INSTRUCTION); start += step) {
		size_t position = start;

		do
			ksym_disasm_decode(code->disasm, bytes_at(code, position), ORIGIN,
					   &instruction);
		while (instruction.known && (position += instruction.size) < code->fault);
		if (position == code->fault)
			return start;
	}
	return 0;
}

/* Padding repeats one instruction. */
static size_t count_repeats(struct ksym_bytes bytes, size_t size)
{
	size_t times = 1;

	while ((times + 1) * size <= bytes.size &&
	       !memcmp(bytes.data, bytes.data + times * size, size))
		times++;
	return times < FEWEST_REPEATS ? 1 : times;
}

static void format_offset(char text[static 16], int32_t offset)
{
	snprintf(text, 16, "%c0x%x", offset < 0 ? '-' : '+',
		 offset < 0 ? -(uint32_t)offset : (uint32_t)offset);
}

/* Words are spelt as in the line, and a target as the rows are: by its distance from the fault. */
static void format_row(char *row, size_t size, const struct ksym_code_line *line, size_t position,
		       const struct ksym_instruction *instruction, size_t times)
{
	const size_t width = line->word_size;
	char offset[16] = "", target[16] = "", repeats[32] = "", words[64] = "";

	for (size_t i = position / width; i * width < position + instruction->size; i++)
		snprintf(words + strlen(words), sizeof(words) - strlen(words), "%0*x ",
			 2 * (int)width, line->words[i]);
	if (line->mark)
		format_offset(offset, (int32_t)position - (int32_t)(line->fault * width));
	if (instruction->operands[instruction->target_column]) {
		if (line->mark && instruction->reference != KSYM_REFERS_TO_PAGE)
			format_offset(target, (int32_t)(instruction->target - ORIGIN));
		else
			snprintf(target, sizeof(target), "...");
	}
	if (times > 1)
		snprintf(repeats, sizeof(repeats), "  (%zu times)", times);
	snprintf(row, size, "%6s" KSYM_EXCERPT_RULE "%-*s %s%s%.*s%s%s", offset,
		 width == 1 ? X86_BYTES_WIDTH : WORDS_WIDTH, words, instruction->mnemonic,
		 instruction->operands[0] ? " " : "", instruction->target_column,
		 instruction->operands, target, repeats);
}

static void list_rows(const struct code *code, const struct ksym_code_line *line,
		      struct ksym_excerpt *out)
{
	size_t position = line->word_size < 4 ? find_start(code, line->word_size) : 0;
	struct ksym_instruction instruction;

	for (size_t row = 0; position < code->size && row < KSYM_CODE_WORD_LIMIT; row++) {
		const struct ksym_bytes bytes = bytes_at(code, position);

		ksym_disasm_decode(code->disasm, bytes, ORIGIN + position - code->fault,
				   &instruction);

		const bool stands_alone = position == code->fault || instruction.reference;
		const size_t times = stands_alone ? 1 : count_repeats(bytes, instruction.size);
		const size_t next = position + times * instruction.size;

		/* The last instruction may be cut short. */
		if (!instruction.known && position > code->fault && next >= code->size)
			return;
		if (position == code->fault)
			out->listing.fault_row = row;
		format_row(out->texts[row], sizeof(out->texts[row]), line, position, &instruction,
			   times);
		out->rows[out->listing.row_count++] = out->texts[row];
		position = next;
	}
}

int ksym_code_line_list(const struct ksym_code_line *line, struct ksym_arch likely,
			struct ksym_excerpt *out, struct ksym_error *err)
{
	const struct ksym_arch arch = find_arch(line, likely);
	const size_t width = line->word_size;
	KSYM_CLEANUP(ksym_disasm_freep) struct ksym_disasm *disasm = NULL;

	if (!arch.machine)
		return ksym_fail(err, KSYM_EUNSUPPORTED, "the log does not show its architecture");
	if (ksym_disasm_open(arch, width == 2, &disasm, err))
		return (int)err->status;

	struct code code = { disasm, .size = line->count * width, .fault = line->fault * width };
	const size_t swap = ksym_code_is_big_endian(arch) ? width - 1 : 0;

	for (size_t i = 0; i < code.size; i++)
		code.bytes[i ^ swap] = (uint8_t)(line->words[i / width] >> 8 * (i % width));
	out->listing = (struct ksym_code_listing){ .rows = out->rows,
						   .fault_row = SIZE_MAX,
						   .prefix_size = line->prefix_size,
						   .is_user = line->is_user };
	list_rows(&code, line, out);
	return 0;
}
