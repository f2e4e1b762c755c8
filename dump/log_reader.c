/* What reading either form of the log buffer takes. */
#include <inttypes.h>
#include <stdarg.h>

#include "base/printable.h"
#include "base/text.h"
#include "dump/log_buffers.h"

/* The caller is a CPU, and no task. */
#define CALLER_IS_CPU 0x80000000U

int ksym_log_reader_facts(const struct log_reader *reader, const struct log_fact *facts,
			  size_t count, struct ksym_error *err)
{
	for (const struct log_fact *fact = facts; fact < facts + count; fact++)
		if (!fact->find(reader->memory, fact->name, fact->value))
			return ksym_fail(err, KSYM_ENOENT, "VMCOREINFO lacks %s", fact->name);
	return 0;
}

uint64_t ksym_log_reader_field(const struct log_reader *reader, struct ksym_bytes bytes,
			       uint64_t offset, size_t size)
{
	struct ksym_cursor cursor = ksym_cursor_at(bytes, offset, reader->memory->arch.big_endian);

	return size == 2 ? ksym_cursor_u16(&cursor) : ksym_cursor_word(&cursor, size);
}

static void append(struct log_reader *reader, struct ksym_bytes bytes)
{
	reader->out_of_memory |= !ksym_reserve(&reader->reversed, bytes.size);
	if (!reader->out_of_memory)
		reader->reversed.count += ksym_bytes_move(
			&bytes, reader->reversed.items + reader->reversed.count, bytes.size);
}

/* Like dmesg, this spells out control codes, so that no record can pass for two. */
static void append_record(struct log_reader *reader, const struct log_record *record)
{
	char prefix[64], caller[16], code[sizeof("\\xff")];
	const int length = snprintf(prefix, sizeof(prefix), "[%5" PRIu64 ".%06" PRIu64 "] ",
				    record->time / 1000000000, record->time / 1000 % 1000000);

	snprintf(caller, sizeof(caller), "%c%" PRIu32, record->caller & CALLER_IS_CPU ? 'C' : 'T',
		 record->caller & ~CALLER_IS_CPU);
	if (record->has_caller)
		sprintf(prefix + length - 1, "[%6s] ", caller);
	append(reader, ksym_bytes_of(prefix));
	for (struct ksym_bytes rest = record->text; rest.size;) {
		const uint8_t first = rest.data[0];
		const size_t size =
			first == '\t' || first == '\n' ? 1 : ksym_printable_length(rest);

		if (!size)
			snprintf(code, sizeof(code), "\\x%02x", first);
		append(reader, size ? ksym_bytes_slice(rest, 0, size) : ksym_bytes_of(code));
		if (first == '\n')
			append(reader, ksym_bytes_of(prefix));
		rest = ksym_bytes_from(rest, size ?: 1);
	}
	append(reader, KSYM_LITERAL("\n"));
}

void ksym_log_reader_reverse(struct log_reader *reader, size_t start)
{
	uint8_t *text = reader->reversed.items;

	for (size_t end = reader->reversed.count; start + 1 < end; start++) {
		const uint8_t first = text[start];

		text[start] = text[--end];
		text[end] = first;
	}
}

bool ksym_log_reader_add(struct log_reader *reader, const struct log_record *record)
{
	const size_t start = reader->reversed.count;

	append_record(reader, record);
	if (reader->reversed.count > KSYM_DUMP_LOG_LIMIT) {
		reader->reversed.count = start;
		ksym_log_reader_stop_at_limit(reader);
		return false;
	}
	ksym_log_reader_reverse(reader, start);
	return !reader->out_of_memory;
}

void ksym_log_reader_lose(struct log_reader *reader)
{
	reader->whole_size = ksym_min(reader->whole_size, reader->reversed.count);
}

void ksym_log_reader_gap(struct log_reader *reader, const char *format, ...)
{
	char *gap = reader->log->gap, clause[sizeof(reader->log->gap)];
	const size_t length = strlen(gap);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(clause, sizeof(clause), format, arguments);
	va_end(arguments);
	if (snprintf(gap + length, sizeof(clause) - length, "%s%s", length ? "; " : "", clause) < 0)
		gap[length] = '\0';
}

void ksym_log_reader_stop_at_limit(struct log_reader *reader)
{
	ksym_log_reader_gap(reader, "the log's oldest records are left out, as it is too long");
}
