#include <dwarf.h>

#include "dwarf/private.h"

struct interpreter {
	struct ksym_program *program;
	const struct ksym_debug *debug;
	struct ksym_bytes strings, line_strings;
	struct ksym_cursor cursor; /* its `overrun` stands for any damage */
	bool out_of_memory;

	size_t offset_size;
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
	bool default_is_statement;
	struct ksym_bytes operand_counts;
	size_t first_row; /* of the open sequence */
};

struct registers {
	uint64_t address;
	uint32_t file, line;
	bool is_statement, ends_sequence;
	bool discarded; /* the sequence is for code that the linker dropped */
};

static inline uint64_t read_unsigned(struct interpreter *m)
{
	return ksym_cursor_uleb128(&m->cursor);
}

static const char *read_string_in(struct interpreter *m, struct ksym_bytes section)
{
	const uint64_t offset = ksym_cursor_word(&m->cursor, m->offset_size);
	struct ksym_cursor cursor = { .bytes = ksym_bytes_slice(section, offset, PATH_MAX) };
	const char *text = ksym_cursor_string(&cursor);

	m->cursor.overrun |= cursor.overrun;
	return text;
}

struct value {
	const char *text;
	uint64_t number;
};

static struct value read_form(struct interpreter *m, uint64_t form)
{
	switch (form) {
	case DW_FORM_string:
		return (struct value){ ksym_cursor_string(&m->cursor), 0 };
	case DW_FORM_strp:
		return (struct value){ read_string_in(m, m->strings), 0 };
	case DW_FORM_line_strp:
		return (struct value){ read_string_in(m, m->line_strings), 0 };
	case DW_FORM_udata:
		return (struct value){ "", read_unsigned(m) };
	case DW_FORM_data1:
		return (struct value){ "", ksym_cursor_u8(&m->cursor) };
	case DW_FORM_data2:
		return (struct value){ "", ksym_cursor_u16(&m->cursor) };
	case DW_FORM_data4:
		return (struct value){ "", ksym_cursor_u32(&m->cursor) };
	case DW_FORM_data8:
		return (struct value){ "", ksym_cursor_u64(&m->cursor) };
	case DW_FORM_data16:
	case DW_FORM_block:
		ksym_cursor_take(&m->cursor, form == DW_FORM_block ? read_unsigned(m) : 16);
		break;
	default:
		m->cursor.overrun = true;
	}
	return (struct value){ "", 0 };
}

static void add_directory(struct interpreter *m, const char *name)
{
	/* It is read again for each of its files. */
	m->cursor.overrun |= strnlen(name, PATH_MAX) == PATH_MAX;
	m->out_of_memory |= !ksym_push(&m->program->directories, name);
}

static void add_file(struct interpreter *m, const char *name, uint64_t directory)
{
	struct ksym_program *program = m->program;

	if (directory >= program->directories.count)
		m->cursor.overrun = true;
	else if (!ksym_push(&program->files, (struct ksym_source_file){
						     program->directories.items[directory], name }))
		m->out_of_memory = true;
}

/* Up to DWARF 4, the entries numbered 0 are left out. */
static void read_old_tables(struct interpreter *m)
{
	const char *name;

	add_directory(m, "");
	while (*(name = ksym_cursor_string(&m->cursor)))
		add_directory(m, name);
	add_file(m, "", 0);
	while (*(name = ksym_cursor_string(&m->cursor))) {
		add_file(m, name, read_unsigned(m));
		read_unsigned(m); /* its time */
		read_unsigned(m); /* its size */
	}
}

static void read_table(struct interpreter *m, bool of_files)
{
	struct {
		uint64_t meaning, form;
	} columns[UINT8_MAX];
	const size_t width = ksym_cursor_u8(&m->cursor);

	for (size_t i = 0; i < width; i++) {
		columns[i].meaning = read_unsigned(m);
		columns[i].form = read_unsigned(m);
	}
	for (uint64_t left = read_unsigned(m); width && left && !m->cursor.overrun; left--) {
		struct value entry = { "", 0 };

		for (size_t i = 0; i < width; i++) {
			struct value value = read_form(m, columns[i].form);

			if (columns[i].meaning == DW_LNCT_path)
				entry.text = value.text;
			else if (columns[i].meaning == DW_LNCT_directory_index)
				entry.number = value.number;
		}
		if (of_files)
			add_file(m, entry.text, entry.number);
		else
			add_directory(m, entry.text);
	}
}

