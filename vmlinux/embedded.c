#include "vmlinux/embedded.h"

#include <ctype.h>

#define MARKER_STRIDE 256
#define TOKEN_LIMIT 512
#define STEP_LIMIT (4 * KSYM_SYMBOL_LIMIT) /* positions and names tried, so that junk ends soon */
#define COPY_UNIT 16
#define KERNEL_SIZE_LIMIT (128 * KSYM_MIB)

/* Before 5.2 the tables were aligned with ".align", which some assemblers take as a power of 2. */
static const size_t alignments[] = { 4, 8, 16, 256 };

static struct ksym_cursor cursor_at(const struct ksym_embedded *table, uint64_t position)
{
	return ksym_cursor_at(table->kernel, position, table->big_endian);
}

static uint64_t padded(const struct ksym_embedded *table, uint64_t size)
{
	return ksym_round_up(size, table->alignment);
}

/* Tokens and names */

static struct ksym_bytes take_token(struct ksym_cursor *cursor)
{
	const size_t longest = ksym_min(ksym_cursor_left(cursor), TOKEN_LIMIT);
	size_t size = 0;

	while (size < longest && isgraph(cursor->bytes.data[cursor->position + size]))
		size++;

	struct ksym_bytes token = ksym_cursor_take(cursor, size);

	cursor->overrun |= ksym_cursor_u8(cursor) != 0;
	return token;
}

/* Reads the tokens at `start`, if the index at `position` is theirs. */
static bool read_tokens(struct ksym_embedded *table, uint64_t start, uint64_t position)
{
	struct ksym_cursor text = cursor_at(table, start), index = cursor_at(table, position);

	for (size_t i = 0; i < KSYM_TOKENS; i++) {
		if (ksym_cursor_u16(&index) != text.position - start || text.overrun)
			return false;
		table->tokens[i] = take_token(&text);
	}
	table->tokens_start = (size_t)start;
	table->end = index.position;
	return !index.overrun && !text.overrun && text.position <= position;
}

static bool find_tokens(struct ksym_embedded *table, size_t digits, uint64_t *steps)
{
	struct ksym_cursor text = cursor_at(table, digits);

	for (size_t i = '0'; i < KSYM_TOKENS && !text.overrun; i++)
		take_token(&text);
	*steps += text.position - digits;
	for (size_t i = 0; !text.overrun && i < 2 * KSYM_COUNT(alignments); i++) {
		const uint64_t position = ksym_round_up(text.position, alignments[i / 2]);

		table->big_endian = i % 2;

		struct ksym_cursor index = cursor_at(table, position + sizeof(uint16_t) * '0');

		if (read_tokens(table, digits - ksym_cursor_u16(&index), position))
			return true;
	}
	return false;
}

/* A name's token numbers. Since 6.1 its length may take two bytes. */
static inline struct ksym_bytes take_name(struct ksym_cursor *cursor)
{
	size_t size = ksym_cursor_u8(cursor);

	if (size & 0x80)
		size = (size & 0x7f) | (size_t)ksym_cursor_u8(cursor) << 7;
	return ksym_cursor_take(cursor, size);
}

static bool starts_with_type(const struct ksym_embedded *table, struct ksym_bytes name)
{
	const struct ksym_bytes *token = name.size ? &table->tokens[name.data[0]] : NULL;

	return token && token->size && (isalpha(token->data[0]) || token->data[0] == '?');
}

/* Whether names fill the room from `first` to the markers, and every marker points at its name. */
static bool read_names(struct ksym_embedded *table, uint64_t first, uint64_t markers_start,
		       size_t width, uint64_t *steps)
{
	const struct ksym_bytes room =
		ksym_bytes_slice(table->kernel, first, markers_start - first);
	struct ksym_cursor names = ksym_cursor_at(room, 0, false);
	struct ksym_cursor markers = cursor_at(table, markers_start);

	for (uint32_t i = 0; i < table->count; i++, ++*steps) {
		if (i % MARKER_STRIDE == 0 && ksym_cursor_word(&markers, width) != names.position)
			return false;
		if (!starts_with_type(table, take_name(&names)))
			return false;
	}
	table->names = ksym_bytes_slice(room, 0, names.position);
	return padded(table, names.position) == room.size;
}

