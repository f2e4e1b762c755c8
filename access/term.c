/* From a pointer and an offset to the member there, spelt as in C. */
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "access/private.h"
#include "base/text.h"

#define VISIT_LIMIT 20000

/* How many elements past an array's end another array is looked for. */
#define NEIGHBOUR_LIMIT 4

/* False if it does not fit. */
#define SPELL(array, ...) ((size_t)snprintf(array, sizeof(array), __VA_ARGS__) < sizeof(array))

struct path {
	char text[KSYM_EXPRESSION_SIZE]; /* ".stats.errors" or "[5].next" */
	bool has_index; /* the term's stride has found its array */
	uint64_t to_end; /* of that array, in bytes, if the index may be a later array's; else 0 */
};

struct search {
	const struct term *term;
	struct use use;
	bool is_exact; /* the offset includes what the index adds */
	size_t visited, depth;

	/* Of the members that fit best: how well, and what their paths have in common. */
	int score;
	struct path found;
	struct ksym_type type;
	bool is_ambiguous;
};

/* The source never names what is inside these. */
static bool is_opaque(struct ksym_type type)
{
	static const char names[] =
		"@(?(raw_|q)spinlock?(_t)|rwlock_t|atomic?(64|_long)_t|refcount_@(t|struct)|mutex|"
		"rw_semaphore|seqcount*|file_ref_t|rcuref_t|local?(64)_t)";

	for (size_t depth = 0; depth < KSYM_TYPE_DEPTH_LIMIT;
	     depth++, type = ksym_type_target(type)) {
		if (type.kind && fnmatch(names, type.name, FNM_EXTMATCH) == 0)
			return true;
		if (type.kind != KSYM_TYPE_TYPEDEF && type.kind != KSYM_TYPE_QUALIFIER)
			break;
	}
	return false;
}

static bool ends_step(char c)
{
	return !c || c == '.' || c == '[';
}

static void offer(struct search *search, const struct path *path, struct ksym_type type, int score)
{
	char *found = search->found.text;
	const char *last = strrchr(path->text, '.');
	size_t common = 0;

	/* Of two names for one thing, the one with underscores is for the few that may write it. */
	score = 2 * score + !ksym_starts_with(last ?: "", ".__");
	if (score > search->score) {
		search->score = score;
		search->found = *path;
		search->type = type;
		search->is_ambiguous = false;
		return;
	}
	/* struct_group() gives each member a second path. */
	if (score < search->score || (last && !search->is_ambiguous && ksym_ends_with(found, last)))
		return;
	for (size_t i = 0; !i || (found[i - 1] && found[i - 1] == path->text[i - 1]); i++)
		if (ends_step(found[i]) && ends_step(path->text[i]))
			common = i;
	found[common] = '\0';
	search->is_ambiguous = true;
}

/*
 * Whether an index past the end of its array can only be the source's own. It could also be two
 * indexes that the compiler has added up, or that of a neighbour, less a constant.
 */
static bool is_overrun(const struct term *term, const struct path *outer)
{
	uint64_t size;

	return !term->has_several_indexes && !strchr(outer->text, '[') &&
	       ksym_type_size(term->target, &size) && (uint64_t)term->distance >= size;
}

/* Spells the element that is `first` plus the term's index. */
static bool add_subscript(const struct term *term, struct path *path, int64_t first,
			  uint64_t length)
{
	const struct path outer = *path;
	const bool is_named = term->index && first == term->index_bias;

	path->has_index = true;
	if (length && !term->has_distance && (length == 1 || (first && !is_named)))
		path->to_end = (length - (uint64_t)first) * term->stride;
	if (is_named)
		return SPELL(path->text, "%s[%s]", outer.text, term->index);
	if (!term->has_distance)
		return SPELL(path->text, "%s[]", outer.text);

	const int64_t index = first + (int64_t)((uint64_t)term->distance - (uint64_t)term->offset) /
					      (int64_t)term->stride;

	if (length && (uint64_t)index >= length && !is_overrun(term, &outer))
		return false;
	return SPELL(path->text, "%s[%" PRId64 "]", outer.text, index);
}

static void descend(struct search *search, struct ksym_type type, uint64_t offset,
		    const struct path *path);

static void descend_array(struct search *search, struct ksym_type array, uint64_t offset,
			  const struct path *path)
{
	const struct ksym_type element = ksym_type_target(array);
	const struct term *term = search->term;
	const bool seeks_index = term->stride && !search->is_exact && !path->has_index;
	struct path inner = *path;
	uint64_t size;
	bool is_spelt;

	if (!ksym_type_size(element, &size) || !size ||
	    (array.length && offset / size >= array.length))
		return;

	/* An index that no variable holds may step over the elements of an outer array too. */
	if (seeks_index && size == term->stride)
		is_spelt = add_subscript(term, &inner, (int64_t)(offset / size), array.length);
	else if (seeks_index && size % term->stride == 0 && !term->index && !term->has_distance)
		is_spelt = SPELL(inner.text, "%s[]", path->text);
	else
		is_spelt = SPELL(inner.text, "%s[%" PRIu64 "]", path->text, offset / size);
	if (is_spelt)
		descend(search, element, offset % size, &inner);
}

