/* From a log's lines about one module to a verdict, by its file or by the messages. */
#include "explain/log/meanings.h"
#include "kernel/exporters.h"

#define NAMELESS "A module"

struct inquiry {
	struct explanation *why;
	const struct complaint_list *lines;
	const struct complaint *main; /* the one that the verdict is about */
	bool is_other_kernel; /* the log names another release than that of the files */
};

static bool may_be_behind(const struct meaning *meaning, const char *cause)
{
	return meaning->is_vague || strcmp(meaning->cause, cause) == 0 ||
	       strstr(meaning->kin ?: "", ksym_sprintf(" %s ", cause));
}

/* Whether a line of the kernel's may tell more of the failure that a tool reported. */
static bool tells_more(const struct complaint *line, const struct complaint *reply)
{
	const struct meaning *meaning = line->meaning;

	return !line->is_reply && !meaning->is_notice &&
	       (meaning->error ?
			meaning->error == reply->meaning->error :
			!reply->meaning->is_vague && may_be_behind(reply->meaning, meaning->cause));
}

static int weight(const struct complaint *line)
{
	return line->meaning->is_notice ? 0 : line->is_echo ? 1 : 2;
}

/* The module may have been tried several times, and the last failure is the one that is left. */
static bool outranks(const struct complaint *line, const struct complaint *other)
{
	return !other || weight(line) > weight(other) ||
	       (weight(line) == weight(other) && line->last_line > other->last_line);
}

static const struct complaint *main_complaint(const struct complaint_list *lines)
{
	const struct complaint *last = lines->items, *behind = NULL;

	ksym_each(line, lines)
		last = outranks(line, last) ? line : last;
	ksym_each(line, lines)
		if (last->is_reply && tells_more(line, last) && outranks(line, behind))
			behind = line;
	return behind ?: last;
}

static const char *kernel_release(const struct inquiry *inquiry)
{
	return *inquiry->main->release ? inquiry->main->release : inquiry->why->release;
}

static bool is_current(const struct inquiry *inquiry, const struct complaint *line)
{
	return !line->is_echo &&
	       (!*line->release || strcmp(line->release, kernel_release(inquiry)) == 0);
}

static void explain_error(const struct inquiry *inquiry, uint64_t number)
{
	struct explanation *why = inquiry->why;
	const struct ksym_arch logged = ksym_arch_from_release(kernel_release(inquiry));
	const struct ksym_errno error = ksym_arch_errno(
		inquiry->is_other_kernel ? logged : ksym_kernel_arch(why->kernel), number);

	explain_note(why, "error", "-%" PRIu64 " is %s", number, explain_errno(why, error));
	fact_number(why, "error", number);
	fact_string(why, "name", error.name);
}

static void explain_lines(const struct inquiry *inquiry)
{
	struct explanation *why = inquiry->why;
	uint64_t error = 0;

	ksym_each(line, inquiry->lines) {
		explain_fact(why, line->meaning->is_notice ? KSYM_NOTE : KSYM_FAULT, "log", "%s",
			     line->text);
		if (line->count > 1)
			fact_append(why, " (%" PRIu64 " times)", line->count);
		fact_number(why, "line", line->line);
		fact_number(why, "count", line->count);
		fact_string(why, "cause", line->meaning->cause);
		fact_string(why, "module", *line->module ? line->module : NULL);
		fact_string(why, "symbol", *line->symbol ? line->symbol : NULL);
	}
	ksym_each(line, inquiry->lines)
		if (line->error && line->error != error)
			explain_error(inquiry, error = line->error);
}

static void advise(const struct inquiry *inquiry, const struct meaning *meaning)
{
	struct explanation *why = inquiry->why;

	if (meaning->fix)
		explain_fix(why, "%s", meaning->fix);
	if (meaning->remedy == REBUILD)
		explain_make(why, kernel_release(inquiry), "");
	else if (meaning->remedy == SIGN)
		explain_fix(why, SIGN_FIX);
	else if (meaning->remedy == READ_DMESG)
		explain_command(why, "sudo dmesg | ksym why -",
				"see what the kernel logged, on the machine where it happened");
}

/* Why the kernel would call a symbol unknown. Each outranks those before it. */
enum absence {
	NONE_UNKNOWN,
	EXPORTER_NOT_LOADED,
	CANNOT_TELL,
	GPL_ONLY,
	NOT_EXPORTED,
	NOT_ABSENT,
};

static bool is_logged_as_proprietary(const struct inquiry *inquiry)
{
	return ksym_first(line, inquiry->lines, line->meaning == &log_meanings[TAINT_LICENCE]);
}

static enum absence explain_exporter(const struct inquiry *inquiry, const char *symbol)
{
	struct explanation *why = inquiry->why;
	struct ksym_exporters *exporters = ksym_kernel_exporters(why->kernel);
	struct ksym_provision found = { 0 };
	const bool is_found = ksym_exporters_find(exporters, symbol, &found);

