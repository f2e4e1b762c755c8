#include "profile/annotation.h"

#include "base/memo.h"
#include "base/text.h"

/* The instruction that holds an offset, or else the last before it. */
static struct ksym_annotated *item_at(const struct ksym_annotation *annotation, uint64_t offset)
{
	struct ksym_annotated *items = annotation->instructions.items;

	return ksym_last_up_to(items, annotation->instructions.count, offset, offset) ?: items;
}

static void find_position(struct ksym_annotation *annotation, struct ksym_annotated *item)
{
	struct ksym_answer answer = ksym_answer_moved(&annotation->code.function, item->offset);
	struct ksym_frame frames[2];
	size_t count = 0;

	if (annotation->lacks_dwarf)
		return;

	enum ksym_reason reason =
		ksym_lines(annotation->code.kernel, &answer, 0, frames, KSYM_COUNT(frames), &count);

	annotation->lacks_dwarf = reason != KSYM_RESOLVED && reason != KSYM_NO_LINE;
	if (count && frames[0].line)
		item->position = frames[0];
	item->is_inlined = count > 1;
}

static bool disassemble(struct ksym_annotation *annotation, struct ksym_disasm *disasm)
{
	const struct ksym_code *code = &annotation->code;

	for (uint64_t offset = 0; offset < code->bytes.size;) {
		struct ksym_annotated item = { .offset = offset };

		ksym_disasm_decode(disasm, ksym_bytes_from(code->bytes, offset),
				   code->function.address + offset, &item.instruction);
		item.target = ksym_code_target(code, offset, &item.instruction);

		const char **name = &item.target.symbol;

		if ((*name &&
		     !(*name = ksym_names_keep(&annotation->target_names, ksym_bytes_of(*name)))) ||
		    !ksym_push(&annotation->instructions, item))
			return false;
		offset += item.instruction.size;
	}
	annotation->decoded = annotation->instructions.count;
	return true;
}

static bool does_nothing(const struct ksym_code *code, const struct ksym_annotated *item)
{
	const struct ksym_instruction *instruction = &item->instruction;
	struct ksym_bytes bytes = ksym_bytes_slice(code->bytes, item->offset, instruction->size);

	return ksym_starts_with(instruction->mnemonic, "nop") ||
	       strcmp(instruction->mnemonic, "int3") == 0 ||
	       ksym_bytes_start_with(KSYM_LITERAL("\0\0\0\0"), bytes);
}

/* Fill may lie between two units of DWARF, where a search for it would visit them all. */
static void find_positions(struct ksym_annotation *annotation)
{
	struct ksym_annotated *items = annotation->instructions.items;
	size_t end = annotation->decoded;

	while (end > 1 && does_nothing(&annotation->code, &items[end - 1]))
		items[--end].is_fill = true;
	for (size_t i = 0; i < end; i++)
		find_position(annotation, &items[i]);
}

/* The instruction of this function that `item` jumps to, or NULL. */
static struct ksym_annotated *destination(const struct ksym_annotation *annotation,
					  const struct ksym_annotated *item)
{
	const uint64_t offset = (uint64_t)item->target.offset;

	if (item->instruction.reference != KSYM_JUMPS || !item->target.is_local)
		return NULL;

	struct ksym_annotated *found = item_at(annotation, offset);

	return found->offset == offset ? found : NULL;
}

static void label_jumps(struct ksym_annotation *annotation)
{
	struct ksym_annotated *to;
	uint32_t labels = 0;

	ksym_each(item, &annotation->instructions)
		if ((to = destination(annotation, item)))
			to->label = 1;
	ksym_each(item, &annotation->instructions)
		if (item->label)
			item->label = ++labels;
	ksym_each(item, &annotation->instructions)
		if ((to = destination(annotation, item)))
			item->target_label = to->label;
}

static bool find_operands(struct ksym_annotation *annotation)
{
	KSYM_FREED struct ksym_offsets offsets = { 0 };

	ksym_each(item, &annotation->instructions)
		if (!ksym_push(&offsets, item->offset))
			return false;
	if (offsets.count && !ksym_operands_add(&annotation->operands, &annotation->code, &offsets))
		return false;
	ksym_each(operand, &annotation->operands) {
		struct ksym_annotated *item = item_at(annotation, operand->instruction);

		if (!item->operand_count++)
			item->operands = operand;
	}
	return true;
}