/* The bits of the access that a bit field has. */
static uint64_t bits_of(const struct ksym_type_member *member, uint64_t offset)
{
	const int64_t shift = (int64_t)(member->bit_offset - offset * 8);
	const uint64_t ones = UINT64_MAX >> (64 - ksym_min(member->bit_size, 64));

	return shift >= 64 || shift <= -64 ? 0 : shift < 0 ? ones >> -shift : ones << shift;
}

/* Only such a member can reach past the end. An empty array further in merely marks a place. */
static bool is_last(struct ksym_type type, struct ksym_type_member member)
{
	return type.kind == KSYM_TYPE_UNION || !ksym_type_next(type, &member);
}

static void descend_members(struct search *search, struct ksym_type type, uint64_t offset,
			    const struct path *path)
{
	const uint64_t accessed = UINT64_MAX >> (64 - 8 * ksym_min(search->use.size ?: 1, 8));

	ksym_each_member(member, type) {
		const uint64_t start = member.bit_offset / 8;
		struct path inner = *path;
		uint64_t size;

		if (++search->visited > VISIT_LIMIT || start >= offset + 8)
			return;
		if (!member.bit_size &&
		    (start > offset || !ksym_type_size(member.type, &size) ||
		     (offset - start >= size && (offset < type.size || !is_last(type, member)))))
			continue;
		if (*member.name && !SPELL(inner.text, "%s.%s", path->text, member.name))
			continue;
		if (!member.bit_size)
			descend(search, member.type, offset - start, &inner);
		else if (*member.name && !search->use.is_pointer &&
			 bits_of(&member, offset) & accessed & (search->use.bits ?: UINT64_MAX))
			offer(search, &inner, member.type, 2);
	}
}

static bool suits_use(struct ksym_type type, struct use use)
{
	const struct ksym_type target = ksym_type_resolve(ksym_type_target(type));
	uint64_t size;

	if (use.is_called)
		return target.kind == KSYM_TYPE_FUNCTION;
	if (use.reach && ksym_type_size(target, &size) && size <= use.reach)
		return !ksym_type_is_composite(target);
	return type.size == use.size;
}

static void descend(struct search *search, struct ksym_type type, uint64_t offset,
		    const struct path *path)
{
	const struct ksym_type resolved = ksym_type_resolve(type);

	if (++search->visited > VISIT_LIMIT || search->depth == KSYM_TYPE_DEPTH_LIMIT)
		return;
	search->depth++;
	if (resolved.kind == KSYM_TYPE_ARRAY)
		descend_array(search, resolved, offset, path);
	else if (ksym_type_is_composite(resolved) &&
		 (search->use.is_pointer || !*path->text || !is_opaque(type)))
		descend_members(search, resolved, offset, path);
	else if (offset < resolved.size &&
		 (path->has_index || search->is_exact || !search->term->stride) &&
		 (!search->use.is_pointer || (resolved.kind == KSYM_TYPE_POINTER && !offset)))
		offer(search, path, resolved, 1 + (!offset && suits_use(resolved, search->use)));
	search->depth--;
}

/* Whether the pointer is used as an array of what it points to. */
static bool is_array(const struct term *term, uint64_t size)
{
	if (term->is_object || !size || (uint64_t)term->offset + INT32_MAX > UINT32_MAX)
		return false;
	if (term->stride)
		return term->stride % size == 0;
	return !ksym_type_is_composite(ksym_type_resolve(term->target)) &&
	       term->offset >= (int64_t)size;
}

enum fit ksym_term_fit(const struct term *term)
{
	const struct ksym_type target = ksym_type_resolve(term->target);
	const int64_t offset = term->stride != 1  ? term->offset :
			       term->has_distance ? term->distance :
						    0;
	uint64_t size;

	if (!ksym_type_size(target, &size))
		return offset >= 0 && target.kind ? FITS_UNTYPED : FITS_NOT;
	if (!ksym_type_is_composite(target) && !term->is_object)
		return offset >= 0 || term->stride > 1 ? FITS_SCALAR : FITS_NOT;
	if ((uint64_t)offset < size || is_array(term, size))
		return FITS_STRUCT;

	struct search search = { term, .is_exact = true };

	if (offset >= 0)
		descend(&search, target, (uint64_t)offset, &(struct path){ 0 });
	return search.score ? FITS_PAST_STRUCT : FITS_NOT;
}

/* The compiler folds the constant of b[i - 1] into the offset, which then lies before b. */
static bool may_be_later_array(const struct search *search, uint64_t offset, uint64_t size)
{
	const struct term *term = search->term;
	const uint64_t to_end = search->found.to_end;

	if (!to_end)
		return false;

	/* What follows a variable is not known, so only its first half is taken for its own. */
	if (term->is_object && offset + to_end >= size && to_end <= offset)
		return true;
	for (uint64_t i = 0; i < NEIGHBOUR_LIMIT; i++) {
		struct search later = { term, .use = search->use };

		descend(&later, term->target, offset + to_end + i * term->stride,
			&(struct path){ 0 });
		if (later.score && strcmp(later.found.text, search->found.text) != 0)
			return true;
	}
	return false;
}

