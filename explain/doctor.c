#include "explain/doctor.h"

#include "boot/hiding.h"
#include "explain/private.h"

#define ONLY_FUNCTIONS "Functions have names, but"

/* Modules that share a cause are one problem, which is named after the first. */
struct problem {
	enum ksym_grade grade;
	const char *opening; /* of the sentence that the cause ends; NULL for modules */
	struct cause cause;
	const char *module;
	size_t count;
};

struct module {
	struct ksym_object *object;
	uint64_t samples;
	enum ksym_grade grade;
};

struct doctor {
	struct explanation *why;
	const struct ksym_doctor_options *options;
	KSYM_VECTOR(struct module) modules;
	KSYM_VECTOR(struct problem) problems;
	enum ksym_grade gravest; /* of those */
};

static void add_problem(struct doctor *doctor, enum ksym_grade grade, const char *opening,
			const char *module, struct cause cause)
{
	const struct problem problem = { grade, opening, cause, module, 1 };
	struct problem *same = ksym_first(known, &doctor->problems,
					  known->module && known->grade == grade &&
						  strcmp(known->cause.name, cause.name) == 0);

	if (grade > doctor->gravest)
		doctor->gravest = grade;
	if (same)
		same->count++;
	else
		explain_allocated(doctor->why, ksym_push(&doctor->problems, problem));
}

static void note_distribution(struct explanation *why)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob file = ksym_os_release_read(why->kernel);
	struct ksym_bytes name = ksym_setting(file.bytes, "PRETTY_NAME");

	if (!name.size)
		name = ksym_setting(file.bytes, "ID");
	if (!name.size)
		return;
	explain_note(why, "system", "%.*s", (int)name.size, name.data);
	fact_string(why, "name", why->fact->text);
}

static void check_dump(struct doctor *doctor)
{
	struct cause cause;
	const enum ksym_grade grade = explain_dump(doctor->why, &cause);

	if (grade != KSYM_GOOD)
		add_problem(doctor, grade, "The dump needs attention:", NULL, cause);
}

static void check_addresses(struct doctor *doctor)
{
	struct explanation *why = doctor->why;
	const struct ksym_object_symbols *core = ksym_object_symbols(why->core);
	const struct ksym_boot *boot = ksym_kernel_boot(why->kernel);

	if (core->placement)
		explain_fact(why, KSYM_GOOD, "addresses", "known, %s",
			     explain_placement(why->core));
	else if (ksym_boot_is_recorded(boot) ? !ksym_kaslr_anchor(&boot->kaslr) :
					       boot->kaslr.is_hidden)
		add_problem(doctor, KSYM_FAULT, "Addresses cannot be named:", NULL,
			    explain_cause(why, why->core, KSYM_HIDDEN));
	else if (core->table)
		explain_note(why, "addresses",
			     "link addresses only: nothing shows a boot's KASLR offset");
}

static void check_sampling(struct explanation *why, bool may_sample)
{
	KSYM_FREED char *setting = ksym_boot_read_line(ksym_kernel_boot(why->kernel),
						       "/proc/sys/kernel/perf_event_paranoid");
	const long level = setting ? strtol(setting, NULL, 10) : 0;

	if (!setting)
		return;
	if (level <= 0 || may_sample)
		explain_fact(why, KSYM_GOOD, "sampling", "allowed");
	else
		explain_note(why, "sampling", "needs root or %s%s", ksym_sampling_capability(level),
			     level == 1 ? ", but for one's own processes" : "");
	fact_append(why, " (kernel.perf_event_paranoid is %ld)", level);
}

static void check_core(struct doctor *doctor)
{
	struct explanation *why = doctor->why;
	const struct ksym_object_symbols *core = ksym_object_symbols(why->core);
	const enum ksym_reason file = explain_file_search(why->core)->outcome;
	const enum ksym_grade grade = core->table ? KSYM_WARNING : KSYM_FAULT;

	/* kallsyms does as well as a vmlinux, unless it lacks the variables. */
	const enum ksym_reason file_fault = file == KSYM_NO_FILE ? KSYM_RESOLVED : file;
	const enum ksym_reason reason = has_names(why->core) ? file_fault : core->failure;

	explain_attempts(why, why->core, reason ? grade : KSYM_NOTE);
	if (reason)
		add_problem(doctor, grade, "The core kernel needs attention:", NULL,
			    explain_cause(why, why->core, reason));
	if (!ksym_lists_only_functions(why->kernel))
		return;
	explain_fact(why, KSYM_WARNING, "variables",
		     "have no names: the kernel was built without CONFIG_KALLSYMS_ALL");
	explain_install(why, KSYM_PACKAGE_DEBUG, "for variables and source lines");
	add_problem(doctor, KSYM_WARNING, ONLY_FUNCTIONS, NULL,
		    (struct cause){ "no-data-symbols", "variables do not" });
}

static void add_module(struct doctor *doctor, struct ksym_object *object, uint64_t samples)
{
	const enum ksym_reason file = explain_file_search(object)->outcome;
	struct module module = { object, samples, file ? KSYM_FAULT : KSYM_GOOD };

	if (file == KSYM_NO_FILE && has_names(object))
		module.grade = KSYM_WARNING;
	explain_allocated(doctor->why, ksym_push(&doctor->modules, module));
}