bool ksym_annotation_open(struct ksym_annotation *annotation, struct ksym_kernel *kernel,
			  const struct ksym_answer *answer)
{
	KSYM_CLEANUP(ksym_disasm_freep) struct ksym_disasm *disasm = NULL;
	struct ksym_code *code = &annotation->code;

	if (ksym_code_read(kernel, answer, annotation->unpatched, code, &annotation->no_code) ||
	    ksym_disasm_open(code->arch, code->thumb, &disasm, &annotation->no_code))
		code->bytes.size = 0;
	if (!disassemble(annotation, disasm))
		return false;
	find_positions(annotation);
	label_jumps(annotation);
	return !annotation->data_types || find_operands(annotation);
}

void ksym_annotation_release(struct ksym_annotation *annotation)
{
	ksym_code_release(&annotation->code);
	free(annotation->instructions.items);
	ksym_names_release(&annotation->target_names);
	ksym_operands_release(&annotation->operands);
	free(annotation->totals);
	free(annotation->lines.items);
}

/* Where there are samples but no code, each sampled offset stands for an instruction. */
static bool add_bare_offsets(struct ksym_annotation *annotation, const struct ksym_profile *profile)
{
	KSYM_CLEANUP(ksym_memo_release) struct ksym_memo seen = { 0 };

	annotation->instructions.count = annotation->decoded;
	ksym_each(tally, &profile->tallies) {
		const struct ksym_answer *answer = &profile->sites.items[tally->site].answer;
		struct ksym_annotated item = { .offset = answer->offset };

		if (!ksym_same_function(answer, &annotation->code.function) ||
		    item.offset < annotation->code.bytes.size ||
		    ksym_memo_find(&seen, &item.offset, 1))
			continue;
		find_position(annotation, &item);
		if (!ksym_memo_add(&seen, &item.offset, 1) ||
		    !ksym_push(&annotation->instructions, item))
			return false;
	}
	ksym_sort_by(&annotation->instructions, offset);
	return true;
}

bool ksym_annotation_count(struct ksym_annotation *annotation, const struct ksym_profile *profile)
{
	if (!add_bare_offsets(annotation, profile))
		return false;

	const size_t count = annotation->instructions.count, events = profile->feed->events.count;
	struct ksym_weight *weights = calloc(count + 1, ksym_max(events, 1) * sizeof(*weights));

	if (!weights)
		return false;
	free(annotation->totals);
	annotation->totals = weights;
	annotation->events = profile->feed->events.items;
	annotation->event_count = events;
	ksym_each(item, &annotation->instructions)
		item->weights = weights += events;
	ksym_each(tally, &profile->tallies) {
		const struct ksym_answer *answer = &profile->sites.items[tally->site].answer;

		if (!ksym_same_function(answer, &annotation->code.function))
			continue;

		struct ksym_annotated *item = item_at(annotation, answer->offset);

		item->hit_inside |= item->offset != answer->offset;
		ksym_weight_add(&item->weights[tally->event], tally->weight);
		ksym_weight_add(&annotation->totals[tally->event], tally->weight);
	}
	ksym_each(item, &annotation->instructions) {
		for (size_t event = 0; event < events; event++) {
			const double share =
				ksym_percent(item->weights[event], annotation->totals[event]);

			if (!event || share > item->heat)
				item->heat = share;
		}
	}
	return true;
}

static int compare_heat(const void *a, const void *b)
{
	const struct ksym_hot_line *left = a, *right = b;

	return KSYM_ORDER(right->weight.period, left->weight.period) ?:
		       KSYM_ORDER(left->item, right->item);
}

bool ksym_annotation_hottest(const struct ksym_annotation *annotation, size_t event, size_t limit,
			     struct ksym_hot_lines *lines)
{
	KSYM_CLEANUP(ksym_memo_release) struct ksym_memo positions = { 0 };

	ksym_each(item, &annotation->instructions) {
		const struct ksym_frame *at = &item->position;

		if (item->weights[event].samples <= 0)
			continue;

		struct ksym_memo_entry *entry =
			at->file ? ksym_memo_of(&positions, ksym_hash_string(at->file), at->line) :
				   ksym_memo_of(&positions, item->offset);

		if (!ksym_memo_fill(entry, lines, (struct ksym_hot_line){ .item = item }))
			return false;
		ksym_weight_add(&lines->items[entry->value - 1].weight, item->weights[event]);
	}
	ksym_sort(lines, compare_heat);
	lines->count = ksym_min(lines->count, limit);
	return true;
}
