#include "oops/mention.h"

#include "oops/words.h"
#include "symtab/table.h"

/* Fewer digits are a constant, or the "[<0>]" of /proc/PID/stack. */
#define SHORTEST_ADDRESS 6
#define MODULE_NAME_LIMIT 63

/* Keeps the work for each candidate independent of the length of its line. */
#define CONTEXT_LIMIT 256

/* What may stand before a mention, once any addresses are set aside. */
static const struct {
	const char *text;
	enum ksym_role role;
} labels[] = {
	{ "RIP", KSYM_PC },
	{ "EIP", KSYM_PC },
	{ "IP", KSYM_PC },
	{ "NIP", KSYM_PC },
	{ "pc", KSYM_PC },
	{ "epc", KSYM_PC },
	{ "sepc", KSYM_PC },
	{ "PSW", KSYM_PC },
	{ "PC is at", KSYM_PC },
	{ "EIP is at", KSYM_PC },
	{ "Function entered at", KSYM_PC },
	{ "idling at", KSYM_PC },
	{ "__irq_svc from", KSYM_PC },
	{ "__dabt_svc from", KSYM_PC },
	{ "__pabt_svc from", KSYM_PC },
	{ "__und_svc from", KSYM_PC },
	{ "lr", KSYM_LINK_REGISTER },
	{ "LR", KSYM_LINK_REGISTER },
	{ "ra", KSYM_LINK_REGISTER },
	{ "LR is at", KSYM_LINK_REGISTER },
};

/* Reports in which more words come between the label and the mention. */
static const struct {
	const char *start, *middle, *end;
	enum ksym_role role;
} reports[] = {
	{ "--- interrupt: ", "", " at", KSYM_PC },
	{ "MSR access error: ", " at rIP: ", "", KSYM_PC },
	{ "[Hardware Error]: ", "RIP", "{", KSYM_PC },
	{ "BUG: KFENCE: ", "", "read in", KSYM_PC },
	{ "BUG: KFENCE: ", "", "write in", KSYM_PC },
	{ "WARNING: ", " at", "", KSYM_WARNING_SITE },
};

static bool is_name_char(uint8_t c)
{
	return ksym_is_word_char(c) || c == '.' || c == '$';
}

static bool is_module_char(uint8_t c)
{
	return ksym_is_word_char(c) || c == '-';
}

static bool is_path_char(uint8_t c)
{
	return !ksym_is_blank(c) && c != ':' && c != ')';
}

static bool take_hex(struct ksym_bytes *rest, uint64_t *value)
{
	return (ksym_skip(rest, "0x") || ksym_skip(rest, "0X")) &&
	       ksym_parse_hex(ksym_take_run(rest, ksym_is_hex), value);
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

/* Cuts off x86's "0010:", or one of the two words of an s390 PSW. */
static bool cut_number(struct ksym_bytes *before, uint64_t *address)
{
	struct ksym_bytes rest = *before;
	const bool is_segment = ksym_cut(&rest, ":");
	const struct ksym_bytes word = ksym_cut_run(&rest, ksym_is_word_char);
	uint64_t value;

	if (word.size != (is_segment ? 4 : 16) || !ksym_parse_hex(word, &value) ||
	    (is_segment && word.data[0] != '0'))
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
	static const char *const endings[] = { "]", ";", "kernel:", "]:" };
	struct ksym_bytes rest = before;

	for (size_t i = 0; i < KSYM_COUNT(endings); i++)
		if (ksym_cut(&before, endings[i]))
			return true;
	if (ksym_cut(&rest, ">") && ksym_cut_run(&rest, ksym_is_digit).size)
		return true;

	/* "2027-01-02T08:26:36,123456+00:00" */
	const struct ksym_bytes time = ksym_cut_run(&before, is_time_char);

	return !ksym_text_unquote(before).size &&
	       (!time.size || ksym_is_digit(time.data[time.size - 1]));
}

static bool ends_in_words(struct ksym_bytes text, const char *words)
{
	return ksym_cut(&text, words) && !ksym_cut_run(&text, ksym_is_word_char).size;
}

static enum ksym_role role_after(struct ksym_bytes before)
{
	struct ksym_bytes label = before;

	ksym_cut(&label, ":");
	ksym_cut_run(&label, ksym_is_blank);
	for (size_t i = 0; i < KSYM_COUNT(labels); i++)
		if (ends_in_words(label, labels[i].text))
			return labels[i].role;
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
		ksym_cut_run(&before, is_name_char);
		ksym_cut_run(&before, ksym_is_blank);
	}
	return ends_in_prefix(before) ? KSYM_IN_TRACE : KSYM_IN_PROSE;
}

