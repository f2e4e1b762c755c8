/* All call stacks of a view with their labels. */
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
	return !(ferror(out) | fclose(out)) && ksym_view_calls(view, &stacks->tree);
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