static void add_sampled_modules(struct doctor *doctor)
{
	const struct ksym_doctor_options *options = doctor->options;
	const uint32_t id_limit = ksym_kernel_id_limit(doctor->why->kernel);
	KSYM_FREED struct module *by_id = calloc(id_limit, sizeof(*by_id));

	if (!explain_allocated(doctor->why, by_id))
		return;
	for (size_t i = 0; i < options->address_count; i++) {
		struct ksym_object *object = options->addresses[i].answer->object;

		if (!object || ksym_object_kind(object) != KSYM_MODULE)
			continue;
		by_id[ksym_object_info(object)->id].object = object;
		by_id[ksym_object_info(object)->id].samples += options->addresses[i].samples;
	}
	for (size_t i = 0; i < id_limit; i++)
		if (by_id[i].object)
			add_module(doctor, by_id[i].object, by_id[i].samples);
}

static void check_module(struct doctor *doctor, const struct module *module)
{
	struct explanation *why = doctor->why;
	const struct ksym_object_symbols *symbols = ksym_object_symbols(module->object);
	const struct ksym_attempt *file = explain_file_search(module->object);

	explain_fact(why, module->grade, "module", "%s", ksym_object_name(module->object));
	why->fact->is_minor = !file->outcome && !doctor->options->recording;
	if (doctor->options->recording) {
		fact_append(why, ", %" PRIu64 " sample%s", module->samples,
			    plural(module->samples));
		fact_number(why, "samples", module->samples);
	}
	fact_append(why, "%s%s: ", file->outcome && symbols->table ? ", named from kallsyms" : "",
		    symbols->doubt ? ", unverified" : "");
	fact_attempt(why, module->object, file);
	if (!file->outcome)
		return;

	const struct cause cause = explain_cause(why, module->object, file->outcome);

	fact_string(why, "cause", cause.name);
	add_problem(doctor, module->grade, NULL, ksym_object_name(module->object), cause);
}

static void check_state(struct doctor *doctor, const struct ksym_object *module)
{
	struct cause cause;
	const enum ksym_grade grade = explain_unsettled(doctor->why, module, &cause);

	if (grade != KSYM_GOOD)
		add_problem(doctor, grade, NULL, ksym_object_name(module), cause);
}

static int worst_first(const void *left, const void *right)
{
	const struct module *a = left, *b = right;

	if (a->grade != b->grade)
		return KSYM_ORDER(b->grade, a->grade);
	return KSYM_ORDER(b->samples, a->samples) ?:
		       strcmp(ksym_object_name(a->object), ksym_object_name(b->object));
}

static void check_modules(struct doctor *doctor)
{
	struct explanation *why = doctor->why;
	const bool is_recording = doctor->options->recording;
	struct ksym_object *loaded;
	size_t matching = 0;

	if (is_recording)
		add_sampled_modules(doctor);
	for (size_t i = 1; !is_recording && (loaded = ksym_object_at(why->kernel, i)); i++)
		add_module(doctor, loaded, 0);

	const size_t count = doctor->modules.count;

	if (!count && !ksym_kernel_lists_modules(why->kernel)) {
		explain_note(why, "modules", "not checked: nothing lists a boot's modules");
		return;
	}
	ksym_each(module, &doctor->modules)
		matching += module->grade == KSYM_GOOD;
	explain_fact(why, matching == count ? KSYM_GOOD : KSYM_NOTE, "modules", "%zu %s", count,
		     is_recording ? "hit" : "loaded");
	if (count)
		fact_append(why, ", %zu with a matching file", matching);
	fact_number(why, "count", count);
	fact_number(why, "matching", matching);
	ksym_sort(&doctor->modules, worst_first);
	ksym_each(module, &doctor->modules)
		check_state(doctor, module->object);
	ksym_each(module, &doctor->modules)
		check_module(doctor, module);
}

static void check_lines(struct doctor *doctor)
{
	struct explanation *why = doctor->why;
	const struct ksym_file *file = ksym_object_file(why->core, KSYM_NEED_DWARF);
	const char *path = file ? file->path : NULL;
	const struct cause no_lines = { "no-dwarf",
					"it has no debug information, so no source lines" };

	explain_fact(why, file ? KSYM_GOOD : KSYM_WARNING, "debug-info", "%s",
		     path ?: "none for the core kernel");
	fact_string(why, "module", NULL);
	fact_string(why, "path", path);

	/* Checking the modules unpacks each again, which is pointless without the debug package. */
	if (!file) {
		explain_install(why, KSYM_PACKAGE_DEBUG, "for source lines");
		add_problem(doctor, KSYM_WARNING, ONLY_FUNCTIONS, NULL,
			    (struct cause){ "no-dwarf",
					    "no source lines: there is no debug information" });
		return;
	}
	ksym_each(module, &doctor->modules) {
		if (!ksym_object_symbols(module->object)->table ||
		    ksym_object_file(module->object, KSYM_NEED_DWARF))
			continue;
		explain_fact(why, KSYM_WARNING, "debug-info", "none for %s",
			     explain_object(why, module->object));
		fact_string(why, "module", ksym_object_name(module->object));
		fact_string(why, "path", NULL);
		explain_fix(
			why,
			"for a module's source lines, name the folder of its unstripped build with --modules DIR");
		add_problem(doctor, KSYM_WARNING, NULL, ksym_object_name(module->object), no_lines);
	}
}

