/* From an address to an answer. */
#include "kernel/private.h"

/* An address this near the core's text is tried there first, as it is hardly anything else. */
#define CORE_REACH (128 * KSYM_MIB)

static bool is_between(const struct ksym_table *table, enum ksym_boundary first,
		       enum ksym_boundary last, uint64_t value)
{
	uint64_t start, end;

	return ksym_table_boundary(table, first, &start) &&
	       ksym_table_boundary(table, last, &end) && value >= start && value < end;
}

static bool is_init(const struct ksym_map *map, const struct ksym_location *location,
		    uint64_t address)
{
	const uint64_t value = address - (map->runs.count ? map->runs.items[0].bias : 0);

	if (map->is_module)
		return location->section && ksym_section_is_init(location->section->name);

	/* Only the template of a per-cpu variable is freed. */
	return (is_between(map->table, KSYM_AT_INIT_BEGIN, KSYM_AT_INIT_END, value) ||
		is_between(map->table, KSYM_AT_SINITTEXT, KSYM_AT_EINITTEXT, value)) &&
	       !is_between(map->table, KSYM_AT_PER_CPU_START, KSYM_AT_PER_CPU_END, value);
}

static void fill_answer(struct ksym_object *object, const struct ksym_map *map,
			const struct ksym_location *location, uint64_t address,
			struct ksym_answer *answer)
{
	const struct ksym_object_symbols *symbols = &object->symbols;
	const bool is_named = location->symbol || location->names_section;

	*answer = (struct ksym_answer){ address, .object = object,
					.reason = is_named ? KSYM_RESOLVED : KSYM_GAP };
	answer->module = ksym_module_of(object);
	if (location->section) {
		answer->section = location->section->name;
		answer->section_offset = address - location->section->start;
	}
	if (location->symbol) {
		answer->symbol = ksym_table_string(map->table, location->symbol->name);
		answer->symbol_id = (uint32_t)(location->symbol - map->table->symbols);
		answer->type = location->symbol->type;
	} else if (location->names_section && location->section) {
		answer->symbol = answer->section;
		answer->symbol_id = map->table->symbol_count +
				    (uint32_t)(location->section - map->sections.items);
		answer->type = location->section->is_text ? 't' : 'd';
		answer->flags |= KSYM_IS_SECTION;
	}
	if (is_named) {
		answer->offset = address - location->start;
		answer->size = location->end - location->start;
	}
	answer->flags |= (location->loose_end ? KSYM_LOOSE_SIZE : 0U) |
			 (symbols->doubt ? KSYM_UNVERIFIED : 0U) |
			 (is_init(map, location, address) ? KSYM_IS_INIT : 0U);
	if (symbols->placement && map == &symbols->map)
		return;

	/* The addresses in this map are made up, or those of another boot: they must not show. */
	answer->flags |= KSYM_LINK_TIME;
	if (map->is_module)
		answer->address = location->section ? answer->section_offset :
						      address - map->runs.items[0].start;
	else if (map->table->header->identity.relative && !map->runs.items[0].bias)
		answer->flags |= KSYM_NO_BASE;
}

static bool answer_in(struct ksym_object *object, const struct ksym_map *map, uint64_t address,
		      struct ksym_answer *answer)
{
	struct ksym_location location;

	if (!map->table || !ksym_map_locate(map, address, &location))
		return false;
	fill_answer(object, map, &location, address, answer);
	return true;
}

/* kallsyms gives a per-cpu variable no size, so it reaches the next one. */
static uint64_t gap_after(const struct ksym_table *table, const struct ksym_symbol *symbol)
{
	const uint32_t next = ksym_table_seek(table, symbol->section, symbol->value + 1);

	return table->section_count || next == table->symbol_count ?
		       0 :
		       table->symbols[next].value - symbol->value;
}

/* A map of all of a .ko file's sections at made-up addresses; empty for any other table. */
static const struct ksym_map *link_map_of(const struct ksym_object_symbols *symbols)
{
	return symbols->source == KSYM_FROM_KO && !symbols->placement ? &symbols->map :
									&symbols->link_map;
}

