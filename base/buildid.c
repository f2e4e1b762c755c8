#include "base/buildid.h"

#include <elf.h>

#include "base/note.h"
#include "base/text.h"

struct ksym_build_id ksym_build_id_from_bytes(struct ksym_bytes bytes)
{
	struct ksym_build_id id = { 0 };

	if (!bytes.size || bytes.size > KSYM_BUILD_ID_MAX ||
	    memcmp(bytes.data, id.bytes, bytes.size) == 0)
		return id;
	id.size = (uint8_t)bytes.size;
	memcpy(id.bytes, bytes.data, bytes.size);
	return id;
}

struct ksym_build_id ksym_build_id_from_hex(struct ksym_bytes hex)
{
	uint8_t bytes[KSYM_BUILD_ID_MAX];
	size_t size = hex.size % 2 || hex.size > 2 * sizeof(bytes) ? 0 : hex.size / 2;
	uint64_t value;

	for (size_t i = 0; i < size; i++) {
		if (!ksym_parse_hex(ksym_bytes_slice(hex, 2 * i, 2), &value))
			return (struct ksym_build_id){ 0 };
		bytes[i] = (uint8_t)value;
	}
	return ksym_build_id_from_bytes((struct ksym_bytes){ bytes, size });
}

struct ksym_build_id ksym_build_id_from_notes(struct ksym_bytes notes)
{
	/* The first field is the length of a short name, so only one of its bytes is set. */
	struct ksym_cursor cursor = ksym_cursor_at(notes, 0, notes.size >= 4 && notes.data[3]);

	while (!cursor.overrun) {
		const struct ksym_note note = ksym_cursor_note(&cursor);

		if (note.type == NT_GNU_BUILD_ID &&
		    ksym_bytes_equal(note.owner, KSYM_LITERAL("GNU\0")))
			return ksym_build_id_from_bytes(note.value);
	}
	return (struct ksym_build_id){ 0 };
}

struct ksym_build_id_text ksym_build_id_hex(const struct ksym_build_id *id)
{
	struct ksym_build_id_text hex = { 0 };

	for (size_t i = 0; i < 2 * ksym_min(id->size, KSYM_BUILD_ID_MAX); i++)
		hex.text[i] = "0123456789abcdef"[id->bytes[i / 2] >> (i % 2 ? 0 : 4) & 0xf];
	return hex;
}

/* Logs and old recordings pad a short id with zeros, so the sizes may differ. */
bool ksym_build_id_same(const struct ksym_build_id *a, const struct ksym_build_id *b)
{
	return a->size && b->size && memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

bool ksym_build_id_differs(const struct ksym_build_id *a, const struct ksym_build_id *b)
{
	return a->size && b->size && !ksym_build_id_same(a, b);
}
