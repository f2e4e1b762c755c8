/* What the words around a frame say of it: its role, and its address. */
#include "oops/log.h"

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

	if (!ksym_log_prefix_read(before).message.size)
		return true;

	/* Any other time or number. */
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

void ksym_log_frame_read_context(struct ksym_bytes text, size_t floor, struct ksym_log_frame *frame)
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
