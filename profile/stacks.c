/* All call stacks of a view with their labels, and as folded lines. */
#include <inttypes.h>

#include "base/demangle.h"
#include "base/printable.h"
#include "profile/private.h"

static void write_label(FILE *out, const struct ksym_profile *profile, uint32_t function)
{
	const struct ksym_function *named = &profile->functions.items[function];
	const char *name = named->name ?: ksym_function_module(profile, function) ?: "unknown";
	KSYM_FREED char *demangled = ksym_demangle(name);

	fputs(named->name ? "" : "[", out);
	ksym_write_printable(out, ksym_bytes_of(demangled ?: name));
	/* Other flame graph tools mark an inlined function like this too. */
	fputs(!named->name ? "]" : named->is_inlined ? "_[i]" : "", out);
}

bool ksym_stacks_make(struct ksym_stacks *stacks, const struct ksym_view *view)
{
	const struct ksym_profile *profile = stacks->profile = view->profile;
	const size_t functions = profile->functions.count, count = functions + profile->comms.count;
	size_t size;

	stacks->starts = calloc(count + 1, sizeof(*stacks->starts));

	FILE *out = stacks->starts ? open_memstream(&stacks->text, &size) : NULL;

	if (!out)
		return false;
	for (uint32_t i = 0; i < count; i++) {
		if (i < functions)
			write_label(out, profile, i);
		else
			ksym_write_printable(out,
					     ksym_bytes_of(profile->comms.items[i - functions]));
		stacks->starts[i + 1] = (size_t)ftell(out);
	}
	return !(ferror(out) | fclose(out)) && ksym_view_calls(view, &stacks->tree) &&
	       (!view->base || ksym_stacks_compare(stacks, view));
}

void ksym_stacks_release(struct ksym_stacks *stacks)
{
	if (stacks->base)
		ksym_stacks_release(stacks->base);
	free(stacks->base);
	free(stacks->sides);
	free(stacks->tree.items);
	free(stacks->text);
	free(stacks->starts);
}

static const struct ksym_stacks *side_of(const struct ksym_stacks *stacks,
					 const struct ksym_node *node)
{
	return stacks->base && node->is_base ? stacks->base : stacks;
}

struct ksym_bytes ksym_stacks_label(const struct ksym_stacks *stacks, const struct ksym_node *node)
{
	stacks = side_of(stacks, node);

	const size_t *start =
		&stacks->starts[node->function +
				(node->is_comm ? stacks->profile->functions.count : 0)];

	return (struct ksym_bytes){ (const uint8_t *)stacks->text + start[0], start[1] - start[0] };
}

const char *ksym_stacks_module(const struct ksym_stacks *stacks, const struct ksym_node *node)
{
	stacks = side_of(stacks, node);
	return node->is_comm ? NULL : ksym_function_module(stacks->profile, node->function);
}

static void write_count(FILE *out, struct ksym_weight weight, bool by_period)
{
	fprintf(out, " %" PRIu64, ksym_whole_number(by_period ? weight.period : weight.samples));
}

bool ksym_write_folded(FILE *out, const struct ksym_view *view, bool by_period)
{
	KSYM_CLEANUP(ksym_stacks_release) struct ksym_stacks stacks = { 0 };
	KSYM_FREED KSYM_VECTOR(uint8_t) line = { 0 };
	KSYM_FREED KSYM_VECTOR(size_t) ends = { 0 }; /* in `line`, of the label at each depth */

	if (!ksym_stacks_make(&stacks, view) || !ksym_push(&ends, 0) ||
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
