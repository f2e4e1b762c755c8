/* Logs whose lines are not as the kernel printed them: doubled or reversed. */
#include "triage/private.h"

/* So many lines in a row that each come twice are no accident. */
#define DOUBLED_LINES 2

/* "<TASK>" or the PC may stand between a heading and its other frames. */
#define HEADING_REACH 3

/* Fewer may be the clocks of two CPUs, or excerpts. */
#define FEWEST_STEPS_BACK 10

static bool has_role(const struct ksym_log_frame *frame, enum ksym_frame_role role)
{
	return frame && frame->role == role;
}

bool ksym_order_is_echo(struct ksym_line_order *order, const struct message *message, uint64_t time)
{
	const uint64_t hash = ksym_hash_word(ksym_hash_bytes(message->line->text), time);

	if (hash != order->last_hash) {
		order->doubled_lines = order->copies % 2 ? order->doubled_lines + 1 : 0;
		order->last_hash = hash;
		order->copies = 0;
		return false;
	}

	/* A function that calls itself may be listed twice in one tick of the clock. */
	return ++order->copies % 2 &&
	       (order->doubled_lines >= DOUBLED_LINES || (time && message->wording));
}

static void note_stack(struct ksym_line_order *order, const struct message *message)
{
	const enum line_type type = message->wording ? message->wording->type : LINE_FACT;
	const bool is_frame = has_role(message->frames, KSYM_IN_TRACE) ||
			      has_role(message->frames, KSYM_UNRELIABLE);

	if (type == LINE_TRACE) {
		order->awaits_frames = true;
		order->had_frames_before = order->heading_reach;
	} else if (order->awaits_frames && (is_frame || type == LINE_TASK)) {
		order->stacks_after_heading += is_frame;
		order->stacks_before_heading += !is_frame && order->had_frames_before;
		order->awaits_frames = false;
	}
	if (is_frame)
		order->heading_reach = HEADING_REACH;
	else if (order->heading_reach)
		order->heading_reach--;
}

void ksym_order_add(struct ksym_line_order *order, const struct message *message, uint64_t time)
{
	note_stack(order, message);
	if (!time)
		return;
	order->steps_forward += order->time && time > order->time;
	order->steps_back += time < order->time;
	order->time = time;
}

bool ksym_order_is_reversed(const struct ksym_line_order *order)
{
	if (order->steps_back >= FEWEST_STEPS_BACK && order->steps_back > 2 * order->steps_forward)
		return true;
	return order->steps_back >= order->steps_forward &&
	       order->stacks_before_heading > order->stacks_after_heading;
}
