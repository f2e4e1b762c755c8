/* Call stacks as folded lines, which flame graph tools read. */
#include <inttypes.h>

#include "profile/private.h"

static void write_count(FILE *out, struct ksym_weight weight, bool by_period)
{
	fprintf(out, " %" PRIu64, ksym_whole_number(by_period ? weight.period : weight.samples));
}

bool ksym_write_folded(FILE *out, const struct ksym_view *view, bool by_period)
{
	KSYM_CLEANUP(ksym_stacks_release) struct ksym_stacks stacks = { 0 };
	KSYM_FREED KSYM_VECTOR(uint8_t) line = { 0 };
	KSYM_FREED KSYM_VECTOR(size_t) ends = { 0 }; /* in `line`, of the label at each depth */

	if (!ksym_stacks_make_with_base(&stacks, view) || !ksym_push(&ends, 0) ||
	    !ksym_reserve(&line, KSYM_KIB))
		return false;
	for (const struct ksym_stacks *side = &stacks; side; side = side->base)
		for (char *at = side->text; (at = strchr(at, ';'));)
			*at = ':';
	by_period |= view->profile->feed->sleeps != NULL;
	for (uint32_t at = 0; (at = ksym_call_tree_next(&stacks.tree, 0, at));) {
		const struct ksym_node *node = &stacks.tree.items[at];
		const struct ksym_bytes label = ksym_stacks_label(&stacks, node);

		ends.count = node->depth;
		line.count = ends.items[node->depth - 1];
		if (!ksym_reserve(&line, label.size + 1) ||
		    !ksym_push(&ends, line.count + label.size + 1))
			return false;
		memcpy(line.items + line.count, label.data, label.size);
		line.items[line.count + label.size] = ';';
		if (node->self.samples <= 0)
			continue;
		fwrite_unlocked(line.items, 1, line.count + label.size, out);
		if (stacks.sides)
			write_count(out, stacks.sides[at].self[KSYM_BEFORE], by_period);
		write_count(out, stacks.sides ? stacks.sides[at].self[KSYM_AFTER] : node->self,
			    by_period);
		fputc_unlocked('\n', out);
	}
	return true;
}
