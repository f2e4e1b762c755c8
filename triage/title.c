/* Which frame a report is about, and the title and the signature that follow from that. */
#include <ctype.h>
#include <fnmatch.h>

#include "base/demangle.h"
#include "triage/private.h"

#define SIGNATURE_SIZE 512

/*
 * Functions that are seldom at fault when they head a stack: their callers are. Leading
 * underscores and a compiler's suffix are left out.
 */
/* clang-format off */
static const char *const helpers[] = {
	/* Printing a report. */
	"dump_stack*", "dump_backtrace*", "show_stack", "show_trace*", "show_regs",
	"unwind_backtrace", "walk_stackframe", "stack_trace_save*", "panic", "vpanic", "nmi_panic",
	"check_panic_on_warn", "warn", "warn_slowpath*", "warn_printk", "report_bug*", "print_*",
	"nmi_*backtrace", "sched_show_task", "bad_page", "stack_chk_fail", "rust_begin_unwind",
	"rust_helper_BUG", "RN*4core9panicking*",
	/* Checks. */
	"kasan_*", "asan_*", "hwasan_*", "kfence_*", "kmsan_*", "msan_*", "kcsan_*", "ubsan_*",
	"sanitizer_cov_*", "write_comp_data", "check_kcov_mode", "lock_is_held_type",
	"rcu_is_watching", "preempt_count_@(add|sub)",
	"handle_overflow", "check_memory_region*", "check_region*", "poison_slab_object",
	"save_stack*", "list_*_valid*", "list_del*", "list_add*", "refcount_*", "usercopy_*",
	"check_object*", "check_heap_object", "check_bytes_and_report", "object_err", "slab_err",
	"*_debug_processing", "fortify_*", "debug_*", "check_preemption_disabled",
	"this_cpu_preempt_check", "might_*", "schedule_bug", "lockdep_*", "check_noncircular",
	"check_prev*_add", "check_irq_usage", "check_deadlock", "validate_chain", "mark_lock*",
	"mark_usage", "register_lock_class", "assign_lock_key",
	/* Locks and waiting. */
	"lock_acquire*", "lock_release", "*raw_spin_*", "*raw_read_*", "*raw_write_*", "spin_*",
	"*queued_*lock_slowpath", "rt_spin_*", "mutex_*", "rt_mutex_*", "rwsem_*", "osq_lock",
	"down", "down_*", "up", "up_read", "up_write", "schedule", "schedule_timeout*",
	"schedule_preempt_*", "schedule_hrtimeout*", "io_schedule*", "preempt_schedule*",
	"cond_resched", "switch_to", "context_switch", "wait_for_common*", "wait_for_completion*",
	"*wait_on_bit*", "bit_wait*", "folio_wait_bit*", "wait_on_page_bit*", "percpu_rwsem_wait",
	"msleep*", "usleep_range*", "delay", "delay_*", "udelay", "const_udelay",
	/* Waking tasks, and timers and work that the caller owns. */
	"complete", "complete_all", "swake_up*", "wake_up", "wake_up_common*", "wake_up_process",
	"try_to_wake_up", "@(mod|add|del)_timer*", "timer_delete*", "lock_timer_base",
	"queue_?(delayed_)work?(_on)", "@(flush|cancel)_?(delayed_)work?(_sync|_timer)",
	/* Memory and strings. */
	"mem@(cpy|set|move|cmp|chr)*", "pi_*", "str?(n|l|s)@(len|cpy|cmp|cat|chr)", "sized_strscpy",
	"rep_movs_alternative", "copy_@(to|from)_user", "kmalloc*", "alloc_pages*",
	"prepare_alloc_pages", "fs_reclaim_acquire", "kvmalloc*", "krealloc*", "kmemdup*",
	"kstrdup*", "kfree", "kvfree", "kmem_cache_@(alloc|free)*", "slab_@(alloc|free)*",
	"free_to_partial_list",
};
/* clang-format on */

/* What a rebuild leaves of a name: not ".isra.0", ".cold" or ".llvm.123". */
static int stem_length(const char *function)
{
	return (int)strcspn(function + (*function == '.'), ".") + (*function == '.');
}

static bool is_helper(const struct ksym_report_frame *frame)
{
	char name[128];

	if (!frame->function)
		return true;

	/* Only the files tell whose that is, and a signature must not depend on them. */
	if (frame->is_after_last_call)
		return true;
	if (frame->module)
		return false;
	snprintf(name, sizeof(name), "%.*s", stem_length(frame->function), frame->function);

	const char *bare = name + strspn(name, "_.");

	for (size_t i = 0; i < KSYM_COUNT(helpers); i++)
		if ((!isalpha(*helpers[i]) || *helpers[i] == *bare) &&
		    fnmatch(helpers[i], bare, FNM_EXTMATCH) == 0)
			return true;
	return false;
}

