#include "disasm/private.h"

/*
 * What follows each opcode, in rows of 16 as the processor manuals draw them:
 *
 *	.  nothing		m  ModRM		p  it is a prefix
 *	b  8-bit immediate	B  ModRM and b		r  ModRM that names only registers
 *	w  16-bit immediate	e  w and b		f  a far pointer
 *	z  16 or 32 bits	Z  ModRM and z		o  an address
 *	v  16, 32 or 64 bits	t  m, or B for TEST	T  m, or Z for TEST
 */
static const char one_byte_forms[] = "mmmmbz..mmmmbz.."
				     "mmmmbz..mmmmbz.."
				     "mmmmbzp.mmmmbzp."
				     "mmmmbzp.mmmmbzp."
				     "................"
				     "................"
				     "..mmppppzZbB...."
				     "bbbbbbbbbbbbbbbb"
				     "BZBBmmmmmmmmmmmm"
				     "..........f....."
				     "oooo....bz......"
				     "bbbbbbbbvvvvvvvv"
				     "BBw.mmBZe.w..b.."
				     "mmmmbb..mmmmmmmm"
				     "bbbbbbbbzzfb...."
				     "p.pp..tT......mm";

static const char two_byte_forms[] = "mmmm.........m.B"
				     "mmmmmmmmmmmmmmmm"
				     "rrrr....mmmmmmmm"
				     "................"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "BBBBmmm.mm..mmmm"
				     "zzzzzzzzzzzzzzzz"
				     "mmmmmmmmmmmmmmmm"
				     "...mBmmm...mBmmm"
				     "mmmmmmmmmmBmmmmm"
				     "mmBmBBBm........"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm";

enum opcode_map {
	MAP_0F = 1,
	MAP_0F38,
	MAP_0F3A,
	MAP_MSR = 7, /* RDMSR and its kin, with the register's number as an immediate */
};

struct decoder {
	struct ksym_cursor cursor;
	bool long_mode;
	bool short_operand, short_address, wide_operand;
	struct ksym_x86_shape shape;
};

static uint8_t peek(const struct decoder *decoder)
{
	struct ksym_cursor ahead = decoder->cursor;

	return ksym_cursor_u8(&ahead);
}

static bool is_rex(const struct decoder *decoder, uint8_t byte)
{
	return decoder->long_mode && byte >> 4 == 4;
}

static bool is_prefix(const struct decoder *decoder, uint8_t byte)
{
	return one_byte_forms[byte] == 'p' || is_rex(decoder, byte);
}

/* False if the prefixes stand alone, as they do when a REX is not the last of them. */
static bool read_prefixes(struct decoder *decoder)
{
	while (is_prefix(decoder, peek(decoder))) {
		uint8_t prefix = ksym_cursor_u8(&decoder->cursor);

		decoder->short_operand |= prefix == 0x66;
		decoder->short_address |= prefix == 0x67;
		if (is_rex(decoder, prefix)) {
			decoder->wide_operand = prefix & 8;
			return !is_prefix(decoder, peek(decoder));
		}
		if (decoder->cursor.position == KSYM_X86_SIZE_LIMIT - 1)
			return false;
	}
	return true;
}

static char form_in_map(struct decoder *decoder, unsigned int map)
{
	uint8_t opcode = ksym_cursor_u8(&decoder->cursor);

	if (map == MAP_0F)
		return two_byte_forms[opcode];
	return map == MAP_0F3A ? 'B' : 'm';
}

/* After a VEX or EVEX prefix of `size` more bytes. */
static char vector_form(struct decoder *decoder, size_t size)
{
	unsigned int map = size == 1 ? MAP_0F : peek(decoder) & 7;

	ksym_cursor_take(&decoder->cursor, size);

	bool is_vzero = map == MAP_0F && peek(decoder) == 0x77;
	char form = form_in_map(decoder, map);

	if (is_vzero)
		return '.';
	return form == 'B' ? 'B' : map == MAP_MSR ? 'Z' : 'm';
}

