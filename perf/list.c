/* A feed from text with an address on each line, and perhaps a count. */
#include "perf/private.h"

#define TITLE_LIMIT 16
#define ADDRESS_DIGITS 8

struct address_list {
	struct ksym_feed feed;
	struct ksym_reader reader;
	bool has_address;
	size_t titles;
};

/* Besides blanks: those of CSV, of "[<address>]", and of bpftrace's "@[address]: count". */
static bool is_separator(uint8_t c)
{
	return ksym_is_blank(c) || (c < 'a' && c && strchr(",;:\"[<>]@", c));
}

static bool is_in_field(uint8_t c)
{
	return !is_separator(c);
}

static struct ksym_bytes take_field(struct ksym_bytes *rest)
{
	ksym_take_run(rest, is_separator);
	return ksym_take_run(rest, is_in_field);
}

/* Too many digits for hex means decimal, as tracers print a pointer that they take for a number. */
static bool parse_address(struct ksym_bytes text, uint64_t *address)
{
	return ksym_parse_hex(text, address) || ksym_parse_number(text, address);
}

static bool parse_count(struct ksym_bytes text, uint64_t *count)
{
	return !(text.size > 1 && (text.data[1] | 0x20) == 'x') && ksym_parse_number(text, count);
}

/* As in ",12", or in the "]: 12" with which bpftrace ends a stack. */
static bool starts_with_empty_field(struct ksym_bytes line)
{
	for (size_t i = 0; i < line.size && is_separator(line.data[i]); i++)
		if (strchr(",;:]", line.data[i]))
			return true;
	return false;
}

static bool parse_line(struct ksym_bytes line, struct ksym_record *record)
{
	if (starts_with_empty_field(line))
		return false;

	const struct ksym_bytes first = take_field(&line), second = take_field(&line);

	*record = (struct ksym_record){ KSYM_RECORD_SAMPLE, .period = 1 };
	if (take_field(&line).size)
		return false;
	/* `uniq -c` puts the count first. */
	if (first.size < second.size && second.size >= ADDRESS_DIGITS &&
	    parse_count(first, &record->period))
		return parse_address(second, &record->address);
	return parse_address(first, &record->address) &&
	       (!second.size || parse_count(second, &record->period));
}

/* Whether a line that does not parse was meant as a row, so that to skip it would lose samples. */
static bool resembles_row(struct ksym_bytes line)
{
	size_t fields = 0, words = 0, counts = 0;

	for (struct ksym_bytes field; (field = take_field(&line)).size; fields++) {
		uint64_t value;
		const bool is_count = parse_count(field, &value);

		/* Later in a title, eight decimal digits may well be a date. */
		if (field.size >= ADDRESS_DIGITS && parse_address(field, &value) &&
		    (!fields || !is_count || field.size >= 2 * ADDRESS_DIGITS))
			return true;
		counts += is_count;
		words += !ksym_is_digit(field.data[0]);
	}
	return !words || (fields == 2 && counts);
}

static int fail_kind(struct ksym_error *err)
{
	return ksym_fail(err, KSYM_EKIND,
			 "is neither a perf.data recording nor a list of addresses");
}

static int next(struct ksym_feed *feed, struct ksym_record *record, struct ksym_error *err)
{
	struct address_list *list = (struct address_list *)feed;

	for (struct ksym_bytes line; ksym_reader_next(&list->reader, &line);) {
		struct ksym_bytes rest = ksym_text_trim(line);

		feed->position += line.size;
		line = rest;
		if (!take_field(&rest).size || line.data[0] == '#')
			continue;
		if (parse_line(line, record)) {
			list->has_address = true;
			if (record->period)
				return 0;
		} else if (!list->has_address && ksym_is_perf_data(line)) {
			return ksym_fail(
				err, KSYM_EKIND,
				"has text before the recording; send perf's stderr elsewhere");
		} else if (list->has_address || resembles_row(line)) {
			return ksym_fail(err, KSYM_EDAMAGED,
					 "line %zu is not an address and an optional count: %.*s",
					 list->reader.number, (int)ksym_min(line.size, 60),
					 line.data);
		} else if (++list->titles > TITLE_LIMIT) {
			return fail_kind(err);
		}
	}
	record->kind = KSYM_RECORD_NONE;
	feed->ended = true;
	return ksym_fail_as(err, &list->reader.failure) ?: list->has_address ? 0 : fail_kind(err);
}

int ksym_address_list_open(struct ksym_input *input, struct ksym_feed **out, struct ksym_error *err)
{
	struct address_list *list = calloc(1, sizeof(*list));

	if (!list)
		return ksym_fail_memory(err);
	list->feed = (struct ksym_feed){ .next = next, .has_counts = true };
	list->reader.input = input;
	*out = &list->feed;
	if (!ksym_push(&list->feed.early, (struct ksym_record){ 0 }) ||
	    !ksym_push(&list->feed.events, (struct ksym_event){ 0 }) ||
	    !(list->feed.events.items[0].name = strdup("addresses")))
		return ksym_fail_memory(err);
	return next(*out, list->feed.early.items, err);
}
