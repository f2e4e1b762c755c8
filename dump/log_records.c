/*
 * The log buffer of Linux 3.5 to 5.9: records of varying length, each a header, a text and a
 * dictionary. A header of zeros sends the reader back to the start of the buffer.
 */
#include "base/text.h"
#include "dump/log_buffers.h"

/* The kernel's limit is lower. No two printable characters make so small a number. */
#define RECORD_LIMIT 8192

#define SMALLEST_HEADER 16

/* Depending on the architecture, records are aligned to one or the other. */
#define LEAST_ALIGNMENT 4
#define MOST_ALIGNMENT 8

struct buffer {
	struct log_reader *reader;
	uint64_t header_size, time_at, size_at, length_at, dictionary_at, caller_at;
	bool has_callers;
	uint64_t address, size, first, next;

	size_t room; /* for further bytes of the buffer */
	size_t lost; /* bytes */
	struct ksym_error first_loss;
};

static int read_variable(const struct buffer *buffer, const char *name, size_t size,
			 uint64_t *value, struct ksym_error *err)
{
	const struct log_fact address = { ksym_vmcoreinfo_symbol, name, value };

	return ksym_log_reader_facts(buffer->reader, &address, 1, err) ?:
		       ksym_memory_integer(buffer->reader->memory, *value, size, value, err);
}

/* The struct was renamed in Linux 3.11. */
static int read_layout(struct buffer *buffer, struct ksym_error *err)
{
	struct ksym_memory *memory = buffer->reader->memory;
	const char *name =
		ksym_vmcoreinfo_size(memory, "log", &buffer->header_size) ? "log" : "printk_log";
	const struct log_fact facts[] = {
		{ ksym_vmcoreinfo_size, name, &buffer->header_size },
		{ ksym_vmcoreinfo_offset, ksym_sprintf("%s.ts_nsec", name), &buffer->time_at },
		{ ksym_vmcoreinfo_offset, ksym_sprintf("%s.len", name), &buffer->size_at },
		{ ksym_vmcoreinfo_offset, ksym_sprintf("%s.text_len", name), &buffer->length_at },
		{ ksym_vmcoreinfo_offset, ksym_sprintf("%s.dict_len", name),
		  &buffer->dictionary_at },
	};

	buffer->has_callers =
		ksym_vmcoreinfo_offset(memory, "printk_log.caller_id", &buffer->caller_at);
	if (ksym_log_reader_facts(buffer->reader, facts, KSYM_COUNT(facts), err) ||
	    read_variable(buffer, "log_buf", buffer->reader->memory->arch.word_size,
			  &buffer->address, err) ||
	    read_variable(buffer, "log_buf_len", 4, &buffer->size, err) ||
	    read_variable(buffer, "log_first_idx", 4, &buffer->first, err) ||
	    read_variable(buffer, "log_next_idx", 4, &buffer->next, err))
		return (int)err->status;
	if (buffer->header_size < SMALLEST_HEADER || buffer->header_size > RECORD_LIMIT ||
	    buffer->first > buffer->size || buffer->next > buffer->size)
		return ksym_fail(err, KSYM_EDAMAGED, "the buffer is damaged");
	return 0;
}

/* The size of the record that starts `bytes`, or 0 if none does. */
static size_t read_record(const struct buffer *buffer, struct ksym_bytes bytes,
			  struct log_record *record)
{
	const struct log_reader *reader = buffer->reader;
	const uint64_t size = ksym_log_reader_field(reader, bytes, buffer->size_at, 2);
	const uint64_t length = ksym_log_reader_field(reader, bytes, buffer->length_at, 2);
	const uint64_t used = buffer->header_size + length +
			      ksym_log_reader_field(reader, bytes, buffer->dictionary_at, 2);

	/* A page that is missing reads as zeros. */
	if (size - used >= MOST_ALIGNMENT || size % LEAST_ALIGNMENT ||
	    size > ksym_min(bytes.size, RECORD_LIMIT) ||
	    (length && !bytes.data[buffer->header_size + length - 1]))
		return 0;
	*record = (struct log_record){
		ksym_log_reader_field(reader, bytes, buffer->time_at, 8), buffer->has_callers,
		(uint32_t)ksym_log_reader_field(reader, bytes, buffer->caller_at, 4),
		ksym_bytes_slice(bytes, buffer->header_size, length)
	};
	return (size_t)size;
}

static void read_pages(struct buffer *buffer, uint64_t address, uint8_t *to, size_t size)
{
	struct ksym_error err;

	for (size_t at = 0, part; at < size; at += part) {
		part = ksym_part_in_page(address + at, size - at);
		if (!ksym_memory_read(buffer->reader->memory, address + at, to + at, part, &err))
			continue;
		memset(to + at, 0, part);
		if (!buffer->first_loss.status)
			buffer->first_loss = err;
	}
}

static bool is_end_mark(const struct buffer *buffer, struct ksym_bytes rest)
{
	static const uint8_t zeros[SMALLEST_HEADER];

	return rest.size < RECORD_LIMIT + buffer->header_size &&
	       ksym_bytes_start_with(rest, (struct ksym_bytes){ zeros, sizeof(zeros) });
}

/* Past damage, it goes on at the next header whose lengths agree. False once the log is full. */
static bool add_part(struct buffer *buffer, uint64_t start, uint64_t end)
{
	const size_t size = ksym_min(end - start, buffer->room);
	KSYM_FREED uint8_t *copy = malloc(size + 1);
	const struct ksym_bytes part = { copy, size };
	KSYM_FREED KSYM_VECTOR(uint32_t) starts = { 0 };
	struct log_record record;
	bool ok = copy;

	if (ok)
		read_pages(buffer, buffer->address + end - size, copy, size);
	for (size_t at = 0, step = 1; ok && at < size; at += step ?: LEAST_ALIGNMENT) {
		const struct ksym_bytes rest = ksym_bytes_from(part, at);

		if (step && end == buffer->size && is_end_mark(buffer, rest))
			break;
		step = read_record(buffer, rest, &record);
		if (step)
			ok = ksym_push(&starts, (uint32_t)at);
		else if (starts.count || size == end - start)
			buffer->lost += LEAST_ALIGNMENT;
	}
	buffer->reader->out_of_memory |= !ok;
	buffer->room -= size;
	if (buffer->lost)
		ksym_log_reader_lose(buffer->reader);
	while (ok && starts.count--) {
		read_record(buffer, ksym_bytes_from(part, starts.items[starts.count]), &record);
		ok = ksym_log_reader_add(buffer->reader, &record);
	}
	if (ok && size < end - start)
		ksym_log_reader_stop_at_limit(buffer->reader);
	return ok && size == end - start;
}

int ksym_log_records_read(struct log_reader *reader, struct ksym_error *err)
{
	struct buffer buffer = { reader, .room = KSYM_DUMP_LOG_LIMIT / 2 };

	if (read_layout(&buffer, err))
		return (int)err->status;
	if (buffer.first <= buffer.next)
		add_part(&buffer, buffer.first, buffer.next);
	else if (add_part(&buffer, 0, buffer.next))
		add_part(&buffer, buffer.first, buffer.size);
	if (buffer.lost)
		ksym_log_reader_gap(reader, "the log lacks about %zu bytes: %s", buffer.lost,
				    buffer.first_loss.status ? buffer.first_loss.message :
							       "the buffer is damaged");
	return 0;
}
