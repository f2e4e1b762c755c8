/* Quoted-printable and base64 (RFC 2045), and format=flowed (RFC 3676), a line at a time. */
#include <strings.h>

#include "oops/input.h"

#define ENCODING_HEADER "Content-Transfer-Encoding:"

/* Encoders break a line at 76 characters, or just before so as not to split an escape. */
#define LONGEST_ENCODED 76
#define ESCAPE_SIZE 3

static const char base64_digits[] =
	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static bool starts_like(struct ksym_bytes text, const char *words)
{
	return text.size >= strlen(words) &&
	       strncasecmp((const char *)text.data, words, strlen(words)) == 0;
}

static bool has_like(struct ksym_bytes text, const char *words)
{
	for (; text.size; text = ksym_bytes_from(text, 1))
		if (starts_like(text, words))
			return true;
	return false;
}

static bool is_line_end(uint8_t c)
{
	return c == '\r' || c == '\n';
}

static bool is_quote(uint8_t c)
{
	return c == '>';
}

static void put(struct ksym_mail *mail, struct ksym_bytes bytes)
{
	mail->undone.size += ksym_bytes_move(&bytes, mail->buffer + mail->undone.size, bytes.size);
}

static void put_byte(struct ksym_mail *mail, uint64_t value)
{
	mail->buffer[mail->undone.size++] = (uint8_t)value;
}

static void end_line(struct ksym_mail *mail)
{
	if (mail->in_mid_line)
		put_byte(mail, '\n');
	mail->in_mid_line = mail->flows_on = false;
}

/* The header is rewritten, so that the output is not decoded again. */
static void add_header(struct ksym_mail *mail, struct ksym_bytes line)
{
	struct ksym_mail_part *part = &mail->part;

	if (starts_like(line, "Content-Type:"))
		part->is_binary = !has_like(line, "text/");
	part->is_flowed |= has_like(line, "format=flowed") || has_like(line, "format=\"flowed");
	part->deletes_space |= has_like(line, "delsp=yes") || has_like(line, "delsp=\"yes");
	part->in_header = ksym_text_trim(line).size;
	if (starts_like(line, ENCODING_HEADER)) {
		part->encoding = has_like(line, "quoted-printable") ? KSYM_QUOTED_PRINTABLE :
				 has_like(line, "base64")	    ? KSYM_BASE64 :
								      KSYM_AS_IT_IS;
		if (part->encoding && !part->is_binary)
			line = KSYM_LITERAL(ENCODING_HEADER " 8bit\n");
	}
	put(mail, line);
	if (!part->in_header && part->is_binary) {
		mail->has_binary |= part->encoding == KSYM_BASE64;
		*part = (struct ksym_mail_part){ 0 };
	}
}

static bool is_base64_digit(uint8_t c)
{
	return c && strchr(base64_digits, c);
}

static bool undo_base64(struct ksym_mail *mail, struct ksym_bytes text)
{
	const size_t size = text.size;
	const struct ksym_bytes digits = ksym_take_run(&text, is_base64_digit);
	uint64_t bits = 0;

	ksym_skip(&text, "=");
	ksym_skip(&text, "=");
	if (text.size || size % 4)
		return false;
	for (size_t i = 0; i < digits.size; i++) {
		bits = bits << 6 |
		       (uint64_t)(strchr(base64_digits, digits.data[i]) - base64_digits);
		if (i % 4)
			put_byte(mail, bits >> (6 - 2 * (i % 4)));
	}
	return true;
}

static void undo_escapes(struct ksym_mail *mail, struct ksym_bytes text)
{
	for (size_t i = 0; i < text.size; i++) {
		const struct ksym_bytes digits = ksym_bytes_slice(text, i + 1, 2);
		uint64_t value = text.data[i];

		if (value == '=' && digits.size == 2 && ksym_is_hex(digits.data[0]) &&
		    ksym_is_hex(digits.data[1]) && ksym_parse_hex(digits, &value))
			i += digits.size;
		put_byte(mail, value);
	}
}

