#include "kallsyms/line.h"

#include "base/text.h"

static bool is_type(struct ksym_bytes word)
{
	return word.size == 1 && (((word.data[0] | 0x20) >= 'a' && (word.data[0] | 0x20) <= 'z') ||
				  word.data[0] == '?');
}

enum ksym_line_kind ksym_kallsyms_parse_line(struct ksym_bytes text,
					     struct ksym_kallsyms_line *line)
{
	text = ksym_text_unquote(text);
	if (!text.size || text.data[0] == '#')
		return KSYM_LINE_EMPTY;

	const struct ksym_bytes address = ksym_text_word(&text), type = ksym_text_word(&text);

	line->name = ksym_text_word(&text);
	if (is_type(address) && strchr("Uwv", address.data[0]) && type.size && !line->name.size)
		return KSYM_LINE_EMPTY;
	if (!ksym_parse_hex(address, &line->address) || !is_type(type) || !line->name.size ||
	    memchr(line->name.data, '\0', line->name.size))
		return KSYM_LINE_OTHER;
	line->digits = address.size;
	line->type = (char)type.data[0];
	line->owner = ksym_text_word(&text);
	if (!line->owner.size)
		return KSYM_LINE_SYMBOL;
	if (text.size || line->owner.size < 3 || line->owner.data[0] != '[' ||
	    !ksym_bytes_end_with(line->owner, KSYM_LITERAL("]")))
		return KSYM_LINE_OTHER;
	line->owner = ksym_bytes_slice(line->owner, 1, line->owner.size - 2);
	return KSYM_LINE_SYMBOL;
}
