#include "diff/layouts.h"

#include "base/text.h"
#include "diff/prototype.h"
#include "kernel/types.h"

/* A struct or union, under the name by which both sides can be expected to know it. */
struct passed {
	const char *keyword; /* "struct" or "union"; empty if the name is a typedef's */
	const char *name;
	struct ksym_type type;
};

KSYM_NAMED_VECTOR(passed_list, struct passed);

/* The comparison of what one function passes. */
struct walk {
	struct ksym_layout_changes *layouts;
	const char *symbol;
	struct ksym_types *cores[KSYM_SIDES]; /* each may be NULL */
	bool out_of_memory;
};

static bool is_same_name(const struct passed *a, const struct passed *b)
{
	return strcmp(a->name, b->name) == 0 && strcmp(a->keyword, b->keyword) == 0;
}

/* BTF may point to a bare declaration even though it has the definition too. */
static bool complete(struct walk *walk, size_t side, struct ksym_type *type)
{
	struct ksym_types *const sets[] = { type->types, walk->cores[side] };
	const struct ksym_type declared = *type;
	int rc = type->is_incomplete ? KSYM_ENOENT : 0;

	for (size_t i = 0; rc == KSYM_ENOENT && i < KSYM_COUNT(sets) && sets[i]; i++)
		rc = ksym_types_get(sets[i], declared.kind, declared.name, type, KSYM_IGNORE);
	walk->out_of_memory |= rc == KSYM_ENOMEM;
	return !rc;
}

/* The struct that a type stands for or is an array of; or, if `through_pointers`, points to. */
static bool find_struct(struct walk *walk, size_t side, struct ksym_type type,
			bool through_pointers, struct passed *found)
{
	const char *alias = "";

	for (size_t depth = 0; !ksym_type_is_composite(type); type = ksym_type_target(type)) {
		if (type.kind == KSYM_TYPE_TYPEDEF)
			alias = type.name;
		else if (type.kind != KSYM_TYPE_QUALIFIER && type.kind != KSYM_TYPE_ARRAY &&
			 (type.kind != KSYM_TYPE_POINTER || !through_pointers))
			return false;
		if (++depth > KSYM_TYPE_DEPTH_LIMIT)
			return false;
	}
	*found = (struct passed){ *type.name ? ksym_type_kind_name(type.kind) : "",
				  *type.name ? type.name : alias, type };
	return *found->name && complete(walk, side, &found->type);
}

static void add_passed(struct walk *walk, size_t side, struct ksym_type type,
		       struct passed_list *list)
{
	struct passed passed;

	if (find_struct(walk, side, type, true, &passed))
		walk->out_of_memory |= !ksym_push(list, passed);
}

static struct ksym_types *usable_types(struct walk *walk, struct ksym_object *object)
{
	const struct ksym_object_types *types = object ? ksym_object_btf(object) : NULL;

	walk->out_of_memory |= !types || types->attempts.out_of_memory;
	return types && !types->doubt ? types->types : NULL;
}

static void list_passed(struct walk *walk, const struct ksym_side *sides, size_t side,
			const struct ksym_side_export *export, struct passed_list *list)
{
	struct ksym_kernel *kernel = sides[side].kernel;
	struct ksym_types *types = sides[side].module_types;
	struct ksym_type function;

	if (kernel)
		types = walk->cores[side] = usable_types(walk, ksym_kernel_core(kernel));
	if (kernel && export->module)
		types = usable_types(walk, ksym_kernel_module(kernel, export->module, NULL));

	const int rc = types ? ksym_types_get(types, KSYM_TYPE_FUNCTION, export->name, &function,
					      KSYM_IGNORE) :
			       KSYM_ENOENT;

	walk->out_of_memory |= rc == KSYM_ENOMEM;
	if (rc)
		return;
	add_passed(walk, side, ksym_type_target(function), list);
	ksym_each_member(parameter, function)
		add_passed(walk, side, parameter.type, list);
}

static void release_member(struct ksym_member_change *change)
{
	free(change->types[KSYM_OLD]);
	free(change->types[KSYM_NEW]);
}

/* Either member may be NULL. */
static int compare_member(struct ksym_layout_change *layout, const struct ksym_type_member *old,
			  const struct ksym_type_member *new, struct ksym_error *err)
{
	const struct ksym_type_member *const members[] = { old, new };
	KSYM_CLEANUP(release_member)
	struct ksym_member_change change = { .name = (old ?: new)->name };
	uint64_t digests[KSYM_SIDES] = { 0 };

	for (size_t side = 0; side < KSYM_SIDES; side++) {
		if (!members[side])
			continue;
		if (ksym_declaration(members[side]->type, "", &change.types[side], &digests[side],
				     err))
			return (int)err->status;
		change.bit_offsets[side] = members[side]->bit_offset;
		change.bit_sizes[side] = members[side]->bit_size;
	}
	change.is_retyped =
		old && new &&
		(digests[KSYM_OLD] != digests[KSYM_NEW] || old->bit_size != new->bit_size);
	if (old && new && !change.is_retyped && old->bit_offset == new->bit_offset)
		return 0;
	if (!ksym_push(&layout->members, change))
		return ksym_fail_memory(err);
	change.types[KSYM_OLD] = change.types[KSYM_NEW] = NULL;
	return 0;
}

