#include "cli/print/fault.h"
#include "cli/print/frames.h"
#include "cli/print/json.h"
#include "cli/print/output.h"
#include "cli/print/triage.h"

static void json_stated(const char *key, struct ksym_stated number,
			void (*print)(const char *, uint64_t))
{
	if (number.is_known)
		print(key, number.value);
	else
		json_null(key);
}

static void json_seconds(const char *key, uint64_t time)
{
	json_word(key, time ? ksym_sprintf("%" PRIu64 ".%06u", time / 1000000,
					   (unsigned int)(time % 1000000)) :
			      "null");
}

static void json_report_frame(const char *key, const struct ksym_report_frame *frame,
			      const struct triage_view *view)
{
	const char *name = frame->function ? readable_name(frame->function) : NULL;
	struct frames found = { &frame->answer, .reason = frame->answer.reason };

	json_begin_object(key);
	json_stated("address", frame->address, json_address);
	json_string("symbol", name);
	json_stated("offset", (struct ksym_stated){ name && !frame->lacks_offset, frame->offset },
		    json_number);
	json_stated("size", (struct ksym_stated){ frame->size, frame->size }, json_number);
	json_string("module", frame->module);
	json_bool("return_address", frame->flags & KSYM_RETURN_ADDRESS);
	if (frame->position)
		json_string("log_position", frame->position);
	if (frame->answer.flags & KSYM_UNVERIFIED)
		json_bool("unverified", true);
	if (frame->kernel)
		frames_find(&found, frame->kernel, &frame->answer, frame->flags);
	json_frames(&found, view->shows_source ? frame->kernel : NULL);
	json_end_object();
}

static void json_stack(const char *key, const struct ksym_stack *stack,
		       const struct triage_view *view)
{
	json_begin_array(key);
	ksym_each(frame, stack)
		json_report_frame(NULL, frame, view);
	json_end_array();
}

static void json_fault(const struct ksym_report *report)
{
	const struct ksym_reported_access *fault = &report->fault;

	json_begin_object("fault");
	json_stated("address", fault->is_only_page ? (struct ksym_stated){ 0 } : fault->address,
		    json_address);
	if (fault->is_only_page)
		json_address("page", fault->address.value);
	json_string("access", ksym_access_code(fault->access));
	json_stated("size", (struct ksym_stated){ fault->size, fault->size }, json_number);
	json_fault_cause(report->cause, report->arch);
	json_end_object();
}

static void json_registers(const struct ksym_report *report)
{
	json_begin_array("registers");
	ksym_each(each, &report->registers) {
		json_begin_object(NULL);
		json_string("name", each->name);
		json_address("value", each->value);
		json_string("symbol", each->symbol);
		if (each->is_unverified)
			json_bool("unverified", true);
		json_end_object();
	}
	json_end_array();
}

static void json_letters(const char *key, const char *letters, const char *(*meaning)(char))
{
	json_begin_array(key);
	for (; *letters; letters++)
		json_string(NULL, meaning(*letters) ?: (char[]){ *letters, '\0' });
	json_end_array();
}

static void json_modules(const struct ksym_report *report)
{
	json_begin_array("modules");
	ksym_each(module, &report->modules) {
		json_begin_object(NULL);
		json_string("name", module->name);
		json_letters("flags", module->flags, ksym_module_flag_text);
		json_bool("in_stack", module->is_in_stack);
		json_bool("unloaded", module->is_unloaded);
		json_bool("suspect", module->is_suspect);
		json_end_object();
	}
	json_end_array();
}

void json_report(const struct ksym_report *report, const struct triage_view *view)
{
	json_begin_object(NULL);
	json_string("kind", ksym_report_kind_code(report->kind));
	json_string("title", report->title);
	json_string("signature", report->signature);
	json_number("count", report->count);
	if (report->first.file) {
		json_string("log_file", report->first.file);
		json_string("last_log_file", report->last.file);
	}
	json_number("log_line", report->first.line);
	json_number("last_log_line", report->last.line);
	json_seconds("time", report->first.time);
	json_seconds("last_time", report->last.time);
	json_bool("first", report->is_first_of_boot);
	json_string("comm", report->comm);
	json_stated("pid", report->pid, json_number);
	json_stated("cpu", report->cpu, json_number);
	json_string("message", report->message);
	json_string("source", report->source);
	json_bool("oops", report->is_oops);
	json_bool("mixed", report->is_mixed);
	json_string("panic", report->panic);
	if (report->taints)
		json_letters("taints", report->taints, ksym_taint_text);
	else
		json_null("taints");
	json_modules(report);
	json_fault(report);
	json_registers(report);
	if (report->link.function || report->link.is_raw)
		json_report_frame("link", &report->link, view);
	json_stack("frames", &report->frames, view);
	if (report->allocated.count)
		json_stack("allocated", &report->allocated, view);
	if (report->freed.count)
		json_stack("freed", &report->freed, view);
	json_end_object();
}