/* Takes off what starts a line of flowed text, and decides whether it continues the one before. */
static void start_flowed_line(struct ksym_mail *mail, struct ksym_bytes *text)
{
	struct ksym_bytes rest = *text;
	const size_t depth = ksym_take_run(&rest, is_quote).size;

	ksym_skip(&rest, " ");

	/* Not every sender drops the space that ends some of the kernel's lines. */
	if (depth != mail->quote_depth ||
	    ksym_log_prefix_read(rest).message.size != ksym_text_trim(rest).size)
		end_line(mail);
	if (mail->flows_on || !depth)
		*text = rest;
	mail->flows_on = false;
	mail->quote_depth = depth;
}

static void add_text(struct ksym_mail *mail, struct ksym_bytes text, struct ksym_bytes ending)
{
	const struct ksym_mail_part *part = &mail->part;
	const bool is_quoted = part->encoding == KSYM_QUOTED_PRINTABLE;
	const bool is_broken = is_quoted && ksym_cut(&text, "=");
	const bool is_signature = ksym_bytes_equal(text, KSYM_LITERAL("-- "));

	if (part->is_flowed && (mail->flows_on || !mail->in_mid_line))
		start_flowed_line(mail, &text);
	(is_quoted ? undo_escapes : put)(mail, text);
	if (is_broken)
		return;
	mail->flows_on = part->is_flowed && !is_signature &&
			 ksym_bytes_end_with(mail->undone, KSYM_LITERAL(" "));
	if (!mail->flows_on)
		put(mail, ending);
	else if (part->deletes_space)
		mail->undone.size--;
}

static void add_body(struct ksym_mail *mail, struct ksym_bytes line)
{
	struct ksym_bytes text = line;
	const struct ksym_bytes ending = ksym_cut_run(&text, is_line_end);
	const bool is_boundary = starts_like(text, "--") && !ksym_find_text(text, " ").data;
	const bool is_base64 = mail->part.encoding == KSYM_BASE64;

	if (is_base64 && undo_base64(mail, ksym_text_trim(text)))
		return;
	if (is_base64 || ksym_bytes_start_with(text, KSYM_LITERAL("From ")))
		mail->part = (struct ksym_mail_part){ 0 };
	if (is_boundary || !(mail->part.encoding || mail->part.is_flowed)) {
		end_line(mail);
		put(mail, line);
	} else {
		add_text(mail, text, ending);
	}
}

bool ksym_mail_add(struct ksym_mail *mail, struct ksym_bytes line)
{
	struct ksym_mail_part *part = &mail->part;
	const bool is_header =
		(line.data[0] | 0x20) == 'c' &&
		(starts_like(line, "Content-Type:") || starts_like(line, ENCODING_HEADER));

	if (!is_header && !part->in_header && !part->encoding && !part->is_flowed)
		return false;
	mail->undone = (struct ksym_bytes){ mail->buffer, 0 };
	if (line.size > KSYM_MAIL_LINE_LIMIT) {
		mail->undone = line;
	} else if (is_header || part->in_header) {
		if (!part->in_header)
			*part = (struct ksym_mail_part){ 0 };
		end_line(mail);
		add_header(mail, line);
	} else {
		add_body(mail, line);
	}
	if (mail->undone.size)
		mail->in_mid_line = !ksym_has_line_end(mail->undone);
	return true;
}

bool ksym_mail_take(struct ksym_mail *mail, struct ksym_bytes *line)
{
	if (!mail->undone.data)
		return false;
	while (!ksym_reader_take(&mail->body, line)) {
		if (!mail->undone.size)
			return false;
		ksym_reader_add(&mail->body, &mail->undone);
	}
	return true;
}

bool ksym_looks_quoted_printable(struct ksym_bytes line)
{
	ksym_cut_run(&line, is_line_end);
	return line.size <= LONGEST_ENCODED && line.size + ESCAPE_SIZE > LONGEST_ENCODED &&
	       ksym_cut(&line, "=") && !ksym_cut(&line, "=") && ksym_find_text(line, "+0x").data;
}