/* Leaves the cursor at the first opcode, or marks it as overrun. */
static void read_header(struct interpreter *m)
{
	struct ksym_cursor *cursor = &m->cursor;
	const uint16_t version = ksym_cursor_u16(cursor);

	if (version >= 5)
		ksym_cursor_take(cursor, 2); /* the sizes of addresses and segments */

	const uint64_t size = ksym_cursor_word(cursor, m->offset_size);
	struct ksym_cursor opcodes = *cursor;

	ksym_cursor_take(&opcodes, size);
	m->instruction_size = ksym_cursor_u8(cursor);
	ksym_cursor_take(cursor, version >= 4); /* for VLIW */
	m->default_is_statement = ksym_cursor_u8(cursor);
	m->line_base = (int8_t)ksym_cursor_u8(cursor);
	m->line_range = ksym_cursor_u8(cursor);
	m->opcode_base = ksym_cursor_u8(cursor);
	m->operand_counts = ksym_cursor_take(cursor, m->opcode_base - 1U);
	if (version >= 5) {
		read_table(m, false);
		read_table(m, true);
	} else {
		read_old_tables(m);
	}
	cursor->overrun |= version < 2 || version > 5 || !m->line_range;
	if (!cursor->overrun)
		*cursor = opcodes;
}

static void close_sequence(struct interpreter *m)
{
	struct ksym_program_rows *rows = &m->program->unsorted;

	if (rows->count > m->first_row) {
		struct ksym_program_row *last = &rows->items[rows->count - 1];
		struct ksym_extent extent = { rows->items[m->first_row].at, last->at,
					      (uint32_t)m->first_row };

		last->file = KSYM_NO_POSITION;
		m->out_of_memory |= !ksym_push(&m->program->sequences, extent);
	}
	m->first_row = rows->count;
}

/* Of several rows at one address, only the last describes an instruction. */
static inline void add_row(struct interpreter *m, struct registers *now)
{
	struct ksym_program_rows *rows = &m->program->unsorted;
	struct ksym_program_row row = { .file = now->file, .line = now->line };

	now->discarded |= !ksym_debug_code_at(m->debug, now->address, &row.at);
	if (now->discarded)
		return;
	if (rows->count > m->first_row) {
		const uint32_t last = rows->items[rows->count - 1].at;

		rows->count -= row.at == last;
		if (row.at < last)
			close_sequence(m);
	}
	if (row.file >= m->program->files.count)
		m->cursor.overrun = true;
	if (!ksym_push(rows, row) || (row.line == m->program->statement_line && now->is_statement &&
				      !ksym_push(&m->program->statements, row)))
		m->out_of_memory = true;
}

/* This and the next return whether the opcode adds a row. */
static inline bool run_extended(struct ksym_cursor *cursor, struct registers *now)
{
	const struct ksym_bytes bytes = ksym_cursor_take(cursor, ksym_cursor_uleb128(cursor));
	struct ksym_cursor operands = ksym_cursor_at(bytes, 0, cursor->big_endian);

	switch (ksym_cursor_u8(&operands)) {
	case DW_LNE_end_sequence:
		now->file = 0;
		now->is_statement = false;
		now->ends_sequence = true;
		return true;
	case DW_LNE_set_address:
		now->address = ksym_cursor_word(&operands, bytes.size - 1);
		break;
	}
	return false;
}

