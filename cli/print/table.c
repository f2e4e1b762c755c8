#include "cli/print/table.h"

#include "cli/print/output.h"

#define COLUMN_LIMIT 16

/* One long name does not push every row's next column off the screen. */
#define WIDTH_LIMIT 56

bool table_open(struct table *table)
{
	table_release(table);
	table->out = open_memstream(&table->text, &table->size);
	return table->out;
}

/* Widens the columns to fit the cells of `text`. With `out`, also prints them there. */
static void lay_out(const char *text, size_t widths[COLUMN_LIMIT], FILE *out)
{
	for (size_t column = 0; *text;) {
		const bool is_left = *text == *ALIGN_LEFT, is_right = *text == *ALIGN_RIGHT;
		const char *cell = text + (is_left || is_right);
		size_t width = 0;

		text = cell + strcspn(cell, ALIGN_LEFT ALIGN_RIGHT "\n");
		/* In UTF-8, only the first byte of a character counts. */
		for (const char *byte = cell; byte < text; byte++)
			width += (*byte & 0xc0) != 0x80;
		if (is_left || is_right)
			widths[column] = ksym_max(widths[column], ksym_min(width, WIDTH_LIMIT));

		const int gap = (int)(widths[column] - ksym_min(width, widths[column]));
		const bool ends_line = *text == '\n';

		text += ends_line;
		if (out)
			fprintf(out, "%*s%.*s%*s", (column ? 2 : 0) + (is_right ? gap : 0), "",
				(int)(text - cell), cell, is_left && !ends_line ? gap : 0, "");
		column = ends_line ? 0 : ksym_min(column + 1, COLUMN_LIMIT - 1);
	}
}

static bool close_text(struct table *table)
{
	FILE *out = KSYM_TAKE(table->out);

	return !(ferror(out) | fclose(out)) && table->text;
}

bool table_finish(struct table *table)
{
	size_t widths[COLUMN_LIMIT] = { 0 };
	const bool is_whole = close_text(table);
	KSYM_FREED char *cells = KSYM_TAKE(table->text);

	if (!is_whole || !table_open(table))
		return false;
	lay_out(cells, widths, NULL);
	lay_out(cells, widths, table->out);
	if (!close_text(table))
		return false;
	for (struct ksym_bytes rest = ksym_bytes_of(table->text), line;
	     ksym_text_line(&rest, &line);)
		if (!ksym_push(&table->lines, line))
			return false;
	return true;
}

bool table_print(struct table *table)
{
	if (!table_finish(table))
		return false;
	if (table->lines.count > 1)
		printf("%s%.*s%s%s", style(STYLE_BOLD), (int)table->lines.items[0].size,
		       table->text, style(STYLE_PLAIN), table->text + table->lines.items[0].size);
	return true;
}

void table_release(struct table *table)
{
	if (table->out)
		fclose(table->out);
	free(table->text);
	free(table->lines.items);
	*table = (struct table){ 0 };
}
