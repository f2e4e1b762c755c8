/* Which unit covers an address, and its digest: from the cached index, or made on demand. */
#include "base/parallel.h"
#include "dwarf/private.h"

/*
 * A batch is large, and worth an index, if it has this many addresses in this share of the units,
 * and more addresses than there are units. By then most of the DWARF has been read.
 */
#define LARGE_BATCH 1000
#define LARGE_SHARE 4

/* Unpacking this much DWARF takes about as long as indexing it, and would be paid on each run. */
#define COSTLY_TO_UNPACK (16 * KSYM_MIB)

/* For so few searches, scanning the extents is quicker than sorting them. */
#define LINEAR_SEARCH_LIMIT 64

/* A table of .debug_aranges. If it is damaged or out of order, the units are asked instead. */
static bool read_arange_table(struct ksym_line_table *table, struct ksym_cursor *section)
{
	const size_t start = section->position, known = table->extents.count;
	size_t offset_size;
	struct ksym_cursor ranges = ksym_debug_table(section, &offset_size);
	const uint16_t version = ksym_cursor_u16(&ranges);
	const uint64_t offset = ksym_cursor_word(&ranges, offset_size);
	const size_t word = ksym_cursor_u8(&ranges), segment_size = ksym_cursor_u8(&ranges);

	if (ranges.overrun || version != 2 || (word != 4 && word != 8) || segment_size)
		return true;

	/* No unit may get two slots, or it would be digested for each. */
	const struct ksym_unit_slot *last =
		table->slots.count ? &table->slots.items[table->slots.count - 1] : NULL;
	const bool continues_last = last && offset == last->offset;
	const size_t slot = table->slots.count - continues_last;
	const struct ksym_unit_slot added = { .offset = offset };

	if (last && offset < last->offset)
		return true;
	ksym_cursor_take(&ranges, (start - ranges.position) % (2 * word));
	while (ksym_cursor_left(&ranges) >= 2 * word) {
		const uint64_t address = ksym_cursor_word(&ranges, word);
		const uint64_t end = address + ksym_cursor_word(&ranges, word);

		if (!ksym_extents_add(&table->extents, &table->debug, address, end, slot))
			return false;
	}
	return continues_last || table->extents.count == known || ksym_push(&table->slots, added);
}

static int read_aranges(struct ksym_line_table *table, struct ksym_error *err)
{
	struct ksym_bytes bytes;

	if (table->has_aranges)
		return 0;
	if (ksym_debug_check(&table->debug, err))
		return (int)err->status;
	table->has_aranges = true;
	table->sorted = false;
	if (ksym_debug_section(&table->debug, KSYM_DEBUG_ARANGES, &bytes, err))
		return (int)err->status;
	for (struct ksym_cursor section = ksym_debug_cursor(&table->debug, bytes, 0);
	     ksym_cursor_left(&section);)
		if (!read_arange_table(table, &section)) {
			table->extents.count = table->slots.count = 0;
			return ksym_fail_memory(err);
		}
	return 0;
}

static int scan_unit(struct ksym_line_table *table, uint64_t offset, struct ksym_error *err)
{
	const size_t known = table->extents.count;
	const struct ksym_unit_slot added = { .offset = offset };
	int rc = ksym_scopes_unit_ranges(&table->digester.scopes, offset, table->slots.count,
					 &table->extents, err);

	if (!rc && table->extents.count > known && !ksym_push(&table->slots, added))
		rc = ksym_fail_memory(err);
	if (rc)
		table->extents.count = known;
	return rc;
}

/* Asks each unit that .debug_aranges leaves out, as it does all of clang's, for its code. */
static void scan_units(struct ksym_line_table *table)
{
	const size_t listed = table->slots.count;
	struct ksym_error err;
	uint64_t offset = 0, end = 0;
	int rc;

	table->is_scanned = true;
	table->sorted = false;
	if (ksym_debug_check(&table->debug, &table->damage))
		return;
	for (size_t next = 0; !(rc = ksym_debug_unit_end(&table->debug, offset, &end, &err));
	     offset = end) {
		while (next < listed && table->slots.items[next].offset < offset)
			next++;
		if (next < listed && table->slots.items[next].offset == offset)
			continue;
		if (scan_unit(table, offset, &err) && !table->damage.status)
			table->damage = err;
	}
	if (rc != KSYM_ENOENT && !table->damage.status)
		table->damage = err;
}

