#include "cli/print/triage.h"
#include "cli/print/fault.h"
#include "cli/print/frames.h"
#include "cli/print/output.h"

#define INDENT "   "
#define LABEL_WIDTH 11

/* Starts a line. Without a label it goes on with the one before. */
static void print_label(const char *label)
{
	printf(INDENT "%s%-*s%s", style(STYLE_DIM), LABEL_WIDTH, label, style(STYLE_PLAIN));
}

static void print_moment(const struct ksym_occurrence *moment, bool by_time)
{
	if (by_time)
		printf("%" PRIu64 ".%02u s", moment->time / 1000000,
		       (unsigned int)(moment->time / 10000 % 100));
	else
		print_format(stdout, "line %zu%s%s", moment->line, moment->file ? " of " : "",
			     moment->file ?: "");
}

static void print_headline(const struct ksym_report *report, size_t number)
{
	const bool by_time =
		report->first.time && report->last.time && report->first.boot == report->last.boot;

	printf("%s%zu. ", style(STYLE_BOLD), number);
	print_text(stdout, report->title);
	printf("%s: ", style(STYLE_PLAIN));
	if (report->count == 1)
		fputs("once, at ", stdout);
	else
		printf("%zu times, from ", report->count);
	print_moment(&report->first, by_time);
	if (report->count > 1) {
		fputs(" to ", stdout);
		print_moment(&report->last, by_time);
	}
	if (report->comm)
		print_format(stdout, ", %sin %s", report->count > 1 ? "first " : "", report->comm);
	if (report->comm && report->pid.is_known)
		printf(" (pid %" PRIu64 ")", report->pid.value);
	putchar('\n');
}

static void print_access(const struct ksym_report *report)
{
	const struct ksym_reported_access *fault = &report->fault;
	static const char *const verbs[] = { "tried to use", "read from", "wrote to", "jumped to" };
	const bool is_data =
		fault->access == KSYM_ACCESS_READ || fault->access == KSYM_ACCESS_WRITE;

	if (!fault->address.is_known || fault->shadowed.is_known)
		return;
	if (is_data && fault->size)
		printf(INDENT "It %s %" PRIu64 " byte%s at",
		       fault->access == KSYM_ACCESS_READ ? "read" : "wrote", fault->size,
		       plural(fault->size));
	else
		printf(INDENT "It %s", verbs[fault->access]);
	printf("%s 0x%" PRIx64, fault->is_only_page ? " the page at" : "", fault->address.value);
	print_fault_cause(report->cause, report->arch, !is_data);
}

static void print_sentences(const struct ksym_report *report)
{
	print_access(report);
	if (report->message) {
		print_format(stdout, INDENT "%s", report->message);
		putchar('\n');
	}
	ksym_each(module, &report->modules) {
		if (!module->is_suspect)
			continue;
		print_format(stdout,
			     INDENT "That is where modules are loaded, so suspect %s, "
				    "which was the last to be unloaded.",
			     module->name);
		putchar('\n');
	}
	if (report->is_mixed)
		puts(INDENT "Reports were mixed here. What may belong to another is left out.");
	if (report->panic) {
		print_format(stdout, INDENT "%s: %s",
			     report->count == 1 ? "The kernel then panicked" :
						  "After one of these the kernel panicked",
			     report->panic);
		putchar('\n');
	}
}

static void print_place(const struct ksym_frame *position, const struct ksym_report_frame *frame)
{
	printf(" %s", style(STYLE_NAME));
	print_position(stdout, position);
	printf("%s%s", style(STYLE_PLAIN),
	       frame->answer.flags & KSYM_UNVERIFIED ? " (unverified)" : "");
}

/* `*label` is for the first line only. */
static void start_row(const char **label)
{
	print_label(*label);
	*label = "";
}

struct frame_row {
	const struct ksym_report_frame *frame;
	const char *source; /* the position that the log gives, or NULL */
	size_t frames_left; /* if it is the last to be shown */
	bool is_helper; /* so that what is inlined there is of no interest */
};

static void print_frame(struct frame_row row, const char **label, const struct triage_view *view)
{
	const struct ksym_report_frame *frame = row.frame;
	const bool shows_source = view->shows_source && !row.is_helper;
	struct frames found = { 0 };

	if (frame->kernel)
		frames_find(&found, frame->kernel, &frame->answer, frame->flags);
	for (size_t i = 0; i + 1 < found.count && !row.is_helper; i++) {
		start_row(label);
		print_text(stdout, readable_name(found.items[i].function ?: "??"));
		print_place(&found.items[i], frame);
		puts(" [inline]");
		if (shows_source)
			print_source(frame->kernel, &frame->answer, &found.items[i], "\n");
	}
	start_row(label);
	if (!frame->function)
		printf("0x%" PRIx64, frame->address.value);
	else if (frame->lacks_offset)
		print_text(stdout, readable_name(frame->function));
	else
		print_format(stdout, "%s+0x%" PRIx64, readable_name(frame->function),
			     frame->offset);
	if (frame->module)
		print_format(stdout, " [%s]", frame->module);
	if (found.count)
		print_place(&found.items[found.count - 1], frame);
	else if (frame->position || row.source)
		print_format(stdout, " %s", frame->position ?: row.source);
	else if (frame->is_raw && frame->answer.flags & KSYM_UNVERIFIED)
		fputs(" (unverified)", stdout);
	if (row.frames_left)
		printf("%s, and %zu more%s", style(STYLE_DIM), row.frames_left, style(STYLE_PLAIN));
	putchar('\n');
	if (found.count && shows_source)
		print_source(frame->kernel, &frame->answer, &found.items[found.count - 1], "\n");
}

