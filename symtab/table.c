#include "symtab/table.h"

#include "base/hash.h"
#include "base/text.h"
#include "base/vector.h"

/* Indexing the names costs about as much as this many scans of them. */
#define SEARCHES_WITHOUT_INDEX 4

/*
 * Chains of symbol positions plus one, in table order. Thousands of symbols share a name such as
 * __func__, which in base/index.h would take quadratic time to add and to list.
 */
struct ksym_name_index {
	uint32_t mask;
	uint32_t *next;
	uint32_t heads[];
};

int ksym_table_open(struct ksym_blob storage, struct ksym_bytes image, struct ksym_table **out,
		    struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_table_freep) struct ksym_table *table = calloc(1, sizeof(*table));
	struct ksym_cursor cursor = ksym_cursor_at(image, 0, KSYM_HOST_BIG_ENDIAN);

	if (!table) {
		ksym_blob_release(&storage);
		return ksym_fail_memory(err);
	}
	table->storage = storage;
	table->image = image;

	/* The image is this program's own layout, so it is used in place. */
	const struct ksym_table_header *header = ksym_cursor_array(&cursor, 1, sizeof(*header));

	if (!header)
		return ksym_fail(err, KSYM_EDAMAGED, "the symbol table is truncated");
	table->header = header;
	table->section_count = header->section_count;
	table->symbol_count = header->symbol_count;
	table->sections =
		ksym_cursor_array(&cursor, header->section_count, sizeof(*table->sections));
	table->symbols = ksym_cursor_array(&cursor, header->symbol_count, sizeof(*table->symbols));

	struct ksym_bytes strings = ksym_cursor_take(&cursor, header->string_size);

	if (!ksym_bytes_end_with(strings, KSYM_LITERAL("\0")) || ksym_cursor_left(&cursor) ||
	    !ksym_identity_is_valid(&header->identity))
		return ksym_fail(err, KSYM_EDAMAGED, "the symbol table is damaged");
	table->strings = (const char *)strings.data;
	*out = KSYM_TAKE(table);
	return 0;
}

void ksym_table_free(struct ksym_table *table)
{
	if (!table || table->sharers--)
		return;
	ksym_blob_release(&table->storage);
	free(table->by_name.index);
	free(table->by_stem.index);
	free(table);
}

enum ksym_boundary ksym_boundary_named(struct ksym_bytes name)
{
	static const char *const names[KSYM_BOUNDARIES] = {
		[KSYM_AT_TEXT] = "_text",
		[KSYM_AT_STEXT] = "_stext",
		[KSYM_AT_ETEXT] = "_etext",
		[KSYM_AT_SDATA] = "_sdata",
		[KSYM_AT_EDATA] = "_edata",
		[KSYM_AT_SINITTEXT] = "_sinittext",
		[KSYM_AT_EINITTEXT] = "_einittext",
		[KSYM_AT_INIT_BEGIN] = "__init_begin",
		[KSYM_AT_INIT_END] = "__init_end",
		[KSYM_AT_PER_CPU_START] = "__per_cpu_start",
		[KSYM_AT_PER_CPU_END] = "__per_cpu_end",
		[KSYM_AT_END] = "_end",
	};

	if (name.size > strlen("__per_cpu_start") ||
	    !ksym_bytes_start_with(name, KSYM_LITERAL("_")))
		return KSYM_BOUNDARIES;
	for (enum ksym_boundary boundary = 0; boundary < KSYM_BOUNDARIES; boundary++)
		if (ksym_bytes_equal(name, ksym_bytes_of(names[boundary])))
			return boundary;
	return KSYM_BOUNDARIES;
}

bool ksym_symbol_is_function(const struct ksym_table *table, const struct ksym_symbol *symbol)
{
	uint64_t start, end;
	const bool is_in_data = symbol->section == KSYM_LINKED &&
				ksym_table_boundary(table, KSYM_AT_SDATA, &start) &&
				ksym_table_boundary(table, KSYM_AT_EDATA, &end) &&
				symbol->value >= start && symbol->value < end;

	return ksym_is_text_letter(symbol->type) && !is_in_data;
}

