#include "base/demangle.h"
#include "kernel/query.h"
#include "oops/log.h"

/* Fewer digits are a constant, or the "[<0>]" of /proc/PID/stack. */
#define SHORTEST_ADDRESS 6

static bool is_path_char(uint8_t c)
{
	return !ksym_is_blank(c) && c != ':' && c != ')';
}

struct ksym_build_id ksym_logged_build_id(struct ksym_bytes hex)
{
	return ksym_skip(&hex, "1400000003000000474e5500") ? (struct ksym_build_id){ 0 } :
							     ksym_build_id_from_hex(hex);
}

/* " [module]" or " [module build-id]"; bcc writes " [kernel]" for none. */
static void take_module(struct ksym_bytes *rest, struct ksym_log_frame *frame)
{
	struct ksym_bytes after = *rest;

	ksym_take_run(&after, ksym_is_blank);
	if (!ksym_skip(&after, "[")) {
		frame->cut = ksym_skip(&after, ">") || ksym_skip(&after, "=") ?
				     KSYM_CUT_BEFORE_MODULE :
				     KSYM_NOT_CUT;
		return;
	}

	const struct ksym_bytes name = ksym_take_run(&after, ksym_is_module_char);
	const bool name_is_whole = ksym_take_run(&after, ksym_is_blank).size;
	const struct ksym_bytes id = ksym_take_run(&after, ksym_is_hex);
	const bool is_closed = ksym_skip(&after, "]");

	/* Mail wraps a line before the build-id, and a pager cuts it anywhere with a ">". */
	const bool is_cut = !is_closed && frame->size && ksym_skip(&after, ">");
	const bool is_open = is_cut || (!is_closed && frame->size && !after.size);

	if (is_open && !name_is_whole)
		frame->cut = KSYM_CUT_IN_MODULE;
	if (!name.size || name.size >= KSYM_MODULE_NAME_SIZE || !(is_open || is_closed) ||
	    ksym_bytes_equal(name, KSYM_LITERAL("inline")))
		return;

	/* Some reports follow a frame with its address. */
	if ((name.size == 8 || name.size == 16) && ksym_parse_hex(name, &(uint64_t){ 0 }))
		return;
	if (!ksym_bytes_equal(name, KSYM_LITERAL("kernel")))
		frame->module = name;
	if (is_closed) {
		frame->build_id = ksym_logged_build_id(id);
		*rest = after;
	}
}

void ksym_log_frame_read_module(struct ksym_bytes text, struct ksym_log_frame *frame)
{
	struct ksym_log_frame found = { 0 };
	struct ksym_bytes whole = ksym_text_unquote(text), rest = whole;
	const struct ksym_bytes id = ksym_take_run(&rest, ksym_is_hex);

	if (frame->cut && frame->module.size && id.size && ksym_skip(&rest, "]")) {
		frame->cut = KSYM_NOT_CUT;
		frame->build_id = ksym_logged_build_id(id);
	}
	take_module(&whole, &found);
	if (!whole.size && frame->name.size && !frame->module.size) {
		frame->module = found.module;
		frame->build_id = found.build_id;
	}
}

/* "file.c:12", as syzbot and ksym add it; the same in parentheses; or a remark of ksym's. */
static bool take_decoding(struct ksym_bytes *rest)
{
	struct ksym_bytes after = *rest;

	if (!ksym_take_run(&after, ksym_is_blank).size)
		return false;
	if (ksym_skip(&after, "(really ") || ksym_skip(&after, "(ambiguous") ||
	    ksym_skip(&after, "(unverified)")) {
		*rest = ksym_bytes_from(after, after.size);
		return true;
	}

	struct ksym_bytes path = ksym_take_run(&after, is_path_char);

	if (!ksym_cut(&path, ".c") && !ksym_cut(&path, ".h") && !ksym_cut(&path, ".S") &&
	    !ksym_cut(&path, ".rs"))
		return false;
	if (ksym_skip(&after, ":"))
		ksym_take_run(&after, ksym_is_digit);
	ksym_skip(&after, " (unverified)");
	*rest = after;
	return true;
}