/* Whether a count of `width` bytes at table->start, and what must follow, end at the tokens. */
static bool leads_to_tokens(struct ksym_embedded *table, size_t width, uint64_t *steps)
{
	/* Bytes an entry in a name order before the tokens: 4 in a few months of 6.1.y. */
	static const uint64_t order_widths[] = { 0, 3, 4 };
	const size_t tokens = table->tokens_start;
	const uint64_t first = padded(table, table->start + width);
	const uint64_t markers = ksym_round_up(table->count, MARKER_STRIDE) / MARKER_STRIDE;

	if (table->start % table->alignment || tokens % table->alignment ||
	    ksym_word_at(table->kernel, table->start, width, table->big_endian) != table->count)
		return false;
	for (size_t i = 0; i < KSYM_COUNT(order_widths); i++) {
		const uint64_t tail = padded(table, markers * width) +
				      padded(table, order_widths[i] * table->count);

		table->early_name_order = order_widths[i] != 0;
		if (first + tail < tokens && read_names(table, first, tokens - tail, width, steps))
			return true;
	}
	return false;
}

/* Goes back from the tokens to the count, which was a long before 4.20. */
static bool find_names(struct ksym_embedded *table, uint64_t *steps)
{
	const size_t tokens = table->tokens_start;

	for (size_t at = (size_t)ksym_round_down(tokens, 4); at >= 4 && ++*steps < STEP_LIMIT;) {
		at -= 4;
		table->count = ksym_u32_at(table->kernel, at, table->big_endian);
		if (!table->count || table->count > ksym_min((tokens - at) / 2, KSYM_SYMBOL_LIMIT))
			continue;
		for (size_t i = 0; i < 2 * KSYM_COUNT(alignments); i++) {
			const size_t width = i % 2 ? 8 : 4;

			table->alignment = alignments[i / 2];
			table->start = table->big_endian ? at + 4 - width : at;
			if (width <= table->alignment && leads_to_tokens(table, width, steps))
				return true;
		}
	}
	return false;
}

int ksym_embedded_find(struct ksym_bytes kernel, struct ksym_embedded *table,
		       struct ksym_error *err)
{
	/* A character that any name uses is a token that stands for itself. */
	static const char digits[] = { '0', 0, '1', 0, '2', 0, '3', 0, '4', 0,
				       '5', 0, '6', 0, '7', 0, '8', 0, '9', 0 };
	bool has_tokens = false;
	uint64_t steps = 0;

	*table = (struct ksym_embedded){ .kernel = kernel };
	for (size_t at = 0; at < kernel.size && steps < STEP_LIMIT; at++) {
		const uint8_t *found =
			memmem(kernel.data + at, kernel.size - at, digits, sizeof(digits));

		if (!found)
			break;
		at = (size_t)(found - kernel.data);
		if (!find_tokens(table, at, &steps))
			continue;
		if (find_names(table, &steps))
			return 0;
		has_tokens = true;
	}
	if (has_tokens)
		return ksym_fail(
			err, KSYM_EDAMAGED,
			"its kallsyms names are damaged, or in a layout that ksym does not know");
	return ksym_fail(err, KSYM_ENOENT,
			 "has no symbols: it is stripped, and holds no kallsyms table");
}

/* Addresses */

static inline uint64_t take_address(const struct ksym_embedded *table, struct ksym_cursor *cursor,
				    bool *absolute)
{
	*absolute = false;
	if (table->encoding == KSYM_POINTERS)
		return ksym_cursor_word(cursor, table->word_size);

	const size_t position = cursor->position;
	const uint32_t entry = ksym_cursor_u32(cursor);
	const uint64_t extended = (uint64_t)(int32_t)entry;

	if (table->encoding == KSYM_FROM_BASE)
		return table->base + entry;
	if (table->encoding == KSYM_FROM_ENTRY)
		return table->base + position + extended;
	*absolute = entry <= INT32_MAX;
	return *absolute ? entry : table->base - 1 - extended;
}

/* The kernel searches the addresses by bisection, so the right reading is one that ascends. */
static bool try_encoding(struct ksym_embedded *table, enum ksym_encoding encoding,
			 uint64_t position)
{
	struct ksym_cursor cursor = cursor_at(table, position);
	uint64_t previous = 0;
	uint32_t distinct = 0;
	bool absolute = false;

	table->encoding = encoding;
	table->addresses = cursor.position;
	for (uint32_t i = 0; i < table->count; i++) {
		uint64_t address = take_address(table, &cursor, &absolute);

		if (address < previous)
			return false;
		distinct += address != previous;
		previous = address;
	}
	return !cursor.overrun && !absolute && distinct > table->count / 4 &&
	       (table->word_size == 8 || previous <= UINT32_MAX);
}

static bool try_offsets(struct ksym_embedded *table, uint64_t position)
{
	return try_encoding(table, KSYM_FROM_BASE, position) ||
	       (table->word_size == 8 && try_encoding(table, KSYM_BELOW_BASE, position));
}

static bool try_base(struct ksym_embedded *table, uint64_t position)
{
	table->base =
		ksym_word_at(table->kernel, position + padded(table, 4 * (uint64_t)table->count),
			     table->word_size, table->big_endian);
	return try_offsets(table, position);
}

