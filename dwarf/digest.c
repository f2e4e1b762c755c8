/* Making the digest of one unit, and opening it. */
#include "dwarf/private.h"

/* A unit lists hundreds of headers, of which few hold code. */
static uint32_t file_string(struct ksym_digester *d, uint32_t file)
{
	char buffer[PATH_MAX];

	if (file >= d->program.files.count)
		return 0;
	if (!d->file_strings.items[file])
		d->file_strings.items[file] = ksym_scopes_add_string(
			&d->scopes, ksym_tree_path(&d->tree, d->program.files.items[file], buffer));
	return d->file_strings.items[file];
}

/* The open extents are a heap, whose first is that of the innermost scope. */
static void open_extent(struct ksym_extents *open, struct ksym_extent extent)
{
	size_t i = open->count++;

	for (; i && open->items[(i - 1) / 2].owner < extent.owner; i = (i - 1) / 2)
		open->items[i] = open->items[(i - 1) / 2];
	open->items[i] = extent;
}

static void close_innermost(struct ksym_extents *open)
{
	struct ksym_extent *heap = open->items;
	const struct ksym_extent last = heap[--open->count];
	size_t i = 0;

	for (size_t child; (child = 2 * i + 1) < open->count; i = child) {
		child += child + 1 < open->count && heap[child + 1].owner > heap[child].owner;
		if (heap[child].owner <= last.owner)
			break;
		heap[i] = heap[child];
	}
	heap[i] = last;
}

/* Sweeps the code once, and adds a row wherever the line or the innermost scope changes. */
static void merge(struct ksym_digester *d)
{
	const struct ksym_program_rows *lines = &d->program.rows;
	const struct ksym_extents *extents = &d->scopes.extents;
	struct ksym_extents *open = &d->open;
	struct ksym_unit_row row = { 0 }, last = { 0 };

	for (size_t line = 0, extent = 0; line < lines->count;) {
		row.at = lines->items[line].at;
		if (extent < extents->count && extents->items[extent].start < row.at)
			row.at = extents->items[extent].start;
		if (open->count && open->items[0].end < row.at)
			row.at = open->items[0].end;

		if (lines->items[line].at == row.at) {
			row.file = file_string(d, lines->items[line].file);
			row.line = lines->items[line++].line;
		}
		while (open->count && open->items[0].end <= row.at)
			close_innermost(open);
		while (extent < extents->count && extents->items[extent].start == row.at)
			open_extent(open, extents->items[extent++]);
		row.scope = open->count ? open->items[0].owner : 0;
		if (row.file != last.file || row.line != last.line || row.scope != last.scope)
			d->rows.items[d->rows.count++] = last = row;
	}
}

static bool make_room(struct ksym_digester *d)
{
	const size_t files = d->program.files.count, extents = d->scopes.extents.count;

	d->rows.count = d->open.count = 0;
	if (!ksym_reserve(&d->rows, d->program.rows.count + 2 * extents + 1) ||
	    !ksym_reserve(&d->scopes.list, 1) || !ksym_reserve(&d->open, extents) ||
	    !ksym_reserve(&d->file_strings, files + 1))
		return false;
	memset(d->file_strings.items, 0, files * sizeof(uint32_t));
	return true;
}

static bool pack(const struct ksym_digester *d, struct ksym_unit_header header,
		 struct ksym_blob *digest)
{
	header.row_count = (uint32_t)d->rows.count;
	header.scope_count = (uint32_t)d->scopes.list.count;
	header.string_size = (uint32_t)ksym_round_up(d->scopes.strings.count, sizeof(uint32_t));

	const size_t rows_size = d->rows.count * sizeof(struct ksym_unit_row);
	const size_t scopes_size = d->scopes.list.count * sizeof(struct ksym_scope);
	const size_t size = sizeof(header) + rows_size + scopes_size + header.string_size;
	uint8_t *data = calloc(1, size), *end;

	if (!data)
		return false;
	end = mempcpy(data, &header, sizeof(header));
	end = mempcpy(end, d->rows.items, rows_size);
	end = mempcpy(end, d->scopes.list.items, scopes_size);
	memcpy(end, d->scopes.strings.items, d->scopes.strings.count);
	*digest = (struct ksym_blob){ .bytes = { data, size } };
	return true;
}

static int run_program(struct ksym_digester *d, struct ksym_error *err)
{
	struct ksym_scopes *scopes = &d->scopes;

	d->program.files.count = d->program.rows.count = d->program.size = 0;
	if (!scopes->has_program)
		return 0;

	const int rc = ksym_program_run(&d->program, scopes->debug, scopes->program, err);

	scopes->debug->effort += KSYM_WALK_EFFORT * (uint64_t)d->program.size;
	return rc;
}

int ksym_unit_digest(struct ksym_digester *d, uint64_t offset, struct ksym_blob *digest,
		     struct ksym_error *err)
{
	struct ksym_scopes *scopes = &d->scopes;
	struct ksym_unit_header header = { 0 };

	if (ksym_scopes_read(scopes, offset, err) || run_program(d, err))
		return (int)err->status;
	if (!make_room(d))
		return ksym_fail_memory(err);

	ksym_tree_find(&d->tree, scopes->compiled_in, &d->program.files);
	header.source_dir = ksym_scopes_add_string(scopes, d->tree.source);
	header.output_dir = ksym_scopes_add_string(scopes, d->tree.output);
	ksym_extents_sort(&scopes->extents);
	merge(d);
	ksym_each(scope, &scopes->list)
		scope->call_file = scope->parent ? file_string(d, scope->call_file) : 0;
	return !scopes->out_of_memory && pack(d, header, digest) ? 0 : ksym_fail_memory(err);
}

void ksym_digester_release(struct ksym_digester *digester)
{
	ksym_scopes_release(&digester->scopes);
	ksym_program_release(&digester->program);
	free(digester->rows.items);
	free(digester->file_strings.items);
	free(digester->open.items);
}

bool ksym_unit_open(struct ksym_unit *unit, struct ksym_bytes digest)
{
	struct ksym_cursor cursor = ksym_cursor_at(digest, 0, KSYM_HOST_BIG_ENDIAN);
	struct ksym_unit_header *header = &unit->header;

	ksym_cursor_copy(&cursor, header, sizeof(*header));
	unit->rows = ksym_cursor_array(&cursor, header->row_count, sizeof(*unit->rows));
	unit->scopes = ksym_cursor_array(&cursor, header->scope_count, sizeof(*unit->scopes));

	struct ksym_bytes strings = ksym_cursor_take(&cursor, header->string_size);

	if (cursor.overrun || !ksym_bytes_end_with(strings, KSYM_LITERAL("\0")))
		return false;
	unit->strings = (const char *)strings.data;
	return true;
}