void ksym_symbol_answer(struct ksym_object *object, const struct ksym_symbol *symbol,
			uint64_t offset, struct ksym_answer *answer)
{
	const struct ksym_object_symbols *symbols = &object->symbols;
	const struct ksym_table *table = symbols->table;
	const struct ksym_map *map = &symbols->map;
	struct ksym_location location = { .symbol = symbol,
					  .start = symbol->value,
					  .end = symbol->value + symbol->size };
	uint64_t address;

	if (ksym_map_address(map, symbol, &address) ||
	    ((map = link_map_of(symbols))->table && ksym_map_address(map, symbol, &address))) {
		ksym_map_locate_known(map, address, symbol, &location);
		location.symbol = symbol; /* and not its best alias */
		fill_answer(object, map, &location, address + offset, answer);
		return;
	}

	/* A per-cpu variable, a constant, or a marker in an empty section. */
	const struct ksym_section *section = ksym_table_section(table, symbol->section);

	*answer = ksym_blank_answer(object, symbol->value + offset, KSYM_RESOLVED);
	answer->symbol = ksym_table_string(table, symbol->name);
	answer->symbol_id = (uint32_t)(symbol - table->symbols);
	answer->type = symbol->type;
	answer->offset = offset;
	answer->size = symbol->size || section ? symbol->size : gap_after(table, symbol);
	answer->flags = (section ? KSYM_LINK_TIME : KSYM_IS_ABSOLUTE) |
			(symbols->doubt ? KSYM_UNVERIFIED : 0U);
	answer->section = section ? ksym_table_string(table, section->name) : NULL;
	answer->section_offset = section ? answer->address : 0;
}

/* A link address is a fair reading only where the user has no runtime address to mean. */
static bool reads_link_addresses(const struct ksym_kernel *kernel,
				 const struct ksym_object_symbols *core)
{
	return core->table && !core->table->header->identity.relative &&
	       (kernel->boot->source == KSYM_FROM_NOWHERE ||
		(kernel->core->info.given_path && !ksym_boot_is_recorded(kernel->boot)));
}

static bool in_core(struct ksym_kernel *kernel, uint64_t address, struct ksym_answer *answer)
{
	const struct ksym_object_symbols *core = ksym_object_symbols(kernel->core);

	return (core->placement || reads_link_addresses(kernel, core)) &&
	       answer_in(kernel->core, &core->map, address, answer);
}

static bool in_module(struct ksym_object *module, uint64_t address, struct ksym_answer *answer)
{
	const struct ksym_object_symbols *symbols = module ? ksym_object_symbols(module) : NULL;

	return symbols && symbols->placement && answer_in(module, &symbols->map, address, answer);
}

static bool in_generated(struct ksym_object *code, uint64_t address, struct ksym_answer *answer)
{
	if (code)
		ksym_generated_answer(code, address - code->info.entry.base, answer);
	return code;
}

static bool is_near_core(const struct ksym_kernel *kernel, uint64_t address)
{
	const uint64_t text = ksym_kaslr_anchor(&kernel->boot->kaslr);

	return text && address - text < CORE_REACH;
}

uint64_t ksym_kernel_text(struct ksym_kernel *kernel)
{
	const struct ksym_object_symbols *core = ksym_object_symbols(kernel->core);
	const bool has_text = core->map.regions.count &&
			      (core->placement || !core->table->header->identity.relative);

	return has_text ? core->map.regions.items[0].start : 0;
}

bool ksym_is_user_address(struct ksym_kernel *kernel, uint64_t address)
{
	return ksym_arch_is_user_address(ksym_kernel_arch(kernel), ksym_kernel_text(kernel),
					 address);
}

static enum ksym_reason core_miss_reason(struct ksym_kernel *kernel, uint64_t address)
{
	const struct ksym_object_symbols *core = ksym_object_symbols(kernel->core);
	const struct ksym_objects *modules = ksym_loaded_modules(kernel);
	const struct ksym_kaslr *kaslr = &kernel->boot->kaslr;
	const struct ksym_regions *regions = &core->map.regions;

	if (kaslr->is_hidden &&
	    (!core->placement || (modules->count && !modules->items[0]->info.entry.base)))
		return KSYM_HIDDEN;

	/* Even without the core's symbols, the start of its text may rule an address out. */
	if (core->failure)
		return ksym_kaslr_anchor(kaslr) && !is_near_core(kernel, address) &&
				       core->failure != KSYM_BAD_FILE &&
				       core->failure != KSYM_NO_MEMORY ?
			       KSYM_NO_MAP :
			       core->failure;
	if (!core->placement)
		return KSYM_NO_OFFSET;
	if (!regions->count || address < regions->items[0].start)
		return KSYM_NO_MAP;

	/* Without CONFIG_KALLSYMS_ALL the data lies between the two texts, and some after them. */
	const uint64_t end = regions->items[regions->count - 1].end;

