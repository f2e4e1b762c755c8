#include "oops/input.h"

#include "oops/journal.h"

static struct ksym_log_line make_line(const struct ksym_log_input *input, struct ksym_bytes bytes)
{
	const struct ksym_names *files = &input->files;

	return (struct ksym_log_line){ .file = files->count ? files->items[files->count - 1] : NULL,
				       .number = input->reader.number,
				       .bytes = bytes };
}

static void complain(struct ksym_log_input *input, const char *predicate)
{
	const struct ksym_log_line line = make_line(input, KSYM_LITERAL(""));

	if (!*input->complaint)
		snprintf(input->complaint, sizeof(input->complaint), "line %zu%s%.900s %.1000s",
			 line.number, line.file ? " of " : "", line.file ?: "", predicate);
}

static void end_boot(struct ksym_log *log)
{
	log->boot_is_over = true;
	log->time = 0;
}

/* Each line of a message becomes one of the log. Other records are only passed on. */
static bool add_record(struct ksym_log_input *input, struct ksym_log_line *whole)
{
	KSYM_CLEANUP(ksym_journal_record_release) struct ksym_journal_record record = { 0 };
	struct ksym_error err;
	const int rc = ksym_journal_record_read(whole->bytes, &record, &err);

	if (rc == KSYM_ENOMEM)
		return false;
	if (rc)
		complain(input,
			 ksym_sprintf("is not read as a record of the journal: %s", err.message));
	if (rc || !record.message.size)
		return ksym_log_add(input->log, whole, false);
	if (input->journal_boot && record.boot != input->journal_boot)
		end_boot(input->log);
	input->journal_boot = record.boot;
	for (struct ksym_bytes rest = record.message, text; rest.size;) {
		struct ksym_log_line line = make_line(input, rest);

		ksym_text_line(&rest, &text);
		line.bytes.size -= rest.size;
		line.time = record.time;
		line.is_in_record = true;
		if (!rest.size)
			line.record = whole->bytes;
		if (!ksym_log_add(input->log, &line, true))
			return false;
	}
	return true;
}

static bool add_line(struct ksym_log_input *input, struct ksym_bytes bytes, bool goes_on)
{
	struct ksym_log_line line = make_line(input, bytes);
	const bool is_text = !input->in_long_line && !goes_on && !input->mail.gives_copy;

	input->in_long_line = goes_on;
	input->lacks_ending = !ksym_has_line_end(bytes);
	if (is_text && ksym_is_journal_record(bytes))
		return add_record(input, &line);
	if (ksym_is_other_journal_json(bytes))
		complain(input, "is JSON that is read only in part; use journalctl -o json");
	return ksym_log_add(input->log, &line, is_text);
}

bool ksym_log_input_step(struct ksym_log_input *input, struct ksym_bytes *rest, bool *out_of_memory)
{
	struct ksym_reader *reader = &input->reader;
	struct ksym_mail *mail = &input->mail;
	struct ksym_bytes line;

	if (ksym_mail_take(mail, &line)) {
		*out_of_memory = !add_line(input, line, mail->body.cut);
	} else if (ksym_reader_take(reader, &line)) {
		if (ksym_mail_add(mail, line))
			return true;
		if (mail->has_binary)
			complain(input,
				 "starts an attachment that is no text; save it and read that");
		if (ksym_looks_quoted_printable(line))
			complain(
				input,
				"looks like quoted-printable mail, which splits frames; give the whole mail, with its headers");
		*out_of_memory = !add_line(input, line, reader->cut);
	} else if (rest->size) {
		ksym_reader_add(reader, rest);
	} else if (reader->at_end && !mail->body.at_end) {
		mail->body.at_end = true;
	} else {
		return false;
	}
	return true;
}

bool ksym_log_input_start_file(struct ksym_log_input *input, const char *name, bool is_same_boot)
{
	if (input->lacks_ending && !add_line(input, KSYM_LITERAL("\n"), false))
		return false;
	if (!is_same_boot)
		end_boot(input->log);
	memset(&input->reader, 0, sizeof(input->reader));
	memset(&input->mail, 0, sizeof(input->mail));
	return ksym_names_keep(&input->files, ksym_bytes_of(name));
}