static inline bool run_standard(const struct interpreter *m, uint8_t opcode,
				struct ksym_cursor *cursor, struct registers *now)
{
	switch (opcode) {
	case 0:
		return run_extended(cursor, now);
	case DW_LNS_copy:
		return true;
	case DW_LNS_advance_pc:
		now->address += m->instruction_size * ksym_cursor_uleb128(cursor);
		break;
	case DW_LNS_advance_line:
		now->line += (uint32_t)ksym_cursor_sleb128(cursor);
		break;
	case DW_LNS_set_file:
		now->file = (uint32_t)ksym_cursor_uleb128(cursor);
		break;
	case DW_LNS_set_column:
		ksym_cursor_uleb128(cursor);
		break;
	case DW_LNS_negate_stmt:
		now->is_statement = !now->is_statement;
		break;
	case DW_LNS_const_add_pc:
		now->address += m->instruction_size * ((255U - m->opcode_base) / m->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		now->address += ksym_cursor_u16(cursor);
		break;
	default:
		for (unsigned int i = m->operand_counts.data[opcode - 1]; i; i--)
			ksym_cursor_uleb128(cursor);
	}
	return false;
}

/* The cursor and the registers are locals, so that no store to a row can seem to change them. */
static void run(struct interpreter *m)
{
	const struct registers initial = { 0, 1, 1, m->default_is_statement, false, false };
	struct registers now = initial;
	struct ksym_cursor cursor = m->cursor;

	while (ksym_cursor_left(&cursor)) {
		const uint8_t opcode = ksym_cursor_u8(&cursor);

		if (opcode >= m->opcode_base) {
			const unsigned int step = opcode - m->opcode_base;

			now.address += m->instruction_size * (step / m->line_range);
			now.line += (uint32_t)m->line_base + step % m->line_range;
		} else if (!run_standard(m, opcode, &cursor, &now)) {
			continue;
		}
		add_row(m, &now);
		if (now.ends_sequence) {
			close_sequence(m);
			now = initial;
		}
	}
	close_sequence(m);
	m->cursor.overrun |= cursor.overrun;
}

/* A sequence that starts where another ends replaces that one's closing row. */
static bool sort_rows(struct ksym_program *program)
{
	struct ksym_program_rows *rows = &program->rows;

	if (!ksym_reserve(rows, program->unsorted.count))
		return false;
	ksym_extents_sort(&program->sequences);
	ksym_each(sequence, &program->sequences) {
		const struct ksym_program_row *row = &program->unsorted.items[sequence->owner];

		if (sequence->start == sequence->end)
			continue;
		while (rows->count && rows->items[rows->count - 1].at >= row->at)
			rows->count--;
		do
			rows->items[rows->count++] = *row;
		while (row++->file != KSYM_NO_POSITION);
	}
	return true;
}

static int read_program(struct ksym_program *program, struct ksym_debug *debug, uint64_t offset,
			bool runs, struct ksym_error *err)
{
	struct interpreter m = { .program = program, .debug = debug };
	struct ksym_bytes lines;

	if (ksym_debug_section(debug, KSYM_DEBUG_LINE, &lines, err) ||
	    ksym_debug_section(debug, KSYM_DEBUG_STR, &m.strings, err) ||
	    ksym_debug_section(debug, KSYM_DEBUG_LINE_STR, &m.line_strings, err))
		return (int)err->status;

	struct ksym_cursor section = ksym_debug_cursor(debug, lines, offset);

	program->files.count = program->directories.count = program->statements.count = 0;
	program->rows.count = program->unsorted.count = program->sequences.count = 0;
	m.cursor = ksym_debug_table(&section, &m.offset_size);
	program->size = ksym_cursor_left(&m.cursor);
	read_header(&m);
	if (runs && !m.cursor.overrun)
		run(&m);
	if (m.out_of_memory)
		return ksym_fail_memory(err);
	if (m.cursor.overrun)
		return ksym_debug_damaged(err, KSYM_DEBUG_LINE, offset);
	return sort_rows(program) ? 0 : ksym_fail_memory(err);
}

int ksym_program_run(struct ksym_program *program, struct ksym_debug *debug, uint64_t offset,
		     struct ksym_error *err)
{
	return read_program(program, debug, offset, true, err);
}

int ksym_program_read_files(struct ksym_program *program, struct ksym_debug *debug, uint64_t offset,
			    struct ksym_error *err)
{
	return read_program(program, debug, offset, false, err);
}

void ksym_program_release(struct ksym_program *program)
{
	free(program->files.items);
	free(program->rows.items);
	free(program->statements.items);
	free(program->directories.items);
	free(program->unsorted.items);
	free(program->sequences.items);
}