static const struct ksym_type_member *find_member(const struct ksym_type_members *members,
						  const char *name)
{
	return ksym_first(member, members, strcmp(member->name, name) == 0);
}

static int compare_members(struct ksym_layout_change *layout,
			   const struct ksym_type_members *before,
			   const struct ksym_type_members *after, struct ksym_error *err)
{
	ksym_each(member, before)
		if (*member->name && !find_member(after, member->name) &&
		    compare_member(layout, member, NULL, err))
			return ksym_fail_in(err, layout->name);
	ksym_each(member, after)
		if (*member->name &&
		    compare_member(layout, find_member(before, member->name), member, err))
			return ksym_fail_in(err, layout->name);
	return 0;
}

static bool has_changed(const struct ksym_layout_change *layout)
{
	return layout->members.count || layout->sizes[KSYM_OLD] != layout->sizes[KSYM_NEW];
}

static struct ksym_layout_change *new_layout(struct ksym_layout_changes *layouts, const char *name,
					     const struct passed *old, const struct passed *new)
{
	char *copy = ksym_reserve(layouts, 1) ? strdup(name) : NULL;

	if (!copy)
		return NULL;
	layouts->items[layouts->count] =
		(struct ksym_layout_change){ copy, .sizes = { old->type.size, new->type.size } };
	return &layouts->items[layouts->count++];
}

/*
 * Each struct is compared once, however many functions pass it. If it looks the same, a change may
 * still lie in a struct inside it.
 */
static int compare_structs(struct walk *walk, const struct passed *old, const struct passed *new,
			   size_t depth, struct ksym_error *err)
{
	KSYM_FREED char *name =
		ksym_format("%s%s%s", old->keyword, *old->keyword ? " " : "", old->name);
	KSYM_FREED struct ksym_type_members before = { 0 }, after = { 0 };

	if (!name)
		return ksym_fail_memory(err);

	struct ksym_layout_change *known =
		ksym_first(layout, walk->layouts, strcmp(layout->name, name) == 0);
	struct ksym_layout_change *layout = known ?: new_layout(walk->layouts, name, old, new);

	if (known && ksym_names_have(&known->symbols, walk->symbol))
		return 0;
	if (!layout || !ksym_names_add(&layout->symbols, strdup(walk->symbol)))
		return ksym_fail_memory(err);
	if (ksym_type_layout(old->type, &before, err) || ksym_type_layout(new->type, &after, err))
		return ksym_fail_in(err, name);
	if (!known && compare_members(layout, &before, &after, err))
		return (int)err->status;
	if (has_changed(layout) || depth == KSYM_TYPE_DEPTH_LIMIT)
		return 0;
	ksym_each(member, &before) {
		const struct ksym_type_member *now = find_member(&after, member->name);
		struct passed inner[KSYM_SIDES];

		if (now && find_struct(walk, KSYM_OLD, member->type, false, &inner[KSYM_OLD]) &&
		    find_struct(walk, KSYM_NEW, now->type, false, &inner[KSYM_NEW]) &&
		    compare_structs(walk, &inner[KSYM_OLD], &inner[KSYM_NEW], depth + 1, err))
			return (int)err->status;
	}
	return 0;
}

int ksym_layouts_add(struct ksym_layout_changes *layouts, const struct ksym_side sides[KSYM_SIDES],
		     const struct ksym_side_export *old, const struct ksym_side_export *new,
		     struct ksym_error *err)
{
	struct walk walk = { .layouts = layouts, old->name };
	KSYM_FREED struct passed_list before = { 0 }, after = { 0 };

	list_passed(&walk, sides, KSYM_OLD, old, &before);
	list_passed(&walk, sides, KSYM_NEW, new, &after);
	ksym_each(passed, &before) {
		const struct passed *now = ksym_first(other, &after, is_same_name(passed, other));

		if (now && compare_structs(&walk, passed, now, 0, err))
			return (int)err->status;
	}
	return walk.out_of_memory ? ksym_fail_memory(err) : 0;
}

static void release_layout(struct ksym_layout_change *layout)
{
	ksym_each(member, &layout->members)
		release_member(member);
	ksym_names_release(&layout->symbols);
	free(layout->members.items);
	free(KSYM_TAKE(layout->name));
}

static int compare_layouts(const void *left, const void *right)
{
	const struct ksym_layout_change *a = left, *b = right;

	return strcmp(a->name, b->name);
}

void ksym_layouts_finish(struct ksym_layout_changes *layouts)
{
	ksym_each(layout, layouts)
		if (!has_changed(layout))
			release_layout(layout);
	ksym_keep_if(layout, layouts, layout->name);
	ksym_sort(layouts, compare_layouts);
}

void ksym_layouts_release(struct ksym_layout_changes *layouts)
{
	ksym_each(layout, layouts)
		release_layout(layout);
	free(layouts->items);
}
