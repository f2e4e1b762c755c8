#include "profile/operands.h"

#include "access/operand.h"

/* A function is analysed only once one of the instructions turns out to touch memory. */
struct typing {
	struct ksym_typed_operands *operands;
	const struct ksym_code *code;
	struct ksym_analysis *analysis;
	bool was_analysed;
};

static bool analyse(struct typing *typing)
{
	const struct ksym_code *code = typing->code;
	struct ksym_error err;

	if (typing->was_analysed || ksym_object_is_generated(code->function.object))
		return true;
	typing->was_analysed = true;
	return ksym_analysis_open(code->kernel, &code->function, &typing->analysis, &err) !=
	       KSYM_ENOMEM;
}

/* The analysis is of the file, and the kernel may have patched another instruction in. */
static bool is_as_built(const struct ksym_effect *built, const struct ksym_effect *effect, size_t i)
{
	const struct ksym_memory_operand *operand = &effect->operands[i];

	return built && built->size == effect->size && i < built->operand_count &&
	       built->operands[i].size == operand->size &&
	       built->operands[i].address.base == operand->address.base &&
	       built->operands[i].address.index == operand->address.index;
}

static bool keep(struct ksym_typed_operands *operands, const char *text, const char **kept)
{
	return !*text || (*kept = ksym_names_keep(&operands->text, ksym_bytes_of(text)));
}

/* The sides of a union, or the bit fields of a byte. */
static bool list_candidates(struct ksym_typed_operands *operands,
			    const struct ksym_operand_type *found, const char **kept)
{
	KSYM_CLEANUP(ksym_member_paths_release) struct ksym_member_paths paths = { 0 };
	struct ksym_error err;

	if (ksym_type_members_at(found->type, found->offset, &paths, &err))
		return err.status != KSYM_ENOMEM;

	const struct ksym_member_path *first = paths.items;
	const size_t count = ksym_bisect(at, paths.count, !first[at].is_padding);

	if (count < 2)
		return true;

	KSYM_FREED char *text = count == 2 ? ksym_format("%s or %s", first[0].text, first[1].text) :
					     ksym_format("%s, %s or %zu more", first[0].text,
							 first[1].text, count - 2);

	return text && keep(operands, text, kept);
}

static bool describe(struct ksym_typed_operands *operands, const struct ksym_operand_type *found,
		     struct ksym_typed_operand *operand)
{
	KSYM_FREED char *type = NULL;
	struct ksym_error err;

	if (ksym_type_declare(found->type, "", &type, &err))
		return err.status != KSYM_ENOMEM;
	operand->offset = found->offset;
	return keep(operands, type, &operand->type) &&
	       (!found->is_shared || list_candidates(operands, found, &operand->candidates)) &&
	       keep(operands, found->name.member, &operand->member) &&
	       keep(operands, found->name.expression, &operand->expression) &&
	       keep(operands, found->variable, &operand->variable);
}

static bool add_operand(struct typing *typing, uint64_t offset, const struct ksym_effect *effect,
			size_t i)
{
	struct ksym_typed_operand operand = { offset, effect->operands[i].size,
					      .writes = effect->operands[i].writes };
	struct ksym_operand_type found;

	if (!analyse(typing))
		return false;
	if (typing->analysis &&
	    is_as_built(ksym_analysis_effect(typing->analysis, offset), effect, i) &&
	    ksym_analysis_type(typing->analysis, offset, i, &found) &&
	    !describe(typing->operands, &found, &operand))
		return false;
	return ksym_push(typing->operands, operand);
}

bool ksym_operands_add(struct ksym_typed_operands *operands, const struct ksym_code *code,
		       const struct ksym_offsets *offsets)
{
	KSYM_CLEANUP(ksym_disasm_freep) struct ksym_disasm *disasm = NULL;
	struct typing typing = { operands, .code = code };
	struct ksym_error err;
	bool ok = true;

	if (!ksym_arch_info(code->arch)->registers) {
		operands->is_unsupported = true;
		return true;
	}
	if (ksym_disasm_open(code->arch, code->thumb, &disasm, &err))
		return err.status != KSYM_ENOMEM;
	ksym_each(offset, offsets) {
		struct ksym_effect effect;

		if (*offset >= code->bytes.size)
			continue;
		ksym_disasm_effect(disasm, ksym_bytes_from(code->bytes, *offset),
				   code->function.address + *offset, &effect);
		for (size_t i = 0; ok && i < effect.operand_count; i++)
			ok = add_operand(&typing, *offset, &effect, i);
	}
	ksym_analysis_free(typing.analysis);
	return ok;
}

void ksym_operands_release(struct ksym_typed_operands *operands)
{
	free(operands->items);
	ksym_names_release(&operands->text);
}
