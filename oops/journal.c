#include "oops/journal.h"

#include <errno.h>
#include <jansson.h>

#include "base/hash.h"
#include "base/library.h"

/* clang-format off */
#define LIBJANSSON(X) \
	X(json_loadb) X(json_dumps) X(json_delete) X(json_object_get) X(json_object_set_new) \
	X(json_stringn) X(json_string_value) X(json_string_length) X(json_integer) \
	X(json_integer_value) X(json_array) X(json_array_size) X(json_array_get) \
	X(json_array_append_new)
/* clang-format on */
KSYM_LIBRARY(jansson, "libjansson.so.4", "journal", LIBJANSSON);

/* The header's inline json_decref() calls this, and jansson is not linked. */
void json_delete(json_t *json)
{
	jansson.json_delete(json);
}

static void delete_json(json_t **value)
{
	json_decref(*value);
}

static int parse(struct ksym_bytes line, json_t **object, struct ksym_error *err)
{
	json_error_t error;

	if (jansson_load(err))
		return (int)err->status;
	errno = 0;
	*object = jansson.json_loadb((const char *)line.data, line.size, JSON_ALLOW_NUL, &error);

	/* Jansson reports most failed allocations as errors of syntax, or not at all. */
	if (errno == ENOMEM)
		return ksym_fail_memory(err);
	return *object ? 0 : ksym_fail(err, KSYM_EDAMAGED, "%s", error.text);
}

/* No data unless it is a string. */
static struct ksym_bytes field(const json_t *object, const char *name)
{
	const json_t *value = jansson.json_object_get(object, name);

	return (struct ksym_bytes){ (const uint8_t *)jansson.json_string_value(value),
				    jansson.json_string_length(value) };
}

/* One that is not printable text is an array of its bytes. False if memory ran out. */
static bool read_message(const json_t *object, struct ksym_bytes *message)
{
	const json_t *array = jansson.json_object_get(object, "MESSAGE");
	struct ksym_bytes text = field(object, "MESSAGE");
	const size_t count = jansson.json_array_size(array);
	uint8_t *bytes = malloc(text.size + count + 1);

	*message = (struct ksym_bytes){ bytes, 0 };
	if (bytes && text.size)
		message->size = ksym_bytes_move(&text, bytes, text.size);
	for (size_t i = 0; bytes && i < count; i++) {
		const json_t *byte = jansson.json_array_get(array, i);

		/* A record with several messages has an array of those. */
		if (!json_is_integer(byte))
			return true;
		bytes[i] = (uint8_t)jansson.json_integer_value(byte);
	}
	message->size += bytes ? count : 0;
	return bytes;
}

int ksym_journal_record_read(struct ksym_bytes line, struct ksym_journal_record *record,
			     struct ksym_error *err)
{
	KSYM_CLEANUP(delete_json) json_t *object = NULL;

	if (parse(line, &object, err))
		return (int)err->status;

	const struct ksym_bytes transport = field(object, "_TRANSPORT");
	const struct ksym_bytes boot = field(object, "_BOOT_ID");

	if (transport.data && !ksym_bytes_equal(transport, KSYM_LITERAL("kernel")))
		return 0;
	record->boot = boot.size ? ksym_hash_bytes(boot) : 0;
	if (!ksym_parse_number(field(object, "_SOURCE_MONOTONIC_TIMESTAMP"), &record->time))
		record->time = 0;
	return read_message(object, &record->message) ? 0 : ksym_fail_memory(err);
}

void ksym_journal_record_release(struct ksym_journal_record *record)
{
	free((void *)record->message.data);
}

static json_t *make_array(struct ksym_bytes bytes)
{
	KSYM_CLEANUP(delete_json) json_t *array = jansson.json_array();

	for (size_t i = 0; array && i < bytes.size; i++)
		if (jansson.json_array_append_new(array, jansson.json_integer(bytes.data[i])))
			return NULL;
	return KSYM_TAKE(array);
}

char *ksym_journal_replace_message(struct ksym_bytes line, struct ksym_bytes message)
{
	KSYM_CLEANUP(delete_json) json_t *object = NULL;

	if (parse(line, &object, KSYM_IGNORE))
		return NULL;

	json_t *text = field(object, "MESSAGE").data ?
			       jansson.json_stringn((const char *)message.data, message.size) :
			       NULL;

	if ((!text && errno == ENOMEM) ||
	    jansson.json_object_set_new(object, "MESSAGE", text ?: make_array(message)))
		return NULL;
	return jansson.json_dumps(object, JSON_COMPACT);
}
