#include "cli/print/disassembly.h"

#include <inttypes.h>

#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5
#define OFFSET_WIDTH 7
#define BYTES_WIDTH 22

enum style style_of_share(double percent)
{
	if (percent >= HOT_PERCENT)
		return STYLE_BAD;
	return percent >= WARM_PERCENT ? STYLE_GOOD : STYLE_PLAIN;
}

enum style listing_style(const struct ksym_listing_line *line)
{
	if (line->kind == KSYM_LISTING_SOURCE)
		return STYLE_NAME;
	if (line->kind != KSYM_LISTING_INSTRUCTION)
		return line->kind == KSYM_LISTING_LABEL ? STYLE_BOLD : STYLE_DIM;
	return style_of_share(line->item->heat);
}

void listing_print_origin(FILE *out, const struct ksym_annotation *annotation)
{
	const struct ksym_code *code = &annotation->code;

	if (annotation->no_code.status)
		print_format(out, "No code: %s", annotation->no_code.message);
	else
		print_format(out, "Code from %s: %s", code->origin, code->path);
	if (ksym_answer_doubt(&code->function))
		fprintf(out, " (unverified: %s)", ksym_answer_doubt(&code->function));
}

/* 0 for an event that has no column, because it has no samples here. */
static int column_width(const struct ksym_annotation *annotation, size_t event)
{
	if (annotation->totals[event].samples <= 0)
		return 0;
	return (int)ksym_max(strlen(annotation->events[event].name) + 2,
			     annotation->counts ? 17 : 9);
}

void listing_print_titles(FILE *out, const struct ksym_annotation *annotation)
{
	for (size_t event = 0; event < annotation->event_count; event++)
		if (column_width(annotation, event))
			print_format(out, "%*s", column_width(annotation, event),
				     annotation->events[event].name);
	fprintf(out, "   %*s", OFFSET_WIDTH, "Offset");
	if (annotation->decoded)
		fprintf(out, "  %-*sInstruction", annotation->bytes ? BYTES_WIDTH : 0,
			annotation->bytes ? "Bytes" : "");
}

static void print_shares(FILE *out, const struct ksym_annotation *annotation,
			 const struct ksym_listing_line *line)
{
	for (size_t event = 0; event < annotation->event_count; event++) {
		struct ksym_weight weight = line->item->weights[event];
		const double share = ksym_percent(weight, annotation->totals[event]);
		const int width = column_width(annotation, event);

		if (line->kind != KSYM_LISTING_INSTRUCTION || weight.samples <= 0)
			fprintf(out, "%*s", width, "");
		else if (annotation->counts)
			fprintf(out, "%*.0f %7.2f%%", width - 9, weight.samples, share);
		else
			fprintf(out, "%*.2f%%", width - 1, share);
	}
}

void listing_print_source(FILE *out, const struct ksym_annotation *annotation,
			  const struct ksym_annotated *item)
{
	const struct ksym_code *code = &annotation->code;
	const struct ksym_frame *position = &item->position;
	const struct ksym_answer answer = ksym_answer_moved(&code->function, item->offset);
	struct ksym_bytes text, word;

	print_position(out, position);
	if (position->function && item->is_inlined)
		print_format(out, " (%s)", readable_name(position->function));
	if (!source_line(code->kernel, &answer, position->file, position->line, &text))
		return;
	for (const char *gap = "  "; (word = ksym_text_word(&text)).size; gap = " ") {
		fputs(gap, out);
		ksym_write_printable(out, word);
	}
}

static void print_target(FILE *out, const struct ksym_annotation *annotation,
			 const struct ksym_target *target)
{
	const char *home = annotation->code.function.module;
	const uint64_t offset = (uint64_t)target->offset;

	print_text(out, readable_name(target->symbol));
	if (offset)
		fprintf(out, "%c0x%" PRIx64, target->offset < 0 ? '-' : '+',
			target->offset < 0 ? -offset : offset);
	if (target->module && (!home || strcmp(target->module, home)))
		print_format(out, " [%s]", target->module);
}

/* "inode->i_mode (struct inode)", or the offset where it is no one member. */
static void print_operand(FILE *out, const struct ksym_typed_operand *operand)
{
	if (operand->expression)
		print_format(out, "%s (%s)", operand->expression, operand->type);
	else
		print_format(out, "%s+0x%" PRIx64, operand->type, operand->offset);
	if (operand->candidates)
		print_format(out, " (%s)", operand->candidates);
}

static bool operand_names_target(const struct ksym_annotated *item)
{
	return item->operand_count && item->operands->variable && item->operands->expression &&
	       strcmp(item->operands->variable, item->target.symbol) == 0;
}

void listing_print_code(FILE *out, const struct ksym_annotation *annotation,
			const struct ksym_annotated *item)
{
	const char *operands = item->instruction.operands, *gap = "  # ";
	const int before_target = item->instruction.target_column;

	fprintf(out, "%-*s", *operands ? 7 : 0, item->instruction.mnemonic);
	if (*operands)
		fprintf(out, " %.*s", item->target.symbol ? before_target : INT16_MAX, operands);
	if (item->target_label) {
		fprintf(out, ".L%" PRIu32, item->target_label);
	} else if (item->target.symbol && operands[before_target]) {
		print_target(out, annotation, &item->target);
	} else if (item->target.symbol && !operand_names_target(item)) {
		fputs(gap, out);
		print_target(out, annotation, &item->target);
		gap = ", ";
	}
	for (size_t i = 0; i < item->operand_count; i++) {
		if (!item->operands[i].type)
			continue;
		fputs(gap, out);
		print_operand(out, &item->operands[i]);
		gap = ", ";
	}
}

static void print_instruction(FILE *out, const struct ksym_annotation *annotation,
			      const struct ksym_annotated *item)
{
	struct ksym_bytes bytes =
		ksym_bytes_slice(annotation->code.bytes, item->offset, item->instruction.size);
	const char *note = item->hit_inside ? " *" : "";
	const char *offset = ksym_sprintf("+0x%" PRIx64, item->offset);

	fprintf(out, "%-3s%*s", ksym_annotation_marks(annotation, item) ? " =>" : note,
		OFFSET_WIDTH, offset);
	if (!bytes.size)
		return;
	fputs("  ", out);
	if (annotation->bytes) {
		for (size_t i = 0; i < bytes.size; i++)
			print_hex(out, bytes.data[i], 2);
		fprintf(out, "%*s", BYTES_WIDTH - (int)ksym_min(2 * bytes.size, BYTES_WIDTH - 1),
			"");
	}
	listing_print_code(out, annotation, item);
}

void listing_print_line(FILE *out, const struct ksym_annotation *annotation,
			const struct ksym_listing_line *line)
{
	print_shares(out, annotation, line);
	switch (line->kind) {
	case KSYM_LISTING_INSTRUCTION:
		print_instruction(out, annotation, line->item);
		break;
	case KSYM_LISTING_LABEL:
		fprintf(out, "  .L%" PRIu32 ":", line->item->label);
		break;
	case KSYM_LISTING_SOURCE:
		fputs("  ", out);
		listing_print_source(out, annotation, line->item);
		break;
	case KSYM_LISTING_HIDDEN:
		fprintf(out, "  ... %zu instruction%s hidden", line->count, plural(line->count));
		break;
	case KSYM_LISTING_PADDING:
		fprintf(out, "  ... %" PRIu64 " bytes of padding",
			annotation->code.function.size - line->item->offset);
		break;
	}
}
