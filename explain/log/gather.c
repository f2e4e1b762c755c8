/* Gathering a log's complaints, and sorting them by the module that they are about. */
#include "base/reader.h"
#include "explain/log/complaint.h"
#include "modules/list.h"

/* Room for a message with its prefixes, or with the journal's other fields. */
#define LINE_SIZE (8 * KSYM_KIB)

/* How many lines may lie between two about one attempt, as in a paste of `dmesg | tail`. */
#define ATTEMPT_REACH 12

/* Mail wraps lines at about 72 columns, and leaves less than this for the next. */
#define LONGEST_REMAINDER 60

/* Undoes what blogs and word processors do to quotes and dashes. */
static bool take_typed(struct ksym_bytes *line, uint8_t *c)
{
	if (ksym_skip(line, "\u2018") || ksym_skip(line, "\u2019"))
		*c = '\'';
	else if (ksym_skip(line, "\u2013") || ksym_skip(line, "\u2212"))
		*c = '-';
	else
		return ksym_take_plain(line, c);
	return true;
}

/* What a reader sees, with one space for any blanks. A crash leaves NULs in syslog's files. */
static struct ksym_bytes plain_text(struct ksym_bytes line, uint8_t buffer[static LINE_SIZE])
{
	size_t size = 0;

	for (uint8_t c; size < LINE_SIZE && take_typed(&line, &c);) {
		if (ksym_is_blank(c))
			c = ' ';
		if (c && (c != ' ' || (size && buffer[size - 1] != ' ')))
			buffer[size++] = c;
	}
	line = (struct ksym_bytes){ buffer, size };
	ksym_cut_log_ending(&line);
	return ksym_text_trim(line);
}

/* One word, or "name [module]". */
static bool is_query(struct ksym_bytes text)
{
	ksym_text_word(&text);

	const struct ksym_bytes module = ksym_text_word(&text);

	return !text.size && (!module.size || module.data[0] == '[');
}

static const char *keep(struct ksym_complaints *log, struct ksym_bytes text)
{
	return text.size ? ksym_names_keep(&log->memory, text) : "";
}

static bool add_complaint(struct ksym_complaints *log, const struct message *message, size_t line)
{
	char name[KSYM_MODULE_NAME_SIZE];
	const struct complaint kept = {
		.meaning = message->meaning,
		.text = keep(log, message->text),
		.module = keep(log, ksym_bytes_of(ksym_module_name(message->module, name))),
		.path = keep(log, message->path),
		.symbol = keep(log, message->symbol),
		.release = message->release.size ? keep(log, message->release) :
			   log->release		 ?:
						   "",
		.error = message->error,
		.line = line,
		.last_line = line,
		.count = 1,
		.is_reply = message->is_reply,
		.is_sequel = message->is_sequel,
	};

	/* The version magic that the kernel wants holds its release, as its banner does. */
	if (message->release.size && !message->is_reply)
		log->release = kept.release;
	return kept.text && kept.module && kept.path && kept.symbol && kept.release &&
	       ksym_push(&log->list, kept);
}

/* The line before, which the next may continue. */
struct previous {
	uint8_t text[LINE_SIZE];
	size_t size;
	const struct meaning *meaning; /* NULL unless it is the last complaint in the list */
};

static bool is_quote_mark(uint8_t c)
{
	return c == '>' || c == ' ';
}

/* True if the two lines together say something else than the first did alone. */
static bool continues(struct previous *previous, struct ksym_bytes text, struct message *message)
{
	ksym_take_run(&text, is_quote_mark);
	if (!previous->size || !text.size || text.size > LONGEST_REMAINDER || text.data[0] == '[' ||
	    ksym_find_text(text, ": ").data || previous->size + 1 + text.size > LINE_SIZE)
		return false;
	previous->text[previous->size] = ' ';
	memcpy(previous->text + previous->size + 1, text.data, text.size);
	return log_message_parse(
		       (struct ksym_bytes){ previous->text, previous->size + 1 + text.size },
		       message) &&
	       message->meaning != previous->meaning;
}

static int add_line(struct ksym_complaints *log, struct previous *previous, struct ksym_bytes line,
		    size_t number, struct ksym_error *err)
{
	uint8_t buffer[LINE_SIZE];
	const struct ksym_bytes text = plain_text(line, buffer), release = log_banner_release(text);
	struct message message;
	bool has_memory = true;

	if (!text.size)
		return 0;
	log->lines++;
	log->is_log |= text.data[0] != '#' && !is_query(text);

	const bool is_message = !release.size && log_message_parse(text, &message);

	if (release.size) {
		has_memory = (log->release = keep(log, release));
	} else if (is_message) {
		has_memory = add_complaint(log, &message, number);
	} else if (log->is_log && continues(previous, text, &message)) {
		log->list.count -= previous->meaning != NULL;
		has_memory = add_complaint(log, &message, number - 1);
	} else if (!log->is_log && text.data[0] != '#') {
		has_memory = ksym_names_keep(&log->queries, text);
	}
	memcpy(previous->text, text.data, text.size);
	previous->size = text.size;
	previous->meaning = is_message ? message.meaning : NULL;
	if (log->list.count + log->queries.count > KSYM_COMPLAINT_LIMIT)
		return ksym_fail(err, KSYM_ELIMIT, "has more than the limit of %d lines to explain",
				 KSYM_COMPLAINT_LIMIT);
	return has_memory ? 0 : ksym_fail_memory(err);
}

