/* A report's taints, and the modules that it involves. */
#include "triage/private.h"

static const struct taint {
	char letter;
	const char *of_kernel, *of_module;
} taints[] = {
	{ 'P', "proprietary module", "proprietary" },
	{ 'F', "module loaded by force", "loaded by force" },
	{ 'S', "system out of specification", NULL },
	{ 'R', "module unloaded by force", NULL },
	{ 'M', "machine check", NULL },
	{ 'B', "bad page", NULL },
	{ 'U', "user's request", NULL },
	{ 'D', "earlier oops", NULL },
	{ 'A', "ACPI table overridden", NULL },
	{ 'W', "earlier warning", NULL },
	{ 'C', "staging driver", "staging" },
	{ 'I', "firmware workaround", NULL },
	{ 'O', "out-of-tree module", "out-of-tree" },
	{ 'E', "unsigned module", "unsigned" },
	{ 'L', "earlier soft lockup", NULL },
	{ 'K', "live patch", "live patch" },
	{ 'X', "distribution's own taint", "flagged by the distribution" },
	{ 'T', "randomised struct layouts", NULL },
	{ 'N', "in-kernel test", "test" },
	{ 'J', "fwctl debug write", NULL },
	{ '+', NULL, "being loaded" },
	{ '-', NULL, "being unloaded" },
};

static struct taint find_taint(char letter)
{
	for (size_t i = 0; i < KSYM_COUNT(taints); i++)
		if (taints[i].letter == letter)
			return taints[i];
	return (struct taint){ 0 };
}

const char *ksym_taint_text(char letter)
{
	return find_taint(letter).of_kernel;
}

const char *ksym_module_flag_text(char letter)
{
	return find_taint(letter).of_module;
}

static bool is_capital(uint8_t c)
{
	return c >= 'A' && c <= 'Z';
}

void ksym_taints_read(struct ksym_report *report, struct ksym_bytes text)
{
	struct ksym_bytes rest = ksym_find_text(text, "Tainted: ");
	char letters[32];
	size_t count = 0;

	if (ksym_find_text(text, "Not tainted").data)
		report->taints = "";
	if (!rest.size || (rest.data[0] != 'G' && rest.data[0] != 'P'))
		return;

	/* "G" stands for no proprietary module. Red Hat fills its own columns with dashes. */
	for (; rest.size && count < sizeof(letters); rest = ksym_bytes_from(rest, 1)) {
		const uint8_t c = rest.data[0];

		if (is_capital(c) && c != 'G')
			letters[count++] = (char)c;
		else if (c != 'G' && c != ' ' && c != '-')
			break;
	}
	report->taints =
		ksym_report_keep(report, (struct ksym_bytes){ (uint8_t *)letters, count }) ?: "";
}

static bool take_module(struct ksym_bytes *text, struct ksym_report_module *module)
{
	struct ksym_log_module listed;

	if (!ksym_log_take_module(text, &listed) || listed.flags.size >= sizeof(module->flags))
		return false;
	*module = (struct ksym_report_module){ .is_unloaded = listed.is_unloaded };
	ksym_bytes_move(&listed.name, module->name, listed.name.size);
	if (listed.flags.size)
		ksym_bytes_move(&listed.flags, module->flags, listed.flags.size);
	return true;
}

static struct ksym_report_module *find_module(const struct ksym_report_modules *modules,
					      const char *name)
{
	return ksym_first(each, modules, !each->is_unloaded && strcmp(each->name, name) == 0);
}

bool ksym_modules_add(struct ksym_report_modules *modules, const struct ksym_report_module *module)
{
	/* Room is left for the unloaded one, which comes last. */
	return modules->count + !module->is_unloaded >= KSYM_REPORT_MODULE_LIMIT ||
	       (!module->is_unloaded && find_module(modules, module->name)) ||
	       ksym_push(modules, *module);
}

bool ksym_modules_read(struct ksym_report *report, struct ksym_bytes text)
{
	struct ksym_report_module module;

	while (take_module(&text, &module))
		if (*module.flags || module.is_unloaded)
			report->out_of_memory |= !ksym_modules_add(&report->modules, &module);
	return !text.size;
}

/* The kernel names every address of a module that is loaded, if it names any. */
static bool uses_unloaded_module(const struct ksym_report *report)
{
	const struct ksym_report_frame *pc = ksym_report_pc(report);
	const struct ksym_reported_access *fault = &report->fault;

	if (pc && pc->is_raw && report->is_oops &&
	    (fault->access == KSYM_ACCESS_EXECUTE ||
	     ksym_first(frame, &report->frames, !frame->is_raw)) &&
	    ksym_arch_may_be_in_module(report->arch, pc->address.value, true))
		return true;
	return fault->is_unmapped && fault->address.is_known &&
	       ksym_arch_may_be_in_module(report->arch, fault->address.value, false);
}

static void mark_frame(struct ksym_report *report, const struct ksym_report_frame *frame,
		       const struct ksym_report_modules *known)
{
	const struct ksym_report_module *earlier = find_module(known, frame->module);
	struct ksym_report_module module = { 0 };

	if (earlier)
		memcpy(module.flags, earlier->flags, strcspn(earlier->flags, "+-"));
	else if (frame->answer.object)
		snprintf(module.flags, sizeof(module.flags), "%s",
			 ksym_object_info(frame->answer.object)->entry.taints);
	snprintf(module.name, sizeof(module.name), "%s", frame->module);
	if (*module.flags)
		report->out_of_memory |= !ksym_modules_add(&report->modules, &module);

	struct ksym_report_module *listed = find_module(&report->modules, frame->module);

	if (listed)
		listed->is_in_stack = true;
}

void ksym_modules_judge(struct ksym_report *report, struct ksym_report_modules *known)
{
	const struct ksym_stack *stacks[] = { &report->frames, &report->allocated, &report->freed };

	if (report->lists_modules)
		known->count = 0;
	ksym_each(module, &report->modules) {
		module->is_suspect = module->is_unloaded && uses_unloaded_module(report);
		report->out_of_memory |= !ksym_modules_add(known, module);
	}
	for (size_t i = 0; i < KSYM_COUNT(stacks); i++)
		ksym_each(frame, stacks[i])
			if (frame->module)
				mark_frame(report, frame, known);
}
