#include "oops/facts.h"

#include "oops/words.h"

#define BUILD_ID_DIGITS 40

/* Names of registers that only one architecture prints. */
static const struct {
	const char *words, *arch;
} registers[] = {
	{ "RIP: ", "x86_64" },	 { "EIP: ", "i386" },	  { "EIP is at ", "i386" },
	{ "pstate: ", "arm64" }, { " psr: ", "arm" },	  { "NIP: ", "ppc64le" },
	{ "epc : ", "riscv64" }, { "Krnl PSW", "s390x" },
};

static bool is_release_char(uint8_t c)
{
	return ksym_is_word_char(c) || (c && strchr(".+-~", c));
}

/* It starts like "6.12", and is safe in a path. */
static bool set_release(struct ksym_log_facts *facts, struct ksym_bytes word)
{
	struct ksym_bytes rest = word;

	if (word.size >= sizeof(facts->release) || !ksym_take_run(&rest, ksym_is_digit).size ||
	    !ksym_skip(&rest, ".") || !ksym_take_run(&rest, ksym_is_digit).size)
		return false;
	*(char *)mempcpy(facts->release, word.data, word.size) = '\0';
	facts->arch = ksym_arch_from_release(facts->release);
	return true;
}

static bool read_banner(struct ksym_bytes text, struct ksym_log_facts *facts)
{
	struct ksym_bytes rest = ksym_find_text(text, "Linux version ");
	const struct ksym_bytes word = ksym_take_run(&rest, is_release_char);

	return ksym_skip(&rest, " (") && set_release(facts, word);
}

/* "CPU: 0 PID: 1 Comm: sh Not tainted 6.12.0 #1 BUILD-ID", and its kin in other reports. */
static void read_header(struct ksym_bytes text, struct ksym_log_facts *facts)
{
	const uint8_t *hash = memrchr(text.data, '#', text.size);

	if (!hash || !ksym_find_text(text, "ainted").data)
		return;

	struct ksym_bytes before = { text.data, (size_t)(hash - text.data) };

	if (!ksym_cut_run(&before, ksym_is_blank).size ||
	    !set_release(facts, ksym_cut_run(&before, is_release_char)))
		return;

	const struct ksym_bytes last = ksym_cut_run(&text, ksym_is_word_char);

	if (last.size == BUILD_ID_DIGITS)
		facts->build_id = ksym_logged_build_id(last);
}

bool ksym_log_header_is_cut(struct ksym_bytes text)
{
	const struct ksym_bytes rest = ksym_find_text(text, " Comm: ");

	return rest.data && !ksym_find_text(rest, " #").data;
}

static bool read_offset(struct ksym_bytes text, struct ksym_log_facts *facts)
{
	struct ksym_bytes rest = ksym_find_text(text, "Kernel Offset:");

	if (!rest.data)
		return false;

	const struct ksym_bytes word = ksym_text_word(&rest);

	/* Without the next word, the number may have been cut short. */
	facts->says_kaslr_disabled = ksym_bytes_equal(word, KSYM_LITERAL("disabled"));
	facts->has_kaslr_offset =
		ksym_text_word(&rest).size && ksym_parse_hex(word, &facts->kaslr_offset);
	return true;
}

enum ksym_log_event ksym_log_facts_read(struct ksym_bytes text, struct ksym_log_facts *facts)
{
	if (read_banner(text, facts))
		return KSYM_BOOT_STARTS;
	if (read_offset(text, facts))
		return KSYM_BOOT_ENDS;
	read_header(text, facts);
	for (size_t i = 0; i < KSYM_COUNT(registers); i++)
		if (ksym_find_text(text, registers[i].words).data)
			facts->arch = ksym_arch_from_name(registers[i].arch);
	return KSYM_LOG_GOES_ON;
}

bool ksym_log_facts_differ(const struct ksym_log_facts *a, const struct ksym_log_facts *b)
{
	return (*a->release && *b->release && strcmp(a->release, b->release) != 0) ||
	       ksym_build_id_differs(&a->build_id, &b->build_id);
}

void ksym_log_facts_merge(struct ksym_log_facts *facts, const struct ksym_log_facts *more)
{
	if (*more->release)
		memcpy(facts->release, more->release, sizeof(facts->release));
	if (more->build_id.size)
		facts->build_id = more->build_id;
	if (more->arch.machine && more->arch.machine != facts->arch.machine)
		facts->arch = more->arch;
	if (more->has_kaslr_offset)
		facts->kaslr_offset = more->kaslr_offset;
	facts->has_kaslr_offset |= more->has_kaslr_offset;
	facts->says_kaslr_disabled |= more->says_kaslr_disabled;
}
