/* From an answer to its source position. */
#include "kernel/private.h"

static enum ksym_reason find_dwarf(struct ksym_object *object)
{
	const struct ksym_table *table = ksym_object_symbols(object)->table;
	struct ksym_file *file = ksym_object_file(object, KSYM_NEED_DWARF);
	struct ksym_error err;

	if (object->needs[KSYM_NEED_DWARF].attempts.out_of_memory)
		return KSYM_NO_MEMORY;
	if (!file)
		return ksym_object_is_generated(object) ? KSYM_NO_LINE : KSYM_NO_DWARF;
	if ((table && ksym_file_bias(file, table, &object->lines_bias, &err)) ||
	    (!file->lines &&
	     (ksym_file_read(file, &err) ||
	      ksym_line_table_open(file->elf, file->cache, file->location, &file->lines, &err))))
		return ksym_note_bad_file(object, KSYM_NEED_DWARF, &err);
	object->lines = file->lines;
	return KSYM_RESOLVED;
}

/* A line table reads its units on demand, so all that follows needs the store's lock. */
static enum ksym_reason open_table(struct ksym_object *object)
{
	ksym_once(object->kernel->store, object->has_lines,
		  object->lines_failure = find_dwarf(object));
	return object->lines_failure;
}

enum ksym_reason ksym_object_lines(struct ksym_object *object, struct ksym_line_table **table)
{
	const enum ksym_reason reason = open_table(object);

	*table = reason ? NULL : object->lines;
	return reason;
}

bool ksym_start_answer(struct ksym_object *object, struct ksym_code_start start,
		       struct ksym_answer *answer)
{
	const struct ksym_place place = { start.section, start.offset - object->lines_bias };

	return ksym_object_lookup(object, place, answer);
}

static enum ksym_reason find_position(const struct ksym_answer *answer, unsigned int flags,
				      struct ksym_position *position)
{
	struct ksym_object *object = answer->object;
	struct ksym_place place;
	struct ksym_error err;

	if (!answer->symbol || !object)
		return answer->reason ?: KSYM_NO_LINE;

	enum ksym_reason reason = open_table(object);

	if (reason)
		return reason;
	if (answer->flags & KSYM_IS_ABSOLUTE || !ksym_answer_place(answer, &place))
		return KSYM_NO_LINE;
	place.offset += object->lines_bias;

	const struct ksym_code_place code = { place.section,
					      place.offset - !!(flags & KSYM_RETURN_ADDRESS),
					      place.offset - answer->offset, answer->size };
	int rc = ksym_line_table_find(object->lines, &code, position, &err);

	if (rc)
		return rc == KSYM_ENOENT ? KSYM_NO_LINE :
					   ksym_note_bad_file(object, KSYM_NEED_DWARF, &err);

	/* The padding before a function would get the last line of the function before that. */
	return !position->function && ksym_is_preamble(answer->symbol) ? KSYM_NO_LINE :
									 KSYM_RESOLVED;
}

enum ksym_reason ksym_lines(struct ksym_kernel *kernel, const struct ksym_answer *answer,
			    unsigned int flags, struct ksym_frame *frames, size_t capacity,
			    size_t *count)
{
	KSYM_LOCK(kernel->store);
	struct ksym_position position;
	enum ksym_reason reason = find_position(answer, flags, &position);

	*count = 0;
	for (bool more = !reason; more && *count < capacity;) {
		struct ksym_frame *frame = &frames[(*count)++];

		*frame = (struct ksym_frame){ position.function, position.file ?: "??",
					      position.line };
		more = ksym_position_outward(&position);

		/* Assembly has lines, but often no functions. */
		if (!more && !frame->function && !(answer->flags & KSYM_IS_SECTION))
			frame->function = answer->symbol;
	}
	return reason;
}

int ksym_answer_dwarf_place(const struct ksym_answer *answer, struct ksym_dwarf_place *found,
			    struct ksym_error *err)
{
	struct ksym_object *object = answer->object;
	KSYM_LOCK(object->kernel->store);
	const enum ksym_reason reason = open_table(object);
	struct ksym_place place;

	if (reason == KSYM_NO_MEMORY)
		return ksym_fail_memory(err);
	if (reason || !ksym_answer_place(answer, &place))
		return KSYM_ENOENT;
	return ksym_line_table_place(
		object->lines,
		(struct ksym_code_start){ place.section, place.offset + object->lines_bias }, found,
		err);
}

static bool is_in_core(struct ksym_kernel *kernel, uint64_t address)
{
	struct ksym_location location;

	return ksym_map_locate(&ksym_object_symbols(kernel->core)->map, address, &location);
}

void ksym_prefetch(struct ksym_kernel *kernel, const uint64_t *addresses, size_t count)
{
	KSYM_LOCK(kernel->store);
	struct ksym_object *core = kernel->core;

	/* Finding its DWARF may mean a download, which the addresses of modules must not cause. */
	for (size_t i = 0; i < count && !core->has_lines; i++)
		if (is_in_core(kernel, addresses[i]))
			open_table(core);
	if (!core->lines || !core->symbols.map.runs.count)
		return;

	const uint64_t bias = core->lines_bias - core->symbols.map.runs.items->bias;

	ksym_line_table_read_ahead(core->lines, addresses, count, bias);
	ksym_line_table_expect(core->lines, addresses, ksym_min(count, KSYM_PREFETCH_LIMIT), bias);
}

enum ksym_reason ksym_inlined_calls(struct ksym_kernel *kernel, struct ksym_object *object,
				    const char *name, ksym_inlined_fn *each, void *context)
{
	KSYM_LOCK(kernel->store);
	enum ksym_reason reason = open_table(object);
	struct ksym_error err;

	if (!reason && ksym_line_table_inlined(object->lines, name, each, context, &err))
		return ksym_note_bad_file(object, KSYM_NEED_DWARF, &err);
	return reason;
}

enum ksym_reason ksym_inlined_calls_near(const struct ksym_answer *function, const char *name,
					 ksym_inlined_fn *each, void *context)
{
	KSYM_LOCK(function->object->kernel->store);
	struct ksym_position position;
	const enum ksym_reason reason = find_position(function, 0, &position);

	if (!reason)
		ksym_line_table_inlined_near(function->object->lines, &position, name, each,
					     context);
	return reason;
}

bool ksym_inlined_answer(struct ksym_object *object, const struct ksym_inlined_call *call,
			 struct ksym_answer *answer)
{
	bool is_found = false;

	for (size_t i = 0;
	     i < call->start_count && (!is_found || ksym_is_cold_part(answer->symbol)); i++)
		is_found = ksym_start_answer(object, call->starts[i], answer);
	return is_found;
}

struct ksym_build_dirs ksym_build_dirs(const struct ksym_answer *answer)
{
	struct ksym_position position;

	/* A return address may lie just past its unit. */
	if (find_position(answer, 0, &position) &&
	    find_position(answer, KSYM_RETURN_ADDRESS, &position))
		return (struct ksym_build_dirs){ 0 };
	return ksym_position_dirs(&position);
}
