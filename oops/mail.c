/* Quoted-printable and base64 (RFC 2045), and format=flowed (RFC 3676), a line at a time. */
#include <strings.h>

#include "oops/input.h"

#define TYPE_HEADER "Content-Type:"
#define ENCODING_HEADER "Content-Transfer-Encoding:"

/* Encoders break a line at 76 characters, or just before so as not to split an escape. */
#define LONGEST_ENCODED 76
#define ESCAPE_SIZE 3

/* In the line that starts a mail of an mbox: the sender, the weekday, the month and the day. */
#define WORDS_BEFORE_TIME 4

static const char base64_digits[] =
	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static bool starts_like(struct ksym_bytes text, const char *words)
{
	return text.size >= strlen(words) &&
	       strncasecmp((const char *)text.data, words, strlen(words)) == 0;
}

/* As ksym_find_text(), in any letter case. */
static struct ksym_bytes find_like(struct ksym_bytes text, const char *words)
{
	for (; text.size; text = ksym_bytes_from(text, 1))
		if (starts_like(text, words))
			return ksym_bytes_from(text, strlen(words));
	return (struct ksym_bytes){ 0 };
}

static bool is_value_char(uint8_t c)
{
	return c != '"' && c != ';' && c != '\r' && c != '\n';
}

/* What follows `name`, such as "format=", without its quotes. */
static struct ksym_bytes parameter(struct ksym_bytes header, const char *name)
{
	struct ksym_bytes rest = find_like(header, name);

	ksym_skip(&rest, "\"");
	return ksym_text_trim(ksym_take_run(&rest, is_value_char));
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

/* Text gets another header than it had, so that the output is not decoded again. */
static void put_encoding(struct ksym_mail *mail)
{
	put(mail, KSYM_LITERAL(ENCODING_HEADER));
	put(mail, ksym_bytes_of(!mail->part.is_binary		   ? " 8bit\n" :
				mail->part.encoding == KSYM_BASE64 ? " base64\n" :
								     " quoted-printable\n"));
	mail->part.owes_encoding = false;
}

static void add_header(struct ksym_mail *mail, struct ksym_bytes line)
{
	struct ksym_mail_part *part = &mail->part;
	const struct ksym_bytes boundary = parameter(line, "boundary=");

	if (starts_like(line, TYPE_HEADER)) {
		part->has_type = true;
		part->is_binary = !find_like(line, "text/").data;
		part->is_copy = mail->has_alternatives && find_like(line, "text/html").data;
		mail->has_alternatives |= find_like(line, "multipart/alternative").data != NULL;
	}
	if (boundary.size)
		mail->boundaries[mail->boundary_count++ % KSYM_MAIL_DEPTH_LIMIT] =
			ksym_hash_bytes(boundary);
	part->is_flowed |= starts_like(parameter(line, "format="), "flowed");
	part->deletes_space |= starts_like(parameter(line, "delsp="), "yes");
	part->in_header = ksym_text_trim(line).size;
	if (starts_like(line, ENCODING_HEADER)) {
		part->encoding = find_like(line, "quoted-printable").data ? KSYM_QUOTED_PRINTABLE :
				 find_like(line, "base64").data		  ? KSYM_BASE64 :
									    KSYM_AS_IT_IS;
		part->owes_encoding = part->encoding;
		if (part->encoding)
			line.size = 0;
	}
	if (part->owes_encoding && (part->has_type || !part->in_header))
		put_encoding(mail);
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
	if (depth != mail->quote_depth || ksym_log_has_prefix(rest))
		end_line(mail);
	if (mail->flows_on || !depth)
		*text = rest;
	mail->flows_on = false;
	mail->quote_depth = depth;
}

/* A mail server may have added blanks after it. */
static bool cut_soft_break(struct ksym_bytes *text)
{
	struct ksym_bytes before = *text;

	ksym_cut_run(&before, ksym_is_blank);
	if (!ksym_cut(&before, "="))
		return false;
	*text = before;
	return true;
}

static void add_text(struct ksym_mail *mail, struct ksym_bytes text, struct ksym_bytes ending)
{
	const struct ksym_mail_part *part = &mail->part;
	const bool is_quoted = part->encoding == KSYM_QUOTED_PRINTABLE;
	const bool is_signature = ksym_bytes_equal(text, KSYM_LITERAL("-- ")) ||
				  ksym_bytes_equal(text, KSYM_LITERAL("--=20"));
	const bool is_broken = is_quoted && cut_soft_break(&text);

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

static bool is_declared(const struct ksym_mail *mail, struct ksym_bytes boundary)
{
	for (size_t i = 0; i < ksym_min(mail->boundary_count, KSYM_MAIL_DEPTH_LIMIT); i++)
		if (mail->boundaries[i] == ksym_hash_bytes(boundary))
			return true;
	return false;
}

/* A boundary, or an mbox's "From sender Sat Jan  2 08:26:36 2027". */
static bool ends_part(const struct ksym_mail *mail, struct ksym_bytes line)
{
	ksym_cut_run(&line, ksym_is_blank);
	if (ksym_skip(&line, "--"))
		return is_declared(mail, line) ||
		       (ksym_cut(&line, "--") && is_declared(mail, line));
	if (!ksym_skip(&line, "From "))
		return false;
	for (int i = 0; i < WORDS_BEFORE_TIME; i++)
		ksym_text_word(&line);

	struct ksym_bytes time = ksym_text_word(&line);

	return ksym_take_run(&time, ksym_is_digit).size == 2 && ksym_skip(&time, ":");
}

static void add_body(struct ksym_mail *mail, struct ksym_bytes line)
{
	struct ksym_bytes text = line;
	const struct ksym_bytes ending = ksym_cut_run(&text, is_line_end);
	const bool is_base64 = mail->part.encoding == KSYM_BASE64;

	if (is_base64 && undo_base64(mail, ksym_text_trim(text)))
		return;
	if (is_base64 || ends_part(mail, line)) {
		mail->part = (struct ksym_mail_part){ 0 };
		end_line(mail);
		put(mail, line);
	} else {
		add_text(mail, text, ending);
	}
}

bool ksym_mail_add(struct ksym_mail *mail, struct ksym_bytes line)
{
	struct ksym_mail_part *part = &mail->part;
	const bool is_header = (line.data[0] | 0x20) == 'c' && (starts_like(line, TYPE_HEADER) ||
								starts_like(line, ENCODING_HEADER));

	mail->gives_copy = part->is_copy;
	if (!is_header && !part->in_header && !part->encoding && !part->is_flowed && !part->is_copy)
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
