#include "oops/excerpt.h"

#include <elf.h>

#include "oops/words.h"

#define LONGEST_INSTRUCTION 15
#define FEWEST_REPEATS 3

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

bool ksym_code_line_is_usable(const struct ksym_code_line *line)
{
	/* With no mark, only powerpc's fixed width shows where instructions start. */
	return line->mark || (line->word_size == 4 && line->count >= 8);
}

struct ksym_arch ksym_code_line_arch(const struct ksym_code_line *line, struct ksym_arch likely)
{
	if (line->word_size == 1)
		return likely.machine == EM_386 ? likely : ksym_arch_from_name("x86_64");
	if (line->word_size == 4 && line->mark != '(')
		return likely.machine == EM_PPC64 ? likely : ksym_arch_from_name("ppc64le");
	if (likely.machine == EM_ARM || likely.machine == EM_RISCV ||
	    (likely.machine == EM_AARCH64 && line->word_size == 4))
		return likely;
	return (struct ksym_arch){ 0 };
}

/* An instruction before the fault cannot run into it. */
static void decode_at(const struct ksym_excerpt *excerpt, size_t position,
		      struct ksym_instruction *instruction)
{
	const size_t end = position < excerpt->fault ? excerpt->fault : excerpt->size;

	ksym_disasm_decode(excerpt->disasm,
			   (struct ksym_bytes){ excerpt->bytes + position, end - position },
			   KSYM_EXCERPT_ORIGIN + position - excerpt->fault, instruction);
}

/* The line may start in the middle of an instruction. The right start leads to the fault. */
static size_t find_start(const struct ksym_excerpt *excerpt, size_t step)
{
	struct ksym_instruction instruction;

	for (size_t start = 0; start < ksym_min(excerpt->fault, LONGEST_INSTRUCTION);
	     start += step) {
		size_t position = start;

		do
			decode_at(excerpt, position, &instruction);
		while (instruction.known && (position += instruction.size) < excerpt->fault);
		if (position == excerpt->fault)
			return start;
	}
	return 0;
}

void ksym_excerpt_start(struct ksym_excerpt *excerpt, const struct ksym_code_line *line,
			struct ksym_arch arch, struct ksym_disasm *disasm)
{
	const size_t width = line->word_size;
	const bool big_endian = ksym_code_is_big_endian(arch);

	*excerpt = (struct ksym_excerpt){ .disasm = disasm,
					  .size = line->count * width,
					  .fault = line->fault * width };
	for (size_t i = 0; i < excerpt->size; i++) {
		const size_t byte = big_endian ? width - 1 - i % width : i % width;

		excerpt->bytes[i] = (uint8_t)(line->words[i / width] >> 8 * byte);
	}
	if (width < 4)
		excerpt->next = find_start(excerpt, width);
}

static size_t count_repeats(const struct ksym_excerpt *excerpt, size_t position, size_t size)
{
	const size_t end = position < excerpt->fault ? excerpt->fault : excerpt->size;
	const uint8_t *first = excerpt->bytes + position;
	size_t times = 1;

	while (position + (times + 1) * size <= end && !memcmp(first, first + times * size, size))
		times++;
	return times;
}

bool ksym_excerpt_next(struct ksym_excerpt *excerpt, struct ksym_excerpt_row *row)
{
	const struct ksym_instruction *instruction = &row->instruction;

	row->position = excerpt->next;
	if (row->position >= excerpt->size)
		return false;
	decode_at(excerpt, row->position, &row->instruction);
	row->times = count_repeats(excerpt, row->position, instruction->size);
	if (row->times < FEWEST_REPEATS || row->position == excerpt->fault ||
	    instruction->reference)
		row->times = 1;
	excerpt->next += row->times * instruction->size;
	return instruction->known || row->position <= excerpt->fault ||
	       excerpt->next < excerpt->size;
}
