/* Evidence and fixes that several explanations share. */
#include "explain/private.h"

const char *explain_object(struct explanation *why, const struct ksym_object *object)
{
	static const char *const kinds[] = {
		[KSYM_CORE] = "the core kernel",
		[KSYM_BPF] = "a BPF program",
		[KSYM_TRAMPOLINE] = "a trampoline that the kernel generated",
	};

	return kinds[ksym_object_kind(object)] ?:
		       explain_phrase(why, "the module %s", ksym_object_name(object));
}

const char *explain_placement(const struct ksym_object *object)
{
	static const char *const placements[] = {
		[KSYM_NOT_PLACED] = "as linked",
		[KSYM_BY_OFFSET] = "by the KASLR offset",
		[KSYM_BY_KALLSYMS] = "by kallsyms",
		[KSYM_BY_SYSFS] = "by /sys/module",
		[KSYM_BY_ANCHORS] = "by symbols in kallsyms",
		[KSYM_BY_LAYOUT] = "by its base and the loader's layout",
		[KSYM_BY_DUMP] = "by the dump",
		[KSYM_BY_RECORD] = "by the recording",
	};

	return placements[ksym_object_symbols(object)->placement];
}

void explain_kernel(struct explanation *why)
{
	const struct ksym_arch arch = ksym_kernel_arch(why->kernel);

	explain_note(why, "kernel", "%s", *why->release ? why->release : "an unknown release");
	if (arch.machine)
		fact_append(why, ", %s", ksym_arch_name(arch));
	if (ksym_kernel_is_running(why->kernel))
		fact_append(why, ", running");
	fact_string(why, "release", *why->release ? why->release : NULL);
	fact_string(why, "architecture", arch.machine ? ksym_arch_name(arch) : NULL);
	fact_build_id(why, "build_id", ksym_object_build_id(why->core));
}

static void note_ignored(struct explanation *why, const char *path, const char *reason)
{
	explain_fact(why, KSYM_WARNING, "ignored", "%s %s", path, reason);
	fact_string(why, "path", path);
}

bool explain_ignored_inputs(struct explanation *why)
{
	const struct ksym_root *root = ksym_kernel_root(why->kernel);
	struct ksym_boot *boot = ksym_kernel_boot(why->kernel);
	const struct ksym_fact *before = why->fact;
	struct ksym_symbol_list list;
	struct ksym_error refusal;

	/* It is no surprise that this machine's own kernel is another one. */
	if (!boot->kallsyms && (!root->is_host || ksym_kernel_store(why->kernel)->kallsyms) &&
	    ksym_boot_symbols(boot, NULL, &list, &refusal) == KSYM_EMISMATCH && list.path) {
		note_ignored(why, list.path, refusal.message);
		explain_fix(why, OTHER_KALLSYMS_FIX);
	}
	for (size_t i = 1; boot->procfs && i < root->folders.count; i++) {
		KSYM_FREED struct ksym_path *path = ksym_procfs_left_out(root, i);

		if (!path)
			continue;
		note_ignored(why, path->shown,
			     "was left out: one root describes the boot, and an earlier one does");
		explain_fix(why, "to ask about the boot of a later root, give that --root first");
	}
	return why->fact != before;
}

void fact_attempt(struct explanation *why, struct ksym_object *object,
		  const struct ksym_attempt *attempt)
{
	const char *source = ksym_source_name(attempt->source);

	fact_append(why, "%s", attempt->path ?: source);
	if (attempt->detail)
		fact_append(why, "%s %s", ksym_starts_with(attempt->detail, "is ") ? "" : ":",
			    attempt->detail);
	else if (attempt->outcome == KSYM_NO_FILE)
		fact_append(why, ": not found");
	else if (attempt->outcome)
		fact_append(why, ": %s", ksym_reason_text(attempt->outcome));
	fact_string(why, "module",
		    ksym_object_kind(object) == KSYM_MODULE ? ksym_object_name(object) : NULL);
	fact_string(why, "source", source);
	fact_string(why, "path", attempt->path);
	fact_string(why, "outcome", ksym_reason_code(attempt->outcome));
	fact_build_id(why, "build_id", &attempt->build_id);
	fact_build_id(why, "wanted_build_id", ksym_object_build_id(object));
}

void explain_attempts(struct explanation *why, struct ksym_object *object, enum ksym_grade failure)
{
	ksym_each(attempt, ksym_object_attempts(object, KSYM_NEED_SYMBOLS)) {
		explain_fact(why, attempt->outcome ? failure : KSYM_GOOD, "source", "%s", "");
		fact_attempt(why, object, attempt);
	}
}