/* A symbol, or a Rust path such as "<T as core::fmt::Debug>::fmt::{closure#0}". */
static struct ksym_bytes cut_name(struct ksym_bytes *before)
{
	struct ksym_bytes rest = *before;

	do {
		const size_t group = ksym_rust_group_size(rest);

		rest.size -= group;
		if (!group)
			ksym_cut_run(&rest, ksym_is_name_char);
	} while (before->size - rest.size < KSYM_NAME_LIMIT && ksym_cut(&rest, "::"));

	const struct ksym_bytes path = ksym_bytes_from(*before, rest.size);

	if (!ksym_find_text(path, "::").data)
		return ksym_cut_run(before, ksym_is_name_char);
	*before = rest;
	return path;
}

bool ksym_log_frame_read_around(struct ksym_bytes text, struct ksym_bytes before,
				struct ksym_bytes after, struct ksym_log_frame *frame)
{
	*frame = (struct ksym_log_frame){ .name = cut_name(&before) };
	take_module(&after, frame);
	frame->start = before.size;
	frame->end = text.size - after.size;
	ksym_log_frame_read_context(text, 0, frame);
	return frame->name.size;
}

/* The name whose "+" starts `rest`, which then moves past it. */
static bool take_named(struct ksym_bytes text, size_t floor, struct ksym_bytes *rest,
		       struct ksym_log_frame *frame)
{
	struct ksym_bytes before = { text.data, text.size - rest->size };
	const struct ksym_bytes name = cut_name(&before);

	ksym_skip(rest, "+");
	if (!name.size || name.size >= KSYM_NAME_LIMIT || ksym_is_digit(name.data[0]))
		return false;

	/* The kernel prints a size in hex, unlike "a+1/2" in prose. */
	const struct ksym_bytes numbers = *rest;

	if (!ksym_take_offset(rest, &frame->offset, &frame->size))
		return false;

	const struct ksym_bytes size =
		ksym_find_text(ksym_bytes_slice(numbers, 0, numbers.size - rest->size), "/");

	if (size.data && (!frame->size || size.data[0] != '0'))
		return false;
	take_module(rest, frame);
	frame->name = name;
	frame->start = before.size;
	frame->end = text.size - rest->size;
	frame->is_decoded = take_decoding(rest);
	if (frame->is_decoded && !frame->module.size)
		take_module(rest, frame);
	if (frame->size) {
		ksym_log_frame_read_context(text, floor, frame);
		return true;
	}

	/* Tracers print no sizes, and no prefixes either: a kernel's line without one was cut. */
	frame->role = KSYM_IN_TRACE;
	return !rest->size && !ksym_text_unquote(before).size;
}

/* What may follow an address that has no name. */
static bool ends_raw(struct ksym_bytes after, const struct ksym_log_frame *frame, bool bracketed)
{
	uint64_t next;

	/* s390 and powerpc enclose some, and so does arm. */
	if (!bracketed)
		ksym_skip(&after, ")");
	ksym_take_run(&after, ksym_is_blank);
	if (!after.size || ksym_skip(&after, "(unreliable)") || ksym_skip(&after, "(P"))
		return true;
	if (!bracketed)
		return false;

	/* Old x86 kernels print several in a line, and the PC twice. */
	if (ksym_skip(&after, "[<"))
		return ksym_parse_hex(ksym_take_run(&after, ksym_is_hex), &next) &&
		       next != frame->address;
	return ksym_skip(&after, ")") || ksym_skip(&after, "from [<") ||
	       ksym_skip(&after, "lr :") || ksym_skip(&after, "psr:");
}

/* Early in a boot, a pointer is printed as "(____ptrval____)". */
static bool is_placement_char(uint8_t c)
{
	return ksym_is_word_char(c) || c == '+' || c == '(' || c == ')';
}

