#include "base/demangle.h"
#include "kernel/query.h"
#include "oops/log.h"

/* Fewer digits are a constant, or the "[<0>]" of /proc/PID/stack. */
#define SHORTEST_ADDRESS 6

/* Keeps the work for each candidate independent of the length of its line. */
#define CONTEXT_LIMIT 256

/* What may stand before a frame, once any addresses are set aside. */
static const char *const pc_labels[] = {
	"RIP", "EIP",	 "IP",	"NIP", "pc",	    "epc", "sepc",
	"EPC", "ErrEPC", "ERA", "PSW", "TCRestart", NULL,
};
static const char *const pc_phrases[] = {
	"PC is at",
	"EIP is at",
	"IP is at",
	"IP was at",
	"BUG at",
	"CFI failure at",
	"LOCKUP @",
	"instruction at",
	"Function entered at",
	"idling at",
	"__irq_svc from",
	"__dabt_svc from",
	"__pabt_svc from",
	"__und_svc from",
	"Missing ENDBR",
	"unexpected op at",
	"code mismatch at",
	"patch-site",
	"wrong register at",
	"hash found at",
	"return thunk",
	"mapping at address",
	NULL,
};
static const char *const link_labels[] = { "lr", "LR", "ra", "LR is at", "LR =", NULL };

/* Reports in which more words come between the label and the frame. */
static const struct {
	const char *start, *middle, *end;
	enum ksym_frame_role role;
} reports[] = {
	{ "--- interrupt: ", "", " at", KSYM_PC },
	{ "MSR access error: ", " at rIP: ", "", KSYM_PC },
	{ "[Hardware Error]: ", "RIP", "{", KSYM_PC },
	{ "BUG: KFENCE: ", "", "read in", KSYM_PC },
	{ "BUG: KFENCE: ", "", "write in", KSYM_PC },
	{ "UBSAN: ", "", " at", KSYM_PC },
	{ "Bad FPU state ", "", " at", KSYM_PC },
	{ "nVHE hyp ", "", " at:", KSYM_PC },
	{ "exception during handler: ", "", " near", KSYM_PC },
	{ "unexpected static_call ", "", " at", KSYM_PC },
	{ "Expected nop after call", "", " at", KSYM_PC },
	{ "UV: ", "", "", KSYM_PC },
	{ "WARNING: ", " at", "", KSYM_WARNING_SITE },
};

static bool is_path_char(uint8_t c)
{
	return !ksym_is_blank(c) && c != ':' && c != ')';
}

struct ksym_build_id ksym_logged_build_id(struct ksym_bytes hex)
{
	return ksym_skip(&hex, "1400000003000000474e5500") ? (struct ksym_build_id){ 0 } :
							     ksym_build_id_from_hex(hex);
}

/* Cuts "[<address>]", or powerpc's "[address]", off the end. */
static bool cut_bracketed(struct ksym_bytes *before, uint64_t *address)
{
	struct ksym_bytes rest = *before;
	const bool angled = ksym_cut(&rest, ">]");

	if (!angled && !ksym_cut(&rest, "]"))
		return false;

	const struct ksym_bytes digits = ksym_cut_run(&rest, ksym_is_hex);

	if (!ksym_cut(&rest, angled ? "[<" : "[") || (!angled && digits.size % 8) ||
	    !ksym_parse_hex(digits, address))
		return false;
	*before = rest;
	return true;
}

/* Cuts off x86's "0010:", which under Xen is "e030:", or the value of a register. */
static bool cut_number(struct ksym_bytes *before, uint64_t *address)
{
	struct ksym_bytes rest = *before;
	const bool is_segment = ksym_cut(&rest, ":");
	const struct ksym_bytes word = ksym_cut_run(&rest, ksym_is_word_char);
	const bool is_value = word.size == 16 ||
			      (word.size == 8 && ksym_bytes_end_with(rest, KSYM_LITERAL(": ")));
	uint64_t value;

	if (!(is_segment ? word.size == 4 : is_value) || !ksym_parse_hex(word, &value) ||
	    (is_segment && word.data[0] != '0' && word.data[0] != 'e'))
		return false;
	*address = is_segment ? 0 : value;
	*before = rest;
	return true;
}

static bool is_time_char(uint8_t c)
{
	return ksym_is_digit(c) || (c && strchr("-:.,+T", c));
}

/* How the prefixes of logs end, as in "[ 1.0]", "kernel:", "6,1,2,-;" or "<4>". */
static bool ends_in_prefix(struct ksym_bytes before)
{
	struct ksym_bytes rest = before;

	if (ksym_cut(&rest, "]") || ksym_cut(&rest, ";") || ksym_cut(&rest, "kernel:") ||
	    ksym_cut(&rest, "]:") || ksym_cut(&rest, "=>") || ksym_cut(&rest, "Call Trace:") ||
	    ksym_cut(&rest, "Call trace:") || ksym_cut(&rest, "<TASK>") ||
	    ksym_cut(&rest, "IRQ>") ||
	    (ksym_cut(&rest, ">") && ksym_cut_run(&rest, ksym_is_digit).size))
		return true;

	/* "2027-01-02T08:26:36,123456+00:00" */
	const struct ksym_bytes time = ksym_cut_run(&before, is_time_char);

	return !ksym_text_unquote(before).size &&
	       (!time.size || ksym_is_digit(time.data[time.size - 1]));
}

