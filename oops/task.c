/* What the earlier lines of one task, or of one CPU in an interrupt, say about its next frames. */
#include "oops/log.h"

#define I386_KERNEL_START 0xc0000000

struct ksym_log_task *ksym_log_find_task(struct ksym_log *log, uint64_t caller)
{
	struct ksym_log_task *oldest = log->tasks;

	/* A line without a caller id is the rest of one that was wrapped. */
	if (log->task && (!caller || log->task->caller == caller))
		return log->task;
	for (struct ksym_log_task *task = log->tasks; task < log->tasks + log->task_count; task++) {
		if (task->caller == caller)
			return log->task = task;
		oldest = task->latest < oldest->latest ? task : oldest;
	}
	if (log->task_count < KSYM_COUNT(log->tasks))
		oldest = &log->tasks[log->task_count++];
	*oldest = (struct ksym_log_task){ .caller = caller };
	return log->task = oldest;
}

/* The first exact PC of the task's report, if its line still waits. */
static struct ksym_log_frame *held_pc(struct ksym_log *log)
{
	const struct ksym_log_line *line = ksym_log_held_line(log, log->task->report.pc_line);

	return line && line->frame_count == 1 ? line->frames : NULL;
}

/* "Oops: 0000 [#2] SMP", or s390's "illegal operation: 0001 ilc:1 [#1]" */
uint64_t ksym_log_oops_number(struct ksym_bytes text, struct ksym_bytes *before)
{
	struct ksym_bytes after = ksym_find_text(text, "#");
	uint64_t number;

	*before = (struct ksym_bytes){ text.data, text.size - after.size };
	if (!after.data || !ksym_cut(before, " [#") ||
	    !ksym_parse_number(ksym_take_run(&after, ksym_is_digit), &number))
		return 0;
	return ksym_skip(&after, "]") ? number : 0;
}

static void read_oops_header(struct ksym_log_report *report, struct ksym_bytes text)
{
	struct ksym_bytes before;
	const uint64_t number = ksym_log_oops_number(text, &before);
	uint64_t length, code;

	if (!number)
		return;
	*report = (struct ksym_log_report){ .oops_number = number,
					    .trap_is_past = ksym_find_text(before, "int3: ").data };
	if (ksym_parse_number(ksym_cut_run(&before, ksym_is_digit), &length) &&
	    ksym_cut(&before, " ilc:") &&
	    ksym_parse_hex(ksym_cut_run(&before, ksym_is_hex), &code)) {
		report->trap_size = 2 * length;
		report->trap_is_past = length && ksym_s390.pc_is_past_trap(code);
	}
}

/* x86 lists the modules after the PC of an oops, and before that of a warning. */
static void read_last_unloaded(struct ksym_log *log, struct ksym_bytes text)
{
	struct ksym_log_report *report = &log->task->report;
	struct ksym_log_frame *pc = held_pc(log);
	struct ksym_bytes before = text;
	struct ksym_log_module module;

	ksym_cut_at_last(&before, '[');
	text = ksym_bytes_from(text, before.size);
	if (!ksym_log_take_module(&text, &module) || !module.is_unloaded)
		return;
	snprintf(report->unloaded, sizeof(report->unloaded), "%.*s", (int)module.name.size,
		 module.name.data);
	if (pc && report->oops_number)
		memcpy(pc->unloaded, report->unloaded, sizeof(pc->unloaded));
}

/* crash follows "[exception RIP: f+655]" with the registers. */
static void read_crash_rip(struct ksym_log *log, struct ksym_bytes text)
{
	const struct ksym_log_line *line = ksym_log_held_line(log, log->task->latest);

	text = ksym_text_unquote(text);
	if (ksym_skip(&text, "RIP:") &&
	    ksym_parse_hex(ksym_text_word(&text), &log->task->pc_address) && line && line->frames)
		line->frames->address = log->task->pc_address;
}

static void read_other_line(struct ksym_log *log, struct ksym_bytes text)
{
	struct ksym_log_task *task = log->task;
	struct ksym_bytes rest = text;

	if (task->printer == KSYM_BY_DEBUGGER && task->pcs_in_a_row)
		read_crash_rip(log, text);
	read_oops_header(&task->report, text);
	if (ksym_cut(&rest, "Call Trace:") || ksym_cut(&rest, "Call trace:")) {
		task->in_kernel_trace = true;
	} else if (ksym_cut(&rest, "</TASK>") || ksym_cut(&rest, "@[")) {
		task->in_kernel_trace = false;
	} else if (ksym_cut(&rest, "]---")) {
		task->in_kernel_trace = false;
		task->first_oops_is_next = task->report.oops_number > 1;
		task->report = (struct ksym_log_report){ 0 };
	} else if (ksym_cut(&rest, "]")) {
		read_last_unloaded(log, text);
	}

	/* crash may show the stack or a source line between two frames. */
	task->next_is_pc &= task->printer == KSYM_BY_DEBUGGER;
}

static uint64_t hash_place(const struct ksym_log_frame *frame, uint64_t distance)
{
	return ksym_hash_word(ksym_hash_bytes(frame->name),
			      (frame->name.size ? frame->offset : frame->address) + distance);
}

