/* The registers of a report: as names and values in turn, or in numbered rows. */
#include <ctype.h>

#include "triage/private.h"

#define NAME_SIZE sizeof(((struct ksym_register *)NULL)->name)
#define S390_REGISTERS 16

static bool is_listed(const char *names, const char *name)
{
	const size_t length = strlen(name);

	for (const char *at = names; at && (at = strstr(at, name)); at += length)
		if ((at == names || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

/* Some architectures show which they are only after their registers. */
static bool is_register(const char *name)
{
	for (const struct ksym_arch_info *const *arch = ksym_architectures; *arch; arch++)
		if (is_listed((*arch)->oops_registers, name))
			return true;
	return false;
}

static void add(struct ksym_report *report, struct ksym_decoder *decoder, struct ksym_register new)
{
	const struct ksym_register *known = ksym_report_register(report, new.name);

	report->has_register_twice |= known && known->value != new.value;
	if (known || report->registers.count == KSYM_REPORT_REGISTER_LIMIT)
		return;

	const struct ksym_answer *answer = ksym_decoder_name_value(decoder, new.value);

	if (answer && !(answer->flags & KSYM_IS_SECTION)) {
		new.symbol = ksym_report_take(report, ksym_format_answer(answer));
		new.is_unverified = answer->flags &KSYM_UNVERIFIED;
	}
	report->out_of_memory |= !ksym_push(&report->registers, new);
}

/* A value of 32 or 64 bits: a shorter one is a selector, or was cut off. */
static bool take_value(struct ksym_bytes *text, unsigned int word_size, uint64_t *value)
{
	struct ksym_bytes rest = *text;

	ksym_skip(&rest, " ");

	const struct ksym_bytes digits = ksym_take_run(&rest, ksym_is_word_char);
	const bool may_be_short = word_size != 8 || rest.size;

	if ((digits.size != 16 && !(digits.size == 8 && may_be_short)) ||
	    !ksym_parse_hex(digits, value))
		return false;
	*text = rest;
	return true;
}

/* "R08" is r8. */
static bool set_name(struct ksym_register *new, struct ksym_bytes word)
{
	const bool is_padded = word.size == 3 && word.data[1] == '0';
	size_t length = 0;

	for (size_t i = 0; i < word.size && word.size < NAME_SIZE; i++)
		if (!is_padded || i != 1)
			new->name[length++] = (char)tolower(word.data[i]);
	return length && is_register(new->name);
}

/* "RSP: 0018:ffff... EFLAGS: 0246", "x1 : 0000... x0 : 0000...", or "a0 0000... a1 0000...". */
static bool read_pairs(struct ksym_report *report, struct ksym_decoder *decoder,
		       struct ksym_bytes text)
{
	for (bool is_first = true; text.size; is_first = false) {
		struct ksym_register new = { 0 };
		const bool is_known = set_name(&new, ksym_take_run(&text, ksym_is_word_char));
		const bool is_flags = strcmp(new.name, "eflags") == 0;

		if (is_first && !is_known)
			return false;
		ksym_skip(&text, " ");
		ksym_skip(&text, ":");

		struct ksym_bytes after_selector = ksym_find_text(text, ":");

		if (after_selector.data && text.size - after_selector.size == strlen(" 0018:"))
			text = after_selector;
		if (is_known &&
		    take_value(&text, is_flags ? 0 : report->arch.word_size, &new.value))
			add(report, decoder, new);
		else
			ksym_text_word(&text);
		ksym_skip(&text, " ");
	}
	return true;
}

static bool read_row(struct ksym_report *report, struct ksym_decoder *decoder,
		     struct ksym_bytes text, char letter, uint64_t first)
{
	struct ksym_register new = { 0 };
	unsigned int number = (uint8_t)first;

	for (; take_value(&text, report->arch.word_size, &new.value); number++) {
		snprintf(new.name, NAME_SIZE, "%c%u", letter, number);
		add(report, decoder, new);
	}
	return number != (uint8_t)first;
}

/* s390 numbers none of its rows. */
static bool goes_on_with_s390_row(const struct ksym_report *report, uint64_t *next)
{
	if (report->arch.machine != EM_S390 || !report->registers.count)
		return false;

	const char *last = report->registers.items[report->registers.count - 1].name;

	return ksym_parse_number(ksym_bytes_of(last + 1), next) && ++*next % 4 == 0 &&
	       *next < S390_REGISTERS;
}

bool ksym_registers_read(struct ksym_report *report, const struct message *message)
{
	struct ksym_decoder *decoder = message->decoder;
	struct ksym_bytes text = message->text;
	uint64_t first = 0;

	/* powerpc's "GPR04:", and mips's "$ 4 :". */
	if (ksym_skip(&text, "GPR") || ksym_skip(&text, "$")) {
		ksym_skip(&text, " ");
		if (!ksym_parse_number(ksym_take_run(&text, ksym_is_digit), &first) ||
		    !(ksym_skip(&text, ":") || ksym_skip(&text, " :")))
			return false;
		return read_row(report, decoder, text, message->text.data[0] == '$' ? '$' : 'r',
				first);
	}
	if (ksym_skip(&text, "Krnl GPRS:") || goes_on_with_s390_row(report, &first))
		return read_row(report, decoder, text, 'r', first);
	return read_pairs(report, decoder, text);
}