static bool ends_in_label(struct ksym_bytes text, const char *const *labels)
{
	ksym_cut(&text, ":");
	ksym_cut_run(&text, ksym_is_blank);
	for (struct ksym_bytes rest = text; *labels; labels++, rest = text)
		if (ksym_cut(&rest, *labels) && !ksym_cut_run(&rest, ksym_is_word_char).size)
			return true;
	return false;
}

static enum ksym_frame_role role_after(struct ksym_bytes before)
{
	/* Most frames follow just a time, which is too short to hold a label as well. */
	if (before.size <= strlen("<4>[123456.123456]") &&
	    (!before.size || ksym_bytes_end_with(before, KSYM_LITERAL("]"))))
		return KSYM_IN_TRACE;
	if (ends_in_label(before, pc_labels) || ends_in_label(before, pc_phrases))
		return KSYM_PC;
	if (ends_in_label(before, link_labels))
		return KSYM_LINK_REGISTER;
	for (size_t i = 0; i < KSYM_COUNT(reports); i++) {
		struct ksym_bytes rest = ksym_find_text(before, reports[i].start);

		if (rest.data && ksym_cut(&rest, reports[i].end) &&
		    (!*reports[i].middle || ksym_find_text(rest, reports[i].middle).data))
			return reports[i].role;
	}

	/* arm prints "callee from frame", or "(callee) from frame". */
	if (ksym_cut(&before, " from")) {
		if (ksym_cut(&before, ")"))
			return KSYM_IN_TRACE;
		ksym_cut_run(&before, ksym_is_name_char);
		ksym_cut_run(&before, ksym_is_blank);
	}
	return ends_in_prefix(before) ? KSYM_IN_TRACE : KSYM_IN_PROSE;
}

bool ksym_log_frame_is_in_event(struct ksym_bytes text, const struct ksym_log_frame *frame)
{
	const struct ksym_bytes head = { text.data, ksym_min(frame->start, CONTEXT_LIMIT) };

	for (struct ksym_bytes rest = head; (rest = ksym_find_text(rest, ": ")).data;) {
		struct ksym_bytes before = { head.data, head.size - rest.size - strlen(": ") };

		if (ksym_cut_run(&before, ksym_is_digit).size >= 6 && ksym_cut(&before, ".") &&
		    ksym_cut_run(&before, ksym_is_digit).size && ksym_cut(&before, " "))
			return true;
	}
	return false;
}

/* Reads backwards for the address and the role, as far as the end of the frame before. */
static void read_context(struct ksym_bytes text, size_t floor, struct ksym_log_frame *frame)
{
	const size_t reach = ksym_min(frame->start - ksym_min(floor, frame->start), CONTEXT_LIMIT);
	struct ksym_bytes before = ksym_bytes_slice(text, frame->start - reach, reach);
	struct ksym_bytes after = ksym_bytes_from(text, frame->end);
	bool doubted = false, enclosed;

	/* A mark such as "(unreliable)" then follows the position. */
	if (frame->is_decoded)
		after = ksym_cut_at_last(&after, ' ');
	if (ksym_cut(&before, "[<0>] "))
		frame->printer = KSYM_BY_PROCFS;

	/* A kprobe's event has the probed instruction in parentheses. */
	const bool is_probe = ksym_bytes_end_with(before, KSYM_LITERAL(": (")) &&
			      ksym_bytes_start_with(after, KSYM_LITERAL(")")) &&
			      ksym_log_frame_is_in_event(text, frame);

	for (uint64_t address = 0;; frame->address = frame->address ?: address) {
		enclosed = ksym_cut(&before, "(");
		ksym_cut_run(&before, ksym_is_blank);
		doubted |= ksym_cut(&before, "?");
		ksym_cut_run(&before, ksym_is_blank);
		if (!cut_bracketed(&before, &address) && !cut_number(&before, &address))
			break;
	}
	frame->role = frame->printer == KSYM_BY_PROCFS ? KSYM_IN_TRACE : role_after(before);
	ksym_take_run(&after, ksym_is_blank);
	if (is_probe || ksym_skip(&after, "(P") || ksym_skip(&after, ") from "))
		frame->role = KSYM_PC;
	else if (doubted || (enclosed && frame->role == KSYM_IN_TRACE) ||
		 ksym_skip(&after, "(unreliable)"))
		frame->role = KSYM_UNRELIABLE;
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
	read_context(text, 0, frame);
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
		read_context(text, floor, frame);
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
	read_context(text, floor, frame);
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
