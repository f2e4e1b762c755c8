/* Finds the symbols that a name stands for, and judges ftrace. */
#include "probe/private.h"

KSYM_NAMED_VECTOR(objects, struct ksym_object *);

/* The loaded objects, other than the target's own, that have its name. */
struct namesakes {
	struct target *target;
	struct objects objects;
};

static bool add_namesake(void *context, const struct ksym_answer *answer)
{
	struct namesakes *namesakes = context;
	struct target *target = namesakes->target;

	target->out_of_memory |= answer->reason == KSYM_NO_MEMORY;
	if (!answer->symbol || answer->object == target->object ||
	    ksym_object_is_generated(answer->object) || strcmp(answer->symbol, target->name) != 0)
		return true;
	if (answer->module &&
	    (answer->flags & KSYM_IS_INIT || !ksym_object_info(answer->object)->is_loaded))
		return true;
	if (ksym_answer_is_function(answer) || target->core.traits & KSYM_LISTS_VARIABLES) {
		target->other_count++;
		target->out_of_memory |= !ksym_push(&namesakes->objects, answer->object);
	}
	return true;
}

/* A filter matches each call site by the name that the kernel prints for it. */
static struct ksym_probe_verdict judge_ftrace_in(const struct target *target,
						 const struct ksym_marks *marks)
{
	const unsigned int sites = target->core.traits & KSYM_DISABLES_STALE_SITES ?
					   KSYM_MARK_SITE :
					   KSYM_MARK_SITE | KSYM_MARK_STALE_SITE;
	struct ksym_probe_verdict verdict = ksym_refuse_untraced(target);
	const struct ksym_symbol *symbol = NULL;

	if (!(marks->traits & KSYM_KNOWS_SITES))
		return SITES_UNKNOWN;
	while ((symbol = ksym_listed_symbol(target, marks, target->name, symbol))) {
		const char *printed = ksym_printed_name(marks->table, symbol);

		if (!(ksym_marks_of(marks, symbol) & sites) ||
		    (target->naming == KSYM_BY_ADDRESS && symbol != target->symbol))
			continue;
		if (strcmp(printed, target->name) != 0) {
			if (verdict.attaches == KSYM_NO)
				verdict = (struct ksym_probe_verdict){ KSYM_NO, "alias",
								       "ftrace knows it only as",
								       printed };
		} else if (ksym_marks_of(marks, symbol) & KSYM_MARK_SITE) {
			return ATTACHES;
		} else {
			verdict = VERDICT(
				KSYM_YES, "stale-site",
				"but to an overridden weak function after it, which never runs");
		}
	}
	return verdict;
}

/* Any one function of the name is enough. */
static struct ksym_probe_verdict judge_ftrace(struct target *target, const struct objects *others)
{
	struct ksym_probe_verdict verdict = judge_ftrace_in(target, &target->own);

	ksym_each(other, others) {
		struct ksym_marks marks;

		if (verdict.attaches == KSYM_YES)
			break;

		const int rc = ksym_object_marks(*other, &marks);
		const enum ksym_truth attaches =
			rc ? KSYM_UNKNOWN : judge_ftrace_in(target, &marks).attaches;

		target->out_of_memory |= rc == KSYM_ENOMEM;
		if (attaches != KSYM_NO)
			verdict = (struct ksym_probe_verdict){
				attaches, "not-unique",
				attaches == KSYM_YES ?
					"only to the function of this name in" :
					"that depends on the function of this name in",
				ksym_object_name(*other)
			};
	}
	return verdict;
}

static struct ksym_probe_verdict without_marks(int status, bool of_core)
{
	if (status == KSYM_EUNSUPPORTED)
		return UNKNOWN_ARCHITECTURE;
	return UNTOLD("no-file", of_core ? "no usable vmlinux or boot image was found" :
					   "no usable file of the module was found");
}

/* How many symbols of this name come before `end`. */
static size_t count_before(struct ksym_table *table, const char *name, size_t end)
{
	size_t count = 0;

	for (const struct ksym_symbol *each = NULL; (each = ksym_table_find(table, name, each));)
		count += (size_t)(each - table->symbols) < end;
	return count;
}

/* The marks may be of another table than the answer, in which namesakes have the same order. */
static const struct ksym_symbol *find_among_namesakes(const struct target *target,
						      const struct ksym_answer *function)
{
	const struct ksym_object_symbols *symbols = ksym_object_symbols(target->object);
	struct ksym_table *table = target->own.table;
	const char *name = target->name;
	const size_t count = count_before(table, name, SIZE_MAX);
	const size_t rank = count_before(symbols->table, name, function->symbol_id);
	const struct ksym_symbol *each = NULL;

	/* kallsyms orders a module's sections as they were loaded. */
	if (count != count_before(symbols->table, name, SIZE_MAX) ||
	    (function->module && symbols->source != KSYM_FROM_KO))
		return NULL;
	while ((each = ksym_table_find(table, name, each)) &&
	       count_before(table, name, (size_t)(each - table->symbols)) != rank)
		;
	return each;
}

