/* From the reason for a miss to its likely cause, and the fix. */
#include "boot/hiding.h"
#include "explain/private.h"
#include "modules/installed.h"

#define TAINT_DIE (1 << 7)

const struct ksym_attempt *explain_file_search(const struct ksym_object *object)
{
	static const struct ksym_attempt none = { .source = KSYM_FROM_KO, .outcome = KSYM_NO_FILE };
	const struct ksym_attempt *best = &none;

	ksym_each(attempt, ksym_object_attempts(object, KSYM_NEED_SYMBOLS))
		if (attempt->source != KSYM_FROM_KALLSYMS &&
		    attempt->source != KSYM_FROM_SYSTEM_MAP &&
		    ksym_outcome_rank(attempt->outcome) < ksym_outcome_rank(best->outcome))
			best = attempt;
	return best;
}

static struct cause explain_hiding(struct explanation *why)
{
	const struct ksym_hiding *hiding = ksym_boot_hiding(ksym_kernel_boot(why->kernel));

	if (ksym_kernel_is_recorded(why->kernel)) {
		explain_fact(why, KSYM_FAULT, "addresses",
			     "the recording does not say where the kernel was");
		explain_fix(
			why,
			"record again as root, with kernel.kptr_restrict below 2; or " KSYM_KASLR_ADVICE);
		return (struct cause){ "hidden", "addresses were hidden from the recorder" };
	}
	explain_fact(why, KSYM_FAULT, "addresses", "hidden: %s", hiding->reason);
	explain_command(why, hiding->command, "%s", hiding->fix);
	return (struct cause){ hiding->cause, hiding->reason };
}

/* No package holds a module that was built out of tree. */
static void advise_folder(struct explanation *why, const struct ksym_object *module)
{
	explain_fix(why, "name the folder in which %s was built with --modules DIR",
		    ksym_object_name(module));
}

/* Only /proc/modules gives a module a state, and says whether it is out of tree. */
static bool is_in_proc_modules(const struct ksym_object *object)
{
	return *ksym_object_info(object)->entry.state;
}

static struct cause explain_no_file(struct explanation *why, const struct ksym_object *object)
{
	const struct ksym_root *root = ksym_kernel_root(why->kernel);
	const bool has_tree = ksym_modules_installed(root, why->release);
	const bool is_expected = has_tree && ksym_object_kind(object) == KSYM_MODULE;

	if (ksym_object_is_out_of_tree(object) || (is_expected && !is_in_proc_modules(object))) {
		advise_folder(why, object);
		return (struct cause){ "no-file", "its file was deleted, or never installed" };
	}
	if (ksym_kernel_boot(why->kernel)->procfs && *why->release && !has_tree &&
	    ksym_any_modules_installed(root)) {
		explain_fix(why, "reboot into the kernel that is installed now");
		explain_install(why, KSYM_PACKAGE_IMAGE, "to keep using this boot");
		return (struct cause){
			"kernel-upgraded",
			"only another release's files are installed, as after a kernel upgrade"
		};
	}
	explain_install(why, KSYM_PACKAGE_IMAGE, "for their symbols");
	if (is_expected)
		return (struct cause){ "module-deleted",
				       "its file is gone, as if deleted after it was loaded" };
	return (struct cause){ "no-file", "no file with its symbols was found" };
}

static struct cause explain_mismatch(struct explanation *why, const struct ksym_object *object)
{
	if (ksym_object_symbols(object)->failure &&
	    explain_file_search(object)->outcome != KSYM_MISMATCH) {
		explain_fix(why, OTHER_KALLSYMS_FIX);
		return (struct cause){ "mismatch",
				       "the list of symbols that was found is another build's" };
	}
	if (ksym_object_is_out_of_tree(object)) {
		const char *name = explain_shell_word(why, ksym_object_name(object));

		explain_command(
			why, explain_phrase(why, "sudo rmmod %s && sudo modprobe %s", name, name),
			"name the loaded build's folder with --modules DIR. Or load the installed build%s",
			where_it_runs(why));
		return (struct cause){
			"module-rebuilt",
			"its file is not the build that was loaded, as after a rebuild"
		};
	}
	explain_fix(
		why,
		"name the files of the build that ran with --vmlinux, --modules or --root. If a package upgrade replaced them, reboot to run the new build");
	if (is_in_proc_modules(object))
		return (struct cause){
			"module-upgraded",
			"its file is not the build that was loaded, as after an upgrade"
		};
	return (struct cause){ "mismatch", "the file that was found is from another build" };
}