	return regions->items[0].is_text && (address < end || address - end < 16 * KSYM_MIB) ?
		       KSYM_NO_DATA_SYMBOLS :
		       KSYM_NO_MAP;
}

/* Of a module with unplaced sections: the page in which its known text ends is its own. */
static bool is_surely_within(struct ksym_object *module, uint64_t address)
{
	const struct ksym_regions *regions = &ksym_object_symbols(module)->map.regions;
	const struct ksym_module_entry *entry = &module->info.entry;
	uint64_t end = entry->base + (regions->count ? 0 : entry->size);

	ksym_each(region, regions)
		if (region->is_text)
			end = ksym_round_up(region->end, 4 * KSYM_KIB);
	return ksym_regions_find(regions, address) || (address >= entry->base && address < end);
}

/* kallsyms does not show a section that has no symbol, such as a PLT. */
static bool may_be_unlisted(struct ksym_object *module, uint64_t address)
{
	const struct ksym_module_entry *entry = &module->info.entry;

	return ksym_object_symbols(module)->source == KSYM_FROM_KALLSYMS &&
	       address - entry->base < entry->size && !ksym_object_sections(module)->count;
}

static void answer_miss(struct ksym_kernel *kernel, struct ksym_object *nearest, uint64_t address,
			struct ksym_answer *answer)
{
	const struct ksym_object_symbols *symbols = nearest ? ksym_object_symbols(nearest) : NULL;
	const struct ksym_span *freed = ksym_freed_section_at(kernel, address);

	if (kernel->boot->out_of_memory) {
		*answer = ksym_blank_answer(NULL, address, KSYM_NO_MEMORY);
	} else if (symbols && symbols->failure) {
		*answer = ksym_blank_answer(nearest, address, symbols->failure);
	} else if (freed) {
		*answer = ksym_blank_answer(freed->object, address, KSYM_FREED_INIT);
		answer->section = freed->section->name;
		answer->section_offset = address - freed->start;
	} else if (symbols && (symbols->map.is_partial || may_be_unlisted(nearest, address))) {
		*answer = ksym_blank_answer(is_surely_within(nearest, address) ? nearest : NULL,
					    address, KSYM_UNPLACED);
	} else {
		const enum ksym_reason reason = core_miss_reason(kernel, address);

		/* It may belong to what a dump could not give. */
		if (reason == KSYM_NO_MAP && ksym_missing_objects(kernel)) {
			*answer = ksym_blank_answer(NULL, address, KSYM_BAD_FILE);
			return;
		}
		*answer = ksym_blank_answer(reason == KSYM_NO_MAP ? NULL : kernel->core, address,
					    reason);
	}
}

/* Most addresses are code, which starts at a module's base; that spares reading all of sysfs. */
static bool is_worth_trying(struct ksym_object *module, uint64_t address)
{
	return module && (module->has_symbols ||
			  (ksym_object_sections(module) && address < module->sure_text_end));
}

/* What has been loaded so far changes only the order of the steps, never which of them answers. */
static void resolve(struct ksym_kernel *kernel, uint64_t address, struct ksym_answer *answer)
{
	if ((is_near_core(kernel, address) && in_core(kernel, address, answer)) ||
	    in_generated(ksym_recorded_code_at(kernel, address), address, answer))
		return;

	struct ksym_object *below = ksym_owner_by_base(kernel, address);

	if ((is_worth_trying(below, address) && in_module(below, address, answer)) ||
	    in_core(kernel, address, answer))
		return;
	if (ksym_is_user_address(kernel, address)) {
		*answer = ksym_blank_answer(NULL, address, KSYM_NOT_KERNEL);
		return;
	}

	struct ksym_object *nearest = ksym_owner_by_sections(kernel, address);

	if (!in_module(nearest, address, answer) && !in_module(below, address, answer) &&
	    !in_generated(ksym_listed_code_at(kernel, address), address, answer))
		answer_miss(kernel, nearest, address, answer);
}

static void resolve_as_linked(struct ksym_kernel *kernel, uint64_t address,
			      struct ksym_answer *answer)
{
	const struct ksym_object_symbols *core = ksym_object_symbols(kernel->core);
	uint64_t bias;

	if (!core->table ||
	    !ksym_link_bias(&kernel->boot->kaslr, core->table, kernel->identity.arch, &bias))
		*answer = ksym_blank_answer(kernel->core, address, core->failure ?: KSYM_NO_OFFSET);
	else if (!ksym_object_lookup(kernel->core, (struct ksym_place){ NULL, address - bias },
				     answer))
		*answer = ksym_blank_answer(NULL, address, KSYM_NO_MAP);
	answer->address = address;
	answer->flags |= KSYM_LINK_TIME;
}