/* Every symbol's number, once each. Where it starts tells how much room the addresses take. */
static bool is_name_order(const struct ksym_embedded *table, uint64_t position)
{
	struct ksym_cursor cursor = ksym_cursor_at(table->kernel, position, true);
	uint64_t sum = 0;

	for (uint32_t i = 0; i < table->count; i++) {
		uint32_t number = (uint32_t)ksym_cursor_u8(&cursor) << 16;

		number |= ksym_cursor_u16(&cursor);
		if (number >= table->count)
			return false;
		sum += number;
	}
	return !cursor.overrun && 2 * sum == (uint64_t)table->count * (table->count - 1);
}

bool ksym_embedded_find_addresses(struct ksym_embedded *table, size_t word_size)
{
	const uint64_t offsets = padded(table, 4 * (uint64_t)table->count);
	const uint64_t pointers = padded(table, word_size * (uint64_t)table->count);
	const uint64_t with_base = offsets + padded(table, word_size);
	const uint64_t after = padded(table, table->end);

	table->word_size = word_size;
	if (!table->early_name_order) {
		if (is_name_order(table, after + with_base))
			return try_base(table, after);
		if (is_name_order(table, after + pointers) &&
		    try_encoding(table, KSYM_POINTERS, after))
			return true;
		/* A provisional base, which keeps what lies before it from wrapping. */
		table->base = INT32_MAX;
		if (is_name_order(table, after + offsets))
			return try_encoding(table, KSYM_FROM_ENTRY, after);
	}
	/* In this order: with 32 bits, offsets and their base would pass for addresses. */
	return try_base(table, table->start - with_base) ||
	       try_encoding(table, KSYM_POINTERS, table->start - pointers);
}

bool ksym_embedded_locate(struct ksym_bytes bytes, uint64_t start, struct ksym_arch arch,
			  const struct ksym_embedded_places *places, struct ksym_embedded *table)
{
	const uint64_t offsets = places->offsets - start;

	*table = (struct ksym_embedded){ bytes,
					 arch.big_endian,
					 .count = places->count,
					 .word_size = arch.word_size,
					 .names = ksym_bytes_slice(bytes, places->names - start,
								   places->tokens - places->names),
					 .base = places->has_base ? places->base : start };
	if (!read_tokens(table, places->tokens - start, places->index - start))
		return false;
	if (places->has_base)
		return try_offsets(table, offsets);

	/* A 32-bit kernel that cannot be moved has its addresses there. */
	if (arch.word_size == 4 &&
	    start - ksym_u32_at(bytes, offsets, arch.big_endian) < KERNEL_SIZE_LIMIT)
		return try_encoding(table, KSYM_POINTERS, offsets);
	return try_encoding(table, KSYM_FROM_ENTRY, offsets);
}

/* Symbols */

/* The type and the name; none if they do not fit. `text` has COPY_UNIT bytes to spare. */
static inline struct ksym_bytes expand_name(const struct ksym_embedded *table,
					    struct ksym_bytes name, uint8_t *text)
{
	size_t size = 0;

	for (size_t i = 0; i < name.size; i++) {
		const struct ksym_bytes token = table->tokens[name.data[i]];

		if (!token.size || size + token.size > KSYM_NAME_LIMIT)
			return (struct ksym_bytes){ 0 };
		/* A fixed size is one instruction, and the index follows the last token. */
		memcpy(text + size, token.data, COPY_UNIT);
		if (token.size > COPY_UNIT)
			memcpy(text + size, token.data, token.size);
		size += token.size;
	}
	return (struct ksym_bytes){ text, size };
}

int ksym_embedded_read(const struct ksym_embedded *table, struct ksym_builder *builder,
		       struct ksym_error *err)
{
	struct ksym_cursor names = ksym_cursor_at(table->names, 0, false);
	struct ksym_cursor addresses = cursor_at(table, table->addresses);
	uint8_t buffer[KSYM_NAME_LIMIT + COPY_UNIT];
	uint64_t total = 0;

	for (uint32_t i = 0; i < table->count; i++) {
		struct ksym_bytes text = expand_name(table, take_name(&names), buffer);
		bool absolute;
		uint64_t value = take_address(table, &addresses, &absolute);

		/* Real names shrink to about half. */
		total += text.size;
		if (!text.size || total > KSYM_MIB + 16 * (uint64_t)names.position)
			return ksym_fail(err, KSYM_EDAMAGED, "its kallsyms name %u is damaged", i);
		absolute |= table->encoding == KSYM_POINTERS && text.data[0] == 'A';

		const struct ksym_symbol symbol = { value, absolute ? KSYM_ABSOLUTE : KSYM_LINKED,
						    .type = (char)text.data[0] };

		ksym_builder_add(builder, symbol, ksym_bytes_from(text, 1));
	}
	return 0;
}