struct cause explain_cause(struct explanation *why, struct ksym_object *object,
			   enum ksym_reason reason)
{
	static const struct {
		const char *clause, *fix;
	} causes[KSYM_REASON_COUNT] = {
		[KSYM_GAP] = { "it is in a gap that no symbol covers",
			       "check that the address is whole, and from this boot" },
		[KSYM_FREED_INIT] = { "it was in an init section, freed once the module had started",
				      INIT_FIX },
		[KSYM_NO_OFFSET] = { "the KASLR offset is not known, and as a link address it is outside the kernel",
				     KSYM_KASLR_ADVICE },
		[KSYM_UNPLACED] = { "where this part of the module was loaded is not known",
				    "pass a snapshot of that boot, taken as root, with --root" },
		[KSYM_AMBIGUOUS] = { NULL,
				     "name only the folder of the build that ran with --modules" },
		[KSYM_STRIPPED] = { "its file is stripped of symbols", NULL },
		[KSYM_BAD_FILE] = { "its file is damaged or unreadable", NULL },
		[KSYM_NO_MODULE_FILE] = { NULL, "check the path before the colon" },
		[KSYM_NO_DATA_SYMBOLS] = { "it is data, and a kernel without CONFIG_KALLSYMS_ALL lists only functions",
					   NULL },
	};

	if (reason == KSYM_HIDDEN)
		return explain_hiding(why);
	if (reason == KSYM_NO_FILE)
		return explain_no_file(why, object);
	if (reason == KSYM_MISMATCH)
		return explain_mismatch(why, object);
	if (causes[reason].fix)
		explain_fix(why, "%s", causes[reason].fix);
	else if (ksym_object_is_out_of_tree(object))
		advise_folder(why, object);
	else if (reason == KSYM_BAD_FILE)
		explain_install(why, KSYM_PACKAGE_IMAGE, "if running ksym with sudo does not help");
	else if (reason == KSYM_STRIPPED || reason == KSYM_NO_DATA_SYMBOLS)
		explain_install(why, KSYM_PACKAGE_DEBUG, "for the symbols");
	return (struct cause){ ksym_reason_code(reason),
			       causes[reason].clause ?: ksym_reason_text(reason) };
}

void explain_add_blame(struct explanation *why, enum ksym_grade grade, struct ksym_object *object,
		       enum ksym_reason reason, const char *opening)
{
	const struct cause cause = explain_cause(why, object, reason);

	explain_verdict(why, grade, cause.name, "%s %s.", opening, cause.clause);
}

static bool has_oopsed(const struct explanation *why)
{
	KSYM_FREED char *line =
		ksym_root_read_line(ksym_kernel_root(why->kernel), "/proc/sys/kernel/tainted");
	uint64_t taints;

	return line && ksym_parse_number(ksym_bytes_of(line), &taints) && taints & TAINT_DIE;
}

enum ksym_grade explain_unsettled(struct explanation *why, const struct ksym_object *module,
				  struct cause *cause)
{
	const char *name = ksym_object_name(module), *state = ksym_object_info(module)->entry.state;
	const bool is_loading = strcasecmp(state, "Loading") == 0;
	const char *function = is_loading ? "init" : "exit";

	if (!is_loading && strcasecmp(state, "Unloading") != 0)
		return KSYM_GOOD;

	const enum ksym_grade grade = has_oopsed(why) ? KSYM_FAULT : KSYM_WARNING;

	explain_fact(why, grade, "state", "%s is %s in /proc/modules%s", name, state,
		     grade == KSYM_FAULT ? ", and the kernel has had an oops" : "");
	fact_string(why, "module", name);
	fact_string(why, "state", is_loading ? "loading" : "unloading");
	explain_command(why, "sudo dmesg | ksym decode",
			"look in the log for an oops or a hung task in its %s function%s", function,
			where_it_runs(why));
	explain_fix(why, "if it stays %s, reboot: it can be neither removed nor loaded again",
		    state);
	cause->name = "module-stuck";
	cause->clause = explain_phrase(
		why, "it is still %s, so its %s function has not returned: %s", state, function,
		grade == KSYM_FAULT ? "an oops has probably ended it" :
				      "it is slow, hangs, or was ended by an oops");
	return grade;
}