void ksym_answer_step_forward(struct ksym_answer *answer)
{
	answer->address++;
	answer->offset += answer->symbol != NULL;
	answer->section_offset += answer->section != NULL;
}

bool ksym_resolve(struct ksym_kernel *kernel, uint64_t address, unsigned int flags,
		  struct ksym_answer *answer)
{
	const bool steps_back = flags & KSYM_RETURN_ADDRESS && address;

	(flags & KSYM_LINK_ADDRESS ? resolve_as_linked : resolve)(kernel, address - steps_back,
								  answer);
	if (steps_back)
		ksym_answer_step_forward(answer);
	return answer->symbol != NULL;
}

bool ksym_lookup(struct ksym_kernel *kernel, uint64_t address, unsigned int flags,
		 struct ksym_answer *answer)
{
	if (!kernel->only_queries.count)
		return ksym_resolve(kernel, address, flags, answer);
	*answer = ksym_blank_answer(NULL, address, KSYM_BAD_QUERY);
	return false;
}

size_t ksym_lookup_many(struct ksym_kernel *kernel, const uint64_t *addresses, size_t count,
			unsigned int flags, struct ksym_answer *answers)
{
	size_t named = 0;

	for (size_t i = 0; i < count; i++) {
		if (i % KSYM_MAP_BATCH == 0 && kernel->core->has_symbols)
			ksym_map_prefetch(&kernel->core->symbols.map, addresses + i,
					  ksym_min(count - i, KSYM_MAP_BATCH));
		named += ksym_lookup(kernel, addresses[i], flags, &answers[i]);
	}
	return named;
}

bool ksym_parse_address(struct ksym_kernel *kernel, const char *query, size_t size,
			uint64_t *address)
{
	return !kernel->named_module && !kernel->only_queries.count &&
	       ksym_query_is_address((struct ksym_bytes){ (const uint8_t *)query, size }, address);
}

bool ksym_answer_is_function(const struct ksym_answer *answer)
{
	const struct ksym_table *table = answer->symbol && !answer->module ?
						 ksym_object_symbols(answer->object)->table :
						 NULL;

	if (!table || answer->symbol_id >= table->symbol_count)
		return ksym_is_text_letter(answer->type);
	return ksym_symbol_is_function(table, &table->symbols[answer->symbol_id]);
}

bool ksym_answer_place(const struct ksym_answer *answer, struct ksym_place *place)
{
	const struct ksym_object_symbols *symbols =
		answer->object ? ksym_object_symbols(answer->object) : NULL;

	if (!symbols || !symbols->table || answer->flags & (KSYM_IS_ABSOLUTE | KSYM_NO_ADDRESS) ||
	    (answer->reason && answer->reason != KSYM_GAP))
		return false;
	if (symbols->map.is_module) {
		*place = (struct ksym_place){ answer->section, answer->section_offset };
		return answer->section != NULL;
	}
	if (!symbols->map.runs.count)
		return false;
	*place = (struct ksym_place){ NULL, answer->address - symbols->map.runs.items[0].bias };
	return true;
}

static bool answer_in_section(struct ksym_object *object, const struct ksym_map *map,
			      struct ksym_place place, struct ksym_answer *answer)
{
	const bool is_in_memory = object->symbols.placement && map == &object->symbols.map;

	ksym_each(section, &map->sections)
		if (strcmp(section->name, place.section) == 0)
			return (is_in_memory || place.offset < section->size) &&
			       answer_in(object, map, section->start + place.offset, answer);
	return false;
}

bool ksym_object_lookup(struct ksym_object *object, struct ksym_place place,
			struct ksym_answer *answer)
{
	const struct ksym_object_symbols *symbols = ksym_object_symbols(object);
	const struct ksym_map *map = &symbols->map;

	*answer = ksym_blank_answer(object, 0, symbols->failure ?: KSYM_GAP);
	answer->flags = KSYM_NO_ADDRESS;
	if (place.section && !answer_in_section(object, map, place, answer))
		answer_in_section(object, link_map_of(symbols), place, answer);
	if (!place.section && map->runs.count) {
		const uint64_t origin =
			map->is_module ? map->runs.items[0].start : map->runs.items[0].bias;

		answer_in(object, map, origin + place.offset, answer);
	}
	return answer->symbol != NULL;
}
