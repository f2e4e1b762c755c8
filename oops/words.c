/* The words of any text that may be addresses. */
#include "oops/log.h"

/* After a "0x". Without one, only a word as wide as a pointer counts. */
#define FEWEST_DIGITS 6

/* In decimal, of a 64-bit kernel's address, and of the least that it may be below 2^64. */
#define UNSIGNED_DIGITS 20
#define FEWEST_NEGATIVE_DIGITS 9

/* bpftrace prints the keys of a map in decimal, with a sign or without. */
static bool read_address(struct ksym_bytes before, struct ksym_bytes word, uint64_t *address)
{
	struct ksym_bytes digits = word;

	/* That is an offset or a size, or the fraction of a time. */
	if (ksym_cut(&before, "+") || (ksym_cut(&before, ".") && !ksym_cut(&before, ".")))
		return false;
	if (ksym_skip(&digits, "0x"))
		return digits.size >= FEWEST_DIGITS && ksym_parse_hex(word, address);
	if (ksym_cut(&before, "-") && word.size >= FEWEST_NEGATIVE_DIGITS &&
	    ksym_skip(&before, "@") && ksym_parse_number(word, address)) {
		*address = -*address;
		return true;
	}
	if (word.size == UNSIGNED_DIGITS)
		return ksym_parse_number(word, address);
	return (word.size == 8 || word.size == 16) && ksym_parse_hex(word, address);
}

/* "0xffffffffb0249baf <f+0x28f>" */
static bool has_name(struct ksym_bytes after)
{
	if (!ksym_skip(&after, " <"))
		return false;
	return ksym_take_run(&after, ksym_is_name_char).size && ksym_skip(&after, "+0x");
}

size_t ksym_log_words_find(struct ksym_bytes text, struct ksym_log_frame *words, size_t limit)
{
	size_t count = 0;

	for (struct ksym_bytes rest = text; rest.size && count < limit;) {
		const struct ksym_bytes before = { text.data, text.size - rest.size };
		const struct ksym_bytes word = ksym_take_run(&rest, ksym_is_word_char);
		uint64_t address;

		if (word.size < 8 || !read_address(before, word, &address) || !address) {
			rest = ksym_bytes_from(rest, 1);
			continue;
		}
		if (!ksym_skip(&rest, ">]"))
			ksym_skip(&rest, ">");

		const bool is_32_bits = word.size == 8 && word.data[1] != 'x';

		if (!has_name(rest))
			words[count++] = (struct ksym_log_frame){ .start = before.size,
								  .end = text.size - rest.size,
								  .address = address,
								  .role = KSYM_PC,
								  .is_32_bits = is_32_bits };
	}
	return count;
}