	if (exporters->failure.status)
		why->failure = exporters->failure;
	if (!is_found && !(exporters->knows_core && exporters->knows_modules))
		return CANNOT_TELL;

	const struct ksym_object_info *module =
		found.module ? ksym_object_info(found.module->object) : NULL;
	const char *owner = module ? module->name : "vmlinux";

	explain_note(why, "exporter", "%s is exported by %s%s", symbol,
		     is_found ? owner : "nothing",
		     found.export.gpl_only ? ", to GPL modules only" : "");
	fact_string(why, "symbol", symbol);
	fact_string(why, "module", is_found ? owner : NULL);
	if (!is_found)
		return NOT_EXPORTED;
	if (found.export.gpl_only && (!module || is_logged_as_proprietary(inquiry)))
		return GPL_ONLY;
	if (!module)
		return found.name_only ? CANNOT_TELL : NOT_ABSENT;
	if (module->is_loaded || found.module->is_missing)
		return CANNOT_TELL;

	const struct ksym_file *file = found.module->file;

	if (file && !ksym_module_index_has(&exporters->index, file->path))
		explain_insmod(why, owner, file->location);
	else
		explain_modprobe(why, owner, " before insmod");
	if (found.export.gpl_only)
		explain_fix(why, "if that does not help, the module's licence may not be the GPL");
	return EXPORTER_NOT_LOADED;
}

/* The message is the same for several causes, which the kernel's exports may tell apart. */
static const struct meaning *explain_exporters(const struct inquiry *inquiry)
{
	static const enum meaning_id meanings[] = {
		[EXPORTER_NOT_LOADED] = NEEDS_MODULES,
		[CANNOT_TELL] = UNKNOWN_SYMBOL,
		[GPL_ONLY] = NEEDS_GPL,
		[NOT_EXPORTED] = NO_EXPORTER,
		[NOT_ABSENT] = OTHER_KERNEL,
	};
	const struct meaning *unknown = &log_meanings[UNKNOWN_SYMBOL];
	enum absence worst = NONE_UNKNOWN;

	if (inquiry->main->meaning != unknown)
		return inquiry->main->meaning;
	ksym_each(line, inquiry->lines) {
		const enum absence absence = line->meaning == unknown && is_current(inquiry, line) ?
						     explain_exporter(inquiry, line->symbol) :
						     NONE_UNKNOWN;

		worst = absence > worst ? absence : worst;
	}
	return worst ? &log_meanings[meanings[worst]] : unknown;
}

/* What the other lines mean, once for each meaning. */
static void explain_others(const struct inquiry *inquiry)
{
	bool is_told[MEANING_COUNT] = { 0 };

	is_told[inquiry->main->meaning - log_meanings] = true;
	ksym_each(line, inquiry->lines) {
		const struct meaning *meaning = line->meaning;

		if (line->is_echo || is_told[meaning - log_meanings] ||
		    (line->is_reply && tells_more(inquiry->main, line)))
			continue;
		is_told[meaning - log_meanings] = true;
		explain_note(inquiry->why, meaning->is_notice ? "notice" : "also", "%s",
			     meaning->clause);
		if (weight(line) == weight(inquiry->main))
			advise(inquiry, meaning);
	}
}

static void explain_meaning(const struct inquiry *inquiry, const struct meaning *meaning)
{
	const struct complaint *main = inquiry->main;
	const char *name = *main->module ? main->module : NAMELESS;

	if (meaning->is_notice)
		explain_warning(inquiry->why, meaning->cause,
				"%s drew a notice, which does not stop it from loading: %s.", name,
				meaning->clause);
	else if (meaning->may_be_notice && !main->has_echo)
		explain_fault(inquiry->why, meaning->cause,
			      "%s may not have loaded: %s. Some kernels only warn of this.", name,
			      meaning->clause);
	else
		explain_fault(inquiry->why, meaning->cause, "%s did not load: %s.", name,
			      meaning->clause);
	advise(inquiry, meaning);
	explain_others(inquiry);
}

/* The file that insmod was given, or else the one that modprobe would load. To free, or NULL. */
static struct ksym_path *find_file(const struct inquiry *inquiry)
{
	struct explanation *why = inquiry->why;
	const char *given = "";

	ksym_each(line, inquiry->lines)
		given = line->is_reply ? line->path : given;
	if (!*given)
		return ksym_installed_file(ksym_kernel_finder(why->kernel), inquiry->main->module);
	if ((*given == '/' && !ksym_kernel_root(why->kernel)->is_host) ||
	    !ksym_is_module_file(given) || access(given, F_OK) != 0)
		return NULL;

	struct ksym_path *path = ksym_path_new(given);

	explain_allocated(why, path);
	return path;
}