static char read_opcode(struct decoder *decoder)
{
	static const uint8_t gone_in_long_mode[] = { 0x82, 0x9a, 0xd4, 0xd5, 0xea };
	uint8_t opcode = ksym_cursor_u8(&decoder->cursor), next = peek(decoder);

	if (opcode == 0x0f && next != 0x38 && next != 0x3a)
		return form_in_map(decoder, MAP_0F);
	if (opcode == 0x0f)
		return form_in_map(decoder,
				   ksym_cursor_u8(&decoder->cursor) == 0x38 ? MAP_0F38 : MAP_0F3A);

	/* In 32-bit code these are LDS, LES and BOUND, unless a register would be their operand. */
	if ((opcode == 0xc5 || opcode == 0xc4 || opcode == 0x62) &&
	    (decoder->long_mode || next >= 0xc0))
		return vector_form(decoder, opcode == 0xc5 ? 1 : opcode == 0xc4 ? 2 : 3);
	if (decoder->long_mode && memchr(gone_in_long_mode, opcode, sizeof(gone_in_long_mode)))
		return '.';
	return one_byte_forms[opcode];
}

/* Returns the field that extends the opcode. */
static unsigned int read_modrm(struct decoder *decoder)
{
	struct ksym_cursor *cursor = &decoder->cursor;
	unsigned int modrm = ksym_cursor_u8(cursor), mod = modrm >> 6, base = modrm & 7;
	bool is_16_bit = decoder->short_address && !decoder->long_mode;

	if (mod == 3)
		return modrm >> 3 & 7;
	decoder->shape.rip_relative = decoder->long_mode && mod == 0 && base == 5;
	if (base == 4 && !is_16_bit)
		base = ksym_cursor_u8(cursor) & 7;

	if (mod == 1)
		ksym_cursor_take(cursor, 1);
	else if (is_16_bit && (mod == 2 || base == 6))
		ksym_cursor_take(cursor, 2);
	else if (!is_16_bit && (mod == 2 || base == 5))
		decoder->shape.displacement = (int32_t)ksym_cursor_u32(cursor);
	return modrm >> 3 & 7;
}

/* Only a constant that fills a register can be an address. `size` bytes of it come next. */
static void read_immediate(struct decoder *decoder, uint8_t opcode, char form, size_t size)
{
	const bool is_relative =
		form == 'z' && (opcode == 0x0f || opcode == 0xe8 || opcode == 0xe9);
	const bool is_push = opcode == 0x68;
	struct ksym_cursor bytes =
		ksym_cursor_at(ksym_cursor_take(&decoder->cursor, size), 0, false);

	if (size == 8)
		decoder->shape.immediate = (int64_t)ksym_cursor_u64(&bytes);
	else if (size == 4 && !is_relative &&
		 (!decoder->long_mode || decoder->wide_operand || is_push))
		decoder->shape.immediate = (int32_t)ksym_cursor_u32(&bytes);
}

/* Reads the ModRM, if the form has one, and returns the size of what is left. */
static size_t read_operands(struct decoder *decoder, char form)
{
	static const struct {
		uint8_t bytes, operands; /* an operand has 16 or 32 bits */
	} sizes[128] = {
		['b'] = { 1, 0 }, ['B'] = { 1, 0 }, ['r'] = { 1, 0 }, ['t'] = { 1, 0 },
		['w'] = { 2, 0 }, ['e'] = { 3, 0 }, ['z'] = { 0, 1 }, ['Z'] = { 0, 1 },
		['T'] = { 0, 1 }, ['v'] = { 0, 1 }, ['f'] = { 2, 1 },
	};
	const size_t operand = decoder->short_operand && !decoder->wide_operand ? 2 : 4;
	const unsigned int extension = strchr("mBZtT", form) ? read_modrm(decoder) : 0;

	if (form == 'o')
		return (decoder->long_mode ? 8U : 4U) >> decoder->short_address;
	if (form == 'v' && decoder->wide_operand)
		return 8;
	if ((form == 't' || form == 'T') && extension >= 2)
		return 0;
	return sizes[(uint8_t)form].bytes + sizes[(uint8_t)form].operands * operand;
}

/* Assemblers write FSTSW and its kin as FWAIT and an x87 instruction, and show them as one. */
static bool waits_for_x87(struct ksym_bytes code)
{
	return code.size > 1 && code.data[0] == 0x9b && (code.data[1] & 0xf8) == 0xd8;
}

struct ksym_x86_shape ksym_x86_measure(struct ksym_bytes code, bool long_mode)
{
	struct decoder decoder = { .cursor = ksym_cursor_at(code, waits_for_x87(code), false),
				   .long_mode = long_mode };

	if (read_prefixes(&decoder)) {
		decoder.shape.prefix_size = decoder.cursor.position;

		const uint8_t opcode = peek(&decoder);
		const char form = read_opcode(&decoder);

		read_immediate(&decoder, opcode, form, read_operands(&decoder, form));
	}
	decoder.shape.size = decoder.cursor.position + decoder.cursor.overrun;
	return decoder.shape;
}
