/* What a dump holds, and what it lacks. */
#include "dump/dump.h"
#include "explain/private.h"
#include "kernel/log.h"

static void describe(struct explanation *why, const struct ksym_dump *dump)
{
	const struct ksym_identity *identity = &ksym_kernel_boot(why->kernel)->identity;
	uint64_t offset;

	explain_note(why, "dump", "%s: %s", dump->path, dump->format);
	fact_string(why, "path", dump->path);
	fact_string(why, "format", dump->format);
	fact_build_id(why, "build_id", &identity->build_id);
	if (identity->build_id.size)
		fact_append(why, ", build-id %s", ksym_build_id_hex(&identity->build_id).text);
	if (!ksym_vmcoreinfo_hex(&dump->memory, "KERNELOFFSET", &offset))
		return;
	fact_append(why, ", KASLR offset " HEX, offset);
	fact_hex(why, "kaslr_offset", offset);
}

static size_t count_lines(struct ksym_bytes text)
{
	size_t count = 0;

	for (struct ksym_bytes line; ksym_text_line(&text, &line);)
		count++;
	return count;
}

static enum ksym_grade check_log(struct explanation *why, struct cause *cause)
{
	KSYM_CLEANUP(ksym_kernel_log_release) struct ksym_kernel_log log;
	struct ksym_error err;
	const int rc = ksym_kernel_log(why->kernel, &log, &err);
	const size_t lines = count_lines(log.dumped.text.bytes);
	const char *gap = log.dumped.gap;

	if (!explain_allocated(why, rc != KSYM_ENOMEM))
		return KSYM_GOOD;
	if (rc) {
		explain_fact(why, KSYM_WARNING, "log", "%s", err.message);
		*cause = (struct cause){ "no-log", "its log cannot be read" };
	} else {
		explain_fact(why, *gap ? KSYM_WARNING : KSYM_GOOD, "log", "%zu line%s%s%s", lines,
			     plural(lines), *gap ? "; " : "", gap);
		*cause = (struct cause){ "partial-log", "part of its log is missing" };
	}
	fact_number(why, "lines", lines);
	fact_boolean(why, "whole", !rc && !*gap);
	return rc || *gap ? KSYM_WARNING : KSYM_GOOD;
}

static bool is_incomplete(struct explanation *why, const char *topic,
			  const struct ksym_error *failure)
{
	if (!failure->status)
		return false;
	explain_fact(why, KSYM_FAULT, topic, "%s", failure->message);
	return true;
}

enum ksym_grade explain_dump(struct explanation *why, struct cause *cause)
{
	struct ksym_boot *boot = ksym_kernel_boot(why->kernel);
	KSYM_FREED struct ksym_generated_list generated = { 0 };

	if (boot->dump)
		describe(why, boot->dump);
	else if (!boot->procfs || !ksym_store_has_log(ksym_kernel_store(why->kernel)))
		return KSYM_GOOD;

	const enum ksym_grade grade = check_log(why, cause);

	boot->ops->generated(boot, false, &generated);

	ksym_each(module, ksym_boot_modules(boot))
		ksym_boot_identify(boot, module->name);

	const bool lacks_modules = is_incomplete(why, "dump-modules", &boot->modules.failure);
	const bool lacks_sections = is_incomplete(why, "dump-sections", &boot->sections_failure);
	const bool lacks_generated = is_incomplete(why, "dump-generated", &boot->generated_failure);

	if (lacks_modules)
		cause->clause = boot->modules.count ? "it does not list all modules" :
						      "its modules cannot be listed";
	else if (lacks_sections)
		cause->clause = "it does not give the sections of all modules";
	else if (lacks_generated)
		cause->clause = "it does not list all generated code";
	else
		return grade;
	cause->name = "partial-dump";
	return KSYM_FAULT;
}
