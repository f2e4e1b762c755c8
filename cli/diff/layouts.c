#include <inttypes.h>

#include "cli/diff/print.h"
#include "cli/print/json.h"
#include "cli/print/output.h"

static void print_member_json(const struct ksym_member_change *member, size_t side)
{
	const char *key = side == KSYM_OLD ? "old" : "new";

	if (!member->types[side]) {
		json_null(key);
		return;
	}
	json_begin_object(key);
	json_string("type", member->types[side]);
	json_number("offset", member->bit_offsets[side] / 8);
	if (member->bit_sizes[side]) {
		json_number("bit", member->bit_offsets[side] % 8);
		json_number("bits", member->bit_sizes[side]);
	}
	json_end_object();
}

void diff_print_layouts_json(const struct ksym_diff *diff, const char *symbol)
{
	json_begin_array("layouts");
	ksym_each(layout, &diff->layouts) {
		if (!ksym_names_have(&layout->symbols, symbol))
			continue;
		json_begin_object(NULL);
		json_string("name", layout->name);
		json_number("old_size", layout->sizes[KSYM_OLD]);
		json_number("new_size", layout->sizes[KSYM_NEW]);
		json_begin_array("members");
		ksym_each(member, &layout->members) {
			json_begin_object(NULL);
			json_string("name", member->name);
			print_member_json(member, KSYM_OLD);
			print_member_json(member, KSYM_NEW);
			json_end_object();
		}
		json_end_array();
		json_end_object();
	}
	json_end_array();
}

static void print_member(const struct ksym_member_change *member, size_t side)
{
	if (!member->types[side])
		return;
	print_format(stdout, "    %c %5" PRIu64 "  %s: %s", diff_sign(side),
		     member->bit_offsets[side] / 8, member->name, member->types[side]);
	if (member->bit_sizes[side])
		printf(", %" PRIu32 " bit%s", member->bit_sizes[side],
		       plural(member->bit_sizes[side]));
	putchar('\n');
}

/* Members that only moved are counted: one new member moves all that follow it. */
static void print_layout(const struct ksym_layout_change *layout)
{
	size_t moved = 0;

	printf("\n%s", style(STYLE_BOLD));
	print_text(stdout, layout->name);
	printf("%s: %" PRIu64, style(STYLE_PLAIN), layout->sizes[KSYM_OLD]);
	if (layout->sizes[KSYM_OLD] != layout->sizes[KSYM_NEW])
		printf(" -> %" PRIu64, layout->sizes[KSYM_NEW]);
	print_format(stdout, " bytes, passed by %s", layout->symbols.items[0]);
	if (layout->symbols.count > 1)
		printf(" and %zu more", layout->symbols.count - 1);
	putchar('\n');
	ksym_each(member, &layout->members) {
		if (member->types[KSYM_OLD] && member->types[KSYM_NEW] && !member->is_retyped) {
			moved++;
			continue;
		}
		print_member(member, KSYM_OLD);
		print_member(member, KSYM_NEW);
	}
	if (moved)
		printf("    %zu member%s moved\n", moved, plural(moved));
}

void diff_print_layouts(const struct ksym_diff *diff)
{
	ksym_each(layout, &diff->layouts)
		print_layout(layout);
}