/* Whether two neighbours in the list may tell of one failure. */
static bool may_be_one_attempt(const struct complaint *first, const struct complaint *second)
{
	return second->line - first->line <= ATTEMPT_REACH && first->meaning->error &&
	       first->meaning->error == second->meaning->error;
}

static void link_echo(struct complaint *cause, struct complaint *echo)
{
	cause->has_echo = echo->is_echo = true;
}

/* A reply and the kernel's line, in either order: people paste the reply first. */
static void pair_with_reply(struct complaint *reply, struct complaint *line)
{
	if (reply->is_echo || line->is_reply ||
	    (*line->module && strcmp(line->module, reply->module) != 0))
		return;
	line->module = reply->module;
	link_echo(line, reply);
}

/* Finds the lines that follow from others, and the module of those that name none. */
static void relate(struct complaint_list *list)
{
	for (size_t i = 1; i < list->count; i++) {
		struct complaint *first = &list->items[i - 1], *second = first + 1;

		if (first->meaning->fails_import && strcmp(first->module, second->module) == 0 &&
		    *second->symbol && !second->meaning->fails_import &&
		    (!*first->symbol || strcmp(first->symbol, second->symbol) == 0))
			link_echo(first, second);
		if (!may_be_one_attempt(first, second))
			continue;
		if (first->is_reply)
			pair_with_reply(first, second);
		else if (second->is_reply)
			pair_with_reply(second, first);
	}

	/* Of a failure's two lines, only one names the module or is next to the reply. */
	for (size_t i = 1; i < list->count; i++) {
		struct complaint *first = &list->items[i - 1], *second = first + 1;

		if (!second->is_sequel || first->meaning != second->meaning ||
		    first->line + 1 != second->line)
			continue;
		if (!*first->module)
			first->module = second->module;
		else if (!*second->module)
			second->module = first->module;
	}
}

static int compare_subjects(const struct complaint *a, const struct complaint *b)
{
	return strcmp(a->module, b->module) ?: *a->module ? 0 : (int)(a->meaning - b->meaning);
}

static int compare_texts(const struct complaint *a, const struct complaint *b)
{
	return compare_subjects(a, b) ?: strcmp(a->release, b->release) ?: strcmp(a->text, b->text);
}

static int compare_complaints(const void *left, const void *right)
{
	const struct complaint *a = left, *b = right;

	return compare_texts(a, b) ?: (a->line > b->line) - (a->line < b->line);
}

/* A module that is tried again and again fills a log with the same lines. */
static void merge_repeats(struct complaint_list *list)
{
	struct complaint *first = NULL;

	ksym_sort(list, compare_complaints);
	ksym_each(complaint, list) {
		if (!first || compare_texts(first, complaint)) {
			first = complaint;
			continue;
		}
		first->last_line = complaint->line;
		first->is_echo = complaint->is_echo;
		first->has_echo |= complaint->has_echo;
		first->count++;
		complaint->count = 0;
	}
	ksym_keep_if(complaint, list, complaint->count);
}

static int find_subjects(struct ksym_complaints *log, struct ksym_error *err)
{
	if (log->is_log)
		ksym_names_release(&log->queries);
	relate(&log->list);
	merge_repeats(&log->list);
	ksym_each(complaint, &log->list) {
		if ((complaint == log->list.items || compare_subjects(complaint - 1, complaint)) &&
		    !ksym_push(&log->subjects, (struct subject){ .lines.items = complaint }))
			return ksym_fail_memory(err);
		log->subjects.items[log->subjects.count - 1].lines.count++;
	}
	ksym_each(subject, &log->subjects) {
		ksym_sort_by(&subject->lines, line);
		subject->first_line = subject->lines.items->line;
	}
	ksym_sort_by(&log->subjects, first_line);
	return 0;
}

int ksym_complaints_read(struct ksym_complaints *log, struct ksym_input *input,
			 struct ksym_error *err)
{
	KSYM_FREED struct ksym_reader *reader = ksym_reader_new(input);
	struct previous previous = { 0 };
	int rc = 0;

	if (!reader)
		return ksym_fail_memory(err);
	for (struct ksym_bytes line; !rc && ksym_reader_next(reader, &line);)
		rc = add_line(log, &previous, line, reader->number, err);
	return rc ?: ksym_fail_as(err, &reader->failure) ?: find_subjects(log, err);
}

int ksym_complaints_parse(struct ksym_complaints *log, struct ksym_bytes text,
			  struct ksym_error *err)
{
	size_t number = 0;
	struct previous previous = { 0 };
	int rc = 0;

	for (struct ksym_bytes line; !rc && ksym_text_line(&text, &line);)
		rc = add_line(log, &previous, line, ++number, err);
	return rc ?: find_subjects(log, err);
}

void ksym_complaints_release(struct ksym_complaints *log)
{
	free(log->list.items);
	free(log->subjects.items);
	ksym_names_release(&log->queries);
	ksym_names_release(&log->memory);
}