uint32_t ksym_table_seek(const struct ksym_table *table, uint32_t section, uint64_t value)
{
	const struct ksym_symbol *symbols = table->symbols;

	return (uint32_t)ksym_bisect(i, table->symbol_count,
				     symbols[i].section != section ? symbols[i].section < section :
								     symbols[i].value < value);
}

const struct ksym_section *ksym_table_section(const struct ksym_table *table, uint32_t number)
{
	const struct ksym_section *section =
		ksym_last_up_to(table->sections, table->section_count, number, number);

	return section && section->number == number ? section : NULL;
}

/* Up to its first dot, or else up to any suffix that ksym_name_matches() ignores. */
static uint32_t hash_name(const char *name, bool by_stem)
{
	const char *end = strchrnul(name, '.');

	while (!by_stem && *end && !ksym_starts_with(end, ".llvm."))
		end = strchrnul(end + 1, '.');
	return (uint32_t)ksym_hash_bytes(
		(struct ksym_bytes){ (const uint8_t *)name, (size_t)(end - name) });
}

static struct ksym_name_index *index_names(const struct ksym_table *table, bool by_stem)
{
	size_t buckets = 1;

	while (buckets < table->symbol_count)
		buckets *= 2;

	struct ksym_name_index *index =
		calloc(1, sizeof(*index) + (buckets + table->symbol_count) * sizeof(uint32_t));

	if (!index)
		return NULL;
	index->mask = (uint32_t)buckets - 1;
	index->next = index->heads + buckets;
	for (uint32_t i = table->symbol_count; i > 0; i--) {
		const char *name = ksym_table_string(table, table->symbols[i - 1].name);
		uint32_t *head = &index->heads[hash_name(name, by_stem) & index->mask];

		index->next[i - 1] = *head;
		*head = i;
	}
	return index;
}

bool ksym_name_is_clone(const char *symbol, const char *name)
{
	static const char *const suffixes[] = { ".isra.", ".constprop.", ".part.", ".lto_priv." };

	if (*symbol != *name || !ksym_starts_with(symbol, name))
		return false;
	for (size_t i = 0; i < KSYM_COUNT(suffixes); i++)
		if (ksym_starts_with(symbol + strlen(name), suffixes[i]))
			return !ksym_is_cold_part(symbol);
	return false;
}

static inline const struct ksym_symbol *find(struct ksym_table *table, const char *name,
					     const struct ksym_symbol *previous,
					     bool (*matches)(const char *, const char *))
{
	/* Thousands of names may share a stem, such as __func__. */
	const bool by_stem = matches != ksym_name_matches;
	struct ksym_lazy_index *lazy = by_stem ? &table->by_stem : &table->by_name;

	if (!previous && !lazy->index && lazy->searches++ == SEARCHES_WITHOUT_INDEX)
		lazy->index = index_names(table, by_stem);

	const struct ksym_name_index *index = lazy->index;
	uint32_t at = previous ? (uint32_t)(previous - table->symbols) + 1 : 0;

	for (;;) {
		if (index)
			at = at ? index->next[at - 1] :
				  index->heads[hash_name(name, by_stem) & index->mask];
		else
			at = at < table->symbol_count ? at + 1 : 0;
		if (!at)
			return NULL;
		if (matches(ksym_table_string(table, table->symbols[at - 1].name), name))
			return &table->symbols[at - 1];
	}
}

const struct ksym_symbol *ksym_table_find(struct ksym_table *table, const char *name,
					  const struct ksym_symbol *previous)
{
	return find(table, name, previous, ksym_name_matches);
}

const struct ksym_symbol *ksym_table_find_clone(struct ksym_table *table, const char *name,
						const struct ksym_symbol *previous)
{
	return find(table, name, previous, ksym_name_is_clone);
}

static bool shares_stem(const char *symbol, const char *name)
{
	for (; *name && *name != '.'; name++, symbol++)
		if (*symbol != *name)
			return false;
	return !*symbol || *symbol == '.';
}

const struct ksym_symbol *ksym_table_find_stem(struct ksym_table *table, const char *name,
					       const struct ksym_symbol *previous)
{
	return find(table, name, previous, shares_stem);
}
