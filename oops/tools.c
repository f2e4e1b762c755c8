/* Frames as other programs print them: crash, perf script, bcc, bpftrace and trace-cmd. */
#include "kernel/query.h"
#include "oops/log.h"

static bool is_word(struct ksym_bytes word, const char *wanted)
{
	return ksym_bytes_equal(word, ksym_bytes_of(wanted));
}

static struct ksym_bytes cut_word(struct ksym_bytes *text)
{
	const struct ksym_bytes word = ksym_cut_run(text, ksym_is_not_blank);

	ksym_cut_run(text, ksym_is_blank);
	return word;
}

static bool strip(struct ksym_bytes *word, const char *open, const char *close)
{
	struct ksym_bytes inside = *word;

	if (!ksym_skip(&inside, open) || !ksym_cut(&inside, close))
		return false;
	*word = inside;
	return true;
}

/* "f+655", "f+0x28f" or just "f". */
static bool read_symbol(struct ksym_bytes word, struct ksym_log_frame *frame)
{
	const struct ksym_bytes name = ksym_take_run(&word, ksym_is_name_char);

	if (!name.size || name.size >= KSYM_NAME_LIMIT || ksym_is_digit(name.data[0]))
		return false;
	*(word.size ? &frame->name : &frame->function) = name;
	return !word.size || (ksym_skip(&word, "+") &&
			      ksym_take_offset(&word, &frame->offset, &frame->size) && !word.size);
}

static bool read_module(struct ksym_bytes name, struct ksym_log_frame *frame)
{
	struct ksym_bytes rest = name;

	ksym_take_run(&rest, ksym_is_module_char);
	if (rest.size || !name.size || name.size >= KSYM_MODULE_NAME_SIZE)
		return false;
	if (!is_word(name, "kernel"))
		frame->module = name;
	return true;
}

/* Nothing more, or "[module]". */
static bool read_ending(struct ksym_bytes rest, struct ksym_log_frame *frame)
{
	rest = ksym_text_trim(rest);
	return !rest.size || (strip(&rest, "[", "]") && read_module(rest, frame));
}

/* Each reader returns the word with which the frame starts, or NULL. */

/* "3 [ffffc90000123e10] f at ffffffffb0249baf [module]", which follows a "#" */
static const uint8_t *read_crash_frame(struct ksym_bytes rest, struct ksym_log_frame *frame)
{
	const struct ksym_bytes level = ksym_text_word(&rest);
	struct ksym_bytes stack = ksym_text_word(&rest);
	const struct ksym_bytes symbol = ksym_text_word(&rest);

	frame->printer = KSYM_BY_DEBUGGER;
	frame->starts_stack = is_word(level, "0");
	if (ksym_cut(&rest, "(unreliable)"))
		frame->role = KSYM_UNRELIABLE;
	if (!strip(&stack, "[", "]") || !is_word(ksym_text_word(&rest), "at") ||
	    !read_symbol(symbol, frame) || !ksym_parse_hex(ksym_text_word(&rest), &frame->address))
		return NULL;
	return read_ending(rest, frame) ? symbol.data : NULL;
}

/* "[exception RIP: f+655]", ppc64's "[NIP  : f+12]", or arm64's "PC: ffff800080249bac  [f+12]" */
static const uint8_t *read_crash_register(struct ksym_bytes rest, struct ksym_log_frame *frame)
{
	const bool is_enclosed = ksym_skip(&rest, "[");

	if (ksym_skip(&rest, "LR"))
		frame->role = KSYM_LINK_REGISTER;
	else if (ksym_skip(&rest, "exception RIP") || ksym_skip(&rest, "NIP") ||
		 ksym_skip(&rest, "PC"))
		frame->role = KSYM_PC;
	else
		return NULL;
	ksym_take_run(&rest, ksym_is_blank);
	if (!ksym_skip(&rest, ":") ||
	    !(is_enclosed || ksym_parse_hex(ksym_text_word(&rest), &frame->address)))
		return NULL;

	struct ksym_bytes symbol = ksym_text_word(&rest);

	frame->printer = KSYM_BY_DEBUGGER;
	if (!strip(&symbol, is_enclosed ? "" : "[", "]") || !read_symbol(symbol, frame))
		return NULL;

	/* crash leaves out an offset of 0. */
	if (frame->function.size)
		frame->name = frame->function;
	frame->function.size = 0;
	return read_ending(rest, frame) ? symbol.data : NULL;
}

