/* A line or two on what went wrong, for commands that do not explain at length. */
#include <stdio.h>

#include "boot/hiding.h"
#include "explain/private.h"

static bool is_download(const struct ksym_attempt *attempt)
{
	return strcmp(attempt->path, KSYM_DEBUGINFOD) == 0;
}

static bool tells_why(const struct ksym_attempt *attempt, const struct ksym_attempts *attempts)
{
	return attempt->path && attempt->detail &&
	       (attempt->outcome == KSYM_AMBIGUOUS || is_download(attempt) ||
		attempt == ksym_attempts_verdict(attempts));
}

static void list_failed_files(FILE *out, const struct ksym_attempts *attempts)
{
	ksym_each(attempt, attempts)
		if (tells_why(attempt, attempts))
			fprintf(out, "%s: %s\n", attempt->path, attempt->detail);
}

/* The failure of a file that does have the object's DWARF, so that no other is called for. */
static const struct ksym_attempt *find_unreadable(struct ksym_object *object)
{
	const struct ksym_file *used = ksym_object_file(object, KSYM_NEED_DWARF);
	const bool is_module = ksym_object_kind(object) != KSYM_CORE;

	ksym_each(attempt, ksym_object_attempts(object, KSYM_NEED_DWARF)) {
		const struct ksym_file *file = used ?: attempt->file;

		if (attempt->outcome == KSYM_BAD_FILE && attempt->path && attempt->detail && file &&
		    strcmp(file->path, attempt->path) == 0 && file->identity.has_dwarf &&
		    (file->source == KSYM_FROM_KO) == is_module)
			return attempt;
	}
	return NULL;
}

static void advise_on_lines(FILE *out, struct ksym_kernel *kernel, struct ksym_object *object)
{
	const struct ksym_attempts *attempts = ksym_object_attempts(object, KSYM_NEED_DWARF);
	const struct ksym_attempt *unreadable = find_unreadable(object);
	const char *release = ksym_kernel_release(kernel);
	const bool is_core = ksym_object_kind(object) == KSYM_CORE;

	fputs(unreadable ? "cannot read source lines" : "no debug information", out);
	if (is_core)
		fprintf(out, " for %s%s", *release ? "Linux " : "the kernel", release);
	else
		fprintf(out, " for module %s", ksym_object_name(object));
	if (unreadable) {
		fprintf(out, ": %s %s\n", unreadable->path, unreadable->detail);
		return;
	}
	ksym_each(attempt, attempts)
		if (tells_why(attempt, attempts))
			fprintf(out, " (%s%s %s)", attempt->path, is_download(attempt) ? ":" : "",
				attempt->detail);

	/* If the kernel has lines, its package is there already, and the module is not in it. */
	const bool lacks_package =
		is_core || !ksym_object_file(ksym_kernel_core(kernel), KSYM_NEED_DWARF);
	KSYM_FREED char *install = ksym_install_command(kernel, KSYM_PACKAGE_DEBUG);

	if (lacks_package && install && *install)
		fprintf(out, "; run '%s', or", install);
	else
		fputc(';', out);
	fprintf(out, " name %s\n",
		is_core ? "a vmlinux that has it with --vmlinux" :
			  "the folder of an unstripped .ko with --modules");
}

static void advise_on_miss(FILE *out, struct ksym_kernel *kernel, const struct ksym_object *object,
			   enum ksym_reason reason)
{
	struct ksym_boot *boot = ksym_kernel_boot(kernel);
	struct ksym_error err;

	if (reason == KSYM_NO_OFFSET)
		fputs(KSYM_KASLR_ADVICE "\n", out);
	else if (object && ksym_object_symbols(object)->failure)
		list_failed_files(out, ksym_object_attempts(object, KSYM_NEED_SYMBOLS));
	else if (boot->kallsyms &&
		 ksym_file_read_kallsyms(boot->kallsyms, KSYM_KALLSYMS_HEAD, &err))
		fprintf(out, "%s: %s\n", boot->kallsyms->path, err.message);
	else if (reason == KSYM_NO_MAP && !ksym_kernel_lists_modules(kernel) &&
		 !ksym_boot_is_recorded(boot) && !boot->dump)
		fputs("nothing says where modules were loaded: give that boot's kallsyms with --kallsyms, or its snapshot with --root\n",
		      out);
	if (boot->modules.failure.status)
		fprintf(out, "%s\n", boot->modules.failure.message);
	if (boot->sections_failure.status)
		fprintf(out, "%s\n", boot->sections_failure.message);
	if (boot->generated_failure.status)
		fprintf(out, "%s\n", boot->generated_failure.message);
}

char *ksym_advise(struct ksym_kernel *kernel, struct ksym_object *object, enum ksym_reason reason)
{
	KSYM_LOCK(ksym_kernel_store(kernel));
	KSYM_FREED char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	if (reason == KSYM_NO_DWARF && object)
		advise_on_lines(out, kernel, object);
	else if (reason != KSYM_HIDDEN)
		advise_on_miss(out, kernel, object, reason);
	else if (ksym_kernel_hides_addresses(kernel))
		fprintf(out, "kernel addresses %s hidden; %s\n",
			ksym_kernel_is_running(kernel) ? "are" : "were",
			ksym_boot_hiding(ksym_kernel_boot(kernel))->summary);
	if (fclose(out) || !size)
		return NULL;
	text[size - 1] = '\0';
	return KSYM_TAKE(text);
}