/* Reads backwards for the address and the role. */
static void read_context(struct ksym_bytes text, struct ksym_mention *mention)
{
	const uint32_t start = mention->whole.start,
		       reach = (uint32_t)ksym_min(start, CONTEXT_LIMIT);
	struct ksym_bytes before = ksym_bytes_slice(text, start - reach, reach);
	struct ksym_bytes after = ksym_bytes_from(text, mention->whole.end);
	bool doubted = false, enclosed;

	for (uint64_t address = 0;; mention->address = mention->address ?: address) {
		enclosed = ksym_cut(&before, "(");
		ksym_cut_run(&before, ksym_is_blank);
		doubted |= ksym_cut(&before, "?");
		ksym_cut_run(&before, ksym_is_blank);
		if (!cut_bracketed(&before, &address) && !cut_number(&before, &address))
			break;
	}
	mention->role = role_after(before);
	ksym_take_run(&after, ksym_is_blank);
	if (ksym_skip(&after, "(P") || ksym_skip(&after, ") from "))
		mention->role = KSYM_PC;
	else if (doubted || (enclosed && mention->role == KSYM_IN_TRACE) ||
		 ksym_skip(&after, "(unreliable)"))
		mention->role = KSYM_UNRELIABLE;
}

static uint32_t position_of(struct ksym_bytes text, struct ksym_bytes rest)
{
	return (uint32_t)(text.size - rest.size);
}

/* " [module]" or " [module build-id]"; bcc writes " [kernel]" for none. */
static void take_module(struct ksym_bytes text, struct ksym_bytes *rest,
			struct ksym_mention *mention)
{
	struct ksym_bytes after = *rest;

	ksym_take_run(&after, ksym_is_blank);
	if (!ksym_skip(&after, "["))
		return;

	const uint32_t start = position_of(text, after);
	const struct ksym_bytes name = ksym_take_run(&after, is_module_char);

	ksym_take_run(&after, ksym_is_blank);

	const struct ksym_bytes id = ksym_take_run(&after, ksym_is_hex);

	/* Mail wraps a line before the build-id. */
	const bool is_wrapped = !after.size && !id.size && mention->size;

	if (!name.size || name.size > MODULE_NAME_LIMIT ||
	    !(is_wrapped || ksym_skip(&after, "]")) ||
	    ksym_bytes_equal(name, KSYM_LITERAL("inline")))
		return;
	if (!ksym_bytes_equal(name, KSYM_LITERAL("kernel")))
		mention->module = (struct ksym_stretch){ start, start + (uint32_t)name.size };
	mention->build_id = ksym_logged_build_id(id);
	if (!is_wrapped)
		*rest = after;
}

bool ksym_mention_read_module(struct ksym_bytes text, struct ksym_mention *mention)
{
	struct ksym_bytes rest = ksym_text_unquote(text);

	take_module(text, &rest, mention);
	return mention->module.end && !rest.size;
}

/* "file.c:12", as syzbot and ksym add it; the same in parentheses; or a remark of ksym's. */
static bool take_decoding(struct ksym_bytes *rest)
{
	struct ksym_bytes after = *rest;

	if (!ksym_take_run(&after, ksym_is_blank).size)
		return false;
	if (ksym_skip(&after, "(really ") || ksym_skip(&after, "(ambiguous")) {
		*rest = ksym_bytes_from(after, after.size);
		return true;
	}

	struct ksym_bytes path = ksym_take_run(&after, is_path_char);

	if (!ksym_cut(&path, ".c") && !ksym_cut(&path, ".h") && !ksym_cut(&path, ".S") &&
	    !ksym_cut(&path, ".rs"))
		return false;
	if (ksym_skip(&after, ":"))
		ksym_take_run(&after, ksym_is_digit);
	*rest = after;
	return true;
}

