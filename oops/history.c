#include "oops/history.h"

struct scan {
	size_t line;
	size_t oops; /* the header of the latest */
	bool is_whole; /* no record is missing from this line on */
	bool is_in_oops, is_oops_whole, has_panicked;
};

/* kdump takes over before an oops has printed its end. Without kdump, a panic follows that. */
static void find_final_report(struct ksym_history *history, struct scan *scan,
			      struct ksym_bytes message)
{
	if (scan->has_panicked)
		return;
	if (ksym_log_oops_number(message, &(struct ksym_bytes){ 0 })) {
		scan->oops = scan->line;
		scan->is_in_oops = true;
		scan->is_oops_whole = scan->is_whole;
	} else if (ksym_skip(&message, "---[ end trace ")) {
		scan->is_in_oops = false;
	} else if (ksym_skip(&message, "Kernel panic - not syncing: ")) {
		scan->has_panicked = true;
		scan->is_in_oops |= scan->oops && ksym_find_text(message, "Fatal exception").data;
	}

	/* A record that is missing may be the end of that oops. */
	if (scan->is_in_oops && scan->is_oops_whole)
		history->final_line = scan->oops;
	else
		history->final_line = scan->has_panicked ? scan->line : 0;
}

int ksym_history_read(struct ksym_history *history, struct ksym_kernel *kernel,
		      struct ksym_error *err)
{
	struct scan scan = { 0 };

	if (ksym_kernel_log(kernel, &history->log, err))
		return (int)err->status;

	const struct ksym_dump_log *log = &history->log.dumped;

	for (struct ksym_bytes rest = log->text.bytes, text; ksym_text_line(&rest, &text);) {
		struct ksym_bytes message = ksym_log_prefix_read(text).message;

		scan.line++;
		scan.is_whole = (size_t)(text.data - log->text.bytes.data) >= log->whole_from;
		find_final_report(history, &scan, message);
		if (ksym_skip(&message, "Modules linked in: ") &&
		    !ksym_push(&history->listings,
			       (struct ksym_module_listing){
				       scan.is_in_oops ? scan.oops : scan.line, message }))
			return ksym_fail_memory(err);
	}
	return 0;
}

void ksym_history_release(struct ksym_history *history)
{
	ksym_kernel_log_release(&history->log);
	free(history->listings.items);
	*history = (struct ksym_history){ 0 };
}

/* Whether it is certain that each module which finished loading stayed to the end. */
static bool kept_modules(const struct ksym_history *history)
{
	return strcmp(history->log.last_unloaded, KSYM_NONE_UNLOADED) == 0;
}

/*
 * Whether the dump's load of a module is certain to be the one that was there at a line. One that
 * fails to load leaves without counting as unloaded, so a report must have shown it live.
 */
static bool had_module(const struct ksym_history *history, size_t line, const char *module)
{
	const struct ksym_module_listing *listing =
		ksym_last_up_to(history->listings.items, history->listings.count, line, line);
	struct ksym_log_module entry;

	if (ksym_history_is_final(history, line))
		return true;
	if (!listing || !kept_modules(history))
		return false;
	for (struct ksym_bytes rest = listing->modules; ksym_log_take_module(&rest, &entry);)
		if (ksym_bytes_equal(entry.name, ksym_bytes_of(module)))
			return !ksym_find_text(entry.flags, "+").data;
	return false;
}

void ksym_history_identify(const struct ksym_history *history, struct ksym_kernel *kernel,
			   const struct ksym_log_line *line)
{
	KSYM_LOCK(ksym_kernel_store(kernel));
	char module[KSYM_MODULE_NAME_SIZE];

	for (size_t i = 0; i < line->frame_count; i++) {
		struct ksym_log_frame *frame = &line->frames[i];

		if (frame->module.size && !frame->build_id.size &&
		    had_module(history, line->number, ksym_module_name(frame->module, module)))
			frame->build_id =
				ksym_boot_identify(ksym_kernel_boot(kernel), module).build_id;
	}
}

void ksym_history_review(const struct ksym_history *history, size_t line,
			 const struct ksym_build *build, struct ksym_resolution *resolution)
{
	struct ksym_decoded_frame *frame = &resolution->frame;
	struct ksym_answer *answers = resolution->answers;

	if (!frame->total || !answers->module || had_module(history, line, answers->module))
		return;
	if (frame->is_raw && (answers->flags & KSYM_CONTRADICTED || !kept_modules(history))) {
		ksym_resolution_fail(resolution, KSYM_NO_MAP);
		frame->position_count = 0;
		frame->position_reason = KSYM_NO_MAP;
		return;
	}
	frame->has_address = resolution->query.address;

	/* A module that was loaded again may have been rebuilt meanwhile. */
	if (frame->is_raw ||
	    (build->match != KSYM_SAME_BUILD_ID && ksym_log_shows_unloading(&history->log)))
		ksym_resolution_mark_unverified(resolution);
}