/* ftrace's "f <ffffffffb0249baf>" or trace-cmd's "f (ffffffffb0249baf)", which follow a "=>" */
static const uint8_t *read_traced_frame(struct ksym_bytes rest, struct ksym_log_frame *frame)
{
	const struct ksym_bytes symbol = ksym_text_word(&rest);
	struct ksym_bytes address = cut_word(&rest);

	frame->printer = KSYM_BY_DEBUGGER;
	if (!(strip(&address, "<", ">") || strip(&address, "(", ")")) ||
	    !ksym_parse_hex(address, &frame->address))
		return NULL;
	return read_symbol(symbol, frame) && read_ending(rest, frame) ? symbol.data : NULL;
}

/* What perf prints in parentheses. False unless it is the kernel or a module. */
static bool read_perf_object(struct ksym_bytes path, struct ksym_log_frame *frame)
{
	struct ksym_bytes folder = path, name = ksym_cut_at_last(&folder, '/');

	if (!name.data)
		name = path;
	if (is_word(name, "[kernel.kallsyms]") || ksym_skip(&name, "vmlinux"))
		return true;
	if (strip(&name, "[", "]"))
		return frame->address >> 63 && !is_word(name, "unknown") &&
		       !is_word(name, "vsyscall") && read_module(name, frame);

	const struct ksym_bytes module = ksym_take_run(&name, ksym_is_module_char);

	return ksym_skip(&name, ".ko") && read_module(module, frame);
}

/* "ffffffffb0249baf f+0x28f ([kernel.kallsyms])", or some of that; or Python's "b'f+0x28f'" */
static const uint8_t *read_sampled_frame(struct ksym_bytes rest, struct ksym_log_frame *frame)
{
	const bool is_quoted = ksym_cut(&rest, "'");
	struct ksym_bytes object = cut_word(&rest), symbol = object;
	const bool is_perf = strip(&object, "(", ")");

	if (is_perf ||
	    (ksym_bytes_end_with(object, KSYM_LITERAL("]")) && read_ending(object, frame)))
		symbol = cut_word(&rest);

	const struct ksym_bytes address = cut_word(&rest);
	const bool has_address = ksym_parse_hex(address, &frame->address);
	uint64_t number;

	frame->printer = KSYM_BY_SAMPLER;
	if (is_perf) {
		/* A sample without a stack is on the line of its event. */
		frame->role = rest.size ? KSYM_PC : KSYM_IN_TRACE;
		return has_address && (!rest.size || ksym_cut(&rest, ":")) &&
				       read_perf_object(object, frame) &&
				       (is_word(symbol, "[unknown]") ||
					read_symbol(symbol, frame)) ?
			       symbol.data :
			       NULL;
	}
	if (rest.size || (is_quoted && !ksym_skip(&symbol, "b'")) ||
	    ksym_parse_hex(symbol, &number) || !read_symbol(symbol, frame))
		return NULL;

	/* Less than that could be any two words. */
	const bool is_kernel = has_address && (frame->address >> 63 || frame->address >> 31 == 1);

	return is_kernel || (frame->name.size &&
			     (address.size ? has_address && address.size == 8 : is_quoted)) ?
		       symbol.data :
		       NULL;
}

bool ksym_log_tool_frame_find(struct ksym_bytes text, struct ksym_log_frame *frame)
{
	struct ksym_bytes rest = ksym_text_unquote(text);
	const uint8_t *start;

	if (!rest.size)
		return false;
	*frame = (struct ksym_log_frame){ .role = KSYM_IN_TRACE, .end = text.size };

	/* A commit message may lack the "#", with which git starts a comment. */
	if (ksym_skip(&rest, "#") ||
	    ksym_find_text(ksym_bytes_slice(rest, 0, strlen("99 [")), " [").data)
		start = read_crash_frame(rest, frame);
	else if (ksym_skip(&rest, "=>"))
		start = read_traced_frame(rest, frame);
	else if (rest.data[0] == '[' || (rest.size > 2 && rest.data[2] == ':'))
		start = read_crash_register(rest, frame);
	else
		start = read_sampled_frame(rest, frame);
	if (start)
		frame->start = (size_t)(start - text.data);
	return start;
}