size_t ksym_stack_skip_helpers(const struct ksym_stack *stack, size_t start)
{
	while (start < stack->count && is_helper(&stack->items[start]))
		start++;
	return start;
}

/* "f [module]", or an address. */
static const char *describe(struct ksym_report *report, const struct ksym_report_frame *frame)
{
	if (!frame->function)
		return ksym_report_take(report, ksym_format("0x%" PRIx64, frame->address.value));

	KSYM_FREED char *demangled = ksym_demangle(frame->function);
	const char *name = demangled ?: frame->function;
	const int length = demangled ? (int)strlen(name) : stem_length(name);

	return ksym_report_take(
		report, frame->module ? ksym_format("%.*s [%s]", length, name, frame->module) :
					ksym_format("%.*s", length, name));
}

/* Whether the instruction at the PC is itself what went wrong, and no check that reports it. */
static bool is_about_pc(const struct ksym_report *report)
{
	return report->has_pc && report->kind <= KSYM_OOPS && report->kind != KSYM_STACK_OVERFLOW;
}

static void set_title(struct ksym_report *report, bool names_place)
{
	const struct ksym_report_frame *pc = report->frames.items;
	char *title;

	if (!names_place)
		title = strdup(report->subject);
	else if (is_about_pc(report) && report->culprit)
		title = ksym_format("%s %s %s, called from %s", report->subject,
				    pc->function ? "in" : "at", describe(report, pc),
				    describe(report, pc + report->culprit));
	else
		title = ksym_format("%s %s %s", report->subject,
				    pc[report->culprit].function ? "in" : "at",
				    describe(report, pc + report->culprit));
	report->title = ksym_report_take(report, title);
}

static void append(char signature[static SIGNATURE_SIZE], const char *separator, int length,
		   const char *text)
{
	const size_t used = strlen(signature);

	snprintf(signature + used, SIGNATURE_SIZE - used, "%s%.*s", separator, length, text);
}

/* Words with digits are left out: they are addresses, counts and the like. */
static void append_words(char signature[static SIGNATURE_SIZE], const char *words)
{
	const char *separator = ":";

	for (struct ksym_bytes rest = ksym_bytes_of(words); rest.size;
	     rest = ksym_bytes_from(rest, 1)) {
		const struct ksym_bytes word = ksym_take_run(&rest, ksym_is_word_char);
		const char *start = (const char *)word.data;
		char *added = signature + strlen(signature);

		if (!word.size || strcspn(start, "0123456789") < word.size)
			continue;
		append(signature, separator, (int)word.size, start);
		for (; *added; added++)
			*added = (char)tolower((uint8_t)*added);
		separator = "-";
	}
}

static void append_function(char signature[static SIGNATURE_SIZE], const struct ksym_stack *stack,
			    size_t position)
{
	const char *function = position < stack->count ? stack->items[position].function : NULL;
	KSYM_FREED char *demangled = function ? ksym_demangle(function) : NULL;

	if (demangled)
		append(signature, ":", (int)strlen(demangled), demangled);
	else if (function)
		append(signature, ":", stem_length(function), function);
}

/* A check in the source tells one bug from another. A bad access is often the caller's fault. */
static void set_signature(struct ksym_report *report, bool names_place)
{
	const struct ksym_stack *stack = &report->frames;
	const char *detail = strchr(report->subject, ':');
	char signature[SIGNATURE_SIZE];

	snprintf(signature, sizeof(signature), "%s", ksym_report_kind_code(report->kind));
	if (detail)
		append_words(signature, detail);
	ksym_each(module, &report->modules)
		if (module->is_suspect)
			append(signature, ":", (int)strlen(module->name), module->name);

	/* A plain "BUG: ..." has said it all in its subject. The rest would name a task. */
	if (!stack->count && report->message && !(detail && report->kind == KSYM_BUG))
		append_words(signature, report->message);
	if (names_place)
		append_function(signature, stack, report->culprit);
	if (names_place && !report->source)
		append_function(signature, stack,
				ksym_stack_skip_helpers(stack, report->culprit + 1));

	/* Without a caller, all jumps to a bad address would be taken for one bug. */
	if (stack->count == 1 && !stack->items->function)
		append_function(signature, &(struct ksym_stack){ &report->pushed, 1, 1 }, 0);
	report->signature = ksym_report_keep(report, ksym_bytes_of(signature));
}

void ksym_report_name(struct ksym_report *report)
{
	const bool has_site = report->site < report->frames.count;
	const size_t start = has_site ? report->site : 0;
	const size_t culprit = ksym_stack_skip_helpers(&report->frames, start);

	/* A panic's reason says more than its caller does. */
	const bool names_place = report->frames.count && (report->kind != KSYM_PANIC || has_site);

	report->culprit = culprit < report->frames.count ? culprit : start;
	report->top = is_about_pc(report) ? 0 : report->culprit - (report->culprit > start);
	set_title(report, names_place);
	set_signature(report, names_place);
}