static void add_pc(struct ksym_log *log, struct ksym_bytes text, struct ksym_log_frame *frame)
{
	struct ksym_log_task *task = log->task;
	struct ksym_log_report *report = &task->report;

	/* An s390 warning is a monitor call, which is complete when it traps. */
	frame->is_past = report->trap_is_past ||
			 (report->has_warned && ksym_find_text(text, "Krnl PSW").data);
	memcpy(frame->unloaded, report->unloaded, sizeof(frame->unloaded));
	report->pc_line = report->pc_line ?: log->added + 1;
	report->pc_count++;
	report->trap_is_past = report->has_warned = false;
	task->pc = hash_place(frame, 0);
	task->pc_function = ksym_hash_bytes(frame->name);
	task->pc_address = frame->address;
	task->pc_is_past = frame->is_past;
	task->pc_leads_trace = true;
	task->next_is_pc = false;
}

static bool repeats_pc(struct ksym_log *log, struct ksym_log_frame *frame)
{
	struct ksym_log_task *task = log->task;

	if (hash_place(frame, 0) == task->pc ||
	    (frame->address && frame->address == task->pc_address)) {
		frame->is_past = task->pc_is_past;
		return true;
	}

	/* Without the registers, only the function shows that crash's next frame is the PC. */
	if (frame->function.size && !task->pc_address && task->pc_leads_trace) {
		task->pc_leads_trace = false;
		return ksym_hash_bytes(frame->function) == task->pc_function;
	}

	/* s390 steps back from a protection fault. Recent kernels print the earlier PSW. */
	if (!task->report.trap_size || hash_place(frame, task->report.trap_size) != task->pc)
		return false;

	struct ksym_log_frame *pc = held_pc(log);

	if (pc)
		pc->is_past = true;
	return true;
}

/* Finds the frames of a trace that are exact PCs, and do not say so. */
static void add_traced_frame(struct ksym_log *log, struct ksym_log_frame *frame)
{
	struct ksym_log_task *task = log->task;
	const bool is_sampled =
		frame->printer == KSYM_BY_SAMPLER ||
		(frame->printer == KSYM_BY_KERNEL && frame->name.size && !frame->size);
	const bool was_interrupted = task->next_is_pc && !frame->starts_stack;

	if ((task->pc_leads_trace && repeats_pc(log, frame)) || was_interrupted ||
	    (is_sampled && !task->in_stack))
		frame->role = KSYM_PC;

	/* Joined /proc/PID/stack files do not show where one ends, which may be at an entry. */
	frame->starts_stack = was_interrupted && frame->printer == KSYM_BY_PROCFS;
	task->pc_leads_trace = task->report.has_warned = false;
	task->next_is_pc = ksym_arch_is_interrupt_entry(
		log->boot->arch, frame->name.size ? frame->name : frame->function);
}

/* An x86 trace ends with the registers of the program that entered the kernel. */
static bool is_user_pc(struct ksym_log_task *task, struct ksym_bytes text,
		       const struct ksym_log_frame *pc)
{
	task->in_32_bit_mode = ksym_find_text(text, " 0023:").data;
	task->in_user_mode =
		task->in_32_bit_mode || ksym_find_text(text, " 0033:").data ||
		ksym_find_text(text, " e033:0x").data ||
		(ksym_find_text(text, "EIP: 0x").data && pc->address < I386_KERNEL_START);
	return task->in_user_mode;
}

/* The kernel gives every frame a size, so in its traces one that ends at the offset was cut. */
static bool is_cut_in_offset(struct ksym_log_task *task, struct ksym_bytes text,
			     const struct ksym_log_frame *frame)
{
	if (frame->printer >= KSYM_BY_SAMPLER)
		return false;
	if (frame->name.size && !frame->size)
		return task->in_kernel_trace && frame->name.data[frame->name.size + 1] == '0' &&
		       ksym_is_hex(text.data[frame->end - 1]);
	task->in_kernel_trace = true;
	return false;
}

size_t ksym_log_task_add(struct ksym_log *log, struct ksym_log_line *line,
			 struct ksym_log_frame *frames, size_t count)
{
	struct ksym_log_task *task = log->task;
	const struct ksym_bytes text = line->text;
	const bool is_pc = count == 1 && frames->role == KSYM_PC;

	/* x86 ends every oops with the registers of the first. */
	task->repeats_first_oops =
		task->first_oops_is_next && is_pc && ksym_find_text(text, "IP: ").data;
	task->first_oops_is_next = false;
	line->repeats_first_oops = task->repeats_first_oops && !ksym_find_text(text, " (the ").data;
	if (task->repeats_first_oops || (is_pc && is_user_pc(task, text, frames)) ||
	    (count && is_cut_in_offset(task, text, frames)))
		count = 0;
	if (!count)
		read_other_line(log, text);
	for (struct ksym_log_frame *frame = frames; frame < frames + count; frame++) {
		task->printer = frame->printer;
		if (frame->role == KSYM_PC)
			add_pc(log, text, frame);
		else if (frame->role == KSYM_IN_TRACE)
			add_traced_frame(log, frame);
		else if (frame->role == KSYM_UNRELIABLE && repeats_pc(log, frame))
			frame->role = KSYM_PC;
		else if (frame->role == KSYM_WARNING_SITE)
			task->report = (struct ksym_log_report){ .has_warned = true };
	}
	task->pcs_in_a_row = count && is_pc ? task->pcs_in_a_row + 1 : 0;
	task->in_stack = count;
	return count;
}