/* Makes the check of the file the rest of this explanation, and leaves nothing of it to free. */
static void adopt(struct explanation *why, struct explanation *check)
{
	why->fact->next = check->head.next;
	why->fact = check->fact;
	why->result.fixes = check->result.fixes;
	why->result.cause = check->result.cause;
	why->result.verdict = check->result.verdict;
	why->result.status = check->result.status;
	ksym_each(block, &check->memory)
		explain_allocated(why, ksym_names_add(&why->memory, KSYM_TAKE(*block)));
}

/* True if the file has a fault that would make the kernel say what the log says. */
static bool explain_by_file(const struct inquiry *inquiry, const struct ksym_path *path)
{
	struct explanation *why = inquiry->why, *check = explain_start(why->kernel, NULL);

	if (!explain_allocated(why, check))
		return false;
	explain_module_file(check, path);

	const struct ksym_explanation *result = &check->result;
	const bool agrees = !check->failure.status && result->status == KSYM_FAULT &&
			    strcmp(result->cause, "unchecked") != 0 &&
			    may_be_behind(inquiry->main->meaning, result->cause);

	if (check->failure.status == KSYM_ENOMEM) {
		why->failure = check->failure;
	} else if (agrees) {
		adopt(why, check);
	} else {
		explain_note(why, "file", "%s",
			     check->failure.status ?
				     check->failure.message :
				     explain_phrase(why, "%s: %s", path->shown, result->verdict));
		fact_string(why, "path", path->shown);
		fact_string(why, "cause", check->failure.status ? NULL : result->cause);
	}
	ksym_explanation_free(&check->result);
	return agrees;
}

static void explain_other_kernel(const struct inquiry *inquiry)
{
	struct explanation *why = inquiry->why;
	const char *release = inquiry->main->release;

	explain_note(why, "kernel", "%s wrote this, and the files at hand are for %s", release,
		     why->release);
	fact_string(why, "release", release);
	explain_meaning(inquiry, inquiry->main->meaning);
	explain_fix(why, "to have the module checked against that kernel, add --release %s",
		    release);
}

static void explain_failure(const struct inquiry *inquiry)
{
	struct explanation *why = inquiry->why;
	const struct complaint *main = inquiry->main;
	KSYM_FREED struct ksym_path *path = find_file(inquiry);

	if (path && explain_by_file(inquiry, path))
		return;
	explain_kernel(why);
	if (!path && main->meaning == &log_meanings[NOT_FOUND] &&
	    ksym_modules_installed(ksym_kernel_root(why->kernel), why->release)) {
		explain_no_module(why, main->module);
		if (!ksym_kernel_is_builtin(why->kernel, main->module))
			advise(inquiry, main->meaning);
		return;
	}

	const struct meaning *meaning = explain_exporters(inquiry);

	explain_meaning(inquiry, meaning);
	if (meaning->is_beyond_file)
		return;
	if (path)
		why->result.verdict = explain_phrase(
			why,
			"%s The file at hand does not show that, so the log may be about another file or boot.",
			why->result.verdict);
	explain_fix(why, "to have the file that was tried checked, give ksym why its path");
}

static void explain_subject(struct explanation *why, const struct subject *subject)
{
	const struct complaint *main = main_complaint(&subject->lines);
	const struct inquiry inquiry = { why, &subject->lines, main,
					 .is_other_kernel =
						 *main->release && *why->release &&
						 strcmp(main->release, why->release) != 0 };

	why->result.kind = "log";
	why->result.query = why->result.query ?: explain_phrase(why, "%s", main->text);
	explain_lines(&inquiry);
	if (main->meaning->is_notice || !*main->module)
		explain_meaning(&inquiry, main->meaning);
	else if (inquiry.is_other_kernel)
		explain_other_kernel(&inquiry);
	else
		explain_failure(&inquiry);
}

bool explain_log_line(struct explanation *why, const char *text)
{
	KSYM_CLEANUP(ksym_complaints_release) struct ksym_complaints log = { 0 };

	if (ksym_complaints_parse(&log, ksym_bytes_of(text), &why->failure))
		return true;
	if (log.subjects.count)
		explain_subject(why, log.subjects.items);
	return log.subjects.count;
}

static void explain_silence(struct explanation *why, size_t lines)
{
	why->result.kind = "log";
	explain_verdict(why, KSYM_GOOD, "no-complaint", "The module loader has no complaint in %s.",
			lines == 1 ? "this line" : explain_phrase(why, "these %zu lines", lines));
	explain_fix(
		why,
		"if a module did not load, give ksym why its name or its file, or the error that insmod printed");
}

struct ksym_explanation *ksym_explain_complaints(struct ksym_kernel *kernel,
						 const struct ksym_complaints *log, size_t index,
						 char *message, size_t message_size)
{
	KSYM_LOCK(ksym_kernel_store(kernel));
	struct explanation *why = explain_start(kernel, NULL);

	if (why && log->subjects.count)
		explain_subject(why, &log->subjects.items[index]);
	else if (why)
		explain_silence(why, log->lines);
	return explain_finish(why, message, message_size);
}