static void sort_extents(struct ksym_line_table *table)
{
	if (!table->sorted)
		ksym_extents_sort(&table->extents);
	table->sorted = true;
}

/* If extents overlap, scanning and bisecting still agree: the last start wins. */
static const struct ksym_extent *find_extent(struct ksym_line_table *table, uint32_t at)
{
	const struct ksym_extents *extents = &table->extents;
	const struct ksym_extent *found = NULL;

	if (table->searches >= LINEAR_SEARCH_LIMIT || table->sorted) {
		sort_extents(table);
		return ksym_range_at(extents->items, extents->count, at);
	}
	ksym_each(extent, extents)
		if (extent->start <= at && (!found || extent->start >= found->start))
			found = extent;
	return found && at < found->end ? found : NULL;
}

static void empty_slot(struct ksym_unit_slot *slot)
{
	ksym_blob_release(&slot->digest);
	free(KSYM_TAKE(slot->unit));
}

static int read_slot(struct ksym_digester *digester, struct ksym_unit_slot *slot,
		     struct ksym_error *err)
{
	const struct ksym_debug *debug = digester->scopes.debug;

	if (!(slot->unit = calloc(1, sizeof(*slot->unit))))
		return ksym_fail_memory(err);

	/* The second check is for a write to the file during the digest. */
	if (ksym_debug_check(debug, err) ||
	    ksym_unit_digest(digester, slot->offset, &slot->digest, err) ||
	    ksym_debug_check(debug, err)) {
		empty_slot(slot);
		return (int)err->status;
	}
	ksym_unit_open(slot->unit, slot->digest.bytes);
	return 0;
}

static int digest_slot(struct ksym_line_table *table, struct ksym_unit_slot *slot,
		       struct ksym_error *err)
{
	if (slot->unit)
		return 0;
	if (slot->damaged)
		return ksym_fail_as(err, &table->damage);
	if (read_slot(&table->digester, slot, err)) {
		slot->damaged = true;
		return ksym_fail_as(&table->damage, err);
	}
	table->digested++;
	return 0;
}

struct batch {
	struct ksym_line_table *table;
	atomic_size_t next;
};

/* NULL if memory ran out. */
static struct ksym_digester *digester_for(struct ksym_line_table *table, size_t thread)
{
	if (!thread)
		return &table->digester;

	struct ksym_digester **digester = &table->more_digesters[thread - 1];

	if (!*digester && (*digester = calloc(1, sizeof(**digester))))
		(*digester)->scopes.debug = &table->debug;
	return *digester;
}

static void take_slots(void *context, size_t thread)
{
	struct batch *batch = context;
	struct ksym_line_table *table = batch->table;

	for (size_t i; (i = batch->next++) < table->wanted.count;) {
		struct ksym_unit_slot *slot = &table->slots.items[table->wanted.items[i]];
		struct ksym_digester *digester = digester_for(table, thread);

		if (digester && !read_slot(digester, slot, KSYM_IGNORE))
			table->digested++;
	}
}

static void want_slot(struct ksym_line_table *table, struct ksym_unit_slot *slot)
{
	if (!slot->unit && !slot->damaged && !slot->was_wanted)
		slot->was_wanted = ksym_push(&table->wanted, (uint32_t)(slot - table->slots.items));
}

static bool share_sections(struct ksym_debug *debug)
{
	struct ksym_bytes bytes;
	int rc = ksym_debug_check(debug, KSYM_IGNORE);

	for (enum ksym_debug_section i = 0; !rc && i <= KSYM_DEBUG_LINE; i++)
		rc = ksym_debug_section(debug, i, &bytes, KSYM_IGNORE);
	return !rc;
}

/* Which of them were read before the effort ran out depends on the threads, so none is kept. */
static void drop_wanted(struct ksym_line_table *table)
{
	ksym_each(number, &table->wanted) {
		struct ksym_unit_slot *slot = &table->slots.items[*number];

		table->digested -= slot->unit != NULL;
		empty_slot(slot);
	}
}

/* On all cores. A unit that fails is left for digest_slot(), so no message depends on threads. */
static void digest_wanted(struct ksym_line_table *table)
{
	if (table->wanted.count > 1 && share_sections(&table->debug))
		ksym_in_parallel(ksym_min(table->wanted.count, KSYM_DIGESTERS), take_slots,
				 &(struct batch){ table, 0 });
	if (ksym_debug_is_exhausted(&table->debug))
		drop_wanted(table);
	table->wanted.count = 0;
}