void explain_doubt(struct explanation *why, const char *doubt)
{
	static const struct {
		const char *doubt, *condition, *fix;
	} doubts[] = {
		{ KSYM_DOUBT_BUILD,
		  "the symbols are from the build that ran: no build-id confirms it",
		  "to have the build checked, pass that boot's snapshot with --root; ksym snapshot saves the build-ids" },
		{ KSYM_DOUBT_EXCERPT, "kallsyms has every symbol there: it is incomplete",
		  "pass the whole of that boot's /proc/kallsyms, not some of its lines" },
		{ KSYM_DOUBT_BOOT,
		  "kallsyms is from the boot that was recorded: the recording has no address to check it by",
		  "record again as root, or give the recorded boot's offset with --kaslr-offset" },
		{ KSYM_DOUBT_ROOT,
		  "System.map is from the build that ran, and the root's files are not",
		  "leave out whichever of --kallsyms and --root is from another build" },
		{ KSYM_DOUBT_SIZE, "the code reaches that far: its size is not known",
		  "for the sizes of BPF programs, ask the running kernel as root, or pass a recording with -i" },
		{ KSYM_DOUBT_TIME, "the code was not replaced: the recording does not list it",
		  "record again as root with perf 5.1 or later, which lists BPF programs" },
		{ NULL, "the doubt below is unfounded", "compare it with another source" },
	};
	unsigned int i = 0;

	while (doubt && doubts[i].doubt && strcmp(doubt, doubts[i].doubt) != 0)
		i++;
	if (!doubt || why->doubts & 1U << i)
		return;
	why->doubts |= 1U << i;
	explain_fact(why, KSYM_WARNING, "unverified", "%s", doubt);
	fact_string(why, "doubt", doubt);
	explain_fix(why, "%s", doubts[i].fix);
	why->condition = why->condition ?: doubts[i].condition;
}

void explain_install(struct explanation *why, enum ksym_package package, const char *purpose)
{
	static const struct {
		const char *name, *contents, *option;
	} packages[] = {
		{ "image and modules", "image and modules", "--root" },
		{ "debug package", "unstripped files", "--vmlinux or --modules" },
		{ "headers", "build tree", "--symvers" },
	};
	const char *command = explain_keep(why, ksym_install_command(why->kernel, package));

	if (*command)
		explain_command(why, command, "install this kernel's %s, %s",
				packages[package].name, purpose);
	else
		explain_fix(why, "get this kernel's %s from its build or its vendor, and pass %s",
			    packages[package].contents, packages[package].option);
}

void explain_modprobe(struct explanation *why, const char *module, const char *purpose)
{
	explain_command(why,
			explain_phrase(why, "sudo modprobe %s", explain_shell_word(why, module)),
			"load %s%s%s", module, purpose, where_it_runs(why));
}

/* For a module that depmod has not seen. insmod cannot read from an archive. */
void explain_insmod(struct explanation *why, const char *module, const struct ksym_path *path)
{
	const char *command =
		explain_phrase(why, "sudo insmod %s", explain_shell_word(why, path->shown));

	explain_command(why, path->member ? NULL : command,
			"load %s first, or install it and run depmod so that modprobe finds it",
			module);
}

/* `release` may be empty. `variables` is empty, or starts with a space. */
void explain_make(struct explanation *why, const char *release, const char *variables)
{
	const char *tree =
		explain_shell_word(why, explain_phrase(why, "/lib/modules/%s/build", release));
	const char *command =
		explain_phrase(why, "make -C %s M=\"$PWD\"%s clean modules", tree, variables);

	explain_command(why, *release ? command : NULL,
			"rebuild the module for this kernel, in its source folder");
}

static const char *add_option(struct explanation *why, const char *command, const char *option,
			      const char *value)
{
	if (!value)
		return command;
	return explain_phrase(why, "%s --%s %s", command, option, explain_shell_word(why, value));
}

/* The command repeats the options that chose this kernel. It cannot name a recording's boot. */
void explain_suggest(struct explanation *why, const char *verb, const char *name,
		     const char *advice)
{
	const struct ksym_store *store = ksym_kernel_store(why->kernel);
	const char *command = explain_phrase(why, "ksym %s", verb);

	ksym_each(root, &store->root_paths)
		command = add_option(why, command, "root", *root);
	command = add_option(why, command, "vmcore", store->options.vmcore);
	command = add_option(why, command, "kallsyms", store->options.kallsyms);
	command = add_option(why, command, "release", store->options.release);
	command = add_option(why, command, "vmlinux", store->options.vmlinux);
	ksym_each(tree, &store->trees)
		command = add_option(why, command, "modules", *tree);
	if (store->options.has_kaslr_offset)
		command = explain_phrase(why, "%s --kaslr-offset " HEX, command,
					 store->options.kaslr_offset);
	command = explain_phrase(why, "%s %s", command, explain_shell_word(why, name));
	explain_command(why, ksym_kernel_is_recorded(why->kernel) ? NULL : command, "%s", advice);
}