/* The name whose "+" starts `rest`, which then moves past it. */
static bool take_named(struct ksym_bytes text, struct ksym_bytes *rest,
		       struct ksym_mention *mention)
{
	const uint32_t plus = position_of(text, *rest);
	struct ksym_bytes before = ksym_bytes_slice(text, 0, plus);
	const struct ksym_bytes name = ksym_cut_run(&before, is_name_char);

	ksym_skip(rest, "+");
	if (!name.size || name.size >= KSYM_NAME_LIMIT || ksym_is_digit(name.data[0]))
		return false;
	if (!take_hex(rest, &mention->offset) &&
	    !ksym_parse_number(ksym_take_run(rest, ksym_is_digit), &mention->offset))
		return false;
	if (ksym_skip(rest, "/") && (!take_hex(rest, &mention->size) || !mention->size))
		return false;
	take_module(text, rest, mention);
	mention->name = (struct ksym_stretch){ (uint32_t)before.size, plus };
	mention->whole = (struct ksym_stretch){ mention->name.start, position_of(text, *rest) };
	mention->is_decoded = take_decoding(rest);
	if (mention->is_decoded && !mention->module.end)
		take_module(text, rest, mention);
	if (mention->size) {
		read_context(text, mention);
		return true;
	}

	/* Tracers print no sizes, and no prefixes either: a kernel's line without one was cut. */
	mention->role = KSYM_IN_TRACE;
	return !rest->size && !ksym_text_unquote(before).size;
}

/* What may follow an address that has no name. */
static bool ends_raw(struct ksym_bytes after, const struct ksym_mention *mention, bool bracketed)
{
	uint64_t next;

	ksym_take_run(&after, ksym_is_blank);
	if (!after.size || ksym_skip(&after, "(unreliable)") || ksym_skip(&after, "(P"))
		return true;
	if (!bracketed)
		return false;

	/* Old x86 kernels print several in a line, and the PC twice. */
	if (ksym_skip(&after, "[<"))
		return ksym_parse_hex(ksym_take_run(&after, ksym_is_hex), &next) &&
		       next != mention->address;
	return ksym_skip(&after, ")") || ksym_skip(&after, "from [<") ||
	       ksym_skip(&after, "lr :") || ksym_skip(&after, "psr:");
}

/* The "[<address>]" or "0xaddress" that starts `rest`. */
static bool take_raw(struct ksym_bytes text, struct ksym_bytes *rest, struct ksym_mention *mention)
{
	const uint32_t start = position_of(text, *rest);
	const bool bracketed = ksym_skip(rest, "[<");

	ksym_skip(rest, "0x");

	const struct ksym_bytes digits = ksym_take_run(rest, ksym_is_hex);

	if (digits.size < SHORTEST_ADDRESS || !ksym_parse_hex(digits, &mention->address) ||
	    (bracketed && !ksym_skip(rest, ">]")))
		return false;

	/* s390 and powerpc enclose some, and so does arm. */
	struct ksym_bytes after = *rest;

	if (!bracketed)
		ksym_skip(&after, ")");
	if (!ends_raw(after, mention, bracketed))
		return false;
	mention->whole = (struct ksym_stretch){ start, position_of(text, *rest) };
	read_context(text, mention);
	return bracketed || (mention->role != KSYM_IN_PROSE && mention->role != KSYM_WARNING_SITE);
}

size_t ksym_mentions_find(struct ksym_bytes text,
			  struct ksym_mention mentions[static KSYM_MENTION_LIMIT])
{
	size_t count = 0;

	for (size_t i = 0; i + 1 < text.size && count < KSYM_MENTION_LIMIT; i++) {
		const uint8_t c = text.data[i], next = text.data[i + 1];

		if (c != '+' && !(c == '[' && next == '<') && !(next == 'x' && c == '0'))
			continue;

		struct ksym_bytes rest = ksym_bytes_from(text, i);
		struct ksym_mention *mention = &mentions[count];

		*mention = (struct ksym_mention){ 0 };
		if ((c == '+' ? take_named : take_raw)(text, &rest, mention) &&
		    (!count || mention->whole.start >= mentions[count - 1].whole.end))
			count++;
		i = position_of(text, rest) - 1;
	}
	return count;
}
