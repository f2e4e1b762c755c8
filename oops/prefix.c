/* What the kernel, dmesg, syslog or mail put before a message. */
#include "oops/log.h"

/* A prefix is not looked for any further into a line. */
#define PREFIX_REACH 128

#define MICROSECOND_DIGITS 6

/* As the kernel itself tells a CPU from a task. */
#define CALLER_IS_CPU 0x80000000U

/* How commit messages and comments quote a log. */
static const char *const quotes[] = { "|", "#", "*", "//" };

static bool is_date_char(uint8_t c)
{
	return ksym_is_digit(c) || (c && strchr("-:.,+TZ", c));
}

/* dmesg follows the user's locale. */
static bool is_decimal_mark(uint8_t c)
{
	return c == '.' || c == ',';
}

/* "T123" or "C1" */
static bool read_caller(struct ksym_bytes text, struct ksym_log_prefix *prefix)
{
	const bool is_cpu = ksym_skip(&text, "C");
	uint64_t number;

	if (!(is_cpu || ksym_skip(&text, "T")) || !ksym_parse_number(text, &number))
		return false;
	prefix->caller = 1 + number + (is_cpu ? CALLER_IS_CPU : 0);
	return true;
}

/* "[  148.591464]", "[Sat Jan  2 08:26:36 2027]" or "[ T123]"; but no address in brackets. */
static bool take_bracket(struct ksym_bytes *text, struct ksym_log_prefix *prefix)
{
	const struct ksym_bytes after =
		ksym_find_text(ksym_bytes_slice(*text, 0, ksym_min(text->size, PREFIX_REACH)), "]");

	if (!after.data || text->data[0] != '[')
		return false;

	const size_t size = (size_t)(after.data - text->data);
	const struct ksym_bytes inside = ksym_text_trim(ksym_bytes_slice(*text, 1, size - 2));
	bool is_time = false;

	for (size_t i = 1; i + 1 < inside.size; i++)
		is_time |= (is_decimal_mark(inside.data[i]) || inside.data[i] == ':') &&
			   ksym_is_digit(inside.data[i - 1]) && ksym_is_digit(inside.data[i + 1]);
	if (!is_time && !read_caller(inside, prefix))
		return false;
	*text = ksym_bytes_from(*text, size);
	return true;
}

/* "<4>" */
static bool take_level(struct ksym_bytes *text)
{
	struct ksym_bytes rest = *text;

	if (!ksym_skip(&rest, "<") || !ksym_take_run(&rest, ksym_is_digit).size ||
	    !ksym_skip(&rest, ">"))
		return false;
	*text = rest;
	return true;
}

/* A 0 in `shape` stands for any digit. */
static bool has_shape(struct ksym_bytes text, const char *shape)
{
	for (size_t i = 0; shape[i]; i++)
		if (i == text.size || (shape[i] == '0' ? !ksym_is_digit(text.data[i]) :
							 text.data[i] != (uint8_t)shape[i]))
			return false;
	return true;
}

/* "2027-01-02T08:26:36,123456+00:00", or either half of "2027-01-02 08:26:36.123" */
static bool take_date(struct ksym_bytes *text)
{
	return (has_shape(*text, "0000-00-00") || has_shape(*text, "00:00:00")) &&
	       ksym_take_run(text, is_date_char).size;
}

/* Android's "01-02 08:26:36.123     0     0 W tag     :" */
static bool take_logcat(struct ksym_bytes *text)
{
	static const char shape[] = "00-00 00:00:00.000 ";

	if (!has_shape(*text, shape))
		return false;

	const struct ksym_bytes rest = ksym_find_text(ksym_bytes_from(*text, strlen(shape)), ":");

	if (rest.data)
		*text = rest;
	return rest.data;
}

/* "Jan  2 08:26:36 host", with no tag: that is how syslog keeps netconsole's lines. */
static bool take_syslog(struct ksym_bytes *text)
{
	struct ksym_bytes rest = *text;

	if (text->size < 4 || text->data[3] != ' ' || ksym_text_word(&rest).size != 3 ||
	    !has_shape(ksym_text_word(&rest), "0") || !has_shape(ksym_text_word(&rest), "00:00:00"))
		return false;
	ksym_text_word(&rest);
	*text = rest;
	return true;
}

/* /dev/kmsg's and netconsole's "4,1207,148591464,-,caller=T123;" */
static bool take_record(struct ksym_bytes *text, struct ksym_log_prefix *prefix)
{
	const struct ksym_bytes message = ksym_find_text(*text, ";");
	struct ksym_bytes rest = { text->data, text->size - message.size };
	uint64_t time = 0;

	for (int field = 0; field < 3; field++)
		if (!ksym_parse_number(ksym_take_run(&rest, ksym_is_digit), &time) ||
		    !ksym_skip(&rest, ",") || !message.data)
			return false;
	rest = ksym_find_text(rest, "caller=");
	read_caller(ksym_take_run(&rest, ksym_is_word_char), prefix);
	prefix->time = time;
	*text = message;
	return true;
}