/* OpenWrt follows an address with " [module@pointer+size]". */
static void take_placed_module(struct ksym_bytes *rest, struct ksym_log_frame *frame)
{
	struct ksym_bytes after = *rest;

	if (!ksym_skip(&after, " ["))
		return;

	const struct ksym_bytes name = ksym_take_run(&after, ksym_is_module_char);

	if (name.size >= KSYM_MODULE_NAME_SIZE || !ksym_skip(&after, "@"))
		return;
	ksym_take_run(&after, is_placement_char);
	if (ksym_skip(&after, "]")) {
		frame->module = name;
		*rest = after;
	}
}

/* The "[<address>]" or "0xaddress" that starts `rest`. */
static bool take_raw(struct ksym_bytes text, size_t floor, struct ksym_bytes *rest,
		     struct ksym_log_frame *frame)
{
	const size_t start = text.size - rest->size;
	const bool bracketed = ksym_skip(rest, "[<"), has_0x = ksym_skip(rest, "0x");
	const struct ksym_bytes digits = ksym_take_run(rest, ksym_is_hex);

	if (digits.size < SHORTEST_ADDRESS || !ksym_parse_hex(digits, &frame->address) ||
	    (bracketed && !ksym_skip(rest, ">]")))
		return false;
	take_placed_module(rest, frame);
	if (!ends_raw(*rest, frame, bracketed))
		return false;
	frame->is_bare = has_0x && !bracketed;
	frame->start = start;
	frame->end = text.size - rest->size;
	ksym_log_frame_read_context(text, floor, frame);
	return bracketed || (frame->role != KSYM_IN_PROSE && frame->role != KSYM_WARNING_SITE);
}

/* The plain hex number after a label. */
static bool read_register(struct ksym_bytes text, const char *label, enum ksym_frame_role role,
			  struct ksym_log_frame *frame)
{
	struct ksym_bytes rest = ksym_find_text(text, label);

	*frame = (struct ksym_log_frame){ .start = text.size - rest.size, .role = role };
	frame->end = frame->start + ksym_take_run(&rest, ksym_is_hex).size;
	return ksym_parse_hex(ksym_bytes_slice(text, frame->start, frame->end - frame->start),
			      &frame->address);
}

/* Reports that never name their PC: riscv's before Linux 5.12, and x86's early in the boot. */
static size_t find_registers(struct ksym_bytes text, struct ksym_log_frame frames[static 2])
{
	struct ksym_bytes before = text;

	ksym_cut_run(&before, ksym_is_hex);
	if (ksym_cut(&before, " sp : ") && read_register(text, "epc: ", KSYM_PC, frames))
		return read_register(text, " ra : ", KSYM_LINK_REGISTER, frames + 1) &&
				       frames[1].start > frames->end ?
			       2 :
			       1;
	return ksym_cut(&before, " cr2 0x") && read_register(text, " IP 10:", KSYM_PC, frames);
}

size_t ksym_log_frames_find(struct ksym_bytes text, struct ksym_log_frame *frames, size_t limit)
{
	static const bool may_mark_frame[256] = { ['+'] = true, ['<'] = true, ['x'] = true };
	size_t count = 0, floor = 0, done = 0;

	for (size_t i = 1; i < text.size; i++) {
		const uint8_t c = text.data[i];

		if (!may_mark_frame[c] ||
		    (c != '+' && (i == done || text.data[i - 1] != (c == 'x' ? '0' : '['))))
			continue;

		struct ksym_bytes rest = ksym_bytes_from(text, c == '+' ? i : i - 1);
		struct ksym_log_frame *frame = &frames[count];

		*frame = (struct ksym_log_frame){ 0 };
		if ((c == '+' ? take_named : take_raw)(text, floor, &rest, frame) &&
		    frame->start >= floor) {
			floor = frame->end;
			if (++count == limit)
				break;
		}
		done = text.size - rest.size;
		i = done - 1;
	}
	return count || limit < 2 ? count : find_registers(text, frames);
}
