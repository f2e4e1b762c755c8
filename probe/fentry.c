/* What the BPF verifier and the trampolines refuse, for an fentry program. */
#include "base/text.h"
#include "kernel/types.h"
#include "probe/private.h"

#define MAX_ARGUMENTS 12 /* MAX_BPF_FUNC_ARGS */
#define LARGEST_ARGUMENT 16

#define DAMAGED_BTF UNTOLD("no-file", "its BTF is damaged")

/* A refusal that holds unless the kernel has a later feature. */
static struct ksym_probe_verdict unless(enum ksym_truth has_feature, const char *code,
					const char *text)
{
	return has_feature == KSYM_YES ? ATTACHES : VERDICT(has_feature, code, text);
}

static bool is_scalar(struct ksym_type type)
{
	return type.kind == KSYM_TYPE_POINTER || type.kind == KSYM_TYPE_INTEGER ||
	       type.kind == KSYM_TYPE_ENUM;
}

static struct ksym_probe_verdict check_argument(const struct target *target, struct ksym_type type)
{
	if (!type.kind)
		return DAMAGED_BTF;
	if (is_scalar(type))
		return ATTACHES;
	if (!ksym_type_is_composite(type) || !type.size || type.size > LARGEST_ARGUMENT)
		return REFUSED("prototype", "it takes a float, or a struct that is empty or large");
	if (type.kind == KSYM_TYPE_UNION)
		return unless(ksym_target_has(target, "6.13", "6.18"), "prototype",
			      "it takes a union, which only newer kernels allow");
	return unless(ksym_target_has(target, NULL, "6.1"), "prototype",
		      "it takes a struct, which only newer kernels allow");
}

static struct ksym_probe_verdict check_prototype(const struct target *target,
						 struct ksym_type function)
{
	const struct ksym_type result = ksym_type_resolve(ksym_type_target(function));
	struct ksym_probe_verdict verdict = ATTACHES;
	uint64_t count = 0, words = 0;

	if (!result.kind)
		return DAMAGED_BTF;
	if (function.is_variadic)
		return REFUSED("prototype", "it takes a variable number of arguments");
	if (result.kind != KSYM_TYPE_VOID && !is_scalar(result))
		return REFUSED("prototype", "it returns a struct, a union or a float");
	ksym_each_member(parameter, function) {
		const struct ksym_type type = ksym_type_resolve(parameter.type);

		verdict = ksym_worse_verdict(verdict, check_argument(target, type));
		words += (type.size + 7) / 8;
		count++;
	}
	if (count <= MAX_ARGUMENTS && words <= target->arch->few_words)
		return verdict;

	const bool may_fit = count <= MAX_ARGUMENTS && words <= target->arch->many_words;

	return ksym_worse_verdict(
		verdict,
		unless(ksym_target_has(target, NULL,
				       may_fit ? target->arch->many_words_since : NULL),
		       "prototype", "it takes more arguments than a trampoline passes on"));
}

/* The verifier refuses what a trampoline itself calls. */
static struct ksym_probe_verdict check_denied(const struct target *target)
{
	static const char *const denied[] = {
		"migrate_disable",	  "migrate_enable",    "___migrate_enable",
		"rcu_read_unlock_strict", "preempt_count_add", "preempt_count_sub",
		"__rcu_read_lock",	  "__rcu_read_unlock",
	};
	const enum ksym_truth denies = ksym_target_has(target, "5.12", "6.6");

	for (size_t i = 0; denies != KSYM_NO && i < KSYM_COUNT(denied); i++)
		if (strcmp(target->name, denied[i]) == 0)
			return VERDICT(denies == KSYM_YES ? KSYM_NO : KSYM_UNKNOWN, "denied",
				       "BPF's trampolines call it themselves");
	return ATTACHES;
}

static struct ksym_probe_verdict check_site(const struct target *target)
{
	if (target->marks & KSYM_MARK_INIT)
		return FREED_INIT;
	if (target->symbol != target->first)
		return REFUSED("not-unique", "it reaches only the first symbol of this name");
	if (!(target->own.traits & KSYM_KNOWS_SITES))
		return SITES_UNKNOWN;
	if (target->marks & KSYM_MARK_SITE)
		return target->own_count > 1 && target->naming != KSYM_BY_ADDRESS ? FIRST_OF_NAME :
										    ATTACHES;
	if (target->marks & KSYM_MARK_STALE_SITE)
		return UNTOLD("stale-site",
			      "its only call site is that of an overridden weak function");
	if (target->marks & KSYM_MARK_MAY_BE_NOP && ksym_object_kind(target->object) == KSYM_CORE)
		return UNTOLD("instruction", "it has no call site, but may start with a NOP");
	if (target->own_count > 1)
		return REFUSED("not-unique", "the first symbol of this name has no call site");
	return ksym_refuse_untraced(target);
}

static struct ksym_probe_verdict check_btf(struct target *target)
{
	const struct ksym_object_types *btf = ksym_object_btf(target->object);
	KSYM_FREED struct ksym_type_list found = { 0 };
	const int rc =
		btf->types ? ksym_types_find(btf->types, target->name, &found, KSYM_IGNORE) : 0;

	target->out_of_memory |= rc == KSYM_ENOMEM || btf->attempts.out_of_memory;
	if (!btf->types)
		return UNTOLD("no-file", "its BTF could not be read");
	if (btf->doubt && !ksym_object_symbols(target->object)->doubt)
		return UNTOLD("no-file", "the BTF that was found may be of another build");
	if (rc)
		return DAMAGED_BTF;

	const struct ksym_type *function =
		ksym_first(type, &found, type->kind == KSYM_TYPE_FUNCTION);

	return function ? check_prototype(target, *function) :
			  REFUSED("no-btf", "BTF does not describe it");
}

struct ksym_probe_verdict ksym_judge_fentry(struct target *target)
{
	if (!(target->own.traits & KSYM_HAS_BTF))
		return REFUSED("no-btf", "the module has no BTF");
	if (!target->arch->few_words)
		return UNKNOWN_ARCHITECTURE;

	const struct ksym_probe_verdict verdict =
		ksym_worse_verdict(check_site(target), check_denied(target));

	return verdict.attaches == KSYM_NO ? verdict :
					     ksym_worse_verdict(verdict, check_btf(target));
}