static int find_slot(struct ksym_line_table *table, uint32_t at, struct ksym_unit_slot **slot,
		     struct ksym_error *err)
{
	if (read_aranges(table, err))
		return (int)err->status;

	const struct ksym_extent *extent = find_extent(table, at);

	if (!extent && !table->is_scanned) {
		scan_units(table);
		extent = find_extent(table, at);
	}
	if (!extent)
		return ksym_fail_as(err, &table->damage) ?: KSYM_ENOENT;
	*slot = &table->slots.items[extent->owner];
	return 0;
}

static int find_in_dwarf(struct ksym_line_table *table, uint32_t at, const struct ksym_unit **unit,
			 struct ksym_error *err)
{
	struct ksym_unit_slot *slot = NULL;
	int rc = find_slot(table, at, &slot, err);

	if (slot && !(rc = digest_slot(table, slot, err)))
		*unit = slot->unit;
	return rc;
}

int ksym_line_table_place(struct ksym_line_table *table, struct ksym_code_start code,
			  struct ksym_dwarf_place *place, struct ksym_error *err)
{
	struct ksym_unit_slot *slot = NULL;
	uint32_t at;

	if (!ksym_debug_locate(&table->debug, code.section, code.offset, &at))
		return KSYM_ENOENT;

	table->searches++;

	const int rc = find_slot(table, at, &slot, err);

	if (slot)
		*place = (struct ksym_dwarf_place){ table->debug.origin + at, slot->offset };
	return rc;
}

static void write_index(const struct ksym_line_table *table)
{
	const size_t count = table->slots.count;
	const uint32_t counts[] = { (uint32_t)table->extents.count, (uint32_t)count };
	KSYM_FREED uint32_t *bounds = calloc(count + 1, sizeof(*bounds));
	KSYM_FREED struct ksym_bytes *parts = calloc(count + 3, sizeof(*parts));

	if (!bounds || !parts)
		return;
	parts[0] = (struct ksym_bytes){ (const uint8_t *)counts, sizeof(counts) };
	parts[1] = (struct ksym_bytes){ (const uint8_t *)table->extents.items,
					table->extents.count * sizeof(struct ksym_extent) };
	parts[2] = (struct ksym_bytes){ (const uint8_t *)bounds, (count + 1) * sizeof(*bounds) };
	for (size_t i = 0; i < count; i++) {
		parts[3 + i] = table->slots.items[i].digest.bytes;
		if (__builtin_add_overflow(bounds[i], parts[3 + i].size, &bounds[i + 1]))
			return;
	}
	ksym_cache_write(table->cache, &table->key, parts, count + 3);
}

int ksym_units_complete(struct ksym_line_table *table, struct ksym_error *err)
{
	const bool is_first = !table->completed;

	table->completed = true;
	if (read_aranges(table, err))
		return (int)err->status;
	if (!table->is_scanned)
		scan_units(table);
	sort_extents(table);
	ksym_each(slot, &table->slots)
		want_slot(table, slot);
	digest_wanted(table);
	ksym_each(slot, &table->slots)
		digest_slot(table, slot, err);
	if (is_first && !table->damage.status)
		write_index(table);
	return ksym_fail_as(err, &table->damage);
}

static bool needs_index(const struct ksym_line_table *table)
{
	const struct ksym_debug_part *info = &table->debug.parts[KSYM_DEBUG_INFO];

	if (!table->cache || table->completed)
		return false;
	return table->index.units || info->storage.bytes.size >= COSTLY_TO_UNPACK ||
	       (table->searches >= ksym_max(table->slots.count, LARGE_BATCH) &&
		table->digested * LARGE_SHARE >= table->slots.count);
}

const struct ksym_unit *ksym_line_index_unit(struct ksym_line_index *index, uint32_t number)
{
	if (number >= index->unit_count)
		return NULL;

	struct ksym_unit *unit = &index->units[number];
	const uint32_t start = index->bounds[number];

	if (unit->strings)
		return unit;

	struct ksym_bytes digest =
		ksym_bytes_slice(index->digests, start, index->bounds[number + 1] - start);

	return start % sizeof(uint32_t) == 0 && ksym_unit_open(unit, digest) ? unit : NULL;
}