/* Fills in the target. Any other verdict than a yes holds for every kind of probe. */
static struct ksym_probe_verdict find_target(struct target *target,
					     const struct ksym_answer *function)
{
	int rc = ksym_object_marks(ksym_kernel_core(target->kernel), &target->core);
	const bool lacks_core = rc;

	if (rc || (rc = ksym_object_marks(target->object, &target->own))) {
		target->out_of_memory = rc == KSYM_ENOMEM;
		return without_marks(rc, lacks_core);
	}
	target->arch = ksym_arch_info(target->core.table->header->identity.arch)->probes;
	for (const struct ksym_symbol *symbol = NULL;
	     (symbol = ksym_listed_symbol(target, &target->own, target->name, symbol));) {
		target->first = target->first ?: symbol;
		target->own_count++;
	}
	target->symbol = target->naming == KSYM_BY_ADDRESS && target->own_count > 1 ?
				 find_among_namesakes(target, function) :
				 target->first;
	if (!target->symbol)
		return UNTOLD("no-file", "the file that was found does not have it");
	target->marks = ksym_marks_of(&target->own, target->symbol);
	return ATTACHES;
}

static struct ksym_probe_verdict check_config(unsigned int traits, enum ksym_probe_kind kind)
{
	if (kind == KSYM_FTRACE && !(traits & KSYM_HAS_FTRACE))
		return REFUSED("config", "the kernel was built without CONFIG_DYNAMIC_FTRACE");
	if (kind == KSYM_KPROBE && !(traits & KSYM_HAS_KPROBE_EVENTS))
		return REFUSED("config", "the kernel was built without CONFIG_KPROBE_EVENTS");
	if (kind == KSYM_FENTRY && !(traits & KSYM_HAS_BTF))
		return REFUSED("no-btf", "the kernel was built without CONFIG_DEBUG_INFO_BTF");
	if (kind == KSYM_FENTRY &&
	    !(traits & KSYM_HAS_TRAMPOLINES && traits & KSYM_HAS_DIRECT_CALLS))
		return REFUSED("config", "the kernel has no BPF trampolines that ftrace can call");
	return ATTACHES;
}

/* What the kernel was built without outranks all else, and a whole kallsyms shows that too. */
static void apply_config(const struct target *target, struct ksym_probe_verdict *verdicts)
{
	const struct ksym_object_symbols *core =
		ksym_object_symbols(ksym_kernel_core(target->kernel));

	if (!target->core.table && (core->source != KSYM_FROM_KALLSYMS || core->doubt))
		return;

	const unsigned int traits =
		target->core.table ? target->core.traits : ksym_traits_by_symbols(core->table);

	for (enum ksym_probe_kind kind = 0; kind < KSYM_PROBE_KINDS; kind++)
		verdicts[kind] = ksym_worse_verdict(check_config(traits, kind), verdicts[kind]);
}

static bool is_refused(struct ksym_probe_verdict verdict, const char *code)
{
	return verdict.attaches == KSYM_NO && strcmp(verdict.code, code) == 0;
}

bool ksym_probe_applies(const struct ksym_answer *answer)
{
	return ksym_object_symbols(answer->object)->table && ksym_answer_is_function(answer);
}

static void judge_target(struct target *target, struct ksym_probe_verdict *verdicts)
{
	struct namesakes namesakes = { .target = target };

	/* A kprobe cannot be told to look only in the core. */
	if (target->naming == KSYM_BY_NAME || (target->naming == KSYM_BY_MODULE_AND_NAME &&
					       ksym_object_kind(target->object) == KSYM_CORE))
		ksym_find(target->kernel, target->name, 0, add_namesake, &namesakes);
	if (target->naming != KSYM_BY_NAME)
		namesakes.objects.count = 0;
	verdicts[KSYM_FTRACE] = judge_ftrace(target, &namesakes.objects);
	verdicts[KSYM_KPROBE] = ksym_judge_kprobe(target);
	if (is_refused(verdicts[KSYM_KPROBE], "not-unique") &&
	    is_refused(verdicts[KSYM_FTRACE], "notrace") &&
	    target->core.traits & KSYM_REFUSES_NOTRACE)
		verdicts[KSYM_KPROBE].text =
			"its name is not unique, and all that have it are notrace";
	verdicts[KSYM_FENTRY] = ksym_judge_fentry(target);
	free(namesakes.objects.items);
}

bool ksym_probe_judge(struct ksym_kernel *kernel, const struct ksym_answer *function,
		      enum ksym_probe_naming naming,
		      struct ksym_probe_verdict verdicts[KSYM_PROBE_KINDS])
{
	struct target target = { kernel, .object = function->object, .name = function->symbol,
				 naming };
	const bool keeps_init =
		function->module && ksym_arch_info(ksym_kernel_arch(kernel))->keeps_init_sections;
	const struct ksym_probe_verdict common = function->flags & KSYM_IS_INIT && !keeps_init ?
							 FREED_INIT :
							 find_target(&target, function);

	for (size_t i = 0; i < KSYM_PROBE_KINDS; i++)
		verdicts[i] = common;
	if (common.attaches == KSYM_YES)
		judge_target(&target, verdicts);
	if (common.attaches != KSYM_NO)
		apply_config(&target, verdicts);
	return !target.out_of_memory;
}