/* `element` gets the subscript, if the pointer is used as an array. */
static bool find_member(struct search *search, struct path *element)
{
	const struct term *term = search->term;
	int64_t offset = term->offset;
	uint64_t size;

	if (!ksym_type_size(term->target, &size))
		return false;
	if (is_array(term, size)) {
		const int64_t within = (offset % (int64_t)size + (int64_t)size) % (int64_t)size;
		struct term by_element = *term;

		by_element.stride = size;
		by_element.index = term->stride == size ? term->index : NULL;
		by_element.has_distance |= !term->stride;
		by_element.distance = term->stride ? term->distance : offset;
		if (!add_subscript(&by_element, element, (offset - within) / (int64_t)size, 0))
			return false;
		offset = within;
		search->is_exact = true;
	} else if (term->stride && term->has_distance) {
		/* A helper such as memcpy() moves through whatever it is given. */
		if (term->stride > 1 && offset >= 0)
			descend(search, term->target, (uint64_t)offset, &(struct path){ 0 });
		search->is_exact = true;
		offset = term->distance;
	}
	if (!search->score && offset >= 0)
		descend(search, term->target, (uint64_t)offset, &(struct path){ 0 });
	return search->score && search->visited <= VISIT_LIMIT &&
	       !may_be_later_array(search, (uint64_t)offset, size);
}

static bool spell(const struct term *term, const char *element, const char *path,
		  char text[static KSYM_EXPRESSION_SIZE])
{
	const bool is_bare = !term->is_object && !*element && !*path;
	const bool needs_brackets = *term->text == '*' && !is_bare;
	const bool has_arrow = !term->is_object && !*element && *path == '.';

	return (size_t)snprintf(text, KSYM_EXPRESSION_SIZE, "%s%s%s%s%s%s",
				is_bare	       ? "*" :
				needs_brackets ? "(" :
						 "",
				term->text, needs_brackets ? ")" : "", element,
				has_arrow			       ? "->" :
				!term->is_object && !*element && *path ? "[0]" :
									 "",
				path + has_arrow) < KSYM_EXPRESSION_SIZE;
}

bool ksym_term_load(struct term *term, struct use use)
{
	struct search search = { term, .use = { 8, .is_pointer = true, use.is_called, use.reach } };
	struct path element = { 0 };
	struct term loaded = { .function = term->function,
			       term->precedence,
			       term->depth,
			       term->detours,
			       .level = term->level };

	if (!find_member(&search, &element) || search.is_ambiguous ||
	    !spell(term, element.text, search.found.text, loaded.text))
		return false;
	loaded.target = ksym_type_target(search.type);

	const char *member = strchr(search.found.text, '.');

	if (member) {
		loaded.container = term->target;
		for (const char *c = search.found.text; c < member; c++)
			if (*c == '[')
				loaded.container =
					ksym_type_target(ksym_type_resolve(loaded.container));
		loaded.member_start = strlen(loaded.text) - strlen(member + 1);
	}
	*term = loaded;
	return true;
}

/* A struct without a name of its own goes by that of its typedef. */
static void name_structure(struct ksym_type type, struct ksym_access_name *name)
{
	const struct ksym_type resolved = ksym_type_resolve(type);

	if (!ksym_type_is_composite(resolved))
		return;
	while (type.kind == KSYM_TYPE_VARIABLE || type.kind == KSYM_TYPE_QUALIFIER)
		type = ksym_type_target(type);
	if (!SPELL(name->structure, "%s", *resolved.name ? resolved.name : type.name))
		*name->structure = '\0';
	if (*name->structure && *resolved.name)
		name->keyword = ksym_type_kind_name(resolved.kind);
}

void ksym_term_describe_pointer(const struct term *term, struct ksym_access_name *name)
{
	*name = (struct ksym_access_name){ 0 };
	memcpy(name->pointer, term->text, sizeof(term->text));
	if (!term->member_start)
		return;
	name_structure(term->container, name);
	memcpy(name->expression, term->text, sizeof(term->text));
	memcpy(name->member, term->text + term->member_start,
	       sizeof(term->text) - term->member_start);
}

bool ksym_term_describe(const struct term *term, struct use use, struct ksym_access_name *name)
{
	struct search search = { term, .use = use };
	struct path element = { 0 };
	const char *path = search.found.text;

	*name = (struct ksym_access_name){ .offset = term->offset };
	if (!SPELL(name->pointer, "%s%s", term->is_object ? "&" : "", term->text))
		return false;
	name_structure(term->target, name);
	if (!find_member(&search, &element) || (search.is_ambiguous && !*path))
		return true;
	if (*path == '.')
		memcpy(name->member, path + 1, strlen(path));
	if (!spell(term, element.text, path, name->expression))
		*name->expression = '\0';
	return true;
}