void ksym_line_table_read_ahead(struct ksym_line_table *table, const uint64_t *addresses,
				size_t count, uint64_t bias)
{
	if (table->indexed || table->completed)
		return;
	if (count >= LINEAR_SEARCH_LIMIT && !read_aranges(table, KSYM_IGNORE))
		sort_extents(table);
	for (size_t i = 0; i < count; i++) {
		struct ksym_unit_slot *slot = NULL;
		uint32_t at;

		if (ksym_debug_locate(&table->debug, NULL, addresses[i] + bias, &at) &&
		    !find_slot(table, at, &slot, KSYM_IGNORE) && slot)
			want_slot(table, slot);
	}
	digest_wanted(table);
}

const struct ksym_unit *ksym_units_peek(struct ksym_line_table *table, uint32_t at)
{
	struct ksym_line_index *index = &table->index;
	const struct ksym_extent *extent;

	if (table->indexed) {
		extent = ksym_range_at(index->extents, index->extent_count, at);
		return extent ? ksym_line_index_unit(index, extent->owner) : NULL;
	}
	sort_extents(table);
	extent = ksym_range_at(table->extents.items, table->extents.count, at);
	return extent ? table->slots.items[extent->owner].unit : NULL;
}

int ksym_units_find(struct ksym_line_table *table, uint32_t at, const struct ksym_unit **unit,
		    struct ksym_error *err)
{
	struct ksym_line_index *index = &table->index;

	if (table->indexed) {
		const struct ksym_extent *extent =
			ksym_range_at(index->extents, index->extent_count, at);

		if (!extent)
			return KSYM_ENOENT;
		if ((*unit = ksym_line_index_unit(index, extent->owner)))
			return 0;
		table->indexed = false;
	}

	table->searches++;

	const int rc = find_in_dwarf(table, at, unit, err);

	if (!needs_index(table))
		return rc;
	ksym_units_complete(table, err);
	return find_in_dwarf(table, at, unit, err);
}

/* False if the cache has none that is sound. */
static bool read_index(struct ksym_line_table *table)
{
	struct ksym_line_index *index = &table->index;
	struct ksym_cursor cursor = { .big_endian = KSYM_HOST_BIG_ENDIAN };

	if (!ksym_cache_read(table->cache, &table->key, &index->storage, &cursor.bytes))
		return false;
	index->extent_count = ksym_cursor_u32(&cursor);
	index->unit_count = ksym_cursor_u32(&cursor);
	index->extents = ksym_cursor_array(&cursor, index->extent_count, sizeof(*index->extents));
	index->bounds = ksym_cursor_array(&cursor, index->unit_count, sizeof(*index->bounds));

	const uint32_t last_end = ksym_cursor_u32(&cursor);

	index->digests = ksym_bytes_from(cursor.bytes, cursor.position);
	if (!cursor.overrun && last_end == index->digests.size)
		index->units = calloc(index->unit_count + 1ULL, sizeof(struct ksym_unit));
	return index->units;
}

int ksym_line_table_open(const struct ksym_elf *elf, struct ksym_cache *cache,
			 const struct ksym_path *path, struct ksym_line_table **out,
			 struct ksym_error *err)
{
	KSYM_CLEANUP(ksym_line_table_freep)
	struct ksym_line_table *table = calloc(1, sizeof(*table));

	if (!table || !ksym_debug_open(&table->debug, elf, path))
		return ksym_fail_memory(err);
	table->digester.scopes.debug = &table->debug;
	table->cache = cache;
	table->key = (struct ksym_cache_key){ elf->identity.build_id, path->shown,
					      KSYM_LINE_INDEX_KIND, path->stamp };
	table->indexed = read_index(table);
	*out = KSYM_TAKE(table);
	return 0;
}

void ksym_line_table_free(struct ksym_line_table *table)
{
	if (!table)
		return;
	ksym_each(slot, &table->slots)
		empty_slot(slot);
	free(table->slots.items);
	free(table->wanted.items);
	free(table->extents.items);
	free(table->index.units);
	ksym_blob_release(&table->index.storage);
	free(table->list.programs.items);
	free(table->list.names.items);
	ksym_program_release(&table->list.scratch);
	ksym_digester_release(&table->digester);
	for (size_t i = 0; i < KSYM_COUNT(table->more_digesters); i++) {
		if (table->more_digesters[i])
			ksym_digester_release(table->more_digesters[i]);
		free(table->more_digesters[i]);
	}
	ksym_debug_release(&table->debug);
	free(table);
}