/* Where words of another program come first: at the kernel's own time, or after syslog's tag. */
static struct ksym_bytes skip_foreign(struct ksym_bytes text)
{
	const struct ksym_bytes head = { text.data, ksym_min(text.size, PREFIX_REACH) };
	struct ksym_bytes tagged = ksym_find_text(head, " kernel:");

	for (struct ksym_bytes rest = head; (rest = ksym_find_text(rest, "[")).data;) {
		struct ksym_bytes time = rest;

		ksym_take_run(&time, ksym_is_blank);
		if (ksym_take_run(&time, ksym_is_digit).size &&
		    ksym_take_run(&time, is_decimal_mark).size == 1 &&
		    ksym_take_run(&time, ksym_is_digit).size >= 3 && ksym_skip(&time, "]"))
			return ksym_bytes_from(text, head.size - rest.size - 1);
	}
	if (ksym_skip(&text, "kernel:") || !tagged.data)
		return text;

	/* A message may have those words too, but no time of day before them. */
	const struct ksym_bytes before = { head.data, head.size - tagged.size - strlen(":") };
	const struct ksym_bytes clock = ksym_find_text(before, ":");

	return clock.size && ksym_is_digit(clock.data[0]) ? ksym_bytes_from(text, before.size + 1) :
							    text;
}

static struct ksym_bytes skip_quote(struct ksym_bytes text)
{
	for (size_t i = 0; i < KSYM_COUNT(quotes); i++) {
		struct ksym_bytes rest = text;

		if (ksym_skip(&rest, quotes[i]) && (!rest.size || ksym_skip(&rest, " ")))
			return rest;
	}
	return text;
}

struct ksym_log_prefix ksym_log_prefix_read(struct ksym_bytes text)
{
	struct ksym_log_prefix prefix = { 0 };

	text = ksym_text_unquote(text);
	text = skip_quote(text);
	prefix.is_from_dmesg = take_record(&text, &prefix);
	if (!prefix.is_from_dmesg)
		text = skip_foreign(text);

	/* dmesg -x starts with "kern  :warn  : ". */
	struct ksym_bytes rest = text;

	if (ksym_skip(&rest, "kern ") && (rest = ksym_find_text(rest, ": ")).data)
		text = rest;
	for (;;) {
		ksym_take_run(&text, ksym_is_blank);
		prefix.is_from_dmesg |= has_shape(text, "0000-00-00T00:00:00,");
		if (take_bracket(&text, &prefix) || take_level(&text))
			prefix.is_from_dmesg = true;
		else if (!take_date(&text) && !take_logcat(&text) && !take_syslog(&text))
			break;
	}
	prefix.message = text;
	return prefix;
}

bool ksym_log_has_prefix(struct ksym_bytes text)
{
	return ksym_log_prefix_read(text).message.size != ksym_text_unquote(text).size;
}

bool ksym_log_read_time(struct ksym_bytes text, uint64_t *time)
{
	struct ksym_bytes rest = ksym_find_text(text, "[");

	ksym_take_run(&rest, ksym_is_blank);

	const struct ksym_bytes seconds = ksym_take_run(&rest, ksym_is_digit);

	if (ksym_take_run(&rest, is_decimal_mark).size != 1 || !ksym_parse_number(seconds, time))
		return false;

	const struct ksym_bytes fraction = ksym_take_run(&rest, ksym_is_digit);

	for (size_t i = 0; i < MICROSECOND_DIGITS; i++)
		*time = *time * 10 + (i < fraction.size ? fraction.data[i] - (unsigned int)'0' : 0);
	return ksym_skip(&rest, "]");
}

uint64_t ksym_log_caller(struct ksym_bytes text)
{
	const struct ksym_bytes head = { text.data, ksym_min(text.size, PREFIX_REACH) };
	bool may_have_one =
		head.size && ksym_is_digit(head.data[0]) && ksym_find_text(head, ",caller=").data;

	for (struct ksym_bytes rest = head;
	     !may_have_one && (rest = ksym_find_text(rest, "]")).data;) {
		struct ksym_bytes before = { head.data, head.size - rest.size - 1 };

		may_have_one = ksym_cut_run(&before, ksym_is_digit).size &&
			       (ksym_cut(&before, "T") || ksym_cut(&before, "C"));
	}
	return may_have_one ? ksym_log_prefix_read(text).caller : 0;
}
