/* Which lines show an annotation: instructions, labels, source lines, and what is left out. */
#include "profile/annotation.h"

static bool is_padding(const struct ksym_annotation *annotation, const struct ksym_annotated *item)
{
	return item->is_fill && !item->label && !ksym_annotation_marks(annotation, item) &&
	       item->heat <= 0;
}

static bool add_line(struct ksym_annotation *annotation, enum ksym_listing_kind kind,
		     size_t instruction, size_t count)
{
	const struct ksym_annotated *item = &annotation->instructions.items[instruction];

	return ksym_push(&annotation->lines, (struct ksym_listing_line){ kind, item, count });
}

/* Adds the instructions from `first` up to `end`, with their labels and their source. */
static bool add_range(struct ksym_annotation *annotation, size_t first, size_t end)
{
	struct ksym_frame shown = { .file = "" };

	for (size_t i = first; i < end; i++) {
		const struct ksym_annotated *item = &annotation->instructions.items[i];
		bool moved = item->position.file && (item->position.line != shown.line ||
						     strcmp(item->position.file, shown.file));

		if ((item->label && !add_line(annotation, KSYM_LISTING_LABEL, i, 0)) ||
		    (moved && !add_line(annotation, KSYM_LISTING_SOURCE, i, 0)) ||
		    !add_line(annotation, KSYM_LISTING_INSTRUCTION, i, 0))
			return false;
		if (moved)
			shown = item->position;
	}
	return true;
}

/* Each turn hides a run of cold instructions, and shows the run that is kept after it. */
static bool add_hot_ranges(struct ksym_annotation *annotation, size_t count)
{
	const struct ksym_annotated *items = annotation->instructions.items;

	for (size_t done = 0, next = 0; done < count;) {
		size_t first = count, end = count;

		for (; next < count && (first == count || next <= end + annotation->context);
		     next++) {
			if (items[next].heat < annotation->percent_limit &&
			    !ksym_annotation_marks(annotation, &items[next]))
				continue;
			first = ksym_min(first, next - ksym_min(next, annotation->context));
			end = ksym_min(next + 1 + annotation->context, count);
		}
		if ((first > done &&
		     !add_line(annotation, KSYM_LISTING_HIDDEN, done, first - done)) ||
		    !add_range(annotation, first, end))
			return false;
		done = end;
	}
	return true;
}

bool ksym_annotation_lay_out(struct ksym_annotation *annotation)
{
	const size_t count = annotation->instructions.count;
	size_t end = count;

	while (end && is_padding(annotation, &annotation->instructions.items[end - 1]))
		end--;
	if (count - end == 1)
		end = count;
	annotation->lines.count = 0;
	return add_hot_ranges(annotation, end) &&
	       (end == count || add_line(annotation, KSYM_LISTING_PADDING, end, count - end));
}
