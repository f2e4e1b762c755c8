/* ELF notes, wherever they are found: in a file, in sysfs or in a kernel's memory. */
#pragma once

#include "base/bytes.h"

struct ksym_note {
	uint32_t type;
	struct ksym_bytes owner; /* with its NUL */
	struct ksym_bytes value;
};

static inline struct ksym_bytes ksym_cursor_padded(struct ksym_cursor *cursor, uint32_t size)
{
	const struct ksym_bytes taken = ksym_cursor_take(cursor, size);

	ksym_cursor_take(cursor, ksym_round_up(size, 4) - size);
	return taken;
}

static inline struct ksym_note ksym_cursor_note(struct ksym_cursor *cursor)
{
	const uint32_t owner_size = ksym_cursor_u32(cursor);
	const uint32_t value_size = ksym_cursor_u32(cursor);
	struct ksym_note note = { .type = ksym_cursor_u32(cursor) };

	note.owner = ksym_cursor_padded(cursor, owner_size);
	note.value = ksym_cursor_padded(cursor, value_size);
	return note;
}
