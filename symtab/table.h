/*
 * A table is the immutable symbols of one kernel or module, whatever they were read from. It
 * holds no pointers and no runtime addresses, so memory and the cache share one layout.
 */
#pragma once

#include <stdatomic.h>

#include "base/blob.h"
#include "symtab/identity.h"

#define KSYM_SYMBOL_LIMIT ((size_t)16 << 20)
#define KSYM_NAME_LIMIT 4096

/* The sections of a symbol that is in none of the file's own. */
#define KSYM_LINKED ((uint32_t)0) /* its value is a link address, or relative to the lowest */
#define KSYM_ABSOLUTE UINT32_MAX /* its value is no address, such as a per-cpu offset */

enum ksym_section_flag {
	KSYM_SECTION_TEXT = 1 << 0,
	KSYM_SECTION_WRITABLE = 1 << 1,
};

/* Only sections that take up memory are listed, in the file's order. */
struct ksym_section {
	uint64_t address; /* the link address; 0 in a module */
	uint64_t size;
	uint32_t name;
	uint32_t number; /* in the ELF file */
	uint32_t alignment;
	uint32_t flags;
};

/* Sorted by section, then value; of aliases, the one that the kernel prints comes first. */
struct ksym_symbol {
	uint64_t value;
	uint32_t section; /* in a module the section's number, which `value` is relative to */
	uint32_t name;
	uint32_t size; /* as the ELF file has it, else 0; not what %pS prints */
	char type; /* the letter that kallsyms shows */
	uint8_t rank; /* among aliases, the lowest wins */
	uint16_t order; /* its position in the source, up to UINT16_MAX */
};

/* Linker symbols that bound the parts of the core kernel. */
enum ksym_boundary {
	KSYM_AT_TEXT,
	KSYM_AT_STEXT,
	KSYM_AT_ETEXT,
	KSYM_AT_SDATA,
	KSYM_AT_EDATA,
	KSYM_AT_SINITTEXT,
	KSYM_AT_EINITTEXT,
	KSYM_AT_INIT_BEGIN,
	KSYM_AT_INIT_END,
	KSYM_AT_PER_CPU_START,
	KSYM_AT_PER_CPU_END,
	KSYM_AT_END,
	KSYM_BOUNDARIES,
};

struct ksym_table_header {
	struct ksym_identity identity;
	uint32_t section_count, symbol_count, string_size;
	uint32_t boundary_mask;
	uint64_t boundaries[KSYM_BOUNDARIES];
};

/* Built after a few searches, by the one thread whose search reaches that count. */
struct ksym_lazy_index {
	struct ksym_name_index *_Atomic index;
	atomic_uint searches;
};

struct ksym_table {
	const struct ksym_table_header *header;
	const struct ksym_section *sections;
	const struct ksym_symbol *symbols;
	const char *strings;
	uint32_t section_count, symbol_count;

	struct ksym_bytes image; /* all of the above, as the cache stores it */
	struct ksym_blob storage;
	atomic_uint sharers; /* besides the first owner */

	struct ksym_lazy_index by_name, by_stem;
};

/* Takes `storage` over, even on failure. `image` lies within it, aligned to 8 bytes. */
int ksym_table_open(struct ksym_blob storage, struct ksym_bytes image, struct ksym_table **out,
		    struct ksym_error *err);
void ksym_table_free(struct ksym_table *table);
KSYM_DEFINE_FREEP(ksym_table);

/* Adds an owner, who must free it too. */
static inline struct ksym_table *ksym_table_share(struct ksym_table *table)
{
	table->sharers++;
	return table;
}

/* The name of a symbol or a section. */
static inline const char *ksym_table_string(const struct ksym_table *table, uint32_t name)
{
	return name < table->header->string_size ? table->strings + name : "";
}

/* Linux on x86-64 may keep kexec's code in .data, which gives all variables there these letters. */
static inline bool ksym_is_text_letter(char type)
{
	return (type | 0x20) == 't' || (type | 0x20) == 'w';
}

bool ksym_symbol_is_function(const struct ksym_table *table, const struct ksym_symbol *symbol);

/* The compiler puts these bytes before a function. They make no calls, and are patched freely. */
static inline bool ksym_is_preamble(const char *symbol)
{
	return strncmp(symbol, "__pfx_", 6) == 0 || strncmp(symbol, "__cfi_", 6) == 0;
}

/* The unlikely paths of a function, which the compiler moved away. Nothing calls them. */
static inline bool ksym_is_cold_part(const char *symbol)
{
	return strstr(symbol, ".cold");
}

/* The boundary with this name, or KSYM_BOUNDARIES. */
enum ksym_boundary ksym_boundary_named(struct ksym_bytes name);

static inline bool ksym_table_boundary(const struct ksym_table *table, enum ksym_boundary boundary,
				       uint64_t *value)
{
	if (boundary >= KSYM_BOUNDARIES || !(table->header->boundary_mask & 1U << boundary))
		return false;
	*value = table->header->boundaries[boundary];
	return true;
}

/* The position of the first symbol that is not before this section and value. */
uint32_t ksym_table_seek(const struct ksym_table *table, uint32_t section, uint64_t value);

const struct ksym_section *ksym_table_section(const struct ksym_table *table, uint32_t number);

/* Before Linux 6.11, traces dropped the suffix that Clang's LTO gives a static function. */
static inline bool ksym_name_matches(const char *symbol, const char *name)
{
	for (; *name; name++, symbol++)
		if (*symbol != *name)
			return false;
	return !*symbol || strncmp(symbol, ".llvm.", strlen(".llvm.")) == 0;
}

/* Whether the compiler made the symbol from that function, and gave it an entry of its own. */
bool ksym_name_is_clone(const char *symbol, const char *name);

/* The next symbol with this name after `previous`, or the first if that is NULL. */
const struct ksym_symbol *ksym_table_find(struct ksym_table *table, const char *name,
					  const struct ksym_symbol *previous);

/* The same for the clones of a function. */
const struct ksym_symbol *ksym_table_find_clone(struct ksym_table *table, const char *name,
						const struct ksym_symbol *previous);

/* The same for every name that equals this one up to the first dot. */
const struct ksym_symbol *ksym_table_find_stem(struct ksym_table *table, const char *name,
					       const struct ksym_symbol *previous);
