#include "base/printable.h"

#include "base/digits.h"

size_t ksym_utf8_decode(struct ksym_bytes text, uint32_t *code)
{
	static const uint32_t lowest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };

	*code = text.size ? text.data[0] : 0;
	if (*code < 0x80)
		return text.size > 0;

	const size_t length = *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : 2;

	if (*code < 0xc0 || *code > 0xf4 || length > text.size)
		return 0;
	*code &= 0xffU >> (length + 1);
	for (size_t i = 1; i < length; i++) {
		if ((text.data[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (text.data[i] & 0x3f);
	}
	if (*code < lowest[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

size_t ksym_printable_length(struct ksym_bytes text)
{
	uint32_t code;
	const size_t length = ksym_utf8_decode(text, &code);
	const bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0);
	const bool reorders_text =
		(code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

	return is_control || reorders_text ? 0 : length;
}

/* Whether eight bytes are all from a space to a tilde. */
static bool is_plain_word(const uint8_t *text)
{
	uint64_t bytes;

	memcpy(&bytes, text, sizeof(bytes));
	return !((bytes | (bytes - KSYM_EACH_BYTE(' ')) | (bytes + KSYM_EACH_BYTE(0x7f - '~'))) &
		 KSYM_EACH_BYTE(0x80));
}

static size_t plain_length(struct ksym_bytes text)
{
	size_t plain = 0;

	while (plain + 8 < text.size && is_plain_word(text.data + plain))
		plain += 8;
	if (text.size >= 8 && plain + 8 >= text.size && is_plain_word(text.data + text.size - 8))
		return text.size;
	while (plain < text.size && text.data[plain] >= ' ' && text.data[plain] <= '~')
		plain++;
	return plain;
}

void ksym_write_printable(FILE *out, struct ksym_bytes text)
{
	while (text.size) {
		const size_t plain = plain_length(text) ?: ksym_printable_length(text);

		if (plain)
			fwrite_unlocked(text.data, 1, plain, out);
		else
			fprintf(out, "\\x%02x", text.data[0]);
		text = ksym_bytes_from(text, ksym_max(plain, 1));
	}
}
