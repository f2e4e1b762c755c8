/* Whether a file has its symbols where another source of the same boot has them. */
#include "kernel/private.h"

static bool has_alias(const struct ksym_map *map, uint64_t address, const char *name)
{
	const struct ksym_neighbours near = ksym_map_neighbours(map, address);
	const struct ksym_symbol *end = map->table->symbols + map->table->symbol_count;

	if (!near.symbol || near.start != address)
		return false;
	for (const struct ksym_symbol *alias = near.symbol;
	     alias < end && alias->value == near.symbol->value; alias++)
		if (strcmp(ksym_table_string(map->table, alias->name), name) == 0)
			return true;
	return false;
}

/* An image's table leaves out exit code and some markers, which a System.map has. */
static bool must_have_function(const struct ksym_object_symbols *file,
			       const struct ksym_symbol *symbol, uint64_t address, const char *name)
{
	return ksym_ranking_keeps(KSYM_RANK_CORE, symbol->type, ksym_bytes_of(name)) &&
	       (file->source != KSYM_FROM_IMAGE ||
		(ksym_regions_find(&file->map.regions, address) &&
		 ksym_table_find(file->table, name, NULL)));
}

/*
 * The file must have the list's functions. The list must have those of the file's variables whose
 * names it knows; it may have none, and the empty ones have no address of their own.
 */
static void compare_with(struct ksym_candidate *candidate, const struct ksym_map *listed,
			 bool from_file)
{
	const struct ksym_object_symbols *file = &candidate->symbols;
	const struct ksym_map *from = from_file ? &file->map : listed,
			      *to = from_file ? listed : &file->map;
	struct ksym_comparison *comparison = &candidate->comparison;

	ksym_each(run, &from->runs) {
		for (uint32_t i = run->first; i < run->end && !comparison->differed; i++) {
			const struct ksym_symbol *symbol = &from->table->symbols[i];
			const char *name = ksym_table_string(from->table, symbol->name);
			const uint64_t address = symbol->value + run->bias;
			const bool is_function = ksym_symbol_is_function(from->table, symbol);

			if (!ksym_regions_find(&listed->regions, address) ||
			    (from_file && (!symbol->size || is_function)))
				continue;
			if (has_alias(to, address, name))
				comparison->agreed++;
			else if (from_file ? ksym_table_find(listed->table, name, NULL) != NULL :
					     is_function && must_have_function(file, symbol,
									       address, name))
				ksym_comparison_differs(comparison,
							"it does not have %s where kallsyms has it",
							name);
		}
	}
}

void ksym_compare_symbols(struct ksym_candidate *candidate, const struct ksym_map *listed,
			  const struct ksym_identity *source)
{
	compare_with(candidate, listed, false);
	compare_with(candidate, listed, true);

	/* Presumed symbols can show a file to be wrong, but not to be right. */
	if (source->is_presumed)
		candidate->comparison.agreed = 0;
}