static void print_stack(const struct ksym_report *report, const struct triage_view *view)
{
	const struct ksym_stack *stack = &report->frames;
	const size_t end = ksym_min(stack->count, report->culprit + view->frame_limit);
	const char *label = "Stack";

	for (size_t i = report->top; i < end; i++)
		print_frame((struct frame_row){ &stack->items[i],
						i == report->site ? report->source : NULL,
						i + 1 == end ? stack->count - end : 0,
						i < report->culprit },
			    &label, view);
}

/* One frame shorter than the report's own. */
static void print_object_stack(const char *label, const struct ksym_stack *stack,
			       const struct triage_view *view)
{
	const size_t start = ksym_stack_skip_helpers(stack, 0);
	const size_t end = ksym_min(stack->count, start + ksym_max(view->frame_limit - 1, 1));

	for (size_t i = start; i < end; i++)
		print_frame((struct frame_row){ .frame = &stack->items[i] }, &label, view);
}

static void print_registers(const struct ksym_report *report)
{
	const struct ksym_report_frame *pc = ksym_report_pc(report);
	const char *label = "Registers";

	ksym_each(each, &report->registers) {
		if (!each->symbol ||
		    (pc && pc->address.is_known && pc->address.value == each->value))
			continue;
		start_row(&label);
		print_format(stdout, "%s = %s%s", each->name, each->symbol,
			     each->is_unverified ? " (unverified)" : "");
		putchar('\n');
	}
}

static void print_letters(const char *letters, const char *(*meaning)(char))
{
	for (const char *letter = letters; *letter; letter++)
		printf("%s%s", letter == letters ? "" : ", ",
		       meaning(*letter) ?: (char[]){ *letter, '\0' });
}

/* An unloaded module matters to an oops only. */
static void print_modules(const struct ksym_report *report)
{
	const char *label = "Module";

	ksym_each(module, &report->modules) {
		if (!module->is_in_stack && !module->is_suspect &&
		    !(report->is_oops && (module->is_unloaded || strpbrk(module->flags, "+-"))))
			continue;
		start_row(&label);
		print_format(stdout, "%s: %s%s", module->name,
			     module->is_unloaded ? "unloaded last" : "",
			     module->is_unloaded && *module->flags ? ", " : "");
		print_letters(module->flags, ksym_module_flag_text);
		putchar('\n');
	}
}

static void print_report(const struct ksym_report *report, size_t number,
			 const struct triage_view *view)
{
	print_headline(report, number);
	print_sentences(report);
	if (report->source && report->site == SIZE_MAX) {
		print_label("Source");
		print_text(stdout, report->source);
		putchar('\n');
	}
	print_stack(report, view);
	print_object_stack("Allocated", &report->allocated, view);
	print_object_stack("Freed", &report->freed, view);

	print_fault_chain(report->cause, report->arch, print_label);
	print_fault_variables(report->cause, print_label);

	/* What a warning's registers hold is seldom to the point. */
	if (report->is_oops)
		print_registers(report);
	print_modules(report);
	if (report->taints && *report->taints) {
		print_label("Taints");
		print_letters(report->taints, ksym_taint_text);
		putchar('\n');
	}
	print_label("Signature");
	print_format(stdout, "%s, at ", report->signature);
	print_moment(&report->first, false);
	putchar('\n');
}

/* The list is not in the order of the log, so this tells how the trouble began and ended. */
static void print_summary(const struct ksym_reports *reports)
{
	size_t total = 0, first = 0, fatal = SIZE_MAX;
	bool is_one_boot = true;

	for (size_t i = 0; i < reports->count; i++) {
		const struct ksym_report *report = reports->items[i];

		total += report->count;
		is_one_boot &= report->first.boot == reports->items[0]->first.boot &&
			       report->last.boot == report->first.boot;
		if (report->first.place < reports->items[first]->first.place)
			first = i;
		if (fatal == SIZE_MAX && (report->panic || report->kind == KSYM_PANIC))
			fatal = i;
	}
	printf("\n%zu reports in %zu entries%s.\n", total, reports->count,
	       is_one_boot ? "" : ", from more than one boot");
	print_format(stdout, "The earliest in the log is entry %zu (%s).%s", first + 1,
		     reports->items[first]->title,
		     is_one_boot ? " It may have caused later ones." : "");
	putchar('\n');
	if (is_one_boot && fatal != SIZE_MAX)
		printf("In the end the kernel panicked: see entry %zu.\n", fatal + 1);
}

void print_reports(const struct ksym_reports *reports, const struct triage_view *view)
{
	for (size_t i = 0; i < reports->count; i++) {
		fputs(i ? "\n" : "", stdout);
		print_report(reports->items[i], i + 1, view);
	}
	if (reports->count > 1)
		print_summary(reports);
}