static void check_samples(struct doctor *doctor)
{
	struct explanation *why = doctor->why;
	struct ksym_sampled by_reason[KSYM_REASON_COUNT] = { 0 };
	uint64_t total = 0;

	for (size_t i = 0; i < doctor->options->address_count; i++) {
		const struct ksym_sampled *address = &doctor->options->addresses[i];
		struct ksym_sampled *sum = &by_reason[address->answer->reason];

		explain_doubt(why, ksym_answer_doubt(address->answer));
		if (address->samples)
			*sum = (struct ksym_sampled){ address->answer,
						      sum->samples + address->samples };
		total += address->samples;
	}

	const uint64_t named = by_reason[KSYM_RESOLVED].samples;

	explain_fact(why, named == total ? KSYM_GOOD : KSYM_NOTE, "samples",
		     "%" PRIu64 " of %" PRIu64 " in the kernel have a name", named, total);
	fact_number(why, "samples", total);
	fact_number(why, "named", named);
	for (enum ksym_reason reason = KSYM_RESOLVED + 1; reason < KSYM_COUNT(by_reason);
	     reason++) {
		const struct cause cause = { ksym_reason_code(reason), ksym_reason_text(reason) };
		const struct ksym_sampled *sum = &by_reason[reason];

		if (!sum->samples)
			continue;
		explain_fact(why, KSYM_FAULT, "unnamed",
			     "%" PRIu64 " sample%s, such as " HEX ": %s", sum->samples,
			     plural(sum->samples), sum->answer->address, cause.clause);
		fact_string(why, "reason", cause.clause);
		fact_string(why, "reason_code", cause.name);
		fact_number(why, "samples", sum->samples);
		fact_hex(why, "address", sum->answer->address);

		/* An earlier fault is likely what left them without a name. */
		if (doctor->gravest == KSYM_FAULT)
			continue;
		add_problem(doctor, KSYM_FAULT, "Some samples have no name:", NULL, cause);
		explain_fix(why,
			    "ask ksym why, with the same options, about one of those addresses");
	}
}

static void judge(const struct doctor *doctor)
{
	struct explanation *why = doctor->why;
	const struct problem *worst =
		ksym_first(problem, &doctor->problems, problem->grade == doctor->gravest);
	const size_t more = doctor->problems.count - 1;

	if (!worst) {
		const char *has = doctor->modules.count ? "and its modules have" : "has";

		/* A doubt is no problem, since nothing is missing. */
		if (why->condition)
			explain_warning(
				why, "healthy",
				"The kernel %s names and source lines, but some are right only if %s.",
				has, why->condition);
		else
			explain_verdict(why, KSYM_GOOD, "healthy",
					"All is well: the kernel %s names and source lines.", has);
		return;
	}

	const char *opening = worst->opening, *rest = "";

	if (worst->count > 1)
		opening =
			explain_phrase(why, "%zu modules need attention, such as %s:", worst->count,
				       worst->module);
	else if (worst->module)
		opening = explain_phrase(why, "The module %s needs attention:", worst->module);
	if (more)
		rest = explain_phrase(why, " See below for %zu more problem%s.", more,
				      plural(more));
	explain_verdict(why, worst->grade, worst->cause.name, "%s %s.%s", opening,
			worst->cause.clause, rest);
}

struct ksym_explanation *ksym_doctor(struct ksym_kernel *kernel,
				     const struct ksym_doctor_options *options)
{
	KSYM_LOCK(ksym_kernel_store(kernel));
	struct explanation *why = explain_start(kernel, options->recording);
	struct doctor doctor = { .why = why, .options = options };

	if (!why)
		return NULL;
	why->result.kind = options->recording ? "recording" : "system";
	explain_kernel(why);
	check_dump(&doctor);

	/* This machine need not be the one that was dumped. */
	if (!ksym_kernel_boot(kernel)->dump || !ksym_kernel_root(kernel)->is_host)
		note_distribution(why);
	check_addresses(&doctor);
	if (!options->recording)
		check_sampling(why, options->may_sample);
	check_core(&doctor);
	check_modules(&doctor);
	check_lines(&doctor);
	explain_type_source(why);
	explain_doubt(why, ksym_object_symbols(why->core)->doubt);
	ksym_each(module, &doctor.modules)
		explain_doubt(why, ksym_object_symbols(module->object)->doubt);
	if (explain_ignored_inputs(why) && has_names(why->core))
		add_problem(&doctor, KSYM_WARNING, "An input was not used:", NULL,
			    (struct cause){ "ignored", "it may be of another boot or build" });
	if (options->recording)
		check_samples(&doctor);
	judge(&doctor);
	free(doctor.modules.items);
	free(doctor.problems.items);
	return explain_finish(why, NULL, 0);
}
